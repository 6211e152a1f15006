//! A stored conversation as a reader sees it, whichever process is driving it.

use bailiwick_engine::features::command_edits::Earlier;
use bailiwick_engine::session::conversations::Stored;
use bailiwick_engine::session::{conversations, running, sessions};
use bailiwick_engine::{CommandResult, IntentId, Session, SessionId, Workspace};
pub use bailiwick_model::Message;
use bailiwick_model::ToolCall;
use bailiwick_text as text;
use serde_json::json;

use crate::error::{Error, Result};
use crate::event::Event;

const SEARCHED_MESSAGES: usize = 500;

#[derive(Debug)]
pub struct Entry {
    /// Rises through the whole workspace.
    pub id: i64,
    pub turn: i64,
    pub at: String,
    /// The person typed it. Any other user message is from bailiwick: news, a `!` command, a summary.
    pub is_persons: bool,
    pub message: Message,
}

#[derive(Debug, Default)]
pub struct Transcript {
    /// `None` until something is stored.
    pub title: Option<String>,
    pub model: Option<String>,
    pub intent: Option<IntentId>,
    /// How many messages were rewound. When it changes, entries read earlier may be gone.
    pub rewound: i64,
    /// Oldest first.
    pub entries: Vec<Entry>,
    /// Some live process holds the conversation.
    pub is_held: bool,
}

/// The newest `limit` entries whose ids lie strictly inside `range`.
pub fn read(workspace: &Workspace, session: &SessionId, range: (i64, i64), limit: usize) -> Result<Transcript> {
    let intent = sessions::intent(workspace, session)?;
    let is_held = running::is_running(workspace, session);
    let (title, model) = conversations::find(workspace, session)?.map(|(title, model, _)| (title, model)).unzip();
    let rewound = conversations::count_rewound(workspace, session)?;
    let entries =
        conversations::between(workspace, session, range, true, limit)?.into_iter().rev().map(entry).collect();
    Ok(Transcript { title, model: model.filter(|model| !model.is_empty()), intent, rewound, entries, is_held })
}

/// What the model last said in words.
pub fn last_answer(workspace: &Workspace, session: &SessionId) -> Result<String> {
    let newest = conversations::between(workspace, session, (0, i64::MAX), false, SEARCHED_MESSAGES)?;
    let said = newest.into_iter().map(entry).find_map(|entry| match entry.message {
        Message::Assistant(turn) if !turn.text.trim().is_empty() => Some(turn.text),
        _ => None,
    });
    said.ok_or(Error::NoAnswer)
}

/// Tells a front end of the last `messages`, as the events that it would have heard.
pub(crate) fn replay(session: &Session, messages: u32, emit: impl Fn(Event)) -> Result<()> {
    let rows = conversations::between(session.workspace(), session.id(), (0, i64::MAX), false, messages as usize)?;
    let mut calls: Vec<ToolCall> = Vec::new();
    let Some(&(_, _, mut last, ..)) = rows.last() else { return Ok(()) };
    let edits = Earlier::since(session, last)?;
    for row in rows.into_iter().rev() {
        let between = (std::mem::replace(&mut last, row.2), row.2);
        let Entry { is_persons, message, .. } = entry(row);
        match message {
            Message::User { text, .. } if is_persons => emit(Event::Prompt { text: &text }),
            Message::User { .. } => {}
            Message::Assistant(turn) => {
                emit(Event::Text { text: &format!("{}\n", turn.text) });
                calls = turn.calls;
            }
            Message::ToolResult { call_id, name: cmd, text, is_error, .. } => {
                let call = calls.iter().find(|call| call.id == call_id);
                let args = call.and_then(|call| call.input().ok()).unwrap_or_else(|| json!({}));
                emit(Event::Call { cmd: &cmd, args: &args });
                let mut result = CommandResult::told(cmd, args, text, !is_error);
                edits.restore(&mut result, between);
                emit(Event::Result(&result));
            }
        }
    }
    Ok(())
}

fn entry((id, turn, at, prompt, body): Stored) -> Entry {
    let stored = || serde_json::from_slice(&body).unwrap_or_else(|_| Message::user("This record is damaged."));
    Entry {
        id,
        turn,
        at: text::moment(at),
        is_persons: prompt.is_some(),
        message: prompt.map_or_else(stored, Message::user),
    }
}
