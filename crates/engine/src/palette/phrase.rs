//! From what a person types to a call: slash commands, plain phrases, and the fields of a form. No model is asked.

use bailiwick_known::providers;
use bailiwick_text as text;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Invocation, Row, idle};
use crate::base::{schema, tools};
use crate::call::{Command, Surface};
use crate::commands::{ASK, EXTENSION_INSTALL, MODEL_SETUP, PROMPT, SHELL, catalog};
use crate::features::extensions::{self, marketplace};
use crate::features::library::persona;
use crate::features::library::prompts::{self, slash_parts};
use crate::session::{Session, handshake};
use crate::workspace::intents;

/// Lists of globs are typed with spaces between them. An entry of any other list may hold spaces itself.
const GLOB_LISTS: [&str; 3] = ["scope", "add_scope", "paths"];

/// One argument, as a form shows it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Field {
    pub name: String,
    pub hint: String,
    pub is_required: bool,
    pub is_secret: bool,
    /// Values to step through.
    pub choices: Vec<String>,
    /// What it holds at first.
    pub text: String,
    pub is_switch: bool,
}

impl Field {
    /// The argument for what was typed; null if nothing was. The bus turns texts into numbers and lists.
    pub fn value(&self, typed: &str) -> Value {
        match typed.trim() {
            "" => Value::Null,
            "yes" | "true" if self.is_switch => true.into(),
            "no" | "false" if self.is_switch => false.into(),
            globs if GLOB_LISTS.contains(&self.name.as_str()) => {
                json!(shlex::split(globs).unwrap_or(vec![globs.into()]))
            }
            typed => typed.into(),
        }
    }

    fn takes_an_intent(&self, command: &Command) -> bool {
        matches!(self.name.as_str(), "intent" | "intent_id")
            || (self.name == "id" && self.is_required && command.id.starts_with("intent_"))
    }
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
        return Some(Invocation { command, args: json!({"provider": provider.map(|provider| provider.id)}), asks });
    }
    Some(Invocation::new(command, arguments(session, command, rest.trim())))
}

/// The palette's row for text as it was typed. What cannot be understood goes to the agent.
pub fn row_for_text(session: &Session, line: &str) -> (Row, bool) {
    let title = format!("Run as command: '{}'", text::one_line(line, 120));
    match understand(session, line) {
        Some(Invocation { command, args, .. }) => (idle::row(&title, command.title, command, args), true),
        None => (idle::row(&title, ASK.title, &ASK, json!({"text": line.trim()})), false),
    }
}

/// Gives `invocation` the session's intent where it needs one. If it still lacks something, gives its form.
pub fn form_for(session: &Session, invocation: &mut Invocation) -> Option<Vec<Field>> {
    let Invocation { command, args, asks } = invocation;
    let mut fields = fields(session, command, args);
    let is_given = |name: &&str| !args[*name].is_null();
    if command.works_on_an_intent && !["intent", "session", "path"].iter().any(is_given) {
        match handshake::intent(session) {
            Ok(Some(intent)) => args["intent"] = json!(intent.id),
            _ => {
                fields.sort_by_key(|field| field.name != "intent");
                return Some(fields);
            }
        }
    }
    if !asks.is_empty() {
        return Some(asks.iter().filter_map(|name| fields.iter().find(|field| field.name == *name).cloned()).collect());
    }
    fields.iter().any(|field| field.is_required && args[&field.name].is_null()).then_some(fields)
}

/// Every argument of `command` as a field, filled in from `args`.
pub fn fields(session: &Session, command: &Command, args: &Value) -> Vec<Field> {
    let schema = command.schema();
    let fields = schema::arguments(&schema).map(|(name, argument, is_required)| {
        let listed =
            argument["enum"].as_array().into_iter().flatten().filter_map(|choice| choice.as_str().map(Into::into));
        let is_switch = argument["type"] == "boolean";
        let mut field = Field {
            name: name.to_owned(),
            hint: argument["description"].as_str().unwrap_or_default().to_owned(),
            is_secret: name == tools::SECRET_ARGUMENT,
            choices: if is_switch { vec!["yes".into(), "no".into()] } else { listed.collect() },
            text: typed_form(&args[name]),
            is_required,
            is_switch,
        };
        let workspace = session.workspace();
        field.choices = match name {
            _ if field.takes_an_intent(command) => {
                intents::all(workspace).into_iter().flatten().rev().map(|intent| intent.id.to_string()).collect()
            }
            "provider" => providers::named().map(|provider| provider.id.to_owned()).collect(),
            "agent" => persona::all(workspace).sound().map(|persona| persona.entry.name.clone()).collect(),
            "extension" if command.id != EXTENSION_INSTALL.id => {
                extensions::installed(workspace).into_iter().map(|receipt| receipt.name).collect()
            }
            "marketplace" => marketplace::all(workspace).into_iter().flatten().map(|one| one.name).collect(),
            "session" => vec![session.conversation_id().to_string()],
            _ => field.choices,
        };
        if name == "arguments" && command.id == PROMPT.id {
            let (definitions, typed) = (prompts::all(workspace), args["name"].as_str().unwrap_or_default());
            let found = definitions.find(typed.rsplit(' ').next().unwrap_or(typed)).ok().flatten();
            field.hint = found.and_then(|prompt| prompt.argument_hint.clone()).unwrap_or(field.hint);
        }
        field
    });
    fields.collect()
}

/// A broken or ambiguous one counts too, so that calling it says what is wrong.
fn markdown_command(session: &Session, line: &str) -> Option<Invocation> {
    let (name, arguments) = slash_parts(line)?;
    let is_known = prompts::all(session.workspace()).find(name).map_or(true, |found| found.is_some());
    is_known.then(|| Invocation::new(&PROMPT, json!({"name": name, "arguments": arguments})))
}

/// An intent's id first, `name=value` and `--switch` at the end, and between them the other arguments in order.
fn arguments(session: &Session, command: &Command, mut rest: &str) -> Value {
    let mut args = json!({});
    let mut open = fields(session, command, &args);
    while let Some(word) = rest.split_whitespace().next_back().filter(|_| command.id != SHELL.id) {
        let (name, typed) = word.split_once('=').unwrap_or((word, "yes"));
        let is_marked = name.starts_with("--") || name != word;
        let is_named = |field: &Field| is_marked && field.name == name.trim_start_matches("--").replace('-', "_");
        let Some(field) = open.iter().position(is_named).map(|index| open.remove(index)) else { break };
        args[&field.name] = field.value(typed);
        rest = rest[..rest.len() - word.len()].trim_end();
    }
    let (first, after) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
    if let Some(index) = open.iter().position(|field| field.takes_an_intent(command))
        && let Ok(intent) = intents::find(session.workspace(), first)
    {
        args[open.remove(index).name] = json!(intent.id);
        rest = after.trim_start();
    }
    open.retain(|field| !field.is_switch);
    let count = open.iter().filter(|field| field.is_required).count().max(1);
    for (index, field) in open.iter().take(count).enumerate() {
        let (typed, after) = rest.split_once(char::is_whitespace).filter(|_| index + 1 < count).unwrap_or((rest, ""));
        if !typed.is_empty() {
            args[&field.name] = field.value(typed);
        }
        rest = after.trim_start();
    }
    args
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
        let field = fields(session, command, &json!({})).into_iter().find(|field| field.takes_an_intent(command))?;
        Some(Invocation::new(command, json!({field.name: intent.id})))
    })
}

fn typed_form(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => shlex::try_join(items.iter().filter_map(Value::as_str)).unwrap_or_default(),
        other => other.to_string(),
    }
}
