//! Where there is no watch: save and look before, and look again after. It records and reports, and never
//! reverts, since it cannot tell who wrote.

mod listing;
pub(super) mod saved_files;
pub(super) mod scans;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bailiwick_guard::{Method, Mode};
use bailiwick_ledger::{Author, Kept, State};
use bailiwick_store::{Hash, now_ms};

pub(super) use self::listing::Area;
use self::listing::Listing;
use self::saved_files::Saved;
use self::scans::{Neighbour, Registration};
use super::kept_files::{self, copies};
use super::report::{list, name};
use super::writing::{self, Written};
use super::zones::{Zone, Zones};
use super::{CommandPolicy, stale};
use crate::base::outcome::{Code, Next, Refusal};
use crate::base::{git, paths};
use crate::session::approvals::{self, Question, Risk};
use crate::session::seen;
use crate::workspace::protected::Protection;
use crate::workspace::{Workspace, intents, memory_file, walk};

/// By this time the person has had leisure to save even a file that the command line names.
const UNATTENDED_MS: i64 = 10_000;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Output,
    Protected(Protection),
    Ignored,
    Owned,
    Foreign,
}

pub(super) struct Scan {
    registration: Registration,
    /// The paths that the command line spells out.
    named: HashSet<PathBuf>,
    area: Area,
    began_ms: i64,
    /// How many are running. Nothing that they do is the intent's.
    git_operations: usize,
    /// The ledger's newest change at the last look.
    newest: i64,
    listing: Listing,
    saved: Saved,
    persons_notes: String,
}

/// What one comparison found. Paths are relative to the root.
#[derive(Default)]
struct Findings {
    written: Vec<Written>,
    backups: Vec<(PathBuf, State)>,
    protected: Vec<PathBuf>,
    /// Outside the scope, and named by the command line.
    outside: Vec<PathBuf>,
    remarked: Vec<PathBuf>,
}

/// What the ledger has learnt from others since the last look.
#[derive(Default)]
struct Meanwhile {
    replaced: HashSet<Hash>,
    moved_away: HashSet<PathBuf>,
}

impl CommandPolicy<'_> {
    /// Does nothing where there is a watch. `folder` is where the command starts, which it must not if this fails.
    pub(super) fn begin_scan(&mut self, folder: &Path, area: Area) -> Result<(), Refusal> {
        self.scan = Mode::detect().watch.is_err().then(|| Scan::begin(self, folder, area)).transpose()?;
        Ok(())
    }

    /// A git operation that moves work about starts or ends. What changed up to here is settled apart from the rest.
    pub(super) fn note_git_operation(&mut self, starts: bool) {
        let (root, whole) = (self.zones.workspace.root(), self.fenced.is_none());
        let at_stake = if starts && !whole { git::changed_files(root) } else { Vec::new() };
        self.widen_scan(at_stake.iter().map(|file| root.join(file)).collect(), false);
        if let Some(scan) = &mut self.scan {
            scan.git_operations = scan.git_operations.saturating_add_signed(if starts { 1 } else { -1 });
        }
    }

    /// Git is about to run with more rights than the command has, and may write `files`. If they `are_named`, what
    /// happens to them is the command's own work.
    pub(super) fn widen_scan(&mut self, files: Vec<PathBuf>, are_named: bool) {
        let Some(mut scan) = self.scan.take() else { return };
        let compared = scan.compare(self);
        if !files.is_empty() || !scan.area.has_protected {
            scan.named.extend(files.iter().filter(|_| are_named).cloned());
            scan.area.starts.extend(files);
            scan.area.has_protected = true;
            let known = std::mem::take(&mut scan.listing);
            scan.listing = listing::take(&mut self.zones, &scan.area, known.keys().map(Path::new));
        }
        if let Err(problem) = compared.and_then(|()| scan.save(self)) {
            self.report.refuse(problem);
        }
        self.scan = Some(scan);
    }

    /// The files in scope that have changed unseen, each as it is now.
    pub(super) fn stale_files(&mut self) -> Result<BTreeMap<PathBuf, Option<State>>, Refusal> {
        let (session, workspace) = (self.command.session, self.zones.workspace);
        let (began, mut found) = (stale::began(session)?, BTreeMap::new());
        let Some(scan) = &self.scan else { return Ok(found) };
        for (path, _) in scan.listing.iter().filter(|(_, stamp)| stamp.changed_ms() > began) {
            let (now, relative) = (scan.saved.get(path).and_then(|it| it.state), workspace.shown(path.as_ref()));
            // What the session was told of as unconfirmed is likelier its own than not.
            let is_own = || {
                let newest = workspace.ledger().changes().at(relative).unwrap_or_default().into_iter().next();
                newest.is_some_and(|change| {
                    change.new == now && change.author.is_some_and(|it| it.session == *session.id())
                })
            };
            if now.is_some_and(|now| now.size <= copies::LARGEST_BLOB)
                && classify(&mut self.zones, path.as_ref(), true) == Class::Owned
                && !stale::is_fresh(session, relative, now)?
                && !is_own()
            {
                found.insert(path.into(), now);
            }
        }
        Ok(found)
    }

    pub(super) fn end_scan(&mut self) {
        let (Some(mut scan), workspace) = (self.scan.take(), self.zones.workspace) else { return };
        let ended = scan.compare(self).and_then(|()| scan.registration.end(workspace));
        if let Err(problem) = ended.and_then(|()| kept_files::drop_spare_copies(workspace)) {
            self.report.refuse(problem);
        }
    }
}

