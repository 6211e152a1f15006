//! Content that the guard keeps outside the ledger: new files that were set aside, and backups of unrecorded files.

pub(super) mod copies;

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bailiwick_guard::{Call, Change};
use bailiwick_ids::{IntentId, SessionId};
use bailiwick_intent::Intent;
use bailiwick_ledger::{Kept, State};
use bailiwick_store::{Hash, now_ms};
use rusqlite::{OptionalExtension, params};

use self::copies::{Allowance, Copied};
use super::deletions::is_rebuilt;
use super::files::{Operation, Touch};
use super::harmless::is_database;
use super::report::{self, name};
use super::scan::{saved_files, scans};
use super::writing::Stamp;
use super::zones::Zone;
use super::{CommandPolicy, Refused, Supervised};
use crate::base::files::{LEASE_WAIT, io_refusal};
use crate::base::outcome::Refusal;
use crate::base::paths;
use crate::session::{Session, seen};
use crate::workspace::Workspace;
use crate::workspace::access::is_reachable;

/// Of one large file's copies, the first stays, and so many of the newest.
const NEWEST_COPIES: usize = 3;
/// A command's own write lands this soon after it has opened a file.
const OWN_WRITE_MS: i64 = 20;
const HAND_EDITED_BYTES: u64 = 1 << 20;

/// The ignored files that one command touches.
#[derive(Default)]
pub(super) struct IgnoredFiles {
    touched: HashMap<PathBuf, Touched>,
    allowance: Allowance,
    may_go_unsaved: bool,
}

#[derive(Clone, Copy)]
struct Touched {
    /// Whether the command, its session or its intent made the file.
    is_own: bool,
    /// When the command last began to change it.
    at_ms: i64,
}

impl Touched {
    /// For a file that is not followed. What lands in a small one well after the command's last call may be a save.
    fn may_have_been_saved(self, path: &Path) -> bool {
        Stamp::of(path).is_some_and(|now| now.changed_ms() > self.at_ms + OWN_WRITE_MS) && is_small(path)
    }
}

fn is_small(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|file| file.is_file() && file.len() <= HAND_EDITED_BYTES)
}

