//! The chat: in the terminal for bare `bailiwick`, and with `bailiwick acp` for an editor that starts it.

use std::io::{self, IsTerminal};

use anyhow::bail;
use bailiwick_engine::Dirs;

use crate::front::{self, Exit, Usage};
use crate::run::{self, ModelArgs};
use crate::{ask, output};

#[derive(clap::Args)]
pub struct Args {
    /// Continue a conversation; by default the latest
    #[arg(long, value_name = "SESSION")]
    resume: Option<Option<String>>,
    #[command(flatten)]
    model: ModelArgs,
}

/// Whether there is a terminal that can be drawn on.
pub fn has_screen() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal() && !output::is_dumb()
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    if !has_screen() {
        bail!(Usage(
            "The chat needs a terminal. Without one, use `bailiwick run \"TASK\"`; --help lists the rest.".into()
        ));
    }
    let workspace = front::workspace()?;
    let resumed = args.resume.as_ref().map(|wanted| run::conversation(&workspace, wanted.as_deref())).transpose()?;
    let farewell = bailiwick_tui::run(workspace, resumed.as_deref(), args.model.options()?)?;
    if let Some(session) = farewell.resumable {
        output::print(&format!("\nTo go on: bailiwick --resume {session}\n"));
    }
    Ok(if farewell.was_signalled { Exit::INTERRUPTED } else { Exit::DONE })
}

pub fn serve_editor(args: &ModelArgs) -> anyhow::Result<Exit> {
    if ask::has_terminal() {
        bail!(Usage("An editor starts this, and talks to it in JSON. Add it as an agent server there.".into()));
    }
    bailiwick_interop::acp::serve(Dirs::from_env()?, args.options()?)?;
    Ok(Exit::DONE)
}
