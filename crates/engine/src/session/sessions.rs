//! The `sessions` table: what of a session outlives its process.

use bailiwick_ids::{IntentId, SessionId};
use rusqlite::Connection;

use crate::base::outcome::Refusal;
use crate::workspace::Workspace;

/// Does nothing for one that exists. A new one will hear only of results after `told_until`.
pub(super) fn add(workspace: &Workspace, id: &SessionId, told_until: i64) -> Result<(), Refusal> {
    let sql = "INSERT OR IGNORE INTO sessions (id, created_at, told_until) VALUES (?, ?, ?)";
    workspace.execute(sql, (id, bailiwick_store::now_ms(), told_until)).map(drop)
}

/// `None` if there is no such session.
pub fn created_at(workspace: &Workspace, id: &SessionId) -> Result<Option<i64>, Refusal> {
    Ok(workspace.column("SELECT created_at FROM sessions WHERE id = ?", [id])?.pop())
}

pub fn intent(workspace: &Workspace, id: &SessionId) -> Result<Option<IntentId>, Refusal> {
    Ok(handshake(workspace, id)?.0)
}

/// Every intent that some session has.
pub(super) fn intents(workspace: &Workspace) -> Result<Vec<IntentId>, Refusal> {
    workspace.column("SELECT DISTINCT intent FROM sessions WHERE intent IS NOT NULL", [])
}

/// Its intent, its binding, and its checks as JSON.
pub(super) fn handshake(workspace: &Workspace, id: &SessionId) -> Result<(Option<IntentId>, String, String), Refusal> {
    Ok(workspace.rows("SELECT intent, binding, checks FROM sessions WHERE id = ?", [id])?.pop().unwrap_or_default())
}

pub(super) fn bind(
    workspace: &Workspace,
    id: &SessionId,
    intent: Option<&IntentId>,
    binding: &str,
) -> Result<(), Refusal> {
    workspace.execute("UPDATE sessions SET intent = ?, binding = ? WHERE id = ?", (intent, binding, id)).map(drop)
}

pub(super) fn set_checks(workspace: &Workspace, id: &SessionId, json: &str) -> Result<(), Refusal> {
    workspace.execute("UPDATE sessions SET checks = ? WHERE id = ?", (json, id)).map(drop)
}

/// Makes `to`, which stands where `from` does.
pub(crate) fn copy(db: &Connection, from: &SessionId, to: &SessionId) -> rusqlite::Result<()> {
    let sql = "INSERT INTO sessions (id, created_at, intent, binding, checks, told_until, refusals, knows_views)
               SELECT ?, ?, intent, binding, checks, told_until, refusals, knows_views FROM sessions WHERE id = ?";
    db.execute(sql, (to, bailiwick_store::now_ms(), from)).map(drop)
}

/// Only if `to` has no intent yet.
pub(crate) fn copy_handshake(db: &Connection, from: &SessionId, to: &SessionId) -> rusqlite::Result<()> {
    let sql =
        "UPDATE sessions SET (intent, binding, checks) = (SELECT intent, binding, checks FROM sessions WHERE id = ?2)
               WHERE id = ?1 AND intent IS NULL";
    db.execute(sql, [to, from]).map(drop)
}

pub(super) fn told_until(workspace: &Workspace, id: &SessionId) -> Result<Option<i64>, Refusal> {
    Ok(workspace.column("SELECT told_until FROM sessions WHERE id = ?", [id])?.pop())
}

pub(super) fn set_told_until(workspace: &Workspace, id: &SessionId, result: i64) -> Result<(), Refusal> {
    workspace.execute("UPDATE sessions SET told_until = ? WHERE id = ?", (result, id)).map(drop)
}

/// The refusals that its agent has yet to get past, as JSON.
pub fn refusals(workspace: &Workspace, id: &SessionId) -> Result<String, Refusal> {
    Ok(workspace.column("SELECT refusals FROM sessions WHERE id = ?", [id])?.pop().unwrap_or_default())
}

pub(super) fn forget_refusals_since(db: &Connection, id: &SessionId, time: i64) -> rusqlite::Result<()> {
    let sql = "UPDATE sessions
               SET refusals = (SELECT json_group_array(json(value)) FROM json_each(refusals) WHERE value ->> 'at' < ?)
               WHERE id = ? AND json_valid(refusals)";
    db.execute(sql, (time, id)).map(drop)
}

pub fn set_refusals(workspace: &Workspace, id: &SessionId, json: &str) -> Result<(), Refusal> {
    workspace.execute("UPDATE sessions SET refusals = ? WHERE id = ?", (json, id)).map(drop)
}

pub(crate) fn knows_views(workspace: &Workspace, id: &str) -> Result<bool, Refusal> {
    Ok(workspace.column::<bool>("SELECT knows_views FROM sessions WHERE id = ?", [id])? == [true])
}

pub(crate) fn set_knows_views(workspace: &Workspace, id: &str) -> Result<(), Refusal> {
    workspace.execute("UPDATE sessions SET knows_views = 1 WHERE id = ?", [id]).map(drop)
}
