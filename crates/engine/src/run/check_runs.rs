//! The `check_runs` table: how each intent's checks last went, and on what.

use bailiwick_ids::IntentId;
use bailiwick_intent::Intent;
use bailiwick_ledger::Selection;
use bailiwick_store::{Hash, now_ms};
use rusqlite::params;

use super::views::ViewKind;
use crate::base::outcome::Refusal;
use crate::workspace::Workspace;

pub(super) struct CheckRun<'a> {
    pub intent: &'a IntentId,
    pub command: &'a str,
    pub view: ViewKind,
    /// The fingerprint of what it ran on, where that is known.
    pub tree: Option<String>,
    /// The [version](work_version) of the intent's work when it began.
    pub change: i64,
    pub passed: bool,
}

pub(super) fn add(workspace: &Workspace, run: &CheckRun) -> Result<(), Refusal> {
    let row = params![run.intent, run.command, run.view.name(), run.tree, run.change, run.passed, now_ms()];
    workspace.execute("INSERT OR REPLACE INTO check_runs VALUES (?, ?, ?, ?, ?, ?, ?)", row).map(drop)
}

/// Whether the last run of `command` on the tree with this fingerprint passed, for whichever intent.
pub(crate) fn has_passed(workspace: &Workspace, command: &str, tree: &str) -> Result<bool, Refusal> {
    let sql = "SELECT passed FROM check_runs WHERE command = ? AND tree = ? ORDER BY at DESC LIMIT 1";
    Ok(workspace.column::<bool>(sql, [command, tree])? == [true])
}

/// Each check of `intent`, and whether it passed without others' work. `None` if it has not run so since the intent's last change.
pub fn alone(workspace: &Workspace, intent: &Intent) -> Result<Vec<(String, Option<bool>)>, Refusal> {
    let sql = "SELECT passed FROM check_runs WHERE intent = ? AND command = ? AND change = ? AND view <> 'base'
               ORDER BY at DESC LIMIT 1";
    let change = if intent.checks.is_empty() { 0 } else { work_version(workspace, &intent.id)? };
    let result = |check: &String| Ok((check.clone(), workspace.column(sql, (&intent.id, check, change))?.pop()));
    intent.checks.iter().map(result).collect()
}

/// Changes with the intent's lines, also where the person corrects them.
pub(super) fn work_version(workspace: &Workspace, intent: &IntentId) -> Result<i64, Refusal> {
    let _blobs = workspace.store.blobs().remember();
    let work = workspace.ledger().diff(&Selection { unconfirmed: true, ..Selection::intent(intent) })?;
    let files: Vec<_> = work.iter().map(|file| (&file.path, file.new)).collect();
    Ok(Hash::of(format!("{files:?}").as_bytes()).0.first_chunk().map_or(0, |start| i64::from_le_bytes(*start)))
}
