//! What real servers send, in the words of their makers' docs and their users' reports.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bailiwick_model::{Choice, Error, Event, Finish, Message, Repair};
use serde_json::{Value, json};

use crate::mock::{Answer, Mock, after, greet, request, resolve, watch};
use crate::repairs::{picture, with_pictures};
use crate::streams::{chat, function_call, says};

const CHAT: &str = "compat/m";
const OPENAI: &str = "openai/m";

fn refusing(param: &str, message: &str) -> Answer {
    Answer::json(400, json!({"error": {"type": "invalid_request_error", "param": param, "message": message}}))
}

/// The wait that `answer` leads to, without sitting it out.
fn wait_after(id: &str, answer: Answer) -> Option<Duration> {
    let (mock, stop, mut asked) = (Mock::new([answer]), AtomicBool::new(false), None);
    let mut on_event = |event: Event<'_>| {
        if let Event::Retrying { wait, .. } = event {
            asked = Some(wait);
            stop.store(true, Ordering::Relaxed);
        }
    };
    let outcome = mock.model(id).complete(&request(&[Message::user("hi")]), &mut on_event, &stop);
    assert_eq!(outcome, Err(Error::Interrupted));
    asked
}

#[test]
fn a_text_only_server_gets_a_note_for_an_image() {
    for (status, message) in [
        (400, "Failed to deserialize the JSON body: messages[1]: unknown variant `image_url`, expected `text`"),
        (404, "No endpoints found that support image input"),
        (500, "image input is not supported - hint: if this is unexpected, you may need to provide the mmproj"),
    ] {
        let mock = Mock::new([Answer::error(status, message), says(CHAT, "ok")]);
        let reply = watch(&mock.model(CHAT), &request(&[picture("NEW")])).0.unwrap();
        assert_eq!(reply.repairs, [Repair::NewImages], "{message}");
        assert!(mock.last()["messages"][1]["content"].as_str().unwrap().contains("An image was left out"));
    }
}

#[test]
fn a_model_that_the_table_calls_text_only_is_never_sent_an_image() {
    let mock = Mock::new([says(CHAT, "ok")]);
    let (reply, shown) = watch(&mock.model("compat/deepseek-v4-pro"), &request(&with_pictures()));
    assert_eq!((reply.unwrap().repairs, shown.warnings.len()), (vec![], 1));
    assert!(!mock.requests()[0].text.contains("image_url"));
}

#[test]
fn a_credit_balance_that_is_too_low_is_reported_at_once() {
    let mock = Mock::new([Answer::error(400, "Your credit balance is too low to access the Anthropic API.")]);
    let error = greet(&mock.model("anthropic/m")).unwrap_err().to_string();
    assert!(error.contains("credit balance is too low") && error.contains("Add credit"), "{error}");
    assert_eq!(mock.requests().len(), 1);
}

#[test]
fn a_request_of_too_many_bytes_loses_its_old_images_and_keeps_the_new() {
    let error = json!({"type": "request_too_large", "message": "Request exceeds the maximum allowed number of bytes."});
    let mock = Mock::new([Answer::json(413, json!({"error": error})), says("anthropic/m", "ok")]);
    let reply = watch(&mock.model("anthropic/m"), &request(&with_pictures())).0.unwrap();
    let sent = mock.last().to_string();
    assert_eq!((reply.repairs, sent.contains("OLD"), sent.contains("NEW")), (vec![Repair::OldImages], false, true));
}

#[test]
fn the_highest_efforts_get_the_models_whole_output_limit() {
    for (name, effort, limit) in [
        ("claude-opus-5-6", "high", 32_000),
        ("claude-opus-5-6", "xhigh", 128_000),
        ("claude-opus-4-5", "max", 64_000),
        ("unlisted", "max", 64_000),
    ] {
        let (id, mock) = (format!("anthropic/{name}"), Mock::new([says("anthropic/m", "ok")]));
        greet(&resolve(&Choice { effort: Some(effort.into()), ..mock.choice(&id) }, &[]).unwrap()).unwrap();
        assert_eq!(mock.last()["max_tokens"], limit, "{name} {effort}");
    }
}

#[test]
fn the_parameter_that_an_error_names_goes_alone() {
    let mock = Mock::new([
        refusing("include", "Encrypted content is not supported with this model."),
        refusing("reasoning.summary", "Your organization must be verified to generate reasoning summaries."),
        says(OPENAI, "a"),
        says(OPENAI, "b"),
    ]);
    let model = resolve(&Choice { effort: Some("high".into()), ..mock.choice(OPENAI) }, &[]).unwrap();
    assert_eq!([greet(&model), greet(&model)].map(|reply| reply.unwrap().turn.text), ["a", "b"]);
    let sent = mock.requests();
    assert_eq!(sent[1].body["reasoning"], json!({"summary": "auto", "effort": "high"}));
    assert_eq!((&sent[3].body["include"], &sent[3].body["reasoning"]), (&Value::Null, &json!({"effort": "high"})));
}

