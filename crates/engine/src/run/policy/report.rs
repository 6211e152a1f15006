//! What a command changed, what it was refused and what to do next, in the words of its result.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::mem::take;
use std::path::{Path, PathBuf};

use bailiwick_intent::Scope;
use bailiwick_ledger::State;
use bailiwick_text as text;
use serde_json::{Value, json};

use super::zones::Zones;
use super::{limits, stale};
use crate::base::outcome::{Code, Next, Refusal};
use crate::base::tools;
use crate::session::{Session, handshake};
use crate::workspace::intents::describe_scope;

/// Past these, the rest is only counted.
const NAMES_IN_TEXT: usize = 20;
const NAMES_IN_DATA: usize = 1000;
const REFUSALS: usize = 8;
const FENCED_PATHS: usize = 3;
/// For what the session has missed in all stale files together.
const STALE_BYTES: usize = 2000;

/// Paths are relative to the root.
#[derive(Default)]
pub(super) struct Report {
    /// Each recorded file, before and after.
    pub changed: BTreeMap<PathBuf, (Option<State>, Option<State>)>,
    /// Those of `changed` that may be someone else's.
    pub unconfirmed: BTreeSet<PathBuf>,
    /// Refused as outside the scope.
    pub outside: BTreeSet<PathBuf>,
    /// Those of `outside` that the person said no to.
    pub denied: BTreeSet<PathBuf>,
    pub set_aside: BTreeSet<PathBuf>,
    /// Those of `set_aside`, and scratch files that have been told of before.
    pub left_tree: Vec<PathBuf>,
    /// Refused as outside the workspace, each with the entry of `allow_writes` that would let it through.
    pub fenced: BTreeMap<PathBuf, Option<String>>,
    /// Whether the command failed, and a refusal may be why.
    pub has_stumbled: bool,
    /// A script reads only the status, so there a file that was set aside is always a failure.
    pub is_for_a_script: bool,
    /// Files outside the workspace.
    pub backed_up: BTreeSet<PathBuf>,
    /// Temporary and backup files that were set aside.
    pub spares: BTreeSet<PathBuf>,
    pub stale: BTreeMap<PathBuf, Option<State>>,
    pub strays: BTreeSet<PathBuf>,
    /// Files that were too large to back up.
    pub unsaved: BTreeSet<PathBuf>,
    pub notes: BTreeSet<String>,
    refusals: Vec<Refusal>,
    untold: usize,
    /// What a job has said already.
    told: HashSet<String>,
    first_code: Option<Code>,
}

/// The guard's part of a result.
pub(crate) struct Summary {
    /// Set if anything was refused, whatever the program made of it.
    pub code: Option<Code>,
    pub refused: Option<String>,
    /// What changed, and remarks.
    pub done: Option<String>,
    /// Whether `done` holds more than a list of changes, and so must be shown even after a success.
    pub warns: bool,
    /// The lists `changed`, `unconfirmed`, `refused`, `set_aside` and `no_backup`, where they are not empty. And
    /// `published`, if git was let send something.
    pub data: serde_json::Map<String, Value>,
}

impl Summary {
    /// Adds a remark that must be shown even after a success.
    pub fn warn(&mut self, remark: &str) {
        self.done = Some(self.done.iter().map(|done| format!("{done}\n")).collect::<String>() + &format!("[{remark}]"));
        self.warns = true;
    }
}

impl Report {
    pub fn refuse(&mut self, refusal: Refusal) {
        if self.refusals.iter().all(|earlier| earlier.message != refusal.message) {
            if self.refusals.len() < REFUSALS { self.refusals.push(refusal) } else { self.untold += 1 }
        }
    }

    /// The refusals that a job has not told of yet.
    pub fn take_news(&mut self, session: &Session, zones: &Zones) -> Option<String> {
        let fenced = self.take_fenced(zones).filter(|message| self.told.insert(message.clone()));
        [self.take_refused(session, zones, false), fenced].into_iter().flatten().reduce(|a, b| a + "\n" + &b)
    }

