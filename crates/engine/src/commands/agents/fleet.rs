//! The person's commands on running agents. They go through the store, so they reach any process.

use crate::commands::prelude::*;
use crate::fleet::{self, Row, State, board, members, presence};
use crate::session::inbox;

pub const FLEET: Command = Command::new::<Board>("fleet", "Show the agents at work", Kind::Search)
    .described("Show the agents at work, and the latest fleet")
    .for_anyone()
    .quiet();
pub const FLEET_STOP: Command = Command::new::<StopAll>("fleet_stop", "Stop the fleet", Kind::Run).quiet();
pub const AGENT_STEER: Command =
    Command::new::<Steer>("agent_steer", "Steer a running agent", Kind::Run).quiet().unrepeatable();
pub const AGENT_STOP: Command =
    Command::new::<Stop>("agent_stop", "Stop a running agent", Kind::Run).quiet().unrepeatable();

const MAX_TEXT_BYTES: usize = 256 << 10;
const MAX_UNREAD: usize = 100;

#[derive(Deserialize, JsonSchema)]
struct Board {}

#[derive(Deserialize, JsonSchema)]
struct StopAll {}

#[derive(Deserialize, JsonSchema)]
struct Steer {
    /// The agent's session, or its intent
    #[schemars(extend("format" = "running agent"))]
    session: String,
    /// It reads this before its next step
    #[schemars(extend("format" = "prose"))]
    text: String,
}

#[derive(Deserialize, JsonSchema)]
struct Stop {
    /// The agent's session, or its intent
    #[schemars(extend("format" = "running agent"))]
    session: String,
}

impl Action for Board {
    fn run(&self, call: &Call) -> Outcome {
        let rows = board::rows(call.workspace)?;
        let page = if rows.is_empty() { String::new() } else { fleet::table(&rows, None).join("\n") };
        let none = &call.advise("No agent is at work. `bailiwick fleet` works through the open intents.");
        Ok(Output::new(page).or(none).with_data(json!({"agents": rows})))
    }
}

impl Action for StopAll {
    fn run(&self, call: &Call) -> Outcome {
        match members::ask_fleets_to_stop(call.workspace)? {
            true => Ok(Output::new("Stopping the fleet. Its unfinished intents stay open.")),
            false => Err(Refusal::error("No fleet is at work.", format!("`/{}` shows the latest.", FLEET.id))),
        }
    }
}

impl Action for Steer {
    fn run(&self, call: &Call) -> Outcome {
        let (agent, words) = (live_agent(call, &self.session)?, self.text.trim());
        if words.is_empty() || words.len() > MAX_TEXT_BYTES {
            let what = format!("The text must hold 1 byte to {} KiB.", MAX_TEXT_BYTES >> 10);
            return Err(Refusal::error(what, "Put long text in a file, and name that."));
        }
        if !inbox::steer(call.workspace, &agent.session, words, MAX_UNREAD)? {
            let what = format!("{} has {MAX_UNREAD} unread messages already.", agent.label());
            return Err(Refusal::error(what, "Wait for its next step, or stop it."));
        }
        let told = format!("{} will read that before its next step.", agent.label());
        Ok(Output::new(told).with_data(json!({"session": agent.session})))
    }
}

impl Action for Stop {
    fn run(&self, call: &Call) -> Outcome {
        let agent = live_agent(call, &self.session)?;
        presence::ask_to_stop(call.workspace, &agent.session)?;
        let told = match agent.state {
            State::Idle => format!("{} is idle already.", agent.label()),
            _ => format!("Stopping {}. What it has changed stays.", agent.label()),
        };
        Ok(Output::new(told).with_data(json!({"session": agent.session})))
    }
}

/// An idle chat may still name an intent that another agent is at work on.
fn live_agent(call: &Call, wanted: &str) -> Result<Row, Refusal> {
    let is_meant = |row: &Row| row.session == wanted || row.label().eq_ignore_ascii_case(wanted.trim());
    let meant = board::rows(call.workspace)?.into_iter().filter(|row| row.live && is_meant(row));
    meant.min_by_key(|row| (row.session != wanted, row.state == State::Idle)).ok_or_else(|| {
        let what = format!("No agent is running as \"{}\".", text::one_line(wanted, 80));
        Refusal::error(what, format!("`/{}` shows those that are.", FLEET.id))
    })
}
