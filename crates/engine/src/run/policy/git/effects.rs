//! What a git command does to the repository that it runs in, as far as its arguments tell.

use std::ffi::OsString;

use super::arguments::{Invocation, Reach};
use super::repository::Repository;

/// Settings in these sections name no program, unless their names have one of the endings below.
const PLAIN_SECTIONS: &str = "advice branch color commit fetch init log pull push rebase remote rerere status tag user";
const PLAIN_SETTINGS: [&str; 4] = ["core.autocrlf", "core.eol", "core.filemode", "merge.conflictstyle"];
const PROGRAM_ENDINGS: [&str; 5] = ["pack", "vcs", "proxy", "templatedir", "options"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Effect {
    /// It touches nobody's work and publishes nothing: a fetch, a new branch, a setting that stays as it is.
    Harmless,
    /// It changes history or references, and no file of the work tree.
    References,
    Files,
    /// It sets uncommitted work aside or takes it along, which is harmless unless some of that is another's.
    MovesWork,
    /// It goes on with a rebase, a merge or the like.
    Continues,
    Setting,
    /// A setting that may name a program, which git would later run outside the guard.
    ProgramSetting,
}

/// `None` for what only reads, or is judged file by file, or is unknown. The watch judges those at their first write.
pub(super) fn effect(git: &Invocation, repository: &Repository) -> Option<Effect> {
    let has = |options: &[&str]| options.iter().any(|option| git.has(option));
    let has_only =
        |options: &[&str]| git.options.iter().all(|it| options.contains(&it.split('=').next().unwrap_or(it)));
    let action = git.operands.first().and_then(|word| word.to_str()).unwrap_or_default();
    let does = |actions: &[&str]| actions.contains(&action);
    let names_a_commit = || {
        let is_file = || repository.ask(&["ls-files", "-z", "--", action]).is_none_or(|files| !files.is_empty());
        git.after_dashes.is_none() && git.operands.len() == 1 && !is_file()
    };
    let switching =
        if git.only_carries() && !has(&["-B", "-C", "--force-create"]) { Effect::MovesWork } else { Effect::Files };
    Some(match git.command.as_str() {
        _ if git.reach() == Reach::Reads || has(&["--show-current-patch"]) => return None,
        "commit" | "gc" => Effect::References,
        "prune" if !git.is_dry_run() => Effect::References,
        "fetch" if fetches_into_own_names(git) => Effect::References,
        "fetch" => Effect::Harmless,
        "remote" if does(&["update", "prune", "set-head"]) => Effect::Harmless,
        "remote" if does(&["add", "rename", "remove", "rm", "set-url", "set-branches"]) => Effect::Setting,
        "config" => return setting_effect(git, repository),
        "branch" if has(&["-d", "-D", "--delete", "-m", "-M", "--move", "-C", "-f", "--force"]) => Effect::References,
        "tag" if has(&["-d", "--delete", "-f", "--force"]) => Effect::References,
        // Git takes any start of a long option, so an unknown one may be one of those above.
        "branch" if action.is_empty() && !has(&["-u", "--set-upstream-to", "--unset-upstream"]) => return None,
        "branch" if has_only(&["-q", "-t", "--track", "--no-track", "-u", "--set-upstream-to", "--unset-upstream"]) => {
            Effect::Harmless
        }
        "tag" if !action.is_empty() && has_only(&["-a", "-s", "-m", "-am", "-sm", "-F", "--annotate", "--message"]) => {
            Effect::Harmless
        }
        "update-ref" if has(&["-d"]) => Effect::References,
        "reflog" if does(&["expire", "delete"]) => Effect::References,
        "stash" if does(&["drop", "clear"]) => Effect::References,
        "stash" if does(&["branch"]) => Effect::Files,
        "stash" => Effect::MovesWork,
        // A new branch where HEAD is moves no work.
        "switch" | "checkout"
            if has(&["-b", "-c", "--create"]) && git.operands.len() == 1 && switching == Effect::MovesWork =>
        {
            Effect::Harmless
        }
        "switch" => switching,
        "checkout" if has(&["-b", "-B", "--detach", "--orphan"]) || names_a_commit() => switching,
        "reset" if has(&["--hard", "--merge", "--keep"]) => Effect::Files,
        "reset" if has(&["--soft"]) => Effect::References,
        "merge" | "rebase" | "cherry-pick" | "revert" | "am" if git.options == ["--continue"] => Effect::Continues,
        "merge" | "rebase" | "pull" | "cherry-pick" | "revert" | "am" | "filter-branch" | "filter-repo" | "subtree" => {
            Effect::Files
        }
        "worktree" if does(&["add", "move", "remove"]) => Effect::Files,
        "submodule" if does(&["add", "update", "deinit"]) => Effect::Files,
        "bisect" if !does(&["", "log", "view", "visualize", "terms", "help"]) => Effect::Files,
        _ => return None,
    })
}

/// Whether it could overwrite or delete a branch or a tag, or cut history off. Without force, git only makes one or moves it forward.
fn fetches_into_own_names(git: &Invocation) -> bool {
    let is_forced = |word: &OsString| {
        let word = word.to_string_lossy();
        word.split_once(':').is_some_and(|(_, to)| {
            !to.starts_with("refs/remotes/") && (word.starts_with('+') || git.has("-p") || git.has("--prune"))
        })
    };
    let is_risky = |option: &String| {
        ["--f", "--prune-", "--update-h", "--ref", "--std", "--dep", "--sha"].iter().any(|it| option.starts_with(it))
    };
    git.operands.iter().skip(1).any(is_forced)
        || git.options.iter().any(|option| is_risky(option) && !option.starts_with("--filter"))
        || ["-f", "-P", "-u"].iter().any(|option| git.has(option))
        || git.locating.iter().any(|word| word.to_string_lossy().starts_with("remote."))
}

fn setting_effect(git: &Invocation, repository: &Repository) -> Option<Effect> {
    let words: Vec<_> = git.operands.iter().map(|word| word.to_string_lossy()).collect();
    let words: Vec<&str> = words.iter().map(AsRef::as_ref).collect();
    let is_elsewhere = ["--global", "--system", "--file", "-f"].iter().any(|option| git.has(option));
    let is_read = git.options.iter().any(|option| option.starts_with("--get"));
    let (key, value) = match words[..] {
        _ if is_elsewhere || is_read => return None,
        ["get" | "list", ..] => return None,
        ["unset", key] => (key, None),
        [key] if git.has("--unset") || git.has("--unset-all") => (key, None),
        ["set", key, value] | [key, value] => (key, Some(value)),
        _ => return None,
    };
    let sets_plainly = git.options.iter().all(|option| ["--local", "--replace-all"].contains(&option.as_str()));
    let present = repository.ask(&["config", "--local", "-z", "--get-all", key]);
    if sets_plainly && value.is_some_and(|value| present.is_some_and(|all| all == [std::path::Path::new(value)])) {
        return Some(Effect::Harmless);
    }
    let key = key.to_ascii_lowercase();
    let is_plain = PLAIN_SETTINGS.contains(&key.as_str())
        || key.split_once('.').is_some_and(|(section, _)| PLAIN_SECTIONS.split(' ').any(|plain| plain == section))
            && !PROGRAM_ENDINGS.iter().any(|ending| key.ends_with(ending));
    Some(if is_plain { Effect::Setting } else { Effect::ProgramSetting })
}
