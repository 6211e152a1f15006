//! One workspace as the hub holds it: its settings as they are now, and its watcher.

use std::sync::{Arc, Mutex};

use bailiwick_agent::Options;
use bailiwick_engine::session::live;
use bailiwick_engine::workspace::approval_wakeup;
use bailiwick_engine::{ApprovalWakeup, Frontend, Refusal, Session, SessionId, Workspace, locked, open_workspace};
use serde_json::Value;

use crate::events::Events;
use crate::watcher::{Stamp, Watcher, stamp_of};

/// The session of the person's calls that belong to no conversation.
pub const HUB_SESSION: &str = "hub";

pub struct OpenWorkspace {
    /// The workspace's root.
    pub id: String,
    /// Each workspace counts its approvals from 1. With this added, an id names the workspace as well.
    pub approval_base: i64,
    /// The hub's flags, for an agent in this workspace.
    pub options: Options,
    /// Each thread that runs schedules holds a copy.
    pub schedule_runs: Arc<()>,
    viewer: Mutex<([Stamp; 2], Arc<Session>)>,
    watcher: Mutex<Watcher>,
    events: Arc<Events>,
    /// While it is there, other processes know that somebody may answer their questions.
    wakeup: Mutex<Option<ApprovalWakeup>>,
}

impl OpenWorkspace {
    pub fn enter(
        workspace: Arc<Workspace>,
        usual: &Options,
        events: &Arc<Events>,
        approval_base: i64,
    ) -> Result<Arc<Self>, Refusal> {
        let dir = if usual.dir.starts_with(workspace.root()) { &usual.dir } else { workspace.root() };
        Ok(Arc::new(Self {
            id: workspace.root().to_string_lossy().into_owned(),
            approval_base,
            options: Options { dir: dir.to_owned(), ..usual.clone() },
            schedule_runs: Arc::default(),
            viewer: Mutex::new((settings_stamps(&workspace), viewer(&workspace)?)),
            watcher: Mutex::new(Watcher::new(open_workspace(workspace.root(), workspace.dirs().clone())?)),
            events: Arc::clone(events),
            wakeup: Mutex::new(Some(approval_wakeup::listen(&workspace))),
        }))
    }

    /// A sessio&n for looking things up. Settings that became unreadable leave the last good ones in force.
    pub fn viewer(&self) -> Arc<Session> {
        let (stamps, session) = locked(&self.viewer).clone();
        if stamps == settings_stamps(session.workspace()) { session } else { self.reload().unwrap_or(session) }
    }

    pub fn current(&self) -> Arc<Workspace> {
        Arc::clone(self.viewer().shared_workspace())
    }

    /// Reads the settings again.
    pub fn reload(&self) -> Result<Arc<Session>, Refusal> {
        let mut held = locked(&self.viewer);
        let stamps = settings_stamps(held.1.workspace());
        *held = (stamps, viewer(&open_workspace(held.1.workspace().root(), held.1.workspace().dirs().clone())?)?);
        Ok(Arc::clone(&held.1))
    }

    /// A session for one call of the person's, beside `conversation` if there is one.
    pub fn person(&self, conversation: Option<&SessionId>, front: Frontend) -> Result<Arc<Session>, Refusal> {
        let session = match conversation {
            Some(id) => Session::open(&self.current(), Some(id), Frontend::default())?.companion(front)?,
            None => Session::open(&self.current(), Some(HUB_SESSION), front)?,
        };
        session.set_remote();
        Ok(session)
    }

    pub fn publish(&self, name: &str, data: Value) {
        self.events.publish(&self.id, name, data);
    }

    /// Turns what has changed since the last look into events.
    pub fn look_for_news(&self) {
        locked(&self.watcher).look(&|name, data| self.publish(name, data));
    }

    pub fn leave(&self) {
        locked(&self.wakeup).take();
        live::stop_following(&self.current());
    }
}

fn viewer(workspace: &Arc<Workspace>) -> Result<Arc<Session>, Refusal> {
    Session::open(workspace, Some(HUB_SESSION), Frontend::default())
}

fn settings_stamps(workspace: &Workspace) -> [Stamp; 2] {
    workspace.settings_paths().map(|path| stamp_of(&path))
}
