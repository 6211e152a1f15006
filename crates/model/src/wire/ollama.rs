//! Ollama's own chat format: the only one in which it can be told the window, and to refuse what does not fit.

use serde_json::Value;

use super::json::{Json, object};
use super::{Decoder, arguments_object, arguments_text, chat, count, in_order, spoken, text};
use crate::choice::Target;
use crate::draft::Draft;
use crate::failure::Failure;
use crate::{Finish, Message, Request, ToolCall};

pub(super) fn body<'a>(target: &'a Target, request: &Request<'a>) -> Json<'a> {
    let mut options = object! {"num_ctx": target.window};
    options.add("num_predict", request.max_output_tokens);
    options.add("temperature", request.temperature);
    options.add_list("stop", request.stop.iter().copied());
    let mut body = object! {"model": &target.name, "truncate": false, "shift": false, "options": options};
    // A reply that has been begun cannot also open with thinking.
    body.add("think", request.prefill.map(|_| false.into()).or(target.effort.as_deref().map(level)));
    body.add_list("tools", request.tools.iter().map(chat::tool));
    let system = (!request.system.is_empty()).then(|| object! {"role": "system", "content": request.system});
    let prefill = request.prefill.map(|prefill| object! {"role": "assistant", "content": prefill});
    body.add_list("messages", system.into_iter().chain(in_order(request.messages).map(message)).chain(prefill));
    body
}

/// Ollama knows four levels, and its `/v1` routes round the others in the same way.
fn level(effort: &str) -> Json<'_> {
    match effort {
        "none" => false.into(),
        "minimal" => "low".into(),
        "xhigh" | "ultra" => "max".into(),
        _ => effort.into(),
    }
}

fn message(message: &Message) -> Json<'_> {
    let mut json = match message {
        Message::User { text, .. } => object! {"role": "user", "content": text},
        Message::ToolResult { call_id, name, text, .. } => {
            object! {"role": "tool", "tool_call_id": call_id, "tool_name": name, "content": text}
        }
        Message::Assistant(turn) => {
            let mut json = object! {"role": "assistant", "content": spoken(turn).unwrap_or_default()};
            json.add("thinking", Some(&turn.reasoning).filter(|text| !text.is_empty() && turn.provider == "ollama"));
            let calls = turn.calls.iter().map(|call| {
                let function = object! {"name": &call.name, "arguments": arguments_object(&call.arguments)};
                object! {"id": &call.id, "function": function}
            });
            json.add_list("tool_calls", calls);
            json
        }
    };
    json.add_list("images", super::images_of(message).iter().map(|image| &image.data));
    json
}

#[derive(Default)]
pub(super) struct Stream;

impl Decoder for Stream {
    fn event(&mut self, event: Value, draft: &mut Draft<'_>) -> Result<bool, Failure> {
        let message = &event["message"];
        draft.push_reasoning(text(&message["thinking"]));
        draft.push_text(text(&message["content"]));
        for call in message["tool_calls"].as_array().into_iter().flatten() {
            super::room_for_another(&draft.turn.calls)?;
            let (name, arguments) = (text(&call["function"]["name"]), arguments_text(&call["function"]["arguments"]));
            draft.turn.calls.push(ToolCall { id: text(&call["id"]).into(), name: name.into(), arguments, cut: false });
        }
        if event["done"] == true {
            draft.finish = Some(if event["done_reason"] == "length" { Finish::Length } else { Finish::Done });
            draft.usage.input = count(&event["prompt_eval_count"]);
            draft.usage.output = count(&event["eval_count"]);
        }
        Ok(draft.finish.is_some())
    }

    fn close(&mut self, draft: &mut Draft<'_>) {
        super::settle_ids(&mut draft.turn.calls);
    }
}
