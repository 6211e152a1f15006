//! Typing, pasting, history, completion and the editor.

use super::*;

fn last_prompt(model: &Model) -> Value {
    model.requests().last().unwrap()["body"]["messages"].as_array().unwrap().last().unwrap()["content"].clone()
}

#[test]
fn a_paste_is_one_draft_and_nothing_is_sent_or_run_before_enter() {
    let repo = Repo::new();
    let model = repo.model(&[]);
    let mut chat = repo.chat(&model);

    chat.pastes("one\r!touch x\r\nthree").sees("› one\n  !touch x\n  three");
    assert!(model.requests().is_empty());
    chat.types("\nfour\\\rfive\r").sees("done");

    assert_eq!(last_prompt(&model), "one\n!touch x\nthree\nfour\nfive");
    assert!(!repo.has("x"));
}

#[test]
fn a_paste_of_a_hundred_kilobytes_arrives_whole() {
    let repo = Repo::new();
    let model = repo.model(&[]);
    let mut chat = repo.chat(&model);
    let pasted = (0..5000).map(|number| format!("line {number:5} 森\tends")).collect::<Vec<_>>().join("\n");
    assert!(pasted.len() >= 99_999);

    chat.pastes(&pasted).sees("line 5000 of 5000").sends("!").sees("done");

    assert!(last_prompt(&model) == pasted + "!");
}

#[test]
fn the_cursor_counts_cells_over_wide_characters() {
    let repo = Repo::new();
    let model = repo.model(&[]);
    let mut chat = repo.chat(&model);

    chat.types("a森🙂b").sees("a森🙂b").types(LEFT).types("\x7f").sees("› a森b");

    let (row, start) = chat.find("a森b");
    wait_until("the cursor is on b", || {
        chat.look(|screen| screen.cursor_position() == (row, start + 3) && !screen.hide_cursor())
    });
    assert_eq!(chat.look(|screen| screen.cell(row, start + 3).unwrap().contents().to_owned()), "b");
}

#[test]
fn earlier_lines_come_back_by_arrow_and_by_search_in_a_later_run() {
    let repo = Repo::new();
    let model = repo.model(&[says("one"), says("two")]);
    let mut chat = repo.chat(&model);
    chat.sends("fix the parser").settles_on("one").sends("write docs").settles_on("two").types("unsent");
    chat.sees("› unsent").signal(rustix::process::Signal::TERM);
    chat.exits(130);

    let mut chat = repo.chat(&model);
    chat.types("\x12").sees("history:").types("PARS").sees("fix the parser").types("\r").sees("› fix the parser");
    chat.types(UP).sees("› unsent").types(UP).sees("› write docs").types(DOWN).types(DOWN).sees("› fix the parser");
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn a_mentioned_file_is_completed_and_sent_and_so_is_a_dropped_image() {
    let repo = Repo::new().file("src/my parser.rs", "fn parse() {}\n").file(".env", "KEY=hunter2hunter2\n");
    let image = repo.dir.path().join("a shot.png");
    image::GrayImage::new(2, 2).save(&image).unwrap();
    let model = repo.model(&[]);
    let mut chat = repo.chat(&model);

    chat.types("see @pars").sees("@\"src/my parser.rs\"").types("\t").pastes(&format!("'{}' ", image.display()));
    chat.types("and @.env").sends(", @nobody.").sees("done");

    assert_has(&model.heard(0), "src/my parser.rs:\n```\nfn parse() {}\n```");
    assert_has(&model.heard(0), "data:image/png;base64,");
    assert_has(&model.heard(0), ".env is protected");
    assert_lacks(&model.heard(0), "hunter2");
}

#[test]
fn the_clipboards_image_is_attached_even_straight_after_a_word_and_deleted_at_the_end() {
    let repo = Repo::new().file("bin/wl-paste", "#!/bin/sh\nexec /bin/cat clip.png\n");
    image::GrayImage::new(2, 2).save(repo.root.join("clip.png")).unwrap();
    repo.sh("chmod +x bin/wl-paste");
    let model = repo.model(&[]);
    let mut chat = ready(Terminal::start(
        repo.chat_command(&model).env("PATH", repo.root.join("bin")).env("TMPDIR", repo.dir.path()),
    ));

    chat.types("look at\x16").sees(".png").sends("what is this?").settles_on("done");
    chat.sends("and @/gone.png too").settles_on("/gone.png does not exist").types("\x04").exits(0);

    assert_has(&model.heard(0), "data:image/png;base64,");
    assert_lacks(&repo.sh("ls .."), ".png");
}

#[test]
fn the_editor_gets_the_terminal_and_its_text_becomes_the_draft() {
    let repo = Repo::new().file("editor", "printf 'editing: '; read more; echo \" $more\" >> \"$1\"\n");
    let model = repo.model(&[]);
    let mut chat = ready(Terminal::start(repo.chat_command(&model).env("EDITOR", "sh editor")));

    chat.types("begun\x07").sees("editing:").sends("and finished").sees("› begun and finished").sends("").sees("done");

    assert_eq!(last_prompt(&model), "begun and finished");
}

#[test]
fn the_palette_has_a_second_key_can_be_rebound_and_keeps_the_draft() {
    let repo = Repo::new();
    let model = repo.model(&[]);
    let mut chat = repo.chat(&model);
    chat.sees("Ctrl+K or Ctrl+P commands")
        .types("my draft\x10")
        .sees("Command Center")
        .types("\x1b")
        .sees("› my draft");

    let repo = repo.config("[keys]\npalette = ['ctrl+t']\nnonesuch = ['f2']");
    let mut chat = repo.chat(&model);
    chat.sees("Ctrl+T commands").sees("there is no command \"nonesuch\"");
    chat.types(&format!("keep cut{}{CTRL_K}!", LEFT.repeat(4))).sees("› keep!").types("\x14").sees("Command Center");
}
