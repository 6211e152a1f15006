//! All that can happen to the interface. Other threads do the slow work, and post these to it.

use std::sync::mpsc::{self, Receiver, Sender, SyncSender};

use bailiwick_agent::{Ending, Options, catch_panic};
use bailiwick_engine::palette::{Fuzzy, Index, Row as Choice};
use bailiwick_engine::{Approval, CommandResult};

use crate::overlay::pager::Page;
use crate::render::Row;
use crate::status::{AgentStatus, WorkspaceStatus};

/// Short, so that a flood of output waits for the screen instead of filling memory.
const QUEUE: usize = 64;

pub enum Message {
    /// The reader waits until the second part is dropped, where that matters.
    Input(crossterm::event::Event, Sender<()>),
    /// Lines that came at once, as a paste does from a terminal that does not bracket it.
    Burst(Vec<crossterm::event::KeyEvent>, Sender<()>),
    Signal(i32),
    Notice(String),
    /// Something new from the agent.
    Shown(Shown),
    AgentStatus(AgentStatus),
    WorkspaceStatus(WorkspaceStatus),
    /// The intent may be another now.
    IntentChanged,
    /// The agent has read these words.
    Read(String),
    /// The agent has a model, or the reason why not.
    Connected(Result<Options, Unconnected>),
    /// The agent is idle again.
    Stopped(Result<Ending, String>),
    /// Output of the person's `!` command: rows that have ended, and the one that has not.
    ShellOutput(Vec<Row>, Option<Row>),
    /// The result of the person's call with this number.
    Called(u64, CommandResult),
    Approvals(Vec<Approval>),
    /// The palette's recent and suggested rows.
    Idle(Vec<Choice>, Vec<Choice>),
    Index(Index),
    Files(Vec<String>, Fuzzy),
    History(Vec<String>),
}

#[derive(Default)]
pub struct Shown {
    /// For the scrollback. Each block is set off by a blank row, unless it continues the one before.
    pub blocks: Vec<(Vec<Row>, Continues)>,
    /// Replaces the agent's live rows.
    pub live: Vec<Row>,
    /// Reasoning or output that was folded away.
    pub folded: Option<Page>,
}

pub type Continues = bool;

pub struct Unconnected {
    pub reason: String,
    /// The way forward is to choose a model, rather than to wait or to resume another session.
    pub needs_setup: bool,
}

#[derive(Clone)]
pub struct Post(SyncSender<Message>);

impl Post {
    pub fn new() -> (Self, Receiver<Message>) {
        let (sender, receiver) = mpsc::sync_channel(QUEUE);
        (Self(sender), receiver)
    }

    /// May wait for room, so the interface's own thread must never call it.
    pub fn send(&self, message: Message) {
        let _ = self.0.send(message);
    }

    /// Does `work` on a thread of its own.
    pub fn spawn(&self, work: impl FnOnce(&Self) + Send + 'static) {
        let post = self.clone();
        std::thread::spawn(move || {
            if let Err(crash) = catch_panic(|| work(&post)) {
                post.send(Message::Notice(crash.to_string()));
            }
        });
    }
}
