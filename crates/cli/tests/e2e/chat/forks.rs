//! `/fork` and `/export`.

use super::*;

#[test]
fn the_chat_goes_on_in_a_fork_and_exports_it_without_replacing_a_file() {
    let repo = Repo::new().file("taken.md", "mine\n");
    let model = repo.model(&[says("First answer."), says("Second answer.")]);
    let mut chat = repo.chat(&model);

    chat.sends("/fork").sees("still empty").sends("hello").settles_on("First answer.");
    chat.sends("/fork").sees("── Conversation ").sends("and more").settles_on("Second answer.");
    chat.sends("/export taken.md").sees("Name another file").sends("/export my talk.md").sees("Saved as");

    assert_eq!(repo.read("taken.md"), "mine\n");
    assert_has(&repo.read("my talk.md"), "First answer.\n\n## You\n\n```\nand more\n```");
    let original = repo.bailiwick(&["sessions", "--json"]).json()[1]["id"].take();
    assert_lacks(&repo.bailiwick(&["export", original.as_str().unwrap()]).succeeds().stdout, "and more");
}

#[test]
fn a_redrawn_history_shows_each_calls_own_diff() {
    let repo = Repo::new().file("f", "one\n").intent("A", &["f"]).committed();
    let sets = |word: &str| call("execute_command", json!({"command": format!("echo {word} > f")}));
    let model = repo.model(&[select("A"), sets("two"), sets("three"), says("Over.")]);
    repo.run(&model, &["go"]).succeeds();
    let fork = repo.bailiwick(&["fork"]).succeeds().stdout;

    let mut chat = ready(Terminal::start(repo.chat_command(&model).args(["--resume", fork.trim()])));

    chat.sees("-one\n  +two").sees("-two\n  +three");
}
