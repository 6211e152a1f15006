//! Whose turn it is. The intent file and the other processes' claims are read anew each time, since both change.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};

use bailiwick_engine::fleet::State;
use bailiwick_engine::session::claims::{self, Claim};
use bailiwick_engine::session::conversations;
use bailiwick_engine::workspace::intents::{self, Listed};
use bailiwick_engine::{Intent, IntentId, SessionId, Status};
use bailiwick_text as text;

use super::member::{self, Outcome};
use super::{Fleet, Member};
use crate::error::Result;

const TICK: Duration = Duration::from_millis(100);
/// An editor may leave the intent file empty or broken for a moment.
const PATIENCE: Duration = Duration::from_secs(10);

enum Turn {
    Start(Claim),
    /// It waits, or will never start, for this reason.
    Held(State, String),
}

/// What one look at the queue goes by. It is read once, so that a long queue costs little.
struct Round<'a> {
    intents: &'a Listed,
    /// The live claims: an intent and its session.
    claimed: Vec<(Intent, SessionId)>,
    /// How many more are told whose scope holds them up. Were all told, each end of an agent would be news for all.
    explanations: usize,
}

impl Fleet {
    pub(super) fn work_through_queue(&mut self) -> Result<()> {
        let (ending, ended) = mpsc::channel();
        let mut work = || {
            loop {
                self.pass_on_stops()?;
                self.start_those_due(&ending)?;
                if self.members.iter().all(|member| member.state.is_final()) {
                    return Ok(());
                }
                for (index, Outcome { state, reason }) in ended.recv_timeout(TICK).into_iter().chain(ended.try_iter()) {
                    self.set(index, state, &reason)?;
                    if state != State::Done {
                        self.stored.settle(&self.members[index].intent.id)?;
                    }
                }
            }
        };
        let worked = work();
        if worked.is_err() {
            self.members.iter().for_each(|member| member.interrupt.store(true, Ordering::Relaxed));
            drop(ending);
            ended.iter().for_each(drop);
        }
        worked
    }

    fn pass_on_stops(&self) -> Result<()> {
        let stops = self.stored.stops()?;
        let stopped = self.members.iter().filter(|member| self.is_interrupted() || stops.contains(&member.intent.id));
        stopped.for_each(|member| member.interrupt.store(true, Ordering::Relaxed));
        Ok(())
    }

    fn start_those_due(&mut self, ending: &Sender<(usize, Outcome)>) -> Result<()> {
        let queued: Vec<_> =
            (0..self.members.len()).filter(|&index| self.members[index].state == State::Queued).collect();
        if queued.is_empty() {
            return Ok(());
        }
        // Or two fleets could start overlapping intents at the same moment.
        let _only_scheduler = self.workspace.store().lock("fleet scheduling")?;
        let claims = claims::claimants(&self.workspace)?;
        let listed = intents::with_drafts(&self.workspace);
        let mut round = listed.as_ref().map(|intents| {
            let read = |(id, session): (IntentId, SessionId)| Some((intents.find(&id)?.clone(), session));
            Round { intents, claimed: claims.into_iter().filter_map(read).collect(), explanations: self.settings.jobs }
        });
        let mut running = self.members.iter().filter(|member| member.state == State::Working).count();
        for index in queued {
            let member = &self.members[index];
            let turn = match &mut round {
                round if member.interrupt.load(Ordering::Relaxed) && member.intent.status != Status::Done => {
                    let is_taken = round.iter().flat_map(|it| &it.claimed).any(|(it, _)| it.id == member.intent.id);
                    let reason = if is_taken { "Left to the session that has it." } else { "Stopped before its turn." };
                    Ok(Turn::Held(State::Stopped, reason.into()))
                }
                _ if running >= self.settings.jobs => continue,
                Ok(round) => self.turn_of(index, round).map_err(|error| error.to_string()),
                Err(broken) => Err(broken.to_string()),
            };
            match turn {
                Ok(Turn::Start(claim)) => {
                    self.start(index, claim, ending.clone())?;
                    let Member { intent, session, .. } = &self.members[index];
                    round.iter_mut().for_each(|round| round.claimed.push((intent.clone(), session.clone())));
                    running += 1;
                }
                Ok(Turn::Held(state, reason)) => self.set(index, state, &reason)?,
                Err(problem) => {
                    let since = self.members[index].unreadable_since.get_or_insert_with(Instant::now);
                    let state = if since.elapsed() > PATIENCE && running == 0 { State::Skipped } else { State::Queued };
                    self.set(index, state, &problem)?;
                    continue;
                }
            }
            self.members[index].unreadable_since = None;
        }
        Ok(())
    }

