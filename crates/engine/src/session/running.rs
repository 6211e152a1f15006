//! The agents that some process is driving right now, and what they have done.

use std::collections::BTreeSet;
use std::path::PathBuf;

use bailiwick_ids::{IntentId, SessionId};
use bailiwick_text as text;
use serde::Serialize;

use super::{conversations, role, sessions};
use crate::base::outcome::Refusal;
use crate::workspace::Workspace;

#[derive(Debug, Serialize)]
pub(crate) struct Running {
    pub session: SessionId,
    /// Its persona, if it has one.
    pub agent: Option<String>,
    pub task: String,
    pub intent: Option<IntentId>,
    pub parent: Option<SessionId>,
    pub model: String,
    #[serde(skip)]
    pub updated_at: i64,
}

/// The name of the lock that a conversation's one driver holds.
pub fn driver_lock(session: &SessionId) -> String {
    format!("conversation {session}")
}

impl Running {
    pub fn title(&self) -> String {
        format!("{}: {}", self.agent.as_deref().unwrap_or("agent"), self.task)
    }
}

/// The agent of `session`, whether or not it still runs.
pub(crate) fn agent_of(workspace: &Workspace, session: &SessionId) -> Result<Option<Running>, Refusal> {
    let Some((task, model, updated_at)) = conversations::find(workspace, session)? else { return Ok(None) };
    let ((agent, parent), intent) = (role::origin(workspace, session)?, sessions::intent(workspace, session)?);
    Ok(Some(Running { session: session.to_owned(), agent, task, intent, parent, model, updated_at }))
}

pub fn is_running(workspace: &Workspace, session: &SessionId) -> bool {
    workspace.store.is_locked(&driver_lock(session))
}

/// The files that `session`, or any agent below it, has changed.
pub(crate) fn changed_with_descendants(workspace: &Workspace, session: &SessionId) -> Result<Vec<String>, Refusal> {
    let changed = paths_changed_with_descendants(workspace, session, 0)?;
    Ok(changed.iter().map(|path| text::inert(&path.to_string_lossy(), 300)).collect())
}

pub fn paths_changed_with_descendants(
    workspace: &Workspace,
    session: &SessionId,
    since_ms: i64,
) -> Result<BTreeSet<PathBuf>, Refusal> {
    let mut changed = BTreeSet::new();
    for member in role::family(workspace, session)? {
        changed.extend(workspace.ledger().changes().paths_of_session(&member, since_ms)?);
    }
    Ok(changed)
}
