//! The files in git's index, as git lists them. The list stays in that form, since it may have a million lines.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::File;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock, PoisonError};

use bailiwick_git::{Entries, SUBMODULE};

use crate::tables::{bytes, path};
use crate::{Ledger, Result};

impl Ledger {
    /// The checkout's index as it is now. Git is asked once for each version of it.
    pub(crate) fn tracked(&self) -> Result<Arc<Tracked>> {
        let (mut known, index) = (self.tracked.lock().unwrap_or_else(PoisonError::into_inner), self.index_file());
        if let Some((_, tracked)) = known.as_ref().filter(|(file, _)| is_at(file, &index)) {
            return Ok(tracked.clone());
        }
        let file = File::open(&index).ok();
        let tracked = Arc::new(Tracked::new(self.checkout_git()?.run(&["ls-files", "--stage", "-v", "-z"], b"")?));
        *known = file.map(|file| (file, tracked.clone()));
        Ok(tracked)
    }
}

/// Git replaces an index whole, and no new file gets the inode of one that is open.
pub(crate) fn is_at(index: &File, place: &Path) -> bool {
    let outline = |about: std::fs::Metadata| (about.ino(), about.len(), about.modified().ok());
    index.metadata().is_ok_and(|open| place.metadata().is_ok_and(|there| outline(open) == outline(there)))
}

/// Lines of `TAG MODE OBJECT STAGE\tPATH`, sorted by path.
pub(crate) struct Tracked {
    listing: Vec<u8>,
    lines: OnceLock<Vec<Range<usize>>>,
}

impl Tracked {
    pub fn new(listing: Vec<u8>) -> Self {
        Self { listing, lines: OnceLock::new() }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.listing
    }

    /// Each path with its entry.
    pub fn entries(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.lines().map(|line| (name(line), entry(line)))
    }

    /// Those of `paths` that it has.
    pub fn entries_of<'a>(&self, paths: impl IntoIterator<Item = &'a PathBuf>) -> Entries {
        let find = |file: &PathBuf| {
            let line = self.first_from(bytes(file)).filter(|line| name(line) == bytes(file))?;
            Some((file.clone(), String::from_utf8_lossy(entry(line)).into_owned()))
        };
        paths.into_iter().filter_map(find).collect()
    }

    /// Those that lead to its files, with the top as an empty path.
    pub fn folders(&self) -> BTreeSet<&Path> {
        let (mut folders, mut last) = (BTreeSet::from([Path::new("")]), &b""[..]);
        for name in self.lines().map(name) {
            let folder = &name[..memchr::memrchr(b'/', name).unwrap_or(0)];
            if std::mem::replace(&mut last, folder) != folder {
                folders.extend(Path::new(OsStr::from_bytes(folder)).ancestors());
            }
        }
        folders
    }

    pub fn first_conflict(&self) -> Option<PathBuf> {
        self.entries().find(|(_, entry)| !entry.ends_with(b" 0")).map(|(name, _)| path(name.to_vec()))
    }

    pub fn contains(&self, file: &Path) -> bool {
        self.first_from(bytes(file)).map(name) == Some(bytes(file))
    }

    pub fn has_files_below(&self, folder: &Path) -> bool {
        let start = [bytes(folder), b"/"].concat();
        self.first_from(&start).is_some_and(|line| name(line).starts_with(&start))
    }

    /// The paths that are not listed alike in both.
    pub fn differences(&self, other: &Self) -> Vec<PathBuf> {
        let (mut ours, mut theirs, mut found) = (self.lines().peekable(), other.lines().peekable(), Vec::new());
        loop {
            let behind = match (ours.peek(), theirs.peek()) {
                (None, None) => return found,
                (Some(one), Some(other)) if one == other => {
                    ours.next().and(theirs.next());
                    continue;
                }
                (Some(one), other) if other.is_none_or(|other| name(one) <= name(other)) => ours.next(),
                _ => theirs.next(),
            };
            found.extend(behind.map(|line| path(name(line).to_vec())));
        }
    }

    /// Those that `git status` says nothing of: submodules, and files marked as unchanged or as outside a sparse checkout.
    pub fn unwatched(&self) -> Vec<PathBuf> {
        self.paths_where(|line| {
            line[0] == b'S' || line[0].is_ascii_lowercase() || line[2..].starts_with(SUBMODULE.as_bytes())
        })
    }

    pub fn sparse(&self) -> Vec<PathBuf> {
        self.paths_where(|line| line[0].eq_ignore_ascii_case(&b'S'))
    }

    fn paths_where(&self, fits: impl Fn(&[u8]) -> bool) -> Vec<PathBuf> {
        self.lines().filter(|line| fits(line)).map(|line| path(name(line).to_vec())).collect()
    }

    fn first_from(&self, wanted: &[u8]) -> Option<&[u8]> {
        let at = self.ranges().partition_point(|line| name(&self.listing[line.clone()]) < wanted);
        Some(&self.listing[self.ranges().get(at)?.clone()])
    }

    fn lines(&self) -> impl Iterator<Item = &[u8]> {
        self.ranges().iter().map(|line| &self.listing[line.clone()])
    }

    fn ranges(&self) -> &[Range<usize>] {
        self.lines.get_or_init(|| {
            let mut start = 0;
            memchr::memchr_iter(0, &self.listing).map(|end| std::mem::replace(&mut start, end + 1)..end).collect()
        })
    }
}

fn entry(line: &[u8]) -> &[u8] {
    &line[2..line.len() - name(line).len() - 1]
}

fn name(line: &[u8]) -> &[u8] {
    memchr::memchr(b'\t', line).map_or(line, |tab| &line[tab + 1..])
}
