//! Bringing a view's files up to date. A file that changes gets a new time and every other keeps its own, because builds go
//! by times.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bailiwick_git::{self as git, Status, path_list};

use super::left_out::lines_of;
use super::look::Look;
use super::pool::{Held, Stamp, remove};
use super::{Contents, View, lending};
use crate::trace::TRACE;
use crate::tracked::Tracked;
use crate::{Error, Result, disk, parallel};

/// A file that changed this shortly before it was looked at may change again with the same stamp.
pub(super) const CLOCK_TICK_MS: i64 = 20;
/// The time of an ignored file's copy. It is older than every source, so that a build makes the file again.
const LONG_AGO: Duration = Duration::from_secs(1_000_000_000);
/// Git reads a file again and again while it is no older than the index. Nothing has been built in a new view, so the
/// unchanged sources that it copies can be dated back by this much.
const BACKDATED: Duration = Duration::from_secs(2);

/// What a view must catch up with because git's index has changed.
#[derive(Default)]
pub(super) struct Arrears {
    pub due: BTreeSet<PathBuf>,
    tracked: Option<Arc<Tracked>>,
}

impl View<'_> {
    /// The part of filling that need not wait for git's look at the checkout.
    pub(super) fn find_arrears(&mut self, index: Option<Stamp>) -> Result<()> {
        if std::mem::take(&mut self.slot.is_unchecked) {
            self.note_written(self.find_written())?;
        }
        if self.slot.state.index != index {
            let now = self.ledger.tracked()?;
            self.arrears.due.extend(now.differences(&self.slot.tracked()));
            if self.slot.state.listed_at > 0 {
                let folders = self.arrears.due.iter().flat_map(|path| path.ancestors().skip(1));
                self.slot.state.mixed.extend(folders.map(Path::to_owned));
            }
            let (present, absent) = now.unwatched().into_iter().partition(|path| self.checkout().join(path).exists());
            let absent: BTreeSet<_> = absent;
            (self.slot.state.unwatched, self.slot.state.is_sparse) = (present, !absent.is_empty());
            self.arrears.tracked = Some(now);
        }
        Ok(())
    }

    /// `replaced` is what the view has instead of the checkout's files.
    pub(super) fn fill(
        &mut self,
        look: &Look,
        mut replaced: BTreeMap<PathBuf, Held>,
        contents: Contents,
        lend: &[PathBuf],
    ) -> Result<()> {
        let (Arrears { mut due, mut tracked }, &Look { began, index, .. }) = (std::mem::take(&mut self.arrears), look);
        self.ignored = look.status.ignored.iter().cloned().collect();
        match contents {
            // It is large, grows at every step, and is no use to a command.
            Contents::Without(_) => {
                let trace = self.ledger.records_dir.join(TRACE);
                replaced.extend(trace.strip_prefix(self.checkout()).map(|trace| (trace.to_owned(), Held::Absent)));
            }
            Contents::Tree(tree) => {
                let overlooked = self.slot.state.unwatched.iter().filter(|path| !self.checkout().join(path).is_dir());
                let entries = git::Tree::read(&self.git, Some(tree), overlooked.clone())?.entries(overlooked);
                replaced.extend(entries.into_iter().map(|(path, entry)| (path, Held::Object(entry))));
            }
        }
        let wanted = self.wanted(&look.status, replaced, lend);
        let held = &self.slot.state.held;
        let is_due = |path: &&PathBuf| held.get(*path) != wanted.get(*path) || wanted[*path] == Held::Folder;
        due.extend(held.keys().chain(wanted.keys()).filter(is_due).cloned());
        if tracked.is_none() && due.iter().any(|path| !wanted.contains_key(path)) {
            tracked = Some(self.slot.tracked());
        }
        let source = |path: PathBuf| {
            let is_tracked = || tracked.as_ref().is_some_and(|tracked| tracked.contains(&path));
            let held =
                wanted.get(&path).cloned().unwrap_or_else(|| if is_tracked() { Held::Unknown } else { Held::Absent });
            (path, held)
        };
        let due: Vec<_> = due.into_iter().map(source).collect();
        let is_same = due.iter().all(|(_, held)| *held == Held::Folder) && self.slot.state.held == wanted;
        let is_own_version = |(path, held): &&(PathBuf, Held)| {
            matches!(held, Held::Saved(_) | Held::Object(_) | Held::Absent) && !self.ledger.is_record(path)
        };
        let replacing = due.iter().filter(|_| !self.slot.state.outputs.is_empty()).filter(is_own_version);
        let before: Vec<_> = replacing.map(|(path, _)| (path.clone(), fs::read(self.tree().join(path)).ok())).collect();
        let (mut changed, unsure) = self.put_all(due, began)?;
        if let (Contents::Tree(_), Some(tracked)) = (contents, &tracked) {
            // These may have been saved since git looked, and a commit's tree must not have that.
            let entries = tracked.entries_of(unsure.iter().filter(|path| !wanted.contains_key(*path))).into_iter();
            changed.extend(self.put_all(entries.map(|(path, entry)| (path, Held::Object(entry))).collect(), began)?.0);
        }
        if self.slot.new_purpose.is_some() && changed.iter().any(|path| !self.ledger.is_record(path))
            || before.iter().any(|(path, old)| self.has_lost_work(path, old.as_deref().unwrap_or_default()))
        {
            self.drop_outputs()?;
        }
        self.changed.extend_from_slice(&changed);
        self.slot.state.held = wanted;
        self.slot.state.held.extend(unsure.into_iter().map(|path| (path, Held::Unknown)));
        if is_same && changed.is_empty() && self.slot.state.index == index && self.slot.new_purpose.is_none() {
            return Ok(());
        }
        if let Some(tracked) = tracked.filter(|_| self.slot.state.index != index) {
            self.slot.save_tracked(tracked)?;
        }
        (self.slot.state.index, self.slot.state.filled_at) = (index, self.slot.file_time()?);
        self.slot.save()
    }

    /// Whether the file, which held `old`, has just lost a change that the checkout still has.
    fn has_lost_work(&self, path: &Path, old: &[u8]) -> bool {
        let [new, live] = [self.tree(), self.checkout()].map(|top| fs::read(top.join(path)).unwrap_or_default());
        let [old, new, live] = [old, &new, &live].map(lines_of);
        old.difference(&new).any(|line| live.contains(line)) || new.difference(&old).any(|line| !live.contains(line))
    }

    /// All that is more than a tracked, unchanged file.
    fn wanted(
        &mut self,
        status: &Status,
        replaced: BTreeMap<PathBuf, Held>,
        lend: &[PathBuf],
    ) -> BTreeMap<PathBuf, Held> {
        let (mut wanted, withheld) = lending::ignored(self, status, lend);
        self.withheld = withheld;
        let mut left: Vec<PathBuf> = status.nested.iter().chain(&self.slot.state.unwatched).cloned().collect();
        while let Some(path) = left.pop() {
            let whole = self.checkout().join(&path);
            if !whole.symlink_metadata().is_ok_and(|about| about.is_dir()) {
                wanted.insert(path, Stamp::of(&whole).map_or(Held::Absent, Held::Copy));
            } else if replaced.range(path.clone()..).next().is_some_and(|(inner, _)| inner.starts_with(&path)) {
                // Another repository is lent, apart from the folders that hold work which is left out.
                let names = fs::read_dir(whole).into_iter().flatten().flatten().map(|entry| entry.file_name());
                left.extend(names.filter(|name| name != ".git").map(|name| path.join(name)));
            } else {
                wanted.insert(path, Held::Folder);
            }
        }
        let copy =
            |path: &PathBuf| (path.clone(), Stamp::of(&self.checkout().join(path)).map_or(Held::Absent, Held::Copy));
        wanted.extend(status.changed.keys().filter(|path| !replaced.contains_key(*path)).map(copy));
        wanted.extend(replaced);
        wanted
    }

    /// [`Held::Unknown`] stands for the checkout's file here. Gives the paths that changed, and those of which the checkout
    /// may have had a newer version by then.
    fn put_all(&self, due: Vec<(PathBuf, Held)>, began: i64) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
        if due.is_empty() {
            return Ok(Default::default());
        }
        let objects = self.check_out(&due)?;
        let (absent, due): (Vec<_>, Vec<_>) = due.into_iter().partition(|(_, held)| *held == Held::Absent);
        let mut changed = Vec::new();
        for (path, _) in absent {
            if self.is_below_real_folders(&path) && self.tree().join(&path).symlink_metadata().is_ok() {
                remove(&self.tree().join(&path)).map_err(Error::at(&path))?;
                disk::remove_empty_parents(self.tree(), &path);
                changed.push(path);
            }
        }
        let folders: BTreeSet<&Path> = due.iter().flat_map(|(path, _)| path.ancestors().skip(1)).collect();
        for folder in folders.into_iter().map(|folder| self.tree().join(folder)) {
            // A link in its place could lead to the checkout.
            if !folder.symlink_metadata().is_ok_and(|about| about.is_dir()) {
                remove(&folder).and_then(|()| fs::create_dir(&folder)).map_err(Error::at(&folder))?;
            }
        }
        let first_time = (self.slot.state.filled_at == 0).then(|| SystemTime::now() - BACKDATED);
        let put = |(path, held): (PathBuf, Held)| {
            let has_changed = self.put(&path, &held, objects.path())?;
            first_time.filter(|_| held == Held::Unknown).inspect(|time| set_time(&self.tree().join(&path), *time));
            let is_young = |stamp: Stamp| stamp.changed_ms() >= began - CLOCK_TICK_MS;
            let is_copy = matches!(held, Held::Copy(_) | Held::Ignored(_) | Held::Unknown);
            let has_moved_on = || Stamp::of(&self.checkout().join(&path)).map_or(!self.slot.state.is_sparse, is_young);
            Ok((has_changed, is_copy && has_moved_on(), path))
        };
        let mut unsure = Vec::new();
        for (has_changed, is_unsure, path) in parallel::map(due, put)? {
            changed.extend(has_changed.then(|| path.clone()));
            unsure.extend(is_unsure.then_some(path));
        }
        Ok((changed, unsure))
    }

    fn is_below_real_folders(&self, path: &Path) -> bool {
        path.ancestors().skip(1).all(|folder| !self.tree().join(folder).is_symlink())
    }

    /// Gives the objects among `due` the form that they would have in the checkout, in a folder that goes when it is dropped.
    fn check_out(&self, due: &[(PathBuf, Held)]) -> Result<tempfile::TempDir> {
        let folder = self.folder().join("objects");
        let made = remove(&folder).and_then(|()| fs::create_dir(&folder)).and_then(|()| tempfile::tempdir_in(&folder));
        let made = made.map_err(Error::at(&folder))?;
        let object = |(path, held): &'_ (PathBuf, Held)| match held {
            Held::Object(entry) => Some((path.clone(), entry.clone())),
            _ => None,
        };
        let entries: git::Entries = due.iter().filter_map(object).collect();
        if !entries.is_empty() {
            let git = git::Git::new(self.checkout()).with_index(&folder.join("index"));
            git.set_entries(entries.iter().map(|(path, entry)| (path, Some(entry.clone()))), 0)?;
            let prefix = ["--prefix=".as_ref(), made.path().join("").as_os_str()].join("".as_ref());
            // Git LFS then uses what it has, and downloads nothing.
            let check_out = ["-c", "lfs.fetchexclude=*", "checkout-index", "--force", "-z", "--stdin"];
            git.run_on(&check_out, &[&prefix], &path_list(entries.keys()))?;
        }
        Ok(made)
    }

    /// Whether that changed a source.
    fn put(&self, path: &Path, held: &Held, objects: &Path) -> Result<bool> {
        let (live, target) = (self.checkout().join(path), self.tree().join(path));
        let put = match held {
            Held::Saved(state) => {
                if disk::look(self.tree(), path, None)? == Some(*state) {
                    return Ok(false);
                }
                remove(&target).map_err(Error::at(path))?;
                return self.ledger.copy_out(self.tree(), path, Some(state)).map(|()| true);
            }
            Held::Object(_) => copy(&objects.join(path), &target),
            Held::Link => link(&self.way_to(&live), &target).map(|()| false),
            Held::Folder => lending::lend_folder(&self.as_borrower(), &live, &target).map(|()| false),
            Held::Ignored(_) => copy_as_old(&live, &target).map(|()| false),
            _ => copy(&live, &target),
        };
        put.map_err(Error::at(path))
    }

    /// Of a cache that says it is one, only the finished products go: its tool knows what to make again.
    fn drop_outputs(&mut self) -> Result<()> {
        for path in std::mem::take(&mut self.slot.state.outputs) {
            let whole = self.tree().join(&path);
            if !self.is_below_real_folders(&path) {
                continue;
            }
            if whole.join(lending::CACHE_TAG).exists() && !whole.is_symlink() {
                remove_products(&whole, 2).map_err(Error::at(&path))?;
                self.slot.state.outputs.insert(path);
            } else {
                remove(&whole).map_err(Error::at(&path))?;
            }
        }
        let outside = fs::read_dir(self.output_folder()).into_iter().flatten().flatten();
        outside.into_iter().try_for_each(|entry| remove_products(&entry.path(), 2).map_err(Error::at(&entry.path())))
    }
}

