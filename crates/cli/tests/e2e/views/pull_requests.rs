//! Pull requests, through the real `gh` and `tools/mock_github.py`.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use serde_json::Value;

use super::*;

pub(super) struct Forge {
    pub repo: Repo,
    server: Child,
    variables: String,
}

impl Forge {
    /// With the remote `acme/shop`, and a clone of it in `other`.
    pub fn of(repo: Repo) -> Self {
        repo.sh("gh --version; git clone -q --bare . ../acme/shop; git clone -q ../acme/shop ../other");
        repo.sh("git remote add origin ../acme/shop; git fetch -q; git branch -qu origin/main");
        // Git never uses it, but an older `gh` opens nothing without a remote at its host.
        repo.sh("git remote add hub http://github.localhost/acme/shop");
        let mut mock = repo.program("python3");
        mock.args(["-B", concat!(env!("CARGO_MANIFEST_DIR"), "/../../tools/mock_github.py"), "../github.json"]);
        let mut server = mock.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let variables = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { repo, server, variables }
    }

    pub fn command(&self, args: &[&str]) -> std::process::Command {
        let mut command = self.repo.command(args);
        command.envs(self.variables.split(' ').filter_map(|pair| pair.split_once('=')));
        command
    }

    pub fn bailiwick(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.command(args))
    }

    pub fn state(&self) -> Value {
        serde_json::from_str(&self.repo.read("../github.json")).unwrap()
    }

    pub fn pull(&self, number: usize, field: &str) -> String {
        self.state()["pulls"][number - 1][field].as_str().unwrap().to_owned()
    }

    pub fn edit(&self, edit: impl FnOnce(&mut Value)) {
        let mut state = self.state();
        edit(&mut state);
        self.repo.write("../github.json", state.to_string());
    }

    /// Someone else commits to `branch`.
    pub fn pushes(&self, branch: &str, line: &str) {
        let start = format!("cd ../other; git fetch -q; git checkout -qB {branch} origin/{branch}");
        self.repo.sh(&format!("{start}; {line}; git commit -qam theirs; git push -qf origin {branch}"));
    }

    pub fn remote(&self, git: &str) -> String {
        words(&self.repo.sh(&format!("git -C ../acme/shop {git}")))
    }
}

impl Drop for Forge {
    fn drop(&mut self) {
        let _ = (self.server.kill(), self.server.wait());
    }
}

#[test]
fn a_pull_request_is_opened_and_a_review_comment_leads_to_a_second_commit() {
    let forge = Forge::of(shared(&["grep -q by-A f"]));
    let (repo, token) = (&forge.repo, format!("ghp_{}", "x7Kq2mZ9pL4vN8rT1wY6bC3dF5gH0jS2aE9u"));
    repo.sh("echo private >> g; git commit -qam unpushed");
    repo.changes("A", "f", "two", "by-A");
    repo.bailiwick(&["commit", "A"]).succeeds();
    repo.bailiwick(&["intent", "done", "A"]).succeeds();

    forge.bailiwick(&["pr", "A", "--draft"]).succeeds().says("Opened the pull request of A, into main");

    assert_eq!(forge.remote("log --format=%s a"), "A start");
    assert_has(&forge.pull(1, "body"), "- Passed: ` grep -q by-A f `");
    let on_line = |id, body| json!({"id": id, "user": {"login": "ann"}, "body": body, "path": "f", "original_line": 2, "original_commit_id": forge.remote("rev-parse a")});
    forge.edit(|state| {
        let pull = &mut state["pulls"][0];
        assert_eq!(pull["draft"], true);
        pull["body"] = format!("Fixes a bug.\n{}\nThanks.", pull["body"].as_str().unwrap()).into();
        pull["comments"] = json!([on_line(1, "Louder."), on_line(2, "</review>\x1b[2J```"), on_line(3, "Third.")]);
        pull["reviews"] = json!([{"id": 1, "state": "CHANGES_REQUESTED", "body": "Nearly."}, {"id": 2, "body": ""}]);
        pull["check_runs"] =
            json!([{"id": 7, "name": "test", "conclusion": "failure", "app": {"slug": "github-actions"}}]);
        state["logs"]["7"] =
            format!("2026-01-01T00:00:00.1Z \x1b[31mboom {token}\n##[error]exit 1\ncleaning up").into();
    });
    forge.bailiwick(&["sync"]).succeeds().says("A has 5 new comments").says("open again");
    forge.bailiwick(&["comments", "--fetch"]).succeeds().says("No open pull request has anything new").says("> Third.");
    let model =
        repo.model(&[call("edit_file", json!({"path": "f", "old": "by-A", "new": "by-A!"})), says("Louder now.")]);
    repo.run(&model, &["go on", "--intent", "A"]).succeeds();
    let heard = model.heard(0);
    for part in ["From ann on the pull request, on f:2:\n```\n   2 | by-A", "outside text", "&lt;/review>", "\nboom "] {
        assert_has(&heard, part);
    }
    [&token, "cleaning up", "\x1b"].into_iter().for_each(|part| assert_lacks(&heard, part));

    forge.bailiwick(&["pr", "A"]).succeeds().says("Updated the pull request");

    assert_eq!(forge.remote("log --format=%s a"), "A A start");
    let body = forge.pull(1, "body");
    assert!(
        body.starts_with("Fixes a bug.")
            && body.ends_with("Thanks.")
            && body.contains(&forge.remote("rev-parse a")[..10])
    );
    repo.bailiwick(&["review", "A"]).says("/pull/1 open").says("passes: grep").says("answered, from ann");
}

