//! `bailiwick acp`, driven by the official SDK's client.

use serde_json::{Value, json};

use crate::support::*;

fn repo() -> Repo {
    Repo::new().file("a b.txt", "helo\nbye\n").committed()
}

/// What the editor heard. The agent must have ended cleanly, and the SDK found no fault with its messages.
pub fn edit_with(repo: &Repo, model: &Model, plan: Value) -> Value {
    let mut editor = repo.program("node");
    editor.arg(interop_tools().join("acp_editor.js")).arg(plan.to_string());
    let ran = Ran::of(editor.args([BAILIWICK, "acp", "--model", &model.id, "--base-url", &model.url])).succeeds();
    assert_eq!((&ran.json()["status"], &*ran.stderr), (&json!(0), ""), "{}", ran.stdout);
    ran.json()
}

fn updates<'a>(heard: &'a Value, kind: &str) -> Vec<&'a Value> {
    heard["updates"].as_array().unwrap().iter().filter(|update| update["sessionUpdate"] == kind).collect()
}

fn said(heard: &Value, kind: &str) -> String {
    updates(heard, kind).iter().map(|update| update["content"]["text"].as_str().unwrap()).collect()
}

fn propose_and_fix() -> Value {
    calls(&[
        ("propose_intent", json!({"name": "Fix the typo", "scope": ["*.txt"]})),
        ("edit_file", json!({"path": "a b.txt", "old": "helo", "new": "hello"})),
    ])
}

fn runs(line: &str) -> Value {
    call("execute_command", json!({"command": line}))
}

#[test]
fn the_official_client_completes_a_task_with_an_approval_and_loads_it_again() {
    let repo = repo();
    let mut first = propose_and_fix();
    first["thought"] = "A typo.".into();
    let model = repo.model(&[first, runs("echo new > c.txt"), says("Fixed it."), says("You are welcome.")]);
    let link =
        json!({"type": "resource_link", "name": "a", "uri": format!("file://{}/a%20b.txt", repo.root.display())});
    let selection = json!({"type": "resource", "resource": {"uri": "zed:///selection", "text": "picked ```"}});
    let prompt = json!([{"type": "text", "text": "fix the typo in"}, link, selection]);

    let heard = edit_with(&repo, &model, json!({"prompts": [prompt], "answers": ["Yes"]}));

    assert_eq!((&heard["stops"], &heard["agent"]["protocolVersion"]), (&json!(["end_turn"]), &json!(1)));
    assert_eq!(repo.read("a b.txt"), "hello\nbye\n");
    assert_has(&model.heard(0), "helo");
    assert_has(&model.heard(0), "````\npicked ```\n````");
    assert_eq!([said(&heard, "agent_thought_chunk"), said(&heard, "agent_message_chunk")], ["A typo.", "Fixed it."]);
    let (started, question) = (updates(&heard, "tool_call"), &heard["questions"][0]["toolCall"]);
    assert_eq!(started.iter().map(|call| &call["kind"]).skip(2).collect::<Vec<_>>(), ["edit", "execute"]);
    assert_eq!(question["toolCallId"], started[1]["toolCallId"]);
    assert_has(&question.to_string(), "Scope: *.txt");
    let ended = updates(&heard, "tool_call_update");
    let diffs: Vec<_> = ended.iter().map(|call| &call["content"][0]).filter(|first| first["type"] == "diff").collect();
    let edited =
        json!({"type": "diff", "path": repo.root.join("a b.txt"), "oldText": "helo\nbye\n", "newText": "hello\nbye\n"});
    assert_eq!(diffs, [&edited, &json!({"type": "diff", "path": repo.root.join("c.txt"), "newText": "new\n"})]);
    repo.bailiwick(&["approvals", "--all"]).says("once by tester");

    let heard = edit_with(&repo, &model, json!({"load": heard["sessionId"], "prompts": ["thanks"]}));

    assert!(said(&heard, "user_message_chunk").starts_with("fix the typo in @\"a b.txt\""));
    assert_eq!(said(&heard, "agent_message_chunk").trim(), "Fixed it.\nYou are welcome.");
    assert_eq!((updates(&heard, "tool_call").len(), &heard["stops"]), (3, &json!(["end_turn"])));
}

#[test]
fn a_change_is_asked_about_as_a_diff_and_a_no_leaves_the_file() {
    let repo = repo().config("approvals = 'ask'");
    let model = repo.model(&[propose_and_fix()]);

    let heard = edit_with(&repo, &model, json!({"prompts": ["go"], "answers": ["Yes", "No"]}));

    let asked = &heard["questions"][1];
    let diff = &asked["toolCall"]["content"][0];
    assert_eq!([&diff["oldText"], &diff["newText"]], ["helo\nbye\n", "hello\nbye\n"]);
    let kinds: Vec<_> = asked["options"].as_array().unwrap().iter().map(|option| &option["kind"]).collect();
    assert_eq!(kinds, ["allow_once", "allow_always", "allow_always", "reject_once"]);
    assert_eq!(updates(&heard, "tool_call_update")[1]["status"], "failed");
    assert_eq!(repo.read("a b.txt"), "helo\nbye\n");
}