#[test]
fn a_model_that_the_table_says_cannot_reason_is_not_asked_to() {
    let mock = Mock::new([says(OPENAI, "ok")]);
    greet(&mock.model("openai/gpt-4.1")).unwrap();
    assert_eq!((mock.last().get("include"), mock.last().get("reasoning")), (None, None));
}

#[test]
fn encrypted_reasoning_that_comes_only_in_the_final_event_is_replayed() {
    let (bare, call) = (json!({"type": "reasoning", "id": "rs_1", "summary": []}), function_call("c", "{}"));
    let whole = json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "SEALED"});
    let done = |item| json!({"type": "response.output_item.done", "item": item});
    let end = json!({"type": "response.completed", "response": {"output": [whole, call]}});
    let mock = Mock::new([Answer::events([done(&bare), done(&call), end]), says(OPENAI, "ok")]);
    let model = mock.model(OPENAI);
    watch(&model, &request(&after(&greet(&model).unwrap()))).0.unwrap();
    assert_eq!(mock.last()["input"].as_array().unwrap()[1..3], [whole, call]);
}

#[test]
fn openrouters_in_flight_budget_is_waited_for() {
    let error = json!({"code": 402, "message": "Budget", "metadata": {"limit_source": "openrouter_in_flight_budget"}});
    let answer = Answer::json(402, json!({"error": error})).header("retry-after", "7");
    assert_eq!(wait_after("openrouter/m", answer), Some(Duration::from_secs(7)));
    let spent = greet(&Mock::new([Answer::error(402, "Insufficient credits")]).model("openrouter/m"));
    assert!(spent.unwrap_err().to_string().contains("Add credit"));
}

#[test]
fn openrouters_own_name_for_an_error_counts_before_its_status() {
    let typed = |name| json!({"metadata": {"error_type": name}});
    let unavailable = |code| json!({"availability": {"code": code, "retryable": false}});
    let outcome = |status: u16, mut error: Value| {
        (error["code"], error["message"]) = (status.into(), "Provider returned error".into());
        let mock = Mock::new([Answer::json(status, json!({"error": error})), says(CHAT, "ok")]);
        greet(&mock.model("openrouter/m"))
    };
    for (status, error, advice) in [
        (403, json!({"metadata": {"reasons": ["violence"]}}), "rewind"),
        (403, json!({"metadata": {"patterns": ["ignore all"]}}), "rewind"),
        (403, unavailable("region_restricted"), "another model"),
        (400, typed("refusal"), "rewind"),
        (400, typed("content_policy_violation"), "rewind"),
        (400, typed("token_limit_exceeded"), "Add credit"),
        (400, unavailable("model_not_found"), "model's name"),
    ] {
        let said = outcome(status, error.clone()).unwrap_err().to_string();
        assert!(said.contains(advice), "{error}: {said}");
    }
    assert_eq!(outcome(400, typed("context_length_exceeded")), Err(Error::Overflow { window: None }));
    assert_eq!(outcome(400, typed("invalid_prompt")).unwrap().turn.text, "ok");

    let passing = json!({"message": "None", "http_status": 404, "availability": {"retryable": true, "retry_after": 9}});
    assert_eq!(wait_after("openrouter/m", Answer::events([json!({"error": passing})])), Some(Duration::from_secs(9)));
}

#[test]
fn openrouter_neither_shortens_a_prompt_nor_fails_a_reply_that_reached_its_limit() {
    let error = json!({"code": 400, "message": "Stopped", "metadata": {"error_type": "max_tokens_exceeded"}});
    let events = [json!({"choices": [{"delta": {"content": "half"}}]}), json!({"error": error})];
    let mock = Mock::new([Answer::events(events)]);
    let reply = greet(&mock.model("openrouter/m")).unwrap();
    assert_eq!((reply.finish, reply.turn.text.as_str()), (Finish::Length, "half"));
    assert_eq!(mock.last()["plugins"], json!([{"id": "context-compression", "enabled": false}]));
}

#[test]
fn openrouter_is_told_the_session_and_to_cache_wherever_claude_may_answer() {
    for (name, sent_name, caches) in [
        ("anthropic/claude-sonnet-5.6", "anthropic/claude-sonnet-5.6", true),
        ("~anthropic/claude-opus-latest", "~anthropic/claude-opus-latest", true),
        ("default", "openrouter/auto-code", true),
        ("openai/gpt-6.2-sol", "openai/gpt-6.2-sol", false),
    ] {
        let mock = Mock::new([says(CHAT, "ok")]);
        greet(&mock.model(&format!("openrouter/{name}"))).unwrap();
        let body = mock.last();
        assert_eq!((&body["model"], &body["session_id"]), (&json!(sent_name), &json!("session-1")));
        assert_eq!(body["cache_control"]["type"] == "ephemeral", caches, "{name}");
    }
}

