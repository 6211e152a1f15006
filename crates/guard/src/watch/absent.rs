//! Only Linux can stop a program in a system call and ask. Elsewhere there is no watcher.

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};

use crate::{Clock, Policy};

pub(crate) fn probe() -> Result<(), String> {
    Err("only Linux can report a write before it happens".into())
}

pub(crate) enum Watcher {}

impl Watcher {
    pub(crate) fn new(
        _listener: OwnedFd,
        _unreadable: Vec<std::path::PathBuf>,
        _own_sockets: std::collections::HashSet<std::path::PathBuf>,
        _spares: crate::fence::Spares,
        _mounts: &[crate::Mount],
        _ignores_case: bool,
    ) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(crate) fn descriptors(&self) -> [Option<BorrowedFd<'_>>; 2] {
        match *self {}
    }

    pub(crate) fn answer(&mut self, _: &mut dyn Policy, _: &Clock) {
        match *self {}
    }

    pub(crate) fn report_landed(&mut self, _: &mut dyn Policy) {
        match *self {}
    }

    pub(crate) fn finish(self, _: &mut dyn Policy) {
        match self {}
    }
}