impl CommandPolicy<'_> {
    /// Backs an ignored file up before its first change. Where no copy can be made, the person is asked.
    pub(super) fn back_up(&mut self, touch: &Touch, change: &Change, call: &Call) -> Result<(), Refused> {
        if touch.operation == Operation::Link {
            return Ok(());
        }
        if let Some(touched) = self.ignored.touched.get_mut(&touch.path) {
            let earlier = std::mem::replace(touched, Touched { at_ms: now_ms(), ..*touched });
            let takes_content = touch.operation != Operation::Move && call.opening.is_none_or(|how| how.empties);
            if takes_content
                && touch.zone == Zone::Ignored
                && earlier.may_have_been_saved(&touch.path)
                && !is_rebuilt(&touch.path, call)
                && !self.may_be_hand_edited(touch, call)
            {
                self.ignored.copy(&self.command, &touch.path).or_else(|refusal| self.refuse(refusal))?;
                let file = name(self.zones.workspace.shown(&touch.path));
                let note =
                    format!("{file} may have been saved while the command ran. `bailiwick kept` has that version.");
                self.report.notes.extend((!earlier.is_own).then_some(note));
            }
            return Ok(());
        }
        let (workspace, folders) = (self.zones.workspace, &self.zones.folders);
        let is_new = touch.operation == Operation::Make || folders.is_made(&touch.path);
        let brings_old = !touch.is_backup && touch.source.as_deref().is_some_and(|source| !folders.is_made(source));
        let written = if is_new { None } else { last_written(workspace, &touch.path).ok().flatten() };
        let is_own = is_new || written.as_ref().is_some_and(|maker| maker.is(&self.command));
        let size = touch.path.symlink_metadata().map_or(0, |found| found.len());
        // An earlier backup will do for a file that only commands have written since, unless a large one is to go whole.
        let goes_whole = call.opening.is_none_or(|how| how.empties) && !is_rebuilt(&touch.path, call);
        let is_covered =
            || written.is_some() && !(goes_whole && size > copies::LARGEST_BLOB) && has_backup(workspace, &touch.path);
        if !is_own && !is_covered() {
            let spares_content = touch.operation == Operation::Move || matches!(change, Change::Attributes(_));
            if spares_content && size > copies::LARGEST_BLOB {
                return Ok(());
            }
            match self.ignored.copy(&self.command, &touch.path) {
                Ok(true) => self.report.backed_up.extend((touch.zone == Zone::Data).then(|| touch.path.clone())),
                Ok(false) if spares_content => return Ok(()),
                Ok(false) => self.permit_without_backup(&touch.path, size, call)?,
                Err(refusal) => return self.refuse(refusal),
            }
        }
        if !brings_old {
            self.ignored.touched.insert(touch.path.clone(), Touched { is_own, at_ms: now_ms() });
        }
        Ok(())
    }

    /// Whether a save to this ignored file is defended as in any other. A whole ignored folder holds what programs make,
    /// and those may run side by side, so there it takes a read by the session to count.
    pub(super) fn may_be_hand_edited(&mut self, touch: &Touch, call: &Call) -> bool {
        let (session, path) = (self.command.session, &touch.path);
        let is_read = || seen::last_seen(session, session.workspace().shown(path)).is_ok_and(|seen| seen.is_some());
        !matches!(touch.operation, Operation::Make | Operation::Link)
            && !self.zones.folders.is_made(path)
            && is_small(path)
            && (path.parent().is_some_and(|folder| !self.zones.folders.is_ignored(folder, true)) || is_read())
            && !is_rebuilt(path, call)
            && !is_database(path)
    }

    /// A yes is for one large file, or for all the small ones that come after the allowance is spent.
    fn permit_without_backup(&mut self, path: &Path, size: u64, call: &Call) -> Result<(), Refused> {
        let relative = self.zones.workspace.shown(path);
        let file = name(relative);
        if is_rebuilt(path, call) {
            // The next build makes it again.
        } else if size > copies::LARGEST_BLOB {
            let title = format!("Change or delete {file} ({} MiB), of which no backup could be made", size >> 20);
            self.ask_risky(&no_backup_topic(&file), title, "", call.clock)?;
        } else if !self.ignored.may_go_unsaved {
            let title = format!("Change or delete more ignored files than can be backed up, from {file} on");
            self.ask_risky("changing many ignored files with no backup", title, "", call.clock)?;
            self.ignored.may_go_unsaved = true;
        }
        self.report.unsaved.insert(relative.to_owned());
        Ok(())
    }
}

pub(super) fn no_backup_topic(file: &str) -> String {
    format!("changing {file} with no backup")
}

impl IgnoredFiles {
    /// False if it is too large.
    fn copy(&mut self, command: &Supervised, path: &Path) -> Result<bool, Refusal> {
        let (workspace, intent) = (command.session.workspace(), command.intent.as_ref().map(|it| &it.id));
        match self.allowance.copy(workspace, path)? {
            Copied::As(state) => {
                note(workspace, command.session.id(), intent, Kept::BACKUP, &[(workspace.shown(path), state)])?
            }
            Copied::TooLarge => return Ok(false),
            Copied::Nothing => {}
        }
        Ok(true)
    }

    /// Notes how the command left them, for the commands that follow.
    pub fn remember(&self, session: &Session, intent: Option<&Intent>) -> Result<(), Refusal> {
        if self.touched.is_empty() {
            return Ok(());
        }
        let (workspace, intent) = (session.workspace(), intent.map(|intent| &intent.id));
        let rows: Vec<_> = self
            .touched
            .iter()
            .map(|(path, touched)| {
                let stamp = Stamp::of(path).filter(|_| touched.is_own || !touched.may_have_been_saved(path));
                (bytes(workspace.shown(path)), stamp, touched.is_own)
            })
            .collect();
        Ok(workspace.store.write(|transaction| {
            let mut save = transaction.prepare_cached("INSERT OR REPLACE INTO ignored_files VALUES (?, ?, ?, ?)")?;
            let mut forget = transaction.prepare_cached("DELETE FROM ignored_files WHERE path = ?")?;
            rows.iter().try_for_each(|(path, stamp, made)| match stamp {
                Some(stamp) => save
                    .execute(params![path, stamp.to_string(), made.then(|| session.id()), intent.filter(|_| *made)])
                    .map(drop),
                None => forget.execute([path]).map(drop),
            })
        })?)
    }
}

