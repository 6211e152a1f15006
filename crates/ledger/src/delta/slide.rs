//! Placing a block whose first or last lines equal its neighbour's, such as a blank line or a closing brace.
//!
//! Every place gives the same text, but only some give each line to the one who wrote it.

use std::ops::Range;

use super::{Hunk, placed};

const MAX_SLIDE: usize = 100;
const MAX_TIES: usize = 4;
/// How far past blank lines the next line of text is looked for.
const MAX_BLANKS: usize = 20;

/// How badly two cuts divide the text: first by how deep inside a block they are, then by what they part.
type Cost = (usize, usize);

/// The hunks at their best places, and for some of them, by index, other starts that are just as good.
pub(crate) fn settle(old: &[&[u8]], new: &[&[u8]], hunks: &[Hunk]) -> (Vec<Hunk>, Vec<(usize, usize)>) {
    let room = |hunks: &[Hunk], index: usize| {
        let ceiling = hunks.get(index + 1).map_or(old.len(), |next| next.start - 1);
        ceiling - hunks[index].start - hunks[index].removed
    };
    let split = |(index, (hunk, new_start))| split(old, new, hunk, new_start, room(hunks, index));
    let hunks: Vec<Hunk> = placed(hunks).enumerate().flat_map(split).collect();
    let (mut settled, mut ties, mut floor) = (Vec::new(), Vec::new(), 0);
    for (index, (hunk, new_start)) in placed(&hunks).enumerate() {
        let mut start = hunk.start;
        if hunk.added == 0 || hunk.removed == 0 {
            let (lines, first) = if hunk.added == 0 { (old, hunk.start) } else { (new, new_start) };
            let block = first..first + hunk.added + hunk.removed;
            let above = 1..=hunk.start.saturating_sub(floor).min(MAX_SLIDE);
            let up = above.take_while(|up| lines[block.start - up] == lines[block.end - up]).count();
            let down = slack_below(lines, &block, room(&hunks, index));
            let place = |step: usize| (cost(lines, first - up + step, block.len()), hunk.start - up + step);
            let places: Vec<(Cost, usize)> = (0..=up + down).rev().map(place).collect();
            let least = places.iter().map(|&(cost, _)| cost).min();
            let mut best = places.iter().filter(|&&(cost, _)| Some(cost) == least).map(|&(_, start)| start);
            start = best.next().unwrap_or(start);
            ties.extend(best.take(MAX_TIES).map(|start| (index, start)));
        }
        floor = start + hunk.removed + 1;
        settled.push(Hunk { start, ..hunk });
    }
    (settled, ties)
}

/// A function's last line changed, and another function added after it, look like one replacement that borrows the
/// first function's end. This makes them two.
fn split(old: &[&[u8]], new: &[&[u8]], hunk: Hunk, new_start: usize, room: usize) -> Vec<Hunk> {
    if hunk.added == 0 || hunk.removed == 0 {
        return vec![hunk];
    }
    if let Some((kept, down)) = loose_tail(new, new_start..new_start + hunk.added, room) {
        let tail = Hunk { start: hunk.start + hunk.removed + down, removed: 0, added: hunk.added - kept };
        return vec![Hunk { added: kept, ..hunk }, tail];
    }
    if let Some((kept, down)) = loose_tail(old, hunk.start..hunk.start + hunk.removed, room) {
        let tail = Hunk { start: hunk.start + kept + down, removed: hunk.removed - kept, added: 0 };
        return vec![Hunk { removed: kept, ..hunk }, tail];
    }
    vec![hunk]
}

/// How many lines of `block` stay, and how far the rest slides down, if that takes it out of a deeper block.
fn loose_tail(lines: &[&[u8]], block: Range<usize>, room: usize) -> Option<(usize, usize)> {
    let moves = block.clone().flat_map(|first| {
        let tail = first..block.end;
        (1..=slack_below(lines, &tail, room)).filter_map(move |down| {
            let after = cost(lines, first + down, tail.len());
            (after.0 < cost(lines, first, tail.len()).0).then_some((after, first - block.start, down))
        })
    });
    moves.min().map(|(_, kept, down)| (kept, down))
}

fn slack_below(lines: &[&[u8]], block: &Range<usize>, room: usize) -> usize {
    (0..room.min(MAX_SLIDE)).take_while(|down| lines[block.start + down] == lines[block.end + down]).count()
}

fn cost(lines: &[&[u8]], first: usize, length: usize) -> Cost {
    let (start, end) = (cut(lines, first), cut(lines, first + length));
    (start.0 + end.0, start.1 + end.1)
}

/// The cost of cutting before line `at`.
fn cut(lines: &[&[u8]], at: usize) -> Cost {
    let is_blank = |line: &[u8]| line.trim_ascii().is_empty();
    let next = lines[at..].iter().take(MAX_BLANKS).find(|line| !is_blank(line));
    let depth = next.map_or(0, |line| 2 * (line.len() - line.trim_ascii_start().len()) + usize::from(closes(line)));
    let parted = match lines[..at].last().zip(lines.get(at)) {
        Some((before, after)) if !is_blank(before) && !is_blank(after) => 1 + usize::from(introduces(before)),
        _ => 0,
    };
    (depth, parted)
}

fn closes(line: &[u8]) -> bool {
    matches!(line.trim_ascii(), [b'}' | b')' | b']', ..] | [b'<', b'/', ..] | b"end" | b"fi" | b"done" | b"esac")
}

/// Comments, attributes and decorators belong to what follows them, and an opening line to its block.
fn introduces(line: &[u8]) -> bool {
    matches!(line.trim_ascii(), [b'#' | b'@' | b'/' | b'*', ..] | [.., b'{' | b'(' | b'[' | b':'])
}
