//! Whose uncommitted work a git command would move.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use bailiwick_git::Git;
use bailiwick_ids::IntentId;
use bailiwick_store::Hash;

use super::arguments::Invocation;
use crate::base::dirs::RECORDS_DIR;
use crate::base::git;
use crate::run::policy::CommandPolicy;
use crate::workspace::{Workspace, memory_file};

/// Each file costs a start of git. Past this many, the authors of the rest are not looked up.
const MOST_FILES: usize = 200;

/// Intents, and `None` for the person or anyone else.
pub(super) type Authors = BTreeSet<Option<IntentId>>;

/// Agents add to these all the time.
pub(super) fn is_record(file: &Path) -> bool {
    file.starts_with(RECORDS_DIR) || file == Path::new(memory_file::FILE_NAME)
}

/// For each of `files`, who has changed it since the last commit.
pub(super) fn uncommitted(workspace: &Workspace, files: &[PathBuf]) -> Vec<Authors> {
    let authors = |(at, file): (usize, &PathBuf)| {
        let now = (at < MOST_FILES).then(|| workspace.ledger().snapshot(file).ok())??;
        Some(between(workspace, file, content_in(workspace, "HEAD", file), now.map(|now| now.hash)))
    };
    files.iter().enumerate().map(|file| authors(file).unwrap_or_default()).collect()
}

/// Who turned the content `from` into `to`. It goes by content, so a stash and its return change nothing.
fn between(workspace: &Workspace, file: &Path, from: Option<Hash>, mut to: Option<Hash>) -> Authors {
    let mut authors = Authors::new();
    let history = workspace.ledger().changes().at(file).unwrap_or_default();
    let is_work = |at: usize, content| history[at..].iter().any(|it| it.intent().is_some() && hash(it.new) == content);
    for (at, change) in history.iter().enumerate() {
        if to != from && hash(change.new) == to && (change.intent().is_some() || !is_work(at, to)) {
            authors.insert(change.intent().cloned());
            to = hash(change.old);
        }
    }
    authors.extend((to != from).then_some(None));
    authors
}

fn hash(state: Option<bailiwick_ledger::State>) -> Option<Hash> {
    state.map(|state| state.hash)
}

fn content_in(workspace: &Workspace, commit: &str, file: &Path) -> Option<Hash> {
    let name = [format!("{commit}:./").as_ref(), file.as_os_str()].into_iter().collect::<std::ffi::OsString>();
    Git::reader(workspace.root()).run_on(&["cat-file", "--filters"], &[&name], b"").ok().map(|it| Hash::of(&it))
}

impl CommandPolicy<'_> {
    /// Whether all that a stash or a switch would set aside, take along or bring back is this intent's.
    pub(super) fn moves_only_own_work(&self, command: &Invocation) -> bool {
        let (workspace, own) = (self.zones.workspace, self.command.intent.as_ref().map(|intent| intent.id.clone()));
        let is_own = |authors: Authors| authors.iter().all(|author| author.is_some() && *author == own);
        let (git, is_stash) = (Git::reader(workspace.root()), command.command == "stash");
        let differing = |commits: &[&str]| {
            let files = git.paths(&[&["diff", "--relative", "--no-renames", "--name-only", "-z"], commits].concat());
            files.ok().map(|files| files.into_iter().filter(|file| !is_record(file)).collect::<Vec<_>>())
        };
        if is_stash && command.operands.first().is_some_and(|action| action == "pop" || action == "apply") {
            let stash = match command.operands.get(1).map(|name| name.to_string_lossy()) {
                Some(name) if name.parse::<u32>().is_err() => name.into_owned(),
                number => format!("stash@{{{}}}", number.as_deref().unwrap_or("0")),
            };
            let (base, untracked) = (format!("{stash}^"), format!("{stash}^3"));
            let holds_own = |commit: &str, files: Vec<PathBuf>| {
                let content = |commit, file| content_in(workspace, commit, file);
                files.len() <= MOST_FILES
                    && files.iter().all(|it| is_own(between(workspace, it, content(&base, it), content(commit, it))))
            };
            let new_files = git.paths(&["ls-tree", "-r", "--name-only", "-z", &untracked]).unwrap_or_default();
            return differing(&[&base, &stash]).is_some_and(|it| holds_own(&stash, it))
                && holds_own(&untracked, new_files);
        }
        let files = match is_stash && (command.has("-u") || command.has("--include-untracked")) {
            true => Some(git::changed_files(workspace.root()).into_iter().filter(|file| !is_record(file)).collect()),
            false => differing(&["HEAD"]).zip(differing(&["--cached"])).map(|(saved, staged)| [saved, staged].concat()),
        };
        let takes_ignored = is_stash && (command.has("-a") || command.has("--all"));
        // A difference that nobody is known to have made, as of a mode or in the index alone, is the person's.
        let is_all_own =
            |files: Vec<PathBuf>| uncommitted(workspace, &files).into_iter().all(|it| !it.is_empty() && is_own(it));
        !takes_ignored && files.is_some_and(is_all_own)
    }
}
