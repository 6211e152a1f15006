//! When a setting of the switches makes no sense, because one hunk builds on or competes with another.

use std::collections::BTreeSet;
use std::ops::Range;

use super::{LineId, PartId, Switches, Version, Weave};
use crate::delta::{Edit, Hunk, moves};
use crate::text::line_end;
use crate::{Author, Ledger, Result};

/// The hunk `part` is in effect, and is at odds with `other`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Clash {
    part: PartId,
    other: PartId,
    line: LineId,
}

#[derive(Debug)]
pub(crate) enum Trouble {
    Lines(Vec<Clash>),
    /// Binary content or a link was changed by both sides.
    Whole,
    Deleted,
    Recreated,
}

/// Lines that two sides both lay claim to.
#[derive(Clone, Debug)]
pub struct Overlap {
    /// Where it starts in today's file, counted from 1.
    pub line: usize,
    pub now: Vec<u8>,
    /// What the undo or redo would put there.
    pub wanted: Vec<u8>,
    /// Who else changed these lines; `None` is the person. Empty if git merged the other change in.
    pub others: Vec<Option<Author>>,
}

/// A version with conflict markers in it.
pub(crate) struct Marked {
    pub overlaps: Vec<Overlap>,
    pub version: Version,
    /// From the lines that the switches show to that version.
    pub rest: Edit,
}

impl Weave {
    /// What is wrong under `target` that is not wrong now.
    pub fn trouble(&self, target: &Switches) -> Option<Trouble> {
        let shown = self.shown(target);
        let all = self.clashes(target);
        let known = if all.is_empty() { BTreeSet::new() } else { self.clashes(&self.now) };
        let clashes: Vec<_> = all.difference(&known).copied().collect();
        let is_opaque = |&line: &LineId| self.opaque(line).is_some();
        if super::latest(&self.existence, target) == Some(&false) && !shown.is_empty() {
            Some(Trouble::Deleted)
        } else if self.creations(target) > self.creations(&self.now).max(1) {
            Some(Trouble::Recreated)
        } else if shown.len() > 1 && shown.iter().any(is_opaque)
            || !clashes.is_empty() && shown.iter().chain(&self.visible).any(is_opaque)
        {
            Some(Trouble::Whole)
        } else {
            (!clashes.is_empty()).then_some(Trouble::Lines(clashes))
        }
    }

    /// Switches off the last row's hunks that only clash for having removed a line too, if `gives_way` holds for its text.
    pub fn settle_rivals(
        &self,
        ledger: &Ledger,
        target: &mut Switches,
        gives_way: impl Fn(&[u8]) -> bool,
    ) -> Result<()> {
        let Some(Trouble::Lines(clashes)) = self.trouble(target) else { return Ok(()) };
        let texts = self.texts(ledger, target, &clashes.iter().map(|clash| clash.line).collect::<Vec<_>>())?;
        for Clash { other, line, .. } in clashes {
            let removed = &self.parts[other].removed;
            let is_rival = self.parts[other].row + 1 == self.rows.len() && removed.contains(&line);
            let is_replaced = |&line: &LineId| self.lines[line].removers.iter().any(|&by| by != other && target[by]);
            if is_rival && removed.iter().all(is_replaced) && texts[line].as_deref().is_some_and(&gives_way) {
                target[other] = false;
            }
        }
        Ok(())
    }

    /// Who made the hunks that `clashes` are with; `None` is the person.
    pub fn others(&self, target: &Switches, clashes: &[Clash]) -> Vec<Option<Author>> {
        let parts = clashes.iter().flat_map(|clash| [clash.part, clash.other]);
        self.authors(parts.filter(|&part| target[part] == self.now[part]))
    }

    /// The authors of hunks that are off under `target`, though a hunk that it switches on sits among their lines.
    pub fn missing_surroundings(&self, target: &Switches) -> Vec<Option<Author>> {
        let switched_on = (0..self.parts.len()).filter(|&part| target[part] && !self.now[part]);
        self.authors(switched_on.filter_map(|part| self.parts[part].inside).filter(|&around| !target[around]))
    }

