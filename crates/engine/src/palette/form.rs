//! A command's arguments as a form. Each field follows from its argument's type, and from the `format` that it declares.

use std::collections::BTreeMap;

use bailiwick_ids::{IntentId, SessionId};
use bailiwick_known::providers;
use bailiwick_text as text;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Index, Invocation, ObjectType, Row};
use crate::base::{schema, tools};
use crate::call::{Command, FOR_THE_PERSON};
use crate::commands::PROMPT;
use crate::features::extensions::{self, marketplace};
use crate::features::lessons;
use crate::features::library::{persona, prompts};
use crate::fleet::{AGENTS, presence};
use crate::session::{Session, conversations, handshake};
use crate::workspace::named_settings::{self, Takes};
use crate::workspace::{Workspace, intents};

/// Among the names that an invocation asks for, it stands for all.
pub const ALL: &str = "*";
pub(super) const INTENT: &str = "intent";
pub(super) const CONVERSATION: &str = "conversation";
/// Intents or paths.
pub(super) const NAMES: &str = "names";
const SETTING_VALUE: &str = "setting value";
const MOST_CHOICES: usize = 300;

/// One argument, as a form shows it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Field {
    pub name: String,
    pub hint: String,
    pub shape: Shape,
    pub is_required: bool,
    pub is_secret: bool,
    pub is_switch: bool,
    /// Values to pick from.
    pub choices: Vec<String>,
    /// What each choice is, in words; empty where its value says that.
    pub labels: Vec<String>,
    /// Only one of the choices will do.
    pub is_closed: bool,
    /// What it holds at first. A list has a line for each entry.
    pub text: String,
    /// The same, entry by entry.
    pub entries: Vec<String>,
    #[serde(skip)]
    pub(super) format: String,
    /// It shows what is stored, so emptying it is a change.
    #[serde(skip)]
    has_present: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Shape {
    Line,
    /// Sentences, perhaps on several lines.
    Prose,
    /// Taken byte for byte.
    Content,
    Number,
    List,
}

/// What a command acts on if it names nothing else.
#[derive(Clone, Default)]
pub struct OnScreen {
    pub intent: Option<IntentId>,
    pub conversation: Option<SessionId>,
}

impl OnScreen {
    /// The session's own conversation, with its intent.
    pub fn chat(session: &Session) -> Self {
        let intent = handshake::intent(session).ok().flatten().map(|intent| intent.id);
        Self { intent, conversation: Some(session.conversation_id().clone()) }
    }

    /// Has a command's row name the intent that it would act on. Words that are left over may mean another, so it asks.
    pub fn aim(&self, row: &mut Row) {
        if let Some(argument) = lacking_intent(&row.payload).filter(|_| row.is_loose) {
            row.payload.asks.push(argument);
        }
        if row.object_type != ObjectType::Intent && self.give_intent(&mut row.payload) {
            row.subtitle = format!("{} {}", row.subtitle, self.intent.as_deref().unwrap_or_default()).trim().to_owned();
        }
    }

    fn give_intent(&self, invocation: &mut Invocation) -> bool {
        let unasked = lacking_intent(invocation).filter(|argument| !invocation.asks.contains(argument));
        let given = self.intent.as_ref().zip(unasked);
        given.map(|(intent, argument)| invocation.args[argument] = json!(intent)).is_some()
    }
}

/// The argument for the intent of a command that works on one, if nothing says yet what it is to work on.
fn lacking_intent(Invocation { command, args, .. }: &Invocation) -> Option<String> {
    let argument = command.works_on_an_intent.then(|| argument_for(command, INTENT))??;
    [&argument, "session", "path"].iter().all(|name| args[name].is_null()).then_some(argument)
}

/// The first of the command's arguments that has this format.
pub(super) fn argument_for(command: &Command, format: &str) -> Option<String> {
    let schema = command.whole_schema();
    schema::arguments(&schema).find(|(_, argument, _)| argument["format"] == format).map(|(name, ..)| name.to_owned())
}

