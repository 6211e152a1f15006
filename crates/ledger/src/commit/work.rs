//! A selection's share of one file: the parts of its history that a commit switches.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use bailiwick_git::Git;
use rusqlite::params;

use crate::survey::Survey;
use crate::tables::{Row, column};
use crate::weave::{PartId, Weave};
use crate::{Ledger, Result};

pub(crate) struct Work {
    pub weave: Weave,
    pub edits: Vec<usize>,
    pub parts: Vec<(PartId, bool)>,
    /// Whether HEAD has some of the edits in the form that a hook gave them. They are not among `parts`.
    pub is_reformatted: bool,
    /// Whether `parts` has corrections of the person's.
    pub is_corrected: bool,
}

impl Work {
    /// `edits` are rows of the weave.
    pub fn of_edits(weave: Weave, edits: Vec<usize>) -> Self {
        let mut parts = weave.work_of(&edits);
        let own: BTreeSet<_> = parts.iter().map(|&(part, _)| part).collect();
        parts.retain(|&(part, _)| !weave.was_struck_out(part, |part| own.contains(&part)));
        parts.extend(weave.taken_back(&edits));
        Self { weave, edits, parts, is_reformatted: false, is_corrected: false }
    }

    /// The same parts, in a history that has caught up with the working tree.
    pub fn refreshed(&self, survey: &Survey) -> Result<Self> {
        let newest =
            self.weave.rows.first().map(|row| survey.ledger.changes().newest_of(row.file)).transpose()?.flatten();
        let weave = match newest {
            Some(newest) => survey.history_of(&newest)?.weave,
            None => self.weave.clone(),
        };
        Ok(Self { weave, edits: self.edits.clone(), parts: self.parts.clone(), ..*self })
    }

    /// Every name that the file has had, the latest first.
    pub fn names(&self) -> Vec<PathBuf> {
        let mut seen = BTreeSet::new();
        self.weave.rows.iter().rev().map(|row| &row.change.path).filter(|path| seen.insert(*path)).cloned().collect()
    }

    /// The edits that are not undone.
    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.edits.iter().filter(|&&row| !self.weave.is_undone(row)).map(|&row| &self.weave.rows[row])
    }
}

/// Every name that the files have had, from the top of the repository.
pub(super) fn names_of(works: &[Work], prefix: &Path) -> BTreeSet<PathBuf> {
    works.iter().flat_map(Work::names).map(|name| prefix.join(name)).collect()
}

impl Ledger {
    /// Notes that `commit` holds `works`, though their lines may not be recognised in it.
    pub(super) fn note_reformatted<'a>(&self, works: impl Iterator<Item = &'a Work>, commit: &str) -> Result<()> {
        Ok(self.store.write(|db| {
            let mut insert = db.prepare_cached("INSERT OR IGNORE INTO reformatted VALUES (?, ?)")?;
            works.flat_map(Work::rows).try_for_each(|row| insert.execute(params![row.id, commit]).map(drop))
        })?)
    }

    /// The work on `path` that hooks changed in `commit`, with nothing of what has happened to the file since.
    pub(super) fn reformatted_in(&self, commit: &str, path: &Path) -> Result<Option<Work>> {
        let Some(newest) = self.changes().newest_at(path)? else { return Ok(None) };
        let held = column(&self.store, "SELECT change FROM reformatted WHERE commit_id = ?", [commit])?;
        let held: BTreeSet<i64> = held.into_iter().collect();
        if held.is_empty() {
            return Ok(None);
        }
        let last = self.weave(newest.file, newest.id)?.rows.iter().map(|row| row.id).rfind(|id| held.contains(id));
        let Some(weave) = last.map(|last| self.weave(newest.file, last)).transpose()? else { return Ok(None) };
        let edits = (0..weave.rows.len()).filter(|&row| held.contains(&weave.rows[row].id)).collect();
        Ok(Some(Work::of_edits(weave, edits)))
    }

    /// Adds the person's corrections to `works`, and takes reformatted edits out for as long as `tip` has their commit,
    /// or they would go in a second time.
    pub(super) fn settle_works(&self, works: &mut [Work], git: &Git, tip: &str) -> Result<()> {
        let mut is_in_head: HashMap<String, bool> = HashMap::new();
        let ask = |commit: &String| git.is_ancestor(commit, tip);
        for work in works {
            let mut held = BTreeSet::new();
            for row in work.rows() {
                let sql = "SELECT commit_id FROM reformatted WHERE change = ?";
                for commit in column(&self.store, sql, [row.id])? {
                    held.extend(is_in_head.entry(commit).or_insert_with_key(ask).then_some(row.id));
                }
            }
            work.is_reformatted = !held.is_empty();
            work.parts.retain(|&(part, on)| !(on && held.contains(&work.weave.row_of(part).id)));
            let corrections = self.corrections(&work.weave, &work.parts)?;
            work.is_corrected = !corrections.is_empty();
            work.parts.extend(corrections);
        }
        Ok(())
    }
}
