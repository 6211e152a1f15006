//! What each file held when a session last saw it. Content decides freshness; times never do.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bailiwick_ids::SessionId;
use bailiwick_store::Hash;
use rusqlite::{Connection, params};

use super::Session;
use crate::base::outcome::Refusal;

/// The hash of the workspace-relative `path` as last seen, if it ever was.
pub(crate) fn last_seen(session: &Session, path: &Path) -> Result<Option<Hash>, Refusal> {
    let key = (session.id(), path.as_os_str().as_bytes());
    Ok(session.workspace().column("SELECT hash FROM seen WHERE session = ? AND path = ?", key)?.pop())
}

/// Notes that the session knows `path` to hold `content`, or to be absent. The content is kept, so that a later
/// refusal can show what changed since.
pub(crate) fn saw(session: &Session, path: &Path, content: Option<&[u8]>) -> Result<(), Refusal> {
    // On a full disk the hash alone still keeps the promise.
    let keep = |bytes| session.workspace().store.blobs().put(bytes).unwrap_or_else(|_| Hash::of(bytes));
    let Some(hash) = content.map(keep) else { return saw_hash(session, path, None) };
    let sql = "INSERT OR REPLACE INTO seen (session, path, hash) VALUES (?, ?, ?)";
    let row = params![session.id(), path.as_os_str().as_bytes(), hash];
    session.workspace().execute(sql, row).map(drop)
}

/// Whether the session has changed the file without ever reading it, and so must not replace all of it.
pub(crate) fn has_left_unread(session: &Session, path: &Path) -> Result<bool, Refusal> {
    let sql = "SELECT 1 FROM seen WHERE session = ? AND path = ? AND is_unread";
    session.workspace().exists(sql, (session.id(), path.as_os_str().as_bytes()))
}

pub(crate) fn saw_hash(session: &Session, path: &Path, hash: Option<Hash>) -> Result<(), Refusal> {
    changed(session, [(path, hash, false)])
}

/// Notes the session's own changes, each with whether the file existed. If it did, changing it is no read of it.
pub(crate) fn changed<'a>(
    session: &Session,
    files: impl IntoIterator<Item = (&'a Path, Option<Hash>, bool)>,
) -> Result<(), Refusal> {
    let note = "INSERT INTO seen (session, path, hash, is_unread) VALUES (?1, ?2, ?3, ?4)
                ON CONFLICT DO UPDATE SET hash = ?3";
    let forget = "DELETE FROM seen WHERE session = ? AND path = ?";
    Ok(session.workspace().store.write(|db| {
        files.into_iter().try_for_each(|(path, hash, existed)| {
            let (id, path) = (session.id(), path.as_os_str().as_bytes());
            match hash {
                Some(hash) => db.prepare_cached(note)?.execute(params![id, path, hash, existed]).map(drop),
                None => db.prepare_cached(forget)?.execute(params![id, path]).map(drop),
            }
        })
    })?)
}

/// At most `limit` of the files that the session has seen.
pub(crate) fn all(session: &Session, limit: usize) -> Result<Vec<(Vec<u8>, Hash)>, Refusal> {
    session.workspace().rows("SELECT path, hash FROM seen WHERE session = ? LIMIT ?", (session.id(), limit))
}

pub(crate) fn copy(db: &Connection, from: &SessionId, to: &SessionId) -> rusqlite::Result<()> {
    let sql = "INSERT OR IGNORE INTO seen (session, path, hash, is_unread) SELECT ?, path, hash, is_unread FROM seen WHERE session = ?";
    db.execute(sql, [to, from]).map(drop)
}

/// The `own` files count as changed by the session, and not as read.
pub(crate) fn forget_all_but(db: &Connection, session: &SessionId, own: &[(PathBuf, Hash)]) -> rusqlite::Result<()> {
    db.execute("DELETE FROM seen WHERE session = ?", [session])?;
    let mut note = db.prepare("INSERT INTO seen (session, path, hash, is_unread) VALUES (?, ?, ?, 1)")?;
    own.iter().try_for_each(|(path, hash)| note.execute(params![session, path.as_os_str().as_bytes(), hash]).map(drop))
}
