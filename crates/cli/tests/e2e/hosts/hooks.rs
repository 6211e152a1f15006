use serde_json::{Value, json};

use super::*;

/// Plays an agent: it calls the hook, does what it is allowed to, and calls the hook again.
pub(super) struct Hooked<'a> {
    pub repo: &'a Repo,
    pub agent: &'a str,
    pub intent: &'a str,
}

impl Hooked<'_> {
    pub fn event(&self, event: &str, mut input: Value) -> Ran {
        input["hook_event_name"] = event.into();
        if self.agent == "cursor" {
            (input["conversation_id"], input["cursor_version"]) = ("c1".into(), "3.0".into());
            input["workspace_roots"] = json!([self.repo.root]);
        } else {
            (input["session_id"], input["cwd"]) = ("s1".into(), json!(self.repo.root));
        }
        let mut hook = self.repo.command(&["hook", self.agent]);
        fed(hook.env("BAILIWICK_INTENT", self.intent).env("HOME", self.repo.dir.path()), input.to_string().as_bytes())
    }

    pub fn before(&self, tool: &str, input: &Value) -> Ran {
        self.tool_event(0, tool, input)
    }

    fn after(&self, tool: &str, input: &Value) -> Ran {
        self.tool_event(1, tool, input).succeeds()
    }

    fn tool_event(&self, index: usize, tool: &str, input: &Value) -> Ran {
        let events = match self.agent {
            "gemini" => ["BeforeTool", "AfterTool"],
            "cursor" => ["preToolUse", "postToolUse"],
            _ => ["PreToolUse", "PostToolUse"],
        };
        self.event(events[index], json!({"tool_name": tool, "tool_input": input}))
    }

    /// Its own way to replace a line.
    pub fn edit(&self, path: &str, old: &str, new: &str) -> (&'static str, Value) {
        let replace = json!({"file_path": self.repo.root.join(path), "old_string": old, "new_string": new});
        match self.agent {
            "codex" => ("apply_patch", patch(&format!("*** Update File: {path}\n@@\n-{old}\n+{new}"))),
            "gemini" => ("replace", replace),
            "cursor" => ("Write", json!({"path": path})),
            _ => ("Edit", replace),
        }
    }

    fn edits(&self, path: &str, old: &str, new: &str) -> Ran {
        let (tool, input) = self.edit(path, old, new);
        self.before(tool, &input).succeeds();
        self.repo.write(path, self.repo.read(path).replace(old, new));
        self.after(tool, &input)
    }

    fn guarded(&self, line: &str) -> Command {
        let (tool, pointer) = match self.agent {
            "gemini" => ("run_shell_command", "/hookSpecificOutput/tool_input/command"),
            "cursor" => ("Shell", "/updated_input/command"),
            _ => ("Bash", "/hookSpecificOutput/updatedInput/command"),
        };
        let answer = self.before(tool, &json!({"command": line})).succeeds().json();
        let mut shell = self.repo.program("sh");
        shell.args(["-c", answer.pointer(pointer).unwrap().as_str().unwrap()]);
        shell
    }

    fn runs(&self, line: &str) -> Ran {
        Ran::of(&mut self.guarded(line))
    }
}

fn claude(repo: &Repo) -> Hooked<'_> {
    Hooked { repo, agent: "claude", intent: "A" }
}

fn codex(repo: &Repo) -> Hooked<'_> {
    Hooked { agent: "codex", ..claude(repo) }
}

fn patch(body: &str) -> Value {
    json!({"command": format!("*** Begin Patch\n{body}\n*** End Patch\n")})
}

fn write(path: &str) -> Value {
    json!({"file_path": path, "content": "new\n"})
}

