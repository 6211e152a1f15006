//! Other makers' agents. `tools/beside.py` tells the same story with the real programs.

mod connect;
#[cfg(target_os = "linux")]
mod hooks;
mod mcp;
#[cfg(target_os = "linux")]
mod whole_agent;

use std::io::Write;
use std::process::{Command, Stdio};

use crate::support::*;

fn repo() -> Repo {
    let repo = Repo::new().file("src/a.txt", "one\ntwo\nthree\n").file("docs/d.md", "docs\n");
    repo.intent("A", &["src/**"]).intent("B", &["src/a.txt", "docs/**"]).committed()
}

#[cfg(target_os = "linux")]
fn fed(command: &mut Command, input: &[u8]) -> Ran {
    let mut child = start(command.stdin(Stdio::piped()));
    // A refusal may come before all is read.
    let _ = child.stdin.take().unwrap().write_all(input);
    finish(child)
}

/// The intent of each line; `-` where none wrote it.
fn blame(repo: &Repo, path: &str) -> String {
    let lines = repo.bailiwick(&["blame", path, "--json"]).succeeds().json();
    lines.as_array().unwrap().iter().map(|line| line["intent"].as_str().unwrap_or("-")).collect()
}
