//! Putting one intent's work on top of what an index holds, in a scratch tree.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use bailiwick_git::{self as git, Entries, Git, Head};
use bailiwick_ids::IntentId;

use super::work::Work;
use crate::delta::Recall;
use crate::disk::{self, Staged};
use crate::map::MAP;
use crate::trace::{ATTRIBUTES, TRACE};
use crate::weave::{Flip, Switches, Trouble, Version, Weave};
use crate::{Author, Error, FileDiff, Kind, Ledger, Result, State, parallel};

/// A file with work put on top of it.
pub(super) struct Layered {
    /// The file's history, and then its return to the base.
    pub weave: Weave,
    pub switches: Switches,
    pub version: Version,
}

pub(super) struct Layer<'a> {
    pub ledger: &'a Ledger,
    pub git: Git,
    /// The real checkout, whose attributes and filters apply.
    pub real: Git,
    /// The workspace's path inside the repository.
    pub prefix: &'a Path,
    pub entries: Entries,
    /// Changed in the scratch tree, and not yet in its index.
    unstaged: Vec<PathBuf>,
}

impl<'a> Layer<'a> {
    /// Makes the folder `tree`, with `entries` in its index and checked out.
    pub fn new(ledger: &'a Ledger, real: &Git, git_dir: &Path, tree: &Path, entries: Entries) -> Result<Self> {
        std::fs::create_dir_all(tree.join(".git")).map_err(Error::at(tree))?;
        let git = real.scratch(git_dir, tree);
        if !entries.is_empty() {
            git.set_entries(entries.iter().map(|(path, entry)| (path, Some(entry.clone()))), 0)?;
        }
        // The real index may be large, and git reads it for any question about attributes.
        let real = real.with_index(&tree.join(".git/index"));
        let layer = Self { ledger, prefix: git::prefix(&ledger.root), entries, git, real, unstaged: Vec::new() };
        layer.check_out().map(|()| layer)
    }

    /// The entries with all that has been added.
    pub fn result(&self) -> Result<Entries> {
        self.stage(&self.unstaged)?;
        Ok(self.git.entries()?)
    }

    /// Each of `paths`, from the top of the repository, as the index has it.
    pub fn states(&self, paths: &[PathBuf]) -> Result<Vec<Option<State>>> {
        parallel::map(paths.iter().collect(), |path| disk::look(&self.git.dir, path, Some(&self.ledger.store.blobs())))
    }

    /// Like [`Layer::add_work`], for files that are taken as the checkout has them.
    pub fn add_whole(&mut self, paths: &[PathBuf]) -> Result<Vec<FileDiff>> {
        let mut files = Vec::new();
        for (whole, state) in paths.iter().zip(self.states(paths)?) {
            let path = whole.strip_prefix(self.prefix).unwrap_or(whole).to_owned();
            let (old, new) =
                (Version { path: path.clone(), state }, Version { state: self.ledger.snapshot(&path)?, path });
            self.ledger.copy_out(&self.git.dir, whole, new.state.as_ref())?;
            files.extend(FileDiff::between(&old, &new));
        }
        self.unstaged.extend_from_slice(paths);
        Ok(files)
    }

    /// Each file as the index has it.
    pub fn bases(&self, works: &[&Work]) -> Result<Vec<Version>> {
        let tree = self.git.dir.join(self.prefix);
        let mut bases = works.iter().map(|work| self.base_of(work, &tree)).collect::<Result<Vec<_>>>()?;
        self.restore_working_forms(works, &mut bases)?;
        settle_shared_names(works, &mut bases);
        Ok(bases)
    }

