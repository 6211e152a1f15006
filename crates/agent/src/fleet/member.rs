//! One agent of a fleet, from the handshake to what becomes of its intent.

use bailiwick_engine::fleet::{State, members};
use bailiwick_engine::session::claims;
use bailiwick_engine::workspace::intents;
use bailiwick_engine::{Intent, Session, Status, features};

use crate::ending::{Ending, StopReason};
use crate::error::{Result, catch_panic};

const UNCHECKED: &str = "its checks run again at the end";
/// Endings that say nothing against the intent: another model, a wider scope or a larger budget may finish it.
const LEAVE_IT_OPEN: [StopReason; 5] = [
    StopReason::MaxCost,
    StopReason::Rejected,
    StopReason::LeftUndone,
    StopReason::NothingChanged,
    StopReason::EmptyReplies,
];

#[derive(Clone)]
pub(super) struct Outcome {
    pub state: State,
    pub reason: String,
}

impl Outcome {
    /// Nothing for an intent that is still open.
    pub fn of_closed(intent: &Intent) -> Option<Self> {
        let (state, reason) = match intent.status {
            Status::Pending | Status::Active => return None,
            Status::Done => (State::Done, UNCHECKED),
            Status::Blocked => (State::Blocked, intent.blocked_reason.as_deref().unwrap_or("It is blocked.")),
            Status::Cancelled => (State::Skipped, "It is cancelled."),
        };
        Some(Self { state, reason: reason.to_owned() })
    }

    fn stopped(reason: impl Into<String>) -> Self {
        Self { state: State::Stopped, reason: reason.into() }
    }
}

/// A row has one line, where an error's cause and its next step would run together.
fn in_sentences(lines: &str) -> String {
    match lines.split_once('\n') {
        Some((cause, next)) => format!("{}. {next}", cause.trim_end_matches(['.', ' '])),
        None => lines.to_owned(),
    }
}

/// Only a failure of the work blocks the intent. After a wrong key or a spent budget it stays open, to be taken over.
pub(super) fn work(session: &Session, intent: &Intent, drive: impl FnOnce() -> Result<Ending>) -> Outcome {
    let ending = catch_panic(drive);
    features::end_jobs(session);
    let closed = || intents::find(session.workspace(), &intent.id).ok().as_ref().and_then(Outcome::of_closed);
    closed().unwrap_or_else(|| match ending {
        Err(_) => Outcome::stopped("Its agent crashed. Please report this as a bug."),
        Ok(Err(error)) => Outcome::stopped(in_sentences(&error.to_string())),
        Ok(Ok(Ending::Interrupted)) => Outcome::stopped("Stopped by the person."),
        Ok(Ok(Ending::Done)) => Outcome::stopped("Its agent has ended without completing it."),
        Ok(Ok(Ending::Stopped(reason, message))) if LEAVE_IT_OPEN.contains(&reason) => Outcome::stopped(message),
        Ok(Ok(Ending::Stopped(_, message))) => {
            match members::block(session.workspace(), &intent.id, &message).and_then(|()| claims::release(session)) {
                Ok(()) => Outcome { state: State::Blocked, reason: message },
                Err(refusal) => Outcome::stopped(format!("{message} {refusal}")),
            }
        }
    })
}
