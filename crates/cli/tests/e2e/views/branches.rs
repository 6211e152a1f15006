//! Each intent on a branch of its own, from one checkout.

use super::*;

#[test]
fn neighbouring_lines_give_two_clean_branches_and_later_work_is_added() {
    let repo = shared(&[]);
    repo.changes("A", "f", "one\n", "one\nby-A\n");
    repo.changes("B", "f", "by-A\n", "by-A\nby-B\n");
    let state = "git rev-parse HEAD; git status --short; cat f; git ls-files -s";
    let before = repo.sh(state);

    repo.bailiwick(&["commit", "B", "--branch", "b"]).succeeds().says("Committed B to b as");
    repo.bailiwick(&["commit", "A", "--branch", "fix/a"]).succeeds();

    assert_eq!(repo.sh(state), before);
    assert_eq!(words(&repo.sh("git show fix/a:f | head -3; git show b:f | head -3")), "one by-A two one by-B two");
    assert_eq!(repo.sh("git diff --name-only main b"), "f\n");
    repo.bailiwick(&["commit", "A", "--branch", "fix/a"]).exits(1).says("no changes that fix/a lacks");
    repo.changes("A", "f", "by-A", "better");
    repo.bailiwick(&["commit", "A", "--branch", "fix/a", "-m", "Later"]).succeeds();
    assert_eq!(
        words(&repo.sh("git log --format=%s main..fix/a; git show fix/a:f | head -3")),
        "Later A one better two"
    );
}

#[test]
fn a_branch_that_cannot_be_used_is_refused() {
    let repo = shared(&[]);
    repo.changes("A", "f", "one", "by-A");
    repo.sh("git worktree add -q -b busy ../other; git branch a/b");

    for (name, why) in [("two words", "takes no branch"), ("busy", "is checked out in"), ("a", "would not move a")] {
        repo.bailiwick(&["commit", "A", "--branch", name]).exits(1).says(why);
    }
}

#[test]
fn an_intent_is_stacked_on_the_one_that_it_depends_on() {
    let repo = shared(&[]);
    repo.write(INTENTS, repo.read(INTENTS) + "    depends_on: [A]\n");
    repo.changes("A", "f", "one", "by-A");
    repo.changes("B", "f", "by-A", "by-A-and-B");
    repo.bailiwick(&["commit", "B", "--branch", "b"]).exits(1).says("B depends on A");
    repo.bailiwick(&["commit", "A", "--branch", "a"]).succeeds();

    repo.bailiwick(&["commit", "B", "--branch", "b"]).succeeds().says("on top of a");

    repo.changes("A", "f", "six", "more-A");
    repo.changes("B", "f", "three", "more-B");
    repo.bailiwick(&["commit", "A", "--branch", "a", "--amend"]).succeeds();
    repo.bailiwick(&["commit", "B", "--branch", "b"]).succeeds();
    assert_eq!(
        words(&repo.sh("git log --format=%s b; git show b:f")),
        "B B A start by-A-and-B two more-B four five more-A"
    );
    assert_eq!(repo.sh("git merge-base a b"), repo.sh("git rev-parse a"));
}
