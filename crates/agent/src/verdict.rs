//! Whether a task is done once its model has stopped. Stopping proves nothing: it takes the model's own
//! `complete_intent`, or else checks or changes with nothing refused left over. A question takes only its answer.

use bailiwick_engine::commands::{COMPLETE_INTENT, SELECT_ACTIVE_INTENT, WAIT_FOR_OTHERS};
use bailiwick_engine::fleet::unfinished;
use bailiwick_engine::session::{approvals, handshake, role};
use bailiwick_engine::{Code, CommandResult, IntentId, Session, Status};
use bailiwick_text as text;
use serde_json::{Value, json};

use crate::agent_core::AgentCore;
use crate::ending::{Ending, StopReason};
use crate::error::Result;
use crate::refusals::{self, Refusals, Refused};
use crate::unfinished::UnfinishedWork;

/// How often a failing check is handed back to a model that had stopped.
const HANDBACKS: u32 = 3;
const NOT_FOUND_STATUS: i64 = 127;
const NOT_FOUND: &str = " A program that it calls is not installed where the agent runs.";
const NO_PROPOSAL: &str = "Now call propose_intent with the scope and the checks for that plan.";
const IF_WHOLE: &str = "If the task needs that, say what is left and stop. Only if it is whole without that, call \
                        complete_intent.";

/// What a task has done that its verdict rests on.
#[derive(Clone, Default)]
pub(crate) struct Evidence {
    pub began_at: i64,
    /// The last call was a `complete_intent` that passed.
    pub is_verified: bool,
    /// It has committed or pushed, which may have been the whole task.
    pub has_shipped: bool,
    /// It was shown comments, whose answer may be the whole task.
    pub was_reviewed: bool,
    /// The intent was open at some step of this task.
    pub had_open_intent: bool,
    pub was_told_of_refusals: bool,
    pub handbacks: u32,
}

/// An agent whose work is judged: the built-in one, or another maker's.
pub(crate) trait Judged {
    fn session(&self) -> &Session;
    fn refusals(&self) -> &Refusals;
    /// Takes the result of one of its calls into its refusals.
    fn note(&mut self, result: &CommandResult) -> Result<()>;
    fn last_prompt(&self) -> Result<Option<String>>;
    /// Makes a call in its name.
    fn call(&self, cmd: &str, args: Value) -> CommandResult;
    fn tell(&mut self, text: String) -> Result<()>;
}

impl Judged for AgentCore {
    fn session(&self) -> &Session {
        &self.session
    }

    fn refusals(&self) -> &Refusals {
        &self.refusals
    }

    fn note(&mut self, result: &CommandResult) -> Result<()> {
        self.refusals.note(&self.session, result)
    }

    fn last_prompt(&self) -> Result<Option<String>> {
        Ok(self.conversation.prompts()?.pop())
    }

    fn call(&self, cmd: &str, args: Value) -> CommandResult {
        self.call(cmd, args)
    }

    fn tell(&mut self, text: String) -> Result<()> {
        self.tell(text)
    }
}

