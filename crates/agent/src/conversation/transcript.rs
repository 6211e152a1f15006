//! A stored conversation as a reader sees it, whichever process is driving it.

use bailiwick_engine::session::conversations::Stored;
use bailiwick_engine::session::{conversations, running, sessions};
use bailiwick_engine::{IntentId, SessionId, Workspace};
use bailiwick_model::Message;
use bailiwick_text as text;
use serde_json::{Value, json};

use crate::error::Result;

#[derive(Debug)]
pub struct Entry {
    /// Rises through the whole workspace.
    pub id: i64,
    pub turn: i64,
    pub at: String,
    pub said: Said,
}

#[derive(Debug)]
pub enum Said {
    Person {
        text: String,
    },
    /// A message from bailiwick: news, a `!` command, a summary.
    Note {
        text: String,
    },
    /// Each call is its id, its tool and its arguments.
    Model {
        text: String,
        reasoning: String,
        calls: Vec<(String, String, Value)>,
    },
    Result {
        call: String,
        text: String,
        is_error: bool,
    },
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

/// The newest `limit` entries whose ids lie strictly between `after` and `before`.
pub fn read(
    workspace: &Workspace,
    session: &SessionId,
    (after, before): (i64, i64),
    limit: usize,
) -> Result<Transcript> {
    let intent = sessions::intent(workspace, session)?;
    let is_held = running::is_running(workspace, session);
    let (title, model) = conversations::find(workspace, session)?.map(|(title, model, _)| (title, model)).unzip();
    let rewound = conversations::count_rewound(workspace, session)?;
    let entry =
        |(id, turn, at, prompt, body): Stored| Entry { id, turn, at: text::moment(at), said: said(prompt, &body) };
    let entries = conversations::between(workspace, session, (after, before), true, limit)?
        .into_iter()
        .rev()
        .map(entry)
        .collect();
    Ok(Transcript { title, model: model.filter(|model| !model.is_empty()), intent, rewound, entries, is_held })
}

fn said(prompt: Option<String>, body: &[u8]) -> Said {
    match (prompt, serde_json::from_slice(body)) {
        (Some(text), _) => Said::Person { text },
        (None, Ok(Message::User { text, .. })) => Said::Note { text },
        (None, Ok(Message::Assistant(turn))) => {
            let calls =
                turn.calls.iter().map(|call| (call.id.clone(), call.name.clone(), call.input().unwrap_or(json!({}))));
            Said::Model { calls: calls.collect(), text: turn.text, reasoning: turn.reasoning }
        }
        (None, Ok(Message::ToolResult { call_id, text, is_error, .. })) => {
            Said::Result { call: call_id, text, is_error }
        }
        (None, Err(_)) => Said::Note { text: "This record is damaged.".into() },
    }
}
