//! What happened outside the conversation reaches the model as a message, since the prompt itself must not change.

use bailiwick_engine::features::comments::telling::Reader;
use bailiwick_engine::features::intent_context;
use bailiwick_engine::features::lessons::telling;
use bailiwick_engine::fleet::{ChangedFile, changed};
use bailiwick_engine::session::{handshake, results};
use bailiwick_engine::{CommandResult, Session, subject};
use bailiwick_model::Message;
use bailiwick_text as text;

use crate::agent_core::AgentCore;
use crate::conversation::Conversation;
use crate::error::Result;
use crate::profile::Settings;
use crate::prompt::root;

const FILES_AT_ONCE: usize = 20;
const NEW_TERMS: &str = "Your intent has changed. If it now allows something that was refused and is needed, do that.";
const MOVED: &str = "<news>\nThe checkout has moved.";

/// Appends what others have run, changed and learnt since the last request, if anything.
pub(crate) fn pass_on(core: &mut AgentCore, settings: &Settings) -> Result<()> {
    if settings.names_root {
        tell_of_a_move(core)?;
    }
    let results = results::from_others(&core.session)?;
    for (_, failure) in results.iter().filter(|(_, result)| !result.success) {
        telling::knows_failure(&core.session, &failure.cmd, &subject(&failure.args));
    }
    // An unreadable AGENT.md is reported where it is needed: at the start, and when a lesson is saved.
    let lessons = telling::list(&core.session, settings.hears_general_lessons).unwrap_or_default();
    let parts = [
        ("Others ran these commands meanwhile:", results.iter().map(|(_, result)| describe(result)).collect()),
        ("These files changed since you saw them. Read one again before you rely on it:", file_news(core)?),
        ("Others learnt these lessons meanwhile:", lessons),
    ];
    let told = parts.iter().filter(|(_, lines)| !lines.is_empty());
    let told: String = told.map(|(heading, lines)| format!("{heading}\n{}\n", lines.join("\n"))).collect();
    if !told.is_empty() {
        core.tell(format!("<news>\n{told}</news>"))?;
    }
    if !results.is_empty() {
        changed_terms(&core.session, &core.conversation)?.map_or(Ok(()), |terms| core.tell(terms))?;
    }
    Ok(results.last().map_or(Ok(()), |(newest, _)| results::mark_told(&core.session, *newest))?)
}

/// A message with the intent as it is now, if the model was last told something else.
pub(crate) fn changed_terms(session: &Session, conversation: &Conversation) -> Result<Option<String>> {
    let Some(intent) = handshake::open_intent(session)? else { return Ok(None) };
    let terms = intent_context::terms(session, &intent)?;
    Ok((conversation.has_terms(&terms) == Some(false)).then(|| format!("{NEW_TERMS}\n{terms}</intent_context>")))
}

/// Appends the comments on its intent that it has not been shown. Tells whether any of them asks for an answer.
pub(crate) fn pass_on_comments(core: &mut AgentCore) -> Result<bool> {
    let Some(unseen) = Reader::of(&core.session).unseen()? else { return Ok(false) };
    core.tell(&unseen.text)?;
    Reader::of(&core.session).note_shown(&unseen)?;
    core.notice("The agent has been shown what review said of its intent.");
    Ok(unseen.is_request)
}

pub(crate) fn has_unseen_comments(core: &AgentCore) -> bool {
    Reader::of(&core.session).unseen().is_ok_and(|unseen| unseen.is_some())
}

fn tell_of_a_move(core: &mut AgentCore) -> Result<()> {
    let told = core.conversation.messages().iter().rev().find_map(|message| match message {
        Message::User { text, .. } if text.starts_with(MOVED) => Some(text),
        _ => None,
    });
    let (told, now) = (told.unwrap_or(&core.conversation.setup.system), root(&core.session));
    if told.contains(&now) { Ok(()) } else { core.tell(format!("{MOVED}{now}</news>")) }
}

fn file_news(core: &AgentCore) -> Result<Vec<String>> {
    let changed = changed::changed_files(&core.session)?;
    let more = (changed.len() > FILES_AT_ONCE).then(|| format!("- and {} more", changed.len() - FILES_AT_ONCE));
    Ok(changed.iter().take(FILES_AT_ONCE).map(describe_change).chain(more).collect())
}

fn describe_change(ChangedFile { path, is_gone, intents, by_hand }: &ChangedFile) -> String {
    let authors: Vec<_> =
        intents.iter().map(|id| &**id).chain(by_hand.then_some("the person or a program of theirs")).collect();
    let (path, verb) = (text::inert(&path.to_string_lossy(), 300), if *is_gone { "removed" } else { "changed" });
    format!("- {path}: {verb} by {}", text::inert(&authors.join(", then "), 300))
}

pub(crate) fn describe(result: &CommandResult) -> String {
    let about = text::inert(&subject(&result.args), 200);
    match result.datum("news").as_str() {
        Some(news) => format!("{}\n  {}", result.prompt_line(), text::inert(news, 1200)),
        None if about.is_empty() => result.prompt_line(),
        None => format!("{}\n  on: {about}", result.prompt_line()),
    }
}