#[test]
fn each_agent_is_held_to_its_scope_and_its_work_is_blamed_and_undone() {
    for agent in ["claude", "codex", "gemini", "cursor"] {
        let repo = repo();
        let agent = Hooked { agent, ..claude(&repo) };
        let (tool, input) = agent.edit("docs/d.md", "docs", "mine");
        assert_eq!(agent.before(tool, &input).exits(2).says("scope_violation").says("request_scope").stdout, "");
        agent.runs("sed -i s/docs/mine/ docs/d.md || true").exits(1).says("scope_violation");
        assert_eq!(repo.read("docs/d.md"), "docs\n");
        assert_has(&repo.read("AGENT.md"), "docs/d.md is outside A");

        agent.edits("src/a.txt", "one", "1");
        agent.runs("sed -i 's/two/it'\\''s $2/' src/a.txt # why\necho ok").succeeds().says("ok");
        repo.agent("B").edits("src/a.txt", "three", "3").succeeds();
        assert_eq!((repo.read("src/a.txt").as_str(), blame(&repo, "src/a.txt").as_str()), ("1\nit's $2\n3\n", "AAB"));
        repo.bailiwick(&["undo", "A", "--yes"]).succeeds();
        assert_eq!(repo.read("src/a.txt"), "one\ntwo\n3\n");
    }
}

#[test]
fn a_rewritten_command_keeps_its_other_arguments() {
    let repo = repo();
    for (agent, tool, pointer) in [
        ("claude", "Bash", "/hookSpecificOutput/updatedInput/folder"),
        ("gemini", "run_shell_command", "/hookSpecificOutput/tool_input/folder"),
        ("cursor", "Shell", "/updated_input/folder"),
    ] {
        let answer = Hooked { agent, ..claude(&repo) }.before(tool, &json!({"command": "ls", "folder": "src"}));
        assert_eq!(answer.succeeds().json().pointer(pointer), Some(&json!("src")), "{agent}");
    }
}

#[test]
fn a_path_is_judged_by_where_it_leads() {
    let repo = repo().file(".env", "KEY=0123456789abc\n").file("src/l1.txt", b"n=1\ncaf\xE9\n");
    repo.sh("ln -s ../docs/d.md src/link; ln -s ../src/a.txt docs/link; mkdir src/deep; ln -s ../src/deep docs/in");
    for path in ["src/link", "src/../docs/d.md"] {
        claude(&repo).before("Write", &write(path)).exits(2).says("docs/d.md (the real path");
    }
    claude(&repo).before("Write", &write("docs/in/../x")).exits(2).says("could mean two files");
    claude(&repo).before("Write", &write(".claude/settings.local.json")).exits(2).says("protected");
    claude(&repo).before("Write", &write("~/.claude/settings.json")).exits(2).says("outside the workspace");
    claude(&repo).before("Write", &write("~/.claude/plans/p.md")).succeeds();
    claude(&repo).before("NotebookEdit", &json!({"notebook_path": "docs/n.ipynb"})).exits(2).says("outside A");
    claude(&repo).before("Read", &json!({"file_path": ".env"})).exits(2).says("secret");
    let (tool, input) = claude(&repo).edit("src/l1.txt", "n=1", "n=2");
    claude(&repo).before(tool, &input).exits(2).says("not in UTF-8");
    codex(&repo).before("apply_patch", &patch("*** Delete File: docs/link")).exits(2).says("is a link");
    assert_eq!(claude(&repo).runs("cat .env").succeeds().stdout, "KEY=[redacted]\n");
}

#[test]
fn a_patch_goes_ahead_whole_or_not_at_all_and_a_move_keeps_its_blame() {
    let repo = repo().file("src/gone", "x\n");
    repo.agent("B").edits("src/a.txt", "three", "3").succeeds();
    let moved = |to| {
        patch(&format!(
            "*** Add File: src/new\n+n\n*** Delete File: src/gone\n*** Update File: src/a.txt\n*** Move to: {to}\n@@\n-one\n+1"
        ))
    };
    codex(&repo).before("apply_patch", &moved("docs/b.txt")).exits(2).says("docs/b.txt is outside A");
    assert_eq!(repo.database().query_row("SELECT count(*) FROM leases", [], |row| row.get(0)), Ok(0));

    codex(&repo).before("apply_patch", &moved("src/b.txt")).succeeds();
    repo.sh("echo n > src/new; sed s/one/1/ src/a.txt > src/b.txt; rm src/gone src/a.txt");
    codex(&repo).after("apply_patch", &moved("src/b.txt"));
    assert_eq!(blame(&repo, "src/b.txt"), "A-B");
    repo.bailiwick(&["undo", "A", "--yes"]).succeeds();
    assert_eq!(repo.sh("ls src; cat src/a.txt"), "a.txt\ngone\none\ntwo\n3\n");
}

