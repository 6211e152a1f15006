//! A conversation in the store. Messages are only ever appended, each before anything is done about it.

pub(crate) mod cleared;
mod folding;
pub mod transcript;

use std::sync::Arc;

use bailiwick_engine::features::cleared_output;
pub(crate) use bailiwick_engine::session::conversations::Origin;
use bailiwick_engine::session::{conversations, live};
use bailiwick_engine::{Profile, Session, SessionId, Workspace};
use bailiwick_model::{Cleared, Message, Repair, Tool, ToolCall, Turn, Usage, paired};
use bailiwick_text as text;
use serde::{Deserialize, Serialize};

use self::cleared::Batch;
use crate::error::{Error, Result};

/// Fixed when a conversation begins, so that provider caches hold and signed reasoning stays valid.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Setup {
    pub model: String,
    pub base_url: Option<String>,
    pub profile: Profile,
    pub system: String,
    pub tools: Vec<Tool>,
    /// For a fork: the conversation whose cache at the provider it shares.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_key: Option<SessionId>,
    /// Set if another maker's program holds the conversation, of which this is only a copy to read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thread: Option<Thread>,
}

/// A conversation as another maker's program has it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Thread {
    pub program: String,
    pub id: Option<String>,
    /// What is on the bill already, since programs tell sums.
    pub usage: Usage,
    pub cost: f64,
}

pub(crate) struct Conversation {
    session: Arc<Session>,
    pub setup: Setup,
    /// What the model is sent: everything since the last summary.
    messages: Vec<Message>,
    /// The clearings among them, and how many of those have had their pointers put in.
    batches: Vec<Batch>,
    with_pointers: usize,
    folded: Folded,
    turn: i64,
}

/// What has become of the oldest calls: see [`folding`].
#[derive(Default)]
struct Folded {
    /// How many calls it concerns, and how many turns stand for them.
    calls: usize,
    left: usize,
    /// How many stood before the latest folding, which did not change them.
    left_before: usize,
}

impl Setup {
    pub fn for_program(program: &str, model: String) -> Self {
        Self { thread: Some(Thread { program: program.to_owned(), ..Thread::default() }), ..Self::for_copy(model) }
    }

    /// For a conversation that is held elsewhere, and only read here.
    pub fn for_copy(model: String) -> Self {
        let (base_url, system, tools, cache_key, thread) = Default::default();
        Self { model, base_url, profile: Profile::Full, system, tools, cache_key, thread }
    }

    pub fn of(workspace: &Workspace, session: &SessionId) -> Result<Option<Self>> {
        let json = conversations::setup(workspace, session)?;
        json.map(|json| serde_json::from_str(&json).map_err(|_| Error::Damaged(session.to_owned()))).transpose()
    }
}

impl Conversation {
    /// Loads what is stored of the session's conversation, and gives a report of anything that had to be mended.
    pub fn open(session: Arc<Session>, setup: Setup) -> Result<(Self, Vec<String>)> {
        let rows: Vec<Option<Message>> =
            conversations::current_bodies(&session)?.iter().map(|body| serde_json::from_slice(body).ok()).collect();
        let turn = conversations::last_turn(&session)?;
        let damaged = rows.iter().filter(|message| message.is_none()).count();
        let messages = rows.into_iter().flatten().collect();
        let (batches, with_pointers, folded) = Default::default();
        let mut conversation = Self { session, setup, messages, batches, with_pointers, folded, turn };
        let open_calls = conversation.pair()?;
        let batches: Vec<_> = conversation.messages.iter().filter_map(Batch::stated_in).collect();
        batches.into_iter().for_each(|batch| conversation.take_in(batch));

        let report = |count, what, how| {
            (count > 0).then(|| format!("Repaired the session: {} {how}.", text::counted(count, what)))
        };
        let left_out = report(damaged, "damaged record", "left out");
        let closed = report(open_calls, "unfinished call", "marked as such, and not run again");
        Ok((conversation, left_out.into_iter().chain(closed).collect()))
    }

    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// Those after the last that was cleared.
    pub fn in_sight(&self) -> &[Message] {
        &self.messages[self.cleared_messages()..]
    }

    pub fn cleared_messages(&self) -> usize {
        self.batches.last().map_or(0, |batch| self.end_of(batch.calls))
    }

    /// How many calls in `messages` are left of the conversation's first `calls`.
    fn left_of(&self, calls: usize) -> usize {
        calls.checked_sub(self.folded.calls).map_or(self.folded.left_before, |later| self.folded.left + later)
    }

    fn end_of(&self, calls: usize) -> usize {
        cleared::end_of(&self.messages, self.left_of(calls))
    }

    pub fn batches(&self) -> &[Batch] {
        &self.batches
    }

    /// The messages to the model that it can still read.
    pub fn heard(&self) -> impl DoubleEndedIterator<Item = &str> + Clone {
        self.heard_once_cleared(0)
    }

    /// The same, once so many `more` of them are cleared.
    pub fn heard_once_cleared(&self, more: usize) -> impl DoubleEndedIterator<Item = &str> + Clone {
        let cleared = self.cleared_messages() + more;
        self.messages.iter().enumerate().filter_map(move |(index, message)| match message {
            Message::User { text, .. } => Some(text.as_str()),
            Message::ToolResult { text, .. } => (index >= cleared).then_some(text.as_str()),
            Message::Assistant(_) => None,
        })
    }

