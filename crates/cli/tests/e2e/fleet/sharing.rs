use super::*;

#[test]
fn a_repeated_lesson_reaches_the_others_once_and_not_its_own_author() {
    let repo = Repo::new().easy_part("A", &[]).easy_part("B", &[]);
    let model = repo.crew(&[
        ("A", &[gated("b-began", runs("make once")), runs("make frobnicate"), runs("make frobnicate")]),
        ("B", &[once("touch ../b-began; grep -q times AGENT.md", runs("true")), runs("pwd")]),
    ]);
    repo.fleet(&model, &[]).succeeds();
    let (a, b) = (model.heard_from("A"), model.heard_from("B"));
    assert_lacks(&b[0], "frobnicate");
    assert_has(&b[1], "Others learnt these lessons meanwhile:");
    assert_eq!(b[2].matches("execute_command `make frobnicate`").count(), 1);
    assert_lacks(&b[2], "make once");
    assert_lacks(&a[3], "Others learnt");
}

#[test]
fn an_agent_hears_who_changed_a_file_that_it_read() {
    let repo = Repo::new().file("a/api", "v1\n").file("a/old", "x\n").file("notes", "1\n").file("same", "1\n");
    let repo = repo.file("b/own", "1\n").part("A", &[]).part("B", &[]);
    let reads = ["a/api", "a/old", "notes", "same", "b/own"].map(|path| ("read_file", json!({"path": path})));
    let person = "touch ../b-read; echo 2 > notes; touch same; [ -e ../a-wrote ]";
    let model = repo.crew(&[
        ("A", &[gated("b-read", runs("echo v2 > a/api; mv a/old a/new")), after("touch ../a-wrote", says("ok"))]),
        ("B", &[calls(&reads), once(person, write("b/own", "2\n")), runs("true")]),
    ]);
    repo.fleet(&model, &[]).succeeds();
    let heard = model.heard_from("B").pop().unwrap();
    let news =
        "- a/api: changed by A\n- a/old: removed by A\n- notes: changed by the person or a program of theirs\n</news>";
    assert_has(&heard, &format!("rely on it:\n{news}"));
    assert_eq!(heard.matches("These files changed").count(), 1);
}

#[test]
fn one_agents_rate_limit_holds_the_others_back() {
    let repo = Repo::new().part("A", &[]).part("B", &[]);
    let limited = json!({"text": "ok", "faults": ["429", "429", "429"]});
    let busy: Vec<_> =
        (0..200).map(|step| json!({"calls": [{"name": "list_files", "args": {"n": step}}], "delay": 0.05})).collect();
    let model = repo.crew(&[("A", &[limited]), ("B", &busy)]);
    let mut fleet = start(&mut repo.fleet_command(&model, &["--json"]));
    let lines = std::io::BufRead::lines(std::io::BufReader::new(fleet.stdout.take().unwrap()));
    let mut events = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let retry = events.find(|event| event["type"] == "retry" && event["member"] == "B");
    fleet.kill().unwrap();
    finish(fleet);
    assert_has(retry.unwrap()["reason"].as_str().unwrap(), "asked another agent to slow down");
}

#[test]
fn the_budget_is_for_all_agents_together_and_blocks_no_intent() {
    // Each request costs a few dollars, and no agent alone reaches the limit.
    let repo = Repo::new()
        .easy_part("A", &[])
        .easy_part("B", &[])
        .part("C", &[])
        .config("prices = { input = 0, output = 1e6 }");
    let twelve_bytes = [says("That is done")];
    let model = repo.crew(&[("A", &twelve_bytes), ("B", &twelve_bytes), ("C", &twelve_bytes)]);
    repo.fleet(&model, &["--jobs", "1", "--max-cost", "6"]).exits(1).says("The budget is spent").says("$8.0000");
    assert_eq!([repo.status_of("B"), repo.status_of("C")], ["done", "pending"]);
    assert_eq!(repo.boards("A", "state", "done")["cost"], 4.0);
}

#[test]
fn a_members_files_include_those_of_the_agents_that_it_spawned() {
    let repo = Repo::new().part("A", &[]);
    let spawn = call("spawn_agent", json!({"agent": "builder", "task": "lend a hand"}));
    let model = repo.model_for(&json!({"Carry out A:": [spawn], "lend a hand": [write("a/x", "a\n")]}), &[]);
    repo.fleet(&model, &[]).succeeds();
    assert_eq!(repo.boards("A", "state", "done")["files"], json!(["a/x"]));
}
