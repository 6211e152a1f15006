//! The verdict on git before it starts, the same for the watch and for the stand-in.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use bailiwick_guard::{Clock, Launch, ProcessId, Start};
use bailiwick_text as text;

use super::arguments::{Invocation, Reach};
use super::asking::Stake;
use super::effects::{Effect, effect};
use super::repository::Repository;
use super::sending::{self, SendRisk};
use super::{Folders, GitAccess, gh};
use crate::base::shell_words;
use crate::run::policy::writing::Stamp;
use crate::run::policy::{CommandPolicy, Refused, in_view};
use crate::session::approvals::{self, Risk};

pub(super) const CHANGES_STATE: &str = "Change git's shared state";
/// Git makes one of these as it begins an operation that can stop at a conflict.
const OPERATION_FILES: [&str; 6] =
    ["rebase-merge/orig-head", "rebase-apply/last", "sequencer/head", "MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD"];
/// An operation that began this soon after a yes to one is the one that was approved.
const BEGINS_WITHIN_MS: i64 = 300_000;

impl CommandPolicy<'_> {
    pub(in crate::run::policy) fn judge_start(&mut self, launch: &Launch, clock: &Clock) -> Result<Start, Refused> {
        let (git, root) = (Invocation::parse(&launch.arguments), self.zones.workspace.root());
        let git = if launch.name == "ssh" { Invocation::default() } else { git };
        let Some(&process) = launch.lineage.first() else { return Err(Refused) };
        if git.command.starts_with("remote-http") || git.command == "lfs" {
            self.git_verdicts.transports.insert(process);
        }
        let leave = self.git_verdicts.leave_to_send(launch);
        if leave.is_some() && sending::is_step_of_a_push(&git, launch) {
            return Ok(Start::Allow);
        }
        if let Some(risk) = sending::risk(&git, launch, root) {
            if risk > leave.unwrap_or(SendRisk::Nothing) {
                self.ask_about_git(&Stake::sending(risk, &git, &typed(launch)), clock)?;
                self.git_verdicts.approve(process, GitAccess::Whole);
            }
            self.git_verdicts.sending.insert(process, risk);
            return Ok(Start::Allow);
        }
        if launch.lineage.iter().any(|above| self.git_verdicts.judged.get(above) == Some(&GitAccess::Whole)) {
            return Ok(Start::Allow);
        }
        let Some(effect) = self.effect_here(&git, launch) else { return Ok(Start::Allow) };
        if self.view.is_some() && effect != Effect::Harmless {
            return self.refuse(in_view::git_in_a_view());
        }
        if effect == Effect::MovesWork {
            // What this same line has written is its own work too.
            self.writing.record_closed(&mut self.report);
            self.widen_scan(Vec::new(), false);
        }
        let changes_files = matches!(effect, Effect::Files | Effect::MovesWork | Effect::Continues);
        let access = if changes_files || effect == Effect::References { GitAccess::Whole } else { GitAccess::Settings };
        match self.stake(effect, &git, launch) {
            Some(stake) => self.ask_about_git(&stake, clock).map(|()| self.git_verdicts.approve(process, access))?,
            None if effect == Effect::Continues => self.git_verdicts.approve(process, access),
            None => drop(self.git_verdicts.judged.insert(process, access)),
        }
        let names_hooks = git.operands.iter().any(|word| word.eq_ignore_ascii_case("core.hooksPath"));
        self.git_verdicts.may_install_hooks |= effect == Effect::ProgramSetting && names_hooks;
        if !changes_files {
            return Ok(Start::Allow);
        }
        self.begin_operation(process);
        Ok(Start::Follow)
    }

    pub(super) fn begin_operation(&mut self, process: ProcessId) {
        self.git_verdicts.operations.insert(process);
        self.note_git_operation(true);
    }

    /// `None` also for a command in another repository.
    fn effect_here(&self, git: &Invocation, launch: &Launch) -> Option<Effect> {
        effect(git, &Repository::of(launch, git)).filter(|_| self.is_here(git, launch))
    }

    pub(super) fn is_here(&self, git: &Invocation, launch: &Launch) -> bool {
        let is_own =
            |own: &Folders| Repository::of(launch, git).git_folder().is_some_and(|it| own.inner(&it).is_some());
        self.zones.git.as_ref().is_some_and(is_own)
    }

    /// `None` if there is nothing to ask.
    fn stake(&self, effect: Effect, git: &Invocation, launch: &Launch) -> Option<Stake> {
        let what = match effect {
            Effect::Harmless => return None,
            Effect::MovesWork if self.moves_only_own_work(git) => return None,
            Effect::Continues if self.began_the_operation() => return None,
            Effect::MovesWork => "Move others' uncommitted work",
            Effect::Files | Effect::Continues => "Rewrite files in the shared checkout",
            Effect::References if git.command == "commit" => "Commit to the shared branch",
            Effect::References => "Move or delete shared branches, tags or history",
            Effect::Setting => "Change the repository's settings",
            Effect::ProgramSetting => "Let git run a program outside the guard from now on",
        };
        let stake = Stake::local(git, what, &typed(launch), self.zones.workspace.root());
        Some(if effect == Effect::ProgramSetting { Stake { risk: Risk::Settings, advice: "", ..stake } } else { stake })
    }

    /// True also if there is none, since git then does nothing.
    fn began_the_operation(&self) -> bool {
        let stamps = self.zones.git.iter().flat_map(|git| OPERATION_FILES.map(|name| Stamp::of(&git.own.join(name))));
        let Some(began) = stamps.flatten().map(Stamp::changed_ms).min() else { return true };
        let is_operation = |topic: &str| {
            ["rebase", "pull", "merge", "cherry-pick", "revert", "am"].iter().any(|it| topic == format!("git {it}"))
        };
        let given = approvals::given(self.command.session, self.command.intent.as_ref().map(|intent| &intent.id));
        // The clock that stamps files runs up to a tick late.
        given.unwrap_or_default().iter().any(|yes| {
            (-20..BEGINS_WITHIN_MS).contains(&(began - yes.at)) && Stake::topics_in(&yes.topic).any(is_operation)
        })
    }

    /// What the commands that the line spells out would ask, if they started now.
    pub(super) fn stakes_of_the_line(&self) -> Vec<Stake> {
        let root = self.zones.workspace.root();
        let stake = |command: shell_words::Command| {
            let (name, arguments) =
                (command.program().into(), command.words.iter().map(|word| word.replace("$()", "…").into()).collect());
            let launch = Launch { name, arguments, environment: Vec::new(), folder: root.into(), lineage: Vec::new() };
            if launch.name == "gh" {
                let words: Vec<_> = command.words[1..].iter().map(String::as_str).collect();
                return gh::stake(&words, &typed(&launch))
                    .filter(|it| it.topic != gh::READING_TOPIC || !self.has_allowed_gh());
            }
            let git = (launch.name == "git").then(|| Invocation::parse(&launch.arguments))?;
            match (sending::risk(&git, &launch, root), self.effect_here(&git, &launch)) {
                (Some(SendRisk::Nothing), _) => None,
                (Some(risk), _) => Some(Stake::sending(risk, &git, &typed(&launch))),
                (None, Some(effect)) => self.stake(effect, &git, &launch),
                (None, None) => (git.reach() == Reach::Paths && git.is_sweeping() && self.sweeps_foreign_files())
                    .then(|| Stake::local(&git, CHANGES_STATE, &typed(&launch), root)),
            }
        };
        shell_words::commands(&self.command.line).into_iter().filter_map(stake).collect()
    }

    fn sweeps_foreign_files(&self) -> bool {
        let root = self.zones.workspace.root();
        crate::base::git::changed_files(root).iter().any(|file| !self.zones.owns(&root.join(file)))
    }
}

pub(super) fn typed(launch: &Launch) -> String {
    show(&launch.arguments)
}

/// A command as a question names it.
pub(super) fn show(arguments: &[OsString]) -> String {
    let called = arguments.first().and_then(|word| Path::new(word).file_name());
    let words = called.into_iter().chain(arguments.iter().skip(1).map(OsString::as_os_str));
    let quoted = |word: &OsStr| match word.to_string_lossy() {
        word if word.contains(char::is_whitespace) => format!("\"{word}\""),
        word => word.into_owned(),
    };
    text::one_line(&words.map(quoted).collect::<Vec<_>>().join(" "), 200)
}
