//! Reading and changing a few paths of a tree, at a cost that does not grow with the rest of it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::command::path;
use crate::{Entries, Git, Result};

/// Git compares each entry with each name that it is given, so past this it is quicker to list everything.
const MOST_FOLDERS: usize = 200;
const FOLDER: &str = "040000";
pub const SUBMODULE: &str = "160000";

/// A path's entry before and after. An entry is `MODE OBJECT 0`.
pub type Difference = BTreeMap<PathBuf, [Option<String>; 2]>;

/// The folders of a tree that lead to some paths, with all their entries.
#[derive(Clone, Default)]
pub struct Tree(BTreeMap<PathBuf, BTreeMap<OsString, String>>);

impl Tree {
    /// `None` is the empty tree.
    pub fn read<'a>(git: &Git, tree: Option<&str>, paths: impl IntoIterator<Item = &'a PathBuf>) -> Result<Self> {
        let wanted: BTreeSet<&Path> = paths.into_iter().flat_map(|path| path.ancestors().skip(1)).collect();
        let mut folders: BTreeMap<_, _> = wanted.iter().map(|&folder| (folder.to_owned(), BTreeMap::new())).collect();
        let Some(tree) = tree.filter(|_| !wanted.is_empty()) else { return Ok(Self(folders)) };
        let names: Vec<PathBuf> = wanted.iter().map(|folder| Path::new(".").join(folder).join("")).collect();
        let (depth, names) = if names.len() > MOST_FOLDERS { ("-rt", &[][..]) } else { ("-t", &names[..]) };
        let names: Vec<&OsStr> = names.iter().map(AsRef::as_ref).collect();
        for (name, entry) in listed(&git.run_on(&["ls-tree", "-z", depth, "--end-of-options", tree], &names, b"")?) {
            if let Some((folder, name)) = name.parent().and_then(|it| folders.get_mut(it)).zip(name.file_name()) {
                folder.insert(name.to_owned(), entry);
            }
        }
        Ok(Self(folders))
    }

    /// Those of `paths` that are in it, and are no folders.
    pub fn entries<'a>(&self, paths: impl IntoIterator<Item = &'a PathBuf>) -> Entries {
        let entry = |path: &PathBuf| {
            let entry = self.0.get(path.parent()?)?.get(path.file_name()?)?;
            (!entry.starts_with(FOLDER)).then(|| (path.clone(), entry.clone()))
        };
        paths.into_iter().filter_map(entry).collect()
    }

    /// Stores the tree with `changes` made, and gives its id. Their paths must be among those that it was read for.
    pub fn write(mut self, git: &Git, changes: &BTreeMap<PathBuf, Option<String>>) -> Result<String> {
        for (path, entry) in changes {
            self.set(path, entry.clone());
        }
        let mut git = git.converse(&["mktree", "-z", "--batch", "--missing"])?;
        // A folder sorts before all that it holds, so it comes after them here.
        while let Some((folder, entries)) = self.0.pop_last() {
            if folder == Path::new("") {
                return git.ask(&spelt(&entries));
            } else if changes.get(&folder).is_some_and(Option::is_some) {
                // A file has taken its place.
            } else if !entries.is_empty() {
                self.set(&folder, Some(format!("{FOLDER} {} 0", git.ask(&spelt(&entries))?)));
            } else if self.entries([&folder]).is_empty() {
                self.set(&folder, None);
            }
        }
        git.ask(&spelt(&BTreeMap::new()))
    }

    fn set(&mut self, path: &Path, entry: Option<String>) {
        let Some((folder, name)) = path.parent().and_then(|it| self.0.get_mut(it)).zip(path.file_name()) else {
            return;
        };
        match entry {
            Some(entry) => folder.insert(name.to_owned(), entry),
            None => folder.remove(name),
        };
    }
}

/// As `git mktree` takes one folder.
fn spelt(entries: &BTreeMap<OsString, String>) -> Vec<u8> {
    let line = |(name, entry): (&OsString, &String)| {
        let kind = match mode(entry) {
            FOLDER => "tree",
            SUBMODULE => "commit",
            _ => "blob",
        };
        [format!("{} {kind} {}\t", mode(entry), object(entry)).as_bytes(), name.as_bytes(), b"\0"].concat()
    };
    entries.iter().flat_map(line).chain([0]).collect()
}

/// What `git ls-tree -z` printed, as entries.
pub fn listed(output: &[u8]) -> impl Iterator<Item = (PathBuf, String)> {
    output.split(|&byte| byte == 0).filter_map(|line| {
        let tab = memchr::memchr(b'\t', line)?;
        let (mode, rest) = str::from_utf8(&line[..tab]).ok()?.split_once(' ')?;
        Some((path(&line[tab + 1..]), format!("{mode} {} 0", rest.split_once(' ')?.1)))
    })
}

pub fn mode(entry: &str) -> &str {
    entry.split(' ').next().unwrap_or_default()
}

pub fn object(entry: &str) -> &str {
    entry.split(' ').nth(1).unwrap_or_default()
}

impl Git {
    /// What `diff-tree` or `diff-index` finds, given with its arguments.
    pub fn difference(&self, command: &[&str]) -> Result<Difference> {
        let options = ["-r", "--raw", "-z", "--no-renames", "--no-abbrev", "--ignore-submodules=none"];
        let output = self.run(&[&command[..1], &options, &command[1..]].concat(), b"")?;
        let fields: Vec<&[u8]> = output.split(|&byte| byte == 0).collect();
        let change = |pair: &[&[u8]]| {
            let words: Vec<&str> = str::from_utf8(pair[0]).ok()?.strip_prefix(':')?.split(' ').collect();
            let side =
                |at: usize| Some(format!("{} {} 0", words.get(at).filter(|it| **it != "000000")?, words.get(at + 2)?));
            Some((path(pair[1]), [side(0), side(1)]))
        };
        Ok(fields.chunks_exact(2).filter_map(change).collect())
    }

    pub fn blob(&self, object: &str) -> Result<Vec<u8>> {
        self.run(&["cat-file", "blob", object], b"")
    }
}
