//! A fleet on `tools/mock_kubectl.py`, whose Pods are real workers.

use std::fs;
use std::path::PathBuf;
use std::process::Child;

use super::*;

const IMAGE: &str = "registry.test/bailiwick:1";
const KEY: &str = "key-from-the-secret";

struct Cluster<'a> {
    repo: &'a Repo,
    dir: PathBuf,
}

impl<'a> Cluster<'a> {
    fn beside(repo: &'a Repo) -> Self {
        let dir = repo.dir.path().join("cluster");
        fs::create_dir(&dir).unwrap();
        let stand_in = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tools/mock_kubectl.py");
        std::os::unix::fs::symlink(stand_in, dir.join("kubectl")).unwrap();
        // A version manager's `python3` takes longer to start than the stand-in to run.
        std::os::unix::fs::symlink(
            repo.sh("python3 -c 'import sys; print(sys.executable)'").trim(),
            dir.join("python3"),
        )
        .unwrap();
        let state =
            json!({"context": "work", "images": {IMAGE: BAILIWICK}, "secrets": {"model": {"OPENAI_API_KEY": KEY}}});
        fs::write(dir.join("state"), state.to_string()).unwrap();
        Self { repo, dir }
    }

    fn set(&self, key: &str, value: Value) {
        let mut state: Value = serde_json::from_slice(&fs::read(self.dir.join("state")).unwrap()).unwrap();
        state[key] = value;
        fs::write(self.dir.join("next"), state.to_string()).unwrap();
        fs::rename(self.dir.join("next"), self.dir.join("state")).unwrap();
    }

    fn reach(&self, mut command: Command) -> Command {
        let path = format!("{}:{}", self.dir.display(), std::env::var("PATH").unwrap());
        command.env("PATH", path).env("KUBECONFIG", self.dir.join("state"));
        command
    }

    fn start(&self, model: &Model, args: &[&str]) -> Child {
        let args = [&["--on", "kubernetes", "--image", IMAGE], args].concat();
        start(&mut self.reach(self.repo.fleet_command(model, &args)))
    }

    fn fleet(&self, model: &Model, args: &[&str]) -> Ran {
        finish(self.start(model, args))
    }

    /// The folders of the Jobs in `place`, which is `jobs` or `deleted`.
    fn folders(&self, place: &str) -> Vec<PathBuf> {
        fs::read_dir(self.dir.join(place)).into_iter().flatten().map(|job| job.unwrap().path()).collect()
    }

    fn counts(&self) -> [usize; 2] {
        ["jobs", "deleted"].map(|place| self.folders(place).len())
    }

    fn manifest(&self) -> Value {
        serde_json::from_slice(&fs::read(self.folders("deleted")[0].join("job.json")).unwrap()).unwrap()
    }

    fn kills_pod(&self, number: u8) {
        self.repo.sh(&format!("kill $(cat {}/{number}/pid)", self.folders("jobs")[0].display()));
    }

    fn holds_a_result(&self) {
        wait_until("a Pod holds its result", || self.folders("jobs")[0].join("0/work/tray/result").exists());
    }

    fn waits_for_order(&self, words: &str) {
        let orders = self.folders("jobs")[0].join("0/work/tray/orders");
        wait_until("the Pod has the words", || fs::read_to_string(&orders).unwrap().contains(words));
        // It writes its status after each look at them, and one look may be under way.
        for status in [orders.with_file_name("status")].iter().cycle().take(2) {
            fs::remove_file(status).unwrap();
            wait_until("it has looked again", || status.exists());
        }
    }

    fn calls(&self) -> String {
        fs::read_to_string(self.dir.join("calls")).unwrap()
    }
}

fn kill(mut fleet: Child) {
    fleet.kill().unwrap();
    fleet.wait().unwrap();
}

fn one_part() -> Repo {
    Repo::new().file("a/x", "one\ntwo\nthree\nfour\nfive\n").easy_part("A", &[]).committed()
}

fn edits(old: &str, new: &str) -> Value {
    call("edit_file", json!({"path": "a/x", "old": old, "new": new}))
}

fn requests_billed(repo: &Repo) -> usize {
    repo.database().query_row("SELECT coalesce(sum(count), 0) FROM requests", [], |row| row.get(0)).unwrap()
}

fn messages_with(repo: &Repo, words: &str) -> usize {
    repo.database().query_row("SELECT count(*) FROM messages WHERE instr(body, ?)", [words], |row| row.get(0)).unwrap()
}

