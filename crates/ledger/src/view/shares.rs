//! What some intents' uncommitted changes come to in one file, kept from one view to the next.
//!
//! Working that out replays the file's history against HEAD, which for a thousand files takes twenty times as long as the
//! rest of entering a view.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::io::Write;
use std::path::PathBuf;

use bailiwick_git::Head;
use bailiwick_ids::IntentId;
use bailiwick_store::now_ms;
use serde::{Deserialize, Serialize};

use super::filling::CLOCK_TICK_MS;
use super::pool::{self, Stamp};
use crate::commit::Work;
use crate::tables::Row;
use crate::weave::{Switches, Weave};
use crate::{Kind, Ledger, Result, State};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Share {
    /// The intent and the time of each change.
    pub edits: Vec<(IntentId, i64)>,
    /// The intents of which some lines stay, because work that stays builds on them.
    pub needed: Vec<IntentId>,
    /// The intents whose changes are not all in HEAD.
    pub restless: Vec<IntentId>,
    /// The file without the changes, if that differs. It has a path only if that differs too.
    pub rest: Option<(Option<OsString>, Option<State>)>,
}

impl Share {
    pub fn of(ledger: &Ledger, work: &Work, in_head: &Switches) -> Result<Self> {
        let (weave, now, mut share) = (&work.weave, work.weave.current(), Self::default());
        let is_stashed = |&&row: &&usize| weave.withdrawn_by(row).is_some_and(|by| by.kind == Kind::Outside);
        let stashed = work.edits.iter().filter(is_stashed);
        share.restless.extend(stashed.filter_map(|&row| weave.rows[row].change.intent()).cloned());
        let parts: Vec<_> =
            work.parts.iter().copied().filter(|&(part, on)| in_head[part] != on && weave.now[part] == on).collect();
        let switches = weave.leaving_out(&parts, in_head);
        for &(part, on) in &parts {
            let change = &weave.row_of(part).change;
            let Some(intent) = change.intent() else { continue };
            share.restless.push(intent.clone());
            share.edits.extend((change.kind == Kind::Edit).then(|| (intent.clone(), change.at)));
            share.needed.extend((on && switches[part] && weave.is_hunk(part)).then(|| intent.clone()));
        }
        let version = if parts.is_empty() { now.clone() } else { weave.version(ledger, &switches)? };
        if version != now {
            share.rest = Some(((version.path != now.path).then(|| version.path.into()), version.state));
        }
        share.edits.dedup();
        share.needed.dedup();
        share.restless.dedup();
        Ok(share)
    }
}

/// A share, with all that it depends on besides HEAD.
#[derive(Serialize, Deserialize)]
struct Kept {
    newest: i64,
    stamp: Stamp,
    /// Each intent in the file's history, and whether it was left out.
    intents: BTreeMap<IntentId, bool>,
    share: Share,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct KeptShares {
    head: Option<String>,
    by_file: BTreeMap<i64, Kept>,
    #[serde(skip)]
    has_changed: bool,
}

impl KeptShares {
    pub fn load(ledger: &Ledger, head: &Head) -> Self {
        let kept = pool::read::<Self>(&file(ledger)).filter(|kept| kept.head == head.commit);
        kept.unwrap_or_else(|| Self { head: head.commit.clone(), ..Self::default() })
    }

    /// `None` for a file that may change again without a new stamp.
    pub fn stamp(ledger: &Ledger, newest: &Row) -> Option<Stamp> {
        Stamp::of(&ledger.root.join(&newest.change.path)).filter(|it| it.changed_ms() < now_ms() - CLOCK_TICK_MS)
    }

    pub fn get(&self, ledger: &Ledger, newest: &Row, stamp: Stamp, left_out: &[IntentId]) -> Option<Share> {
        let kept = self.by_file.get(&newest.file).filter(|kept| (kept.newest, kept.stamp) == (newest.id, stamp))?;
        let is_stored = |state: State| ledger.store.blobs().renew(&state.hash);
        let holds = kept.intents.iter().all(|(intent, was_left_out)| left_out.contains(intent) == *was_left_out)
            && kept.share.rest.as_ref().and_then(|(_, state)| *state).is_none_or(is_stored);
        holds.then(|| kept.share.clone())
    }

    /// `stamp` is from before `weave` was made.
    pub fn keep(&mut self, newest: &Row, stamp: Stamp, weave: &Weave, left_out: &[IntentId], share: Share) {
        let intents = weave.rows.iter().filter_map(|row| row.change.intent());
        let intents = intents.map(|intent| (intent.clone(), left_out.contains(intent))).collect();
        self.by_file.insert(newest.file, Kept { newest: newest.id, stamp, intents, share });
        self.has_changed = true;
    }

    /// If this fails, or a reader comes halfway, the next view only takes longer.
    pub fn save(&self, ledger: &Ledger) {
        if self.has_changed {
            let _ = fs::remove_file(file(ledger));
            let _ = fs::File::create_new(file(ledger)).and_then(|mut file| file.write_all(&serde_json::to_vec(self)?));
        }
    }
}

fn file(ledger: &Ledger) -> PathBuf {
    ledger.store.dir().join("shares.json")
}
