//! The compact profile, against a scripted model that poses as a llama-server, and so can have its replies begun.

use serde_json::{Value, json};

use crate::support::*;

const CHECK: &str = "grep -q 'a + b' calc.py || { echo 'expected' 5; exit 3; }";
const CAUSE: &str = "The check fails because of this code in calc.py: `";
const WORK: [&str; 3] = ["fix the test", "--intent", "INT-1"];

fn project() -> Repo {
    Repo::new().file("calc.py", "def add(a, b):\n    return a - b\n").intent_with_checks(
        "INT-1",
        &["calc.py"],
        &[CHECK],
    )
}

fn small(repo: &Repo, steps: &[Value]) -> Model {
    repo.model_with(steps, &["--in-order", "--owner", "llamacpp"]).named("compat/coder:3b")
}

/// How each request begins the model's reply.
fn prefills(model: &Model) -> Vec<String> {
    let prefill = |request: &Value| {
        let last = request["body"]["messages"].as_array()?.last().filter(|last| last["role"] == "assistant")?;
        last["content"].as_str().map(str::to_owned)
    };
    model.requests().iter().map(|request| prefill(request).unwrap_or_default()).collect()
}

fn edit(old: &str, new: &str) -> Value {
    call("edit_file", json!({"path": "calc.py", "old": old, "new": new}))
}

/// The end of a call that was begun for the model.
fn forced_edit(old: &str, new: &str) -> Value {
    says(&json!({"name": "edit_file", "arguments": {"path": "calc.py", "old": old, "new": new}}).to_string())
}

#[test]
fn while_a_check_fails_the_model_names_a_cause_and_is_then_held_to_a_call() {
    let repo = project();
    let steps = [says("add` is slow."), forced_edit("a, b", "a, b=0"), says("a - b`."), forced_edit("a - b", "a + b")];
    let model = small(&repo, &[&steps[..], &[call("complete_intent", json!({"summary": "fixed"}))]].concat());

    repo.run(&model, &WORK).succeeds().says("compact profile").says("5 requests");

    assert_eq!(repo.read("calc.py"), "def add(a, b=0):\n    return a + b\n", "a fix may take several edits");
    assert_has(&model.heard(0), "Exit status 3.\nexpected 5\n```\n\ncalc.py:\n```\ndef add");
    assert_eq!(prefills(&model)[2..], [CAUSE, &format!("{CAUSE}a - b`.\n<tool_call>\n"), ""]);
    assert_has(&model.heard(4), "The checks pass now");
    assert!(model.requests()[0]["bytes"].as_u64().unwrap() <= 2500);
}

#[test]
fn after_a_failed_edit_the_next_reply_is_drawn_at_random() {
    let repo = project();
    let model = small(&repo, &[says("x`"), forced_edit("x", "y"), says("a - b`"), forced_edit("a - b", "a + b")]);

    repo.run(&model, &WORK).succeeds();

    assert_eq!([1, 2].map(|index| model.requests()[index]["body"]["temperature"].take()), [0.0, 1.0]);
}

#[test]
fn tests_and_hidden_files_are_not_shown_beside_other_files() {
    let repo = project().file("test_calc.py", "assert add(2, 3) == 5\n").file(".editorconfig", "root = true\n");
    let model = small(&repo, &[says("a - b`"), forced_edit("a - b", "a + b")]);

    repo.run(&model, &["fix the test", "--scope", "**", "--check", CHECK, "--yes"]).succeeds();

    assert_eq!(prefills(&model)[0], CAUSE);
    assert!(!model.heard(0).contains("add(2, 3)") && !model.heard(0).contains("root = true"));
}

