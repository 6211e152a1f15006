//! A program waits in its system call while the person answers.

use serde_json::json;

use super::*;

fn waiting_run(repo: &Repo, model: &Model) -> (Child, String) {
    let run = start(&mut repo.run_command(model, &["go", "--intent", "A", "--approvals", "wait"]));
    let mut id = serde_json::Value::Null;
    wait_until("an approval waits", || {
        id = repo.bailiwick(&["approvals", "--json"]).json()[0]["id"].clone();
        !id.is_null()
    });
    (run, id.to_string())
}

#[test]
fn the_person_allows_a_file_once_adds_it_to_the_scope_or_says_no() {
    let repo = repo().file("docs/b.md", "old\n").file("docs/c.md", "old\n").file("docs/d.md", "old\n");
    let line = "for f in a a b c d; do echo new >> docs/$f.md; tail -1 docs/$f.md; done";
    let mut terminal = Terminal::start(&repo.exec_command(line));

    terminal.shows("change docs/a.md, outside A").shows("+new").answers("y");
    terminal.shows("change docs/b.md").answers("a");
    terminal.shows("change docs/c.md").answers("n they are generated");
    terminal.shows("Left unchanged: docs/c.md, docs/d.md").shows("they are generated").exits(1);

    assert_eq!(repo.sh("cat docs/*"), "old\nnew\nnew\nold\nnew\nold\nold\n");
    assert_eq!(repo.recorded(), ["docs/a.md", "docs/b.md"]);
    assert_eq!(repo.bailiwick(&["intent", "list", "--json"]).json()[0]["scope"], json!(["src/**", "docs/b.md"]));
}

#[test]
fn any_formatter_runs_to_its_end_and_asks_once_with_a_diff() {
    let script =
        "import sys\nfor name in sys.argv[1:]:\n    text = open(name).read()\n    open(name, 'w').write(text.upper())";
    for line in [
        "python3 ../format.py docs/* src/*",
        "ls docs/* src/* | xargs -n1 python3 ../format.py",
        "find docs src -type f -exec sed -i 's/.*/\\U&/' {} \\;",
    ] {
        let repo = repo().file("docs/b.md", "b\n").file("docs/same.md", "SAME\n").file("../format.py", script);
        let mut terminal = Terminal::start(&repo.exec_command(&format!("{line} && cat docs/b.md > src/seen")));

        terminal.shows("change docs/a.md, docs/b.md, outside A").shows("-b").shows("+B");
        assert_eq!(repo.read("docs/b.md") + &repo.read("src/a.md"), "b\nOLD\n", "{line}");
        terminal.answers("y").exits(0);

        assert_eq!(
            (repo.sh("cat docs/* src/seen").as_str(), repo.questions().len()),
            ("OLD\nB\nSAME\nB\n", 1),
            "{line}"
        );
        assert_eq!(repo.recorded(), ["docs/a.md", "docs/b.md", "src/a.md", "src/seen"]);
    }
}

#[test]
fn one_answer_with_a_glob_covers_the_rest_of_a_formatters_files() {
    let repo = repo().file("docs/b.md", "old\n").intent("B", &["docs/a.md"]);
    let mut terminal = Terminal::start(&repo.exec_command("for f in docs/*.md; do echo new > $f; done"));

    terminal.shows("in the scope of B").shows("enter globs to add").answers("e docs/*.md").exits(0);

    assert_eq!(repo.sh("cat docs/*"), "new\nnew\n");
    assert_eq!(repo.bailiwick(&["intent", "list", "--json"]).json()[0]["scope"], json!(["src/**", "docs/*.md"]));
}

#[test]
fn a_run_shows_each_of_a_commands_refusals() {
    let repo = repo();
    let model =
        repo.model(&[call("execute_command", json!({"command": "echo new > docs/a.md; echo x > .intentignore"}))]);
    repo.run(&model, &["go", "--intent", "A"]).says("Left unchanged: docs/a.md").says(".intentignore is protected");
}

#[test]
fn the_timeout_stands_still_and_an_edit_made_meanwhile_is_noticed() {
    let repo = repo();
    let model =
        repo.model(&[call("execute_command", json!({"command": "echo new > docs/a.md; echo after", "timeout_s": 2}))]);
    let (run, id) = waiting_run(&repo, &model);
    std::thread::sleep(std::time::Duration::from_millis(2500));
    repo.write("docs/a.md", "person\n");

    repo.bailiwick(&["approvals", "yes", &id]).succeeds();
    finish(run);

    assert_has(&model.heard(1), "stale_file");
    assert_has(&model.heard(1), "after");
    assert_lacks(&model.heard(1), "timed out");
    assert_eq!(repo.read("docs/a.md"), "person\n");
}

