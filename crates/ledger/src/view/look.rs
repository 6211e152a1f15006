//! Asking git how the checkout differs from its index.
//!
//! Most of that time goes into checking each tracked file. A view of a stored tree can mostly do without. It has the right
//! version of a file that was unchanged at its last look, whatever has happened to the checkout's since, and a later edit
//! cannot have gone into the build output that it got then.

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
    /// Otherwise it lacks tracked files that have changed since the view's last look.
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

    /// Of the tracked files, it covers those that had changed at the last look, and those that have been replaced since, in
    /// the index or in their folder. A change that comes back, as from a stash, may be older than the output that the view has.
    pub(super) fn look_at_news(&mut self) -> Result<Look> {
        let is_rebuilt = |(path, held): (&PathBuf, &Held)| {
            let now = || Stamp::of(&self.checkout().join(path));
            matches!(held, Held::Ignored(stamp) if now().is_some_and(|now| now != *stamp))
        };
        if self.slot.state.held.iter().any(is_rebuilt) {
            return self.look_at_all();
        }
        let (began, index) = (now_ms(), Stamp::of(&self.ledger.index_file()));
        self.find_arrears(index)?;
        let tracked = self.ledger.tracked()?;
        let (others, replaced) = self.list_folders(&tracked, began);
        let ignored = BTreeSet::from_iter(self.git.ignored(&others)?);
        let doubted =
            self.slot.state.held.keys().chain(&self.arrears.due).chain(&replaced).filter(|path| tracked.contains(path));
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

    /// Gives what the checkout has besides the tracked files, where a folder stands for all that it holds. Also gives the tracked
    /// files that are new in their folders.
    fn list_folders(&mut self, tracked: &Tracked, began: i64) -> (Vec<PathBuf>, Vec<PathBuf>) {
        let (top, state) = (&self.git.dir, &mut self.slot.state);
        let folders =
            Vec::from_iter(tracked.folders().into_iter().map(|folder| (folder, Stamp::of(&top.join(folder)))));
        let sum = folders.iter().filter_map(|(_, stamp)| stamp.map(Stamp::inode)).fold(0, u64::wrapping_add);
        // A folder keeps its stamp when one above it is moved.
        let are_same = std::mem::replace(&mut state.folders_sum, sum) == sum;
        let since = std::mem::replace(&mut state.listed_at, began) - CLOCK_LAG_MS;
        let is_new = |stamp: Option<Stamp>| stamp.is_some_and(|stamp| stamp.changed_ms() >= since);
        let (mut others, mut replaced) = (Vec::new(), Vec::new());
        for (folder, stamp) in folders.into_iter().filter(|it| !are_same || is_new(it.1) || state.mixed.contains(it.0))
        {
            let names = fs::read_dir(top.join(folder)).into_iter().flatten().flatten().map(|entry| entry.file_name());
            for path in names.filter(|name| name != ".git").map(|name| folder.join(name)) {
                if tracked.contains(&path) {
                    replaced.extend((is_new(stamp) && is_new(Stamp::of(&top.join(&path)))).then_some(path));
                } else if !tracked.has_files_below(&path) {
                    others.push(path);
                }
            }
        }
        state.mixed = others.iter().filter_map(|path| path.parent()).map(Path::to_owned).collect();
        (others, replaced)
    }

    /// Whether it would get an ignored file that it does not have yet. That may have been built from a change which `look` missed.
    pub(super) fn needs_whole_look(&self, look: &Look, lend: &[PathBuf]) -> bool {
        let is_new = |(path, held): (&PathBuf, &Held)| match held {
            Held::Ignored(_) => self.slot.state.held.get(path) != Some(held),
            // It is too large to be copied, and a link has no stamp.
            Held::Link => self.checkout().join(path).metadata().is_ok_and(|about| about.len() > lending::LARGEST_COPY),
            _ => false,
        };
        !look.is_whole && lending::ignored(self, &look.status, lend).0.iter().any(is_new)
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
