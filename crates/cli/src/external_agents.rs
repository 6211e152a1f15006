//! `bailiwick connect`, `hook` and `mcp`: other makers' agents in this checkout.

use std::io::{self, IsTerminal, Read};
use std::path::PathBuf;
use std::time::Duration;

use bailiwick_engine::commands::{BUS, CONNECT};
use bailiwick_engine::features::connect::agents::{ExternalAgent, HOOK_TIMEOUT_S, INTENT_VARIABLE};
use bailiwick_engine::{Dirs, open_workspace};
use bailiwick_interop::hook::{self, Denial};
use bailiwick_interop::mcp_server;
use bailiwick_text as text;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::json;

use crate::front::{self, Exit};
use crate::{ask, output};

/// The one status that all four agents take for a no.
const DENIED: Exit = Exit(2);
const MAX_INPUT_BYTES: u64 = 64 << 20;

#[derive(clap::Subcommand)]
pub enum Args {
    /// Put another agent under the guard, by adding hooks and the MCP server to its settings for this checkout
    Connect {
        #[arg(value_parser = agent_parser())]
        agent: ExternalAgent,
        /// Take them out again
        #[arg(long)]
        remove: bool,
        /// Only show the change
        #[arg(long)]
        dry_run: bool,
        /// Let claude or cursor run guarded commands without asking
        #[arg(long, conflicts_with = "remove")]
        allow_commands: bool,
        /// Do not ask first
        #[arg(long, short)]
        yes: bool,
    },
    /// Answer one call of a connected agent's hook, read from standard input
    Hook {
        #[arg(value_parser = agent_parser())]
        agent: ExternalAgent,
        /// Work under this intent
        #[arg(long, value_name = "ID", env = INTENT_VARIABLE)]
        intent: Option<String>,
    },
    /// Serve the agents' commands over MCP, on standard input and output
    Mcp {
        /// Work under this intent
        #[arg(long, value_name = "ID", env = INTENT_VARIABLE)]
        intent: Option<String>,
        /// Remember the intent and what was read under this name, which is made on first use
        #[arg(long, value_name = "NAME")]
        session: Option<String>,
        /// Let questions wait for `bailiwick approvals yes`, even when no chat or hub is open
        #[arg(long)]
        wait: bool,
        /// Serve the checkout that this folder lies in
        #[arg(long, value_name = "FOLDER", default_value = ".")]
        workspace: PathBuf,
    },
}

pub fn agent_parser() -> impl TypedValueParser<Value = ExternalAgent> {
    PossibleValuesParser::new(ExternalAgent::ALL.map(ExternalAgent::id))
        .try_map(|id| serde_json::from_value::<ExternalAgent>(id.into()))
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    match args {
        Args::Connect { agent, remove, dry_run, allow_commands, yes } => {
            connect(agent, remove, allow_commands, dry_run, yes)
        }
        Args::Hook { agent, intent } => Ok(answer_hook(agent, intent.as_deref())),
        Args::Mcp { intent, session, wait, workspace } => {
            let workspace = open_workspace(&workspace, Dirs::from_env()?)?;
            workspace.notices().iter().for_each(|notice| output::warn(notice));
            mcp_server::serve(workspace, mcp_server::Options { intent, session, waits: wait })?;
            Ok(Exit::DONE)
        }
    }
}

fn connect(agent: ExternalAgent, remove: bool, allow_commands: bool, dry_run: bool, yes: bool) -> anyhow::Result<Exit> {
    let session = front::person(yes)?;
    let args =
        |dry_run| json!({"agent": agent.id(), "remove": remove, "allow_commands": allow_commands, "dry_run": dry_run});
    // On a terminal the question itself shows the change.
    if dry_run || yes || !ask::has_terminal() {
        let (change, _) = BUS.look(&session, &CONNECT, args(true))?;
        output::print(&text::printable(&change));
        if dry_run {
            return Ok(Exit::DONE);
        }
        anyhow::ensure!(yes || change.is_empty(), "Nothing was changed. Add --yes to make this change.");
    }
    front::call(&session, &CONNECT, args(false), |result| {
        output::print_line(result.text());
        Ok(Exit::DONE)
    })
}

/// An agent lets a call through when its hook crashes or is late, so both end as a refusal.
fn answer_hook(agent: ExternalAgent, intent: Option<&str>) -> Exit {
    let answer = std::panic::catch_unwind(|| {
        std::thread::spawn(|| {
            std::thread::sleep(Duration::from_secs(HOOK_TIMEOUT_S - 30));
            output::warn("No answer came in time, so the call was refused. Tell the person, and try again.");
            std::process::exit(DENIED.0.into());
        });
        hook::run(agent, &hook_input()?, intent)
    });
    match answer.unwrap_or_else(|_| Err(Denial("The hook crashed, so the call was refused. Please report it.".into())))
    {
        Ok(answer) => {
            output::print(&answer);
            Exit::DONE
        }
        Err(Denial(reason)) => {
            output::warn(&reason);
            DENIED
        }
    }
}

fn hook_input() -> Result<Vec<u8>, Denial> {
    if io::stdin().is_terminal() {
        return Err(Denial("An agent runs this, with JSON on standard input. `bailiwick connect` sets it up.".into()));
    }
    let mut json = Vec::new();
    match io::stdin().take(MAX_INPUT_BYTES + 1).read_to_end(&mut json) {
        Ok(length) if length as u64 <= MAX_INPUT_BYTES => Ok(json),
        Ok(_) => Err(Denial(format!("The call is over the limit of {} MiB. Send less.", MAX_INPUT_BYTES >> 20))),
        Err(cause) => Err(Denial(format!("Cannot read the hook's input: {cause}. Try again."))),
    }
}
