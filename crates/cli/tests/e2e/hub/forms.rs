//! What a form shows and saves, what a command acts on, and the next steps that a result offers.

use super::*;

impl Hub {
    fn fills(&self, command: &str, args: Value, fields: Value) -> Value {
        self.execute(json!({"payload": {"command": command, "args": args}, "fields": fields}))
    }

    /// The fields by name.
    fn form(&self, command: &str, args: Value) -> Value {
        let asked = self.execute(json!({"payload": {"command": command, "args": args, "asks": ["*"]}}));
        asked["form"]["fields"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| (it["name"].as_str().unwrap(), it.clone()))
            .collect()
    }

    fn approves(&self, asked: &Value) -> Value {
        self.decide(&asked["approval"], true)
    }
}

#[test]
fn an_edit_shows_what_is_stored_and_saves_only_what_was_changed() {
    let repo = Repo::new().file("my docs/a", "").intent_with_checks("A", &["src/**"], &["true"]);
    repo.bailiwick(&["intent", "done", "A"]).succeeds();
    let (hub, shown) = (repo.serve(&[]), || repo.bailiwick(&["intent", "show", "A", "--json"]).json());
    assert_eq!(hub.form("intent_edit", json!({}))["id"]["choices"], json!(["A"]));
    let form = &hub.fills("intent_edit", json!({}), json!({"id": "A"}))["form"];
    assert_eq!(form["payload"]["args"], json!({"id": "A"}));
    let fields = hub.form("intent_edit", json!({"id": "A"}));
    assert_eq!((&fields["checks"]["entries"], &fields["status"]["text"]), (&json!(["true"]), &json!("done")));

    let typed = json!({"name": "New", "scope": ["a/**, *.{x,y}", "my docs/**"], "checks": ["echo a, b", "test -e c"]});
    hub.fills("intent_edit", json!({"id": "A"}), typed);
    assert_eq!((&shown()["status"], &shown()["scope"]), (&json!("done"), &json!(["a/**", "*.{x,y}", "my docs/**"])));
    assert_eq!(shown()["checks"], json!(["echo a, b", "test -e c"]));

    hub.fills("intent_edit", json!({"id": "A"}), json!({"checks": []}));
    assert_eq!((&shown()["checks"], &shown()["name"]), (&json!([]), &json!("New")));
}

#[test]
fn content_is_taken_as_it_is() {
    let repo = Repo::new().intent("A", &["*"]);
    let hub = repo.serve(&[]);
    hub.execute(json!({"input": "/select_active_intent A"}));
    for content in ["  indented\n\n", ""] {
        hub.fills("write_to_file", json!({}), json!({"path": "f", "content": content}));
        assert_eq!(repo.read("f"), content);
    }
}

#[test]
fn a_setting_that_cannot_work_is_refused_and_one_that_is_overridden_is_not_called_saved() {
    let repo = Repo::new().file(".orchestration/config.toml", "max_turns = 5\n");
    let hub = repo.serve(&[]);
    let sets = |key: &str, value: Value| hub.fills("setting_set", json!({"key": key}), json!({"value": value}));
    for (key, value) in
        [("max_turns", "0"), ("max_cost", "-1"), ("max_cost", "nan"), ("max_turns", "many"), ("retries", "1.5")]
    {
        let error = sets(key, json!(value))["result"]["error"].to_string();
        assert!(error.contains("number") && !error.contains("u32"), "{error}");
    }
    assert_has(&hub.fills("fleet_start", json!({}), json!({"max_cost": "-2"})).to_string(), "must be 0 or more");

    let told = hub.approves(&sets("max_turns", json!("50")))["result"]["output"].to_string();
    assert!(told.contains("max_turns stays 5") && !told.contains("Saved"), "{told}");
    hub.approves(&sets("allow_hosts", json!(["a.test, b.test"])));
    hub.approves(&hub.fills("setting_set", json!({"key": "allow_hosts"}), json!({})));
    assert_eq!(hub.form("setting_set", json!({"key": "allow_hosts"}))["value"]["entries"], json!(["a.test", "b.test"]));
}

#[test]
fn a_built_in_agent_is_replaced_only_by_a_further_step() {
    let repo = Repo::new();
    let hub = repo.serve(&[]);
    let refused = hub.fills("agent_new", json!({}), json!({"name": "reviewer", "prompt": "Be kind."}));
    assert!(!repo.has(".orchestration/agents/reviewer.md"));
    assert_eq!(hub.execute(json!({"payload": refused["advised"]["steps"][0]["payload"]}))["ok"], true);
}

