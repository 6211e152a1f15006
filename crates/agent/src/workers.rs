//! The agent in a worker's checkout. It is the ordinary one, and only its ending has to travel.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, RecvTimeoutError};

use bailiwick_engine::fleet::workers::{Order, Report};
use bailiwick_engine::fleet::{State, presence};
use bailiwick_engine::session::role;
use bailiwick_engine::{Inbox, Intent, PrivateCheckout, Session, driver_lock, features};
use bailiwick_text as text;
use serde::Deserialize;
use serde_json::json;

use crate::agent::Agent;
use crate::at_work::POLL;
use crate::conversation::Setup;
use crate::ending::{Ending, StopReason};
use crate::error::{Error, Result, catch_panic};
use crate::event::Listener;
use crate::options::{Options, choose};
use crate::persona;

/// With the model and address that an agent in `session` would get here.
pub fn order(session: &Session, options: &Options, task: Option<&str>) -> Result<Order> {
    let stored = Setup::of(session.workspace(), session.id())?;
    let mut choice = choose(options, stored.as_ref(), session.workspace().config());
    if let Some(role) = role::of(session)?.filter(|_| stored.is_none() && options.model.is_none()) {
        choice = persona::choose_model(session, role, choice, &mut Vec::new());
    }
    Ok(Order { task: task.map(str::to_owned), model: choice.model, base_url: choice.base_url })
}

/// Works on the order to its end. An error becomes the report, since what was done until then still counts.
pub fn work(private: &PrivateCheckout, session: &Arc<Session>, options: &Options, listener: Listener) -> Report {
    let mut answer = None;
    let ending = catch_panic(|| converse(private, session, options, listener, &mut answer)).and_then(|ending| ending);
    features::end_jobs(session);
    let (reason, message) = match ending {
        Ok(Ending::Done) => (StopReason::Done, String::new()),
        Ok(Ending::Interrupted) => (StopReason::Interrupted, String::new()),
        Ok(Ending::Stopped(reason, message)) => (reason, message),
        Err(error) => (StopReason::Error, error.to_string()),
    };
    Report { reason: json!(reason).as_str().unwrap_or_default().to_owned(), message, answer }
}

/// Does `work`, while `session` stands on the checkout's board for the agent of `private`, and passes on words and stops.
pub(crate) fn standing_in<T>(
    session: &Session,
    private: &Session,
    order: &Order,
    work: impl FnOnce() -> T,
) -> Result<T> {
    let lock = session.workspace().store().try_lock(&driver_lock(session.id()))?;
    let _only_driver = lock.ok_or_else(|| Error::InUse(session.id().to_owned()))?;
    presence::join(session, order.model.as_deref().unwrap_or_default(), order.base_url.as_deref(), None)?;
    let mut shown = (State::Working, "starting".to_owned());
    presence::show_step(session, shown.0, &shown.1);
    let mut relay = || -> Result<()> {
        let is_stopped = session.is_interrupted() || presence::is_asked_to_stop(session);
        private.interrupt().fetch_or(is_stopped, Ordering::Relaxed);
        let step = presence::step_of(private.workspace(), private.id())?;
        if let Some(step) = step.filter(|step| step.0 != State::Idle && *step != shown) {
            presence::show_step(session, step.0, &step.1);
            shown = step;
        }
        pass_mail(session, private)
    };
    relay()?;
    let done = std::thread::scope(|scope| {
        let (_working, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            while ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
                // A board that lags is no reason to stop an agent.
                let _ = relay();
            }
        });
        work()
    });
    presence::leave(session);
    // What came too late is kept for the conversation.
    pass_mail(private, session).map(|()| done)
}

fn pass_mail(from: &Session, to: &Session) -> Result<()> {
    while let Some((id, mail)) = Inbox::of(from).oldest()? {
        Inbox::of(to).put(&mail)?;
        Inbox::of(from).remove(id)?;
    }
    Ok(())
}

pub fn ending(report: &Report) -> Ending {
    match StopReason::deserialize(json!(report.reason)).unwrap_or(StopReason::Error) {
        StopReason::Done => Ending::Done,
        StopReason::Interrupted => Ending::Interrupted,
        reason => reason.because(&report.message),
    }
}

/// What an agent is told that has only an intent to go by.
pub(crate) fn task_for(intent: &Intent) -> String {
    format!("Carry out {}: {}", text::inert(&intent.id, 200), text::inert(&intent.name, 2000))
}

fn converse(
    private: &PrivateCheckout,
    session: &Arc<Session>,
    options: &Options,
    listener: Listener,
    answer: &mut Option<String>,
) -> Result<Ending> {
    let (order, root) = (private.order(), private.workspace().root());
    let mut options = Options { dir: root.join(&options.dir), ..options.clone() };
    if !options.dir.starts_with(root) {
        options.dir = root.to_owned();
    }
    if options.model.is_none() {
        (options.model, options.base_url) = (order.model.clone(), options.base_url.or_else(|| order.base_url.clone()));
    }
    let mut agent = Agent::open(Arc::clone(session), &options, listener, || Ok(()))?;
    private.left_out().iter().try_for_each(|path| agent.core.refusals.note_lost_change(session, path))?;
    let usual = agent.core.conversation.messages().is_empty().then(|| task_for(private.intent()));
    let ending = agent.work(order.task.as_deref().or(usual.as_deref()))?;
    *answer = crate::answer::of(&agent).map(str::to_owned);
    Ok(ending)
}
