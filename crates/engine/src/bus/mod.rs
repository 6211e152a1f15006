//! The one road that every call takes: steps, handler, steps, result. It holds no rule of its own.

pub mod ahead;
pub(crate) mod hooks;
pub(crate) mod steps;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

use bailiwick_text as text;
use serde_json::Value;

use crate::base::outcome::{Code, CommandResult, Next, Outcome, Refusal};
use crate::call::{Action, Audience, Call, Command};
use crate::session::{Caller, Event, Session, advice, results};
use crate::workspace::secrets::Redactor;

/// The commands that can be called by their id. They are handed in from above, since they use the bus themselves.
pub struct Bus(pub(crate) &'static [&'static Command]);

impl Bus {
    /// Runs the command `id`. Whatever goes wrong, the answer is a result, and it is stored.
    pub fn call(&self, session: &Arc<Session>, caller: Caller, id: &str, args: Value) -> CommandResult {
        self.call_after(session, || Ok(()), caller, id, args)
    }

    /// As [`Bus::call`], with a first step whose refusal becomes the call's.
    pub fn call_after(
        &self,
        session: &Arc<Session>,
        prepare: impl FnOnce() -> Result<(), Refusal>,
        caller: Caller,
        id: &str,
        args: Value,
    ) -> CommandResult {
        answer(session, caller, id, self.find(id), args, |args| {
            prepare().and_then(|()| dispatch(session, caller, self.look_up(caller, id)?, args))
        })
    }

    /// What a look-up of the person's gives, for a view that keeps itself current. It passes the same checks as a call,
    /// but is not stored: a screen that refreshes is nothing that the person did.
    pub fn look(&self, session: &Arc<Session>, command: &Command, args: Value) -> Result<(String, Value), Refusal> {
        let output = contained(|| dispatch(session, Caller::Person, self.look_up(Caller::Person, command.id)?, &args))?;
        Ok((session.workspace().redactor().redact(&output.text), output.data.unwrap_or_default()))
    }

    pub(crate) fn find(&self, id: &str) -> Option<&'static Command> {
        self.0.iter().copied().find(|command| command.id == id)
    }

    fn look_up(&self, caller: Caller, id: &str) -> Result<&'static Command, Refusal> {
        let is_open = |command: &Command| caller == Caller::Person || command.audience != Audience::Person;
        match self.find(id) {
            Some(command) if is_open(command) => Ok(command),
            Some(_) => {
                let what = format!("{id} is for the person alone, so nothing was done.");
                Err(Refusal::new(Code::Rejected, what, Next::say("Ask them to run it.")))
            }
            None => {
                let ids: Vec<_> = self.0.iter().filter(|command| is_open(command)).map(|command| command.id).collect();
                let what = format!("There is no command \"{}\".", text::one_line(id, 80));
                Err(Refusal::error(what, format!("Use one of: {}.", ids.join(", "))))
            }
        }
    }
}

/// As [`Bus::call_after`], for an action that holds more than JSON can.
pub(crate) fn call_action(
    session: &Arc<Session>,
    prepare: impl FnOnce() -> Result<(), Refusal>,
    caller: Caller,
    command: &'static Command,
    args: Value,
    action: &dyn Action,
) -> CommandResult {
    answer(session, caller, command.id, Some(command), args, |args| {
        let outcome = prepare().and_then(|()| action.run(&admit(session, caller, command, args, action)?));
        outcome.map_err(|refusal| if caller == Caller::Script { refusal.at_a_shell() } else { refusal })
    })
}

/// As [`call_action`], between the person's hooks. If one of those rewrites the arguments, they are all that counts.
pub(crate) fn call_with_hooks(
    session: &Arc<Session>,
    caller: Caller,
    command: &'static Command,
    args: Value,
    action: &dyn Action,
) -> CommandResult {
    answer(session, caller, command.id, Some(command), args, |args| hooked(session, caller, command, args, action))
}

/// Judges a call that another program will carry out. Only a refusal is a result yet.
pub(crate) fn permit(
    session: &Arc<Session>,
    command: &'static Command,
    args: Value,
    action: &dyn Action,
) -> Result<(), Refusal> {
    let judge = || action.run(&admit(session, Caller::Model, command, &args, action)?);
    let Err(refusal) = contained(judge) else { return Ok(()) };
    let code = refusal.code;
    Err(Refusal::plain(code, answer(session, Caller::Model, command.id, Some(command), args, |_| Err(refusal)).text()))
}

