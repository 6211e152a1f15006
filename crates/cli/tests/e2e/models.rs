//! The table of models, and conversations that a server rejects.

use bailiwick_engine::fleet::board;
use bailiwick_engine::palette::advice;
use bailiwick_engine::{Dirs, Frontend, Session, open_workspace};
use serde_json::{Value, json};

use crate::support::*;

const DIALECTS: [&str; 3] = ["anthropic/m", "openai/m", "compat/m"];
const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x06\0\0\0\x1f\x15\xc4\x89\
                     \0\0\0\rIDATx\xdac\xfc\xcf\xc0P\x0f\0\x04\x85\x01\x80\x84\xa9\x8c!\0\0\0\0IEND\xaeB`\x82";
const PNG_IN_BASE64: &str = "iVBORw0KGgo";

/// A finished conversation with reasoning, an image and a file's words in it.
fn conversation(id: &str) -> Repo {
    let repo = Repo::new().file("dot.png", PNG).file("a.txt", "quince\n");
    let mut reads = calls(&[("read_file", json!({"path": "dot.png"})), ("read_file", json!({"path": "a.txt"}))]);
    reads["thought"] = "pondering".into();
    repo.run(&repo.model(&[reads, says("Seen.")]).named(id), &["look at both"]).succeeds();
    repo
}

/// A server that answers 400, and says no more, to a request that matches `pattern`.
fn rejecting(repo: &Repo, id: &str, pattern: &str) -> Model {
    repo.model_with(&[], &["--reject", pattern, "400", "Bad request"]).named(id)
}

fn last_body(model: &Model) -> String {
    model.requests().pop().unwrap()["body"].to_string()
}

#[test]
fn a_rejected_history_is_repaired_for_good_and_loses_no_more_than_it_must() {
    for id in DIALECTS {
        for (pattern, loss, kept) in [
            (PNG_IN_BASE64, "its earlier images", "pondering"),
            ("pondering", "its earlier reasoning", PNG_IN_BASE64),
            (r"call_\d", "anything but its words", PNG_IN_BASE64),
        ] {
            let repo = conversation(id);
            let model = rejecting(&repo, id, pattern);
            repo.run(&model, &["--resume"]).succeeds().says(loss);
            let so_far = model.requests().len();

            repo.run(&model, &["--resume"]).succeeds();

            assert_eq!(model.requests().len(), so_far + 1, "{id} {pattern}");
            [kept, "quince", "Seen."].iter().for_each(|part| assert_has(&last_body(&model), part));
        }
    }
}

#[test]
fn a_history_that_no_repair_helps_is_compacted() {
    for id in DIALECTS {
        let repo = conversation(id);
        let model = rejecting(&repo, id, "quince");

        repo.run(&model, &["--resume"]).succeeds().says("Compacting");
        let so_far = model.requests().len();
        repo.run(&model, &["--resume"]).succeeds();

        assert_eq!(model.requests().len(), so_far + 1, "{id}");
        assert_has(&model.last_heard(), "look at both");
    }
}

#[test]
fn an_error_that_is_not_about_the_history_leaves_all_of_it() {
    for id in DIALECTS {
        let repo = conversation(id);
        let ran = repo.run(&rejecting(&repo, id, r#""tools""#), &["--resume"]).exits(1).says("Bad request");
        assert_lacks(&ran.stderr, "Compacting");

        let mended = repo.model(&[]).named(id);
        repo.run(&mended, &["--resume"]).succeeds();

        [PNG_IN_BASE64, "pondering", "quince"].iter().for_each(|part| assert_has(&last_body(&mended), part));
    }
}

#[test]
fn a_task_that_is_itself_rejected_fails_without_a_compaction() {
    let repo = Repo::new();
    let ran = repo.run(&rejecting(&repo, "compat/m", "quince"), &["quince"]).exits(1).says("in every form");
    assert_lacks(&ran.stderr, "Compacting");
}

#[test]
fn a_fleets_rejected_conversation_is_offered_a_rewind_and_only_then_to_go_on() {
    let repo = Repo::new().intent("A", &["a"]);
    let model = rejecting(&repo, "compat/m", "Carry out A");
    repo.bailiwick(&["fleet", "--model", "compat/m", "--base-url", &model.url]).exits(1).says("in every form");
    let dirs = Dirs { state: repo.home.clone(), config: repo.home.clone() };
    let workspace = open_workspace(&repo.root, dirs).unwrap();
    let (person, row) =
        (Session::open(&workspace, None, Frontend::default()).unwrap(), board::rows(&workspace).unwrap().remove(0));
    let steps = || advice::of_row(&person, &row).steps;

    assert_eq!(Vec::from_iter(steps().iter().map(|step| step.payload.command.id)), ["rewind"]);
    assert_eq!(steps()[0].payload.args["session"], *row.session);
    repo.bailiwick(&["rewind", &row.session, "1", "--yes"]).succeeds();
    assert_eq!(steps()[1].label, "Go on");
}

#[test]
fn models_lists_the_table_as_text_and_as_json() {
    let repo = Repo::new();
    let listed = repo.bailiwick(&["models", "anthropic/", "Sonnet"]).succeeds().stdout;
    let line = listed.lines().find(|line| line.starts_with("anthropic/claude-sonnet-5-6 ")).unwrap();
    assert_eq!(
        line.split_whitespace().skip(1).collect::<Vec<_>>(),
        ["1M", "128K", "2", "10", "0.1", "images,", "reasoning"]
    );
    assert_lacks(&listed, "openrouter/");

    let all = repo.bailiwick(&["models", "--json"]).succeeds().json();
    let all: &Vec<Value> = all["models"].as_array().unwrap();
    let opus = all.iter().find(|model| model["id"] == "anthropic/claude-opus-5-6").unwrap();
    assert_eq!(opus["prices"], json!({"input": 4.0, "output": 20.0, "cache_read": 0.2, "cache_write": 5.0}));
    assert_eq!(repo.bailiwick(&["models"]).stdout.lines().filter(|line| line.contains('/')).count(), all.len());
    repo.bailiwick(&["models", "nonsense"]).succeeds().says("No known model");
}
