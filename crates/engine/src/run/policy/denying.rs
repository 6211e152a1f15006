//! How a change is turned down. An error is the honest answer, except where it would leave other files half done.

use std::fs;

use bailiwick_guard::{Call, Change, Entry, Kind, Verdict};

use super::{CommandPolicy, git};

impl CommandPolicy<'_> {
    pub(super) fn deny(&mut self, change: &Change, call: &Call) -> Verdict {
        if let Some(verdict) = self.withhold_if_stale(change, call) {
            return verdict;
        }
        match change {
            Change::Rename { from, .. } if git::is_applying_a_patch(call.program) => self.fake_rename(from, call),
            Change::Rename { from, .. } if self.zones.folders.is_made(&from.path) => {
                self.writing.disown(&from.path);
                Verdict::Refuse
            }
            _ => Verdict::Refuse,
        }
    }

    /// The program's temporary file goes, as it would have.
    pub(super) fn fake_rename(&mut self, from: &Entry, call: &Call) -> Verdict {
        if from.kind != Kind::Folder
            && self.zones.folders.is_made(&from.path)
            && self.judge(&Change::Remove(from.clone()), call).is_ok()
        {
            let _ = fs::remove_file(&from.path);
            self.writing.landed(&from.path, &mut self.report);
        }
        Verdict::FakeSuccess
    }
}
