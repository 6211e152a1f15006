//! Finding the paths that programs say they could not write.

use std::path::{Path, PathBuf};

use bailiwick_guard::Fence;

use crate::base::paths;

const MOST_COMPLAINTS: usize = 200;
/// Cargo and others give the cause on a line of its own, a little below the path.
const LINES_ABOVE: usize = 3;

/// A relative one is looked for in each of `folders`.
pub(super) fn paths_in(printed: &str, folders: &[&PathBuf]) -> Vec<PathBuf> {
    let lines: Vec<_> = printed.lines().collect();
    let near = |at: usize| {
        let above = lines[at.saturating_sub(LINES_ABOVE)..at].iter().rev().map(|line| quoted(line));
        let ending =
            at.checked_sub(1).and_then(|at| lines[at].rsplit(' ').next()).filter(|it| it.starts_with(['/', '~']));
        [spans(lines[at])].into_iter().chain(above).chain([Vec::from_iter(ending)]).find(|spans| !spans.is_empty())
    };
    let complaints = (0..lines.len()).filter(|&at| is_complaint(lines[at])).take(MOST_COMPLAINTS);
    complaints.filter_map(near).flatten().filter_map(|span| locate(span, folders)).collect()
}

pub(super) fn is_complaint(line: &str) -> bool {
    let line = line.to_lowercase();
    // SQLite does not give the cause.
    Fence::REFUSALS.iter().chain(&["unable to open database file"]).any(|words| line.contains(&words.to_lowercase()))
}

fn quoted(line: &str) -> Vec<&str> {
    let between = |(open, close): (char, char)| {
        let starts = line.match_indices(open).map(|(at, _)| at);
        let after_a_gap = starts.filter(|&at| !line[..at].ends_with(|letter| !" ([=".contains(letter)));
        after_a_gap.filter_map(move |at| Some(line[at + open.len_utf8()..].split_once(close)?.0))
    };
    [('\'', '\''), ('"', '"'), ('`', '`'), ('‘', '’')].into_iter().flat_map(between).collect()
}

/// What may be a path in a program's complaint: what is quoted, or else what has a slash or stands just before the cause.
fn spans(line: &str) -> Vec<&str> {
    let (quoted, fields) = (quoted(line), line.split(": ").collect::<Vec<_>>());
    match fields[..] {
        _ if !quoted.is_empty() => quoted,
        [_, .., alone, cause] if is_complaint(cause) && !alone.split('/').next().unwrap_or(alone).contains(' ') => {
            vec![alone]
        }
        _ => {
            // A single word at the start is the program's name.
            let words = fields.iter().skip(usize::from(!fields[0].contains(' '))).flat_map(|field| field.split(' '));
            let is_file_name =
                |word: &str| word.rsplit_once('.').is_some_and(|it| it.1.starts_with(char::is_alphabetic));
            words.filter(|word| word.contains('/') || is_file_name(word) && !word.contains('@')).collect()
        }
    }
}

/// The path that `span` stands for, in the first of `folders` where that makes the most sense.
fn locate(span: &str, folders: &[&PathBuf]) -> Option<PathBuf> {
    let candidates = || folders.iter().filter_map(|folder| paths::real(&paths::expand(folder, span)).ok());
    let has_folder = |path: &PathBuf| path.parent().is_some_and(Path::is_dir);
    let could_be_new = !span.contains(' ') || span.contains(['/', '.']);
    let new = || candidates().find(has_folder).or_else(|| candidates().next()).filter(|_| could_be_new);
    candidates().find(|path| path.exists()).or_else(new).filter(|_| !span.is_empty() && !span.starts_with("/proc/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_path_may_stand_above_the_cause() {
        let found = |printed| paths_in(printed, &[&"/".into()]);
        assert_eq!(found("failed to create `/none/a`\n\nCaused by:\n  Permission denied"), [Path::new("/none/a")]);
        assert_eq!(found("ERROR failed mkdir: /none/b\nERROR Permission denied"), [Path::new("/none/b")]);
    }

    #[test]
    fn the_path_is_found_in_each_program_s_words() {
        for (line, paths) in [
            ("bash: line 1: docs/a.md: Permission denied", &["docs/a.md"][..]),
            ("bash: Makefile: Operation not permitted", &["Makefile"]),
            ("sed: couldn't open temporary file docs/sedAbC123: Permission denied", &["docs/sedAbC123"]),
            ("mv: cannot move 'a b' to 'docs/c': Read-only file system", &["a b", "docs/c"]),
            ("PermissionError: [Errno 13] Permission denied: 'docs/a.md'", &["docs/a.md"]),
            ("Error: EACCES: permission denied, open '/w/a'", &["/w/a"]),
            ("bash: my-notes/a b: Permission denied", &["my-notes/a b"]),
            ("open /w/a.go: permission denied", &["/w/a.go"]),
            ("/bin/sh: 1: cannot create a.md: Permission denied", &["a.md"]),
            ("Can't do inplace edit on docs/a.md: Cannot make temp name: Permission denied.", &["docs/a.md"]),
            ("git@example.com: Permission denied (publickey).", &[]),
            ("error: Permission denied (os error 13)", &[]),
        ] {
            assert_eq!(spans(line), paths, "{line}");
        }
    }
}
