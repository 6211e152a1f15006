//! The ledger among git's own doings: renames, stashes, branches and hooks.

use serde_json::json;

use crate::support::*;

fn repo() -> Repo {
    let repo = Repo::new().file("src/f", "1\n2\n3\n4\n5\n").file("src/g", "1\n2\n");
    repo.intent("A", &["src/**"]).intent("B", &["src/**"]).committed()
}

fn blame(repo: &Repo, path: &str) -> String {
    let lines = repo.bailiwick(&["blame", path, "--json"]).succeeds().json();
    lines.as_array().unwrap().iter().map(|line| line["intent"].as_str().unwrap_or("-")).collect()
}

fn a_runs_approved(repo: &Repo, lines: &[&str]) {
    let mut steps: Vec<_> = lines.iter().map(|line| call("execute_command", json!({"command": line}))).collect();
    steps.push(says("Done."));
    repo.bailiwick(&["intent", "edit", "A", "--status", "active"]).succeeds();
    Ran::of(&mut repo.run_command(&repo.model(&steps), &["go", "--intent", "A", "--approvals", "yes"]));
}

fn hook(repo: &Repo, name: &str, script: &str) {
    repo.write(&format!(".git/hooks/{name}"), format!("#!/bin/sh\n{script}\n"));
    repo.sh(&format!("chmod +x .git/hooks/{name}"));
}

#[test]
fn a_file_that_the_person_renamed_and_edited_keeps_its_blame_diff_and_undo() {
    let repo = repo();
    repo.agent("A").edits("src/g", "1", "by A").succeeds();
    repo.sh("git mv src lib; echo mine >> lib/g");

    assert_eq!(blame(&repo, "lib/g"), "A--");
    repo.bailiwick(&["diff", "A", "--file", "lib"]).succeeds().says("+by A");
    repo.bailiwick(&["undo", "A", "--file", "lib/g", "--yes"]).succeeds().says("changed lib/g");
    assert_eq!(repo.read("lib/g"), "1\n2\nmine\n");
}

#[test]
fn a_piped_diff_applies_on_head_or_says_why_not() {
    let repo = repo();
    repo.agent("A").edits("src/f", "1", "first").succeeds();
    repo.bailiwick(&["commit", "A"]).succeeds();
    repo.bailiwick(&["diff", "A"]).succeeds().says("+first");
    repo.sh("echo mine >> src/f");
    repo.agent("A").edits("src/f", "5", "second").succeeds();

    repo.bailiwick(&["diff", "A"]).succeeds().says("# Changes that are already committed are left out.");
    let applied = repo.sh("$BAILIWICK diff A | git apply --cached && git show :src/f");

    assert_eq!(applied, "first\n2\n3\n4\nsecond\n");
    repo.agent("B").edits("src/f", "mine", "by B").succeeds();
    repo.bailiwick(&["diff", "B"]).succeeds().says("src/f build on others' uncommitted work").says("-mine\n+by B");
}

#[test]
fn redo_says_when_an_earlier_undo_still_holds() {
    let repo = repo();
    ["src/a", "src/b"].iter().for_each(|path| drop(repo.agent("A").writes(path, "x\n").succeeds()));
    repo.bailiwick(&["undo", "A", "--file", "src/a", "--yes"]).succeeds();
    repo.bailiwick(&["undo", "A", "--yes"]).succeeds();

    repo.bailiwick(&["redo", "A", "--yes"]).succeeds().says("an earlier undo");

    assert!(repo.has("src/b") && !repo.has("src/a"));
}

#[test]
fn the_person_is_told_what_hooks_made_of_a_commit() {
    let repo = repo();
    repo.agent("A").edits("src/f", "1", "by A").succeeds();
    hook(&repo, "commit-msg", "seq 20000; echo no ticket >&2; exit 1");
    repo.bailiwick(&["commit", "A"]).exits(1).says("Nothing was committed").says("\n10000\n").says("no ticket");

    hook(&repo, "commit-msg", "echo 'T-1 Reworded' > \"$1\"; echo ticket added");
    hook(&repo, "pre-commit", "echo tidy >> src/f; git add src/f; echo stray >> src/g");
    let made = repo.bailiwick(&["commit", "A", "-m", "Work"]).succeeds();

    let made = made.says(": T-1 Reworded").says("ticket added").says("took the `Intent:` trailer out");
    made.says("in the working tree:\n  src/f").says("was not kept:\n  src/g");
    assert_eq!(repo.sh("git diff --cached; git show HEAD:src/f | tail -n 1"), "tidy\n");
}

