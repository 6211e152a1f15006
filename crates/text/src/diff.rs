//! Line differences, bounded in time.

use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp, DiffTag, TextDiff};

use crate::line_ends;

/// Past this the difference is still right, only less tidy.
const PATIENCE: Duration = Duration::from_secs(1);

pub fn steps(old: &[&str], new: &[&str]) -> Vec<DiffOp> {
    similar::capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(Instant::now() + PATIENCE))
}

/// The hunks of a unified diff, with no file header.
pub fn unified(old: &str, new: &str) -> String {
    let (old, new) = (line_ends::unix(old), line_ends::unix(new));
    TextDiff::configure().timeout(PATIENCE).diff_lines(&old, &new).unified_diff().context_radius(2).to_string()
}

/// Gives `new`, written with `\n`, the line ends of `old`: unchanged lines keep their own, the others get `usual`.
pub fn restore_line_ends(old: &str, new: &str, usual: &str) -> String {
    if usual == "\n" && !old.contains("\r\n") {
        return new.to_owned();
    }
    let (old_lines, new_lines): (Vec<_>, Vec<_>) =
        (old.split_inclusive('\n').collect(), new.split_inclusive('\n').collect());
    let mut restored = String::with_capacity(new.len() + new_lines.len());
    for step in steps(&line_ends::unix(old).split_inclusive('\n').collect::<Vec<_>>(), &new_lines) {
        if step.tag() == DiffTag::Equal {
            restored.extend(old_lines[step.old_range()].iter().copied());
            continue;
        }
        let mut replaced = old_lines[step.old_range()].iter().filter(|line| line.ends_with('\n'));
        for line in &new_lines[step.new_range()] {
            restored.push_str(&line.replace('\n', replaced.next().map_or(usual, |line| line_ends::usual(line))));
        }
    }
    restored
}
