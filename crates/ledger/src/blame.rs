//! Who wrote each line of a file.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use crate::lease::checked;
use crate::survey::Survey;
use crate::text::Content;
use crate::{Entry, Error, Kind, Ledger, Result, Selection, Source};

#[derive(Debug)]
pub struct Blame {
    pub lines: Vec<BlamedLine>,
    /// The changes that wrote them.
    pub changes: Vec<Entry>,
}

#[derive(Debug)]
pub struct BlamedLine {
    /// With its line end.
    pub text: Vec<u8>,
    /// An index into [`Blame::changes`]; `None` for a line that is older than any record.
    pub change: Option<usize>,
}

impl Blame {
    pub fn change_of(&self, line: &BlamedLine) -> Option<&Entry> {
        line.change.map(|change| &self.changes[change])
    }
}

impl Ledger {
    /// Replays the ledger. Lines that it credits to no session are looked up in the trace, which other clones add to,
    /// and then in git.
    pub fn blame(&self, path: &Path) -> Result<Blame> {
        let path = checked(path)?;
        let weave = Survey::new(self).history_at(&path)?.weave;
        let Some(state) = weave.current().state else {
            let is_there = self.root.join(&path).exists();
            return Err(if is_there { Error::NotAFile { path } } else { Error::Missing { path } });
        };
        let content @ Content::Text(_) = self.content(&path, Some(&state))? else {
            return Err(Error::NoLines { path });
        };
        let (mut changes, mut by_row, mut lines) = (Vec::new(), HashMap::new(), Vec::new());
        for (&line, text) in weave.visible.iter().zip(content.lines()) {
            let row = weave.writer(line);
            let writer =
                Some(&weave.rows[row].change).filter(|change| matches!(change.kind, Kind::Edit | Kind::Outside));
            let change = writer.map(|writer| {
                *by_row.entry(row).or_insert_with(|| {
                    changes.push(Entry::from(writer));
                    changes.len() - 1
                })
            });
            lines.push(BlamedLine { text: text.to_vec(), change });
        }
        let mut blame = Blame { lines, changes };
        let names = weave.rows.iter().filter_map(|row| row.change.moved_from.clone()).chain([path.clone()]);
        self.blame_from_trace(&mut blame, names.collect())?;
        self.blame_from_trailers(&mut blame, &path)?;
        Ok(blame)
    }

    /// The files with lines of `selection` that only the trace or git tells of, and how many each has.
    pub fn written_elsewhere(&self, selection: &Selection) -> Result<Vec<(PathBuf, usize)>> {
        let mut paths: BTreeSet<PathBuf> =
            self.log_from_trace(selection, usize::MAX)?.into_iter().map(|entry| entry.path).collect();
        // Git's history is long, so it is searched only for an intent that has done nothing here.
        let mut is_foreign = false;
        if let Some(intent) = &selection.intent
            && !self.changes().exist(intent)?
        {
            let is_wanted = |path: &PathBuf| selection.path.as_ref().is_none_or(|wanted| path.starts_with(wanted));
            paths.extend(self.committed_files(intent).into_iter().filter(is_wanted));
            is_foreign = true;
        }
        let is_selected = |entry: &Entry| {
            (entry.source == Source::Trace || is_foreign && entry.source == Source::Commit)
                && selection.matches(entry.intent.as_ref(), entry.session.as_ref(), entry.turn)
        };
        let mut files = Vec::new();
        for path in paths {
            let blame = match self.blame(&path) {
                Err(Error::Missing { .. } | Error::NotAFile { .. } | Error::NoLines { .. } | Error::BadPath { .. }) => {
                    continue;
                }
                blame => blame?,
            };
            let lines = blame.lines.iter().filter(|line| blame.change_of(line).is_some_and(is_selected)).count();
            files.extend((lines > 0).then_some((path, lines)));
        }
        Ok(files)
    }
}
