use super::*;

const ESC: &str = "\x1b[27u";

fn on_a_terminal(mut command: Command) -> Terminal {
    Terminal::start(command.env("TERM", "xterm-256color"))
}

fn chat(repo: &Repo, model: &Model) -> Terminal {
    let mut terminal = on_a_terminal(repo.command(&["--model", &model.id, "--base-url", &model.url]));
    terminal.sees(" · context ");
    terminal
}

#[test]
fn the_live_board_opens_steers_answers_and_stops() {
    let repo = Repo::new().part("A", &[]).part("B", &[]);
    let asks = call("request_scope", json!({"paths": ["docs"], "reason": "for the manual"}));
    let model = repo.crew(&[("A", &[write("a/x", "\x1b[2Ja\n"), asks]), ("B", &[runs("sleep 300")])]);
    let mut terminal = on_a_terminal(repo.fleet_command(&model, &[]));
    terminal.resize(80, 24).sees("1 working · 1 waiting").sees("execute_command sleep 300").sees("Changed: a/x");
    terminal.types("\r").sees("› Carry out A: Part A").sees("● write_to_file a/x");
    terminal.types("s").sees("Steer:").types("be quick\r").sees("A will read that");
    terminal.types(ESC).sees("Enter open").types("a").sees("for the manual").types("y\r").sees("1 done");
    assert_has(&model.heard_from("A")[2], "be quick");
    terminal.types("jx").shows("Stopped by the person.").shows("1 of 2 done").exits(1);
    assert!(terminal.is_cooked() && !terminal.look(|screen| screen.alternate_screen()));
}

#[test]
fn the_board_is_current() {
    let repo = Repo::new().part("A", &[]).part("B", &[]).easy_part("C", &[]).part("D", &["depends_on: [B]"]);
    let asks = call("request_scope", json!({"paths": ["docs"], "reason": "for the manual"}));
    let model = repo.crew(&[("A", &[write("a/x", "a\n"), asks]), ("B", &[runs("sleep 300")])]);
    let mut terminal = on_a_terminal(repo.fleet_command(&model, &[]));

    terminal.sees("sleep 300").sees("a answer").looks_like("board").types("\x03").exits(130);
}

#[test]
fn ctrl_c_on_the_board_stops_the_fleet_and_leaves_its_intents_open() {
    let repo = Repo::new().part("A", &[]);
    let model = repo.crew(&[("A", &[runs("sleep 300")])]);
    let mut terminal = on_a_terminal(repo.fleet_command(&model, &[]));
    terminal.sees("sleep 300");
    on_a_terminal(repo.command(&["fleet", "--board"])).sees("sleep 300").types("q").exits(0);
    terminal.resize(12, 3).types("\x03").exits(130);
    assert_eq!(repo.status_of("A"), "active");
}

#[test]
fn a_fleet_started_from_the_chat_has_its_model_and_outlives_it() {
    let repo = Repo::new().part("A", &[]).easy_part("B", &[]).part("C", &[]);
    let model = repo.crew(&[("A", &[gated("go", write("a/x", "a\n"))])]);
    let mut terminal = chat(&repo, &model);
    terminal.types("/fleet_start Z\r").sees("There is no intent \"Z\"");
    terminal.types("/fleet_start A B\r").sees("1 working · 1 idle · 1 done");
    terminal.types(ESC).sees("A fleet has started on 2 intents.");
    terminal.types("\x0b").sees("Command Center").types("agents at work").sees("/fleet").types("\r").sees("Enter open");
    terminal.types(ESC).sees("Ask for anything").types("\x04").exits(0);
    repo.opens("go");
    repo.boards("A", "step", "It has no checks.");
    assert_eq!((repo.read("a/x"), repo.status_of("C")), ("a\n".into(), json!("pending")));
}

#[test]
fn an_idle_chat_is_woken_by_steering_and_leaves_an_intent_that_a_fleet_has_taken() {
    let repo = Repo::new().easy_part("A", &[]);
    let model = repo.model(&[call("select_active_intent", json!({"intent_id": "A"})), says("Ready."), says("Awake.")]);
    let mut terminal = chat(&repo, &model);
    terminal.types("take A\r").sees("Ready.");
    let session = repo.boards("A", "state", "idle")["session"].take();

    let crew = repo.crew(&[("A", &[gated("go", says("ok"))])]);
    let fleet = start(&mut repo.fleet_command(&crew, &[]));
    assert_ne!(repo.boards("A", "step", "thinking")["session"], session);
    chat(&repo, &crew).types(&format!("/agent_steer {} wake up\r", session.as_str().unwrap())).sees("will read that");
    terminal.sees("This conversation has left its intent.").sees("› wake up").sees("Awake.");
    repo.opens("go");
    finish(fleet).succeeds();
}

