//! When old tool output gives way. Each request pays for all that came before it, but a change to the history costs the
//! provider's cache from there on. So it happens seldom, and takes much at once.

use std::collections::BTreeSet;
use std::fmt::Write;

use bailiwick_engine::commands::{ASK_USER, EXECUTE_COMMAND, SKILL, SPAWN_AGENT};
use bailiwick_engine::features::{cleared_output, intent_context};
use bailiwick_engine::session::handshake;
use bailiwick_model::Message;
use bailiwick_text as text;

use crate::agent_core::AgentCore;
use crate::conversation::Conversation;
use crate::conversation::cleared::{self, Batch};
use crate::error::Result;
use crate::prompt::{self, PromptBudget};
use crate::{compaction, rereads, window};

/// So many of the latest turns stay whole, and more of them while they fit in `recent_tokens`.
const RECENT_TURNS: usize = 5;
const RECENT_TOKENS: u32 = 4000;
/// Up to so much in sight, output also stays until the model has acted on it. A review needs all that it has read.
const UNUSED_TOKENS: usize = 100_000;
const LEAST_TOKENS: usize = 12_000;
/// The turns that stay are written to the cache again, at up to 25 times the price of reading them.
const TIMES_KEPT: usize = 2;
/// Where the cache keeps no earlier prefix, the whole rest is written again. A batch is at least this share of it.
const LEAST_SHARE: usize = 3;
/// Results that instruct the model, hold the person's words or took an agent's whole run. The note repeats them.
const CARRIED: &[&str] = &[SKILL.id, ASK_USER.id, SPAWN_AGENT.id];
const NAMED_FILES: usize = 30;
const NOTICE: &str = "Older tool results and long edits were cleared from this history. Look again at what you need of \
                      them, and do not guess.";

/// Clears what is due, and brings the history into the form that the model's provider needs.
/// Where that is left to the provider, it gives a size that the next request must stay below.
pub(crate) fn keep_up(core: &mut AgentCore, budget: &PromptBudget) -> Result<Option<usize>> {
    let mut limit = None;
    if let Some((end, tokens)) = due(core).filter(|_| !awaits_rereads(&core.conversation)) {
        // These are estimates, so a small part of the saving counts as proof.
        limit = Some(core.estimated_tokens()).filter(|before| *before > tokens).map(|before| before - tokens / 4);
        let note = note(core, end, tokens)? + &prompt::instructions_to_carry(core, budget, end);
        core.tell(note)?;
        core.counted = None;
    }
    if core.model.clears_tool_output() {
        return Ok(limit);
    }
    core.conversation.put_in_pointers();
    Ok(None)
}

/// A gateway may drop the request to clear without a word. The size that it reports tells.
pub(crate) fn check_provider(core: &mut AgentCore, limit: Option<usize>, input_tokens: u64) {
    if limit.is_some_and(|limit| input_tokens > limit as u64) {
        core.model.stop_asking_to_clear();
        core.counted = None;
    }
}

/// The number of messages in sight whose output is worth clearing by now, and the tokens that this saves.
pub(crate) fn due(core: &AgentCore) -> Option<(usize, usize)> {
    let messages = core.conversation.in_sight();
    let room = core.session.workspace().config().recent_tokens.unwrap_or(RECENT_TOKENS) as usize;
    let (mut recent, mut start) = (0, latest_turns(messages));
    for (index, message) in messages.iter().enumerate().rev() {
        recent += window::tokens(message);
        if recent > room {
            break;
        }
        start = if matches!(message, Message::Assistant(_)) { start.min(index) } else { start };
    }
    let (in_sight, is_full) = (messages.iter().map(window::tokens).sum::<usize>(), compaction::is_nearly_full(core));
    if in_sight < UNUSED_TOKENS && !is_full {
        start = start.min(messages.iter().take(latest_turns(messages) + 1).rposition(acts_on_output)?);
    }
    let end = cleared::end_of(&messages[..start], usize::MAX);
    let saved: usize = messages[..end].iter().map(|old| window::tokens(old) - window::cleared_tokens(old)).sum();
    let rest = core.estimated_tokens().saturating_sub(saved);
    // A compaction would cost the whole cache.
    let worthwhile = if is_full { 0 } else { ((in_sight - saved) * TIMES_KEPT).max(rest / LEAST_SHARE) };
    (saved >= LEAST_TOKENS.max(worthwhile)).then_some((end, saved))
}

/// An edit or an answer. Until one comes, the model is still gathering what it needs.
fn acts_on_output(message: &Message) -> bool {
    let Message::Assistant(turn) = message else { return false };
    turn.calls.is_empty() || turn.calls.iter().any(|call| cleared::WRITERS.contains(&call.name.as_str()))
}

/// Where the turns begin that always stay whole.
fn latest_turns(messages: &[Message]) -> usize {
    let turns = messages.iter().enumerate().filter(|(_, message)| matches!(message, Message::Assistant(_)));
    turns.rev().nth(RECENT_TURNS - 1).map_or(0, |(index, _)| index)
}

/// A recent read that only refers to an earlier one needs that one to stay.
fn awaits_rereads(conversation: &Conversation) -> bool {
    let messages = conversation.in_sight();
    messages[latest_turns(messages)..].iter().any(rereads::is_abridged)
}

fn note(core: &AgentCore, end: usize, tokens: usize) -> Result<String> {
    let (old, batches) = (&core.conversation.in_sight()[..end], core.conversation.batches());
    let (exchanges, log) = (cleared::exchanges(old), cleared::log(old).0);
    let calls = batches.last().map_or(0, |batch| batch.calls) + exchanges.len();
    let batch = Batch { calls, tokens, log: cleared_output::name_for(&log) };
    let whereabouts = match cleared_output::keep(core.session.workspace(), batch.log, || log) {
        Ok(path) => {
            format!("Log {} has them, each call on a line that starts with ===: {}", batches.len() + 1, path.display())
        }
        Err(cause) => format!("They could not be saved: {cause}"),
    };
    let mut note = format!("{}\n{NOTICE} {whereabouts}", batch.tag());
    let (mut changed, mut carried, mut held_intent) = (BTreeSet::new(), String::new(), false);
    for (call, result) in exchanges {
        let Message::ToolResult { text, is_error: false, .. } = result else { continue };
        held_intent |= text.contains("<intent_context>");
        if CARRIED.contains(&call.name.as_str()) {
            let _ = write!(
                carried,
                "\n\nThe result of {} {} still holds:\n{text}",
                call.name,
                text::inert(&call.arguments, 500)
            );
        } else if call.name == EXECUTE_COMMAND.id && call.input().is_ok_and(|args| args["background"] == true) {
            let (command, started) = (text::inert(&call.arguments, 200), text.split('.').next().unwrap_or_default());
            let _ = write!(carried, "\n\n{} with {command}.", text::inert(started, 100));
        } else if cleared::WRITERS.contains(&call.name.as_str()) && core.model.clears_tool_output() {
            // The provider takes the path away with the rest.
            changed.extend(call.input().ok().and_then(|args| Some(text::inert(args["path"].as_str()?, 200))));
        }
    }
    if !changed.is_empty() {
        let _ = write!(note, "\nThe edits changed {}.", text::some_of(changed, NAMED_FILES, ", "));
    }
    note = format!("{note}\n</cleared>{carried}");
    if let Some(intent) = handshake::open_intent(&core.session)?.filter(|_| held_intent) {
        let _ = write!(note, "\n\n{}</intent_context>", intent_context::terms(&core.session, &intent)?);
    }
    Ok(note)
}
