//! What `/proc` tells of a watched program.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use crate::ProcessId;

/// A thread of a running program. Every answer is `None` or empty once it has ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Program(pub(crate) u32);

impl Program {
    /// The file name of the executable.
    pub fn name(self) -> Option<String> {
        Some(self.link("exe")?.file_name()?.to_string_lossy().into_owned())
    }

    /// Its arguments, the first being the name that it was called by.
    pub fn arguments(self) -> Vec<OsString> {
        let bytes = fs::read(self.file("cmdline")).unwrap_or_default();
        let Some(words) = bytes.strip_suffix(&[0]) else { return Vec::new() };
        words.split(|&byte| byte == 0).map(|word| OsStr::from_bytes(word).to_owned()).collect()
    }

    pub fn working_folder(self) -> Option<PathBuf> {
        self.link("cwd")
    }

    /// The file that its standard input comes from, unless that is a pipe or the like.
    pub fn input_file(self) -> Option<PathBuf> {
        self.link("fd/0").filter(|path| path.is_absolute())
    }

    /// The main thread of its process.
    pub fn process(self) -> Option<Self> {
        self.status("Tgid:")
    }

    /// `None` above the command itself.
    pub fn parent(self) -> Option<Self> {
        self.status("PPid:").filter(|parent| parent.0 > 1 && parent.0 != std::process::id())
    }

    /// When it started, in clock ticks. With the id, this tells it from a later program that gets the same id.
    pub fn birth(self) -> Option<u64> {
        let stat = fs::read(self.file("stat")).ok()?;
        str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?.split(' ').nth(20)?.parse().ok()
    }

    pub fn is_alive(self) -> bool {
        rustix::process::Pid::from_raw(self.0 as i32).is_some_and(|id| rustix::process::test_kill_process(id).is_ok())
    }

    /// Its process, then those above it.
    pub fn lineage(self) -> impl Iterator<Item = ProcessId> {
        std::iter::successors(self.process(), |process| process.parent()).map(|process| (process, process.birth()))
    }

    #[cfg(target_os = "linux")]
    pub(crate) fn is_child_of(self, other: Self) -> bool {
        self.status("PPid:") == Some(other)
    }

    /// Whether it runs as the user and group of this process.
    pub(crate) fn is_our_user(self) -> bool {
        use std::os::unix::fs::MetadataExt;
        let ours = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
        fs::metadata(self.file("")).is_ok_and(|folder| (folder.uid(), folder.gid()) == ours)
    }

    pub(crate) fn file(self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.0).into()
    }

    fn link(self, name: &str) -> Option<PathBuf> {
        fs::read_link(self.file(name)).ok()
    }

    fn status(self, field: &str) -> Option<Self> {
        let status = fs::read(self.file("status")).ok()?;
        String::from_utf8_lossy(&status)
            .lines()
            .find_map(|line| line.strip_prefix(field)?.trim().parse().ok())
            .map(Self)
    }
}

/// Where programs were before they first changed folder. Git, for one, moves to the top of its work tree.
#[derive(Default)]
pub(crate) struct Starts(HashMap<Program, (Identity, PathBuf)>);

/// An id is reused by a later process, and kept across `exec`.
type Identity = (Option<u64>, Option<String>);

impl Starts {
    #[cfg(target_os = "linux")]
    pub(crate) fn note_leaving(&mut self, program: Program) {
        const ENOUGH: usize = 4096;
        if self.0.len() >= ENOUGH {
            self.0.retain(|program, (identity, _)| program.birth() == identity.0);
        }
        if let Some(folder) = self.folder_of(program) {
            self.0.insert(program, ((program.birth(), program.name()), folder));
        }
    }

    pub(crate) fn folder_of(&self, program: Program) -> Option<PathBuf> {
        match self.0.get(&program) {
            Some((identity, folder)) if *identity == (program.birth(), program.name()) => Some(folder.clone()),
            _ => program.working_folder(),
        }
    }
}