    fn turn_of(&mut self, index: usize, round: &mut Round) -> Result<Turn> {
        let member = &mut self.members[index];
        let now = match round.intents.find(&member.intent.id) {
            Some(now) => now.clone(),
            None => intents::find(&self.workspace, &member.intent.id)?,
        };
        member.intent = Intent { depends_on: std::mem::take(&mut member.intent.depends_on), ..now };
        if let Some((_, session)) = round.claimed.iter().find(|(other, _)| other.id == member.intent.id) {
            member.session.clone_from(session);
            return Ok(Turn::Held(State::Queued, format!("session {session} has it")));
        }
        self.turn_of_unclaimed(&self.members[index].intent, round)
    }

    /// What needs the disk comes last, since those that wait are looked at again and again.
    fn turn_of_unclaimed(&self, intent: &Intent, round: &mut Round) -> Result<Turn> {
        if let Some(Outcome { state, reason }) = Outcome::of_closed(intent) {
            return Ok(Turn::Held(state, reason));
        }
        if self.pool.spending.exhausted().is_some() {
            return Ok(Turn::Held(State::Stopped, "The budget is spent. --max-cost raises it.".into()));
        }
        if let Some(turn) = intent.depends_on.iter().find_map(|needed| self.held_up_by(needed, round)) {
            return Ok(turn);
        }
        let collides =
            |(other, _): &&(Intent, SessionId)| intents::may_collide(&self.workspace, &other.scope, &intent.scope);
        if !self.settings.allow_overlap
            && let Some((other, _)) = round.claimed.iter().find(collides)
        {
            let whose = if round.explanations > 0 { &other.id } else { "another" };
            round.explanations = round.explanations.saturating_sub(1);
            return Ok(Turn::Held(State::Queued, format!("its scope may overlap {whose}'s")));
        }
        if intent.issue.is_some() && intent.scope.patterns().is_empty() {
            let id = text::one_line(&intent.id, 80);
            let why =
                format!("Its issue has no scope yet. `bailiwick intent edit {id} --add-scope GLOB` gives it one.");
            return Ok(Turn::Held(State::Skipped, why));
        }
        if intents::is_frozen(&self.workspace, &intent.id)? {
            return Ok(Turn::Held(State::Skipped, "It is frozen by .intentignore.".into()));
        }
        let Some(claim) = claims::try_claim(&self.workspace, &intent.id)? else {
            return Ok(Turn::Held(State::Queued, "another session has it".into()));
        };
        // A session outside the fleet may have come and gone since the round began.
        Ok(match Outcome::of_closed(&intents::find(&self.workspace, &intent.id)?) {
            Some(Outcome { state, reason }) => Turn::Held(state, reason),
            None => Turn::Start(claim),
        })
    }

    fn held_up_by(&self, needed: &IntentId, round: &Round) -> Option<Turn> {
        let skipped =
            |why: &str| Turn::Held(State::Skipped, format!("It depends on {}, {why}.", text::one_line(needed, 80)));
        let member = self.places.get(needed).map(|&index| &self.members[index]);
        let is_claimed = || round.claimed.iter().any(|(other, _)| other.id == *needed);
        if member.is_some_and(|member| !member.state.is_final()) || is_claimed() {
            return Some(Turn::Held(State::Queued, format!("after {needed}")));
        }
        match (round.intents.find(needed).map(|intent| intent.status), member) {
            (Some(Status::Done), _) => None,
            (None, _) => Some(skipped("which is no intent")),
            (Some(status), _) if !status.is_open() => Some(skipped(&format!("which is {status}"))),
            (Some(_), Some(member)) => Some(skipped(&format!("which was {}", member.state))),
            (Some(_), None) => Some(skipped("which is not done. Name that one too")),
        }
    }

    fn start(&mut self, index: usize, claim: Claim, ending: Sender<(usize, Outcome)>) -> Result<()> {
        let intent = self.members[index].intent.clone();
        let left = claims::conversation_to_take_over(&self.workspace, &intent.id)?;
        let driver = Arc::clone(&self.settings.driver);
        let left = left.filter(|left| driver.can_take_over(&self.workspace, &intent, left));
        let step = if left.is_some() { "taking over its conversation" } else { "starting" };
        let reserved =
            Some(&self.members[index].session).filter(|id| !conversations::exists(&self.workspace, id).unwrap_or(true));
        let name = left.or(reserved.cloned());
        let session = self.session(name.as_deref(), &intent.id, &self.members[index].interrupt)?;
        claims::hold(&session, claim)?;
        self.stored.unsettle(&intent.id, session.id())?;
        self.members[index].session = session.id().to_owned();
        self.set(index, State::Working, step)?;
        let (options, listener) = (self.settings.options.clone(), self.listener_for(&intent.id));
        let started = std::thread::Builder::new().spawn(move || {
            let outcome = member::work(&session, &intent, || driver.work(&session, &intent, &options, listener));
            // The claim goes with the session, and must be free before the next turn is given.
            drop(session);
            let _ = ending.send((index, outcome));
        });
        match started {
            Ok(_) => Ok(()),
            Err(cause) => self.set(index, State::Stopped, &format!("No thread could start: {cause}. Lower --jobs.")),
        }
    }
}
