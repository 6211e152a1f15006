//! Two lists in the state folder, which spare each command a walk of the repository.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::run::policy::git;
use crate::run::policy::writing::Stamp;
use crate::workspace::Workspace;

const IGNORED: &str = "fence-ignored.json";
const LEARNT: &str = "fence-learnt.json";
/// Each costs every command a rule. One that is left out is opened when a command names it or is refused it.
const MOST_IGNORED: usize = 300;
const MOST_LEARNT: usize = 1000;

/// What git ignored when its index last changed: folders first, and the nearest first.
pub(super) fn ignored(workspace: &Workspace) -> Vec<PathBuf> {
    let root = workspace.root();
    let index = bailiwick_git::git_dir(root).and_then(|git| Stamp::of(&git.join("index")));
    let version = index.map(|stamp| stamp.to_string()).unwrap_or_default();
    let known = read::<(String, Vec<String>)>(workspace, IGNORED).filter(|(known, _)| *known == version);
    let (_, names) = known.unwrap_or_else(|| {
        let listed = git::list(root, ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"]);
        let mut names: Vec<_> = listed.iter().flatten().filter_map(|path| path.to_str().map(str::to_owned)).collect();
        names.sort_by_key(|name| (!name.ends_with('/'), name.matches('/').count()));
        names.truncate(MOST_IGNORED);
        let list = (version, names);
        write(workspace, IGNORED, &list);
        list
    });
    names.iter().map(|name| root.join(name.trim_end_matches('/'))).collect()
}

pub(super) fn forget_ignored(workspace: &Workspace) {
    let _ = fs::remove_file(workspace.store.dir().join(IGNORED));
}

pub(super) fn learnt(workspace: &Workspace, programs: &str) -> Vec<PathBuf> {
    let all: Vec<(String, PathBuf)> = read(workspace, LEARNT).unwrap_or_default();
    all.into_iter().filter(|(known, _)| known == programs).map(|(_, path)| workspace.root().join(path)).collect()
}

pub(super) fn learn<'a>(workspace: &Workspace, programs: &str, paths: impl Iterator<Item = &'a Path>) {
    let mut all: Vec<(String, PathBuf)> = read(workspace, LEARNT).unwrap_or_default();
    all.extend(paths.map(|path| (programs.to_owned(), workspace.shown(path).to_owned())));
    write(workspace, LEARNT, &all[all.len().saturating_sub(MOST_LEARNT)..]);
}

fn read<T: DeserializeOwned>(workspace: &Workspace, name: &str) -> Option<T> {
    serde_json::from_slice(&fs::read(workspace.store.dir().join(name)).ok()?).ok()
}

/// Where it cannot be kept, it is only found out again.
fn write(workspace: &Workspace, name: &str, list: &(impl Serialize + ?Sized)) {
    if let (Ok(mut file), Ok(bytes)) =
        (tempfile::NamedTempFile::new_in(workspace.store.dir()), serde_json::to_vec(list))
        && file.write_all(&bytes).is_ok()
    {
        let _ = file.persist(workspace.store.dir().join(name));
    }
}
