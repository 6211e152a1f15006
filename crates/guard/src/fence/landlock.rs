//! The fence on Linux.

use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::{fs, io, ptr};

use landlock::{ABI, AccessFs, BitFlags, PathBeneath, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr};
use rustix::fs::{Mode, OFlags};

use super::{Fence, Spares};
use crate::Spec;

pub(crate) fn probe() -> Result<String, String> {
    const ASK_VERSION: u32 = 1;
    // SAFETY: with this flag the call reads no memory and only reports a number.
    match unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, ptr::null::<u8>(), 0usize, ASK_VERSION) } {
        ..=0 => Err("this kernel has no Landlock, or it is turned off".into()),
        1 => Err("this kernel's Landlock would forbid every move between folders; Linux 5.19 mends that".into()),
        version => Ok(format!("Landlock ABI {version}")),
    }
}

/// Builds the rule set that the command's process will put on itself. There are `spares` if it is watched.
pub(crate) fn prepare(fence: &Fence, spares: Option<&Spares>, _spec: &mut Spec) -> io::Result<Option<OwnedFd>> {
    let hidden = fence.hidden_by_kernel();
    let (write, devices) = (AccessFs::from_write(ABI::V3), AccessFs::MakeBlock | AccessFs::MakeChar);
    let handled = if hidden.is_empty() { write } else { write | AccessFs::ReadFile };
    let mut rules = Ruleset::default().handle_access(handled).and_then(Ruleset::create).map_err(io::Error::other)?;
    for path in fence.writable.iter().map(PathBuf::as_path).chain(spares.into_iter().flat_map(Spares::paths)) {
        grant(&mut rules, path, handled & !devices)?;
    }
    if spares.is_some() {
        for path in &fence.watched {
            grant(&mut rules, path, write & !devices)?;
        }
        // For a spare folder that a program is done with.
        fence.home.iter().try_for_each(|home| grant(&mut rules, home, AccessFs::RemoveDir.into()))?;
        // Only the watch can tell a process's own settings from the kernel's.
        grant(&mut rules, Path::new("/proc"), AccessFs::WriteFile | AccessFs::Truncate)?;
    }
    for path in all_but(&hidden).iter().chain(fence.shown.iter().filter(|_| !hidden.is_empty())) {
        grant(&mut rules, path, AccessFs::ReadFile.into())?;
    }
    Option::<OwnedFd>::from(rules).map(Some).ok_or_else(|| io::Error::other("Landlock accepted no rules"))
}

/// Landlock can only allow. To hide a path, allow its siblings and those of every folder above it.
fn all_but(hidden: &[&PathBuf]) -> Vec<PathBuf> {
    let above = super::folders_above(hidden);
    above
        .iter()
        .flat_map(fs::read_dir)
        .flatten()
        .flatten()
        .filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()))
        .map(|entry| entry.path())
        .filter(|path| !above.contains(path.as_path()) && !hidden.iter().any(|hidden| path.starts_with(hidden)))
        .collect()
}

/// Rights that make no sense for a plain file are dropped by the crate's best-effort mode.
fn grant(rules: &mut RulesetCreated, path: &Path, access: BitFlags<AccessFs>) -> io::Result<()> {
    if let Ok(place) = rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC | OFlags::NOFOLLOW, Mode::empty()) {
        rules.add_rule(PathBeneath::new(place, access)).map_err(io::Error::other)?;
    }
    Ok(())
}
