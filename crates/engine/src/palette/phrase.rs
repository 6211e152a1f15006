//! From what a person types to a call: slash commands and plain phrases. No model is asked.

use bailiwick_ids::IntentId;
use bailiwick_known::providers;
use bailiwick_text as text;
use serde_json::{Value, json};

use super::form::{Field, INTENT, NAMES, OnScreen, Shape, argument_for, fields};
use super::{Invocation, Row, idle};
use crate::call::{Command, Surface};
use crate::commands::{ASK, MODEL_SETUP, PROMPT, SHELL, catalog};
use crate::features::library::prompts::{self, slash_parts};
use crate::session::Session;
use crate::workspace::{Workspace, intents};

/// The row that runs a query as it was typed.
pub struct Typed {
    pub row: Row,
    /// It spells out a command. Any other text goes to the agent.
    pub is_understood: bool,
    /// It comes before what the search has found.
    pub leads: bool,
}

/// The call that `line` spells out: `/undo INT-002`, `!ls`, or a phrase of a command's name and at most an intent.
pub fn understand(session: &Session, line: &str) -> Option<Invocation> {
    let line = line.trim();
    if let Some(command) = line.strip_prefix('!') {
        let (command, private) = command.strip_prefix('!').map_or((command, false), |command| (command, true));
        let command = command.trim();
        let args = if private { json!({"command": command, "private": true}) } else { json!({"command": command}) };
        return Some(Invocation::new(&SHELL, args));
    }
    let Some(slash) = line.strip_prefix('/') else { return plain_phrase(session, line) };
    let (id, rest) = slash.split_once(char::is_whitespace).unwrap_or((slash, ""));
    let Some(command) = catalog::find(&id.to_lowercase().replace('-', "_")) else {
        return markdown_command(session, line);
    };
    if command.id == MODEL_SETUP.id {
        // A key belongs in the masked form, and never on a line that is shown and kept.
        let provider = rest.split_whitespace().next().and_then(providers::find);
        let asks = provider.map_or(&[][..], |provider| provider.asks);
        return Some(Invocation::new(command, json!({"provider": provider.map(|provider| provider.id)})).asking(asks));
    }
    Some(with_arguments(session, command, rest.trim()))
}

/// `best` is the first of the rows that the search has found for `line`.
pub fn as_typed(session: &Session, on_screen: &OnScreen, line: &str, best: Option<&Row>) -> Typed {
    let title = format!("Run as command: '{}'", text::one_line(line, 120));
    let Some(Invocation { command, args, asks }) = understand(session, line) else {
        let row = idle::row(&title, ASK.title, &ASK, json!({"text": line.trim()}));
        return Typed { row, is_understood: false, leads: best.is_none_or(|best| best.is_loose) };
    };
    let has_arguments = args.as_object().is_some_and(|args| args.values().any(|value| !value.is_null()));
    let mut row = idle::row(&title, command.title, command, args);
    row.payload.asks = asks;
    on_screen.aim(&mut row);
    Typed { row, is_understood: true, leads: has_arguments || best.is_none_or(|best| best.is_loose) }
}

/// A broken or ambiguous one counts too, so that calling it says what is wrong.
fn markdown_command(session: &Session, line: &str) -> Option<Invocation> {
    let (name, arguments) = slash_parts(line)?;
    let is_known = prompts::all(session.workspace()).find(name).map_or(true, |found| found.is_some());
    is_known.then(|| Invocation::new(&PROMPT, json!({"name": name, "arguments": arguments})))
}

/// An intent's id or name first, `name=value` and `--switch` at the end, and between them the other arguments in order.
fn with_arguments(session: &Session, command: &'static Command, mut rest: &str) -> Invocation {
    let mut args = json!({});
    let mut open = fields(session, command, &args);
    let value = |field: &Field, typed: &str| value_of(session.workspace(), field, typed);
    while let Some(word) = rest.split_whitespace().next_back().filter(|_| command.id != SHELL.id) {
        let Some((index, typed)) = named_by(&open, word) else { break };
        let field = open.remove(index);
        args[&field.name] = value(&field, &typed);
        rest = rest[..rest.len() - word.len()].trim_end();
    }
    let (first, after) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
    if let Some(index) = open.iter().position(Field::takes_an_intent)
        && let Ok(intent) = intents::find(session.workspace(), first)
    {
        args[open.remove(index).name] = json!(intent.id);
        rest = after.trim_start();
    }
    if let Some(index) = open.iter().position(Field::takes_an_intent).filter(|_| !rest.is_empty())
        && !called(session.workspace(), rest, command.works_on_an_intent || index == 0).is_empty()
    {
        let field = open.remove(index);
        (args[&field.name], rest) = (value(&field, rest), "");
    }
    // A small number is a turn of the present conversation, and no conversation's id.
    if open.iter().any(|field| field.format == "turn") && rest.parse::<u16>().is_ok() && rest.len() <= 4 {
        open.extract_if(.., |field| field.format == "conversation")
            .for_each(|it| args[it.name] = json!(session.conversation_id()));
    }
    open.retain(|field| !field.is_switch);
    let count = open.iter().filter(|field| field.is_required).count().max(1);
    for (index, field) in open.iter().enumerate() {
        // One of a field's choices is all that it takes, so the rest is for the next, even if that is optional.
        let is_all = |word: &str| {
            let has = |typed: &str| field.choices.iter().any(|choice| choice == typed);
            index + 1 < open.len() && field.shape != Shape::List && has(word) && !has(rest)
        };
        let first = rest.split_once(char::is_whitespace).filter(|(word, _)| index + 1 < count || is_all(word));
        let (typed, after) = first.unwrap_or((rest, ""));
        if !typed.is_empty() {
            args[&field.name] = value(field, typed);
        }
        rest = after.trim_start();
    }
    Invocation::new(command, args)
}

