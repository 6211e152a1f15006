//! Asking git how the checkout differs from its index.
//!
//! Most of that time goes into checking each tracked file. A view of a stored tree can mostly do without: it has the right
//! version of a file that was unchanged at its last look, whatever has happened to the checkout's since.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use bailiwick_git::{self as git, Git, Running, Status};
use bailiwick_store::now_ms;

use super::pool::{Held, Stamp};
use super::without::CLOCK_LAG_MS;
use super::{View, lending};
use crate::tracked::Tracked;
use crate::{Ledger, Result};

/// Git compares each tracked file with each path that it is asked about, so past this it is quicker to check them all.
const MOST_PATHS: usize = 40;

pub(super) struct Look {
    pub began: i64,
    pub index: Option<Stamp>,
    pub status: Status,
    /// Otherwise it lacks tracked files that have changed since the view's last whole look.
    pub is_whole: bool,
}

/// A whole look that is under way.
pub(super) struct Looking {
    began: i64,
    pub index: Option<Stamp>,
    git: Running,
}

impl Looking {
    pub fn begin(ledger: &Ledger, git: &Git) -> Result<Self> {
        Ok(Self { began: now_ms(), index: Stamp::of(&ledger.index_file()), git: git.begin_status(&[])? })
    }

    pub fn end(self, ledger: &Ledger) -> Result<Look> {
        let Self { began, index, git } = self;
        Ok(Look { began, index, status: ledger.sorted_out(Status::from_git(git)?), is_whole: true })
    }
}

impl View<'_> {
    pub(super) fn look_at_all(&mut self) -> Result<Look> {
        let looking = Looking::begin(self.ledger, &self.git)?;
        self.find_arrears(looking.index)?;
        looking.end(self.ledger)
    }

    /// Of the tracked files, it covers those that had changed at the last look, and those whose entry has changed since.
    pub(super) fn look_at_news(&mut self) -> Result<Look> {
        let (began, index) = (now_ms(), Stamp::of(&self.ledger.index_file()));
        self.find_arrears(index)?;
        let tracked = self.ledger.tracked()?;
        let others = self.untracked(&tracked, began);
        let ignored = BTreeSet::from_iter(self.git.ignored(&others)?);
        let doubted = self.slot.state.held.keys().chain(&self.arrears.due).filter(|path| tracked.contains(path));
        let paths: BTreeSet<&PathBuf> = doubted.chain(others.iter().filter(|path| !ignored.contains(*path))).collect();
        if paths.len() > MOST_PATHS {
            return Looking { began, index, git: self.git.begin_status(&[])? }.end(self.ledger);
        }
        let paths: Vec<&Path> = paths.into_iter().map(PathBuf::as_path).collect();
        let mut status =
            if paths.is_empty() { Status::default() } else { Status::from_git(self.git.begin_status(&paths)?)? };
        status.ignored.extend(ignored);
        Ok(Look { began, index, status: self.ledger.sorted_out(status), is_whole: false })
    }

    /// What the checkout has besides the tracked files, ignored or not. A folder stands for all that it holds.
    fn untracked(&mut self, tracked: &Tracked, began: i64) -> Vec<PathBuf> {
        let (state, mut found) = (&mut self.slot.state, Vec::new());
        let since = std::mem::replace(&mut state.listed_at, began) - CLOCK_LAG_MS;
        for folder in tracked.folders() {
            let whole = self.git.dir.join(folder);
            if state.mixed.contains(folder) || Stamp::of(&whole).is_some_and(|it| it.changed_ms() >= since) {
                let entries = fs::read_dir(whole).into_iter().flatten().flatten().map(|entry| entry.file_name());
                let paths = entries.filter(|name| name != ".git").map(|name| folder.join(name));
                found.extend(paths.filter(|path| !tracked.contains(path) && !tracked.has_files_below(path)));
            }
        }
        state.mixed = found.iter().filter_map(|path| path.parent()).map(Path::to_owned).collect();
        found
    }

    /// Whether an ignored file that it would get may have been built from a change that `look` has missed.
    pub(super) fn needs_whole_look(&self, look: &Look, lend: &[PathBuf]) -> bool {
        let is_recent = |(path, held): (&PathBuf, &Held)| {
            let changed = || Stamp::of(&self.checkout().join(path)).map(Stamp::changed_ms);
            *held != Held::Folder && changed() >= Some(self.slot.state.looked_at - CLOCK_LAG_MS)
        };
        !look.is_whole && lending::ignored(self, &look.status, lend).0.iter().any(is_recent)
    }
}

impl Ledger {
    /// Counts a well-known folder of output as ignored even where git does not, and drops bailiwick's own files.
    pub(super) fn sorted_out(&self, mut status: Status) -> Status {
        let top = git::top(&self.root);
        let own = self.store.dir().ancestors().nth(2).and_then(|home| home.strip_prefix(top).ok());
        let is_own = |path: &Path| own.is_some_and(|own| path.starts_with(own) && own != Path::new(""));
        let mut generated = BTreeSet::new();
        status.changed.retain(|path, entry| {
            let folder = lending::generated_folder(top, path).filter(|_| entry.is_none());
            generated.extend(folder.map(Path::to_owned));
            folder.is_none() && !is_own(path)
        });
        status.ignored.extend(generated);
        status.ignored.retain(|path| !is_own(path));
        status
    }
}
