//! The files that a command is writing: leased, with their old content saved, until they are recorded or set aside.
//!
//! In scope, a command writes the real file. A close is heard of only afterwards, so a copy would reach its place too
//! late for the program's next `stat`.

mod acting;
mod lockfiles;
mod overtaking;
mod scratch;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsString;
use std::fmt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use bailiwick_guard::Call;
use bailiwick_intent::is_lockfile;
use bailiwick_ledger::{Author, Kept, Pending, State};
use bailiwick_store::Hash;

use super::files::{Operation, Touch};
use super::progress::Progress;
use super::report::Report;
use super::zones::{Zone, Zones};
use super::{Refused, kept_files, provisional_files, stale};
use crate::base::files::LEASE_WAIT;
use crate::base::outcome::Refusal;
use crate::session::{Session, seen};

/// A closed file is recorded, and its lease ended, once the command has written nothing for the first of these or the
/// file has rested for the second.
const RECORD_AFTER: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(3)];
/// The same for setting a provisional file aside. It is longer, since a build may yet need the file.
const SWEEP_AFTER: [Duration; 2] = [Duration::from_secs(4), Duration::from_secs(60)];

/// Tells cheaply whether a file has been changed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Stamp {
    inode: u64,
    size: u64,
    changed: (i64, i64),
}

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        let found = path.symlink_metadata().ok()?;
        Some(Self { inode: found.ino(), size: found.len(), changed: (found.ctime(), found.ctime_nsec()) })
    }

    pub fn changed_ms(self) -> i64 {
        self.changed_ns() / 1_000_000
    }

    /// A file that changed within one tick of its file system's clock may change again and keep its stamp.
    pub fn is_settled(self, now_ms: i64) -> bool {
        self.changed_ms() + if self.changed.1 == 0 { 2000 } else { 20 } < now_ms
    }

    pub fn size(self) -> u64 {
        self.size
    }

    pub fn changed_ns(self) -> i64 {
        self.changed.0 * 1_000_000_000 + self.changed.1
    }

    /// Comes before `read`, so that a save during that shows as a change. But reading a file that its owner may not
    /// read is a change itself.
    fn around<T>(path: &Path, read: impl FnOnce() -> T) -> (Option<Self>, T) {
        let is_unreadable = path.symlink_metadata().is_ok_and(|found| found.mode() & 0o400 == 0);
        let (before, value) = (Self::of(path), read());
        (if is_unreadable { Self::of(path) } else { before }, value)
    }
}

impl fmt::Display for Stamp {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} {} {}.{}", self.inode, self.size, self.changed.0, self.changed.1)
    }
}

struct File {
    pending: Pending,
    provisional: bool,
    /// Git ignores it and the scope does not own it, so it is defended but not recorded.
    is_ignored: bool,
    /// `None` while the command is at it.
    rest: Option<Rest>,
    progress: Progress,
    /// As it was when the latest change was allowed. `None` if the command was at it already.
    judged: Option<Rest>,
    /// Set if it holds changes of someone else's that the session has not seen.
    unseen: Option<Unseen>,
    only_appends: bool,
    spare: Option<Spare>,
    /// When it had last been changed before the command took it.
    found_ms: Option<i64>,
}

#[derive(Clone, Copy)]
struct Unseen {
    /// What those changes were made to, if that is known.
    base: Option<Hash>,
}

/// A file that is only a by-product. Setting it aside fails nothing.
enum Spare {
    /// It was to be renamed, and that was refused.
    Temporary,
    /// It is spare once the original is there again.
    BackupOf(PathBuf),
}

impl File {
    fn new(pending: Pending, provisional: bool, rest: Option<Rest>) -> Self {
        let (progress, judged, unseen, spare) = (Progress::from(pending.before()), None, None, None);
        let (is_ignored, only_appends, found_ms) = (false, true, rest.and_then(|it| it.stamp).map(Stamp::changed_ms));
        Self { pending, provisional, is_ignored, rest, progress, judged, unseen, only_appends, spare, found_ms }
    }

    fn may_lose_save(&self) -> bool {
        self.unseen.is_some() && !self.only_appends
    }
}

/// A file as the command left it.
#[derive(Clone, Copy)]
struct Rest {
    since: Instant,
    stamp: Option<Stamp>,
    state: Option<State>,
}

pub(super) struct Writing<'a> {
    session: &'a Session,
    pub author: Author,
    files: BTreeMap<OsString, File>,
    /// The files that land when a path does: those under a moved folder, or the other names of a hard link.
    companions: HashMap<PathBuf, Vec<PathBuf>>,
    /// Those on the list of provisional files.
    listed: HashSet<OsString>,
    /// Provisional files that earlier commands made.
    scratch: HashSet<PathBuf>,
    /// A lease is waited for once a command.
    has_waited: bool,
    /// Whether the latest call is git's, putting others' work in place.
    carries: bool,
    made_folders: Vec<PathBuf>,
    last_write: Instant,
    ignored: stale::IgnoredVersions,
}

