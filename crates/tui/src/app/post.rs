//! How other threads reach the interface. They do the slow work, and post what is to be done with its outcome.

use std::sync::mpsc::{self, Receiver, SyncSender};

use bailiwick_agent::catch_panic;

use super::App;

/// Short, so that a flood of output waits for the screen instead of filling memory.
const QUEUE: usize = 64;

pub type Message = Box<dyn FnOnce(&mut App) + Send>;

#[derive(Clone)]
pub struct Post(SyncSender<Message>);

impl Post {
    pub fn new() -> (Self, Receiver<Message>) {
        let (sender, receiver) = mpsc::sync_channel(QUEUE);
        (Self(sender), receiver)
    }

    /// Has the interface's thread do `update`. May wait for room, so that thread must never call it.
    pub fn send(&self, update: impl FnOnce(&mut App) + Send + 'static) {
        let _ = self.0.send(Box::new(update));
    }

    pub fn notice(&self, words: String) {
        self.send(move |app| app.notice(&words));
    }

    /// Does `work` on a thread of its own.
    pub fn spawn(&self, work: impl FnOnce(&Self) + Send + 'static) {
        let post = self.clone();
        std::thread::spawn(move || catch_panic(|| work(&post)).unwrap_or_else(|crash| post.notice(crash.to_string())));
    }
}
