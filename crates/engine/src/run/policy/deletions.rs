//! Deleting is risky when it takes many files, or one that neither git nor the ledger could bring back.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use bailiwick_guard::Call;

use super::files::{Operation, Touch};
use super::report::name;
use super::zones::Zone;
use super::{CommandPolicy, Refused, kept_files};
use crate::base::files::LEASE_WAIT;
use crate::base::outcome::Refusal;
use crate::session::seen;

/// More files than this in one command are a mass deletion.
const MANY: usize = 50;
const MASS_TOPIC: &str = "mass deletion";
/// These remove their old output before they write the new.
const REPLACERS: &[&str] =
    &["ar", "as", "ld", "lld", "mold", "clang", "collect2", "install", "strip", "objcopy", "ranlib"];
const REBUILT_ENDINGS: &[&str] =
    &[".o", ".obj", ".a", ".so", ".d", ".pyc", ".class", ".gcda", ".gcno", ".tsbuildinfo", ".coverage"];

#[derive(Default)]
pub(super) struct Deletions {
    gone: BTreeSet<PathBuf>,
    /// How many have gone from the person's data folders.
    pub elsewhere: usize,
    many_allowed: bool,
    ignored_allowed: bool,
}

impl CommandPolicy<'_> {
    pub(super) fn count_deletions(&mut self, touches: &[Touch], call: &Call) -> Result<(), Refused> {
        let counts = |touch: &&Touch| touch.zone == Zone::Owned && touch.has_content();
        let mut going = Vec::new();
        for touch in touches.iter().filter(counts) {
            match touch.operation {
                Operation::Delete if self.counts_as_loss(&touch.path) => going.push(touch.path.clone()),
                Operation::Make => drop(self.deletions.gone.remove(&touch.path)),
                _ => {}
            }
        }
        self.permit_deleting(going.len(), call)?;
        self.deletions.gone.extend(going);
        Ok(())
    }

    /// Clearing away build output or one's own files is no mass deletion. In scope, both are recorded all the same.
    pub(super) fn counts_as_loss(&mut self, path: &Path) -> bool {
        !(self.is_own_work(path) || self.zones.is_ignored(path, false, true))
    }

    /// Whether this session or its intent made the file, and nobody else has changed it.
    pub(super) fn is_own_work(&self, path: &Path) -> bool {
        let (workspace, author) = (self.zones.workspace, &self.writing.author);
        self.zones.folders.is_made(path)
            || workspace.ledger().changes().is_all_by(workspace.shown(path), author).unwrap_or(false)
    }

    pub(super) fn permit_deleting(&mut self, more: usize, call: &Call) -> Result<(), Refused> {
        let is_many =
            self.deletions.gone.len() + self.deletions.elsewhere + more > MANY || self.declined.contains(MASS_TOPIC);
        if more > 0 && is_many && !self.deletions.many_allowed {
            self.ask_risky(MASS_TOPIC, format!("Delete more than {MANY} files"), "", call.clock)?;
            self.deletions.many_allowed = true;
        }
        Ok(())
    }

    /// A mass deletion shows itself only on its way. After a no, the files that went first come back.
    pub(super) fn put_back_deletions(&mut self) {
        if !self.declined.contains(MASS_TOPIC) {
            return;
        }
        for path in std::mem::take(&mut self.deletions.gone) {
            if let Err(problem) = self.put_back(self.zones.workspace.shown(&path)) {
                self.report.notes.insert(problem.message);
            }
        }
    }

    fn put_back(&mut self, relative: &Path) -> Result<(), Refusal> {
        let Some(&(old @ Some(state), None)) = self.report.changed.get(relative) else { return Ok(()) };
        let (ledger, author) = (self.zones.workspace.ledger(), &self.writing.author);
        ledger.restore(&ledger.lease(relative, author, LEASE_WAIT)?, None, old, author)?;
        self.report.changed.remove(relative);
        seen::saw_hash(self.command.session, relative, Some(state.hash))
    }

    pub(super) fn permit_ignored(&mut self, touch: &Touch, call: &Call) -> Result<(), Refused> {
        let is_loss =
            touch.operation == Operation::Delete && touch.has_content() && !self.zones.folders.is_made(&touch.path);
        if !is_loss
            || self.deletions.ignored_allowed
            || is_rebuilt(&touch.path, call)
            || kept_files::is_own(&self.command, &touch.path)
        {
            return Ok(());
        }
        let first = name(self.zones.workspace.shown(&touch.path));
        let title = format!("Delete files that git ignores and this session did not make, beginning with {first}");
        self.ask_risky("deleting ignored files", title, "", call.clock)?;
        self.deletions.ignored_allowed = true;
        Ok(())
    }
}

pub(super) fn is_rebuilt(path: &Path, call: &Call) -> bool {
    let (path, program) = (path.to_string_lossy(), call.program.name().unwrap_or_default());
    // As in `x86_64-linux-gnu-ld.bfd`.
    REBUILT_ENDINGS.iter().any(|ending| path.ends_with(ending))
        || program.split(['-', '.']).any(|word| REPLACERS.contains(&word))
}
