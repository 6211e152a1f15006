//! The `changes` and `files` tables.

use std::path::{Path, PathBuf};

use bailiwick_ids::{IntentId, SessionId};
use bailiwick_store::{Hash, Store};
use rusqlite::types::Value;
use rusqlite::{Connection, Params, params, params_from_iter};
use serde::{Deserialize, Serialize};

use super::{bytes, column, from_json, path, query, to_json};
use crate::inode::Inode;
use crate::{Author, Change, Kind, Result, Selection, State};

/// A stored change.
#[derive(Clone, Debug)]
pub(crate) struct Row {
    pub id: i64,
    pub file: i64,
    pub change: Change,
}

/// Changes to one file that are yet to be stored, oldest first.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Record {
    /// The file and its newest stored change; `None` for a file that is new to the ledger.
    pub follows: Option<(i64, i64)>,
    pub changes: Vec<Change>,
}

impl Record {
    pub fn after(newest: Option<&Row>) -> Self {
        Self { follows: newest.map(|row| (row.file, row.id)), changes: Vec::new() }
    }

    pub fn insert(&self, db: &Connection, root: &Path) -> rusqlite::Result<()> {
        let Some(last) = self.changes.last() else { return Ok(()) };
        let file = match self.follows {
            Some((file, _)) => file,
            None => db.prepare_cached("SELECT coalesce(max(id), 0) + 1 FROM files")?.query_row([], |row| row.get(0))?,
        };
        self.changes.iter().try_for_each(|change| insert_change(db, file, change))?;
        let identity = last.new.and_then(|_| Inode::at(root, &last.path)?.identity);
        let values = params![file, bytes(&last.path), last.new.map(|new| new.hash), db.last_insert_rowid(), identity];
        db.prepare_cached("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?)")?.execute(values).map(drop)
    }
}

fn insert_change(db: &Connection, file: i64, change: &Change) -> rusqlite::Result<()> {
    let (old, new, author) = (change.old, change.new, change.author.as_ref());
    db.prepare_cached("INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?
        .execute(params![
            file,
            change.at,
            change.kind.to_string(),
            bytes(&change.path),
            change.moved_from.as_deref().map(bytes),
            old.map(|old| old.hash),
            old.map(|old| old.mode),
            old.map(|old| old.size),
            new.map(|new| new.hash),
            new.map(|new| new.mode),
            new.map(|new| new.size),
            change.intent(),
            author.map(|author| &author.session),
            author.and_then(|author| author.turn),
            author.and_then(|author| author.model.as_ref()),
            author.map(|author| &author.command),
            change.branch,
            change.head,
            to_json(&change.delta)?,
            change.is_unconfirmed(),
        ])
        .map(drop)
}

/// Questions about the stored changes. They look at no file, and so know nothing of the person's latest edits.
#[derive(Clone, Copy)]
pub struct Changes<'a>(pub(crate) &'a Store);

