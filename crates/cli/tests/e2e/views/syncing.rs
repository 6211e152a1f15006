//! The checkout follows its upstream with everybody's uncommitted work in place.

use super::*;

fn following() -> Repo {
    let repo = shared(&[]);
    repo.sh("git clone -q . ../upstream; git remote add origin ../upstream; git fetch -q; git branch -qu origin/main");
    repo
}

impl Repo {
    fn upstream(&self, line: &str) {
        self.sh(&format!("cd ../upstream; {line}; git add -A; git commit -qm upstream"));
    }

    fn is_at_upstream(&self) -> bool {
        self.sh("git rev-parse HEAD") == self.sh("git -C ../upstream rev-parse HEAD")
    }

    fn owners(&self, path: &str) -> String {
        let blame = self.bailiwick(&["blame", path]).succeeds().stdout;
        words(&blame.split_whitespace().filter(|word| ["A", "B"].contains(word)).collect::<Vec<_>>().join(" "))
    }
}

#[test]
fn merged_work_stops_showing_and_the_rest_stays_with_its_intent() {
    for merge in ["git merge -q --no-ff --no-commit a", "git merge -q --squash a", "git show a:f > f"] {
        let repo = following();
        repo.changes("A", "f", "two\n", "two\nby-A\n");
        repo.changes("B", "f", "by-A\n", "by-A\nby-B\n");
        repo.sh("sed -i s/six/mine/ f; echo staged >> g; git add g");
        repo.bailiwick(&["commit", "A", "--branch", "a"]).succeeds();
        repo.sh("git push -q origin a");
        repo.upstream(&format!("{merge}; sed -i s/four/theirs/ f; echo new > new; sed -i 1itop g"));

        repo.bailiwick(&["sync"]).succeeds().says("Merged: A.").says("Still uncommitted, and in place: B.");

        assert!(repo.is_at_upstream());
        assert_eq!(
            words(&repo.sh("cat f new; git show :g")),
            "one two by-A by-B three theirs five mine new top g staged"
        );
        assert_eq!(words(&repo.sh("git status -s f g new; git stash list")), "M f M g");
        assert_eq!(repo.owners("f"), "A B");
        repo.bailiwick(&["commit", "A"]).exits(1).says("no changes that HEAD lacks");
        assert_eq!(repo.sees("B", "base", "cat f"), "one two by-A three theirs five mine");
        repo.bailiwick(&["commit", "B"]).succeeds();
        assert_eq!(words(&repo.sh("git show HEAD:f")), "one two by-A by-B three theirs five six");
    }
}

#[test]
fn lines_that_changed_again_after_they_went_to_a_branch_are_no_conflict() {
    let repo = following();
    repo.changes("A", "f", "one", "first");
    repo.changes("A", "f", "five", "fifth");
    repo.bailiwick(&["commit", "A", "--branch", "a"]).succeeds();
    repo.changes("A", "f", "first", "later");
    repo.sh("git push -q origin a; cd ../upstream; git merge -q a");
    repo.upstream("sed -i s/fifth/reviewed/ f");

    repo.bailiwick(&["sync"]).succeeds();

    assert_eq!(words(&repo.read("f")), "later two three four reviewed six");
    repo.bailiwick(&["commit", "A"]).succeeds();
    assert_eq!(repo.sh("git show HEAD:f"), repo.read("f"));
}

#[test]
fn a_conflict_changes_nothing_and_is_named_by_intent() {
    let repo = following();
    repo.changes("A", "f", "two", "by-A");
    repo.upstream("sed -i s/two/theirs/ f; echo theirs > g");
    let state = "git rev-parse HEAD; git ls-files -s; cat f g";
    let before = repo.sh(state);

    repo.bailiwick(&["sync"]).exits(1).says("A: f:2").says("--hand-over");
    repo.write("g", "mine\n");
    repo.bailiwick(&["sync", "--hand-over"]).exits(1).says("your own edit: g:1");
    repo.write("g", "g\n");
    assert_eq!(repo.sh(state), before);

    repo.bailiwick(&["sync", "--hand-over"]).succeeds();
    assert_eq!(words(&repo.sh("head -2 f")), "one theirs");
    repo.changes("A", "f", "theirs", "both");
    repo.bailiwick(&["commit", "A"]).succeeds();
    assert_eq!(repo.sh("git show HEAD:f"), repo.read("f"));
}

#[test]
fn an_undo_after_a_hand_over_leaves_the_upstreams_version() {
    for upstream in ["", "; echo more >> f", "; mv f moved"] {
        for is_answered in [false, true] {
            let repo = following();
            repo.changes("A", "f", "two", "by-A");
            repo.agent("A").runs("sed -i '1i first' f").succeeds();
            repo.upstream(&format!("sed -i s/two/theirs/ f{upstream}"));
            repo.bailiwick(&["sync", "--hand-over"]).succeeds();
            if is_answered {
                repo.changes("A", if upstream.contains("moved") { "moved" } else { "f" }, "theirs", "both");
            }

            repo.bailiwick(&["undo", "A", "--yes"]).succeeds();

            assert_eq!(repo.sh("git diff HEAD"), "", "{upstream} {is_answered}");
        }
    }
}

