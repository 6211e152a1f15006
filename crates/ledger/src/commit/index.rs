//! Bringing the real index along to a commit that was made without it, and keeping all that the person has staged.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use bailiwick_git::{Entries, Head, Running, differing, path_list};

use super::landing::{Landing, copy_with_time, same_file};
use super::work::{Work, names_of};
use super::{Committer, check_at_rest, head_of, interrupted, merge};
use crate::survey::Survey;
use crate::tracked::is_at;
use crate::{Error, Result};

/// The commit as it was meant, before any hook ran.
#[derive(Clone, Copy)]
pub(super) struct Intended<'a> {
    pub parent: &'a Entries,
    pub planned: &'a Entries,
    /// Further paths that the work has had.
    pub names: &'a BTreeSet<PathBuf>,
    pub works: &'a [Work],
    pub records: &'a [PathBuf],
    /// These were taken as the checkout has them, which outdates whatever is staged of them.
    pub whole: &'a [PathBuf],
    /// These stay out of a sparse checkout.
    pub sparse: &'a [PathBuf],
}

impl Default for Intended<'_> {
    fn default() -> Self {
        static NONE: (Entries, BTreeSet<PathBuf>) = (Entries::new(), BTreeSet::new());
        Self { parent: &NONE.0, planned: &NONE.0, names: &NONE.1, works: &[], records: &[], whole: &[], sparse: &[] }
    }
}

/// A branch's way to the commit `to`, which holds `committed`.
pub(super) struct Move<'a> {
    pub from: &'a Head,
    pub to: &'a str,
    /// For git's reflog.
    pub reason: &'a str,
    pub intended: &'a Intended<'a>,
    pub committed: &'a Entries,
}

/// What has been made for a move ahead of it.
#[derive(Default)]
pub(super) struct Ready<'a> {
    /// It is used if the real one has not changed since.
    pub index: Option<NextIndex>,
    pub landing: Option<Landing<'a>>,
}

/// The index that goes with a commit. Git may still be writing it.
pub(super) struct NextIndex {
    /// What it was made from. `None` if the repository had no index.
    source: Option<File>,
    old: PathBuf,
    new: PathBuf,
    writing: Option<Running>,
}

struct Staging {
    real: Entries,
    /// The same, with the intent's lines added to the files in which the person has staged work.
    merged: Entries,
}

