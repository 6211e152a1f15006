//! Another agent's own file tools. Its hook announces a call, which is judged on the bus; the agent then writes the
//! file itself, and a second hook records that.

use std::env;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bailiwick_ids::IntentId;
use bailiwick_known::home::in_home;
use bailiwick_ledger::{Author, Pending, State};
use bailiwick_store::{Hash, now_ms};
use bailiwick_text as text;
use bailiwick_text::diff;
use bailiwick_text::encoding::{Form, Text};
use rusqlite::params;
use serde_json::json;

use crate::base::edit::{Edit, FileEdit};
use crate::base::files::{self, LEASE_WAIT, MAX_TEXT_BYTES};
use crate::base::outcome::{Code, CommandResult, Next, Outcome, Output, Refusal};
use crate::base::paths;
use crate::bus;
use crate::call::rewrite::{self, Before, Plan, Rewrite, Rewritten};
use crate::call::{Action, Call, Command, Effect, placeholders};
use crate::commands::{EDIT_FILE, READ_FILE, WRITE_TO_FILE};
use crate::features::connect::agents::ExternalAgent;
use crate::features::lessons::open_refusals;
use crate::run::policy;
use crate::session::{Caller, Session, seen};
use crate::workspace::protected::Protection;
use crate::workspace::secrets::Redactor;

/// The agents' read tools stop here unless told otherwise.
const LINES_READ_AT_ONCE: usize = 2000;

/// Judges a read. One that shows the whole file counts as seeing it.
pub fn announce_read(session: &Arc<Session>, path: &str, is_partial: bool) -> Result<(), Refusal> {
    bus::permit(session, &READ_FILE, json!({"path": path}), &Read { path, is_partial })
}

/// Judges edits, all or none, and keeps other agents off their files for a moment.
pub fn announce_edits(session: &Arc<Session>, agent: ExternalAgent, edits: &[FileEdit]) -> Result<(), Refusal> {
    let mut judged = edits.iter().filter(|file| !is_own_note(session, agent, &file.path));
    let args = |path| json!({"path": session.workspace().shown(Path::new(path)).to_string_lossy()});
    let permitted = judged.try_for_each(|file| match bus::permit(session, file.command(), args(&file.path), file) {
        Err(refusal) if refusal.code == Code::StaleFile && agent == ExternalAgent::Cursor => {
            count_next_read(session, &file.path).and(Err(refusal))
        }
        outcome => outcome,
    });
    permitted.inspect_err(|_| drop(withdraw_edits(session)))
}

/// A refusal that could not show the change asks for a read, and none of Cursor's is known to be whole.
fn count_next_read(session: &Session, written: &str) -> Result<(), Refusal> {
    let path = relative(session, written)?;
    let now = files::read_if_present(&session.workspace().root().join(&path), MAX_TEXT_BYTES).ok().flatten();
    let was_shown = seen::last_seen(session, &path)? == now.map(|bytes| Hash::of(&bytes));
    if was_shown { Ok(()) } else { seen::saw_hash(session, &path, None) }
}

/// The announced edits were not made.
pub fn withdraw_edits(session: &Session) -> Result<(), Refusal> {
    Ok(session.workspace().ledger().end_reservations(session.id())?)
}

/// Records announced edits once they are made. Gives what others had changed in those files, if anything.
pub fn record_edits(session: &Session, edits: &[FileEdit]) -> Result<String, Refusal> {
    let (workspace, mut made, mut notes) = (session.workspace(), Vec::<Made>::new(), String::new());
    for file in edits {
        let path = relative(session, &file.path)?;
        let is_repeat = made.iter().any(|earlier| earlier.pending.path() == path);
        let is_only = edits.iter().filter(|other| other.path == file.path).count() == 1;
        if let Some(announced) = announced(session, &path)?.filter(|_| !is_repeat) {
            made.push(take_edit(session, file, &path, announced, is_only, &mut notes)?);
        }
    }
    let done: Vec<_> = made.iter().map(|made| (made.file, made.pending.path().to_owned(), made.after)).collect();
    workspace.ledger().finish(made.into_iter().map(|made| made.pending))?;
    for (file, path, after) in done {
        seen::saw_hash(session, &path, after.map(|state| state.hash))?;
        open_refusals::resolve(session, file.command().id, &path.to_string_lossy())?;
        let (command, output) = (file.command(), Output::new(format!("Changed {}.", path.display())));
        let result = CommandResult::of(command.id, json!({"path": path.to_string_lossy()}), Ok(output));
        // It holds no content, so the search for secret files can be spared.
        bus::record(session, Caller::Model, Some(command), &result, &mut Redactor::by_shape_alone(workspace))?;
    }
    Ok(if notes.is_empty() { notes } else { workspace.redactor().redact(&notes) })
}