struct Maker {
    session: Option<SessionId>,
    intent: Option<IntentId>,
}

impl Maker {
    fn is(&self, command: &Supervised) -> bool {
        self.session.as_deref() == Some(command.session.id())
            || command.intent.as_ref().is_some_and(|intent| self.intent.as_ref() == Some(&intent.id))
    }
}

/// Whether this session or intent made the ignored file, and nobody else has changed it since.
pub(super) fn is_own(command: &Supervised, path: &Path) -> bool {
    last_written(command.session.workspace(), path).is_ok_and(|maker| maker.is_some_and(|maker| maker.is(command)))
}

pub(super) fn is_as_a_command_left_it(workspace: &Workspace, path: &Path) -> bool {
    last_written(workspace, path).is_ok_and(|maker| maker.is_some())
}

/// `None` unless the file is still as a command left it.
fn last_written(workspace: &Workspace, path: &Path) -> Result<Option<Maker>, Refusal> {
    let key = params![bytes(workspace.shown(path)), Stamp::of(path).map(|stamp| stamp.to_string())];
    Ok(workspace.store.read(|connection| {
        let mut query =
            connection.prepare_cached("SELECT session, intent FROM ignored_files WHERE path = ? AND stamp = ?")?;
        query.query_row(key, |row| Ok(Maker { session: row.get(0)?, intent: row.get(1)? })).optional()
    })?)
}

fn has_backup(workspace: &Workspace, path: &Path) -> bool {
    workspace.ledger().kept_files().at(workspace.shown(path)).is_ok_and(|found| !found.is_empty())
}

pub(super) fn note(
    workspace: &Workspace,
    session: &SessionId,
    intent: Option<&IntentId>,
    why: &str,
    files: &[(&Path, State)],
) -> Result<(), Refusal> {
    if files.is_empty() {
        return Ok(());
    }
    workspace.ledger().kept_files().add(session, intent, why, files)?;
    let mut large = files.iter().filter(|(_, state)| copies::place_of(workspace, state).is_some());
    large.try_for_each(|(path, _)| thin_out(workspace, path))
}

/// A database that a server writes to is different at every command.
fn thin_out(workspace: &Workspace, path: &Path) -> Result<(), Refusal> {
    let mut all = workspace.ledger().kept_files().at(path)?;
    let mut seen = std::collections::HashSet::new();
    all.retain(|kept| copies::place_of(workspace, &kept.state).is_some() && seen.insert(kept.state.hash));
    all.pop();
    for Kept { state, .. } in all.iter().skip(NEWEST_COPIES) {
        workspace.ledger().kept_files().forget_content(state.hash)?;
        copies::place_of(workspace, state).map(fs::remove_file);
    }
    Ok(())
}

/// Forgets what was kept before `since_ms`, and gives the content that is still needed.
pub(crate) fn expire(workspace: &Workspace, since_ms: i64, dry_run: bool) -> Result<Vec<Hash>, Refusal> {
    if !dry_run {
        scans::settle_abandoned(workspace)?;
        workspace.ledger().kept_files().forget_until(since_ms)?;
        drop_spare_copies(workspace)?;
    }
    needed(workspace, since_ms, 0)
}

pub(super) fn drop_spare_copies(workspace: &Workspace) -> Result<(), Refusal> {
    if copies::exist(workspace) && scans::count(workspace)? == 0 {
        copies::drop_others(workspace, &needed(workspace, 0, copies::LARGEST_BLOB)?.into_iter().collect());
    }
    Ok(())
}

fn needed(workspace: &Workspace, since_ms: i64, least_size: u64) -> Result<Vec<Hash>, Refusal> {
    Ok([workspace.ledger().kept_files().contents(since_ms, least_size)?, saved_files::contents(workspace, least_size)?]
        .concat())
}

