//! The intent ids that history knows. A new intent with one of them would inherit another's lines in `blame` and `undo`.
//!
//! Git's history is searched once, and after that only what is new. What was found there is kept in the store.

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use bailiwick_ids::IntentId;
use bailiwick_intent::{Intent, IntentFile};
use bailiwick_text as text;

use super::{approvals, sessions};
use crate::base::dirs::RECORDS_DIR;
use crate::base::outcome::Refusal;
use crate::base::{files, git};
use crate::workspace::intents::{self, FILE_NAME, MAX_BYTES};
use crate::workspace::{Workspace, settings};

const SEARCHED: &str = "searched references";
const MAP: &str = "intent_map.md";
const TRACE: &str = "agent_trace.jsonl";

type Ids = BTreeSet<IntentId>;

/// Writes a new intent and gives it back. An empty id becomes the next free one.
pub(crate) fn add_intent(workspace: &Workspace, mut intent: Intent, as_draft: bool) -> Result<Intent, Refusal> {
    // A name can be a task's own words, and the file is meant to be committed.
    let mut redactor = workspace.redactor();
    intent.name = redactor.redact_for_record(&intent.name);
    intent.description = intent.description.map(|text| redactor.redact_for_record(&text));
    let _only_editor = workspace.store.lock(FILE_NAME)?;
    let (all, used) = (intents::with_drafts(workspace)?, UsedIds::find(workspace)?);
    if intent.id.is_empty() {
        intent.id = used.next(&all.iter().map(|intent| &*intent.id).collect::<Vec<_>>());
    } else if all.iter().any(|known| known.id.eq_ignore_ascii_case(&intent.id)) {
        let what = format!("There is already an intent {}.", text::one_line(&intent.id, 80));
        return Err(Refusal::error(what, "Choose another id, or leave it out."));
    } else if used.contains(&intent.id) {
        let what =
            format!("{} is an earlier intent's id in this repository's history.", text::one_line(&intent.id, 80));
        return Err(Refusal::error(what, "Choose another id, or leave it out."));
    }
    intents::insert(workspace, &intent, as_draft)?;
    UsedIds::add(workspace, &intent.id)?;
    intents::find(workspace, &intent.id)
}

struct UsedIds(Ids);

impl UsedIds {
    pub fn find(workspace: &Workspace) -> Result<Self, Refusal> {
        let worktrees = git::worktrees(workspace.root());
        search_git(workspace, worktrees.iter().filter_map(|worktree| worktree.head.clone()))?;
        let mut ids = Ids::from_iter(workspace.column("SELECT id FROM used_ids", [])?);
        ids.extend(sessions::intents(workspace)?.into_iter().chain(approvals::intents(workspace)?));
        ids.extend(workspace.ledger().changes().intents()?);
        let roots = worktrees.iter().map(|worktree| worktree.root.as_path()).chain([workspace.root()]);
        for records in roots.map(|root| root.join(RECORDS_DIR)).collect::<HashSet<_>>() {
            let read = |name| files::read_if_present(&records.join(name), MAX_BYTES).ok().flatten().unwrap_or_default();
            ids.extend(in_intent_file(&read(FILE_NAME)).into_iter().chain(in_map(&read(MAP))));
            ids.extend(in_trace(&records.join(TRACE)));
        }
        Ok(Self(ids))
    }

    pub fn contains(&self, id: &str) -> bool {
        self.0.iter().any(|used| used.eq_ignore_ascii_case(id))
    }

    /// The id after the highest that was ever used, in the series of the `present` intents.
    pub fn next(&self, present: &[&str]) -> IntentId {
        let series = |id: &str| id.trim_end_matches(|character: char| character.is_ascii_digit()).to_lowercase();
        let wanted = series(&bailiwick_intent::next_id(present.iter().copied()));
        let all = present.iter().copied().chain(self.0.iter().map(|id| &**id));
        bailiwick_intent::next_id(all.filter(|id| series(id) == wanted))
    }

    /// So that it stays used when its intent is deleted.
    pub fn add(workspace: &Workspace, id: &IntentId) -> Result<(), Refusal> {
        workspace.execute("INSERT OR IGNORE INTO used_ids VALUES (?)", [id]).map(drop)
    }
}

/// Stores the ids in new commits' trailers, and in the records at the tips of new branches.
fn search_git(workspace: &Workspace, heads: impl Iterator<Item = String>) -> Result<(), Refusal> {
    let root = workspace.root();
    let Some(state) = git::state_of_references(root).map(|state| state.to_string()) else { return Ok(()) };
    if settings::get(&workspace.store, SEARCHED)?.as_ref() == Some(&state) {
        return Ok(());
    }
    let searched = BTreeSet::from_iter(workspace.column("SELECT hash FROM searched_commits", [])?);
    let tips: BTreeSet<_> = git::tips(root).into_iter().chain(heads).collect();
    let new: Vec<_> = tips.difference(&searched).collect();
    if tips.is_empty() {
        return Ok(());
    }
    let messages = git::messages_with(root, "Intent:", &new, &searched);
    let mut ids: Ids = messages.iter().flat_map(|messages| in_trailers(messages)).collect();
    let at_tips = |name| git::versions(root, &format!("{RECORDS_DIR}/{name}"), &new);
    ids.extend(at_tips(FILE_NAME).iter().flat_map(|file| in_intent_file(file)));
    ids.extend(at_tips(MAP).iter().flat_map(|map| in_map(map)));
    // A shallow clone may yet get the commits behind its tips.
    let is_whole = messages.is_some() && !git::is_shallow(root);
    workspace.store.write(|db| {
        for id in &ids {
            db.prepare_cached("INSERT OR IGNORE INTO used_ids VALUES (?)")?.execute([id])?;
        }

        db.execute("DELETE FROM searched_commits WHERE ?", [is_whole])?;
        for tip in tips.iter().filter(|_| is_whole) {
            db.prepare_cached("INSERT INTO searched_commits VALUES (?)")?.execute([tip])?;
        }
        Ok(())
    })?;
    if messages.is_some() { settings::set(workspace, SEARCHED, state) } else { Ok(()) }
}

/// Anywhere in a message, since a squash moves trailers into the body and indents them.
fn in_trailers(messages: &str) -> impl Iterator<Item = IntentId> {
    messages.lines().filter_map(|line| Some(line.trim_start().strip_prefix("Intent:")?.trim().into()))
}

fn in_intent_file(bytes: &[u8]) -> Vec<IntentId> {
    IntentFile::parse(bytes).iter().flat_map(IntentFile::intents).map(|intent| intent.id.clone()).collect()
}

fn in_map(bytes: &[u8]) -> Vec<IntentId> {
    let id = |line: &str| Some(line.strip_prefix("## ")?.trim_end().trim_end_matches(" (continued)").into());
    String::from_utf8_lossy(bytes).lines().filter_map(id).collect()
}

fn in_trace(path: &Path) -> Ids {
    const KEY: &str = r#""intent_id":"#;
    let Some(trace) = path.is_file().then(|| File::open(path).ok()).flatten() else { return Ids::new() };
    let id = |line: Vec<u8>| {
        let (_, value) = str::from_utf8(&line).ok()?.split_once(KEY)?;
        serde_json::Deserializer::from_str(value).into_iter::<IntentId>().next()?.ok()
    };
    BufReader::with_capacity(1 << 16, trace).split(b'\n').map_while(Result::ok).filter_map(id).collect()
}
