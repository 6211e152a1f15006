//! A file's history up to this moment: what is stored, and the outside edit that the disk may show on top of it.
//!
//! Looking stores no change. An outside edit is stored with the next change to its file.

mod renames;

use std::path::Path;

use bailiwick_git::Head;

use self::renames::Clues;
use crate::inode::Inode;
use crate::tables::{Pick, Record, Row};
use crate::weave::Weave;
use crate::{Change, Kind, Ledger, Result, Selection, State};

pub(crate) struct History {
    pub weave: Weave,
    /// What is in the weave and not yet stored.
    pub unstored: Record,
}

impl History {
    pub fn replay(ledger: &Ledger, unstored: Record) -> Result<Self> {
        let mut weave = Weave::default();
        if let Some((file, newest)) = unstored.follows {
            weave = ledger.weave(file, newest)?;
        }
        unstored.changes.iter().for_each(|change| weave.suppose(change.clone()));
        Ok(Self { weave, unstored })
    }

    pub fn edits(&self, selection: &Selection) -> Vec<usize> {
        (0..self.weave.rows.len()).filter(|&row| selection.has_edit(&self.weave.rows[row].change)).collect()
    }
}

pub(crate) struct Survey<'a> {
    pub ledger: &'a Ledger,
    pub head: Head,
    pub clues: Clues,
}

impl<'a> Survey<'a> {
    pub fn new(ledger: &'a Ledger) -> Self {
        Self { ledger, head: Head::of(&ledger.root), clues: Clues::default() }
    }

    pub fn history_at(&self, path: &Path) -> Result<History> {
        let (seen, inode) = (self.ledger.snapshot(path)?, Inode::at(&self.ledger.root, path));
        History::replay(self.ledger, self.catch_up(path, seen, inode.as_ref())?)
    }

    /// The record that brings the ledger up to `seen`. It has no changes if the ledger is there already.
    pub fn catch_up(&self, path: &Path, seen: Option<State>, inode: Option<&Inode>) -> Result<Record> {
        let (ledger, newest) = (self.ledger, self.resident(path, seen, inode)?);
        let mut record = Record::after(newest.as_ref());
        match newest {
            Some(newest) if newest.change.path == path && newest.change.new == seen => {}
            Some(newest) => record.changes.push(ledger.outside_edit(&newest, path, seen, &self.head)?),
            None if seen.is_none() => {}
            None => record.changes.push(ledger.describe(Kind::Found, (path, None), 0, (path, seen), &self.head)?),
        }
        Ok(record)
    }

    /// Rows of `selection`, with the files that the person has moved to its path.
    pub fn select(&self, selection: &Selection, pick: Pick) -> Result<Vec<Row>> {
        let moved = selection.path.as_deref().map(|path| self.moved_under(path)).transpose()?;
        self.ledger.changes().select(selection, &moved.unwrap_or_default(), pick)
    }

    /// The files that have an edit in `selection`, each by its newest change.
    pub fn files(&self, selection: &Selection) -> Result<Vec<Row>> {
        self.select(selection, Pick::EditedFiles)
    }

    pub fn history_of(&self, newest: &Row) -> Result<History> {
        History::replay(self.ledger, self.unstored(newest)?)
    }

    pub fn unstored(&self, newest: &Row) -> Result<Record> {
        Ok(Record { changes: Vec::from_iter(self.outside_edit(newest)?), ..Record::after(Some(newest)) })
    }

    /// What has happened to a file since its newest stored change.
    pub fn outside_edit(&self, newest: &Row) -> Result<Option<Change>> {
        let (ledger, last) = (self.ledger, &newest.change);
        let mut seen = if self.is_last_at_its_place(newest)? { ledger.snapshot(&last.path)? } else { None };
        if seen.is_some() && seen == last.new {
            return Ok(None);
        }
        let inode = Inode::at(&ledger.root, &last.path);
        if self.renamed_to(&last.path, inode.as_ref())?.is_some() {
            seen = None;
        }
        let (path, seen) = match self.destination(newest, seen, inode.as_ref())? {
            Some(path) => (path.clone(), ledger.snapshot(&path)?),
            None if seen == last.new => return Ok(None),
            None => (last.path.clone(), seen),
        };
        ledger.outside_edit(newest, &path, seen, &self.head).map(Some)
    }
}
