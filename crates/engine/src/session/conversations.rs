//! The tables `conversations` and `messages`, and `message_words`, the index for searching them. A set-up and a
//! message's body are JSON that the agent crate gives its meaning.

use std::sync::LazyLock;

use bailiwick_ids::SessionId;
use bailiwick_text as text;
use regex::Regex;
use rusqlite::Connection;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Session, role, seen, sessions, stored_json};
use crate::base::outcome::Refusal;
use crate::workspace::Workspace;

/// Why a message is there.
#[derive(Clone, Copy)]
pub enum Origin<'a> {
    /// It opens a turn, for which the person typed this.
    Person(&'a str),
    /// The model said it, or it answers one of the model's calls.
    Work,
    /// bailiwick wrote it.
    Meta,
    /// It stands in for all that came before.
    Summary,
}

#[derive(Debug, Serialize)]
pub struct Listed {
    pub id: SessionId,
    pub title: String,
    pub updated_at: String,
}

/// A message's id, turn, time, the prompt that it was typed as, and its body.
pub type Stored = (i64, i64, i64, Option<String>, Vec<u8>);

pub fn exists(workspace: &Workspace, session: &SessionId) -> Result<bool, Refusal> {
    Ok(workspace.store.read(|db| exists_in(db, session))?)
}

pub(super) fn exists_in(db: &Connection, session: &SessionId) -> rusqlite::Result<bool> {
    db.prepare_cached("SELECT 1 FROM conversations WHERE session = ?")?.exists([session])
}

/// Newest first.
pub fn list(workspace: &Workspace) -> Result<Vec<Listed>, Refusal> {
    let all = since(workspace, i64::MIN)?.into_iter();
    Ok(all.map(|(id, title, at)| Listed { id, title, updated_at: text::moment(at) }).collect())
}

/// The newest that a person began. One of a spawned agent is newer than its parent's, and seldom the one that is meant.
pub fn latest(workspace: &Workspace) -> Result<Option<SessionId>, Refusal> {
    let mut all = since(workspace, i64::MIN)?.into_iter().map(|(id, ..)| id);
    Ok(all.find(|id| role::origin(workspace, id).is_ok_and(|(_, parent)| parent.is_none())))
}

/// The conversation `wanted`, or else the one that `session` belongs to, and its title.
pub(crate) fn meant(session: &Session, wanted: Option<&SessionId>) -> Result<(SessionId, String), Refusal> {
    let id = wanted.unwrap_or(session.conversation_id());
    let Some((title, ..)) = find(session.workspace(), id)? else {
        let what = wanted.map(|id| format!("There is no conversation \"{}\" here.", text::one_line(id, 80)));
        let what = what.unwrap_or_else(|| "This conversation is still empty.".to_owned());
        return Err(Refusal::error(what, "Name one that `bailiwick sessions` lists."));
    };
    Ok((id.clone(), title))
}

pub fn setup(workspace: &Workspace, session: &SessionId) -> Result<Option<String>, Refusal> {
    Ok(workspace.column("SELECT setup FROM conversations WHERE session = ?", [session])?.pop())
}

pub fn set_setup(session: &Session, setup: &impl Serialize) -> Result<(), Refusal> {
    let sql = "UPDATE conversations SET setup = ? WHERE session = ?";
    session.workspace().execute(sql, (stored_json(setup), session.id())).map(drop)
}

