//! A scope holds for every program, and ordinary work does not notice.

mod as_person;
mod fallback;
mod fenced;
mod freshness;
mod git;
mod holding;
mod home;
mod ignoring_case;
mod in_place;
mod needless;
mod network;
mod power_cut;
mod projects;
mod racing;
mod saves;
mod scratch;
mod secrets;
mod verdicts;
mod ways;

use std::process::{Child, Command};
use std::sync::OnceLock;

use crate::support::*;

/// A seccomp filter fails the call with `ENOSYS`.
const WITHOUT_A_CALL: &str = "import ctypes, os, struct, sys
number = {'landlock': 444, 'unshare': 272 if os.uname().machine == 'x86_64' else 97}[sys.argv.pop(1)]
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, number), (6, 0, 0, 0x50026), (6, 0, 0, 0x7fff0000)]
code = ctypes.create_string_buffer(b''.join(struct.pack('HBBI', *step) for step in steps))
prctl = lambda *words: ctypes.CDLL(None).prctl(*words, ctypes.c_long(0), ctypes.c_long(0))
assert prctl(38, 1, 0) == prctl(22, 2, struct.pack('HP', 4, ctypes.addressof(code))) == 0
os.execv(os.environ['BAILIWICK'], sys.argv)";

/// Intent A owns `src/**`. Both `src/a.md` and `docs/a.md` hold `old`, committed.
fn repo() -> Repo {
    Repo::new().intent("A", &["src/**"]).file("src/a.md", "old\n").file("docs/a.md", "old\n").committed()
}

impl Repo {
    /// `bailiwick exec` on a shell line, under intent A and in its session, not yet started.
    fn exec_command(&self, line: &str) -> Command {
        self.command(&["exec", "--intent", "A", "--session", "A", "--", "bash", "-c", line])
    }

    /// The binary as on a kernel that lacks the system call named `call`.
    fn command_without(&self, call: &str, words: &[&str]) -> Command {
        static PYTHON: OnceLock<String> = OnceLock::new();
        let mut command =
            self.program(PYTHON.get_or_init(|| self.sh("python3 -c 'import sys; print(sys.executable)'")).trim());
        command.args(["-ISc", WITHOUT_A_CALL, call]).args(words);
        command
    }

    fn exec(&self, line: &str) -> Ran {
        Ran::of(&mut self.exec_command(line))
    }

    /// Starts `line`, in which `pause` stops until [`Repo::resume`], and waits until it is there.
    fn exec_until_pause(&self, line: &str) -> Child {
        let pause = "pause() { : > ../paused; until [ -e ../resumed ]; do sleep 0.02; done; }";
        let child = start(&mut self.exec_command(&format!("{pause}; {line}")));
        wait_until("the command pauses", || self.has("../paused"));
        child
    }

    fn resume(&self, child: Child) -> Ran {
        self.write("../resumed", "");
        finish(child)
    }

    /// The paths that the ledger credits to intent A.
    fn recorded(&self) -> Vec<String> {
        let sql = "SELECT CAST(path AS TEXT) FROM changes WHERE intent = 'A'
                   UNION SELECT CAST(moved_from AS TEXT) FROM changes WHERE intent = 'A' AND moved_from IS NOT NULL";
        self.database().prepare(sql).unwrap().query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    }

    /// The titles of all questions so far, whoever answered them.
    fn questions(&self) -> Vec<String> {
        let record = self.bailiwick(&["approvals", "--all", "--json"]).json();
        record.as_array().unwrap().iter().rev().map(|row| row["question"]["title"].as_str().unwrap().into()).collect()
    }

    /// Has a model run `lines` under intent A with `--approvals yes`, and gives what it heard of each.
    fn run_approved(&self, lines: &[&str]) -> Vec<String> {
        self.run_approved_in("watch", lines)
    }

    fn run_approved_in(&self, mode: &str, lines: &[&str]) -> Vec<String> {
        let steps: Vec<_> =
            lines.iter().map(|line| call("execute_command", serde_json::json!({"command": line}))).collect();
        let model = self.model(&steps);
        Ran::of(self.run_command(&model, &["go", "--intent", "A", "--approvals", "yes"]).env("BAILIWICK_GUARD", mode));
        (1..=lines.len()).map(|step| model.heard(step).rsplit("\ntool\n").next().unwrap().to_owned()).collect()
    }
}
