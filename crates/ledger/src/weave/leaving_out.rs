//! A file without some of its uncommitted parts, where other parts may build on them.

use super::{PartId, Switches, Weave};
use crate::Kind;

impl Weave {
    /// Today's switches with each of `parts` set the other way. What the person has typed into their lines goes with them.
    /// Where an intent that stays has built on them, they stay too.
    pub fn leaving_out(&self, parts: &[(PartId, bool)], in_head: &Switches) -> Switches {
        let mut switches = self.now.clone();
        parts.iter().for_each(|&(part, on)| switches[part] = !on);
        let is_uncommitted = |part: PartId, kind: Kind| !in_head[part] && self.change_of(part).kind == kind;
        for part in (0..self.parts.len()).filter(|&part| is_uncommitted(part, Kind::Outside)) {
            switches[part] &= self.foundations(part).all(|below| switches[below]);
        }
        let mut staying: Vec<PartId> =
            (0..self.parts.len()).filter(|&part| switches[part] && is_uncommitted(part, Kind::Edit)).collect();
        if self.is_created(&self.now) && !self.is_created(&switches) {
            // Lines that were added to a new file mean nothing without the rest of it.
            let is_used = staying.iter().any(|&part| self.is_hunk(part));
            return if is_used { self.now.clone() } else { self.without_lines(switches) };
        }
        while let Some(part) = staying.pop() {
            staying.extend(self.foundations(part).filter(|&below| !std::mem::replace(&mut switches[below], true)));
        }
        switches
    }

    /// The parts in effect whose lines `part` replaces, or stands between.
    pub(super) fn foundations(&self, part: PartId) -> impl Iterator<Item = PartId> {
        let part = &self.parts[part];
        part.removed.iter().map(|&line| self.lines[line].part).chain(part.inside).filter(|&below| self.now[below])
    }

    fn without_lines(&self, mut switches: Switches) -> Switches {
        self.shown(&switches).into_iter().for_each(|line| switches[self.lines[line].part] = false);
        switches
    }
}
