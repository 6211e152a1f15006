//! Showing a program one folder at the path of another, or a path as read-only, in a mount namespace of its own.

use std::borrow::Cow;
use std::ffi::{CStr, CString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use rustix::io::Errno;

use crate::{is_within, process};

/// Both are real paths of folders, as they are once the earlier mounts of a list are in place.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mount {
    pub from: PathBuf,
    pub to: PathBuf,
}

/// What becomes of one path for a command.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Remount {
    ReadOnly,
    /// Again, below a path that is read-only.
    Writable,
    /// A file that can be neither read nor written.
    Covered,
}

/// Whether this system lets a command have mounts. Only a try can tell, since some allow the namespace and forbid its use.
pub fn can_mount() -> bool {
    static CAN: OnceLock<bool> = OnceLock::new();
    *CAN.get_or_init(|| {
        let mounts = [Mount { from: "/dev".into(), to: "/dev".into() }];
        Namespace::new(&mounts, &[]).is_ok_and(|namespace| process::succeeds(move || namespace.enter().is_ok()))
    })
}

/// For a program that runs outside the guard. It starts in `folder`, as the mounts show that.
pub fn mount_for(command: &mut Command, mounts: &[Mount], folder: &Path) -> io::Result<()> {
    let (namespace, folder) = (Namespace::new(mounts, &[])?, c_path(folder)?);
    // SAFETY: both calls are async-signal-safe, and allocate nothing.
    unsafe { command.pre_exec(move || Ok(namespace.enter().and_then(|()| rustix::process::chdir(&*folder))?)) };
    Ok(())
}

/// Where a path that a program under `mounts` names lies for everyone else.
pub(crate) fn behind<'a>(mounts: &[Mount], path: &'a Path) -> Cow<'a, Path> {
    mounts.iter().rev().fold(path.into(), |path, Mount { from, to }| match is_within(&path, to) {
        true => {
            let rest = &path.as_os_str().as_bytes()[to.as_os_str().len()..];
            PathBuf::from(std::ffi::OsStr::from_bytes(&[from.as_os_str().as_bytes(), rest].concat())).into()
        }
        false => path,
    })
}

/// A list of mounts in the form that system calls take.
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(crate) struct Namespace {
    mounts: Vec<[CString; 2]>,
    remounts: Vec<(CString, Remount)>,
    /// What makes a new user namespace keep this process's user and group.
    identity: [(&'static CStr, String); 3],
}

impl Namespace {
    pub(crate) fn new(mounts: &[Mount], remounts: &[(PathBuf, Remount)]) -> io::Result<Self> {
        let (user, group) = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
        Ok(Self {
            mounts: mounts.iter().map(|it| Ok([c_path(&it.from)?, c_path(&it.to)?])).collect::<io::Result<_>>()?,
            remounts: remounts.iter().map(|(path, how)| Ok((c_path(path)?, *how))).collect::<io::Result<_>>()?,
            identity: [
                (c"/proc/self/setgroups", "deny".into()),
                (c"/proc/self/uid_map", format!("{user} {user} 1")),
                (c"/proc/self/gid_map", format!("{group} {group} 1")),
            ],
        })
    }

    /// Allocates nothing. With no mounts it does nothing.
    #[cfg(target_os = "linux")]
    pub(crate) fn enter(&self) -> Result<(), Errno> {
        use rustix::fs::{Mode, OFlags};
        use rustix::mount::{MountPropagationFlags as Propagation, mount_bind_recursive, mount_change};
        use rustix::thread::{UnshareFlags, unshare_unsafe};

        if self.mounts.is_empty() && self.remounts.is_empty() {
            return Ok(());
        }
        // SAFETY: the table of descriptors is not among what is unshared.
        if unsafe { unshare_unsafe(UnshareFlags::NEWNS) }.is_err() {
            // SAFETY: as above.
            unsafe { unshare_unsafe(UnshareFlags::NEWUSER | UnshareFlags::NEWNS) }?;
            for (file, text) in &self.identity {
                let file = rustix::fs::open(*file, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?;
                rustix::io::write(file, text.as_bytes())?;
            }
        }
        mount_change(c"/", Propagation::DOWNSTREAM | Propagation::REC)?;
        self.mounts.iter().try_for_each(|[from, to]| mount_bind_recursive(from.as_c_str(), to.as_c_str()))?;
        self.remounts.iter().try_for_each(|(path, how)| match remount(path, *how) {
            // Someone has removed it meanwhile.
            Err(Errno::NOENT | Errno::NOTDIR) => Ok(()),
            // It was read-only before this namespace was made.
            Err(Errno::PERM) if *how == Remount::Writable => Ok(()),
            done => done,
        })
    }

    #[cfg(not(target_os = "linux"))]
    pub(crate) fn enter(&self) -> Result<(), Errno> {
        if self.mounts.is_empty() { Ok(()) } else { Err(Errno::NOSYS) }
    }
}

/// Unlike `mount`, `mount_setattr` leaves the other flags alone, which a user namespace may not change.
#[cfg(target_os = "linux")]
fn remount(path: &CStr, how: Remount) -> Result<(), Errno> {
    let (source, attr_set, attr_clr) = match how {
        Remount::ReadOnly => (path, libc::MOUNT_ATTR_RDONLY, 0),
        Remount::Writable => (path, 0, libc::MOUNT_ATTR_RDONLY),
        // Not even root can open a device on such a mount.
        Remount::Covered => (c"/dev/null", libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NODEV, 0),
    };
    rustix::mount::mount_bind_recursive(source, path)?;
    let change = libc::mount_attr { attr_set, attr_clr, propagation: 0, userns_fd: 0 };
    let (call, size) = (libc::SYS_mount_setattr, size_of_val(&change));
    // SAFETY: the call only reads the string and the structure.
    match unsafe { libc::syscall(call, libc::AT_FDCWD, path.as_ptr(), libc::AT_RECURSIVE, &raw const change, size) } {
        0 => Ok(()),
        _ => Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::INVAL)),
    }
}

fn c_path(path: &Path) -> io::Result<CString> {
    Ok(CString::new(path.as_os_str().as_bytes())?)
}