/// Gives `invocation` what is on screen where it needs that. If it still lacks something, gives its form.
pub fn needed(session: &Session, on_screen: &OnScreen, invocation: &mut Invocation) -> Option<Vec<Field>> {
    if let Some(which) = super::phrase::which_intent(session, invocation) {
        return Some(vec![which]);
    }
    on_screen.give_intent(invocation);
    if let Some(first) = lacking_subject(session, invocation) {
        let conversation = on_screen.conversation.as_ref().filter(|_| first.format == CONVERSATION);
        let Some(conversation) = conversation else { return Some(vec![first]) };
        (invocation.args[first.name], invocation.asks) = (json!(conversation), vec![ALL.into()]);
    }
    let (unaimed, Invocation { command, args, asks }) = (lacking_intent(invocation), &*invocation);
    let mut fields = fields(session, command, args);
    if command.present.is_some() {
        let others_are_absent = fields.iter().skip(1).all(|field| args[&field.name].is_null());
        // With nothing to change, an edit would do nothing. The others have a meaning of their own for that.
        let is_lacking = fields.iter().any(|field| field.is_required && args[&field.name].is_null());
        let is_asked = is_lacking || !asks.is_empty() || others_are_absent && command.works_on_an_intent;
        return is_asked.then(|| asked(fields.split_off(1), asks));
    }
    if let Some(argument) = unaimed {
        fields.sort_by_key(|field| field.name != argument);
        return Some(fields);
    }
    let is_lacking = fields.iter().any(|field| field.is_required && args[&field.name].is_null());
    (is_lacking || !asks.is_empty()).then(|| asked(fields, asks))
}

fn asked(fields: Vec<Field>, names: &[String]) -> Vec<Field> {
    let named: Vec<_> = names.iter().filter_map(|name| fields.iter().find(|it| it.name == *name).cloned()).collect();
    if named.is_empty() { fields } else { named }
}

/// The first field of a command whose other fields depend on it, while it is not filled in.
fn lacking_subject(session: &Session, Invocation { command, args, .. }: &Invocation) -> Option<Field> {
    command.present?;
    fields(session, command, args).into_iter().next().filter(|first| args[&first.name].is_null())
}

/// A form's entries, by field.
#[derive(Default)]
pub struct Filled {
    /// Only the fields that were changed.
    pub typed: BTreeMap<String, Vec<String>>,
    /// As they were when it opened.
    pub shown: BTreeMap<String, Vec<String>>,
}

impl Filled {
    /// A list keeps what others have added to it or removed from it while the form was open.
    fn entries(&self, field: &Field) -> Option<Vec<String>> {
        let mut typed = self.typed.get(&field.name)?.clone();
        if let Some(shown) = self.shown.get(&field.name).filter(|_| field.shape == Shape::List && field.has_present) {
            typed.retain(|entry| field.entries.contains(entry) || !shown.contains(entry));
            let added = field.entries.iter().filter(|entry| !shown.contains(entry) && !typed.contains(entry));
            typed.extend(added.cloned().collect::<Vec<_>>());
        }
        Some(typed)
    }
}

/// Puts what was typed into `invocation`. A field that was not changed stays as it is. Tells whether the call can now
/// be made; if not, [`needed`] gives the next form.
pub fn fill_in(session: &Session, invocation: &mut Invocation, filled: &Filled) -> bool {
    let is_first_step = lacking_subject(session, invocation).is_some();
    for field in fields(session, invocation.command, &invocation.args) {
        // These cannot be left out. Without a value, a setting would return to its default.
        let unchanged =
            (!is_first_step && (field.format == SETTING_VALUE || field.is_required)).then_some(&field.entries);
        if let Some(entries) =
            filled.entries(&field).as_ref().or(unchanged.filter(|_| invocation.args[&field.name].is_null()))
        {
            invocation.args[&field.name] = field.value(session.workspace(), entries);
        }
    }
    invocation.args.as_object_mut().into_iter().for_each(|args| args.retain(|_, value| !value.is_null()));
    let is_complete = !is_first_step || invocation.args.as_object().is_some_and(|args| args.len() > 1);
    invocation.asks = if is_complete { Vec::new() } else { vec![ALL.into()] };
    is_complete
}

