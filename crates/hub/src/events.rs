//! Live events. All streams read one ring at their own pace, so a slow reader costs nothing and holds nobody up.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bailiwick_engine::locked;
use serde_json::Value;
use tokio::sync::watch;

use crate::problem::{Answer, Problem};

/// The field that names a workspace, in events and in requests.
pub const WORKSPACE_ID: &str = "workspaceId";
const KEPT_EVENTS: usize = 1024;
const MAX_STREAMS: usize = 256;
const EVENTS_AT_ONCE: usize = 32;
/// A write is what reveals that a reader has gone.
const HEARTBEAT: Duration = Duration::from_secs(15);

pub struct Events {
    /// Tells this hub's ids from those of an earlier one.
    epoch: i64,
    ring: Mutex<Ring>,
    news: watch::Sender<()>,
}

#[derive(Default)]
struct Ring {
    /// Each event's workspace and its text on the wire.
    frames: VecDeque<(String, String)>,
    newest: u64,
}

/// One reader's position in the ring.
pub struct Stream {
    events: Arc<Events>,
    workspace: String,
    seen: u64,
    greeting: Option<&'static str>,
    news: watch::Receiver<()>,
}

impl Events {
    pub fn new() -> Self {
        Self { epoch: bailiwick_store::now_ms(), ring: Mutex::default(), news: watch::Sender::new(()) }
    }

    pub fn publish(&self, workspace: &str, name: &str, mut data: Value) {
        data[WORKSPACE_ID] = workspace.into();
        let mut ring = locked(&self.ring);
        ring.newest += 1;
        let frame = self.frame(ring.newest, name, &data.to_string());
        if ring.frames.len() == KEPT_EVENTS {
            ring.frames.pop_front();
        }
        ring.frames.push_back((workspace.to_owned(), frame));
        self.news.send_replace(());
    }

    pub fn has_readers(&self) -> bool {
        self.news.receiver_count() > 0
    }

    /// The events of `workspace` after the one called `last`, or from now on.
    pub fn stream(self: &Arc<Self>, workspace: &str, last: Option<&str>) -> Answer<Stream> {
        let ring = locked(&self.ring);
        if self.news.receiver_count() >= MAX_STREAMS {
            return Err(Problem::too_many(MAX_STREAMS, "event streams"));
        }
        let number = |id: &str| id.strip_prefix(&format!("{}-", self.epoch))?.parse::<u64>().ok();
        let (seen, greeting) = match last.map(|id| number(id).filter(|seen| *seen <= ring.newest)) {
            None => (ring.newest, "ready"),
            Some(Some(seen)) => (seen, "ready"),
            Some(None) => (ring.newest, "reset"),
        };
        let (events, news) = (Arc::clone(self), self.news.subscribe());
        Ok(Stream { events, workspace: workspace.to_owned(), seen, greeting: Some(greeting), news })
    }

    fn frame(&self, number: u64, name: &str, data: &str) -> String {
        format!("id: {}-{number}\nevent: {name}\ndata: {data}\n\n", self.epoch)
    }
}

impl Stream {
    pub async fn next(&mut self) -> String {
        loop {
            if let Some(text) = self.unread() {
                return text;
            }
            if tokio::time::timeout(HEARTBEAT, self.news.changed()).await.is_err() {
                return ":\n\n".to_owned();
            }
        }
    }

    fn unread(&mut self) -> Option<String> {
        let ring = locked(&self.events.ring);
        if ring.newest - self.seen > ring.frames.len() as u64 {
            (self.seen, self.greeting) = (ring.newest, Some("reset"));
        }
        if let Some(name) = self.greeting.take() {
            return Some(self.events.frame(self.seen, name, "{}"));
        }
        let (mut text, mut room) = (String::new(), EVENTS_AT_ONCE);
        for (workspace, frame) in ring.frames.range(ring.frames.len() - (ring.newest - self.seen) as usize..) {
            if room == 0 {
                break;
            }
            self.seen += 1;
            if *workspace == self.workspace {
                text += frame;
                room -= 1;
            }
        }
        Some(text).filter(|text| !text.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_reader_that_fell_out_of_the_ring_is_told_to_start_over() {
        let events = Arc::new(Events::new());
        let mut stream = events.stream("a", None).unwrap();
        assert!(stream.unread().unwrap().contains("event: ready"));
        (0..=KEPT_EVENTS).for_each(|_| events.publish("a", "changes", json!({})));
        assert!(stream.unread().unwrap().contains("event: reset"));
        events.publish("b", "changes", json!({}));
        assert_eq!(stream.unread(), None);
    }

    #[test]
    fn streams_are_limited_and_a_closed_one_makes_room() {
        let events = Arc::new(Events::new());
        let mut streams: Vec<_> = (0..MAX_STREAMS).map(|_| events.stream("a", None).unwrap()).collect();
        assert!(events.stream("a", None).is_err());
        streams.pop();
        assert!(events.stream("a", None).is_ok());
    }
}