/// The model has stopped. Nothing if it was sent back to work, as it is with any `reminder`.
pub(crate) fn conclude<Agent: Judged>(
    core: &mut Agent,
    summary: &str,
    task: &mut Evidence,
    reminder: impl FnOnce(&mut Agent) -> Result<Option<String>>,
) -> Result<Option<Ending>> {
    let may_complete = role::may_call(core.session(), COMPLETE_INTENT.id);
    if may_complete && let Some(message) = closed_by_another(core, task)? {
        return Ok(Some(StopReason::IntentClosed.because(message)));
    }
    let is_answer = core.last_prompt()?.is_some_and(|prompt| is_question(&prompt))
        && !handshake::has_changed_files_since(core.session(), task.began_at)?;
    let mut unmet = core.refusals().unmet(core.session())?;
    unmet.retain(|refused| !is_answer || refused.was_declined && refused.at >= task.began_at);
    if !unmet.is_empty() {
        return left_undone(core, &unmet, task);
    }
    let (intent, has_checks) =
        (handshake::open_intent(core.session())?, !handshake::checks(core.session())?.is_empty());
    if !may_complete || task.is_verified || (intent.is_none() && !has_checks) {
        return Ok(Some(Ending::Done));
    }
    if let Some(reminder) = reminder(core)? {
        return core.tell(reminder).map(|()| None);
    }
    match intent.filter(|_| !has_checks) {
        Some(_) if is_answer => Ok(Some(Ending::Done)),
        Some(intent) if !task.has_shipped && !task.was_reviewed && !has_work_to_show(core)? => {
            let id = text::one_line(&intent.id, 80);
            let message = format!(
                "The model stopped with nothing changed, and {id} has no checks, so it stays open. If it needs no \
                     change, `bailiwick intent done {id}` closes it."
            );
            Ok(Some(StopReason::NothingChanged.because(message)))
        }
        _ => run_checks_for_it(core, summary, task),
    }
}

/// The model has stopped, and it is the person's turn, unless a plan still lacks its proposal.
pub(crate) fn conclude_chat(core: &mut AgentCore, began_at: i64) -> Result<Option<Ending>> {
    // Whatever the model says of it. The person needs no reminder of their own no.
    let undone = core.refusals.unmet(&core.session)?;
    let undone: Vec<_> = undone.into_iter().filter(|call| call.at >= began_at && !call.was_declined).collect();
    if !undone.is_empty() {
        core.notice(&refusals::describe(&undone));
    }
    let is_owed = handshake::is_planning(&core.session) && !std::mem::replace(&mut core.was_reminded_to_propose, true);
    if is_owed { core.tell(NO_PROPOSAL).map(|()| None) } else { Ok(Some(Ending::Done)) }
}

/// Whether something other than the model's words can say that the work is done.
pub(crate) fn can_do_without_words(core: &AgentCore, task: &Evidence) -> Result<bool> {
    let is_checked = !core.is_chat && !handshake::checks(&core.session)?.is_empty();
    Ok(completed_in(core, task)?.is_some()
        || is_checked && handshake::has_changed_files_since(&core.session, task.began_at)?)
}

fn closed_by_another(core: &impl Judged, task: &Evidence) -> Result<Option<String>> {
    Ok(match handshake::intent(core.session())?.map(|intent| (intent.status, intent.id)) {
        Some((Status::Done, id)) if task.had_open_intent && !handshake::has_completed(core.session(), &id) => {
            Some(format!("Someone else completed {id} meanwhile, so this work may be unfinished."))
        }
        Some((status @ (Status::Blocked | Status::Cancelled), id)) => Some(format!("{id} is {status}.")),
        _ => None,
    })
}

/// The intent that the model has itself completed during this task.
fn completed_in(core: &impl Judged, task: &Evidence) -> Result<Option<IntentId>> {
    let intent =
        handshake::intent(core.session())?.filter(|intent| task.had_open_intent && intent.status == Status::Done);
    Ok(intent.map(|intent| intent.id).filter(|id| handshake::has_completed(core.session(), id)))
}

/// Whether this conversation has changed files, and its intent holds changes that were not undone.
fn has_work_to_show(core: &impl Judged) -> Result<bool> {
    let Some(intent) = handshake::open_intent(core.session())? else { return Ok(false) };
    Ok(handshake::has_changed_files_since(core.session(), 0)?
        && unfinished::has_changes_under(core.session().workspace(), &intent.id)?)
}