fn answer(
    session: &Session,
    caller: Caller,
    id: &str,
    command: Option<&Command>,
    args: Value,
    work: impl FnOnce(&Value) -> Outcome,
) -> CommandResult {
    let (started, timestamp) = (Instant::now(), jiff::Timestamp::now());
    let outcome = contained(|| work(&args));
    if let Err(refusal) = &outcome {
        advice::note_refusal(session, caller, (id, &args), refusal);
    }
    for step in steps::AFTER {
        // The work is done by now, so a failure here is the person's to hear of, and no refusal.
        if let Err(problem) = contained(|| step(session, caller, id, &args, &outcome)) {
            session.emit(Event::Notice(&problem.message));
        }
    }
    let (mut result, mut redactor) = (CommandResult::of(id, args, outcome), session.workspace().redactor());
    result.output.iter_mut().chain(&mut result.error).for_each(|text| *text = redactor.redact(text));
    if let Some(data) = result.data.as_mut().filter(|_| caller != Caller::Person) {
        redactor.redact_data(data);
    }
    (result.execution_time, result.timestamp) = (started.elapsed().as_millis() as u64, format!("{timestamp:.3}"));
    if let Err(problem) = record(session, caller, command, &result, &mut redactor) {
        session.emit(Event::Notice(&problem.message));
    }
    result
}

fn dispatch(session: &Arc<Session>, caller: Caller, command: &'static Command, args: &Value) -> Outcome {
    let parsed = command.parse_for(caller, args)?;
    let mut output = hooked(session, caller, command, args, &*parsed.action)?;
    if !parsed.ignored.is_empty() {
        let names = text::one_line(&parsed.ignored.join(", "), 200);
        output.text += &format!("\n[Ignored: {names}. {} takes {}.]", command.id, command.signature());
    }
    Ok(output)
}

fn hooked(
    session: &Arc<Session>,
    caller: Caller,
    command: &'static Command,
    args: &Value,
    action: &dyn Action,
) -> Outcome {
    let start_over = |rewritten: &Value| {
        let action = command.parse(rewritten)?.action;
        hooks::handle(&admit(session, caller, command, rewritten, &*action)?, &*action)
    };
    hooks::surround(&admit(session, caller, command, args, action)?, action, start_over)
}

/// Takes a call through the checks.
fn admit<'a>(
    session: &'a Arc<Session>,
    caller: Caller,
    command: &'static Command,
    args: &'a Value,
    action: &dyn Action,
) -> Result<Call<'a>, Refusal> {
    let workspace = session.workspace();
    let (intent, target, targets, outside, scope_note) = Default::default();
    let mut call = Call { session, workspace, caller, command, args, intent, target, targets, outside, scope_note };
    for step in steps::BEFORE {
        step(&mut call, action)?;
    }
    Ok(call)
}

/// A step that crashes refuses the call, and the session goes on.
fn contained<T>(step: impl FnOnce() -> Result<T, Refusal>) -> Result<T, Refusal> {
    catch_unwind(AssertUnwindSafe(step)).unwrap_or_else(|panic| {
        let cause = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        let what = format!("bailiwick crashed during this call ({}).", cause.unwrap_or("no cause given"));
        Err(Refusal::error(what, "Try another way, and please report this as a bug.").without_lesson())
    })
}

pub(crate) fn record(
    session: &Session,
    caller: Caller,
    command: Option<&Command>,
    result: &CommandResult,
    redactor: &mut Redactor,
) -> Result<(), Refusal> {
    let is_quiet = result.datum("quiet") == true || command.is_some_and(|command| command.quiet);
    // A slip of the person's in a front end, like their private command, is nothing for an agent to hear of.
    let is_unheard = result.datum("private") == true || command.is_some_and(|command| command.directive.is_some());
    let quiet = (result.success && is_quiet) || is_unheard;
    results::store(session.workspace(), Some(session.id()), caller.into(), quiet, result, redactor)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crashing_step_is_a_refusal() {
        let refusal = contained::<()>(|| panic!("out of {}", "luck")).unwrap_err();
        assert_eq!(refusal.code, Code::ToolError);
        assert!(refusal.message.contains("out of luck"), "{refusal}");
    }
}