impl<'a> Writing<'a> {
    pub fn new(session: &'a Session, author: Author) -> Self {
        let (files, companions, listed, scratch, has_waited, carries, made_folders) = Default::default();
        Self {
            session,
            author,
            files,
            companions,
            listed,
            scratch,
            has_waited,
            carries,
            made_folders,
            last_write: Instant::now(),
            ignored: stale::IgnoredVersions::from_now_on(),
        }
    }

    pub fn holds(&self, path: &Path) -> bool {
        self.files.contains_key(path.as_os_str())
    }

    /// Says who makes the coming change. What git carries is kept apart from the command's own writes to the same file.
    pub fn set_carrying(&mut self, carries: bool, touches: &[&Touch], report: &mut Report) {
        let differs = |path: &OsString| self.files.get(path).is_some_and(|file| file.pending.is_carried() != carries);
        self.record(touches.iter().map(|touch| touch.path.clone().into()).filter(differs).collect(), report);
        self.carries = carries;
    }

    pub fn note_folder(&mut self, path: &Path) {
        self.made_folders.push(self.session.workspace().shown(path).to_owned());
    }

    /// Leases all the files or none. Freshness is judged under the lease.
    pub fn claim(
        &mut self,
        touches: &[&Touch],
        must_be_fresh: bool,
        call: &Call,
        report: &mut Report,
    ) -> Result<(), Refused> {
        let (workspace, mut claimed) = (self.session.workspace(), Vec::new());
        for touch in touches {
            let (relative, provisional) = (workspace.shown(&touch.path), touch.zone == Zone::Foreign);
            let (is_ignored, is_recorded) = (touch.zone == Zone::Ignored, touch.zone == Zone::Owned);
            if let Some(file) = self.files.get(touch.path.as_os_str()) {
                if file.unseen.is_some() && must_be_fresh {
                    let now = file.rest.map_or(file.pending.before(), |rest| rest.state);
                    stale::check_outcome(self.session, touch, now, call.only_appends(), &self.ignored, report)?;
                }
                continue;
            }
            let wait = if self.has_waited { Duration::ZERO } else { LEASE_WAIT };
            let (mut stamp, began) = Stamp::around(&touch.path, || self.begin(relative, is_recorded, Duration::ZERO));
            let pending = began.or_else(|_| {
                // The file will have changed by the end of the wait.
                stamp = None;
                call.clock.hold(|| self.begin(relative, is_recorded, wait))
            });
            let pending = pending.map_err(|problem| {
                self.has_waited = true;
                report.refuse(problem);
                Refused
            })?;
            let mut rest = Rest { since: Instant::now(), stamp, state: pending.before() };
            if stamp.is_none() {
                self.is_as_left(&touch.path, &mut rest);
            }
            let is_fresh = !must_be_fresh
                || provisional
                || stale::check_outcome(self.session, touch, rest.state, call.only_appends(), &self.ignored, report)?;
            let unseen = (!is_fresh).then(|| Unseen { base: seen::last_seen(self.session, relative).ok().flatten() });
            claimed.push((
                touch.path.clone().into(),
                File { unseen, is_ignored, ..File::new(pending, provisional, Some(rest)) },
            ));
        }
        self.files.extend(claimed);
        Ok(())
    }

    fn begin(&self, relative: &Path, is_recorded: bool, wait: Duration) -> Result<Pending, Refusal> {
        let ledger = self.session.workspace().ledger();
        let mut pending = match !is_recorded || self.carries {
            true => ledger.begin_unrecovered(relative, &self.author, wait)?,
            false => ledger.begin(relative, &self.author, wait)?,
        };
        if self.carries {
            pending.mark_carried();
        }
        Ok(pending)
    }

    /// The claimed files are about to change, and will have when `last` lands.
    pub fn start(&mut self, last: &Path, touches: &[&Touch], report: &mut Report) {
        let workspace = self.session.workspace();
        for touch in touches {
            let Some(file) = self.files.get_mut(touch.path.as_os_str()) else { continue };
            file.pending.reopen();
            file.judged = file.rest.take();
            if let Some(rest) = file.judged {
                file.progress = Progress::from(rest.state);
            }
            file.provisional &= touch.zone == Zone::Foreign;
            file.spare = touch.source.clone().filter(|_| touch.is_backup).map(Spare::BackupOf);
            if file.provisional && touch.operation == Operation::Make {
                match provisional_files::list(workspace, &self.author, file.pending.path()) {
                    Ok(()) => drop(self.listed.insert(touch.path.clone().into())),
                    Err(problem) => drop(report.notes.insert(problem.message)),
                }
            }
            if let Some(source) = touch.source.as_deref().filter(|_| touch.operation == Operation::Make) {
                file.pending.moved_from(workspace.shown(source));
            }
            if touch.path != last {
                self.companions.entry(last.to_owned()).or_default().push(touch.path.clone());
            }
            self.last_write = Instant::now();
        }
    }

