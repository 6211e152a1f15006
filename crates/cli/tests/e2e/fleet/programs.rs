//! Other makers' agents in a fleet, played by `stand_in_agent.py`.

use super::*;

const PROGRAMS: [&str; 3] = ["claude", "codex", "gemini"];

also_fenced!(
    three_programs_and_the_built_in_agent_finish_a_fleet_together,
    a_failing_check_is_handed_back_and_nothing_is_billed_twice,
    a_program_tests_in_its_own_view_through_the_fleet,
    a_program_reads_a_secret_file_only_through_the_fleet_and_redacted,
);

impl Repo {
    /// The steps of each start of the program that works on `intent`.
    fn plays(self, intent: &str, starts: &[&[Value]]) -> Self {
        self.file(&format!("../plays/{intent}.json"), json!(starts).to_string())
    }

    /// An intent for each program, which is named for it and has `more`. `OWN` in a step stands for its folder.
    fn each_plays(self, more: &[&str], starts: &[&[Value]]) -> Self {
        PROGRAMS.into_iter().fold(self, |repo, name| {
            let own = |text: &str| text.replace("OWN", name);
            let lines: Vec<_> = more.iter().chain(&["with: OWN"]).map(|line| own(line)).collect();
            let repo = repo.part(name, &Vec::from_iter(lines.iter().map(String::as_str)));
            repo.file(&format!("{name}/keep"), "")
                .file(&format!("../plays/{name}.json"), own(&json!(starts).to_string()))
        })
    }

    fn programs_fleet(&self, args: &[&str]) -> Command {
        let (top, stand_in) = (self.dir.path(), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stand_in_agent.py"));
        self.write("../user/bin/.keep", "");
        for name in PROGRAMS {
            let _ = std::os::unix::fs::symlink(stand_in, top.join("user/bin").join(name));
        }
        let mut command = self.command(&["fleet"]);
        command.env("PATH", format!("{}/user/bin:{}", top.display(), std::env::var("PATH").unwrap()));
        command.env("HOME", top.join("user")).env("PLAYS", top.join("plays")).args(args);
        command
    }

    /// The `field` of each start so far.
    fn starts(&self, intent: &str, field: &str) -> Vec<String> {
        let log = self.read(&format!("../plays/{intent}.log"));
        let starts = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()[field].take());
        starts.map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned)).collect()
    }
}

fn sh(line: &str) -> Value {
    json!({"run": line})
}

fn say(text: &str) -> Value {
    json!({"say": text})
}

fn relayed(command: &str, args: Value) -> String {
    format!("$BAILIWICK do {command} '{args}'")
}

#[test]
fn three_programs_and_the_built_in_agent_finish_a_fleet_together() {
    let work = [
        sh("echo made > OWN/x; touch ../OWN; until ls ../claude ../codex ../gemini; do sleep 0.1; done"),
        say("Made x."),
    ];
    let repo = Repo::new().each_plays(&["checks: ['test -e OWN/x']"], &[&work]).easy_part("A", &[]).committed();
    let model = repo.crew(&[("A", &[write("a/x", "made\n")])]);
    let flags = ["--model", &model.id, "--base-url", &model.url, "--commit", "--json"];
    let ran = Ran::of(&mut repo.programs_fleet(&flags)).succeeds();

    let (events, mut costs) = (events(&ran), Vec::new());
    for (row, name) in events.last().unwrap()["agents"].as_array().unwrap().iter().zip(PROGRAMS) {
        assert_eq!((&row["agent"], &row["files"]), (&json!(name), &json!([format!("{name}/x")])));
        assert_has(&repo.sh(&format!("git log -1 {name}/x")), &format!("Intent: {name}"));
        assert_has(&repo.starts(name, "prompt")[0], &format!("<check>test -e {name}/x</check>"));
        assert_lacks(&repo.starts(name, "arguments")[0], "--model");
        assert!(events.iter().any(|event| event["member"] == name && event["type"] == "call"));
        costs.push(format!("{:.3}", row["cost"].as_f64().unwrap()));
    }
    assert_eq!(costs, ["1.300", "0.600", "0.450"]);
    assert_eq!(repo.status_of("A"), "done");
}

