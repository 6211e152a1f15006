//! The whole text of files before and after a call, for front ends that draw their own differences.

use std::collections::BTreeMap;
use std::path::PathBuf;

use bailiwick_ledger::Change;
use bailiwick_store::Hash;
use bailiwick_text::encoding::Text;

use super::Session;
use crate::base::outcome::Refusal;
use crate::workspace::Workspace;

const MAX_FILES: usize = 50;
const MAX_FILE_BYTES: u64 = 1 << 20;

pub struct Revision {
    /// Absolute.
    pub path: PathBuf,
    /// `None` for a new file.
    pub old: Option<String>,
    /// Empty for a deleted one.
    pub new: String,
}

/// The ledger's present position, for [`after`].
pub fn ledger_mark(workspace: &Workspace) -> Result<i64, Refusal> {
    Ok(workspace.ledger().changes().newest_id()?)
}

/// The text files that this session has changed since `mark`, leaving out the large and the very many.
pub fn after(session: &Session, mark: i64) -> Result<Vec<Revision>, Refusal> {
    let (workspace, mut files) = (session.workspace(), BTreeMap::new());
    for Change { path, old, new, author, .. } in workspace.ledger().changes().after(mark)? {
        let is_small = old.iter().chain(&new).all(|state| state.size <= MAX_FILE_BYTES);
        if is_small && author.is_some_and(|author| author.session == *session.id()) {
            files.entry(path.into_os_string()).or_insert((old.map(|old| old.hash), None)).1 = new.map(|new| new.hash);
        }
    }
    // The outer `None` is for content that is binary or gone.
    let content = |hash: Option<Hash>| match hash {
        Some(hash) => Some(Some(Text::decode(&workspace.store.blobs().get(&hash).ok()??)?.content)),
        None => Some(None),
    };
    let revisions = files.into_iter().filter(|(_, (old, new))| old != new).filter_map(|(path, (old, new))| {
        let path = workspace.root().join(path);
        Some(Revision { old: content(old)?, new: content(new)?.unwrap_or_default(), path })
    });
    Ok(revisions.take(MAX_FILES).collect())
}
