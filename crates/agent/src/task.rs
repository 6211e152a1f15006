//! The loop: ask the model, run its calls, and go on until the work is done or a limit is reached.

use bailiwick_engine::commands::{BUS, COMPLETE_INTENT, EXECUTE_COMMAND, PROPOSE_INTENT, PROPOSE_PLAN, READ_JOB};
use bailiwick_engine::features::comments::telling::Reader;
use bailiwick_engine::features::hooks;
use bailiwick_engine::fleet::{State, presence};
use bailiwick_engine::session::{claims, handshake, inbox, live};
use bailiwick_engine::{Caller, CommandResult, IntentId, Session};
use bailiwick_model::{Error as ModelError, Finish, Image, Message, Reply, ToolCall, Turn};
use bailiwick_text as text;
use serde::Deserialize;
use serde_json::json;

use crate::agent_core::AgentCore;
use crate::conversation::Origin;
use crate::ending::{Ending, StopReason};
use crate::error::{Error, Result};
use crate::event::Event;
use crate::overlap::Overlap;
use crate::profile::ModelProfile;
use crate::repeats::{Progress, Repeats};
use crate::verdict::{self, Evidence};
use crate::{clearing, compaction, input, news, refusals, rereads};

/// How often the person's Stop hooks can send a model back to one task.
const OBJECTIONS: u32 = 8;
/// How often one request is repaired and sent again.
const RECOVERIES: u32 = 3;

const NOT_RUN: &str = "Not run: the person interrupted the agent first.";
const HALTED: &str = "Not run: a hook stopped the agent first.";
const TOO_SOON: &str = "Not run: an earlier call of this turn failed. Look at that first.";
const EMPTY: &str = "Your reply was empty. Go on with the task, or say what blocks you.";
const SILENT: &str =
    "The model gave two empty replies in a row, so the work is not done. Try again, or try another model.";
const CUT_OFF: &str = "Your reply was cut off by the output limit. Go on from where it ended, in smaller steps.";
const CIRCLING: &str = "You are repeating the same calls and getting the same results. Do something different, \
                        or stop and say what blocks you.";

/// The work on one request of the person's.
struct Task<'a> {
    core: &'a mut AgentCore,
    profile: &'a mut dyn ModelProfile,
    max_turns: u32,
    turns: u32,
    objections: u32,
    repeats: Repeats,
    /// The model's last reply was empty.
    was_silent: bool,
    evidence: Evidence,
}

pub(crate) fn run(core: &mut AgentCore, profile: &mut dyn ModelProfile, max_turns: u32) -> Result<Ending> {
    Task::new(core, profile, max_turns).run()
}

/// Gets and stores one more turn of a model whose work is over. Its calls are left open.
pub(crate) fn one_more_turn(core: &mut AgentCore, profile: &mut dyn ModelProfile) -> Result<Turn> {
    Ok(Task::new(core, profile, 1).next_reply()?.turn)
}

pub(crate) fn reached_limit(session: &Session, turns: u32, max_turns: u32, is_chat: bool) -> Option<Ending> {
    if session.is_interrupted() {
        Some(Ending::Interrupted)
    } else if turns >= max_turns {
        let turns = text::counted(max_turns as usize, "turn");
        let next = if is_chat { "Say \"go on\", or raise --max-turns" } else { "--max-turns raises it" };
        Some(StopReason::MaxTurns.because(format!("Reached the limit of {turns}. {next}.")))
    } else {
        None
    }
}

impl<'a> Task<'a> {
    fn new(core: &'a mut AgentCore, profile: &'a mut dyn ModelProfile, max_turns: u32) -> Self {
        let evidence = Evidence { began_at: bailiwick_store::now_ms(), ..Evidence::default() };
        Self {
            core,
            profile,
            max_turns,
            turns: 0,
            objections: 0,
            repeats: Repeats::default(),
            was_silent: false,
            evidence,
        }
    }

