//! Telling a front end the end of a stored conversation, as the events that it would have heard.

use bailiwick_engine::session::conversations;
use bailiwick_engine::{CommandResult, Session};
use bailiwick_model::{Message, ToolCall};
use serde_json::json;

use crate::error::Result;
use crate::event::Event;

pub(crate) fn replay(session: &Session, messages: u32, emit: impl Fn(Event)) -> Result<()> {
    let rows = conversations::between(session.workspace(), session.id(), (0, i64::MAX), false, messages as usize)?;
    let mut calls: Vec<ToolCall> = Vec::new();
    for (.., prompt, body) in rows.iter().rev() {
        match (prompt, serde_json::from_slice(body)) {
            (Some(text), _) => emit(Event::Prompt { text }),
            (None, Ok(Message::Assistant(turn))) => {
                emit(Event::Text { text: &format!("{}\n", turn.text) });
                calls = turn.calls;
            }
            (None, Ok(Message::ToolResult { call_id, name, text, is_error, .. })) => {
                let call = calls.iter().find(|call| call.id == call_id);
                let args = call.and_then(|call| call.input().ok()).unwrap_or_else(|| json!({}));
                emit(Event::Call { cmd: &name, args: &args });
                let (output, error) = if is_error { (None, Some(text)) } else { (Some(text), None) };
                emit(Event::Result(&CommandResult {
                    cmd: name,
                    args,
                    success: !is_error,
                    output,
                    error,
                    ..Default::default()
                }));
            }
            _ => {}
        }
    }
    Ok(())
}