impl Scan {
    fn begin(policy: &mut CommandPolicy, folder: &Path, area: Area) -> Result<Self, Refusal> {
        let (workspace, author) = (policy.zones.workspace, &policy.writing.author);
        let folder = paths::real(folder).unwrap_or_else(|_| folder.to_owned());
        scans::settle_abandoned(workspace)?;
        let (registration, mut named) =
            (Registration::new(workspace, author, &folder)?, named_paths(workspace, author, &folder));
        named.extend(area.trusted.iter().cloned());
        let newest = workspace.ledger().changes().newest_id()?;
        let named_here = named.iter().map(PathBuf::as_path).filter(|path| is_inside(workspace, path));
        let listing = listing::take(&mut policy.zones, &area, named_here);
        let (began_ms, git_operations, saved, persons_notes) = Default::default();
        let mut scan =
            Self { registration, named, area, began_ms, git_operations, newest, listing, saved, persons_notes };
        if let Err(refusal) = scan.save(policy).and_then(|()| scan.ask_about_unsaved(policy)) {
            return scan.registration.end(workspace).and(Err(refusal));
        }
        scan.began_ms = now_ms();
        Ok(scan)
    }

    fn save(&mut self, policy: &mut CommandPolicy) -> Result<(), Refusal> {
        self.persons_notes = persons_notes(policy.zones.workspace);
        self.saved = saved_files::save(&mut policy.zones, &self.area, &self.listing, &self.named)?;
        Ok(())
    }

    /// Nothing can hold the command later, so now is the time to ask about a file that it names and that has no copy.
    fn ask_about_unsaved(&self, policy: &mut CommandPolicy) -> Result<(), Refusal> {
        let (workspace, line) = (policy.zones.workspace, &policy.command.line);
        let removes = line.split(|letter: char| !letter.is_alphanumeric()).any(|word| word == "rm");
        let is_named =
            |path: &Path| path.ancestors().take(if removes { usize::MAX } else { 1 }).any(|it| self.named.contains(it));
        let unsaved = self.listing.keys().filter(|path| !self.saved.contains_key(*path)).map(Path::new);
        let at_risk = unsaved.filter(|path| is_named(path) && is_inside(workspace, path));
        let Some(path) = at_risk.filter(|path| classify(&mut policy.zones, path, true) != Class::Output).min() else {
            return Ok(());
        };
        let file = name(workspace.shown(path));
        let title = format!("Run a command that may change or delete {file}, of which no backup could be made");
        let question = Question::new(Risk::Risky, kept_files::no_backup_topic(&file), title, line);
        let intent = policy.command.intent.as_ref().map(|intent| &intent.id);
        approvals::ask_until(policy.command.session, intent, &question, policy.stop).map(drop)
    }

