//! Waiting for other agents, when their unfinished changes fail a check.

use std::time::{Duration, Instant};

use crate::commands::prelude::*;
use crate::fleet::{State, presence, unfinished};
use crate::session::inbox;

pub const WAIT_FOR_OTHERS: Command =
    Command::new::<Wait>(tools::WAIT_FOR_OTHERS, "Wait for the agents that have unfinished changes", Kind::Run)
        .for_anyone()
        .quiet()
        .unrepeatable();

const POLL: Duration = Duration::from_millis(100);
const LONGEST: Duration = Duration::from_secs(1800);

#[derive(Deserialize, JsonSchema)]
struct Wait {}

impl Action for Wait {
    fn run(&self, call: &Call) -> Outcome {
        let (session, started) = (call.session, Instant::now());
        let mut others = unfinished::others_at_work(session)?;
        let awaited: Vec<_> = others.iter().map(|(intent, _)| intent.clone()).collect();
        let names = text::inert(&awaited.join(", "), 300);
        let mut is_shown = false;
        let ending = loop {
            if !others.iter().any(|(intent, _)| awaited.contains(intent)) {
                break if awaited.is_empty() { "Nobody else is at work.".into() } else { format!("Ended: {names}.") };
            } else if others.iter().all(|(_, is_waiting)| *is_waiting) {
                break format!("The others are waiting too: {names}.");
            } else if session.is_interrupted() || inbox::has_words(session) || started.elapsed() >= LONGEST {
                break format!("Gave up waiting for {names}.");
            }
            if !std::mem::replace(&mut is_shown, true) {
                presence::show_step(session, State::Waiting, &format!("for {names}"));
            }
            std::thread::sleep(POLL);
            others = unfinished::others_at_work(session)?;
        };
        Ok(Output::new(ending).with_data(json!({"intents": awaited})))
    }
}