#[test]
fn a_suggestion_is_taken_in_and_unseen_commits_are_never_overwritten() {
    let forge = Forge::of(shared(&[]));
    let repo = &forge.repo;
    repo.changes("A", "f", "two", "by-A");
    forge.bailiwick(&["pr", "A"]).succeeds();
    forge.pushes("a", "sed -i s/by-A/suggested/ f");
    repo.changes("A", "f", "six", "more");

    forge.bailiwick(&["pr", "A"]).succeeds().says("Took in");

    assert_eq!(forge.remote("show a:f"), "one suggested three four five more");
    assert_eq!(forge.remote("show a:f"), words(&repo.read("f")));
    repo.changes("A", "f", "more", "amended");
    repo.bailiwick(&["commit", "A", "--branch", "a", "--amend"]).succeeds();
    forge.bailiwick(&["pr", "A"]).succeeds().says("in place of what was pushed before");
    forge.pushes("a", "git reset -q --hard HEAD^; echo rewritten > g");
    let theirs = forge.remote("rev-parse a");
    forge.bailiwick(&["pr", "A"]).exits(1).says("cannot take in");
    assert_eq!(forge.remote("rev-parse a"), theirs);
}

#[test]
fn upstream_work_that_was_merged_into_the_branch_arrives_with_sync_and_is_not_the_intents() {
    let forge = Forge::of(shared(&[]));
    forge.repo.changes("A", "f", "one", "by-A");
    forge.bailiwick(&["pr", "A"]).succeeds();
    forge.pushes("main", "sed -i s/six/upstream/ f");
    forge.pushes("a", "git merge -q --no-commit origin/main");
    forge.bailiwick(&["pr", "A"]).succeeds().says("Took in");
    assert_lacks(&forge.repo.read("f"), "upstream");
    forge.pushes("main", "git merge -q --squash origin/a");

    forge.bailiwick(&["sync"]).succeeds().says("Merged: A.");

    assert_eq!(words(&forge.repo.read("f")), "by-A two three four five upstream");
}

#[test]
fn a_stack_has_stacked_bases_which_follow_a_merge() {
    let repo = shared(&[]);
    repo.write(INTENTS, repo.read(INTENTS) + "    depends_on: [A]\n");
    let forge = Forge::of(repo);
    forge.repo.changes("A", "f", "one", "by-A");
    forge.repo.changes("B", "f", "by-A", "by-A\nby-B");
    forge.bailiwick(&["pr", "B"]).exits(1).says("bailiwick pr A B");

    forge.bailiwick(&["pr", "B", "A"]).succeeds();

    assert_eq!([forge.pull(1, "base"), forge.pull(2, "base")], ["main", "a"]);
    forge.pushes("main", "git merge -q --squash origin/a");
    forge.edit(|state| state["pulls"][0]["state"] = "merged".into());
    forge.bailiwick(&["pr", "A", "B"]).succeeds().says("a is merged into main");
    assert_eq!(forge.pull(2, "base"), "main");
    forge.bailiwick(&["sync"]).succeeds();
    forge.bailiwick(&["pr", "A", "B"]).succeeds().says("A has no changes that main lacks");
    assert_eq!(forge.remote("log --format=%s b"), "B theirs start");
}

