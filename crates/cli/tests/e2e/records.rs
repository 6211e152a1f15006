//! bailiwick adds nothing to git that the person did not, and its records never get in git's way.

use serde_json::json;

use crate::support::*;

const TRACE: &str = ".orchestration/agent_trace.jsonl";
const LINES: &str = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";

/// With an intent file that bailiwick has made.
fn repo() -> Repo {
    let repo = Repo::new().file("src/f", LINES).file("g", "g\n").committed();
    repo.bailiwick(&["intent", "new", "Work", "--id", "A", "--scope", "src"]).succeeds();
    repo
}

/// Git has all the records.
fn tracking_repo() -> Repo {
    let repo = repo().file("AGENT.md", "Notes\n");
    repo.agent("A").edits("src/f", "1", "one").succeeds();
    repo.sh("git add -Af && git commit -qm records");
    repo
}

fn works_and_fails(repo: &Repo) {
    repo.agent("A").edits("src/f", "5", "five").succeeds();
    repo.agent("A").runs("echo 'Error: broken'; exit 2").fails("tool_error");
}

fn committed_files(repo: &Repo) -> String {
    repo.bailiwick(&["commit", "A"]).succeeds();
    repo.sh("git show --name-only --format= HEAD")
}

fn blame_in(repo: &Repo, folder: &str) -> Vec<String> {
    let blame = repo.sh(&format!("cd {folder}; $BAILIWICK blame src/f"));
    blame
        .lines()
        .filter(|line| !line.starts_with('-'))
        .map(|it| it.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect()
}

#[test]
fn git_sees_only_the_work_and_neither_stash_nor_clean_takes_a_record() {
    let repo = repo();
    works_and_fails(&repo);
    assert_eq!(repo.sh("git status --short"), " M src/f\n");

    repo.sh("git stash -qu && git clean -fdq");
    assert!([TRACE, INTENTS, "AGENT.md"].iter().all(|record| repo.has(record)));
    repo.agent("A").runs("exit 3").fails("tool_error");
    repo.sh("git stash pop -q");

    assert_eq!(committed_files(&repo), "src/f\n");
    assert_eq!(repo.sh("git checkout -qb other HEAD~ && git cherry-pick main >/dev/null && git status --short"), "");
    assert_eq!(repo.read(TRACE).lines().count(), 1);
}

#[test]
fn a_linked_worktree_is_as_clean_and_the_persons_own_patterns_stay() {
    let mut repo = Repo::new().file("src/f", LINES).intent("A", &["src"]).committed();
    repo.sh("printf mine > .git/info/exclude; git worktree add -q ../linked; touch ../linked/mine");
    repo.root.set_file_name("linked");

    works_and_fails(&repo);

    assert_eq!(repo.sh("git status --short"), " M src/f\n");
}

#[test]
fn a_file_that_the_person_wrote_is_never_hidden() {
    let repo = repo();
    repo.sh("rm -r .orchestration; $BAILIWICK intent list");
    let repo = repo.intent("A", &["src"]);
    works_and_fails(&repo);
    repo.bailiwick(&["intent", "new", "More", "--scope", "docs"]).succeeds();
    assert_eq!(repo.sh("git status --short -uall"), format!(" M src/f\n?? {INTENTS}\n"));

    repo.write("AGENT.md", format!("Use tabs.\n{}", repo.read("AGENT.md")));
    repo.bailiwick(&["intent", "list"]).succeeds();
    assert_has(&repo.sh("git status --short"), "?? AGENT.md");
}

#[test]
fn the_setting_can_be_switched_either_way() {
    let repo = repo();
    works_and_fails(&repo);
    let repo = repo.config("records = 'repository'");
    assert_has(&committed_files(&repo), TRACE);
    assert_eq!(repo.sh("git status --short"), format!("?? {INTENTS}\n?? AGENT.md\n"));

    let repo = repo.config("");
    repo.agent("A").edits("src/f", "7", "seven").succeeds();
    assert_has(&committed_files(&repo), TRACE);

    let repo = repo.config("records = 'local'");
    repo.sh("git rm -rq --cached .orchestration && git commit -qm untrack");
    repo.agent("A").edits("src/f", "9", "nine").succeeds();
    assert_eq!(committed_files(&repo), "src/f\n");
    assert_eq!((repo.sh("git status --short").as_str(), repo.read(TRACE).lines().count()), ("", 3));
    assert_has(&repo.read("AGENT.md"), "Error: broken");
}

#[test]
fn a_clone_gets_blame_from_the_trailers_and_says_what_it_cannot_know() {
    let repo = repo();
    repo.agent("A").edits("src/f", "5", "five").succeeds();
    repo.bailiwick(&["commit", "A"]).succeeds();
    repo.sh("git clone -q . ../clone; git clone -q --depth 1 file://$PWD ../shallow");
    repo.sh("cd ../clone; sed s/8/eight/ src/f > x; mv x src/f; git commit -qam 'Squash\n\n  Intent: B\n  Intent: C'");
    repo.sh("cd ../clone; { echo mine; cat src/f; } > x; mv x src/f");

    assert_eq!(blame_in(&repo, "../clone"), ["A 6 five", "B (unconfirmed) 9 eight"]);
    assert_eq!(blame_in(&repo, "../shallow"), [""; 0]);
    repo.write(&format!("../clone/{INTENTS}"), repo.read(INTENTS));
    assert_has(&repo.sh("cd ../clone; ! $BAILIWICK undo A --yes 2>&1"), "git revert");
}

#[test]
fn tracked_records_wait_for_a_rebase_and_count_meanwhile() {
    let repo = tracking_repo();
    repo.sh("git branch base; echo a > g; git commit -qam a; git checkout -q base; echo b > g; git commit -qam b");
    repo.sh("git checkout -q main; ! git rebase base");

    works_and_fails(&repo);
    repo.agent("A").runs("echo 'Error: broken'; exit 2").fails("tool_error");
    repo.bailiwick(&["intent", "edit", "A", "--add-scope", "g"]).succeeds();
    repo.agent("A").reads("g").succeeds();
    repo.agent("A").writes("g", "ab\n").succeeds();

    assert_eq!(repo.sh("git status --short"), "UU g\n M src/f\n");
    let model = repo.model(&[]);
    repo.run(&model, &["hello"]).succeeds();
    ["[src, g]", "Error: broken | 2 times"].iter().for_each(|held| assert_has(&model.heard(0), held));
    repo.sh("git add g src && GIT_EDITOR=true git rebase --continue");
    repo.bailiwick(&["intent", "list"]).succeeds();
    assert_has(&repo.read("AGENT.md"), "Error: broken | 2 times");
    assert_eq!(repo.sh("git diff --name-only").lines().count(), 4);
    assert_eq!(repo.bailiwick(&["intent", "list", "--json"]).json()[0]["scope"], json!(["src", "g"]));
    assert_eq!(repo.read(TRACE).lines().count(), 3);
}

#[test]
fn tracked_records_wait_for_an_agents_stash_and_not_for_the_persons() {
    let repo = tracking_repo();
    repo.sh("echo mine > g; git stash -q");
    let run = |line: &str| call("execute_command", json!({"command": line}));
    let model = repo.model(&[
        run("echo 10 >> src/f; exit 4"),
        after("grep -q 'status 4' AGENT.md && touch ../at-once", run("git stash && echo new > src/new")),
        run("exit 5"),
        after("git status --short > ../meanwhile", run("git stash pop")),
        after("cp AGENT.md ../after", says("ok")),
    ]);

    repo.run(&model, &["go", "--intent", "A", "--approvals", "yes"]).succeeds();

    assert!(repo.has("../at-once") && repo.read("src/f").ends_with("10\n"));
    assert_eq!(repo.read("../meanwhile"), "?? src/new\n");
    ["status 4", "status 5"].iter().for_each(|lesson| assert_has(&repo.read("../after"), lesson));
    assert_eq!(repo.read(TRACE).lines().count(), 3);
}