    pub(super) fn authors(&self, parts: impl Iterator<Item = PartId>) -> Vec<Option<Author>> {
        let mut authors: Vec<_> = parts.map(|part| self.change_of(part).author.clone()).collect();
        let intent = |author: &Option<Author>| author.as_ref().map(|author| author.intent.clone());
        authors.sort_by_key(intent);
        authors.dedup_by_key(|author| intent(author));
        authors
    }

    /// How many times the file was created with no deletion in between.
    fn creations(&self, switches: &Switches) -> usize {
        let in_effect = self.existence.iter().rev().filter(|(part, _)| switches[*part]);
        in_effect.take_while(|(_, exists)| *exists).filter(|(part, _)| self.change_of(*part).old.is_none()).count()
    }

    fn clashes(&self, switches: &Switches) -> BTreeSet<Clash> {
        let (order, places) = self.places();
        let mut shown_places: Vec<usize> = Vec::new();
        shown_places.extend((0..order.len()).filter(|&place| self.shows(switches, order[place])));
        let restoring = self.restoring(switches);
        let mut clashes = BTreeSet::new();
        for (part, hunk) in self.parts.iter().enumerate().filter(|&(part, _)| switches[part]) {
            let rewrites = |part: PartId| !self.parts[part].added.is_empty();
            for &line in &hunk.removed {
                let moved = self.lines[line].copy.is_some_and(|copy| switches[self.lines[copy].part]);
                // It changed a line that is no longer there to be changed.
                let gone = self.unborn_by(switches, line).filter(|&by| restoring[by] || rewrites(part) && !moved);
                // Another hunk changed the same line, and the two did not both simply delete it.
                let rivals =
                    self.lines[line].removers.iter().copied().filter(|&rival| rival != part && switches[rival]);
                let rivals = rivals.filter(|_| rewrites(part) || moved);
                clashes.extend(gone.into_iter().chain(rivals).map(|other| Clash { part, other, line }));
            }
            // A line shows in the middle of a block that it took away.
            if let [first, .., last] = hunk.removed[..] {
                let within = &shown_places[shown_places.partition_point(|&place| place <= places[first])..];
                for line in within.iter().take_while(|&&place| place < places[last]).map(|&place| order[place]) {
                    clashes.insert(Clash {
                        part,
                        other: self.lines[line].removers.last().copied().unwrap_or(part),
                        line,
                    });
                }
            }
        }
        clashes
    }

    /// For each part that is off, whether that brings older lines back in place of its own.
    fn restoring(&self, switches: &Switches) -> Vec<bool> {
        let mut restoring = vec![false; self.parts.len()];
        for (part, hunk) in self.parts.iter().enumerate().filter(|&(part, _)| !switches[part]) {
            let origins = self.lines[hunk.added.clone()].iter().filter_map(|line| line.origin);
            restoring[part] = hunk.removed.iter().copied().chain(origins).any(|line| {
                self.shows(switches, line) || self.unborn_by(switches, line).is_some_and(|by| restoring[by])
            });
        }
        restoring
    }

    /// All lines in order, and each line's place in that order.
    pub(super) fn places(&self) -> (Vec<LineId>, Vec<usize>) {
        let order: Vec<LineId> = self.all_lines().collect();
        let mut places = vec![0; order.len()];
        order.iter().enumerate().for_each(|(place, &line)| places[line] = place);
        (order, places)
    }

    fn span(&self, part: PartId, places: &[usize]) -> Option<Range<usize>> {
        let hunk = &self.parts[part];
        let first = hunk.removed.first().copied().or(hunk.added.clone().next())?;
        let last = hunk.added.clone().next_back().or(hunk.removed.last().copied())?;
        Some(places[first]..places[last] + 1)
    }

