//! Taking a worker's result in. It is first stored, and then landed. Each step can be repeated, so a kill loses nothing.

use std::io::Read;
use std::path::PathBuf;

use bailiwick_ids::SessionId;
use bailiwick_intent::{Edit, Status};
use bailiwick_ledger::Unpacker;
use bailiwick_text as text;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::admission::Admission;
use super::base::lock_name;
use crate::base::outcome::Refusal;
use crate::features::{comments, lessons};
use crate::fleet::presence;
use crate::session::workers::{self, Order, Report, Returned, Worker};
use crate::session::{Session, conversations, requests};
use crate::workspace::memory_file::Lesson;
use crate::workspace::{Workspace, intents};

pub(super) const KIND: &str = "result";
const WORDS_BYTES: usize = 20_000;

/// What a worker's agent has said and spent.
#[derive(Serialize, Deserialize)]
pub(super) struct Account {
    pub conversation: Option<conversations::Carried>,
    pub requests: Vec<requests::Carried>,
}

/// After a conflict or a refusal nothing has landed. The session's next base brings the work and the reason to its agent.
#[derive(Debug, PartialEq)]
pub enum Arrival {
    /// Now, or when it first came. Unfinished work lands too.
    Landed {
        report: Report,
        files: Vec<PathBuf>,
    },
    Conflict {
        files: Vec<PathBuf>,
    },
    Refused {
        why: String,
    },
    /// It answers another base than the session's latest.
    Superseded,
}

/// Takes in what [`super::PrivateCheckout::pack_result`] wrote. After an error nothing has landed.
pub fn take_in(session: &Session, result: impl Read) -> Result<Arrival, Refusal> {
    let _only_one = session.workspace().store.lock(&lock_name(session.id()))?;
    receive(session, result)?.map_or(Ok(Arrival::Superseded), |worker| conclude(session, &worker))
}

/// Whether a result for the session's latest base has arrived, with its cost and conversation.
pub fn has_answered(workspace: &Workspace, session: &SessionId) -> Result<bool, Refusal> {
    Ok(workers::find(workspace, session)?.is_some_and(|worker| worker.has_answered()))
}

/// Whether the session's conversation tells of changes that the checkout never got.
pub fn has_unlanded_work(workspace: &Workspace, session: &SessionId) -> Result<bool, Refusal> {
    Ok(unlanded(workspace, session)?.is_some())
}

/// Refuses a session with such changes, since its agent would believe that they are here.
pub fn check_landed(workspace: &Workspace, session: &SessionId) -> Result<(), Refusal> {
    let Some(Worker { intent, attempt, .. }) = unlanded(workspace, session)? else { return Ok(()) };
    let id = text::one_line(&intent, 80);
    let next = match attempt {
        Some(number) => format!("`bailiwick pick {id} {number}` brings them in."),
        None => format!("`bailiwick fleet {id}` goes on with them, if it runs where it did before."),
    };
    Err(Refusal::error(format!("Session {session} cannot go on here, since its changes have not landed."), next))
}

pub(super) fn unlanded(workspace: &Workspace, session: &SessionId) -> Result<Option<Worker>, Refusal> {
    let worker = workers::find(workspace, session)?.filter(|worker| !worker.is_settled && !worker.files.is_empty());
    match worker.as_ref().and_then(|worker| worker.result.as_ref()) {
        Some(result) if !workspace.ledger().has_taken_in(&result.ticket)? => Ok(worker),
        _ => Ok(None),
    }
}

/// Does whatever is left to do for a stored result.
pub(super) fn conclude(session: &Session, worker: &Worker) -> Result<Arrival, Refusal> {
    let Some(Returned { ticket, .. }) = &worker.result else { return Ok(Arrival::Superseded) };
    if !session.workspace().ledger().has_taken_in(ticket)? {
        let intent = intents::find(session.workspace(), &worker.intent)?;
        if !intent.status.is_open() {
            return Ok(Arrival::Refused { why: format!("{} is {} by now.", intent.id, intent.status) });
        }
        match land(session, worker, ticket)? {
            Arrival::Landed { .. } => {}
            other => return Ok(other),
        }
    }
    if !worker.is_settled {
        settle(session, worker)?;
    }
    Ok(landed(worker))
}

