//! Freshness for commands: no program takes away a change that was made behind its session's back.

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use bailiwick_ledger::State;
use bailiwick_store::Hash;
use bailiwick_text::diff;
use bailiwick_text::encoding::Text;

use super::files::{Operation, Touch};
use super::report::{Report, name};
use super::writing::Stamp;
use super::zones::Zone;
use super::{Refused, kept_files};
use crate::base::files::MAX_TEXT_BYTES;
use crate::base::outcome::{Code, Next, Refusal};
use crate::base::tools;
use crate::session::{Session, seen, sessions};

/// The rest of the command has run, and must not run twice.
const REDO: &str = "make your change to this file alone again";

/// Only a result makes a file seen, so a retry within the same command is refused again.
pub(super) fn check(
    session: &Session,
    relative: &Path,
    now: Option<State>,
    report: &mut Report,
) -> Result<(), Refused> {
    refuse_unless(is_fresh(session, relative, now), relative, now, report)
}

fn refuse_unless(
    is_fresh: Result<bool, Refusal>,
    relative: &Path,
    now: Option<State>,
    report: &mut Report,
) -> Result<(), Refused> {
    match is_fresh {
        Ok(true) => return Ok(()),
        Ok(false) => drop(report.stale.insert(relative.to_owned(), now)),
        Err(problem) => report.refuse(problem),
    }
    Err(Refused)
}

/// What a command knows of the ignored files that it changes. Programs rewrite those all day, so one that the session has
/// never read is stale only if it changed while this command ran.
pub(super) struct IgnoredVersions {
    began_ms: i64,
    left: HashMap<PathBuf, Option<Hash>>,
}

impl IgnoredVersions {
    pub fn from_now_on() -> Self {
        // The clock that stamps files runs up to a tick late.
        Self { began_ms: bailiwick_store::now_ms() - 10, left: HashMap::new() }
    }

    /// The command has let go of the file. `is_known` unless that holds someone's unseen changes.
    pub fn note(&mut self, session: &Session, relative: &Path, state: Option<State>, is_known: bool) {
        let hash = state.map(|state| state.hash);
        self.left.insert(relative.to_owned(), hash.filter(|_| is_known));
        if is_known && seen::last_seen(session, relative).is_ok_and(|seen| seen.is_some()) {
            let _ = seen::saw_hash(session, relative, hash);
        }
    }

    fn is_fresh(&self, session: &Session, path: &Path, now: Option<State>) -> Result<bool, Refusal> {
        let (relative, now) = (session.workspace().shown(path), now.map(|now| now.hash));
        Ok(match (self.left.get(relative), seen::last_seen(session, relative)?) {
            (Some(&left), _) => left == now,
            (None, seen @ Some(_)) => seen == now,
            (None, None) => Stamp::of(path).is_none_or(|stamp| stamp.changed_ms() < self.began_ms),
        } || kept_files::is_as_a_command_left_it(session.workspace(), path))
    }
}

/// Like [`check`], but a call that only `appends`, or that brings finished content with the unseen changes in it, may
/// go ahead. False in that case.
pub(super) fn check_outcome(
    session: &Session,
    touch: &Touch,
    now: Option<State>,
    appends: bool,
    ignored: &IgnoredVersions,
    report: &mut Report,
) -> Result<bool, Refused> {
    let relative = session.workspace().shown(&touch.path);
    let is_fresh = match touch.zone {
        Zone::Ignored => ignored.is_fresh(session, &touch.path, now),
        _ => is_fresh(session, relative, now),
    };
    if matches!(is_fresh, Ok(false)) && now.is_some_and(|now| keeps_unseen(session, touch, now, appends)) {
        report.notes.insert(holds_unseen(relative));
        return Ok(false);
    }
    refuse_unless(is_fresh, relative, now, report).map(|()| true)
}

pub(super) fn holds_unseen(relative: &Path) -> String {
    format!("{} also holds someone else's changes, which you have not read.", name(relative))
}

fn keeps_unseen(session: &Session, touch: &Touch, now: State, appends: bool) -> bool {
    let Some(source) = touch.source.as_deref().filter(|_| touch.operation == Operation::Alter) else {
        return appends;
    };
    let workspace = session.workspace();
    match (seen::last_seen(session, workspace.shown(&touch.path)), workspace.ledger().snapshot_anywhere(source)) {
        (Ok(seen), Ok(Some(result))) => !result.is_link() && workspace.ledger().keeps_changes(seen, now, result),
        _ => false,
    }
}