    fn compare(&mut self, policy: &mut CommandPolicy) -> Result<(), Refusal> {
        let (session, workspace) = (policy.command.session, policy.zones.workspace);
        let newest = workspace.ledger().changes().newest_id()?;
        let now = listing::take(&mut policy.zones, &self.area, self.listing.keys().map(Path::new));
        let is_unsettled = |path| self.saved.get(path).is_some_and(saved_files::Before::is_unsettled);
        let gone_or_changed =
            self.listing.iter().filter(|(path, stamp)| now.get(*path) != Some(stamp) || is_unsettled(*path));
        let new = now.iter().filter(|(path, _)| !self.listing.contains_key(*path));
        let changed: BTreeSet<&Path> = gone_or_changed.chain(new).map(|(path, _)| Path::new(path)).collect();
        if !changed.is_empty() {
            let (meanwhile, neighbours) =
                (meanwhile(workspace, self.newest)?, self.registration.neighbours(workspace)?);
            let mut found = Findings::default();
            for path in changed {
                let comparison = Comparison { scan: self, now: &now, meanwhile: &meanwhile, neighbours: &neighbours };
                comparison.judge(policy, path, &mut found);
            }
            let backups: Vec<_> = found.backups.iter().map(|(path, state)| (path.as_path(), *state)).collect();
            kept_files::note(workspace, session.id(), policy.writing.author.intent.as_ref(), Kept::BACKUP, &backups)?;
            found.report(policy);
        }
        (self.listing, self.newest) = (now, newest);
        Ok(())
    }
}

struct Comparison<'a> {
    scan: &'a Scan,
    now: &'a Listing,
    meanwhile: &'a Meanwhile,
    neighbours: &'a [Neighbour],
}

