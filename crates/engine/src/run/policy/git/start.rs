//! The verdict on git before it starts, the same for the watch and for the stand-in.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bailiwick_guard::{Clock, Launch, Start};
use bailiwick_text as text;

use super::arguments::{Invocation, Reach};
use super::sending::{self, SendRisk};
use super::{ADVICE, Folders, GitAccess, list_with};
use crate::base::git;
use crate::run::policy::zones::Zone;
use crate::run::policy::{CommandPolicy, Refused, in_view};

const NOT_SENT: &str = "That git command sent nothing.";

/// What a command does to the repository that it runs in.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Local {
    /// It changes history or references, and no file of the work tree.
    References,
    Files,
    /// It sets uncommitted work aside or takes it along, which is harmless unless some of that is another's.
    MovesWork,
}

impl CommandPolicy<'_> {
    pub(in crate::run::policy) fn judge_start(&mut self, launch: &Launch, clock: &Clock) -> Result<Start, Refused> {
        let (git, root) = (Invocation::parse(&launch.arguments), self.zones.workspace.root());
        let git = if launch.name == "ssh" { Invocation::default() } else { git };
        let Some(&process) = launch.lineage.first() else { return Err(Refused) };
        let leave = launch.lineage.iter().filter_map(|above| self.git_verdicts.sending.get(above)).max().copied();
        if leave.is_some() && sending::is_step_of_a_push(&git, launch) {
            return Ok(Start::Allow);
        }
        if let Some(risk) = sending::risk(&git, launch, root) {
            if risk > leave.unwrap_or(SendRisk::Nothing) {
                let (topic, title) = word_risk(risk, &git, &typed(launch));
                self.ask_about_git(&git, (&topic, &title), NOT_SENT, clock)?;
                self.git_verdicts.judged.insert(process, GitAccess::Whole);
            }
            self.git_verdicts.sending.insert(process, risk);
            return Ok(Start::Allow);
        }
        let is_step = |above| {
            self.git_verdicts.unasked.contains(above) || self.git_verdicts.judged.get(above) == Some(&GitAccess::Whole)
        };
        if launch.lineage.iter().any(is_step) {
            return Ok(Start::Allow);
        }
        let repository = Repository::of(launch, &git);
        let is_here = |_: &Local| {
            let own = self.zones.git.as_ref();
            own.is_some_and(|own| repository.git_folder().is_some_and(|folder| own.inner(&folder).is_some()))
        };
        let Some(local) = local_effect(&git, &repository).filter(is_here) else { return Ok(Start::Allow) };
        if self.view.is_some() {
            return self.refuse(in_view::git_in_a_view());
        } else if local == Local::MovesWork && !self.others_have_uncommitted_work() {
            self.git_verdicts.unasked.insert(process);
        } else {
            let title = format!("Change git's shared state with `{}`", typed(launch));
            self.ask_about_git(&git, (&format!("git {}", git.command), &title), ADVICE, clock)?;
            self.git_verdicts.judged.insert(process, GitAccess::Whole);
        }
        if local == Local::References {
            return Ok(Start::Allow);
        }
        self.note_git_operation(true);
        Ok(Start::Follow)
    }

    fn others_have_uncommitted_work(&mut self) -> bool {
        let root = self.zones.workspace.root();
        let changed = git::changed_files(root);
        changed.iter().any(|file| self.zones.of(&root.join(file), false, true) == Zone::Foreign)
    }
}

/// A lasting yes to pushing must not cover a push that destroys, so each risk has a topic of its own.
fn word_risk(risk: SendRisk, git: &Invocation, typed: &str) -> (String, String) {
    match risk {
        SendRisk::Nothing | SendRisk::Publishes => (format!("git {}", git.command), format!("Publish with `{typed}`")),
        SendRisk::Unknown => (
            "pushes of an unknown kind".into(),
            format!("Let a push go on to `{typed}`, which may destroy remote history"),
        ),
        SendRisk::DestroysHistory => (
            "destroying remote history".into(),
            format!("Destroy remote history: `{typed}` overwrites or deletes what others may have pushed"),
        ),
    }
}

fn typed(launch: &Launch) -> String {
    let called = launch.arguments.first().and_then(|word| Path::new(word).file_name());
    let words = called.into_iter().chain(launch.arguments.iter().skip(1).map(OsString::as_os_str));
    text::one_line(&words.map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" "), 200)
}

