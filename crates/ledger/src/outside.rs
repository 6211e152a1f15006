//! Turning two states of a file into changes. A gap since the ledger last saw the file is an outside edit.
//!
//! Explaining one replays the file's history, so the first write after a save, a checkout or a merge costs more.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use bailiwick_git::Head;
use bailiwick_store::{Hash, now_ms};

use crate::delta::{Delta, Edit, Recall};
use crate::inode::Inode;
use crate::line_ends::LineEnd;
use crate::survey::Survey;
use crate::tables::{Record, Row};
use crate::text::Content;
use crate::weave::Flip;
use crate::{Author, Change, Error, Kind, Ledger, Result, State};

/// An intent that restores what was there before so many of its own changes has not written those lines.
const OWN_RETURN_SPAN: usize = 64;
/// How many of a file's newest hunks are looked for in what a checkout or merge left.
const CHECKOUT_PARTS: usize = 256;

impl Ledger {
    /// `record`, which leads up to `old`, and then `author` turning that into `new`.
    pub(crate) fn record_edit(
        &self,
        mut record: Record,
        old: (&Path, Option<State>),
        new: (&Path, Option<State>),
        author: &Author,
        head: &Head,
    ) -> Result<Record> {
        let mut change = self.describe(Kind::Edit, old, 0, new, head)?;
        change.author = Some(author.shortened());
        if let Some((file, _)) = record.follows {
            if author.runs_git() {
                self.recognise(file, &mut change)?;
            } else if let Some(known) = self.changes().known_version(file, &change, change.new.map(|new| new.hash))?
                && record.changes.is_empty()
                && self.changes().are_own_since(file, known, author.intent.as_ref(), OWN_RETURN_SPAN)?
            {
                change.delta.recall = back_to(known);
            }
        }
        record.changes.push(change);
        Ok(record)
    }

    pub(crate) fn outside_edit(&self, newest: &Row, path: &Path, seen: Option<State>, head: &Head) -> Result<Change> {
        let last = &newest.change;
        let mut change = self.describe(Kind::Outside, (&last.path, last.new), last.delta.lines, (path, seen), head)?;
        if !self.recognise(newest.file, &mut change)? {
            self.explain_outside(newest, &mut change)?;
        }
        if let Some(inode) = Inode::at(&self.root, path) {
            change.at = inode.changed_at.max(last.at).min(change.at);
        }
        Ok(change)
    }

    /// Stores what the person has done to `files`, which looking alone never does. Gives the ids of the rows whose files
    /// they have left alone.
    pub(crate) fn store_outside_edits(&self, files: &[Row]) -> Result<HashSet<i64>> {
        let (survey, mut unchanged, mut is_behind) = (Survey::new(self), HashSet::new(), false);
        for newest in files {
            let record = survey.unstored(newest)?;
            let Some(change) = record.changes.last() else {
                unchanged.insert(newest.id);
                continue;
            };
            if change.new.is_none() && change.branch != newest.change.branch {
                // It has only left with its branch.
                continue;
            }
            let paths: Vec<_> = change.moved_from.iter().chain([&change.path]).cloned().collect();
            let by = Author::program("commit");
            // Whoever holds the file stores this with their own change.
            let Ok(_leases) = self.lease_all(&paths, &by, Duration::ZERO) else { continue };
            if self.changes().still_follows(&record)? {
                self.store.write(|db| record.insert(db, &self.root))?;
                is_behind = true;
            }
        }
        if is_behind {
            self.export_all()?;
        }
        Ok(unchanged)
    }