pub(super) fn is_fresh(session: &Session, relative: &Path, now: Option<State>) -> Result<bool, Refusal> {
    if let Some(seen) = seen::last_seen(session, relative)? {
        return Ok(now.is_some_and(|now| now.hash == seen));
    }
    predates(session, relative)
}

pub(super) fn began(session: &Session) -> Result<i64, Refusal> {
    Ok(sessions::created_at(session.workspace(), session.id())?.unwrap_or(0))
}

/// The clock that stamps files runs some milliseconds late. A program must not read before that clock has passed the
/// session's start, or a save just after would seem to predate it. Looking at a stamp first makes Linux 6.13 and later
/// bring the clock up to date, so that there is nothing to wait for.
pub(super) fn let_the_clock_catch_up(session: &Session) {
    const MOST_LAG_MS: i64 = 50;
    let (Ok(began), folder) = (began(session), session.workspace().store.dir()) else { return };
    let has_passed = || {
        let touched = Stamp::of(folder).and(File::open(folder).and_then(|it| it.set_modified(SystemTime::now())).ok());
        touched.and(Stamp::of(folder)).is_none_or(|stamp| stamp.changed_ms() > began)
    };
    while (0..MOST_LAG_MS).contains(&(bailiwick_store::now_ms() - began)) && !has_passed() {
        std::thread::sleep(Duration::from_micros(100));
    }
}

/// Whether the file is as it was when the session began, which may have read it with `cat` at any time since.
pub(crate) fn predates(session: &Session, relative: &Path) -> Result<bool, Refusal> {
    let Ok(found) = session.workspace().root().join(relative).symlink_metadata() else { return Ok(true) };
    // Saving a file that its owner may not read changes its mode for a moment, and so its ctime.
    let (seconds, nanos) = if found.mode() & 0o400 == 0 {
        (found.mtime(), found.mtime_nsec())
    } else {
        (found.ctime(), found.ctime_nsec())
    };
    let changed_ms = seconds.saturating_mul(1000).saturating_add(nanos / 1_000_000);
    // A time in the future tells of a wrong clock, and of no edit.
    Ok(changed_ms <= began(session)? || changed_ms > bailiwick_store::now_ms() + 60_000)
}

/// A remark for a scan that finds a file changed which was stale beforehand.
pub(super) fn overwritten(session: &Session, relative: &Path, before: Option<State>) -> Option<String> {
    let was_stale = seen::last_seen(session, relative).ok()?? != before?.hash;
    was_stale
        .then(|| format!("Someone had changed {} since you read it: check that their change survived.", name(relative)))
}

/// The refusal for one stale file. With `budget` bytes to show what the session missed, that counts as reading it.
pub(super) fn explain(
    session: &Session,
    relative: &Path,
    now: Option<State>,
    budget: Option<usize>,
) -> Result<Refusal, Refusal> {
    let seen = seen::last_seen(session, relative)?;
    let how = match (seen, now) {
        (_, None) => "was deleted since you read it",
        (Some(_), _) => "has changed since you read it",
        (None, _) => "was changed by someone else during this session",
    };
    let what = format!("{} {how}, so the command could not change it.", name(relative));
    let Some(shown) = budget.and_then(|budget| missed(session, seen, now, budget)) else {
        let next = Next::call(tools::READ_FILE, format!("on it, then {REDO}"))
            .or_at_a_shell("Look at it, then run the command again without --session.");
        return Ok(Refusal::new(Code::StaleFile, what, next));
    };
    seen::saw_hash(session, relative, now.map(|now| now.hash))?;
    let next = Next::say(format!("Keep what others wrote, and {REDO}."));
    Ok(Refusal::new(Code::StaleFile, what, next).showing(&shown))
}

fn missed(session: &Session, seen: Option<Hash>, now: Option<State>, budget: usize) -> Option<String> {
    let Some(now) = now else { return Some(String::new()) };
    let text = |hash| Some(Text::decode(&session.workspace().store.blobs().get(&hash).ok()??)?.content);
    let Some(content) = (now.size <= MAX_TEXT_BYTES).then(|| text(now.hash)).flatten() else {
        return Some(format!("[It now holds {} bytes.]", now.size));
    };
    let shown = match seen.and_then(text) {
        Some(earlier) => Some(diff::unified(&earlier, &content)).filter(|difference| difference.len() <= budget)?,
        None => Some(content).filter(|content| content.len() <= budget)?,
    };
    Some(session.workspace().redactor().redact(shown.trim_end()))
}