    /// Takes the new content now, so that a later save by the person stays theirs.
    pub fn landed(&mut self, path: &Path, report: &mut Report) {
        for path in self.companions.remove(path).unwrap_or_default().iter().map(PathBuf::as_path).chain([path]) {
            if let Some(file) = self.files.get_mut(path.as_os_str()) {
                let (stamp, captured) = Stamp::around(path, || file.pending.capture().ok());
                file.rest = captured.map(|state| Rest { since: Instant::now(), stamp, state });
                self.note_provisional(path, stamp);
                self.defend_save(path, captured.flatten(), false, report);
            }
        }
    }

    /// Without this, a crash only leaves the file to the person.
    fn note_provisional(&self, path: &Path, stamp: Option<Stamp>) {
        if let Some(stamp) = stamp.filter(|_| self.listed.contains(path.as_os_str())) {
            let workspace = self.session.workspace();
            let _ = provisional_files::own_until(workspace, workspace.shown(path), stamp.changed_ns());
        }
    }

    /// A new file that could not be renamed is no work of the intent's, unless the command takes it up again.
    pub fn disown(&mut self, path: &Path) {
        if let Some(file) = self.files.get_mut(path.as_os_str()).filter(|file| file.pending.before().is_none()) {
            (file.provisional, file.spare) = (true, Some(Spare::Temporary));
        }
    }

    /// Whether someone else has changed `path` since the command last did. If so, the command's part in it is over.
    pub fn was_overtaken(&mut self, path: &Path, report: &mut Report) -> bool {
        let Some(mut rest) = self.files.get(path.as_os_str()).and_then(|file| file.rest) else { return false };
        if self.is_as_left(path, &mut rest) {
            self.files.entry(path.into()).and_modify(|file| file.rest = Some(rest));
            return false;
        }
        self.record(vec![path.into()], report);
        true
    }

    /// If only its stamp differs, that is brought up to date.
    fn is_as_left(&self, path: &Path, rest: &mut Rest) -> bool {
        let workspace = self.session.workspace();
        let hash = |state: Option<State>| state.map(|state| state.hash);
        if Stamp::of(path) == rest.stamp && (rest.stamp.is_some() || rest.state.is_none()) {
            return true;
        }
        let (stamp, now) = Stamp::around(path, || workspace.ledger().snapshot(workspace.shown(path)).ok());
        let Some(state) = now.filter(|&now| hash(now) == hash(rest.state)) else { return false };
        (rest.stamp, rest.state) = (stamp, state);
        true
    }

    pub fn record_quiet(&mut self, report: &mut Report) {
        self.record(self.quiet(false, RECORD_AFTER), report);
    }

    pub fn record_closed(&mut self, report: &mut Report) {
        self.record(self.quiet(false, [Duration::ZERO; 2]), report);
    }

    pub fn sweep_quiet(&mut self, zones: &mut Zones, report: &mut Report) {
        self.sweep(self.quiet(true, SWEEP_AFTER), zones, report);
    }

    pub fn finish(&mut self, zones: &mut Zones, report: &mut Report) {
        let provisional = self.files.iter().filter(|(_, file)| file.provisional).map(|(path, _)| path.clone());
        self.sweep(provisional.collect(), zones, report);
        self.record(self.files.keys().cloned().collect(), report);
        let noted = self.session.workspace().ledger().note_folders(&self.made_folders, &self.author);
        report.notes.extend(noted.err().map(|problem| problem.to_string()));
    }

    fn quiet(&self, provisional: bool, [all_quiet, rested]: [Duration; 2]) -> Vec<OsString> {
        let limit = if self.last_write.elapsed() >= all_quiet { Duration::ZERO } else { rested };
        let is_due = |file: &File| {
            file.provisional == provisional && file.rest.is_some_and(|rest| rest.since.elapsed() >= limit)
        };
        self.files.iter().filter(|(_, file)| is_due(file)).map(|(path, _)| path.clone()).collect()
    }

    /// Takes files out of the command's hands. Their leases last until they are dropped.
    fn take(&mut self, paths: &[OsString], report: &mut Report) -> Vec<(PathBuf, File)> {
        let workspace = self.session.workspace();
        let listed = paths.iter().filter(|path| self.listed.remove(*path)).map(|path| workspace.shown(path.as_ref()));
        report
            .notes
            .extend(provisional_files::strike_off(workspace, &listed.collect::<Vec<_>>()).err().map(|it| it.message));
        paths.iter().filter_map(|path| Some((path.into(), self.files.remove(path)?))).collect()
    }

