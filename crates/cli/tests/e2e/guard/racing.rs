//! The person saves a file at a random moment of each call that changes it. `BAILIWICK_SAVES` sets how often.

use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdin, ChildStdout, Stdio};
use std::time::{Duration, Instant};

use bailiwick_store::Hash;
use serde_json::{Value, json};

use super::*;

const QUICK: usize = 20;
/// A file is raced this often, and then the agent's changes to it are undone.
const EACH_FILE: usize = 20;

/// Calls through one process, so that little but the call itself is raced.
struct Server {
    child: Child,
    input: Option<ChildStdin>,
    output: BufReader<ChildStdout>,
}

impl Server {
    fn start(repo: &Repo) -> Self {
        let mut command = repo.command(&["mcp", "--intent", "A"]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut server =
            Self { input: child.stdin.take(), output: BufReader::new(child.stdout.take().unwrap()), child };
        let client = json!({"name": "test", "version": "1"});
        server.ask("initialize", json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}));
        server
    }

    fn ask(&mut self, method: &str, params: Value) -> String {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string() + "\n";
        self.input.as_mut().unwrap().write_all(request.as_bytes()).unwrap();
        let mut answer = String::new();
        self.output.read_line(&mut answer).unwrap();
        answer
    }

    fn call(&mut self, tool: &str, arguments: Value) -> String {
        self.ask("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    fn runs(&mut self, line: String) -> String {
        self.call("execute_command", json!({"command": line}))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.input.take();
        let _ = self.child.wait();
    }
}

fn text(first: &str, last: &str) -> String {
    format!("{first}\n{}{last}\n", (1..=30).map(|line| format!("line {line}\n")).collect::<String>())
}

fn edit(server: &mut Server, path: &str) -> String {
    server.call("edit_file", json!({"path": path, "old": "old\n", "new": "new\n"}))
}

/// `file` is the one to save, if it is not a new one now and then. `prepare` comes before the race.
fn race(file: Option<&str>, prepare: fn(&Repo, &mut Server, &str), change: fn(&Repo, &mut Server, &str) -> String) {
    let saves = std::env::var("BAILIWICK_SAVES").map_or(QUICK, |count| count.parse().unwrap());
    for in_place in [true, false] {
        let repo = repo().file("../new", text("new", "saved")).file(".gitignore", "local\n");
        let (mut server, mut rng) = (Server::start(&repo), fastrand::Rng::with_seed(12));
        let (mut length, mut turned_down) = (Duration::from_millis(5), 0);
        let database = repo.database();
        for round in 0..saves {
            let path = file.map_or_else(|| format!("src/f{}", round / EACH_FILE), str::to_owned);
            let (mine, full, next) = (format!("saved {round}"), repo.root.join(&path), repo.root.join("../next"));
            repo.write("../next", text("old", "saved"));
            std::fs::rename(&next, &full).unwrap();
            server.call("read_file", json!({"path": path}));
            prepare(&repo, &mut server, &path);
            let (content, delay) = (text("old", &mine), length.mul_f64(rng.f64()));
            repo.write("../next", &content);

            let mark: i64 =
                database.query_row("SELECT coalesce(max(id), 0) FROM changes", [], |row| row.get(0)).unwrap();

            let said = std::thread::scope(|scope| {
                scope.spawn(|| {
                    std::thread::sleep(delay);
                    if in_place { std::fs::write(&full, &content) } else { std::fs::rename(&next, &full) }.unwrap();
                });
                let began = Instant::now();
                let said = change(&repo, &mut server, &path);
                length = (length * 3 + began.elapsed().min(length * 2)) / 4;
                said
            });

            let holds_save = || {
                let now = std::fs::read_to_string(&full).unwrap_or_default();
                let once = |line| now.lines().filter(|other| *other == line).count() == 1;
                assert!(content.lines().skip(1).all(once), "in place: {in_place}; {mine} is not whole: {said}\n{now}");
            };
            holds_save();
            turned_down += usize::from(["stale_file", "changed a moment ago"].iter().any(|sign| said.contains(sign)));
            // The agent may have changed a save, but only after the ledger had that as the person's.
            let sql = "SELECT count(*) FROM changes
                       WHERE id > ?1 AND kind = 'edit' AND old_hash IS NOT ?2 AND new_hash IN (?2, ?3, ?4)";
            let versions = [content.clone(), text("new", &mine), format!("{content}more\n")];
            let [saved, edited, longer] = versions.map(|version| Hash::of(version.as_bytes()));
            let credited: i64 = database.query_row(sql, (mark, saved, edited, longer), |row| row.get(0)).unwrap();
            assert_eq!(credited, 0, "in place: {in_place}; {mine} counts as the agent's: {said}");
            if file.is_none() && round % EACH_FILE == EACH_FILE - 1 {
                repo.bailiwick(&["undo", "A", "--file", &path, "--yes"]);
                holds_save();
            }
        }
        assert_eq!(repo.sh("find . -name '.bailiwick-*'"), "");
        println!("in place: {in_place}; {saves} saves kept, {turned_down} calls turned down");
    }
}

fn unprepared(file: Option<&str>, change: fn(&Repo, &mut Server, &str) -> String) {
    race(file, |_, _, _| {}, change);
}

#[test]
fn with_a_file_tool() {
    unprepared(None, |_, server, path| edit(server, path));
}

#[test]
fn with_a_file_tool_on_a_hard_link() {
    let link = |repo: &Repo, _: &mut Server, path: &str| {
        let _ = std::fs::remove_file(repo.root.join("../twin"));
        std::fs::hard_link(repo.root.join(path), repo.root.join("../twin")).unwrap();
    };
    race(None, link, |_, server, path| edit(server, path));
}

#[test]
fn with_a_lesson() {
    unprepared(Some("AGENT.md"), |_, server, _| edit(server, "src/absent"));
}

#[test]
fn with_an_undo() {
    let undo = |repo: &Repo, _: &mut Server, path: &str| repo.bailiwick(&["undo", "A", "--file", path, "--yes"]).stderr;
    race(None, |_, server, path| drop(edit(server, path)), undo);
}

#[test]
fn with_a_program_that_renames_over_the_file() {
    unprepared(None, |_, server, path| server.runs(format!("sed -i s/^old/new/ {path}")));
}

#[test]
fn with_a_program_that_rewrites_the_file() {
    unprepared(None, |_, server, path| server.runs(format!("cat ../new > {path}")));
}

#[test]
fn with_a_program_that_changes_an_ignored_file() {
    unprepared(Some("local"), |_, server, path| server.runs(format!("sed -i s/^old/new/ {path}")));
    unprepared(Some("local"), |_, server, path| server.runs(format!("cat ../new > {path}")));
}

#[test]
fn with_a_program_that_appends() {
    unprepared(None, |_, server, path| server.runs(format!("echo more >> {path}")));
}

#[test]
fn with_a_program_that_removes_the_file() {
    unprepared(None, |_, server, path| server.runs(format!("rm {path}")));
}

#[test]
fn with_the_first_program_of_a_session() {
    unprepared(None, |repo, _, path| {
        repo.bailiwick(&["exec", "--intent", "A", "--", "sed", "-i", "s/^old/new/", path]).stderr
    });
}
