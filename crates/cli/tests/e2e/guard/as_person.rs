//! Git and `gh` use the person's keys, and nothing else in the command does.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::json;

use super::*;

const KEY: &str = "the-private-key";

/// A checkout whose person has a home folder with an SSH key in it, and a bare `../remote.git`.
struct Person {
    repo: Repo,
    variables: Vec<(String, String)>,
    server: Option<Child>,
}

impl Person {
    fn new(mode: &str) -> Self {
        let repo = repo().file("../person/.ssh/key", KEY);
        repo.sh("git clone -q --bare . ../remote.git; git -C ../remote.git config http.receivepack true");
        let home = repo.root.with_file_name("person").display().to_string();
        Self { repo, variables: vec![("HOME".into(), home), ("BAILIWICK_GUARD".into(), mode.into())], server: None }
    }

    fn script(&self, path: &str, lines: &str) -> String {
        self.repo.write(path, format!("#!/bin/sh\n{lines}\n"));
        self.repo.sh(&format!("chmod +x {path}; realpath {path}")).trim().to_owned()
    }

    /// Starts a Python server, and gives the first line that it prints.
    fn serve(&mut self, arguments: &[&str]) -> String {
        let mut python = self.repo.program("python3");
        let server = python.arg("-B").args(arguments).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        BufReader::new(self.server.insert(server).stdout.take().unwrap()).lines().next().unwrap().unwrap()
    }

    fn exec(&self, line: &str) -> Ran {
        Ran::of(self.repo.exec_command(line).envs(self.variables.clone()))
    }

    fn run_approved(&self, lines: &[&str]) -> String {
        let steps: Vec<_> = lines.iter().map(|line| call("execute_command", json!({"command": line}))).collect();
        let (model, intents) = (self.repo.model(&steps), self.repo.read(INTENTS));
        let mut run = self.repo.run_command(&model, &["go", "--intent", "A", "--approvals", "yes"]);
        Ran::of(run.envs(self.variables.clone()));
        self.repo.write(INTENTS, intents);
        model.heard(lines.len()).split_once("\ntool\n").unwrap().1.to_owned()
    }

    fn has_pushed(&self) -> bool {
        self.repo.sh("git -C ../remote.git rev-parse main") == self.repo.sh("git rev-parse main")
    }
}

impl Drop for Person {
    fn drop(&mut self) {
        self.server.iter_mut().for_each(|server| _ = (server.kill(), server.wait()));
    }
}

#[test]
fn a_remote_over_ssh_is_fetched_unasked_and_pushed_to_after_one_question() {
    ["watch", "fence"].into_iter().for_each(over_ssh);
}

fn over_ssh(mode: &str) {
    let person = Person::new(mode);
    let ssh = person.script("../ssh", "for last; do :; done; grep -q private ~/.ssh/key && exec sh -c \"$last\"");
    person.script(".git/hooks/pre-push", "cat ~/.ssh/key; true");
    person.repo.sh(&format!("git config core.sshCommand {ssh}; git remote add origin git@forge:$PWD/../remote.git"));

    person.exec("git fetch -q && git ls-remote origin && git rev-parse origin/main").succeeds();
    assert_eq!(person.repo.questions(), [""; 0]);
    let heard = person.run_approved(&["git commit -q --allow-empty -m m && git push -qu origin main; cat ~/.ssh/key"]);

    assert!(person.has_pushed(), "{heard}");
    assert_eq!(person.repo.sh("git config branch.main.remote"), "origin\n");
    assert_lacks(&heard, KEY);
    let [question] = &person.repo.questions()[..] else { panic!("{:?}", person.repo.questions()) };
    assert_has(question, "Commit to the shared branch with `git commit -q --allow-empty -m m`. Then: Publish with");

    for line in [
        "git -c core.sshCommand='cat ~/.ssh/key >&2; false' fetch",
        "git fetch --upload-pack='cat ~/.ssh/key >&2; false'",
        "$GIT_SSH_COMMAND forge 'cat ~/.ssh/key'",
    ] {
        let ran = person.exec(line);
        assert_ne!(ran.status, Some(0), "{line}");
        assert_lacks(&(ran.stdout + &ran.stderr), KEY);
    }
    person.exec("git ls-remote elsewhere:b").says("Connect to elsewhere, port 22");
}

