//! What waits for an agent to read it. It lies in the store, so it outlives the process that it was said to, and reaches
//! whichever process drives the conversation.

use std::sync::Arc;

use bailiwick_ids::SessionId;
use bailiwick_text as text;
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use super::conversations::{self, Listed};
use super::{Session, sessions};
use crate::base::outcome::Refusal;
use crate::workspace::{Workspace, approval_wakeup, input_history};

/// A message as the person typed it.
const AS_TYPED: &str = "iif(kind = 'plan', '/plan ' || text, text)";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mail {
    Prompt(String),
    /// A goal to make a plan for, with nothing changed meanwhile.
    Plan(String),
    /// Something for the model to know, which starts no turn.
    Note(String),
}

impl Mail {
    /// The line that would send it again.
    pub fn as_typed(&self) -> String {
        match self {
            Self::Prompt(text) | Self::Note(text) => text.clone(),
            Self::Plan(goal) => format!("/plan {goal}"),
        }
    }
}

/// One conversation's unread mail, in the order that it was put there.
#[derive(Clone)]
pub struct Inbox {
    workspace: Arc<Workspace>,
    session: SessionId,
}

impl Inbox {
    pub fn new(workspace: &Arc<Workspace>, session: &SessionId) -> Self {
        Self { workspace: Arc::clone(workspace), session: session.to_owned() }
    }

    pub fn of(session: &Session) -> Self {
        Self::new(session.shared_workspace(), session.id())
    }

    /// Gives the id that [`Inbox::remove`] takes.
    pub fn put(&self, mail: &Mail) -> Result<i64, Refusal> {
        self.insert(None, mail)
    }

    /// In its old place, for mail whose reader has died.
    pub fn put_back(&self, id: i64, mail: &Mail) -> Result<(), Refusal> {
        self.insert(Some(id), mail).map(drop)
    }

    fn insert(&self, id: Option<i64>, mail: &Mail) -> Result<i64, Refusal> {
        let (kind, text) = match mail {
            Mail::Prompt(words) => ("prompt", words),
            Mail::Plan(goal) => ("plan", goal),
            Mail::Note(note) => ("note", note),
        };
        let sql = "INSERT OR REPLACE INTO steering (id, session, kind, text) VALUES (?, ?, ?, ?)";
        Ok(self.workspace.store.write(|db| db.prepare_cached(sql)?.insert((id, &self.session, kind, text)))?)
    }

    pub fn remove(&self, id: i64) -> Result<(), Refusal> {
        self.workspace.execute("DELETE FROM steering WHERE id = ?", [id]).map(drop)
    }

    pub fn has_notes(&self) -> bool {
        let sql = "SELECT 1 FROM steering WHERE session = ? AND kind = 'note'";
        self.workspace.exists(sql, [&self.session]).unwrap_or(false)
    }

    /// What the person has said that the agent has not read.
    pub fn waiting_words(&self) -> Result<Vec<String>, Refusal> {
        let sql = format!("SELECT {AS_TYPED} FROM steering WHERE session = ? AND kind <> 'note' ORDER BY id");
        self.workspace.column(&sql, [&self.session])
    }

    /// The words also join the typed lines, in case whoever asks for them is gone before they arrive.
    pub fn take_back_words(&self) -> Result<Vec<String>, Refusal> {
        self.waiting_words()?.iter().try_for_each(|words| input_history::remember(&self.workspace, words))?;
        let sql = format!("DELETE FROM steering WHERE session = ? AND kind <> 'note' RETURNING id, {AS_TYPED}");
        let mut taken: Vec<(i64, String)> = self.workspace.store.write(|db| {
            db.prepare(&sql)?.query_map([&self.session], |row| row.try_into())?.collect::<rusqlite::Result<_>>()
        })?;
        taken.sort();
        Ok(taken.into_iter().map(|(_, words)| words).collect())
    }

    /// The conversations that hold nothing but unread words, as when no model could be found for the first of them.
    pub fn unbegun(workspace: &Workspace) -> Result<Vec<Listed>, Refusal> {
        let sql = "SELECT session, text, min(id) FROM steering WHERE kind <> 'note' GROUP BY session";
        let mut found = Vec::new();
        for (id, words, _) in workspace.rows::<(SessionId, String, i64)>(sql, [])? {
            if !conversations::exists(workspace, &id)? {
                found.extend(
                    sessions::created_at(workspace, &id)?.map(|at| (at, id, conversations::title_from(&words))),
                );
            }
        }
        found.sort_by_key(|(at, ..)| -at);
        Ok(found.into_iter().map(|(at, id, title)| Listed { id, title, updated_at: text::moment(at) }).collect())
    }

    /// For the end of an agent that nobody chats with: a line for each message that came too late for it.
    pub fn left_unread(&self, agent: &str) -> Vec<String> {
        let tell = |words| format!("{agent} has ended without reading this, which is kept for it: {words}");
        self.waiting_words().unwrap_or_default().into_iter().map(tell).collect()
    }

    pub fn oldest(&self) -> Result<Option<(i64, Mail)>, Refusal> {
        Ok(self.all()?.into_iter().next())
    }

    pub fn all(&self) -> Result<Vec<(i64, Mail)>, Refusal> {
        let sql = "SELECT id, kind, text FROM steering WHERE session = ? ORDER BY id";
        self.workspace.select(sql, [&self.session], |row| {
            let (id, kind, text): (i64, String, String) = row.try_into()?;
            Ok(match &*kind {
                "plan" => (id, Mail::Plan(text)),
                "note" => (id, Mail::Note(text)),
                _ => (id, Mail::Prompt(text)),
            })
        })
    }
}

/// Whether words of the person's wait to be read.
pub fn has_words(session: &Session) -> bool {
    let sql = "SELECT 1 FROM steering WHERE session = ? AND kind <> 'note' LIMIT 1";
    session.workspace().exists(sql, [session.id()]).unwrap_or(false)
}

/// Gives `to` what was said to `from`, unless that has a conversation by now.
pub(crate) fn pass_on(db: &Connection, from: &SessionId, to: &SessionId) -> rusqlite::Result<()> {
    let sql = "UPDATE steering SET session = ? WHERE session = ? AND NOT ?";
    db.prepare_cached(sql)?.execute((to, from, conversations::exists_in(db, from)?)).map(drop)
}

/// False, with nothing stored, if `limit` messages wait for the agent already.
pub(crate) fn steer(workspace: &Workspace, session: &SessionId, words: &str, limit: usize) -> Result<bool, Refusal> {
    let sql = "INSERT INTO steering (session, text)
               SELECT ?1, ?2 WHERE (SELECT count(*) FROM steering WHERE session = ?1) < ?3";
    let stored = workspace.execute(sql, (session, words, limit))?;
    approval_wakeup::wake_all(workspace);
    Ok(stored == 1)
}