pub fn append(
    session: &Session,
    setup: &impl Serialize,
    turn: i64,
    body: &impl Serialize,
    origin: Origin,
) -> Result<(), Refusal> {
    let (id, now) = (session.id(), bailiwick_store::now_ms());
    let prompt = if let Origin::Person(prompt) = origin { Some(prompt) } else { None };
    let (is_meta, restarts) = (matches!(origin, Origin::Meta | Origin::Summary), matches!(origin, Origin::Summary));
    Ok(session.workspace().store.write(|db| {
        // A conversation that begins with a `!` command has no title until the person says something.
        if prompt.is_some() || turn == 0 {
            let sql = "INSERT INTO conversations (session, title, updated_at, setup) VALUES (?1, ?2, ?3, ?4)
                       ON CONFLICT DO UPDATE SET updated_at = ?3, setup = ?4, title = iif(?5 = 1, ?2, title)";
            let title = title_from(prompt.unwrap_or("Shell commands"));
            db.execute(sql, (id, title, now, stored_json(setup), turn))?;
        }
        let sql =
            "INSERT INTO messages (session, turn, at, is_meta, restarts, prompt, body) VALUES (?, ?, ?, ?, ?, ?, ?)";
        db.prepare_cached(sql)?.execute((id, turn, now, is_meta, restarts, prompt, stored_json(body))).map(drop)
    })?)
}

/// A prompt on one line. The file that a pasted image was saved in means nothing to the person who pasted it.
pub(crate) fn title_from(prompt: &str) -> String {
    static PASTED: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r#"@"/[^"]*/output/image-\w{6}"|@/\S*/output/image-\w{6}\b"#).ok());
    let pasted = prompt.contains("/image-").then(|| PASTED.as_ref()).flatten();
    text::one_line(&pasted.map_or(prompt.into(), |pasted| pasted.replace_all(prompt, "[image]")), 100)
}

/// A session's messages from the last summary on.
const CURRENT: &str = "FROM messages WHERE session = ?1 AND NOT rewound AND id >= (
                           SELECT coalesce(max(id), 0) FROM messages WHERE session = ?1 AND restarts AND NOT rewound
                       ) ORDER BY id";

/// Lets `change` alter the readable messages from the last summary on.
pub fn rewrite<T: Serialize + DeserializeOwned>(session: &Session, change: impl Fn(&mut [T])) -> Result<(), Refusal> {
    Ok(session.workspace().store.write(|db| {
        let mut query = db.prepare(&format!("SELECT id, body {CURRENT}"))?;
        let rows = query.query_map([session.id()], |row| <(i64, String)>::try_from(row))?.flatten();
        let (ids, mut messages): (Vec<i64>, Vec<T>) =
            rows.filter_map(|(id, body)| Some((id, serde_json::from_str::<T>(&body).ok()?))).unzip();
        change(&mut messages);
        let mut changed = messages.iter().map(stored_json).zip(ids);
        changed
            .try_for_each(|row| db.execute("UPDATE messages SET body = ?1 WHERE id = ?2 AND body != ?1", row).map(drop))
    })?)
}

/// The bodies from the last summary on.
pub fn current_bodies(session: &Session) -> Result<Vec<Vec<u8>>, Refusal> {
    session.workspace().column(&format!("SELECT CAST(body AS BLOB) {CURRENT}"), [session.id()])
}

/// The newest `limit` messages whose ids lie strictly between `after` and `before`, newest first.
pub fn between(
    workspace: &Workspace,
    session: &SessionId,
    (after, before): (i64, i64),
    with_meta: bool,
    limit: usize,
) -> Result<Vec<Stored>, Refusal> {
    let sql = "SELECT id, turn, at, prompt, CAST(body AS BLOB) FROM messages
               WHERE session = ? AND id > ? AND id < ? AND NOT rewound AND (? OR NOT is_meta) ORDER BY id DESC LIMIT ?";
    workspace.rows(sql, (session, after, before, with_meta, limit))
}

/// A rewound turn keeps its number, since the ledger refers to it.
pub fn last_turn(session: &Session) -> Result<i64, Refusal> {
    session.workspace().number("SELECT max(turn) FROM messages WHERE session = ?", [session.id()])
}

pub fn count_rewound(workspace: &Workspace, session: &SessionId) -> Result<i64, Refusal> {
    workspace.number("SELECT count(*) FROM messages WHERE session = ? AND rewound", [session])
}