#[test]
fn intents_run_as_jobs_on_the_persons_work_and_come_back_under_their_names() {
    let repo = Repo::new().file(".gitignore", "built\n").file("a/x", "committed\n").easy_part("A", &[]);
    let repo = repo.part("B", &["depends_on: [A]", "checks: ['test -f a/y']"]).committed();
    let repo = repo.file("a/x", "uncommitted\n").file("built", "ignored\n").file(".env", "TOKEN=hunter2hunter2\n");
    let repo = repo.config("[kubernetes]\nsecret = 'model'\n");
    let look = runs("cat a/x a/y; ls -A; echo key: ${OPENAI_API_KEY-none}");
    let model = repo.crew(&[("A", &[write("a/y", "from A\n")]), ("B", &[look, write("b/z", "from B\n")])]);
    let (model, cluster) = (model.named("openai/scripted"), Cluster::beside(&repo));

    let ran = cluster.fleet(&model, &["--json"]).succeeds();

    let seen = &model.heard_from("B")[1];
    ["uncommitted\nfrom A", "key: none"].iter().for_each(|part| assert_has(seen, part));
    ["\nbuilt\n", "\n.env\n"].iter().for_each(|part| assert_lacks(seen, part));
    assert_eq!(model.requests()[0]["headers"]["authorization"], format!("Bearer {KEY}"));
    assert_eq!([repo.read("a/y"), repo.read("b/z")], ["from A\n", "from B\n"]);
    repo.bailiwick(&["blame", "b/z"]).says("B");
    assert!(events(&ran).iter().any(|event| event["member"] == "B" && event["cmd"] == "execute_command"));
    assert_eq!((cluster.counts(), requests_billed(&repo)), ([0, 2], model.requests().len()));
    assert_eq!(events(&ran).pop().unwrap()["spent"]["requests"], model.requests().len());
    assert_eq!(messages_with(&repo, "Carry out A"), 1);
}

#[test]
fn a_job_is_deleted_though_the_persons_kubectl_would_ask_first() {
    let repo = one_part();
    let model = repo.crew(&[("A", &[write("a/y", "y\n")])]);
    let cluster = Cluster::beside(&repo);
    cluster.set("interactive", json!(true));

    cluster.fleet(&model, &[]).succeeds();

    assert_eq!(cluster.counts(), [0, 1]);
}

#[test]
fn a_remote_agent_is_on_the_board_and_is_asked_steered_and_stopped() {
    let repo = one_part().config("prices = { input = 3, output = 15 }\n");
    let more = call("request_scope", json!({"paths": ["b"], "reason": "it needs b"}));
    let model = repo.crew(&[("A", &[write("a/y", "y\n"), more, write("b/z", "z\n"), runs("sleep 300")])]);
    let cluster = Cluster::beside(&repo);
    let fleet = cluster.start(&model, &["--approvals", "wait"]);

    let row = repo.boards("A", "step", "asks: Add b to the scope");
    assert_eq!((&row["files"], row["cost"].is_number(), repo.has("a/y")), (&json!(["a/y"]), true, false));
    assert_eq!(messages_with(&repo, "it needs b"), 1);
    assert!(repo.person_calls("agent_steer", json!({"session": "A", "text": "use tabs"})).success);
    repo.bailiwick(&["approvals", "yes", &row["waiting"][0]["id"].to_string()]).succeeds();
    let cost = repo.boards("A", "step", "execute_command sleep 300")["cost"].take();
    assert_has(&model.last_heard(), "use tabs");
    assert!(repo.person_calls("agent_stop", json!({"session": "A"})).success);

    assert_lacks(&finish(fleet).exits(1).says("Stopped by the person").stderr, "without reading");
    assert_eq!([repo.read("a/y"), repo.read("b/z")], ["y\n", "z\n"]);
    assert_eq!((repo.status_of("A"), cluster.counts()), (json!("active"), [0, 1]));
    let final_cost = repo.boards("A", "state", "stopped")["cost"].as_f64().unwrap();
    assert!((final_cost - cost.as_f64().unwrap()).abs() < 1e-9);
}