    fn run(mut self) -> Result<Ending> {
        live::set_at_work(&self.core.session, true);
        let ending = loop {
            match self.step() {
                Ok(None) => {}
                // Words that came while the checks ran. A chat takes them as its next turn.
                Ok(Some(Ending::Done))
                    if !self.core.is_chat && self.core.planned.is_empty() && inbox::has_words(&self.core.session) => {}
                Ok(Some(Ending::Done)) if news::has_unseen_comments(self.core) => {}
                Ok(Some(ending)) => break Ok(ending),
                Err(Error::Model(ModelError::Interrupted)) => break Ok(Ending::Interrupted),
                Err(Error::OverBudget(message)) => break Ok(StopReason::MaxCost.because(message)),
                Err(error) => break Err(error),
            }
        };
        if matches!(ending, Ok(Ending::Done)) {
            Reader::of(&self.core.session).answer(self.core.last_words())?;
        }
        // A turn that ended for another reason must not leave this to the next.
        hooks::take_halt(&self.core.session);
        live::set_at_work(&self.core.session, false);
        if matches!(handshake::open_intent(&self.core.session), Ok(None)) {
            claims::release(&self.core.session)?;
        }
        ending
    }

    /// One turn of the model's, and what follows from it.
    fn step(&mut self) -> Result<Option<Ending>> {
        if let Some(ending) = reached_limit(&self.core.session, self.turns, self.max_turns, self.core.is_chat) {
            return Ok(Some(ending));
        }
        self.core.budget.check(self.core.is_chat)?;
        self.core.session.workspace().is_in_place()?;
        self.turns += 1;
        news::pass_on(self.core, &self.profile.settings())?;
        input::read_mail(self.core, self.profile, false)?;
        if news::pass_on_comments(self.core)? {
            (self.evidence.is_verified, self.evidence.was_reviewed) = (false, true);
        }
        self.evidence.had_open_intent =
            self.evidence.had_open_intent || matches!(handshake::open_intent(&self.core.session), Ok(Some(_)));
        presence::show_step(&self.core.session, State::Working, "thinking");
        if let Some(message) = hooks::take_halt(&self.core.session) {
            return Ok(Some(StopReason::Hook.because(message)));
        }
        let Reply { turn, finish, .. } = self.next_reply()?;
        let is_silent = turn.calls.is_empty() && turn.text.trim().is_empty() && !self.evidence.is_verified;
        let was_silent = std::mem::replace(&mut self.was_silent, is_silent);
        match finish {
            _ if !turn.calls.is_empty() => self.run_calls(&turn.calls)?,
            Finish::Done if is_silent && !was_silent => self.core.tell(EMPTY)?,
            Finish::Done if !self.core.is_chat && inbox::has_words(&self.core.session) => return Ok(None),
            Finish::Done if news::has_unseen_comments(self.core) => return Ok(None),
            Finish::Done if is_silent && !verdict::can_do_without_words(self.core, &self.evidence)? => {
                return Ok(Some(StopReason::EmptyReplies.because(SILENT)));
            }
            Finish::Done => return self.conclude(&turn.text),
            Finish::Refused(why) => {
                return Ok(Some(StopReason::Refused.because(format!("The provider declined: {why}"))));
            }
            Finish::Paused => return Ok(None),
            Finish::Length => {
                self.repeats.note(&turn.text);
                self.core.tell(CUT_OFF)?;
            }
            Finish::BadCall(advice) => self.core.tell(advice)?,
        }
        if !self.core.planned.is_empty() {
            return Ok(Some(Ending::Done));
        }
        if self.has_finished_planning() {
            self.core.notice("The plan's intent is selected. Say \"go ahead\" to carry it out.");
            return Ok(Some(Ending::Done));
        }
        if let Some(summary) = self.summary_of_completion(&turn) {
            // It stands as the model's closing words, which spares a request for them.
            self.core.emit(Event::Text { text: &summary });
            let closing = Turn { text: summary.clone(), ..Turn::default() };
            self.core.conversation.append(Message::Assistant(closing), Origin::Work)?;
            return self.conclude(&summary);
        }
        if self.profile.edits_keep_failing() {
            let message = "The model's edits keep failing. Try a larger model, or a smaller task.";
            return Ok(Some(StopReason::EditsFailing.because(message)));
        }
        match self.repeats.end_round(self.core.conversation.turns_in_sight()) {
            Progress::Moving => Ok(None),
            Progress::Warn => self.core.tell(CIRCLING).map(|()| None),
            Progress::Stop => {
                Ok(Some(StopReason::Repeating.because("The model keeps repeating itself, even after a warning.")))
            }
        }
    }

