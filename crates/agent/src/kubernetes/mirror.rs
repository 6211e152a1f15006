//! Attending to a Pod over one link. Its agent gets the same rows in the store as a local one, so the board and the hub
//! need not know where it runs.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{BufWriter, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Sender};
use std::thread::Scope;
use std::time::{Duration, Instant};

use bailiwick_engine::fleet::{State, presence, workers};
use bailiwick_engine::session::{conversations, live};
use bailiwick_engine::{Inbox, Part};

use super::connection::{Connection, Heard};
use super::job::Job;
use super::kubectl::Failure;
use super::member::Member;
use super::wire::{FromPod, Happening, Status, ToPod, VERSION};
use crate::conversation::Setup;
use crate::error::{Error, Result};
use crate::event::Event;

const TICK: Duration = Duration::from_millis(100);

pub(super) enum Visit {
    Result(File),
    /// The Pod has no work yet, and is to get none.
    Unused,
    Broken {
        failure: Failure,
        was_linked: bool,
    },
}

struct Mirror<'a> {
    member: &'a Member<'a>,
    job: &'a mut Job,
    connection: Connection,
    /// The ids of the mail, and of the comments, that this link has carried.
    sent: HashSet<i64>,
    sent_comments: HashSet<i64>,
    is_stop_sent: bool,
    /// The Pod's approvals that were put to the person, each with a flag that takes the question back.
    asked: HashMap<i64, Arc<AtomicBool>>,
    answers: Sender<ToPod>,
}

pub(super) fn visit(member: &Member, job: &mut Job, pod: &str) -> Result<Visit> {
    let connection = match Connection::open(&job.target.kubectl, pod, member.session.workspace().store().dir()) {
        Ok(connection) => connection,
        Err(failure) => return Ok(Visit::Broken { failure, was_linked: false }),
    };
    let (answers, answered) = mpsc::channel();
    std::thread::scope(|scope| {
        let (sent, sent_comments, is_stop_sent, asked) = Default::default();
        let mut mirror = Mirror { member, job, connection, sent, sent_comments, is_stop_sent, asked, answers };
        let (mut was_linked, mut due, mut events) = (false, Instant::now(), 0);
        loop {
            match mirror.connection.next(TICK) {
                Err(failure) => return Ok(Visit::Broken { failure, was_linked }),
                Ok(Some(Heard::Result(file))) => return Ok(Visit::Result(file)),
                Ok(Some(Heard::Line(line))) => match *line {
                    FromPod::Hello { version, .. } if version != VERSION => return Err(other_version(&version)),
                    FromPod::Hello { has_base: false, .. } if member.is_to_stop() => return Ok(Visit::Unused),
                    FromPod::Hello { has_base, .. } => was_linked = mirror.greet(has_base).map(|()| true)?,
                    FromPod::Message { index, message } => {
                        let Job { mark, attempt, .. } = &mirror.job;
                        let setup = Setup::for_copy(attempt.model.clone());
                        conversations::append_copy(member.session, &setup, (*mark, index), &message)?;
                        live::settle(member.session);
                    }
                    FromPod::Event(event) => {
                        events += 1;
                        if events > mirror.job.attempt.events {
                            mirror.job.attempt.events = events;
                            serde_json::from_value(event).into_iter().for_each(|it| mirror.pass_on(it));
                        }
                    }
                    FromPod::Status(status) => mirror.show(status, scope)?,
                    FromPod::Alive | FromPod::Result { .. } => {}
                },
                Ok(None) => {}
            }
            if was_linked && due <= Instant::now() {
                answered.try_iter().for_each(|answer| mirror.connection.send(answer));
                mirror.send_words_and_stop()?;
                due = Instant::now() + TICK;
            }
        }
    })
}

impl<'a> Mirror<'a> {
    fn greet(&mut self, has_base: bool) -> Result<()> {
        // First, so that the agent reads them before its first step.
        self.send_words_and_stop()?;
        if has_base {
            return Ok(());
        }
        let session = self.member.session;
        presence::show_step(session, State::Working, "sending the base tree to its Pod");
        let order = crate::workers::order(session, self.member.options, None)?;
        let base = tempfile::tempfile_in(session.workspace().store().dir())?;
        let mut out = BufWriter::new(&base);
        self.member.cluster.in_turn(|| workers::pack(session, &order, &mut out))?;
        out.flush()?;
        drop(out);
        Ok(self.connection.send_base(self.member.flags(), base)?)
    }

