//! A commit happens whole or not at all, and holds what was approved. `BAILIWICK_KILLS=200` kills more of them.

use std::os::unix::process::CommandExt;
use std::process::Child;
use std::time::Instant;

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};

use crate::support::*;

fn repo() -> Repo {
    let repo = Repo::new().file("src/f", "1\n2\n3\n").file("src/g", "1\n").file("mine", "");
    repo.intent("A", &["src/**"]).intent("B", &["src/**"]).committed()
}

fn start_commit(repo: &Repo) -> Child {
    start(repo.command(&["commit", "A"]).process_group(0))
}

fn signal(commit: &Child, signal: Signal) {
    let _ = kill_process_group(Pid::from_child(commit), signal);
}

#[test]
fn after_a_kill_at_any_moment_git_is_as_before_or_as_after() {
    let kills = std::env::var("BAILIWICK_KILLS").map_or(16, |kills| kills.parse().unwrap());
    let repo = repo();
    repo.sh("echo staged > mine; git add mine");
    let commit_line = |line: &str, ending: Option<(Signal, std::time::Duration)>| {
        repo.agent("A").runs(&format!("echo {line} >> src/f")).succeeds();
        let (started, commit) = (Instant::now(), start_commit(&repo));
        if let Some((ending, after)) = ending {
            std::thread::sleep(after);
            signal(&commit, ending);
        }
        (commit.wait_with_output().unwrap(), started.elapsed())
    };
    let length = commit_line("first", None).1;

    let mut made = 0;
    for kill in 0..kills {
        // Spread evenly over the commit's time and a little beyond, in a scattered order.
        let moment = length.mul_f64((f64::from(kill) * 0.618).fract() * 1.2);
        let (line, ending) = (format!("line{kill}"), [Signal::KILL, Signal::INT][kill as usize % 2]);
        let (output, _) = commit_line(&line, Some((ending, moment)));

        assert_eq!(repo.sh("git diff --cached --name-only; find .git -name '*.lock' -o -name 'bailiwick*'"), "mine\n");
        let is_made = repo.sh("git show HEAD:src/f").ends_with(&format!("{line}\n"));
        if let Some(status) = output.status.code() {
            let said = String::from_utf8_lossy(if is_made { &output.stdout } else { &output.stderr });
            assert_has(&said, if is_made { "Committed A" } else { "Nothing was committed" });
            assert_eq!(status == 0, is_made);
        }
        made += u32::from(is_made);
    }
    println!("{made} of {kills} were made");
    commit_line("last", None);
    assert_eq!(repo.sh("git diff HEAD -- src; git fsck --no-dangling"), "");
}

