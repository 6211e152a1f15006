//! The `workers` table: for each session that works in a private checkout, what was sent there and what has come back.

use bailiwick_ids::{IntentId, SessionId};
use bailiwick_ledger::FileWork;
use bailiwick_store::{Hash, now_ms};
use rusqlite::{Connection, Params};
use serde::{Deserialize, Serialize};

use super::{parsed, stored_json};
use crate::base::outcome::Refusal;
use crate::workspace::Workspace;

/// What a worker is asked to do, and with which model.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Order {
    /// Without one, it carries out the intent or goes on with the conversation.
    pub task: Option<String>,
    pub model: Option<String>,
    pub base_url: Option<String>,
}

/// How a worker says that it ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// As `run --json` gives it, such as `done`.
    pub reason: String,
    pub message: String,
    /// The model's last words.
    pub answer: Option<String>,
}

impl Report {
    pub(crate) fn has_passed(&self) -> bool {
        self.reason == "done"
    }
}

/// What went with a base.
#[derive(Serialize, Deserialize)]
pub(crate) struct Terms {
    /// A result counts only if it names this.
    pub ticket: String,
    pub order: Order,
}

/// A result, apart from its changes and its conversation.
#[derive(Serialize, Deserialize)]
pub(crate) struct Returned {
    pub ticket: String,
    pub report: Report,
    /// It has completed the intent, so its checks passed there.
    pub is_done: bool,
    /// As lines of `AGENT.md`.
    pub lessons: Vec<String>,
    /// Those of the checkout's comments that it has answered, and its words.
    #[serde(default)]
    pub answered: Vec<i64>,
    pub reply: Option<String>,
    /// Added and removed, as counted on arrival.
    pub lines: usize,
}

pub(crate) struct Worker {
    pub session: SessionId,
    pub intent: IntentId,
    pub terms: Terms,
    pub result: Option<Returned>,
    pub files: Vec<FileWork>,
    pub is_settled: bool,
    pub attempt: Option<u32>,
}

impl Worker {
    /// Its result is for the base that was packed last.
    pub fn has_answered(&self) -> bool {
        self.result.as_ref().is_some_and(|result| result.ticket == self.terms.ticket)
    }
}

/// An earlier result stays until the next one arrives.
pub(crate) fn send(
    workspace: &Workspace,
    session: &SessionId,
    intent: &IntentId,
    terms: &Terms,
) -> Result<(), Refusal> {
    let sql = "INSERT INTO workers (session, intent, at, terms) VALUES (?1, ?2, ?3, ?4)
               ON CONFLICT DO UPDATE SET intent = ?2, at = ?3, terms = ?4, is_settled = is_settled OR intent <> ?2";
    workspace.execute(sql, (session, intent, now_ms(), stored_json(terms))).map(drop)
}

pub(crate) fn receive(
    db: &Connection,
    session: &SessionId,
    result: &Returned,
    files: &[FileWork],
) -> rusqlite::Result<()> {
    let sql = "UPDATE workers SET at = ?, result = ?, files = ?, is_settled = 0 WHERE session = ?";
    db.execute(sql, (now_ms(), stored_json(result), stored_json(&files), session)).map(drop)
}

pub(crate) fn settle(workspace: &Workspace, session: &SessionId) -> Result<(), Refusal> {
    workspace.execute("UPDATE workers SET is_settled = 1 WHERE session = ?", [session]).map(drop)
}

pub(crate) fn set_attempt(workspace: &Workspace, session: &SessionId, number: u32) -> Result<(), Refusal> {
    workspace.execute("UPDATE workers SET attempt = ? WHERE session = ?", (number, session)).map(drop)
}

pub(crate) fn forget_attempts(workspace: &Workspace, intent: &IntentId) -> Result<(), Refusal> {
    workspace.execute("DELETE FROM workers WHERE intent = ? AND attempt NOTNULL", [intent]).map(drop)
}

pub(crate) fn find(workspace: &Workspace, session: &SessionId) -> Result<Option<Worker>, Refusal> {
    Ok(select(workspace, "session = ?", [session])?.pop())
}

pub(crate) fn attempts(workspace: &Workspace, intent: &IntentId) -> Result<Vec<Worker>, Refusal> {
    select(workspace, "intent = ? AND attempt NOTNULL ORDER BY attempt", [intent])
}

/// Forgets those from before `since`, unless their intent is `unfinished`. Gives the contents that such intents may yet take in.
pub(crate) fn expire(
    workspace: &Workspace,
    since: i64,
    unfinished: &[IntentId],
    dry_run: bool,
) -> Result<Vec<Hash>, Refusal> {
    const IS_UNFINISHED: &str = "intent IN (SELECT value FROM json_each(?1))";
    let unfinished = stored_json(&unfinished);
    if !dry_run {
        workspace
            .execute(&format!("DELETE FROM workers WHERE NOT {IS_UNFINISHED} AND at < ?2"), (&unfinished, since))?;
    }
    let waiting = select(workspace, &format!("{IS_UNFINISHED} AND (attempt NOTNULL OR NOT is_settled)"), [unfinished])?;
    Ok(waiting.iter().flat_map(|worker| &worker.files).flat_map(FileWork::states).map(|state| state.hash).collect())
}

fn select(workspace: &Workspace, clause: &str, values: impl Params) -> Result<Vec<Worker>, Refusal> {
    let sql = format!("SELECT session, intent, terms, result, files, is_settled, attempt FROM workers WHERE {clause}");
    workspace.select(&sql, values, |row| {
        let (session, intent, terms, result, files, is_settled, attempt) = row.try_into()?;
        let (terms, result, files) = (parsed(terms)?, Option::map(result, parsed).transpose()?, parsed(files)?);
        Ok(Worker { session, intent, terms, result, files, is_settled, attempt })
    })
}