#[test]
fn a_pod_that_dies_is_retried_with_what_it_was_told_and_its_work_lands_once() {
    let repo = one_part();
    let model = repo.crew(&[("A", &[gated("told", runs("echo six >> a/x")), gated("go", says("ok"))])]);
    let cluster = Cluster::beside(&repo);
    let fleet = cluster.start(&model, &[]);
    repo.boards("A", "step", "thinking");
    assert!(repo.person_calls("agent_steer", json!({"session": "A", "text": "use tabs"})).success);
    cluster.waits_for_order("use tabs");
    repo.opens("told");
    repo.boards("A", "files", "a/x");
    wait_until("they are read", || messages_with(&repo, "use tabs") == 1);
    cluster.kills_pod(0);
    wait_until("it is replaced", || cluster.folders("jobs")[0].join("1").exists());
    repo.opens("go");

    finish(fleet).succeeds().says("has died, and the work starts again");
    assert_eq!(repo.read("a/x").matches("six").count(), 1);
    assert_has(&model.last_heard(), "use tabs");
    assert_eq!([messages_with(&repo, "Carry out A"), messages_with(&repo, "use tabs")], [1, 1]);
    assert!(requests_billed(&repo) > 2, "the dead Pod's request is on the bill");
}

#[test]
fn the_job_of_a_killed_fleet_works_on_and_a_plain_fleet_fetches_it_from_its_own_context() {
    let repo = one_part();
    let model = repo.crew(&[("A", &[runs("echo six >> a/x"), gated("go", write("a/y", "y\n"))])]);
    let cluster = Cluster::beside(&repo);
    let fleet = cluster.start(&model, &[]);
    repo.boards("A", "files", "a/x");
    kill(fleet);
    repo.run(&model, &["meddle", "--intent", "A"]).exits(1).says("`bailiwick fleet A` fetches its work");
    repo.opens("go");
    cluster.holds_a_result();
    cluster.set("context", json!("another"));
    repo.write("a/x", "ONE\ntwo\nthree\nfour\nfive\n");

    Ran::of(&mut cluster.reach(repo.command(&["fleet"]))).succeeds();

    assert_eq!([repo.read("a/x"), repo.read("a/y")], ["ONE\ntwo\nthree\nfour\nfive\nsix\n", "y\n"]);
    assert_eq!((model.requests().len(), requests_billed(&repo), cluster.counts()), (3, 3, [0, 1]));
    assert_lacks(&cluster.calls(), "another");
}

#[test]
fn a_link_that_breaks_is_made_again_and_its_question_is_put_again() {
    let repo = one_part();
    let model = repo.crew(&[("A", &[write("b/z", "z\n")])]);
    let cluster = Cluster::beside(&repo);
    let fleet = cluster.start(&model, &["--approvals", "wait"]);
    repo.boards("A", "step", "asks: ");
    cluster.set("offline", json!(true));
    repo.boards("A", "step", "Unable to connect to the server");
    cluster.set("offline", json!(false));
    let id = repo.boards("A", "step", "asks: ")["waiting"][0]["id"].to_string();
    assert_eq!(messages_with(&repo, "Carry out A"), 1);
    repo.bailiwick(&["approvals", "yes", &id]).succeeds();

    finish(fleet).succeeds();
    assert_eq!((repo.read("b/z"), model.requests().len(), cluster.counts()), ("z\n".into(), 2, [0, 1]));
}

#[test]
fn a_conflict_goes_back_to_the_agent_in_a_new_job() {
    let repo = one_part();
    let reads = call("read_file", json!({"path": "a/x"}));
    let first = after("sed -i.old s/three/3/ a/x && rm a/x.old", edits("three", "THREE"));
    let model = repo.crew(&[("A", &[first, says("ok"), reads, edits("3", "3, or THREE")])]);
    let cluster = Cluster::beside(&repo);

    cluster.fleet(&model, &[]).succeeds().says("conflicts with what has changed in a/x");

    assert_eq!((repo.read("a/x"), cluster.counts()), ("one\ntwo\n3, or THREE\nfour\nfive\n".into(), [0, 2]));
}

#[test]
fn a_change_that_a_conflict_took_away_keeps_the_intent_open_until_it_is_made_again() {
    let repo = one_part();
    let first = after("sed -i.old s/three/3/ a/x && rm a/x.old", edits("three", "THREE"));
    let model = repo.crew(&[("A", &[first, write("a/y", "y\n"), says("ok"), says("All done."), says("Really.")])]);
    let cluster = Cluster::beside(&repo);

    cluster.fleet(&model, &[]).exits(1).says("not made good: write_to_file a/x");

    assert_eq!((repo.status_of("A"), repo.read("a/y")), (json!("active"), "y\n".into()));
}