impl Changes<'_> {
    /// The number of the newest change; 0 before the first.
    pub fn newest_id(self) -> Result<i64> {
        Ok(column(self.0, "SELECT coalesce(max(id), 0) FROM changes", [])?.pop().unwrap_or(0))
    }

    /// Each of `intents` that has changes, with the number of its newest.
    pub fn newest_ids(self, intents: &[IntentId]) -> Result<Vec<(IntentId, i64)>> {
        let sql = "SELECT * FROM (SELECT value, (SELECT max(id) FROM changes WHERE intent = value) AS newest
                   FROM json_each(?)) WHERE newest NOTNULL";
        query(self.0, sql, [serde_json::json!(intents).to_string()], |row| row.try_into())
    }

    /// When the file at `path` was first edited on the commit `head`, or else last. A redo may bring back any edit.
    pub(crate) fn first_edit_on(self, path: &Path, head: Option<&str>) -> Result<Option<i64>> {
        let sql = "SELECT min(at) FROM changes JOIN files ON files.id = file
                   WHERE files.path = ? AND kind = 'edit' AND (head IS ? OR changes.id = newest
                   OR (SELECT kind FROM changes WHERE id = newest) = 'redo')";
        Ok(column(self.0, sql, (bytes(path), head))?.pop().flatten())
    }

    /// Those that follow the change `id`, oldest first.
    pub fn after(self, id: i64) -> Result<Vec<Change>> {
        self.rows_after(id, i32::MAX as usize).map(bare)
    }

    /// The edits at or after `since_ms`, oldest first. It reads every row, so it is for rare use.
    pub fn edits_since(self, since_ms: i64) -> Result<Vec<Change>> {
        self.rows("at >= ? AND +kind = 'edit' ORDER BY id", [since_ms]).map(bare)
    }

    /// An intent's last `count` changes, newest first.
    pub fn recent(self, intent: &IntentId, count: usize) -> Result<Vec<Change>> {
        self.rows("intent = ? ORDER BY id DESC LIMIT ?", (intent, count)).map(bare)
    }

    /// The latest changes to the files that have been at `path`, newest first.
    pub fn at(self, path: &Path) -> Result<Vec<Change>> {
        self.rows("file IN (SELECT id FROM files WHERE path = ?) ORDER BY id DESC LIMIT 1000", [bytes(path)]).map(bare)
    }

    /// The newest change to each file at or below `place`.
    pub(crate) fn newest_below(self, place: &Path) -> Result<Vec<Change>> {
        let clause = "id IN (SELECT newest FROM files WHERE path = ? OR path > ? AND path < ?)";
        let place = bytes(place).strip_suffix(b"/").unwrap_or(bytes(place));
        self.rows(clause, (place, [place, b"/"].concat(), [place, b"0"].concat())).map(bare)
    }

    pub fn exist(self, intent: &IntentId) -> Result<bool> {
        Ok(!self.recent(intent, 1)?.is_empty())
    }

    /// The changes to a file since it last had the content `hash` at `path`, oldest first.
    pub fn since_version(self, path: &Path, hash: Hash) -> Result<Vec<Change>> {
        let clause = "path = ?1 AND new_hash = ?2 AND file IN (SELECT id FROM files WHERE path = ?1 UNION
                      SELECT file FROM changes WHERE moved_from = ?1) ORDER BY id DESC LIMIT 1";
        let Some(then) = self.rows(clause, (bytes(path), hash))?.pop() else { return Ok(Vec::new()) };
        self.rows("file = ? AND id > ? ORDER BY id", [then.file, then.id]).map(bare)
    }

    /// The paths that a session changed at or after `since_ms`, sorted, with both ends of a rename.
    pub fn paths_of_session(self, session: &SessionId, since_ms: i64) -> Result<Vec<PathBuf>> {
        let sql = "SELECT path FROM changes WHERE session = ?1 AND at >= ?2 UNION \
                   SELECT moved_from FROM changes WHERE session = ?1 AND at >= ?2 AND moved_from IS NOT NULL";
        self.paths(sql, (session, since_ms))
    }

    /// Each path that an intent has changed, with the last such intent and its time.
    pub fn last_intents(self) -> Result<Vec<(PathBuf, IntentId, i64)>> {
        let sql = "SELECT path, intent, max(at) FROM changes WHERE intent IS NOT NULL GROUP BY path";
        query(self.0, sql, [], |row| Ok((path(row.get(0)?), row.get(1)?, row.get(2)?)))
    }

    /// The intent of the newest change to the file at `path`.
    pub fn last_intent_at(self, path: &Path) -> Result<Option<IntentId>> {
        let sql = "SELECT intent FROM changes WHERE id IN (SELECT newest FROM files WHERE path = ?) AND intent NOTNULL";
        Ok(column(self.0, sql, [bytes(path)])?.into_iter().next())
    }

    /// Who changed files after `since_ms`, the latest first, each with those files' names and commas between them.
    pub fn paths_by_intent(self, since_ms: i64) -> Result<Vec<(Option<IntentId>, String)>> {
        let sql = "SELECT intent, group_concat(DISTINCT CAST(path AS TEXT)) FROM changes
                   WHERE at > ? AND kind <> 'found' GROUP BY intent ORDER BY max(at) DESC";
        query(self.0, sql, [since_ms], |row| row.try_into())
    }

    pub fn intents(self) -> Result<Vec<IntentId>> {
        column(self.0, "SELECT DISTINCT intent FROM changes WHERE intent IS NOT NULL", [])
    }

    /// Whether the session or the intent of `author` made the file at `path`, and nobody else has changed it.
    pub fn is_all_by(self, path: &Path, author: &Author) -> Result<bool> {
        let sql = "SELECT min(kind = 'edit' AND NOT unconfirmed AND (session IS ?2 OR coalesce(intent = ?3, 0)))
                   FROM changes WHERE file IN (SELECT id FROM files WHERE path = ?1)";
        Ok(column::<Option<bool>>(self.0, sql, (bytes(path), &author.session, &author.intent))? == [Some(true)])
    }

    /// The number of the newest change at `path`, and the state that it left.
    pub fn newest_state(self, path: &Path) -> Result<Option<(i64, Option<State>)>> {
        Ok(self.newest_at(path)?.map(|row| (row.id, row.change.new)))
    }

    pub(crate) fn get(self, id: i64) -> Result<Option<Row>> {
        Ok(self.rows("id = ?", [id])?.pop())
    }

    pub(crate) fn rows_after(self, id: i64, count: usize) -> Result<Vec<Row>> {
        self.rows("id > ? ORDER BY id LIMIT ?", (id, count))
    }

    pub(crate) fn has_authored_after(self, id: i64) -> Result<bool> {
        Ok(column::<bool>(self.0, "SELECT 1 FROM changes WHERE id > ? AND +session IS NOT NULL LIMIT 1", [id])?
            == [true])
    }

    /// A file's changes up to and including `newest`, oldest first.
    pub(crate) fn history(self, file: i64, newest: i64) -> Result<Vec<Row>> {
        self.rows("file = ? AND id <= ? ORDER BY id", [file, newest])
    }

    pub(crate) fn edits_by(self, file: i64, intent: &IntentId) -> Result<Vec<Row>> {
        self.rows("file = ? AND intent = ? AND kind = 'edit' ORDER BY id", (file, intent))
    }

    pub(crate) fn reversals(self, file: i64) -> Result<Vec<Row>> {
        self.rows("file = ? AND kind IN ('undo', 'redo') ORDER BY id", [file])
    }

    /// Newest first.
    pub(crate) fn renames(self, file: i64) -> Result<Vec<Row>> {
        self.rows("file = ? AND moved_from IS NOT NULL ORDER BY id DESC", [file])
    }

    pub(crate) fn newest_of(self, file: i64) -> Result<Option<Row>> {
        Ok(self.rows("id = (SELECT newest FROM files WHERE id = ?)", [file])?.pop())
    }

    /// The newest change of the file at `path`, or else of the last one deleted there.
    pub(crate) fn newest_at(self, path: &Path) -> Result<Option<Row>> {
        let clause = "id = (SELECT newest FROM files WHERE path = ? ORDER BY hash IS NULL, newest DESC LIMIT 1)";
        Ok(self.rows(clause, [bytes(path)])?.pop())
    }

    /// The newest change of the last file that was renamed away from `path`.
    pub(crate) fn newest_moved_from(self, path: &Path) -> Result<Option<Row>> {
        let clause = "id = (SELECT newest FROM files WHERE id =
                      (SELECT file FROM changes WHERE moved_from = ? ORDER BY id DESC LIMIT 1))";
        Ok(self.rows(clause, [bytes(path)])?.pop())
    }

    /// The newest change of each file that has this inode and is not at `path`.
    pub(crate) fn newest_with_inode(self, identity: &str, path: &Path) -> Result<Vec<Row>> {
        let clause = "id IN (SELECT newest FROM files WHERE identity = ? AND path <> ?) ORDER BY id DESC";
        self.rows(clause, (identity, bytes(path)))
    }

    pub(crate) fn newest_with_content(self, hash: Hash) -> Result<Vec<Row>> {
        self.rows("id IN (SELECT newest FROM files WHERE hash = ? LIMIT 16)", [hash])
    }

    pub(crate) fn inode_of(self, file: i64) -> Result<Option<String>> {
        Ok(column(self.0, "SELECT identity FROM files WHERE id = ?", [file])?.pop().flatten())
    }

    /// The `count` files that were changed last and still exist, each with its newest change's number.
    pub(crate) fn recent_files(self, count: usize) -> Result<Vec<(i64, PathBuf)>> {
        let sql = "SELECT newest, path FROM files WHERE hash IS NOT NULL ORDER BY newest DESC LIMIT ?";
        query(self.0, sql, [count], |row| Ok((row.get(0)?, path(row.get(1)?))))
    }

    /// Whether nothing was stored for the file since `record` was made.
    pub(crate) fn still_follows(self, record: &Record) -> Result<bool> {
        let Some((file, newest)) = record.follows else { return Ok(true) };
        Ok(column::<i64>(self.0, "SELECT newest FROM files WHERE id = ?", [file])? == [newest])
    }

    /// An earlier change that left the file with the content `hash`, best at the path and on the branch of `change`.
    pub(crate) fn known_version(self, file: i64, change: &Change, hash: Option<Hash>) -> Result<Option<i64>> {
        let Some(new) = change.new.filter(|new| change.old.is_none_or(|old| old.hash != new.hash)) else {
            return Ok(None);
        };
        let sql = "SELECT id FROM (SELECT id, path, branch, new_mode FROM changes WHERE file = ?1 AND new_hash = ?2
                                   ORDER BY id DESC LIMIT 32)
                   WHERE (new_mode = ?3) = ?4 ORDER BY path = ?5 DESC, branch IS ?6 DESC, id DESC LIMIT 1";
        let values = params![file, hash, State::LINK, new.is_link(), bytes(&change.path), change.branch];
        Ok(column(self.0, sql, values)?.pop())
    }

    /// Whether at most `count` changes of the file follow `since`, and all are edits of `intent`.
    pub(crate) fn are_own_since(self, file: i64, since: i64, intent: Option<&IntentId>, count: usize) -> Result<bool> {
        let sql = "SELECT kind = 'edit' AND intent IS ?3 FROM changes WHERE file = ?1 AND id > ?2 ORDER BY id LIMIT ?4";
        let own: Vec<bool> = column(self.0, sql, (file, since, intent, count + 1))?;
        Ok(own.len() <= count && own.into_iter().all(|own| own))
    }

    /// The newest version of each file.
    pub(crate) fn latest_contents(self) -> Result<Vec<Hash>> {
        column(self.0, "SELECT hash FROM files WHERE hash IS NOT NULL", [])
    }

    /// Both sides of the intent's changes, and the latest version of their files.
    pub(crate) fn contents_of(self, intent: &IntentId) -> Result<Vec<Hash>> {
        let sql = "SELECT old_hash, new_hash, hash FROM changes JOIN files ON files.id = file WHERE intent = ?";
        let hashes: Vec<[Option<Hash>; 3]> =
            query(self.0, sql, [intent], |row| Ok([row.get(0)?, row.get(1)?, row.get(2)?]))?;
        Ok(hashes.into_iter().flatten().flatten().collect())
    }

    /// The files in `moved` count as being at the selection's path.
    pub(crate) fn select(self, selection: &Selection, moved: &[i64], pick: Pick) -> Result<Vec<Row>> {
        let (condition, values) = condition(selection, moved);
        let files_with = |changes: &str| {
            let files = format!("SELECT file FROM changes WHERE {changes} AND {condition}");
            format!("id IN (SELECT newest FROM files WHERE id IN ({files})) ORDER BY path")
        };
        let last = |count: usize| format!("{condition} ORDER BY id DESC LIMIT {}", count.min(i32::MAX as usize));
        let clause = match pick {
            Pick::EditedFiles => files_with("+kind = 'edit'"),
            Pick::UnconfirmedFiles => files_with("unconfirmed"),
            Pick::LastFiles(count) => format!("id IN (SELECT newest FROM files) AND {}", last(count)),
            Pick::LastChanges(count) => last(count),
        };
        self.rows(&clause, params_from_iter(values))
    }

    fn rows(self, clause: &str, values: impl Params) -> Result<Vec<Row>> {
        query(self.0, &format!("SELECT * FROM changes WHERE {clause}"), values, read_row)
    }

    fn paths(self, sql: &str, values: impl Params) -> Result<Vec<PathBuf>> {
        query(self.0, sql, values, |row| row.get(0).map(path))
    }
}

