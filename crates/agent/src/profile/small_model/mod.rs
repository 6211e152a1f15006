//! The compact profile: what a model of a few billion parameters needs from its harness.
//!
//! Results bring the files and the checks that such a model forgets to ask for, and its replies are begun for it. Every
//! step still goes through the bus as the model's own call.

mod auto_context;

use std::path::Path;

use bailiwick_engine::call::{Audience, Command};
use bailiwick_engine::commands::{
    COMPLETE_INTENT, EDIT_FILE, PROPOSE_INTENT, SELECT_ACTIVE_INTENT, WRITE_TO_FILE, catalog,
};
use bailiwick_engine::features::{intent_context, mcp};
use bailiwick_engine::session::{handshake, role};
use bailiwick_engine::workspace::intents;
use bailiwick_engine::{CommandResult, Intent, Session};
use bailiwick_model::{Reply, Request, Tool};
use bailiwick_text as text;

use self::auto_context::AutoContext;
use super::{ModelProfile, Settings};
use crate::agent_core::AgentCore;
use crate::error::Result;
use crate::prompt::{self, PromptBudget, RESULTS_HEADING};

const RULES: &str = "You are a coding agent. Act by calling tools, one call at a time.\n";
const LISTED_INTENTS: usize = 8;
const CALL: (&str, &str) = ("<tool_call>\n", "</tool_call>");
/// After this many, the model may speak again, if only to say that it is stuck.
const FORCED_CALLS: u32 = 8;
const MAX_FAILED_EDITS: u32 = 5;
/// It may ramble until the window is full.
const MAX_REPLY_TOKENS: u32 = 2048;
const DIAGNOSIS_TOKENS: u32 = 100;

/// What the harness knows of the present task.
#[derive(Default)]
pub(super) struct SmallModel {
    context: AutoContext,
    forced_calls: u32,
    was_reminded_to_edit: bool,
    /// What it was last told asks for a call, perhaps of a tool that is not on offer.
    needs_call: bool,
    /// Since the last edit that worked.
    failed_edits: u32,
}

impl ModelProfile for SmallModel {
    fn settings(&self) -> Settings {
        Settings {
            // Such a model that has not finished by now is lost, and each turn costs many seconds.
            max_turns: 40,
            // It reads slowly, and loses its way in long results.
            max_result_bytes: 3000,
            file_list_bytes: 1000,
            names_root: false,
            // It would take another agent's problem for its own.
            hears_general_lessons: false,
            // It quotes only what lies just before it.
            follows_pointers: false,
        }
    }

    fn prompt_budget(&self, _window: usize) -> PromptBudget {
        PromptBudget { instruction_bytes: 1500, memory_bytes: 700 }
    }

    fn system_prompt(&self, session: &Session, window: usize, dir: &Path, notices: &mut Vec<String>) -> Result<String> {
        let (budget, all) = (self.prompt_budget(window), intents::listed(session.workspace())?);
        let mut text = format!("{RULES}{}{}", prompt::persons_folder(session, dir), prompt::role(session, &budget)?);
        if role::may_call(session, SELECT_ACTIVE_INTENT.id)
            && handshake::open_intent(session)?.is_none()
            && all.open().next().is_some()
        {
            text += &prompt::intent_list(&all, LISTED_INTENTS);
        }
        notices.extend(mcp::usable_servers(session).1);
        text += &prompt::project(session, &budget, dir, notices)?;
        let results = prompt::recent_results(session)?;
        Ok(if results.is_empty() { text } else { text + RESULTS_HEADING + &results })
    }

    /// It takes any tool that it sees for a hint, so it sees only the way to an intent that it needs.
    fn tools(&self, session: &Session, _model: &str) -> Result<Vec<Tool>> {
        let (has_intent, has_choice) =
            (handshake::open_intent(session)?.is_some(), intents::listed(session.workspace())?.open().next().is_some());
        let is_needless = |command: &Command| {
            (command.id == SELECT_ACTIVE_INTENT.id && (has_intent || !has_choice))
                || (command.id == PROPOSE_INTENT.id && has_intent)
        };
        let terse = |command: &Command| {
            Some(Tool { name: command.id.into(), description: command.terse?.into(), schema: command.terse_schema() })
        };
        Ok(prompt::offered(session).filter(|command| !is_needless(command)).filter_map(terse).collect())
    }

    /// Told only in the system prompt, it skips the handshake.
    fn opening(&mut self, core: &AgentCore, intent: Option<&Intent>) -> Result<Option<String>> {
        *self = Self::default();
        let context =
            intent.map(|intent| intent_context::block(&core.session, intent)).transpose()?.unwrap_or_default();
        // The added context drives towards passing checks, which is not this agent's part.
        if !role::may_call(&core.session, COMPLETE_INTENT.id) {
            return Ok(Some(context));
        }
        if let Some(intent) = intent {
            return Ok(Some(context + &self.context.at_start(core, intent)?));
        }
        // Without the ids at hand, it passes a file's name for one.
        let open = intents::open_ids(core.session.workspace())?;
        Ok(Some(match text::inert(&open.join(" or "), 200) {
            ids if ids.is_empty() => format!("Before any change, call {}.", PROPOSE_INTENT.id),
            ids => format!("Before any change, call {} with intent_id {ids}.", SELECT_ACTIVE_INTENT.id),
        }))
    }