#[test]
fn an_intent_that_stashes_and_pops_owns_none_of_what_others_wrote() {
    let repo = repo();
    repo.agent("A").edits("src/f", "1", "by A").succeeds();
    repo.bailiwick(&["commit", "A"]).succeeds();
    repo.sh("echo mine >> src/f; echo mine >> src/g; echo mine > src/notes");
    repo.agent("B").edits("src/f", "3", "by B").succeeds();
    let trace = repo.read(".orchestration/agent_trace.jsonl");
    let assert_untouched = || {
        assert_eq!(["src/f", "src/g", "src/notes"].map(|path| blame(&repo, path)), ["A-B---", "---", "-"]);
        assert_eq!(repo.bailiwick(&["log", "--intent", "A", "--json"]).json().as_array().unwrap().len(), 1);
        assert_eq!(repo.read(".orchestration/agent_trace.jsonl"), trace);
    };

    a_runs_approved(&repo, &["git stash -qu"]);
    assert_eq!(blame(&repo, "src/f"), "A----");
    a_runs_approved(&repo, &["git stash pop -q"]);
    assert_untouched();
    repo.sh("git stash -qu -- src");
    a_runs_approved(&repo, &["git stash pop -q"]);
    assert_untouched();

    a_runs_approved(&repo, &["git stash -qu -- src && git stash pop -q && echo own >> src/g"]);
    assert_eq!(blame(&repo, "src/g"), "---A");
    repo.bailiwick(&["undo", "A", "--yes"]).succeeds();
    assert_eq!(repo.sh("cat src/f src/g src/notes"), "1\n2\nby B\n4\n5\nmine\n1\n2\nmine\nmine\n");
}

#[test]
fn work_that_an_intent_merges_in_is_not_its_own_but_what_it_discards_can_be_undone() {
    let repo = repo();
    repo.sh("git switch -qc side; echo theirs >> src/g; git commit -qam side; git switch -q main; echo mine >> src/f");

    a_runs_approved(&repo, &["git merge -q side", "git reset -q --hard"]);

    assert_eq!(blame(&repo, "src/g"), "---");
    repo.bailiwick(&["undo", "A", "--yes"]).succeeds();
    assert_eq!(repo.sh("tail -qn 1 src/f src/g"), "mine\ntheirs\n");
}

#[test]
fn new_files_are_not_undone_from_another_branch_and_take_their_folders_with_them() {
    let repo = repo();
    repo.sh("git switch -qc topic; mkdir src/mine");
    repo.agent("A").runs("mkdir -p src/d/e src/d/empty src/bare; echo x > src/d/e/new").succeeds();
    repo.bailiwick(&["commit", "A"]).succeeds();
    repo.sh("git switch -q main");

    repo.bailiwick(&["undo", "A", "--yes"]).exits(1).says("`git switch topic`");
    repo.sh("git switch -q topic");
    repo.bailiwick(&["undo", "A", "--yes"]).succeeds();

    assert_eq!(repo.sh("ls src"), "f\ng\nmine\n");
}

#[test]
fn during_a_rebase_commit_waits_and_afterwards_the_work_is_still_the_intents() {
    let repo = repo();
    repo.sh("git switch -qc topic");
    repo.agent("A").edits("src/f", "1", "by A").succeeds();
    repo.bailiwick(&["commit", "A"]).succeeds();
    repo.sh("echo topic > src/g; git commit -qam topic; git switch -q main; echo main > src/g; echo 6 >> src/f");
    repo.sh("git commit -qam main; git switch -q topic; ! git rebase -q main");

    repo.agent("B").edits("src/f", "3", "by B").succeeds();
    repo.bailiwick(&["commit", "B"]).exits(1).says("a rebase is under way");
    repo.sh("echo both > src/g; git add -A; GIT_EDITOR=true git rebase --continue");

    assert_eq!(blame(&repo, "src/f"), "A-B---");
    repo.bailiwick(&["undo", "A", "--yes"]).succeeds();
    assert_eq!(repo.read("src/f"), "1\n2\nby B\n4\n5\n6\n");
}

#[test]
fn a_submodules_files_are_blamed_and_undone_but_left_out_of_the_commit() {
    let repo = repo();
    repo.sh("git init -q ../lib; cd ../lib; echo old > x; git add x; git commit -qm x");
    repo.sh("git -c protocol.file.allow=always submodule -q add ../lib src/lib; git commit -qm lib");
    repo.agent("A").edits("src/lib/x", "old", "new").succeeds();
    repo.bailiwick(&["commit", "A"]).exits(1).says("in another repository").says("src/lib/x");
    repo.agent("A").edits("src/f", "1", "by A").succeeds();

    repo.bailiwick(&["commit", "A"]).succeeds().says("another repository:\n  src/lib/x");

    assert_eq!(repo.sh("git diff --name-only HEAD~ HEAD -- src; git diff --cached"), "src/f\n");
    assert_eq!(blame(&repo, "src/lib/x"), "A");
    repo.bailiwick(&["diff", "A"]).succeeds().says("+new");
    repo.bailiwick(&["undo", "A", "--yes"]).succeeds();
    assert_eq!(repo.read("src/lib/x"), "old\n");
}