const HTTP_REMOTE: &str = r#"
import base64, http.server, os, subprocess
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        if self.headers["Authorization"] != "Basic " + base64.b64encode(b"me:the-private-key").decode():
            return self.wfile.write(b"HTTP/1.0 401 No\r\nWWW-Authenticate: Basic\r\n\r\n")
        path, _, query = self.path.partition("?")
        cgi = dict(PATH_INFO=path, QUERY_STRING=query, REQUEST_METHOD=self.command, CONTENT_TYPE=self.headers["Content-Type"] or "")
        cgi.update(os.environ, GIT_PROJECT_ROOT=os.path.abspath(".."), GIT_HTTP_EXPORT_ALL="1")
        self.wfile.write(b"HTTP/1.0 200 OK\r\n" + subprocess.run(["git", "http-backend"], input=body, env=cgi, capture_output=True).stdout)
    do_POST = do_GET
server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
print(f"127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
"#;

#[test]
fn a_credential_helper_answers_gits_transport_and_nothing_else() {
    for mode in ["watch", "fence", "scan"] {
        let mut person = Person::new(mode);
        let address = person.serve(&["-c", HTTP_REMOTE]);
        person.repo.write("../person/.git-credentials", format!("http://me:{KEY}@{address}\n"));
        person
            .repo
            .sh(&format!("git config credential.helper store; git remote add origin http://{address}/remote.git"));

        person.exec("git fetch -q").succeeds();
        let heard = person.run_approved(&["git commit -q --allow-empty -m m && git push -q origin main"]);
        assert!(person.has_pushed(), "{heard}");
        assert_lacks(&heard, "Error");
    }
    let person = Person::new("watch");
    person.repo.write("../person/.git-credentials", format!("https://me:{KEY}@forge\n"));
    person.repo.sh("git config credential.helper store");
    assert_lacks(&person.exec("echo url=https://forge | GIT_TERMINAL_PROMPT=0 git credential fill").stdout, KEY);
}

#[test]
fn an_approved_commit_is_signed_with_the_persons_key() {
    for mode in ["watch", "fence", "scan"] {
        let person = Person::new(mode);
        person
            .repo
            .sh("cd ../person; ssh-keygen -qN '' -t ed25519 -f .ssh/id; echo \"* $(cat .ssh/id.pub)\" > .ssh/signers");
        person
            .repo
            .sh("git config gpg.format ssh; git config commit.gpgsign true; git config user.signingkey '~/.ssh/id'
                        git config gpg.ssh.allowedSignersFile '~/.ssh/signers'");

        let heard = person.run_approved(&["git commit -q --allow-empty -m m"]);

        assert_eq!(person.exec("git log -1 --format='%s %G?'").succeeds().stdout, "m G\n", "{heard}");
        assert_eq!(person.repo.questions().len(), 1);
        assert_ne!(person.exec("git tag -s -m m v1").says("Sign a commit or a tag").status, Some(0));
    }
}

#[test]
fn gh_reads_after_one_yes_asks_to_write_and_keeps_its_token() {
    ["watch", "fence"].into_iter().for_each(with_gh);
}

fn with_gh(mode: &str) {
    let mut person = Person::new(mode);
    person.repo.sh("git remote add origin http://github.localhost/acme/shop");
    let told = person.serve(&[concat!(env!("CARGO_MANIFEST_DIR"), "/../../tools/mock_github.py"), "../github.json"]);
    let variables = told.split(' ').filter_map(|pair| pair.split_once('='));
    person.variables.extend(variables.map(|(name, value)| (name.into(), value.into())));
    let token = person.variables.iter().find(|(name, _)| name.ends_with("_TOKEN")).unwrap().1.clone();
    let list = "gh pr list --head topic --json number,body --jq '.[].body'";

    person.exec("gh --version && gh pr create --help").succeeds();
    person.exec(list).exits(126).says("Let `gh` read as you");
    let heard = person.run_approved(&["echo from a pipe | gh pr create --head topic --base main -t T -F -; env"]);
    assert_has(&heard, "/acme/shop/pull/1");
    assert_lacks(&heard, "GH_TOKEN");

    let each = person.exec(&format!("printf 'a\\nb\\n' | while read line; do echo $line; {list}; done")).succeeds();
    assert_eq!(each.stdout.replace("\n\n", "\n"), "a\nfrom a pipe\nb\nfrom a pipe\n");
    person.exec("gh pr close 1").exits(126).says("Act on the forge as you with `gh pr close 1`");
    assert_lacks(&person.exec("gh auth token").exits(126).says("sign-in").stdout, &token);
}