#[test]
fn no_flag_answers_for_a_file_outside_the_scope() {
    let repo = repo();
    repo.bailiwick(&["exec", "--intent", "A", "--yes", "--", "rm", "docs/a.md"]).exits(1);
    repo.bailiwick(&["exec", "--intent", "A", "--yes", "--", "git", "tag", "-f", "v1"]).says("rejected");
    assert_has(&repo.run_approved(&["echo new > docs/a.md"])[0], "scope_violation");
    assert_eq!(repo.read("docs/a.md"), "old\n");
}

#[test]
fn a_guarded_program_cannot_answer_a_question_or_edit_an_intent() {
    let repo = repo();
    let model = repo.model(&[call("execute_command", json!({"command": "echo new > docs/a.md"}))]);
    let (run, id) = waiting_run(&repo, &model);

    for words in [&format!("approvals yes {id}"), "intent edit A --add-scope docs", "trust"] {
        repo.exec(&format!("$BAILIWICK {words}")).exits(1).says("cannot be used from a command that it guards");
        repo.exec(&format!("env -u BAILIWICK_GUARDED_BY $BAILIWICK {words}")).exits(1).says("is protected");
    }

    repo.bailiwick(&["approvals", "no", &id]).succeeds();
    finish(run);
    assert_eq!(repo.read("docs/a.md"), "old\n");
    assert_lacks(&repo.read(INTENTS), "docs");
}

#[test]
fn a_granted_request_brings_back_what_was_set_aside() {
    let repo = repo();
    let model = repo.model(&[
        call(
            "execute_command",
            json!({"command": "mkdir tools; echo run > tools/go; chmod 750 tools/go; echo x > other"}),
        ),
        call("request_scope", json!({"paths": ["tools"], "reason": "a script"})),
    ]);
    let (run, id) = waiting_run(&repo, &model);
    assert!(!repo.has("tools"));

    repo.bailiwick(&["approvals", "yes", &id]).succeeds();
    finish(run);

    assert_has(&model.heard(2), "Brought back: tools/go.");
    assert_eq!(repo.sh("cat tools/go; stat -c %a tools/go"), "run\n750\n");
    assert_eq!((repo.recorded(), repo.has("other")), (vec!["tools/go".into()], false));
}

#[test]
fn an_interrupt_ends_a_held_program() {
    let repo = repo();
    let mut terminal = Terminal::start(&repo.exec_command("echo new > docs/a.md; sleep 300"));
    terminal.shows("> ").types("\x03").exits(130);
    assert_eq!(repo.read("docs/a.md"), "old\n");
}

#[test]
fn after_a_no_the_result_does_not_advise_asking_again() {
    let repo = repo();
    let model = repo.model(&[call("execute_command", json!({"command": "echo new > docs/a.md"}))]);
    let (run, id) = waiting_run(&repo, &model);

    repo.bailiwick(&["approvals", "no", &id]).succeeds();
    finish(run);

    assert_has(&model.heard(1), "ruled these paths out");
    assert_lacks(&model.heard(1), "Nothing was done");
    assert_lacks(&model.heard(1), "Call request_scope with paths");
}

#[test]
fn only_a_person_lets_a_tool_install_a_git_hook() {
    let (repo, line) = (repo(), "echo true > .git/hooks/pre-commit && chmod +x .git/hooks/pre-commit");
    assert_has(&repo.run_approved(&[line])[0], "is protected");
    Terminal::start(&repo.exec_command(line)).shows("change git's hooks").answers("y").exits(0);
    assert_eq!(
        (repo.sh("find .git/hooks/pre-commit -perm -100").as_str(), repo.questions().len()),
        (".git/hooks/pre-commit\n", 1)
    );
}

#[test]
fn hooks_in_the_work_tree_take_one_question_to_install_and_none_to_install_again() {
    let repo = repo();
    let line = "set -e; git config core.hooksPath .husky/_; rm -f .husky/_/h; mkdir -p .husky/_; echo '*' > .husky/_/.gitignore; echo true > .husky/_/h";
    Terminal::start(&repo.exec_command(line)).shows("outside the guard from now on").answers("y").exits(0);
    repo.exec(line).succeeds();
    for other in ["rm .husky/_/h", "echo false > .husky/_/h", "touch .husky/_/pre-commit"] {
        repo.exec(other).exits(1).says("is protected");
    }
    assert_eq!((repo.sh("cat .husky/_/*").as_str(), repo.questions().len()), ("true\n", 1));
}
