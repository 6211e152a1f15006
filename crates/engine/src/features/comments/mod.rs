//! The `comments` table: remarks on an intent's work, which stay open until an agent that was shown them answers.

pub(crate) mod lines;
pub mod telling;

use bailiwick_ids::IntentId;
use bailiwick_intent::Status;
use bailiwick_text as text;
use rusqlite::{Params, params};
use serde::{Deserialize, Serialize};

use self::lines::Quote;
use crate::base::outcome::Refusal;
use crate::workspace::{Workspace, intents};

const ANSWER_BYTES: usize = 4000;

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::EnumString, strum::IntoStaticStr,
)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Origin {
    Person,
    /// A pull request or its checks. The text is outside text.
    #[default]
    Forge,
    /// The same, from someone who has approved it or from a bot in its conversation. It reopens nothing.
    Approval,
    /// A conflict that `sync` has handed over.
    Sync,
    /// The news of a dropped hunk. It asks for no answer, reopens nothing and is not listed.
    Drop,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Comment {
    pub id: i64,
    pub intent: IntentId,
    pub origin: Origin,
    /// Who wrote it on the forge.
    pub author: String,
    pub path: Option<String>,
    pub quote: Quote,
    pub text: String,
    pub answer: Option<String>,
}

impl Comment {
    pub fn is_outside(&self) -> bool {
        matches!(self.origin, Origin::Forge | Origin::Approval)
    }
}

/// Stores it without its secrets, unless the intent has one with this `outside_id`. Tells whether it reopened the intent.
pub(crate) fn add(workspace: &Workspace, comment: &Comment, outside_id: Option<&str>) -> Result<bool, Refusal> {
    let (Comment { intent, origin, author, path, quote, .. }, mut redactor) = (comment, workspace.redactor());
    let [lines, words] = [&quote.text, &comment.text].map(|words| redactor.redact_stored(words));
    let sql = "INSERT OR IGNORE INTO comments (intent, origin, author, path, line, version, quote, text, outside_id)
               VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)";
    let row = params![intent, <&str>::from(origin), author, path, quote.line, quote.version, lines, words, outside_id];
    if workspace.execute(sql, row)? == 0 || matches!(origin, Origin::Approval | Origin::Drop) {
        return Ok(false);
    }
    // An agent completes under this lock, so it has either seen the comment or is seen to be done.
    let is_done = workspace
        .store
        .lock(intents::FILE_NAME)
        .map(|_only_editor| intents::find(workspace, intent).is_ok_and(|intent| intent.status == Status::Done))?;
    if is_done { intents::set_status(workspace, intent, Status::Active).map(|_| true) } else { Ok(false) }
}

pub(crate) fn has_come_in(workspace: &Workspace, intent: &IntentId, outside_id: &str) -> Result<bool, Refusal> {
    workspace.exists("SELECT 1 FROM comments WHERE intent = ? AND outside_id = ?", (intent, outside_id))
}

/// The `outside_id` of each that has been answered, where that is a number.
pub(crate) fn answered_from_outside(workspace: &Workspace) -> Result<Vec<i64>, Refusal> {
    workspace.column("SELECT CAST(outside_id AS INTEGER) FROM comments WHERE answer NOTNULL AND outside_id NOTNULL", [])
}

/// The id, `outside_id` and answer of each from a pull request that has an answer which `reader` has not been shown.
pub(crate) fn answers_unseen_by(
    workspace: &Workspace,
    intent: &IntentId,
    reader: &str,
) -> Result<Vec<(i64, String, String)>, Refusal> {
    let clause = format!("intent = ?1 AND origin = 'forge' AND outside_id NOTNULL AND answer <> '' AND NOT {SHOWN}");
    workspace.rows(&format!("SELECT id, outside_id, answer FROM comments WHERE {clause} ORDER BY id"), (intent, reader))
}

/// Of one intent or of all, oldest first.
pub(crate) fn list(workspace: &Workspace, intent: Option<&IntentId>) -> Result<Vec<Comment>, Refusal> {
    select(workspace, "origin <> 'drop' AND coalesce(intent = ?, 1)", [intent])
}

/// A number that grows whenever a comment is added or answered.
pub fn mark(workspace: &Workspace) -> Result<i64, Refusal> {
    let sql = "SELECT 2 * (SELECT max(id) FROM comments) - (SELECT count(*) FROM comments WHERE answer IS NULL)";
    workspace.number(sql, [])
}

/// Those that no agent has answered.
pub(crate) fn open(workspace: &Workspace, intent: &IntentId) -> Result<Vec<Comment>, Refusal> {
    select(workspace, OPEN, [intent])
}

fn is_any_open(workspace: &Workspace) -> Result<bool, Refusal> {
    workspace.exists("SELECT 1 FROM comments WHERE answer IS NULL", [])
}

/// With an intent and a session, as the first two parameters.
const OPEN: &str = "intent = ?1 AND answer IS NULL";
const SHOWN: &str = "EXISTS (SELECT 1 FROM json_each(shown_to) WHERE value = ?2)";

fn unseen(workspace: &Workspace, intent: &IntentId, reader: &str) -> Result<Vec<Comment>, Refusal> {
    select(workspace, &format!("{OPEN} AND NOT {SHOWN}"), (intent, reader))
}

pub(crate) fn note_shown(workspace: &Workspace, id: i64, reader: &str) -> Result<(), Refusal> {
    workspace
        .execute("UPDATE comments SET shown_to = json_insert(shown_to, '$[#]', ?) WHERE id = ?", (reader, id))
        .map(drop)
}

pub(crate) fn answer(workspace: &Workspace, intent: &IntentId, reader: &str, words: &str) -> Result<(), Refusal> {
    let words = text::clip(&workspace.redactor().redact_stored(words.trim()), ANSWER_BYTES);
    workspace
        .execute(&format!("UPDATE comments SET answer = ?3 WHERE {OPEN} AND {SHOWN}"), (intent, reader, words))
        .map(drop)
}

fn select(workspace: &Workspace, clause: &str, values: impl Params) -> Result<Vec<Comment>, Refusal> {
    let columns = "id, intent, origin, author, path, line, version, quote, text, answer";
    workspace.select(&format!("SELECT {columns} FROM comments WHERE {clause} ORDER BY id"), values, |row| {
        let (id, intent, origin, author, path, line, version, quote, text, answer) = row.try_into()?;
        let (origin, quote) =
            (String::as_str(&origin).parse().unwrap_or_default(), Quote { line, version, text: quote });
        Ok(Comment { id, intent, origin, author, path, quote, text, answer })
    })
}
