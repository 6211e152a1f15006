//! Following a file that the person or git has renamed: by its inode, by a name that it had, or by its content.

use std::cell::{OnceCell, RefCell};
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use bailiwick_git::Git;
use bailiwick_store::Hash;

use super::Survey;
use crate::disk;
use crate::inode::Inode;
use crate::tables::{Row, bytes};
use crate::text::{Content, MAX_TEXT_BYTES, is_worded};
use crate::trace::line_hash;
use crate::{Result, State};

/// File times are coarser than the clock.
const CLOCK_SLACK_MS: i64 = 20;
/// How many of the most recently changed files an unknown one is compared with.
const RECENT_FILES: usize = 1000;
/// Two texts are versions of one file if they share this percentage of their lines, as for git.
const ALIKE: usize = 50;
const IDENTICAL: usize = 101;
/// Fewer lines in common may be chance.
const TELLING_LINES: usize = 3;

/// What a survey has looked up. Each is filled only when a file is out of place.
#[derive(Default)]
pub(crate) struct Clues {
    listing: OnceCell<Vec<(PathBuf, Inode)>>,
    vanished: OnceCell<Vec<Row>>,
    /// The file that each path was found to hold.
    claims: RefCell<HashMap<PathBuf, i64>>,
    saved: RefCell<HashMap<Hash, Rc<Sketch>>>,
    on_disk: RefCell<HashMap<PathBuf, Option<Rc<Sketch>>>>,
    trees: RefCell<HashMap<String, HashSet<PathBuf>>>,
}

/// Enough of a content to compare it with another.
struct Sketch {
    hash: Hash,
    lines: HashSet<u32>,
}

impl Sketch {
    fn new(hash: Hash, content: Option<Content>) -> Rc<Self> {
        let lines = content.as_ref().map(Content::lines).unwrap_or_default();
        Rc::new(Self { hash, lines: lines.into_iter().filter(|line| is_worded(line)).map(line_hash).collect() })
    }

    /// The percentage of lines in common, if that is enough and there are `at_least` so many.
    fn likeness(&self, other: &Self, at_least: usize) -> Option<usize> {
        if self.hash == other.hash {
            return Some(IDENTICAL);
        }
        let shared = self.lines.intersection(&other.lines).count();
        let percent = 100 * shared / self.lines.len().max(other.lines.len()).max(1);
        (percent >= ALIKE && shared >= at_least).then_some(percent)
    }
}