    /// `is_read` says whether the session is sure to see it.
    pub fn summary(mut self, session: &Session, zones: &Zones, is_read: bool) -> Summary {
        self.changed.retain(|_, (before, after)| before != after);
        let lists: [(&str, Vec<&PathBuf>); 5] = [
            ("changed", self.changed.keys().collect()),
            ("unconfirmed", self.unconfirmed.iter().collect()),
            ("refused", self.outside.iter().chain(self.stale.keys()).collect()),
            ("set_aside", self.set_aside.iter().collect()),
            ("no_backup", self.unsaved.iter().collect()),
        ];
        let as_json =
            |paths: Vec<&PathBuf>| paths.iter().take(NAMES_IN_DATA).map(|path| path.to_string_lossy()).collect();
        let data = lists
            .into_iter()
            .filter(|(_, paths)| !paths.is_empty())
            .map(|(key, paths)| (key.into(), as_json(paths)))
            .collect();
        match self.take_fenced(zones) {
            Some(what) if self.has_stumbled => self.refuse(Refusal::plain(Code::ScopeViolation, what)),
            what => self.notes.extend(what),
        }
        self.note_scratch_files(zones);
        let done = self.done();
        let refused = self.take_refused(session, zones, is_read);
        let remarked = [&self.unsaved, &self.unconfirmed, &self.strays, &self.spares, &self.backed_up];
        let warns = !self.notes.is_empty() || remarked.iter().any(|paths| !paths.is_empty());
        Summary { code: self.first_code, refused, done, warns, data }
    }

    fn take_fenced(&mut self, zones: &Zones) -> Option<String> {
        let fenced = take(&mut self.fenced);
        let named = fenced.keys().take(FENCED_PATHS).map(|path| name(path)).reduce(|a, b| a + ", " + &b)?;
        let more = if fenced.len() > FENCED_PATHS {
            format!(" and {} more", fenced.len() - FENCED_PATHS)
        } else {
            String::new()
        };
        let entries: BTreeSet<_> = fenced.values().take(FENCED_PATHS).flatten().map(String::as_str).collect();
        let is_inner = |entry: &&str| {
            entries.iter().any(|other| Path::new(other) != Path::new(entry) && Path::new(entry).starts_with(other))
        };
        let entries: Vec<_> = entries.iter().copied().filter(|entry| !is_inner(entry)).collect();
        let advice = match entries.is_empty() {
            true => "Or ask the person to do it.".into(),
            false => limits::line_to_add(zones.workspace, "allow_writes", &entries),
        };
        Some(format!(
            "Left unchanged, as outside the workspace: {named}{more}. If it matters, use a temporary folder. {advice}"
        ))
    }

    /// A new file that joins others in a folder is likely meant to stay, and is refused. Any other is scratch.
    fn note_scratch_files(&mut self, zones: &Zones) {
        let is_scratch = |path: &PathBuf| {
            path.parent().is_some_and(|it| it.as_os_str().is_empty() || !zones.workspace.root().join(it).exists())
        };
        if zones.intent.is_some()
            && !self.is_for_a_script
            && !self.set_aside.is_empty()
            && self.set_aside.iter().all(is_scratch)
        {
            self.notes.insert(format!(
                "Outside the scope, so in the tree only while your commands run: {}. To keep a file, call {}.",
                list(take(&mut self.set_aside).iter()),
                tools::REQUEST_SCOPE
            ));
        }
    }

    fn done(&self) -> Option<String> {
        let changed = |was: bool, is: bool| {
            let fits = self
                .changed
                .iter()
                .filter(move |(_, (before, after))| (before.is_some(), after.is_some()) == (was, is));
            fits.map(|(path, _)| path).filter(|path| !self.unconfirmed.contains(*path)).collect::<Vec<_>>()
        };
        let groups = [
            ("Changed", changed(true, true)),
            ("Created", changed(false, true)),
            ("Deleted", changed(true, false)),
            ("Unconfirmed, as the command or someone else changed them meanwhile", self.unconfirmed.iter().collect()),
            ("Temporary or backup, so moved out of the workspace and kept", self.spares.iter().collect()),
            ("Removed, as empty and outside the scope", self.strays.iter().collect()),
            ("Changed outside the workspace, with a backup in `bailiwick kept`", self.backed_up.iter().collect()),
            ("Changed with no backup because of their size", self.unsaved.iter().collect()),
        ];
        let groups = groups.into_iter().filter(|(_, paths)| !paths.is_empty());
        let groups = groups.map(|(heading, paths)| format!("{heading}: {}.", list(paths.into_iter())));
        let sentences: Vec<_> = groups.chain(self.notes.iter().cloned()).collect();
        (!sentences.is_empty()).then(|| format!("[{}]", sentences.join(" ")))
    }

