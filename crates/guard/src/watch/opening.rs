//! Opens a followed file for the program that asked. Left to the kernel, the open would come after the policy's last
//! look, and would empty a save that came in between.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::sync::LazyLock;

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use super::exclusion::Exclusion;
use super::listener::Reply;
use crate::{Opening, Policy, Program, Save, is_open_for_writing, outwait_writers};

/// The arguments of an open.
#[derive(Clone, Copy)]
pub(super) struct How {
    pub(super) flags: OFlags,
    pub(super) mode: Mode,
}

impl How {
    pub(super) fn opening(self) -> Opening {
        let has = |flag| self.flags.contains(flag);
        Opening {
            reads: has(OFlags::RDWR),
            empties: has(OFlags::TRUNC),
            appends: has(OFlags::APPEND),
            follows_link: !has(OFlags::NOFOLLOW),
        }
    }

    /// Opens another file than the one that was asked for, or one that was made for the program.
    pub(super) fn give(self, path: &Path) -> Reply {
        let how = Self { flags: self.flags.difference(OFlags::EXCL), ..self };
        let closes_on_exec = self.flags.contains(OFlags::CLOEXEC);
        how.open(path, self.flags & OFlags::TRUNC).map_or_else(Reply::Fail, |file| Reply::Give { file, closes_on_exec })
    }

    fn open(self, path: &Path, more: OFlags) -> Result<File, Errno> {
        let flags = self.flags.difference(OFlags::TRUNC | OFlags::CREATE) | OFlags::CLOEXEC | OFlags::NOFOLLOW;
        rustix::fs::open(path, flags | more, self.mode).map(File::from)
    }
}

/// A file that is ready to be given to the program.
pub(super) struct Opened {
    pub(super) file: File,
    pub(super) exclusion: Option<Exclusion>,
    /// Some other program keeps it open for writing, as with a log or a database.
    pub(super) is_shared: bool,
}

/// Opens what exists, and leaves it whole.
pub(super) fn reopen(path: &Path, how: How) -> Result<Opened, Errno> {
    let (is_guarded, is_shared) = look_at(path).map_or((false, false), |mut file| {
        let mut start = [0; 512];
        // No editor saves a database.
        let is_text = file.read(&mut start).is_ok_and(|length| !start[..length].contains(&0));
        let is_shared = if is_text { !outwait_writers(&file) } else { is_open_for_writing(&file) };
        (is_text && !is_shared, is_shared)
    });
    let file = how.open(path, OFlags::empty())?;
    Ok(Opened { exclusion: is_guarded.then(|| Exclusion::begin(&file)).flatten(), file, is_shared })
}

impl Opened {
    /// Empties the file if that was asked for. Fails if it is no longer what the policy judged.
    pub(super) fn confirm(self, path: &Path, how: How, policy: &mut dyn Policy) -> Result<Self, Errno> {
        if !self.is_shared && !policy.is_unchanged(path) {
            drop(self);
            return Err(give_way(path, policy));
        }
        if how.flags.contains(OFlags::TRUNC) {
            rustix::fs::ftruncate(&self.file, 0)?;
        }
        Ok(self)
    }
}

/// Makes a file that was absent. `None` leaves that to the kernel.
pub(super) fn create(
    path: &Path,
    how: How,
    program: Program,
    policy: &mut dyn Policy,
) -> Option<Result<Opened, Errno>> {
    static OWN_MASK: LazyLock<Option<String>> = LazyLock::new(|| mask(Program(std::process::id())));
    if how.flags.contains(OFlags::EXCL) || OWN_MASK.is_none() || mask(program) != *OWN_MASK {
        return None;
    }
    match how.open(path, OFlags::CREATE | OFlags::EXCL) {
        Err(Errno::EXIST) => (!policy.is_unchanged(path)).then(|| Err(give_way(path, policy))),
        made => Some(made.map(|file| Opened { file, exclusion: None, is_shared: false })),
    }
}

fn give_way(path: &Path, policy: &mut dyn Policy) -> Errno {
    let _ = look_at(path).as_ref().map(outwait_writers);
    policy.overtaken(path, Save::Alongside);
    Errno::ACCESS
}

fn mask(program: Program) -> Option<String> {
    let status = fs::read(program.file("status")).ok()?;
    String::from_utf8_lossy(&status).lines().find(|line| line.starts_with("Umask:")).map(str::to_owned)
}

/// Opens a file to read. It waits for the end of a lease, and never on a pipe.
pub(super) fn look_at(path: &Path) -> Option<File> {
    let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    loop {
        match rustix::fs::open(path, flags, Mode::empty()) {
            Err(Errno::AGAIN) => std::thread::sleep(std::time::Duration::from_micros(50)),
            opened => return opened.ok().map(File::from),
        }
    }
}
