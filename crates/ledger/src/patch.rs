//! Differences in git's patch format.

use std::ops::Range;
use std::path::Path;

use bailiwick_git::{self as git, Git};

use crate::delta::{Hunk, line_hunks, placed};
use crate::tables::bytes;
use crate::text::{Content, split_lines};
use crate::{Error, FileDiff, Ledger, Result, State};

const CONTEXT: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    /// One line says that the file differs.
    Mention,
    /// With its content, for `git apply`.
    Include,
    /// Without its content, in a form that `git apply` refuses unless it is told to exclude the file.
    Withhold,
}

impl Ledger {
    pub fn patch(&self, file: &FileDiff, binary: Binary) -> Result<Vec<u8>> {
        if let (Some(old), Some(new)) = (file.old, file.new)
            && old.is_link() != new.is_link()
        {
            let halves = [FileDiff { new: None, ..file.clone() }, FileDiff { old: None, ..file.clone() }];
            return Ok([self.patch(&halves[0], binary)?, self.patch(&halves[1], binary)?].concat());
        }
        let prefix = git::prefix(&self.root);
        let from = prefix.join(if file.old.is_some() { &file.old_path } else { &file.path });
        let to = prefix.join(if file.new.is_some() { &file.path } else { &file.old_path });
        let mut patch = header(file, &from, &to).into_bytes();
        let size = |state: Option<State>| state.map_or(0, |state| state.size);
        if file.old.map(|old| old.hash) == file.new.map(|new| new.hash) || size(file.old) + size(file.new) == 0 {
            // Git has no way to say that other permissions than `x` changed.
            let says_something = patch.iter().filter(|&&byte| byte == b'\n').count() > 1;
            return Ok(if says_something { patch } else { Vec::new() });
        }
        let side = |state: Option<State>, side, path| state.map_or("/dev/null".to_owned(), |_| quote(side, path));
        let (old_name, new_name) = (side(file.old, "a/", &from), side(file.new, "b/", &to));
        let tab = |name: &str| if name.contains(' ') { "\t" } else { "" };
        let names = format!("--- {old_name}{}\n+++ {new_name}{}\n", tab(&old_name), tab(&new_name));
        match (self.patch_text(&file.path, file.old)?, self.patch_text(&file.path, file.new)?) {
            (Some(old), Some(new)) => {
                patch.extend(names.bytes());
                write_hunks(&mut patch, &split_lines(&old), &split_lines(&new), &file.seams);
            }
            _ if binary == Binary::Include => patch.extend(self.patch_by_git(file, &names)?),
            _ => {
                let index = if binary == Binary::Withhold { "index 0000000..0000000\n" } else { "" };
                patch.extend(format!("{index}Binary files {old_name} and {new_name} differ\n").bytes())
            }
        }
        Ok(patch)
    }

    fn patch_text(&self, path: &Path, state: Option<State>) -> Result<Option<Vec<u8>>> {
        let as_file = state.map(|state| State { mode: State::FILE, ..state });
        Ok(match self.content(path, as_file.as_ref())? {
            Content::Text(text) => Some(text),
            Content::Opaque(_) => None,
        })
    }

    /// A binary patch names git's own hashes and is in git's own encoding, so git writes it.
    fn patch_by_git(&self, file: &FileDiff, names: &str) -> Result<Vec<u8>> {
        let dir = tempfile::tempdir_in(self.store.dir()).map_err(Error::at(self.store.dir()))?;
        let mut paths = Vec::new();
        for (name, state) in [("old", file.old), ("new", file.new)] {
            let plain = state.map(|state| State { mode: State::FILE | 0o600, ..state });
            self.copy_out(dir.path(), name.as_ref(), plain.as_ref())?;
            paths.push(state.map_or("/dev/null".into(), |_| dir.path().join(name)));
        }
        let mut diff = Git::new(&self.root).command(&[
            "diff",
            "--no-index",
            "--binary",
            "--no-ext-diff",
            "--no-textconv",
            "--no-color",
        ]);
        let output = diff.args(paths).output().map_err(Error::at("git".as_ref()))?;
        let lines = split_lines(&output.stdout);
        let from = |start: &[u8]| lines.iter().position(|line| line.starts_with(start));
        match (from(b"GIT binary patch"), from(b"index "), from(b"@@ ")) {
            (Some(body), Some(index), _) => {
                let hashes = lines[index].trim_ascii_end().split(|&byte| byte == b' ').nth(1).unwrap_or_default();
                Ok([b"index ", hashes, b"\n", &lines[body..].concat()].concat())
            }
            (_, _, Some(body)) => Ok([names.as_bytes(), &lines[body..].concat()].concat()),
            _ => Err(git::Error::new("diff", &output).into()),
        }
    }
}

