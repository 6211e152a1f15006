//! Settings that change while the chat is open.

use super::*;

fn looks() -> Value {
    call("list_files", json!({"path": "."}))
}

fn save(chat: &mut Terminal, setting: &str) {
    chat.sends(&format!("/setting_set {setting}")).sees("y yes").sends("y");
}

#[test]
fn a_saved_limit_applies_to_the_next_message_and_jobs_go_on() {
    let repo = Repo::new().intent("A", &["a"]).config("max_turns = 2\n");
    let job = call("execute_command", json!({"command": "echo $$ > a; exec sleep 300", "background": true}));
    let model = repo.model_with(&[select("A"), job, looks(), looks(), says("Over.")], &["--in-order"]);
    let mut chat = repo.chat(&model);
    chat.sends("go").sees("Alt+1 Turn limit").types("\x1b1").sees("Model turns").types("\x15").sends("9");
    chat.sees("Permission needed").sends("y").sees("Saved").sends("").stops_seeing("Command Center");

    chat.sends("go on").settles_on("Over.");

    wait_until("the job has begun", || repo.has("a") && repo.read("a").ends_with('\n'));
    assert!(is_alive(repo.read("a").trim()));
    chat.types("\x04").exits(0);
    wait_until("the job has ended", || !is_alive(repo.read("a").trim()));
}

#[test]
fn a_setting_that_a_flag_overrides_says_so() {
    let repo = Repo::new();
    let model = repo.model(&[looks(), says("Over.")]);
    let mut chat = ready(Terminal::start(repo.chat_command(&model).args(["--max-turns", "1"])));

    save(&mut chat, "key=max_turns value=9");

    chat.settles_on("started with --max-turns").sends("go").settles_on("the limit of 1 turn");
}

#[test]
fn a_saved_model_answers_the_next_message_and_a_broken_file_changes_nothing() {
    let repo = Repo::new();
    let model = repo.model(&[says("One."), says("Two."), says("Three.")]);
    let repo = repo.config(&format!("model = '{}'\nbase_url = '{}'\n", model.id, model.url));
    let mut chat = ready(Terminal::start(repo.command(&[]).env("TERM", "xterm-256color")));
    chat.sends("first").settles_on("One.");

    save(&mut chat, "key=model value=compat/other");
    chat.settles_on("Saved").sends("second").settles_on("Two.");
    let _repo = repo.config("nonsense");
    chat.sends("third").settles_on("Three.").sees("Correct or remove that line");

    assert!(model.requests()[1..].iter().all(|request| request["body"]["model"] == "other"));
}
