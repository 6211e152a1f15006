//! The ledger's commands: reading what was done, reviewing it, taking it back, and shipping it.

mod blame;
mod branches;
mod comments;
mod commit;
mod commit_checks;
mod diff;
mod drop_hunk;
mod gc;
mod log;
mod pick;
mod pr;
mod pr_branch;
mod pr_text;
mod review;
mod rewind;
mod standing;
mod sync;
mod undo;

use std::path::{Path, PathBuf};

use bailiwick_ledger::{Entry, FileDiff, Selection, Source, TRACE};

use super::prelude::*;
use crate::base::paths;
use crate::session::{Caller, Event, handshake, sessions};
use crate::workspace::intents;

pub use self::blame::BLAME;
pub use self::comments::{COMMENT, COMMENTS, COMMENTS_FETCH};
pub use self::commit::COMMIT;
pub use self::diff::DIFF;
pub use self::drop_hunk::DROP;
pub use self::gc::GC;
pub use self::log::LOG;
pub use self::pick::PICK;
pub use self::pr::{PR, check_remote};
pub use self::review::REVIEW;
pub use self::rewind::REWIND;
pub use self::sync::SYNC;
pub use self::undo::{REDO, UNDO};

const LISTED_FILES: usize = 40;

/// Which changes a command is about. Every argument that is given must match.
#[derive(Default, Deserialize, JsonSchema)]
struct Filter {
    #[serde(alias = "id", alias = "intent_id")]
    #[schemars(extend("format" = "intent"))]
    intent: Option<IntentId>,
    #[schemars(extend("format" = "conversation"))]
    session: Option<SessionId>,
    /// One turn of that session
    turn: Option<i64>,
    /// A file, under any name that it has had, or a folder
    #[serde(alias = "file")]
    path: Option<String>,
}

impl Filter {
    fn selection(&self, call: &Call) -> Result<Selection, Refusal> {
        if self.turn.is_some() && self.session.is_none() {
            let next = "Name the session too: `bailiwick log` shows each change's session and turn.";
            return Err(Refusal::error("Turns are counted within a session.", next).without_lesson());
        }
        let path = self.path.as_deref().map(|path| inside(call, path)).transpose()?;
        let turns = self.turn.map(|turn| turn..=turn);
        Ok(Selection {
            intent: self.intent.clone(),
            session: self.session.clone(),
            turns,
            path,
            ..Selection::default()
        })
    }

    /// As `selection`, for commands that need an intent or a session, and one that exists.
    fn named_selection(&self, call: &Call) -> Result<Selection, Refusal> {
        if self.intent.is_none() && self.session.is_none() {
            let what = format!("{} needs an intent or a session.", call.command.id);
            return Err(Refusal::error(what, "`bailiwick log` shows those that changed something.").without_lesson());
        }
        self.intent.iter().try_for_each(|id| check_known(call, id))?;
        if let Some(session) = &self.session
            && sessions::created_at(call.workspace, session)?.is_none()
        {
            let what = format!("There is no session \"{}\".", text::one_line(session, 80));
            return Err(Refusal::error(what, "`bailiwick log` shows each change's session.").without_lesson());
        }
        self.selection(call)
    }

    /// As in "turn 2 of session s in src".
    fn describe(&self) -> String {
        let turn = self.turn.map(|turn| format!("turn {turn}"));
        let session = self.session.as_ref().map(|session| format!("session {session}"));
        let names: Vec<String> =
            [turn, session, self.intent.as_deref().map(str::to_owned)].into_iter().flatten().collect();
        text::one_line(&names.join(" of "), 300)
    }
}

/// An intent that has left the intent file, or never was in this one, still has its changes.
fn check_known(call: &Call, intent: &IntentId) -> Result<(), Refusal> {
    let ledger = call.workspace.ledger();
    if ledger.changes().exist(intent)? {
        return Ok(());
    }
    let is_traced = || ledger.log(&Selection::intent(intent), 1).is_ok_and(|log| !log.is_empty());
    intents::find(call.workspace, intent).map(drop).or_else(|unknown| if is_traced() { Ok(()) } else { Err(unknown) })
}

/// Whether to take unconfirmed changes too. They may be the person's own, so no agent can say so.
fn takes_unconfirmed(call: &Call, wanted: Option<bool>) -> Result<bool, Refusal> {
    if wanted == Some(true) && call.caller != Caller::Person {
        let what = format!("Only the person can {} unconfirmed changes. Nothing was done.", call.command.id);
        return Err(Refusal::error(what, "Leave `unconfirmed` out, or ask them.").without_lesson());
    }
    Ok(wanted == Some(true))
}

