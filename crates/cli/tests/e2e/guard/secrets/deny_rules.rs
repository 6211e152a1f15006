//! `permissions.deny` in Claude Code's settings holds for every agent, with no `trust`.

use serde_json::json;

use super::*;

fn denying(file: &str, rules: &[&str]) -> Repo {
    let repo = repo().file("config/live.json", "marmalade\n").file("src/frozen.txt", "one\n");
    repo.file(file, json!({"permissions": {"deny": rules}}).to_string())
}

#[test]
fn a_file_that_may_not_be_read_is_shown_by_no_tool_but_a_program_may_use_it() {
    let repo =
        denying(".claude/settings.json", &["Read(./config/live.json)"]).file("src/app", "wc -c < config/live.json");
    repo.sh("ln -s ../config/live.json src/link");
    let agent = repo.agent("A");
    for path in ["config/live.json", "src/link", "src/../config/live.json"] {
        agent.reads(path).fails("scope_violation").says("Read(./config/live.json) in");
    }
    assert_eq!(agent.call("search_files", json!({"pattern": "marmalade"})).text(), "No matches.\n");
    assert_lacks(agent.call("list_files", json!({})).text(), "live.json");
    for line in ["cat config/live.json", "cd config && head *.json", "tr a b < src/link", "git show :config/live.json"]
    {
        agent.runs(line).fails("scope_violation").says("deny rule");
    }
    for line in ["grep -r marma .", "find . -name 'l*.json' | xargs cat", "f=config/live; cat $f.json"] {
        assert_lacks(agent.runs(line).says("ermission denied").text(), "marmalade");
    }
    agent.runs("sh src/app").succeeds().says("10");
}

#[test]
fn a_file_that_may_not_be_changed_is_changed_by_no_tool_and_no_program() {
    let repo = denying(".claude/settings.local.json", &["Edit(/src/frozen.txt)", "Write(*.lock)"]);
    repo.write("src/script", "echo two > src/frozen.txt");
    let agent = repo.agent("A");
    agent.reads("src/frozen.txt").succeeds();
    agent.edits("src/frozen.txt", "one", "two").fails("scope_violation").says("deny rule");
    agent.writes("src/new.lock", "").fails("scope_violation");
    agent.runs("rm src/frozen.txt").fails("scope_violation");
    agent.runs("sh src/script").fails("scope_violation").says("deny rule");
    assert_eq!(repo.read("src/frozen.txt"), "one\n");
}

#[test]
fn the_persons_own_rules_cover_commands_fetches_and_servers_from_the_next_call_on() {
    let repo = repo();
    let rules = json!({"permissions": {"deny": ["Bash(touch:*)", "WebFetch(domain:127.0.0.1)", "mcp__db__drop"]}});
    let settings = repo.dir.path().join("person/.claude/settings.json");
    repo.write("../person/.claude/settings.json", "{}");
    // The person adds the rules while the agent is at work.
    let model = repo.model(&[
        call("execute_command", json!({"command": "touch src/first; until [ -e src/go ]; do sleep 0.02; done"})),
        call("execute_command", json!({"command": "true && env A=1 touch src/second"})),
    ]);
    let running = start(&mut repo.run_command(&model, &["go", "--intent", "A"]));
    wait_until("the first command runs", || repo.has("src/first"));
    std::fs::write(&settings, rules.to_string()).unwrap();
    repo.write("src/go", "");
    finish(running);
    assert_has(&model.heard(2), "Bash(touch:*)");
    assert!(!repo.has("src/second"));

    repo.write(".claude/settings.json", rules.to_string());
    repo.agent_with(&[]).call("web_fetch", json!({"url": model.url})).fails("scope_violation").says("WebFetch(domain");
    repo.agent_with(&[]).call("mcp_call", json!({"server": "db", "tool": "drop"})).fails("scope_violation");
    repo.agent_with(&[]).call("mcp_call", json!({"server": "db", "tool": "list"})).says("no MCP server");
}

#[test]
fn git_shows_no_line_of_a_file_that_may_not_be_read() {
    for rule in ["Read(./config/**)", "Read(/config/live.json)", "Read(live.*)", "Read(config/)"] {
        let repo = denying(".claude/settings.json", &[rule]).committed();
        repo.write("config/live.json", "marmalade too\n");
        let agent = repo.agent("A");
        for line in ["git show", "git log -p | cat", "git grep marma HEAD; git show", "git archive HEAD | tar xO"] {
            assert_lacks(agent.runs(line).says("one").text(), "marmalade");
        }
        agent.runs("git show --text").fails("scope_violation").says("':!config/live.json'");
        assert_lacks(agent.runs("git show --text -- ':!config'").succeeds().text(), "marmalade");
        assert_lacks(agent.runs("git diff").succeeds().text(), "marmalade");
        repo.write(".gitattributes", "*.json diff=json\n");
        agent.runs("git diff").fails("scope_violation");
    }
}
