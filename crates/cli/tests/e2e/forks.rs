//! Forking a conversation, and exporting it.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

fn repo() -> Repo {
    Repo::new().file("a", "old\n").intent("A", &["a"]).committed()
}

fn fork(repo: &Repo, args: &[&str]) -> String {
    repo.bailiwick(&[&["fork"], args].concat()).succeeds().stdout.trim().to_owned()
}

fn latest(repo: &Repo) -> String {
    repo.bailiwick(&["sessions", "--json"]).json()[0]["id"].as_str().unwrap().to_owned()
}

fn with_keys(mut run: Command) -> Ran {
    Ran::of(run.env("ANTHROPIC_API_KEY", "key").env("OPENAI_API_KEY", "key"))
}

fn reads() -> Value {
    let mut step = call("read_file", json!({"path": "a"}));
    step["thought"] = "First a look.".into();
    step
}

#[test]
fn a_fork_sends_what_its_original_would_and_leaves_it_alone() {
    for id in ["anthropic/scripted", "openai/scripted"] {
        let repo = repo();
        let model = repo.model(&[reads(), says("It says old.")]).named(id);
        with_keys(repo.run_command(&model, &["what is in a?", "--max-cost", "9"])).succeeds();
        let (original, copy) = (latest(&repo), fork(&repo, &[]));
        let again = fork(&repo, &[&copy]);

        for session in [&again, &original] {
            with_keys(repo.run_command(&model, &["and why?", "--resume", session]))
                .succeeds()
                .says("cost limit of $9.00");
        }

        let requests = model.requests();
        assert_eq!(requests[2]["body"], requests[3]["body"]);
        assert_has(&model.heard(2), "First a look.");
        assert_lacks(&repo.bailiwick(&["export", &copy]).succeeds().stdout, "and why?");
        repo.bailiwick(&["sessions"]).says("  what is in a? (fork)\n");
    }
}

#[test]
fn a_fork_has_seen_what_its_original_had_unless_it_lacks_turns() {
    let writes = call("write_to_file", json!({"path": "a", "content": "new\n"}));
    for (args, meanwhile, after) in
        [(&[][..], "old\n", "new\n"), (&[], "mine\n", "mine\n"), (&["--before", "2"], "old\n", "old\n")]
    {
        let repo = repo();
        let model = repo.model_with(&[says("Nothing."), reads(), says("Old."), writes.clone()], &["--in-order"]);
        repo.run(&model, &["what is new?", "--intent", "A"]).succeeds();
        repo.run(&model, &["what is in a?", "--resume"]).succeeds();
        repo.write("a", meanwhile);

        repo.run(&model, &["replace it", "--resume", &fork(&repo, args)]);

        assert_eq!(repo.read("a"), after, "{args:?}");
        assert_eq!(model.last_heard().contains("what is in a?"), args.is_empty());
    }
}

#[test]
fn rewinding_a_fork_undoes_the_turns_that_it_began_with_and_no_later_ones_of_the_original() {
    let repo = Repo::new().intent("A", &["*.txt"]).committed();
    let writes = |session: Option<&str>, name: &str| {
        let write = call("write_to_file", json!({"path": format!("{name}.txt"), "content": "new"}));
        let model = repo.model_with(&[write, says("Written.")], &["--in-order"]);
        repo.bailiwick(&["intent", "edit", "A", "--status", "active"]).succeeds();
        let flags = session.map_or(["--intent", "A"], |session| ["--resume", session]);
        repo.run(&model, &[&[name], &flags[..]].concat()).succeeds();
    };
    writes(None, "first");
    let original = latest(&repo);
    writes(Some(&original), "second");
    let copy = fork(&repo, &[&original]);
    writes(Some(&copy), "third");
    let grandchild = fork(&repo, &[&copy]);
    writes(Some(&original), "original");
    writes(Some(&copy), "copy");
    writes(Some(&grandchild), "own");

    let rewound = repo.bailiwick(&["rewind", &grandchild, "2", "--undo", "--yes"]).succeeds();

    assert_eq!(repo.sh("echo *.txt"), "copy.txt first.txt original.txt\n");
    let rewound = rewound.says(&format!("includes work of session {original}"));
    repo.bailiwick(&["rewind", &original]).says("second");
    assert_eq!(rewound.stdout.matches("bailiwick redo").count(), 1);
    for redo in rewound.stdout.split('`').filter_map(|quoted| quoted.strip_prefix("bailiwick ")) {
        if redo.starts_with("redo") {
            repo.bailiwick(&Vec::from_iter(redo.split(' ').chain(["--yes"]))).succeeds();
        }
    }
    assert_eq!(repo.sh("echo *.txt"), "copy.txt first.txt original.txt own.txt second.txt third.txt\n");
    assert_lacks(&repo.bailiwick(&["rewind", &original, "1", "--undo", "--yes"]).succeeds().stdout, "fork");
    assert_eq!(repo.sh("echo *.txt"), "copy.txt own.txt third.txt\n");
}

