//! The wire formats. Each writes a request's body and decodes a stream's events, and knows nothing of HTTP.

mod anthropic;
mod chat;
mod json;
mod ollama;
mod responses;

use std::collections::BTreeSet;

use bailiwick_known::providers::Format;
use serde_json::Value;

use self::json::Json;
use crate::choice::Target;
use crate::draft::Draft;
use crate::failure::Failure;
use crate::message::new_call_id;
use crate::probe::Server;
use crate::{Image, Message, Request, ToolCall, Turn};

/// Providers refuse empty text, and leaving a message out would break the order of turns.
const EMPTY: &str = "(empty)";
/// The most calls, blocks or items in one reply.
const MAX_PARTS: usize = 1024;
/// The most searches in one request, where a provider can be told.
const MAX_SEARCHES: u32 = 5;
/// The setting with which Anthropic clears old tool output, and the beta that it needs.
pub(crate) const CONTEXT_EDITING: &str = "context_management";
pub(crate) const CONTEXT_EDITING_BETA: &str = "context-management-2025-06-27";
/// Settings that a request can do without, if the server refuses them. Those that are missed least come first.
pub(crate) const OPTIONAL_SETTINGS: &[&str] = &[
    "input.output.prompt_cache_breakpoint",
    "session_id",
    "prompt_cache_key",
    "temperature",
    "stop",
    "reasoning.summary",
    "thinking.display",
    "stream_options",
    "include",
    "plugins",
    "cache_control",
    CONTEXT_EDITING,
    "output_config",
    "reasoning.effort",
    "reasoning_effort",
    "reasoning",
    "think",
    "thinking",
];

/// A wire format.
#[derive(Clone, Copy)]
pub(crate) struct Wire {
    /// Below the base URL, or beside its `/v1` if it starts with a slash.
    pub path: &'static str,
    pub body: for<'a> fn(&'a Target, &Request<'a>) -> Json<'a>,
    pub decoder: fn() -> Box<dyn Decoder>,
}

impl Wire {
    pub fn of(target: &Target) -> Self {
        match target.provider.format {
            _ if target.server == Server::Ollama => {
                Self { path: "/api/chat", body: ollama::body, decoder: new::<ollama::Stream> }
            }
            Format::Anthropic => Self { path: "messages", body: anthropic::body, decoder: new::<anthropic::Stream> },
            Format::Responses => Self { path: "responses", body: responses::body, decoder: new::<responses::Stream> },
            Format::Chat => Self { path: "chat/completions", body: chat::body, decoder: new::<chat::Stream> },
        }
    }
}

fn new<D: Decoder + Default + 'static>() -> Box<dyn Decoder> {
    Box::<D>::default()
}

pub(crate) trait Decoder {
    /// Takes one event. True if it closes the reply.
    fn event(&mut self, event: Value, draft: &mut Draft<'_>) -> Result<bool, Failure>;

    /// Whether `[DONE]` closes the reply.
    fn ends_at_done(&self) -> bool {
        false
    }

    /// Gives the draft its calls, and the JSON to replay, which must be valid in a request however the reply ended.
    fn close(&mut self, draft: &mut Draft<'_>);
}

/// Errs on the high side for code and English, which take nearer four bytes a token.
pub(crate) fn estimate_tokens(request: &Request<'_>) -> u64 {
    let tools = request.tools.iter().map(|tool| tool.description.len() + tool.schema.to_string().len());
    let messages = request.messages.iter().map(|message| match message {
        Message::User { text, .. } | Message::ToolResult { text, .. } => text.len(),
        Message::Assistant(turn) => turn.text.len() + turn.calls.iter().map(|call| call.arguments.len()).sum::<usize>(),
    });
    (request.system.len() + tools.chain(messages).map(|bytes| bytes + 16).sum::<usize>()) as u64 / 3
}

/// The history in the order that providers demand: a turn's results come before anything that the user added.
fn in_order(messages: &[Message]) -> impl Iterator<Item = &Message> {
    let is_turn = |message: &Message| matches!(message, Message::Assistant(_));
    let is_user = |message: &&Message| matches!(message, Message::User { .. });
    messages
        .chunk_by(move |_, next| !is_turn(next))
        .flat_map(move |run| run.iter().filter(move |message| !is_user(message)).chain(run.iter().filter(is_user)))
}

/// The turn's own JSON, if this request can carry it. Only Anthropic's models can be given one another's reasoning.
fn replayable<'a>(turn: &'a Turn, target: &Target, request: &Request<'_>) -> Option<&'a [Value]> {
    let same_model = turn.model == target.name || target.provider.format == Format::Anthropic;
    let fits =
        turn.provider == target.provider.id && same_model && (!request.tools.is_empty() || request.search.is_some());
    (fits && !turn.raw.is_empty()).then_some(&turn.raw)
}

pub(crate) fn or_empty(text: &str) -> &str {
    if text.trim().is_empty() { EMPTY } else { text }
}

/// What a turn says when it is rebuilt from its neutral parts.
fn spoken(turn: &Turn) -> Option<&str> {
    (turn.calls.is_empty() || !turn.text.trim().is_empty()).then(|| or_empty(&turn.text))
}

/// Servers parse the arguments of past calls, and refuse a history in which they are broken.
fn valid_arguments(arguments: &str) -> &str {
    // This runs for every call in every request. Skimming is quicker, but lets half a surrogate pair through.
    let is_json = match arguments.contains("\\u") {
        true => serde_json::from_str::<Value>(arguments).is_ok(),
        false => serde_json::from_str::<serde::de::IgnoredAny>(arguments).is_ok(),
    };
    let is_object = is_json && arguments.trim_start().starts_with('{');
    if is_object { arguments } else { "{}" }
}

fn arguments_object(arguments: &str) -> Value {
    serde_json::from_str(arguments).ok().filter(Value::is_object).unwrap_or_else(|| serde_json::json!({}))
}

/// An id or name within `[A-Za-z0-9_-]{1,64}`.
pub(crate) fn identifier(text: &str) -> String {
    let allowed = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    if text.is_empty() { "unnamed".into() } else { text.chars().map(allowed).take(64).collect() }
}

/// Gives a new id to each call that came with none, or with another's.
fn settle_ids(calls: &mut [ToolCall]) {
    let mut seen = BTreeSet::new();
    for call in calls {
        if call.id.is_empty() || !seen.insert(call.id.clone()) {
            call.id = new_call_id();
        }
    }
}

pub(crate) fn images_of(message: &Message) -> &[Image] {
    match message {
        Message::User { images, .. } | Message::ToolResult { images, .. } => images,
        Message::Assistant(_) => &[],
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

/// Arguments as text, whether the server sent them so or as an object.
fn arguments_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// Appends to a string field of an object.
fn append(object: &mut Value, key: &str, delta: &str) {
    match object.as_object_mut().map(|fields| fields.entry(key).or_insert(Value::Null)) {
        Some(Value::String(text)) => text.push_str(delta),
        Some(other) => *other = delta.into(),
        None => {}
    }
}

fn room_for_another<T>(parts: &[T]) -> Result<(), Failure> {
    let too_many = || Failure::new(crate::failure::Kind::Nonsense, format!("the reply has over {MAX_PARTS} parts"));
    if parts.len() < MAX_PARTS { Ok(()) } else { Err(too_many()) }
}