fn take_edit<'a>(
    session: &Session,
    file: &'a FileEdit,
    path: &Path,
    announced: Announced,
    is_only: bool,
    notes: &mut String,
) -> Result<Made<'a>, Refusal> {
    let (ledger, blobs) = (session.workspace().ledger(), session.workspace().store.blobs());
    let author = Author { intent: announced.intent, ..session.author(None, file.command().id) };
    let mut pending = ledger.begin_unrecovered(path, &author, LEASE_WAIT)?;
    // While the agent waited for the person's leave, another may have changed the file.
    let newer = ledger.changes().newest_state(path)?.filter(|(change, _)| Some(*change) != announced.newest);
    let (base, mut after) = (newer.map_or(announced.before, |(_, state)| state), pending.before());
    let text = |hash| Text::decode(&blobs.get(&hash).ok()??);
    let small = |state: Option<State>| text(state.filter(|state| state.size <= MAX_TEXT_BYTES)?.hash);
    if let Some(old) = small(base).filter(|_| base != after) {
        let seen = seen::last_seen(session, path)?.filter(|seen| Some(*seen) != base.map(|state| state.hash));
        if let Some(seen) = seen.and_then(text) {
            let difference = text::clip(&diff::unified(&seen.content, &old.content), session.output_budget());
            *notes += &format!("Someone else had changed {}, and that was kept:\n{difference}", path.display());
        }
        let share = small(after).filter(|_| is_only).and_then(|now| file.edit.share_of(&old.content, &now.content));
        if let (Some(now), Some(Ok(bytes))) = (after, share.map(|share| old.form.encode(&share))) {
            after = Some(State { hash: blobs.put(&bytes)?, size: bytes.len() as u64, ..now });
        }
    }
    let [old, now] = [base, after].map(|state| state.map_or(Some(None), |_| small(state).map(|it| Some(it.content))));
    if let (true, Some(old), Some(now)) = (is_only, old, now)
        && file.edit.is_contradicted(&old.unwrap_or_default(), now.as_deref())
    {
        pending.mark_unconfirmed();
    }
    pending.began_as(base);
    pending.ended_as(after);
    if let Edit::Arrive { from, .. } = &file.edit {
        pending.moved_from(&relative(session, from)?);
    }
    Ok(Made { file, pending, after })
}

fn announced(session: &Session, path: &Path) -> Result<Option<Announced>, Refusal> {
    let sql = "SELECT intent, before, newest FROM announced_edits WHERE session = ? AND path = ?";
    let found: Option<(_, String, _)> =
        session.workspace().rows(sql, (session.id(), path.as_os_str().as_bytes()))?.pop();
    Ok(found.and_then(|(intent, before, newest)| {
        Some(Announced { intent, before: serde_json::from_str(&before).ok()?, newest })
    }))
}

fn relative(session: &Session, written: &str) -> Result<PathBuf, Refusal> {
    let workspace = session.workspace();
    Ok(workspace.shown(&paths::resolve(workspace.root(), written)?).to_owned())
}

/// Agents keep plans, memories and scratch files outside the checkout.
fn is_own_note(session: &Session, agent: ExternalAgent, written: &str) -> bool {
    let root = session.workspace().root();
    let Some(path) = paths::resolve(root, written).ok().filter(|path| !path.starts_with(root)) else { return false };
    let folders = notes_folders(agent).into_iter().filter_map(|folder| paths::real(&folder).ok());
    session.workspace().protected.why(&path).is_none() && { folders }.any(|folder| path.starts_with(folder))
}

struct Announced {
    intent: Option<IntentId>,
    before: Option<State>,
    newest: Option<i64>,
}

struct Made<'a> {
    file: &'a FileEdit,
    pending: Pending,
    after: Option<State>,
}

impl FileEdit {
    /// The tool of the catalog that it is listed and learnt from as.
    fn command(&self) -> &'static Command {
        if self.edit.is_partial() { &EDIT_FILE } else { &WRITE_TO_FILE }
    }
}

