//! Asks the person before anything risky or outside the scope and, in `ask` mode, before every change and command.

use std::collections::BTreeSet;

use bailiwick_ids::IntentId;
use bailiwick_text as text;
use serde_json::json;

use crate::base::command_line;
use crate::base::outcome::{Code, Refusal};
use crate::call::rewrite::{Change, difference};
use crate::call::{Action, Call, Effect};
use crate::session::approvals::{self, Answer, Question, Risk};
use crate::session::{Caller, choices, handshake, outside_scope};
use crate::workspace::config::ApprovalMode;

pub(super) fn check(call: &mut Call, action: &dyn Action) -> Result<(), Refusal> {
    if let Some(own) = action.question(call)? {
        return ask(call, &own).map(drop);
    }
    if let Effect::Write(tool) = action.effect()
        && !call.outside.is_empty()
    {
        return ask_outside(call, tool);
    }
    let mut approved = None;
    // The files may change while the person thinks. A yes holds only for what they were shown.
    while let Some(question) = question(call, action)?.filter(|now| approved.as_ref() != Some(&now.detail)) {
        if !ask(call, &question)?.in_person {
            break;
        }
        approved = Some(question.detail);
    }
    Ok(())
}

/// A change that would fail anyway costs no question, and a yes holds only for the difference that was shown.
fn ask_outside(call: &mut Call, tool: &dyn Change) -> Result<(), Refusal> {
    let (session, mut approved) = (call.session, None);
    while let Some(intent) = &call.intent {
        let diff = difference(&tool.plan(call)?);
        if approved.as_ref() == Some(&diff) {
            break;
        }
        let stop = || session.is_interrupted();
        if let Some(widened) = outside_scope::ask(session, intent, call.command.id, &call.outside, &diff, &stop)? {
            (call.intent, call.scope_note) = (Some(widened.intent), Some(widened.note));
        }
        approved = Some(diff);
    }
    Ok(())
}

fn ask(call: &Call, question: &Question) -> Result<Answer, Refusal> {
    match approvals::ask(call.session, intent_at_stake(call)?.as_ref(), question) {
        // The usual words are advice to an agent, and a person's change of mind is no news to one.
        Err(refusal)
            if refusal.code == Code::Rejected
                && call.caller == Caller::Person
                && call.session.frontend.answering.waits =>
        {
            let data = json!({"private": true, "declined": true});
            Err(Refusal::plain(Code::Rejected, "Cancelled. Nothing was done.").with_data(data))
        }
        answer => answer,
    }
}

/// The person may undo or commit any intent, and the question belongs to that one.
fn intent_at_stake(call: &Call) -> Result<Option<IntentId>, Refusal> {
    let named = ["intent", "id", "intent_id"].iter().find_map(|key| call.args[key].as_str());
    match named.filter(|_| call.caller == Caller::Person && call.command.works_on_an_intent) {
        Some(id) => Ok(Some(id.into())),
        None => Ok(handshake::state(call.session)?.intent),
    }
}

fn question(call: &Call, action: &dyn Action) -> Result<Option<Question>, Refusal> {
    let config = call.workspace.config();
    if call.command.risky && action.needs_approval(call)? {
        let detail = action.preview(call)?.unwrap_or_else(|| crate::base::schema::in_words(call.args));
        // An "always" that the person gives for their own use must not cover agents.
        let by = if call.caller == Caller::Person { choices::BY_THE_PERSON } else { " by an agent" };
        let topic = format!("{}{by}", action.topic(call)?);
        // A long preview scrolls away, so the title says whose work is at stake.
        let title = match intent_at_stake(call)?.filter(|_| call.command.works_on_an_intent) {
            Some(id) if call.args["session"].is_null() => {
                format!("{} ({})", call.command.title, text::one_line(&id, 80))
            }
            _ => call.command.title.to_owned(),
        };
        return Ok(Some(Question::new(Risk::Risky, topic, title, detail)));
    }
    if config.approvals == ApprovalMode::Scope || call.caller == Caller::Person {
        return Ok(None);
    }
    Ok(match action.effect() {
        Effect::Write(tool) => {
            let names: BTreeSet<_> = call.targets.iter().map(|it| call.workspace.shown(it).to_string_lossy()).collect();
            let title = format!("Change {}", text::some_of(names, 3, ", "));
            Some(Question::new(Risk::Ordinary, "changes inside the scope", title, difference(&tool.plan(call)?)))
        }
        Effect::Execute(line) if !command_line::is_plain_use_of(line, &config.allow_commands) => {
            let topic = format!("the command {line}");
            Some(Question::new(Risk::Ordinary, topic, "Run a command", line))
        }
        _ => None,
    })
}