#[test]
fn a_conflict_can_be_written_between_markers() {
    let repo = following();
    repo.write("g", "mine\n");
    repo.upstream("echo theirs > g");

    repo.bailiwick(&["sync", "--markers"]).succeeds();

    assert_eq!(repo.read("g"), "<<<<<<< checkout\nmine\n=======\ntheirs\n>>>>>>> upstream\n");
}

#[test]
fn renames_on_either_side_and_local_commits_are_followed() {
    let repo = following();
    repo.changes("A", "f", "one", "by-A");
    repo.agent("B").runs("mv g h").succeeds();
    repo.sh("echo local > local; git add local; git commit -qm local --author 'someone <s@example.com>'");
    repo.upstream("mv f moved; echo more >> g");

    repo.bailiwick(&["sync"]).succeeds().says("1 commit of your own");

    assert_eq!(words(&repo.sh("ls; head -1 moved; cat h")), "h local moved by-A g more");
    assert_eq!(words(&repo.sh("git log --format='%s %an'")), "local someone upstream test start test");
    assert_eq!(repo.owners("moved"), "A");
    repo.bailiwick(&["sync"]).succeeds().says("has all of origin/main already");
}

#[test]
fn a_kill_leaves_the_checkout_as_before_or_as_after() {
    let (repo, mut rng) = (following(), fastrand::Rng::with_seed(14));
    repo.changes("A", "f", "one", "by-A");
    let mut length = std::time::Duration::from_millis(100);
    for round in 0..std::env::var("BAILIWICK_KILLS").map_or(12, |count| count.parse().unwrap()) {
        repo.upstream(&format!("echo {round} >> f; for n in $(seq 40); do echo {round} > n$n; done"));
        repo.sh("git fetch -q");
        let mut syncing = start(&mut repo.command(&["sync", "--no-fetch"]));
        std::thread::sleep(length.mul_f64(0.4 + 0.7 * rng.f64()));
        syncing.kill().unwrap();
        finish(syncing);

        repo.bailiwick(&["intent", "list"]).succeeds();
        assert_eq!(words(&repo.sh("git status -s -- f 'n*'; git diff -U0 f | tail -2")), "M f -one +by-A");
        let began = std::time::Instant::now();
        if repo.bailiwick(&["sync", "--no-fetch"]).succeeds().stdout.starts_with("Moved") {
            length = began.elapsed();
        }
    }
}

#[test]
fn with_no_upstream_it_says_how_to_set_one() {
    shared(&[]).bailiwick(&["sync"]).exits(1).says("--set-upstream-to");
}

#[test]
fn merged_work_follows_whatever_the_upstream_has_made_of_it_since() {
    for (later, expected) in [
        ("sed -i s/by-A/better/ f", "one better three four five mine new"),
        ("git revert -n HEAD", "one two three four five mine g"),
    ] {
        let repo = following();
        repo.agent("A").runs("sed -i s/two/by-A/ f; echo new > new; rm g").succeeds();
        repo.sh("sed -i s/six/mine/ f");
        repo.bailiwick(&["commit", "A", "--branch", "a"]).succeeds();
        repo.sh("git push -q origin a");
        repo.upstream("git merge -q --squash a");
        repo.upstream(later);

        repo.bailiwick(&["sync"]).succeeds().says("Merged: A.");

        assert_eq!(words(&repo.sh("cat f g new; true")), expected);
        assert_eq!(words(&repo.sh("git status -s f g new")), "M f");
    }
}

#[test]
fn a_file_that_no_filter_was_run_on_is_no_edit() {
    let repo = following();
    repo.sh("echo 'g filter=loud' > .git/info/attributes; git config filter.loud.smudge 'tr a-z A-Z'; git config filter.loud.clean 'tr A-Z a-z'");
    repo.upstream("echo theirs > g");
    repo.bailiwick(&["sync"]).succeeds();
    assert_eq!(repo.read("g"), "THEIRS\n");
}

#[test]
fn merged_work_arrives_as_a_hook_formatted_it_and_later_edits_stay() {
    let repo = following();
    repo.sh("printf '#!/bin/sh\\nsed -i s/loud/LOUD/ *; git add -u\\n' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit");
    repo.changes("A", "f", "one", "loud-1");
    repo.changes("A", "f", "five", "loud-5");
    repo.agent("A").call("write_to_file", json!({"path": "new", "content": "loud\n"})).succeeds();
    repo.changes("B", "f", "three", "by-B");
    repo.bailiwick(&["commit", "A", "--branch", "a"]).succeeds().says("A hook changed these");
    repo.sh("sed -i s/loud-5/mine/ f; git push -q origin a; cd ../upstream; git merge -q a");

    repo.bailiwick(&["sync"]).succeeds().says("Merged: A.");

    assert_eq!(words(&repo.sh("cat f new; git status -s f new")), "LOUD-1 two by-B four mine six LOUD M f");
    repo.bailiwick(&["commit", "B"]).succeeds();
    assert_eq!(words(&repo.sh("git show HEAD:f")), "LOUD-1 two by-B four LOUD-5 six");
}
