//! Chat Completions, and its servers' quirks.

use bailiwick_model::{Message, Request};
use serde_json::{Value, json};

use crate::mock::{Answer, End, Mock, after, calls, greet, request, watch};
use crate::streams::{chat, says};

const ID: &str = "compat/m";

fn piece(id: Option<&str>, index: Option<u32>, name: Option<&str>, arguments: &str) -> Value {
    json!({"tool_calls": [{"id": id, "index": index, "function": {"name": name, "arguments": arguments}}]})
}

/// The assistant message that `id` sends back after a reply of `deltas`.
fn replayed(id: &str, deltas: impl IntoIterator<Item = Value>) -> Value {
    let mock = Mock::new([chat(deltas, "stop"), says(ID, "ok")]);
    let model = mock.model(id);
    watch(&model, &request(&after(&greet(&model).unwrap()))).0.unwrap();
    mock.last()["messages"][2].clone()
}

#[test]
fn two_calls_stay_apart_whatever_their_ids_and_indexes() {
    let (a, b, name) = (Some("a"), Some("b"), Some("read_file"));
    let halves = |id, index, later_id, n: u8| {
        [piece(id, index, name, "{\"n\":"), piece(later_id, index, None, &format!("{n}}}"))]
    };
    let [[a0, a1], [b0, b1]] = [halves(a, Some(0), None, 1), halves(b, Some(1), None, 2)];
    for pieces in [
        [halves(a, Some(0), None, 1), halves(b, Some(0), None, 2)],
        [halves(a, None, None, 1), halves(b, None, None, 2)],
        [halves(a, Some(0), a, 1), halves(b, Some(0), b, 2)],
        [halves(None, None, None, 1), halves(None, None, None, 2)],
        [halves(a, Some(0), None, 1), halves(a, Some(1), None, 2)],
        [[a0, b0], [a1, b1]],
    ] {
        let reply = greet(&Mock::new([chat(pieces.concat(), "stop")]).model(ID)).unwrap();
        assert_eq!(calls(&reply), [("read_file", r#"{"n":1}"#), ("read_file", r#"{"n":2}"#)], "{pieces:?}");
        assert!(!reply.turn.calls[0].id.is_empty() && reply.turn.calls[0].id != reply.turn.calls[1].id);
    }
}

#[test]
fn a_finish_reason_is_enough_without_usage_or_done() {
    for end in [End::Clean, End::Cut, End::Stall] {
        assert_eq!(greet(&Mock::new([says(ID, "a").ending(2, end)]).model(ID)).unwrap().turn.text, "a");
    }
}

#[test]
fn reasoning_goes_back_under_the_name_it_came_by() {
    for key in ["reasoning", "reasoning_content"] {
        let deltas = [json!({key: "h"}), json!({key: "m", "content": "ok"})];
        assert_eq!(replayed(ID, deltas), json!({"role": "assistant", "content": "ok", key: "hm"}));
    }
    assert_eq!(replayed("compat/deepseek-v4-pro", [json!({"content": "ok"})])["reasoning_content"], "");
}

#[test]
fn openrouters_reasoning_is_joined_and_its_cost_is_taken() {
    let encrypted = json!({"type": "reasoning.encrypted", "data": "E"});
    let text = |text| json!({"type": "reasoning.text", "text": text});
    let details = [text("h"), text("m"), json!({"type": "reasoning.text", "signature": "S"}), encrypted.clone()];
    let message = replayed("openrouter/a/b", details.map(|detail| json!({"reasoning_details": [detail]})));
    assert_eq!(
        message["reasoning_details"],
        json!([{"type": "reasoning.text", "text": "hm", "signature": "S"}, encrypted])
    );

    let priced = json!({"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": {"cost": 0.25}});
    assert_eq!(greet(&Mock::new([Answer::events([priced])]).model("openrouter/a/b")).unwrap().cost, Some(0.25));
}

#[test]
fn with_the_persons_own_key_at_openrouter_the_providers_bill_counts_too() {
    for (is_byok, cost) in [(true, 5.25), (false, 0.25)] {
        let usage = json!({"cost": 0.25, "is_byok": is_byok, "cost_details": {"upstream_inference_cost": 5}});
        let priced = json!({"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": usage});
        assert_eq!(greet(&Mock::new([Answer::events([priced])]).model("openrouter/a/b")).unwrap().cost, Some(cost));
    }
}

#[test]
fn claudes_reasoning_goes_back_to_openrouter_only_with_its_signature() {
    for (format, signature, goes_back) in
        [("anthropic-claude-v1", "", false), ("anthropic-claude-v1", "S", true), ("unknown", "", true)]
    {
        let first = json!({"reasoning": "hm", "reasoning_details": [{"type": "reasoning.text", "text": "hm"}]});
        let last = json!({"type": "reasoning.text", "format": format, "signature": signature});
        let message = replayed("openrouter/a/b", [first, json!({"content": "ok", "reasoning_details": [last]})]);
        assert_eq!(["reasoning", "reasoning_details"].map(|key| message.get(key).is_some()), [goes_back; 2]);
    }
}

#[test]
fn geminis_signature_goes_back_on_its_call() {
    let signature = json!({"google": {"thought_signature": "S"}});
    let mut call = piece(Some("a"), None, Some("read_file"), "{}");
    let unsigned = replayed("compat/gemini-3", [call.clone()]).to_string();
    assert!(unsigned.contains("skip_thought_signature_validator"));
    call["tool_calls"][0]["extra_content"] = signature.clone();
    assert_eq!(replayed("compat/gemini-3", [call])["tool_calls"][0]["extra_content"], signature);
}

#[test]
fn think_tags_in_the_text_become_reasoning() {
    let mock = Mock::new([says(ID, "<think>語, so yes</think>\n\nYes <think>")]);
    let (reply, shown) = watch(&mock.model(ID), &request(&[Message::user("hi")]));
    let turn = reply.unwrap().turn;
    assert_eq!(
        [turn.reasoning, shown.reasoning, turn.text, shown.text],
        ["語, so yes", "語, so yes", "Yes <think>", "Yes <think>"]
    );
}

#[test]
fn llama_server_states_its_size_and_repeats_a_prefill() {
    let listing = json!({"data": [{"id": "local", "owned_by": "llamacpp", "meta": {"n_params": 3e9}}]});
    let mock = Mock::new([says(ID, "It is 4"), says(ID, " 4")])
        .route("/v1/models", Answer::json(200, listing))
        .route("/props", Answer::json(200, json!({"default_generation_settings": {"n_ctx": 16384}})));
    let model = mock.model(ID);
    assert_eq!((model.context_window(), model.is_small(), model.supports_prefill()), (16384, true, true));
    for _ in 0..2 {
        let (reply, shown) = watch(&model, &Request { prefill: Some("It is"), ..request(&[Message::user("2+2")]) });
        assert_eq!([reply.unwrap().turn.text, shown.text], ["It is 4", "It is 4"]);
    }
    assert_eq!(mock.last()["messages"][2], json!({"role": "assistant", "content": "It is"}));
}

#[test]
fn the_output_limit_has_the_name_that_the_model_takes() {
    for (id, key) in [("compat/o3", "max_completion_tokens"), ("compat/olmo", "max_tokens")] {
        let mock = Mock::new([chat([], "stop")]);
        watch(&mock.model(id), &Request { max_output_tokens: Some(16), ..request(&[]) }).0.unwrap();
        assert_eq!(mock.last()[key], 16, "{id}");
    }
}