#[test]
fn the_persons_edit_is_not_written_over() {
    let repo = repo();
    let (agent, read) = (claude(&repo), json!({"file_path": "src/a.txt"}));
    agent.before("Read", &read).succeeds();
    repo.sh("touch src/a.txt");
    agent.edits("src/a.txt", "one", "1");

    repo.write("src/a.txt", "1\ntwo\ndog\n");
    agent.before("Read", &json!({"file_path": "src/a.txt", "limit": 1})).succeeds();
    agent.before("Write", &write("src/a.txt")).exits(2).says("stale_file").says("+dog");
    agent.before("Write", &write("src/a.txt")).succeeds();

    repo.write("src/a.txt", "1\ntwo\ncat\n");
    agent.edits("src/a.txt", "two", "2").says("that was kept").says("+cat");
    repo.write("src/a.txt", "1\n2\ncow\n");
    agent.runs("echo x > src/a.txt").exits(1).says("stale_file").says("+cow");
    assert_eq!(blame(&repo, "src/a.txt"), "AA-");
}

#[test]
fn a_file_that_is_not_as_the_tool_announced_is_unconfirmed() {
    let repo = repo();
    let agent = claude(&repo);
    agent.edits("src/a.txt", "one", "1");
    let input = json!({"file_path": "src/new", "content": "the agent's\n"});
    agent.before("Write", &input).succeeds();
    repo.write("src/new", "the person's\n");
    agent.after("Write", &input);

    repo.bailiwick(&["undo", "A", "--yes"]).succeeds().says("unconfirmed changes to src/new,");
    assert!(repo.read("src/a.txt").starts_with("one") && repo.has("src/new"));
}

#[test]
fn codex_cannot_add_a_file_over_one_that_changed_during_its_session() {
    let repo = repo();
    codex(&repo).runs("cat src/a.txt").succeeds().says("two");
    repo.write("src/a.txt", "dog\n");
    codex(&repo)
        .before("apply_patch", &patch("*** Add File: src/a.txt\n+mine"))
        .exits(2)
        .says("stale_file")
        .says("dog");
}

#[test]
fn what_others_write_while_the_agent_waits_for_leave_stays_theirs() {
    let repo = repo();
    let agent = claude(&repo);
    let (tool, input) = agent.edit("src/a.txt", "one", "1");
    agent.before(tool, &input).succeeds();
    // This waits until the reservation has lapsed.
    repo.agent("B").edits("src/a.txt", "two", "2").succeeds();
    repo.write("src/a.txt", "1\n2\nperson\n");
    agent.after(tool, &input);
    assert_eq!(blame(&repo, "src/a.txt"), "AB-");
}

#[test]
fn two_agents_that_edit_one_file_at_once_lose_nothing() {
    let lines = |word: &str| (0..12).map(|n| format!("{word}{n};\n-\n")).collect::<String>();
    let repo = repo().file("src/a.txt", lines("a") + &lines("b"));
    std::thread::scope(|threads| {
        threads.spawn(|| {
            (0..12).for_each(|n| drop(claude(&repo).edits("src/a.txt", &format!("a{n};"), &format!("A{n};"))))
        });
        for n in 0..12 {
            // One that looks while the other is writing is told to try again.
            let edit = || repo.agent("B").edits("src/a.txt", &format!("b{n};"), &format!("B{n};"));
            wait_until("the edit is made", || edit().0["success"] == true);
        }
    });
    assert_eq!(repo.read("src/a.txt"), lines("A") + &lines("B"));
    assert_eq!(blame(&repo, "src/a.txt"), "A-".repeat(12) + &"B-".repeat(12));
}

