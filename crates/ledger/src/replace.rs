//! The one way to replace, create or remove a file that the person may be saving at the same moment.
//!
//! An editor takes no lease, so no look beforehand can be late enough. The file is exchanged with its replacement, and
//! what came out is looked at afterwards. If that is not what was expected, it goes back.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use bailiwick_guard::{is_open_for_writing, outwait_writers};
use bailiwick_store::Hash;
use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

use crate::disk::{self, SMALL_BYTES, Staged, Version, open_directly};
use crate::{Error, Result, State, displaced};

/// A path that was just seen to hold what its changer expects. Each change fails with [`Error::Stale`], and leaves the
/// file as it is, if someone has saved it since.
pub(crate) struct Target<'a> {
    root: &'a Path,
    path: &'a Path,
    pub file: PathBuf,
    found: Option<(Version, State)>,
}

impl<'a> Target<'a> {
    /// `expected` is `None` for a file that must be absent.
    pub fn holding(root: &'a Path, path: &'a Path, expected: Option<Hash>) -> Result<Self> {
        let file = root.join(path);
        if expected.is_some() && open_directly(&file).is_ok_and(|held| !outwait_writers(&held)) {
            return Err(Error::Open { path: path.to_owned() });
        }
        let (version, state) = (Version::at(&file), disk::look(root, path, None)?);
        let target = Self { root, path, file, found: version.zip(state) };
        if target.state().map(|state| state.hash) == expected { Ok(target) } else { Err(target.stale()) }
    }

    /// Like [`Target::holding`], where the mode counts too.
    pub fn in_state(root: &'a Path, path: &'a Path, expected: Option<State>) -> Result<Self> {
        let target = Self::holding(root, path, expected.map(|state| state.hash))?;
        if target.state() == expected { Ok(target) } else { Err(target.stale()) }
    }

    fn state(&self) -> Option<State> {
        self.found.map(|(_, state)| state)
    }

    pub fn stale(&self) -> Error {
        Error::Stale { path: self.path.to_owned() }
    }

    pub fn failed(&self, cause: io::Error) -> Error {
        Error::at(self.path)(cause)
    }

    /// Whether `held` is still the file that was seen.
    pub fn is(&self, held: &File) -> bool {
        held.metadata().is_ok_and(|now| self.found.is_some_and(|(version, _)| version == Version::of(&now)))
    }

    /// Moves the file `new` here. After a failure it is still where it was.
    pub fn replace_by(&self, new: &Path) -> Result<()> {
        let ours = Version::at(new);
        if let Ok(content) = open_directly(new) {
            bailiwick_guard::write_out(&content).map_err(|cause| self.failed(cause))?;
        }
        let Some((version, _)) = self.found else { return self.create(new) };
        match exchange(new, &self.file) {
            Ok(()) if self.was_displaced_to(new) => displaced::discard(new, version, &self.file),
            Ok(()) => {
                give_way(new, &self.file, ours);
                return Err(self.stale());
            }
            Err(Errno::NOENT) => return Err(self.stale()),
            Err(errno) if is_unknown_flag(errno) && Version::at(&self.file) != Some(version) => {
                return Err(self.stale());
            }
            Err(errno) if is_unknown_flag(errno) => fs::rename(new, &self.file),
            Err(errno) => Err(errno.into()),
        }
        .map_err(|cause| self.failed(cause))
    }

    pub fn remove(&self) -> Result<()> {
        let Some((version, _)) = self.found else { return Ok(()) };
        let aside = disk::temp_beside(self.root, self.path);
        match self.move_to(&aside) {
            // A new name may need room, and a removal is how room is made.
            Err(Error::Io { cause, .. }) if cause.kind() == ErrorKind::StorageFull => {
                displaced::discard(&self.file, version, &self.file)
            }
            moved => moved.map(|()| displaced::discard(&aside, version, &self.file))?,
        }
        .map_err(|cause| self.failed(cause))
    }

    /// Moves the file to a temporary name.
    pub fn move_to(&self, aside: &Path) -> Result<()> {
        match fs::rename(&self.file, aside) {
            Ok(()) if self.was_displaced_to(aside) => Ok(()),
            Ok(()) => {
                move_back(aside, &self.file);
                Err(self.stale())
            }
            Err(cause) if cause.kind() == ErrorKind::NotFound => Err(self.stale()),
            Err(cause) => Err(self.failed(cause)),
        }
    }

    fn create(&self, new: &Path) -> Result<()> {
        // An empty folder may stand in its place.
        let _ = fs::remove_dir(&self.file);
        if let Some(parent) = self.file.parent().filter(|&parent| Some(parent) != new.parent()) {
            fs::create_dir_all(parent).map_err(|cause| self.failed(cause))?;
        }
        move_to_vacant(new, &self.file)
            .map_err(|cause| if cause.kind() == ErrorKind::AlreadyExists { self.stale() } else { self.failed(cause) })
    }

    /// Whether `aside` is the file that was seen, and nobody is writing it. A clock may be too coarse to show a quick
    /// save, but a large file cannot be saved that quickly.
    fn was_displaced_to(&self, aside: &Path) -> bool {
        let Some((version, state)) = self.found else { return false };
        let held = open_directly(aside).ok();
        !held.as_ref().is_some_and(is_open_for_writing)
            && Version::at(aside) == Some(version)
            && held.is_none_or(|held| state.size > SMALL_BYTES || Hash::of_reader(&held).ok() == Some(state.hash))
    }
}

/// Puts a displaced save back, even one that is still being written. A second save, made onto `ours` meanwhile, is newer.
fn give_way(aside: &Path, file: &Path, ours: Option<Version>) {
    if exchange(aside, file).is_ok() && Version::at(aside) != ours {
        let _ = exchange(aside, file);
    }
}

