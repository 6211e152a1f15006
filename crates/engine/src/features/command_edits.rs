//! The difference that a finished command has made, for a screen to show below its output.

use std::collections::BTreeSet;
use std::path::Path;

use bailiwick_ledger::{Binary, FileDiff};
use serde_json::json;

use crate::base::outcome::{CommandResult, Refusal};
use crate::session::{Session, own_edits};
use crate::workspace::Workspace;

/// A codemod is better read in a review.
const MOST_FILES: usize = 20;
const MOST_BYTES: u64 = 1 << 20;

/// The first files that the command behind `result` has changed, each with its hunks.
pub fn of(workspace: &Workspace, result: &CommandResult) -> Vec<(String, String)> {
    let Ok(began) = result.timestamp.parse::<jiff::Timestamp>() else { return Vec::new() };
    // Both figures are rounded down.
    let during = began.as_millisecond()..=began.as_millisecond() + result.execution_time as i64 + 1;
    let hunks = |path: &str| {
        let mut changes = workspace.ledger().changes().at(Path::new(path)).ok()?;
        changes.retain(|change| during.contains(&change.at) && change.author.is_some());
        let file = FileDiff::of(Path::new(path), changes.last()?.old, changes.first()?.new);
        let is_small = file.old.iter().chain(&file.new).all(|state| state.size <= MOST_BYTES);
        let patch = is_small.then(|| workspace.ledger().patch(&file, Binary::Mention).ok())??;
        let patch = String::from_utf8_lossy(&patch);
        Some((path.to_owned(), workspace.redactor().redact(&patch[patch.find("\n@@ ")? + 1..])))
    };
    let changed = result.datum("changed").as_array().into_iter().flatten().filter_map(|path| path.as_str());
    changed.take(MOST_FILES).filter_map(hunks).collect()
}

/// When a conversation's agent edited which file. Its stored messages hold only the text of each result.
pub struct Earlier(Vec<(i64, String)>);

impl Earlier {
    pub fn since(session: &Session, ms: i64) -> Result<Self, Refusal> {
        let mut edits = Vec::new();
        for (path, history) in own_edits::files(session.workspace(), session.id(), ms)? {
            let own = history.iter().filter(|(_, turn)| turn.is_some());
            edits.extend(own.map(|(change, _)| (change.at, path.to_string_lossy().into_owned())));
        }
        Ok(Self(edits))
    }

    /// Gives `result` what [`of`] needs, for a call that ran between the messages stored at these two times.
    pub fn restore(&self, result: &mut CommandResult, (before, ended): (i64, i64)) {
        let during = before + 1..=ended;
        let changed = BTreeSet::from_iter(self.0.iter().filter(|(at, _)| during.contains(at)).map(|(_, path)| path));
        if let Some(began) = jiff::Timestamp::from_millisecond(before + 1).ok().filter(|_| !changed.is_empty()) {
            (result.timestamp, result.execution_time) = (format!("{began:.3}"), (ended - before - 1) as u64);
            result.data = Some(json!({"changed": changed}));
        }
    }
}