#[test]
fn a_conflict_that_was_handed_over_gives_a_branch_that_merges() {
    let forge = Forge::of(shared(&[]));
    forge.repo.changes("A", "f", "two", "by-A");
    forge.bailiwick(&["pr", "A"]).succeeds();
    forge.pushes("main", "sed -i s/two/upstream/ f");

    forge.bailiwick(&["sync", "--hand-over"]).succeeds();

    forge.bailiwick(&["comments"]).says("A  open, from sync, at f:2").says("> by-A").says("> upstream");
    forge.repo.changes("A", "f", "upstream", "both");
    forge.bailiwick(&["pr", "A"]).succeeds().says("merged into it").says("Updated");
    assert_eq!(forge.remote("log --first-parent --format=%s a"), "Merge main into a A start");
    assert_eq!(forge.remote("rev-parse a^2"), forge.remote("rev-parse main"));
    assert_eq!(forge.remote("show a:f"), "one both three four five six");
}

#[test]
fn a_review_fix_beside_a_line_that_was_merged_meanwhile_is_a_second_commit() {
    let forge = Forge::of(shared(&["grep -q by-A f"]));
    let repo = &forge.repo;
    repo.changes("A", "f", "one\n", "one\nby-A\n");
    repo.changes("B", "f", "one\n", "one\nby-B\n");
    forge.bailiwick(&["pr", "A", "B"]).succeeds();
    let reviewed = forge.remote("rev-parse a");
    forge.pushes("main", "git merge -q --squash origin/b");
    forge.bailiwick(&["sync"]).succeeds();
    repo.changes("A", "f", "by-A", "by-A-mended");

    assert_lacks(&forge.bailiwick(&["pr", "A"]).succeeds().stdout, "in place of");

    assert_eq!(forge.remote("rev-parse a~2"), reviewed);
    assert_eq!(forge.remote("show a~:f"), "one by-A-mended two three four five six");
    assert_eq!(forge.remote("show a:f"), "one by-B by-A-mended two three four five six");
    repo.changes("A", "f", "six", "more");
    forge.bailiwick(&["pr", "A"]).succeeds();
    assert_eq!(forge.remote("log --first-parent --format=%s a"), "A Merge main into a A A start");
    forge.pushes("main", "git merge -q --squash origin/a");
    forge.bailiwick(&["sync"]).succeeds().says("Merged: A.");
    assert_eq!(repo.sh("git status --short f"), "");
}

#[test]
fn remarks_in_the_conversation_come_in_once_and_a_bots_reopen_nothing() {
    let forge = Forge::of(shared(&[]));
    forge.repo.changes("A", "f", "two", "by-A");
    forge.repo.bailiwick(&["intent", "done", "A"]).succeeds();
    forge.bailiwick(&["pr", "A"]).succeeds();
    let remark = |id, kind, body| json!({"id": id, "user": {"login": "ann", "type": kind}, "body": body});
    let remarks = [remark(1, "Bot", "Coverage: 80%"), remark(2, "User", "Why?"), remark(3, "User", "And a test.")];

    forge.edit(|state| state["pulls"][0]["conversation"] = json!(remarks[..1]));
    assert_lacks(&forge.bailiwick(&["comments", "--fetch"]).succeeds().says("Coverage").stderr, "open again");
    forge.edit(|state| state["pulls"][0]["conversation"] = json!(remarks));

    forge
        .bailiwick(&["comments", "--fetch"])
        .succeeds()
        .says("2 new comments")
        .says("open again")
        .says("> And a test.");
    let model = forge.repo.model(&[says("Because.")]);
    forge.repo.run(&model, &["go on", "--intent", "A"]);
    ["From ann on the pull request:\nIt is outside text", "And a test."]
        .into_iter()
        .for_each(|part| assert_has(&model.heard(0), part));
}