    fn reply(&mut self, core: &AgentCore, shown: &mut String) -> Result<Reply> {
        // While a check fails, prose is no answer: the model would describe a fix, or claim to have made one.
        // And Ollama drops a call to an unlisted tool, unless the call was begun for the model and so comes as text.
        let needs_call = std::mem::take(&mut self.needs_call) || self.context.is_failing;
        let forces = core.model.supports_prefill() && needs_call && self.forced_calls < FORCED_CALLS;
        self.forced_calls += u32::from(forces);
        let prefill = if forces { Some(self.diagnosis(core)? + CALL.0) } else { None };
        // One call a turn: left alone, it writes a whole plan of calls with invented arguments.
        let request = Request { prefill: prefill.as_deref(), stop: &[CALL.1], ..self.request(core, MAX_REPLY_TOKENS) };
        core.send(&request, Some(shown))
    }

    fn after_call(&mut self, core: &AgentCore, result: &CommandResult) -> Result<String> {
        let is = |commands: &[&str]| commands.contains(&result.cmd.as_str());
        let is_edit = is(&[EDIT_FILE.id, WRITE_TO_FILE.id]);
        if is_edit {
            self.failed_edits = if result.datum("changed") == true { 0 } else { self.failed_edits + 1 };
        }
        let mut unlisted =
            catalog::all().filter(|command| command.audience == Audience::Tool && command.terse.is_none());
        self.needs_call = !result.success && unlisted.any(|command| result.text().contains(command.id));
        let instructions = prompt::new_instructions(core, &self.prompt_budget(core.window), result);
        let guidance = match handshake::open_intent(&core.session)?
            .filter(|_| result.success && role::may_call(&core.session, COMPLETE_INTENT.id))
        {
            Some(intent) if is(&[SELECT_ACTIVE_INTENT.id, PROPOSE_INTENT.id]) => self.context.at_start(core, &intent),
            Some(intent) if is_edit && is_unchecked(core)? => self.restate_task(core, &intent),
            Some(intent) if is_edit => {
                self.context.after_edit(core, &intent, result.datum("path").as_str().unwrap_or_default())
            }
            _ => Ok(String::new()),
        };
        Ok(instructions + &guidance?)
    }

    /// Once for a task, if it showed code in place of an edit.
    fn reminder(&mut self, core: &AgentCore, reply: &str, task_began_at: i64) -> Result<Option<String>> {
        let Some(intent) = handshake::open_intent(&core.session)? else { return Ok(None) };
        if !reply.contains("```")
            || !is_unchecked(core)?
            || handshake::has_changed_files_since(&core.session, task_began_at)?
            || std::mem::replace(&mut self.was_reminded_to_edit, true)
        {
            return Ok(None);
        }
        Ok(Some(format!("No file has changed.{}", self.restate_task(core, &intent)?)))
    }

    fn edits_keep_failing(&self) -> bool {
        self.failed_edits >= MAX_FAILED_EDITS
    }
}

impl SmallModel {
    /// One line on why the check fails, if the model has seen files that it may change. Forced straight into a call, it
    /// misses causes that it finds at once in words. Given more room, it talks itself out of them.
    fn diagnosis(&self, core: &AgentCore) -> Result<String> {
        if !self.context.is_failing || self.context.shown_sources.is_empty() {
            return Ok(String::new());
        }
        // Without the files' names, it blames the test that the failure quotes.
        let files = text::inert(&self.context.shown_sources.join(" or "), 600);
        let opening = format!("The check fails because of this code in {files}: `");
        let request = Request { prefill: Some(&opening), stop: &["\n"], ..self.request(core, DIAGNOSIS_TOKENS) };
        Ok(format!("{}\n", core.send(&request, None)?.turn.text.trim_end()))
    }

    fn restate_task(&mut self, core: &AgentCore, intent: &Intent) -> Result<String> {
        self.needs_call = true;
        self.context.files_and_task(core, intent)
    }

    /// Whether the last reply led nowhere, so that the likeliest next one is the same again.
    fn is_repeating(&self, core: &AgentCore) -> bool {
        let mut turns = core.conversation.replies().rev().map(|turn| turn.calls.first().map(|call| &call.arguments));
        let last = turns.next();
        self.failed_edits > 0
            || self.context.is_failing && last.is_some_and(|call| call.is_none() || last == turns.next())
    }

    fn request<'a>(&self, core: &'a AgentCore, tokens: u32) -> Request<'a> {
        let tokens = tokens.min(u32::try_from(core.window.div_ceil(4)).unwrap_or(u32::MAX));
        let temperature = Some(if self.is_repeating(core) { 1.0 } else { 0.0 });
        Request { max_output_tokens: Some(tokens), temperature, ..core.request() }
    }
}

/// Whether neither a check nor a person will say that work is left.
fn is_unchecked(core: &AgentCore) -> Result<bool> {
    Ok(!core.is_chat && handshake::checks(&core.session)?.is_empty())
}
