//! Folders have no history. The ledger only notes who made them, so that undo leaves no empty ones behind.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use bailiwick_ids::{IntentId, SessionId};
use rusqlite::params;

use crate::tables::{self, bytes};
use crate::{Author, Ledger, Result, Selection};

impl Ledger {
    /// Notes that a program made `folders`. Those that are gone again are left out.
    pub fn note_folders(&self, folders: &[PathBuf], author: &Author) -> Result<()> {
        let folders: Vec<_> = folders.iter().filter(|folder| self.root.join(folder).is_dir()).collect();
        if folders.is_empty() {
            return Ok(());
        }
        Ok(self.store.write(|db| {
            let mut insert = db.prepare_cached("INSERT OR REPLACE INTO folders VALUES (?, ?, ?, ?)")?;
            folders.iter().try_for_each(|folder| {
                insert.execute(params![bytes(folder), author.intent, author.session, author.turn]).map(drop)
            })
        })?)
    }

    pub(crate) fn folders_made_by(&self, selection: &Selection) -> Result<Vec<PathBuf>> {
        let made = tables::query(&self.store, "SELECT path, intent, session, turn FROM folders", [], |row| {
            let (intent, session): (Option<IntentId>, SessionId) = (row.get(1)?, row.get(2)?);
            let is_selected = selection.matches(intent.as_ref(), Some(&session), row.get(3)?);
            Ok(is_selected.then_some(tables::path(row.get(0)?)))
        })?;
        let is_covered = |folder: &PathBuf| selection.path.as_ref().is_none_or(|path| folder.starts_with(path));
        Ok(made.into_iter().flatten().filter(is_covered).collect())
    }

    /// Removes those of `folders` that are empty, the deepest first, and the folders that this leaves empty.
    pub(crate) fn remove_empty(&self, folders: &BTreeSet<PathBuf>) {
        let Ok(root) = self.root.canonicalize() else { return };
        for folder in folders.iter().rev() {
            // A link on the way might lead out of the workspace.
            if root.join(folder).canonicalize().is_ok_and(|real| real == root.join(folder)) {
                let mut upwards = folder.ancestors().filter(|folder| folder.file_name().is_some());
                let _ = upwards.try_for_each(|folder| fs::remove_dir(root.join(folder)));
            }
        }
    }
}
