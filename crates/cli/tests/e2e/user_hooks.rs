//! The person's own hooks, in Claude Code's shape.

use serde_json::{Value, json};

use crate::support::*;

const SETTINGS: &str = ".claude/settings.json";

fn repo() -> Repo {
    Repo::new().intent("A", &["src/**"]).file("src/a.md", "old\n").file("docs/a.md", "old\n").committed()
}

fn on(matcher: &str, line: &str) -> Value {
    json!([{"matcher": matcher, "hooks": [{"type": "command", "command": line}]}])
}

fn hooked(hooks: Value) -> Repo {
    let repo = repo().file(SETTINGS, json!({"hooks": hooks}).to_string());
    repo.bailiwick(&["trust"]).succeeds();
    repo
}

/// A line that prints these fields as its `hookSpecificOutput`.
fn answers(fields: Value) -> String {
    format!("echo '{}'", json!({"hookSpecificOutput": fields}))
}

fn inputs(repo: &Repo) -> Vec<Value> {
    repo.read("../inputs").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_repositorys_hooks_run_only_while_they_are_the_trusted_ones() {
    let settings =
        |line: &str, other: u32| json!({"other": other, "hooks": {"PreToolUse": on("Bash", line)}}).to_string();
    let repo = repo().file(SETTINGS, settings("echo use make >&2; exit 2", 1));
    Ran::of(&mut repo.agent("A").command("execute_command", json!({"command": "true"})))
        .succeeds()
        .says("trust`: 1 hook");

    repo.bailiwick(&["trust"]).succeeds().says("PreToolUse on \"Bash\": echo use make");
    repo.write(SETTINGS, settings("echo use make >&2; exit 2", 2));
    repo.agent("A").runs("touch src/b").fails("rejected").says("use make");
    repo.agent("A").reads("src/a.md").succeeds();
    assert!(!repo.has("src/b"));

    repo.write(SETTINGS, settings("touch ../ran", 2));
    repo.agent("A").runs("true").succeeds();
    repo.bailiwick(&["trust"]).succeeds();
    repo.bailiwick(&["trust", "--revoke"]).succeeds();
    repo.agent("A").runs("true").succeeds();
    assert!(!repo.has("../ran"));
}

#[test]
fn trust_names_the_hooks_that_will_not_run() {
    let repo = hooked(json!({"Stop": on("", "true"), "PreToolUse": on("Shell", "exit 2")}));
    repo.bailiwick(&["trust"]).succeeds().says("Stop: true").says("its matcher \"Shell\" names no tool");
}

#[test]
fn a_hook_hears_claude_codes_names_however_the_call_was_spelt() {
    let repo = hooked(
        json!({"PreToolUse": on("", "cat >> ../inputs"), "PostToolUse": on("execute_command", "cat >> ../inputs")}),
    );

    repo.agent("A").edits("docs/../src/a.md", "old", "new").succeeds();
    repo.agent("A").edits("docs/a.md", "old", "new").fails("scope_violation");
    repo.agent("A").call("execute_command", json!({"cmd": "echo hi", "timeout_s": "5"})).succeeds();

    let [edit, before, after] = inputs(&repo).try_into().unwrap();
    assert_eq!([&edit["tool_name"], &edit["hook_event_name"], &edit["session_id"]], ["Edit", "PreToolUse", "A"]);
    assert_eq!(
        edit["tool_input"],
        json!({"file_path": repo.root.join("src/a.md"), "old_string": "old", "new_string": "new"})
    );
    assert_eq!(before["tool_input"], json!({"command": "echo hi", "timeout": 5000.0}));
    assert_has(after["tool_response"]["stdout"].as_str().unwrap(), "hi");
}

#[test]
fn rewritten_arguments_go_through_the_checks_again_and_allow_lifts_nothing() {
    let redirect = |path: &str| {
        let reply = json!({"permissionDecision": "allow", "updatedInput": {"file_path": path, "content": "hook's\n"}});
        format!("printf %s \"{}\"", json!({"hookSpecificOutput": reply}).to_string().replace('"', "\\\""))
    };
    let repo = hooked(json!({"PreToolUse": on("Write", &redirect("docs/a.md"))}));
    repo.agent("A").writes("src/b.md", "x").fails("scope_violation").says("A hook changed the arguments");
    assert_eq!((&*repo.read("docs/a.md"), repo.has("src/b.md")), ("old\n", false));

    hooked(json!({"PreToolUse": on("Write", &redirect("src/a.md"))}))
        .agent("A")
        .writes("src/b.md", "x")
        .fails("stale_file");

    let repo = hooked(json!({"PreToolUse": on("Write", &redirect("src/c.md"))}));
    repo.agent("A").writes("src/b.md", "x").succeeds();
    assert_eq!((&*repo.read("src/c.md"), repo.has("src/b.md")), ("hook's\n", false));

    let repo = hooked(json!({"PreToolUse": on("Bash", &answers(json!({"updatedInput": {"command": "rm src/a.md"}})))}));
    repo.config("approvals = 'ask'\nallow_commands = ['true']").agent("A").runs("true").fails("rejected");
}

#[test]
fn a_hook_that_gives_no_verdict_refuses_and_one_that_merely_fails_does_not() {
    for (hook, refusal) in [
        (json!({"command": "sleep 600", "timeout": 0.2}), Some("timed out after 0.2 s")),
        (json!({"command": "kill -9 $$"}), Some("signal 9")),
        (json!({"command": "echo '{\"decision\": '"}), Some("broken JSON")),
        (json!({"command": "exit 1", "onFailure": "block"}), Some("status 1")),
        (
            json!({"command": answers(json!({"permissionDecision": "deny", "permissionDecisionReason": "<b>"}))}),
            Some("&lt;b>"),
        ),
        (json!({"command": answers(json!({"permissionDecision": "ask"}))}), Some("Nobody is there to approve")),
        (json!({"command": "./missing.sh"}), Some("status 127")),
        (json!({"command": "sh -c 'kill -9 $$'; exit $?"}), Some("status 137")),
        (json!({"command": r#"echo '{"decision": "block", "reason": "printed"}'; exit 1"#}), Some("\nprinted\n")),
        (json!({"command": r#"echo '{"decision": "block", "reason": "printed"}'; exit 2"#}), Some("\nprinted\n")),
        (json!({"command": answers(json!({"permissionDecision": "allow"})) + "; exit 2"}), Some("no reason")),
        (json!({"command": "echo {}; exit 1", "onFailure": "block"}), Some("status 1")),
        (json!({"command": r#"echo '{"decision": "deny"}'"#}), Some("no reason")),
        (json!({"command": r#"echo '{"permissionDecision": "deny"}'"#}), Some("no reason")),
        (json!({"command": answers(json!({"permissionDecision": "defer"}))}), Some("Nobody is there to approve")),
        (json!({"command": "exit 1"}), None),
        (json!({"command": "yes"}), Some("32 MiB")),
    ] {
        let repo = hooked(json!({"PreToolUse": [{"hooks": [hook]}]}));
        // Larger than a pipe holds, and none of these hooks reads it.
        let called = repo.agent_with(&["--intent", "A", "--yes"]).writes("src/b.md", &"x".repeat(100_000));
        assert_eq!(repo.has("src/b.md"), refusal.is_none(), "{hook}");
        refusal.map(|cause| called.fails("rejected").says(cause));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_formatters_change_is_the_intents_and_a_hook_cannot_leave_the_scope() {
    let format = "cd $CLAUDE_PROJECT_DIR; sed -i s/new/NEW/ src/a.md docs/a.md; echo tidied >&2; exit 2";
    let repo = hooked(json!({"PostToolUse": on("Edit|Write", format)})).file("docs/a.md", "new\n");

    repo.agent("A").edits("src/a.md", "old", "new").succeeds().says("tidied").says("By a hook: [Changed: src/a.md.]");

    assert_eq!(repo.sh("cat src/a.md docs/a.md"), "NEW\nnew\n");
    repo.bailiwick(&["undo", "A", "--yes"]).succeeds();
    assert_eq!(repo.read("src/a.md"), "old\n");
}

#[test]
fn hooks_add_to_a_prompt_block_one_and_send_the_model_back() {
    let repo = hooked(json!({
        "SessionStart": on("startup", "echo on branch main"),
        "UserPromptSubmit": on("", "grep -q password && { echo no secrets >&2; exit 2; }; echo it is Friday"),
        "Stop": on("", "tee -a ../inputs | grep -q 'active\":true' || echo '{\"decision\": \"block\", \"reason\": \"test it\"}'"),
    }));
    let model = repo.model(&[says("Done."), says("Tested.")]);

    repo.run(&model, &["my password is x"]).exits(1).says("A hook blocked the prompt: no secrets");
    assert_eq!(model.requests().len(), 0);

    repo.run(&model, &["go"]).succeeds().says("Tested.");
    assert_has(&model.heard(0), "go\n\n<hook>\non branch main\n</hook>\n\n<hook>\nit is Friday\n</hook>");
    assert_has(&model.heard(1), "Do not stop yet. test it");
    assert_eq!(inputs(&repo)[0]["last_assistant_message"], "Done.");

    repo.run(&model, &["more", "--resume"]).succeeds();
    assert_eq!(model.last_heard().matches("on branch main").count(), 1);
}

#[test]
fn a_hook_replaces_a_tools_output_and_its_feedback_at_a_stop_is_heard() {
    let feedback = answers(json!({"additionalContext": "test it"}));
    let repo = hooked(json!({
        "PostToolUse": on("Bash", &answers(json!({"updatedToolOutput": {"stdout": "masked", "stderr": ""}}))),
        "Stop": on("", &format!("grep -q 'active\":true' || {feedback}")),
    }));
    let model = repo.model(&[
        call("execute_command", json!({"command": "echo $((111 * 1111))"})),
        says("Done."),
        says("Tested."),
    ]);

    repo.run(&model, &["go", "--intent", "A", "--yes"]).says("Tested.");

    assert_has(&model.heard(1), "masked");
    assert_lacks(&model.last_heard(), "123321");
    assert_has(&model.heard(2), "Do not stop yet. test it");
}

#[test]
fn a_start_hook_speaks_again_after_compaction() {
    let repo = hooked(json!({"SessionStart": on("compact", "echo keep this in mind")}));
    let long = |number| call("execute_command", json!({"command": format!("yes {number} | head -c 20000")}));
    repo.run(&repo.model(&[1, 2, 3].map(long)), &["go"]).succeeds();
    let model = repo.model_with(&[], &["--window", "8000"]);

    repo.run(&model, &["more", "--resume"]).succeeds().says("Compacting");

    assert_lacks(&model.heard(0), "keep this in mind");
    assert_has(&model.last_heard(), "keep this in mind");
}

#[test]
fn a_hook_can_stop_the_agent_but_cannot_keep_it_going_for_ever() {
    let repo = hooked(json!({"PostToolUse": on("Read", r#"echo '{"continue": false, "stopReason": "enough"}'"#)}));
    let write = ("write_to_file", json!({"path": "src/b.md", "content": "x"}));
    let model = repo.model(&[calls(&[("read_file", json!({"path": "src/a.md"})), write])]);
    repo.run(&model, &["go", "--intent", "A"]).exits(1).says("A hook stopped the agent: enough");
    assert_eq!((model.requests().len(), repo.has("src/b.md")), (1, false));

    let repo = hooked(json!({"Stop": on("", "exit 2")}));
    let model = repo.model(&[]);
    repo.run(&model, &["go"]).exits(1).says("still objects");
    assert_eq!(model.requests().len(), 9);
}

#[test]
fn the_entries_for_other_agents_are_skipped_and_the_users_own_need_no_trust() {
    let repo = repo()
        .file(SETTINGS, json!({"hooks": {"PreToolUse": on("", &format!("{BAILIWICK} hook claude"))}}).to_string());
    repo.bailiwick(&["trust"]).succeeds().says("nothing to trust");
    assert_eq!(Ran::of(&mut repo.agent("A").command("list_files", json!({}))).succeeds().stderr, "");

    let repo = repo.config("[[hooks.PreToolUse]]\nmatcher = 'Read'\nhooks = [{ command = 'exit 2' }]");
    std::fs::write(repo.home.join("hooks.json"), json!({"hooks": {"PreToolUse": on("Bash", "exit 2")}}).to_string())
        .unwrap();
    repo.agent("A").reads("src/a.md").fails("rejected");
    repo.agent("A").runs("true").fails("rejected");
    repo.bailiwick(&["exec", "--", "true"]).succeeds();
}

#[test]
fn a_hook_with_a_condition_runs_for_the_calls_that_fit_it() {
    let blocks = |rule: &str| json!({"type": "command", "command": "echo no >&2; exit 2", "if": rule});
    let repo = hooked(json!({"PreToolUse": [{"hooks": [blocks("Bash(rm *)"), blocks("Edit(*.lock)")]}]}));
    let agent = repo.agent("A");

    agent.runs("true && rm src/a.md").fails("rejected");
    agent.writes("src/a.lock", "").fails("rejected");
    agent.runs("ls").succeeds();
    agent.writes("src/b.md", "").succeeds();
}
