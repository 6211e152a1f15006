//! Questions to the repository that a git command would find.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bailiwick_guard::Launch;

use super::arguments::Invocation;
use super::list_with;

pub(super) struct Repository<'a> {
    folder: &'a Path,
    options: &'a [OsString],
    variables: Vec<(&'a OsStr, &'a OsStr)>,
}

impl<'a> Repository<'a> {
    pub fn at(folder: &'a Path) -> Self {
        Self { folder, options: &[], variables: Vec::new() }
    }

    pub fn of(launch: &'a Launch, git: &'a Invocation) -> Self {
        // The others could make a question, which is asked outside the guard, write a trace or start a program.
        const PASSED: [&str; 6] = [
            "GIT_DIR",
            "GIT_CEILING_",
            "GIT_CONFIG_PARAMETERS",
            "GIT_CONFIG_COUNT",
            "GIT_CONFIG_KEY_",
            "GIT_CONFIG_VALUE_",
        ];
        let is_passed = |name: &OsStr| PASSED.iter().any(|start| name.as_bytes().starts_with(start.as_bytes()));
        let variables = launch.variables().filter(|(name, _)| is_passed(name)).collect();
        Self { folder: &launch.folder, options: &git.locating, variables }
    }

    pub fn ask(&self, question: &[&str]) -> Option<Vec<PathBuf>> {
        let options = self.options.iter().map(OsString::as_os_str);
        let question = ["-c", "core.fsmonitor=false"].iter().chain(question).map(OsStr::new);
        list_with(self.folder, &self.variables, options.chain(question))
    }

    /// The one that its worktrees share.
    pub fn git_folder(&self) -> Option<PathBuf> {
        let told = self.ask(&["rev-parse", "--absolute-git-dir"])?.pop()?;
        let own = Path::new(OsStr::from_bytes(told.as_os_str().as_bytes().strip_suffix(b"\n")?));
        Some(bailiwick_git::common_dir(&own.canonicalize().ok()?))
    }
}