impl Survey<'_> {
    /// The newest change of the recorded file that `seen`, at `path`, carries on.
    pub fn resident(&self, path: &Path, seen: Option<State>, inode: Option<&Inode>) -> Result<Option<Row>> {
        let mut known = self.ledger.changes().newest_at(path)?;
        if known.as_ref().and_then(|row| row.change.new) == seen {
            return Ok(known);
        }
        if let Some(renamed) = self.renamed_to(path, inode)? {
            return Ok(Some(renamed));
        }
        if let Some(row) = known.take_if(|row| row.change.new.is_some())
            && self.destination(&row, seen, inode)?.is_none()
        {
            return Ok(Some(row));
        }
        let Some((seen, inode)) = seen.zip(inode) else { return Ok(known) };
        let moved = self.moved_here(path, &seen, inode)?;
        Ok(moved.inspect(|row| self.claim(path, row)).or(known))
    }

    /// Another recorded file whose inode is now at `path`.
    pub fn renamed_to(&self, path: &Path, inode: Option<&Inode>) -> Result<Option<Row>> {
        let Some(identity) = inode.and_then(|inode| inode.identity.as_ref()) else { return Ok(None) };
        for row in self.ledger.changes().newest_with_inode(identity, path)? {
            let place = &row.change.path;
            let has_left = match self.ledger.snapshot(place)? {
                _ if !self.is_last_at_its_place(&row)? => true,
                _ if self.ledger.is_leased(place)? => false,
                None => true,
                Some(seen) => {
                    !is_backup(place, path)
                        && self.is_replaced(&row, &seen, Inode::at(&self.ledger.root, place).as_ref())?
                }
            };
            if has_left {
                return Ok(Some(row));
            }
        }
        Ok(None)
    }

    /// Where the file of `newest` has gone, given what is `seen` at its place. `None` if it is there, or nowhere.
    pub fn destination(&self, newest: &Row, seen: Option<State>, inode: Option<&Inode>) -> Result<Option<PathBuf>> {
        let found = match seen {
            Some(seen) if self.is_replaced(newest, &seen, inode)? => {
                self.find_inode(newest)?.filter(|path| !is_backup(&newest.change.path, path))
            }
            Some(_) => None,
            None => match self.find_former_name(newest)? {
                None => self.find_inode(newest)?.map_or_else(|| self.find_content(newest), |path| Ok(Some(path)))?,
                former => former,
            },
        };
        Ok(found.inspect(|path| self.claim(path, newest)))
    }

    /// The files that have come to be at or below `path` since the ledger last saw them.
    pub fn moved_under(&self, path: &Path) -> Result<Vec<i64>> {
        let mut files = Vec::from_iter(self.renamed_to(path, Inode::at(&self.ledger.root, path).as_ref())?);
        for row in self.vanished()? {
            if self.destination(row, None, None)?.is_some_and(|destination| destination.starts_with(path)) {
                files.push(row.clone());
            }
        }
        Ok(files.into_iter().map(|row| row.file).collect())
    }

    /// False once another file was recorded at its path.
    pub fn is_last_at_its_place(&self, newest: &Row) -> Result<bool> {
        Ok(self.ledger.changes().newest_at(&newest.change.path)?.is_some_and(|row| row.file == newest.file))
    }

    /// Editors save by replacing the inode, so the content has to differ too.
    fn is_replaced(&self, newest: &Row, seen: &State, inode: Option<&Inode>) -> Result<bool> {
        let (Some(last), Some(identity)) = (newest.change.new, self.ledger.changes().inode_of(newest.file)?) else {
            return Ok(false);
        };
        Ok(inode.is_some_and(|inode| inode.identity != Some(identity))
            && self.saved(&last)?.likeness(&*self.saved(seen)?, 1).is_none())
    }

    fn find_former_name(&self, newest: &Row) -> Result<Option<PathBuf>> {
        for row in self.ledger.changes().renames(newest.file)? {
            for path in [Some(row.change.path), row.change.moved_from].into_iter().flatten() {
                if Inode::at(&self.ledger.root, &path).is_some() && self.is_free_for(newest, &path)? {
                    return Ok(Some(path));
                }
            }
        }
        Ok(None)
    }

    fn find_inode(&self, newest: &Row) -> Result<Option<PathBuf>> {
        let identity @ Some(_) = self.ledger.changes().inode_of(newest.file)? else { return Ok(None) };
        for (path, _) in self.listing().iter().filter(|(_, inode)| inode.identity == identity) {
            let known = self.ledger.changes().newest_at(path)?.and_then(|row| row.change.new);
            if *path != newest.change.path && (known.is_none() || known != disk::look(&self.ledger.root, path, None)?) {
                return Ok(Some(path.clone()));
            }
        }
        Ok(None)
    }

    fn find_content(&self, newest: &Row) -> Result<Option<PathBuf>> {
        let mut best = None;
        for (path, _) in self.listing().iter().filter(|(_, inode)| could_be(newest, inode)) {
            if let Some(sketch) = self.on_disk(path)
                && let Some(likeness) = self.likeness(newest, path, &sketch)?
                && self.is_free_for(newest, path)?
            {
                best = best.max(Some((likeness, path)));
            }
        }
        Ok(best.map(|(_, path)| path.clone()))
    }

    /// A file that has left its place, and either once stood at `path` or had much the same content.
    fn moved_here(&self, path: &Path, seen: &State, inode: &Inode) -> Result<Option<Row>> {
        let ledger = self.ledger;
        let is_away = |row: &Row| -> Result<bool> {
            let place = &row.change.path;
            let is_gone = disk::metadata(&ledger.root, place)?.is_none() && !ledger.is_leased(place)?;
            let is_found = self.clues.claims.borrow().iter().any(|(at, &file)| file == row.file && at != path);
            Ok(!is_found && (row.change.new.is_none() || is_gone || !self.is_last_at_its_place(row)?))
        };
        if let Some(row) = ledger.changes().newest_moved_from(path)?
            && is_away(&row)?
        {
            return Ok(Some(row));
        }
        let same_content = ledger.changes().newest_with_content(seen.hash)?;
        let mut best: Option<(usize, &Row)> = None;
        for row in same_content.iter().chain(self.vanished()?).filter(|row| could_be(row, inode)) {
            if is_away(row)?
                && let Some(likeness) = self.likeness(row, path, &*self.saved(seen)?)?
                && best.is_none_or(|(most, _)| likeness > most)
                && self.find_inode(row)?.is_none()
            {
                best = Some((likeness, row));
            }
        }
        Ok(best.map(|(_, row)| row.clone()))
    }

    /// A file that git had beside this one, or has on another branch, only looks like it.
    fn likeness(&self, newest: &Row, path: &Path, sketch: &Sketch) -> Result<Option<usize>> {
        let last = &newest.change;
        let Some(state) = last.new else { return Ok(None) };
        Ok(self.saved(&state)?.likeness(sketch, TELLING_LINES).filter(|&likeness| {
            let is_elsewhere = likeness < IDENTICAL && last.branch != self.head.branch;
            !(self.is_in(&last.head, path) || is_elsewhere && self.is_in(&self.head.commit, path))
        }))
    }

    fn is_in(&self, commit: &Option<String>, path: &Path) -> bool {
        let Some(commit) = commit else { return false };
        let mut trees = self.clues.trees.borrow_mut();
        trees.entry(commit.clone()).or_insert_with(|| Git::new(&self.ledger.root).files_in(commit)).contains(path)
    }

    fn claim(&self, path: &Path, newest: &Row) {
        self.clues.claims.borrow_mut().insert(path.to_owned(), newest.file);
    }

    fn is_free_for(&self, newest: &Row, path: &Path) -> Result<bool> {
        let is_known = self.ledger.changes().newest_at(path)?.is_some_and(|row| row.change.new.is_some());
        let is_claimed = self.clues.claims.borrow().get(path).is_some_and(|&file| file != newest.file);
        let is_anothers = || self.renamed_to(path, Inode::at(&self.ledger.root, path).as_ref());
        Ok(!is_known
            && !is_claimed
            && !self.ledger.is_leased(path)?
            && is_anothers()?.is_none_or(|row| row.file == newest.file))
    }

    /// Recently changed files that are no longer where they were.
    fn vanished(&self) -> Result<&[Row]> {
        if let Some(rows) = self.clues.vanished.get() {
            return Ok(rows);
        }
        let (mut rows, mut taken) = (Vec::new(), HashSet::new());
        for (newest, path) in self.ledger.changes().recent_files(RECENT_FILES)? {
            if Inode::at(&self.ledger.root, &path).is_none() || !taken.insert(path) {
                rows.extend(self.ledger.changes().get(newest)?);
            }
        }
        Ok(self.clues.vanished.get_or_init(|| rows))
    }

    fn saved(&self, state: &State) -> Result<Rc<Sketch>> {
        if let Some(sketch) = self.clues.saved.borrow().get(&state.hash) {
            return Ok(sketch.clone());
        }
        let sketch = Sketch::new(state.hash, Content::load(&self.ledger.store.blobs(), Some(state))?);
        self.clues.saved.borrow_mut().insert(state.hash, sketch.clone());
        Ok(sketch)
    }

    fn on_disk(&self, path: &Path) -> Option<Rc<Sketch>> {
        let read = || {
            let state = disk::look(&self.ledger.root, path, None).ok()??;
            let is_text = !state.is_link() && state.size <= MAX_TEXT_BYTES;
            let text = is_text.then(|| std::fs::read(self.ledger.root.join(path)).ok()).flatten();
            Some(Sketch::new(state.hash, text.map(|text| Content::new(&state, text))))
        };
        self.clues.on_disk.borrow_mut().entry(path.to_owned()).or_insert_with(read).clone()
    }

    /// The workspace's files, less those that git ignores.
    fn listing(&self) -> &[(PathBuf, Inode)] {
        self.clues.listing.get_or_init(|| {
            let root = &self.ledger.root;
            let mut walk = ignore::WalkBuilder::new(root);
            walk.hidden(false).require_git(false).filter_entry(|entry| entry.file_name() != ".git");
            let describe = |entry: ignore::DirEntry| {
                let path = entry.path().strip_prefix(root).ok()?;
                Some((path.to_owned(), Inode::at(root, path)?))
            };
            walk.build().flatten().filter_map(describe).collect()
        })
    }
}

/// By size and time alone. A moved folder leaves its files' times as they were, which matters where inodes tell nothing.
fn could_be(newest: &Row, inode: &Inode) -> bool {
    newest.change.new.is_some_and(|state| {
        let is_newer = inode.changed_at + CLOCK_SLACK_MS >= newest.change.at;
        state.size > 0
            && (state.size / 2..=state.size * 2).contains(&inode.size)
            && (is_newer || inode.identity.is_none() && inode.size == state.size)
    })
}

/// Editors and `sed -i.bak` keep the old inode under such a name as `f~` or `f.bak`.
fn is_backup(original: &Path, other: &Path) -> bool {
    matches!(bytes(other).strip_prefix(bytes(original)), Some([next, ..]) if !next.is_ascii_alphanumeric())
}
