//! Running the schedules that are due. Nobody is there, so every question gets a no.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bailiwick_engine::commands::{BUS, COMPLETE_INTENT};
use bailiwick_engine::features;
use bailiwick_engine::features::schedules::{self, Claim, Finish, Run, Work};
use bailiwick_engine::fleet::members;
use bailiwick_engine::session::handshake;
use bailiwick_engine::{Assignment, Caller, Frontend, Refusal, Session, Workspace};
use serde_json::json;

use crate::agent::Agent;
use crate::agent::spawning::allow_spawning;
use crate::at_work::passing_on;
use crate::ending::{Ending, StopReason};
use crate::error::Result;
use crate::event::Listener;
use crate::options::Options;

/// Runs each due schedule once, in turn, as the iterator is advanced. Any number of callers may do so at once: a run is
/// claimed only when its turn has come, so a slow one holds up no other caller. An error concerns one schedule alone.
pub fn run_due<'a>(
    workspace: &'a Arc<Workspace>,
    interrupt: &'a Arc<AtomicBool>,
    listener: &'a Listener,
) -> Result<impl Iterator<Item = Result<Run>> + 'a> {
    let run = move |id| {
        let Some(mut claim) = schedules::claim_run(workspace, id)? else { return Ok(None) };
        let (finish, message) = carry_out(workspace, &mut claim, interrupt, listener)
            .unwrap_or_else(|error| (Finish::Failed, error.to_string()));
        Ok(Some(claim.finish(finish, &message)?))
    };
    let due = schedules::due(workspace)?.into_iter().take_while(|_| !interrupt.load(Ordering::Relaxed));
    Ok(due.map(run).filter_map(Result::transpose))
}

fn carry_out(
    workspace: &Arc<Workspace>,
    claim: &mut Claim,
    interrupt: &Arc<AtomicBool>,
    listener: &Listener,
) -> Result<(Finish, String)> {
    let hears = Arc::clone(listener);
    // Nobody is there to ask.
    let front = Frontend { listener: Box::new(move |event| hears(event.into())), ..Frontend::default() };
    let session = Session::open(workspace, None, front)?;
    claim.runs_in(session.id())?;
    let work = &claim.work;
    let Work { model, base_url, max_cost, .. } = work.clone();
    let options = Options { model, base_url, max_cost, dir: workspace.root().to_owned(), ..Options::default() };
    allow_spawning(&session, &options);
    // The caller's interrupt reaches the run. A stop of the run must not reach the caller, which may be a hub.
    let is_stopped = || interrupt.load(Ordering::Relaxed);
    let ended = passing_on(is_stopped, session.interrupt(), || match &work.task {
        Some(task) => {
            let open = Agent::open(Arc::clone(&session), &options, Arc::clone(listener), || handshake(&session, work));
            run_task(open?, task)
        }
        None => run_command(&session, work),
    });
    features::end_jobs(&session);
    ended
}

fn run_task(mut agent: Agent, task: &str) -> Result<(Finish, String)> {
    let (finish, message) = match agent.work(Some(task))? {
        Ending::Done => (Finish::Done, agent.core.last_words().to_owned()),
        Ending::Interrupted => (Finish::Interrupted, String::new()),
        Ending::Stopped(StopReason::Rejected, _) if handshake::open_intent(&agent.core.session)?.is_none() => {
            let message = "It needed an approval, and nobody was there. Add it again with an intent or a scope.";
            (Finish::Failed, message.to_owned())
        }
        Ending::Stopped(_, message) => (Finish::Failed, message),
    };
    // Nobody sees its notices, so the run's record says it.
    Ok((finish, agent.core.budget.unapplied_limit().map(|caveat| format!("{message} {caveat}")).unwrap_or(message)))
}

fn run_command(session: &Arc<Session>, work: &Work) -> Result<(Finish, String)> {
    let command = work.command.as_deref().unwrap_or_default();
    let result = BUS.call_after(session, || handshake(session, work), Caller::Script, command, work.arguments()?);
    let finish = match result.success {
        true => Finish::Done,
        false if session.is_interrupted() => Finish::Interrupted,
        false => Finish::Failed,
    };
    let has_own_intent = work.intent.is_none() && work.scope.iter().flatten().next().is_some();
    // Left open, the intent that was made for this run would be a fleet's to carry out.
    if has_own_intent && let Ok(Some(own)) = handshake::open_intent(session) {
        match finish {
            Finish::Done => _ = BUS.call(session, Caller::Script, COMPLETE_INTENT.id, json!({"summary": work.title()})),
            _ => members::block(session.workspace(), &own.id, &format!("Its scheduled run failed: {}", result.text()))?,
        }
    }
    Ok((finish, result.text().to_owned()))
}

fn handshake(session: &Session, work: &Work) -> std::result::Result<(), Refusal> {
    let (scope, checks) = (work.scope.as_deref().unwrap_or_default(), work.checks.as_deref().unwrap_or_default());
    if let Some(id) = &work.intent {
        handshake::assign(session, Assignment::Intent(id))?;
    } else if !scope.is_empty() {
        handshake::assign(session, Assignment::Scope { name: &work.title(), scope, checks })?;
    }
    handshake::set_checks(session, checks)
}
