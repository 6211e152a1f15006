//! What git ignores never brings left-out work into a view.

use super::*;

#[test]
fn output_that_one_command_builds_right_after_its_edit_stays_out() {
    for way in WAYS {
        let repo = shared(&[]);
        repo.sh("printf 'settings.js\\n.bundle.js\\n.local.toml\\n' >> .git/info/exclude");
        repo.changes("A", "g", "g", "by-A");
        repo.write(
            INTENTS,
            repo.read(INTENTS).replace(
                "id: B\n    status: IN_PROGRESS\n    owned_scope: [\"**\"]",
                "id: B\n    status: IN_PROGRESS\n    owned_scope: [\"f\"]",
            ),
        );
        let build = "echo by-B > f; mkdir out; tee out/f settings.js .bundle.js < f";
        Ran::of(repo.command(&["exec", "--intent", "B", "--", "sh", "-c", build]).envs(way)).succeeds();
        repo.write(".local.toml", "mine");

        let seen = repo.in_view(
            "A",
            "own",
            "cat out/f settings.js .bundle.js .local.toml; echo view | tee .local.toml settings.js",
            &way,
        );

        assert_eq!(seen.stdout, "mineview\n", "{way:?}");
        assert_eq!(repo.read(".local.toml") + &repo.read("settings.js"), "mineby-B\n");
    }
}

#[test]
fn output_of_the_persons_earlier_save_stays_out_of_a_commit() {
    let repo = shared(&[]).file("out/version", "1.0\n");
    repo.sh("echo the person was here >> f; cp f out/f; sleep 0.1");
    repo.changes("A", "g", "g", "by-A");
    repo.sh("echo and again >> f");
    assert_eq!(repo.sees("A", "commit", "ls out"), "version");
}

#[test]
fn a_source_that_git_ignores_does_not_pass_for_committed() {
    let repo = shared(&["cat out/util"]);
    repo.changes("A", "g", "g", "by-A");
    repo.agent("A").writes("out/util", "needed").succeeds();
    repo.bailiwick(&["check", "A"]).succeeds();
    repo.bailiwick(&["commit", "A"]).exits(1).says("git ignores").says("out/util");
}

#[test]
fn output_goes_when_the_work_that_it_was_built_from_is_left_out_again() {
    let repo = shared(&[]).intent("C", &["c"]);
    repo.agent("C").writes("c", "c").succeeds();
    repo.changes("B", "f", "two", "by-B");
    repo.bailiwick(&["intent", "done", "B"]).succeeds();
    repo.sees("A", "own", "mkdir out; cp f out");
    repo.changes("A", "g", "g", "by-A");
    assert_eq!(repo.sees("A", "own", "grep -c by-B out/f"), "1");
    repo.bailiwick(&["intent", "edit", "B", "--status", "pending"]).succeeds();
    assert_eq!(repo.sees("A", "own", "cat f out/f | grep -c by-B; true"), "0");
}

#[test]
fn a_secret_file_that_is_made_in_a_view_is_redacted() {
    let repo = shared(&[]);
    repo.changes("B", "f", "two", "by-B");
    let command = "mkdir out; echo API_TOKEN=$(echo 7f3a9c1e5b2d8046 | rev) > out/.env; cut -d= -f2 out/.env";
    repo.agent("A").call("execute_command", json!({"command": command, "view": "own"})).says("[redacted]");
}

#[test]
fn a_correction_by_the_person_outdates_a_passed_check() {
    let repo = shared(&["grep -q by-A f"]);
    repo.changes("A", "f", "two", "by-A");
    repo.bailiwick(&["check", "A"]).succeeds();
    repo.changes("B", "f", "five", "by-B");
    repo.bailiwick(&["review", "A"]).says("passes");
    repo.sh("sed -i s/by-A/other/ f");
    repo.bailiwick(&["review", "A"]).says("not run since");
}
