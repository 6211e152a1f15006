//! An edit that another agent's own tool will make, and what the file should hold afterwards.

use std::ops::Range;

use bailiwick_text::splice::{self, Spliced};
use bailiwick_text::{diff, line_ends};
use similar::DiffTag;

use crate::base::files::MAX_TEXT_BYTES;

/// Looking for a hunk compares line by line, so it is tried only within this many comparisons.
const MAX_COMPARISONS: usize = 50_000_000;

#[derive(Debug)]
pub struct FileEdit {
    pub path: String,
    pub edit: Edit,
}

#[derive(Debug)]
pub enum Edit {
    Write(String),
    Replace {
        old: String,
        new: String,
        all: bool,
    },
    Hunks(Vec<Hunk>),
    Delete,
    /// Another file is moved here.
    Arrive {
        from: String,
    },
    /// The tool's arguments, as JSON. They do not tell what the file will hold.
    Unknown(String),
}

#[derive(Debug, Default)]
pub struct Hunk {
    /// A line that comes before it; may be empty.
    pub anchor: String,
    /// Each with its sign: a space, `-` or `+`.
    pub lines: Vec<(char, String)>,
    /// It quotes the file's last lines.
    pub ends_file: bool,
}

impl Edit {
    /// Whether it keeps all that it does not quote.
    pub(super) fn is_partial(&self) -> bool {
        matches!(self, Self::Replace { .. } | Self::Hunks(_))
    }

    /// The text that it may add.
    pub(super) fn new_text(&self) -> String {
        match self {
            Self::Write(new) | Self::Replace { new, .. } | Self::Unknown(new) => new.clone(),
            Self::Hunks(hunks) => {
                let added = hunks.iter().flat_map(|hunk| &hunk.lines).filter(|(sign, _)| *sign == '+');
                added.map(|(_, line)| format!("{line}\n")).collect()
            }
            Self::Delete | Self::Arrive { .. } => String::new(),
        }
    }

    /// What it makes of `content`, as far as can be told. The agent's tool may match more loosely.
    pub(super) fn predict(&self, content: &str) -> Option<Spliced> {
        match self {
            Self::Write(new) => Some(Spliced { content: new.clone(), lines: Vec::new(), exact: true }),
            Self::Replace { old, new, all } => {
                let growth = || content.matches(old).count().saturating_mul(new.len()) as u64;
                let is_sane = !old.is_empty() && growth() <= 2 * MAX_TEXT_BYTES;
                is_sane.then(|| splice::replace(content, old, new, *all).ok())?
            }
            Self::Hunks(hunks) => apply(hunks, content),
            Self::Delete | Self::Arrive { .. } | Self::Unknown(_) => None,
        }
    }

    /// Whether `now` is not what the edit makes of `base`, by more than the white space that tools take liberties with.
    pub(super) fn is_contradicted(&self, base: &str, now: Option<&str>) -> bool {
        let letters = |text: &str| text.split_whitespace().collect::<String>();
        match self {
            Self::Delete => now.is_some(),
            _ => self.predict(base).is_some_and(|own| now.map(letters) != Some(letters(&own.content))),
        }
    }

    /// The edit's own result, if `now` holds that and someone else's change beside it.
    pub(super) fn share_of(&self, base: &str, now: &str) -> Option<String> {
        let own = self.predict(base)?.content;
        let [base_lines, own_lines, now_lines] = [base, &own, now].map(|text| text.lines().collect::<Vec<_>>());
        let changes = |old, new| diff::steps(old, new).into_iter().filter(|step| step.tag() != DiffTag::Equal);
        let written: Vec<_> = changes(&base_lines, &own_lines).map(|step| step.new_range()).collect();
        let meets = |other: Range<usize>| written.iter().any(|own| own.start < other.end && other.start < own.end);
        let is_apart = own_lines != now_lines && !changes(&own_lines, &now_lines).any(|step| meets(step.old_range()));
        is_apart.then(|| own.clone())
    }
}

fn apply(hunks: &[Hunk], content: &str) -> Option<Spliced> {
    let old: Vec<&str> = content.lines().collect();
    let quotes = hunks.iter().map(|hunk| hunk.lines.len() + 1).reduce(|all, more| all + more)?;
    if old.len().saturating_mul(quotes) > MAX_COMPARISONS {
        return None;
    }
    let (mut new, mut appended, mut lines, mut done, mut from) = (Vec::new(), Vec::new(), Vec::new(), 0, 0);
    for hunk in hunks {
        if !hunk.anchor.is_empty() {
            from += find(&old[from..], &[&hunk.anchor])? + 1;
        }
        if hunk.lines.iter().all(|(sign, _)| *sign == '+') {
            appended.extend(hunk.lines.iter().map(|(_, line)| line.as_str()));
            continue;
        }
        let (start, changes) = hunk.locate(&old, from)?;
        new.extend(&old[done..start]);
        done = start;
        for (sign, line) in changes {
            match sign {
                '+' => new.push(line.as_str()),
                '-' => lines.push(done..done + 1),
                _ => new.push(old[done]),
            }
            done += usize::from(*sign != '+');
        }
        from = done;
    }
    let new: String = new.iter().chain(&old[done..]).chain(&appended).flat_map(|line| [line, "\n"]).collect();
    Some(Spliced { content: diff::restore_line_ends(content, &new, line_ends::usual(content)), lines, exact: true })
}

impl Hunk {
    /// Where it begins, and its lines less an empty last one that the file lacks.
    fn locate(&self, old: &[&str], from: usize) -> Option<(usize, &[(char, String)])> {
        let shorter = self.lines.strip_suffix(&[(' ', String::new())]);
        [&self.lines[..]].into_iter().chain(shorter).find_map(|lines| {
            let quoted: Vec<_> = lines.iter().filter(|(sign, _)| *sign != '+').map(|(_, line)| &**line).collect();
            let is_last = self.ends_file && !quoted.is_empty();
            let from = if is_last { old.len().saturating_sub(quoted.len()).max(from) } else { from };
            Some((from + find(&old[from..], &quoted)?, lines))
        })
    }
}

/// As in Codex, an exact match anywhere comes before one that differs in spaces.
fn find(lines: &[&str], quoted: &[&str]) -> Option<usize> {
    let trims: [fn(&str) -> &str; 3] = [|line| line, str::trim_end, str::trim];
    let last = lines.len().checked_sub(quoted.len())?;
    trims.iter().find_map(|trim| (0..=last).find(|&at| lines[at..].iter().zip(quoted).all(|(a, b)| trim(a) == trim(b))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_is_credited_with_no_line_that_it_did_not_write() {
        let edit = Edit::Replace { old: "a".into(), new: "A".into(), all: false };
        assert_eq!(edit.share_of("a\nb\nc\n", "A\nb\nC\n").as_deref(), Some("A\nb\nc\n"));
        // Where the tool wrote something a little different, all of it is the tool's.
        assert_eq!(edit.share_of("a\nb\n", "A \nb\n"), None);
        assert_eq!(edit.share_of("a\nb", "A\r\nb\r\n"), None);
    }
}
