//! The person's PreToolUse and PostToolUse hooks. They can refuse, ask, rewrite and remark, but never allow.

use bailiwick_text as text;
use serde_json::Value;

use crate::base::outcome::{Code, Next, Outcome, Output, Refusal};
use crate::call::{Action, Call};
use crate::features::hooks::tool_use::ToolUse;
use crate::features::hooks::{self, When, tagged};
use crate::session::approvals::{self, Question, Risk};
use crate::session::handshake;
use crate::session::results::subject;

/// Runs a call that has passed the checks. If a hook rewrites its arguments, `start_over` takes the new ones through
/// the checks and on to [`handle`].
pub(crate) fn surround(call: &Call, action: &dyn Action, start_over: impl FnOnce(&Value) -> Outcome) -> Outcome {
    if !hooks::has_hooks(call.session, When::PreToolUse, call.caller) {
        return handle(call, action);
    }
    let tool = ToolUse::of(call, action.effect());
    let mut results = hooks::run(call.session, When::PreToolUse, &[&tool.name, call.command.id], || tool.fields(None));
    if call.session.is_interrupted() {
        return Err(Refusal::plain(Code::Rejected, "Interrupted. Nothing was done.").without_lesson());
    }
    if let Some(reason) = results.objection {
        let next = Next::say("Follow what it says, or ask the person.");
        let refusal = Refusal::new(Code::Rejected, "A hook of the person's refused this call. Nothing was done.", next);
        return Err(refusal.showing(&tagged(&reason)).without_lesson());
    }
    let rewritten = results.new_input.map(|input| tool.arguments(input));
    if let Some(reason) = results.question {
        let (id, args) = (call.command.id, rewritten.as_ref().unwrap_or(call.args));
        let (topic, title) = (format!("{id} {} when a hook asks", subject(args)), format!("A hook asks about {id}"));
        let question = Question::new(Risk::Risky, topic, title, format!("{reason}\n{args:#}"));
        approvals::ask(call.session, handshake::state(call.session)?.intent.as_ref(), &question)?;
    }
    let Some(args) = rewritten else { return noting(handle(call, action), &results.notes) };
    results.notes.push(format!("[A hook changed the arguments to {}]", text::inert(&args.to_string(), 500)));
    noting(start_over(&args), &results.notes)
}

/// The handler and, if it succeeds, the hooks that follow it.
pub(crate) fn handle(call: &Call, action: &dyn Action) -> Outcome {
    let output = action.run(call)?;
    if !hooks::has_hooks(call.session, When::PostToolUse, call.caller) {
        return Ok(output);
    }
    let tool = ToolUse::of(call, action.effect());
    let mut results =
        hooks::run(call.session, When::PostToolUse, &[&tool.name, call.command.id], || tool.fields(Some(&output)));
    results.notes.extend(results.objection.as_deref().map(tagged));
    noting(Ok(Output { text: results.new_output.unwrap_or(output.text), ..output }), &results.notes)
}

fn noting(outcome: Outcome, notes: &[String]) -> Outcome {
    notes.iter().fold(outcome, |outcome, note| match outcome {
        Ok(output) => Ok(Output { text: format!("{}\n{note}", output.text), ..output }),
        Err(refusal) => Err(refusal.showing(note)),
    })
}
