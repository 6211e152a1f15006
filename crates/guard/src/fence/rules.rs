//! Where no watch can judge each write, the fence itself is made as narrow as the scope.

use std::path::{Path, PathBuf};

use bailiwick_paths::PathSet;

/// Every path in it is real and absolute.
#[derive(Debug, Clone, Default)]
pub struct Rules {
    /// Each [`PathSet`] is relative to it.
    pub root: PathBuf,
    /// Nothing in these can be written unless a rule opens it, even if they lie in a temporary folder.
    pub enclosed: Vec<PathBuf>,
    /// The last that fits a path decides.
    pub list: Vec<Rule>,
    /// Folders that must not be moved, since something closed would go along. Landlock and mounts need no telling.
    pub pinned: Vec<PathBuf>,
    /// The Unix sockets that may be reached, and folders of such.
    pub sockets: Vec<PathBuf>,
    /// The ports of other machines that may be reached without the proxy. `None` for all. Only Seatbelt keeps this.
    pub ports: Option<Vec<u16>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Rule {
    /// A file, or a folder and all below it. Landlock needs it to exist, and lets a file be written but not replaced.
    Open(PathBuf),
    /// Landlock can only allow, so on Linux this is a read-only mount.
    Close(PathBuf),
    /// This and the next two are only for [exact](Rules::ARE_EXACT) rules.
    OpenMatching(PathSet),
    CloseMatching(PathSet),
    /// Empty folders may be made there.
    OpenForFolders(PathSet),
}

impl Rules {
    /// Whether this system's kernel takes patterns, and paths that do not exist yet.
    pub const ARE_EXACT: bool = cfg!(not(target_os = "linux"));

    /// Whether [`Rule::Close`] can be used. The first call may cost the start of a process.
    pub fn can_close() -> bool {
        Self::ARE_EXACT || crate::can_mount()
    }

    pub(super) fn open_paths(&self) -> impl Iterator<Item = &Path> {
        self.list.iter().filter_map(|rule| if let Rule::Open(path) = rule { Some(path.as_path()) } else { None })
    }
}
