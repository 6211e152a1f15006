//! Other intents' unfinished changes. In a shared tree they can fail a check, and they are not this agent's to fix.

use bailiwick_ids::IntentId;
use bailiwick_intent::{Intent, Status};
use bailiwick_text as text;
use serde::Serialize;
use serde_json::json;

use super::presence;
use crate::base::outcome::Refusal;
use crate::base::tools;
use crate::call::Call;
use crate::features::lessons::OTHERS_AT_WORK;
use crate::session::{Caller, Session, claims, handshake};
use crate::workspace::{Workspace, intents};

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

/// Adds to the failure of the command `line` whose changes may have caused it.
pub(crate) fn explain(call: &Call, line: &str, mut failure: Refusal) -> Refusal {
    let others = suspects(call.session, line, &failure.message).unwrap_or_default();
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
    note += &match (others.iter().any(|other| other.at_work), call.caller) {
        (false, _) => "\nIf the cause is theirs, stop and say so.".to_owned(),
        (true, Caller::Model) => "\nIf the cause is theirs, change nothing and end your turn, to wait for them.".into(),
        (true, _) => format!("\nIf the cause is theirs, call {} and try again.", tools::WAIT_FOR_OTHERS),
    };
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

/// For a check, every intent that is at work or was left midway; for any command, those whose files it names.
/// These come first.
fn suspects(session: &Session, line: &str, output: &str) -> Result<Vec<Unfinished>, Refusal> {
    let (workspace, own) = (session.workspace(), handshake::state(session)?.intent);
    let (is_check, at_work) = (handshake::checks(session)?.iter().any(|check| check == line), others_at_work(session)?);
    let mut suspects = Vec::new();
    for intent in intents::all(workspace)? {
        if own.as_ref() == Some(&intent.id) || matches!(intent.status, Status::Done | Status::Cancelled) {
            continue;
        }
        let at_work = at_work.iter().any(|(id, _)| *id == intent.id);
        let (mut files, rest): (Vec<_>, Vec<_>) =
            files_changed_under(workspace, &intent.id)?.into_iter().partition(|file| output.contains(file));
        let named = !files.is_empty();
        files.extend(rest);
        files.truncate(LISTED_FILES);
        if named || (is_check && !files.is_empty() && (at_work || was_left_midway(workspace, &intent)?)) {
            suspects.push(Unfinished { intent: intent.id, at_work, named, files });
        }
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

/// For an intent with changes. One that a chat used stays active long after its work is whole.
fn was_left_midway(workspace: &Workspace, intent: &Intent) -> Result<bool, Refusal> {
    Ok(intent.status != Status::Active || claims::conversation_to_take_over(workspace, &intent.id)?.is_some())
}

/// Newest first, and without those whose changes were undone.
fn files_changed_under(workspace: &Workspace, intent: &IntentId) -> Result<Vec<String>, Refusal> {
    let paths = workspace.ledger().changes().paths_of_intent(intent)?;
    Ok(paths.iter().map(|path| path.to_string_lossy().into_owned()).collect())
}
