//! A program that is about to start. The watch and the stand-ins describe it alike, so one rule can judge both.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use crate::Program;

/// A process with its time of birth, which tells it from a later one that gets the same id.
pub type ProcessId = (Program, Option<u64>);

#[derive(Debug, Clone)]
pub struct Launch {
    /// The file name of the executable.
    pub name: OsString,
    /// The first is the name that it is called by.
    pub arguments: Vec<OsString>,
    /// Each as `NAME=VALUE`.
    pub environment: Vec<OsString>,
    pub folder: PathBuf,
    /// Its own process, then those above it. A stand-in knows only of other stand-ins.
    pub lineage: Vec<ProcessId>,
}

impl Launch {
    pub fn variables(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        self.environment.iter().filter_map(|entry| {
            let (name, value) = entry.as_bytes().split_at(entry.as_bytes().iter().position(|&byte| byte == b'=')?);
            Some((OsStr::from_bytes(name), OsStr::from_bytes(&value[1..])))
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Start {
    Allow,
    /// Allow. A stand-in then calls [`Policy::ended`](crate::Policy::ended); the watch shows each change instead.
    Follow,
    /// Only for a stand-in. It has the program run as an [errand](crate::Policy::errand), and then tells that it has ended.
    Outside,
    /// Only for a stand-in. It runs git, and asks once more if the fence has kept that from its first write.
    Try,
    /// The program never runs.
    Refuse,
}