fn remove_products(folder: &Path, depth: usize) -> io::Result<()> {
    fs::read_dir(folder)?.flatten().try_for_each(|entry| match entry.file_type()?.is_dir() {
        true if depth > 1 => remove_products(&entry.path(), depth - 1),
        false if entry.file_name() != lending::CACHE_TAG => fs::remove_file(entry.path()),
        _ => Ok(()),
    })
}

/// False if `target` was the same already. Only a file or a link is copied, and anything else counts as absent.
fn copy(source: &Path, target: &Path) -> io::Result<bool> {
    let existed = target.symlink_metadata().is_ok();
    if existed && are_equal(source, target) {
        return Ok(false);
    } else if existed {
        remove(target)?;
    }
    let copied = match source.symlink_metadata() {
        Ok(about) if about.is_symlink() => fs::read_link(source).and_then(|to| symlink(to, target)),
        Ok(about) if about.is_file() => fs::copy(source, target).map(drop),
        _ => return Ok(existed),
    };
    match copied {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied) => Ok(existed),
        copied => copied.map(|()| true),
    }
}

pub(super) fn copy_as_old(source: &Path, target: &Path) -> io::Result<()> {
    copy(source, target)?;
    set_time(target, SystemTime::UNIX_EPOCH + LONG_AGO);
    Ok(())
}

