//! Turns a path as a program wrote it into the real path that the kernel will reach for that program.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::fs::FileType;
use rustix::io::Errno;

use super::recent::Recent;
use crate::mounts::behind;
use crate::{Entry, Kind, Mount, Program};

const MOST_LINKS: usize = 40;

pub(super) enum Place {
    Present(Entry),
    /// Its folder exists.
    Absent(PathBuf),
    /// A pipe, a socket or a deleted file, reached through a descriptor.
    Nameless,
}

/// How one program sees the file system.
pub(super) struct Resolver<'a> {
    pub(super) program: Program,
    pub(super) root: Cow<'a, Path>,
    pub(super) mounts: &'a [Mount],
    pub(super) recent: &'a Recent,
    pub(super) ignores_case: bool,
}

impl Resolver<'_> {
    /// What a descriptor, or `AT_FDCWD`, refers to.
    pub(super) fn descriptor(&self, descriptor: i32) -> Result<Place, Errno> {
        let target = self.descriptor_path(descriptor)?;
        if is_nameless(&target) { Ok(Place::Nameless) } else { self.look(&target) }
    }

    pub(super) fn descriptor_path(&self, descriptor: i32) -> Result<PathBuf, Errno> {
        self.recent.target(self.program, descriptor).map_err(|errno| match errno {
            Errno::NOENT => Errno::BADF,
            Errno::ACCESS => Errno::PERM,
            other => other,
        })
    }

    /// An error is the one that the kernel would give.
    pub(super) fn resolve(&self, folder: i32, path: &[u8], follow_last: bool) -> Result<Place, Errno> {
        let mut current = match path.first() {
            None => return Err(Errno::NOENT),
            Some(b'/') => self.root.to_path_buf(),
            Some(_) => Some(self.descriptor_path(folder)?).filter(|base| base.is_absolute()).ok_or(Errno::NOTDIR)?,
        };
        if let Some(place) = (!self.ignores_case).then(|| self.direct(&current, path, follow_last)).flatten() {
            return Ok(place);
        }
        let mut rest: Vec<OsString> = names_reversed(path).collect();
        let mut links = 0;
        while let Some(name) = rest.pop() {
            if !self.step(&mut current, &name) {
                continue;
            }
            let entry = match self.look(&current)? {
                Place::Present(entry) => entry,
                absent => return if rest.is_empty() { Ok(absent) } else { Err(Errno::NOENT) },
            };
            if rest.is_empty() && !(follow_last && entry.kind == Kind::Symlink) {
                return Ok(Place::Present(entry));
            }
            match entry.kind {
                Kind::Folder => continue,
                Kind::Symlink if links < MOST_LINKS => links += 1,
                Kind::Symlink => return Err(Errno::LOOP),
                _ => return Err(Errno::NOTDIR),
            }
            let target = fs::read_link(&entry.path).map_err(errno)?;
            // The links of a process give their targets as this process sees them.
            let of_process = current.starts_with("/proc") && current.components().count() > 3;
            if of_process && is_nameless(&target) {
                return if rest.is_empty() { Ok(Place::Nameless) } else { Err(Errno::NOENT) };
            }
            current.pop();
            if target.is_absolute() {
                current = if of_process { "/".into() } else { self.root.to_path_buf() };
            }
            rest.extend(names_reversed(target.as_os_str().as_bytes()));
        }
        self.look(&current)
    }

    fn look(&self, path: &Path) -> Result<Place, Errno> {
        let path = behind(self.mounts, path);
        look(if self.ignores_case { bailiwick_paths::respell(&path) } else { path.into_owned() })
    }

    /// The usual case, with no link or `..` on the way, in one look however deep the path is.
    fn direct(&self, base: &Path, path: &[u8], follow_last: bool) -> Option<Place> {
        let base = base.as_os_str().as_bytes();
        let mut full = Vec::with_capacity(base.len() + path.len() + 1);
        full.extend(base.strip_suffix(b"/").unwrap_or(base));
        let mut folder_end = None;
        for name in path.split(|&byte| byte == b'/').filter(|name| !matches!(*name, b"" | b".")) {
            folder_end = Some((name != b"..").then_some(full.len())?);
            full.push(b'/');
            full.extend(name);
        }
        if let Cow::Owned(real) = behind(self.mounts, OsStr::from_bytes(&full).as_ref()) {
            full = real.into_os_string().into_vec();
            folder_end = folder_end.and(full.iter().rposition(|&byte| byte == b'/'));
        }
        let (folder, name) = full.split_at(folder_end?);
        let found = self.recent.look_in(OsStr::from_bytes(folder), OsStr::from_bytes(&name[1..]))?;
        let path = OsString::from_vec(full).into();
        let (kind, links) = match found {
            Ok(found) => (FileType::from_raw_mode(found.st_mode), found.st_nlink as _),
            Err(errno) => return (errno == Errno::NOENT).then_some(Place::Absent(path)),
        };
        match kind {
            FileType::RegularFile => Some(Place::Present(Entry { path, kind: Kind::File, links })),
            FileType::Symlink if follow_last => None,
            _ => look(path).ok(),
        }
    }

    /// Moves by one name. False if that needs no look at the disk.
    fn step(&self, current: &mut PathBuf, name: &OsStr) -> bool {
        match name.as_bytes() {
            b"." => return false,
            b".." => {
                if *current != *self.root {
                    current.pop();
                }
                return false;
            }
            b"self" | b"thread-self" if current == Path::new("/proc") => current.push(self.program.0.to_string()),
            _ => current.push(name),
        }
        true
    }
}

fn names_reversed(path: &[u8]) -> impl Iterator<Item = OsString> {
    path.rsplit(|&byte| byte == b'/').filter(|name| !name.is_empty()).map(|name| OsStr::from_bytes(name).to_owned())
}

fn is_nameless(target: &Path) -> bool {
    !target.is_absolute()
        || target.as_os_str().as_bytes().ends_with(b" (deleted)") && target.symlink_metadata().is_err()
}

fn look(path: PathBuf) -> Result<Place, Errno> {
    match path.symlink_metadata() {
        Ok(found) => Ok(Place::Present(Entry { path, kind: found.file_type().into(), links: found.nlink() })),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Place::Absent(path)),
        Err(error) => Err(errno(error)),
    }
}

fn errno(error: io::Error) -> Errno {
    Errno::from_io_error(&error).unwrap_or(Errno::INVAL)
}
