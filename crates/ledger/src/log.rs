//! Questions about recorded changes.

use std::path::PathBuf;

use bailiwick_ids::{IntentId, SessionId};

use crate::survey::Survey;
use crate::tables::Pick;
use crate::{Change, Kind, Ledger, Result, Selection};

/// How many of the most recently changed files the log compares with the disk.
const FILES_CHECKED: usize = 500;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Source {
    /// A session in this checkout.
    Ledger,
    /// The person, or any program outside a session.
    Outside,
    /// A record in the trace from another clone or another tool.
    #[default]
    Trace,
    /// A commit's trailer, for lines that have no record here.
    Commit,
}

/// A change as the log and blame tell it, wherever it was learnt of.
#[derive(Clone, Debug, Default)]
pub struct Entry {
    pub source: Source,
    /// Milliseconds since the Unix epoch.
    pub at: Option<i64>,
    pub verb: String,
    pub path: PathBuf,
    pub moved_from: Option<PathBuf>,
    pub added: usize,
    pub removed: usize,
    pub intent: Option<IntentId>,
    pub session: Option<SessionId>,
    pub turn: Option<i64>,
    pub model: Option<String>,
    pub command: Option<String>,
    pub unconfirmed: bool,
}

impl From<&Change> for Entry {
    fn from(change: &Change) -> Self {
        let ((added, removed), author) = (change.line_counts(), change.author.as_ref());
        Self {
            source: if change.kind == Kind::Outside { Source::Outside } else { Source::Ledger },
            at: Some(change.at),
            verb: change.verb().to_owned(),
            path: change.path.clone(),
            moved_from: change.moved_from.clone(),
            added,
            removed,
            intent: change.intent().cloned(),
            session: author.map(|author| author.session.clone()),
            turn: author.and_then(|author| author.turn),
            model: author.and_then(|author| author.model.clone()),
            command: author.map(|author| author.command.clone()),
            unconfirmed: change.is_unconfirmed(),
        }
    }
}

impl Ledger {
    /// The last `count` changes in `selection`, newest first: the ledger's own, and those that only the trace has.
    pub fn log(&self, selection: &Selection, count: usize) -> Result<Vec<Entry>> {
        let survey = Survey::new(self);
        let mut entries = Vec::new();
        if selection.matches(None, None, None) {
            for newest in survey.select(selection, Pick::LastFiles(FILES_CHECKED))? {
                // A file that cannot be read has a history all the same.
                if !self.is_leased(&newest.change.path)? {
                    entries.extend(survey.outside_edit(&newest).ok().flatten().as_ref().map(Entry::from));
                }
            }
        }
        entries.extend(survey.select(selection, Pick::LastChanges(count))?.iter().map(|row| Entry::from(&row.change)));
        entries.extend(self.log_from_trace(selection, count)?);
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.at));
        entries.truncate(count);
        Ok(entries)
    }
}
