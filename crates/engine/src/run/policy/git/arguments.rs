//! Reading git's command line, as far as is needed to tell what it can change. Whatever is not understood is shared.

use std::ffi::OsString;
use std::path::PathBuf;

const READING: &[&str] = &[
    "archive",
    "blame",
    "cat-file",
    "check-attr",
    "check-ignore",
    "describe",
    "diff",
    "diff-files",
    "diff-index",
    "diff-tree",
    "format-patch",
    "grep",
    "log",
    "ls-files",
    "ls-tree",
    "merge-tree",
    "rev-list",
    "rev-parse",
    "shortlog",
    "show",
    "status",
    "write-tree",
];
const ON_PATHS: &[&str] = &["add", "stage", "apply", "checkout", "clean", "mv", "reset", "restore", "rm"];
/// Options that switch branches, take their paths from elsewhere or reach other repositories.
const BEYOND_PATHS: &[&str] = &[
    "-b",
    "-B",
    "-t",
    "--track",
    "--orphan",
    "--detach",
    "--hard",
    "--soft",
    "--keep",
    "--pathspec-from-file",
    "--recurse-submodules",
    "--unsafe-paths",
    "--renormalize",
];
const WHOLE_TREE: [&str; 4] = [".", "./", ":/", "*"];
/// Options with which a command throws uncommitted work away.
const DISCARDING: &[&str] = &["-f", "--force", "--discard-changes", "--abort", "--skip", "--pathspec-from-file"];
const GLOBAL_WITH_VALUE: &[&str] =
    &["-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env", "--attr-source"];
const PUSH_WITH_VALUE: &[&str] = &["--repo", "--push-option", "--receive-pack", "--exec"];
const WITH_VALUE: &[&str] = &["--source", "--conflict", "--directory", "--exclude", "--include", "--whitespace"];

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Reach {
    Reads,
    Paths,
    Shared,
}

#[derive(Default)]
pub(super) struct Invocation {
    /// Where `-C` leads.
    pub folder: PathBuf,
    /// Global options that change how paths are matched.
    pub matching: Vec<OsString>,
    /// Global options that say which repository and settings are meant.
    pub locating: Vec<OsString>,
    elsewhere: bool,
    pub command: String,
    /// Each with its value attached.
    pub options: Vec<String>,
    /// The other words before `--`.
    pub operands: Vec<OsString>,
    pub after_dashes: Option<Vec<OsString>>,
}

impl Invocation {
    pub fn parse(arguments: &[OsString]) -> Self {
        let (mut parsed, mut words) = (Self::default(), arguments.iter());
        let called = words.next().map(PathBuf::from).and_then(|path| Some(path.file_name()?.to_str()?.to_owned()));
        parsed.command = called.as_deref().and_then(|name| name.strip_prefix("git-")).unwrap_or_default().to_owned();
        while let Some(word) = parsed.command.is_empty().then(|| words.next()).flatten() {
            let text = word.to_string_lossy();
            let value = GLOBAL_WITH_VALUE.contains(&text.as_ref()).then(|| words.next()).flatten();
            parsed.elsewhere |= text.starts_with("--git-dir") || text.starts_with("--work-tree");
            if ["-C", "-c", "--git-dir", "--work-tree", "--bare"].iter().any(|option| text.starts_with(option)) {
                parsed.locating.extend([word].into_iter().chain(value).cloned());
            }
            match value {
                _ if asks_for_help(word) => parsed.command = "help".into(),
                Some(folder) if text == "-C" => parsed.folder.push(folder),
                _ if text.starts_with("--") && text.ends_with("-pathspecs") => parsed.matching.push(word.clone()),
                _ if !text.starts_with('-') => parsed.command = text.into_owned(),
                _ => {}
            }
        }
        if words.clone().next().is_some_and(asks_for_help) {
            parsed.command = "help".into();
        }
        let is_push = parsed.command == "push";
        while let Some(word) = words.next() {
            let mut value = || words.next().map(|value| value.to_string_lossy()).unwrap_or_default();
            match word.to_string_lossy().as_ref() {
                "--" => parsed.after_dashes = Some(words.by_ref().cloned().collect()),
                "-s" if parsed.command == "restore" => parsed.options.push(format!("--source={}", value())),
                "-p" if parsed.command == "apply" => parsed.options.push(format!("-p{}", value())),
                "-o" if is_push => parsed.options.push(format!("--push-option={}", value())),
                option if is_push && option.starts_with("-o") => {}
                option if WITH_VALUE.contains(&option) || is_push && PUSH_WITH_VALUE.contains(&option) => {
                    parsed.options.push(format!("{option}={}", value()))
                }
                option if option.starts_with('-') && option != "-" => parsed.options.push(option.to_owned()),
                _ => parsed.operands.push(word.clone()),
            }
        }
        parsed
    }

