//! The checkout's files as they would be without some intents' uncommitted changes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use bailiwick_git::{self as git, Head};
use bailiwick_ids::IntentId;
use bailiwick_store::Hash;

use super::pool::{Held, Stamp};
use super::shares::{KeptShares, Share};
use crate::commit::Work;
use crate::survey::{History, Survey};
use crate::tables::{Row, leases, marks};
use crate::{Author, Change, Kind, Ledger, Result, Selection, State};

/// The clock that stamps files runs this late at most.
pub(super) const CLOCK_LAG_MS: i64 = 10;
pub(super) const SEARCHED_BYTES: u64 = 1 << 20;

#[derive(Default)]
pub struct Without {
    /// The intents that have uncommitted changes, each with those files.
    pub intents: BTreeMap<IntentId, BTreeSet<PathBuf>>,
    /// Those of them of which some lines stay, because work that stays builds on them.
    pub needed: BTreeSet<IntentId>,
    /// When the first of the changes was made.
    pub(super) since: Option<i64>,
    /// Lines of the person's that are left out. Nobody saw when those were first saved.
    pub(super) undated: Vec<Vec<u8>>,
    /// From the top of the repository.
    files: BTreeMap<PathBuf, Option<State>>,
}

impl Without {
    pub(super) fn versions(&self) -> BTreeMap<PathBuf, Held> {
        self.files.iter().map(|(path, state)| (path.clone(), state.map_or(Held::Absent, Held::Saved))).collect()
    }

    /// Whether the ignored `file` may have been built from what is left out.
    pub(super) fn may_have_built(&self, file: &Path, stamp: Stamp) -> bool {
        let quotes = |text: Vec<u8>| self.undated.iter().any(|line| memchr::memmem::find(&text, line).is_some());
        let is_searched = || !self.undated.is_empty() && file.metadata().is_ok_and(|it| it.len() <= SEARCHED_BYTES);
        self.since.is_some_and(|since| stamp.changed_ms() >= since - CLOCK_LAG_MS)
            || is_searched() && std::fs::read(file).is_ok_and(quotes)
    }

    fn add(&mut self, prefix: &Path, path: &Path, share: &Share) {
        self.needed.extend(share.needed.iter().cloned());
        for (intent, at) in &share.edits {
            if share.rest.is_some() || self.needed.contains(intent) {
                self.note(intent, path.to_owned(), *at);
            }
        }
        let Some((moved_from, state)) = &share.rest else { return };
        // Another file may have come back to this one's place.
        self.files.entry(prefix.join(path)).and_modify(|it| *it = it.filter(|_| moved_from.is_some())).or_default();
        let place = prefix.join(moved_from.as_ref().map_or(path, Path::new));
        self.files.extend(state.map(|state| (place, Some(state))));
    }

    fn note(&mut self, intent: &IntentId, path: PathBuf, at: i64) {
        self.intents.entry(intent.to_owned()).or_default().insert(path);
        self.since = Some(self.since.map_or(at, |since| since.min(at)));
    }
}

/// How far the ledger, and the running commands of some intents, had got.
pub struct Moment {
    newest: i64,
    leases: BTreeSet<(PathBuf, i64)>,
}

impl Ledger {
    pub fn moment(&self, intents: &[IntentId]) -> Result<Moment> {
        let leases = self.leases_of(intents)?.into_iter().map(|lease| (lease.path, lease.at)).collect();
        Ok(Moment { leases, newest: self.changes().newest_id()? })
    }

    /// Whether any of `intents` has changed a file since, or begun to.
    pub fn have_written_since(&self, intents: &[IntentId], moment: &Moment) -> Result<bool> {
        let is_new = |lease: &leases::Held| !moment.leases.contains(&(lease.path.clone(), lease.at));
        Ok(self.leases_of(intents)?.iter().any(is_new)
            || self.changes().after(moment.newest)?.iter().any(|change| is_by(intents, change.author.as_ref())))
    }

    /// False if it is known that none of `intents` has an uncommitted change. Under the watch it starts no program.
    pub fn may_have_work(&self, intents: &[IntentId]) -> Result<bool> {
        Ok(!intents.is_empty()
            && (!self.leases_of(intents)?.is_empty() || !self.unsettled(intents, &Head::of(&self.root))?.is_empty()))
    }

