//! The `leases` table: who may change which file, and what recovery needs to know if they die.

use std::path::{Path, PathBuf};

use bailiwick_store::{Store, now_ms};
use rusqlite::{Connection, OptionalExtension, params};

use super::{bytes, column, execute, from_json, path, plans, query, to_json};
use crate::{Author, Result, State};

pub struct Held {
    pub path: PathBuf,
    pub owner: String,
    pub at: i64,
    pub author: Author,
    /// Set for a file that a program is changing.
    pub before: Option<Option<State>>,
    /// Set once the program has been seen to leave it so.
    pub after: Option<Option<State>>,
    /// The time, in nanoseconds, up to which the program was seen to be its only writer.
    pub own_until: Option<i64>,
}

/// Something for recovery to know, as the field of [`Held`] with that name.
pub enum Note {
    Before(Option<State>),
    After(Option<State>),
    OwnUntil(i64),
}

pub fn take(db: &Connection, paths: &[PathBuf], owner: &str, author: &Author) -> rusqlite::Result<()> {
    let mut insert =
        db.prepare_cached("INSERT OR REPLACE INTO leases (path, owner, at, author) VALUES (?, ?, ?, ?)")?;
    let author = to_json(author)?;
    paths.iter().try_for_each(|path| insert.execute(params![bytes(path), owner, now_ms(), author]).map(drop))
}

pub fn note(store: &Store, path: &Path, note: Note) -> Result<()> {
    let path = bytes(path);
    let set = |db: &Connection, name: &str, value: &dyn rusqlite::ToSql| {
        db.prepare_cached(&format!("UPDATE leases SET {name} = ? WHERE path = ?"))?.execute((value, path)).map(drop)
    };
    Ok(store.write(|db| match note {
        Note::Before(state) => set(db, "before", &to_json(&state)?),
        Note::After(state) => set(db, "after", &to_json(&state)?),
        Note::OwnUntil(time) => set(db, "own_until", &time),
    })?)
}

/// Ends the lease of `owner` on `path`, or else all of them. An unsettled plan keeps its files until recovery.
pub fn release(db: &Connection, owner: &str, path: Option<&Path>) -> rusqlite::Result<()> {
    match path {
        _ if plans::exists(db, owner)? => Ok(0),
        Some(path) => {
            db.prepare_cached("DELETE FROM leases WHERE path = ? AND owner = ?")?.execute((bytes(path), owner))
        }
        None => db.prepare_cached("DELETE FROM leases WHERE owner = ?")?.execute([owner]),
    }
    .map(drop)
}

pub fn release_older(store: &Store, owner: &str, age_ms: i64) -> Result<()> {
    execute(store, "DELETE FROM leases WHERE owner = ? AND abs(? - at) >= ?", (owner, now_ms(), age_ms)).map(drop)
}

/// The first lease on one of `paths` whose owner is not `except`.
pub fn holder(db: &Connection, paths: &[PathBuf], except: &str) -> rusqlite::Result<Option<Held>> {
    let mut select = db.prepare_cached("SELECT * FROM leases WHERE path = ? AND owner <> ?")?;
    paths.iter().find_map(|path| select.query_row((bytes(path), except), read).optional().transpose()).transpose()
}

pub fn of(store: &Store, owner: &str) -> Result<Vec<Held>> {
    query(store, "SELECT * FROM leases WHERE owner = ?", [owner], read)
}

pub fn all(store: &Store) -> Result<Vec<Held>> {
    query(store, "SELECT * FROM leases", [], read)
}

pub fn owners(store: &Store) -> Result<Vec<String>> {
    column(store, "SELECT DISTINCT owner FROM leases", [])
}

/// When the leases of `owner`, or else of anyone, were taken.
pub fn times(store: &Store, owner: Option<&str>) -> Result<Vec<i64>> {
    column(store, "SELECT at FROM leases WHERE owner = coalesce(?, owner)", [owner])
}

fn read(row: &rusqlite::Row) -> rusqlite::Result<Held> {
    let state = |column| row.get::<_, Option<String>>(column)?.map(|_| from_json(row, column)).transpose();
    let (path, owner, author) = (path(row.get(0)?), row.get(1)?, from_json(row, 3)?);
    Ok(Held { path, owner, at: row.get(2)?, author, before: state(4)?, after: state(5)?, own_until: row.get(6)? })
}
