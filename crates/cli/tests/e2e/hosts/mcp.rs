use std::io::{BufRead, BufReader, Lines};
use std::process::{Child, ChildStdout};

use serde_json::{Value, json};

use super::*;

/// A program that answers each line of JSON with another.
struct Client {
    child: Child,
    answers: Lines<BufReader<ChildStdout>>,
}

impl Client {
    fn start(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { answers: BufReader::new(child.stdout.take().unwrap()).lines(), child }
    }

    /// The official client, and what the server offered it.
    fn official(repo: &Repo, version: &str, flags: &[&str]) -> (Self, Value) {
        let script = interop_tools().join("mcp-client.js");
        let mut client = Self::start(repo.program("node").arg(script).args([version, BAILIWICK, "mcp"]).args(flags));
        let offer = client.hear();
        (client, offer)
    }

    fn say(&mut self, message: impl std::fmt::Display) -> &mut Self {
        writeln!(self.child.stdin.as_ref().unwrap(), "{message}").unwrap();
        self
    }

    fn hear(&mut self) -> Value {
        serde_json::from_str(&self.answers.next().unwrap().unwrap()).unwrap()
    }

    /// The result as text.
    fn call(&mut self, name: &str, arguments: Value) -> String {
        self.say(json!({"name": name, "arguments": arguments})).hear().to_string()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        let _ = self.child.wait();
    }
}

#[test]
fn both_official_clients_work_under_an_intent() {
    for version in ["v1", "v2"] {
        let repo = repo();
        image::RgbImage::new(2, 2).save(repo.root.join("src/p.png")).unwrap();
        let (mut client, offer) = Client::official(&repo, version, &[]);
        assert_eq!(offer["protocol"] == "2026-07-28", version == "v2");
        assert_has(offer["instructions"].as_str().unwrap(), "- A: ");
        let names: Vec<_> =
            offer["tools"].as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap()).collect();
        assert!(names.contains(&"blame") && !names.contains(&"approval_answer"), "{names:?}");

        let edit = json!({"path": "src/a.txt", "old": "one", "new": "1"});
        assert_has(&client.call("edit_file", edit.clone()), "no_intent");
        assert_has(&client.call("select_active_intent", json!({"intent_id": "A"})), "<intent_context>");
        assert_lacks(&client.call("edit_file", edit), "\"isError\":true");
        let refused = client.call("write_to_file", json!({"path": "docs/new", "content": ""}));
        assert!(refused.contains("scope_violation") && refused.contains("\"isError\":true"), "{refused}");
        assert_has(&client.call("read_file", json!({"path": "src/p.png"})), "\"type\":\"image\"");
        assert_has(&client.call("read_file", json!({"path": 1, "limit": "x"})), "Wrong arguments");
        let unknown = client.call("no_such", json!({}));
        assert!(unknown.starts_with("{\"failed\"") && unknown.contains("no tool"), "{unknown}");
        repo.agent("B").runs("false").fails("tool_error");
        assert_has(&client.call("list_files", json!({})), "execute_command → FAILED");
        assert_eq!(blame(&repo, "src/a.txt"), "A--");
    }
}

#[test]
fn only_the_person_can_approve() {
    let repo = repo();
    let more = json!({"paths": ["docs/**"], "reason": "links"});
    let (mut alone, _) = Client::official(&repo, "v2", &["--intent", "A"]);
    assert_has(&alone.call("request_scope", more.clone()), "Nobody is there to approve");

    let (mut waiting, _) = Client::official(&repo, "v1", &["--intent", "A", "--wait"]);
    waiting.say(json!({"name": "request_scope", "arguments": more}));
    wait_until("it asks", || repo.bailiwick(&["approvals"]).stdout.contains("docs/**"));
    assert_has(&alone.call("approval_answer", json!({"id": 2, "verdict": "once"})), "for the person alone");
    repo.bailiwick(&["approvals", "yes", "2"]).succeeds();
    assert_has(&waiting.hear().to_string(), "A now owns src/**, docs/**");
}

#[test]
fn a_cancelled_command_and_a_closed_clients_jobs_are_ended() {
    let repo = repo();
    let (mut client, _) = Client::official(&repo, "v1", &[]);
    let sleeper = |name| format!("echo $$ > ../pid; mv ../pid ../{name}; exec sleep 300");
    let call = json!({"name": "execute_command", "arguments": {"command": sleeper("call")}, "cancelWhen": "../call"});
    assert!(client.say(call).hear()["failed"].is_string());
    assert_has(&client.call("execute_command", json!({"command": sleeper("job"), "background": true})), "Started");
    assert!(!is_alive(&repo.read("../call")));
    wait_until("the job runs", || repo.has("../job"));
    drop(client);
    wait_until("the job is gone", || !is_alive(&repo.read("../job")));
}

/// The test is the parent of both the server and the hooks, as an agent is.
#[cfg(target_os = "linux")]
#[test]
fn an_intent_selected_through_the_server_holds_for_the_hooks() {
    use super::hooks::Hooked;
    let repo = repo();
    let mut server = Client::start(&mut repo.command(&["mcp"]));
    let hello =
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}});
    server.say(json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello})).hear();
    server.say(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
    let mut select = |id: &str| {
        let params = json!({"name": "select_active_intent", "arguments": {"intent_id": id}});
        let answer = server.say(json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params})).hear();
        assert_has(&answer.to_string(), "<intent_context>");
    };
    let [claude, codex, cursor] = ["claude", "codex", "cursor"].map(|agent| Hooked { repo: &repo, agent, intent: "" });
    let edits_docs = |agent: &Hooked| {
        let (tool, input) = agent.edit("docs/d.md", "docs", "x");
        agent.before(tool, &input)
    };
    select("A");
    edits_docs(&claude).exits(2).says("outside A");

    // A second conversation in the same process starts with nothing, and the server follows it.
    edits_docs(&codex).exits(2).says("no_intent");
    select("A");
    edits_docs(&codex).exits(2).says("outside A");

    // An announced call goes to its own session, whichever spoke last.
    cursor.before("MCP:select_active_intent", &json!({"intent_id": "B"})).succeeds();
    edits_docs(&claude).exits(2).says("outside A");
    select("B");
    edits_docs(&cursor).succeeds();
}

#[cfg(target_os = "linux")]
also_fenced!(an_intent_selected_through_the_server_holds_for_the_hooks,);