impl Action for FileEdit {
    fn effect(&self) -> Effect<'_> {
        Effect::Write(self)
    }

    fn run(&self, call: &Call) -> Outcome {
        let (ledger, path) = (call.workspace.ledger(), call.workspace.shown(&call.target));
        let author = call.session.author(call.intent.as_ref(), call.command.id);
        ledger.reserve(path, &author, LEASE_WAIT)?;
        let before = json!(ledger.snapshot(path)?).to_string();
        Plan::make(call, self)?;
        let newest = ledger.changes().newest_state(path)?.map(|(change, _)| change);
        let row = params![call.session.id(), path.as_os_str().as_bytes(), author.intent, before, newest, now_ms()];
        let sql = "INSERT OR REPLACE INTO announced_edits VALUES (?, ?, ?, ?, ?, ?)";
        call.workspace.execute(sql, row)?;
        Ok(Output::new(""))
    }
}

impl Rewrite for FileEdit {
    fn path(&self) -> &str {
        &self.path
    }

    fn rewrite(&self, call: &Call, before: &Before) -> Result<Rewritten, Refusal> {
        let path = before.path.display();
        if matches!(self.edit, Edit::Delete) {
            rewrite::check_no_link(call, &self.path)?;
        }
        let is_plain = |text: &Text| matches!(text.form, Form::Utf8 { strays: false, .. });
        if self.edit.is_partial() && !before.text.as_ref().is_none_or(is_plain) {
            let what = format!("{path} is not in UTF-8, and this tool could damage it. Nothing was written.");
            return Err(Refusal::new(Code::ToolError, what, Next::call(EDIT_FILE.id, "of the bailiwick server")));
        }
        let predicted = self.edit.predict(before.content());
        let is_safe = match &predicted {
            _ if before.is_fresh() => true,
            // The agent may have read it with `cat`.
            _ if !before.has_changed() => self.edit.is_partial() || policy::predates(call.session, before.path)?,
            Some(spliced) if self.edit.is_partial() => {
                before.difference(call, call.session.output_budget()).is_some()
                    && !before.changes_reach(call, &spliced.lines)
            }
            _ => false,
        };
        if !is_safe {
            return Err(before.stale(call));
        }
        if predicted.is_none() {
            placeholders::check_text(call, &self.edit.new_text())?;
        }
        // An edit that cannot be foreseen is taken to reach the lessons.
        let has_lessons = call.workspace.protected.why(&call.target) == Some(Protection::Lessons);
        let unforeseen = if has_lessons || matches!(self.edit, Edit::Delete) { "" } else { before.content() };
        let content = predicted.map_or_else(|| unforeseen.to_owned(), |spliced| spliced.content);
        Ok(Rewritten { content, report: String::new() })
    }
}

struct Read<'a> {
    path: &'a str,
    is_partial: bool,
}

impl Action for Read<'_> {
    fn effect(&self) -> Effect<'_> {
        Effect::Read(self.path)
    }

    fn run(&self, call: &Call) -> Outcome {
        let path = call.workspace.shown(&call.target);
        // What is wrong with a folder or a huge file is for the agent's tool to say.
        if let Some(Ok(bytes)) = path.is_relative().then(|| files::read_if_present(&call.target, MAX_TEXT_BYTES)) {
            let is_long = bytes.iter().flatten().filter(|byte| **byte == b'\n').nth(LINES_READ_AT_ONCE).is_some();
            // Part of a file must not hide someone's edit in the rest.
            if !(self.is_partial || is_long) || seen::last_seen(call.session, path)?.is_none() {
                seen::saw(call.session, path, bytes.as_deref())?;
            }
        }
        Ok(Output::new(""))
    }
}

/// Where the agent's file tools keep plans, memories and scratch files.
fn notes_folders(agent: ExternalAgent) -> Vec<PathBuf> {
    let scratch = format!("{}-{}", agent.id(), rustix::process::getuid().as_raw());
    let temporary = [PathBuf::from("/tmp"), env::temp_dir()].map(|folder| folder.join(&scratch));
    agent.known().notes.iter().filter_map(|folder| in_home(folder)).chain(temporary).collect()
}

pub(super) fn forget_announced_before(db: &rusqlite::Connection, ms: i64) -> rusqlite::Result<()> {
    db.execute("DELETE FROM announced_edits WHERE at < ?", [ms]).map(drop)
}