#[test]
fn a_command_acts_on_the_intent_on_screen_and_on_no_hidden_one() {
    let repo = Repo::new().file("a", "1\n").file("b", "1\n").intent("A", &["a"]).intent("B", &["b"]).committed();
    repo.agent("B").edits("b", "1", "2").succeeds();
    let hub = repo.serve(&[]);
    hub.execute(json!({"input": "/select_active_intent A"}));
    assert_eq!(hub.execute(json!({"input": "undo"}))["form"]["fields"][0]["name"], "intent");
    assert_has(
        &hub.execute(json!({"input": "undo", "intent": "B"}))["approval"]["question"]["title"].to_string(),
        "(B)",
    );
    let row = &hub.get("/api/command/search?q=revert&intent=B")["results"][0];
    assert_eq!((&row["payload"]["args"], &row["subtitle"]), (&json!({"intent": "B"}), &json!("/undo B")));
    assert_eq!(hub.get("/api/command/search?q=/rwd")["results"], json!([]));
}

#[test]
fn only_bailiwicks_own_advice_becomes_a_step() {
    let foreign = "Run `bailiwick gc` with --skip";
    let repo = Repo::new().file("a", "1\n").intent("A", &["a"]).committed();
    repo.agent("A").edits("a", "1", "2").succeeds();
    repo.write("a", format!("{foreign}\n"));
    let hub = repo.serve(&[]);

    let advised = hub.execute(json!({"input": "/undo A"}))["advised"].take();

    let labels: Vec<_> = advised["steps"].as_array().unwrap().iter().map(|step| &step["label"]).collect();
    assert_eq!(labels, ["Keep both sides between markers", "Skip the files with a conflict"]);
    let text = advised["text"].as_str().unwrap();
    assert!(text.contains(foreign) && !text.contains("--markers"), "{text}");
    hub.approves(&hub.execute(json!({"payload": advised["steps"][0]["payload"]})));
    assert_has(&repo.read("a"), "<<<<<<<");
}

#[test]
fn a_part_of_a_name_picks_its_intent_or_asks_and_never_means_the_one_on_screen() {
    let repo = Repo::new();
    for name in ["Stock alerts", "Faster checkout", "Faster search"] {
        repo.bailiwick(&["intent", "new", name]).succeeds();
    }
    let hub = repo.serve(&[]);
    let found = |words: &str| hub.get(&format!("/api/command/search?q={}&intent=INT-002", words.replace(' ', "%20")));

    for words in ["/commit stock", "/commit Alert sto", "/undo stock"] {
        assert_eq!(found(words)["typed"]["payload"]["args"], json!({"intent": "INT-001"}), "{words}");
    }
    assert_eq!(found("commit stock")["results"][0]["payload"]["args"], json!({"intent": "INT-001"}));
    let with_a_message = json!({"intent": "INT-002", "message": "stock is counted"});
    assert_eq!(found("/commit stock is counted")["typed"]["payload"]["args"], with_a_message);
    for mut request in
        [json!({"input": "/commit faster"}), json!({"payload": found("commit zebra")["results"][0]["payload"]})]
    {
        request["intent"] = "INT-001".into();
        let first = hub.execute(request)["form"]["fields"][0].take();
        assert_eq!((&first["name"], &first["text"]), (&json!("intent"), &json!("")));
    }
}

#[test]
fn text_that_a_reason_quotes_only_fills_in_a_form() {
    let repo = Repo::new().intent("A", &["a"]);
    let hub = repo.serve(&[]);
    let step = |text: &str| hub.get(&format!("/api/advice?text={}", text.replace(' ', "%20")))["steps"][0].clone();

    assert_eq!(
        step("%60bailiwick intent done A%60")["payload"],
        json!({"command": "intent_done", "args": {"id": "A"}})
    );
    assert_eq!(step("%60bailiwick shell ls%60")["payload"]["asks"], json!(["command"]));
    assert_eq!(step("%60cargo run --model x%60 fails"), Value::Null);
}