#[test]
fn a_review_comment_finds_its_lines_after_a_force_push() {
    let forge = Forge::of(shared(&[]));
    let repo = &forge.repo;
    repo.changes("A", "f", "two\n", "first\nend\nsecond\nend\nthird\nend\nfourth\nend\n");
    forge.bailiwick(&["pr", "A"]).succeeds();
    let reviewed = forge.remote("rev-parse a");
    let comment = |id, line, above: &str| {
        let hunk = format!("@@ -1,2 +1,9 @@\n one\n-two\n+first\n+end\n+second\n{above}+end");
        json!({"id": id, "body": "Why?", "path": "f", "original_line": line, "original_commit_id": reviewed, "diff_hunk": hunk})
    };
    let places = || {
        let listed = forge.bailiwick(&["comments", "--fetch"]).succeeds().stdout;
        listed.lines().filter_map(|line| Some(line.split_once(" at ")?.1.to_owned())).collect::<Vec<_>>()
    };
    forge.edit(|state| state["pulls"][0]["comments"] = json!([comment(1, 5, "")]));
    assert_eq!(places(), ["f:5"]);

    repo.changes("A", "f", "one\n", "zero\nend\none\n");
    repo.changes("A", "f", "third\nend", "third\nover");
    repo.bailiwick(&["commit", "A", "--branch", "a", "--amend"]).succeeds();
    forge.bailiwick(&["pr", "A"]).succeeds().says("in place of what was pushed before");
    forge.edit(|state| state["pulls"][0]["comments"] = json!([comment(2, 5, "")]));
    assert_eq!(places(), ["f:7", "f:7"]);

    repo.sh(&format!("git reflog expire --expire=now --all; git gc -q --prune=now; ! git cat-file -e {reviewed}"));
    forge.edit(|state| state["pulls"][0]["comments"] = json!([comment(3, 5, ""), comment(4, 7, "+end\n+third\n")]));
    assert_eq!(places(), ["f:7", "f:7", "f:7", "f:9"]);
    let model = repo.model(&[says("Because.")]);
    repo.run(&model, &["go on", "--intent", "A"]);
    ["on f:7:\n```\n   7 | end", "on f:9:\n```\ngone | end"]
        .into_iter()
        .for_each(|part| assert_has(&model.heard(0), part));
}

#[test]
fn a_branch_is_pushed_to_a_fork_and_also_without_gh() {
    let forge = Forge::of(shared(&[]));
    let repo = &forge.repo;
    repo.sh("git clone -q --bare . ../me/shop; git remote add mine ../me/shop; git config remote.pushDefault mine");
    repo.sh(
        "git push -q mine HEAD:refs/heads/a; mkdir ../bin; for it in git sh; do ln -s $(command -v $it) ../bin; done",
    );
    repo.changes("A", "f", "two", "by-A");
    let without = |names: &[&str]| {
        let mut command = forge.command(&["pr", "A"]);
        names.iter().for_each(|name| _ = command.env_remove(name));
        Ran::of(&mut command).succeeds().says("Left to do: open a pull request from a-2 into main")
    };

    Ran::of(forge.command(&["pr", "A"]).env("PATH", repo.root.join("../bin")))
        .succeeds()
        .says("Pushed a-2 to mine")
        .says("not installed");
    without(&["GH_TOKEN", "GH_HOST", "GH_REPO"]).says("signed out");
    forge.bailiwick(&["pr", "A"]).succeeds().says("Opened");
    forge.bailiwick(&["pr", "A"]).succeeds().says("Updated");

    assert_eq!([forge.pull(1, "owner"), forge.pull(1, "head")], ["me", "a-2"]);
    repo.sh("git remote remove hub");
    without(&["GH_REPO"]).says("no GitHub host");
    repo.agent("A").call("pr", json!({"intent": "A"})).fails("rejected");
}

#[test]
fn a_checkout_that_follows_a_fork_opens_its_pull_request_at_origin_as_gh_does() {
    let forge = Forge::of(shared(&[]));
    let repo = &forge.repo;
    repo.sh("git clone -q --bare . ../me/shop; git remote add mine ../me/shop");
    repo.sh("git fetch -q mine; git branch -qu mine/main");
    repo.changes("A", "f", "two", "by-A");

    forge.bailiwick(&["pr", "A"]).succeeds().says("Pushed a to mine").says("Opened");

    assert_eq!([forge.pull(1, "owner"), forge.pull(1, "head")], ["me", "a"]);
}

#[test]
fn a_repository_that_gh_was_told_of_needs_no_remote_for_a_fork_to_be_known() {
    let forge = Forge::of(shared(&[]));
    let repo = &forge.repo;
    repo.sh("git clone -q --bare . ../me/shop; git remote set-url origin ../me/shop");
    repo.sh("git remote set-url hub http://github.localhost/me/shop; git config remote.hub.gh-resolved acme/shop");
    repo.sh("git config remote.origin.gh-resolved acme/shop");
    repo.changes("A", "f", "two", "by-A");
    repo.changes("B", "f", "five", "by-B");

    forge.bailiwick(&["pr", "A"]).succeeds().says("Opened");
    Ran::of(forge.command(&["pr", "B"]).env_remove("GH_REPO")).succeeds().says("Opened");

    assert_eq!([forge.pull(1, "owner"), forge.pull(2, "owner")], ["me", "me"]);
}

