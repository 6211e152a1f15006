//! `intent_map.md`: the files that each intent has touched.
//!
//! It is edited line by line, never regenerated, so whatever a person or another clone wrote in it stays.

mod notes;
mod text;

use std::fs::{File, Metadata};
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use bailiwick_ids::IntentId;
use bailiwick_store::Hash;

pub(crate) use self::notes::mark_listed;
use self::text::{CONTINUED, Sections, continuation, edited, heading, items};
use crate::{Error, Ledger, Result, disk, replace_file};

pub(crate) const MAP: &str = "intent_map.md";
/// A larger map is appended to and not rewritten, or each write would cost more as history grows.
const REWRITE_BYTES: u64 = 16 << 10;

impl Ledger {
    /// Writes the notes that the map lacks. True if there were any, which the caller then marks as listed.
    pub(crate) fn update_map(&self) -> Result<bool> {
        let map = disk::metadata(&self.records_dir, MAP.as_ref())?;
        let is_large = |map: &Metadata| map.is_file() && map.len() > REWRITE_BYTES;
        let (appends, mut sections) = (map.as_ref().is_some_and(is_large), Sections::new());
        for intent in self.intents_to_list(map.is_none())? {
            sections.insert(heading(&intent), items(&self.notes_of(&intent, appends)?));
        }
        let path = self.records_dir.join(MAP);
        match (sections.is_empty(), appends) {
            (true, _) => return Ok(false),
            (_, true) => append(&path, &sections).map_err(Error::at(&path))?,
            (_, false) => self.rewrite_map(&sections)?,
        }
        Ok(true)
    }

    /// Files the lines that were appended to a large map under their intents.
    pub(crate) fn tidy_map(&self) -> Result<()> {
        let _only_exporter = self.store.lock("trace")?;
        let is_untidy = self.read_record(MAP)?.is_some_and(|map| memchr::memmem::find(&map, CONTINUED).is_some());
        if is_untidy && !self.is_trace_held() { self.rewrite_map(&Sections::new()) } else { Ok(()) }
    }

    fn rewrite_map(&self, sections: &Sections) -> Result<()> {
        loop {
            let old = self.read_record(MAP)?;
            let (file, new) = (self.records_dir.join(MAP), edited(old.as_deref(), sections));
            match replace_file(&file, old.as_deref().map(Hash::of), Some(&new), None) {
                // The person has saved it meanwhile.
                Err(Error::Stale { .. }) => {}
                replaced => return replaced,
            }
        }
    }

    /// `base` with the section of `intent` brought up to date.
    pub(crate) fn map_with(&self, base: Option<&[u8]>, intent: &IntentId) -> Result<Vec<u8>> {
        Ok(edited(base, &Sections::from([(heading(intent), items(&self.notes_of(intent, false)?))])))
    }

    pub(crate) fn read_record(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let Some(mut file) = disk::open_regular(&self.records_dir, name.as_ref())? else { return Ok(None) };
        let mut text = Vec::new();
        file.read_to_end(&mut text).map_err(Error::at(&self.records_dir.join(name)))?;
        Ok(Some(text))
    }
}

fn append(path: &Path, sections: &Sections) -> io::Result<()> {
    let mut map = File::options().read(true).append(true).open(path)?;
    let length = map.metadata()?.len();
    let mut tail = vec![0; length.min(REWRITE_BYTES) as usize];
    let start = length - tail.len() as u64;
    map.read_exact_at(&mut tail, start)?;
    map.write_all(&continuation(&tail, sections)).inspect_err(|_| drop(map.set_len(length)))
}
