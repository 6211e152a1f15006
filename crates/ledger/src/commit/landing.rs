//! Moving HEAD and the index together.
//!
//! If HEAD moved first, the index would hold the commit's reversal for a moment, and the person's next commit could
//! take it. So both are locked, the index is replaced, and HEAD follows. A shell script in a process group of its own
//! holds the locks: when bailiwick is killed, the script moves HEAD if the index was replaced, and otherwise changes nothing.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, ChildStdout, Stdio};
use std::time::{Duration, Instant};

use bailiwick_git::{self as git, Git, Head};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, test_kill_process};

use crate::{Error, Result};

const SCRIPT: &str = include_str!("landing.sh");
/// Before this, `git update-ref --stdin` keeps its answers to itself until it ends.
const OLDEST_GIT: [u32; 2] = [2, 34];
/// Git is asked for its version only if it takes longer than this.
const FIRST_ANSWER: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };
const NEW_INDEX: &str = "bailiwick-index.new";
const OLD_INDEX: &str = "bailiwick-index.old";
/// For other git commands, such as an editor's `git status`, to let go of the index.
const INDEX_WAIT: Duration = Duration::from_secs(10);
const LOCK_PAUSE: Duration = Duration::from_millis(20);
/// A lock this old is left over, even if another process has got its holder's id.
const LOCK_LIFE: Duration = Duration::from_secs(120);

/// One move of HEAD. Dropping it changes nothing.
pub(super) struct Landing<'a> {
    git: &'a Git,
    git_dir: &'a Path,
    /// The script's, after the folder.
    arguments: [String; 4],
    script: Child,
    replies: BufReader<ChildStdout>,
}

impl<'a> Landing<'a> {
    /// Gets ready to take HEAD from `from` to the commit `to`, and locks nothing yet. `reason` is for git's reflog.
    pub fn new(git: &'a Git, git_dir: &'a Path, from: &Head, to: &str, reason: &str) -> Result<Self> {
        let old = from.commit.clone().unwrap_or_else(|| "0".repeat(to.len()));
        Self::start(git, git_dir, [old, to.into(), from.branch.clone().unwrap_or_default(), reason.into()])
    }

    fn start(git: &'a Git, git_dir: &'a Path, arguments: [String; 4]) -> Result<Self> {
        let mut script = git.program("sh");
        script.args(["-c", SCRIPT, "bailiwick"]).arg(git_dir).args(&arguments);
        let spawned = script.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut script = spawned.map_err(Error::at("sh".as_ref()))?;
        let replies = BufReader::new(script.stdout.take().expect("piped above"));
        Ok(Self { git, git_dir, arguments, script, replies })
    }

    /// Waits for git's lock on the index.
    pub fn lock(&mut self) -> Result<()> {
        let (lock, started) = (self.git_dir.join("index.lock"), Instant::now());
        while let Err(said) = self.go_on().and_then(|()| self.expect("locked")) {
            if started.elapsed() > INDEX_WAIT {
                let path = lock.display();
                return Err(Error::NotCommitted(match lock.exists() {
                    true => format!("git's index is locked. If no git command is running, delete {path}."),
                    false => format!("git's index cannot be locked. Check its folder's permissions.\n{said}"),
                }));
            }
            std::thread::sleep(LOCK_PAUSE);
            while lock.exists() && started.elapsed() < INDEX_WAIT {
                std::thread::sleep(LOCK_PAUSE);
            }
            *self = Self::start(self.git, self.git_dir, self.arguments.clone())?;
        }
        Ok(())
    }

    /// Makes `new` the index in place of `old`, and moves HEAD, if `last_look` agrees once nobody else can move it.
    pub fn finish(mut self, old: &Path, new: &Path, last_look: impl FnOnce() -> Result<()>) -> Result<()> {
        // In this order, the old copy without the new one means that the index was replaced.
        for (from, to) in [(new, NEW_INDEX), (old, OLD_INDEX)] {
            same_file(from, &self.git_dir.join(to)).map_err(Error::at(self.git_dir))?;
        }
        let refused = |said| Error::NotCommitted(format!("git would not move HEAD. Try again.\n{said}"));
        let asked = self.go_on();
        if self.is_silent() {
            check_version(self.git)?;
        }
        let prepared = asked.and_then(|()| self.expect("prepare: ok"));
        last_look()?;
        prepared.map_err(refused)?;
        let index = self.git_dir.join("index");
        fs::rename(self.git_dir.join(NEW_INDEX), &index).map_err(Error::at(&index))?;
        self.go_on().and_then(|()| self.expect("commit: ok")).map_err(refused)?;
        // The script would have to start a program for this.
        let _ = [OLD_INDEX, "index.lock"].map(|name| fs::remove_file(self.git_dir.join(name)));
        Ok(())
    }