    /// Tells `change` as a return to an earlier version if it is one, be it with other line ends.
    fn recognise(&self, file: i64, change: &mut Change) -> Result<bool> {
        let mut known = self.changes().known_version(file, change, change.new.map(|new| new.hash))?;
        if known.is_none() {
            let new = self.content(&change.path, change.new.as_ref())?;
            let (lines, old) = (new.lines(), Content::load(&self.store.blobs(), change.old.as_ref())?);
            let Some(end) = LineEnd::of_all(&lines).filter(|_| !new.is_opaque()) else { return Ok(false) };
            if let Some(old) = old.as_ref().map(Content::lines).filter(|old| LineEnd::converted(old, &lines).is_some())
            {
                (change.delta.edit, change.delta.line_ends) = Edit::across_conversion(&old, &lines);
            }
            known =
                self.changes().known_version(file, change, Some(Hash::of(&end.other().put_on_all(&lines).concat())))?;
            change.delta.line_ends = known.map(|_| end).or(change.delta.line_ends);
        }
        change.delta.recall = known.and_then(back_to);
        Ok(known.is_some())
    }

    /// Work may have left with its branch, or come back with a branch or from the stash. The rest is the person's.
    fn explain_outside(&self, newest: &Row, change: &mut Change) -> Result<()> {
        let (weave, last) = (self.weave(newest.file, newest.id)?, &newest.change);
        let (switched, has_moved) = (last.branch != change.branch, last.head != change.head);
        let last_here = weave.rows.iter().rposition(|row| row.change.branch == change.branch);
        let start = last_here.map_or_else(|| weave.now.clone(), |row| weave.after(row + 1));
        let may_flip = |part, is_on: bool| match is_on {
            true if switched && last_here.is_none() => Flip::IfNoFarther,
            false if (switched || has_moved) && !weave.is_part_undone(part) => Flip::IfCloser,
            _ if weave.would_revive(part, is_on) => Flip::IfCloser,
            _ => Flip::Never,
        };
        if (switched || has_moved || (0..start.len()).any(|part| may_flip(part, start[part]) != Flip::Never))
            && let Some(explanation) = weave.explain(self, change, &start, CHECKOUT_PARTS, may_flip)?
            && !explanation.recall.parts.is_empty()
        {
            explanation.tell(change);
        } else if let Some(old) = Content::load(&self.store.blobs(), change.old.as_ref())? {
            let new = self.content(&change.path, change.new.as_ref())?;
            weave.split_by_writer(&mut change.delta.edit, &weave.visible, &old.lines(), &new.lines());
        }
        Ok(())
    }

    /// Tells the outside edit in `record` as work leaving the file, wherever that fits, and not as a rewrite of that work.
    pub(crate) fn tell_as_withdrawal(&self, record: &mut Record) -> Result<()> {
        let (Some((file, id)), [change]) = (record.follows, &mut record.changes[..]) else { return Ok(()) };
        let weave = self.weave(file, id)?;
        let may_flip = |_, is_on| if is_on { Flip::IfCloser } else { Flip::Never };
        weave.explain(self, change, &weave.now, usize::MAX, may_flip)?.into_iter().for_each(|it| it.tell(change));
        Ok(())
    }

    /// A change without an author. `old_lines` stands in for old content that was collected.
    pub(crate) fn describe(
        &self,
        kind: Kind,
        (from, old): (&Path, Option<State>),
        old_lines: usize,
        (to, new): (&Path, Option<State>),
        head: &Head,
    ) -> Result<Change> {
        let old_content = Content::load(&self.store.blobs(), old.as_ref())?;
        Ok(Change {
            at: now_ms(),
            kind,
            path: to.to_owned(),
            moved_from: (from != to).then(|| from.to_owned()),
            old,
            new,
            author: None,
            branch: head.branch.clone(),
            head: head.commit.clone(),
            delta: Delta::between(old_content.as_ref(), old_lines, &self.content(to, new.as_ref())?),
        })
    }

    pub(crate) fn content(&self, path: &Path, state: Option<&State>) -> Result<Content> {
        Content::load(&self.store.blobs(), state)?.ok_or_else(|| Error::Collected { path: path.to_owned() })
    }
}

fn back_to(change: i64) -> Option<Box<Recall>> {
    Some(Box::new(Recall { back_to: Some(change), ..Recall::default() }))
}