    /// The model has stopped with `words`. Nothing if it was sent back to work.
    fn conclude(&mut self, words: &str) -> Result<Option<Ending>> {
        match self.is_sent_back()? {
            true => Ok(None),
            false if self.core.is_chat => verdict::conclude_chat(self.core, self.evidence.began_at),
            false => {
                let began_at = self.evidence.began_at;
                verdict::conclude(self.core, words, &mut self.evidence, |core| {
                    self.profile.reminder(core, words, began_at)
                })
            }
        }
    }

    /// If `turn` ended with a `complete_intent` that passed, and said anything in it.
    fn summary_of_completion(&self, turn: &Turn) -> Option<String> {
        let args = turn.calls.last().filter(|_| self.evidence.is_verified)?.input().ok()?;
        Some(args["summary"].as_str()?.trim().to_owned()).filter(|summary| !summary.is_empty())
    }

    /// Whether a Stop hook objects. If so, the model has been told why.
    fn is_sent_back(&mut self) -> Result<bool> {
        let objection = hooks::objection_to_stopping(&self.core.session, self.core.last_words(), self.objections > 0);
        let Some(objection) = objection else { return Ok(self.core.session.is_interrupted()) };
        self.objections += 1;
        if self.objections > OBJECTIONS {
            hooks::halt(&self.core.session, format!("A Stop hook still objects after {OBJECTIONS} more tries."));
        }
        self.core.tell(objection).map(|()| true)
    }

    /// A plan ends with its proposal.
    fn has_finished_planning(&self) -> bool {
        let newest_first = self.core.conversation.messages().iter().rev();
        let mut results = newest_first.take_while(|message| matches!(message, Message::ToolResult { .. }));
        let is_proposal = |message: &Message| matches!(message, Message::ToolResult { name, is_error: false, .. } if name == PROPOSE_INTENT.id);
        handshake::is_planning(&self.core.session) && results.any(is_proposal)
    }

    /// Gets the model's next turn and stores it, compacting first where the history no longer fits.
    fn next_reply(&mut self) -> Result<Reply> {
        let limit = clearing::keep_up(self.core, &self.profile.prompt_budget(self.core.window))?;
        if compaction::is_nearly_full(self.core) {
            compaction::compact(self.core, self.profile)?;
        }
        let (mut recoveries, had_replies) = (0..RECOVERIES, self.core.conversation.has_replies());
        let reply = loop {
            let mut shown = String::new();
            match self.profile.reply(self.core, &mut shown) {
                Err(Error::Model(ModelError::Overflow { window })) if recoveries.next().is_some() => {
                    compaction::compact_after_overflow(self.core, self.profile, window)?;
                }
                // A task that is rejected as it was given would only be restated.
                Err(Error::Model(ModelError::HistoryRejected { .. })) if had_replies && recoveries.next().is_some() => {
                    compaction::compact(self.core, self.profile)?;
                }
                Err(Error::Model(ModelError::Interrupted)) if !shown.trim().is_empty() => {
                    let seen_by_the_person = Turn { text: shown + "\n[interrupted]", ..Turn::default() };
                    self.core.conversation.append(Message::Assistant(seen_by_the_person), Origin::Work)?;
                    return Err(ModelError::Interrupted.into());
                }
                attempt => break attempt?,
            }
        };
        for &repair in &reply.repairs {
            self.core.conversation.repair(repair)?;
            self.core.notice(&format!("The server rejected the conversation. It goes on without {}.", repair.loss()));
        }
        self.core.conversation.append(Message::Assistant(reply.turn.clone()), Origin::Work)?;
        if let tokens @ 1.. = reply.usage.input.saturating_add(reply.usage.output) {
            self.core.counted = Some((self.core.conversation.messages().len(), tokens as usize));
        }
        clearing::check_provider(self.core, limit, reply.usage.input);
        if self.core.is_chat {
            self.core.report_context();
        }
        Ok(reply)
    }

