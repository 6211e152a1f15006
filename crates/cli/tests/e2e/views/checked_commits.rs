//! A commit is checked on its own tree, and its hooks run there.

use super::*;

#[test]
fn a_commit_that_needs_anothers_work_is_refused_and_can_take_it_along() {
    let repo = shared(&["grep -q needed f && test -e mine"]).intent("C", &["**"]);
    repo.changes("A", "g", "g", "by-A");
    repo.changes("B", "f", "two", "needed");
    repo.changes("C", "f", "five", "unrelated");
    repo.write("mine", "");
    repo.bailiwick(&["commit", "A", "--with", "mine"])
        .exits(1)
        .says("passes with the uncommitted work of B (f)")
        .says("`--with B`.");
    repo.bailiwick(&["commit", "A", "--with", "B"])
        .exits(1)
        .says("passes with the person's uncommitted changes (mine)");
    repo.bailiwick(&["commit", "A", "--with", "nothing"]).exits(1).says("neither an intent nor a file");
    repo.agent("A").call("commit", json!({"no_check": true})).fails("tool_error").says("Only the person");
    assert_eq!(repo.sh("git log --format=%s"), "start\n");

    repo.bailiwick(&["commit", "A", "--with", "B", "mine"]).succeeds().says("1 check passed on the commit's own tree");

    assert_eq!(words(&repo.sh("git show HEAD:f HEAD:g HEAD:mine")), "one needed three four five six by-A");
    assert_eq!(words(&repo.sh("git log -1 --format='%(trailers)'; git status -s f g mine")), "Intent: A Intent: B M f");
}

#[test]
fn checks_that_have_passed_on_the_same_tree_do_not_run_again() {
    for is_alone in [true, false] {
        let repo = Repo::new().file("f", SIX);
        let check = format!("echo ran >> {}", repo.root.with_file_name("runs").display());
        let repo = repo.intent_with_checks("A", &["**"], &[&check]).intent("B", &["**"]).committed();
        repo.changes("A", "f", "one", "by-A");
        if !is_alone {
            repo.changes("B", "f", "five", "by-B");
        }
        repo.bailiwick(&["check", "A"]).succeeds();

        repo.bailiwick(&["commit", "A"]).succeeds().says("had passed on this very tree");
        assert_eq!(repo.read("../runs"), "ran\n");

        repo.changes("A", "f", "two", "more");
        repo.bailiwick(&["commit", "A", "--no-check"]).succeeds();
        repo.changes("A", "f", "three", "yet more");
        repo.bailiwick(&["commit", "A"]).succeeds();
        assert_eq!(repo.read("../runs"), "ran\nran\n");
    }
}

#[test]
fn checks_run_again_if_a_commit_is_made_meanwhile() {
    let repo = Repo::new().file("f", SIX);
    let signal = repo.root.with_file_name("in").display().to_string();
    let check = format!("test ! -e bad && : > {signal} && until [ -e {signal}.go ]; do sleep 0.02; done");
    let repo = repo.intent_with_checks("A", &["**"], &[&check]).committed().file("stray", "");
    repo.changes("A", "f", "one", "by-A");
    let committing = start(&mut repo.command(&["commit", "A"]));
    wait_until("the check runs", || repo.has("../in"));

    repo.sh("touch bad; git add bad; git commit -qm bad; touch ../in.go");

    finish(committing).exits(1).says("fails on the commit's own tree");
}

#[test]
fn an_intents_last_commit_can_be_amended_also_by_its_model() {
    let repo = shared(&[]);
    repo.changes("A", "f", "one", "by-A");
    repo.bailiwick(&["commit", "A", "--amend"]).exits(1).says("is not one of A");
    Ran::of(repo.command(&["commit", "A", "-m", "First"]).env("GIT_AUTHOR_NAME", "author")).succeeds();
    let steps =
        [call("edit_file", json!({"path": "f", "old": "two", "new": "more"})), call("commit", json!({"amend": true}))];

    repo.run(&repo.model(&steps), &["go", "--intent", "A", "--approvals", "yes"]).succeeds();
    assert_eq!(
        words(&repo.sh("git log --format='%s %an'; git show HEAD:f | head -2")),
        "First author start test by-A more"
    );

    repo.bailiwick(&["commit", "A", "--amend", "-m", "Better"]).succeeds();
    assert_eq!(words(&repo.sh("git log --format=%B; git status -s f")), "Better Intent: A start");
}

#[test]
fn hooks_fetch_nothing_in_a_partial_sparse_clone_and_delete_nothing() {
    let origin = shared(&[]).file("big/data", "large\n").committed();
    origin.sh("git config uploadpack.allowFilter true; git clone -q --filter=blob:none --sparse file://$PWD ../clone");
    let repo = Repo { root: origin.root.with_file_name("clone"), ..origin };
    repo.sh("printf '#!/bin/sh\\ngit add -A; ls web/node_modules\\n' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit
             git sparse-checkout set .orchestration; mkdir -p web/node_modules; : > web/node_modules/tool");
    for (old, new) in [("one", "1"), ("two", "2")] {
        repo.changes("A", "f", old, new);
        repo.bailiwick(&["commit", "A"]).succeeds().says("tool");
    }

    assert_eq!(
        repo.sh("git ls-tree -r --name-only HEAD big web; git rev-list --objects --missing=print HEAD | grep -c '^?'"),
        "big/data\n1\n"
    );
}

#[test]
fn what_a_hook_has_made_of_a_commit_is_checked_too() {
    let repo = shared(&["! grep -q LOUD f"]);
    repo.sh("printf '#!/bin/sh\\nsed -i s/loud/LOUD/ f g; git add f g\\n' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit");
    repo.changes("A", "f", "one", "loud");

    repo.bailiwick(&["commit", "A"]).exits(1).says("fails once git's hooks have changed the files");

    assert_eq!(words(&repo.sh("git log --format=%s; git diff --cached; head -1 f")), "start loud");
    repo.changes("A", "f", "loud", "soft");
    repo.changes("A", "g", "g", "loud");
    repo.bailiwick(&["commit", "A"]).succeeds().says("1 check passed");
    assert_eq!(words(&repo.sh("git show HEAD:g; cat g")), "LOUD LOUD");
}
