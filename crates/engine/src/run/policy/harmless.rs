//! Calls that look like changes outside the scope and most likely are none. The file stays as it is, and nobody is asked.

use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bailiwick_guard::{Call, Change, Kind, Opening, Verdict};

use super::files::Operation;
use super::report::name;
use super::zones::Zone;
use super::{CommandPolicy, git};

/// How SQLite opens every file, even to read. Refused, it opens the file read-only.
const AS_SQLITE: Opening = Opening { reads: true, empties: false, appends: false, follows_link: false };

#[derive(Default)]
pub(super) struct Harmless {
    read_only_databases: Vec<PathBuf>,
}

impl Harmless {
    /// The `-wal` or `-shm` file of a database that is being read.
    fn is_beside_a_database(&self, path: &Path) -> bool {
        let is_of = |database: &PathBuf| {
            let ending = path.as_os_str().as_bytes().strip_prefix(database.as_os_str().as_bytes());
            matches!(ending, Some(b"-wal" | b"-shm"))
        };
        self.read_only_databases.iter().any(is_of)
    }
}

impl CommandPolicy<'_> {
    /// `None` for a call that has to be judged.
    pub(super) fn judge_if_harmless(&mut self, change: &Change, call: &Call) -> Option<Verdict> {
        match change {
            _ if self.is_pushed(change, call) => Some(Verdict::Allow),
            // A reader needs them, and they stay: by the command's end, another program may be using them.
            Change::Create(path, _) if self.harmless.is_beside_a_database(path) && call.opening == Some(AS_SQLITE) => {
                Some(Verdict::Allow)
            }
            Change::Write(entry) if call.opening == Some(AS_SQLITE) => self.keep_read_only(&entry.path),
            // Git refreshes the index of another repository only if it gets the lock.
            Change::Create(path, Kind::File) if path.as_os_str().as_bytes().ends_with(b"/index.lock") => {
                let zone = self.zones.of(&path.with_extension(""), false, true);
                let is_barred = matches!(zone, Zone::Protected(_) | Zone::Fenced | Zone::Data);
                (is_barred && git::only_reads(call.program)).then_some(Verdict::Refuse)
            }
            _ => None,
        }
    }

    fn is_foreign(&mut self, path: &Path) -> bool {
        !self.zones.is_more_build_output(path)
            && self.touch(path, Kind::File, Operation::Alter).zone == Zone::Foreign
            && !self.zones.folders.is_made(path)
    }

    fn keep_read_only(&mut self, path: &Path) -> Option<Verdict> {
        let is_beside = self.harmless.is_beside_a_database(path);
        if !(self.is_foreign(path) && (is_beside || is_database(path))) {
            return None;
        }
        let note = format!(
            "{} is outside the scope, so it could only be read. Writing it takes {}.",
            name(self.zones.workspace.shown(path)),
            if self.report.is_for_a_script { "a wider scope" } else { crate::base::tools::REQUEST_SCOPE }
        );
        if !is_beside && self.report.notes.insert(note) {
            self.harmless.read_only_databases.push(path.to_owned());
        }
        Some(Verdict::Refuse)
    }
}

pub(super) fn is_database(path: &Path) -> bool {
    let mut start = [0; 16];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == *b"SQLite format 3\0"
}
