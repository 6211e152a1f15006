//! Finding other clones' and tools' records without reading the whole trace.
//!
//! The trace is indexed in stretches. When git changes it, only those from the first that differs are parsed again.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;

use bailiwick_git as git;
use bailiwick_store::{Hash, Store};
use bailiwick_text::encoding::bytes_without_bom;

use super::read::{Traced, entries_of};
use super::{Ids, TRACE};
use crate::tables::marks;
use crate::tables::trace_index::{self, Place};
use crate::{Entry, Error, Ledger, Result, Selection, disk};

/// Anything longer is passed over.
const MAX_RECORD_BYTES: usize = 16 << 20;
const STRETCH_BYTES: usize = 256 << 10;
/// How many go into one transaction, for which every other writer waits.
const STRETCHES_AT_ONCE: usize = 32;

impl Ledger {
    /// The last `count` foreign records in `selection`, newest first.
    pub(crate) fn log_from_trace(&self, selection: &Selection, count: usize) -> Result<Vec<Entry>> {
        let found = self.read_trace(|store| trace_index::newest(store, selection, count))?;
        Ok(found.into_iter().map(|traced| traced.entry).collect())
    }

    /// The first line of the trace that `log` and `blame` have had to pass over, counted from 1.
    pub fn unreadable_trace_line(&self) -> Result<Option<i64>> {
        let stamp =
            disk::open_regular(&self.records_dir, TRACE.as_ref()).ok().flatten().and_then(|it| super::stamp(&it));
        let is_indexed =
            stamp.is_some_and(|stamp| stamp != 0) && stamp == Some(marks::get(&self.store, marks::INDEXED_TRACE)?);
        let is_faulty = is_indexed && marks::get(&self.store, marks::TRACE_FAULT_END)? > 0;
        is_faulty.then(|| marks::get(&self.store, marks::TRACE_FAULT_LINE)).transpose()
    }

    /// The entries that `find` picks from an index that is up to date.
    pub(super) fn read_trace(&self, find: impl FnOnce(&Store) -> Result<Vec<Place>>) -> Result<Vec<Traced>> {
        let Ok(Some(file)) = disk::open_regular(&self.records_dir, TRACE.as_ref()) else { return Ok(Vec::new()) };
        let Some(stamp) = super::stamp(&file).filter(|&stamp| stamp != 0) else { return Ok(Vec::new()) };
        let is_indexed = || marks::get(&self.store, marks::INDEXED_TRACE).map(|known| known == stamp);
        let _only_indexer = self.store.lock("trace index")?;
        if !is_indexed()? {
            self.index_trace(&file)?;
            self.store.write(|db| marks::set(db, marks::INDEXED_TRACE, stamp))?;
        }
        let places = find(&self.store)?;
        let (mut found, mut entries) = (Vec::new(), Vec::new());
        // One record may tell of thousands of files.
        for same in places.chunk_by(|one, next| one.record == next.record) {
            let mut text = vec![0; same[0].length];
            if file.read_exact_at(&mut text, same[0].start).is_ok() && name_of(&text) == same[0].record {
                entries.splice(.., entries_of(&text, git::prefix(&self.root)).0.into_iter().map(Some));
                found.extend(same.iter().filter_map(|place| entries.get_mut(place.nth)?.take()));
            }
        }
        Ok(found)
    }

    fn index_trace(&self, file: &File) -> Result<()> {
        let failed = |error| Error::at(&self.records_dir.join(TRACE))(error);
        let (ids, prefix) = (Ids::of(self)?, git::prefix(&self.root));
        let mut start = unchanged_start(file, &trace_index::stretches(&self.store)?);
        trace_index::forget_from(&self.store, start)?;
        let mut has_fault = marks::get(&self.store, marks::TRACE_FAULT_END)? > 0;
        let mut reader = BufReader::with_capacity(1 << 16, file);
        reader.seek(SeekFrom::Start(start)).map_err(failed)?;
        let (mut stretches, mut entries, mut stretch) = (Vec::new(), Vec::new(), Vec::new());
        loop {
            let before = stretch.len();
            read_record(&mut reader, &mut stretch).map_err(failed)?;
            let text = &stretch[before..];
            let first_line = text.split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default();
            if ids.change_in(bytes_without_bom(first_line)).is_none() {
                let (record, (found, is_whole)) = (name_of(text), entries_of(text, prefix));
                if !is_whole && !std::mem::replace(&mut has_fault, true) {
                    let line = line_at(file, start).map_err(failed)?;
                    trace_index::note_fault(&self.store, line, start + text.len() as u64)?;
                }
                let placed = found.into_iter().enumerate();
                entries.extend(placed.map(|(nth, it)| (Place { record, nth, start, length: text.len() }, it.entry)));
            }
            start += text.len() as u64;
            if text.is_empty() {
                return trace_index::add(&self.store, &stretches, &entries);
            }
            // The last record may yet grow, so it ends no stretch.
            if stretch.len() >= STRETCH_BYTES && !reader.fill_buf().map_err(failed)?.is_empty() {
                stretches.push((start, Hash::of(&stretch)));
                stretch.clear();
            }
            if stretches.len() == STRETCHES_AT_ONCE {
                trace_index::add(&self.store, &std::mem::take(&mut stretches), &std::mem::take(&mut entries))?;
            }
        }
    }
}

/// How many bytes are still as they were when they were indexed.
fn unchanged_start(file: &File, stretches: &[(u64, Hash)]) -> u64 {
    let (mut start, mut text) = (0, Vec::new());
    for &(end, hash) in stretches {
        text.resize((end - start) as usize, 0);
        if file.read_exact_at(&mut text, start).is_err() || Hash::of(&text) != hash {
            break;
        }
        start = end;
    }
    start
}

fn line_at(file: &File, offset: u64) -> io::Result<usize> {
    let (mut line, mut piece) = (1, Vec::new());
    for start in (0..offset).step_by(STRETCH_BYTES) {
        piece.resize(STRETCH_BYTES.min((offset - start) as usize), 0);
        file.read_exact_at(&mut piece, start)?;
        line += memchr::memchr_iter(b'\n', &piece).count();
    }
    Ok(line)
}

/// Adds a record to `text`. It may spread over lines, but the next one starts at the margin.
fn read_record(reader: &mut impl BufRead, text: &mut Vec<u8>) -> io::Result<()> {
    const BOM_START: u8 = 0xef;
    let mut limited = reader.take(MAX_RECORD_BYTES as u64);
    while limited.read_until(b'\n', text)? > 0 && !matches!(limited.fill_buf()?, [b'{' | b'[' | BOM_START, ..]) {}
    Ok(())
}

fn name_of(record: &[u8]) -> i64 {
    let [a, b, c, d, e, f, g, h, ..] = Hash::of(bytes_without_bom(record).trim_ascii()).0;
    i64::from_le_bytes([a, b, c, d, e, f, g, h])
}
