//! What the rules say of a command line. In doubt a rule matches.
//!
//! A `Read` rule keeps a file from programs that show or copy files, and not from a build: people deny `node_modules`
//! and `.env` to keep them from the model, and still want their tests to run.

use std::path::{Path, PathBuf};

use bailiwick_text as text;

use super::{Permissions, Rule, matches};
use crate::base::outcome::Refusal;
use crate::base::shell_words::{self, Command};

const VIEWERS: &str = "ack ag awk base64 bat cat cmp column comm cp cut dd diff egrep fgrep fold grep gzip head hexdump \
    jq less ln more mv nl od paste rev rg rsync sed sort strings tac tail tar uniq xxd yq zcat zip";
const GIT_VIEWERS: &[&str] = &["blame", "cat-file", "diff", "grep", "log", "show"];
/// Their first operand is a pattern or a script, and no file.
const SCRIPTED: &[&str] = &["ack", "ag", "awk", "egrep", "fgrep", "grep", "jq", "rg", "sed", "yq"];
const INTERPRETERS: &[&str] = &["bun", "deno", "node", "perl", "php", "python", "ruby"];
const WRITERS: &[&str] = &["mv", "rm", "tee", "touch", "truncate"];

/// Whether a pattern such as `git push:*` or `git * --force` fits one command.
pub(crate) fn fits(pattern: &str, command: &str) -> bool {
    let pattern = pattern.replace(['"', '\''], "");
    match pattern.strip_suffix(":*").or(pattern.strip_suffix(" *")) {
        Some(start) => matches(start, command) || matches(&format!("{start} *"), command),
        None => matches(&pattern, command),
    }
}

/// Each command of `line` as text, also with its program's folder left out.
pub(crate) fn spellings(line: &str) -> Vec<String> {
    let spell = |command: Command| {
        let rest: String = command.words.iter().skip(1).map(|word| format!(" {word}")).collect();
        [command.words.join(" "), format!("{}{rest}", command.program())]
    };
    shell_words::commands(line).into_iter().flat_map(spell).collect()
}

/// The first `Bash` rule that fits a command of `line`.
pub(crate) fn first_match<'a>(rules: &'a [Rule], line: &str) -> Option<&'a Rule> {
    let mut rules = rules.iter().filter(|rule| matches(&rule.tool, "Bash")).peekable();
    rules.peek()?;
    let commands = spellings(line);
    let applies = |pattern: &String| match pattern.contains(['|', ';', '&', '>', '<']) {
        true => fits(&format!("*{pattern}"), &line.replace(['"', '\''], "")) || fits(&format!("*{pattern} *"), line),
        false => commands.iter().any(|command| fits(pattern, command)),
    };
    rules.find(|rule| rule.specifier.as_ref().is_none_or(applies))
}

/// Refuses a line that a rule denies, or that plainly names a denied file.
pub(crate) fn check(permissions: &Permissions, root: &Path, line: &str) -> Result<(), Refusal> {
    if let Some(rule) = first_match(&permissions.deny, line) {
        return Err(rule.refusal("this command"));
    }
    if permissions.unreadable.is_empty() && permissions.unwritable.is_empty() {
        return Ok(());
    }
    let mut folder = root.to_owned();
    for command in shell_words::commands(line) {
        let (mut read, mut written) = (viewed(&command), operands(&command).collect::<Vec<_>>());
        match command.program() {
            "cd" => folder = folder.join(written.first().map(|to| expanded(to)).unwrap_or_default()),
            _ if runs_inline_code(&command) => {
                read.extend(line.split(['"', '\'']).filter(|it| it.contains(['.', '/'])))
            }
            _ => {}
        }
        let in_place = command.words.iter().any(|word| word.starts_with("-i") || word.starts_with("--in-place"));
        match command.program() {
            "cp" => drop(written.drain(..written.len().saturating_sub(1))),
            "sed" if in_place => written = read.clone(),
            program => written.retain(|_| WRITERS.contains(&program)),
        }
        read.extend(command.reads.iter().map(String::as_str));
        written.extend(command.writes.iter().map(String::as_str));
        for (rules, words, verb) in
            [(&permissions.unreadable, read, "reading"), (&permissions.unwritable, written, "changing")]
        {
            for name in words.into_iter().take(1000).flat_map(|word| names(&folder, word)) {
                if let Some(rule) = rules.covering_written(&folder, &name) {
                    return Err(rule.refusal(&format!("{verb} {}", text::one_line(&name, 200))));
                }
            }
        }
    }
    Ok(())
}