/// Every argument of `command` that can be typed, filled in from `args` or else with what is stored.
pub fn fields(session: &Session, command: &Command, args: &Value) -> Vec<Field> {
    let (workspace, schema, whole) = (session.workspace(), command.schema(), command.whole_schema());
    let present = command.present.map(|present| present(workspace, args)).unwrap_or_default();
    let typable = schema::arguments(&schema).filter(|(_, argument, _)| argument["items"]["type"] != "object");
    let fields = typable.map(|(name, argument, is_required)| {
        let format = whole["properties"][name]["format"].as_str().unwrap_or_default();
        let (is_switch, mut choices) = (argument["type"] == "boolean", choices(session, format, args));
        let listed = argument["enum"].as_array().into_iter().flatten().filter_map(Value::as_str);
        choices.extend(listed.chain(["yes", "no"].into_iter().filter(|_| is_switch)).map(unlabelled));
        let mut shape = match (argument["type"].as_str(), format) {
            (Some("array"), _) => Shape::List,
            (Some("integer" | "number"), _) => Shape::Number,
            (_, "prose") => Shape::Prose,
            (_, "content") => Shape::Content,
            _ => Shape::Line,
        };
        // A title is never sent to a model, so it costs no tokens.
        let about =
            argument["description"].as_str().or(whole["properties"][name]["title"].as_str()).unwrap_or_default();
        let mut hint = about.trim_start_matches(FOR_THE_PERSON).trim_start_matches([':', ' ']).to_owned();
        if let Some(setting) = named_settings::find(args["key"].as_str()).filter(|_| format == SETTING_VALUE) {
            hint = format!("{}: {} Empty it for the default.", setting.title, setting.about);
            hint.extend(setting.overridden(workspace));
            match setting.takes {
                Takes::Words(words) => choices = words.split(' ').map(unlabelled).collect(),
                Takes::Model => choices = self::choices(session, "model", args),
                Takes::Number(_) => shape = Shape::Number,
                Takes::List => shape = Shape::List,
                Takes::Text => {}
            }
        } else if name == "arguments" && command.id == PROMPT.id {
            let (definitions, typed) = (prompts::all(workspace), args["name"].as_str().unwrap_or_default());
            let found = definitions.find(typed.rsplit(' ').next().unwrap_or(typed)).ok().flatten();
            hint = found.and_then(|prompt| prompt.argument_hint.clone()).unwrap_or(hint);
        }
        let entries = typed_form(if args[name].is_null() { &present[name] } else { &args[name] });
        let is_open = ["model", "setting"].contains(&format) || format == SETTING_VALUE && args["key"] == "model";
        let is_closed = !is_open && !choices.is_empty() && choices.len() < MOST_CHOICES;
        let unlisted: Vec<_> =
            entries.iter().filter(|it| is_closed && choices.iter().all(|(one, _)| one != *it)).collect();
        choices.extend(unlisted.into_iter().map(|entry| unlabelled(entry)));
        let (choices, labels) = choices.into_iter().unzip();
        Field {
            name: name.to_owned(),
            is_secret: name == tools::SECRET_ARGUMENT,
            text: entries.join("\n"),
            format: format.to_owned(),
            has_present: !present[name].is_null(),
            hint,
            shape,
            is_required,
            is_switch,
            choices,
            labels,
            is_closed,
            entries,
        }
    });
    fields.collect()
}

fn unlabelled(value: &str) -> (String, String) {
    (value.to_owned(), String::new())
}

/// The values that an argument of this format can have, each with what it is.
fn choices(session: &Session, format: &str, args: &Value) -> Vec<(String, String)> {
    let workspace = session.workspace();
    let mut choices: Vec<_> = match format {
        INTENT => {
            let all = intents::all(workspace).into_iter().flatten().rev();
            all.map(|intent| (intent.id.to_string(), format!("{} ({})", intent.headline(), intent.status))).collect()
        }
        CONVERSATION => {
            conversations::list(workspace).into_iter().flatten().map(|it| (it.id.to_string(), it.title)).collect()
        }
        "turn" => {
            let conversation =
                args["session"].as_str().map_or_else(|| session.conversation_id().clone(), SessionId::from);
            let turns = conversations::turns(workspace, &conversation).into_iter().flatten().rev();
            turns.map(|(turn, prompt)| (turn.to_string(), prompt)).collect()
        }
        "running agent" => presence::running_agents(workspace)
            .into_iter()
            .flatten()
            .map(|it| (it.session.to_string(), it.title()))
            .collect(),
        "model" => {
            let rows = Index::of_models(workspace).search("", None, MOST_CHOICES).into_iter();
            let named = |row: Row| Some((row.payload.args["model"].as_str()?.to_owned(), row.subtitle));
            rows.filter_map(named).collect()
        }
        "provider" => providers::named().map(|provider| (provider.id.to_owned(), provider.title.to_owned())).collect(),
        "persona" => {
            persona::all(workspace).sound().map(|it| (it.entry.name.clone(), it.entry.description.clone())).collect()
        }
        "program" => AGENTS.into_iter().map(unlabelled).collect(),
        "extension" => extensions::installed(workspace).into_iter().map(|it| (it.name, it.description)).collect(),
        "marketplace" => marketplace::all(workspace).into_iter().flatten().map(|it| unlabelled(&it.name)).collect(),
        "status" => ["pending", "active", "blocked", "done", "cancelled"].map(unlabelled).into(),
        "memory" => lessons::memories(workspace).into_iter().flatten().map(|it| unlabelled(&it.text)).collect(),
        "setting" => named_settings::ALL.iter().map(|it| (it.key.to_owned(), it.title.to_owned())).collect(),
        _ => Vec::new(),
    };
    choices.truncate(MOST_CHOICES);
    choices.into_iter().map(|(value, label)| (value, text::one_line(&label, 120))).collect()
}