/// Which rows of a selection are wanted. A file is given by its newest change.
pub(crate) enum Pick {
    EditedFiles,
    UnconfirmedFiles,
    /// So many files whose newest change is in the selection, newest first.
    LastFiles(usize),
    LastChanges(usize),
}

fn bare(rows: Vec<Row>) -> Vec<Change> {
    rows.into_iter().map(|row| row.change).collect()
}

fn condition(selection: &Selection, moved: &[i64]) -> (String, Vec<Value>) {
    let (authors, mut values) = super::authorship(selection);
    let mut clause = format!("kind <> 'found'{authors}");
    if let Some(spelt) = super::at_or_below(selection) {
        clause += " AND file IN (SELECT id FROM files WHERE path = ? OR path > ? AND path < ? UNION \
                             SELECT file FROM changes WHERE moved_from = ? OR moved_from > ? AND moved_from < ? \
                             UNION SELECT value FROM json_each(?))";
        values.extend([&spelt[..], &spelt, &[format!("{moved:?}").into()]].concat());
    }
    (clause, values)
}

fn read_row(row: &rusqlite::Row) -> rusqlite::Result<Row> {
    let state = |first: usize| -> rusqlite::Result<_> {
        let Some(hash) = row.get(first)? else { return Ok(None) };
        Ok(Some(State { hash, mode: row.get(first + 1)?, size: row.get(first + 2)? }))
    };
    let author = |session| -> rusqlite::Result<_> {
        Ok(Author {
            intent: row.get(12)?,
            session,
            turn: row.get(14)?,
            model: row.get(15)?,
            command: row.get(16)?,
            unconfirmed: row.get(20)?,
        })
    };
    let kind = row.get_ref(3)?.as_str()?;
    let change = Change {
        at: row.get(2)?,
        kind: kind.parse().unwrap_or(Kind::Outside),
        path: path(row.get(4)?),
        moved_from: row.get::<_, Option<_>>(5)?.map(path),
        old: state(6)?,
        new: state(9)?,
        author: row.get::<_, Option<_>>(13)?.map(author).transpose()?,
        branch: row.get(17)?,
        head: row.get(18)?,
        delta: from_json(row, 19)?,
    };
    Ok(Row { id: row.get(0)?, file: row.get(1)?, change })
}