#[test]
fn a_failing_check_is_handed_back_and_nothing_is_billed_twice() {
    let starts: [&[Value]; 2] =
        [&[sh("echo wrong > OWN/x"), say("Finished.")], &[sh("echo right > OWN/x"), say("Now.")]];
    let repo = Repo::new().each_plays(&["checks: ['grep right OWN/x']"], &starts);
    Ran::of(&mut repo.programs_fleet(&[])).succeeds().says("$2.500").says("$1.200").says("$0.900");
    for name in ["claude", "codex"] {
        assert_has(&repo.starts(name, "arguments")[1], &format!("resume\",\"{name}-000000-a"));
        assert!(repo.starts(name, "prompt")[1].starts_with("<check_failed>"));
    }
    // It cannot resume, so it is told the story so far.
    let again = &repo.starts("gemini", "prompt")[1];
    for part in ["<owned_scope>", "echo wrong", "[Earlier, you said] Finished.", "<check_failed>"] {
        assert_has(again, part);
    }
}

#[test]
fn a_check_that_keeps_failing_blocks_the_intent_and_gets_no_key() {
    let repo = Repo::new().part("A", &["checks: ['test -n \"$ANTHROPIC_API_KEY\"']"]);
    let repo = repo.plays("A", &[&[sh("echo ${#ANTHROPIC_API_KEY}-${#OPENAI_API_KEY} > ../keys")]]);
    let mut fleet = repo.programs_fleet(&["--with", "claude", "--model", "anthropic/claude-opus-5-6"]);
    Ran::of(fleet.env("ANTHROPIC_API_KEY", "a-key").env("OPENAI_API_KEY", "o-key")).exits(1).says("does not pass");
    assert_eq!((repo.status_of("A"), repo.read("../keys")), (json!("blocked"), "5-0\n".into()));
    assert_eq!(repo.starts("A", "prompt").len(), 4);
    assert_has(&repo.starts("A", "arguments")[0], "--model=claude-opus-5-6");
}

#[cfg(target_os = "linux")]
#[test]
fn what_the_guard_refused_is_told_and_keeps_the_intent_open_until_the_agent_calls_it_whole() {
    let strays = [sh("echo mine > docs/d.md; echo new > docs/new.md"), say("All done.")];
    let repo = Repo::new().file("docs/d.md", "docs\n").easy_part("A", &[]).easy_part("B", &[]).committed();
    let whole = [sh(&relayed("complete_intent", json!({"summary": "Whole without."})))];
    let repo = repo.plays("A", &[&strays]).plays("B", &[&strays, &whole]);
    Ran::of(&mut repo.programs_fleet(&["--with", "codex", "--jobs", "1"])).exits(1).says("Refused, and not made good");
    assert_eq!([repo.status_of("A"), repo.status_of("B")], ["active", "done"]);
    assert_eq!((repo.read("docs/d.md"), repo.has("docs/new.md")), ("docs\n".into(), false));
    assert_has(&repo.starts("A", "prompt")[1], "moved out of the workspace and kept: docs/new.md");
}

#[test]
fn a_program_that_goes_on_hears_of_a_wider_scope_and_is_in_no_pane_of_the_persons() {
    let repo =
        Repo::new().part("A", &["checks: []"]).plays("A", &[&[say("I cannot.")], &[sh("echo pane $TMUX > docs/d.md")]]);
    let repo = repo.file("docs/d.md", "old\n");
    Ran::of(&mut repo.programs_fleet(&["--with", "codex"])).exits(1);
    repo.bailiwick(&["intent", "edit", "A", "--add-scope", "docs"]).succeeds();

    Ran::of(repo.programs_fleet(&["--with", "codex"]).env("TMUX", "socket,1,0")).succeeds();

    assert_has(&repo.starts("A", "prompt")[1], "<path>docs</path>");
    assert_eq!(repo.read("docs/d.md"), "pane\n");
}

#[test]
fn a_program_asks_for_scope_and_the_person_answers_from_the_board() {
    let ask = relayed("request_scope", json!({"paths": ["docs"], "reason": "to document it"}));
    let write = relayed("write_to_file", json!({"path": "docs/new.md", "content": "new\n"}));
    let repo = Repo::new().easy_part("A", &[]).plays("A", &[&[sh(&ask), sh(&write)]]);
    let fleet = start(&mut repo.programs_fleet(&["--with", "gemini", "--approvals", "wait"]));
    let id = repo.boards("A", "state", "waiting")["waiting"][0]["id"].to_string();
    repo.bailiwick(&["approvals", "yes", &id]).succeeds();
    finish(fleet).succeeds();
    repo.bailiwick(&["diff", "A"]).says("docs/new.md");
}

#[test]
fn a_program_tests_in_its_own_view_through_the_fleet() {
    let look = relayed("execute_command", json!({"command": "cat b/x", "view": "own"}));
    let repo = Repo::new().file("b/x", "whole\n").easy_part("A", &[]).part("B", &[]).committed();
    repo.agent("B").edits("b/x", "whole", "half").succeeds();
    let repo = repo.plays("A", &[&[sh(&format!("{look} > ../seen"))]]);
    Ran::of(&mut repo.programs_fleet(&["A", "--with", "claude"])).succeeds();
    assert_has(&repo.read("../seen"), "whole");
}

