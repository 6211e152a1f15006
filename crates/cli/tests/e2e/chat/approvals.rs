//! Approvals and review in the chat.

use super::*;

#[test]
fn the_person_edits_a_proposed_scope_and_answers_a_held_command() {
    let repo = Repo::new().file("docs/a.md", "old\n").committed();
    let propose = call("propose_intent", json!({"name": "Add notes", "scope": ["**", "my notes"]}));
    let model =
        repo.model(&[propose, call("execute_command", json!({"command": "echo new > docs/a.md"})), says("Over.")]);
    let mut chat = repo.chat(&model);

    chat.sends("add notes").sees("Scope: **").sees("Start the intent \"Add notes\"?").shows("\x07");
    chat.sends("e").sees("Scope: ** 'my notes'").types("\x15").sends("notes.md").sees("INT-001 owns notes.md");
    chat.sees("add it to the scope").sees("echo new > docs/a.md").sends("n").sends("docs are mine").settles_on("Over.");

    assert_eq!(repo.read("docs/a.md"), "old\n");
    assert_has(&model.last_heard(), "docs are mine");
}

#[test]
fn a_change_is_shown_as_a_diff_and_words_typed_over_the_question_answer_nothing() {
    let repo = Repo::new().intent("A", &["**"]).config("approvals = 'ask'");
    let model = repo.model(&[select("A"), write("a.txt", "hello\n")]);
    let mut chat = repo.chat(&model);

    chat.sends("write")
        .sees("+hello")
        .sees("Change a.txt?")
        .types("yesterday")
        .sees("› yesterday")
        .sees("Waiting for you (Tab)");
    assert!(!repo.has("a.txt"));
    chat.types("\t").sees("y yes").sends("").sends("a\x7f").sends("yes").sees("done").sees("› yesterday");

    assert_eq!(repo.read("a.txt"), "hello\n");
    assert_eq!(repo.bailiwick(&["approvals", "--all", "--json"]).json()[0]["answer"]["verdict"], "once");
    assert_lacks(&chat.history().concat(), "yesterdayyes");
}

#[test]
fn another_sessions_approval_appears_and_can_be_answered_here() {
    let repo = Repo::new();
    let (own, other) = (
        repo.model(&[]),
        repo.model(&[call("propose_intent", json!({"name": "Theirs", "scope": ["b"]})), write("b", "b")]),
    );
    let mut chat = repo.chat(&own);

    let run = start(&mut repo.run_command(&other, &["work", "--approvals", "wait"]));
    chat.sees("Another session asks (Tab): Start the intent \"Theirs\"").shows("\x07");
    chat.types(CTRL_K).sees("› Answer a waiting approval").sends("").sees("From session").sees("Scope: b").sends("y");

    finish(run).succeeds();
    assert!(repo.has("b"));
    chat.stops_seeing("Another session asks");
}

#[test]
fn a_question_answered_elsewhere_goes_away() {
    let repo = Repo::new();
    let model = repo.model(&[call("propose_intent", json!({"name": "Mine", "scope": ["a"]}))]);
    let mut chat = repo.chat(&model);

    chat.sends("work").sees("y yes");
    repo.bailiwick(&["approvals", "yes", "1"]).succeeds();

    chat.settles_on("done").stops_seeing("y yes");
}

#[test]
fn an_intent_is_reviewed_file_by_file_and_then_committed_or_undone() {
    let repo = Repo::new().intent("A", &["a*"]).intent("B", &["b*"]).committed();
    repo.agent("A").writes("a1.txt", "first\n").succeeds();
    repo.agent("A").writes("a2.txt", "second\n").succeeds();
    repo.agent("B").writes("b.txt", "bad\n").succeeds();
    repo.bailiwick(&["intent", "done", "A"]).succeeds();
    let model = repo.model(&[]);
    let mut chat = repo.chat(&model);

    chat.types(CTRL_K).sees("› Review and commit A").sends("").sees("Review A: a1.txt  1 of 2").sees("+first");
    chat.types(RIGHT)
        .sees("+second")
        .stops_seeing("+first")
        .types("c")
        .sees("By default the intent's name")
        .sends("Add both")
        .sees("Permission needed")
        .sends("y")
        .sees("✓ Done");
    assert_eq!(repo.sh("git show --format=%s --name-only -- '*.txt'"), "Add both\n\na1.txt\na2.txt\n");

    chat.sends("").sends("/review").sees("intent*").types(RIGHT).sends("").sees("+bad");
    chat.types("u").sees("Permission needed").sees("-bad").sends("y").sees("✓ Done");
    assert!(!repo.has("b.txt") && repo.has("a1.txt"));
}

#[test]
fn a_follow_up_is_pointed_to_the_completed_intent_and_asks_nothing() {
    let repo = Repo::new().intent("A", &["a"]);
    let complete = call("complete_intent", json!({"summary": "First."}));
    let more = || write("a", "more\n");
    let model =
        repo.model_with(&[select("A"), complete, more(), select("A"), more(), says("Second.")], &["--in-order"]);
    let mut chat = repo.chat(&model);

    chat.sends("work").settles_on("First.").sends("one more thing").settles_on("Second.");

    assert_has(&model.heard(3), "Call select_active_intent with A if this is more of that work");
    assert_eq!(repo.read("a"), "more\n");
}

#[test]
fn shown_lines_are_commented_on_and_a_hunk_is_dropped_without_leaving_the_review() {
    let lines: String = (1..=20).map(|number| format!("line {number}\n")).collect();
    let repo = Repo::new().intent("A", &["f"]).intent("B", &["f"]).file("f", lines).committed();
    repo.agent("A").runs("sed -i 's/^line 8$/kept/; s/^line 19$/unwanted/' f").succeeds();
    repo.agent("B").runs("sed -i 1iheading f").succeeds();
    let model = repo.model(&[]);
    let mut chat = repo.chat(&model);

    chat.sends("/review A").sees("Not committed  f").types(&format!("{}v{DOWN}", DOWN.repeat(7))).sends("");
    chat.sees("f:8-9").sends("Why?").sees("┃ open, from you, at f:9-10");
    chat.types("G").types("d").sees("Permission needed").sends("y").stops_seeing("unwanted").sees("+kept");

    assert_lacks(&repo.read("f"), "unwanted");
    repo.bailiwick(&["comments"]).says("9 | kept");
}

#[test]
fn a_commit_shows_its_diff_and_asks_however_it_was_started() {
    let repo = Repo::new().intent("A", &["a"]).committed();
    repo.agent("A").writes("a", "first\n").succeeds();
    let (before, mut chat) = (repo.sh("git rev-parse HEAD"), repo.chat(&repo.model(&[])));

    chat.types(CTRL_K).sends("commit A").sees("Permission needed").sees("+first").types(ESC);
    chat.stops_seeing("Permission needed").settles_on("/commit A");
    chat.sends("/commit A").sees("Commit one intent's lines (A)?").sees("+first");
    assert_eq!(repo.sh("git rev-parse HEAD"), before);

    chat.sends("y").settles_on("Committed A");
}
