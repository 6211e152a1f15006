//! Everything that the reaper and the command need, in the form that system calls take.

use std::collections::BTreeMap;
use std::ffi::{CString, OsStr, OsString, c_char};
use std::io::{self, ErrorKind};
use std::os::fd::RawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, iter, ptr};

use rustix::fs::Access;

use super::Confinement;
use crate::mounts::{Namespace, behind};
use crate::{Spec, Streams};

pub(crate) struct Plan {
    pub(super) program: CString,
    pub(super) cwd: CString,
    /// `sh`, then the command's own arguments: a script with no `#!` line is run from the first.
    pub(super) arguments: Strings,
    pub(super) environment: Strings,
    /// Its standard streams, unless it inherits all three.
    pub(super) streams: Option<[RawFd; 3]>,
    /// Whether it leaves the terminal, the process group and the other descriptors behind.
    pub(super) detaches: bool,
    pub(super) namespace: Namespace,
    pub(super) confinement: Confinement,
}

impl Plan {
    pub(crate) fn new(spec: &Spec, streams: Option<[RawFd; 3]>, confinement: Confinement) -> io::Result<Self> {
        if !behind(&spec.mounts, &spec.cwd).is_dir() {
            let message = format!("the working folder {} does not exist", spec.cwd.display());
            return Err(io::Error::new(ErrorKind::NotFound, message));
        }
        let mut variables: BTreeMap<OsString, OsString> = env::vars_os().collect();
        for (name, value) in &spec.env {
            match value {
                Some(value) => variables.insert(name.clone(), value.clone()),
                None => variables.remove(name),
            };
        }
        let program = locate(spec, variables.get(OsStr::new("PATH")))?;
        let arguments = [OsStr::new("sh"), &spec.program].into_iter().chain(spec.args.iter().map(OsString::as_os_str));
        let environment = variables.iter().map(|(name, value)| [name.as_bytes(), b"=", value.as_bytes()].concat());
        Ok(Self {
            program: c_string(program.as_os_str().as_bytes())?,
            cwd: c_string(spec.cwd.as_os_str().as_bytes())?,
            arguments: Strings::new(arguments.map(OsStr::as_bytes))?,
            environment: Strings::new(environment)?,
            detaches: streams.is_some() && spec.streams != Streams::Relayed,
            streams,
            namespace: Namespace::new(&spec.mounts, &spec.remounts)?,
            confinement,
        })
    }
}

/// A null-terminated array of C strings.
pub(super) struct Strings {
    pub(super) pointers: Vec<*const c_char>,
    _owned: Vec<CString>,
}

// SAFETY: the pointers lead only into the strings beside them.
unsafe impl Send for Strings {}

impl Strings {
    fn new(items: impl Iterator<Item = impl Into<Vec<u8>>>) -> io::Result<Self> {
        let owned = items.map(c_string).collect::<io::Result<Vec<_>>>()?;
        let pointers = owned.iter().map(|item| item.as_ptr()).chain(iter::once(ptr::null())).collect();
        Ok(Self { pointers, _owned: owned })
    }
}

fn c_string(bytes: impl Into<Vec<u8>>) -> io::Result<CString> {
    CString::new(bytes).map_err(|_| io::Error::new(ErrorKind::InvalidInput, "a command cannot contain a NUL byte"))
}

fn locate(spec: &Spec, search_path: Option<&OsString>) -> io::Result<PathBuf> {
    if spec.program.as_bytes().contains(&b'/') {
        return Ok(PathBuf::from(&spec.program));
    }
    let cwd = std::path::absolute(&spec.cwd)?;
    env::split_paths(search_path.map_or(OsStr::new("/usr/local/bin:/usr/bin:/bin"), OsString::as_os_str))
        .map(|folder| cwd.join(folder).join(&spec.program))
        .find(|path| is_program(&behind(&spec.mounts, path)))
        .ok_or_else(|| io::Error::new(ErrorKind::NotFound, format!("{} is not in PATH", spec.program.display())))
}

fn is_program(path: &Path) -> bool {
    rustix::fs::access(path, Access::EXEC_OK).is_ok() && path.is_file()
}