/// Stores a result with its conversation and cost, unless one for that base has come before. It changes no file.
pub(super) fn receive(session: &Session, result: impl Read) -> Result<Option<Worker>, Refusal> {
    let (workspace, mut unpacker) = (session.workspace(), Unpacker::new(result, KIND)?);
    let mut returned: Returned = unpacker.value()?;
    let worker = workers::find(workspace, session.id())?.filter(|worker| worker.terms.ticket == returned.ticket);
    let Some(mut worker) = worker else { return Ok(None) };
    if worker.has_answered() {
        return Ok(Some(worker));
    }
    let Account { mut conversation, requests } = unpacker.value()?;
    let mut files = workspace.ledger().receive_work(&mut unpacker, &worker.intent, session.id())?;
    unpacker.finish()?;
    returned.lines = files.iter().map(|file| workspace.ledger().lines_changed_by(file)).sum::<Result<_, _>>()?;

    let (mut redactor, Report { reason, message, answer }) = (workspace.redactor(), &mut returned.report);
    for words in [reason, message].into_iter().chain(answer) {
        *words = text::printable(&text::clip_middle(&redactor.redact_stored(words), WORDS_BYTES));
    }
    // An attempt that had passed, and was handed back for a clash, can still be reviewed and picked as it was.
    let has_got_worse = worker.attempt.is_some() && !returned.report.has_passed();
    if let Some(earlier) = worker.result.take().filter(|earlier| has_got_worse && earlier.report.has_passed()) {
        (returned, files) = (Returned { ticket: returned.ticket, ..earlier }, std::mem::take(&mut worker.files));
    }
    let order = &worker.terms.order;
    conversation.iter_mut().for_each(|conversation| keep_to_address(&mut conversation.setup, order));
    let cost = requests.iter().filter_map(requests::Carried::cost).reduce(|sum, cost| sum + cost);
    workspace.store.write(|db| {
        conversation.iter().try_for_each(|conversation| conversation.store(db, session))?;
        requests.iter().try_for_each(|request| request.store(db, session.id(), &worker.intent))?;
        cost.map_or(Ok(()), |cost| {
            presence::add_workers_cost(db, session.id(), order.model.as_deref().unwrap_or_default(), cost)
        })?;
        workers::receive(db, session.id(), &returned, &files)
    })?;
    Ok(Some(Worker { result: Some(returned), files, is_settled: false, ..worker }))
}

/// A conversation that is resumed here sends the person's key to the model and address in its set-up, so no worker may choose those.
fn keep_to_address(setup: &mut serde_json::Map<String, Value>, order: &Order) {
    if let Some(model) = &order.model {
        setup.insert("model".into(), model.as_str().into());
    }
    setup.insert("base_url".into(), order.base_url.as_deref().filter(|_| order.model.is_some()).into());
}

/// Merges a stored result's changes into the checkout, all or none.
pub(super) fn land(session: &Session, worker: &Worker, ticket: &str) -> Result<Arrival, Refusal> {
    let admission = Admission::new(session, &worker.intent, &worker.files)?;
    let refused: Vec<_> = worker.files.iter().filter_map(|file| admission.check(file).err()).collect();
    if !refused.is_empty() {
        return Ok(Arrival::Refused { why: text::some_of(refused, 5, " ") });
    }
    let files = session.workspace().ledger().take_in(&worker.files, ticket)?;
    Ok(if files.is_empty() { landed(worker) } else { Arrival::Conflict { files } })
}

fn landed(worker: &Worker) -> Arrival {
    let report = worker.result.as_ref().map(|result| result.report.clone()).unwrap_or_default();
    Arrival::Landed { report, files: worker.files.iter().map(|file| file.path.clone()).collect() }
}

/// All that follows once the changes are in.
pub(super) fn settle(session: &Session, worker: &Worker) -> Result<(), Refusal> {
    let (workspace, id) = (session.workspace(), &worker.intent);
    let Some(result) = &worker.result else { return Ok(()) };
    intents::publish_draft(workspace, id)?;
    // An `AGENT.md` that takes no lessons is no reason to fail work that has landed.
    let _ = lessons::adopt(workspace, &Vec::from_iter(result.lessons.iter().filter_map(|line| Lesson::parse(line))));
    if result.is_done {
        for comment in comments::open(workspace, id)?.iter().filter(|it| result.answered.contains(&it.id)) {
            comments::note_shown(workspace, comment.id, session.id())?;
        }
        comments::answer(workspace, id, session.id(), result.reply.as_deref().unwrap_or_default())?;
    }
    // An attempt's checks run once more here, and that completes the intent.
    if result.is_done && worker.attempt.is_none() {
        intents::edit(workspace, id, |intent| {
            let is_done = intent.status.is_open() && comments::open(workspace, id)?.is_empty();
            Ok(Edit { status: is_done.then_some(Status::Done), ..Edit::default() })
        })?;
    }
    workers::settle(workspace, session.id())
}