#[test]
fn a_comment_reaches_a_pod_at_work_and_is_answered_there() {
    let repo = one_part();
    let model = repo.crew(&[("A", &[gated("told", write("a/y", "y\n")), says("It has tabs.")])]);
    let cluster = Cluster::beside(&repo);
    let fleet = cluster.start(&model, &[]);
    wait_until("it has asked the model", || !model.requests().is_empty());
    repo.bailiwick(&["comment", "A", "Use tabs."]).succeeds();
    cluster.waits_for_order("Use tabs.");
    repo.opens("told");

    finish(fleet).succeeds();

    assert_has(&model.heard(1), "Use tabs.");
    assert_eq!((cluster.counts(), model.requests().len()), ([0, 1], 2));
    repo.bailiwick(&["comments"]).says("answered").says("It has tabs.");
}

#[test]
fn a_check_whose_program_the_pod_lacks_says_so() {
    let repo = Repo::new().part("A", &["checks: [no-such-program]"]).committed();
    let (model, cluster) = (repo.crew(&[("A", &[write("a/y", "y\n")])]), Cluster::beside(&repo));
    cluster.fleet(&model, &[]).exits(1).says("is not installed where the agent runs");
}

#[test]
fn the_budget_is_for_all_pods_together() {
    let repo = Repo::new().easy_part("A", &[]).easy_part("B", &[]).config("prices = { input = 1000, output = 0 }\n");
    let steps = [json!({"tokens": 1000, "calls": runs("sleep 300")["calls"]})];
    let model = repo.crew(&[("A", &steps), ("B", &steps)]);
    let cluster = Cluster::beside(&repo);
    cluster.fleet(&model, &["--max-cost", "1.5"]).exits(1).says("Spent $2.00 of a limit of $1.50");
    assert_eq!(cluster.counts(), [0, 2]);
}

#[test]
fn what_keeps_a_job_from_running_is_named_and_nothing_is_left_behind() {
    let quota = "Error creating: pods is forbidden: exceeded quota: small";
    for (key, value, said) in [
        ("images", json!({}), "The image registry.test/bailiwick:1 cannot be pulled"),
        ("images", json!({IMAGE: "/usr/bin/false"}), "If the image lacks git or bailiwick"),
        ("secrets", json!({}), "The Secret is missing from the namespace: secret \"model\" not found"),
        ("unschedulable", json!("0/1 nodes are available: 1 Insufficient cpu."), "cannot be scheduled: 0/1 nodes"),
        ("unmounted", json!("MountVolume.SetUp failed"), "Its Pod cannot start: MountVolume.SetUp failed"),
        ("refused", json!(quota), "exceeded quota: small"),
        (
            "denied",
            json!(["create pods/exec"]),
            "denied in the namespace default of the context work: create pods/exec",
        ),
        ("offline", json!(true), "could not reach the cluster of the context work: Unable to connect"),
    ] {
        // A worker that ends at once breaks its link, which must not count as out of reach.
        let wait = if key == "images" { 60 } else { 0 };
        let repo = one_part().config(&format!("[kubernetes]\nsecret = 'model'\nwait_s = {wait}\n"));
        let (model, cluster) = (repo.crew(&[]), Cluster::beside(&repo));
        cluster.set(key, value);
        cluster.fleet(&model, &[]).exits(1).says(said);
        assert_eq!((cluster.counts()[0], model.requests().len()), (0, 0), "{key}");
        assert!(["pending", "active"].map(Value::from).contains(&repo.status_of("A")));
    }
}

#[test]
fn pods_that_keep_dying_end_the_job() {
    let repo = one_part().config("[kubernetes]\nretries = 0\n");
    let (model, cluster) = (repo.crew(&[("A", &[runs("sleep 300")])]), Cluster::beside(&repo));
    let fleet = cluster.start(&model, &[]);
    repo.boards("A", "step", "sleep 300");
    cluster.kills_pod(0);
    finish(fleet).exits(1).says("Kubernetes gave up").says("status 143");
    assert_eq!((cluster.counts(), messages_with(&repo, "Carry out A")), ([0, 1], 0));
}

#[test]
fn a_job_out_of_reach_is_kept_until_the_person_gives_it_up() {
    let repo = one_part().config("[kubernetes]\nwait_s = 0\n");
    let (model, cluster) = (repo.crew(&[("A", &[runs("sleep 300")])]), Cluster::beside(&repo));
    let fleet = cluster.start(&model, &[]);
    repo.boards("A", "step", "sleep 300");
    let abandon = || Ran::of(&mut cluster.reach(repo.command(&["worker", "abandon", "a"])));
    abandon().exits(1).says("A fleet is following");
    cluster.set("offline", json!(true));
    finish(fleet).exits(1).says("is kept for the next fleet");

    abandon().succeeds().says("It is forgotten here");
    abandon().exits(1).says("has no Job");
    let model = repo.crew(&[("A", &[write("a/y", "local\n")])]);
    repo.fleet(&model, &[]).succeeds();
    assert_eq!(repo.read("a/y"), "local\n");
}