    /// A provisional file is only let go of.
    fn record(&mut self, paths: Vec<OsString>, report: &mut Report) {
        let mut ready = Vec::new();
        for (_, mut file) in self.take(&paths, report).into_iter().filter(|(_, file)| !file.provisional) {
            match file.rest.map_or_else(|| file.pending.capture(), |rest| Ok(rest.state)) {
                Ok(after) if file.is_ignored => {
                    self.ignored.note(self.session, file.pending.path(), after, file.unseen.is_none())
                }
                Ok(after) => {
                    if is_lockfile(file.pending.path()) && after != file.pending.before() {
                        self.credit_lockfile(&mut file, after, &paths, report);
                    }
                    ready.push(Written { pending: file.pending, after, is_known: file.unseen.is_none() });
                }
                Err(problem) => drop(report.notes.insert(format!("A change was not recorded. {problem}"))),
            }
        }
        if let Err(problem) = record(self.session, ready, report) {
            report.refuse(problem);
        }
    }

    fn sweep(&mut self, paths: Vec<OsString>, zones: &mut Zones, report: &mut Report) {
        let (mut set_aside, mut spares) = (Vec::new(), Vec::new());
        for (path, mut file) in self.take(&paths, report) {
            // Its folder may have become a cache since, or the scope may have grown.
            let zone = zones.of(&path, false, true);
            let is_spare = file.spare.as_ref().is_some_and(|spare| match spare {
                Spare::Temporary => true,
                Spare::BackupOf(original) => zone == Zone::Foreign && original.symlink_metadata().is_ok(),
            });
            if is_spare || zone == Zone::Foreign {
                let state = match file.rest {
                    Some(mut rest) => self.is_as_left(&path, &mut rest).then_some(rest.state).flatten(),
                    None => file.pending.capture().ok().flatten(),
                };
                zones.folders.set_made(&path, false);
                if is_spare { &mut spares } else { &mut set_aside }.extend(state.map(|state| (file.pending, state)));
            } else if zone == Zone::Owned {
                self.files.insert(path.into(), File { provisional: false, ..file });
            }
        }
        let set_aside = self.move_to_store(&mut set_aside, Kept::SET_ASIDE, report);
        report.left_tree.extend(set_aside.clone());
        report.set_aside.extend(set_aside);
        let workspace = self.session.workspace();
        self.forget_scratch_files(&paths.iter().map(|path| workspace.shown(path.as_ref())).collect::<Vec<_>>(), report);
        let spares = self.move_to_store(&mut spares, Kept::BACKUP, report);
        report.spares.extend(spares);
    }

    /// Gives the paths that went.
    fn move_to_store(&self, files: &mut [(Pending, State)], why: &str, report: &mut Report) -> Vec<PathBuf> {
        let workspace = self.session.workspace();
        let entries: Vec<_> = files.iter().map(|(pending, state)| (pending.path(), *state)).collect();
        if let Err(problem) = kept_files::note(workspace, self.session.id(), self.author.intent.as_ref(), why, &entries)
        {
            report.refuse(problem);
            return Vec::new();
        }
        let remove = |(pending, state): &mut (Pending, State)| match pending.remove(Some(*state)) {
            Ok(()) => Some(pending.path().to_owned()),
            // Someone has saved over it after all.
            Err(bailiwick_ledger::Error::Stale { .. }) => None,
            Err(problem) => {
                report.refuse(problem.into());
                None
            }
        };
        files.iter_mut().filter_map(remove).collect()
    }
}

pub(super) struct Written {
    pub pending: Pending,
    pub after: Option<State>,
    /// Whether the session can be taken to know the new content.
    pub is_known: bool,
}

/// Puts files in the ledger, each with the state that was captured.
pub(super) fn record(session: &Session, files: Vec<Written>, report: &mut Report) -> Result<(), Refusal> {
    if files.is_empty() {
        return Ok(());
    }
    let known = files.iter().filter(|file| file.is_known && file.pending.before().or(file.after).is_some());
    let known = known.map(|it| (it.pending.path(), it.after.map(|state| state.hash), it.pending.before().is_some()));
    seen::changed(session, known)?;
    for Written { pending, after, .. } in &files {
        let before = pending.before();
        if before != *after {
            report.changed.entry(pending.path().to_owned()).or_insert((before, None)).1 = *after;
        }
    }
    session.workspace().ledger().finish(files.into_iter().map(|file| file.pending))?;
    Ok(())
}
