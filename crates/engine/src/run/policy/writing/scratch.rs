//! A file that a command made outside the scope is put back for the intent's next command, and taken out again after it.

use std::collections::HashSet;
use std::path::Path;
use std::time::{Duration, Instant};

use bailiwick_ledger::{Kept, State};

use super::{File, Rest, Stamp, Writing};
use crate::base::outcome::Refusal;
use crate::base::{paths, shell_words};
use crate::run::policy::provisional_files;
use crate::run::policy::report::Report;
use crate::run::policy::zones::{Zone, Zones};

/// Each costs every later command a write, so only the newest come back, and no large one.
const MOST_FILES: usize = 100;
const MOST_BYTES: u64 = 16 << 20;

impl Writing<'_> {
    pub fn bring_in_scratch_files(&mut self, zones: &mut Zones) -> Result<(), Refusal> {
        let (workspace, Some(intent)) = (self.session.workspace(), self.author.intent.clone()) else { return Ok(()) };
        let (mut files, mut seen) =
            (workspace.ledger().kept_files().set_aside(&intent, self.session.id())?, HashSet::new());
        files.retain(|file| seen.insert(file.path.clone()));
        // Git would list them as work, and `git add -A` would take them.
        let line = &self.author.command;
        if !files.is_empty() && shell_words::commands(line).iter().any(|command| command.program() == "git") {
            files.retain(|file| file.path.iter().any(|step| line.contains(step.to_string_lossy().as_ref())));
        }
        let mut bytes = 0;
        for Kept { path: relative, state, .. } in files.into_iter().take(MOST_FILES) {
            let path = workspace.root().join(&relative);
            let is_vacant = path.symlink_metadata().is_err() && paths::real(&path).is_ok_and(|real| real == path);
            if !is_vacant || zones.of(&path, false, false) != Zone::Foreign || bytes + state.size > MOST_BYTES {
                continue;
            }
            bytes += state.size;
            let new_folders: Vec<_> = path.ancestors().skip(1).take_while(|folder| !folder.exists()).collect();
            if self.bring_in(&path, state).is_ok() {
                new_folders.iter().chain([&path.as_path()]).for_each(|made| zones.folders.set_made(made, true));
                zones.strays.extend(new_folders.into_iter().rev().map(Path::to_owned));
            }
        }
        Ok(())
    }

    fn bring_in(&mut self, path: &Path, state: State) -> Result<(), Refusal> {
        let workspace = self.session.workspace();
        let (ledger, relative) = (workspace.ledger(), workspace.shown(path));
        let lease = ledger.lease(relative, &self.author, Duration::ZERO)?;
        provisional_files::list(workspace, &self.author, relative)?;
        self.listed.insert(path.into());
        ledger.restore_unrecorded(&lease, None, Some(state))?;
        drop(lease);
        let (stamp, mut pending) = (Stamp::of(path), self.begin(relative, false, Duration::ZERO)?);
        self.note_provisional(path, stamp);
        pending.began_as(None);
        let rest = Rest { since: Instant::now(), stamp, state: Some(state) };
        self.files.insert(path.into(), File::new(pending, true, Some(rest)));
        self.scratch.insert(relative.to_owned());
        Ok(())
    }

    /// Forgets the earlier versions of scratch files that the command has had, once they have left the tree again.
    pub(super) fn forget_scratch_files(&mut self, paths: &[&Path], report: &mut Report) {
        let kept = self.session.workspace().ledger().kept_files();
        for path in paths.iter().filter(|path| self.scratch.contains(**path)) {
            let versions = kept.at(path).unwrap_or_default();
            let is_back = report.set_aside.remove(*path);
            let older = versions.iter().filter(|it| it.why == Kept::SET_ASIDE).skip(is_back.into());
            let problem = older.filter_map(|version| kept.forget(version.id).err()).next();
            report.notes.extend(problem.map(|problem| problem.to_string()));
        }
    }
}
