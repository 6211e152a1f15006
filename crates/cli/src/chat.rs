//! Bare `bailiwick`: the terminal interface.

use std::io::{self, IsTerminal};

use anyhow::bail;

use crate::front::{self, Exit, Usage};
use crate::output;
use crate::run::{self, ModelArgs};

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