impl Committer<'_> {
    fn merge_staged(&self, scratch: &Path, real: Entries, intended: &Intended) -> Result<Staging> {
        let Intended { parent, planned, works, records, .. } = intended;
        let is_staged = |path: &PathBuf| real.get(path) != parent.get(path) && parent.get(path) != planned.get(path);
        let works: Vec<&Work> =
            works.iter().filter(|work| work.names().iter().any(|name| is_staged(&self.prefix.join(name)))).collect();
        let records: Vec<PathBuf> = records.iter().filter(|path| is_staged(path)).cloned().collect();
        if works.is_empty() && records.is_empty() {
            return Ok(Staging { merged: real.clone(), real });
        }
        // What was staged while hooks ran may have been edited or renamed since, too.
        let survey = Survey::new(self.ledger);
        let works = works.iter().map(|work| work.refreshed(&survey)).collect::<Result<Vec<_>>>()?;
        let mut real = real;
        real.extend(self.ledger.tracked()?.entries_of(&names_of(&works, self.prefix)));
        let (mut layer, works) = (self.layer(scratch, real.clone())?, works.iter().collect::<Vec<_>>());
        layer.add_work(&works).map_err(|error| match error {
            Error::NotCommitted(_) => overlapping(works.iter().map(|work| work.weave.current().path)),
            other => other,
        })?;
        layer.add_records(&records, &self.intents)?;
        Ok(Staging { real, merged: layer.result()? })
    }

    /// Moves HEAD, and the index with it. Or changes nothing. `meanwhile` is the last thing done before, with the index
    /// locked.
    pub(super) fn land(
        &self,
        Move { from, to, reason, intended, committed }: Move,
        Ready { index: prepared, landing }: Ready,
        meanwhile: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let look = || {
            if (self.options.stop)() {
                return Err(interrupted());
            }
            check_at_rest(&self.git_dir)?;
            let overtaken = "another commit was made, or the branch was switched, at the same moment. Try again.";
            if head_of(&self.real)? == *from { Ok(()) } else { Err(Error::NotCommitted(overtaken.into())) }
        };
        let mut landing = landing.map_or_else(|| Landing::new(&self.real, &self.git_dir, from, to, reason), Ok)?;
        landing.lock()?;
        look()?;
        let index = self.git_dir.join("index");
        let is_current = |next: &NextIndex| next.source.as_ref().map_or(!index.exists(), |it| is_at(it, &index));
        let prepared = prepared.filter(is_current);
        let mut next = prepared.map_or_else(|| self.next_index(intended, committed, to.len()), Ok)?;
        next.writing.iter_mut().try_for_each(|git| git.end().map(drop))?;
        if !intended.sparse.is_empty() {
            let skip = ["update-index", "--skip-worktree", "-z", "--stdin"];
            self.real.with_index(&next.new).run(&skip, &path_list(intended.sparse))?;
        }
        meanwhile()?;
        landing.finish(&next.old, &next.new, look)
    }

    /// It needs no lock, since it changes a copy.
    pub(super) fn next_index(&self, intended: &Intended, committed: &Entries, id_length: usize) -> Result<NextIndex> {
        let folder = tempfile::tempdir_in(self.scratch).map_err(Error::at(self.scratch))?.keep();
        let (index, old, new) = (self.git_dir.join("index"), folder.join("old"), folder.join("new"));
        let source = File::open(&index).ok();
        if index.exists() {
            same_file(&index, &old).map_err(Error::at(&index))?;
        } else {
            self.real.with_index(&old).run(&["read-tree", "--empty"], b"")?;
        }
        let updates = self.index_updates(&folder.join("staged"), intended, committed)?;
        // The two must not stay one file, or neither could take the other's place.
        if updates.is_empty() { copy_with_time(&old, &new) } else { same_file(&old, &new) }.map_err(Error::at(&new))?;
        let entries = updates.iter().map(|(path, entry)| (path, entry.clone()));
        let writing =
            (!updates.is_empty()).then(|| self.real.with_index(&new).begin_setting_entries(entries, id_length));
        Ok(NextIndex { source, old, new, writing: writing.transpose()? })
    }

    /// Fails where a staged version cannot take in the commit's changes, since committing it would take them back.
    fn index_updates(
        &self,
        scratch: &Path,
        intended: &Intended,
        committed: &Entries,
    ) -> Result<Vec<(PathBuf, Option<String>)>> {
        let tracked = self.ledger.tracked()?;
        if let Some(path) = tracked.first_conflict() {
            return Err(Error::NotCommitted(format!(
                "{} has an unresolved conflict. Resolve it and `git add` it first.",
                path.display()
            )));
        }
        let real = tracked.entries_of(intended.names.iter().chain(intended.parent.keys()).chain(committed.keys()));
        let Staging { real, merged } = self.merge_staged(scratch, real, intended)?;
        let mut updates = Vec::new();
        for path in BTreeSet::from_iter(differing(intended.parent, committed).chain(differing(&real, &merged))) {
            let (parent, theirs) = (intended.parent.get(path), committed.get(path));
            let is_untouched = real.get(path) == parent && merged.get(path) == parent;
            let base = match intended.whole.binary_search(path) {
                Ok(_) => merged.get(path),
                Err(_) if is_untouched => parent,
                Err(_) => intended.planned.get(path),
            };
            let wanted = merge::entries(&self.real, base, merged.get(path), theirs)?;
            let wanted = wanted.ok_or_else(|| overlapping([path.clone()]))?;
            updates.extend((wanted.as_ref() != real.get(path)).then(|| (path.clone(), wanted)));
        }
        Ok(updates)
    }
}

fn overlapping(paths: impl IntoIterator<Item = PathBuf>) -> Error {
    let names: Vec<String> = paths.into_iter().map(|path| path.display().to_string()).collect();
    Error::NotCommitted(format!(
        "what is staged in {} overlaps its changes. Commit or unstage that first.",
        names.join(", ")
    ))
}
