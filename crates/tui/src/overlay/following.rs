//! The end of a conversation that some other thread or process is driving, in brief.

use bailiwick_agent::transcript::{self, Entry, Message};
use bailiwick_engine::{SessionId, Workspace, subject};
use bailiwick_text as text;
use ratatui::style::Style;
use serde_json::json;

use crate::render::{self, ACCENT, BAD, BOLD, DIM, PLAIN, Row, prefixed, row, span};

const MESSAGES: usize = 60;
const SAID_LINES: usize = 30;
const RESULT_LINES: usize = 4;
const LINE_BYTES: usize = 600;

pub fn rows(workspace: &Workspace, session: &SessionId) -> Vec<Row> {
    match transcript::read(workspace, session, (0, i64::MAX), MESSAGES) {
        Ok(transcript) if transcript.entries.is_empty() => vec![row([("Nothing has been said yet.", DIM)])],
        Ok(transcript) => transcript.entries.iter().flat_map(shown).collect(),
        Err(error) => render::rows(&error.to_string(), BAD),
    }
}

fn shown(entry: &Entry) -> Vec<Row> {
    match &entry.message {
        Message::User { text, .. } if entry.is_persons => {
            [vec![Row::default()], start_of("› ", text, SAID_LINES, BOLD)].concat()
        }
        Message::User { text, .. } => start_of("  ", text, RESULT_LINES, DIM),
        Message::ToolResult { text, is_error, .. } => {
            start_of("  │ ", text, RESULT_LINES, if *is_error { BAD } else { DIM })
        }
        Message::Assistant(turn) => {
            let calls = turn.calls.iter().map(|call| {
                let about = text::clip(&subject(&call.input().unwrap_or(json!({}))), LINE_BYTES);
                row([("● ", ACCENT), (&call.name, BOLD), (" ", PLAIN), (&about, PLAIN)])
            });
            [Row::default()].into_iter().chain(start_of("", &turn.text, SAID_LINES, PLAIN)).chain(calls).collect()
        }
    }
}

fn start_of(lead: &str, content: &str, lines: usize, style: Style) -> Vec<Row> {
    let shown = content.trim().lines().take(lines).map(|line| row([(&text::clip(line, LINE_BYTES), style)]));
    let hidden = content.trim().lines().count().saturating_sub(lines);
    let more = (hidden > 0).then(|| row([(&format!("… {hidden} more"), DIM)]));
    shown.chain(more).map(|line| prefixed(span(lead, DIM), line)).collect()
}
