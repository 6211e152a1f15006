//! Ollama, which must never be left to drop context silently.

use bailiwick_model::{Choice, Error, Finish, Message, Request};
use serde_json::{Value, json};

use crate::mock::{Answer, Mock, after, calls, greet, request, resolve, watch};
use crate::streams::says;

pub fn ollama(answers: impl IntoIterator<Item = Answer>, settings: &str) -> Mock {
    let info = json!({"general.architecture": "x", "x.context_length": 65536, "general.parameter_count": 3e9});
    let shown = json!({"details": {}, "model_info": info, "parameters": settings, "capabilities": ["tools"]});
    Mock::new(answers)
        .route("/api/show", Answer::json(200, shown))
        .route("/v1/models", Answer::json(200, json!({"data": [{"id": "m:latest", "owned_by": "library"}]})))
}

pub fn native(message: Value, reason: &str) -> Answer {
    let end = json!({"done": true, "done_reason": reason, "prompt_eval_count": 10, "eval_count": 5});
    Answer::lines([json!({"message": message, "done": false}), end])
}

#[test]
fn it_is_told_the_window_and_to_refuse_what_does_not_fit_under_either_provider_name() {
    for id in ["ollama/m", "compat/m"] {
        let call = json!({"function": {"name": "read_file", "arguments": {"path": "a"}}});
        let mock = ollama([native(json!({"tool_calls": [call]}), "stop"), native(json!({}), "length")], "");
        let model = mock.model(id);
        let reply = greet(&model).unwrap();
        assert_eq!((calls(&reply), reply.usage.input), (vec![("read_file", r#"{"path":"a"}"#)], 10));
        assert_eq!(watch(&model, &request(&after(&reply))).0.unwrap().finish, Finish::Length);
        let body = mock.last();
        assert_eq!(
            [&body["truncate"], &body["shift"], &body["options"]["num_ctx"]],
            [&json!(false), &json!(false), &json!(32768)]
        );
        assert_eq!(body["messages"][2]["tool_calls"][0]["function"], call["function"]);
        assert!(model.is_small());
    }
}

#[test]
fn the_window_is_the_users_then_the_models_own_then_the_environments() {
    let window = |asked, settings, variable| {
        let choice = Choice { context_window: asked, ..ollama([], settings).choice("ollama/m") };
        resolve(&choice, &[("OLLAMA_CONTEXT_LENGTH", variable)]).unwrap().context_window()
    };
    assert_eq!(window(Some(1000), "num_ctx   8192", "9000"), 1000);
    assert_eq!(window(None, "temperature 0\nnum_ctx   8192", "9000"), 8192);
    assert_eq!(window(None, "", "9000"), 9000);
    assert_eq!(window(None, "", "999999"), 65536);
}

#[test]
fn a_call_after_a_prefill_comes_back_as_text_and_is_recovered() {
    let mock = ollama([native(json!({"content": r#"{"name": "read_file", "arguments": {}}"#}), "stop")], "");
    let messages = [Message::user("hi")];
    let forced = Request { prefill: Some("Why.\n<tool_call>\n"), stop: &["</tool_call>"], ..request(&messages) };
    let reply = watch(&mock.model("ollama/m"), &forced).0.unwrap();
    assert_eq!((calls(&reply), reply.turn.text.as_str()), (vec![("read_file", "{}")], "Why."));
    assert_eq!(mock.last()["options"]["stop"], json!(["</tool_call>"]));
}

#[test]
fn a_missing_model_is_answered_with_how_to_fetch_it() {
    let mock = Mock::new([]).route("/api/show", Answer::json(404, json!({"error": "model 'm' not found"})));
    assert!(resolve(&mock.choice("ollama/m"), &[]).unwrap_err().to_string().contains("ollama pull m"));
}

#[test]
fn with_only_v1_a_shrinking_prompt_is_warned_of() {
    let counted =
        |tokens| Answer::events([json!({"choices": [{"finish_reason": "stop"}], "usage": {"prompt_tokens": tokens}})]);
    let mock = Mock::new([100, 200, 150].map(counted));
    let model = mock.model("ollama/m");
    let warnings = [1, 2, 3].map(|length| watch(&model, &request(&vec![Message::user("hi"); length])).1.warnings.len());
    assert_eq!(warnings, [0, 0, 1]);
    assert!(!model.is_small() && mock.requests()[0].path == "/v1/chat/completions");
}

#[test]
fn with_only_v1_a_prompt_beyond_the_loaded_window_is_not_sent() {
    let running = json!({"models": [{"name": "m:latest", "context_length": 4096}]});
    let mock = Mock::new([says("compat/m", "ok")]).route("/api/ps", Answer::json(200, running));
    let model = mock.model("ollama/m");
    let outcome = watch(&model, &request(&[Message::user("word ".repeat(4000))])).0;
    assert_eq!(outcome, Err(Error::Overflow { window: Some(4096) }));
    assert_eq!(greet(&model).unwrap().turn.text, "ok");
}

#[test]
fn an_effort_is_dropped_for_a_model_that_cannot_think() {
    let refusal = Answer::json(400, json!({"error": "\"m\" does not support thinking"}));
    let mock = ollama([refusal, native(json!({"content": "ok"}), "stop")], "");
    let model = resolve(&Choice { effort: Some("low".into()), ..mock.choice("ollama/m") }, &[]).unwrap();
    assert_eq!(greet(&model).unwrap().turn.text, "ok");
    assert_eq!(
        mock.requests().iter().map(|seen| &seen.body["think"]).collect::<Vec<_>>(),
        [&json!("low"), &Value::Null]
    );
}

#[test]
fn an_effort_that_ollama_does_not_know_becomes_its_nearest_level() {
    for (effort, level) in [("none", json!(false)), ("minimal", json!("low")), ("xhigh", json!("max"))] {
        let mock = ollama([native(json!({"content": "ok"}), "stop")], "");
        greet(&resolve(&Choice { effort: Some(effort.into()), ..mock.choice("ollama/m") }, &[]).unwrap()).unwrap();
        assert_eq!(mock.last()["think"], level);
    }
}

#[test]
fn a_cloud_model_has_its_whole_window_and_needs_ollamas_own_sign_in() {
    for (id, window) in [("ollama/m:cloud", 65536), ("ollama/m:9b-cloud", 65536), ("ollama/m-cloud", 32768)] {
        assert_eq!(ollama([], "").model(id).context_window(), window, "{id}");
    }
    let mock = ollama([Answer::json(401, json!({"error": "unauthorized", "signin_url": "https://o.example"}))], "");
    assert!(greet(&mock.model("ollama/m:cloud")).unwrap_err().to_string().contains("Run `ollama signin`"));
}