/// Whether nothing has been said since it was rewound.
pub(crate) fn ends_rewound(workspace: &Workspace, session: &SessionId) -> Result<bool, Refusal> {
    let sql = "SELECT rewound FROM messages WHERE session = ? ORDER BY id DESC LIMIT 1";
    Ok(workspace.column(sql, [session])?.pop().unwrap_or(false))
}

/// The id of the workspace's newest message, or 0.
pub fn newest_id(workspace: &Workspace) -> Result<i64, Refusal> {
    workspace.number("SELECT max(id) FROM messages", [])
}

/// The session of each message after `id`.
pub fn sessions_after(workspace: &Workspace, id: i64) -> Result<Vec<SessionId>, Refusal> {
    workspace.column("SELECT session FROM messages WHERE id > ?", [id])
}

/// Its title, its model, and when it was last added to.
pub fn find(workspace: &Workspace, session: &SessionId) -> Result<Option<(String, String, i64)>, Refusal> {
    let sql =
        "SELECT title, iif(json_valid(setup), setup ->> 'model', ''), updated_at FROM conversations WHERE session = ?";
    Ok(workspace.rows(sql, [session])?.pop())
}

/// Of a fork's turns from `turn` on, those that it was made with, each with the session that did its work. A copy
/// keeps a message's time, and all forks of one conversation share its cache key. `rewound` asks for the turns that it has
/// forgotten instead.
pub(crate) fn inherited_turns(
    workspace: &Workspace,
    session: &SessionId,
    turn: i64,
    rewound: bool,
) -> Result<Vec<(SessionId, i64)>, Refusal> {
    let sql = "WITH keyed AS (
                   SELECT session, coalesce(iif(json_valid(setup), setup ->> 'cache_key', NULL), session) AS key
                   FROM conversations
               )
               SELECT session, turn FROM (
                   SELECT session, turn, at, min(id) FROM messages
                   WHERE session IN (SELECT session FROM keyed WHERE key = (SELECT key FROM keyed WHERE session = ?1))
                       AND prompt IS NOT NULL
                   GROUP BY turn, at
               ) WHERE session <> ?1 AND (turn, at) IN (
                   SELECT turn, at FROM messages WHERE session = ?1 AND turn >= ?2 AND rewound = ?3
               ) ORDER BY turn";
    workspace.rows(sql, (session, turn, rewound))
}

/// The session, title and time of each that was added to after `ms`, newest first.
pub(crate) fn since(workspace: &Workspace, ms: i64) -> Result<Vec<(SessionId, String, i64)>, Refusal> {
    workspace.rows("SELECT session, title, updated_at FROM conversations WHERE updated_at > ? ORDER BY 3 DESC", [ms])
}

/// Prompts stay in the store of the checkout where they were typed.
pub(crate) fn prompt(
    workspace: &Workspace,
    session: Option<&SessionId>,
    turn: Option<i64>,
) -> Result<Option<String>, Refusal> {
    let sql = "SELECT prompt FROM messages WHERE session = ? AND turn = ? AND prompt IS NOT NULL LIMIT 1";
    Ok(workspace.column(sql, (session, turn))?.pop())
}

/// Each turn that the conversation still has, with what the person typed.
pub fn turns(workspace: &Workspace, session: &SessionId) -> Result<Vec<(i64, String)>, Refusal> {
    let sql = "SELECT turn, prompt FROM messages WHERE session = ? AND prompt IS NOT NULL AND NOT rewound ORDER BY id";
    workspace.rows(sql, [session])
}

pub(crate) fn rewind(workspace: &Workspace, session: &SessionId, turn: i64) -> Result<(), Refusal> {
    let own = super::own_edits::as_left_before(workspace, session, turn)?;
    Ok(workspace.store.write(|db| {
        forget_refusals(db, session, session, turn)?;
        db.execute("UPDATE messages SET rewound = 1 WHERE session = ? AND turn >= ?", (session, turn))?;
        // The model no longer remembers what it read in those turns. Its earlier edits are still nobody else's.
        seen::forget_all_but(db, session, &own)
    })?)
}