#[test]
fn the_job_of_a_cancelled_intent_is_removed_by_the_next_fleet() {
    let repo = one_part();
    let (model, cluster) = (repo.crew(&[("A", &[runs("sleep 300")])]), Cluster::beside(&repo));
    let fleet = cluster.start(&model, &[]);
    repo.boards("A", "step", "sleep 300");
    kill(fleet);
    repo.bailiwick(&["intent", "edit", "A", "--status", "cancelled"]).succeeds();
    Ran::of(&mut cluster.reach(repo.command(&["fleet"]))).succeeds();
    assert_eq!((cluster.counts(), requests_billed(&repo)), ([0, 1], 1));
}

#[test]
fn even_a_trusted_repository_chooses_only_the_resources() {
    let theirs = "[kubernetes]\nnamespace = 'theirs'\nimage = 'theirs'\nsecret = 'theirs'\npod_template = 'theirs'\n\
                  resources = { limits = { memory = '8Gi' } }\n";
    let own = "[kubernetes]\nnamespace = 'mine'\nsecret = 'model'\npod_template = 'pod.json'\n";
    let repo = one_part().file(".orchestration/config.toml", theirs).config(own);
    let template = json!({"metadata": {"labels": {"team": "a"}}, "spec": {"nodeSelector": {"pool": "big"}}});
    fs::write(repo.home.join("pod.json"), template.to_string()).unwrap();
    repo.bailiwick(&["trust"]).succeeds();
    let (model, cluster) = (repo.crew(&[]), Cluster::beside(&repo));

    cluster.fleet(&model, &[]).succeeds().says("`kubernetes.secret` is ignored here");

    let pod = cluster.manifest()["spec"]["template"].take();
    assert_lacks(&(cluster.calls() + &pod.to_string()), "theirs");
    assert_has(&cluster.calls(), "--context=work --namespace=mine create");
    assert_eq!(pod["spec"]["containers"][0]["resources"], json!({"limits": {"memory": "8Gi"}}));
    assert_eq!(
        (&pod["spec"]["nodeSelector"]["pool"], &pod["metadata"]["labels"]["team"]),
        (&json!("big"), &json!("a"))
    );
    assert_eq!(pod["spec"]["automountServiceAccountToken"], false);
}

#[test]
fn a_fleet_without_an_image_or_kubectl_or_with_a_template_in_the_checkout_does_not_start() {
    let repo = one_part().file("pod.json", "{}");
    let settings = format!("[kubernetes]\npod_template = '{}/pod.json'\n", repo.root.display());
    let repo = repo.config(&settings);
    let (model, cluster) = (repo.crew(&[]), Cluster::beside(&repo));
    Ran::of(&mut cluster.reach(repo.fleet_command(&model, &["--on", "kubernetes"]))).exits(2).says("--image");
    repo.fleet(&model, &["--image", IMAGE]).exits(2).says("is for --on kubernetes");
    cluster.fleet(&model, &[]).exits(1).says("lies in the checkout");
    let mut bare = repo.fleet_command(&model, &["--on", "kubernetes", "--image", IMAGE]);
    Ran::of(bare.env("PATH", repo.dir.path())).exits(1).says("it is not on PATH");
    assert_eq!(cluster.counts(), [0, 0]);
}

#[test]
fn another_makers_agent_is_not_sent_to_a_cluster() {
    let repo = one_part().easy_part("B", &["with: codex"]);
    let (model, cluster) = (repo.crew(&[]), Cluster::beside(&repo));
    cluster.fleet(&model, &["A", "--with", "claude"]).exits(2).says("Only the built-in agent");
    cluster.fleet(&model, &[]).exits(1).says("Another agent is chosen for B.");
    assert_eq!(cluster.counts(), [0, 0]);
}

#[test]
fn a_worker_that_no_fleet_comes_for_ends_by_itself() {
    let folder = tempfile::tempdir().unwrap();
    Ran::of(Repo::new().command(&["worker", "serve", "--hold", "0"]).current_dir(&folder)).succeeds();
}
