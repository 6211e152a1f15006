//! Other intents' unfinished changes. In a shared tree they can fail a check, and they are not this agent's to fix.

use bailiwick_ids::IntentId;
use bailiwick_text as text;
use serde::Serialize;
use serde_json::json;

use super::presence;
use crate::base::outcome::Refusal;
use crate::base::tools;
use crate::call::Call;
use crate::features::lessons::{OTHERS_AT_WORK, VIEWS_HINT};
use crate::run::views;
use crate::session::{Caller, Session, claims, handshake, sessions};
use crate::workspace::Workspace;

const LISTED_INTENTS: usize = 8;
const LISTED_FILES: usize = 8;

#[derive(Serialize)]
struct Unfinished {
    intent: IntentId,
    /// A live session has it, so waiting can help.
    at_work: bool,
    /// The failure names one of its files.
    named: bool,
    files: Vec<String>,
}

/// Tells an agent of views, the first time that others have unfinished changes. A pipe may have hidden the failure that
/// they caused, so it does not wait for one.
pub(crate) fn introduce_views(call: &Call) -> Result<Option<String>, Refusal> {
    let (workspace, session, ledger) = (call.workspace, call.session.id(), call.workspace.ledger());
    if call.caller == Caller::Person || call.intent.is_none() || sessions::knows_views(workspace, session)? {
        return Ok(None);
    }
    let others = views::others_unfinished(workspace, call.intent.as_ref())?;
    let others = if ledger.may_have_work(&others)? {
        Vec::from_iter(ledger.without(&others)?.intents.into_keys())
    } else {
        Vec::new()
    };
    if others.is_empty() {
        return Ok(None);
    }
    sessions::set_knows_views(workspace, session)?;
    Ok(Some(format!(
        "{VIEWS_HINT} {}. To test without them, call {} with view \"own\"; \"base\" also leaves out \
         yours. Your checks run that way.]",
        text::inert(&others.join(", "), 200),
        tools::EXECUTE_COMMAND
    )))
}

/// Adds to the failure of a command in the checkout whose changes may have caused it. `lacks_view` if it was meant to run
/// in one, so that only waiting helps.
pub(crate) fn explain(call: &Call, lacks_view: bool, mut failure: Refusal) -> Refusal {
    let others = suspects(call, lacks_view, &failure.message).unwrap_or_default();
    if others.is_empty() {
        return failure;
    }
    let mut note = format!("\n{OTHERS_AT_WORK}");
    for Unfinished { intent, at_work, files, .. } in others.iter().take(LISTED_INTENTS) {
        let state = if *at_work { "at work" } else { "nobody at work" };
        note += &format!("\n- {} ({state}): {}", text::inert(intent, 80), text::inert(&files.join(", "), 400));
    }
    if others.len() > LISTED_INTENTS {
        note += &format!("\n- and {} more", others.len() - LISTED_INTENTS);
    }
    if lacks_view && others.iter().any(|other| other.at_work) {
        note += &match call.caller {
            Caller::Model => "\nIf the cause is theirs, change nothing and end your turn, to wait for them.".into(),
            _ => format!("\nIf the cause is theirs, call {} and try again.", tools::WAIT_FOR_OTHERS),
        };
    }
    failure.data.get_or_insert_default()["unfinished"] = json!(others);
    failure.showing(&note)
}

/// The other intents that a live session has and that have changes, each with whether its agent waits too.
pub(crate) fn others_at_work(session: &Session) -> Result<Vec<(IntentId, bool)>, Refusal> {
    let (workspace, own) = (session.workspace(), handshake::state(session)?.intent);
    let mut others = Vec::new();
    for (intent, session) in claims::claimants(workspace)? {
        if own.as_ref() != Some(&intent) && workspace.ledger().changes().exist(&intent)? {
            others.push((intent, presence::is_waiting(workspace, &session)?));
        }
    }
    Ok(others)
}

/// Those whose files the output names come first. With `all`, the others follow.
fn suspects(call: &Call, all: bool, output: &str) -> Result<Vec<Unfinished>, Refusal> {
    let others = views::others_unfinished(call.workspace, call.intent.as_ref())?;
    if !call.workspace.ledger().may_have_work(&others)? {
        return Ok(Vec::new());
    }
    let (at_work, mut suspects) = (others_at_work(call.session)?, Vec::new());
    for (intent, files) in call.workspace.ledger().without(&others)?.intents {
        let files = files.iter().map(|path| path.to_string_lossy().into_owned());
        let (named, rest): (Vec<_>, Vec<_>) = files.partition(|file| output.contains(file));
        let (at_work, is_named) = (at_work.iter().any(|(id, _)| *id == intent), !named.is_empty());
        let files = named.into_iter().chain(rest).take(LISTED_FILES).collect();
        suspects.extend((all || is_named).then_some(Unfinished { intent, at_work, named: is_named, files }));
    }
    suspects.sort_by_key(|suspect| (!suspect.named, !suspect.at_work));
    Ok(suspects)
}

/// Changes that cancel out are none.
pub fn has_changes_under(workspace: &Workspace, intent: &IntentId) -> Result<bool, Refusal> {
    let work = bailiwick_ledger::Selection { unconfirmed: true, ..bailiwick_ledger::Selection::intent(intent) };
    // Only a change can have lost its saved content.
    Ok(workspace.ledger().diff(&work).map_or(true, |files| !files.is_empty()))
}