    fn send_words_and_stop(&mut self) -> Result<()> {
        if self.member.is_to_stop() && !std::mem::replace(&mut self.is_stop_sent, true) {
            self.connection.send(ToPod::Stop);
        }
        let unsent = Inbox::of(self.member.session).all()?.into_iter().filter(|(id, _)| self.sent.insert(*id));
        unsent.for_each(|(id, mail)| self.connection.send(ToPod::Mail { id, mail }));
        let comments = workers::open_comments(self.member.session.workspace(), &self.member.intent.id)?;
        let unsent = comments.into_iter().filter(|comment| self.sent_comments.insert(comment.id()));
        unsent.for_each(|comment| self.connection.send(ToPod::Comment(comment)));
        Ok(())
    }

    fn pass_on(&mut self, happening: Happening) {
        let session = self.member.session;
        match &happening {
            Happening::Text { text } => live::show(session, Part::Text, text),
            Happening::Reasoning { text } => live::show(session, Part::Reasoning, text),
            Happening::Output { text } => live::show(session, Part::Output, text),
            Happening::Retry { .. } => live::settle(session),
            Happening::Session { model, .. } => self.job.attempt.model.clone_from(model),
            _ => {}
        }
        (self.member.listener)(match &happening {
            Happening::Session { model, profile } => {
                Event::Session { session: session.id(), model, profile: *profile, intent: Some(&self.member.intent.id) }
            }
            Happening::Prompt { text } => Event::Prompt { text },
            Happening::Text { text } => Event::Text { text },
            Happening::Reasoning { text } => Event::Reasoning { text },
            Happening::Retry { reason, wait_ms } => Event::Retry { reason, wait_ms: *wait_ms },
            Happening::Usage { usage, cost } => Event::Usage { usage: *usage, cost: *cost },
            Happening::Call { cmd, args } => Event::Call { cmd, args },
            Happening::Output { text } => Event::Output { text },
            Happening::Result(result) => Event::Result(result),
            Happening::Notice { text } => Event::Notice { text },
        });
    }

    fn show<'scope>(&mut self, status: Status, scope: &'scope Scope<'scope, '_>) -> Result<()>
    where
        'a: 'scope,
    {
        let (session, attempt) = (self.member.session, &mut self.job.attempt);
        self.member.spending.add(status.spent.beyond(attempt.spent));
        (attempt.spent, attempt.files) = (status.spent, status.files);
        let inbox = Inbox::of(session);
        let is_new = |id: &i64| status.read.contains(id) && attempt.read.iter().all(|(known, _)| known != id);
        let read: Vec<_> = inbox.all()?.into_iter().filter(|(id, _)| is_new(id)).collect();
        attempt.read.extend(read);
        self.job.save(session.workspace())?;
        self.job.attempt.read.iter().try_for_each(|(id, _)| inbox.remove(*id))?;

        if let Some((state @ (State::Working | State::Waiting), step)) = &status.step {
            presence::show_step(session, *state, step);
        }
        status.context.inspect(|context| presence::show_context(session, context));

        for (id, is_withdrawn) in &self.asked {
            is_withdrawn.store(status.questions.iter().all(|(waiting, _)| waiting != id), Ordering::Relaxed);
        }
        for (id, question) in status.questions {
            if self.asked.contains_key(&id) {
                continue;
            }
            let (is_withdrawn, answers) = (Arc::clone(self.asked.entry(id).or_default()), self.answers.clone());
            scope.spawn(move || {
                let is_withdrawn = || is_withdrawn.load(Ordering::Relaxed);
                let answer = workers::relay(session, &question, &is_withdrawn).unwrap_or_default();
                // Nobody has said no to a question that was taken back.
                (!is_withdrawn()).then(|| answers.send(ToPod::Answer { id, answer }).is_ok())
            });
        }
        Ok(())
    }
}

impl Drop for Mirror<'_> {
    /// The next link asks again.
    fn drop(&mut self) {
        self.asked.values().for_each(|is_withdrawn| is_withdrawn.store(true, Ordering::Relaxed));
    }
}

fn other_version(version: &str) -> Error {
    let version = bailiwick_text::one_line(version, 40);
    Error::Cluster(format!("The image holds bailiwick {version}, and this is {VERSION}. Use the same on both sides."))
}