    fn go_on(&mut self) -> std::result::Result<(), String> {
        self.script.stdin.iter_mut().try_for_each(|input| input.write_all(b"\n")).map_err(|cause| cause.to_string())
    }

    fn is_silent(&self) -> bool {
        let mut replies = [PollFd::new(self.replies.get_ref(), PollFlags::IN)];
        self.replies.buffer().is_empty() && !poll(&mut replies, Some(&FIRST_ANSWER)).is_ok_and(|ready| ready > 0)
    }

    /// Reads up to the line `wanted`, or gives what was said instead.
    fn expect(&mut self, wanted: &str) -> std::result::Result<(), String> {
        let mut said = Vec::new();
        for line in (&mut self.replies).split(b'\n').map_while(io::Result::ok) {
            match &*String::from_utf8_lossy(&line) {
                line if line == wanted => return Ok(()),
                "ended" => break,
                "start: ok" => {}
                line => said.push(line.to_owned()),
            }
        }
        Err(said.join("\n"))
    }
}

impl Drop for Landing<'_> {
    fn drop(&mut self) {
        // This closes the script's input first.
        let _ = self.script.wait();
    }
}

pub(super) fn check_version(git: &Git) -> Result<()> {
    let (version, [major, minor]) = (git.text(&["version"])?, OLDEST_GIT);
    let numbers: Vec<u32> = version.split([' ', '.']).filter_map(|number| number.parse().ok()).collect();
    let too_old = || Error::NotCommitted(format!("{version} is too old. Install {major}.{minor} or later."));
    if numbers[..] >= OLDEST_GIT[..] { Ok(()) } else { Err(too_old()) }
}

/// The script of a process that was killed may still be finishing its move.
pub(super) fn outwait(root: &Path) {
    let (lock, started) = (git::git_dir(git::top(root)).unwrap_or_default().join("index.lock"), Instant::now());
    while fs::read(&lock).is_ok_and(|note| note.starts_with(b"bailiwick ")) && started.elapsed() < INDEX_WAIT {
        recover_landing(root);
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Clears up after a script that was killed too, as by a power cut. Git is then as before the commit, or as after it.
pub(crate) fn recover_landing(root: &Path) -> Option<()> {
    let git_dir = git::git_dir(git::top(root))?;
    let (lock, mut note) = (git_dir.join("index.lock"), String::new());
    let file = File::open(&lock).ok()?;
    let locked_at = file.metadata().ok()?.modified().ok()?;
    file.take(4096).read_to_string(&mut note).ok()?;
    let ["bailiwick", script, commit, branch] = note.strip_suffix('\n')?.split(' ').collect::<Vec<_>>()[..] else {
        return None;
    };
    let is_gone = test_kill_process(Pid::from_raw(script.parse().ok()?)?) == Err(rustix::io::Errno::SRCH);
    if !is_gone && locked_at.elapsed().ok()? < LOCK_LIFE {
        return None;
    }
    let git = Git::new(root);
    for name in ["HEAD.lock".to_owned(), format!("refs/heads/{branch}.lock")] {
        let lock = root.join(git.line(&["rev-parse", "--git-path", &name]).ok()?);
        let is_newer = lock.metadata().and_then(|lock| lock.modified()).is_ok_and(|made| made >= locked_at);
        if is_newer && fs::read_to_string(&lock).is_ok_and(|target| ["", commit].contains(&target.trim())) {
            let _ = fs::remove_file(lock);
        }
    }
    let (old, new) = (git_dir.join(OLD_INDEX), git_dir.join(NEW_INDEX));
    if !new.exists() && !git.is_ancestor(commit, "HEAD") {
        let _ = fs::rename(&old, git_dir.join("index"));
    }
    let _ = [old, new, lock].map(fs::remove_file);
    Some(())
}

/// Git never writes an index in place, so a second name for one is as good as a copy.
pub(super) fn same_file(from: &Path, to: &Path) -> io::Result<()> {
    let _ = fs::remove_file(to);
    fs::hard_link(from, to).or_else(|_| copy_with_time(from, to))
}

/// By an index's time, git tells which files may have changed unnoticed while it was written.
pub(crate) fn copy_with_time(from: &Path, to: &Path) -> io::Result<()> {
    fs::copy(from, to)?;
    File::open(to)?.set_modified(from.metadata()?.modified()?)
}