pub(crate) fn git_mode(state: &State) -> &'static str {
    match state.mode {
        State::LINK => "120000",
        mode if mode & 0o100 != 0 => "100755",
        _ => "100644",
    }
}

fn header(file: &FileDiff, from: &Path, to: &Path) -> String {
    let mut header = format!("diff --git {} {}\n", quote("a/", from), quote("b/", to));
    match (file.old.as_ref().map(git_mode), file.new.as_ref().map(git_mode)) {
        (None, Some(new)) => header += &format!("new file mode {new}\n"),
        (Some(old), None) => header += &format!("deleted file mode {old}\n"),
        (Some(old), Some(new)) if old != new => header += &format!("old mode {old}\nnew mode {new}\n"),
        _ => {}
    }
    if from != to {
        header += &format!("rename from {}\nrename to {}\n", quote("", from), quote("", to));
    }
    header
}

/// As git quotes a name: in C style where it holds control characters, quotes or bytes that are not UTF-8.
pub(crate) fn quote(prefix: &str, path: &Path) -> String {
    let is_plain = |name: &&str| !name.contains(|letter: char| letter.is_control() || matches!(letter, '"' | '\\'));
    if let Some(name) = path.to_str().filter(is_plain) {
        return format!("{prefix}{name}");
    }
    let escape = |&byte: &u8| match byte {
        b'"' | b'\\' => format!("\\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{prefix}{}\"", bytes(path).iter().map(escape).collect::<String>())
}

/// Old lines that are shown together.
pub(crate) struct Group {
    pub old: Range<usize>,
    /// The hunks among them, each with its new line number.
    members: Vec<(Hunk, usize)>,
}

impl Group {
    pub fn new_lines(&self) -> Range<usize> {
        let (first, first_new) = self.members[0];
        let length = self.members.iter().fold(self.old.len(), |length, (hunk, _)| length + hunk.added - hunk.removed);
        let start = first_new - (first.start - self.old.start);
        start..start + length
    }
}

pub(crate) fn groups(old: &[&[u8]], new: &[&[u8]], seams: &[usize]) -> Vec<Group> {
    // `git apply` needs a line of context wherever the file has one.
    let context = |gap: &dyn Fn(usize) -> usize, room: usize| {
        let clear = (0..CONTEXT.min(room)).take_while(|&step| seams.binary_search(&gap(step)).is_err()).count();
        clear.max(1).min(room)
    };
    let mut groups: Vec<Group> = Vec::new();
    for (hunk, new_start) in placed(&line_hunks(old, new)) {
        let end = hunk.start + hunk.removed;
        let span = hunk.start - context(&|step| hunk.start - step, hunk.start)
            ..end + context(&|step| end + step, old.len() - end);
        match groups.last_mut() {
            Some(group) if span.start <= group.old.end => {
                group.old.end = span.end;
                group.members.push((hunk, new_start));
            }
            _ => groups.push(Group { old: span, members: vec![(hunk, new_start)] }),
        }
    }
    groups
}

fn write_hunks(patch: &mut Vec<u8>, old: &[&[u8]], new: &[&[u8]], seams: &[usize]) {
    for group in groups(old, new, seams) {
        let range = |lines: &Range<usize>| format!("{},{}", lines.start + usize::from(!lines.is_empty()), lines.len());
        patch.extend(format!("@@ -{} +{} @@\n", range(&group.old), range(&group.new_lines())).bytes());
        let Group { old: span, members } = group;
        let mut at = span.start;
        for (hunk, new_start) in members {
            write_lines(patch, b' ', &old[at..hunk.start]);
            at = hunk.start + hunk.removed;
            write_lines(patch, b'-', &old[hunk.start..at]);
            write_lines(patch, b'+', &new[new_start..new_start + hunk.added]);
        }
        write_lines(patch, b' ', &old[at..span.end]);
    }
}

fn write_lines(patch: &mut Vec<u8>, sign: u8, lines: &[&[u8]]) {
    for line in lines {
        patch.push(sign);
        patch.extend_from_slice(line);
        if !line.ends_with(b"\n") {
            patch.extend_from_slice(b"\n\\ No newline at end of file\n");
        }
    }
}
