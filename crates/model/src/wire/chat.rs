//! Chat Completions, as the many servers that imitate it speak it.

use bailiwick_known::providers::{COMPAT, OPENROUTER};
use serde_json::{Map, Value, json};

use super::json::{Json, object};
use super::{Decoder, append, arguments_text, count, in_order, replayable, spoken, text, valid_arguments};
use crate::choice::Target;
use crate::draft::Draft;
use crate::failure::Failure;
use crate::{Finish, Image, Message, Request, Tool, ToolCall, Turn, Usage};

/// Gemini drops a call that it cannot parse, and tells of it only in the finish reason.
const MALFORMED: &str = "That tool call was not run: it was malformed. Make the call again.";

pub(super) fn body<'a>(target: &'a Target, request: &Request<'a>) -> Json<'a> {
    let mut body = object! {"model": &target.name, "stream": true, "stream_options": object! {"include_usage": true}};
    let is_openai =
        target.provider == COMPAT && ["gpt-5", "gpt-6", "o1", "o3", "o4"].iter().any(|n| target.name.starts_with(n));
    body.add(if is_openai { "max_completion_tokens" } else { "max_tokens" }, request.max_output_tokens);
    body.add("temperature", request.temperature);
    body.add_list("stop", request.stop.iter().copied());
    if target.provider == OPENROUTER {
        body.add("reasoning", target.effort.as_ref().map(|effort| object! {"effort": effort}));
        body.add("session_id", (!request.cache_key.is_empty()).then(|| super::identifier(request.cache_key)));
        // For a small window it would drop the middle of the conversation without a word.
        body.add_list("plugins", [object! {"id": "context-compression", "enabled": false}]);
        // Claude is cached only on request, and a router may choose it.
        let vendor = target.name.trim_start_matches('~').split('/').next();
        let caches = matches!(vendor, Some("anthropic" | "openrouter")) && !request.tools.is_empty();
        body.add("cache_control", caches.then(|| object! {"type": "ephemeral"}));
    } else {
        body.add("reasoning_effort", target.effort.as_ref());
    }
    body.add_list("tools", request.tools.iter().map(tool).chain(request.search.map(search_tool)));
    body.add("messages", Some(messages(target, request)));
    body
}

pub(super) fn tool(tool: &Tool) -> Json<'_> {
    let function = object! {"name": &tool.name, "description": &tool.description, "parameters": &tool.schema};
    object! {"type": "function", "function": function}
}

/// Only OpenRouter has one.
fn search_tool(blocked: &[String]) -> Json<'_> {
    let mut parameters = object! {"max_uses": super::MAX_SEARCHES};
    parameters.add_list("excluded_domains", blocked);
    object! {"type": "openrouter:web_search", "parameters": parameters}
}

fn messages<'a>(target: &Target, request: &Request<'a>) -> Vec<Json<'a>> {
    let mut messages = Vec::new();
    if !request.system.is_empty() {
        messages.push(object! {"role": "system", "content": request.system});
    }
    // A result holds only text, so its images follow the turn's last result.
    let mut images: Vec<&Image> = Vec::new();
    let mut history = in_order(request.messages).peekable();
    while let Some(message) = history.next() {
        images.extend(super::images_of(message));
        match message {
            Message::User { text, .. } => messages.push(user(text, std::mem::take(&mut images))),
            Message::Assistant(turn) => messages.push(assistant(turn, target, request)),
            Message::ToolResult { call_id, text, .. } => {
                messages.push(object! {"role": "tool", "tool_call_id": call_id, "content": text});
                if !images.is_empty() && !matches!(history.peek(), Some(Message::ToolResult { .. })) {
                    messages.push(user("The images of the results above:", std::mem::take(&mut images)));
                }
            }
        }
    }
    messages.extend(request.prefill.map(|prefill| object! {"role": "assistant", "content": prefill}));
    messages
}

fn user<'a>(text: &'a str, images: Vec<&'a Image>) -> Json<'a> {
    if images.is_empty() {
        return object! {"role": "user", "content": text};
    }
    let image = |image| object! {"type": "image_url", "image_url": object! {"url": Json::DataUrl(image)}};
    let parts = [object! {"type": "text", "text": text}].into_iter().chain(images.into_iter().map(image));
    object! {"role": "user", "content": parts.collect::<Vec<_>>()}
}

