//! Files that were replaced or removed stay open for a moment, on a thread of their own.
//!
//! An editor may have found such a file by its name, and been stalled before it could open it. Nothing shows that until
//! its save lands there, and then the save is put under the name. The last close also frees the blocks, which takes
//! milliseconds where the file system tells the disk of each.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use bailiwick_guard::is_open_for_writing;

use crate::disk::{self, Version, open_directly};

const WATCHED_FOR: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_millis(10);
/// Descriptors are few.
const MOST: usize = 32;

struct Displaced {
    held: File,
    version: Version,
    name: PathBuf,
    since: Instant,
}

/// `None` while no thread looks after them.
static WATCHED: Mutex<Option<VecDeque<Displaced>>> = Mutex::new(None);

/// Removes `aside`, which was at `name` as `version`.
pub(crate) fn discard(aside: &Path, version: Version, name: &Path) -> io::Result<()> {
    let held = open_directly(aside).ok();
    // A network file system would give an open file another name, and keep it.
    let held = held.filter(|held| held.metadata().is_ok_and(|found| found.nlink() == 1) && is_local(held));
    fs::remove_file(aside)?;
    let Some(held) = held else { return Ok(()) };
    let mut watched = watched();
    if watched.is_none() && std::thread::Builder::new().name("displaced".into()).spawn(watch).is_err() {
        return Ok(());
    }
    let files = watched.get_or_insert_default();
    files.push_back(Displaced { held, version, name: name.to_owned(), since: Instant::now() });
    let oldest = (files.len() > MOST).then(|| files.pop_front());
    drop(watched);
    oldest.flatten().inspect(|file| drop(file.settle()));
    Ok(())
}

fn is_local(file: &File) -> bool {
    const NFS: i128 = 0x6969;
    const FUSE: i128 = 0x6573_5546;
    rustix::fs::fstatfs(file).is_ok_and(|system| ![NFS, FUSE].contains(&system.f_type.into()))
}

fn watched() -> MutexGuard<'static, Option<VecDeque<Displaced>>> {
    WATCHED.lock().unwrap_or_else(PoisonError::into_inner)
}

fn watch() {
    loop {
        std::thread::sleep(PAUSE);
        let mut watched = watched();
        let is_due = |file: &Displaced| {
            (file.was_written() || file.since.elapsed() >= WATCHED_FOR) && !is_open_for_writing(&file.held)
        };
        let (due, rest): (VecDeque<_>, VecDeque<_>) = watched.take().into_iter().flatten().partition(is_due);
        let is_last = rest.is_empty();
        *watched = (!is_last).then_some(rest);
        drop(watched);
        due.iter().for_each(|file| drop(file.settle()));
        if is_last {
            return;
        }
    }
}

impl Displaced {
    fn was_written(&self) -> bool {
        self.held.metadata().is_ok_and(|now| Version::of(&now) != self.version)
    }

    /// The ledger takes the save for any other that comes after the agent's change.
    fn settle(&self) -> io::Result<()> {
        let Some(folder) = self.name.parent().filter(|_| self.was_written()) else { return Ok(()) };
        fs::create_dir_all(folder)?;
        let mut copy = tempfile::Builder::new().prefix(".bailiwick-").suffix(".tmp").tempfile_in(folder)?;
        io::copy(&mut &self.held, &mut copy).and_then(|_| copy.flush())?;
        disk::copy_attributes(&self.name, copy.as_file());
        let about = self.held.metadata()?;
        let _ = std::os::unix::fs::fchown(copy.as_file(), Some(about.uid()), Some(about.gid()));
        copy.as_file().set_permissions(about.permissions())?;
        bailiwick_guard::write_out(copy.as_file())?;
        Ok(copy.persist(&self.name).map(drop)?)
    }
}
