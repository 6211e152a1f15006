//! The `kept_files` table: content that no change leads back to, such as backups of ignored files.

use std::path::{Path, PathBuf};

use bailiwick_ids::{IntentId, SessionId};
use bailiwick_store::{Hash, Store, now_ms};
use rusqlite::{Params, params};

use super::{bytes, column, execute, path, query};
use crate::{Result, State};

pub struct Kept {
    pub id: i64,
    pub path: PathBuf,
    pub at: i64,
    pub why: String,
    pub state: State,
}

impl Kept {
    /// It was new, and outside the scope.
    pub const SET_ASIDE: &str = "set aside";
    /// What a command would have made of a file.
    pub const REFUSED: &str = "refused";
    pub const BACKUP: &str = "backup";
}

/// Lists are newest first.
pub struct KeptFiles<'a>(pub(crate) &'a Store);

impl KeptFiles<'_> {
    pub fn add(
        &self,
        session: &SessionId,
        intent: Option<&IntentId>,
        why: &str,
        files: &[(&Path, State)],
    ) -> Result<()> {
        let sql = "INSERT INTO kept_files (path, why, session, intent, at, hash, mode, size)
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?)";
        Ok(self.0.write(|db| {
            files.iter().try_for_each(|(path, State { hash, mode, size })| {
                let row = params![bytes(path), why, session, intent, now_ms(), hash, mode, size];
                db.prepare_cached(sql)?.execute(row).map(drop)
            })
        })?)
    }

    pub fn get(&self, id: i64) -> Result<Option<Kept>> {
        Ok(self.select("id = ?", [id])?.pop())
    }

    pub fn at(&self, path: &Path) -> Result<Vec<Kept>> {
        self.select("path = ? ORDER BY id DESC", [bytes(path)])
    }

    /// Those whose paths hold `part`.
    pub fn matching(&self, part: &str, count: usize) -> Result<Vec<Kept>> {
        self.select("instr(CAST(path AS TEXT), ?) ORDER BY id DESC LIMIT ?", (part, count))
    }

    /// Under `intent`, or by `session` before it had one.
    pub fn set_aside(&self, intent: &IntentId, session: &SessionId) -> Result<Vec<Kept>> {
        let clause = "why = ? AND (intent = ? OR intent IS NULL AND session = ?) ORDER BY id DESC";
        self.select(clause, (Kept::SET_ASIDE, intent, session))
    }

    pub fn contents(&self, since_ms: i64, least_size: u64) -> Result<Vec<Hash>> {
        column(self.0, "SELECT DISTINCT hash FROM kept_files WHERE at > ? AND size >= ?", (since_ms, least_size))
    }

    pub fn forget(&self, id: i64) -> Result<()> {
        execute(self.0, "DELETE FROM kept_files WHERE id = ?", [id]).map(drop)
    }

    pub fn forget_content(&self, hash: Hash) -> Result<()> {
        execute(self.0, "DELETE FROM kept_files WHERE hash = ?", [hash]).map(drop)
    }

    pub fn forget_until(&self, ms: i64) -> Result<()> {
        execute(self.0, "DELETE FROM kept_files WHERE at <= ?", [ms]).map(drop)
    }

    fn select(&self, clause: &str, values: impl Params) -> Result<Vec<Kept>> {
        query(
            self.0,
            &format!("SELECT id, path, at, why, hash, mode, size FROM kept_files WHERE {clause}"),
            values,
            |row| {
                let state = State { hash: row.get(4)?, mode: row.get(5)?, size: row.get(6)? };
                Ok(Kept { id: row.get(0)?, path: path(row.get(1)?), at: row.get(2)?, why: row.get(3)?, state })
            },
        )
    }
}