/// Rebuilds a turn, with what its server added to the message and to each call.
fn assistant<'a>(turn: &'a Turn, target: &Target, request: &Request<'_>) -> Json<'a> {
    let own = replayable(turn, target, request).and_then(<[Value]>::first).unwrap_or(&Value::Null);
    let content = spoken(turn).map_or(Json::Owned(Value::Null), Json::from);
    let mut message = object! {"role": "assistant", "content": content};
    // DeepSeek wants this field on every turn, and Gemini a signature on every call.
    let blank = (target.name.starts_with("deepseek") && !target.name.contains("r1")).then_some(Json::Text(""));
    message.add("reasoning_content", own.get("reasoning_content").map(Json::from).or(blank));
    message.add("reasoning", own.get("reasoning"));
    message.add("reasoning_details", own.get("reasoning_details"));
    let lacks_signature =
        target.name.contains("gemini") && target.provider != OPENROUTER && own.get("tool_calls").is_none();
    let calls = turn.calls.iter().enumerate().map(|(index, call)| {
        let function = object! {"name": &call.name, "arguments": valid_arguments(&call.arguments)};
        let mut json = object! {"id": &call.id, "type": "function", "function": function};
        let unsigned = lacks_signature
            .then(|| object! {"google": object! {"thought_signature": "skip_thought_signature_validator"}});
        json.add("extra_content", own["tool_calls"][index].get("extra_content").map(Json::from).or(unsigned));
        json
    });
    message.add_list("tool_calls", calls);
    message
}

#[derive(Default)]
pub(super) struct Stream {
    /// For each of the draft's calls, its `index` and its `extra_content`.
    calls: Vec<(Option<u64>, Option<Value>)>,
    /// The reasoning, and the name that it came under.
    reasoning: Option<(&'static str, String)>,
    details: Vec<Value>,
    /// The pages that a search has found.
    annotations: Vec<Value>,
    refusal: String,
    started: bool,
}

impl Decoder for Stream {
    fn event(&mut self, event: Value, draft: &mut Draft<'_>) -> Result<bool, Failure> {
        let choice = &event["choices"][0];
        self.started |= choice.is_object();
        // A server that does not stream sends the whole `message`.
        let whole = choice.get("delta").is_none() && choice["message"].is_object();
        let delta = &choice[if whole { "message" } else { "delta" }];
        if let Some(key) = ["reasoning_content", "reasoning"].into_iter().find(|key| !text(&delta[key]).is_empty()) {
            self.reasoning.get_or_insert((key, String::new())).1.push_str(text(&delta[key]));
            draft.push_reasoning(text(&delta[key]));
        }
        for detail in delta["reasoning_details"].as_array().into_iter().flatten() {
            self.add_detail(detail)?;
        }
        let room = super::MAX_PARTS - self.annotations.len();
        self.annotations.extend(delta["annotations"].as_array().into_iter().flatten().take(room).cloned());
        match &delta["content"] {
            Value::Array(parts) => parts.iter().for_each(|part| draft.push_text(text(&part["text"]))),
            content => draft.push_text(text(content)),
        }
        self.refusal.push_str(text(&delta["refusal"]));
        for piece in delta["tool_calls"].as_array().into_iter().flatten() {
            self.add_to_call(piece, &mut draft.turn.calls)?;
        }
        read_usage(&event["usage"], draft);
        match text(&choice["finish_reason"]) {
            "" => {}
            "length" => draft.finish = Some(Finish::Length),
            // Gemini adds its own reason, as in `content_filter: RECITATION`.
            why if why.starts_with("content_filter") => draft.finish = Some(Finish::Refused(why.into())),
            why if why.to_ascii_lowercase().ends_with("malformed_function_call") => {
                draft.finish = Some(Finish::BadCall(MALFORMED.into()));
            }
            why @ ("error" | "insufficient_system_resource") => {
                return Err(Failure::passing(format!("the server ended the reply with `{why}`")));
            }
            _ => draft.finish = Some(Finish::Done),
        }
        Ok(whole)
    }

    fn ends_at_done(&self) -> bool {
        self.started
    }

