//! A save of someone else's in a file that the command has open. The save stays, and its lines stay theirs. What the
//! command writes afterwards stands for as long as it keeps them.

use std::path::Path;
use std::time::{Duration, Instant};

use bailiwick_guard::Save;
use bailiwick_ledger::{Kept, State};

use super::{File, Rest, Unseen, Writing};
use crate::base::outcome::Refusal;
use crate::run::policy::harmless::is_database;
use crate::run::policy::report::{Report, name};
use crate::run::policy::{kept_files, provisional_files};

impl Writing<'_> {
    /// Nobody else has written `path` since the last such call.
    pub fn note_progress(&mut self, path: &Path, may_read: bool, report: &mut Report) {
        let workspace = self.session.workspace();
        let Some(file) = self.files.get_mut(path.as_os_str()).filter(|file| file.rest.is_none()) else { return };
        let is_listed = self.listed.contains(path.as_os_str());
        let has_copy = file.progress.confirm(|time| {
            // Without these, a crash only leaves the file to the person.
            let _ = file.pending.own_until(time);
            let _ = is_listed.then(|| provisional_files::own_until(workspace, file.pending.path(), time));
        });
        file.progress.look(path, may_read && !file.provisional);
        if let Some(written) = (has_copy && file.may_lose_save()).then(|| file.progress.last_own(workspace)) {
            self.defend_save(path, written, true, report);
        }
    }

    /// Ends the command's part in a file where someone else's save began. What it writes later is a new change.
    /// False if the command was done with the file anyway, or nothing was changed.
    pub fn yield_to(&mut self, path: &Path, how: Save, report: &mut Report) -> bool {
        let workspace = self.session.workspace();
        let is_at_it = |file: &&mut File| file.rest.is_none() || how == Save::Alongside;
        let Some(file) = self.files.get_mut(path.as_os_str()).filter(is_at_it) else { return false };
        let relative = workspace.shown(path);
        let (Ok(save), own) = (workspace.ledger().snapshot_at_once(relative), file.progress.last_own(workspace)) else {
            return false;
        };
        if how == Save::InPlace && save == own {
            return false;
        }
        let base = own.filter(|_| !file.progress.was_emptied).map(|own| own.hash);
        let state = file.pending.overtaken(own, save);
        file.rest = Some(Rest { since: Instant::now(), stamp: None, state });
        let (goes_on, is_ignored) = (how == Save::InPlace && !file.provisional, file.is_ignored);
        // Programs share a database by its own rules.
        let only_appends = file.only_appends || is_database(path);
        self.record(vec![path.into()], report);
        report.notes.insert(format!("Someone else saved {} while the command had it open: check it.", name(relative)));
        if let Some(mut pending) = goes_on.then(|| self.begin(relative, !is_ignored, Duration::ZERO).ok()).flatten() {
            pending.began_as(save);
            let unseen = Some(Unseen { base });
            self.files
                .insert(path.into(), File { unseen, only_appends, is_ignored, ..File::new(pending, false, None) });
        } else if how != Save::InPlace {
            self.report_stale(path, report);
        }
        true
    }

    /// Brings back what someone else had saved, unless it survives in what the command has `written`.
    pub(super) fn defend_save(&mut self, path: &Path, written: Option<State>, is_open: bool, report: &mut Report) {
        let (session, workspace) = (self.session, self.session.workspace());
        let Some(file) = self.files.get_mut(path.as_os_str()).filter(|file| file.may_lose_save()) else { return };
        let (Some(Unseen { base }), Some(save), Some(written)) = (file.unseen, file.pending.before(), written) else {
            return;
        };
        // What looked like an empty save may have been the command's own truncation.
        if save.size == 0 || workspace.ledger().keeps_changes(base, save, written) {
            return;
        }
        let (relative, intent) = (workspace.shown(path), self.author.intent.as_ref());
        let mut take_back = || -> Result<(), Refusal> {
            // On a full disk the save may not come back, and is then at least listed.
            let versions = match file.pending.take_back(workspace.ledger(), written, is_open) {
                Ok(()) => (written, "The command's version, which lacked their changes,"),
                Err(_) => (save, "The command wrote over that. Their version"),
            };
            kept_files::note(workspace, session.id(), intent, Kept::BACKUP, &[(relative, versions.0)])?;
            let what = format!("Someone else changed {}. {} is in `bailiwick kept`.", name(relative), versions.1);
            report.notes.insert(what);
            let state = Some(if versions.0 == written { save } else { written });
            file.pending.ended_as(state);
            file.rest = Some(Rest { since: Instant::now(), stamp: None, state });
            Ok(())
        };
        take_back().unwrap_or_else(|problem| report.refuse(problem));
        self.record(vec![path.into()], report);
        self.report_stale(path, report);
    }

    pub fn report_stale(&self, path: &Path, report: &mut Report) {
        let (workspace, relative) = (self.session.workspace(), self.session.workspace().shown(path));
        match workspace.ledger().snapshot(relative) {
            Ok(now) => drop(report.stale.insert(relative.to_owned(), now)),
            Err(problem) => report.refuse(problem.into()),
        }
    }
}
