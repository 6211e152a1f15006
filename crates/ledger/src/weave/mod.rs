//! One file's whole history as a weave: every line that it ever had, in order, with the hunks that added and removed it.
//!
//! Each hunk, and each change of existence, mode or path, is a *part* that is switched on or off. A setting of the
//! switches is a version of the file. Undo switches parts off, redo switches them on, and commit switches them on in
//! the version that git holds. Lines have identity, so no context has to match and neighbours never collide.

mod clash;
mod corrections;
mod dropping;
mod explain;
mod leaving_out;
mod render;
mod replay;
mod resolution;
mod split;

use std::ops::Range;
use std::path::{Path, PathBuf};

pub use clash::Overlap;
pub(crate) use clash::Trouble;
pub(crate) use explain::Flip;
pub(crate) use render::Version;

use crate::line_ends::LineEnd;
use crate::tables::Row;
use crate::{Change, Kind};

pub(crate) type LineId = usize;
pub(crate) type PartId = usize;
/// Whether each part is in effect.
pub(crate) type Switches = Vec<bool>;

/// A change's first parts. This one also carries whether the last line has a line end.
const EXISTENCE: usize = 0;
const MODE: usize = 1;
const PATH: usize = 2;
/// No part of the file: it is on while the change counts as undone.
pub(crate) const UNDONE: usize = 3;
const FIRST_HUNK: usize = 4;

#[derive(Clone, Default)]
pub(crate) struct Weave {
    pub rows: Vec<Row>,
    pub now: Switches,
    /// The lines that `now` shows.
    pub visible: Vec<LineId>,
    /// For each row.
    effects: Vec<Effect>,
    parts: Vec<Part>,
    lines: Vec<Line>,
    first_line: Option<LineId>,
    existence: Vec<(PartId, bool)>,
    modes: Vec<(PartId, u32)>,
    paths: Vec<(PartId, PathBuf)>,
    /// Conversions of all line ends. Each is its change's last part.
    line_ends: Vec<(PartId, LineEnd)>,
}

#[derive(Clone, Default)]
struct Effect {
    parts: Range<PartId>,
    /// Earlier parts that this change switched, each with its new setting.
    flips: Vec<(PartId, bool)>,
    /// The last row to switch off a part of this one.
    withdrawn_by: Option<usize>,
    /// The last row to undo this one.
    undone_by: Option<usize>,
    /// The conversion that was in effect after this change.
    line_ends: Option<LineEnd>,
}

#[derive(Clone, Default)]
struct Part {
    row: usize,
    /// False for a slot that the change did not need.
    used: bool,
    removed: Vec<LineId>,
    added: Range<LineId>,
    /// The hunk in the middle of whose lines this one was inserted.
    inside: Option<PartId>,
}

#[derive(Clone, Default)]
struct Line {
    part: PartId,
    next: Option<LineId>,
    removers: Vec<PartId>,
    /// The line that this one is a moved copy of.
    origin: Option<LineId>,
    copy: Option<LineId>,
    /// Its number in the content that it was added to.
    born_at: usize,
    /// A row whose old content has it, and its number there.
    last_seen: Option<(usize, usize)>,
    /// Parts that took its line end away (true) or gave it one.
    bare: Vec<(PartId, bool)>,
    crlf: Option<bool>,
}

impl Weave {
    /// The change that first wrote `line`, wherever others have moved it since.
    pub fn writer(&self, line: LineId) -> usize {
        self.parts[self.lines[self.copies(line).last().unwrap_or(line)].part].row
    }

    pub fn is_undone(&self, row: usize) -> bool {
        self.now[self.effects[row].parts.start + UNDONE]
    }

    /// The change that took `row` out of the file, other than by editing over it.
    pub fn withdrawn_by(&self, row: usize) -> Option<&Change> {
        self.effects[row].withdrawn_by.map(|by| &self.rows[by].change)
    }

    /// The undo that keeps `row` out of the file.
    pub fn undone_by(&self, row: usize) -> Option<&Row> {
        self.effects[row].undone_by.filter(|_| self.is_undone(row)).map(|by| &self.rows[by])
    }

