//! Log, diff, blame, undo, commit and rewind, as a person uses them on agents' work.

use serde_json::{Value, json};

use crate::support::*;

const TRACE: &str = ".orchestration/agent_trace.jsonl";

fn numbered() -> String {
    (1..=40).map(|line| format!("line {line}\n")).collect()
}

/// A has changed line 2, then B line 20, then the person line 40.
fn shared_file() -> Repo {
    let repo = Repo::new().file("src/f.txt", numbered()).intent("A", &["src/**"]).intent("B", &["src/**"]).committed();
    repo.agent("A").edits("src/f.txt", "line 2\n", "by A\n").succeeds();
    repo.agent("B").edits("src/f.txt", "line 20\n", "by B\n").succeeds();
    repo.sh("sed -i.bak 's/line 40/by the person/' src/f.txt; rm src/f.txt.bak");
    repo
}

fn changed_lines(text: &str) -> Vec<&str> {
    text.lines().filter(|line| !line.starts_with("line ")).collect()
}

#[test]
fn undo_takes_back_one_intent_and_redo_restores_the_bytes() {
    let repo = shared_file();
    let before = repo.read("src/f.txt");

    repo.bailiwick(&["undo", "A", "--dry-run"])
        .succeeds()
        .says("-by A\n+line 2")
        .says("Would undo 1 change of A, in 1 file");
    repo.bailiwick(&["undo", "A"]).exits(1).says("+line 2").says("Add --yes");
    assert_eq!(repo.read("src/f.txt"), before);

    repo.bailiwick(&["undo", "A", "--yes"]).succeeds().says("changed src/f.txt");
    assert_eq!(repo.read("src/f.txt"), before.replace("by A", "line 2"));
    repo.bailiwick(&["undo", "A", "--yes"]).succeeds().says("Nothing to undo");
    repo.bailiwick(&["redo", "A", "--yes"]).succeeds();
    assert_eq!(repo.read("src/f.txt"), before);
}

#[test]
fn on_a_terminal_undo_shows_a_preview_and_asks() {
    let repo = shared_file();
    let undo = || Terminal::start(&repo.command(&["undo", "A"]));

    undo().shows("1 change of A, in 1 file").shows("-by A").shows("+line 2").answers("n").exits(1);
    assert_has(&repo.read("src/f.txt"), "by A");

    undo().answers("y").shows("Undid").exits(0);
    assert_eq!(changed_lines(&repo.read("src/f.txt")), ["by B", "by the person"]);
}

#[test]
fn on_a_terminal_a_diff_is_coloured_and_paged_and_file_content_stays_text() {
    let repo = shared_file();
    repo.agent("A").writes("src/z.txt", "\x1b]0;title\x07\n").succeeds();
    let diff = |pager: &str| Terminal::start(repo.command(&["diff", "A"]).env("PAGER", pager));

    diff("sed 's/^/paged:/'").shows("paged:\x1b[32m+by A").shows("+\\u{1b}]0;title").exits(0);
    diff("no-such-pager").shows("+by A").exits(0);
}

#[test]
fn a_clash_is_named_with_ways_forward_and_nothing_changes() {
    let repo = shared_file();
    repo.agent("A").writes("src/new.rs", "new\n").succeeds();
    repo.agent("B").reads("src/f.txt").succeeds();
    repo.agent("B").edits("src/f.txt", "by A", "by A and B").succeeds();
    let before = repo.read("src/f.txt");

    let refused = repo.bailiwick(&["undo", "A", "--yes"]).exits(1).says("src/f.txt:2: also changed by B");

    refused.says("| by A and B").says("| line 2").says("--markers").says("--skip").says("undoing B first");
    assert!(repo.read("src/f.txt") == before && repo.has("src/new.rs"));
    repo.bailiwick(&["undo", "A", "--skip", "--yes"]).succeeds().says("Skipped src/f.txt");
    assert!(repo.read("src/f.txt") == before && !repo.has("src/new.rs"));
    repo.bailiwick(&["undo", "A", "--markers", "--yes"]).succeeds().says("1 conflict between markers");
    assert_has(&repo.read("src/f.txt"), "<<<<<<< now\nby A and B\n=======\nline 2\n>>>>>>> after the undo\n");
}

#[test]
fn the_persons_change_of_the_same_line_is_a_clash_too() {
    let repo = shared_file();
    let edited = repo.read("src/f.txt").replace("by A", "by A, and mine");
    repo.write("src/f.txt", &edited);

    repo.bailiwick(&["undo", "A", "--yes"]).exits(1).says("src/f.txt:2: also changed by the person");

    assert_eq!(repo.read("src/f.txt"), edited);
}