    /// The stretches of the weave that `clashes` touch, each with the hunks in it that stand in the way.
    fn regions(&self, target: &Switches, clashes: &[Clash], places: &[usize]) -> Vec<(Range<usize>, Vec<PartId>)> {
        let first_switched = (0..self.parts.len()).find(|&part| target[part] != self.now[part]).unwrap_or(0);
        let clashing: BTreeSet<PartId> = clashes.iter().flat_map(|clash| [clash.part, clash.other]).collect();
        let later_rewrites = (first_switched..self.parts.len())
            .filter(|&part| (target[part] || self.now[part]) && !self.parts[part].removed.is_empty());
        let parts: BTreeSet<PartId> = later_rewrites.chain(clashing.iter().copied()).collect();
        let mut spans: Vec<_> = parts.into_iter().filter_map(|part| Some((self.span(part, places)?, part))).collect();
        spans.sort_by_key(|(span, _)| span.start);
        let mut regions: Vec<(Range<usize>, Vec<PartId>)> = Vec::new();
        for (span, part) in spans {
            match regions.last_mut() {
                Some((region, parts)) if span.start < region.end => {
                    region.end = region.end.max(span.end);
                    parts.push(part);
                }
                _ => regions.push((span, vec![part])),
            }
        }
        regions.retain(|(_, parts)| parts.iter().any(|part| clashing.contains(part)));
        regions.iter_mut().for_each(|(_, parts)| parts.retain(|&part| target[part] == self.now[part]));
        regions
    }

    /// The file under `target`, with both sides of each clash between git's conflict markers.
    pub fn mark(&self, ledger: &Ledger, target: &Switches, clashes: &[Clash], label: &str) -> Result<Marked> {
        let (order, places) = self.places();
        let shown = self.shown(target);
        let plain = self.text(ledger, target, &shown, true)?;
        let regions = self.regions(target, clashes, &places);
        let mut alone = target.clone();
        regions.iter().flat_map(|(_, parts)| parts).for_each(|&part| alone[part] = false);
        let (mut marked, mut hunks, mut overlaps, mut kept) = (Vec::new(), Vec::new(), Vec::new(), 0);
        for (region, parts) in regions {
            let side = |switches: &Switches| {
                let lines = order[region.clone()].iter().copied().filter(|&line| self.shows(switches, line));
                self.text(ledger, switches, &lines.collect::<Vec<_>>(), false)
            };
            let (now, wanted) = (side(&self.now)?, side(&alone)?);
            let before = |lines: &[LineId], place: usize| lines.partition_point(|&line| places[line] < place);
            let (start, end) = (before(&shown, region.start), before(&shown, region.end));
            let line = before(&self.visible, region.start) + 1;
            overlaps.push(Overlap {
                line,
                now: now.concat(),
                wanted: wanted.concat(),
                others: self.authors(parts.into_iter()),
            });
            hunks.push(Hunk { start, removed: end - start, added: now.len() + wanted.len() + 3 });

            let ending = line_end(now.iter().chain(&wanted).chain(&plain).map(Vec::as_slice));
            let marker = |text: &str| [[text.as_bytes(), ending].concat()];
            marked.extend_from_slice(&plain[kept..start]);
            marked.last_mut().into_iter().filter(|last| !last.ends_with(b"\n")).for_each(|last| last.extend(ending));
            marked.extend(marker("<<<<<<< now").into_iter().chain(now).chain(marker("=======")).chain(wanted));
            marked.extend(marker(&format!(">>>>>>> {label}")));
            kept = end;
        }
        marked.extend_from_slice(&plain[kept..]);
        let (old, new): (Vec<&[u8]>, Vec<&[u8]>) =
            (plain.iter().map(|line| &line[..]).collect(), marked.iter().map(|line| &line[..]).collect());
        let rest = Edit { moves: moves(&old, &new, &hunks), hunks, ..Edit::default() };
        Ok(Marked { overlaps, version: self.version_of(ledger, target, &marked.concat())?, rest })
    }
}