impl Field {
    pub(super) fn takes_an_intent(&self) -> bool {
        self.format == INTENT && self.shape != Shape::List
    }

    /// The argument for what was typed; null for none. The bus turns texts into numbers.
    pub(super) fn value(&self, workspace: &Workspace, typed: &[String]) -> Value {
        let whole = typed.join("\n");
        match (self.shape, whole.trim()) {
            (Shape::Content, _) => whole.into(),
            (_, "") if !self.has_present => Value::Null,
            (Shape::List, _) => {
                let entries: Vec<_> = typed.iter().flat_map(|entry| self.entries_in(workspace, entry)).collect();
                match self.format == SETTING_VALUE {
                    true if entries.is_empty() => "".into(),
                    true => toml::Value::from(entries).to_string().into(),
                    false => json!(entries),
                }
            }
            (_, "yes" | "true") if self.is_switch => true.into(),
            (_, "no" | "false") if self.is_switch => false.into(),
            (_, text) => text.into(),
        }
    }

    /// A command or a sentence is one entry. Names and globs are often typed in a row.
    fn entries_in(&self, workspace: &Workspace, typed: &str) -> Vec<String> {
        let start = typed.trim().split(['*', '?', '[', '{']).next().unwrap_or_default();
        let folder = if start == typed.trim() { start } else { start.rsplit_once('/').unwrap_or_default().0 };
        let is_one_path = || folder.contains([' ', ',']) && workspace.root().join(folder).exists();
        let is_known = self.entries.iter().chain(&self.choices).any(|known| known == typed);
        match typed.trim() {
            "" => Vec::new(),
            _ if is_known => vec![typed.to_owned()],
            one if ["", "prose"].contains(&&*self.format) || is_one_path() => vec![one.to_owned()],
            several => in_a_row(several),
        }
    }
}

/// Cuts at spaces and commas, except between quotes or braces, or after a backslash.
fn in_a_row(typed: &str) -> Vec<String> {
    let (mut entries, mut quote, mut depth, mut chars) = (vec![String::new()], None, 0, typed.chars());
    while let Some(char) = chars.next() {
        depth += i32::from(char == '{') - i32::from(char == '}');
        let last = entries.len() - 1;
        match char {
            '\\' => entries[last].extend([char].into_iter().chain(chars.next())),
            _ if quote == Some(char) => quote = None,
            '"' | '\'' if quote.is_none() && entries[last].is_empty() => quote = Some(char),
            _ if quote.is_none() && depth <= 0 && (char == ',' || char.is_whitespace()) => entries.push(String::new()),
            _ => entries[last].push(char),
        }
    }
    entries.retain(|entry| !entry.is_empty());
    entries
}

fn typed_form(value: &Value) -> Vec<String> {
    match value {
        Value::Null => Vec::new(),
        Value::String(text) => vec![text.clone()],
        Value::Bool(is_on) => vec![if *is_on { "yes" } else { "no" }.to_owned()],
        Value::Array(items) => items.iter().flat_map(typed_form).collect(),
        other => vec![other.to_string()],
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn globs_in_a_row_are_cut_only_between_globs() {
        let cut = super::in_a_row("src/**, docs *.{ts,tsx},'my file' it's\n\\[a\\ b,");
        assert_eq!(cut, ["src/**", "docs", "*.{ts,tsx}", "my file", "it's", "\\[a\\ b"]);
    }
}
