//! The ledger's shared tables. Each file here owns one, and holds all of its SQL.

mod changes;
mod kept_files;
pub(crate) mod leases;
pub(crate) mod marks;
pub(crate) mod plans;
pub(crate) mod trace_index;

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use bailiwick_store::Store;
use rusqlite::types::{Type, Value};
use rusqlite::{Params, Row as SqlRow};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use changes::Changes;
pub(crate) use changes::{Pick, Record, Row};
pub use kept_files::{Kept, KeptFiles};

use crate::{Result, Selection};

pub(crate) fn query<T>(
    store: &Store,
    sql: &str,
    values: impl Params,
    read: impl FnMut(&SqlRow) -> rusqlite::Result<T>,
) -> Result<Vec<T>> {
    Ok(store.read(|db| db.prepare_cached(sql)?.query_map(values, read)?.collect())?)
}

/// The first column of each row.
pub(crate) fn column<T: rusqlite::types::FromSql>(store: &Store, sql: &str, values: impl Params) -> Result<Vec<T>> {
    query(store, sql, values, |row| row.get(0))
}

/// Gives the number of rows that it changed.
fn execute(store: &Store, sql: &str, values: impl Params) -> Result<usize> {
    Ok(store.write(|db| db.prepare_cached(sql)?.execute(values))?)
}

/// The conditions on who made a change, each after an `AND`, and their values.
fn authorship(selection: &Selection) -> (String, Vec<Value>) {
    let (mut clause, mut values) = (String::new(), Vec::new());
    if let Some(intent) = &selection.intent {
        clause += " AND intent = ?";
        values.push(intent.to_string().into());
    }
    let own_from = clause.len();
    if let Some(session) = &selection.session {
        clause += " AND session = ?";
        values.push(session.to_string().into());
    }
    if let Some(turns) = &selection.turns {
        clause += " AND turn BETWEEN ? AND ?";
        values.extend([*turns.start(), *turns.end()].map(Value::from));
    }
    if !selection.inherited.is_empty() {
        let own = clause.split_off(own_from);
        clause += &format!(" AND (1{own} OR (session, turn) IN (SELECT value ->> 0, value ->> 1 FROM json_each(?)))");
        values.push(serde_json::json!(selection.inherited).to_string().into());
    }
    (clause, values)
}

/// The selection's path, and the bounds of those below it.
fn at_or_below(selection: &Selection) -> Option<[Value; 3]> {
    let path = selection.path.as_deref().filter(|path| path.file_name().is_some())?;
    // `0` is the byte after `/`.
    Some(["", "/", "0"].map(|end| Value::Blob([bytes(path), end.as_bytes()].concat())))
}

pub(crate) fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

pub(crate) fn path(bytes: Vec<u8>) -> PathBuf {
    OsString::from_vec(bytes).into()
}

fn to_json(value: &impl Serialize) -> rusqlite::Result<String> {
    serde_json::to_string(value).map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
}

fn from_json<T: DeserializeOwned>(row: &SqlRow, column: usize) -> rusqlite::Result<T> {
    serde_json::from_str(row.get_ref(column)?.as_str()?)
        .map_err(|error| rusqlite::Error::FromSqlConversionFailure(column, Type::Text, error.into()))
}