    /// In order, since a later call may rely on an earlier one, as a first edit does on `propose_intent`. Only reads overlap.
    fn run_calls(&mut self, calls: &[ToolCall]) -> Result<()> {
        let (mut has_failure, mut overlap) = (false, Overlap::default());
        for (index, call) in calls.iter().enumerate() {
            if self.core.session.is_interrupted() && !overlap.has_begun() {
                return self.core.conversation.close(&calls[index..], NOT_RUN);
            }
            if hooks::is_halted(&self.core.session) && !overlap.has_begun() {
                return self.core.conversation.close(&calls[index..], HALTED);
            }
            let result = match call.input() {
                Ok(_) if has_failure && call.name == COMPLETE_INTENT.id => self.reject(call, TOO_SOON.into()),
                Ok(args) => overlap.call(self.core, &calls[index..], args),
                Err(advice) => self.reject(call, advice),
            };
            self.evidence.is_verified = result.success && result.cmd == COMPLETE_INTENT.id;
            if result.cmd == PROPOSE_PLAN.id {
                self.core.planned.extend(Vec::<IntentId>::deserialize(result.datum("intents")).unwrap_or_default());
            }
            self.evidence.has_shipped |= refusals::ships_work(&result);
            self.core.refusals.note(&self.core.session, &result)?;
            has_failure |= !result.success && result.cmd != EXECUTE_COMMAND.id;
            self.repeats.note(&format!("{} {}", call.name, call.arguments));
            self.repeats.note_result(result.text());
            if result.cmd == READ_JOB.id && result.execution_time >= 1000 {
                // Waiting for a job is not going round in circles.
                self.repeats.note(&self.turns.to_string());
            }
            let addition = self.profile.after_call(self.core, &result)?;
            // Once a clearing is due, nothing more may come to depend on what it will take.
            let line = rereads::abridged(self.core, call, &result)
                .filter(|_| self.profile.settings().follows_pointers && clearing::due(self.core).is_none());
            let result = CommandResult { output: line.or(result.output), ..result };
            self.core.conversation.append(answer(call, &result, &addition), Origin::Work)?;
        }
        Ok(())
    }

    /// A call that cannot be run, as with cut or malformed arguments, still has a result, stored like any other.
    fn reject(&self, call: &ToolCall, advice: String) -> CommandResult {
        let args = json!({});
        self.core.emit(Event::Call { cmd: &call.name, args: &args });
        let refuse = || Err(bailiwick_engine::Refusal::unreadable_call(advice));
        let result = BUS.call_after(&self.core.session, refuse, Caller::Model, &call.name, args);
        self.core.emit(Event::Result(&result));
        result
    }
}

fn answer(call: &ToolCall, result: &CommandResult, addition: &str) -> Message {
    let text = match result.code {
        Some(code) => format!("Error ({}): {}{addition}", code.as_str(), result.text()),
        None => format!("{}{addition}", result.text()),
    };
    let images = Vec::from_iter(serde_json::from_value::<Image>(result.datum("image").clone()).ok());
    Message::ToolResult { call_id: call.id.clone(), name: call.name.clone(), text, images, is_error: !result.success }
}
