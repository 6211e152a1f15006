//! Reading and changing an index.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::command::path;
use crate::{Error, Git, Result, Running, path_list};

/// An index's entries by path, each as `MODE OBJECT STAGE`.
pub type Entries = BTreeMap<PathBuf, String>;

impl Git {
    /// Changes the index. `None` removes a path, for which git needs the length of the repository's ids.
    pub fn set_entries<'a>(
        &self,
        entries: impl Iterator<Item = (&'a PathBuf, Option<String>)>,
        id_length: usize,
    ) -> Result<()> {
        self.begin_setting_entries(entries, id_length)?.end().map(drop)
    }

    /// As [`Git::set_entries`], without waiting while git writes the index.
    pub fn begin_setting_entries<'a>(
        &self,
        entries: impl Iterator<Item = (&'a PathBuf, Option<String>)>,
        id_length: usize,
    ) -> Result<Running> {
        // Mode 0 removes a path.
        let removal = format!("0 {}", "0".repeat(id_length));
        let lines = entries.flat_map(|(path, entry)| {
            [entry.as_ref().unwrap_or(&removal).as_bytes(), b"\t", path.as_os_str().as_bytes(), b"\0"].concat()
        });
        let input = Vec::from_iter(lines);
        self.begin(&["update-index", "--replace", "-z", "--index-info"], &[], input)
    }

    pub fn entries(&self) -> Result<Entries> {
        let entry = |line: &[u8]| {
            let (entry, name) = line.split_at(memchr::memchr(b'\t', line)?);
            Some((path(&name[1..]), String::from_utf8_lossy(entry).into_owned()))
        };
        Ok(self.run(&["ls-files", "--stage", "-z"], b"")?.split(|&byte| byte == 0).filter_map(entry).collect())
    }

    /// Each of `paths` with the value of each of these attributes that is set for it.
    pub fn attributes(&self, names: &[&str], paths: &[PathBuf]) -> Result<Vec<(PathBuf, String)>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let answers = self.run(&[&["check-attr", "-z", "--stdin"], names].concat(), &path_list(paths))?;
        let fields: Vec<&[u8]> = answers.split(|&byte| byte == 0).collect();
        let set = fields.chunks_exact(3).filter(|answer| !matches!(answer[2], b"unspecified" | b"unset"));
        Ok(set.map(|answer| (path(answer[0]), String::from_utf8_lossy(answer[2]).into_owned())).collect())
    }

    /// Those of `paths` that git's patterns ignore, whether or not it tracks them.
    pub fn ignored(&self, paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
        // The leading `./` keeps a name that starts with `:` from being read as pathspec magic.
        let plain: Vec<PathBuf> = paths.iter().map(|path| Path::new(".").join(path)).collect();
        let output = self.output(&["check-ignore", "--no-index", "-z", "--stdin"], &[], &path_list(&plain))?;
        if output.status.code().is_none() {
            return Err(Error::new("check-ignore", &output));
        }
        let names = output.stdout.split(|&byte| byte == 0).filter_map(|name| name.strip_prefix(b"./"));
        Ok(names.map(path).collect())
    }
}

pub fn differing<'a>(a: &'a Entries, b: &'a Entries) -> impl Iterator<Item = &'a PathBuf> {
    let changed = a.iter().filter(|(path, entry)| b.get(*path) != Some(entry)).map(|(path, _)| path);
    changed.chain(b.keys().filter(|path| !a.contains_key(*path)))
}
