//! What a person at a shell is told to do next is something that they can do there.

use serde_json::json;

use crate::support::*;

#[test]
fn a_task_or_a_chat_command_in_place_of_a_subcommand_is_shown_its_place() {
    let repo = Repo::new();
    repo.bailiwick(&["fix the bug"]).exits(2).says("bailiwick run \"TASK\"");
    let status = repo.bailiwick(&["status"]).exits(2).says("/status is a command of the chat");
    assert_lacks(&status.stderr, "trust");
    repo.bailiwick(&["comit"]).exits(2).says("'commit'");
}

#[test]
fn a_missing_or_closed_intent_names_no_tool_to_the_person() {
    let repo = Repo::new().intent("A", &["a"]).file("a", "").committed();
    repo.bailiwick(&["exec", "--", "rm", "a"]).exits(1).says("give --intent ID");
    repo.bailiwick(&["intent", "done", "A"]).succeeds();

    let missing = repo.bailiwick(&["diff", "B"]).exits(1).says("`bailiwick intent list`");
    let closed = repo.run(&repo.model(&[]), &["work", "--intent", "A"]).exits(1).says("--status pending` reopens it");

    assert_lacks(&(missing.stderr + &closed.stderr), "propose_intent");
    repo.agent_with(&[]).call("select_active_intent", json!({"intent_id": "B"})).says("Call propose_intent");
}

#[test]
fn a_scope_may_be_a_full_path_and_one_that_leads_nowhere_is_pointed_out() {
    let repo = Repo::new().file("src/a", "old\n");
    let full = format!("{}/src/a", repo.sh("pwd -P").trim());

    let made = repo.bailiwick(&["intent", "new", "Work", "--scope", &full, "*.md", "/src/", "!src/gone"]).succeeds();
    assert_lacks(&made.stdout, "Nothing matches");
    repo.agent("INT-001").edits("src/a", "old", "new").succeeds();
    repo.bailiwick(&["intent", "edit", "INT-001", "--add-scope", "scr/**"]).says("Nothing matches scr/** yet");

    let model = repo.model(&[call("edit_file", json!({"path": "src/a", "old": "new", "new": "newer"}))]);
    repo.run(&model, &["work", "--scope", &full]).succeeds();
    assert_eq!(repo.read("src/a"), "newer\n");
}

#[test]
fn a_run_points_to_its_changes_if_it_made_any() {
    let repo = Repo::new();
    let asked = repo.run(&repo.model(&[says("It is empty.")]), &["what is here?", "--scope", "a"]).succeeds();
    assert_lacks(&asked.stderr, "bailiwick diff");

    let repo = Repo::new();
    let model = repo.model(&[call("write_to_file", json!({"path": "a", "content": "a"}))]);
    repo.run(&model, &["work", "--scope", "a"]).succeeds().says("bailiwick diff INT-001");
}

#[test]
fn a_refused_run_advises_only_what_would_help() {
    let repo = Repo::new().intent("A", &["a"]);
    let model = repo.model(&[call("request_scope", json!({"paths": ["b"], "reason": "needed"}))]);

    let unattended = repo.run(&model, &["work", "--intent", "A"]).exits(1).says("--approvals wait");
    assert_lacks(&unattended.stderr, "Give --scope");

    let mut terminal = Terminal::start(&repo.run_command(&model, &["work", "--intent", "A"]));
    terminal.shows("Add b to the scope").answers("n").shows("To go on").exits(1);
    assert_lacks(&terminal.raw(), "use a terminal");
}

#[test]
fn commit_and_undo_say_when_they_leave_an_intent_open() {
    let repo = Repo::new().intent("A", &["a"]).intent("B", &["b"]).intent("C", &["c"]).committed();
    for (intent, path) in [("A", "a"), ("B", "b"), ("C", "c")] {
        repo.agent(intent).writes(path, "new\n").succeeds();
    }
    repo.bailiwick(&["intent", "done", "C"]).succeeds();

    repo.bailiwick(&["commit", "A"]).succeeds().says("`bailiwick intent done A` closes it");
    repo.bailiwick(&["undo", "B", "--yes"]).succeeds().says("`bailiwick intent edit B --status cancelled` closes it");
    assert_lacks(&repo.bailiwick(&["undo", "C", "--yes"]).succeeds().stdout, "still open");
}

#[test]
fn the_commit_of_an_undo_is_not_named_as_the_work_was() {
    let repo = Repo::new().file("a", "old\n").committed();
    repo.bailiwick(&["intent", "new", "Renew", "--scope", "a"]).succeeds();
    repo.agent("INT-001").edits("a", "old", "new").succeeds();

    for args in [&["commit", "INT-001"][..], &["undo", "INT-001", "--yes"], &["commit", "INT-001"]] {
        repo.bailiwick(args).succeeds();
    }

    assert_eq!(repo.sh("git log -2 --format=%s"), "Revert \"Renew\"\nRenew\n");
}

#[test]
fn exec_names_no_tool_and_its_advice_works() {
    let repo = Repo::new().intent("A", &["a"]).file("a", "").file("b c", "").committed();
    let refused = |args: &[&str]| {
        let ran = repo.bailiwick(&[&["exec"], args].concat());
        for words in ["Call ", "request_scope", "_intent ", "the person", "say that"] {
            assert_lacks(ran.stderr.replace("no_intent", "").as_str(), words);
        }
        ran
    };
    refused(&["--", "rm", "a"]).exits(1).says("These are open: A");
    refused(&["--intent", "A", "--", "git", "push"]).says("To be asked, use a terminal.");
    refused(&["--intent", "A", "--", "rm", "b c"]).exits(1).says("`bailiwick intent edit A --add-scope 'b c'`");

    repo.bailiwick(&["intent", "edit", "A", "--add-scope", "b c"]).succeeds();
    repo.bailiwick(&["exec", "--intent", "A", "--", "rm", "b c"]).succeeds();
}

#[test]
fn each_answer_that_is_handed_back_has_its_own_line() {
    let repo = Repo::new().intent_with_checks("A", &["a"], &["true"]);
    let steps = [call("complete_intent", json!({"summary": "first"})), says("second"), says("{}")];
    let model = repo.model_with(&steps, &["--in-order"]);

    let ran = repo.run(&model, &["work", "--intent", "A", "--output-schema", "{}"]).succeeds();

    let answers: Vec<_> = ran.stderr.lines().filter(|line| line.contains("first") || line.contains("second")).collect();
    assert_eq!((answers, ran.stdout.trim()), (vec!["first", "second"], "{}"));
}
