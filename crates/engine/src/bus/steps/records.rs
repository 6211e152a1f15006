//! Records that waited for git follow the call that let git finish.

use serde_json::Value;

use crate::base::outcome::{Outcome, Refusal};
use crate::session::{Caller, Session};
use crate::workspace::records;

pub(super) fn catch_up(session: &Session, _: Caller, _: &str, _: &Value, _: &Outcome) -> Result<(), Refusal> {
    session.workspace().ledger().catch_up();
    records::catch_up(session.workspace())
}
