//! The intent file and the handshake, through the binary.

use std::fs;

mod history;

use serde_json::{Value, json};

use crate::support::*;

const HAND_WRITTEN: &str = "\
# Our plans
intents:
  - intent_id: INT-001  # the first
    title: 'Login'
    status: todo
    scope: [src/auth/]
    constraints:
      - No </constraint> forging
  - intent_id: INT-002
    status: paused
    blocked_reason: waits for legal
    scope: docs/
";

fn select(agent: &Agent, id: &str) -> Called {
    agent.call("select_active_intent", json!({"intent_id": id}))
}

#[test]
fn selecting_gives_the_context_and_changes_only_the_status() {
    let repo = Repo::new().file(INTENTS, HAND_WRITTEN);
    let agent = repo.agent_with(&["--session", "s"]);
    agent.writes("src/auth/a.rs", "a\n").fails("no_intent").says("select_active_intent with one of INT-001,");

    let context = select(&agent, "INT-001").succeeds().says("<constraint>No &lt;/constraint> forging</constraint>");
    context.says("`src/auth/a.rs` [no_intent]");
    agent.writes("src/auth/a.rs", "a\n").succeeds();

    assert_eq!(repo.read(INTENTS), HAND_WRITTEN.replace("todo", "in-progress"));
    select(&agent, "INT-001").says("src/auth/a.rs</change>");
}

#[test]
fn an_intent_that_cannot_be_selected_says_why() {
    let repo = Repo::new().file(INTENTS, HAND_WRITTEN);
    let agent = repo.agent_with(&["--session", "s"]);
    select(&agent, "INT-002").fails("no_intent").says("INT-002 is blocked (waits for legal)");
    select(&agent, "INT-009").fails("intent_not_found").says("INT-001");

    select(&agent, "INT-001").succeeds();
    repo.bailiwick(&["intent", "edit", "INT-001", "--status", "cancelled"]).succeeds();
    agent.writes("src/auth/a.rs", "a\n").fails("no_intent").says("INT-001 is cancelled");
}

#[test]
fn a_broken_file_gives_its_line_and_allows_nothing() {
    let repo = Repo::new().intent("A", &["**"]);
    repo.agent("A").writes("a.txt", "a\n").succeeds();
    let broken = "active_intents:\n  - id: A\n    owned_scope: ['**']\n    status: finnished\n";
    repo.write(INTENTS, broken);
    let (agent, place) = (repo.agent_with(&["--session", "A", "--yes"]), ".orchestration/active_intents.yaml:4:");

    repo.bailiwick(&["intent", "list", "--json"]).exits(1).says(place).says("finnished");
    repo.bailiwick(&["intent", "new", "More"]).exits(1).says(place);
    repo.run(&repo.model(&[]), &["work", "--scope", "**"]).exits(1).says(place);
    agent.writes("a.txt", "b\n").fails("tool_error").says(place);
    agent.runs("echo b > a.txt").fails("tool_error").says(place);
    agent.call("propose_intent", json!({"name": "x", "scope": ["**"]})).fails("tool_error").says(place);
    assert_eq!((repo.read(INTENTS).as_str(), repo.read("a.txt").as_str()), (broken, "a\n"));
}

#[test]
fn strict_mode_refuses_even_reads_without_an_intent() {
    let repo = Repo::new().intent("A", &["src"]).file("a.txt", "a\n");
    let agent = repo.agent_with(&["--session", "s"]);
    agent.reads("a.txt").succeeds();
    agent.runs("true").succeeds();

    repo.write(".orchestration/config.toml", "handshake = \"strict\"\n");
    agent.reads("a.txt").fails("no_intent");
    agent.runs("true").fails("no_intent");
    select(&agent, "A").succeeds();
    agent.reads("a.txt").succeeds();
}

#[test]
fn the_person_creates_edits_shows_and_finishes_an_intent() {
    let repo = Repo::new().file(INTENTS, HAND_WRITTEN);

    repo.bailiwick(&["intent", "new", "Docs: #1", "--scope", "*.md", "docs", "--check", "test -f ok"]).succeeds();
    repo.bailiwick(&["intent", "edit", "INT-003", "--add-scope", "ok", "--name", "Write docs"]).succeeds();
    repo.bailiwick(&["intent", "show", "INT-003"]).succeeds().says("Write docs (pending)").says("test -f ok");
    repo.bailiwick(&["intent", "done", "INT-003"]).exits(1).says("The check `test -f ok` failed");
    repo.write("ok", "");
    repo.bailiwick(&["intent", "done", "INT-003"]).succeeds();

    assert!(repo.read(INTENTS).starts_with(HAND_WRITTEN));
    let done = json!({"id": "INT-003", "name": "Write docs", "status": "done", "scope": ["*.md", "docs", "ok"]});
    assert_eq!(repo.bailiwick(&["intent", "list", "--json"]).json()[2], done);
    repo.bailiwick(&["intent", "new", "Again", "--id", "int-003"]).exits(1).says("already");
    repo.bailiwick(&["intent", "edit", "INT-003", "--status", "maybe"]).exits(1).says("pending, active");
}

#[test]
fn edit_without_flags_opens_the_editor_and_reports_what_it_broke() {
    let repo = Repo::new().file(INTENTS, HAND_WRITTEN);
    let edit = |editor: &str| Ran::of(repo.command(&["intent", "edit", "INT-001"]).env("EDITOR", editor));
    edit("perl -pi -e s/Login/Logout/").succeeds().says("Logout");
    edit("perl -pi -e s/todo/someday/").exits(1).says("active_intents.yaml:5:");
    edit("perl -pi -e s/someday/todo/").succeeds();
}

#[test]
fn intents_made_at_the_same_moment_all_get_their_own_id() {
    let repo = Repo::new();
    let children: Vec<_> =
        (0..8).map(|number| start(&mut repo.command(&["intent", "new", &format!("n{number}")]))).collect();
    children.into_iter().for_each(|child| drop(finish(child).succeeds()));

    let listed = repo.bailiwick(&["intent", "list", "--json"]).json();
    let ids: Vec<_> = listed.as_array().unwrap().iter().map(|intent| intent["id"].as_str().unwrap()).collect();
    assert_eq!(ids, (1..=8).map(|number| format!("INT-00{number}")).collect::<Vec<_>>());
}

#[test]
fn intent_files_in_every_dialect_are_listed_as_expected() {
    let samples = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../intent/tests/samples");
    let expected = fs::read(samples.join("expected.json")).unwrap();
    let repo = Repo::new();
    for (name, intents) in serde_json::from_slice::<Value>(&expected).unwrap().as_object().unwrap() {
        repo.write(INTENTS, fs::read(samples.join(name)).unwrap());
        assert_eq!(repo.bailiwick(&["intent", "list", "--json"]).json(), *intents, "{name}");
    }
}

#[test]
fn an_intent_file_of_any_excess_size_is_refused_with_the_one_limit() {
    for mebibytes in [5, 17] {
        let repo = Repo::new().file(INTENTS, "#".repeat(mebibytes << 20));
        select(&repo.agent_with(&["--session", "s"]), "INT-001").fails("tool_error").says("limit of 4 MiB");
    }
}