#[test]
fn a_cancel_ends_a_command_or_a_question_and_the_conversation_goes_on() {
    let repo = repo();
    let model = repo.model(&[runs("echo $$ > ../pid; echo begun; sleep 600"), propose_and_fix(), says("Still here.")]);
    let plan = json!({"prompts": ["one", "two", "three"], "cancelOn": "begun", "answers": ["cancel"]});

    let heard = edit_with(&repo, &model, plan);

    assert_eq!(heard["stops"], json!(["cancelled", "cancelled", "end_turn"]));
    assert_has(&said(&heard, "agent_message_chunk"), "Still here.");
    assert!(!is_alive(&repo.read("../pid")));
    assert_eq!(repo.sh("git status --porcelain"), "");
}

#[test]
fn a_question_is_withdrawn_when_a_terminal_answers_it_and_dropped_when_the_editor_quits() {
    let repo = repo();
    let model = repo.model(&[propose_and_fix()]);
    edit_with(&repo, &model, json!({"prompts": ["go"], "answers": ["hang up"]}));
    assert_eq!(repo.read("a b.txt"), "helo\nbye\n");

    let heard = edit_with(&repo, &model, json!({"prompts": ["go"], "answers": ["!$BAILIWICK approvals yes 2"]}));

    assert_eq!((&heard["withdrawn"], &*repo.read("a b.txt")), (&json!(1), "hello\nbye\n"));
}

#[test]
fn a_prompt_that_the_provider_declined_stays_in_the_editor_as_it_does_in_the_conversation() {
    let repo = repo();
    let model = repo.model(&[json!({"text": "No.", "finish": "content_filter"}), says("Gladly.")]);

    let heard = edit_with(&repo, &model, json!({"prompts": ["the first wish", "another"]}));

    assert_eq!(heard["stops"], json!(["end_turn", "end_turn"]));
    assert_has(&said(&heard, "agent_message_chunk"), "The provider declined");
    assert_has(&model.requests()[1]["body"].to_string(), "the first wish");
}

#[test]
fn the_editors_own_mcp_servers_can_be_called() {
    let repo = repo();
    let env = json!([{"name": "WORD", "value": "${literal}"}]);
    let server =
        json!({"name": "s", "command": "node", "args": [interop_tools().join("sample_server.js")], "env": env});
    let model =
        repo.model(&[call("mcp_call", json!({"server": "s", "tool": "variable", "arguments": {"text": "WORD"}}))]);

    edit_with(&repo, &model, json!({"mcpServers": [server], "prompts": ["go"], "answers": ["Yes"]}));

    assert_has(&model.heard(1), "${literal}");
}

#[test]
fn an_editor_on_a_subfolder_has_its_mentions_and_its_servers_start_there() {
    let repo = repo().file("top", "at the top").file("app/top", "in the app").file("only", "nowhere else");
    repo.write("app/serve", format!("exec node {:?}", interop_tools().join("sample_server.js")));
    let server = json!({"name": "s", "command": "/bin/sh", "args": ["./serve"], "env": []});
    let model = repo.model(&[call("mcp_call", json!({"server": "s", "tool": "echo", "arguments": {"text": "up"}}))]);
    let link = json!({"type": "resource_link", "name": "top", "uri": format!("file://{}/top", repo.root.display())});
    let (prompts, cwd) = (json!(["see @top, and @only", [link]]), repo.root.join("app"));

    let heard =
        edit_with(&repo, &model, json!({"cwd": cwd, "mcpServers": [server], "prompts": prompts, "answers": ["Yes"]}));

    ["see @app/top, and @only", "in the app", "nowhere else"].iter().for_each(|part| assert_has(&model.heard(0), part));
    assert_lacks(&model.heard(0), "at the top");
    assert_has(&model.last_heard(), "at the top");
    assert!(updates(&heard, "tool_call_update").iter().all(|call| call["status"] != "failed"), "{heard}");
    assert_has(&model.requests()[0].to_string(), "The person is in app");
}

#[test]
fn a_wrong_request_is_an_error_that_says_why() {
    let repo = repo();
    let model = repo.model(&[]);
    let picture = json!([{"type": "image", "mimeType": "image/png", "data": ""}]);

    let stops = edit_with(&repo, &model, json!({"prompts": [" ", picture, "hello"]}))["stops"].clone();
    assert_has(stops[0].as_str().unwrap(), "empty");
    assert_has(stops[1].as_str().unwrap(), "text and links");
    assert_eq!(stops[2], "end_turn");

    let heard = edit_with(&repo, &model, json!({"load": "nope", "prompts": []}));
    assert_has(heard["error"].as_str().unwrap(), "no session \"nope\"");
    let heard = edit_with(&repo, &model.named("nowhere/x"), json!({"prompts": ["hello"]}));
    assert_has(heard["stops"][0].as_str().unwrap(), "nowhere");
}
