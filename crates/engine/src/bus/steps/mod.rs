//! The steps of the bus, in order. Each is one rule in one file.

mod approval;
mod checkout_exists;
mod collect;
mod deny;
mod freshness;
mod handshake;
mod lesson;
mod placeholder;
mod publish;
mod records;
mod role;
mod scope;

use serde_json::Value;

use crate::base::outcome::{Outcome, Refusal};
use crate::call::{Action, Call};
use crate::session::{Caller, Session};

/// Runs before the handler, and may refuse the call.
type Before = fn(&mut Call, &dyn Action) -> Result<(), Refusal>;
/// Runs once the outcome is known, also when the call never reached its handler.
type After = fn(&Session, Caller, &str, &Value, &Outcome) -> Result<(), Refusal>;

pub(crate) const BEFORE: &[Before] = &[
    checkout_exists::check,
    role::check,
    deny::check,
    handshake::check,
    scope::check,
    placeholder::check,
    approval::check,
    freshness::check,
];
pub(crate) const AFTER: &[After] = &[records::catch_up, publish::draft, lesson::learn, collect::daily];