#[test]
fn a_test_is_shown_if_the_scope_has_nothing_else_but_is_never_blamed() {
    let repo = project().file("test_calc.py", "assert add(2, 3) == 5\n");
    let model = small(&repo, &[says(r#"{"name": "read_file", "arguments": {"path": "calc.py"}}"#)]);

    repo.run(&model, &["fix it", "--scope", "test_calc.py", "--check", CHECK, "--yes", "--max-turns", "1"]).exits(1);

    assert_has(&model.heard(0), "add(2, 3)");
    assert_eq!(prefills(&model), ["<tool_call>\n"]);
}

#[test]
fn without_checks_an_edit_is_followed_by_the_files_and_the_task() {
    let repo = Repo::new().file("calc.py", "a - b\n").file("more.py", "c - d\n");
    let done = says(r#"{"name": "complete_intent", "arguments": {"summary": "done"}}"#);
    let model = small(&repo, &[edit("a - b", "a + b"), done]);

    repo.run(&model, &["add everywhere", "--scope", "*.py"]).succeeds();

    assert_has(&model.heard(1), "a + b\n```\n\nmore.py:\n```\nc - d\n```\n\nThe task: add everywhere\n");
    assert_eq!(prefills(&model), ["", "<tool_call>\n"]);
}

#[test]
fn a_run_that_is_resumed_without_words_still_repeats_its_task() {
    let repo = Repo::new().file("calc.py", "a - b\n");
    let model = small(&repo, &[call("read_file", json!({"path": "calc.py"})), edit("a - b", "a + b")]);
    repo.run(&model, &["add everywhere", "--scope", "*.py", "--max-turns", "1"]).exits(1);

    repo.run(&model, &["--resume"]).succeeds();

    assert_has(&model.heard(2), "The task: add everywhere\n");
}

#[test]
fn code_shown_in_place_of_an_edit_is_sent_back_once_and_a_plain_answer_is_not() {
    let repo = Repo::new().file("calc.py", "a - b\n");
    let (code, read) = ("```\na + b\n```", r#"{"name": "read_file", "arguments": {"path": "calc.py"}}"#);
    let model = small(&repo, &[code, read, code].map(says));
    repo.run(&model, &["add", "--scope", "calc.py"]).exits(1).says("nothing changed");
    assert_has(&model.heard(1), "No file has changed.");
    assert_eq!(prefills(&model), ["", "<tool_call>\n", ""]);

    let model = small(&repo, &[says("It subtracts.")]);
    repo.run(&model, &["what does it do?", "--scope", "calc.py"]).succeeds().says("1 request");
}

#[test]
fn writing_what_a_file_already_holds_is_said_to_change_nothing_and_counts_as_a_failed_edit() {
    let repo = project();
    let same = call("write_to_file", json!({"path": "calc.py", "content": repo.read("calc.py")}));
    let model = repo.model_with(&vec![same; 9], &["--in-order"]).named("compat/coder:3b");

    repo.run(&model, &WORK).exits(1).says("edits keep failing");

    assert_has(&model.heard(1), "calc.py already holds exactly this, so nothing changed.");
}

#[test]
fn selecting_an_intent_brings_its_files_and_its_failure() {
    let repo = project();
    let steps = [call("select_active_intent", json!({"intent_id": "INT-1"})), edit("a - b", "a + b")];
    let model = repo.model(&steps).named("compat/coder:3b");

    repo.run(&model, &["fix the test"]).succeeds();

    assert_has(&model.heard(0), "Before any change, call select_active_intent");
    assert_has(&model.heard(1), "return a - b");
    assert_has(&model.heard(1), "expected 5");
    assert_eq!(prefills(&model), ["", "", ""]);
}

#[test]
fn a_model_whose_edits_keep_failing_is_stopped() {
    let repo = project();
    let model = repo.model(&(0..9).map(|n| edit(&format!("absent {n}"), "x")).collect::<Vec<_>>());

    repo.run(&model.named("compat/coder:3b"), &WORK).exits(1).says("edits keep failing").says("5 requests");
}

#[test]
fn a_tool_that_a_refusal_advises_can_be_called_though_it_is_not_listed() {
    let repo = Repo::new().file("calc.py", "");
    let steps = [call("read_file", json!({"path": "nope"})), says(r#"{"name": "list_files", "arguments": {}}"#)];
    let model = small(&repo, &steps);

    repo.run(&model, &["look"]).succeeds();

    assert_eq!(prefills(&model), ["", "<tool_call>\n", ""]);
    assert_has(&model.heard(2), "calc.py");
}

#[test]
fn it_is_told_the_folder_where_the_persons_paths_start() {
    let repo = project().file("app/main.py", "");
    let model = small(&repo, &[says("Hello.")]);

    let mut run = repo.command(&["run", "hello", "--model", &model.id, "--base-url", &model.url]);
    Ran::of(run.current_dir(repo.root.join("app"))).succeeds();

    assert_has(&model.requests()[0].to_string(), "The person is in app");
}