#[test]
fn the_agent_is_told_the_intents_the_lessons_and_what_others_ran() {
    let repo = repo();
    let agent = Hooked { intent: "", ..claude(&repo) };
    agent.before("Write", &write("src/new")).exits(2).says("no_intent").says("select_active_intent with one of A, B");
    (0..2).for_each(|_| drop(agent.runs("echo 'error: no luck' >&2; exit 3").exits(3).says("no luck")));
    let context =
        |ran: Ran| ran.succeeds().json()["hookSpecificOutput"]["additionalContext"].as_str().unwrap().to_owned();
    let start = context(agent.event("SessionStart", json!({})));
    ["- B: ", "## Lessons", "no luck | 2 times", "## Recent Command Results\n- write_to_file `src/new` → FAILED"]
        .iter()
        .for_each(|part| assert_has(&start, part));

    repo.agent("B").runs("false").fails("tool_error");
    assert_has(&context(agent.event("UserPromptSubmit", json!({}))), "execute_command → FAILED");
    assert_eq!(agent.after("Bash", &json!({"command": "ls"})).stdout, "");
}

#[test]
fn a_hook_that_cannot_decide_refuses_but_never_eats_a_prompt() {
    let repo = repo();
    let deep = "[".repeat(100_000);
    for input in ["", "{", "7", "{}", r#"{"hook_event_name": "PreToolUse"}"#, &deep] {
        assert_eq!(fed(&mut repo.command(&["hook", "codex"]), input.as_bytes()).exits(2).says("refused").stdout, "");
    }
    for (tool, input) in [("Write", json!({})), ("Bash", json!({"command": 1})), ("Bash", json!({"command": "a\0b"}))] {
        claude(&repo).before(tool, &input).exits(2);
    }
    assert_eq!(claude(&repo).before("WebSearch", &json!({})).succeeds().stdout, "");
    repo.write(INTENTS, "active_intents: [");
    claude(&repo).before("Write", &write("src/new")).exits(2).says("active_intents.yaml");
    claude(&repo).event("UserPromptSubmit", json!({})).succeeds().says("active_intents.yaml");
}

#[test]
fn claude_codes_deny_and_ask_rules_outlive_the_rewrite() {
    let rules = json!({"permissions": {"deny": ["Bash(git push:*)"], "ask": ["Bash(make *)"]}});
    let repo = repo().file(".claude/settings.json", format!("\u{feff}// mine\n{rules}"));
    let answer = |line| claude(&repo).before("Bash", &json!({"command": line, "timeout": 5}));
    answer("ls && git push").exits(2).says("Bash(git push:*)");
    assert_eq!(answer("make all").json()["hookSpecificOutput"]["permissionDecision"], "ask");
    let plain = &answer("ls").json()["hookSpecificOutput"];
    assert!(plain["permissionDecision"].is_null() && plain["updatedInput"]["timeout"] == 5, "{plain}");
}

#[test]
fn cursor_is_judged_once_although_it_runs_claude_codes_hooks_too() {
    let repo = repo();
    let input = json!({"hook_event_name": "preToolUse", "cursor_version": "3", "conversation_id": "c",
                       "tool_name": "Shell", "tool_input": {"command": "ls"}});
    let answer = || fed(&mut repo.command(&["hook", "claude"]), input.to_string().as_bytes()).succeeds().json();
    assert_has(answer()["updated_input"]["command"].as_str().unwrap(), "exec --host cursor");
    repo.bailiwick(&["connect", "cursor", "--yes"]).succeeds();
    assert_eq!(answer(), json!({}));
}

#[test]
fn a_read_of_cursors_may_be_partial_and_so_hides_no_edit_of_the_persons() {
    let repo = repo();
    let (cursor, read) = (Hooked { agent: "cursor", ..claude(&repo) }, json!({"file_path": "src/a.txt"}));
    cursor.before("Read", &read).succeeds();
    repo.write("src/a.txt", "one\ntwo\ndog\n");
    cursor.before("Read", &read).succeeds();

    cursor.before("Write", &write("src/a.txt")).exits(2).says("stale_file").says("+dog");
    cursor.before("Write", &write("src/a.txt")).succeeds();

    repo.write("src/a.txt", "too much to show\n".repeat(1000));
    cursor.before("Read", &read).succeeds();
    (0..2).for_each(|_| drop(cursor.before("Write", &write("src/a.txt")).exits(2).says("read_file")));
    cursor.before("Read", &read).succeeds();
    cursor.before("Write", &write("src/a.txt")).succeeds();
}