#[test]
fn a_fork_keeps_its_personas_limits() {
    let repo = repo();
    let model = repo.model(&[says("Fine."), call("edit_file", json!({"path": "a", "old": "old", "new": "new"}))]);
    repo.run(&model, &["review", "--agent", "reviewer", "--intent", "A"]).succeeds();

    repo.run(&model, &["fix it", "--resume", &fork(&repo, &[])]).says("reviewer does not have edit_file");

    assert_eq!(repo.read("a"), "old\n");
}

#[test]
fn what_is_not_there_cannot_be_forked_or_exported() {
    let repo = repo();
    for command in ["fork", "export"] {
        repo.bailiwick(&[command]).exits(1).says("no conversation here yet");
        repo.bailiwick(&[command, "nope"]).exits(1).says("no conversation \"nope\"");
    }
    repo.run(&repo.model(&[]), &["hello"]).succeeds();
    for turn in ["1", "7"] {
        repo.bailiwick(&["fork", "--before", turn]).exits(1).says("lists its turns");
    }
    assert_eq!(repo.bailiwick(&["sessions"]).stdout.lines().count(), 1);
}

#[test]
fn an_export_has_the_words_and_the_calls_and_no_secret() {
    let secret = r#"hunter2"hunter2xyz"#;
    let repo = repo().file(".env", format!("DB_PASSWORD='{secret}'\n"));
    let echoes = call("execute_command", json!({"command": format!("echo '<b>' '{secret}'; exit 3")}));
    let model = repo.model(&[reads(), echoes, says(&format!("It is **{secret}**.\n```sh\ncut"))]);
    repo.run(&model, &[&format!("{} {secret}\n# no heading ```", "long ".repeat(17))]).succeeds();

    let page = repo.bailiwick(&["export"]).succeeds().stdout;

    assert_lacks(&page, "hunter2");
    assert_lacks(&page, "First a look.");
    for part in [
        "[redacted]\n# no heading ```\n````\n\n## Agent\n\n<details><summary>read_file a</summary>",
        "<summary>execute_command echo '&lt;b>' '[redacted]'; exit 3 (failed)</summary>",
        "It is **[redacted]**.\n```sh\ncut\n```\n",
    ] {
        assert_has(&page, part);
    }
}

#[test]
fn a_forgotten_turn_takes_its_refusal_along() {
    let repo = repo();
    let writes = |path| [call("write_to_file", json!({"path": path, "content": "new\n"})), says("Done."), says("Yes.")];
    let goes_on = |session: &str| {
        repo.write("a", "old\n");
        let [write, done, _] = writes("a");
        repo.run(&repo.model_with(&[reads(), write, done], &["--in-order"]), &["change a", "--resume", session])
    };
    repo.run(&repo.model(&[says("Hello.")]), &["what is this?", "--intent", "A"]).succeeds();
    let session = latest(&repo);
    repo.run(&repo.model_with(&writes("b"), &["--in-order"]), &["change b", "--resume"]).exits(1);
    goes_on(&fork(&repo, &[&session])).exits(1).says("not made good");

    goes_on(&fork(&repo, &[&session, "--before", "2"])).succeeds();
    repo.bailiwick(&["intent", "edit", "A", "--status", "active"]).succeeds();
    repo.bailiwick(&["rewind", &session, "2", "--yes"]).succeeds();
    goes_on(&session).succeeds();
}

#[test]
fn after_a_rewind_only_what_others_changed_is_someone_elses() {
    for (is_fork, turn, by_hand) in [(true, "2", false), (true, "3", false), (false, "2", false), (false, "2", true)] {
        let repo = repo();
        let appends = |word: &str, flags: &[&str]| {
            let step = call("execute_command", json!({"command": format!("echo {word} >> a")}));
            let model = repo.model_with(&[step, says("Done.")], &["--in-order"]);
            repo.bailiwick(&["intent", "edit", "A", "--status", "active"]).succeeds();
            repo.run(&model, &[&[word], flags].concat()).succeeds();
            model.heard(1).rsplit_once(word).unwrap().1.to_owned()
        };
        appends("first", &["--intent", "A"]);
        if by_hand {
            repo.sh("echo mine >> a");
        }
        appends("second", &["--resume"]);
        let session = if is_fork { fork(&repo, &[]) } else { latest(&repo) };
        appends("third", &["--resume", &session]);

        repo.bailiwick(&["rewind", &session, turn, "--undo", "--yes"]).succeeds();

        let told = appends("fourth", &["--resume", &session]);
        assert_eq!(told.contains("someone else's"), by_hand, "{is_fork} {turn}: {told}");
    }
}
