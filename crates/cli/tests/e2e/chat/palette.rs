//! The Command Center.

use super::*;
use bailiwick_engine::call::Surface;
use bailiwick_engine::commands::catalog;

const CLEAR: &str = "\x15";

fn project() -> Repo {
    let repo = Repo::new().intent("INT-002", &["src"]).committed();
    repo.agent("INT-002").writes("src/login.rs", "fn login() {}\n").succeeds();
    repo
}

#[test]
fn all_seven_states_are_reached_by_keyboard() {
    let repo = project();
    repo.bailiwick(&["intent", "new", "Polish", "--scope", "docs"]).succeeds();
    let model = repo.model(&[]);
    let mut chat = repo.chat(&model);

    // Idle.
    chat.types(CTRL_K).sees("What do you want to do?").sees("Suggested for you").sees("Start INT-003");
    chat.sees("Recent").sees("Create an intent  Polish");
    // Query active.
    chat.types("i").sees("Keep typing to search everything").stops_seeing("Suggested for you");
    // Grouped results.
    chat.types("ntent").stops_seeing("Keep typing").sees("│ Search").sees("│ Run ").sees("│ Create");
    // No results.
    chat.types(CLEAR).types("xyzzy").sees("No results.").sees("› Run as command: 'xyzzy'  Ask the agent");
    // Failure.
    chat.types(CLEAR).sends("/undo int-009").sees("✗ Failed").sends("");
    // Permission prompt, then a no.
    chat.types(CLEAR).types("undo int-002").sees("› Run as command: 'undo int-002'  Undo").sends("");
    chat.sees("Permission needed")
        .sees("-fn login() {}")
        .sends("n")
        .sends("")
        .sees("Not done")
        .sees("Nothing was done");
    assert!(repo.has("src/login.rs"));
    // Success.
    chat.sends("").sends("").sees("Permission needed").sends("y").sees("✓ Done");
    assert!(!repo.has("src/login.rs") && model.requests().is_empty());

    chat.sends("").sends("what now?").sees("\ndone");
    assert_has(&model.heard(0), "- undo → SUCCESS");
}

#[test]
fn text_that_is_no_command_goes_to_the_agent() {
    let repo = project();
    let model = repo.model(&[says("Which thing?")]);
    let mut chat = repo.chat(&model);

    chat.types(CTRL_K).sends("undo the last thing you did").settles_on("Which thing?");

    assert_has(&model.heard(0), "undo the last thing you did");
    assert!(repo.has("src/login.rs"));
}

#[test]
fn every_command_of_the_catalog_is_found_by_its_title_and_on_the_sheet() {
    let repo = Repo::new();
    let model = repo.model(&[]);
    let mut chat = ready(Terminal::sized(&repo.chat_command(&model), 120, 160));

    chat.types("?").sees("Ctrl+K Ctrl+P");
    for command in catalog::offered_in(Surface::Terminal) {
        chat.sees(&format!("/{} ", command.id));
    }
    chat.types("q").types(CTRL_K);
    for command in catalog::offered_in(Surface::Terminal) {
        chat.types(CLEAR).types(command.title).sees(&format!("› {}  /{}", command.title, command.id));
    }
}

#[test]
fn one_object_of_each_type_is_found_and_opened() {
    let repo = project().file("AGENT.md", "# Notes\n\nDeploys go through the big red button on Fridays.\n");
    let repo =
        repo.file(".agents/skills/pdf/SKILL.md", "---\nname: pdf-forms\ndescription: Fills: forms\n---\nUse qpdf.\n");
    repo.sh("git -c user.name=committer commit -q --allow-empty -m 'Tidy up'; mkdir ../elsewhere; cd ../elsewhere; $BAILIWICK intent list");
    let model = repo.model(&[says("The okapi lives in forests.")]);
    repo.run(&model, &["name an animal"]).succeeds();
    let mut chat = repo.chat(&model);

    for (query, row, opened) in [
        ("int-002", "› INT-002", "Scope:"),
        ("login.rs", "› src/login.rs  file changed by INT-002", "created"),
        ("fridays button", "› Deploys go", "Notes:"),
        ("committer", "› committer  person, 1 commit", "Tidy up"),
        ("pdf-forms", "› pdf-forms  skill: Fills: forms", "Use qpdf."),
        ("openrouter", "› OpenRouter", "api_key"),
        ("okapi", "› name an animal  The okapi", "── Conversation"),
        ("elsewhere", "› elsewhere  workspace", "── New conversation"),
    ] {
        chat.types(CTRL_K).types(query).sees(row).sends("").sees(opened);
        while chat.look(vt100::Screen::alternate_screen) {
            let drawn = chat.raw().len();
            chat.types(ESC);
            wait_until("it has drawn", || chat.raw().len() > drawn);
        }
    }
    chat.sends("/status").sees("/elsewhere\n  Session");
}

#[test]
fn missing_arguments_get_a_form_and_a_failure_goes_back_to_it() {
    let repo = Repo::new();
    let model = repo.model(&[]);
    let mut chat = repo.chat(&model);

    chat.types(CTRL_K).sends("new intent").sees("name*").sends("").sees("name is needed.");
    chat.types("Write docs\t")
        .sees("Globs from the root")
        .types("docs ../out\t\t\t")
        .sends("make docs")
        .sees("✗ Failed");
    chat.sends("").sees("docs ../out").types(&UP.repeat(3)).types(CLEAR).sends("docs 'read me.md'").sees("✓ Done");

    let intent = repo.bailiwick(&["intent", "show", "INT-001", "--json"]).json();
    assert_eq!((&intent["scope"], &intent["checks"]), (&json!(["docs", "read me.md"]), &json!(["make docs"])));
}

#[test]
fn the_mouse_alone_chooses_fills_in_approves_and_closes() {
    let repo = project();
    let model = repo.model(&[]);
    let mut chat = repo.chat(&model);

    chat.types(CTRL_K).types("undo").sees("/undo").stops_seeing("Searching").clicks("Undo these changes");
    chat.sees("[ Run ]")
        .clicks("intent ")
        .sees("intent        INT-002")
        .clicks("[ Run ]")
        .sees("Permission needed")
        .clicks("y yes")
        .sees("✓ Done");
    assert!(!repo.has("src/login.rs"));

    chat.types("\x1b[<0;1;1M").stops_seeing("Command Center");
    assert_eq!(chat.look(vt100::Screen::mouse_protocol_mode), vt100::MouseProtocolMode::None);
}

#[test]
fn a_failing_check_is_suggested_and_a_broken_source_leaves_the_commands() {
    let repo = Repo::new().intent_with_checks("A", &["**"], &["exit 3"]);
    repo.agent("A").call("complete_intent", json!({"summary": ""})).fails("tool_error");
    let model = repo.model(&[]);
    let mut chat = repo.chat(&model);
    chat.types(CTRL_K).sees("› Fix the failing check of A  exit 3").types(ESC);

    repo.write(INTENTS, "active_intents: [");
    chat.types(CTRL_K)
        .types("status")
        .sees("Some things are missing: .orchestration/active_intents.yaml:")
        .sees("/status");
}

#[test]
fn a_schedule_is_made_in_the_palette() {
    let repo = project();
    let model = repo.model(&[]);
    let mut chat = repo.chat(&model);

    chat.types(CTRL_K).types("Schedule a task").sees("› Schedule a task or command").sends("").sees("cron");
    chat.types("30 2 * * *\ttidy up").sends("").sees("✓ Done");

    repo.bailiwick(&["schedule", "list"]).says("Schedule 1: 30 2 * * *").says("tidy up");
}