/// Brings back the files that were set aside and that `intent` now owns. Gives a sentence to add, or nothing.
pub(crate) fn bring_back(session: &Session, intent: &Intent, command: &str) -> Result<String, Refusal> {
    let workspace = session.workspace();
    let (ledger, author) = (workspace.ledger(), session.author(Some(intent), command));
    let mut back = Vec::new();
    for Kept { id, path, state, .. } in ledger.kept_files().set_aside(&intent.id, session.id())? {
        let full = workspace.root().join(&path);
        let is_unlinked = || paths::real(&full).is_ok_and(|real| real == full);
        if !intent.scope.owns(&path) || is_reachable(workspace, intent, &full, "").is_err() || !is_unlinked() {
            continue;
        }
        // An older version, or one that has been written anew, is only forgotten.
        if full.symlink_metadata().is_err() && workspace.store.blobs().renew(&state.hash) {
            ledger.restore(&ledger.lease(&path, &author, LEASE_WAIT)?, None, Some(state), &author)?;
            seen::saw_hash(session, &path, Some(state.hash))?;
            back.push(path);
        }
        ledger.kept_files().forget(id)?;
    }
    Ok(if back.is_empty() { String::new() } else { format!("\nBrought back: {}.", report::list(back.iter())) })
}

/// The newest whose paths hold `part`.
pub(crate) fn newest(workspace: &Workspace, part: &str, count: usize) -> Result<Vec<Kept>, Refusal> {
    scans::settle_abandoned(workspace)?;
    Ok(workspace.ledger().kept_files().matching(part, count)?)
}

/// Puts a kept file back at the person's wish, unrecorded. What it replaces is kept in turn.
pub(crate) fn restore(session: &Session, id: i64, command: &str) -> Result<PathBuf, Refusal> {
    let workspace = session.workspace();
    scans::settle_abandoned(workspace)?;
    let absent = || Refusal::error(format!("No file is kept under the number {id}."), "`bailiwick kept` lists them.");
    let Kept { path, state, .. } = workspace.ledger().kept_files().get(id)?.ok_or_else(absent)?;
    let collected =
        || Refusal::error(format!("The copy of {} has been collected.", name(&path)), "Nothing was changed.");
    let copy = copies::place_of(workspace, &state);
    if copy.is_none() && !workspace.store.blobs().renew(&state.hash) {
        return Err(collected());
    }
    if path.is_absolute() {
        return restore_elsewhere(session, &path, state, copy).map(|()| path);
    }
    let ledger = workspace.ledger();
    let lease = ledger.lease(&path, &session.author(None, command), LEASE_WAIT)?;
    let present = ledger.snapshot(&path)?;
    note(
        workspace,
        session.id(),
        None,
        Kept::BACKUP,
        &Vec::from_iter(present.map(|present| (path.as_path(), present))),
    )?;
    let expected = present.map(|present| present.hash);
    if let Some(copy) = copy {
        let write = |draft: &Path| reflink_copy::reflink_or_copy(&copy, draft).map(drop);
        let drafted = copies::draft_beside(&workspace.root().join(&path), state, write);
        let (_folder, draft) = drafted.map_err(|cause| io_refusal("restore", &path, &cause))?;
        ledger.move_in_unrecorded(&lease, expected, &draft)?;
    } else {
        ledger.restore_unrecorded(&lease, expected, Some(state))?;
    }
    Ok(path)
}

/// For a file outside the workspace, where there are no leases. `copy` is set for a large one.
fn restore_elsewhere(session: &Session, path: &Path, state: State, copy: Option<PathBuf>) -> Result<(), Refusal> {
    let workspace = session.workspace();
    let present = workspace.ledger().snapshot_anywhere(path)?;
    note(workspace, session.id(), None, Kept::BACKUP, &Vec::from_iter(present.map(|present| (path, present))))?;
    let content =
        if copy.is_none() { workspace.store.blobs().get(&state.hash)?.unwrap_or_default() } else { Vec::new() };
    let write = |draft: &Path| match copy {
        Some(copy) => reflink_copy::reflink_or_copy(copy, draft).map(drop),
        None if state.is_link() => std::os::unix::fs::symlink(OsStr::from_bytes(&content), draft),
        None => fs::write(draft, content),
    };
    let moved = copies::draft_beside(path, state, write).and_then(|(_folder, draft)| fs::rename(draft, path));
    moved.map_err(|cause| io_refusal("restore", path, &cause))
}

pub(super) fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}
