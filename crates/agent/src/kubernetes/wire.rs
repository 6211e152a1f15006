//! What a fleet and a Pod say to each other: a line of JSON each time, and after two of them so many raw bytes.
//!
//! A link may break at any moment, and the next one starts from the beginning. So hearing a line twice changes nothing.

use std::io::{self, BufRead, Read, Write};
use std::path::PathBuf;
use std::time::Duration;

use bailiwick_engine::fleet::State;
use bailiwick_engine::fleet::presence::Context;
use bailiwick_engine::fleet::workers::OpenComment;
use bailiwick_engine::session::approvals::Answer;
use bailiwick_engine::session::conversations::Copied;
use bailiwick_engine::{Answering, CommandResult, Mail, Profile, Question};
use bailiwick_model::Usage;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::event::Spent;

pub(super) const VERSION: &str = env!("CARGO_PKG_VERSION");
pub(super) const HEARTBEAT: Duration = Duration::from_secs(5);
const LINE_BYTES: u64 = 64 << 20;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum ToPod {
    /// The base tree follows.
    Base {
        flags: Flags,
        bytes: u64,
    },
    /// `id` is that of the fleet's inbox.
    Mail {
        id: i64,
        mail: Mail,
    },
    /// `id` is that of the Pod's approval.
    Answer {
        id: i64,
        answer: Answer,
    },
    Comment(OpenComment),
    Stop,
}

/// Those of the fleet's that a base tree does not hold.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Flags {
    pub answering: Answering,
    pub profile: Option<Profile>,
    pub max_turns: Option<u32>,
    pub max_cost: Option<f64>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum FromPod {
    /// Always first, and of this shape in every version.
    Hello {
        version: String,
        has_base: bool,
    },
    Alive,
    /// `index` counts those that this Pod has added to the conversation.
    Message {
        index: i64,
        message: Copied,
    },
    /// A [`Happening`], or another event that the fleet passes over.
    Event(Value),
    Status(Status),
    /// The result follows.
    Result {
        bytes: u64,
    },
}

#[derive(Serialize, Deserialize)]
pub(super) struct Status {
    pub step: Option<(State, String)>,
    pub files: Vec<PathBuf>,
    pub spent: Spent,
    pub context: Option<Context>,
    /// The approvals that wait.
    pub questions: Vec<(i64, Question)>,
    /// The mail that the conversation holds by now.
    pub read: Vec<i64>,
}

/// The events of a Pod's agent that are passed on, in the JSON form of [`crate::event::Event`].
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Happening {
    Session { model: String, profile: Profile },
    Prompt { text: String },
    Text { text: String },
    Reasoning { text: String },
    Retry { reason: String, wait_ms: u64 },
    Usage { usage: Usage, cost: Option<f64> },
    Call { cmd: String, args: Value },
    Output { text: String },
    Result(CommandResult),
    Notice { text: String },
}

/// In one write, so that the lines of several writers to a file do not mix.
pub(super) fn send(out: &mut impl Write, line: &impl Serialize) -> io::Result<()> {
    out.write_all((serde_json::to_string(line)? + "\n").as_bytes())?;
    out.flush()
}

pub(super) fn receive<T: DeserializeOwned>(input: &mut impl BufRead) -> io::Result<T> {
    let mut line = Vec::new();
    input.take(LINE_BYTES).read_until(b'\n', &mut line)?;
    if line.ends_with(b"\n") { Ok(serde_json::from_slice(&line)?) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}

pub(super) fn copy_exactly(input: &mut impl Read, out: &mut impl Write, bytes: u64) -> io::Result<()> {
    if io::copy(&mut input.take(bytes), out)? == bytes { out.flush() } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}