    /// Whether the newest description of an intent that the model can read has these `terms`. `None` if there is none.
    pub fn has_terms(&self, terms: &str) -> Option<bool> {
        self.heard().rev().find_map(|text| text.rfind("<intent_context>").map(|at| text[at..].starts_with(terms)))
    }

    /// How many of the model's turns still have their results, if some have lost them.
    pub fn turns_in_sight(&self) -> Option<usize> {
        let is_turn = |message: &&Message| matches!(message, Message::Assistant(_));
        self.batches.last().map(|_| self.in_sight().iter().filter(is_turn).count())
    }

    /// Whoever clears the results, the log must be there. Reasoning may always go from the start of a history.
    fn take_in(&mut self, batch: Batch) {
        let (start, end) = (self.cleared_messages(), self.end_of(batch.calls));
        let Some(old) = self.messages.get_mut(start..end).filter(|old| !old.is_empty()) else { return };
        // The model hears of a missing log if it looks for it.
        let _ = cleared_output::keep(self.session.workspace(), batch.log, || cleared::log(old).0);
        cleared::drop_reasoning(old);
        self.batches.push(batch);
    }

    /// For a provider that does not clear results itself. All reasoning up to the note goes, being bound to them.
    pub fn put_in_pointers(&mut self) {
        for index in self.with_pointers..self.batches.len() {
            let batch = self.batches[index];
            let calls_before = index.checked_sub(1).map_or(0, |before| self.batches[before].calls);
            let [oldest, start, end] = [self.folded.calls, calls_before, batch.calls].map(|calls| self.end_of(calls));
            cleared::clear(&mut self.messages[start..end], index + 1);
            let note = self.messages.iter().position(|message| Batch::stated_in(message) == Some(batch));
            cleared::drop_reasoning(&mut self.messages[..note.unwrap_or(end)]);
            if batch.calls >= self.folded.calls + folding::LEAST_CALLS {
                let (turns, left_before) = (folding::fold(self.messages.drain(oldest..end)), self.folded.left);
                let left = left_before + cleared::exchanges(&turns).len();
                self.folded = Folded { calls: batch.calls, left, left_before };
                self.messages.splice(oldest..oldest, turns);
            }
        }
        self.with_pointers = self.batches.len();
    }

    /// What a request says of the clearings.
    pub fn cleared(&self) -> Cleared<'static> {
        let reach = |back| self.batches.iter().nth_back(back).map_or(0, |batch| self.left_of(batch.calls));
        let by_provider = (self.with_pointers < self.batches.len()).then_some(cleared::WRITERS);
        Cleared { calls: reach(0), calls_before: reach(1), by_provider }
    }

    pub fn replies(&self) -> impl DoubleEndedIterator<Item = &Turn> {
        self.messages
            .iter()
            .filter_map(|message| if let Message::Assistant(turn) = message { Some(turn) } else { None })
    }

    /// The text of the model's latest turn.
    pub fn last_words(&self) -> &str {
        self.replies().next_back().map_or("", |turn| turn.text.trim())
    }

    pub fn save_setup(&self) -> Result<()> {
        Ok(conversations::set_setup(&self.session, &self.setup)?)
    }

    pub fn has_replies(&self) -> bool {
        self.replies().next().is_some()
    }

    pub fn turn(&self) -> i64 {
        self.turn
    }

    pub fn append(&mut self, message: Message, origin: Origin) -> Result<()> {
        let turn = self.turn + i64::from(matches!(origin, Origin::Person(_)));
        conversations::append(&self.session, &self.setup, turn, &message, origin)?;
        live::settle(&self.session);
        if let Origin::Summary = origin {
            (self.messages, self.batches, self.with_pointers, self.folded) = Default::default();
        }
        Batch::stated_in(&message).into_iter().for_each(|batch| self.take_in(batch));
        self.messages.push(message);
        self.turn = turn;
        Ok(())
    }

    /// Answers calls that will not be run, since providers refuse a history with an open call.
    pub fn close(&mut self, calls: &[ToolCall], why: &str) -> Result<()> {
        calls.iter().try_for_each(|call| self.append(Message::result(call, why, true), Origin::Work))
    }

    /// The one change to stored messages: what the server no longer accepts is dropped for good.
    pub fn repair(&mut self, repair: Repair) -> Result<()> {
        conversations::rewrite(&self.session, |stored| repair.apply(stored))?;
        repair.apply(&mut self.messages);
        self.pair().map(drop)
    }

    /// Gives every call a result straight after it, and counts those at the end that had none.
    fn pair(&mut self) -> Result<usize> {
        let (messages, missing) = paired(std::mem::take(&mut self.messages));
        self.messages = messages;
        let count = missing.len();
        missing.into_iter().try_for_each(|result| self.append(result, Origin::Work)).map(|()| count)
    }

    /// All that the person has asked in this conversation, oldest first.
    pub fn prompts(&self) -> Result<Vec<String>> {
        let turns = conversations::turns(self.session.workspace(), self.session.id())?;
        Ok(turns.into_iter().map(|(_, prompt)| prompt).collect())
    }
}
