//! Landlock gives rights only to what exists, and to hide `~/.config/gh` it must withhold them from whatever is new in
//! `~/.config`. So a few empty folders and files get their rights beforehand, and are moved to where a program wants one.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use crate::Kind;

const FOLDERS: usize = 6;
const FILES: usize = 3;

/// Those of one command. Others draw from the same stock, so each is known by its inode.
#[derive(Default)]
pub(crate) struct Spares {
    ready: Vec<(PathBuf, Kind, u64)>,
    /// Folders in which nothing new would have rights.
    needed_in: BTreeSet<PathBuf>,
}

impl Spares {
    pub(super) fn new(stock: &Path, needed_in: BTreeSet<PathBuf>) -> Self {
        let make = |number: usize| {
            let (path, kind) =
                (stock.join(number.to_string()), if number < FOLDERS { Kind::Folder } else { Kind::File });
            let found = path.symlink_metadata().or_else(|_| {
                DirBuilder::new().recursive(true).mode(0o700).create(if kind == Kind::Folder {
                    &path
                } else {
                    stock
                })?;
                let _ =
                    (kind == Kind::File).then(|| File::options().write(true).create_new(true).mode(0o600).open(&path));
                path.symlink_metadata()
            });
            found.ok().map(|found| (path, kind, found.ino()))
        };
        Self { ready: (0..FOLDERS + FILES).filter_map(make).collect(), needed_in }
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.ready.iter().map(|(path, ..)| path.as_path())
    }

    /// False if `path` needs none, or none could be moved there.
    pub(crate) fn put_at(&mut self, path: &Path, kind: Kind) -> bool {
        use rustix::fs::{CWD, RenameFlags, renameat_with};
        let is_moved = |(spare, its_kind, inode): &(PathBuf, Kind, u64)| {
            *its_kind == kind
                && fs::symlink_metadata(spare).is_ok_and(|found| found.ino() == *inode)
                && renameat_with(CWD, spare, CWD, path, RenameFlags::NOREPLACE).is_ok()
        };
        path.parent().is_some_and(|folder| self.needed_in.contains(folder))
            && self.ready.iter().position(is_moved).map(|used| self.ready.remove(used)).is_some()
    }
}