impl Comparison<'_> {
    fn judge(&self, policy: &mut CommandPolicy, path: &Path, found: &mut Findings) {
        let (scan, session, workspace) = (self.scan, policy.command.session, policy.zones.workspace);
        let (existed, exists) = (scan.listing.contains_key(path.as_os_str()), self.now.contains_key(path.as_os_str()));
        let (class, relative) = (classify(&mut policy.zones, path, existed), workspace.shown(path));
        let before = scan.saved.get(path.as_os_str());
        let old = before.and_then(|before| before.state);
        let old = if class == Class::Owned { old.and_then(|old| copies::as_recordable(workspace, old)) } else { old };
        let is_named = scan.named.contains(path);
        let is_only_touched = || {
            let is_comparable = |old: &State| old.size <= copies::LARGEST_BLOB && exists;
            old.filter(is_comparable).is_some_and(|old| present(workspace, relative) == Some(Some(old)))
        };
        if class == Class::Output || class == Class::Ignored && !existed || is_only_touched() {
            return;
        }
        let remark = match class {
            Class::Protected(Protection::Git)
                if policy.git_verdicts.may_have_configured() && path.ends_with("config") =>
            {
                return;
            }
            Class::Protected(Protection::Lessons) if persons_notes(workspace) == scan.persons_notes => return,
            // Other agents select and finish intents all the time.
            Class::Protected(_) if path.ends_with(intents::FILE_NAME) && has_same_scope(policy) => {
                return found.remarked.extend(is_named.then(|| relative.to_owned()));
            }
            // What the session's own git has put there is no surprise to it.
            Class::Owned if scan.git_operations > 0 && stale::overwritten(session, relative, old).is_none() => {
                let _ =
                    present(workspace, relative).map(|now| seen::saw_hash(session, relative, now.map(|it| it.hash)));
                None
            }
            _ if scan.git_operations > 0 || self.is_anothers(workspace, path, class) => None,
            Class::Owned if !existed || old.is_some() => {
                let names = walk::other_names(workspace, path).into_iter().filter(|name| !policy.zones.owns(name));
                let unlisted = names.filter(|name| existed && !scan.listing.contains_key(name.as_os_str()));
                found.outside.extend(unlisted.map(|name| workspace.shown(&name).to_owned()));
                match self.record(policy, path, old) {
                    Some(written) if written.pending.before() == old => return found.written.push(written),
                    written => found.written.extend(written),
                }
                None
            }
            Class::Protected(_) => Some(&mut found.protected),
            Class::Foreign if is_named => Some(&mut found.outside),
            // Tools rewrite their ignored output all the time.
            Class::Ignored if exists && !is_named => None,
            _ => Some(&mut found.remarked),
        };
        remark.into_iter().for_each(|list| list.push(relative.to_owned()));
        match before {
            None if existed && is_inside(workspace, path) => drop(policy.report.unsaved.insert(relative.to_owned())),
            Some(before) if !before.is_committed => {
                let only_here = old.filter(|old| !self.meanwhile.replaced.contains(&old.hash));
                found.backups.extend(only_here.map(|old| (relative.to_owned(), old)));
            }
            _ => {}
        }
    }

    /// Whether the ledger has the file as it is now, or another running command is likelier to have changed it.
    fn is_anothers(&self, workspace: &Workspace, path: &Path, class: Class) -> bool {
        let relative = workspace.shown(path);
        let is_likelier = |other: &Neighbour| {
            let owns = || other.scope.as_ref().is_some_and(|scope| scope.owns(relative));
            other.named.contains(path) || class == Class::Foreign && owns()
        };
        let is_recorded = match self.newer(workspace, relative) {
            Some(state) => present(workspace, relative) == Some(state),
            None => self.meanwhile.moved_away.contains(relative) && !self.now.contains_key(path.as_os_str()),
        };
        is_recorded || !self.scan.named.contains(path) && self.neighbours.iter().any(is_likelier)
    }

    /// The state that a change recorded since the last look left the file in.
    fn newer(&self, workspace: &Workspace, relative: &Path) -> Option<Option<State>> {
        let (change, state) = workspace.ledger().changes().newest_state(relative).ok()??;
        (change > self.scan.newest).then_some(state)
    }

    /// `None` if someone else is writing the file just now.
    fn record(&self, policy: &mut CommandPolicy, path: &Path, old: Option<State>) -> Option<Written> {
        let (session, workspace) = (policy.command.session, policy.zones.workspace);
        let relative = workspace.shown(path);
        let overwritten = stale::overwritten(session, relative, old);
        let is_late =
            self.now.get(path.as_os_str()).is_some_and(|it| it.changed_ms() > self.scan.began_ms + UNATTENDED_MS);
        let is_confirmed = self.scan.named.contains(path)
            && !is_late
            && overwritten.is_none()
            && self.newer(workspace, relative).is_none()
            && !self.neighbours.iter().any(|other| other.named.contains(path))
            && !is_open_in_an_editor(path);
        let mut pending =
            workspace.ledger().begin_unrecovered(relative, &policy.writing.author, Duration::ZERO).ok()?;
        let (before, after) = (self.newer(workspace, relative).unwrap_or(old), pending.before());
        if before == after {
            return None;
        }
        pending.began_at(self.scan.began_ms);
        pending.began_as(before);
        pending.ended_as(after);
        policy.report.notes.extend(overwritten);
        if !is_confirmed {
            pending.mark_unconfirmed();
            policy.report.unconfirmed.insert(relative.to_owned());
        }
        // If it is the person's, the session must read it before it writes there.
        Some(Written { pending, after, is_known: is_confirmed })
    }
}

