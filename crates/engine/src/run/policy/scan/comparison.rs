//! What has changed since the last look, and whose doing that is likely to be.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bailiwick_guard::{Method, Mode};
use bailiwick_ledger::{Kept, State};
use bailiwick_store::Hash;

use super::glimpses::Glimpses;
use super::listing::{self, Listing};
use super::scans::Neighbour;
use super::{Class, Scan, classify, is_inside, persons_notes, present, saved_files};
use crate::base::outcome::{Code, Next, Refusal};
use crate::run::policy::kept_files::{self, copies};
use crate::run::policy::report::list;
use crate::run::policy::writing::{self, Written};
use crate::run::policy::{CommandPolicy, stale};
use crate::session::seen;
use crate::workspace::protected::Protection;
use crate::workspace::{Workspace, intents, walk};

/// By this time the person has had leisure to save even a file that the command line names.
const UNATTENDED_MS: i64 = 10_000;

/// What one comparison found. Paths are relative to the root.
#[derive(Default)]
struct Findings {
    written: Vec<Written>,
    backups: Vec<(PathBuf, State)>,
    protected: Vec<PathBuf>,
    /// Outside the scope, and named by the command line.
    outside: Vec<PathBuf>,
    remarked: Vec<PathBuf>,
    /// They had lines meanwhile that are gone again.
    overwritten: Vec<PathBuf>,
}

/// What the ledger has learnt from others since the last look.
#[derive(Default)]
struct Meanwhile {
    replaced: HashSet<Hash>,
    moved_away: HashSet<PathBuf>,
}

pub(super) fn compare(scan: &mut Scan, policy: &mut CommandPolicy) -> Result<(), Refusal> {
    let (session, workspace) = (policy.command.session, policy.zones.workspace);
    let newest = workspace.ledger().changes().newest_id()?;
    let now = listing::take(&mut policy.zones, &scan.area, scan.listing.keys().map(Path::new));
    let is_unsettled = |path| scan.saved.get(path).is_some_and(saved_files::Before::is_unsettled);
    let gone_or_changed =
        scan.listing.iter().filter(|(path, stamp)| now.get(*path) != Some(stamp) || is_unsettled(*path));
    let new = now.iter().filter(|(path, _)| !scan.listing.contains_key(*path));
    let changed: BTreeSet<PathBuf> = gone_or_changed.chain(new).map(|(path, _)| path.into()).collect();
    if !changed.is_empty() {
        scan.name_announced_files(policy);
        let (meanwhile, neighbours) = (meanwhile(workspace, scan.newest)?, scan.registration.neighbours(workspace)?);
        let mut found = Findings::default();
        for path in &changed {
            let comparison = Comparison { scan, now: &now, meanwhile: &meanwhile, neighbours: &neighbours };
            comparison.judge(policy, path, &mut found);
        }
        let backups: Vec<_> = found.backups.iter().map(|(path, state)| (path.as_path(), *state)).collect();
        kept_files::note(workspace, session.id(), policy.writing.author.intent.as_ref(), Kept::BACKUP, &backups)?;
        found.report(policy);
    }
    (scan.listing, scan.newest, scan.glimpses) = (now, newest, Glimpses::new());
    Ok(())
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
                // A write between the last look and the saving after it.
                && self.own_newer(policy, relative).is_none_or(|recorded| recorded == old)
        };
        self.keep_passing_versions(workspace, path, old, found);
        if class == Class::Output || class == Class::Ignored && !existed {
            return;
        } else if is_only_touched() {
            // Its new time would make it look like someone else's save.
            let was_old = |began| scan.listing[path.as_os_str()].changed_ms() <= began;
            // By the files' coarse clock, a save just after the session's first read may seem older than the session.
            let is_unread = || seen::last_seen(session, relative).is_ok_and(|seen| seen.is_none());
            if class == Class::Owned && stale::began(session).is_ok_and(was_old) && is_unread() {
                let _ = seen::saw_hash(session, relative, old.map(|old| old.hash));
            }
            return;
        }
        let remark = match class {
            Class::Protected(Protection::Git)
                if policy.git_verdicts.may_have_configured() && path.ends_with("config") =>
            {
                return;
            }
            // The person's own git changes these all day.
            Class::Protected(Protection::Git) if !is_named && is_gits_own_state(policy, path) => {
                if exists && !path.ends_with("config") || policy.git_verdicts.has_judged() {
                    return;
                }
                Some(&mut found.remarked)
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

    fn keep_passing_versions(&self, workspace: &Workspace, path: &Path, old: Option<State>, found: &mut Findings) {
        let (versions, relative) = (self.scan.glimpses.of(path), workspace.shown(path));
        let Some(now) = (!versions.is_empty()).then(|| present(workspace, relative)).flatten() else { return };
        let is_lost = |version: &&State| {
            let survives = |now| workspace.ledger().keeps_changes(old.map(|old| old.hash), **version, now);
            !self.meanwhile.replaced.contains(&version.hash) && !now.is_some_and(survives)
        };
        let lost: Vec<_> = versions.iter().filter(is_lost).map(|version| (relative.to_owned(), *version)).collect();
        found.overwritten.extend((!lost.is_empty()).then(|| relative.to_owned()));
        found.backups.extend(lost);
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

    /// The same, if this very program's last look recorded it.
    fn own_newer(&self, policy: &CommandPolicy, relative: &Path) -> Option<Option<State>> {
        let (workspace, own) = (policy.zones.workspace, &policy.writing.author);
        let state = self.newer(workspace, relative)?;
        let author = workspace.ledger().changes().at(relative).ok()?.into_iter().next()?.author?;
        (author.session == own.session && author.command == own.command).then_some(state)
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
            && self.newer(workspace, relative) == self.own_newer(policy, relative)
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
        if !self.overwritten.is_empty() {
            report.notes.insert(format!(
                "Saved and then overwritten while the command ran: {}. If the first was not the command's doing, tell the \
                 person that `bailiwick kept` has it.",
                list(self.overwritten.iter())
            ));
        }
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

fn has_same_scope(policy: &CommandPolicy) -> bool {
    policy.command.intent.as_ref().is_none_or(|then| {
        intents::find(policy.zones.workspace, &then.id).is_ok_and(|now| now.scope.patterns() == then.scope.patterns())
    })
}

fn is_gits_own_state(policy: &CommandPolicy, path: &Path) -> bool {
    let inner = policy.zones.git.as_ref().and_then(|git| git.inner(path));
    let is_fenced = Mode::detect().method() == Method::Fence;
    inner.is_some_and(|inner| !inner.starts_with("hooks") && (is_fenced || !inner.ends_with("config")))
}
