//! Which changes a question is about.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use bailiwick_ids::{IntentId, SessionId};

use crate::survey::Survey;
use crate::tables::Pick;
use crate::{Change, Kind, Ledger, Result};

/// Every field that is set must match.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub intent: Option<IntentId>,
    pub session: Option<SessionId>,
    pub turns: Option<RangeInclusive<i64>>,
    /// Turns of other sessions that count beside `session` and `turns`, as those that a fork began with.
    pub inherited: Vec<(SessionId, i64)>,
    /// A file, under any name that it has had, or a folder.
    pub path: Option<PathBuf>,
    /// Whether unconfirmed changes count as edits too. They may be the person's, so only review and an explicit yes set it.
    pub unconfirmed: bool,
}

impl Selection {
    pub fn intent(id: &IntentId) -> Self {
        Self { intent: Some(id.to_owned()), ..Self::default() }
    }

    /// Whether `change`, in a file that the selection covers, is one of its edits.
    pub(crate) fn has_edit(&self, change: &Change) -> bool {
        let Some(author) = change.author.as_ref().filter(|_| change.kind == Kind::Edit) else { return false };
        (self.unconfirmed || !author.unconfirmed)
            && self.matches(author.intent.as_ref(), Some(&author.session), author.turn)
    }

    pub(crate) fn matches(&self, intent: Option<&IntentId>, session: Option<&SessionId>, turn: Option<i64>) -> bool {
        let is_own = self.session.as_ref().is_none_or(|wanted| session == Some(wanted))
            && self.turns.as_ref().is_none_or(|turns| turn.is_some_and(|turn| turns.contains(&turn)));
        self.intent.as_ref().is_none_or(|wanted| intent == Some(wanted))
            && (is_own || self.inherited.iter().any(|(of, number)| (Some(of), Some(*number)) == (session, turn)))
    }
}

impl Ledger {
    /// The files in which `selection` has unconfirmed changes in effect, whether or not it takes them.
    pub fn unconfirmed_files(&self, selection: &Selection) -> Result<Vec<PathBuf>> {
        let (survey, selection) = (Survey::new(self), Selection { unconfirmed: true, ..selection.clone() });
        let mut files = Vec::new();
        for newest in survey.select(&selection, Pick::UnconfirmedFiles)? {
            let history = survey.history_of(&newest)?;
            let mut edits = history.edits(&selection);
            edits.retain(|&row| history.weave.rows[row].change.is_unconfirmed());
            files.extend(self.file_diff(&history.weave, &edits)?.map(|file| file.path));
        }
        files.sort();
        Ok(files)
    }
}
