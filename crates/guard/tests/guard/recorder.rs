//! A policy that writes down what it is asked, and a folder to try it in.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bailiwick_guard::{
    Call, Change, Clock, End, Fence, Guard, Launch, Mode, Peer, Policy, Program, Spec, Start, Verdict,
};
use tempfile::TempDir;

/// Starts with the file `a`, the folder `d` and the link `l` to `d`.
pub struct Recorder {
    pub root: PathBuf,
    pub fence: Fence,
    pub mode: Mode,
    pub verdict: Verdict,
    pub hold: Duration,
    pub follows_reads: bool,
    pub log: Vec<String>,
    pub peers: Vec<Peer>,
    pub last_caller: Option<(String, PathBuf)>,
    _folder: TempDir,
}

impl Recorder {
    pub fn answering(verdict: Verdict) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        fs::write(root.join("a"), "old").unwrap();
        fs::create_dir(root.join("d")).unwrap();
        std::os::unix::fs::symlink("d", root.join("l")).unwrap();
        let mut fence = Fence::default();
        fence.allow(&root).allow("/dev/null");
        let mode = Mode::detect().clone();
        assert_eq!(mode.watch, Ok(()), "these tests need the watch");
        let (hold, follows_reads, log, peers) = Default::default();
        Self { root, fence, mode, verdict, hold, follows_reads, log, peers, last_caller: None, _folder: folder }
    }

    pub fn spec(&self, script: &str) -> Spec {
        Spec::new("sh", ["-c", script], &self.root)
    }

    pub fn sh(&mut self, script: &str) -> String {
        self.run(&self.spec(script)).1
    }

    pub fn run(&mut self, spec: &Spec) -> (End, String) {
        let (mode, fence, mut text) = (self.mode.clone(), self.fence.clone(), Vec::new());
        let guard = Guard { mode: &mode, fence: &fence, policy: self };
        let finished = guard.run(spec, &mut |bytes| text.extend_from_slice(bytes), &|| false).unwrap();
        (finished.end, String::from_utf8_lossy(&text).into_owned())
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap_or_else(|_| "absent".into())
    }

    fn name(&self, path: &Path) -> String {
        path.strip_prefix(&self.root).unwrap_or(path).display().to_string()
    }
}

impl Policy for Recorder {
    fn change(&mut self, change: &Change, call: &Call) -> Verdict {
        let line = match change {
            Change::Write(entry) if entry.path.starts_with("/dev") => return Verdict::Allow,
            Change::Write(entry) => format!("write {}", self.name(&entry.path)),
            Change::Attributes(entry) => format!("attributes {}", self.name(&entry.path)),
            Change::Times(entry) => format!("times {}", self.name(&entry.path)),
            Change::Create(path, kind) => format!("create {} {kind:?}", self.name(path)),
            Change::Remove(entry) => format!("remove {}", self.name(&entry.path)),
            Change::Rename { from, to, .. } => format!("rename {} {}", self.name(&from.path), self.name(to)),
            Change::Link { from, to } => format!("link {} {}", self.name(&from.path), self.name(to)),
        };
        self.log.push(line);
        self.last_caller = call.program.name().zip(call.starting_folder());
        call.clock.hold(|| std::thread::sleep(self.hold));
        self.verdict
    }

    fn connect(&mut self, peer: &Peer, _: &Clock) -> bool {
        self.peers.push(peer.clone());
        self.verdict == Verdict::Allow
    }

    fn judges_start_of(&self, name: &OsStr) -> bool {
        name == "judged"
    }

    fn start(&mut self, launch: &Launch, _: &Clock) -> Start {
        let lengths: Vec<_> = launch.arguments.iter().map(|word| word.len()).collect();
        self.log.push(format!("start in {} with arguments of {lengths:?} bytes", self.name(&launch.folder)));
        if self.verdict == Verdict::Refuse { Start::Refuse } else { Start::Allow }
    }

    fn follows_reads(&self) -> bool {
        self.follows_reads
    }

    fn reading(&mut self, path: &Path) {
        if self.follows_reads && path.starts_with(&self.root) {
            self.log.push(format!("read {}", self.name(path)));
        }
    }

    fn stand_in(&mut self, _: &Path) -> Option<PathBuf> {
        Some("/dev/null".into())
    }

    fn landed(&mut self, path: &Path) {
        let name = self.name(path);
        self.log.push(format!("landed {name}: {}", self.read(&name)));
    }

    fn unreadable(&mut self, _: Program) {
        self.log.push("unreadable".into());
    }
}
