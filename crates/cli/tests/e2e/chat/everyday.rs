//! One step off the usual path: long commands, their edits, whole-screen programs, and what to do after a refusal.

use super::*;

#[test]
fn a_command_keeps_its_lines_and_its_edits_show_as_a_diff() {
    let repo = Repo::new().file("f", "old\n").intent("A", &["f"]).committed();
    let script =
        call("execute_command", json!({"command": "for f in f; do\n  sed -i.bak s/old/new/ $f; rm f.bak\ndone"}));
    let model = repo.model(&[select("A"), script, says("Over.")]);
    let mut chat = repo.chat(&model);
    chat.sends("go").settles_on("Over.").sees("for f in f; do\n    sed").sees("-old\n  +new");
}

#[test]
fn rewind_lists_the_prompts_and_copy_gives_the_terminal_the_last_answer() {
    let repo = Repo::new();
    let model = repo.model(&[says("One."), says("Two.")]);
    let mut chat = repo.chat(&model);
    chat.sends("first words").settles_on("One.").sends("second words").settles_on("Two.");
    chat.sends("/copy").settles_on("Copied");
    assert_has(&chat.raw(), "\x1b]52;c;VHdvLg==\x07");

    chat.sends("/rewind 2")
        .sees("always allow exactly this when I ask for it")
        .sends("n")
        .sees("Reason")
        .sends("")
        .settles_on("Cancelled.");
    assert_lacks(&chat.look(|screen| screen.contents()), "✗");
    chat.sends("/rewind").sees("2  second words").sees("1  first words").sends("second");
    chat.sees("It forgets these turns").sends("y").sees("is back before turn 2");
}

#[test]
fn permissions_lists_what_stands_and_a_key_takes_it_back() {
    let repo = Repo::new().file("a", "1\n").intent("A", &["a"]).config("allow_hosts = ['one.test']\n").committed();
    repo.agent("A").edits("a", "1", "2").succeeds();
    let mut chat = repo.chat(&repo.model(&[]));
    chat.sends("/undo A").sees("Undo these changes (A)");
    repo.bailiwick(&["approvals", "yes", "1", "--for", "always"]).succeeds();
    chat.settles_on("Undid");

    chat.types(CTRL_K).types("permissions").sees("Show what agents may do").sends("");
    chat.sees("one.test").sees("/approval_revoke 1").sees("2 Take back").types("2").sees("no longer stands");
}

#[test]
fn a_conflict_names_its_ways_forward_as_slash_commands_that_work() {
    let repo = Repo::new().file("a", "1\n").intent("A", &["a"]).committed();
    repo.agent("A").edits("a", "1", "2").succeeds();
    repo.write("a", "3\n");
    let mut chat = repo.chat(&repo.model(&[]));
    chat.sends("/undo A").settles_on("/undo A on_conflict=markers writes both sides");
    chat.sees("Alt+1 ").types("\x1b1").sees("between markers").sees("y yes").types(ESC).stops_seeing("y yes");
    chat.settles_on("● /undo A").types("\x1b1").sees("y yes").sends("y").settles_on("Undid");
}

#[test]
fn an_intent_is_found_by_its_name_in_a_slash_command_and_in_the_middle_of_a_phrase() {
    let repo = Repo::new();
    for name in ["Stock alerts", "Dark mode"] {
        repo.bailiwick(&["intent", "new", name]).succeeds();
    }
    let mut chat = repo.chat(&repo.model(&[]));
    chat.sends("/diff dark mode").settles_on("INT-002 has no changes");
    chat.types(CTRL_K).sends("mark dark mode done").sees("✓ Done").sees("INT-002");
    chat.types(CTRL_K).types("turn limit").sees("› turn limit");
}

#[test]
fn a_program_that_is_suspended_goes_on() {
    let repo = Repo::new().file("program", "kill -TSTP 0; echo went on $((6 * 7))");
    repo.chat(&repo.model(&[])).sends("!sh program").settles_on("went on 42");
}

#[test]
fn a_whole_screen_program_gets_the_screen_and_every_key_and_gives_them_back() {
    let program = r"stty raw -echo; printf '\033[?1049h\033[?1h\033[5;9Hpainted\033]52;c;eA==\007'
                    head -c 4 | od -An -c >keys; printf '\033[?1049l'; stty sane; echo left it";
    let repo = Repo::new().file("program", program);
    let model = repo.model(&[]);
    let mut chat = repo.chat(&model);
    assert_eq!(chat.sends("!sh program").find("painted"), (4, 8));

    chat.types(UP).types(CTRL_K).settles_on("left it").stops_seeing("painted");

    assert_eq!(repo.read("keys").split_whitespace().collect::<String>(), r"033OA\v");
    assert_lacks(&chat.raw(), "]52;");
    chat.sends("and now?").sees("done");
    assert_has(&model.heard(0), "$ sh program\n[What it painted on the whole screen is left out.]\nleft it");
}

#[test]
fn a_value_of_the_wrong_kind_is_refused_in_plain_words() {
    let repo = Repo::new().intent("A", &["a"]);
    let model = repo.model(&[says("One.")]);
    let mut chat = repo.chat(&model);
    chat.sends("first words").settles_on("One.");

    chat.sends("/undo A on_conflict=maybe").settles_on("on_conflict takes one of ");
    chat.sends("/rewind").sees("1  first words").sends("2y").sees("turn takes a whole number, not “2y”.");

    assert_lacks(&chat.raw(), "It takes {");
}
