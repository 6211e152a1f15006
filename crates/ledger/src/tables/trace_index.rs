//! The `trace_entries` and `trace_stretches` tables.

use std::path::Path;

use bailiwick_store::{Hash, Store};
use rusqlite::types::Value;
use rusqlite::{params, params_from_iter};

use super::{bytes, marks, query};
use crate::{Entry, Result, Selection};

/// Where an entry lies in the trace.
pub(crate) struct Place {
    /// Stands for the record's text.
    pub record: i64,
    pub nth: usize,
    pub start: u64,
    pub length: usize,
}

/// The end and the hash of each stretch that has been read, in order.
pub(crate) fn stretches(store: &Store) -> Result<Vec<(u64, Hash)>> {
    query(store, "SELECT end, hash FROM trace_stretches ORDER BY end", [], |row| row.try_into())
}

pub(crate) fn forget_from(store: &Store, start: u64) -> Result<()> {
    Ok(store.write(|db| {
        marks::set(db, marks::INDEXED_TRACE, 0)?;
        marks::clear_above(db, marks::TRACE_FAULT_END, start)?;
        db.execute("DELETE FROM trace_entries WHERE start >= ?", [start])?;
        db.execute("DELETE FROM trace_stretches WHERE end > ?", [start]).map(drop)
    })?)
}

pub(crate) fn note_fault(store: &Store, line: usize, end: u64) -> Result<()> {
    Ok(store.write(|db| {
        marks::set(db, marks::TRACE_FAULT_LINE, line as i64)?;
        marks::set(db, marks::TRACE_FAULT_END, end as i64)
    })?)
}

/// A union merge can leave a record twice. Only the first is kept.
pub(crate) fn add(store: &Store, stretches: &[(u64, Hash)], entries: &[(Place, Entry)]) -> Result<()> {
    Ok(store.write(|db| {
        let mut insert =
            db.prepare_cached("INSERT OR IGNORE INTO trace_entries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
        for (Place { record, nth, start, length }, Entry { at, path, moved_from, intent, session, turn, .. }) in entries
        {
            let (path, moved_from) = (bytes(path), moved_from.as_deref().map(bytes));
            insert.execute(params![record, nth, start, length, at, path, moved_from, intent, session, turn])?;
        }
        stretches.iter().try_for_each(|&row| db.execute("INSERT INTO trace_stretches VALUES (?, ?)", row).map(drop))
    })?)
}

pub(crate) fn of_file(store: &Store, path: &Path) -> Result<Vec<Place>> {
    places(store, "path = ?", vec![Value::Blob(bytes(path).to_vec())])
}

/// The last `count` in `selection`, newest first.
pub(crate) fn newest(store: &Store, selection: &Selection, count: usize) -> Result<Vec<Place>> {
    let (mut clause, mut values) = super::authorship(selection);
    if let Some(spelt) = super::at_or_below(selection) {
        clause += " AND rowid IN (SELECT rowid FROM trace_entries WHERE path = ? OR path > ? AND path < ? UNION \
                   SELECT rowid FROM trace_entries WHERE moved_from = ? OR moved_from > ? AND moved_from < ?)";
        values.extend([spelt.clone(), spelt].concat());
    }
    let count = count.min(i32::MAX as usize);
    places(store, &format!("1{clause} ORDER BY at DESC, rowid DESC LIMIT {count}"), values)
}

fn places(store: &Store, clause: &str, values: Vec<Value>) -> Result<Vec<Place>> {
    let sql = format!("SELECT record, nth, start, length FROM trace_entries WHERE {clause}");
    query(store, &sql, params_from_iter(values), |row| {
        Ok(Place { record: row.get(0)?, nth: row.get(1)?, start: row.get(2)?, length: row.get(3)? })
    })
}
