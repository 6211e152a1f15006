//! The next steps that the person's calls have been given. They are worded for the command line, and a screen rewords them.
//!
//! Only what is noted here is ever reworded or made a button, since the rest of a result may be anybody's text.

use std::sync::Mutex;

use serde_json::Value;

use super::{Caller, Session};
use crate::base::locked;
use crate::base::outcome::Refusal;

/// A screen has a session for each call. Others may make any number of calls in one.
const KEPT: usize = 32;

#[derive(Clone)]
pub(crate) struct Advice {
    pub text: String,
    /// The call that it follows.
    pub command: String,
    pub args: Value,
    /// It may quote somebody else, so any text that a step takes from it is first shown in a form.
    pub may_quote: bool,
}

#[derive(Default)]
struct Noted(Mutex<Vec<Advice>>);

pub(crate) fn note(session: &Session, caller: Caller, (command, args): (&str, &Value), text: &str, may_quote: bool) {
    if caller == Caller::Person && ["`bailiwick ", "`/", "--"].iter().any(|start| text.contains(start)) {
        let mut noted = locked(&session.state::<Noted>().0);
        noted.push(Advice { text: text.to_owned(), command: command.to_owned(), args: args.clone(), may_quote });
        let over = noted.len().saturating_sub(KEPT);
        noted.drain(..over);
    }
}

/// An error from below the engine has its next step within its first line. Evidence comes only after that.
pub(crate) fn note_refusal(session: &Session, caller: Caller, call: (&str, &Value), refusal: &Refusal) {
    refusal.advice.iter().for_each(|next| note(session, caller, call, &next.words, false));
    let line = refusal.message.lines().next().unwrap_or_default();
    let end = refusal.advice.first().and_then(|next| line.find(&next.words)).unwrap_or(line.len());
    note(session, caller, call, &line[..end], true);
}

pub(crate) fn noted(session: &Session) -> Vec<Advice> {
    locked(&session.state::<Noted>().0).clone()
}