/// The files for the fence to hide from `line`, if that may show files which it does not name.
pub(crate) fn files_to_hide(permissions: &Permissions, root: &Path, line: &str) -> Vec<PathBuf> {
    let is_fed = line.contains("xargs") || line.contains("-exec");
    let sweeps = |command: &Command| {
        let is_recursive = |word: &String| {
            word == "--recursive" || !word.starts_with("--") && word.starts_with('-') && word.contains(['r', 'R'])
        };
        let is_open = |word: &&str| word.contains(['$', '*', '?', '{']) || root.join(word).is_dir();
        match command.program() {
            "ack" | "ag" | "rg" => true,
            "git" => command.words.iter().any(|word| word == "grep"),
            "egrep" | "fgrep" | "grep" if command.words.iter().any(is_recursive) => true,
            program => {
                is_viewer(program) && (is_fed || viewed(command).iter().any(is_open)) || runs_inline_code(command)
            }
        }
    };
    let is_needed = !permissions.unreadable.is_empty() && shell_words::commands(line).iter().any(sweeps);
    if is_needed { permissions.unreadable.covered(root) } else { Vec::new() }
}

fn is_viewer(program: &str) -> bool {
    VIEWERS.split_whitespace().any(|viewer| viewer == program)
}

fn operands(command: &Command) -> impl Iterator<Item = &str> {
    command.words.iter().skip(1).map(String::as_str).filter(|word| !word.starts_with('-'))
}

/// The words that name what a command shows or copies.
fn viewed(command: &Command) -> Vec<&str> {
    let (program, operands) = (command.program(), operands(command));
    match program {
        // As in `git show HEAD:a` and `dd if=a`.
        "git" if command.words.iter().any(|word| GIT_VIEWERS.contains(&word.as_str())) => {
            let attached = command.words.iter().map(String::as_str).filter(|word| word.starts_with("-L"));
            operands.skip(1).chain(attached).filter_map(|word| word.rsplit(':').next()).collect()
        }
        "dd" => operands.filter_map(|word| word.strip_prefix("if=")).collect(),
        _ if is_viewer(program) => operands.skip(SCRIPTED.contains(&program).into()).collect(),
        _ => Vec::new(),
    }
}

fn runs_inline_code(command: &Command) -> bool {
    let program = command.program().trim_end_matches(|char: char| char.is_ascii_digit() || char == '.');
    let is_inline = |word: &String| ["-", "-c", "-e", "-p", "-r", "-ne", "-pe", "--eval"].contains(&word.as_str());
    INTERPRETERS.contains(&program) && command.words.get(1).is_none_or(is_inline)
}

fn expanded(word: &str) -> String {
    let in_home = ["~/", "$HOME/", "${HOME}/"].iter().find_map(|start| word.strip_prefix(start));
    let home = in_home.and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    home.map_or_else(|| word.trim_start_matches("$PWD/").to_owned(), |path| path.to_string_lossy().into_owned())
}

/// The paths that a word stands for, with a `*` in its last part.
fn names(folder: &Path, word: &str) -> Vec<String> {
    let word = expanded(word);
    let (start, pattern) = word.split_at(word.rfind('/').map_or(0, |at| at + 1));
    if !pattern.contains('*') {
        return vec![word];
    }
    let entries = std::fs::read_dir(folder.join(start)).into_iter().flatten().flatten();
    let names = entries.map(|entry| entry.file_name().to_string_lossy().into_owned());
    let is_meant = |name: &String| matches(pattern, name) && name.starts_with('.') == pattern.starts_with('.');
    names.filter(is_meant).map(|name| format!("{start}{name}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_is_found_in_any_part_of_a_line() {
        for (pattern, line, expected) in [
            ("git push:*", "git push", true),
            ("git push:*", "make &&  git  push -f", true),
            ("git push *", "A=1 timeout 5 git push origin", true),
            ("git * --force*", "echo $(git push --force-with-lease)", true),
            ("curl * | sh", "cd a; curl x | sh", true),
            ("curl:*", "sh -c '/usr/bin/curl x'", true),
            ("git push:*", "git pushed", false),
            ("rm:*", "echo 'a; rm x'", false),
            ("make", "make test", false),
        ] {
            let rule =
                Rule { tool: "Bash".into(), specifier: Some(pattern.into()), file: "".into(), anchor: "".into() };
            assert_eq!(first_match(&[rule], line).is_some(), expected, "{pattern} {line}");
        }
    }
}
