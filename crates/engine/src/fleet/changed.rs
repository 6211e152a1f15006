//! Which of the files that a session has seen were changed since, and by whom. This is news, and no re-read: freshness
//! still holds a write to what the session really saw.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use bailiwick_ids::IntentId;
use bailiwick_ledger::Change;
use bailiwick_store::Hash;

use crate::base::files::{self, MAX_TEXT_BYTES};
use crate::base::locked;
use crate::base::outcome::Refusal;
use crate::session::{Session, seen};

/// Each costs a `stat` at every step.
const WATCHED_FILES: usize = 2000;

pub struct ChangedFile {
    pub path: PathBuf,
    pub is_gone: bool,
    /// The intents that changed it, oldest first.
    pub intents: Vec<IntentId>,
    /// Its newest change came from outside any intent.
    pub by_hand: bool,
}

/// Inode, size and ctime. Times only spare reading a file again; content decides.
type Stamp = Option<(u64, u64, i64, i64)>;

/// Each file as it was at the last look.
#[derive(Default)]
struct Watched(HashMap<PathBuf, (Stamp, Option<Hash>)>);

/// Each change is given once.
pub fn changed_files(session: &Session) -> Result<Vec<ChangedFile>, Refusal> {
    let workspace = session.workspace();
    let seen = seen::all(session, WATCHED_FILES)?;
    let (mut watched, mut changed) = (locked(session.state::<Mutex<Watched>>()), Vec::new());
    for (path, seen) in &seen {
        let path = Path::new(OsStr::from_bytes(path));
        let file = workspace.root().join(path);
        let about = fs::symlink_metadata(&file).ok();
        let stamp = about.as_ref().map(|about| (about.ino(), about.len(), about.ctime(), about.ctime_nsec()));
        let last = watched.0.get(path).copied();
        if last.is_some_and(|(known, _)| known == stamp) || about.is_some_and(|about| !about.is_file()) {
            continue;
        }
        let Ok(content) = files::read_if_present(&file, MAX_TEXT_BYTES) else { continue };
        let now = content.as_deref().map(Hash::of);
        if now != Some(*seen) && last.is_none_or(|(_, told)| told != now) {
            // Whoever is writing it has yet to tell the ledger.
            let Some(change) = who_changed(session, path, *seen, now)? else { continue };
            changed.extend((change.by_hand || !change.intents.is_empty()).then_some(change));
        }
        watched.0.insert(path.to_owned(), (stamp, now));
    }
    Ok(changed)
}

/// Nothing while the file is leased.
fn who_changed(session: &Session, path: &Path, seen: Hash, now: Option<Hash>) -> Result<Option<ChangedFile>, Refusal> {
    let ledger = session.workspace().ledger();
    if ledger.is_leased(path)? {
        return Ok(None);
    }
    let since = ledger.changes().since_version(path, seen)?;
    let is_own = |change: &Change| change.author.as_ref().is_some_and(|author| author.session == *session.id());
    let by_hand = since.last().is_none_or(|last| {
        last.new.filter(|_| last.path == path).map(|new| new.hash) != now || last.intent().is_none() && !is_own(last)
    });
    let mut intents: Vec<IntentId> = Vec::new();
    for intent in since.iter().filter(|change| !is_own(change)).filter_map(Change::intent) {
        intents.extend((!intents.iter().any(|known| known == intent)).then(|| intent.to_owned()));
    }
    Ok(Some(ChangedFile { path: path.to_owned(), is_gone: now.is_none(), intents, by_hand }))
}