    /// Keeps only what the turn's neutral parts cannot rebuild.
    fn close(&mut self, draft: &mut Draft<'_>) {
        super::settle_ids(&mut draft.turn.calls);
        if !self.refusal.is_empty() {
            draft.finish = Some(Finish::Refused(std::mem::take(&mut self.refusal)));
        }
        if self.details.extract_if(.., |detail| lacks_signature(detail)).count() > 0 {
            self.reasoning = None;
        }
        let mut own: Map<_, _> =
            self.reasoning.take().map(|(key, text)| (key.into(), text.into())).into_iter().collect();
        if !self.details.is_empty() {
            own.insert("reasoning_details".into(), std::mem::take(&mut self.details).into());
        }
        if !self.annotations.is_empty() {
            own.insert("annotations".into(), std::mem::take(&mut self.annotations).into());
        }
        if self.calls.iter().any(|(_, extra)| extra.is_some()) {
            let call =
                |(_, extra): (_, Option<Value>)| extra.map_or(json!({}), |extra| json!({"extra_content": extra}));
            own.insert("tool_calls".into(), self.calls.drain(..).map(call).collect());
        }
        draft.turn.raw.extend((!own.is_empty()).then_some(Value::Object(own)));
    }
}

impl Stream {
    fn add_to_call(&mut self, piece: &Value, calls: &mut Vec<ToolCall>) -> Result<(), Failure> {
        let (id, name, index) = (text(&piece["id"]), text(&piece["function"]["name"]), piece["index"].as_u64());
        let arguments = arguments_text(&piece["function"]["arguments"]);
        let continued = (0..calls.len())
            .rfind(|&at| (index.is_none() || self.calls[at].0 == index) && (id.is_empty() || calls[at].id == id))
            // With nothing else to go by, a name after finished arguments begins the next call.
            .filter(|&at| name.is_empty() || arguments.is_empty() && !id.is_empty() || !is_finished(&calls[at]));
        let at = continued.unwrap_or(calls.len());
        if continued.is_none() {
            super::room_for_another(calls)?;
            calls.push(ToolCall { id: id.into(), ..ToolCall::default() });
            self.calls.push((index, None));
        }
        if calls[at].name.is_empty() {
            calls[at].name = name.into();
        }
        calls[at].arguments.push_str(&arguments);
        if piece["extra_content"].is_object() {
            self.calls[at].1 = Some(piece["extra_content"].clone());
        }
        Ok(())
    }

    /// OpenRouter streams each block of reasoning in pieces, and wants it back whole.
    fn add_detail(&mut self, piece: &Value) -> Result<(), Failure> {
        let key = text(&piece["type"]).strip_prefix("reasoning.").filter(|key| matches!(*key, "text" | "summary"));
        let same_block = |last: &&mut Value| last["type"] == piece["type"] && last["index"] == piece["index"];
        match (key, self.details.last_mut().filter(same_block)) {
            (Some(key), Some(last)) => {
                append(last, key, text(&piece[key]));
                for field in ["signature", "format"].into_iter().filter(|field| !text(&piece[field]).is_empty()) {
                    last[field] = piece[field].clone();
                }
            }
            _ => {
                super::room_for_another(&self.details)?;
                self.details.push(piece.clone());
            }
        }
        Ok(())
    }
}

/// Claude and Gemini refuse such reasoning when it comes back, as after a reply that was cut short.
fn lacks_signature(detail: &Value) -> bool {
    detail["type"] == "reasoning.text"
        && ["anthropic-claude-v1", "google-gemini-v1"].contains(&text(&detail["format"]))
        && text(&detail["signature"]).is_empty()
}

fn is_finished(call: &ToolCall) -> bool {
    call.arguments.trim_end().ends_with('}') && call.input().is_ok()
}

fn read_usage(usage: &Value, draft: &mut Draft<'_>) {
    if usage.is_object() {
        let cache = &usage["prompt_tokens_details"];
        draft.usage = Usage {
            input: count(&usage["prompt_tokens"]),
            cache_read: count(&cache["cached_tokens"]).max(count(&usage["prompt_cache_hit_tokens"])),
            cache_write: count(&cache["cache_write_tokens"]),
            // Gemini counts its thinking in the total alone.
            output: count(&usage["completion_tokens"])
                .max(count(&usage["total_tokens"]).saturating_sub(count(&usage["prompt_tokens"]))),
        };
        // With the person's own key for the provider, OpenRouter's `cost` is only its fee.
        let billed_apart =
            usage["cost_details"]["upstream_inference_cost"].as_f64().filter(|_| usage["is_byok"] == true);
        draft.cost = usage["cost"].as_f64().map(|cost| cost + billed_apart.unwrap_or(0.0)).filter(|cost| *cost >= 0.0);
    }
}
