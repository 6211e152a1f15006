//! Noticing a model that goes round in circles: the same calls with the same results, and nothing new between them.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

/// Rounds in a row with nothing new in them: when to warn, and when to stop.
const SAME_RESULTS: (u32, u32) = (2, 5);
/// The same for calls alone. Results can differ for ever in an address or a counter, but polling needs some room.
const SAME_CALLS: (u32, u32) = (6, 12);

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Progress {
    Moving,
    Warn,
    Stop,
}

#[derive(Default)]
pub(crate) struct Repeats {
    calls: Streak,
    outcomes: Streak,
}

impl Repeats {
    /// Adds something that the model said or did to the present round.
    pub fn note(&mut self, action: &str) {
        action.hash(&mut self.calls.current);
        action.hash(&mut self.outcomes.current);
    }

    pub fn note_result(&mut self, text: &str) {
        // A test run's "in 0.03s" differs every time without meaning anything, and so does the name of a saved output.
        let is_timing = |word: &str| {
            word.contains('.') && word.starts_with(|first: char| first.is_ascii_digit()) && word.ends_with('s')
        };
        let words = text.split([' ', '\n', '(', ')']).filter(|word| !is_timing(word) && !word.ends_with(".log]"));
        words.for_each(|word| word.hash(&mut self.outcomes.current));
    }

    /// Only the latest rounds are `in_sight` once older output has been cleared. To look at that again is no circle.
    pub fn end_round(&mut self, in_sight: Option<usize>) -> Progress {
        self.outcomes.end_round(SAME_RESULTS, in_sight).max(self.calls.end_round(SAME_CALLS, in_sight))
    }
}

#[derive(Default)]
struct Streak {
    /// The latest round of each kind.
    seen: HashMap<u64, usize>,
    round: usize,
    current: DefaultHasher,
    length: u32,
}

impl Streak {
    fn end_round(&mut self, (warn_at, stop_at): (u32, u32), in_sight: Option<usize>) -> Progress {
        self.round += 1;
        let earlier = self.seen.insert(std::mem::take(&mut self.current).finish(), self.round);
        let is_new = earlier.is_none_or(|earlier| in_sight.is_some_and(|rounds| self.round - earlier >= rounds));
        self.length = if is_new { 0 } else { self.length + 1 };
        match self.length {
            length if length >= stop_at => Progress::Stop,
            length if length == warn_at => Progress::Warn,
            _ => Progress::Moving,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stops_at(round: impl Fn(usize) -> (String, String)) -> Option<usize> {
        let mut repeats = Repeats::default();
        (0..50).map(round).position(|(call, result)| {
            repeats.note(&call);
            repeats.note_result(&result);
            repeats.end_round(None) == Progress::Stop
        })
    }

    #[test]
    fn circles_of_any_length_stop_but_work_between_equal_test_runs_does_not() {
        assert_eq!(stops_at(|n| ("test".into(), format!("failed in 0.{n}s [see /out/{n}.log]"))), Some(5));
        assert_eq!(stops_at(|n| (format!("read {}", n % 3), String::new())), Some(7));
        assert_eq!(stops_at(|n| ("test".into(), format!("<object at {n:#x}>"))), Some(12));
        assert_eq!(stops_at(|n| (if n % 2 == 0 { format!("edit {n}") } else { "test".into() }, String::new())), None);
    }
}
