//! Agents' servers do not fight over ports.

use std::collections::HashSet;
use std::net::TcpListener;

#[cfg(target_os = "linux")]
use serde_json::json;

use crate::support::*;

fn port(repo: &Repo, intent: &str) -> u16 {
    repo.agent(intent).runs("echo $PORT").succeeds().text().trim().parse().unwrap()
}

#[test]
fn each_intent_keeps_a_port_of_its_own_also_across_checkouts() {
    let repo = Repo::new().intent("A", &["a"]).intent("B", &["b"]);
    let other = Repo { home: repo.home.clone(), ..Repo::new().intent("A", &["a"]) };

    let ports = [port(&repo, "A"), port(&repo, "B"), port(&other, "A")];

    assert_eq!(HashSet::from(ports).len(), 3);
    let _its_server = TcpListener::bind(("127.0.0.1", ports[0])).unwrap();
    assert_eq!(repo.sh("PORT=3000 $BAILIWICK exec --intent A -- printenv PORT").trim(), ports[0].to_string());
}

#[test]
fn a_port_that_is_in_use_or_promised_is_passed_over() {
    let repo = Repo::new().intent("A", &["a"]);
    let (first, home) = (port(&repo, "A"), rusqlite::Connection::open(repo.home.join("home.db")).unwrap());

    home.execute("UPDATE ports SET workspace = 99", []).unwrap();
    assert_ne!(port(&repo, "A"), first);

    home.execute("DELETE FROM ports", []).unwrap();
    let _server = TcpListener::bind(("127.0.0.1", first)).unwrap();
    assert_ne!(port(&repo, "A"), first);
}

#[test]
#[cfg(target_os = "linux")]
fn the_board_shows_what_each_agents_jobs_listen_on() {
    let serve = "import os, socket, time\n\
                 own, more = (socket.create_server(('127.0.0.1', port)) for port in (int(os.environ['PORT']), 0))\n\
                 print(more.getsockname()[1], flush=True); time.sleep(60)";
    let repo = Repo::new().intent("A", &["a"]).file("serve.py", serve);
    let (agent, own) = (repo.agent("A"), port(&repo, "A"));
    let ports = || repo.agent_with(&[]).call("fleet", json!({})).0["data"]["agents"][0]["ports"].clone();
    let line = "env -i PATH=\"$PATH\" PORT=$PORT python3 serve.py > ../more; true";
    agent.call("execute_command", json!({"command": line, "background": true})).succeeds();
    wait_until("it listens", || repo.has("../more") && repo.read("../more").ends_with('\n'));

    let (listed, board) = (ports(), repo.bailiwick(&["fleet", "--board"]));
    agent.call("stop_job", json!({"job": 1})).succeeds();

    assert_eq!(listed, json!([own, repo.read("../more").trim().parse::<u16>().unwrap()]));
    board.says("Ports").says(&own.to_string());
    assert!(ports().is_null());
}
