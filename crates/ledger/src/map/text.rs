//! The map's Markdown.

use std::collections::BTreeMap;

use bailiwick_ids::IntentId;
use strum::VariantArray;

use super::notes::{Note, Notes};
use crate::patch::quote;
use crate::text::{line_end, split_lines, without_line_end};

const TITLE: &str = "# Intent map\n\nThe files that each intent has touched. bailiwick keeps the lists current and leaves other text alone.\n";
/// Ends the heading of lines that were appended, and belong in an earlier section.
pub(super) const CONTINUED: &[u8] = b" (continued)";

/// The start of a file's line, and the word about it.
type Items = BTreeMap<Vec<u8>, Note>;
/// By heading.
pub(super) type Sections = BTreeMap<Vec<u8>, Items>;
type Lines = Vec<Vec<u8>>;

pub(super) fn heading(intent: &IntentId) -> Vec<u8> {
    format!("## {}", intent.replace(char::is_control, " ")).into_bytes()
}

/// No name can end the code span or the line.
pub(super) fn items(files: &Notes) -> Items {
    let item = |path| format!("- `{}`", quote("", path).replace('`', "\\140")).into_bytes();
    files.iter().map(|(path, &note)| (item(path), note)).collect()
}

/// A file's line as its start, its word if it has one, and what follows.
fn parse_item(line: &[u8]) -> Option<(&[u8], Option<Note>, &[u8])> {
    let (item, rest) = line.split_at(4 + memchr::memchr(b'`', line.strip_prefix(b"- `")?)?);
    let after = |note: &str| rest.strip_prefix(b" (")?.strip_prefix(note.as_bytes())?.strip_prefix(b")");
    let noted = Note::VARIANTS.iter().find_map(|note| Some((item, Some(*note), after(note.as_ref())?)));
    noted.or(Some((item, None, rest)))
}

fn spell(item: &[u8], note: Note, rest: &[u8]) -> Vec<u8> {
    [item, b" (", note.as_ref().as_bytes(), b")", rest].concat()
}

/// What to append for `sections` to a map that ends in `tail`.
pub(super) fn continuation(tail: &[u8], sections: &Sections) -> Vec<u8> {
    let lines = split_lines(tail);
    let ending = line_end(lines.iter().rev().copied());
    let mut last_heading =
        lines.iter().rfind(|line| line.starts_with(b"## ")).map(|line| without_line_end(line).to_vec());
    let mut text = if tail.ends_with(b"\n") { Vec::new() } else { ending.to_vec() };
    for (heading, items) in sections {
        let heading = [heading, CONTINUED].concat();
        if last_heading.take().as_ref() != Some(&heading) {
            text.extend([ending, &heading, ending, ending].concat());
        }
        text.extend(items.iter().flat_map(|(item, &note)| spell(item, note, ending)));
    }
    text
}

/// `map` with its continued sections filed, and then `sections` brought up to date.
pub(super) fn edited(map: Option<&[u8]>, sections: &Sections) -> Vec<u8> {
    let mut lines: Lines = split_lines(map.unwrap_or(TITLE.as_bytes())).into_iter().map(<[u8]>::to_vec).collect();
    let ending = line_end(lines.iter().map(Vec::as_slice));
    lines.last_mut().into_iter().filter(|last| !last.ends_with(b"\n")).for_each(|last| last.extend(ending));
    let mut all = take_continued(&mut lines);
    for (heading, items) in sections {
        all.entry(heading.clone()).or_default().extend(items.clone());
    }
    all.into_iter().for_each(|(heading, items)| update_section(&mut lines, &heading, items, ending));
    lines.concat()
}

/// A continued section in which a person has written stays where it is.
fn take_continued(lines: &mut Lines) -> Sections {
    let (mut taken, mut kept) = (Sections::new(), Lines::new());
    let is_blank = |line: &Vec<u8>| line.trim_ascii().is_empty();
    let mut ends_in_taken = false;
    for section in lines.chunk_by(|_, next| !next.starts_with(b"## ")) {
        let untouched = |line: &Vec<u8>| match parse_item(line)? {
            (item, Some(note), rest) if rest.trim_ascii().is_empty() => Some((item.to_vec(), note)),
            _ => None,
        };
        let heading =
            without_line_end(&section[0]).strip_suffix(CONTINUED).filter(|heading| heading.starts_with(b"## "));
        let items = || section[1..].iter().filter(|line| !is_blank(line)).map(untouched).collect::<Option<Vec<_>>>();
        let continued = heading.and_then(|heading| Some((heading, items()?)));
        ends_in_taken = continued.is_some();
        match continued {
            Some((heading, items)) => taken.entry(heading.to_vec()).or_default().extend(items),
            None => kept.extend_from_slice(section),
        }
    }
    kept.pop_if(|last| ends_in_taken && is_blank(last));
    *lines = kept;
    taken
}

/// New sections and lines go in sorted order, so that the result does not depend on which intent came first.
fn update_section(lines: &mut Lines, heading: &[u8], mut missing: Items, ending: &[u8]) {
    if missing.values().all(|&note| note == Note::Gone) && find_section(lines, heading).is_none() {
        return;
    }
    let (body, mut listed) = (find_or_add_section(lines, heading, ending), Lines::new());
    let mut end = (body..lines.len()).find(|&line| lines[line].starts_with(b"## ")).unwrap_or(lines.len());
    let mut update = |line: &Vec<u8>| {
        let Some((item, _, rest)) = parse_item(line) else { return Some(line.clone()) };
        match missing.get(item).copied() {
            // A line on which the person has remarked stays.
            Some(Note::Gone) if rest.trim_ascii().is_empty() => None,
            Some(note) => Some(spell(item, note, rest)).inspect(|_| listed.push(item.to_vec())),
            None => Some(line.clone()),
        }
    };
    let updated: Lines = lines[body..end].iter().filter_map(&mut update).collect();
    let old_end = std::mem::replace(&mut end, body + updated.len());
    lines.splice(body..old_end, updated);
    listed.iter().for_each(|item| _ = missing.remove(item));
    missing.retain(|_, note| *note != Note::Gone);
    let filled =
        (body..end).rfind(|&line| !lines[line].trim_ascii().is_empty()).map_or((body + 1).min(end), |last| last + 1);
    let (mut missing, mut merged) = (missing.into_iter().peekable(), Lines::new());
    for line in &mut lines[body..filled] {
        while let Some((item, note)) = missing.next_if(|(item, _)| line.starts_with(b"- `") && item < line) {
            merged.push(spell(&item, note, ending));
        }
        merged.push(std::mem::take(line));
    }
    merged.extend(missing.map(|(item, note)| spell(&item, note, ending)));
    lines.splice(body..filled, merged);
}

/// Gives the line after the heading. A person may add a title to it.
fn find_section(lines: &Lines, heading: &[u8]) -> Option<usize> {
    let is_heading = |line: &Vec<u8>| matches!(line.strip_prefix(heading), Some([b':' | b'\r' | b'\n', ..]));
    lines.iter().position(is_heading).map(|found| found + 1)
}

fn find_or_add_section(lines: &mut Lines, heading: &[u8], ending: &[u8]) -> usize {
    if let Some(body) = find_section(lines, heading) {
        return body;
    }
    let heading = [heading, ending].concat();
    match lines.iter().position(|line| line.starts_with(b"## ") && *line > heading) {
        Some(next) => {
            lines.splice(next..next, [heading, ending.to_vec(), ending.to_vec()]);
            next + 1
        }
        None => {
            lines.extend([ending.to_vec(), heading, ending.to_vec()]);
            lines.len() - 1
        }
    }
}
