//! What all requests share: the workspaces that were entered, the event ring and the running calls.

use std::net::{IpAddr, SocketAddr};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use bailiwick_agent::{Listener, Options};
use bailiwick_engine::features::schedules;
use bailiwick_engine::{Refusal, Workspace, locked, open_workspace};
use bailiwick_text as text;

use crate::access::Access;
use crate::calls::Calls;
use crate::chat::Chats;
use crate::events::Events;
use crate::indexes::Indexes;
use crate::problem::{Answer, Problem};
use crate::workspace::OpenWorkspace;

const TICK: Duration = Duration::from_millis(50);
const IDLE_TICK: Duration = Duration::from_millis(250);
const SCHEDULE_TICK: Duration = Duration::from_secs(1);
/// How long interrupted work gets to store what it has.
const LAST_WORDS: Duration = Duration::from_secs(5);
const APPROVALS_IN_A_WORKSPACE: i64 = 1_000_000_000;

pub struct Settings {
    pub host: IpAddr,
    /// Without one, the usual port, or any if that is taken.
    pub port: Option<u16>,
    /// Further names under which the hub is reached, as through a proxy.
    pub other_hosts: Vec<String>,
    /// For the agents of the page's chats.
    pub options: Options,
    /// Hears what belongs in the hub's log: posted failures and scheduled runs.
    pub report: fn(&str),
    /// Ends the hub when it is raised.
    pub stop: Arc<AtomicBool>,
}

pub struct Hub {
    pub access: Access,
    pub events: Arc<Events>,
    pub calls: Calls,
    pub chats: Chats,
    pub indexes: Indexes,
    pub settings: Settings,
    home: Arc<OpenWorkspace>,
    others: Mutex<Vec<Arc<OpenWorkspace>>>,
}

impl Hub {
    pub fn start(workspace: Arc<Workspace>, address: SocketAddr, settings: Settings) -> Result<Arc<Self>, Refusal> {
        let access = Access::new(address, settings.other_hosts.clone());
        let events = Arc::new(Events::new());
        let home = OpenWorkspace::enter(workspace, &settings.options, &events, 0)?;
        let (calls, chats, indexes, others) = Default::default();
        let hub = Arc::new(Self { access, events, calls, chats, indexes, settings, home, others });
        let own = Arc::clone(&hub);
        thread::spawn(move || own.keep_watch());
        Ok(hub)
    }

    /// The workspace called `id`, which is its root. Only checkouts that bailiwick has run in can be named.
    pub fn workspace(&self, id: Option<&str>) -> Answer<Arc<OpenWorkspace>> {
        let Some(id) = id.filter(|id| !id.is_empty() && *id != self.home.id) else { return Ok(Arc::clone(&self.home)) };
        let (root, home) = (Path::new(id.strip_prefix("workspace:").unwrap_or(id)), self.home.current());
        let mut others = locked(&self.others);
        if let Some(workspace) = others.iter().chain([&self.home]).find(|workspace| Path::new(&workspace.id) == root) {
            return Ok(Arc::clone(workspace));
        }
        if !home.known_checkouts()?.iter().any(|known| known == root) {
            let id = text::one_line(id, 200);
            return Err(Problem::not_found(format!(
                "There is no workspace \"{id}\". Give the root of a checkout that bailiwick has run in, or none."
            )));
        }
        let approval_base = (others.len() as i64 + 1) * APPROVALS_IN_A_WORKSPACE;
        let opened = open_workspace(root, home.dirs().clone())?;
        let workspace = OpenWorkspace::enter(opened, &self.settings.options, &self.events, approval_base)?;
        others.push(Arc::clone(&workspace));
        Ok(workspace)
    }

    /// The workspace that an approval's id names, or else `named`, and the approval's own id there.
    pub fn workspace_of_approval(&self, id: i64, named: &Arc<OpenWorkspace>) -> Option<(Arc<OpenWorkspace>, i64)> {
        let own_id = id % APPROVALS_IN_A_WORKSPACE;
        if own_id == id {
            return Some((Arc::clone(named), id));
        }
        Some((self.workspaces().into_iter().find(|workspace| workspace.approval_base == id - own_id)?, own_id))
    }

    /// Interrupts all that the hub started, and waits a little for it to end.
    pub fn wind_down(&self) {
        self.settings.stop.store(true, Ordering::Relaxed);
        let (workspaces, since) = (self.workspaces(), Instant::now());
        self.calls.interrupt_all();
        self.chats.all().iter().for_each(|chat| chat.interrupt());
        let runs_schedules = || workspaces.iter().any(|workspace| Arc::strong_count(&workspace.schedule_runs) > 1);
        let has_work = || self.chats.all().iter().any(|chat| chat.is_working());
        while (!self.calls.is_empty() || runs_schedules() || has_work()) && since.elapsed() < LAST_WORDS {
            thread::sleep(Duration::from_millis(10));
        }
        self.chats.all().iter().for_each(|chat| chat.end_jobs());
        workspaces.iter().for_each(|workspace| workspace.leave());
    }

    fn workspaces(&self) -> Vec<Arc<OpenWorkspace>> {
        [Arc::clone(&self.home)].into_iter().chain(locked(&self.others).iter().cloned()).collect()
    }

    fn keep_watch(self: Arc<Self>) {
        let mut next_round = Instant::now();
        while !self.settings.stop.load(Ordering::Relaxed) {
            let (has_readers, is_round) = (self.events.has_readers(), Instant::now() >= next_round);
            if has_readers {
                self.workspaces().iter().for_each(|workspace| workspace.look_for_news());
            }
            if is_round {
                next_round = Instant::now() + SCHEDULE_TICK;
                self.calls.expire();
                self.workspaces().into_iter().for_each(|workspace| self.start_due(workspace));
            }
            thread::sleep(if has_readers { TICK } else { IDLE_TICK });
        }
    }

    /// Schedules run in the hub's own workspace, and in every other that a request has named.
    /// Each round has a thread of its own, so that a long run delays no other schedule.
    fn start_due(self: &Arc<Self>, workspace: Arc<OpenWorkspace>) {
        let current = workspace.current();
        if schedules::due(&current).unwrap_or_default().is_empty() {
            return;
        }
        let (hub, running) = (Arc::clone(self), Arc::clone(&workspace.schedule_runs));
        thread::spawn(move || {
            let silent: Listener = Arc::new(|_| {});
            for run in bailiwick_agent::run_due(&current, &hub.settings.stop, &silent).into_iter().flatten() {
                let line = run.map(|run| format!("Schedule {} {}", run.schedule, run.summary()));
                (hub.settings.report)(&line.unwrap_or_else(|error| error.to_string()));
                workspace.publish("schedules", serde_json::json!({}));
            }
            drop(running);
        });
    }
}