#[test]
fn a_git_that_keeps_its_answers_to_itself_is_named_as_too_old() {
    let repo = repo();
    repo.agent("A").runs("echo 4 >> src/f").succeeds();
    let old = r#"case "$*" in
        *" version") echo git version 2.30.2 ;;
        update-ref*) said=$(PATH=${PATH#*:} git "$@"); echo "$said" ;;
        *) PATH=${PATH#*:} exec git "$@" ;;
    esac"#;
    repo.sh(&format!("mkdir ../old; cat > ../old/git <<'END'\n#!/bin/sh\n{old}\nEND\nchmod +x ../old/git"));

    let said = repo.sh("PATH=$PWD/../old:$PATH $BAILIWICK commit A 2>&1; git rev-list --count HEAD");

    assert_has(&said, "git version 2.30.2 is too old. Install 2.34 or later.");
    assert!(said.ends_with("\n1\n"), "{said}");
    assert_eq!(repo.sh("git diff --cached --name-only; find .git -name '*.lock' -o -name 'bailiwick*'"), "");
}

#[test]
fn an_interrupt_in_a_hook_says_whether_the_commit_was_made() {
    for (hook, status, words, subjects) in
        [("pre-commit", 130, "Nothing was committed: it was interrupted", 1), ("post-commit", 0, "Committed A", 2)]
    {
        let repo = repo();
        repo.agent("A").edits("src/f", "1", "by A").succeeds();
        let reached = repo.root.join(".git/reached");
        repo.write(&format!(".git/hooks/{hook}"), format!("#!/bin/sh\ntouch '{}'\nsleep 60\n", reached.display()));
        repo.sh("chmod +x .git/hooks/*");
        let commit = start_commit(&repo);
        wait_until("the hook runs", || reached.exists());
        assert_eq!(repo.sh("git diff --cached"), "");

        signal(&commit, Signal::INT);

        finish(commit).exits(status).says(words);
        assert_eq!(repo.sh("git diff --cached; git rev-list --count HEAD"), format!("{subjects}\n"));
    }
}

#[test]
fn commits_of_the_persons_at_the_same_time_never_take_one_back() {
    let repo = repo();
    for round in 0..12 {
        repo.agent("A").runs(&format!("echo line{round} >> src/f")).succeeds();
        let mut commit = start_commit(&repo);
        for _ in 0..round {
            if commit.try_wait().unwrap().is_none() {
                repo.sh("echo x >> mine; git add mine && git commit -qm mine; sleep 0.03");
            }
        }
        finish(commit);
        repo.sh("echo x >> mine; git add mine; git commit -qm mine");
    }

    assert_eq!(repo.sh("git log --format=%s --grep=^mine -- src"), "");
}

fn question(repo: &Repo) -> Value {
    let mut waiting = Value::Null;
    wait_until("an approval waits", || {
        waiting = repo.bailiwick(&["approvals", "--json"]).json()[0].clone();
        !waiting.is_null()
    });
    waiting
}

fn answer(repo: &Repo, question: &Value, how: &[&str]) {
    repo.bailiwick(&[&["approvals", "yes", &question["id"].to_string()], how].concat()).succeeds();
}

fn start_waiting(repo: &Repo, model: &Model) -> Child {
    start(&mut repo.run_command(model, &["go", "--intent", "A", "--approvals", "wait"]))
}

#[test]
fn the_question_lists_what_the_commit_changes_and_later_work_stays_out() {
    let repo = repo().config("records = 'repository'");
    repo.agent("A").edits("src/g", "1", "committed before").succeeds();
    repo.bailiwick(&["commit", "A"]).succeeds();
    repo.agent("A").edits("src/f", "1", "shown").succeeds();
    let model = repo.model(&[call("commit", json!({})), says("Done.")]);
    let run = start_waiting(&repo, &model);

    let asked = question(&repo);
    repo.agent("A").writes("src/later", "x\n").succeeds();
    answer(&repo, &asked, &[]);
    finish(run);

    let (detail, files) = (asked["question"]["detail"].as_str().unwrap(), repo.sh("git show --name-only --format="));
    assert_eq!(files, ".orchestration/agent_trace.jsonl\n.orchestration/intent_map.md\nsrc/f\n");
    files.lines().chain(["+shown"]).for_each(|part| assert_has(detail, part));
    assert_lacks(detail, "src/g");
}

#[test]
fn a_lasting_yes_to_an_undo_covers_that_file_of_that_intent() {
    let repo = repo();
    let edit = |intent, path| repo.agent(intent).runs(&format!("echo {intent} >> {path}")).succeeds();
    [("A", "src/f"), ("A", "src/g"), ("B", "src/f")].into_iter().for_each(|(intent, path)| drop(edit(intent, path)));
    let model = repo.model(&[call("undo", json!({"path": "src/f"})), says("Done.")]);
    let run = start_waiting(&repo, &model);

    let asked = question(&repo);
    repo.bailiwick(&["approvals"]).says("A lasting yes covers undo in src/f of A by an agent.");
    answer(&repo, &asked, &["--for", "always"]);
    finish(run);

    repo.bailiwick(&["intent", "edit", "A", "--status", "active"]).succeeds();
    edit("A", "src/f");
    repo.agent("A").call("undo", json!({"path": "./src/f"})).succeeds();
    repo.agent("A").call("undo", json!({})).fails("rejected");
    repo.agent("B").call("undo", json!({"path": "src/f"})).fails("rejected");
    assert_eq!(repo.sh("cat src/f src/g"), "1\n2\n3\nB\n1\nA\n");
}

#[test]
fn a_change_that_differs_once_it_is_approved_is_not_made() {
    let repo = repo().config("approvals = \"ask\"");
    let model = repo.model(&[call("edit_file", json!({"path": "src/f", "old": "2", "new": "two", "all": true}))]);
    let mut run = start_waiting(&repo, &model);

    let asked = question(&repo);
    repo.write("src/f", "1\n2\n3\n2\n");
    answer(&repo, &asked, &[]);

    let is_asking = || !repo.bailiwick(&["approvals", "--json"]).json()[0].is_null();
    wait_until("it asks again, or ends", || is_asking() || run.try_wait().unwrap().is_some());
    let _ = run.kill();
    finish(run);
    assert_eq!(repo.read("src/f"), "1\n2\n3\n2\n");
}

#[test]
fn a_yes_to_git_does_not_cover_what_was_committed_or_written_while_it_asked() {
    for (line, meanwhile, shown) in [
        ("git push -q ../remote.git HEAD", "git switch -qc private; git commit -qm secret --allow-empty", "On private"),
        ("git commit -qam agent", "echo later >> mine", "Uncommitted, by you: mine"),
    ] {
        let repo = repo();
        repo.sh("git init -q --bare ../remote.git; echo x >> src/f");
        let model = repo.model(&[call("execute_command", json!({"command": line})), says("Done.")]);
        let run = start_waiting(&repo, &model);

        let first = question(&repo);
        repo.sh(meanwhile);
        answer(&repo, &first, &[]);

        let second = question(&repo);
        assert_has(second["question"]["detail"].as_str().unwrap(), shown);
        repo.bailiwick(&["approvals", "no", &second["id"].to_string()]).succeeds();
        finish(run);
        assert_eq!(repo.sh("git -C ../remote.git branch; git log --grep=agent"), "");
    }
}
