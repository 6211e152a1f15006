//! Questions about commits.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::PathBuf;

use crate::{Git, Result};

impl Git {
    /// The commit that `name` leads to, if any.
    pub fn commit_named(&self, name: &str) -> Option<String> {
        self.text(&["rev-parse", "--quiet", "--verify", "--end-of-options", &format!("{name}^{{commit}}")]).ok()
    }

    /// As `git log` prints it in this format.
    pub fn of_commit(&self, commit: &str, format: &str) -> Result<String> {
        let format = format!("--format={format}");
        self.text(&["log", "-1", "--no-show-signature", "--date=raw", &format, "--end-of-options", commit, "--"])
    }

    pub fn tip_of(&self, branch: &str) -> Option<String> {
        self.commit_named(&format!("refs/heads/{branch}"))
    }

    pub fn merge_base(&self, one: &str, other: &str) -> Option<String> {
        self.text(&["merge-base", "--end-of-options", one, other]).ok()
    }

    pub fn is_ancestor(&self, commit: &str, of: &str) -> bool {
        self.run(&["merge-base", "--is-ancestor", "--end-of-options", commit, of], b"").is_ok()
    }

    /// The lines that the commits in `range` added to or removed from `paths`: `+` or `-`, then the trimmed text.
    pub fn changed_lines(&self, range: &str, paths: &[&OsStr]) -> Result<HashSet<Vec<u8>>> {
        let log = ["--literal-pathspecs", "log", "-p", "-U0", "--format=", "--no-color", "--no-ext-diff", range, "--"];
        let patches = self.run_on(&log, paths, b"")?;
        let lines = patches.split_inclusive(|&byte| byte == b'\n');
        Ok(lines.map(|line| [&line[..1], line[1..].trim_ascii()].concat()).collect())
    }

    /// The files of `commit` below this folder. None, if git cannot tell.
    pub fn files_in(&self, commit: &str) -> HashSet<PathBuf> {
        self.paths(&["ls-tree", "-r", "-z", "--name-only", "--end-of-options", commit]).into_iter().flatten().collect()
    }
}