#[test]
fn geminis_delay_is_kept_in_both_of_its_places() {
    let delay = json!({"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "34s"});
    for (message, details) in
        [("You exceeded your current quota.", json!([{}, delay])), ("Please retry in 34s.", json!([]))]
    {
        let body =
            json!([{"error": {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": message, "details": details}}]);
        assert_eq!(wait_after(CHAT, Answer::json(429, body)), Some(Duration::from_secs(34)));
    }
}

#[test]
fn gemini_gets_its_thought_signatures_back_and_a_stand_in_for_another_models() {
    let extra = json!({"google": {"thought_signature": "SIGNED"}});
    let call = |id| json!({"id": id, "function": {"name": "read_file", "arguments": "{}"}});
    let mut signed = call("a");
    signed["extra_content"] = extra.clone();
    let mock = Mock::new([chat([json!({"tool_calls": [signed, call("b")]})], "stop"), says(CHAT, ""), says(CHAT, "")]);
    let history = after(&greet(&mock.model("compat/google/gemini-4-neon")).unwrap());
    let extras_for = |id| {
        watch(&mock.model(id), &request(&history)).0.unwrap();
        [0, 1].map(|index| mock.last()["messages"][2]["tool_calls"][index]["extra_content"].clone())
    };
    assert_eq!(extras_for("compat/google/gemini-4-neon"), [extra, Value::Null]);
    assert_eq!(
        extras_for("compat/google/gemini-4-argon")[0]["google"]["thought_signature"],
        "skip_thought_signature_validator"
    );
}

#[test]
fn a_call_that_groq_could_not_parse_is_asked_for_again() {
    let error =
        json!({"type": "invalid_request_error", "code": "tool_use_failed", "message": "Failed to call a function."});
    let mock = Mock::new([Answer::events([json!({"error": error})]), says(CHAT, "ok")]);
    assert_eq!(greet(&mock.model(CHAT)).unwrap().turn.text, "ok");
    assert_eq!(mock.requests()[0].text, mock.requests()[1].text);
}

#[test]
fn each_servers_words_for_an_overflow_are_understood() {
    for (message, window) in [
        ("This model's maximum prompt length is 131072 but the request contains 140000 tokens.", Some(131_072)),
        ("Input is too long for requested model.", None),
        ("Invalid request: Your request exceeded model token limit: 262144", Some(262_144)),
        ("InternalError.Algo.InvalidParameter: Range of input length should be [1, 129024]", Some(129_024)),
    ] {
        assert_eq!(greet(&Mock::new([Answer::error(400, message)]).model(CHAT)), Err(Error::Overflow { window }));
    }
}

#[test]
fn a_long_prompt_is_priced_at_its_higher_rates() {
    for (tokens, dollars) in [(200_000, 0.4), (300_000, 1.2)] {
        let end = json!({"type": "response.completed", "response": {"usage": {"input_tokens": tokens}}});
        assert_eq!(greet(&Mock::new([Answer::events([end])]).model("openai/gpt-6.2-sol")).unwrap().cost, Some(dollars));
    }
}

#[test]
fn a_key_of_several_workspaces_is_told_to_name_one_and_then_does() {
    let mock =
        Mock::new([Answer::error(400, "anthropic-workspace-id is required for this key"), says("anthropic/m", "ok")]);
    let refused = greet(&mock.model("anthropic/m")).unwrap_err().to_string();
    assert!(refused.contains("Set ANTHROPIC_WORKSPACE_ID"), "{refused}");
    greet(&resolve(&mock.choice("anthropic/m"), &[("ANTHROPIC_WORKSPACE_ID", "w1")]).unwrap()).unwrap();
    assert!(mock.requests()[1].head.contains("anthropic-workspace-id: w1"));
}

#[test]
fn a_reply_that_gemini_blocked_or_whose_call_it_dropped_is_not_taken_for_finished() {
    let finish = |reason: &str| {
        let mock = Mock::new([chat([json!({"content": "I will read it."})], reason)]);
        greet(&mock.model(CHAT)).unwrap().finish
    };
    assert_eq!(finish("content_filter: RECITATION"), Finish::Refused("content_filter: RECITATION".into()));
    for reason in ["function_call_filter: MALFORMED_FUNCTION_CALL", "malformed_function_call"] {
        assert!(matches!(finish(reason), Finish::BadCall(_)), "{reason}");
    }
}

#[test]
fn a_spending_limit_or_an_expired_key_that_comes_as_a_400_is_reported_at_once() {
    for (id, message, next) in [
        ("anthropic/m", "You have reached your specified workspace API usage limits.", "raise the account's limit"),
        (CHAT, "API key expired. Please renew the API key.", "_API_KEY"),
    ] {
        let mock = Mock::new([Answer::error(400, message)]);
        let error = greet(&mock.model(id)).unwrap_err().to_string();
        assert!(error.contains(next), "{error}");
        assert_eq!(mock.requests().len(), 1);
    }
}

#[test]
fn openai_alone_is_told_which_organization_and_project_to_bill() {
    for id in [OPENAI, CHAT] {
        let mock = Mock::new([says(id, "ok")]);
        let env = [("OPENAI_ORG_ID", "org-1"), ("OPENAI_PROJECT_ID", "proj_1")];
        greet(&resolve(&mock.choice(id), &env).unwrap()).unwrap();
        let sent =
            ["openai-organization: org-1", "openai-project: proj_1"].map(|it| mock.requests()[0].head.contains(it));
        assert_eq!(sent, [id == OPENAI; 2], "{id}");
    }
}
