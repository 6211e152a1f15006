//! A new file outside the scope is there for the intent's commands, and for nobody else.

use serde_json::json;

use super::*;

#[test]
fn a_scratch_file_comes_back_for_each_command_until_one_removes_it() {
    let repo = repo().intent("B", &["docs/**"]);
    let agent = repo.agent("A");

    agent
        .runs("echo 'echo $((6*7))' > repro.sh; mkdir -p try/deep; echo 1 > try/deep/n")
        .succeeds()
        .says("only while your commands run");
    assert_eq!(agent.runs("sh repro.sh; echo 2 >> try/deep/n").succeeds().text().trim(), "42");
    assert_eq!(repo.sh("ls"), "docs\nsrc\n");
    assert_lacks(agent.runs("git status --short").succeeds().text(), "repro");
    repo.agent("B").runs("test -e repro.sh").fails("tool_error");
    assert_eq!(agent.runs("cat try/deep/n; rm -r try").succeeds().text().trim(), "1\n2");

    agent.runs("test ! -e try && mv repro.sh src").succeeds().says("Created: src/repro.sh");
    agent.runs("test ! -e repro.sh").succeeds();
    assert_eq!(repo.bailiwick(&["kept", "--json"]).json(), json!([]));
}

#[test]
fn a_scratch_file_gives_way_to_the_persons_and_helps_no_check() {
    let repo = Repo::new().intent_with_checks("A", &["src/**"], &["test -e helper"]).committed();
    let agent = repo.agent("A");
    agent.runs("echo agent > helper; echo agent > notes").succeeds();
    repo.write("notes", "person\n");

    assert_eq!(agent.runs("cat helper notes").succeeds().text().trim(), "agent\nperson");
    agent.call("complete_intent", json!({"summary": "done"})).says("test -e helper");
    assert_eq!((repo.read("notes").as_str(), repo.has("helper")), ("person\n", false));
    assert_has(&repo.read(INTENTS), "IN_PROGRESS");
}