#[test]
fn undo_removes_a_new_file_and_leaves_the_persons_beside_it() {
    let repo = Repo::new().intent("A", &["src/**"]).committed();
    repo.agent("A").writes("src/new.rs", "new\n").succeeds();
    repo.write("src/data.csv", "1,2\n");

    repo.bailiwick(&["undo", "A", "--yes"]).succeeds();

    assert_eq!(repo.sh("ls src"), "data.csv\n");
}

#[test]
fn what_the_shell_did_is_blamed_line_by_line_and_undone_around_later_work() {
    let repo = Repo::new().file("src/x", "a\nkeep\n").file("src/y", "y\n").file("src/dir/old", "1\n2\n");
    let repo = repo.intent("A", &["src/**"]).intent("B", &["src/**"]).committed();
    repo.agent("A")
        .runs("perl -pi -e s/a/b/ src/x; rm src/y; echo z > src/z; mv src/dir src/moved; chmod +x src/x")
        .succeeds();
    repo.agent("B").edits("src/moved/old", "2", "by B").succeeds();
    repo.bailiwick(&["blame", "src/x"]).succeeds().says("A  1  b\n-  2  keep");

    repo.bailiwick(&["undo", "A", "--yes"]).succeeds();

    assert_eq!(repo.sh("git status --short src; ls src; cat src/dir/old"), " M src/dir/old\ndir\nx\ny\n1\nby B\n");
}

#[test]
fn blame_and_the_log_tell_intents_from_the_person_from_any_folder() {
    let repo = shared_file();
    let in_src = |args: &[&str]| Ran::of(repo.command(args).current_dir(repo.root.join("src"))).succeeds();

    let blame = in_src(&["blame", "f.txt", "--json"]).json();

    assert_eq!(blame.as_array().unwrap().len(), 40);
    assert_eq!(blame[1], json!({"line": 2, "intent": "A", "session": "A"}));
    assert_eq!(
        (&blame[19]["intent"], &blame[39]),
        (&json!("B"), &json!({"line": 40, "intent": null, "session": null}))
    );
    in_src(&["blame", "f.txt"]).says("A          2  by A").says("(person)  40  by the person");
    let intents = |flags: &[&str]| {
        let log = in_src(&[&["log", "--json"], flags].concat()).json();
        log.as_array().unwrap().iter().map(|entry| entry["intent"].clone()).collect::<Value>()
    };
    assert_eq!(intents(&["--file", "f.txt"]), json!([null, "B", "A"]));
    assert_eq!(intents(&["--intent", "A"]), json!(["A"]));
    assert_eq!(intents(&["--session", "B"]), json!(["B"]));
    assert_eq!(intents(&["--file", "other"]), json!([]));
}

#[test]
fn a_piped_diff_is_a_patch_of_one_intent_byte_for_byte() {
    let repo = shared_file().file("src/menu.txt", b"n=1\r\ncaf\xe9\r\n");
    repo.sh("git add src/menu.txt; git commit -qm menu");
    repo.agent("A").edits("src/menu.txt", "n=1", "n=2").succeeds();

    repo.sh("$BAILIWICK diff A > ../patch; git checkout -q src; git apply ../patch");

    assert_eq!(changed_lines(&repo.read("src/f.txt")), ["by A"]);
    assert_eq!(std::fs::read(repo.root.join("src/menu.txt")).unwrap(), b"n=2\r\ncaf\xe9\r\n");
}

#[test]
fn two_intents_are_committed_apart_and_the_persons_work_stays_theirs() {
    let repo = shared_file().file("x.md", "staged\n");
    repo.sh("git add x.md");
    repo.agent("B").writes("src/b.ts", "b\n").succeeds();

    repo.bailiwick(&["commit", "B", "-m", "Add b"]).succeeds().says("src/b.ts");
    assert_eq!(changed_lines(&repo.sh("git show HEAD:src/f.txt")), ["by B"]);
    repo.bailiwick(&["commit", "A"]).succeeds();

    assert_eq!(changed_lines(&repo.sh("git show HEAD:src/f.txt")), ["by A", "by B"]);
    assert_eq!(repo.sh("git status --short"), " M src/f.txt\nA  x.md\n");
    assert_eq!(repo.sh("git log -2 --format='%s %(trailers:key=Intent,separator=)'"), "A Intent: A\nAdd b Intent: B\n");
    repo.bailiwick(&["commit", "A"]).exits(1).says("no changes that HEAD lacks");

    let blame =
        repo.sh("git clone -q . ../clone; cd ../clone; BAILIWICK_HOME=../other-home $BAILIWICK blame src/f.txt");
    assert_eq!(blame.lines().filter(|line| !line.starts_with('-')).collect::<Vec<_>>(), ["A   2  by A", "B  20  by B"]);
}

