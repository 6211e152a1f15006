//! Bringing what a commit changes into working files that may hold uncommitted work.

use std::path::{Path, PathBuf};

use bailiwick_git::{self as git, Difference, Entries};

use super::merge::{self, Conflict};
use super::work::Work;
use super::{Committer, sides};
use crate::line_ends::LineEnd;
use crate::survey::Survey;
use crate::text::{Content, split_lines};
use crate::write_ahead::{Plan, Step};
use crate::{Author, Error, Ledger, Result, State};

impl Committer<'_> {
    /// Each of `paths` as a checkout of `entries` would have it. `name` is that of a scratch tree that is not yet in use.
    pub(super) fn working_states(
        &self,
        name: &str,
        mut entries: Entries,
        paths: &[PathBuf],
    ) -> Result<Vec<Option<State>>> {
        entries.retain(|_, entry| git::mode(entry) != git::SUBMODULE);
        self.layer(name, entries)?.states(paths)
    }

    /// Makes what hooks changed in the working files too, as plain git would have. In the files of `works` that counts as
    /// part of the work. Gives the files where it could not be done.
    pub(super) fn bring_in(&self, name: &str, changes: &Difference, works: &[Work]) -> Vec<PathBuf> {
        let paths: Vec<PathBuf> = changes.keys().cloned().collect();
        let states = |(side, entries)| self.working_states(&format!("{name}-{side}"), entries, &paths);
        if self.is_elsewhere || paths.is_empty() {
            return paths;
        }
        let [old, new] = sides(changes);
        let (Ok(old), Ok(new)) = (states((0, old)), states((1, new))) else { return paths };
        let bring = |whole: &PathBuf, base: Option<State>, theirs: Option<State>| {
            let (ledger, path) = (self.ledger, whole.strip_prefix(self.prefix).ok()?);
            let ours = ledger.snapshot(path).ok()?;
            let new = ledger.merge_states(base, ours, theirs, |_| None).ok()??;
            let work = self.works_in(works, std::slice::from_ref(whole)).next();
            let author = work.and_then(|work| work.rows().last()?.change.author.clone());
            let author = author.map(|author| Author { command: "git hook".into(), ..author });
            // It belongs to the work before the commit, which has just moved HEAD.
            let record = author.map(|author| {
                let record = Survey::new(ledger).catch_up(path, ours, None)?;
                ledger.record_edit(record, (path, ours), (path, new), &author, &self.head)
            });
            let records = Vec::from_iter(record.transpose().ok()?);
            let steps = vec![Step { path: path.to_owned(), old: ours, new, in_place: false }];
            if ours == new {
                Some(())
            } else {
                ledger.replace_all(Plan::new(steps, records), &Author::program("commit")).ok()
            }
        };
        let failed = paths.iter().zip(old).zip(new).filter(|((path, old), new)| bring(path, *old, *new).is_none());
        failed.map(|((path, _), _)| path.clone()).collect()
    }

    /// `ours` with what hooks changed in the file when `commit` went to another branch. Lines that have changed since stay.
    pub(super) fn with_hooks_changes(&self, path: &Path, ours: Option<State>, commit: &str) -> Result<Option<State>> {
        let Some(work) = self.ledger.reformatted_in(commit, path)? else { return Ok(ours) };
        let (paths, folder) = ([path.to_owned()], tempfile::tempdir_in(self.scratch).map_err(Error::at(self.scratch))?);
        let layer = |name: &str, commit: &str| {
            let entries = git::Tree::read(&self.real, Some(commit), &paths)?.entries(&paths);
            self.layer(folder.path().join(name), entries)
        };
        let Ok(planned) = layer("planned", &format!("{commit}^"))?.add_work(&[&work]) else { return Ok(ours) };
        let (Some(planned), hooked) = (planned.first(), layer("hooked", commit)?.states(&paths)?[0]) else {
            return Ok(ours);
        };
        Ok(self.ledger.merge_states(planned.new, ours, hooked, |conflict| Some(conflict.ours))?.unwrap_or(ours))
    }
}

impl Ledger {
    /// `ours` with what `theirs` changed in `base`. `None` if `settle` gives nothing for a conflict of lines, or there is
    /// another kind of conflict.
    pub(super) fn merge_states(
        &self,
        base: Option<State>,
        ours: Option<State>,
        theirs: Option<State>,
        mut settle: impl FnMut(Conflict) -> Option<Vec<u8>>,
    ) -> Result<Option<Option<State>>> {
        let content = |state: Option<State>| state.map(|state| (state.hash, state.is_link()));
        let runs = |state: Option<State>| state.is_some_and(|state| state.mode & 0o100 != 0);
        let with_mode = |state: State| match ours.filter(|ours| !ours.is_link() && !state.is_link()) {
            Some(ours) if base.is_none() || runs(base) == runs(theirs) => State { mode: ours.mode, ..state },
            _ => State { mode: theirs.unwrap_or(state).mode, ..state },
        };
        if content(ours) == content(base) || content(ours) == content(theirs) {
            return Ok(Some(theirs.map(with_mode)));
        } else if content(theirs) == content(base) {
            return Ok(Some(ours.map(|ours| if ours.is_link() { ours } else { with_mode(ours) })));
        }
        let (Some(state), Some(_), [Some(base), Some(ours), Some(theirs)]) =
            (ours, theirs, [base, ours, theirs].map(|it| self.text_of(it)))
        else {
            return Ok(None);
        };
        // An editor may have given the working file other line ends than a checkout does.
        let end = LineEnd::converted(&split_lines(&base), &split_lines(&ours));
        let [base, theirs] = [base, theirs]
            .map(|text| end.map_or_else(|| text.clone(), |end| end.put_on_all(&split_lines(&text)).concat()));
        let mut is_settled = true;
        let merged = merge::with_conflicts(&base, &ours, &theirs, |conflict| {
            let settled = settle(conflict);
            is_settled &= settled.is_some();
            settled.unwrap_or_default()
        });
        if !is_settled {
            return Ok(None);
        }
        Ok(Some(Some(with_mode(State { hash: self.store.blobs().put(&merged)?, size: merged.len() as u64, ..state }))))
    }

    /// `None` unless it is text. An absent file is empty.
    pub(crate) fn text_of(&self, state: Option<State>) -> Option<Vec<u8>> {
        match Content::load(&self.store.blobs(), state.as_ref()) {
            Ok(Some(Content::Text(text))) => Some(text),
            _ => None,
        }
    }
}
