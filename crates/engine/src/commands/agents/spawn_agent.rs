//! Handing a task to another agent. The engine makes its session and sets its limits; a [`Spawner`] brings the model.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::base::outcome::CommandResult;
use crate::commands::prelude::*;
use crate::features;
use crate::features::library::persona;
use crate::session::handshake::{self, Assignment, Binding};
use crate::session::role::{self, Role};
use crate::session::spawner::{self, Child, Report};
use crate::session::{Caller, Event, Frontend, Session, results, running};
use crate::workspace::intents;

pub const SPAWN_AGENT: Command = Command::new::<Spawn>(tools::SPAWN_AGENT, "Spawn an agent", Kind::Launch)
    .tool("Delegate to an agent under your intent. It knows only the task.")
    .unrepeatable();

const MAX_TASK_BYTES: usize = 128 << 10;
/// Of the agents that the person has spawned in one checkout.
const MAX_AT_ONCE: usize = 32;
const NAMED_FILES: usize = 30;

#[derive(Deserialize, JsonSchema)]
struct Spawn {
    #[schemars(extend("format" = "persona"))]
    agent: String,
    #[schemars(extend("format" = "prose"))]
    task: String,
    /// Globs that narrow what it may change
    #[schemars(extend("format" = "globs"))]
    scope: Option<Vec<String>>,
}

impl Action for Spawn {
    fn only_reads(&self, session: &Session) -> bool {
        persona::find(session.workspace(), &self.agent).is_ok_and(|persona| persona.into_role().is_read_only())
    }

    fn run(&self, call: &Call) -> Outcome {
        if self.task.trim().is_empty() || self.task.len() > MAX_TASK_BYTES {
            let what = format!("A task holds 1 byte to {} KiB.", MAX_TASK_BYTES >> 10);
            return Err(Refusal::error(what, "Say what to do, and name files instead of quoting them."));
        }
        let role = self.role(call)?;
        let unable = || Refusal::error("No agent can be spawned from here.", "Use `bailiwick run --agent NAME`.");
        let spawner = spawner::of(call.session).ok_or_else(unable)?;
        let is_awaited = call.caller != Caller::Person;
        let seat = if is_awaited { None } else { Some(free_seat(call)?) };

        let (name, parent) = (role.agent.clone(), Arc::clone(call.session));
        let session = child_session(call, is_awaited)?;
        role::take(&session, role)?;
        self.hand_over_intent(call, &session)?;
        let (label, shows) = (name.clone(), Arc::clone(&parent));
        let progress = move |step: &str| is_awaited.then(|| shows.emit(Event::Output(&format!("{label}: {step}\n"))));
        let child = Child { session: Arc::clone(&session), progress: Box::new(move |step| _ = progress(step)) };
        let job = spawner(child).map_err(|why| Refusal::plain(Code::ToolError, why).without_lesson())?;
        if is_awaited {
            return conclude(&session, &name, job(&self.task), parent.output_budget());
        }
        let next = call.advise(format!("`/agents {0}` shows it, and `/agent_stop {0}` ends it.", session.id()));
        let started = format!("{name} is at work in session {}. {next}", session.id());
        let data = json!({"agent": name, "session": session.id(), "quiet": true});
        let (task, args) = (self.task.clone(), call.args.clone());
        let work = move || {
            let (_seat, started) = (seat, Instant::now());
            let outcome = conclude(&session, &name, job(&task), parent.output_budget());
            announce(&parent, &name, args, outcome, started.elapsed());
        };
        let unstarted = |cause| Refusal::error(format!("The agent could not start: {cause}."), "Stop another first.");
        std::thread::Builder::new().spawn(work).map_err(unstarted)?;
        Ok(Output::new(started).with_data(data))
    }
}

impl Spawn {
    fn scope(&self) -> Option<&[String]> {
        self.scope.as_deref().filter(|scope| !scope.is_empty())
    }