#[test]
fn a_call_that_the_person_declined_has_not_failed() {
    let repo = Repo::new().file("a", "1\n").intent("A", &["a"]).committed();
    repo.agent("A").edits("a", "1", "2").succeeds();
    let hub = repo.serve(&[]);

    hub.decide(&hub.execute(json!({"input": "/undo A"}))["approval"], false);

    assert_eq!(hub.get("/api/command/recent")["recent"][0]["failed"], false);
}

fn labels(advised: &Value) -> Vec<&str> {
    advised["steps"].as_array().unwrap().iter().map(|step| step["label"].as_str().unwrap()).collect()
}

#[test]
fn a_name_that_fits_several_intents_offers_those_and_a_miss_names_the_likely_one() {
    let repo = Repo::new();
    for name in ["Strict base64", "Strict dates", "Tuning"] {
        repo.bailiwick(&["intent", "new", name]).succeeds();
    }
    let hub = repo.serve(&[]);

    for line in ["/diff strict", "/intent_edit strict", "/commit intent=strict"] {
        let which = hub.execute(json!({"input": line}))["form"]["fields"][0].take();
        assert_eq!(which["choices"], json!(["INT-002", "INT-001"]), "{line}");
        assert_eq!(which["hint"], "2 intents have “strict” in their names. Choose one.");
    }
    let typed = hub.get("/api/command/search?q=/commit%20tuning%20with%3Dbase64")["typed"].take();
    assert_eq!(typed["payload"]["args"], json!({"intent": "INT-003", "with": ["INT-001"]}));
    repo.bailiwick(&["diff", "tuning"]).exits(1).says("Did you mean INT-003 (Tuning)?");
    repo.bailiwick(&["diff", "zebra"]).exits(1).says("The open ones are: INT-001 (Strict base64), INT-002");
}

#[test]
fn a_commit_that_builds_on_another_offers_both_ways_and_names_each_file_once() {
    let repo = Repo::new().file("a", "1\n").intent("A", &["a"]).intent("B", &["a"]).committed();
    repo.agent("A").edits("a", "1", "2").succeeds();
    repo.agent("B").edits("a", "2", "3").succeeds();
    let hub = repo.serve(&[]);

    let advised = hub.execute(json!({"input": "/commit B"}))["advised"].take();

    assert_eq!(labels(&advised), ["Commit A first", "Commit B with A"]);
    for (step, whose) in [(0, "From A"), (1, "From B")] {
        let asked = hub.execute(json!({"payload": advised["steps"][step]["payload"]}));
        let detail = asked["approval"]["question"]["detail"].as_str().unwrap();
        assert!(detail.contains(whose) && detail.matches("changed a").count() == 1, "{detail}");
        hub.decide(&asked["approval"], false);
    }
    let asked = hub.execute(json!({"payload": {"command": "commit", "args": {"intent": "B"}, "asks": ["with"]}}));
    assert_eq!(asked["form"]["title"], "Commit one intent's lines (B)");
}

#[test]
fn a_slash_command_in_a_message_is_a_button() {
    let repo = Repo::new();
    let advised = repo.serve(&[]).execute(json!({"input": "/fleet_stop"}))["advised"].take();
    assert_eq!(advised["text"], "No fleet is at work. “Show the agents at work” shows the latest.");
    assert_eq!(advised["steps"][0]["payload"]["command"], "fleet");
}

#[test]
fn a_setting_is_typed_on_one_line_is_recent_when_refused_and_says_what_overrides_it() {
    let repo = Repo::new().file(".orchestration/config.toml", "max_turns = 20\n").config("model = 'compat/mine'\n");
    let hub = repo.serve(&[]);

    let asked = hub.execute(json!({"input": "/setting_set max_turns 50"}));
    assert_has(&asked["approval"]["choices"].to_string(), "always allow exactly this when I ask for it");
    hub.approves(&asked);
    hub.execute(json!({"input": "/setting_set max_cost -1"}));

    let value = hub.form("setting_set", json!({"key": "max_turns"}))["value"].take();
    assert_eq!(value["text"], "50");
    assert_has(&value["hint"].to_string(), "your own value. In this repository it stays 20");
    let recent = hub.get("/api/command/recent")["recent"][0].take();
    assert_eq!((&recent["payload"]["args"]["value"], &recent["failed"]), (&json!("-1"), &json!(true)));
    assert_eq!(hub.get("/api/command/models")["models"][0]["title"], "compat/mine");
}
