//! The parts that a profile builds its system prompt and its tool list from.

use std::fmt::Write;
use std::path::Path;

use bailiwick_engine::call::Command;
use bailiwick_engine::commands::{SKILL, WEB_SEARCH, can_search, catalog};
use bailiwick_engine::features::lessons::{self, telling};
use bailiwick_engine::features::library::instructions::{self, Instructions};
use bailiwick_engine::features::library::listing;
use bailiwick_engine::session::{results, role};
use bailiwick_engine::workspace::intents::Listed;
use bailiwick_engine::{CommandResult, Session};
use bailiwick_model::{Message, Tool};
use bailiwick_text as text;

use crate::agent_core::AgentCore;
use crate::conversation::cleared;
use crate::error::Result;
use crate::persona;

pub(crate) const RESULTS_HEADING: &str = "\n## Recent Command Results\n";
pub(crate) const LEAST_LISTING_BYTES: usize = 200;
const FOLLOW: &str = "[This is no part of the result. Follow these for work in their folders.]";
const RECENT_RESULTS: usize = 5;

/// How much of each part the prompt has room for.
pub(crate) struct PromptBudget {
    pub instruction_bytes: usize,
    pub memory_bytes: usize,
}

/// The line of the full prompt that says where the checkout is.
pub(crate) fn root(session: &Session) -> String {
    format!("\nRoot: {}\n", text::inert(&session.workspace().root().to_string_lossy(), 500))
}

/// The line that says where the person's own relative paths start, unless that is the root.
pub(crate) fn persons_folder(session: &Session, dir: &Path) -> String {
    let below = dir.strip_prefix(session.workspace().root()).ok().filter(|below| *below != "");
    below.map(|below| format!("The person is in {}\n", text::inert(&below.to_string_lossy(), 500))).unwrap_or_default()
}

/// The persona's section, if the session has one.
pub(crate) fn role(session: &Session, budget: &PromptBudget) -> Result<String> {
    Ok(role::of(session)?.map(|role| persona::section(role, budget.instruction_bytes)).unwrap_or_default())
}

/// The instruction files down to `dir`, the notes and the lessons. `notices` is told what had to be left out.
pub(crate) fn project(
    session: &Session,
    budget: &PromptBudget,
    dir: &Path,
    notices: &mut Vec<String>,
) -> Result<String> {
    let workspace = session.workspace();
    let mut prompt = sections(instructions::all(workspace, dir)?, budget, notices);
    let notes = lessons::notes(workspace, budget.memory_bytes, notices)?;
    if !notes.is_empty() {
        let _ = writeln!(prompt, "\n## Notes from AGENT.md\n{notes}");
    }
    telling::start_again(session, "")?;
    Ok(prompt + &lessons(session)?)
}

/// The instructions of the subfolders that a call has touched, less those that the conversation holds. So they come
/// again once a summary has taken their place.
pub(crate) fn new_instructions(core: &AgentCore, budget: &PromptBudget, result: &CommandResult) -> String {
    let heard = core.conversation.heard().chain([&core.conversation.setup.system, result.text()]);
    unheard(core, budget, instructions::touched_by(core.session.workspace(), result), heard)
}

/// Those that came with the first `end` messages in sight, and would go with them. They are read anew from their files,
/// since any output may look like instructions.
pub(crate) fn instructions_to_carry(core: &AgentCore, budget: &PromptBudget, end: usize) -> String {
    let mut found = Instructions::new();
    for (call, result) in cleared::exchanges(&core.conversation.in_sight()[..end]) {
        if matches!(result, Message::ToolResult { text, .. } if text.contains(FOLLOW)) {
            let call = CommandResult::told(call.name.clone(), call.input().unwrap_or_default(), String::new(), true);
            let touched = instructions::touched_by(core.session.workspace(), &call);
            found.extend(Vec::from_iter(touched.into_iter().filter(|file| !found.contains(file))));
        }
    }
    unheard(core, budget, found, core.conversation.heard_once_cleared(end).chain([&*core.conversation.setup.system]))
}

fn unheard<'a>(
    core: &AgentCore,
    budget: &PromptBudget,
    mut found: Instructions,
    heard: impl Iterator<Item = &'a str> + Clone,
) -> String {
    found.retain(|(path, content)| {
        let (heading, content) = (heading(path), content.trim());
        !heard.clone().any(|text| text.contains(&heading) || text.trim() == content)
    });
    if found.is_empty() {
        return String::new();
    }
    let mut notices = Vec::new();
    let sections = sections(found, budget, &mut notices);
    notices.iter().for_each(|notice| core.notice(notice));
    format!("\n\n{FOLLOW}{sections}")
}

fn sections(files: Instructions, budget: &PromptBudget, notices: &mut Vec<String>) -> String {
    // The deepest file has the last word, so it has first claim on the room.
    let (mut sections, mut left) = (Vec::new(), budget.instruction_bytes);
    for (path, content) in files.iter().rev() {
        let content = content.trim();
        if let cut @ 1.. = content.len().saturating_sub(left) {
            let path = text::inert(&path.to_string_lossy(), 300);
            notices.push(format!("{path} is too long: {cut} bytes of it are left out of the prompt."));
        }
        sections.push(format!("{}{}\n", heading(path), text::clip_middle(content, left)));
        left = left.saturating_sub(content.len());
    }
    sections.into_iter().rev().collect()
}

fn heading(path: &Path) -> String {
    format!("\n## Instructions from {}\n", text::inert(&path.to_string_lossy(), 300))
}

/// The section with the lessons that can help, if there are any.
pub(crate) fn lessons(session: &Session) -> Result<String> {
    let lessons = telling::list(session, true)?.join("\n");
    Ok(if lessons.is_empty() { lessons } else { format!("\n## Lessons from earlier failures\n{lessons}\n") })
}

/// A line for each, to follow [`RESULTS_HEADING`].
pub(crate) fn recent_results(session: &Session) -> Result<String> {
    Ok(results::recent_lines(session.workspace(), RECENT_RESULTS)?.into_iter().map(|line| line + "\n").collect())
}

/// The commands that this session's model may be given as tools.
pub(crate) fn offered(session: &Session) -> impl Iterator<Item = &'static Command> {
    catalog::all()
        .filter(|command| command.is_offered_to(session))
        .filter(|command| command.id != WEB_SEARCH.id || can_search(session))
        .filter(|command| command.id != SKILL.id || !listing::skills(session, LEAST_LISTING_BYTES).is_empty())
}

pub(crate) fn tool(command: &Command) -> Tool {
    Tool { name: command.id.into(), description: command.about.into(), schema: command.schema_for_agents() }
}

pub(crate) fn intent_list(all: &Listed, room: usize) -> String {
    let open: Vec<_> = all.open().collect();
    let mut list = format!("\n## Open intents\n{}", if open.is_empty() { "None.\n" } else { "" });
    for intent in open.iter().take(room) {
        let (id, name) = (text::inert(&intent.id, 200), text::inert(&intent.name, 120));
        let _ = writeln!(list, "- {id}: {name} [{}]", text::inert(&intent.scope.patterns().join(", "), 160));
    }
    if open.len() > room {
        let _ = writeln!(list, "- {} more are in .orchestration/active_intents.yaml", open.len() - room);
    }
    list
}