/// A model that may have found another way gets one chance to say so.
fn left_undone(core: &mut impl Judged, unmet: &[Refused], task: &mut Evidence) -> Result<Option<Ending>> {
    // It asked for more after it had called the work done.
    if let Some(id) = completed_in(core, task)? {
        core.call(SELECT_ACTIVE_INTENT.id, json!({"intent_id": id}));
    }
    let (what, intent) = (refusals::describe(unmet), handshake::open_intent(core.session())?);
    let may_be_whole = has_work_to_show(core)? || !handshake::checks(core.session())?.is_empty();
    if may_be_whole
        && role::may_call(core.session(), COMPLETE_INTENT.id)
        && !std::mem::replace(&mut task.was_told_of_refusals, true)
    {
        return core.tell(format!("{what} {IF_WHOLE}")).map(|()| None);
    }
    let was_declined = unmet.iter().any(|refused| refused.was_declined);
    let advice = match &intent {
        _ if !was_declined || approvals::can_ask(core.session()) => "",
        None => " Give --scope or --yes, or use a terminal.",
        Some(_) => " To be asked, use a terminal or --approvals wait.",
    };
    let reason = if was_declined { StopReason::Rejected } else { StopReason::LeftUndone };
    let open = intent.map(|intent| format!(" {} stays open.", text::one_line(&intent.id, 80))).unwrap_or_default();
    Ok(Some(reason.because(format!("{what}{open}{advice}"))))
}

fn run_checks_for_it(core: &mut impl Judged, summary: &str, task: &mut Evidence) -> Result<Option<Ending>> {
    // It is also the answer to any comments.
    let summary = if task.was_reviewed { summary.to_owned() } else { text::one_line(summary, 500) };
    let complete = || core.call(COMPLETE_INTENT.id, json!({"summary": summary}));
    let mut result = complete();
    // Only where no view could be had does a check fail among others' changes.
    if UnfinishedWork::of(&result).is_under_way() {
        core.call(WAIT_FOR_OTHERS.id, json!({}));
        result = complete();
    }
    core.note(&result)?;
    if result.success || core.session().is_interrupted() {
        return Ok(Some(if result.success { Ending::Done } else { Ending::Interrupted }));
    }
    task.handbacks += 1;
    if task.handbacks > HANDBACKS || result.code == Some(Code::Rejected) {
        let others = UnfinishedWork::of(&result).remark();
        let cause = if result.datum("check_status") == NOT_FOUND_STATUS { NOT_FOUND } else { "" };
        let check = result.datum("check").as_str().map(|it| format!("The check `{it}` does not pass.{cause}{others}"));
        return Ok(Some(StopReason::ChecksFailed.because(check.unwrap_or_else(|| result.text().to_owned()))));
    }
    core.tell(format!("<check_failed>\n{}\n</check_failed>", text::without_tags(result.text())))?;
    Ok(None)
}

/// "Can you fix this?" is a request. In doubt the words are no question, so that a run errs towards failing.
fn is_question(prompt: &str) -> bool {
    const ASKING: &str = "what why how where which who whose explain describe summarise summarize";
    const ASKING_WITH_A_MARK: &str = "when is are was were do does did has have should";
    let prompt = prompt.trim().to_lowercase();
    let first = prompt.split(|character: char| !character.is_alphabetic()).next().unwrap_or_default();
    let opens_with = |words: &str| words.split(' ').any(|word| word == first);
    let is_suggestion =
        ["how about", "what about", "why not", "why don't"].iter().any(|words| prompt.starts_with(words));
    let may_ask_for_more = ["? ", ". ", "; ", ", ", "\n", " and ", " then "].iter().any(|joint| prompt.contains(joint));
    match prompt.ends_with('?') {
        _ if is_suggestion => false,
        true => opens_with(ASKING) || opens_with(ASKING_WITH_A_MARK),
        false => opens_with(ASKING) && !may_ask_for_more,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_polite_request_is_no_question() {
        for prompt in ["what is here?", "Why's the test red? ", "Does add() overflow?", "explain a.py"] {
            assert!(is_question(prompt), "{prompt}");
        }
        for prompt in [
            "Can you fix add()?",
            "fix it, ok?",
            "do the docs",
            "How about a rename?",
            "Why is it red? Fix it.",
            "?",
            "",
        ] {
            assert!(!is_question(prompt), "{prompt}");
        }
    }
}
