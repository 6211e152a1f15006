//! What a file tool may reach.

use serde_json::json;

use crate::support::*;

#[test]
fn a_scope_is_judged_on_the_real_path() {
    let repo = Repo::new().intent("A", &["src/**", "!src/vendor"]).file("docs/a.md", "docs\n").file("src/a.rs", "a\n");
    repo.sh("ln -s ../docs/a.md src/l; ln -s ../docs src/d; ln -s ../docs/new.md src/dangling; ln -s ../.. src/out");
    let agent = repo.agent("A");

    for path in ["src/l", "src/../docs/a.md", "src/d/a.md", repo.root.join("docs/a.md").to_str().unwrap()] {
        agent.writes(path, "x").fails("scope_violation").says(r#"request_scope with paths ["docs/a.md"]"#);
        agent.edits(path, "docs", "x").fails("scope_violation");
    }
    agent.writes("src/dangling", "x").fails("scope_violation").says("docs/new.md (the real path of src/dangling)");
    agent.writes("src/out/x", "x").fails("scope_violation").says("outside the workspace");
    agent.writes("src/vendor/x", "x").fails("scope_violation").says("excluded");
    assert_eq!(repo.sh("ls docs; cat docs/a.md"), "a.md\ndocs\n");

    agent.writes("docs/../src/new/deep/b.rs", "b\n").succeeds();
    assert_eq!(repo.read("src/new/deep/b.rs"), "b\n");
}

#[test]
fn no_scope_reaches_a_protected_path() {
    let repo = Repo::new().intent("A", &["**", ".orchestration/**"]).file(".env", "KEY=1\n");
    repo.sh("git config core.hooksPath my-hooks; ln -s .git/hooks innocent");
    let agent = repo.agent("A");

    for path in [
        INTENTS,
        ".orchestration/config.toml",
        ".Orchestration/x",
        ".intentignore",
        ".git/config",
        "innocent/pre-commit",
        "my-hooks/pre-commit",
        ".claude/settings.json",
        ".mcp.json",
        ".env",
        "api/.env.local",
        "server.key",
        repo.home.join("config.toml").to_str().unwrap(),
    ] {
        agent.writes(path, "x").fails("scope_violation").says("is protected");
    }
    agent.reads(".env").fails("scope_violation").says("unprotect");
    agent.reads(repo.home.join("home.db").to_str().unwrap()).fails("scope_violation");
    agent.reads(INTENTS).succeeds();
    agent.writes(".env.example", "KEY=\n").succeeds();
}

#[test]
fn only_the_users_own_config_lifts_a_protection() {
    let repo = Repo::new().intent("A", &["**"]).file(".env", "KEY=1\n");
    let repo = repo.file(".orchestration/config.toml", "unprotect = ['.env']");
    repo.bailiwick(&["trust"]).succeeds();
    repo.agent("A").reads(".env").fails("scope_violation");

    let repo = repo.config("unprotect = ['.env', '.intentignore']");
    repo.agent("A").edits(".env", "1", "2").succeeds();
    repo.agent("A").writes(".intentignore", "x").fails("scope_violation");
}

#[test]
fn intentignore_denies_paths_and_freezes_intents() {
    let repo = Repo::new().intent("A", &["**"]).intent("B", &["**"]).file(".intentignore", "# rules\n*.lock\nB\n");

    repo.agent("A").writes("deep/a.lock", "x").fails("scope_violation").says("line 2: *.lock");
    repo.agent("A").call("request_scope", json!({"paths": ["a.lock"], "reason": "x"})).fails("scope_violation");
    repo.agent("B").writes("a.txt", "x").fails("scope_violation").says("frozen");
    repo.agent("A").writes("a.txt", "x").succeeds();
}

#[test]
fn a_lockfile_follows_its_manifest_and_an_empty_scope_owns_nothing() {
    let repo = Repo::new().intent("A", &["Cargo.toml"]).intent("B", &[]);
    repo.agent("A").writes("Cargo.lock", "x").succeeds();
    repo.agent("B").writes("a.txt", "x").fails("scope_violation").says("owns nothing");
}

#[test]
fn a_hard_link_is_no_way_round_a_scope_or_a_secret() {
    let repo = Repo::new()
        .intent("A", &["src"])
        .file("docs/a.md", "docs\n")
        .file(".env", "PIN=1\n")
        .file(".gitignore", ".env");
    repo.sh("mkdir src; ln docs/a.md src/doc; ln .env src/env");

    repo.agent("A").edits("src/doc", "docs", "x").fails("scope_violation").says("docs/a.md (a hard link of src/doc)");
    repo.agent("A").edits("src/env", "1", "2").fails("scope_violation");
    repo.agent("A").reads("src/env").fails("scope_violation");
    assert_eq!(repo.read("docs/a.md") + &repo.read(".env"), "docs\nPIN=1\n");
}

#[test]
fn a_known_secret_reaches_no_result_record_or_intent_and_its_mark_is_never_written_back() {
    let repo =
        Repo::new().intent("A", &["src"]).file(".env", "TOKEN=hunter2hunter2\n").file("src/a", "k = hunter2hunter2\n");
    let agent = repo.agent("A");

    assert_eq!(agent.reads("src/a").text(), "k = [redacted]\n");
    assert_eq!(agent.call("search_files", json!({"pattern": "k ="})).text(), "src/a:1:k = [redacted]\n");
    agent.writes("src/a", "key = [redacted]\n").fails("tool_error").says("edit_file");
    agent.runs("false hunter2hunter2").fails("tool_error");
    repo.bailiwick(&["intent", "new", "Use hunter2hunter2"]).succeeds();

    let stored: String =
        repo.database().query_row("SELECT group_concat(body) FROM results", [], |row| row.get(0)).unwrap();
    assert_lacks(&(stored + &repo.read(INTENTS) + &repo.read("../home/workspaces/1/failures.log")), "hunter2");
    assert_eq!(repo.read("src/a"), "k = hunter2hunter2\n");
}

#[test]
fn snapshots_and_generated_files_follow_their_source_through_review_views_commit_and_undo() {
    let repo = Repo::new().intent("A", &["a.test.js", "api.proto", "old.js"]).intent("B", &["b"]);
    let repo = repo.file("a.test.js", "").file("api.proto", "").file("api_pb2.py", "old\n");
    let repo = repo.file("old.js", "").file("old.d.ts", "by hand\n").committed();
    let (agent, snapshot) = (repo.agent("A"), "__snapshots__/a.test.js.snap");

    agent.runs(&format!("mkdir __snapshots__; echo new > {snapshot}")).succeeds();
    agent.edits("api_pb2.py", "old", "new").succeeds();
    agent.edits("old.d.ts", "by hand", "new").fails("scope_violation");

    repo.bailiwick(&["diff", "A"]).says(snapshot).says("api_pb2.py");
    let in_view = json!({"command": format!("cat api_pb2.py; test ! -e {snapshot}"), "view": "own"});
    repo.agent("B").call("execute_command", in_view).succeeds().says("old");
    repo.bailiwick(&["commit", "A"]).succeeds();
    assert_eq!(repo.sh("git show --name-only --format="), format!("{snapshot}\napi_pb2.py\n"));
    repo.bailiwick(&["undo", "A", "--yes"]).succeeds();
    assert!(!repo.has("__snapshots__") && repo.read("api_pb2.py") == "old\n");
}
