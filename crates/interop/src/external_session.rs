//! The session of an agent that calls from outside, through hooks or MCP.

use std::sync::Arc;

use bailiwick_engine::session::handshake;
use bailiwick_engine::{Answering, Assignment, Frontend, Refusal, Session, Workspace};

/// With `waits`, a question waits even when no front end is open.
pub(crate) fn open(workspace: &Arc<Workspace>, name: Option<&str>, waits: bool) -> Result<Arc<Session>, Refusal> {
    let answering = Answering { waits, ..Answering::default() };
    let session = Session::open(workspace, name, Frontend { answering, ..Frontend::default() })?;
    session.set_external();
    Ok(session)
}

/// Only once, so that a session can still read and report after it has completed its intent.
pub(crate) fn pin(session: &Session, intent: Option<&str>) -> Result<(), Refusal> {
    match intent.filter(|id| !id.is_empty()) {
        Some(id) if !handshake::is_pinned_to(session, id)? => {
            handshake::assign(session, Assignment::Intent(id)).map(drop)
        }
        _ => Ok(()),
    }
}
