//! The `pull_requests` table: where each intent was last pushed, and its pull request if it has one.

use bailiwick_ids::IntentId;

use crate::base::outcome::Refusal;
use crate::workspace::Workspace;

pub(crate) const OPEN: &str = "open";

#[derive(Clone, Default)]
pub(crate) struct Shipped {
    pub intent: IntentId,
    pub branch: String,
    /// The branch that the work is meant for, at the bottom of any stack.
    pub trunk: String,
    /// The newest commit of the remote's branch that bailiwick has pushed or taken in.
    pub pushed: String,
    pub url: Option<String>,
    /// `open`, `merged` or `closed`, when it was last looked at.
    pub state: Option<String>,
}

pub(crate) fn save(workspace: &Workspace, shipped: &Shipped) -> Result<(), Refusal> {
    let Shipped { intent, branch, trunk, pushed, url, state } = shipped;
    let sql = "INSERT OR REPLACE INTO pull_requests VALUES (?, ?, ?, ?, ?, ?)";
    workspace.execute(sql, (intent, branch, trunk, pushed, url, state)).map(drop)
}

pub(crate) fn set_state(workspace: &Workspace, url: &str, state: &str) -> Result<(), Refusal> {
    workspace.execute("UPDATE pull_requests SET state = ? WHERE url = ?", (state, url)).map(drop)
}

/// Of one intent or of all.
pub(crate) fn list(workspace: &Workspace, intent: Option<&IntentId>) -> Result<Vec<Shipped>, Refusal> {
    workspace.select("SELECT * FROM pull_requests WHERE coalesce(intent = ?, 1)", [intent], |row| {
        let (intent, branch, trunk, pushed, url, state) = row.try_into()?;
        Ok(Shipped { intent, branch, trunk, pushed, url, state })
    })
}