/// `None` for what may be harmless, or is judged file by file. The watch judges those at their first write.
fn local_effect(git: &Invocation, repository: &Repository) -> Option<Local> {
    let has = |options: &[&str]| options.iter().any(|option| git.has(option));
    let action = git.operands.first().and_then(|word| word.to_str()).unwrap_or_default();
    let does = |actions: &[&str]| actions.contains(&action);
    let names_a_commit = || {
        let is_file = || repository.ask(&["ls-files", "-z", "--", action]).is_none_or(|files| !files.is_empty());
        git.after_dashes.is_none() && git.operands.len() == 1 && !is_file()
    };
    let switching =
        if git.only_carries() && !has(&["-B", "-C", "--force-create"]) { Local::MovesWork } else { Local::Files };
    Some(match git.command.as_str() {
        _ if git.reach() == Reach::Reads || has(&["--show-current-patch"]) => return None,
        "commit" | "gc" => Local::References,
        "prune" if !git.is_dry_run() => Local::References,
        "branch" if has(&["-d", "-D", "--delete", "-m", "-M", "--move", "-C", "-f", "--force"]) => Local::References,
        "tag" if has(&["-d", "--delete", "-f", "--force"]) => Local::References,
        "update-ref" if has(&["-d"]) => Local::References,
        "reflog" if does(&["expire", "delete"]) => Local::References,
        "stash" if does(&["drop", "clear"]) => Local::References,
        "stash" => Local::MovesWork,
        // A new branch where HEAD is moves no work.
        "switch" | "checkout"
            if has(&["-b", "-c", "--create"]) && git.operands.len() == 1 && switching == Local::MovesWork =>
        {
            return None;
        }
        "switch" => switching,
        "checkout" if has(&["-b", "-B", "--detach", "--orphan"]) || names_a_commit() => switching,
        "reset" if has(&["--hard", "--merge", "--keep"]) => Local::Files,
        "reset" if has(&["--soft"]) => Local::References,
        "merge" | "rebase" | "pull" | "cherry-pick" | "revert" | "am" | "filter-branch" | "filter-repo" | "subtree" => {
            Local::Files
        }
        "worktree" if does(&["add", "move", "remove"]) => Local::Files,
        "submodule" if does(&["add", "update", "deinit"]) => Local::Files,
        "bisect" if !does(&["", "log", "view", "visualize", "terms", "help"]) => Local::Files,
        _ => return None,
    })
}

/// A repository as one git command would find it.
pub(super) struct Repository<'a> {
    folder: &'a Path,
    options: &'a [OsString],
    variables: Vec<(&'a OsStr, &'a OsStr)>,
}

impl<'a> Repository<'a> {
    pub fn at(folder: &'a Path) -> Self {
        Self { folder, options: &[], variables: Vec::new() }
    }

    pub fn of(launch: &'a Launch, git: &'a Invocation) -> Self {
        // The others could make a question, which is asked outside the guard, write a trace or start a program.
        const PASSED: [&str; 6] = [
            "GIT_DIR",
            "GIT_CEILING_",
            "GIT_CONFIG_PARAMETERS",
            "GIT_CONFIG_COUNT",
            "GIT_CONFIG_KEY_",
            "GIT_CONFIG_VALUE_",
        ];
        let is_passed = |name: &OsStr| PASSED.iter().any(|start| name.as_bytes().starts_with(start.as_bytes()));
        let variables = launch.variables().filter(|(name, _)| is_passed(name)).collect();
        Self { folder: &launch.folder, options: &git.locating, variables }
    }

    pub fn ask(&self, question: &[&str]) -> Option<Vec<PathBuf>> {
        let options = self.options.iter().map(OsString::as_os_str);
        let question = ["-c", "core.fsmonitor=false"].iter().chain(question).map(OsStr::new);
        list_with(self.folder, &self.variables, options.chain(question))
    }

    /// The one that its worktrees share.
    pub fn git_folder(&self) -> Option<PathBuf> {
        let told = self.ask(&["rev-parse", "--absolute-git-dir"])?.pop()?;
        let own = Path::new(OsStr::from_bytes(told.as_os_str().as_bytes().strip_suffix(b"\n")?));
        Some(Folders::around(own.canonicalize().ok()?).common)
    }
}