    fn take_refused(&mut self, session: &Session, zones: &Zones, is_read: bool) -> Option<String> {
        let (outside, set_aside) = (take(&mut self.outside), take(&mut self.set_aside));
        let mut refusals = Vec::from_iter(out_of_scope(session, zones, &outside, &set_aside, &self.denied));
        let stale = take(&mut self.stale);
        let budget =
            is_read.then(|| STALE_BYTES.min(session.output_budget() / 2) / stale.len().clamp(1, NAMES_IN_TEXT));
        let explain = |(path, now): (&PathBuf, &Option<State>)| {
            stale::explain(session, path, *now, budget).unwrap_or_else(|problem| problem)
        };
        refusals.extend(stale.iter().take(NAMES_IN_TEXT).map(explain));
        refusals.append(&mut self.refusals);
        self.first_code = self.first_code.or(refusals.first().map(|refusal| refusal.code));
        let untold = take(&mut self.untold) + stale.len().saturating_sub(NAMES_IN_TEXT);
        let more = (untold > 0).then(|| format!("{} likewise.", text::counted(untold, "further call")));
        let worded = |refusal: Refusal| if self.is_for_a_script { refusal.at_a_shell() } else { refusal }.message;
        let messages = refusals.into_iter().map(worded).filter(|message| self.told.insert(message.clone()));
        let lines: Vec<_> = messages.chain(more).map(|message| format!("Refused: {message}")).collect();
        (!lines.is_empty()).then(|| lines.join("\n"))
    }
}

fn out_of_scope(
    session: &Session,
    zones: &Zones,
    outside: &BTreeSet<PathBuf>,
    set_aside: &BTreeSet<PathBuf>,
    denied: &BTreeSet<PathBuf>,
) -> Option<Refusal> {
    let groups = [("Left unchanged", outside), ("New, so moved out of the workspace and kept", set_aside)];
    let groups = groups.iter().filter(|(_, paths)| !paths.is_empty());
    let fate =
        groups.map(|(heading, paths)| format!("{heading}: {}.", list(paths.iter()))).reduce(|a, b| a + " " + &b)?;
    let Some(intent) = &zones.intent else {
        let closed = || {
            Refusal::new(
                Code::NoIntent,
                format!("The command has no open intent. {fate}"),
                Next::say("Start it again."),
            )
        };
        return Some(handshake::required_intent(session, &fate).err().unwrap_or_else(closed));
    };
    let what = format!("The command wrote outside {}, which owns {}. {fate}", intent.id, describe_scope(&intent.scope));
    let is_barred = |path: &PathBuf| {
        denied.contains(path)
            || intent.scope.excludes(path)
            || zones.denial(&zones.workspace.root().join(path)).is_some()
    };
    let wanted = outside.iter().chain(set_aside).filter(|path| !is_barred(path));
    let wanted: Vec<_> = wanted.take(NAMES_IN_TEXT).map(|path| Scope::literal(path)).collect();
    let then = if outside.is_empty() { "that brings them back" } else { "then make those changes again" };
    let next = match wanted.is_empty() {
        true => Next::say("The person has ruled these paths out: leave them, or ask."),
        false => {
            Next::call(tools::REQUEST_SCOPE, format!("with paths {} if the task needs them; {then}", json!(wanted)))
                .or_at_a_shell(format!("To allow that, run {}.", widening(&intent.id, &wanted)))
        }
    };
    Some(Refusal::new(Code::ScopeViolation, what, next))
}

/// The command that adds `globs` to an intent's scope.
pub(super) fn widening(intent: &str, globs: &[String]) -> String {
    let words = [intent, "--add-scope"].into_iter().chain(globs.iter().map(String::as_str));
    format!("`bailiwick intent edit {}`", text::one_line(&shlex::try_join(words).unwrap_or_default(), 2000))
}

/// A path that cannot pass for anything else in a result or a question.
pub(super) fn name(path: &Path) -> String {
    text::one_line(&path.to_string_lossy(), 300)
}

pub(crate) fn list<'a>(paths: impl ExactSizeIterator<Item = &'a PathBuf>) -> String {
    let more = paths.len().saturating_sub(NAMES_IN_TEXT);
    let names = paths.take(NAMES_IN_TEXT).map(|path| name(path)).collect::<Vec<_>>().join(", ");
    if more > 0 { format!("{names} and {more} more") } else { names }
}