#[test]
fn an_agent_commits_only_its_own_intent_and_only_with_approval() {
    let repo = shared_file();
    let commits = || repo.sh("git rev-list --count HEAD");
    for command in ["commit", "undo"] {
        repo.agent_with(&["--intent", "A", "--yes"]).call(command, json!({})).fails("rejected");
        repo.agent("A").call(command, json!({"intent": "B"})).fails("scope_violation");
    }
    assert_eq!((commits().as_str(), changed_lines(&repo.read("src/f.txt")).len()), ("1\n", 3));

    let model = repo.model(&[call("commit", json!({"message": "Change line 2"})), says("Committed.")]);
    repo.run(&model, &["commit it", "--intent", "A", "--approvals", "yes"]).succeeds();

    assert_has(&model.last_heard(), "Committed A as");
    assert_eq!(changed_lines(&repo.sh("git show HEAD:src/f.txt")), ["by A"]);
}

#[test]
fn a_live_session_hears_of_an_undo_but_not_of_a_dry_run() {
    let repo = shared_file();
    let look = || call("list_files", json!({}));
    let model = repo.model(&[
        after("$BAILIWICK undo A --dry-run", look()),
        after("$BAILIWICK undo A --yes", look()),
        completes(),
    ]);

    repo.run(&model, &["go on", "--intent", "B"]).succeeds();

    assert_lacks(&model.heard(1), "- undo");
    assert_has(&model.heard(2), "The work of A was undone");
    assert_has(&model.heard(2), "changed src/f.txt");
}

#[test]
fn rewinding_forgets_turns_and_can_undo_them_and_blame_keeps_the_prompts() {
    let repo = Repo::new().intent("A", &["*.txt"]).committed();
    let write = |name: &str| {
        [call("write_to_file", json!({"path": format!("{name}.txt"), "content": "x\n"})), says("Written.")]
    };
    let model = repo.model(&["one", "two", "three"].map(write).concat());
    let ask = |model: &Model, task: &str, more: &[&str]| {
        repo.bailiwick(&["intent", "edit", "A", "--status", "active"]).succeeds();
        repo.run(model, &[&[task, "--intent", "A"], more].concat()).succeeds()
    };
    ask(&model, "first wish", &[]);
    ask(&model, "second wish", &["--resume"]);
    ask(&model, "third wish", &["--resume"]);
    let session = repo.bailiwick(&["sessions", "--json"]).json()[0]["id"].as_str().unwrap().to_owned();

    repo.bailiwick(&["rewind", &session]).succeeds().says("2  second wish");
    repo.bailiwick(&["rewind", &session, "7", "--yes"]).exits(1).says("has no turn 7");
    repo.bailiwick(&["rewind", &session, "3", "--undo", "--yes"]).succeeds().says("deleted three.txt");
    repo.bailiwick(&["rewind", &session, "2", "--yes"]).succeeds();
    let model = repo.model(&["one", "four"].map(write).concat());
    ask(&model, "fourth wish", &["--resume"]);

    assert_has(&model.last_heard(), "first wish");
    assert_lacks(&model.last_heard(), "second wish");
    assert_eq!(repo.sh("echo *.txt"), "four.txt one.txt two.txt\n");
    repo.bailiwick(&["blame", "two.txt", "--why"]).succeeds().says("turn 2, compat/scripted").says("> second wish");
    assert_eq!(repo.bailiwick(&["blame", "four.txt", "--why", "--json"]).json()[0]["prompt"], "fourth wish");
    repo.bailiwick(&["undo", "--session", &session, "--turn", "1", "--yes"]).succeeds();
    assert_eq!(repo.sh("echo *.txt"), "four.txt two.txt\n");
}

