//! Which lines a change removed, added and moved. It holds positions only, never text.

mod slide;

use std::collections::HashMap;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use similar::{Algorithm, DiffTag};

use crate::line_ends::LineEnd;
use crate::text::{Content, is_worded, line_end};

/// Past this a diff gets coarser, never wrong.
const DIFF_TIME: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Delta {
    pub edit: Edit,
    /// How many lines the new content has.
    pub lines: usize,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub bare: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub opaque: bool,
    /// What all line ends were converted to. The lines count as the same lines.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line_ends: Option<LineEnd>,
    /// Where present, this explains the change, and `edit` only describes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recall: Option<Box<Recall>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Edit {
    pub hunks: Vec<Hunk>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub moves: Vec<Move>,
    /// A hunk's index, and another start that fits the text as well. Who wrote its neighbours decides between them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ties: Vec<(usize, usize)>,
    /// Whether the old last line, which had no line end, was compared as if it ended in CR LF.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub old_crlf: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub new_crlf: bool,
}

/// At line `start` of the old content, counted from 0, `removed` lines gave way to `added` ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Hunk {
    #[serde(rename = "at")]
    pub start: usize,
    #[serde(rename = "-")]
    pub removed: usize,
    #[serde(rename = "+")]
    pub added: usize,
}

/// Added lines from `to` on are the removed lines from `from` on.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Move {
    pub from: usize,
    pub to: usize,
    pub lines: usize,
}

/// A change told as earlier changes coming and going: an undo, a branch switch, a return to known content.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Recall {
    /// Everything is as it was after this change.
    pub back_to: Option<i64>,
    /// A change, one of its parts, and whether that part is now in effect.
    pub parts: Vec<(i64, usize, bool)>,
    /// What the above leaves unexplained.
    pub rest: Edit,
    /// The same in all the files of one undo or redo.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batch: Option<i64>,
    /// Whether `rest` is part of an undo's result, and no conflict markers.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_settled: bool,
    /// The person dropped a hunk, for good.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_drop: bool,
}

impl Delta {
    /// `old` is `None` where it was collected: all `old_lines` of it then count as replaced.
    pub fn between(old: Option<&Content>, old_lines: usize, new: &Content) -> Self {
        let lines = new.lines();
        let edit = match old {
            Some(old) => Edit::between(&old.lines(), &lines),
            None => Edit::replacing(old_lines, lines.len()),
        };
        Self { edit, lines: lines.len(), bare: new.is_bare(), opaque: new.is_opaque(), ..Self::default() }
    }
}

impl Edit {
    /// A last line is the same line whether or not it has a line end.
    pub fn between(old: &[&[u8]], new: &[&[u8]]) -> Self {
        let (old_last, new_last) = (ended_last_line(old, new), ended_last_line(new, old));
        let (old, new) = (with_last(old, &old_last), with_last(new, &new_last));
        let (hunks, mut ties) = slide::settle(&old, &new, &hunks(&old, &new));
        let moves = moves(&old, &new, &hunks);
        // Moves name lines by where the hunks are now.
        ties.retain(|_| moves.is_empty());
        let is_crlf = |last: &Option<Vec<u8>>| last.as_ref().is_some_and(|last| last.ends_with(b"\r\n"));
        Self { hunks, moves, ties, old_crlf: is_crlf(&old_last), new_crlf: is_crlf(&new_last) }
    }

    /// As [`Edit::between`], but a conversion of all line ends is told apart and changes no line.
    pub fn across_conversion(old: &[&[u8]], new: &[&[u8]]) -> (Self, Option<LineEnd>) {
        let Some(end) = LineEnd::converted(old, new) else { return (Self::between(old, new), None) };
        (Self::between(&end.put_on_all(old).iter().map(Vec::as_slice).collect::<Vec<_>>(), new), Some(end))
    }

    pub fn replacing(removed: usize, added: usize) -> Self {
        let hunk = (removed + added > 0).then_some(Hunk { start: 0, removed, added });
        Self { hunks: hunk.into_iter().collect(), ..Self::default() }
    }
}

