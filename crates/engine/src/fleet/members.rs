//! One fleet's members in the store, and what a fleet does to intents.

use std::collections::BTreeSet;
use std::sync::Arc;

use bailiwick_ids::{IntentId, SessionId};
use bailiwick_intent::{Edit, Intent, Status};
use bailiwick_store::Lock;
use bailiwick_text as text;
use rusqlite::{Connection, OptionalExtension, params};
use serde_json::json;

use super::{AGENTS, STEP_BYTES, State};
use crate::base::outcome::Refusal;
use crate::base::tools;
use crate::features::library::persona;
use crate::session::inbox;
use crate::workspace::{Workspace, intents};

/// The fleet is live until this is dropped.
pub struct Members {
    workspace: Arc<Workspace>,
    pub id: i64,
    _alive: Lock,
}

/// Starts a fleet of these intents, each with its session and agent, and forgets the fleets that have ended, but
/// for their members that still wait for the person.
pub fn enlist(workspace: &Arc<Workspace>, members: &[(&IntentId, &SessionId, String)]) -> Result<Members, Refusal> {
    let ended: Vec<_> = fleets(workspace)?.into_iter().filter(|(_, is_live)| !is_live).collect();
    let is_enlisted = |id: &IntentId| members.iter().any(|(intent, ..)| *intent == id);
    let listed: BTreeSet<IntentId> = workspace.column("SELECT intent FROM fleet_members", [])?.into_iter().collect();
    let mut earlier = intents::all(workspace).unwrap_or_default();
    earlier.retain(|intent| listed.contains(&intent.id) && !is_enlisted(&intent.id));
    let unfinished: Vec<_> = earlier.iter().filter(|intent| is_unfinished(intent)).map(|intent| &intent.id).collect();
    let (unfinished, uncommitted) =
        (json!(unfinished).to_string(), json!(uncommitted(workspace, &earlier)).to_string());
    let (id, alive) = workspace.store.write(|transaction| {
        for (fleet, _) in ended {
            // Words for a member whose turn never came wait for its turn in this fleet.
            for (intent, session, _) in members {
                pass_on_words(transaction, fleet, intent, session)?;
            }
            let sql = "DELETE FROM fleet_members
                       WHERE fleet = ? AND (state = ? OR intent NOT IN (SELECT value FROM json_each(?)))
                       AND intent NOT IN (SELECT value FROM json_each(?))";
            transaction.execute(sql, params![fleet, State::Done, unfinished, uncommitted])?;
            let sql = "DELETE FROM fleets WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM fleet_members WHERE fleet = ?1)";
            transaction.execute(sql, [fleet])?;
        }
        let id = transaction.prepare("INSERT INTO fleets DEFAULT VALUES")?.insert([])?;
        let sql = "INSERT INTO fleet_members (fleet, intent, session, persona, state) VALUES (?, ?, ?, ?, ?)";
        for (intent, session, persona) in members {
            transaction.prepare_cached(sql)?.execute(params![id, intent, session, persona, State::Queued])?;
        }
        // Taken before the fleet is visible, and freed by the kernel if this process dies.
        Ok((id, workspace.store.lock(&lock_name(id))))
    })?;
    Ok(Members { workspace: Arc::clone(workspace), id, _alive: alive? })
}

pub(super) fn is_unfinished(intent: &Intent) -> bool {
    intent.status.is_open() || intent.status == Status::Blocked
}

/// Those of `intents` that are done, with work that is neither in HEAD nor on a branch of theirs.
pub(super) fn uncommitted<'a>(workspace: &Workspace, intents: impl IntoIterator<Item = &'a Intent>) -> Vec<IntentId> {
    let ledger = workspace.ledger();
    let may_wait = |intent: &&Intent| intent.status == Status::Done && matches!(ledger.branch_of(&intent.id), Ok(None));
    let done: Vec<_> = intents.into_iter().filter(may_wait).map(|intent| intent.id.clone()).collect();
    match ledger.may_have_work(&done) {
        Ok(false) => Vec::new(),
        _ => ledger.without(&done).map_or(done, |without| without.intents.into_keys().collect()),
    }
}

/// The stored fleets, newest first, each with whether it is live.
pub(crate) fn fleets(workspace: &Workspace) -> Result<Vec<(i64, bool)>, Refusal> {
    let ids: Vec<i64> = workspace.column("SELECT id FROM fleets ORDER BY id DESC", [])?;
    Ok(ids.into_iter().map(|id| (id, workspace.store.is_locked(&lock_name(id)))).collect())
}

/// Tells whether any fleet was live. One at its final checks has no agent left to ask.
pub(crate) fn ask_fleets_to_stop(workspace: &Workspace) -> Result<bool, Refusal> {
    let live: Vec<_> = fleets(workspace)?.into_iter().filter(|(_, is_live)| *is_live).collect();
    for (fleet, _) in &live {
        let sql = "UPDATE fleet_members SET stop_asked = 1 WHERE fleet = ?";
        workspace.execute(sql, [fleet])?;
    }
    Ok(!live.is_empty())
}

