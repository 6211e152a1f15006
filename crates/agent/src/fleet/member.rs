//! One agent of a fleet, from the handshake to what becomes of its intent.

use std::sync::Arc;

use bailiwick_engine::fleet::{State, members};
use bailiwick_engine::session::{claims, conversations, handshake, role};
use bailiwick_engine::workspace::intents;
use bailiwick_engine::{Assignment, Intent, Session, Status, features};
use bailiwick_text as text;

use crate::agent::Agent;
use crate::ending::{Ending, StopReason};
use crate::error::{Result, catch_panic};
use crate::event::Listener;
use crate::options::Options;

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

/// Only a failure of the work blocks the intent. After a wrong key or a spent budget it stays open, to be taken over.
pub(super) fn work(session: &Arc<Session>, intent: &Intent, options: &Options, listener: Listener) -> Outcome {
    let ending = catch_panic(|| converse(session, intent, options, listener));
    features::end_jobs(session);
    let closed = || intents::find(session.workspace(), &intent.id).ok().as_ref().and_then(Outcome::of_closed);
    closed().unwrap_or_else(|| match ending {
        Err(_) => Outcome::stopped("Its agent crashed. Please report this as a bug."),
        Ok(Err(error)) => Outcome::stopped(error.to_string()),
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

fn converse(session: &Arc<Session>, intent: &Intent, options: &Options, listener: Listener) -> Result<Ending> {
    let handshake = || handshake::assign(session, Assignment::Intent(&intent.id)).map(drop);
    // A conversation that is taken over keeps the persona that it began with.
    let is_new = role::of(session)?.is_none() && !conversations::exists(session.workspace(), session.id())?;
    let options = Options { agent: options.agent.clone().filter(|_| is_new), ..options.clone() };
    let mut agent = Agent::open(Arc::clone(session), &options, listener, handshake)?;
    let task = format!("Carry out {}: {}", text::inert(&intent.id, 200), text::inert(&intent.name, 2000));
    agent.work(agent.core.conversation.messages().is_empty().then_some(&task))
}