#[test]
fn cursor_may_fetch_a_resource_but_not_save_it_past_the_scope() {
    let repo = repo();
    let (cursor, mut fetch) = (Hooked { agent: "cursor", ..claude(&repo) }, json!({"server": "s", "uri": "s://a"}));
    cursor.before("FetchMcpResource", &fetch).succeeds();
    fetch["download_path"] = "docs/a".into();

    cursor.before("FetchMcpResource", &fetch).exits(2).says("without download_path");
}

#[test]
fn of_cursors_repositories_the_one_that_holds_the_hook_is_judged() {
    let (first, repo) = (Repo::new(), repo());
    let before = |path: &str| {
        let input = json!({"hook_event_name": "preToolUse", "cursor_version": "3", "conversation_id": "c",
                           "workspace_roots": [first.root, repo.root],
                           "tool_name": "Write", "tool_input": {"file_path": repo.root.join(path), "content": ""}});
        fed(repo.command(&["hook", "cursor"]).env("BAILIWICK_INTENT", "A"), input.to_string().as_bytes())
    };
    before("src/new").succeeds();
    before("docs/new").exits(2).says("docs/new is outside A");
}

#[test]
fn a_call_that_codex_only_reviews_holds_no_file_and_shows_the_agent_nothing() {
    let repo = repo();
    let review = |input| {
        codex(&repo).event("PreToolUse", json!({"tool_name": "apply_patch", "tool_input": input, "review_only": true}))
    };
    codex(&repo).runs("cat src/a.txt").succeeds();
    repo.write("src/a.txt", "dog\n");
    let overwrite = patch("*** Add File: src/a.txt\n+mine");

    review(overwrite.clone()).succeeds();
    review(patch("*** Add File: src/new\n+n")).succeeds();

    assert_eq!(repo.database().query_row("SELECT count(*) FROM leases", [], |row| row.get(0)), Ok(0));
    codex(&repo).before("apply_patch", &overwrite).exits(2).says("stale_file");
}

#[test]
fn a_question_goes_to_another_terminal_if_one_is_open() {
    let repo = repo();
    claude(&repo).runs("git reset --hard").exits(126).says("approvals watch");
    let mut watch = Terminal::start(&repo.command(&["approvals", "watch"]));
    watch.shows("Waiting");
    let held = start(claude(&repo).guarded("echo mine > d.md").current_dir(repo.root.join("docs")));
    watch.shows("docs/d.md").answers("y");
    finish(held).succeeds();
    assert_eq!(blame(&repo, "docs/d.md"), "A");
}