/// The intents that `typed` may be a name for. An id is none, even one that only the ledger still knows.
fn called(workspace: &Workspace, typed: &str, in_part: bool) -> Vec<IntentId> {
    let Ok(all) = intents::with_drafts(workspace) else { return Vec::new() };
    let is_an_id = all.find(typed).is_some() || workspace.ledger().changes().exist(&typed.into()).unwrap_or(true);
    if is_an_id { Vec::new() } else { all.called(typed, in_part).iter().map(|intent| intent.id.clone()).collect() }
}

/// The argument for what was typed, with its id in place of each name that fits one intent.
fn value_of(workspace: &Workspace, field: &Field, typed: &str) -> Value {
    let mut value = field.value(workspace, &[typed.to_owned()]);
    let entries = match &mut value {
        Value::Array(entries) => &mut entries[..],
        one => std::slice::from_mut(one),
    };
    let is_a_name =
        |word: &&str| field.format == INTENT || field.format == NAMES && !workspace.root().join(word).exists();
    for entry in entries {
        if let Some([id]) = entry.as_str().filter(is_a_name).map(|name| called(workspace, name, true)).as_deref() {
            *entry = json!(id);
        }
    }
    value
}

/// Takes a name that fits several intents out of the call, and gives a field to choose among those.
pub(super) fn which_intent(session: &Session, Invocation { command, args, .. }: &mut Invocation) -> Option<Field> {
    let name = argument_for(command, INTENT)?;
    let typed = args[&name].as_str()?.to_owned();
    let meant = Some(called(session.workspace(), &typed, true)).filter(|meant| meant.len() > 1)?;
    args.as_object_mut()?.remove(&name);
    let mut field = fields(session, command, args).into_iter().find(|field| field.name == name)?;
    let all = field.choices.drain(..).zip(field.labels.drain(..));
    (field.choices, field.labels) = all.filter(|(id, _)| meant.iter().any(|meant| **meant == **id)).unzip();
    field.hint = format!("{} intents have “{}” in their names. Choose one.", meant.len(), text::one_line(&typed, 80));
    field.is_required = true;
    Some(field)
}

/// The field that `name=value`, `--switch` or `--choice` names, and what is typed into it.
pub(super) fn named_by(fields: &[Field], word: &str) -> Option<(usize, String)> {
    let (name, typed) = word.split_once('=').or(word.starts_with("--").then_some((word, "yes")))?;
    let name = name.trim_start_matches("--").replace('-', "_");
    let by_name = fields.iter().position(|field| field.name == name).map(|index| (index, typed.to_owned()));
    let is_choice = |field: &Field| !word.contains('=') && !field.is_switch && field.choices.contains(&name);
    by_name.or_else(|| Some((fields.iter().position(is_choice)?, name.clone())))
}

/// Every word must be accounted for, so that "undo the last thing you did" still goes to the agent.
fn plain_phrase(session: &Session, line: &str) -> Option<Invocation> {
    let mut words: Vec<&str> = line.split_whitespace().take(12).collect();
    let intents = intents::all(session.workspace()).ok()?;
    let intent = intents.iter().find(|intent| words.last().is_some_and(|word| intent.id.eq_ignore_ascii_case(word)));
    words.truncate(words.len() - usize::from(intent.is_some()));
    let stems = |words: &mut dyn Iterator<Item = &str>| {
        let mut stems: Vec<_> = words.map(|word| word.to_lowercase().trim_end_matches('s').to_owned()).collect();
        stems.retain(|stem| {
            !["a", "an", "the", "active"].contains(&stem.as_str()) && (intent.is_none() || stem != "intent")
        });
        stems.sort();
        stems
    };
    let said = stems(&mut words.iter().copied());
    let is_named = |command: &&Command| {
        !said.is_empty() && (said == stems(&mut command.id.split('_')) || said == stems(&mut command.title.split(' ')))
    };
    catalog::all().filter(|command| command.surface != Some(Surface::Page)).filter(is_named).find_map(|command| {
        let Some(intent) = intent else { return Some(Invocation::new(command, json!({}))) };
        let field = fields(session, command, &json!({})).into_iter().find(Field::takes_an_intent)?;
        Some(Invocation::new(command, json!({field.name: intent.id})))
    })
}