/// The one of [`AGENTS`] that `name` means, as `intent` gives it.
pub fn agent_named(name: &str, intent: &str) -> Result<&'static str, Refusal> {
    AGENTS.into_iter().find(|agent| agent.eq_ignore_ascii_case(name.trim())).ok_or_else(|| {
        let (name, intent) = (text::one_line(name, 80), text::one_line(intent, 80));
        let what = format!("\"{name}\" is no agent that a fleet can run for {intent}.");
        Refusal::error(what, format!("Its `with` takes one of: {}.", AGENTS.join(", ")))
    })
}

/// Refuses a persona that does not exist, or that could finish no intent.
pub fn check_fleet_persona(workspace: &Workspace, name: &str) -> Result<(), Refusal> {
    let role = persona::find(workspace, name)?.into_role();
    if role.allows(tools::COMPLETE_INTENT, None) {
        return Ok(());
    }
    let what = format!("The agent {} cannot complete an intent, so a fleet of it would finish none.", role.agent);
    Err(Refusal::error(what, "Leave out --agent, or name one that changes files."))
}

/// The intents, with their sessions, that a fleet began and did not live to see through its final checks.
pub fn unsettled_intents(workspace: &Workspace) -> Result<Vec<(IntentId, SessionId)>, Refusal> {
    let live: Vec<_> = fleets(workspace)?.into_iter().filter(|(_, is_live)| *is_live).map(|(id, _)| id).collect();
    let sql = "SELECT intent, session FROM unsettled_intents WHERE intent NOT IN (
                   SELECT intent FROM fleet_members WHERE fleet IN (SELECT value FROM json_each(?)))";
    let live = json!(live).to_string();
    workspace.rows(sql, [live])
}

/// Blocks the intent, unless the person has closed it in some other way meanwhile.
pub fn block(workspace: &Workspace, id: &IntentId, reason: &str) -> Result<(), Refusal> {
    let reason = text::one_line(&workspace.redactor().redact_for_record(reason), STEP_BYTES);
    let blocked = Edit { status: Some(Status::Blocked), blocked_reason: Some(reason), ..Edit::default() };
    let is_closed = |status| matches!(status, Status::Blocked | Status::Cancelled);
    intents::edit(workspace, id, |intent| Ok(if is_closed(intent.status) { Edit::default() } else { blocked }))
        .map(drop)
}

impl Members {
    pub fn show(&self, intent: &IntentId, session: &SessionId, state: State, step: &str) -> Result<(), Refusal> {
        let row = params![self.id, intent, session, state, text::one_line(step, STEP_BYTES)];
        Ok(self.workspace.store.write(|transaction| {
            // Words for a member that waited its turn go to whichever conversation it gets.
            pass_on_words(transaction, self.id, intent, session)?;
            let sql = "UPDATE fleet_members SET session = ?3, state = ?4, step = ?5 WHERE fleet = ?1 AND intent = ?2";
            transaction.prepare_cached(sql)?.execute(row).map(drop)
        })?)
    }

    /// The intents whose agents the person wants stopped.
    pub fn stops(&self) -> Result<Vec<IntentId>, Refusal> {
        self.workspace.column("SELECT intent FROM fleet_members WHERE fleet = ? AND stop_asked", [self.id])
    }

    /// From now until [`Members::settle`], the intent is owed its final checks, by the next fleet if this one dies.
    pub fn unsettle(&self, intent: &IntentId, session: &SessionId) -> Result<(), Refusal> {
        let sql = "INSERT OR REPLACE INTO unsettled_intents (intent, session) VALUES (?, ?)";
        self.workspace.execute(sql, (intent, session)).map(drop)
    }

    pub fn settle(&self, intent: &IntentId) -> Result<(), Refusal> {
        let sql = "DELETE FROM unsettled_intents WHERE intent = ?";
        self.workspace.execute(sql, [intent]).map(drop)
    }
}

fn lock_name(fleet: i64) -> String {
    format!("fleet {fleet}")
}

/// A member's intent, and its session, persona, state and step.
type Member = (IntentId, (SessionId, String, State, String));

pub(super) fn of(workspace: &Workspace, fleet: i64) -> Result<Vec<Member>, Refusal> {
    let sql = "SELECT intent, session, persona, state, step FROM fleet_members WHERE fleet = ? ORDER BY rowid";
    let rows = workspace.rows(sql, [fleet])?.into_iter();
    Ok(rows.map(|(intent, session, persona, state, step)| (intent, (session, persona, state, step))).collect())
}

pub(super) fn ask_to_stop(db: &Connection, session: &SessionId) -> rusqlite::Result<()> {
    db.execute("UPDATE fleet_members SET stop_asked = 1 WHERE session = ?", [session]).map(drop)
}

/// Gives `session` what was said to the member for `intent` before it had a conversation.
fn pass_on_words(db: &Connection, fleet: i64, intent: &IntentId, session: &SessionId) -> rusqlite::Result<()> {
    let mut query = db.prepare_cached("SELECT session FROM fleet_members WHERE fleet = ? AND intent = ?")?;
    let earlier: Option<SessionId> = query.query_row((fleet, intent), |row| row.get(0)).optional()?;
    earlier.map_or(Ok(()), |earlier| inbox::pass_on(db, &earlier, session))
}
