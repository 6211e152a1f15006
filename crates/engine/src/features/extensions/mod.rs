//! Extensions: skills, agents, commands and MCP servers that the user has installed from a marketplace.
//!
//! Each is one folder in the state folder, and installing runs none of its code.

pub(crate) mod audit;
pub(crate) mod contents;
pub(crate) mod fetch;
pub(crate) mod marketplace;
pub(crate) mod package;
pub(crate) mod snapshot;
pub(crate) mod source;

use std::fs;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use bailiwick_text as text;
use serde_json::{Map, Value};
use tempfile::TempDir;

use crate::base::outcome::Refusal;
use crate::base::{files, json_file};
use crate::features::library::MAX_NAME_BYTES;
pub(crate) use crate::features::library::receipts::{RECEIPT, Receipt, folder_name, installed, receipt};
use crate::workspace::Workspace;

/// Scratch work of this age was left by a process that was killed.
const ABANDONED: Duration = Duration::from_secs(7 * 86_400);

/// A new folder on the file system of the installs, which goes when it is dropped.
fn scratch(workspace: &Workspace) -> Result<TempDir, Refusal> {
    let dir = workspace.dirs.state.join("scratch");
    bailiwick_store::create_private_dir(&dir)?;
    let age = |entry: &fs::DirEntry| entry.metadata().ok()?.modified().ok()?.elapsed().ok();
    for old in fs::read_dir(&dir).into_iter().flatten().flatten().filter(|entry| age(entry) > Some(ABANDONED)) {
        let _ = fs::remove_dir_all(old.path());
    }
    tempfile::tempdir_in(&dir).map_err(|cause| files::io_refusal("write in", &dir, &cause))
}

/// A path that a manifest gives, which must stay inside what the manifest describes.
fn inner_path(written: &str) -> Result<PathBuf, Refusal> {
    let slashed = written.trim().replace('\\', "/");
    let steps = Path::new(&slashed).components().filter(|step| *step != Component::CurDir);
    let inner: Option<PathBuf> = steps.map(|step| matches!(step, Component::Normal(_)).then_some(step)).collect();
    inner.ok_or_else(|| {
        let what = format!("The path \"{}\" leads out of its folder.", text::one_line(written, 200));
        Refusal::error(what, "Its author must give one such as ./skills/NAME.")
    })
}

fn one_or_more(value: &Value) -> &[Value] {
    if value.is_null() { &[] } else { json_file::listed(value) }
}

/// The object in the file at `inner`. An error names it as its author knows it.
fn read_json(folder: &Path, inner: &Path) -> Result<Option<Map<String, Value>>, Refusal> {
    json_file::read(&folder.join(inner)).map_err(|refusal| as_authored(refusal, folder))
}

fn as_authored(mut refusal: Refusal, folder: &Path) -> Refusal {
    refusal.message = refusal.message.replace(&format!("{}/", folder.display()), "");
    refusal
}