#[test]
fn an_agents_question_is_answered_in_words_on_the_board() {
    let repo = Repo::new().easy_part("A", &[]);
    let model = repo.crew(&[("A", &[crate::questions::which_store()])]);
    let mut terminal = on_a_terminal(repo.fleet_command(&model, &["--yes"]));

    terminal.sees("asks: Which store?").types("a").sees("2 étcd").types("sqlite, please\r").exits(0);

    assert_eq!(crate::questions::answers(&model), ["sqlite, please"]);
}

#[test]
fn over_a_chat_a_rows_next_steps_are_keys_and_the_command_line_keeps_its_words() {
    let repo = Repo::new().easy_part("A", &[]);
    let model = repo.crew(&[("A", &[write("a/x", "a\n")])]);
    repo.fleet(&model, &["--max-turns", "1"]).exits(1).says("--max-turns raises it");
    on_a_terminal(repo.command(&["fleet", "--board"])).sees("--max-turns raises it").types("q").exits(0);

    let model = repo.crew(&[("A", &[])]);
    let mut terminal = chat(&repo, &model);
    terminal.types("/fleet\r").sees("“Turn limit” raises it").sees("1 Turn limit · 2 Reopen · 3 Review");
    terminal.types("1").sees("Model turns, after which").types(ESC).sees("2 Reopen");
    terminal.types("2").sees("It is open again").sees("1 Go on").types("1").sees("1 done");

    assert_eq!(repo.status_of("A"), "done");
}

#[test]
fn a_name_is_cut_only_where_the_steps_need_the_room() {
    let name = "Warn the buyer by mail when the stock of an article runs low";
    let repo = Repo::new().easy_part("A", &[]);
    repo.bailiwick(&["intent", "edit", "A", "--name", name]).succeeds();
    repo.fleet(&repo.crew(&[("A", &[])]), &[]).succeeds();

    let mut terminal = on_a_terminal(repo.command(&["fleet", "--board"]));
    terminal.resize(120, 24).sees(&format!("{name}  1 check passed."));
    terminal.resize(80, 24).sees("…  1 check passed.").types("q").exits(0);
}

#[test]
fn a_chat_that_has_stopped_offers_its_next_steps_as_keys() {
    let repo = Repo::new().config("retries = 0");
    let model = repo.model(&[json!({"text": "Here again.", "faults": ["500"]})]);
    let mut terminal = chat(&repo, &model);

    terminal.types("hello\r").sees("Go on later, or choose another model.").sees("Alt+2 Another model");
    terminal.types("\x1b1").sees("Here again.");
}

#[test]
fn going_on_with_one_row_leaves_the_others_that_are_unfinished() {
    let repo = Repo::new().part("A", &[]).part("B", &[]).easy_part("C", &[]).part("D", &[]);
    let model = repo.crew(&[("A", &[])]);
    let rows = || {
        let board = repo.bailiwick(&["fleet", "--board", "--json"]).json();
        String::from_iter(board["agents"].as_array().unwrap().iter().map(|row| row["intent"].as_str().unwrap()))
    };
    repo.fleet(&model, &[]).exits(1);

    assert_lacks(&repo.fleet(&model, &["B"]).exits(1).stdout, "Part A");

    assert_eq!(rows(), "BAD");
    repo.bailiwick(&["intent", "done", "A"]).succeeds();
    assert_eq!(rows(), "BD");
}

#[test]
fn a_done_row_stays_until_its_work_is_committed() {
    let repo = Repo::new().easy_part("A", &[]).part("B", &[]).committed();
    let model = repo.crew(&[("A", &[write("a/x", "a\n")])]);
    repo.fleet(&model, &[]).exits(1);

    repo.fleet(&model, &["B"]).exits(1);

    repo.boards("A", "state", "done");
    repo.bailiwick(&["commit", "A"]).succeeds();
    assert_lacks(&repo.bailiwick(&["fleet", "--board"]).succeeds().stdout, "Part A");
}

#[test]
fn a_board_on_which_nothing_changes_is_not_drawn_again() {
    let repo = Repo::new();
    let mut terminal = chat(&repo, &repo.model(&[]));
    terminal.types("/fleet\r").sees("Esc close");

    wait_until("the terminal falls silent", || {
        let before = terminal.raw().len();
        std::thread::sleep(std::time::Duration::from_millis(700));
        terminal.raw().len() == before
    });
}
