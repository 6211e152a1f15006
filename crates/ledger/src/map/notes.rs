//! The word that the map has for each file of an intent. It tells what the intent's work in effect comes to.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;

use bailiwick_ids::IntentId;
use rusqlite::params;
use strum::{AsRefStr, EnumString, VariantArray};

use crate::tables::{self, Row, bytes, column, query};
use crate::weave::UNDONE;
use crate::{Change, Kind, Ledger, Result};

/// Where two files have had one name, the earlier variant is the one that is told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, AsRefStr, EnumString, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Note {
    Created,
    Changed,
    Renamed,
    Deleted,
    #[strum(serialize = "moved away")]
    MovedAway,
    #[strum(serialize = "since deleted")]
    SinceDeleted,
    Undone,
    /// The name needs no line any more.
    Gone,
}

pub(super) type Notes = BTreeMap<PathBuf, Note>;

impl Ledger {
    /// Stores what `rows` change about the map, to be listed next.
    pub(crate) fn take_notes(&self, rows: &[Row]) -> Result<()> {
        let mut affected = BTreeSet::new();
        for row in rows {
            affected.extend(self.affected_by(row)?.into_iter().map(|intent| (intent, row.file)));
        }
        let mut news = Vec::new();
        for (intent, file) in affected {
            let known = self.notes("file = ? AND intent = ?", params![file, intent])?;
            let mut notes: Notes = known.keys().map(|path| (path.clone(), Note::Gone)).collect();
            notes.extend(self.derive(&intent, file)?);
            notes.retain(|path, note| known.get(path) != Some(note));
            news.extend(notes.into_iter().map(|(path, note)| (intent.clone(), path, file, note)));
        }
        if news.is_empty() {
            return Ok(());
        }
        Ok(self.store.write(|db| {
            let mut insert = db.prepare_cached("INSERT OR REPLACE INTO map_notes VALUES (?, ?, ?, ?, 0)")?;
            news.iter().try_for_each(|(intent, path, file, note)| {
                insert.execute(params![intent, bytes(path), file, note.as_ref()]).map(drop)
            })
        })?)
    }

    /// Those with notes that the map lacks, or else `all` that have any.
    pub(super) fn intents_to_list(&self, all: bool) -> Result<BTreeSet<IntentId>> {
        let sql = if all { "SELECT intent FROM map_notes" } else { "SELECT intent FROM map_notes WHERE listed = 0" };
        Ok(column(&self.store, sql, [])?.into_iter().collect())
    }

    pub(super) fn notes_of(&self, intent: &IntentId, only_new: bool) -> Result<Notes> {
        let new = "intent = ?1 AND path IN (SELECT path FROM map_notes WHERE listed = 0 AND +intent = ?1)";
        self.notes(if only_new { new } else { "intent = ?" }, [intent])
    }

    /// For each intent, how many of its files have changes in effect, and how many were undone.
    pub fn file_counts(&self) -> Result<HashMap<IntentId, (usize, usize)>> {
        let sql = "SELECT intent, sum(note <> 'undone'), sum(note = 'undone') FROM intent_files GROUP BY intent";
        Ok(query(&self.store, sql, [], |row| Ok((row.get(0)?, (row.get(1)?, row.get(2)?))))?.into_iter().collect())
    }

    /// The stored notes that `clause` picks.
    fn notes(&self, clause: &str, values: impl rusqlite::Params) -> Result<Notes> {
        let read = |row: &rusqlite::Row| Ok((tables::path(row.get(0)?), row.get::<_, String>(1)?));
        let mut notes = Notes::new();
        for (path, word) in
            query(&self.store, &format!("SELECT path, note FROM map_notes WHERE {clause}"), values, read)?
        {
            let note = word.parse().unwrap_or(Note::Changed);
            notes.entry(path).and_modify(|other| *other = note.min(*other)).or_insert(note);
        }
        Ok(notes)
    }

    /// The intents whose notes on the file may be outdated. An intent's further edits in place outdate nothing.
    fn affected_by(&self, Row { file, change, .. }: &Row) -> Result<Vec<IntentId>> {
        let mut intents: Vec<IntentId> = Vec::new();
        let is_in_place = change.is_in_place();
        if !is_in_place {
            intents = column(&self.store, "SELECT intent FROM map_notes WHERE file = ?", [file])?;
        }
        for (edit, _) in reversed_by(change) {
            intents.extend(self.changes().get(edit)?.and_then(|row| row.change.author?.intent));
        }
        if let Some(intent) = change.intent().filter(|_| change.kind == Kind::Edit) {
            let known = self.notes("file = ? AND intent = ?", params![file, intent])?;
            let is_told = known.get(&change.path).is_some_and(|&note| note <= Note::Renamed);
            intents.extend((!is_in_place || !is_told).then(|| intent.to_owned()));
        }
        Ok(intents)
    }

    fn derive(&self, intent: &IntentId, file: i64) -> Result<Vec<(PathBuf, Note)>> {
        let reversals = self.changes().reversals(file)?;
        let undone: BTreeMap<i64, bool> = reversals.iter().flat_map(|row| reversed_by(&row.change)).collect();
        let mut edits = self.changes().edits_by(file, intent)?;
        let is_scratch = edits.first().zip(edits.last()).is_some_and(|(a, z)| a.change.old.or(z.change.new).is_none());
        let last_name = edits.last().map(|row| row.change.path.clone());
        edits.retain(|row| undone.get(&row.id) != Some(&true));
        let Some(Row { change: now, .. }) = self.changes().newest_of(file)? else { return Ok(Vec::new()) };
        let Some((first, last)) = edits.first().zip(edits.last()) else {
            let name = if now.new.is_some() { Some(now.path) } else { last_name.filter(|_| !is_scratch) };
            return Ok(Vec::from_iter(name.map(|name| (name, Note::Undone))));
        };
        let origin = edits.iter().find_map(|row| row.change.moved_from.clone()).filter(|origin| *origin != now.path);
        Ok(match (first.change.old, last.change.new, origin) {
            (None, None, _) => Vec::new(),
            (_, None, origin) => vec![(origin.unwrap_or_else(|| last.change.path.clone()), Note::Deleted)],
            _ if now.new.is_none() => vec![(now.path, Note::SinceDeleted)],
            (None, ..) => vec![(now.path, Note::Created)],
            (.., Some(origin)) => vec![(origin, Note::MovedAway), (now.path, Note::Renamed)],
            _ => vec![(now.path, Note::Changed)],
        })
    }
}

pub(crate) fn mark_listed(db: &rusqlite::Connection) -> rusqlite::Result<()> {
    db.prepare_cached("UPDATE map_notes SET listed = 1 WHERE listed = 0")?.execute([]).map(drop)
}

impl Change {
    /// Whether the file keeps its name, and neither comes nor goes.
    pub(super) fn is_in_place(&self) -> bool {
        self.moved_from.is_none() && self.old.is_some() == self.new.is_some()
    }
}

/// The edits that `change` undid (true) or redid.
fn reversed_by(change: &Change) -> impl Iterator<Item = (i64, bool)> {
    let parts = change.delta.recall.iter().flat_map(|recall| &recall.parts);
    parts.filter(|&&(_, slot, _)| slot == UNDONE).map(|&(edit, _, undone)| (edit, undone))
}