/// Whatever has taken the name meanwhile is newer, and stays.
pub(crate) fn move_back(aside: &Path, file: &Path) {
    if move_to_vacant(aside, file).is_err_and(|cause| cause.kind() == ErrorKind::AlreadyExists) {
        let _ = fs::remove_file(aside);
    }
}

/// In this order, the last that a watcher hears of `file` is that it has arrived, and not that it has left.
fn exchange(aside: &Path, file: &Path) -> rustix::io::Result<()> {
    renameat_with(CWD, file, CWD, aside, RenameFlags::EXCHANGE)
}

fn move_to_vacant(from: &Path, to: &Path) -> io::Result<()> {
    match renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
        Err(errno) if is_unknown_flag(errno) => match fs::hard_link(from, to) {
            Ok(()) => fs::remove_file(from),
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => Err(cause),
            Err(_) => fs::rename(from, to),
        },
        moved => Ok(moved?),
    }
}

fn is_unknown_flag(errno: Errno) -> bool {
    matches!(errno, Errno::INVAL | Errno::NOTSUP | Errno::NOSYS)
}

/// Gives `file`, which may lie anywhere, new content or none, and records nothing. Without a `mode` it keeps
/// its own, or gets the usual one.
///
/// Fails with [`Error::Stale`] unless its content is `expected` (`None`: absent).
pub fn replace_file(file: &Path, expected: Option<Hash>, content: Option<&[u8]>, mode: Option<u32>) -> Result<()> {
    let folder = file.parent().unwrap_or(file);
    // No lease keeps others off the temporary name here.
    let lock = fs::create_dir_all(folder).and_then(|()| File::open(folder)).map_err(Error::at(folder))?;
    let _ = lock.lock();
    let replace = || {
        let target = Target::holding(Path::new("/"), file, expected)?;
        let Some(content) = content else { return target.remove() };
        Staged::new(Path::new("/"), file, mode.or(target.state().map(|state| state.mode)), content)?.replace(&target)
    };
    let replaced = replace();
    // A forked child may share the descriptor.
    let _ = lock.unlock();
    replaced
}

impl Staged {
    pub fn replace(&self, target: &Target) -> Result<()> {
        if !self.in_place {
            return target.replace_by(&self.temp);
        }
        let file = File::options().write(true).open(&target.file).map_err(|cause| target.failed(cause))?;
        // From here a save in place waits for this write, and one by rename takes the name away from it.
        bailiwick_guard::keep_others_out(&file);
        if !target.is(&file) {
            return Err(target.stale());
        }
        self.overwrite(&file).and_then(|()| file.sync_data()).map_err(|cause| target.failed(cause))
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    /// Gives the file, if the editor has yet to write it.
    type Save = fn(&Path) -> Option<File>;

    const SAVES: [(&str, Save); 4] = [
        ("in place, at the same size and time", |file| {
            let time = file.metadata().unwrap().modified().unwrap();
            fs::write(file, "new\n").unwrap();
            File::open(file).unwrap().set_modified(time).map(|()| None).unwrap()
        }),
        ("by rename", |file| {
            fs::write(file.with_extension("t"), "new\n").unwrap();
            fs::rename(file.with_extension("t"), file).map(|()| None).unwrap()
        }),
        ("by removing and creating", |file| {
            fs::remove_file(file).and_then(|()| fs::write(file, "new\n")).map(|()| None).unwrap()
        }),
        ("opened, and written only later", |file| Some(File::options().write(true).open(file).unwrap())),
    ];

    #[test]
    fn a_save_after_the_last_look_stays() {
        for (how, save) in SAVES.into_iter().take(if cfg!(target_os = "linux") { 4 } else { 3 }) {
            for removes in [false, true] {
                let dir = tempfile::tempdir().unwrap();
                let (file, new) = (dir.path().join("a"), dir.path().join("b"));
                fs::write(&file, "old\n").and_then(|()| fs::write(&new, "agent\n")).unwrap();
                let target = Target::holding(dir.path(), Path::new("a"), Some(Hash::of(b"old\n"))).unwrap();

                let editor = save(&file);
                let changed = if removes { target.remove() } else { target.replace_by(&new) };
                editor.into_iter().for_each(|mut editor| editor.write_all(b"new\n").unwrap());

                assert!(matches!(changed, Err(Error::Stale { .. })), "{how}");
                assert_eq!([&file, &new].map(|file| fs::read_to_string(file).unwrap()), ["new\n", "agent\n"], "{how}");
                assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 2, "{how}");
            }
        }
    }

    /// A path-only descriptor stands for an editor that has found the file, and is stalled before it opens it.
    #[test]
    #[cfg(target_os = "linux")]
    fn a_save_into_the_file_that_was_displaced_is_brought_back() {
        use std::os::fd::AsRawFd;

        let dir = tempfile::tempdir().unwrap();
        let file = dir.path().join("a");
        fs::write(&file, "old\n").unwrap();
        let found = rustix::fs::open(&file, rustix::fs::OFlags::PATH, rustix::fs::Mode::empty()).unwrap();
        replace_file(&file, Some(Hash::of(b"old\n")), Some(b"agent\n"), None).unwrap();

        fs::write(format!("/proc/self/fd/{}", found.as_raw_fd()), "person\n").unwrap();

        let is_back = |_| {
            std::thread::sleep(std::time::Duration::from_millis(5));
            fs::read(&file).unwrap() == b"person\n"
        };
        assert!((0..4000).any(is_back));
    }
}
