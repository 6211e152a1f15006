//! In a very long conversation, the calls whose output has been cleared would be most of each request. They give way to
//! lists of what was called. The logs of the clearings still have each whole.

use std::collections::BTreeMap;
use std::fmt::Write;

use bailiwick_engine::session::results;
use bailiwick_model::{Message, ToolCall, Turn};
use bailiwick_text as text;

/// So many cleared calls are worth what a change to them costs of the provider's cache.
pub(super) const LEAST_CALLS: usize = 100;
const SUBJECT_BYTES: usize = 120;

/// Leaves one turn of each run of calls. It has all that the model said meanwhile, and its result is the list.
pub(super) fn fold(messages: impl IntoIterator<Item = Message>) -> Vec<Message> {
    let (mut folded, mut run, mut calls) = (Vec::new(), Run::default(), Vec::new());
    for message in messages {
        match message {
            Message::Assistant(turn) if !turn.calls.is_empty() => {
                run.words.extend(Some(turn.text).filter(|text| !text.trim().is_empty()));
                calls = turn.calls;
            }
            Message::ToolResult { call_id, is_error, .. } => {
                run.calls.extend(calls.iter().find(|call| call.id == call_id).map(|call| (call.clone(), is_error)));
            }
            other => folded.extend(run.end().into_iter().flatten().chain([other])),
        }
    }
    folded.extend(run.end().into_iter().flatten());
    folded
}

/// Turns with calls, between which nobody else spoke.
#[derive(Default)]
struct Run {
    words: Vec<String>,
    /// Each with whether it failed.
    calls: Vec<(ToolCall, bool)>,
}

impl Run {
    fn end(&mut self) -> Option<[Message; 2]> {
        let last = self.calls.last()?.0.clone();
        let Self { words, calls } = std::mem::take(self);
        let mut by_tool: BTreeMap<String, Vec<(String, bool)>> = BTreeMap::new();
        for (call, has_failed) in calls {
            let subject = text::inert(&results::subject(&call.input().unwrap_or_default()), SUBJECT_BYTES);
            let listed = by_tool.entry(call.name).or_default();
            listed.retain(|(earlier, _)| *earlier != subject);
            listed.extend((!subject.is_empty()).then_some((subject, has_failed)));
        }
        let mut list = String::from("[Cleared, with the calls before it. The logs have them all.]");
        for (tool, listed) in by_tool {
            let _ = write!(list, "\n{}:", text::inert(&tool, SUBJECT_BYTES));
            for (subject, has_failed) in listed {
                let _ = write!(list, "\n{subject}{}", if has_failed { " (failed)" } else { "" });
            }
        }
        let result = Message::result(&last, list, false);
        Some([Message::Assistant(Turn { text: words.join("\n\n"), calls: vec![last], ..Turn::default() }), result])
    }
}