#[test]
fn a_program_reads_a_secret_file_only_through_the_fleet_and_redacted() {
    let show = relayed("execute_command", json!({"command": "cat .env"}));
    let repo = Repo::new().file(".env", "API_TOKEN=s3cr3t-Zq81xLp0vv\n").easy_part("A", &[]);
    let repo = repo.plays("A", &[&[sh(&format!("(cat .env; {show}) > ../seen 2>&1"))]]);
    Ran::of(&mut repo.programs_fleet(&["--with", "codex"])).succeeds();
    let seen = repo.read("../seen");
    assert!(seen.contains("Permission denied") && seen.contains("[redacted]") && !seen.contains("s3cr3t"), "{seen}");
}

#[test]
fn the_persons_words_and_comments_reach_a_program_before_its_next_step() {
    let wait = json!({"run": "until [ -e ../go ]; do sleep 0.05; done", "hold": true});
    let repo = Repo::new().each_plays(&["checks: ['true']"], &[&[wait], &[say("Tabs it is.")]]);
    let fleet = start(&mut repo.programs_fleet(&[]));
    for name in PROGRAMS {
        assert_eq!(repo.boards(name, "step", "until [ -e ../go ]")["agent"], name);
        assert!(repo.person_calls("agent_steer", json!({"session": name, "text": "/use tabs"})).success);
    }
    repo.bailiwick(&["comment", "codex", "Why spaces?"]).succeeds();
    repo.opens("go");
    finish(fleet).succeeds();
    for name in PROGRAMS {
        assert_has(&repo.starts(name, "prompt")[1], "The person says:\n/use tabs");
    }
    assert_has(&repo.starts("codex", "prompt")[1], "Why spaces?");
    repo.bailiwick(&["comments"]).says("Tabs it is.");
}

#[test]
fn words_that_come_during_the_checks_reopen_the_work() {
    let repo = Repo::new().file("a/keep", "").part("A", &["checks: ['until [ -e ../go ]; do sleep 0.05; done']"]);
    let repo = repo.plays("A", &[&[say("ok")], &[sh("echo tabs > a/x")]]);
    let fleet = start(&mut repo.programs_fleet(&["--with", "claude"]));
    repo.boards("A", "step", "complete_intent");
    assert!(repo.person_calls("agent_steer", json!({"session": "A", "text": "use tabs"})).success);
    repo.opens("go");
    finish(fleet).succeeds();
    assert_eq!((repo.read("a/x"), repo.status_of("A")), ("tabs\n".into(), json!("done")));
}

#[test]
fn a_stopped_or_killed_program_goes_on_in_the_next_fleet() {
    let hang = [sh("echo $$ > ../pid; echo more >> a/x; sleep 300")];
    let repo = Repo::new().file("a/keep", "").easy_part("A", &[]).plays("A", &[&hang, &hang]);
    let has_written = |lines| repo.has("a/x") && repo.read("a/x").lines().count() == lines;
    let fleet = start(&mut repo.programs_fleet(&["--with", "codex"]));
    wait_until("it has written", || has_written(1));
    let session = repo.boards("A", "step", "sleep 300")["session"].take();
    assert!(repo.person_calls("agent_stop", json!({"session": "A"})).success);
    finish(fleet).exits(1).says("Stopped by the person");
    assert!(!is_alive(&repo.read("../pid")));
    let model = repo.model(&[]);
    repo.run(&model, &["go on", "--resume", session.as_str().unwrap()]).exits(1).says("a conversation of `codex`");

    let mut fleet = start(&mut repo.programs_fleet(&[]));
    wait_until("it has written again", || has_written(2));
    fleet.kill().and_then(|()| fleet.wait()).unwrap();
    wait_until("the program has ended too", || !is_alive(&repo.read("../pid")));

    Ran::of(&mut repo.programs_fleet(&[])).succeeds();
    assert_has(&repo.starts("A", "arguments")[2], "resume\",\"A-000000-a");
    assert_eq!(repo.starts("A", "prompt")[2], "Go on.");
}