fn set_time(file: &Path, time: SystemTime) {
    let _ = disk::open_directly(file).and_then(|file| file.set_modified(time));
}

pub(super) fn link(to: &Path, place: &Path) -> io::Result<()> {
    if fs::read_link(place).is_ok_and(|now| now == to) {
        Ok(())
    } else {
        remove(place).and_then(|()| symlink(to, place))
    }
}

/// In kind, content and the right to run.
pub(super) fn are_equal(one: &Path, other: &Path) -> bool {
    let outline = |path: &Path| path.symlink_metadata().ok().map(|it| (it.file_type(), it.len(), it.mode() & 0o100));
    let compare = || -> io::Result<bool> {
        let (mut one, mut other) = (BufReader::new(File::open(one)?), BufReader::new(File::open(other)?));
        loop {
            let (left, right) = (one.fill_buf()?, other.fill_buf()?);
            let length = left.len().min(right.len());
            if length == 0 || left[..length] != right[..length] {
                return Ok(left == right);
            }
            one.consume(length);
            other.consume(length);
        }
    };
    match (outline(one), outline(other)) {
        (left, right) if left != right => false,
        (Some((kind, ..)), _) if kind.is_file() => compare().unwrap_or(false),
        (found, _) => {
            found.is_none() || fs::read_link(one).is_ok_and(|to| fs::read_link(other).is_ok_and(|same| same == to))
        }
    }
}
