//! Where intents, lessons and the trace are kept, and how one of those files is rewritten.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use bailiwick_intent::IntentFile;
use bailiwick_ledger::{Author, Ledger};
use bailiwick_store::Store;

use super::{Workspace, amendments, intents, local_records, memory_file, settings};
use crate::base::dirs::RECORDS_DIR;
use crate::base::files::{self, LEASE_WAIT};
use crate::base::outcome::Refusal;
use crate::base::paths;

/// Rewrites one of bailiwick's own files, all or nothing. If the person saves it meanwhile, `change` runs again.
pub(crate) fn update(
    workspace: &Workspace,
    path: &Path,
    change: impl Fn(&[u8]) -> Result<Vec<u8>, Refusal>,
) -> Result<(), Refusal> {
    workspace.ledger().bring_out_records()?;
    let real = paths::real(path)?;
    if real.starts_with(workspace.store.dir()) {
        let _only_writer = workspace.store.lock(&real.to_string_lossy())?;
        return files::update_private(&real, change);
    }
    let Ok(relative) = real.strip_prefix(workspace.root()) else {
        let what = format!("{} leads out of the workspace, so it was not written.", workspace.shown(path).display());
        return Err(Refusal::error(what, "Replace the link with a file, or set records = \"private\"."));
    };
    let author = Author { command: "bailiwick".to_owned(), ..Author::default() };
    let lease = workspace.ledger().lease(relative, &author, LEASE_WAIT)?;
    let write = |expected, new: &[u8]| workspace.ledger().write_unrecorded(&lease, expected, new);
    local_records::listing(workspace, relative, || files::update(&real, change, write))
}

/// Writes the intents and lessons that waited for git, and keeps from git what it should not see.
pub(crate) fn catch_up(workspace: &Workspace) -> Result<(), Refusal> {
    // Git's folder may be read-only, as in another agent's sandbox.
    let _ = local_records::update_list(workspace);
    let intent_file = workspace.root.join(RECORDS_DIR).join(intents::FILE_NAME);
    amendments::release(workspace, &intent_file, |bytes| IntentFile::parse(bytes).is_ok())?;
    amendments::release(workspace, &workspace.root.join(memory_file::FILE_NAME), |_| true)
}

/// The value of `records` that is in effect.
pub(crate) fn setting(workspace: &Workspace) -> Result<&'static str, Refusal> {
    Ok(match private_folder(workspace) {
        Some(_) => "private",
        None if local_records::are_shared(workspace)? => "repository",
        None => "local",
    })
}

pub(super) const RECORDS_SETTING: &str = "records";

pub(crate) fn in_store(store: &Store) -> PathBuf {
    store.dir().join("records")
}

/// The folder for intents, lessons and trace when they are kept out of the repository.
pub(crate) fn private_folder(workspace: &Workspace) -> Option<PathBuf> {
    (workspace.opened_private || workspace.private_ledger.get().is_some()).then(|| in_store(&workspace.store))
}

/// Whether the person has yet to say where records go.
pub(crate) fn are_undecided(workspace: &Workspace) -> Result<bool, Refusal> {
    let has_records = private_folder(workspace).is_some() || workspace.root.join(RECORDS_DIR).exists();
    Ok(!has_records && settings::get(&workspace.store, RECORDS_SETTING)?.is_none())
}

pub(crate) fn choose(workspace: &Workspace, private: bool) -> Result<(), Refusal> {
    let choice = if private { "private" } else { "local" };
    settings::set(workspace, RECORDS_SETTING, choice)?;
    if private {
        let ledger = Ledger::open(Arc::clone(&workspace.store), &workspace.root, &in_store(&workspace.store), None)?;
        workspace.private_ledger.get_or_init(|| ledger);
    }
    Ok(())
}
