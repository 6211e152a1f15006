//! A selection's changes as a patch for the commit that is checked out, whatever else the working tree holds.

use std::path::{Path, PathBuf};

use bailiwick_git::{self as git, Git, Head, Tree};

use super::layer::Layer;
use super::work::{Work, names_of};
use crate::diff::seams;
use crate::survey::Survey;
use crate::weave::Switches;
use crate::{Error, FileDiff, Ledger, Result, Selection, State, parallel};

#[derive(Debug, Default)]
pub struct HeadDiff {
    pub files: Vec<FileDiff>,
    /// Whether changes were left out because HEAD has them.
    pub omits_committed: bool,
    /// Files whose changes rest on others' uncommitted work. Their patches apply only on top of that.
    pub dependent: Vec<PathBuf>,
}

impl Ledger {
    /// What HEAD lacks of `selection`. If it lacks nothing, or there is no HEAD, this is [`Ledger::diff`].
    pub fn diff_on_head(&self, selection: &Selection) -> Result<HeadDiff> {
        let whole = || Ok::<_, Error>(HeadDiff { files: self.diff(selection)?, ..HeadDiff::default() });
        let survey = Survey::new(self);
        let Some((git_dir, commit)) = git::git_dir(git::top(&self.root)).zip(survey.head.commit.as_deref()) else {
            return whole();
        };
        let mut works = Vec::new();
        for newest in survey.files(selection)? {
            let history = survey.history_of(&newest)?;
            let edits = history.edits(selection);
            let work = Work::of_edits(history.weave, edits);
            works.extend(Some(work).filter(|work| work.rows().next().is_some()));
        }
        let scratch = tempfile::tempdir_in(self.store.dir()).map_err(Error::at(self.store.dir()))?;
        let layer = self.layer_of(commit, &git_dir, scratch.path(), &mut works, &[])?;

        let mut diff = HeadDiff::default();
        for (work, base) in works.iter().zip(layer.bases(&works.iter().collect::<Vec<_>>())?) {
            match layer.on_top(work, &base) {
                Ok(layered) => {
                    let (weave, live) = (&layered.weave, layered.weave.after(work.weave.rows.len()));
                    let is_committed = |&(part, on): &(_, bool)| on && weave.now[part] && weave.is_hunk(part);
                    diff.omits_committed |= work.is_reformatted || work.parts.iter().any(is_committed);
                    let seams = seams(weave, &weave.now, &layered.switches, &live);
                    diff.files
                        .extend(FileDiff::between(&base, &layered.version).map(|file| FileDiff { seams, ..file }));
                }
                Err(Error::NotCommitted(_) | Error::Collected { .. }) => {
                    let file = self.file_diff(&work.weave, &work.edits)?;
                    diff.dependent.extend(file.iter().map(|file| file.path.clone()));
                    diff.files.extend(file);
                }
                Err(error) => return Err(error),
            }
        }
        if diff.files.is_empty() {
            diff = whole()?;
        }
        Ok(HeadDiff { files: layer.as_git_has_them(diff.files)?, ..diff })
    }

    /// For each of `works`, which parts of its file are in `head`. And how that commit has each of `paths`.
    pub(crate) fn in_head(
        &self,
        head: &Head,
        works: &mut [Work],
        paths: &[PathBuf],
    ) -> Result<(Vec<Switches>, Vec<Option<State>>)> {
        let before = |work: &Work| work.weave.after(work.edits.first().copied().unwrap_or(work.weave.rows.len()));
        let repository = git::git_dir(git::top(&self.root)).zip(head.commit.as_deref());
        let Some((git_dir, commit)) = repository.filter(|_| !(works.is_empty() && paths.is_empty())) else {
            return Ok((works.iter().map(before).collect(), vec![None; paths.len()]));
        };
        let scratch = tempfile::tempdir_in(self.store.dir()).map_err(Error::at(self.store.dir()))?;
        let paths: Vec<_> = paths.iter().map(|path| git::prefix(&self.root).join(path)).collect();
        let layer = self.layer_of(commit, &git_dir, scratch.path(), works, &paths)?;
        let bases = layer.bases(&works.iter().collect::<Vec<_>>())?;
        let switches =
            parallel::map(works.iter().zip(bases).collect(), |(work, base)| match layer.at_base(work, &base) {
                Err(Error::Collected { .. }) => Ok(before(work)),
                weave => Ok(weave?.now),
            })?;
        Ok((switches, layer.states(&paths)?))
    }

    /// Holds the files of `works`, which it settles, and `more`.
    fn layer_of(
        &self,
        commit: &str,
        git_dir: &Path,
        scratch: &Path,
        works: &mut [Work],
        more: &[PathBuf],
    ) -> Result<Layer<'_>> {
        let (real, mut names) = (Git::new(git::top(&self.root)), names_of(works, git::prefix(&self.root)));
        names.extend(more.iter().cloned());
        self.settle_works(works, &real, commit)?;
        Layer::new(
            self,
            &real,
            git_dir,
            &scratch.join("tree"),
            Tree::read(&real, Some(commit), &names)?.entries(&names),
        )
    }
}
