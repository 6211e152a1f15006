//! An approval as a permission request. The answer goes through the bus like the person's from any other front end.

use std::path::Path;
use std::sync::{Arc, Weak};

use agent_client_protocol::v1::schema::{
    Diff, PermissionOption, PermissionOptionKind, RequestPermissionOutcome, RequestPermissionRequest,
    RequestPermissionResponse, SessionId, ToolCallContent, ToolCallId, ToolCallUpdate, ToolCallUpdateFields,
};
use agent_client_protocol::{Error, RequestCancellationHandle};
use bailiwick_engine::commands::{APPROVAL_ANSWER, BUS};
use bailiwick_engine::session::approvals;
use bailiwick_engine::{Approval, Caller, Choice, Needs, Session};
use bailiwick_text as text;
use serde_json::json;

use super::Editor;

/// Those that a question passes between.
#[derive(Clone)]
pub(super) struct Parties {
    pub editor: Editor,
    pub id: SessionId,
    /// Weak, since the session holds its listener.
    pub agent: Weak<Session>,
    pub person: Arc<Session>,
}

/// Asks about `approval` under the call `about`, which is to change `file` if there is one. The handle withdraws it.
pub(super) fn request(
    parties: &Parties,
    approval: &Approval,
    about: ToolCallId,
    file: Option<&Path>,
) -> RequestCancellationHandle {
    let question = &approval.question;
    // An editor offers buttons only.
    let choices: Vec<_> = approval.choices().into_iter().filter(|choice| choice.needs != Needs::Scope).collect();
    let content = match file.filter(|_| question.detail.starts_with("@@")) {
        Some(file) => hunks(file, &question.detail),
        None => {
            let scope = question.scope.iter().flatten().map(|pattern| format!("Scope: {pattern}\n"));
            let shown = text::spelt_out(&(scope.collect::<String>() + &question.detail));
            Vec::from_iter((!shown.is_empty()).then(|| text::fenced(&shown).into()))
        }
    };
    let fields = ToolCallUpdateFields::new().title(text::spelt_out(&question.title)).content(content);
    let options = choices.iter().map(option).collect();
    let request = RequestPermissionRequest::new(parties.id.clone(), ToolCallUpdate::new(about, fields), options);
    let (request, parties, id) = (parties.editor.prepare_request(request), parties.clone(), approval.id);
    let handle = request.cancellation_handle();
    let _ = request.on_receiving_result(async move |response| {
        answer(&parties, id, &choices, response);
        Ok(())
    });
    handle
}

fn option(choice: &Choice) -> PermissionOption {
    let verdict = choice.answer("").unwrap_or_default()["verdict"].clone();
    let (label, kind) = match verdict.as_str() {
        Some("no") => ("no", PermissionOptionKind::RejectOnce),
        Some("once") => (choice.label.as_str(), PermissionOptionKind::AllowOnce),
        _ => (choice.label.as_str(), PermissionOptionKind::AllowAlways),
    };
    PermissionOption::new(choice.key.to_string(), label[..1].to_uppercase() + &label[1..], kind)
}

/// Anything but one of the choices is a no.
fn answer(parties: &Parties, id: i64, choices: &[Choice], response: Result<RequestPermissionResponse, Error>) {
    let is_open = approvals::find(parties.person.workspace(), id).is_ok_and(|approval| approval.answer.is_none());
    // An interrupt settles the question by itself.
    if !is_open || parties.agent.upgrade().is_none_or(|agent| agent.is_interrupted()) {
        return;
    }
    let picked = match response.map(|response| response.outcome) {
        Ok(RequestPermissionOutcome::Selected(picked)) => {
            choices.iter().find(|choice| *picked.option_id.0 == choice.key.to_string())
        }
        _ => None,
    };
    let args = picked.and_then(|choice| choice.answer("")).unwrap_or_else(|| json!({"id": id, "verdict": "no"}));
    BUS.call(&parties.person, Caller::Person, APPROVAL_ANSWER.id, args);
}

/// Each hunk of a unified diff as the two texts that an editor compares.
fn hunks(file: &Path, unified: &str) -> Vec<ToolCallContent> {
    let side = |hunk: &str, mark: char| {
        let lines = hunk.lines().skip(1).filter_map(|line| line.strip_prefix([' ', mark]));
        lines.map(|line| text::spelt_out(line) + "\n").collect::<String>()
    };
    unified.split("\n@@").map(|hunk| Diff::new(file, side(hunk, '+')).old_text(side(hunk, '-')).into()).collect()
}
