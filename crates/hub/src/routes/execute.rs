//! From a row, a slash command or typed text to a call of the person's.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use bailiwick_engine::call::{Command, Surface};
use bailiwick_engine::commands::{BUS, catalog};
use bailiwick_engine::palette::advice::{self, Advised};
use bailiwick_engine::palette::form::{self, Field, Filled, OnScreen};
use bailiwick_engine::palette::{Invocation, phrase};
use bailiwick_engine::{Approval, Caller, Choice, CommandResult, Frontend, IntentId, Refusal, Session, SessionId};
use bailiwick_text as text;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::search;
use crate::calls::{Call, Rest};
use crate::directives;
use crate::endpoint::Context;
use crate::problem::{Answer, Problem};
use crate::workspace::OpenWorkspace;

#[derive(Deserialize, JsonSchema)]
pub struct Execute {
    /// A row's id, or a command's
    id: Option<String>,
    /// Text as it was typed. What spells out no command goes to an agent
    input: Option<String>,
    /// A row's payload; or, with `id`, arguments for its command
    payload: Option<Map<String, Value>>,
    /// What was typed into the fields of a `form`. One that is left out stays as it is
    fields: Option<BTreeMap<String, Entries>>,
    /// What the form's lists held when it opened. Entries that others have added or removed since are then respected
    #[serde(default)]
    shown: BTreeMap<String, Vec<String>>,
    /// The conversation that the call is made in
    session: Option<SessionId>,
    /// The intent on screen, for a command that needs one; by default the conversation's
    intent: Option<IntentId>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
enum Entries {
    One(String),
    List(Vec<String>),
}

#[derive(Deserialize, JsonSchema)]
pub struct Line {
    /// Such as /status
    command: String,
    /// The conversation that the call is made in
    session: Option<SessionId>,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Executed {
    pub ok: bool,
    /// The slash command, as it was sent
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<CommandResult>,
    /// Nothing is done until this is answered
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval: Option<Offered>,
    /// Nothing was done, since arguments are missing
    #[serde(skip_serializing_if = "Option::is_none")]
    pub form: Option<Form>,
    /// The result's text in the page's words, with the calls that it suggests, if there are any
    #[serde(skip_serializing_if = "Option::is_none")]
    pub advised: Option<Advised>,
}

#[derive(Serialize, JsonSchema)]
pub struct Form {
    title: String,
    /// Send it back, with `fields`
    payload: Invocation,
    fields: Vec<Field>,
}

#[derive(Serialize, JsonSchema)]
pub struct Offered {
    #[serde(flatten)]
    approval: Approval,
    /// The answers that it takes
    choices: Vec<Choice>,
}

impl From<Approval> for Offered {
    fn from(approval: Approval) -> Self {
        Self { choices: approval.choices(), approval }
    }
}

impl From<Rest> for Executed {
    fn from(rest: Rest) -> Self {
        match rest {
            Rest::Ended(result) => Self { ok: result.success, result: Some(*result), ..Self::default() },
            Rest::Asking(approval) => Self { approval: Some((*approval).into()), ..Self::default() },
        }
    }
}

impl Executed {
    /// Waits until `call` has ended or asks something, other than the question `answered`.
    pub fn of(call: &Call, answered: Option<i64>) -> Answer<Self> {
        let mut executed = Self::from(call.rest(answered)?);
        let reworded = |text: &str| call.session().map(|session| advice::reworded(session, Surface::Page, text));
        executed.advised =
            executed.result.as_ref().and_then(|result| reworded(result.text())).filter(|it| !it.steps.is_empty());
        if let Some(question) = executed.approval.as_mut().map(|offered| &mut offered.approval.question) {
            reworded(&question.detail).into_iter().for_each(|advised| question.detail = advised.text);
        }
        Ok(executed)
    }
}

pub fn row(context: &Context, execute: Execute) -> Answer<Json<Executed>> {
    let Execute { id, input, payload, fields, shown, session: conversation, intent } = execute;
    let payload = Value::Object(payload.unwrap_or_default());
    // Beside an id, `command` may be an argument of that row's command.
    let spelt = payload["command"].as_str().filter(|_| payload["args"].is_object() || id.is_none());
    let found = match id.as_deref().filter(|id| !id.is_empty()).map(|id| search::find(context, id)) {
        Some(Err(problem)) if spelt.is_none() && input.is_none() => return Err(problem),
        found => found.and_then(Result::ok),
    };
    let workspace =
        found.as_ref().map_or(Ok(Arc::clone(&context.workspace)), |(_, root)| context.hub.workspace(root.to_str()))?;
    let conversation = conversation.filter(|_| Arc::ptr_eq(&workspace, &context.workspace));
    let person = workspace.person(conversation.as_ref(), Frontend::default())?;
    let (row, input) = (found.map(|(row, _)| row), input.as_deref().map(str::trim).filter(|input| !input.is_empty()));
    let mut invocation = match (spelt, row, input) {
        (Some(id), ..) => {
            Invocation::new(command(id)?, payload["args"].as_object().cloned().unwrap_or_default().into())
        }
        (None, Some(row), input) => completed(&person, row.payload, &payload, input),
        (None, None, Some(input)) if is_slash_command(input) => understood(&person, input)?,
        (None, None, Some(input)) => phrase::as_typed(&person, &OnScreen::default(), input, None).row.payload,
        (None, None, None) => return Err(Problem::bad_request("Nothing was named. Give `id`, `input` or `payload`.")),
    };
    if let Some(fields) = fields {
        let entries = |(name, typed)| match typed {
            Entries::One(text) => (name, vec![text]),
            Entries::List(entries) => (name, entries),
        };
        if form::fill_in(&person, &mut invocation, &Filled { typed: fields.into_iter().map(entries).collect(), shown })
        {
            let call = directives::start(&context.hub, &workspace, conversation.as_ref(), invocation)?;
            return Executed::of(&call, None).map(Json);
        }
    } else if let Some(asks) = payload["asks"].as_array().filter(|asks| !asks.is_empty()) {
        invocation.asks = asks.iter().filter_map(Value::as_str).map(str::to_owned).collect();
    } else if invocation.asks.iter().any(|name| !invocation.args[name].is_null()) {
        invocation.asks.clear();
    }
    let intent = intent.filter(|_| Arc::ptr_eq(&workspace, &context.workspace));
    run(context, &workspace, &person, (conversation.as_ref(), intent), invocation).map(Json)
}

pub fn line(context: &Context, line: Line) -> Answer<Json<Executed>> {
    let (workspace, conversation) = (&context.workspace, line.session.as_ref());
    let person = workspace.person(conversation, Frontend::default())?;
    let executed = match understood(&person, line.command.trim()) {
        Ok(invocation) => run(context, workspace, &person, (conversation, None), invocation)?,
        Err(unknown) => refused(&person, &text::one_line(&line.command, 80), json!({}), unknown.message),
    };
    Ok(Json(Executed { command: Some(line.command), ..executed }))
}

/// Makes the call, or gives its form if it lacks arguments.
fn run(
    context: &Context,
    workspace: &Arc<OpenWorkspace>,
    person: &Arc<Session>,
    (conversation, intent): (Option<&SessionId>, Option<IntentId>),
    mut invocation: Invocation,
) -> Answer<Executed> {
    let chat = conversation.map(|_| OnScreen::chat(person)).unwrap_or_default();
    match form::needed(person, &OnScreen { intent: intent.or(chat.intent), ..chat }, &mut invocation) {
        Some(fields) => Ok(unmade(invocation, fields)),
        None => Executed::of(&*directives::start(&context.hub, workspace, conversation, invocation)?, None),
    }
}

fn unmade(Invocation { command, args, .. }: Invocation, fields: Vec<Field>) -> Executed {
    let reason = format!("{} needs arguments, so nothing was done. It takes {}.", command.id, command.signature());
    let result = CommandResult::unmade(command.id, args.clone(), reason);
    // A form of a few fields would not show what it acts on.
    let is_unshown = |name: &&str| command.works_on_an_intent && fields.iter().all(|field| field.name != *name);
    let intent = ["intent", "id"].into_iter().filter(is_unshown).find_map(|name| args[name].as_str());
    let title = intent.map_or(command.title.into(), |id| format!("{} ({})", command.title, text::one_line(id, 80)));
    let form = Form { title, payload: Invocation::new(command, args), fields };
    Executed { result: Some(result), form: Some(form), ..Executed::default() }
}

fn refused(person: &Arc<Session>, id: &str, args: Value, reason: String) -> Executed {
    Rest::Ended(BUS.call_after(person, || Err(Refusal::unreadable_call(reason)), Caller::Person, id, args).into())
        .into()
}

/// A row's call, with the arguments that came with it as JSON or as the rest of a slash command.
fn completed(person: &Session, mut invocation: Invocation, args: &Value, input: Option<&str>) -> Invocation {
    let id = invocation.command.id;
    let typed = input.filter(|_| invocation.args == json!({})).and_then(|input| {
        let whole = phrase::understand(person, input).filter(|whole| whole.command.id == id);
        whole.or_else(|| phrase::understand(person, &format!("/{id} {input}")))
    });
    let given = typed.iter().map(|typed| &typed.args).chain([args]).filter_map(Value::as_object);
    given.flatten().for_each(|(name, value)| invocation.args[name] = value.clone());
    invocation
}

/// A path at the start of a sentence is no command.
fn is_slash_command(input: &str) -> bool {
    let word = input.strip_prefix('/').and_then(|rest| rest.split_whitespace().next());
    word.is_some_and(|word| !word.contains(['/', '.']))
}

fn understood(person: &Session, line: &str) -> Answer<Invocation> {
    let slashed = || phrase::understand(person, &format!("/{line}"));
    phrase::understand(person, line)
        .or_else(slashed)
        .ok_or_else(|| unknown(line.split_whitespace().next().unwrap_or_default()))
}

fn command(id: &str) -> Answer<&'static Command> {
    catalog::find(id).ok_or_else(|| unknown(id))
}

fn unknown(id: &str) -> Problem {
    Problem::not_found(format!(
        "There is no command \"{}\". Search for it in the Command Center.",
        text::one_line(id, 80)
    ))
}