    /// Switches the edits in `rows` off or on again. Gives those of them for which that made a difference.
    pub fn switch(&self, switches: &mut Switches, rows: &[usize], on: bool) -> Vec<usize> {
        let mut rows: Vec<usize> =
            rows.iter().copied().filter(|&row| self.is_undone(row) == on && !self.is_drop(row)).collect();
        if !on {
            rows.reverse();
        }
        rows.retain(|&row| {
            let flips = self.effects[row].flips.iter().map(|&(part, set)| (part, set == on));
            let own = self.own_parts(row).filter(|&part| !on || self.returns_with_redo(part));
            let settings: Vec<_> = own.map(|part| (part, on)).chain(flips).collect();
            let differs = on || settings.iter().any(|&(part, set)| switches[part] != set && !self.is_birthmark(part));
            if differs {
                settings.into_iter().for_each(|(part, set)| switches[part] = set);
                switches[self.effects[row].parts.start + UNDONE] = !on;
            }
            differs
        });
        // Conflict markers leave with the undo or redo that wrote them.
        for (row, effect) in self.effects.iter().enumerate() {
            let is_reversed =
                |&(part, _): &(PartId, bool)| self.slot(part) == UNDONE && switches[part] != self.now[part];
            if matches!(self.rows[row].change.kind, Kind::Undo | Kind::Redo) && effect.flips.iter().any(is_reversed) {
                self.own_parts(row).for_each(|part| switches[part] = false);
            }
        }
        rows
    }

    /// The parts that the edits in `rows` have put in effect (true) or out of it.
    pub fn work_of(&self, rows: &[usize]) -> Vec<(PartId, bool)> {
        let mut without = self.now.clone();
        self.switch(&mut without, rows, false);
        let differs = |&part: &PartId| self.parts[part].used && without[part] != self.now[part];
        (0..self.parts.len()).filter(differs).map(|part| (part, self.now[part])).collect()
    }

    /// The parts that the edits in `rows` had in effect and no longer have, by their own doing or by an undo, and what
    /// such an undo changed besides. Each has its present setting.
    pub fn taken_back(&self, rows: &[usize]) -> Vec<(PartId, bool)> {
        let undone = rows.iter().copied().filter(|&row| self.is_undone(row));
        let flipped =
            rows.iter().flat_map(|&row| &self.effects[row].flips).filter(|(_, on)| !on).map(|&(part, _)| part);
        let gone = undone.flat_map(|row| self.own_parts(row)).chain(flipped);
        let is_settled = |&undo: &usize| self.rows[undo].change.delta.recall.as_ref().is_some_and(|it| it.is_settled);
        let mends = rows.iter().filter_map(|&row| self.effects[row].undone_by).filter(is_settled);
        let mends = mends.flat_map(|undo| self.own_parts(undo));
        gone.filter(|&part| self.parts[part].used && !self.now[part])
            .chain(mends)
            .map(|part| (part, self.now[part]))
            .collect()
    }

    /// The switches as they stood once the first `rows` changes were made.
    pub fn after(&self, rows: usize) -> Switches {
        let mut switches = self.now.clone();
        for effect in self.effects[rows..].iter().rev() {
            effect.flips.iter().for_each(|&(part, set)| switches[part] = !set);
            switches[effect.parts.clone()].fill(false);
        }
        switches
    }

    /// How `switches` differs from now, in the form that is stored.
    pub fn flips_to(&self, switches: &Switches) -> Vec<(i64, usize, bool)> {
        let stored = |part: PartId| (self.rows[self.parts[part].row].id, self.slot(part), switches[part]);
        (0..self.parts.len()).filter(|&part| switches[part] != self.now[part]).map(stored).collect()
    }

    /// Switches `part` on with all that it builds on, or off with all that builds on it.
    pub fn switch_with_kin(&self, switches: &mut Switches, part: PartId, on: bool) {
        let mut todo = vec![part];
        let mut first = true;
        while let Some(part) = todo.pop() {
            if std::mem::replace(&mut switches[part], on) == on && !first {
                continue;
            }
            first = false;
            let Part { removed, added, inside, .. } = &self.parts[part];
            if on {
                todo.extend(removed.iter().map(|&line| self.lines[line].part).chain(*inside));
            } else {
                todo.extend(self.lines[added.clone()].iter().flat_map(|line| &line.removers));
            }
        }
    }