impl Findings {
    fn report(self, policy: &mut CommandPolicy) {
        let report = &mut policy.report;
        if let Err(problem) = writing::record(policy.command.session, self.written, report) {
            report.refuse(problem);
        }
        let backed_up: HashSet<_> = self.backups.iter().map(|(path, _)| path).collect();
        let has_backup = |paths: &[PathBuf]| {
            let advice = " `bailiwick kept` has what was uncommitted before.";
            if paths.iter().any(|path| backed_up.contains(path)) { advice } else { "" }
        };
        if !self.remarked.is_empty() {
            let (paths, advice) = (list(self.remarked.iter()), has_backup(&self.remarked));
            report.notes.insert(format!(
                "Changed or deleted meanwhile, by the command or by someone else, and not recorded: {paths}.{advice}"
            ));
        }
        let code = if policy.zones.intent.is_some() { Code::ScopeViolation } else { Code::NoIntent };
        let groups = [
            ("protected files", self.protected, Code::ScopeViolation),
            ("files outside the scope", self.outside, code),
        ];
        for (kind, paths, code) in groups.into_iter().filter(|(_, paths, _)| !paths.is_empty()) {
            let limit = match Mode::detect().method() {
                Method::Fence => "The fence is not that exact here",
                _ => "The guard can only scan here",
            };
            let what = format!(
                "These {kind} changed while the command ran: {}. {limit}, so it neither stopped nor undid that.{}",
                list(paths.iter()),
                has_backup(&paths),
            );
            report.refuse(Refusal::new(code, what, Next::say("If the command did it, tell the person.")));
        }
    }
}

/// What git ignores is never recorded, even in scope: it is mostly output, and nobody saw who wrote it.
fn classify(zones: &mut Zones, path: &Path, existed: bool) -> Class {
    match zones.of(path, false, existed) {
        Zone::Build | Zone::Free => Class::Output,
        Zone::Git => Class::Protected(Protection::Git),
        Zone::Protected(why) => Class::Protected(why),
        Zone::Ignored => Class::Ignored,
        Zone::Owned if zones.is_ignored(path, false, existed) => Class::Ignored,
        Zone::Owned => Class::Owned,
        Zone::Foreign | Zone::Fenced | Zone::Data => Class::Foreign,
    }
}

pub(super) fn named_paths(workspace: &Workspace, author: &Author, folder: &Path) -> HashSet<PathBuf> {
    let named = author.named_paths(folder);
    if workspace.ignores_case { named.iter().map(|path| bailiwick_paths::respell(path)).collect() } else { named }
}

fn is_inside(workspace: &Workspace, path: &Path) -> bool {
    path.strip_prefix(workspace.root()).is_ok_and(|relative| relative.iter().all(|step| step != ".git"))
}

/// `None` if it cannot be read.
fn present(workspace: &Workspace, relative: &Path) -> Option<Option<State>> {
    workspace.ledger().snapshot(relative).ok()
}

/// Vim and Emacs leave a mark beside the file.
fn is_open_in_an_editor(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_bytes();
    let marks = [[b".", name, b".swp"].concat(), [b".#", name].concat()];
    marks.iter().any(|mark| path.with_file_name(OsStr::from_bytes(mark)).symlink_metadata().is_ok())
}

fn meanwhile(workspace: &Workspace, since: i64) -> Result<Meanwhile, Refusal> {
    let mut meanwhile = Meanwhile::default();
    for change in workspace.ledger().changes().after(since)? {
        meanwhile.replaced.extend(change.old.map(|old| old.hash));
        meanwhile.moved_away.extend(change.moved_from);
    }
    Ok(meanwhile)
}

fn persons_notes(workspace: &Workspace) -> String {
    memory_file::persons_text(&workspace.root().join(memory_file::FILE_NAME))
}

fn has_same_scope(policy: &CommandPolicy) -> bool {
    policy.command.intent.as_ref().is_none_or(|then| {
        intents::find(policy.zones.workspace, &then.id).is_ok_and(|now| now.scope.patterns() == then.scope.patterns())
    })
}
