//! From what a person types to a call: slash commands and plain phrases. No model is asked.

use bailiwick_intent::Intent;
use bailiwick_known::providers;
use bailiwick_text as text;
use serde_json::json;

use super::form::{Field, OnScreen, fields};
use super::{Invocation, Row, idle};
use crate::call::{Command, Surface};
use crate::commands::{ASK, MODEL_SETUP, PROMPT, SHELL, catalog};
use crate::features::library::prompts::{self, slash_parts};
use crate::session::Session;
use crate::workspace::intents;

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
    let (mut args, mut asks) = (json!({}), Vec::new());
    let mut open = fields(session, command, &args);
    let value = |field: &Field, typed: &str| field.value(session.workspace(), &[typed.to_owned()]);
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
    if let Some(index) = open.iter().position(Field::takes_an_intent).filter(|_| !rest.is_empty()) {
        let all = intents::all(session.workspace()).unwrap_or_default();
        match called(&all, rest, command.works_on_an_intent || index == 0)[..] {
            [] => {}
            [intent] => (args[open.remove(index).name], rest) = (json!(intent.id), ""),
            _ => (asks, rest) = (vec![open.remove(index).name], ""),
        }
    }
    // A small number is a turn of the present conversation, and no conversation's id.
    if open.iter().any(|field| field.format == "turn") && rest.parse::<u16>().is_ok() && rest.len() <= 4 {
        open.extract_if(.., |field| field.format == "conversation")
            .for_each(|it| args[it.name] = json!(session.conversation_id()));
    }
    open.retain(|field| !field.is_switch);
    let count = open.iter().filter(|field| field.is_required).count().max(1);
    for (index, field) in open.iter().take(count).enumerate() {
        let (typed, after) = rest.split_once(char::is_whitespace).filter(|_| index + 1 < count).unwrap_or((rest, ""));
        if !typed.is_empty() {
            args[&field.name] = value(field, typed);
        }
        rest = after.trim_start();
    }
    Invocation { command, args, asks }
}

/// The newest intent that has just this name. Or else, `in_part`, all in whose name each typed word begins a word.
fn called<'a>(all: &'a [Intent], typed: &str, in_part: bool) -> Vec<&'a Intent> {
    let typed = typed.to_lowercase();
    let has_the_words = |intent: &&Intent| {
        let name = intent.name.to_lowercase();
        in_part && typed.split_whitespace().all(|word| begins_a_word(&name, word))
    };
    let exact = all.iter().rfind(|intent| intent.name.to_lowercase() == typed);
    exact.map_or_else(|| all.iter().filter(has_the_words).collect(), |intent| vec![intent])
}

pub(super) fn begins_a_word(name: &str, typed: &str) -> bool {
    let mut starts = name.match_indices(typed).map(|(at, _)| name[..at].chars().next_back());
    starts.any(|before| before.is_none_or(|char| !char.is_alphanumeric()))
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
