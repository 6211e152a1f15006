//! Saving a file's content outside the ledger. A small file becomes a blob. A large one is cloned where the file system
//! can, and otherwise copied as it is, since hashing and compressing it would hold the command for much longer.

use std::collections::HashSet;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use bailiwick_ledger::State;
use bailiwick_store::{Hash, create_private_dir, now_ms};

use crate::base::outcome::Refusal;
use crate::run::policy::writing::Stamp;
use crate::workspace::Workspace;

pub const LARGEST_BLOB: u64 = 16 << 20;
const BYTES_A_COMMAND: u64 = 1 << 30;
/// What saving even an empty file counts for.
const LEAST_BYTES: u64 = 8 << 10;
/// A copy is made before the row that refers to it.
const SETTLED_MS: i64 = 60_000;

pub enum Copied {
    /// The hash of a large file is only the name of its copy.
    As(State),
    TooLarge,
    /// It is gone, or is no file.
    Nothing,
}

/// How much one command may still copy. Clones cost nothing.
pub struct Allowance(u64);

impl Default for Allowance {
    fn default() -> Self {
        Self(BYTES_A_COMMAND)
    }
}

impl Allowance {
    /// False, and nothing is taken, if less than that is left.
    pub fn take(&mut self, size: u64) -> bool {
        self.0.checked_sub(size.max(LEAST_BYTES)).map(|left| self.0 = left).is_some()
    }

    pub fn copy(&mut self, workspace: &Workspace, path: &Path) -> Result<Copied, Refusal> {
        let (Ok(found), Some(stamp)) = (path.symlink_metadata(), Stamp::of(path)) else { return Ok(Copied::Nothing) };
        if found.len() <= LARGEST_BLOB {
            return if self.take(found.len()) { as_blob(workspace, path) } else { Ok(Copied::TooLarge) };
        }
        let hash = Hash::of(format!("{stamp} {path:?}").as_bytes());
        let state = State { hash, mode: found.mode(), size: found.len() };
        let is_made = place_of(workspace, &state).is_some() || self.copy_whole(workspace, path, &state).is_ok();
        Ok(if is_made { Copied::As(state) } else { Copied::TooLarge })
    }

    fn copy_whole(&mut self, workspace: &Workspace, path: &Path, state: &State) -> io::Result<()> {
        let folder = folder(workspace);
        create_private_dir(&folder).map_err(io::Error::other)?;
        let drafts = tempfile::tempdir_in(&folder)?;
        let draft = drafts.path().join("draft");
        if reflink_copy::reflink(path, &draft).is_err() {
            let disk = rustix::fs::statvfs(&folder)?;
            // A backup must not be what fills the disk.
            if state.size > disk.f_bavail.saturating_mul(disk.f_frsize) / 4 || !self.take(state.size) {
                return Err(io::ErrorKind::StorageFull.into());
            }
            fs::copy(path, &draft)?;
        }
        fs::rename(draft, folder.join(state.hash.to_string()))
    }
}

pub fn as_blob(workspace: &Workspace, path: &Path) -> Result<Copied, Refusal> {
    Ok(workspace.ledger().snapshot_anywhere(workspace.shown(path))?.map_or(Copied::Nothing, Copied::As))
}

/// The ledger needs a blob. So a large file's copy is hashed and compressed after all, now that the file has changed.
pub fn as_recordable(workspace: &Workspace, saved: State) -> Option<State> {
    let Some(copy) = place_of(workspace, &saved) else { return Some(saved) };
    workspace.ledger().snapshot_anywhere(&copy).ok()?
}

/// Where the copy of a large file lies. `None` for a blob.
pub fn place_of(workspace: &Workspace, state: &State) -> Option<PathBuf> {
    (state.size > LARGEST_BLOB).then(|| folder(workspace).join(state.hash.to_string())).filter(|copy| copy.exists())
}

/// A file that can take the place of `path`, in a folder that goes when it is dropped.
pub fn draft_beside(
    path: &Path,
    state: State,
    write: impl FnOnce(&Path) -> io::Result<()>,
) -> io::Result<(tempfile::TempDir, PathBuf)> {
    let parent = path.parent().unwrap_or(path);
    fs::create_dir_all(parent)?;
    let drafts = tempfile::Builder::new().prefix(".bailiwick-").tempdir_in(parent)?;
    let draft = drafts.path().join("draft.tmp");
    write(&draft)?;
    if !state.is_link() {
        fs::set_permissions(&draft, Permissions::from_mode(state.mode))?;
    }
    Ok((drafts, draft))
}

pub fn exist(workspace: &Workspace) -> bool {
    folder(workspace).exists()
}

/// Removes the copies that are not `wanted`, and what a crash left half made.
pub fn drop_others(workspace: &Workspace, wanted: &HashSet<Hash>) {
    for entry in fs::read_dir(folder(workspace)).into_iter().flatten().flatten() {
        let is_wanted = entry.file_name().to_str().and_then(Hash::from_hex).is_some_and(|hash| wanted.contains(&hash));
        let is_settled = Stamp::of(&entry.path()).is_some_and(|stamp| stamp.changed_ms() < now_ms() - SETTLED_MS);
        if !is_wanted && is_settled {
            let _ = fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path()));
        }
    }
}

fn folder(workspace: &Workspace) -> PathBuf {
    workspace.store.dir().join("copies")
}