/// Gives `to` the set-up, and the messages before `turn` byte for byte, as caches and signed reasoning need them.
pub(crate) fn copy(db: &Connection, from: &SessionId, to: &SessionId, title: &str, turn: i64) -> rusqlite::Result<()> {
    let sql = "INSERT INTO conversations (session, title, updated_at, setup)
               SELECT ?1, ?3, ?4, json_insert(setup, '$.cache_key', session) FROM conversations WHERE session = ?2";
    db.execute(sql, (to, from, title, bailiwick_store::now_ms()))?;
    let sql = "INSERT INTO messages (session, turn, at, is_meta, restarts, prompt, body)
               SELECT ?, turn, at, is_meta, restarts, prompt, body FROM messages
               WHERE session = ? AND turn < ? AND NOT rewound ORDER BY id";
    db.execute(sql, (to, from, turn))?;
    forget_refusals(db, to, from, turn)
}

/// Takes from `session` the refusals that it got from `turn` of the conversation `of` on.
fn forget_refusals(db: &Connection, session: &SessionId, of: &SessionId, turn: i64) -> rusqlite::Result<()> {
    let sql = "SELECT min(at) FROM messages WHERE session = ? AND turn >= ? AND NOT rewound";
    let began: Option<i64> = db.query_row(sql, (of, turn), |row| row.get(0))?;
    began.map_or(Ok(()), |began| sessions::forget_refusals_since(db, session, began))
}

/// A conversation on its way to another checkout.
#[derive(Serialize, Deserialize)]
pub(crate) struct Carried {
    /// Of the checkout that it comes from, as the system prompt names it.
    root: String,
    title: String,
    pub setup: serde_json::Map<String, Value>,
    messages: Vec<CarriedMessage>,
}

/// Turn, time, `is_meta`, `restarts`, `rewound`, prompt and body.
type CarriedMessage = (u32, i64, bool, bool, bool, Option<String>, String);

impl Carried {
    pub fn of(workspace: &Workspace, session: &SessionId) -> Result<Option<Self>, Refusal> {
        let Some(((title, ..), setup)) = find(workspace, session)?.zip(setup(workspace, session)?) else {
            return Ok(None);
        };
        let sql =
            "SELECT turn, at, is_meta, restarts, rewound, prompt, body FROM messages WHERE session = ? ORDER BY id";
        let (root, setup) =
            (workspace.root().to_string_lossy().into(), serde_json::from_str(&setup).unwrap_or_default());
        Ok(Some(Self { root, title, setup, messages: workspace.rows(sql, [session])? }))
    }

    /// Takes the place of the session's conversation.
    pub fn store(&self, db: &Connection, session: &Session) -> rusqlite::Result<()> {
        let (id, mut setup) = (session.id(), self.setup.clone());
        if let Some(Value::String(system)) = setup.get_mut("system").filter(|_| self.root.len() > 1) {
            *system = system.replace(&self.root, &session.workspace().root().to_string_lossy());
        }
        let sql = "INSERT OR REPLACE INTO conversations (session, title, updated_at, setup) VALUES (?, ?, ?, ?)";
        db.execute(sql, (id, text::one_line(&self.title, 100), bailiwick_store::now_ms(), stored_json(&setup)))?;
        db.execute("DELETE FROM messages WHERE session = ?", [id])?;
        self.messages.iter().try_for_each(|message| insert_carried(db, id, message))?;
        seen::forget_all_but(db, id, &[])
    }
}

/// One message of a worker that is still at work, for the person to read. Its result replaces these.
#[derive(Serialize, Deserialize)]
pub struct Copied(CarriedMessage);

/// Those after the id `after`, each with its id.
pub fn copies_after(workspace: &Workspace, session: &SessionId, after: i64) -> Result<Vec<(i64, Copied)>, Refusal> {
    let sql = "SELECT id, turn, at, is_meta, restarts, rewound, prompt, body FROM messages
               WHERE session = ? AND id > ? ORDER BY id";
    workspace.select(sql, (session, after), |row| {
        let (id, turn, at, is_meta, restarts, rewound, prompt, body) = row.try_into()?;
        Ok((id, Copied((turn, at, is_meta, restarts, rewound, prompt, body))))
    })
}