    /// Changes the scratch tree. Gives what changed.
    pub fn add_work(&mut self, works: &[&Work]) -> Result<Vec<FileDiff>> {
        let (bases, mut files) = (self.bases(works)?, Vec::new());
        let (mut changes, mut arrivals): (BTreeMap<PathBuf, Option<State>>, Vec<Version>) = Default::default();
        for (work, base) in works.iter().zip(bases) {
            let new = self.on_top(work, &base)?.version;
            if let Some(file) = FileDiff::between(&base, &new) {
                files.push(file);
                changes.extend(base.state.map(|_| (base.path, None)));
                arrivals.extend(new.state.map(|_| new));
            }
        }
        for new in arrivals {
            let is_taken =
                changes.get(&new.path).map_or(self.entries.contains_key(&self.prefix.join(&new.path)), Option::is_some);
            if is_taken {
                return Err(depends(&new.path, &[]));
            }
            changes.insert(new.path, new.state);
        }
        let mut changes: Vec<_> = changes.into_iter().collect();
        changes.sort_by_key(|(_, state)| state.is_some());
        changes.iter().try_for_each(|(path, state)| {
            self.ledger.copy_out(&self.git.dir, &self.prefix.join(path), state.as_ref())
        })?;
        self.unstaged.extend(changes.into_iter().map(|(path, _)| self.prefix.join(path)));
        Ok(files)
    }

    /// Adds the intents' trace records and their sections of the map to `paths`, which name those files.
    pub fn add_records(&mut self, paths: &[PathBuf], intents: &[&IntentId]) -> Result<()> {
        for path in paths {
            let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
            let Some(live) = self.ledger.read_record(name)? else { continue };
            let base =
                disk::open_regular(&self.git.dir, path)?.and_then(|_| std::fs::read(self.git.dir.join(path)).ok());
            let add = |base: Option<Vec<u8>>, intent: &&IntentId| {
                Ok::<_, Error>(Some(match name {
                    TRACE => self.ledger.trace_with(base.as_deref().unwrap_or_default(), &live, intent),
                    MAP => self.ledger.map_with(base.as_deref(), intent)?,
                    _ => base.unwrap_or_else(|| live.clone()),
                }))
            };
            let new = intents.iter().try_fold(base.clone(), add)?.unwrap_or_default();
            if base.as_ref() != Some(&new) {
                Staged::new(&self.git.dir, path, None, &new[..])?.install().map_err(Error::at(path))?;
                self.unstaged.push(path.clone());
            }
        }
        Ok(())
    }

    pub fn record_paths(dir: &Path) -> Vec<PathBuf> {
        [ATTRIBUTES, TRACE, MAP].map(|name| dir.join(name)).into()
    }

    fn base_of(&self, work: &Work, tree: &Path) -> Result<Version> {
        let names = work.names();
        for path in &names {
            if let Some(state) = disk::look(tree, path, Some(&self.ledger.store.blobs()))? {
                return Ok(Version { path: path.clone(), state: Some(state) });
            }
        }
        Ok(Version { path: names.into_iter().next().unwrap_or_default(), state: None })
    }

    /// The file's history, and then its return to `base`.
    pub fn at_base(&self, work: &Work, base: &Version) -> Result<Weave> {
        let mut weave = work.weave.clone();
        let now = weave.current();
        // Git knows one permission bit, so the rest must not look like a change of mode.
        let known_mode = |state: State| {
            let modes = weave.rows.iter().filter_map(|row| row.change.new);
            State { mode: modes.into_iter().find(|old| same_for_git(old, &state)).unwrap_or(state).mode, ..state }
        };
        let state = base.state.map(known_mode);
        let mut change =
            self.ledger.describe(Kind::Outside, (&now.path, now.state), 0, (&base.path, state), &Head::default())?;
        if let Some(row) =
            weave.rows.iter().rposition(|row| is_same(row.change.new, state) && row.change.path == base.path)
        {
            let parts = weave.flips_to(&weave.after(row + 1));
            change.delta.recall = Some(Box::new(Recall { parts, ..Recall::default() }));
        } else {
            let explained = weave.explain(self.ledger, &change, &weave.now, usize::MAX, |_, _| Flip::IfNoFarther)?;
            explained.ok_or_else(|| Error::Collected { path: now.path.clone() })?.tell(&mut change);
        }
        weave.suppose(change);
        Ok(weave)
    }