    fn role(&self, call: &Call) -> Result<Role, Refusal> {
        let mut role = persona::find(call.workspace, &self.agent)?.into_role();
        role.parent = Some(call.session.conversation_id().to_owned());
        // Where the person has no intent to lend, the agent gets its own, as under `run`.
        role.is_delegate = call.caller != Caller::Person || handshake::open_intent(call.session)?.is_some();
        if let Some(scope) = self.scope() {
            let scope = intents::scope(&intents::without_root(call.workspace, scope))?;
            role.bounds.extend(role.is_delegate.then(|| scope.patterns().to_vec()));
        }
        if call.caller != Caller::Person {
            role.depth = 1;
            role::of(call.session)?.into_iter().for_each(|parent| role.inherit(parent));
        }
        Ok(role)
    }

    fn hand_over_intent(&self, call: &Call, child: &Session) -> Result<(), Refusal> {
        if role::of(child)?.is_some_and(|role| role.is_delegate) {
            let intent = handshake::open_intent(call.session)?.filter(|_| !handshake::is_planning(call.session));
            return handshake::bind(child, intent.map(|intent| intent.id).as_ref(), Binding::Pinned);
        }
        let assign =
            |scope| handshake::assign(child, Assignment::Scope { name: &self.task, scope, checks: &[] }).map(drop);
        self.scope().map_or(Ok(()), assign)
    }
}

/// A new session whose questions are answered as this one's are. An awaited one is interrupted with it too.
fn child_session(call: &Call, is_awaited: bool) -> Result<Arc<Session>, Refusal> {
    let (parent, frontend) = (Arc::clone(call.session), &call.session.frontend);
    let listener = Box::new(move |event: Event| match event {
        Event::Asking(_) | Event::Answered(_) | Event::Notice(_) if is_awaited => parent.emit(event),
        _ => {}
    });
    let interrupt = if is_awaited { Arc::clone(&frontend.interrupt) } else { Arc::default() };
    let own = Frontend { answering: frontend.answering, interrupt, listener };
    Session::open(call.session.shared_workspace(), None, own)
}

fn free_seat(call: &Call) -> Result<bailiwick_store::Lock, Refusal> {
    let mut seats =
        (0..MAX_AT_ONCE).filter_map(|seat| call.workspace.store.try_lock(&format!("spawned {seat}")).transpose());
    let full = || Refusal::error(format!("{MAX_AT_ONCE} spawned agents are at work."), "Wait, or use /agent_stop.");
    Ok(seats.next().ok_or_else(full)??)
}

fn conclude(session: &Session, name: &str, report: Report, bytes: usize) -> Outcome {
    features::end_jobs(session);
    let changed = running::changed_with_descendants(session.workspace(), session.id())?;
    let files = if changed.is_empty() { "no file".to_owned() } else { text::some_of(&changed, NAMED_FILES, ", ") };
    let words = text::without_tags(&text::clip_middle(&report.words, bytes));
    let text = format!("{words}\n[{name}, in session {}, changed {files}.]", session.id());
    let data = json!({"agent": name, "session": session.id(), "changed": changed, "spent": report.spent});
    let Some(why) = report.failure else { return Ok(Output::new(text.trim_start()).with_data(data)) };
    let failure = Refusal::plain(Code::ToolError, format!("{name} stopped early. {why}")).showing(text.trim_start());
    // Its own failures have left their lessons.
    Err(failure.with_data(data).without_lesson())
}

/// The call that started it has long been answered, so its end is posted: to every agent, and to the person.
fn announce(parent: &Session, name: &str, args: Value, outcome: Outcome, took: Duration) {
    let mut result = CommandResult::of(SPAWN_AGENT.id, args, outcome);
    let text = parent.workspace().redactor().redact(result.text());
    result.output.iter_mut().chain(&mut result.error).for_each(|own| own.clone_from(&text));
    result.data.get_or_insert_default()["news"] = text.as_str().into();
    result.execution_time = took.as_millis() as u64;
    let unposted = results::post(parent.workspace(), &result).err().map(|refusal| format!("\n{refusal}"));
    parent.emit(Event::Notice(&format!("{name} has ended.\n{text}{}", unposted.unwrap_or_default())));
}
