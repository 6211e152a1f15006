//! Drives the agent of one conversation for a front end that a person talks through: the terminal, the hub or an editor.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use bailiwick_engine::{Answering, Automatic, Frontend, Inbox, Refusal, Session, Workspace, features, locked};

use crate::agent::Agent;
use crate::error::{Result, catch_panic};
use crate::event::Listener;
use crate::options::Options;

/// The front end's side. Nothing here waits for the agent, except [`Runner::wait`].
pub struct Runner {
    pub session: Arc<Session>,
    pub inbox: Inbox,
    worker: Arc<Mutex<Worker>>,
    last_job: Mutex<Option<JoinHandle<()>>>,
}

/// What a job works with.
pub struct Worker {
    pub session: Arc<Session>,
    listener: Listener,
    /// The last that worked, or else the last that were tried.
    options: Options,
    agent: Option<Agent>,
}

impl Runner {
    /// Opens the conversation `name`, or a new one. No model is looked for until a job needs the agent.
    pub fn open(
        workspace: &Arc<Workspace>,
        name: Option<&str>,
        options: Options,
        interrupt: Arc<AtomicBool>,
        listener: Listener,
    ) -> std::result::Result<Self, Refusal> {
        let hears = Arc::clone(&listener);
        let session =
            Session::open(workspace, name, Frontend { interrupt, ..attended(move |event| hears(event.into())) })?;
        let worker = Arc::new(Mutex::new(Worker { session: Arc::clone(&session), listener, options, agent: None }));
        Ok(Self { inbox: Inbox::of(&session), session, worker, last_job: Mutex::default() })
    }

    /// Runs `job` after all earlier ones. Each has its own thread, so an idle conversation keeps none.
    pub fn submit(&self, job: impl FnOnce(&mut Worker) + Send + 'static) {
        let mut last_job = locked(&self.last_job);
        let (earlier, worker) = (last_job.take(), Arc::clone(&self.worker));
        *last_job = Some(thread::spawn(move || {
            drop(earlier.map(JoinHandle::join));
            job(&mut locked(&worker));
        }));
    }

    /// Has all later jobs work under the settings of `workspace`, which is the same checkout opened anew.
    pub fn move_to(&mut self, workspace: &Arc<Workspace>) -> std::result::Result<(), Refusal> {
        let session = self.session.moved_to(workspace)?;
        (self.inbox, self.session) = (Inbox::of(&session), Arc::clone(&session));
        self.submit(|worker| {
            worker.session = session;
            if worker.agent.take().is_some() {
                // The next job that needs the agent meets the same failure, and reports it.
                drop(worker.with_agent(|_| Ok(())));
            }
        });
        Ok(())
    }

    pub fn set_interrupt(&self, is_raised: bool) {
        self.session.interrupt().store(is_raised, Ordering::Relaxed);
    }

    /// After the earlier jobs, ends the session's background commands and frees the conversation.
    pub fn close(&self) {
        self.submit(|worker| {
            features::end_jobs(&worker.session);
            worker.release();
        });
    }

    /// Returns once all jobs so far have ended.
    pub fn wait(&self) {
        let last_job = locked(&self.last_job).take();
        drop(last_job.map(JoinHandle::join));
    }
}

impl Worker {
    pub fn is_connected(&self) -> bool {
        self.agent.is_some()
    }

    /// Opens the agent anew. With `try_it`, its model must also answer. After a failure an earlier model stays in use.
    pub fn connect(&mut self, options: Options, try_it: bool) -> Result<()> {
        let (was_connected, earlier) = (self.agent.take().is_some(), std::mem::replace(&mut self.options, options));
        self.with_agent(|agent| if try_it { agent.try_model() } else { Ok(()) }).inspect_err(|_| {
            self.release();
            if was_connected {
                self.options = earlier;
                drop(self.with_agent(|_| Ok(())));
            }
        })
    }

    /// Opens the agent if need be: a model that was missing may be there by now. After a crash it is loaded afresh.
    pub fn with_agent<T>(&mut self, work: impl FnOnce(&mut Agent) -> Result<T>) -> Result<T> {
        catch_panic(|| {
            let mut agent = self.agent.take().map_or_else(|| self.open_agent(), Ok)?;
            let outcome = work(&mut agent);
            agent.core.report_context();
            self.agent = Some(agent);
            outcome
        })?
    }

    /// Frees the conversation for another process, or for a rewind, until a job needs the agent again.
    pub fn release(&mut self) {
        self.agent = None;
    }

    fn open_agent(&self) -> Result<Agent> {
        let mut agent = Agent::open(Arc::clone(&self.session), &self.options, Arc::clone(&self.listener), || Ok(()))?;
        agent.core.is_chat = true;
        agent.core.report_context();
        Ok(agent)
    }
}

/// For a session whose person is there, so that every question waits for them.
pub fn attended(listener: impl Fn(bailiwick_engine::Event) + Send + Sync + 'static) -> Frontend {
    let answering = Answering { automatic: Automatic::Nothing, waits: true };
    Frontend { answering, interrupt: Arc::default(), listener: Box::new(listener) }
}
