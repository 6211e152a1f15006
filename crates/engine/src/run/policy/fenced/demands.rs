//! What a command line shows of the places that it will need.

use std::collections::{BTreeSet, HashSet};
use std::path::{Component, Path, PathBuf};

use bailiwick_known::ecosystems::{self, Ecosystem};

use super::lists;
use crate::base::{paths, shell_words};
use crate::workspace::Workspace;

/// Their operands are paths, whether or not they look so.
const MAKERS: [&str; 7] = ["cp", "install", "ln", "mkdir", "mv", "tee", "touch"];

/// They print, and make no file of their own accord.
const PLAIN: [&str; 12] = ["cat", "cd", "echo", "git", "grep", "head", "ls", "rg", "sort", "tail", "true", "wc"];

pub(super) struct Demands {
    /// The paths that it spells out and may write.
    pub named: HashSet<PathBuf>,
    /// Those that a line with the same programs has been refused, although they are free.
    pub learnt: Vec<PathBuf>,
    /// Where it starts, and where `cd` leads.
    pub folders: Vec<PathBuf>,
    /// The ecosystems whose tools it starts.
    pub ecosystems: Vec<&'static Ecosystem>,
    /// A whole agent may do anything that its scope allows.
    pub is_an_agent: bool,
    commands: Vec<shell_words::Command>,
}

impl Demands {
    pub fn of(workspace: &Workspace, line: &str, folder: &Path, named: HashSet<PathBuf>, is_an_agent: bool) -> Self {
        let (commands, mut folders) = (shell_words::commands(line), vec![folder.to_owned()]);
        for command in commands.iter().filter(|command| command.program() == "cd") {
            let from = folders.last().map_or(folder, PathBuf::as_path);
            folders.extend(command.words.get(1).and_then(|to| paths::real(&from.join(to)).ok()));
        }
        let is_started = |tool: &&str| {
            let is_module = |pair: &[String]| pair == ["-m", tool];
            commands.iter().any(|command| command.program() == *tool || command.words.windows(2).any(is_module))
        };
        let ecosystems = ecosystems::ALL.iter().filter(|it| is_an_agent || it.tools.iter().any(is_started)).collect();
        let mut demands = Self { named, learnt: Vec::new(), folders, ecosystems, is_an_agent, commands };
        demands.learnt = lists::learnt(workspace, &demands.programs());
        demands
    }

    /// What lines that need the same places have in common.
    pub fn programs(&self) -> String {
        let names = self.started().map(shell_words::Command::program);
        let names: BTreeSet<_> = names.filter(|it| !PLAIN.contains(it) && !shell_words::SHELLS.contains(it)).collect();
        Vec::from_iter(names).join(" ")
    }

    /// The commands that begin with a program, and not with an assignment.
    fn started(&self) -> impl Iterator<Item = &shell_words::Command> {
        self.commands.iter().filter(|it| it.words.first().is_some_and(|word| !word.contains('=')))
    }

    pub fn starts(&self, program: &str) -> bool {
        self.commands.iter().any(|command| command.program() == program)
    }

    /// Whether it has a package manager install what the project already lists.
    pub fn only_installs(&self) -> bool {
        let is_plain = |command: &shell_words::Command| {
            let last = command.words.iter().skip(1).rfind(|word| !word.starts_with('-'));
            last.is_some_and(|word| ["install", "i", "sync", "tidy"].contains(&word.as_str()))
        };
        self.commands.iter().any(is_plain)
    }

    /// Whether it may put another file in the place of this named one, or remove it. A redirection only writes into it.
    pub fn may_replace(&self, path: &Path) -> bool {
        let is_operand = |command: &shell_words::Command| command.words.iter().any(|word| leads_to(word, path));
        match path.is_dir() {
            true => ["rm", "rmdir", "mv", "rimraf"].iter().any(|program| self.starts(program)),
            false => self.commands.iter().any(|command| command.program() != "tee" && is_operand(command)),
        }
    }

    /// Whether a named path is more than a word that happens to stand in the line. Git gets rights of its own.
    pub fn means(&self, path: &Path) -> bool {
        let is_path = |command: &shell_words::Command, word: &str| match command.program() {
            "git" => false,
            program if MAKERS.contains(&program) || path.symlink_metadata().is_ok() => true,
            _ => word.contains(['/', '.']) && !word.contains(' ') && path.parent().is_some_and(Path::is_dir),
        };
        let names = |command: &shell_words::Command| {
            command.words.iter().skip(1).any(|word| leads_to(word, path) && is_path(command, word))
        };
        !path.to_string_lossy().contains(['$', '*']) && (self.redirects_to(path) || self.commands.iter().any(names))
    }

    /// Whether it is sure to change a named path, if it gets that far.
    pub fn writes(&self, path: &Path) -> bool {
        let is_writer = |command: &&shell_words::Command| match command.program() {
            "cp" | "mv" | "tee" | "touch" => true,
            "chmod" | "rm" | "sed" | "truncate" => path.exists(),
            _ => false,
        };
        let mut operands = self.commands.iter().filter(is_writer).flat_map(|command| &command.words[1..]);
        self.means(path) && (self.redirects_to(path) || operands.any(|word| leads_to(word, path)))
    }

    pub fn redirects_to(&self, path: &Path) -> bool {
        self.commands.iter().flat_map(|command| &command.writes).any(|word| leads_to(word, path))
    }

    pub fn runs(&self, path: &Path) -> bool {
        self.started().any(|command| leads_to(&command.words[0], path))
    }
}

/// From some folder or other.
fn leads_to(word: &str, path: &Path) -> bool {
    let names = Path::new(word).components().rev().take_while(|step| matches!(step, Component::Normal(_)));
    let mut pairs = names.zip(path.components().rev()).peekable();
    pairs.peek().is_some() && pairs.all(|(name, own)| name.as_os_str().eq_ignore_ascii_case(own))
}
