//! Noticing what any process has done in a workspace, by looking. Nothing that an agent does waits for the hub.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use bailiwick_engine::features::{comments, lessons};
use bailiwick_engine::session::{approvals, conversations, live, results};
use bailiwick_engine::workspace::intents;
use bailiwick_engine::{SessionId, Workspace};
use serde_json::{Value, json};

const RESULTS_AT_ONCE: usize = 200;

/// Enough of a file's state to tell that it has changed.
pub type Stamp = Option<(SystemTime, u64)>;

pub fn stamp_of(path: &Path) -> Stamp {
    fs::metadata(path).ok().and_then(|file| Some((file.modified().ok()?, file.len())))
}

/// How far each of a workspace's records has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Marks {
    messages: i64,
    results: i64,
    changes: i64,
    approvals: i64,
    comments: i64,
    intents: Stamp,
    memory: Stamp,
}

impl Marks {
    pub fn of(workspace: &Workspace) -> Option<Self> {
        let messages = conversations::newest_id(workspace).ok()?;
        let (results, approvals) = (results::newest_id(workspace).ok()?, approvals::newest_id(workspace).ok()?);
        let changes = workspace.ledger().changes().newest_id().ok()?;
        let (intents, memory) = (stamp_of(intents::file_of(workspace, None)), stamp_of(&lessons::file(workspace)));
        Some(Self { messages, results, changes, approvals, comments: comments::mark(workspace).ok()?, intents, memory })
    }
}

pub struct Watcher {
    workspace: Arc<Workspace>,
    marks: Marks,
    waiting: Vec<i64>,
    live_folder: PathBuf,
    /// What agents are streaming: each file's stamp and session.
    live: HashMap<PathBuf, (Stamp, SessionId)>,
}

impl Watcher {
    pub fn new(workspace: Arc<Workspace>) -> Self {
        let (marks, live_folder) = (Marks::of(&workspace).unwrap_or_default(), live::start_following(&workspace));
        Self { workspace, marks, waiting: Vec::new(), live_folder, live: HashMap::new() }
    }

    pub fn look(&mut self, publish: &dyn Fn(&str, Value)) {
        let Some(now) = Marks::of(&self.workspace) else { return };
        let before = std::mem::replace(&mut self.marks, now);
        let mut sessions = self.streaming_sessions();
        if now.messages != before.messages {
            sessions.extend(conversations::sessions_after(&self.workspace, before.messages).unwrap_or_default());
        }
        sessions.iter().for_each(|session| publish("session", json!({"session": session})));
        if now.results != before.results {
            for (id, result) in results::after(&self.workspace, before.results, RESULTS_AT_ONCE).unwrap_or_default() {
                self.marks.results = self.marks.results.max(id);
                publish("result", json!({"result": result}));
            }
        }
        let waiting = approvals::waiting(&self.workspace).unwrap_or_default();
        let waiting: Vec<_> = waiting.iter().map(|approval| approval.id).collect();
        if now.approvals != before.approvals || waiting != self.waiting {
            publish("approvals", json!({"waiting": waiting}));
            self.waiting = waiting;
        }
        let records = [
            ("changes", now.changes != before.changes),
            ("comments", now.comments != before.comments),
            ("intents", now.intents != before.intents),
            ("memory", now.memory != before.memory),
        ];
        records.iter().filter(|(_, has_changed)| *has_changed).for_each(|(name, _)| publish(name, json!({})));
    }

    /// Those that have said more, begun or ended since the last look.
    fn streaming_sessions(&mut self) -> BTreeSet<SessionId> {
        let files = fs::read_dir(&self.live_folder);
        if files.is_err() {
            // Another hub removed it on its way out.
            live::start_following(&self.workspace);
        }
        let (mut before, mut moved) = (std::mem::take(&mut self.live), BTreeSet::new());
        for path in files.into_iter().flatten().flatten().map(|file| file.path()) {
            let stamp = stamp_of(&path);
            let (earlier, session) = before.remove(&path).unzip();
            let Some(session) = session.or_else(|| live::session_of_file(&path)) else { continue };
            moved.extend((earlier != Some(stamp)).then(|| session.clone()));
            self.live.insert(path, (stamp, session));
        }
        moved.extend(before.into_values().map(|(_, session)| session));
        moved
    }
}
