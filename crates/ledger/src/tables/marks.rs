//! The `ledger_marks` table: single numbers, by name.

use bailiwick_store::{Store, now_ms};
use rusqlite::Connection;

use super::{column, execute};
use crate::Result;

/// The newest change that the trace has.
pub const EXPORTED: &str = "exported";
/// A random number that tells this ledger's trace records from those of other clones.
pub const ORIGIN: &str = "origin";

/// How the trace looked when it was last indexed. This ledger's own records need no index.
pub const INDEXED_TRACE: &str = "indexed trace";
/// The line where the trace's first unreadable record begins, and the byte where it ends. The end is 0 if there is none.
pub const TRACE_FAULT_LINE: &str = "trace fault line";
pub const TRACE_FAULT_END: &str = "trace fault end";

pub fn get(store: &Store, name: &str) -> Result<i64> {
    Ok(column(store, "SELECT value FROM ledger_marks WHERE name = ?", [name])?.pop().unwrap_or(0))
}

pub fn set(db: &Connection, name: &str, value: i64) -> rusqlite::Result<()> {
    db.prepare_cached("INSERT OR REPLACE INTO ledger_marks (value, name) VALUES (?, ?)")?
        .execute((value, name))
        .map(drop)
}

pub fn clear_above(db: &Connection, name: &str, limit: u64) -> rusqlite::Result<()> {
    db.execute("DELETE FROM ledger_marks WHERE name = ? AND value > ?", (name, limit)).map(drop)
}

/// True for one caller in each `period_ms`.
pub fn claim_collection(store: &Store, period_ms: i64) -> Result<bool> {
    let claim = "UPDATE ledger_marks SET value = ?1 WHERE name = 'collected' AND value <= ?1 - ?2";
    Ok(now_ms() - get(store, "collected")? >= period_ms && execute(store, claim, [now_ms(), period_ms])? == 1)
}