#[test]
fn edit_commit_and_undo_work_in_a_linked_worktree() {
    let mut repo = Repo::new().file("f", "old\n").intent("A", &["f"]).committed();
    repo.sh("git worktree add -q ../linked");
    repo.root = repo.root.with_file_name("linked");

    repo.agent("A").edits("f", "old", "new").succeeds();
    repo.bailiwick(&["commit", "A"]).succeeds();
    repo.bailiwick(&["undo", "A", "--yes"]).succeeds();

    assert_eq!(repo.sh("git show linked:f main:f; cat f"), "new\nold\nold\n");
}

#[test]
fn gc_drops_the_versions_of_finished_and_committed_intents_only() {
    let repo = shared_file();
    repo.agent("A").writes("src/a.txt", "first\n").succeeds();
    repo.agent("A").edits("src/a.txt", "first", "second").succeeds();
    let gc = || repo.bailiwick(&["gc", "--keep-days", "0"]).succeeds();

    gc().says("Dropped 0 saved versions");
    repo.bailiwick(&["intent", "done", "A"]).succeeds();
    repo.bailiwick(&["gc", "--keep-mb", "0"]).succeeds();
    repo.bailiwick(&["commit", "A"]).succeeds();
    assert_lacks(&gc().stdout, "Dropped 0");

    repo.bailiwick(&["undo", "B", "--yes"]).succeeds();
    repo.bailiwick(&["undo", "A", "--yes"]).exits(1).says("dropped by `bailiwick gc`");
}

#[test]
fn old_versions_are_dropped_daily_without_being_asked() {
    let repo = shared_file().config("keep_days = 0\n");
    let blobs = || std::fs::read_dir(repo.home.join("workspaces/1/blobs")).unwrap().count();
    ["A", "B"].iter().for_each(|intent| drop(repo.bailiwick(&["intent", "done", intent]).succeeds()));
    repo.sh("git commit -qam all");
    assert!(blobs() > 1);
    repo.database().execute("UPDATE ledger_marks SET value = 0 WHERE name = 'collected'", []).unwrap();

    repo.bailiwick(&["intent", "list"]).succeeds();

    assert_eq!(blobs(), 1, "only the file's latest version is left");
}

#[test]
fn mistakes_are_named() {
    let repo = shared_file().file("bin", "\0").file(".env", "KEY=secret\n");
    for (args, status, message) in [
        (&["undo", "NOPE", "--yes"][..], 1, "NOPE"),
        (&["diff", "NOPE"], 1, "NOPE"),
        (&["commit", "NOPE"], 1, "NOPE"),
        (&["undo", "--session", "nope", "--yes"], 1, "There is no session"),
        (&["undo"], 2, "required"),
        (&["undo", "A", "--turn", "1"], 2, "--session"),
        (&["blame", "none"], 1, "There is no file none"),
        (&["blame", "src"], 1, "not a regular file"),
        (&["blame", "bin"], 1, "binary"),
        (&["blame", ".env"], 1, "protected"),
        (&["blame", "../gitconfig"], 1, "outside the workspace"),
        (&["log", "--file", ".."], 1, "outside the workspace"),
    ] {
        repo.bailiwick(args).exits(status).says(message);
    }
}

#[test]
fn log_and_blame_name_a_line_of_the_trace_that_they_cannot_read() {
    let repo = Repo::new().file("f", "one\n").file(TRACE, "{\"path\": \"f\"}\n{\"path\": f}\n");
    for args in [&["log"][..], &["blame", "f"]] {
        assert_has(&repo.bailiwick(args).succeeds().stderr, "line 2 of agent_trace.jsonl");
    }
}

#[test]
fn every_record_meets_the_rules_of_agent_trace() {
    let repo = shared_file();
    repo.agent("A").writes("src/empty file", "").succeeds();
    repo.bailiwick(&["undo", "A", "--yes"]).succeeds();
    repo.bailiwick(&["redo", "A", "--yes"]).succeeds();
    assert_eq!(repo.read(TRACE).lines().count(), 7);

    let rules = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/agent_trace.py");
    Ran::of(repo.program("python3").args([rules, TRACE])).succeeds();
}

#[test]
fn on_a_terminal_a_slow_commit_says_that_it_is_still_working() {
    let repo = shared_file();
    let go = repo.dir.path().join("go");
    repo.write(".git/hooks/pre-commit", format!("#!/bin/sh\nuntil test -e {}; do sleep 0.1; done\n", go.display()));
    repo.sh("chmod +x .git/hooks/pre-commit");
    let mut terminal = Terminal::start(&repo.command(&["commit", "A"]));

    terminal.shows("Still working, after");

    std::fs::write(go, "").unwrap();
    terminal.exits(0);
}
