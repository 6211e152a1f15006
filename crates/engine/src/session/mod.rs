//! One agent's work in a workspace. What must outlive the process is in the store, under the session's id.

pub(crate) mod advice;
pub mod approvals;
pub mod attached;
pub mod choices;
pub mod claims;
pub mod conversations;
pub(crate) mod grant;
pub mod handshake;
pub(crate) mod held;
pub mod inbox;
pub mod live;
pub(crate) mod outside_scope;
pub(crate) mod own_edits;
pub mod remote_jobs;
pub mod requests;
pub mod results;
pub mod revisions;
pub mod role;
pub mod running;
pub mod searcher;
pub(crate) mod seen;
pub mod sessions;
pub mod spawner;
pub(crate) mod used_ids;
pub(crate) mod workers;

use std::any::Any;
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use bailiwick_ids::SessionId;
use bailiwick_intent::Intent;
use bailiwick_ledger::Author;
use bailiwick_text as text;

use self::approvals::{Answering, Approval};
use self::live::Part;
use self::spawner::Spawner;
use crate::base::locked;
use crate::base::outcome::Refusal;
use crate::workspace::Workspace;

const MAX_NAME_BYTES: usize = 200;
const DEFAULT_OUTPUT_BUDGET: usize = 40_000;

/// What happens during a call, for a front end to show.
#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// A running command's output, redacted but not yet made safe for a terminal.
    Output(&'a str),
    /// The raw output of the person's own `shell` command.
    Terminal(&'a [u8]),
    /// The call waits for this approval, which any process may answer.
    Asking(&'a Approval),
    /// The wait is over.
    Answered(&'a Approval),
    Notice(&'a str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Caller {
    /// The session's own model, which reads the result in its conversation.
    Model,
    /// An agent from outside, as through `bailiwick do`: governed like the model.
    Script,
    Person,
}

/// The front end's side of a session.
pub struct Frontend {
    pub answering: Answering,
    /// Raised to end the current call early.
    pub interrupt: Arc<AtomicBool>,
    pub listener: Box<dyn Fn(Event) + Send + Sync>,
}

impl Default for Frontend {
    /// Nobody is asked, and nobody listens.
    fn default() -> Self {
        Self { answering: Answering::default(), interrupt: Arc::default(), listener: Box::new(|_| {}) }
    }
}

pub struct Session {
    workspace: Arc<Workspace>,
    id: SessionId,
    /// The session whose intent this one shares: itself, unless it is a companion.
    conversation_id: SessionId,
    /// Nobody named it, so no later call can come back to it.
    pub(crate) is_anonymous: bool,
    pub(crate) frontend: Arc<Frontend>,
    features: Arc<FeatureState>,
    is_external: AtomicBool,
    spawner: Mutex<Option<Spawner>>,
    is_remote: AtomicBool,
    is_on_screen: AtomicBool,
    /// The model at work, and the turn that it is answering.
    driver: Mutex<Option<(String, Option<i64>)>>,
    output_budget: AtomicUsize,
}

/// A list with one value of each type, which only grows. So a value can be lent out without a lock.
#[derive(Default)]
struct FeatureState(OnceLock<(Box<dyn Any + Send + Sync>, Box<Self>)>);

impl FeatureState {
    fn get<T: Any + Default + Send + Sync>(&self) -> &T {
        let (first, rest) = self.0.get_or_init(|| (Box::new(T::default()), Box::default()));
        first.downcast_ref().unwrap_or_else(|| rest.get())
    }
}

impl Session {
    /// The session called `name`, made on first use; without a name, a new one.
    pub fn open(workspace: &Arc<Workspace>, name: Option<&str>, frontend: Frontend) -> Result<Arc<Session>, Refusal> {
        if name.is_some_and(|name| name.is_empty() || name.len() > MAX_NAME_BYTES || name.contains(char::is_control)) {
            let what = format!("\"{}\" cannot name a session.", text::one_line(name.unwrap_or_default(), 80));
            return Err(Refusal::error(what, format!("Use 1 to {MAX_NAME_BYTES} bytes, with no control characters.")));
        }
        let id = name.map_or_else(Session::unused_id, SessionId::from);
        Ok(Arc::new(Session { is_anonymous: name.is_none(), ..Self::new(workspace, id, frontend.into())? }))
    }

    /// The same session in the same checkout, opened anew. What it keeps in memory, such as its jobs, goes on.
    pub fn moved_to(&self, workspace: &Arc<Workspace>) -> Result<Arc<Self>, Refusal> {
        let moved = Self::new(workspace, self.id.clone(), Arc::clone(&self.frontend))?;
        Ok(Arc::new(Self { is_anonymous: self.is_anonymous, features: Arc::clone(&self.features), ..moved }))
    }

    fn new(workspace: &Arc<Workspace>, id: SessionId, frontend: Arc<Frontend>) -> Result<Session, Refusal> {
        sessions::add(workspace, &id, results::newest_id(workspace)?)?;
        Ok(Session {
            workspace: Arc::clone(workspace),
            conversation_id: id.clone(),
            id,
            is_anonymous: false,
            frontend,
            features: Arc::default(),
            is_external: AtomicBool::new(false),
            spawner: Mutex::default(),
            is_remote: AtomicBool::new(false),
            is_on_screen: AtomicBool::new(false),
            driver: Mutex::new(None),
            output_budget: AtomicUsize::new(DEFAULT_OUTPUT_BUDGET),
        })
    }

    pub fn unused_id() -> SessionId {
        format!("{:012x}", RandomState::new().hash_one(()) >> 16).into()
    }

    pub fn id(&self) -> &SessionId {
        &self.id
    }

    pub fn conversation_id(&self) -> &SessionId {
        &self.conversation_id
    }

    /// A session for the person's calls beside this one. It shares the intent, but has its own interrupt, and what it
    /// reads does not count as seen by the agent.
    pub fn companion(&self, frontend: Frontend) -> Result<Arc<Self>, Refusal> {
        let own = Self::new(&self.workspace, self.companion_id(), frontend.into())?;
        Ok(Arc::new(Self { conversation_id: self.id.clone(), spawner: Mutex::new(spawner::of(self)), ..own }))
    }

    pub fn companion_id(&self) -> SessionId {
        format!("{}+person", self.id).into()
    }

    pub fn shared_workspace(&self) -> &Arc<Workspace> {
        &self.workspace
    }

    pub fn workspace(&self) -> &Workspace {
        &self.workspace
    }

    /// What a feature keeps in memory for this session, such as its jobs. It is made on first use.
    pub(crate) fn state<T: Any + Default + Send + Sync>(&self) -> &T {
        self.features.get()
    }

    /// It is an external agent's. That agent has the terminal, so questions wait only while a front end is open to show
    /// them. Otherwise the agent would hang without a word.
    pub fn set_external(&self) {
        self.is_external.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_external(&self) -> bool {
        self.is_external.load(Ordering::Relaxed)
    }

    pub fn interrupt(&self) -> &AtomicBool {
        &self.frontend.interrupt
    }

    /// For other sessions that are to stop with this one.
    pub fn shared_interrupt(&self) -> Arc<AtomicBool> {
        Arc::clone(&self.frontend.interrupt)
    }

    pub fn is_interrupted(&self) -> bool {
        self.frontend.interrupt.load(Ordering::Relaxed)
    }

    /// Its calls are picked on a screen, where one key can hit the wrong row, so even the person's risky ones ask first.
    pub fn set_on_screen(&self) {
        self.is_on_screen.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_on_screen(&self) -> bool {
        self.is_on_screen.load(Ordering::Relaxed)
    }

    /// Its screen is across a network, so whatever reaches another host or server is confirmed too.
    pub fn set_remote(&self) {
        self.set_on_screen();
        self.is_remote.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_remote(&self) -> bool {
        self.is_remote.load(Ordering::Relaxed)
    }

    /// Names the model and the turn that the following changes are recorded under.
    pub fn set_driver(&self, model: &str, turn: i64) {
        *locked(&self.driver) = Some((model.to_owned(), Some(turn)));
    }

    /// The same for another maker's agent, whose turns are not known here.
    pub fn set_model(&self, model: &str) {
        *locked(&self.driver) = Some((model.to_owned(), None));
    }

    /// Lowers the number of bytes that one result may hold, for a model with little room.
    pub fn limit_output(&self, bytes: usize) {
        self.output_budget.store(bytes.clamp(1000, DEFAULT_OUTPUT_BUDGET), Ordering::Relaxed);
    }

    pub(crate) fn output_budget(&self) -> usize {
        self.output_budget.load(Ordering::Relaxed)
    }

    /// Who the ledger credits with a change that `command` makes under `intent`.
    pub(crate) fn author(&self, intent: Option<&Intent>, command: &str) -> Author {
        let (model, turn) = locked(&self.driver).clone().unzip();
        let intent = intent.map(|intent| intent.id.clone());
        Author {
            intent,
            session: self.id.clone(),
            turn: turn.flatten(),
            model,
            command: command.to_owned(),
            unconfirmed: false,
        }
    }

    pub(crate) fn emit(&self, event: Event) {
        if held::hold(self, event) {
            return;
        }
        if let Event::Output(text) = event {
            live::show(self, Part::Output, text);
        }
        (self.frontend.listener)(event);
    }
}

fn stored_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

fn parsed<T: serde::de::DeserializeOwned>(json: String) -> rusqlite::Result<T> {
    serde_json::from_str(&json).map_err(|cause| rusqlite::types::FromSqlError::Other(cause.into()).into())
}
