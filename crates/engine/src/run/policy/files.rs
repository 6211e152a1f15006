//! The verdict on one call that changes files. A call is taken apart into the paths that it touches; all must be
//! permitted before any is leased or backed up.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bailiwick_guard::{Call, Change, Clock, Entry, Kind, Verdict};
use bailiwick_intent::is_lockfile;

use super::report::name;
use super::zones::Zone;
use super::{CommandPolicy, Refused, git};
use crate::session::outside_scope;
use crate::workspace::access::protected;
use crate::workspace::protected::Protection;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Operation {
    Make,
    Alter,
    /// It gains a second name, through which it could be changed.
    Link,
    Delete,
    /// It leaves its name, and lives on in the workspace.
    Move,
}

pub(super) struct Touch {
    pub path: PathBuf,
    pub kind: Kind,
    pub operation: Operation,
    pub zone: Zone,
    /// Where it comes from, if it is moved or linked here.
    pub source: Option<PathBuf>,
    /// It is a second name for a recorded file, made beside it while that is rewritten.
    pub is_backup: bool,
}

impl Touch {
    pub fn has_content(&self) -> bool {
        matches!(self.kind, Kind::File | Kind::Symlink)
    }
}

impl CommandPolicy<'_> {
    pub(super) fn judge(&mut self, change: &Change, call: &Call) -> Result<Verdict, Refused> {
        if let Change::Create(path, Kind::File) = change
            && self.zones.is_more_build_output(path)
        {
            self.zones.folders.set_made(path, true);
            return Ok(Verdict::Allow);
        }
        if let Change::Times(entry) = change {
            return self.judge_new_times(entry, call);
        }
        let mut touches = self.touches(change);
        note_backup(&mut touches);
        let is_free = |touch: &Touch| match touch.zone {
            Zone::Free => true,
            Zone::Build => touch.operation != Operation::Delete || self.zones.folders.is_made(&touch.path),
            _ => false,
        };
        let mut verdict = Verdict::Allow;
        if !touches.iter().all(is_free) {
            // Tools try `rmdir` on the folders above what they removed, and let it fail.
            if matches!(change, Change::Remove(entry) if entry.kind == Kind::Folder && holds_something(&entry.path)) {
                return Ok(Verdict::Allow);
            }
            let whole = self.judge_git(&touches, call)?;
            for touch in &mut touches {
                if !(whole && git::lift(touch, self.zones.workspace)) {
                    self.permit(touch, call)?;
                }
            }
            if !whole {
                self.count_deletions(&touches, call)?;
            }
            verdict = self.prepare(change, &touches, !whole, call)?;
        }
        self.note_allowed(change, &touches);
        Ok(verdict)
    }

    /// An old time hides a change from make and git, so a file outside the scope keeps its own. Times are not recorded.
    fn judge_new_times(&mut self, entry: &Entry, call: &Call) -> Result<Verdict, Refused> {
        let mut touch = self.touch(&entry.path, entry.kind, Operation::Alter);
        match touch.zone {
            Zone::Protected(Protection::Git) => Ok(Verdict::Allow),
            Zone::Foreign if is_lockfile(&touch.path) || self.zones.folders.is_made(&touch.path) => Ok(Verdict::Allow),
            Zone::Foreign => Ok(Verdict::FakeSuccess),
            Zone::Protected(_) | Zone::Fenced => self.permit(&mut touch, call).map(|()| Verdict::Allow),
            _ => Ok(Verdict::Allow),
        }
    }

    fn touches(&mut self, change: &Change) -> Vec<Touch> {
        match change {
            Change::Create(path, kind) => vec![self.touch(path, *kind, Operation::Make)],
            Change::Remove(entry) => vec![self.touch(&entry.path, entry.kind, Operation::Delete)],
            Change::Write(entry) | Change::Attributes(entry) | Change::Times(entry) => {
                let others = self.links.other_names(entry, &self.zones);
                others.iter().chain([&entry.path]).map(|path| self.touch(path, entry.kind, Operation::Alter)).collect()
            }
            Change::Link { from, to } => {
                let arrival = Touch { source: Some(from.path.clone()), ..self.touch(to, from.kind, Operation::Make) };
                vec![self.touch(&from.path, from.kind, Operation::Link), arrival]
            }
            Change::Rename { from, to, replaced } => {
                let mut touches = Vec::new();
                self.add_move(&from.path, to, from.kind, replaced.is_some(), &mut touches);
                touches
            }
        }
    }

    /// A folder is judged by everything under it, at both ends.
    fn add_move(&mut self, from: &Path, to: &Path, kind: Kind, replaces: bool, touches: &mut Vec<Touch>) {
        let arrival = self.touch(to, kind, if replaces { Operation::Alter } else { Operation::Make });
        let stays = !matches!(arrival.zone, Zone::Free | Zone::Build | Zone::Data);
        let departure = self.touch(from, kind, if stays { Operation::Move } else { Operation::Delete });
        let is_settled = |zones: &[Zone]| zones.iter().any(|zone| matches!(zone, Zone::Fenced | Zone::Protected(_)));
        let is_free = |zone| matches!(zone, Zone::Free | Zone::Build | Zone::Git);
        let zones = [departure.zone, arrival.zone];
        touches.extend([departure, Touch { source: Some(from.to_owned()), ..arrival }]);
        if kind == Kind::Folder && !is_settled(&zones) && !zones.into_iter().all(is_free) {
            for entry in fs::read_dir(from).into_iter().flatten().flatten() {
                let (to, kind) = (to.join(entry.file_name()), entry.file_type().map_or(Kind::File, Kind::from));
                self.add_move(&entry.path(), &to, kind, replaces && to.symlink_metadata().is_ok(), touches);
            }
        }
    }

    pub(super) fn touch(&mut self, path: &Path, kind: Kind, operation: Operation) -> Touch {
        if self.writing.was_overtaken(path, &mut self.report) {
            self.zones.folders.set_made(path, false);
        }
        let zone = if kind == Kind::Symlink && self.zones.workspace.protected.lies_above_settings(path) {
            Zone::Protected(Protection::Settings)
        } else {
            self.zones.of(path, kind == Kind::Folder, operation != Operation::Make)
        };
        Touch { path: path.to_owned(), kind, operation, zone, source: None, is_backup: false }
    }

    /// Changes nothing but the zone, which the person's answer may.
    pub(super) fn permit(&mut self, touch: &mut Touch, call: &Call) -> Result<(), Refused> {
        match touch.zone {
            Zone::Free | Zone::Git | Zone::Build | Zone::Owned => Ok(()),
            Zone::Protected(_) if self.zones.is_installed_hook(&touch.path) => {
                self.permit_hook(touch, call).map(|()| touch.zone = Zone::Ignored)
            }
            Zone::Protected(why) => {
                self.report_protected(&touch.path, why);
                Err(Refused)
            }
            Zone::Fenced => self.refuse_outside_fence(touch),
            Zone::Data => self.permit_data(touch, call),
            Zone::Ignored => self.permit_ignored(touch, call),
            Zone::Foreign if self.is_tolerated(touch) => Ok(()),
            Zone::Foreign => {
                if self.ask_for_files(&[&touch.path], |_, _| String::new(), call.clock).is_empty() {
                    let is_arrival = touch.operation == Operation::Make;
                    self.report
                        .notes
                        .extend(is_arrival.then(|| "A file cannot be moved or linked out of the scope.".into()));
                    return Err(Refused);
                }
                touch.zone = Zone::Owned;
                Ok(())
            }
        }
    }

    pub(super) fn report_protected(&mut self, path: &Path, why: Protection) {
        let workspace = self.zones.workspace;
        self.report.refuse(protected(workspace, &name(workspace.shown(path)), why, "It was left unchanged."));
    }

    /// What a command may do outside its scope: make things of its own for a while, and tidy the scope's folders.
    fn is_tolerated(&self, touch: &Touch) -> bool {
        let is_made = |path: &Path| self.zones.folders.is_made(path);
        match (touch.operation, touch.kind) {
            (Operation::Make, Kind::Folder) => true,
            (Operation::Make, _) => touch.is_backup || touch.source.as_deref().is_none_or(is_made),
            // A full folder is judged by what it holds.
            (Operation::Delete | Operation::Move, Kind::Folder) => {
                is_made(&touch.path) || holds_something(&touch.path) || self.zones.leads_into_scope(&touch.path)
            }
            _ => is_made(&touch.path) && touch.source.as_deref().is_none_or(is_made),
        }
    }

    /// Asks once about files outside the scope, and gives those that may be changed. `show` gives the detail.
    pub(super) fn ask_for_files(
        &mut self,
        paths: &[&Path],
        show: impl FnOnce(&Self, &[&Path]) -> String,
        clock: &Clock,
    ) -> Vec<PathBuf> {
        let (session, workspace, mut asked) = (self.command.session, self.zones.workspace, Vec::new());
        for &path in paths {
            let relative = [workspace.shown(path).to_owned()];
            match (self.zones.denial(path), &self.zones.intent) {
                (Some(denial), _) => self.report.refuse(denial),
                (None, Some(intent)) if outside_scope::can_ask(session, intent, &relative) => asked.push(path),
                _ => self.report.outside.extend(relative),
            }
        }
        let relatives: Vec<_> = asked.iter().map(|path| workspace.shown(path).to_owned()).collect();
        let Some(intent) = self.zones.intent.clone().filter(|_| !asked.is_empty()) else { return Vec::new() };
        let (is_asked, stop) = (!self.declined.contains(outside_scope::TOPIC), self.stop);
        let detail = format!("{}\n{}", self.command.line, if is_asked { show(self, &asked) } else { String::new() });
        let ask = || outside_scope::ask(session, &intent, "a command", &relatives, &detail, stop);
        match self.hold_for(outside_scope::TOPIC, ask, "", clock) {
            Ok(None) => {}
            Ok(Some(widened)) => {
                self.zones.intent = Some(widened.intent);
                self.report.notes.insert(widened.note);
            }
            Err(Refused) => {
                self.report.denied.extend(relatives.iter().filter(|_| is_asked).cloned());
                self.report.outside.extend(relatives);
                return Vec::new();
            }
        }
        let granted: Vec<_> = asked.into_iter().map(Path::to_owned).collect();
        self.zones.granted.extend(granted.clone());
        granted
    }

    /// Many programs try such a write on the side and do without, so it fails the command only if the command fails.
    pub(super) fn refuse_outside_fence(&mut self, touch: &Touch) -> Result<(), Refused> {
        let (path, folder) = (&touch.path, touch.path.parent().unwrap_or(&touch.path));
        // Never advise opening the whole home folder, or one such as /etc.
        let is_too_wide =
            folder.components().count() <= 2 || std::env::home_dir().is_some_and(|home| home.starts_with(folder));
        let to_allow = match (touch.operation, touch.kind) {
            // A hard link is tried before a copy, which is as good.
            (Operation::Link, _) => return Err(Refused),
            (Operation::Make, Kind::Folder) => Some(format!("{}/", path.display())),
            (Operation::Alter, _) if touch.source.is_none() => Some(path.display().to_string()),
            _ => (!is_too_wide).then(|| folder.display().to_string()),
        };
        self.report.fenced.insert(path.clone(), to_allow);
        Err(Refused)
    }

    /// Leases and backs up what the call is about to change.
    fn prepare(
        &mut self,
        change: &Change,
        touches: &[Touch],
        must_be_fresh: bool,
        call: &Call,
    ) -> Result<Verdict, Refused> {
        for touch in
            touches.iter().filter(|touch| matches!(touch.zone, Zone::Ignored | Zone::Data) && touch.has_content())
        {
            self.back_up(touch, change, call)?;
        }
        let is_followed = |touch: &&Touch| match touch.zone {
            Zone::Owned | Zone::Foreign => touch.has_content(),
            Zone::Ignored => self.writing.holds(&touch.path) || must_be_fresh && self.may_be_hand_edited(touch, call),
            _ => false,
        };
        let followed: Vec<&Touch> = touches.iter().filter(is_followed).collect();
        let carries = !must_be_fresh && !followed.is_empty() && git::only_carries(call.program);
        self.writing.set_carrying(carries, &followed, &mut self.report);
        self.writing.claim(&followed, must_be_fresh, call, &mut self.report)?;
        change.paths().last().inspect(|last| self.writing.start(last, &followed, &mut self.report));
        Ok(if followed.is_empty() { Verdict::Allow } else { Verdict::Follow })
    }

    fn note_allowed(&mut self, change: &Change, touches: &[Touch]) {
        for touch in touches.iter().filter(|touch| touch.operation == Operation::Make) {
            let is_new = touch.source.as_deref().is_none_or(|source| self.zones.folders.is_made(source));
            // A folder or a link is new in any case; what was moved into place may be someone's only copy.
            let is_new =
                is_new || touch.is_backup || touch.kind == Kind::Folder || matches!(change, Change::Link { .. });
            self.zones.folders.set_made(&touch.path, is_new);
            if touch.has_content() && !matches!(touch.zone, Zone::Build | Zone::Data) {
                self.zones.workspace.made_secrets.note(&touch.path);
            }
            if touch.zone == Zone::Foreign && !touch.has_content() {
                self.zones.strays.push(touch.path.clone());
            }
            if touch.kind == Kind::Folder && touch.source.is_none() && matches!(touch.zone, Zone::Owned | Zone::Foreign)
            {
                self.writing.note_folder(&touch.path);
            }
            if touch.kind == Kind::Folder && touch.zone == Zone::Data {
                self.zones.data_folders.note_made(self.zones.workspace, &touch.path);
            }
            if touch.kind == Kind::Socket {
                self.network.note_own_socket(self.command.session, &touch.path);
            }
        }
        if let [from, to] = touches
            && from.operation == Operation::Link
            && [from.zone, to.zone].contains(&Zone::Owned)
        {
            self.links.note(&from.path, &to.path);
        }
    }
}

fn note_backup(touches: &mut [Touch]) {
    if let [from, to] = touches
        && from.has_content()
        && matches!(from.zone, Zone::Owned | Zone::Foreign)
        && matches!(to.zone, Zone::Foreign | Zone::Ignored)
        && to.operation == Operation::Make
        && is_backup_name(&from.path, &to.path)
    {
        to.is_backup = true;
        // The backup will not stay, so unless the name is filled again, the file is gone.
        if from.operation == Operation::Move && to.zone == Zone::Foreign {
            from.operation = Operation::Delete;
        }
    }
}

fn holds_something(folder: &Path) -> bool {
    fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some())
}

/// As `sed -i.bak` and editors name the copy that they keep.
pub(super) fn is_backup_name(original: &Path, copy: &Path) -> bool {
    let ending = copy.as_os_str().as_bytes().strip_prefix(original.as_os_str().as_bytes());
    ending.and_then(<[u8]>::first).is_some_and(|first| b".~-_".contains(first)) && original.parent() == copy.parent()
}
