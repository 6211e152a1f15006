//! How the working tree differs from the index.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::command::path;
use crate::{Git, Result, Running};

/// Paths are from the top of the repository.
#[derive(Default)]
pub struct Status {
    /// Changed, deleted and untracked files, each with its entry in the index.
    pub changed: BTreeMap<PathBuf, Option<String>>,
    /// Files, and folders that are ignored whole.
    pub ignored: Vec<PathBuf>,
    /// Other repositories in the tree that are no submodules.
    pub nested: Vec<PathBuf>,
}

impl Git {
    pub fn status(&self) -> Result<Status> {
        Status::from_git(self.begin_status(&[])?)
    }

    /// Of all files, or else of those at and below `paths`.
    pub fn begin_status(&self, paths: &[&Path]) -> Result<Running> {
        let options = ["--untracked-files=all", "--ignored=matching", "--ignore-submodules=all", "--no-renames", "--"];
        let paths: Vec<&OsStr> = paths.iter().map(|path| path.as_os_str()).collect();
        let git = self.clone().with("GIT_LITERAL_PATHSPECS", "1");
        git.begin(&[&["status", "--porcelain=v2", "-z"][..], &options].concat(), &paths, Vec::new())
    }
}

impl Status {
    /// Waits for what [`Git::begin_status`] began.
    pub fn from_git(mut git: Running) -> Result<Self> {
        let output = git.end()?;
        let mut status = Status::default();
        for line in output.split(|&byte| byte == 0) {
            let fields = |count| line.splitn(count, |&byte| byte == b' ').collect::<Vec<_>>();
            match line {
                [b'!', _, name @ ..] => status.ignored.push(path(name.strip_suffix(b"/").unwrap_or(name))),
                [b'?', _, name @ .., b'/'] => status.nested.push(path(name)),
                [b'?', _, name @ ..] => drop(status.changed.insert(path(name), None)),
                [b'u', ..] => status.changed.extend(fields(11).get(10).map(|name| (path(name), None))),
                [b'1', _, _, change, ..] if *change != b'.' => {
                    let [.., mode, _, _, object, name] = fields(9)[..] else { continue };
                    let entry = String::from_utf8_lossy(&[mode, b" ", object, b" 0"].concat()).into_owned();
                    status.changed.insert(path(name), (*change != b'A').then_some(entry));
                }
                _ => {}
            }
        }
        Ok(status)
    }
}