    pub fn shown(&self, switches: &Switches) -> Vec<LineId> {
        self.all_lines().filter(|&line| self.shows(switches, line)).collect()
    }

    pub fn all_lines(&self) -> impl Iterator<Item = LineId> {
        std::iter::successors(self.first_line, |&line| self.lines[line].next)
    }

    pub fn shows(&self, switches: &Switches, line: LineId) -> bool {
        self.unborn_by(switches, line).is_none() && !self.lines[line].removers.iter().any(|&part| switches[part])
    }

    pub fn path(&self, switches: &Switches) -> &Path {
        latest(&self.paths, switches).or(self.paths.first().map(|(_, path)| path)).map_or(Path::new(""), |path| path)
    }

    /// A file whose creation is undone lives on for as long as it holds someone's lines.
    pub fn exists(&self, switches: &Switches, shown: &[LineId]) -> bool {
        !shown.is_empty() || self.is_created(switches)
    }

    pub fn is_created(&self, switches: &Switches) -> bool {
        latest(&self.existence, switches) == Some(&true)
    }

    fn mode(&self, switches: &Switches) -> Option<u32> {
        latest(&self.modes, switches).or(self.modes.first().map(|(_, mode)| mode)).copied()
    }

    /// The file's line end where `converted` is the conversion in effect. `None` if it never had one.
    fn line_end(&self, converted: Option<LineEnd>) -> Option<LineEnd> {
        converted.or(self.line_ends.first().map(|(_, end)| end.other()))
    }

    /// A file that never had a final line end gets none, whichever line comes to be last.
    fn ends_bare(&self, switches: &Switches, last: LineId) -> bool {
        let mut deltas = self.rows.iter().map(|row| &row.change.delta);
        self.is_bare(switches, last) || deltas.all(|delta| delta.bare || delta.lines == 0)
    }

    fn is_bare(&self, switches: &Switches, line: LineId) -> bool {
        latest(&self.lines[line].bare, switches) == Some(&true)
    }

    /// The part that added `line`, or what it is a copy of, and is switched off.
    fn unborn_by(&self, switches: &Switches, line: LineId) -> Option<PartId> {
        self.copies(line).map(|line| self.lines[line].part).find(|&part| !switches[part])
    }

    fn copies(&self, line: LineId) -> impl Iterator<Item = LineId> {
        std::iter::successors(Some(line), |&line| self.lines[line].origin)
    }

    fn own_parts(&self, row: usize) -> impl Iterator<Item = PartId> {
        self.effects[row].parts.clone().filter(|&part| self.parts[part].used)
    }

    /// The name or mode that a new file came with. They mean nothing once the file has left with its branch.
    fn is_birthmark(&self, part: PartId) -> bool {
        matches!(self.slot(part), MODE | PATH) && self.change_of(part).old.is_none()
    }

    /// False for a part that a checkout or a drop had taken out before the rest of its change was undone.
    fn returns_with_redo(&self, part: PartId) -> bool {
        let last_to_take = self.effects.iter().rposition(|effect| effect.flips.contains(&(part, false)));
        let undo = self.effects[self.parts[part].row].undone_by;
        let is_for_good = |row: usize| self.rows[row].change.kind == Kind::Outside || self.is_drop(row);
        last_to_take.is_none_or(|row| Some(row) >= undo || !is_for_good(row))
    }

    fn slot(&self, part: PartId) -> usize {
        part - self.effects[self.parts[part].row].parts.start
    }

    pub fn is_hunk(&self, part: PartId) -> bool {
        self.slot(part) >= FIRST_HUNK
    }

    pub fn row_of(&self, part: PartId) -> &Row {
        &self.rows[self.parts[part].row]
    }

    fn change_of(&self, part: PartId) -> &Change {
        &self.row_of(part).change
    }
}

/// The value of the last setting that is in effect.
fn latest<'a, T>(settings: &'a [(PartId, T)], switches: &Switches) -> Option<&'a T> {
    settings.iter().rev().find(|(part, _)| switches[*part]).map(|(_, value)| value)
}