    pub fn on_top(&self, work: &Work, base: &Version) -> Result<Layered> {
        let (weave, now) = (self.at_base(work, base)?, work.weave.current());
        let mut target = weave.now.clone();
        work.parts.iter().for_each(|&(part, on)| target[part] = on);
        // A commit has replaced the same line since, and the working tree shows what the person made of that conflict.
        let committed = LazyCell::new(|| {
            let start = work.rows().next()?.change.head.as_ref().filter(|_| !work.is_reformatted)?;
            Git::new(&self.ledger.root).changed_lines(&format!("{start}..HEAD"), &[now.path.as_os_str()]).ok()
        });
        let was_replaced =
            |line: &[u8]| committed.iter().any(|lines| lines.contains(&[b"-", line.trim_ascii()].concat()));
        weave.settle_rivals(self.ledger, &mut target, was_replaced)?;
        let others = match weave.trouble(&target) {
            Some(Trouble::Lines(clashes)) => Some(weave.others(&target, &clashes)),
            Some(_) => Some(Vec::new()),
            None => Some(weave.missing_surroundings(&target)).filter(|others| !others.is_empty()),
        };
        if others.is_some() && work.is_reformatted {
            return Err(Error::NotCommitted(format!(
                "its changes to {} touch lines that a hook rewrote in an earlier commit. Commit the file with git.",
                now.path.display()
            )));
        }
        if let Some(others) = others {
            return Err(depends(&now.path, &others));
        }
        let mut own_lines = work.parts.iter().filter(|(_, on)| *on).flat_map(|&(part, _)| weave.lines_added_by(part));
        let loses_lines = own_lines.any(|line| work.weave.shows(&work.weave.now, line) && !weave.shows(&target, line));
        let new = weave.version(self.ledger, &target)?;
        if loses_lines || base.state.is_none() && new.state.is_some() && !weave.is_created(&target) {
            return Err(depends(&now.path, &[]));
        }
        let is_base = new.path == base.path && (is_same(new.state, base.state) || new.state.or(base.state).is_none());
        Ok(Layered { weave, switches: target, version: if is_base { base.clone() } else { new } })
    }
}

fn same_for_git(one: &State, other: &State) -> bool {
    crate::patch::git_mode(one) == crate::patch::git_mode(other)
}

fn is_same(one: Option<State>, other: Option<State>) -> bool {
    one.zip(other).is_some_and(|(one, other)| one.hash == other.hash && same_for_git(&one, &other))
}

/// Where one file took the name of another, git's file of that name is the one that had its content, or else the older.
fn settle_shared_names(works: &[&Work], bases: &mut [Version]) {
    let mut claimants: BTreeMap<PathBuf, Vec<usize>> = BTreeMap::new();
    for (index, base) in bases.iter().enumerate().filter(|(_, base)| base.state.is_some()) {
        claimants.entry(base.path.clone()).or_default().push(index);
    }
    for files in claimants.into_values().filter(|files| files.len() > 1) {
        let rank = |&index: &usize| {
            let (rows, hash) = (&works[index].weave.rows, bases[index].state.map(|state| state.hash));
            (!rows.iter().any(|row| row.change.new.map(|new| new.hash) == hash), rows.first().map(|row| row.id))
        };
        let owner = files.iter().copied().min_by_key(rank);
        files.into_iter().filter(|&index| Some(index) != owner).for_each(|index| bases[index].state = None);
    }
}

fn depends(path: &Path, others: &[Option<Author>]) -> Error {
    let intents: Vec<&str> = others.iter().filter_map(|other| other.as_ref()?.intent.as_deref()).collect();
    let path = path.display();
    Error::NotCommitted(if intents.is_empty() {
        format!(
            "its changes to {path} build on work that is not committed. Commit that work first, or take it along with `--with {path}`."
        )
    } else {
        let (words, intents) = (intents.join(" "), intents.join(" and "));
        format!(
            "its changes to {path} build on uncommitted lines of {intents}. Commit {intents} first, or take that along with `--with {words}`."
        )
    })
}

impl Ledger {
    /// Makes `path` under `dir`, a folder of our own, hold a saved state.
    pub(crate) fn copy_out(&self, dir: &Path, path: &Path, state: Option<&State>) -> Result<()> {
        let Some(state) = state else {
            let _ = disk::remove(dir, path);
            return Ok(());
        };
        let staged = self.stage_under(dir, path, state)?;
        // Renaming over a file would make some file systems write the new one to the disk.
        let _ = std::fs::remove_file(dir.join(path));
        staged.install().map_err(Error::at(path))
    }
}