#[test]
fn an_agents_own_command_rules_still_hold_for_the_rewritten_line() {
    let codexs = "# mine\nprefix_rule(\n  pattern = ['git', [\"push\", \"reset\"]],\n  decision = \"forbidden\",\n)\n\
                  prefix_rule(pattern=[\"npm\", \"publish\"], decision=\"prompt\")\n";
    let geminis = "[[rule]]\ntoolName = 'run_shell_command'\ncommandPrefix = 'git push'\ndecision = 'deny'\npriority = 9\n\
                   [[rule]]\ntoolName = 'run_shell_command'\ncommandRegex = 'npm (publish|login)'\ndecision = 'ask_user'\n";
    let repo = repo()
        .file("../.codex/rules/default.rules", codexs)
        .file("../.gemini/policies/mine.toml", geminis)
        .file(".cursor/cli.json", r#"{"permissions": {"deny": ["Shell(git:push*)"]}}"#);
    let before = |agent, tool, line| Hooked { agent, ..claude(&repo) }.before(tool, &json!({"command": line}));
    for (agent, tool) in [("codex", "Bash"), ("gemini", "run_shell_command"), ("cursor", "Shell")] {
        before(agent, tool, "make && git push -f").exits(2).says("denies this command");
        assert_lacks(&before(agent, tool, "git status").succeeds().stdout, "\"ask\"");
    }
    assert_eq!(before("gemini", "run_shell_command", "npm publish").json()["decision"], "ask");
    // Codex cannot be made to ask, and nobody is there for bailiwick's own question.
    before("codex", "Bash", "npm publish").exits(2).says("Codex asks about");
    before("codex", "Bash", "rm -rf src").exits(2).says("Codex asks about");

    let cursor = Hooked { agent: "cursor", ..claude(&repo) };
    assert_eq!(cursor.before("Read", &json!({"path": "src/a.txt"})).succeeds().json(), json!({}));
    assert_eq!(cursor.event("beforeShellExecution", json!({"command": "ls"})).json(), json!({"permission": "ask"}));
}

#[test]
fn claude_code_skips_its_prompt_only_for_what_the_person_has_allowed() {
    let repo = repo().file(".claude/settings.json", r#"{"permissions": {"allow": ["Bash(npm test:*)"]}}"#);
    let decision = |line: &str| {
        let answer = claude(&repo).before("Bash", &json!({"command": line})).succeeds().json();
        answer["hookSpecificOutput"]["permissionDecision"].clone()
    };
    assert_eq!(decision("npm test -- a"), "allow");
    for more in ["npm publish", "npm test; npm publish", "npm test > a", "npm test $(id)"] {
        assert_eq!(decision(more), Value::Null, "{more}");
    }
    repo.write(".claude/settings.json", r#"{"permissions": {"allow": ["Bash(*bailiwick *)"]}}"#);
    assert_eq!(decision("npm publish"), "ask");
}

#[test]
fn an_agents_own_tools_neither_search_a_secret_nor_write_its_placeholder() {
    let repo = repo().file(".env", "DB_PASSWORD=made-up-4f9a1c\n");
    claude(&repo).before("Grep", &json!({"pattern": "x", "path": ".env"})).exits(2).says("secret");
    claude(&repo).before("Grep", &json!({"pattern": "DB_\\w+"})).exits(2).says("lines of .env");
    claude(&repo).before("Grep", &json!({"pattern": "DB_", "glob": "*.rs"})).succeeds();
    repo.write(".gitignore", ".env\n");
    claude(&repo).before("Grep", &json!({"pattern": "DB_"})).succeeds();
    let gemini = Hooked { agent: "gemini", ..claude(&repo) };
    gemini.before("read_many_files", &json!({"include": ["src/**", ".e*"]})).exits(2).says("lines of .env");
    gemini.before("read_many_files", &json!({"include": ["docs/"]})).succeeds();
    repo.write("docs/plan", "old\n");
    repo.write(".claude/settings.json", r#"{"permissions": {"deny": ["Read(./docs/**)"]}}"#);
    gemini.before("read_many_files", &json!({"include": ["docs/"]})).exits(2).says("deny rule");
    gemini.before("grep_search", &json!({"pattern": "old"})).exits(2).says("deny rule");

    let seen = claude(&repo).runs("cat .env").succeeds().stdout;
    claude(&repo).before("Write", &json!({"file_path": "src/new", "content": seen})).exits(2).says("stands for");
    claude(&repo)
        .before("NotebookEdit", &json!({"notebook_path": "src/n", "new_source": seen}))
        .exits(2)
        .says("stands for");
    codex(&repo)
        .before("apply_patch", &patch(&format!("*** Add File: src/new\n+{}", seen.trim())))
        .exits(2)
        .says("stands for");
}

#[test]
fn a_command_on_an_agents_terminal_reads_what_is_typed_and_is_redacted() {
    let repo = repo().file(".env", "DB_PASSWORD=made-up-4f9a1c\n");
    let command =
        Hooked { agent: "gemini", ..claude(&repo) }.guarded("printf 'Name? '; read name; echo hi-$name; cat .env");
    let mut terminal = Terminal::start(&command);
    terminal.shows("Name?").types("ann\r").shows("hi-ann").shows("DB_PASSWORD=[redacted]").exits(0);
}

also_fenced!(
    each_agent_is_held_to_its_scope_and_its_work_is_blamed_and_undone,
    the_persons_edit_is_not_written_over,
    two_agents_that_edit_one_file_at_once_lose_nothing,
    an_agents_own_tools_neither_search_a_secret_nor_write_its_placeholder,
);