fn ended_last_line(lines: &[&[u8]], other: &[&[u8]]) -> Option<Vec<u8>> {
    let last = lines.last().filter(|last| !last.ends_with(b"\n"))?;
    Some([last, line_end(lines.iter().rev().chain(other).copied())].concat())
}

fn with_last<'a>(lines: &[&'a [u8]], last: &'a Option<Vec<u8>>) -> Vec<&'a [u8]> {
    let mut lines = lines.to_vec();
    if let (Some(slot), Some(last)) = (lines.last_mut(), last) {
        *slot = last;
    }
    lines
}

/// As [`hunks`], each at the place where it divides the text best.
pub(crate) fn line_hunks(old: &[&[u8]], new: &[&[u8]]) -> Vec<Hunk> {
    slide::settle(old, new, &hunks(old, new)).0
}

/// The places where two lists of lines differ, in order and never touching.
pub(crate) fn hunks<T: Eq + std::hash::Hash>(old: &[T], new: &[T]) -> Vec<Hunk> {
    let same_start = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let (old, new) = (&old[same_start..], &new[same_start..]);
    let same_end = old.iter().rev().zip(new.iter().rev()).take_while(|(a, b)| a == b).count();
    let (old, new) = (&old[..old.len() - same_end], &new[..new.len() - same_end]);
    if old.is_empty() || new.is_empty() {
        let only = Hunk { start: same_start, removed: old.len(), added: new.len() };
        return Vec::from_iter((old.len() + new.len() > 0).then_some(only));
    }
    let mut hunks: Vec<Hunk> = Vec::new();
    let mut start = same_start;
    for op in similar::capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(Instant::now() + DIFF_TIME)) {
        let (removed, added) = (op.old_range().len(), op.new_range().len());
        match hunks.last_mut() {
            _ if op.tag() == DiffTag::Equal => {}
            Some(last) if last.start + last.removed == start => {
                last.removed += removed;
                last.added += added;
            }
            _ => hunks.push(Hunk { start, removed, added }),
        }
        start += removed;
    }
    hunks
}

/// Each hunk with the line of the new content at which it starts.
pub(crate) fn placed(hunks: &[Hunk]) -> impl Iterator<Item = (Hunk, usize)> {
    hunks.iter().scan((0, 0), |(added, removed), &hunk| {
        let start = hunk.start + *added - *removed;
        *added += hunk.added;
        *removed += hunk.removed;
        Some((hunk, start))
    })
}

/// A move is a run of lines removed in one place and added in another, around a worded line that occurs once in each.
pub(crate) fn moves(old: &[&[u8]], new: &[&[u8]], hunks: &[Hunk]) -> Vec<Move> {
    if hunks.iter().all(|hunk| hunk.removed == 0) || hunks.iter().all(|hunk| hunk.added == 0) {
        return Vec::new();
    }
    let (mut removed, mut added) = (vec![false; old.len()], vec![false; new.len()]);
    let mut places: HashMap<&[u8], (Vec<usize>, usize)> = HashMap::new();
    for (hunk, start) in placed(hunks) {
        for from in hunk.start..hunk.start + hunk.removed {
            removed[from] = true;
            places.entry(old[from]).or_default().0.push(from);
        }
        for to in start..start + hunk.added {
            added[to] = true;
            places.entry(new[to]).or_default().1 += 1;
        }
    }
    let mut moves = Vec::new();
    for anchor in 0..new.len() {
        if !added[anchor] || !is_worded(new[anchor]) {
            continue;
        }
        let (sources, copies) = &places[new[anchor]];
        let (&[source], 1) = (sources.as_slice(), copies) else { continue };
        let pairs = |from: usize, to: usize| removed[from] && added[to] && old[from] == new[to];
        let before = (1..=source.min(anchor)).take_while(|back| pairs(source - back, anchor - back)).count();
        let (from, to) = (source - before, anchor - before);
        let lines = (from..old.len()).zip(to..new.len()).take_while(|&(from, to)| pairs(from, to)).count();
        removed[from..from + lines].fill(false);
        added[to..to + lines].fill(false);
        moves.extend((lines > 0).then_some(Move { from, to, lines }));
    }
    moves
}