/// Only if the session has exactly `index` messages after the id `mark`, so one that is heard twice is stored once.
pub fn append_copy(
    session: &Session,
    setup: &impl Serialize,
    (mark, index): (i64, i64),
    Copied(message): &Copied,
) -> Result<(), Refusal> {
    let (id, title) = (session.id(), text::one_line(message.5.as_deref().unwrap_or_default(), 100));
    Ok(session.workspace().store.write(|db| {
        let sql = "SELECT count(*) FROM messages WHERE session = ? AND id > ?";
        if index != db.query_row(sql, (id, mark), |row| row.get::<_, i64>(0))? {
            return Ok(());
        }
        let sql = "INSERT INTO conversations (session, title, updated_at, setup) VALUES (?1, ?2, ?3, ?4)
                   ON CONFLICT DO UPDATE SET updated_at = ?3";
        db.execute(sql, (id, &title, bailiwick_store::now_ms(), stored_json(setup)))?;
        insert_carried(db, id, message)
    })?)
}

/// Removes the messages after the id `mark`, and the conversation if it had no others.
pub fn remove_after(session: &Session, mark: i64) -> Result<(), Refusal> {
    Ok(session.workspace().store.write(|db| {
        db.execute("DELETE FROM messages WHERE session = ? AND id > ?", (session.id(), mark))?;
        let sql =
            "DELETE FROM conversations WHERE session = ?1 AND NOT EXISTS (SELECT 1 FROM messages WHERE session = ?1)";
        db.execute(sql, [session.id()]).map(drop)
    })?)
}

fn insert_carried(db: &Connection, session: &SessionId, message: &CarriedMessage) -> rusqlite::Result<()> {
    let (turn, at, is_meta, restarts, rewound, prompt, body) = message;
    let sql = "INSERT INTO messages (session, turn, at, is_meta, restarts, rewound, prompt, body)
               VALUES (?, ?, ?, ?, ?, ?, ?, ?)";
    db.prepare_cached(sql)?.execute((session, turn, at, is_meta, restarts, rewound, prompt, body)).map(drop)
}

/// Makes it the latest.
pub(crate) fn touch(workspace: &Workspace, session: &SessionId) -> Result<(), Refusal> {
    let sql = "UPDATE conversations SET updated_at = 1 + (SELECT max(updated_at) FROM conversations) WHERE session = ?";
    workspace.execute(sql, [session]).map(drop)
}

/// Indexes at most `count` of the messages stored since the last time, and tells how many there were.
pub(crate) fn index(workspace: &Workspace, count: usize) -> Result<usize, Refusal> {
    let sql = "INSERT INTO message_words (rowid, text)
               SELECT id, CASE WHEN json_valid(body) THEN body ->> 'text' END FROM messages
               WHERE id > coalesce((SELECT rowid FROM message_words ORDER BY rowid DESC LIMIT 1), 0) ORDER BY id LIMIT ?";
    workspace.execute(sql, [count])
}

/// Among the newest `hits` messages that match `query`, the newest `count` sessions, each with its last such text.
pub(crate) fn matching(
    workspace: &Workspace,
    query: &str,
    hits: usize,
    count: usize,
) -> Result<Vec<(SessionId, Option<String>)>, Refusal> {
    let sql = "SELECT session, (SELECT body ->> 'text' FROM messages WHERE id = newest) FROM (
                   SELECT session, max(id) AS newest FROM messages WHERE id IN (
                       SELECT rowid FROM message_words WHERE message_words MATCH ? ORDER BY rowid DESC LIMIT ?
                   ) GROUP BY session ORDER BY newest DESC LIMIT ?
               )";
    workspace.rows(sql, (query, hits, count))
}
