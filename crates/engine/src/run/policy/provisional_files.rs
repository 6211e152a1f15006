//! The list of provisional files, which lets the next start set them aside if bailiwick dies under their command.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bailiwick_ids::{IntentId, SessionId};
use bailiwick_ledger::{Author, Error, Kept};
use bailiwick_store::now_ms;
use rusqlite::params;

use super::kept_files::{self, bytes};
use super::writing::Stamp;
use crate::base::outcome::Refusal;
use crate::workspace::Workspace;

pub(super) fn list(workspace: &Workspace, author: &Author, relative: &Path) -> Result<(), Refusal> {
    let row = params![bytes(relative), author.session, author.intent, now_ms()];
    let sql = "INSERT OR REPLACE INTO provisional_files VALUES (?, ?, ?, ?)";
    workspace.execute(sql, row).map(drop)
}

/// Notes that the file held only the command's writes at `time`, in nanoseconds. One that changed later may hold the
/// person's work, and stays.
pub(super) fn own_until(workspace: &Workspace, relative: &Path, time: i64) -> Result<(), Refusal> {
    let (sql, row) = ("UPDATE provisional_files SET at = ? WHERE path = ?", params![time / 1_000_000, bytes(relative)]);
    workspace.execute(sql, row).map(drop)
}

pub(super) fn strike_off(workspace: &Workspace, relatives: &[&Path]) -> Result<(), Refusal> {
    if relatives.is_empty() {
        return Ok(());
    }
    Ok(workspace.store.write(|transaction| {
        let mut delete = transaction.prepare_cached("DELETE FROM provisional_files WHERE path = ?")?;
        relatives.iter().try_for_each(|path| delete.execute([bytes(path)]).map(drop))
    })?)
}

pub(crate) fn set_aside_abandoned(workspace: &Workspace) -> Result<(), Refusal> {
    let read = |row: &rusqlite::Row| {
        Ok((OsStr::from_bytes(row.get_ref(0)?.as_bytes()?).into(), row.get(1)?, row.get(2)?, row.get(3)?))
    };
    let rows: Vec<(PathBuf, SessionId, Option<IntentId>, i64)> = workspace.store.read(|connection| {
        connection.prepare("SELECT path, session, intent, at FROM provisional_files")?.query_map([], read)?.collect()
    })?;
    let (ledger, author) = (workspace.ledger(), Author { command: "bailiwick".into(), ..Author::default() });
    for (path, session, intent, at) in rows {
        let Ok(mut pending) = ledger.begin_unrecovered(&path, &author, Duration::ZERO) else { continue };
        let (full, sql) =
            (workspace.root().join(&path), "SELECT count(*) FROM provisional_files WHERE path = ? AND at = ?");
        // Its command may have ended well since the list was read.
        let listed: bool = workspace.store.read(|db| db.query_row(sql, params![bytes(&path), at], |row| row.get(0)))?;
        let is_own = Stamp::of(&full).is_some_and(|stamp| stamp.changed_ms() <= at);
        if let Some(state) = pending.before().filter(|_| listed && is_own) {
            kept_files::note(workspace, &session, intent.as_ref(), Kept::SET_ASIDE, &[(&path, state)])?;
            match pending.remove(Some(state)) {
                Err(Error::Stale { .. } | Error::Open { .. }) => {}
                removed => removed?,
            }
        }
        strike_off(workspace, &[&path])?;
    }
    Ok(())
}
