//! When a record must not be written: a changed file stops `git rebase --continue` and `git stash pop`.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{MutexGuard, PoisonError};

use bailiwick_git::{self as git, Git};

use crate::Ledger;
use crate::commit::UNFINISHED;

/// These last between git's steps too. Unlike the others, they allow a commit.
const SERIES: [&str; 2] = ["sequencer", "BISECT_LOG"];
/// Where git may have a file that it is about to put in place: the index, the sides of a conflict, and both ends.
const PLACES: [&str; 5] = ["", ":2", ":3", "HEAD", "ORIG_HEAD"];

/// The agents' commands that this process runs.
#[derive(Default)]
pub(crate) struct Commands {
    running: usize,
    /// The stashes that need no note: those from before the commands, and those that have one.
    known_stashes: Vec<String>,
}

impl Ledger {
    /// Runs an agent's command. A stash that appears meanwhile counts as an agent's, whichever script made it.
    pub fn noting_stashes<T>(&self, command: impl FnOnce() -> T) -> T {
        let mut commands = self.commands();
        if commands.running == 0 {
            commands.known_stashes = self.stashes();
        }
        commands.running += 1;
        drop(commands);
        let result = command();
        self.note_stashes();
        self.commands().running -= 1;
        result
    }

    /// Whether writing the record `file` now would get in git's way. Git is asked only while it is in mid-operation or an
    /// agent's stash is outstanding. The person's own stash may stay for years, so it holds nothing up.
    pub fn is_held(&self, file: &Path) -> bool {
        let (Ok(path), Some(dir)) = (file.strip_prefix(&self.root), &self.git_dir) else { return false };
        self.note_stashes();
        let mut stashes = self.stashes();
        if !stashes.is_empty() {
            let noted = fs::read_to_string(self.agents_stashes()).unwrap_or_default();
            stashes.retain(|stash| noted.contains(stash));
        }
        let mut signs = UNFINISHED.iter().map(|(sign, _)| sign).chain(&SERIES);
        if stashes.is_empty() && !signs.any(|sign| dir.join(sign).exists()) {
            return false;
        }
        // A stash's third parent has the untracked files that it took.
        let places = PLACES.map(str::to_owned).into_iter().chain(stashes.iter().map(|stash| format!("{stash}^3")));
        let names: String = places.map(|place| format!("{place}:./{}\n", path.display())).collect();
        let found = Git::reader(&self.root).run(&["cat-file", "--batch-check=%(objecttype)"], names.as_bytes());
        found.is_ok_and(|found| found.split(|byte| *byte == b'\n').any(|kind| kind == b"blob"))
    }

    /// Tells other processes of the stashes that running commands have made.
    pub(crate) fn note_stashes(&self) {
        let mut commands = self.commands();
        if commands.running == 0 {
            return;
        }
        let new: Vec<_> = self.stashes().into_iter().filter(|it| !commands.known_stashes.contains(it)).collect();
        let append = || File::options().append(true).create(true).open(self.agents_stashes());
        if !new.is_empty() && append().and_then(|mut file| file.write_all((new.join("\n") + "\n").as_bytes())).is_ok() {
            commands.known_stashes.extend(new);
        }
    }

    /// The commits in `git stash list`, without starting git. A repository in the reftable format has no such log, so no
    /// stash holds anything up there.
    fn stashes(&self) -> Vec<String> {
        let log = self.git_dir.as_ref().and_then(|dir| fs::read(git::common_dir(dir).join("logs/refs/stash")).ok());
        let commit = |line: &str| line.split(' ').nth(1).map(str::to_owned);
        String::from_utf8_lossy(&log.unwrap_or_default()).lines().filter_map(commit).collect()
    }

    fn agents_stashes(&self) -> PathBuf {
        self.store.dir().join("stashes")
    }

    fn commands(&self) -> MutexGuard<'_, Commands> {
        self.commands.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