    /// Whether it names the whole tree, or stands for it by naming nothing.
    pub fn is_sweeping(&self) -> bool {
        let mut names = self.operands.iter().chain(self.after_dashes.iter().flatten()).peekable();
        names.peek().is_none() && ["add", "stage", "reset"].contains(&self.command.as_str())
            || names.any(|word| WHOLE_TREE.iter().any(|all| word == all))
    }

    pub fn only_carries(&self) -> bool {
        let moves_work = match self.command.as_str() {
            "stash" => return true,
            "switch" | "merge" | "pull" | "rebase" => true,
            "checkout" => self.after_dashes.is_none() && !self.is_sweeping(),
            _ => false,
        };
        moves_work && !DISCARDING.iter().any(|option| self.has(option))
    }

    /// Only what cannot be another option's value counts.
    pub fn is_dry_run(&self) -> bool {
        let is_bundle =
            |option: &str| option.contains('n') && option[1..].chars().all(|letter| "nfduqv".contains(letter));
        self.options.iter().any(|option| option == "--dry-run" || is_bundle(option))
            && !self.options.iter().any(|option| option.starts_with("--no-dr"))
    }

    pub fn reach(&self) -> Reach {
        let command = self.command.as_str();
        let only_reads = match command {
            "update-index" => {
                self.operands.is_empty()
                    && self.options.iter().all(|option| option.contains("refresh") || option == "-q")
            }
            "stash" => {
                self.operands.first().is_some_and(|action| action == "list" || action == "show" || action == "create")
            }
            "add" | "rm" | "mv" => self.has("--dry-run") || self.has("-n"),
            "commit" => {
                self.options.iter().any(|option| option == "--dry-run") && !self.has("-m") && !self.has("--message")
            }
            _ => READING.contains(&command),
        };
        if only_reads {
            Reach::Reads
        } else if ON_PATHS.contains(&command) && !self.elsewhere && !BEYOND_PATHS.iter().any(|option| self.has(option))
        {
            Reach::Paths
        } else {
            Reach::Shared
        }
    }

    /// Finds a short option in a bundle, and a long one with a value.
    pub fn has(&self, wanted: &str) -> bool {
        self.options.iter().any(|option| match wanted.strip_prefix("--") {
            Some(_) => option.split('=').next() == Some(wanted),
            None => !option.starts_with("--") && option.contains(&wanted[1..]),
        })
    }

    pub fn value(&self, long: &str) -> Option<&str> {
        self.options.iter().rev().find_map(|option| option.strip_prefix(long)?.strip_prefix('='))
    }
}

fn asks_for_help(word: &OsString) -> bool {
    word == "--help" || word == "-h"
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Invocation {
        Invocation::parse(&line.split(' ').map(OsString::from).collect::<Vec<_>>())
    }

    #[test]
    fn commands_are_told_apart_by_what_they_can_change() {
        let reads =
            ["git -c a=b --no-pager status -s", "/lib/git-diff", "git add -nv .", "git update-index -q --refresh"];
        let paths = ["git -C src restore -s HEAD~ a", "git checkout main -- a", "git rm -rf a", "git apply -p 2 x"];
        let shared = [
            "git",
            "git st",
            "git stash",
            "git reset --hard",
            "git checkout -qb x",
            "git --git-dir x add a",
            "git commit -m --dry-run",
        ];
        for (lines, reach) in [(&reads[..], Reach::Reads), (&paths, Reach::Paths), (&shared, Reach::Shared)] {
            lines.iter().for_each(|line| assert_eq!(parse(line).reach(), reach, "{line}"));
        }
    }

    #[test]
    fn values_are_not_taken_for_paths() {
        let parsed = parse("git -C src -C deep restore --source HEAD~ a -- -b");
        assert_eq!((parsed.folder.to_str(), parsed.value("--source")), (Some("src/deep"), Some("HEAD~")));
        assert_eq!((parsed.operands, parsed.after_dashes), (vec!["a".into()], Some(vec!["-b".into()])));
    }
}