    pub fn without(&self, intents: &[IntentId]) -> Result<Without> {
        self.recover()?;
        let _blobs = self.store.blobs().remember();
        // A lease that ends after this is a change by the time that those are read.
        let (leased, survey) = (self.leases_of(intents)?, Survey::new(self));
        let unsettled = self.unsettled(intents, &survey.head)?;
        let (mut without, mut kept) = (Without::default(), KeptShares::load(self, &survey.head));
        let (files, mut shares) = (self.files_of(&survey, &unsettled, &leased)?, BTreeMap::new());
        let (mut works, mut fresh) = (Vec::new(), Vec::new());
        for newest in files.values() {
            let lease = leased.iter().find(|lease| lease.path == newest.change.path);
            let stamp = KeptShares::stamp(self, newest).filter(|_| lease.is_none());
            if let Some(share) = stamp.and_then(|stamp| kept.get(self, newest, stamp, intents)) {
                shares.insert(newest.file, (newest.change.path.clone(), share));
                continue;
            }
            // A file that one of them is writing counts as it was before.
            let unstored = match lease {
                Some(lease) => survey.catch_up(&lease.path, lease.before.unwrap_or(newest.change.new), None)?,
                None => survey.unstored(newest)?,
            };
            fresh.push((newest, stamp.filter(|_| unstored.changes.is_empty())));
            let weave = History::replay(self, unstored)?.weave;
            let is_theirs = |change: &Change| change.kind == Kind::Edit && is_by(intents, change.author.as_ref());
            let edits = (0..weave.rows.len()).filter(|&row| is_theirs(&weave.rows[row].change)).collect();
            works.push(Work::of_edits(weave, edits));
        }
        let (prefix, mut unknown) = (git::prefix(&self.root), Vec::new());
        for lease in &leased {
            without.note(&lease.author.intent.clone().unwrap_or_default(), lease.path.clone(), lease.at);
            match works.iter().find(|work| work.weave.current().path == lease.path) {
                Some(work) => drop(without.files.insert(prefix.join(&lease.path), work.weave.current().state)),
                None => unknown.push(lease),
            }
        }
        let paths: Vec<_> = unknown.iter().map(|lease| lease.path.clone()).collect();
        let (in_head, committed) = self.in_head(&survey.head, &mut works, &paths)?;
        for (lease, committed) in unknown.iter().zip(committed) {
            without.files.insert(prefix.join(&lease.path), lease.before.unwrap_or(committed));
        }
        for ((work, in_head), (newest, stamp)) in works.iter().zip(in_head).zip(fresh) {
            let share = Share::of(self, work, &in_head)?;
            stamp.inspect(|stamp| kept.keep(newest, *stamp, &work.weave, intents, share.clone()));
            shares.insert(newest.file, (work.weave.current().path, share));
        }
        kept.save(self);
        shares.values().for_each(|(path, share)| without.add(prefix, path, share));
        let restless: BTreeSet<_> = shares.values().flat_map(|(_, share)| &share.restless).collect();
        // Without the mark, the next look only takes as long again.
        let settled: Vec<_> = unsettled.iter().filter(|(intent, _)| !restless.contains(intent)).collect();
        if !settled.is_empty() {
            let _ = self
                .store
                .write(|db| settled.iter().try_for_each(|(intent, mark)| marks::set(db, &mark_name(intent), *mark)));
        }
        Ok(without)
    }

    /// Each by its number, with its newest change.
    fn files_of(
        &self,
        survey: &Survey,
        intents: &[(IntentId, i64)],
        leased: &[leases::Held],
    ) -> Result<BTreeMap<i64, Row>> {
        let mut files = BTreeMap::new();
        for (intent, _) in intents {
            files.extend(survey.files(&Selection::intent(intent))?.into_iter().map(|newest| (newest.file, newest)));
        }
        for lease in leased {
            files.extend(self.changes().newest_at(&lease.path)?.map(|newest| (newest.file, newest)));
        }
        Ok(files)
    }

    fn leases_of(&self, intents: &[IntentId]) -> Result<Vec<leases::Held>> {
        let mut held = leases::all(&self.store)?;
        held.retain(|lease| is_by(intents, Some(&lease.author)));
        held.extend(self.unwatched_writes(intents)?);
        Ok(held)
    }

    /// Those of `intents` that have changes which are not known to be in HEAD, each with the mark that would say they are.
    fn unsettled(&self, intents: &[IntentId], head: &Head) -> Result<Vec<(IntentId, i64)>> {
        let mut unsettled = Vec::new();
        for (intent, newest) in self.changes().newest_ids(intents)? {
            let hash = Hash::of(format!("{newest} {:?}", head.commit).as_bytes());
            let mark = hash.0.first_chunk().map_or(0, |start| i64::from_le_bytes(*start));
            if marks::get(&self.store, &mark_name(&intent))? != mark {
                unsettled.push((intent, mark));
            }
        }
        Ok(unsettled)
    }
}

fn mark_name(intent: &IntentId) -> String {
    format!("committed {intent}")
}

fn is_by(intents: &[IntentId], author: Option<&Author>) -> bool {
    author.and_then(|author| author.intent.as_ref()).is_some_and(|intent| intents.contains(intent))
}
