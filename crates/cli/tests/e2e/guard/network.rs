//! Hosts and sockets. Every connection here stays in a network namespace of the test's own, or goes to its own socket.

use std::os::unix::net::UnixListener;

use bailiwick_needs::needs;

use super::*;

/// Runs `script` as the person, in a namespace whose only server is at 192.0.2.1:80. That server also plays the
/// person's proxy, and redirects `?to=ADDRESS`.
fn isolated(repo: &Repo, script: &str) -> Ran {
    let setup = "ip link set lo up && ip address add 192.0.2.1/32 dev lo || exit";
    let server = "require('http').createServer((q, a) => { const location = q.url.split('?to=')[1]; \
                  if (location) a.writeHead(302, { location }); a.end('served ' + q.url + '\\n') }).listen(80, '0.0.0.0')";
    let start = format!(
        "node -e \"{server}\" & trap \"kill $!\" EXIT; until curl -s 127.0.0.1 > /dev/null; do sleep 0.05; done"
    );
    let script = format!("{setup}\n{start}\nguarded() {{ $BAILIWICK exec --intent A -- \"$@\"; }}\n{script}");
    Ran::of(repo.program("unshare").args(["-rn", "bash", "-c", &script]))
}

#[needs(network_namespace)]
#[test]
fn an_unlisted_host_is_one_question_and_the_refusal_names_the_line() {
    ["watch", "fence"].into_iter().for_each(through_the_proxy);
}

fn through_the_proxy(mode: &str) {
    let repo = repo();
    let line = "guarded sh -c 'curl -s files.test/1 files.test/2 pypi.org/3 localhost/4'";
    let script = &format!("export http_proxy=http://192.0.2.1:80 BAILIWICK_GUARD={mode}; {line}");
    let ran = isolated(&repo, script);

    let ran = ran
        .exits(1)
        .says("rejected")
        .says("allow_hosts = [\"files.test\"]")
        .says("served http://pypi.org/3")
        .says("served /4");

    assert_lacks(&ran.stdout, "files.test/1");
    assert_eq!(repo.questions(), ["Connect to files.test, port 80"]);
    isolated(&repo.config("allow_hosts = [\"files.test\"]"), script).succeeds().says("served http://files.test/2");
}

#[needs(network_namespace)]
#[test]
fn a_direct_connection_is_asked_by_address() {
    let repo = repo();
    let script = "guarded sh -c 'curl -s --noproxy \"*\" 192.0.2.1/x; true'";
    let ran = isolated(&repo, script);

    assert_eq!(ran.exits(1).says("allow_hosts = [\"192.0.2.1\"]").stdout, "");

    isolated(&repo.config("allow_hosts = [\"192.0.2.1\"]"), script).succeeds().says("served /x");
}

#[needs(network_namespace)]
#[test]
fn web_fetch_follows_the_same_rule_at_every_redirect() {
    let fetch = |repo: &Repo, url: &str| {
        let script = format!("http_proxy=http://192.0.2.1:80 $BAILIWICK do web_fetch '{{\"url\": \"{url}\"}}' --yes");
        Called::from(isolated(repo, &script))
    };
    let repo = repo();
    let called = fetch(&repo, "http://files.test/1");
    called.fails("rejected").says("allow_hosts = [\"files.test\"]");
    fetch(&repo, "http://localhost/?to=http://192.0.2.1/2").fails("rejected");

    let repo = repo.config("allow_hosts = [\"files.test\"]");
    fetch(&repo, "http://files.test/?to=/3").succeeds().says("served http://files.test/3");
    fetch(&repo, "http://files.test/?to=http://other.test/4").fails("rejected");
    fetch(&repo, "http://files.test/?to=http://localhost/5").fails("rejected");

    let asked =
        ["files.test", "192.0.2.1", "other.test", "localhost"].map(|host| format!("Connect to {host}, port 80"));
    assert_eq!(repo.questions(), asked);
}

#[test]
fn a_socket_from_outside_is_risky_until_it_is_listed() {
    let repo = repo();
    let path = repo.root.parent().unwrap().join("daemon.sock");
    let server = UnixListener::bind(&path).unwrap();
    server.set_nonblocking(true).unwrap();
    let line = "python3 -c \"import socket; socket.socket(socket.AF_UNIX).connect('../daemon.sock')\"";
    let allowing = format!("allow_sockets = [{path:?}]");

    repo.exec(line).exits(1).says("rejected").says(&allowing);
    assert!(server.accept().is_err());

    repo.config(&allowing).exec(line).succeeds();
    assert!(server.accept().is_ok());
}

#[test]
fn a_repository_cannot_allow_itself_a_socket_before_it_is_trusted() {
    let repo = repo().file(".orchestration/config.toml", "allow_sockets = [\"../s\"]");
    let _server = UnixListener::bind(repo.root.join("../s")).unwrap();
    let line = "python3 -c \"import socket; socket.socket(socket.AF_UNIX).connect('../s')\"";
    repo.exec(line).exits(1).says("bailiwick trust");
    repo.bailiwick(&["trust"]).succeeds();
    repo.exec(line).succeeds();
}

#[needs(network_namespace)]
#[test]
fn a_whole_agent_reaches_its_models_host_and_no_other() {
    let script = "export http_proxy=http://192.0.2.1:80 OPENAI_BASE_URL=http://model.test/v1
                  $BAILIWICK exec --agent mine -- curl -s model.test/1 files.test/2";
    let ran = isolated(&repo(), script);

    let ran = ran.exits(1).says("served http://model.test/1").says("allow_hosts = [\"files.test\"]");
    assert_lacks(&ran.stdout, "files.test/2");
}
