//! The terminal interface, on a real pseudo-terminal whose screen is read back.

mod approvals;
mod attempts;
mod commands;
mod conversation;
mod everyday;
mod forks;
mod input;
mod library;
mod palette;
mod questions;
mod screen;
mod settings;
mod shell;
mod snapshots;
mod words;

use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

const ESC: &str = "\x1b[27u";
const CTRL_C: &str = "\x03";
const CTRL_K: &str = "\x0b";
const UP: &str = "\x1b[A";
const DOWN: &str = "\x1b[B";
const RIGHT: &str = "\x1b[C";
const LEFT: &str = "\x1b[D";
const IDLE: &str = "› Ask for anything";

impl Repo {
    fn chat_command(&self, model: &Model) -> Command {
        let mut command = self.command(&["--model", &model.id, "--base-url", &model.url]);
        command.env("TERM", "xterm-256color").env("SHELL", "/bin/sh").env("HOME", self.dir.path());
        command
    }

    /// The chat, once it has its model.
    fn chat(&self, model: &Model) -> Terminal {
        ready(Terminal::start(&self.chat_command(model)))
    }
}

fn ready(mut terminal: Terminal) -> Terminal {
    terminal.sees(" · context ");
    terminal
}

impl Terminal {
    fn sends(&mut self, line: &str) -> &mut Self {
        self.types(&format!("{line}\r"))
    }

    /// Waits for `text`, and then for the keyboard to be the draft's again.
    #[track_caller]
    fn settles_on(&mut self, text: &str) -> &mut Self {
        self.sees(text);
        let is_idle =
            |screen: &vt100::Screen| screen.contents().rsplit_once(text).is_some_and(|(_, below)| below.contains(IDLE));
        wait_until(&format!("the chat is idle below {text:?}"), || self.look(is_idle));
        self
    }
}

/// A step that keeps the agent busy until the file `go` exists.
fn waits_for_go() -> Value {
    call("execute_command", json!({"command": "echo wait$((0))ing; until [ -e go ]; do sleep 0.05; done"}))
}

fn write(path: &str, content: &str) -> Value {
    call("write_to_file", json!({"path": path, "content": content}))
}

fn select(id: &str) -> Value {
    call("select_active_intent", json!({"intent_id": id}))
}
