//! bailiwick's entries in `.git/info/exclude`, which all worktrees of a repository share. Other lines are left alone.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use memchr::memmem;

use crate::{common_dir, git_dir, prefix, top};

/// Stands above each entry, which tells it from the same pattern of the person's.
const MARK: &[u8] = b"# bailiwick\n/";

/// The file as it was read. Paths are from the folder that it was read for.
pub struct Exclude {
    file: PathBuf,
    prefix: PathBuf,
    text: Vec<u8>,
}

impl Exclude {
    /// `None` outside git, and if the file cannot be read.
    pub fn of(dir: &Path) -> Option<Self> {
        let file = common_dir(&git_dir(top(dir))?).join("info/exclude");
        let text = if file.exists() { fs::read(&file).ok()? } else { Vec::new() };
        Some(Self { file, prefix: prefix(dir).to_owned(), text })
    }

    pub fn has(&self, path: &Path) -> bool {
        memmem::find(&self.text, &self.entry(path)).is_some()
    }

    /// One append, so that processes need no lock.
    pub fn add(&self, paths: &[PathBuf]) -> io::Result<()> {
        let entries: Vec<u8> = paths.iter().filter(|path| !self.has(path)).flat_map(|path| self.entry(path)).collect();
        if entries.is_empty() {
            return Ok(());
        }
        let line_end: &[u8] = if self.text.last().is_some_and(|last| *last != b'\n') { b"\n" } else { b"" };
        self.file.parent().map_or(Ok(()), fs::create_dir_all)?;
        File::options().append(true).create(true).open(&self.file)?.write_all(&[line_end, &entries].concat())
    }

    pub fn remove(&self, paths: &[PathBuf]) -> io::Result<()> {
        let mut text = self.text.clone();
        for entry in paths.iter().map(|path| self.entry(path)) {
            while let Some(start) = memmem::find(&text, &entry) {
                text.drain(start..start + entry.len());
            }
        }
        if text == self.text { Ok(()) } else { fs::write(&self.file, text) }
    }

    fn entry(&self, path: &Path) -> Vec<u8> {
        let mut entry = MARK.to_vec();
        for &byte in self.prefix.join(path).as_os_str().as_bytes() {
            entry.extend(b"*?[\\".contains(&byte).then_some(b'\\'));
            entry.push(if byte == b'\n' { b'?' } else { byte });
        }
        entry.push(b'\n');
        entry
    }
}
