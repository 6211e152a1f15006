//! Which files a command line names. That is all the evidence there is where nobody saw who wrote a file.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};

use crate::Author;

/// These write no file that they are given.
const READERS: &[&str] = &[
    "[", "cat", "cmp", "diff", "echo", "file", "grep", "head", "less", "ls", "nl", "printf", "pytest", "rg", "stat",
    "tail", "test", "wc",
];
/// These only look at the files that they are given, unless they are told to fix them.
const CHECKERS: &[&str] = &[
    "biome",
    "cc",
    "clang",
    "clang-format",
    "eslint",
    "flake8",
    "g++",
    "gcc",
    "gofmt",
    "javac",
    "jest",
    "mocha",
    "mypy",
    "prettier",
    "pylint",
    "pyright",
    "rubocop",
    "ruff",
    "rustc",
    "shellcheck",
    "stylelint",
    "tsc",
    "vitest",
];
const FIXING: &[&str] = &["--fix", "--write", "--autocorrect", "-w", "-i", "-a", "-A", "format"];
const ONLY_CHECKING: &[&str] = &["--check", "--dry-run", "--diff", "--list-different"];
/// These only run the file that they are given first.
const INTERPRETERS: &[&str] = &["bash", "node", "python", "python3", "ruby", "sh", "zsh"];
const SHELLS: &[&str] = &["bash", "dash", "sh", "zsh"];

impl Author {
    /// The paths that the command, started in `folder`, spells out and may write. Patterns and folders name no file.
    pub fn named_paths(&self, folder: &Path) -> HashSet<PathBuf> {
        let mut named = HashSet::new();
        add_named(&self.command, folder.to_owned(), &mut named);
        named
    }
}

#[derive(Default)]
struct Simple {
    words: Vec<String>,
    outputs: Vec<String>,
    /// How many parentheses are open around it. A `cd` lasts only until its own is closed.
    depth: usize,
}

fn add_named(line: &str, mut folder: PathBuf, named: &mut HashSet<PathBuf>) {
    let mut outer = Vec::new();
    for Simple { words, outputs, depth } in split(line) {
        folder = outer.drain(depth.min(outer.len())..).next().unwrap_or(folder);
        outer.resize(depth, folder.clone());
        named.extend(outputs.iter().map(|output| joined(&folder, output)));
        let mut words = words.iter().map(String::as_str).skip_while(|word| word.contains('='));
        let Some(program) = words.next().and_then(|program| program.rsplit('/').next()) else { continue };
        let words: Vec<_> = words.collect();
        let operands: Vec<_> = words.iter().copied().filter(|word| !word.starts_with('-')).collect();
        let has_option = |letter| words.iter().any(|word| word.starts_with('-') && word.contains(letter));
        let has_any = |wanted: &[&str]| words.iter().any(|word| wanted.contains(word));
        let is_checker = CHECKERS.contains(&program) || operands.iter().take(2).any(|word| CHECKERS.contains(word));
        let written = match (program, &operands[..]) {
            ("cd", [to]) => {
                folder = joined(&folder, to);
                continue;
            }
            (_, [script, ..]) if SHELLS.contains(&program) && has_option('c') => {
                add_named(script, folder.clone(), named);
                continue;
            }
            _ if READERS.contains(&program) || program == "sed" && !has_option('i') => continue,
            _ if has_any(ONLY_CHECKING) || is_checker && !has_any(FIXING) => continue,
            (_, [action, ..]) if READERS.contains(action) => continue,
            ("cp", [.., target]) => std::slice::from_ref(target),
            (_, [_, rest @ ..]) if INTERPRETERS.contains(&program) => rest,
            (_, all) => all,
        };
        named.extend(written.iter().map(|word| joined(&folder, word)));
    }
}

/// The simple commands of a line, less their quotes and inputs.
fn split(line: &str) -> Vec<Simple> {
    let (mut commands, mut command, mut word) = (Vec::new(), Simple::default(), String::new());
    let (mut quote, mut redirection, mut letters) = (None, None, line.chars().chain(['\n']));
    while let Some(letter) = letters.next() {
        match (quote, letter) {
            (Some(open), _) if letter == open => quote = None,
            (None | Some('"'), '\\') => word.extend(letters.next().filter(|&next| next != '\n')),
            (None, '\'' | '"') => quote = Some(letter),
            (None, _) if letter.is_whitespace() || "|&;()<>`".contains(letter) => {
                if !word.is_empty() {
                    match (redirection.take(), std::mem::take(&mut word)) {
                        (None, word) => command.words.push(word),
                        (Some('>'), word) => command.outputs.push(word),
                        _ => {}
                    }
                }
                if "<>".contains(letter) {
                    redirection = Some(letter);
                } else if redirection.is_none() && !" \t".contains(letter) {
                    let depth = (command.depth + usize::from(letter == '(')).saturating_sub(usize::from(letter == ')'));
                    commands.push(std::mem::replace(&mut command, Simple { depth, ..Simple::default() }));
                }
            }
            _ => word.push(letter),
        }
    }
    commands.push(command);
    commands
}

fn joined(folder: &Path, word: &str) -> PathBuf {
    let mut path = folder.to_owned();
    for step in Path::new(word).components() {
        match step {
            Component::CurDir => {}
            Component::ParentDir => drop(path.pop()),
            _ => path.push(step),
        }
    }
    path
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_names_the_files_that_it_spells_out_and_may_write() {
        let names = |line: &str| {
            let author = Author { command: line.into(), ..Author::default() };
            author.named_paths(Path::new("/r")).contains(Path::new("/r/src/a b"))
        };
        for line in [
            "sed -i s/x/y/ 'src/a b'",
            "echo x 2>&1 >>src/a\\ b",
            "cat >\"./src/a b\" <<E\nit's\nE",
            "(cd docs; ls); T=$(cd ..; pwd); touch 'src/a b'",
            "cd src/deep && rm '../a b'",
            "bash -c 'make | tee \"/r/src/a b\"'",
            "python3 fix.py 'src/a b'",
            "npx prettier --write 'src/a b'",
        ] {
            assert!(names(line), "{line}");
        }
        for line in [
            "cargo fmt src",
            "rm src/*",
            "rm 'src/a b.bak' 'a b'",
            "cat 'src/a b'; make",
            "sed -n 1p 'src/a b'",
            "sort < 'src/a b' > out",
            "cp 'src/a b' out",
            "python3 'src/a b'",
            "npm test 'src/a b'",
            "npx eslint 'src/a b'",
            "black --check 'src/a b'",
        ] {
            assert!(!names(line), "{line}");
        }
    }
}
