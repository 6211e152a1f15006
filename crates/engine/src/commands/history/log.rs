//! The list of changes.

use std::fmt::Write;

use bailiwick_ledger::{Entry, Source};
use jiff::tz::TimeZone;
use serde_json::Value;

use super::{Filter, fitted, name, who};
use crate::commands::prelude::*;
use crate::session::Event;

pub const LOG: Command = Command::new::<Log>("log", "List changes, newest first", Kind::Search).for_anyone().quiet();

const DEFAULT_LIMIT: usize = 200;

#[derive(Deserialize, JsonSchema)]
struct Log {
    #[serde(flatten)]
    filter: Filter,
    /// By default 200
    limit: Option<usize>,
}

impl Action for Log {
    fn run(&self, call: &Call) -> Outcome {
        let (ledger, limit) = (call.workspace.ledger(), self.limit.unwrap_or(DEFAULT_LIMIT));
        if let Err(error) = ledger.export() {
            call.session.emit(Event::Notice(&format!("The trace lacks the latest changes. {error}")));
        }
        let mut entries = ledger.log(&self.filter.selection(call)?, limit.saturating_add(1))?;
        super::warn_of_unread_trace(call)?;
        let has_more = entries.len() > limit;
        entries.truncate(limit);
        let mut table = table(&entries);
        if has_more {
            table += &format!("Those are the newest {limit}. A higher limit shows more.");
        } else if entries.is_empty() {
            table += "No such changes are recorded.";
        }
        let output = Output::new(fitted(call, table, "Give an intent, a session or a path."));
        Ok(output.with_data(entries.iter().map(as_json).collect()))
    }
}

fn table(entries: &[Entry]) -> String {
    let zone = TimeZone::system();
    let cells = |entry: &Entry| {
        let time = entry.at.and_then(|at| jiff::Timestamp::from_millisecond(at).ok());
        let time =
            time.map_or("-".to_owned(), |time| time.to_zoned_datetime(zone.clone()).strftime("%F %H:%M").to_string());
        let from = entry.moved_from.as_ref().map(|from| format!("{} → ", name(from))).unwrap_or_default();
        let counts = format!("+{} -{}", entry.added, entry.removed);
        [time, who(entry), text::one_line(&entry.verb, 12), counts, from + &name(&entry.path)]
    };
    let rows: Vec<[String; 5]> = entries.iter().map(cells).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(40);
    let widths = [0, 1, 2, 3, 4].map(width);
    let mut table = String::new();
    for (row, entry) in rows.iter().zip(entries) {
        let line: String = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        let _ = writeln!(table, "{}", (line + &means(entry)).trim_end());
    }
    table
}

/// The session, its turn and the tool or command.
fn means(entry: &Entry) -> String {
    let parts = [
        entry.unconfirmed.then(|| "unconfirmed".to_owned()),
        entry.session.as_ref().map(|session| text::one_line(session, 40)),
        entry.turn.map(|turn| format!("turn {turn}")),
        entry.command.as_ref().map(|command| text::one_line(command, 60)),
        (entry.source == Source::Trace).then(|| "from the trace".to_owned()),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn as_json(entry: &Entry) -> Value {
    json!({
        "time": entry.at.map(text::moment),
        "source": entry.source.to_string(),
        "change": entry.verb,
        "path": entry.path.to_string_lossy(),
        "moved_from": entry.moved_from.as_ref().map(|from| from.to_string_lossy()),
        "added": entry.added,
        "removed": entry.removed,
        "intent": entry.intent,
        "session": entry.session,
        "turn": entry.turn,
        "model": entry.model,
        "command": entry.command,
        "unconfirmed": entry.unconfirmed,
    })
}
