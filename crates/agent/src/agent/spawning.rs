//! The model's side of `spawn_agent`: the child gets its parent's model and limits, and its costs count as its parent's.

use std::sync::Arc;

use bailiwick_engine::fleet::presence;
use bailiwick_engine::session::role;
use bailiwick_engine::session::spawner::{self, Child, Job, Report};
use bailiwick_engine::{Session, subject};
use bailiwick_text as text;

use super::Agent;
use crate::budget::{self, Spending};
use crate::conversation::Setup;
use crate::ending::Ending;
use crate::event::{Event, Listener};
use crate::options::Options;

/// Lets a session that has no agent of its own spawn some, with the model that `options`, its conversation
/// or the settings name.
pub fn allow_spawning(session: &Session, options: &Options) {
    let earlier_limit = || budget::stored_limit(session.workspace(), session.conversation_id()).ok().flatten();
    let options = Options { max_cost: options.max_cost.or_else(earlier_limit), ..options.clone() };
    presence::set_usual_flags(session, (options.model.clone(), options.base_url.clone(), options.max_cost));
    let spending = Spending::new(options.max_cost.or(session.workspace().config().max_cost), None);
    allow(session, options, spending, Arc::new(|_| {}));
}

pub(super) fn allow(session: &Session, options: Options, spending: Arc<Spending>, parent: Listener) {
    let options = Options { agent: None, parent: Some(spending), ..options };
    let spawn = move |Child { session, progress }| {
        let parent = Arc::clone(&parent);
        let listener: Listener = Arc::new(move |event| match event {
            Event::Call { cmd, args } => progress(&text::one_line(&format!("{cmd} {}", subject(args)), 200)),
            Event::Notice { text } => progress(&text::one_line(text, 200)),
            Event::Usage { .. } => parent(event),
            _ => {}
        });
        let options = with_parents_model(&options, &session).unwrap_or_else(|| options.clone());
        let mut agent = Agent::open(session, &options, listener, || Ok(())).map_err(|error| error.to_string())?;
        let job: Job = Box::new(move |task| report_on(&mut agent, task));
        Ok(job)
    };
    spawner::set(session, Arc::new(spawn));
}

fn with_parents_model(options: &Options, child: &Session) -> Option<Options> {
    let parent = role::of(child).ok()??.parent.as_ref().filter(|_| options.model.is_none())?;
    let Setup { model, base_url, .. } = Setup::of(child.workspace(), parent).ok()??;
    Some(Options { model: Some(model), base_url, ..options.clone() })
}

fn report_on(agent: &mut Agent, task: &str) -> Report {
    let failure = match agent.work(Some(task)) {
        Ok(Ending::Done) => None,
        Ok(Ending::Interrupted) => Some("The person interrupted it.".to_owned()),
        Ok(Ending::Stopped(_, message)) => Some(message),
        Err(error) => Some(error.to_string()),
    };
    let caveat = agent.core.budget.unapplied_limit().map(|caveat| format!("\n[{caveat}]")).unwrap_or_default();
    Report { words: format!("{}{caveat}", agent.core.last_words()), failure, spent: serde_json::json!(agent.spent()) }
}