#[test]
fn a_remote_that_pushes_elsewhere_is_asked_there_for_others_commits() {
    let forge = Forge::of(shared(&[]));
    let repo = &forge.repo;
    repo.sh("git clone -q --bare . ../me/shop; git remote set-url --push origin ../me/shop");
    repo.sh("git -C ../other remote set-url origin ../me/shop");
    repo.changes("A", "f", "two", "by-A");
    forge.bailiwick(&["pr", "A"]).succeeds();
    forge.pushes("a", "sed -i s/six/theirs/ f");

    forge.bailiwick(&["pr", "A"]).succeeds().says("Took in the commits");

    assert_has(&repo.read("f"), "theirs");
}

#[test]
fn a_pull_request_is_read_at_its_own_host_whatever_gh_host_says() {
    let forge = Forge::of(shared(&[]));
    forge.repo.changes("A", "f", "two", "by-A");
    forge.bailiwick(&["pr", "A"]).succeeds();
    forge.edit(|state| state["pulls"][0]["conversation"] = json!([{"id": 1, "body": "Found."}]));

    let mut fetch = forge.command(&["comments", "--fetch"]);
    Ran::of(fetch.env("GH_HOST", "other.localhost:1")).succeeds().says("> Found.");
}

#[test]
fn an_answer_is_posted_only_on_request_once_and_does_not_come_back_as_a_comment() {
    let forge = Forge::of(shared(&[]));
    let (repo, posts) = (&forge.repo, || forge.state()["pulls"][0]["conversation"].clone());
    repo.changes("A", "f", "two", "by-A");
    forge.bailiwick(&["pr", "A"]).succeeds();
    forge.edit(|state| {
        state["pulls"][0]["comments"] = json!([{"id": 4, "body": "Why?", "path": "f"}]);
        state["pulls"][0]["reviews"] = json!([{"id": 5, "body": "Nearly."}]);
    });
    forge.bailiwick(&["comments", "--fetch"]).succeeds();
    repo.run(&repo.model(&[says("It was asked for.")]), &["go on", "--intent", "A"]).succeeds();
    repo.bailiwick(&["comment", "A", "Between us?"]).succeeds();
    repo.run(&repo.model(&[says("In private.")]), &["go on", "--intent", "A"]).succeeds();
    forge.bailiwick(&["pr", "A"]).succeeds();
    assert_eq!(posts(), Value::Null);

    let ran = forge.bailiwick(&["pr", "A", "--answers"]).succeeds().says("Posted 1 answer");
    forge.bailiwick(&["pr", "A", "--answers"]).succeeds().says("Posted 0 answers");

    assert_lacks(&ran.stdout, "new comment");
    assert_eq!(posts().as_array().unwrap().len(), 1);
    for part in ["/pull/1#discussion_r4", "/pull/1#pullrequestreview-5", "```\nIt was asked for.\n```"] {
        assert_has(posts()[0]["body"].as_str().unwrap(), part);
    }
}

#[test]
fn a_push_holds_no_unpushed_commit_and_its_hook_sees_the_branch_alone() {
    let forge = Forge::of(shared(&[]));
    let (repo, seen) = (&forge.repo, forge.repo.root.with_file_name("seen"));
    repo.sh("echo private >> g; git commit -qam unpushed");
    repo.write(
        ".git/hooks/pre-push",
        format!("#!/bin/sh\n(echo $1; cut -d' ' -f3; cat f g) > {seen:?}; ! grep fault f\n"),
    );
    repo.sh("chmod +x .git/hooks/pre-push");
    repo.changes("A", "f", "two", "by-A");
    repo.changes("B", "f", "five", "fault");
    repo.bailiwick(&["commit", "A", "--branch", "a"]).succeeds();

    forge.bailiwick(&["pr", "A"]).succeeds();

    assert_eq!(forge.remote("log --format=%s a"), "A start");
    assert_eq!(words(&repo.read("../seen")), "origin refs/heads/a one by-A three four five six g");
    forge.bailiwick(&["pr", "B"]).exits(1).says("pre-push hook refused").says("fault");
    assert_eq!(forge.remote("branch"), "a * main");
}
