//! Which parts make up one hunk of a diff, and who has built on them.

use std::collections::BTreeSet;
use std::ops::Range;

use super::{EXISTENCE, PartId, Switches, Weave};
use crate::Author;

impl Weave {
    /// Those of `work` that add or remove a line among `lines`, which are numbers of what `shown` shows.
    pub fn parts_among(&self, work: &[(PartId, bool)], shown: &Switches, lines: &Range<usize>) -> Vec<(PartId, bool)> {
        let (shown, (order, places)) = (self.shown(shown), self.places());
        let start = lines.start.checked_sub(1).and_then(|above| shown.get(above)).map_or(0, |&line| places[line] + 1);
        let span = start..shown.get(lines.end).map_or(order.len(), |&line| places[line]);
        let is_among = |&(part, _): &(PartId, bool)| {
            let hunk = &self.parts[part];
            let ends_file = span.end == order.len() && self.slot(part) == EXISTENCE;
            let changes_last_line_end = ends_file && self.existence.iter().all(|&(other, _)| other != part);
            changes_last_line_end
                || hunk.removed.iter().copied().chain(hunk.added.clone()).any(|line| span.contains(&places[line]))
        };
        work.iter().copied().filter(is_among).collect()
    }

    /// Who has changed, or written between, the lines that `target` switches off. `None` is the person.
    pub fn builders(&self, target: &Switches) -> Vec<Option<Author>> {
        let loses_file = self.is_created(&self.now) && !self.is_created(target);
        let in_file: BTreeSet<PartId> = self.shown(target).iter().map(|&line| self.lines[line].part).collect();
        let builds = |&part: &PartId| {
            loses_file && in_file.contains(&part) || self.foundations(part).any(|below| !target[below])
        };
        self.authors((0..self.parts.len()).filter(|&part| target[part]).filter(builds))
    }

    /// Whether the change dropped a hunk. No undo or redo reverses that.
    pub(super) fn is_drop(&self, row: usize) -> bool {
        self.rows[row].change.delta.recall.as_ref().is_some_and(|recall| recall.is_drop)
    }
}