#[test]
fn a_lost_conversation_is_retold_and_another_agent_begins_its_own() {
    let fails = [sh("echo first"), json!({"fail": "Invalid API key"})];
    let repo = Repo::new().easy_part("A", &[]).plays("A", &[&fails, &[json!({"crash": "out of memory"})]]);
    let claude = || Ran::of(&mut repo.programs_fleet(&["--with", "claude"]));
    claude().exits(1).says("Claude Code ended with status 1: Invalid API key. See that `claude` works here.");
    repo.sh("rm -r ../user/.claude/projects");
    claude().exits(1).says("status 1: out of memory");
    assert_has(&repo.starts("A", "prompt")[1], "[Earlier, that gave] first");
    assert_eq!(repo.status_of("A"), "active");

    Ran::of(&mut repo.programs_fleet(&["--with", "codex"])).succeeds();
    assert_eq!(repo.starts("A", "program"), ["claude", "claude", "codex"]);
    assert_lacks(&repo.starts("A", "prompt")[2], "Earlier");
}

#[test]
fn the_budget_and_the_turns_end_a_program_between_two_steps() {
    let steps = [json!({"run": "true", "hold": true})];
    for name in PROGRAMS {
        let repo = Repo::new().easy_part("A", &[]).plays("A", &[&steps, &steps]);
        Ran::of(&mut repo.programs_fleet(&["--with", name, "--max-cost", "0.1"])).exits(1).says("of a limit of $0.10");
        assert_eq!(repo.status_of("A"), "active");
        Ran::of(&mut repo.programs_fleet(&["--max-turns", "1"])).exits(1).says("the limit of 1 turn");
    }
}

#[test]
fn a_programs_failed_command_becomes_a_lesson() {
    let repo = Repo::new().each_plays(&["checks: ['true']"], &[&[sh("ls OWN/absent")]]);
    Ran::of(&mut repo.programs_fleet(&[])).succeeds();
    let lessons = repo.read("AGENT.md");
    assert!(lessons.contains("ls claude/absent") && lessons.contains("ls codex/absent"), "{lessons}");
    assert_lacks(&lessons, "-lc");
}

#[test]
fn an_intent_names_its_agent_and_a_wrong_or_missing_one_starts_nothing() {
    let repo = Repo::new().easy_part("A", &["with: copilot"]).plays("A", &[]);
    Ran::of(&mut repo.programs_fleet(&[])).exits(1).says("\"copilot\" is no agent that a fleet can run for A");
    repo.bailiwick(&["intent", "new", "More", "--with", "cursor"]).exits(1).says("bailiwick, claude, codex, gemini");
    repo.bailiwick(&["intent", "edit", "A", "--with", "Gemini"]).succeeds().says("with gemini");
    Ran::of(repo.command(&["fleet"]).env("PATH", repo.dir.path())).exits(1).says("`gemini` is not on PATH");
    assert_eq!(repo.status_of("A"), "pending");

    Ran::of(&mut repo.programs_fleet(&["--with", "codex", "--model", "openai/x"]))
        .succeeds()
        .says("--model does not apply");
    assert_eq!(repo.starts("A", "program"), ["gemini"]);
    repo.bailiwick(&["intent", "edit", "A", "--with", ""]).succeeds();
    assert_lacks(&repo.read(INTENTS), "with");
}

#[bailiwick_needs::needs(fence)]
#[test]
fn without_a_watch_a_programs_calls_tell_its_changes_from_the_persons() {
    let twice = [sh("echo one > a/x"), json!({"await": "../go"}), sh("echo two >> a/x; cat a/y")];
    let repo = Repo::new().file("a/y", "old\n").easy_part("A", &[]).committed().plays("A", &[&twice]);
    let fleet = start(repo.programs_fleet(&["--with", "claude", "--commit"]).env("BAILIWICK_GUARD", "fence"));
    let has_recorded = |file| repo.bailiwick(&["log"]).stdout.contains(file);
    wait_until("its first step is recorded", || has_recorded("a/x"));
    repo.write("a/y", "mine\n");
    wait_until("the save is found", || has_recorded("a/y"));
    repo.opens("go");
    finish(fleet).succeeds();
    assert_eq!(repo.sh("git show HEAD:a/x HEAD:a/y"), "one\ntwo\nold\n");
}

#[bailiwick_needs::needs(fence)]
#[test]
fn a_fenced_program_starts_again_once_its_scope_has_grown() {
    let ask = json!({"run": relayed("request_scope", json!({"paths": ["docs"], "reason": "why"})), "hold": true});
    let repo = Repo::new().file("docs/d.md", "old\n").easy_part("A", &[]);
    let repo = repo.plays("A", &[&[ask], &[sh("echo new > docs/d.md")]]);
    let fleet = start(repo.programs_fleet(&["--with", "codex", "--approvals", "wait"]).env("BAILIWICK_GUARD", "fence"));
    let id = repo.boards("A", "state", "waiting")["waiting"][0]["id"].to_string();
    repo.bailiwick(&["approvals", "yes", &id]).succeeds();
    finish(fleet).succeeds();
    assert_eq!(repo.read("docs/d.md"), "new\n");
}