/// Says what the call does with the unconfirmed changes in `files`, if there are any.
fn unconfirmed_note(call: &Call, files: &[PathBuf], are_taken: bool) -> String {
    let mut names: Vec<_> = files.iter().take(LISTED_FILES).map(|path| name(path)).collect();
    names.extend((files.len() > LISTED_FILES).then(|| format!("and {} more", files.len() - LISTED_FILES)));
    let (names, doubt) = (names.join(", "), "which may be someone else's");
    match (files, are_taken) {
        ([], _) => String::new(),
        (_, true) => format!("This takes the unconfirmed changes to {names}, {doubt}.\n"),
        (_, false) => {
            let next = call.advise("`bailiwick diff` shows them, and --unconfirmed takes them too.");
            format!("Left out: the unconfirmed changes to {names}, {doubt}. {next}\n")
        }
    }
}

/// For work that only the trace and git know of.
fn find_commits(selection: &Selection) -> String {
    let trailer = format!("Intent: {}", selection.intent.as_deref().unwrap_or_default());
    let trailer = shlex::try_quote(&trailer).unwrap_or_default();
    format!("`git log -F --grep {trailer}` lists its commits.")
}

/// For git with `-E`: only the commits that have this intent's trailer.
fn grep_for(id: &IntentId) -> String {
    format!("--grep=^Intent: {}$", regex::escape(id).replace("\\-", "-"))
}

/// Tells the person that neither a commit nor an undo closes an intent. `how` is the command that does.
fn still_open(call: &Call, id: &IntentId, how: &str) -> String {
    if call.caller != Caller::Person || !intents::find(call.workspace, id).is_ok_and(|intent| intent.status.is_open()) {
        return String::new();
    }
    let note = format!("{id} is still open, so a fleet would work on it. {how} closes it.");
    call.advise(text::one_line(&note, 400)) + "\n"
}

/// The intent that an agent may act on: its own, which is also the default. The person may name any.
pub(crate) fn permitted_intent(call: &Call, named: Option<&IntentId>) -> Result<Option<IntentId>, Refusal> {
    if call.caller == Caller::Person {
        return Ok(named.cloned());
    }
    let own = match handshake::intent(call.session)? {
        Some(own) => own.id,
        None => handshake::required_intent(call.session, "Nothing was done.")?.id,
    };
    match named {
        Some(other) if *other != own => {
            let (command, other) = (call.command.id, text::one_line(other, 80));
            let what = format!("This session works under {own}, and cannot {command} {other}. Nothing was done.");
            Err(Refusal::new(Code::ScopeViolation, what, Next::say("Ask the person to do it.")))
        }
        _ => Ok(Some(own)),
    }
}

/// `written` from the root, with links resolved in its folders only: a link has a history of its own.
fn inside(call: &Call, written: &str) -> Result<PathBuf, Refusal> {
    let (root, whole) = (call.workspace.root(), paths::resolve(call.workspace.root(), written)?);
    let given = root.join(written);
    let real = match (given.parent(), given.file_name()) {
        (Some(folder), Some(name)) if !whole.is_dir() => paths::real(folder)?.join(name),
        _ => whole,
    };
    real.strip_prefix(root).map(Path::to_owned).map_err(|_| outside(written))
}

fn outside(written: &str) -> Refusal {
    let what = format!("{} is outside the workspace.", text::one_line(written, 200));
    Refusal::error(what, "Give a path below its root.").without_lesson()
}

fn name(path: &Path) -> String {
    text::spelt_out(&path.to_string_lossy()).replace('\n', "\\n")
}

fn who(entry: &Entry) -> String {
    let nobody = if entry.source == Source::Outside { "(person)" } else { "(no intent)" };
    text::one_line(entry.intent.as_deref().unwrap_or(nobody), 40)
}

/// What happens to a file, in a word and its name.
fn summary(file: &FileDiff) -> String {
    match (file.old, file.new) {
        (None, _) => format!("created {}", name(&file.path)),
        (_, None) => format!("deleted {}", name(&file.old_path)),
        _ if file.old_path != file.path => format!("renamed {} to {}", name(&file.old_path), name(&file.path)),
        _ => format!("changed {}", name(&file.path)),
    }
}

/// The person gets all of it; an agent gets what fits its budget.
fn fitted(call: &Call, output: String, narrowing: &str) -> String {
    let budget = call.session.output_budget();
    if call.caller == Caller::Person || output.len() <= budget {
        return output;
    }
    format!("{}\n[Cut short. {narrowing}]", text::clip(&output, budget))
}

fn listed(mut lines: Vec<String>) -> String {
    if lines.len() > LISTED_FILES {
        let more = lines.split_off(LISTED_FILES).len();
        lines.push(format!("and {more} more"));
    }
    lines.iter().map(|line| format!("  {line}\n")).collect()
}

/// Tells the person if the history that was just read may have a gap.
fn warn_of_unread_trace(call: &Call) -> Result<(), Refusal> {
    if let Some(line) = call.workspace.ledger().unreadable_trace_line()? {
        let notice =
            format!("The record at line {line} of {TRACE} cannot all be read. Mend or delete what is not JSON.");
        call.session.emit(Event::Notice(&notice));
    }
    Ok(())
}
