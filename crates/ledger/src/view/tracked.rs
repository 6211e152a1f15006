//! The files in git's index, as git lists them. The list stays in that form, since it may have a million lines.

use std::cell::OnceCell;
use std::ops::Range;
use std::path::{Path, PathBuf};

use bailiwick_git::{Git, SUBMODULE};

use crate::Result;
use crate::tables::{bytes, path};

/// Lines of `TAG MODE OBJECT STAGE\tPATH`, sorted by path.
pub(super) struct Tracked {
    listing: Vec<u8>,
    lines: OnceCell<Vec<Range<usize>>>,
}

impl Tracked {
    pub fn new(listing: Vec<u8>) -> Self {
        Self { listing, lines: OnceCell::new() }
    }

    pub fn list(git: &Git) -> Result<Self> {
        Ok(Self::new(git.run(&["ls-files", "--stage", "-v", "-z"], b"")?))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.listing
    }

    /// Each path with its entry.
    pub fn entries(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.lines().map(|line| (name(line), &line[2..line.len() - name(line).len() - 1]))
    }

    pub fn contains(&self, file: &Path) -> bool {
        self.first_from(bytes(file)) == Some(bytes(file))
    }

    pub fn has_files_below(&self, folder: &Path) -> bool {
        let start = [bytes(folder), b"/"].concat();
        self.first_from(&start).is_some_and(|name| name.starts_with(&start))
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
        Some(name(&self.listing[self.ranges().get(at)?.clone()]))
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

fn name(line: &[u8]) -> &[u8] {
    memchr::memchr(b'\t', line).map_or(line, |tab| &line[tab + 1..])
}
