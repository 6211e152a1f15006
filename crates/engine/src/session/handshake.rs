//! Which intent a session works under, and how firmly it is held to it.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use bailiwick_ids::IntentId;
use bailiwick_intent::{Intent, Status};
use bailiwick_text as text;

use super::{Event, Session, claims, role, running, sessions, used_ids};
use crate::base::outcome::{Code, Next, Refusal};
use crate::base::{locked, tools};
use crate::workspace::{Workspace, intents};

/// The handshake as the person makes it for an agent, with `--intent` or `--scope`.
pub enum Assignment<'a> {
    Intent(&'a str),
    /// Makes an intent for the purpose.
    Scope {
        name: &'a str,
        scope: &'a [String],
        checks: &'a [String],
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Binding {
    /// Any open intent may be selected.
    Open,
    /// An intent was taken up for the present task, so another one is a widening.
    Task,
    /// The person chose the intent.
    Pinned,
}

/// The part of the handshake that ends with the process.
#[derive(Default)]
struct Progress {
    is_planning: AtomicBool,
    /// It runs the checks of an intent that is done already.
    is_rechecking: AtomicBool,
    /// The intent that its model last completed; empty if none.
    completed: Mutex<IntentId>,
}

pub(crate) struct IntentState {
    pub intent: Option<IntentId>,
    pub binding: Binding,
    /// Checks given for this session, beside its intent's.
    pub checks: Vec<String>,
}

/// Pins the session to an intent.
pub fn assign(session: &Session, assignment: Assignment) -> Result<Intent, Refusal> {
    let workspace = session.workspace();
    let intent = match assignment {
        // Finished work is what a reviewer is for, and a closed intent lets nothing be changed.
        Assignment::Intent(id) if !role::may_call(session, tools::COMPLETE_INTENT) => intents::find(workspace, id)?,
        Assignment::Intent(id) => assignable(workspace, id)?,
        Assignment::Scope { scope, .. }
            if let Some(own) =
                open_intent(session)?.filter(|own| own.scope.patterns() == intents::without_root(workspace, scope)) =>
        {
            own
        }
        Assignment::Scope { name, scope, checks } => {
            let (name, checks) = (text::one_line(&workspace.redactor().redact(name), 80), checks.to_vec());
            let scope = intents::scope(&intents::without_root(workspace, scope))?;
            used_ids::add_intent(
                workspace,
                Intent { name, scope, checks, status: Status::Active, ..Intent::default() },
                true,
            )?
        }
    };
    take_up(session, intent, Binding::Pinned)
}

pub fn is_pinned_to(session: &Session, id: &str) -> Result<bool, Refusal> {
    let state = state(session)?;
    Ok(state.binding == Binding::Pinned && state.intent.is_some_and(|own| own.eq_ignore_ascii_case(id)))
}

/// Whether this session, or an agent below it, has changed any file since the time `ms`.
pub fn has_changed_files_since(session: &Session, ms: i64) -> Result<bool, Refusal> {
    Ok(!running::paths_changed_with_descendants(session.workspace(), session.id(), ms)?.is_empty())
}

/// Sets checks that must pass before this session's work counts as done.
pub fn set_checks(session: &Session, checks: &[String]) -> Result<(), Refusal> {
    if !checks.is_empty() && !role::may_call(session, tools::COMPLETE_INTENT) {
        let what = "This agent cannot complete an intent, so no check would run.";
        return Err(Refusal::error(what, "Leave out the check, or use an agent that changes files."));
    }
    let checks = serde_json::json!(checks).to_string();
    sessions::set_checks(session.workspace(), session.conversation_id(), &checks)
}

/// The person has spoken again: the next choice of intent is no switch, unless they pinned one that is still open.
pub fn begin_task(session: &Session) -> Result<(), Refusal> {
    match (open_intent(session)?, state(session)?.binding) {
        (Some(_), Binding::Pinned) => Ok(()),
        (intent, _) => bind(session, intent.map(|intent| intent.id).as_ref(), Binding::Open),
    }
}

/// While it plans, an agent can change nothing. It starts with no intent, and ends by proposing one.
pub fn set_planning(session: &Session, is_planning: bool) -> Result<(), Refusal> {
    session.state::<Progress>().is_planning.store(is_planning, Ordering::Relaxed);
    if is_planning { bind(session, None, Binding::Open) } else { Ok(()) }
}

pub fn is_planning(session: &Session) -> bool {
    session.state::<Progress>().is_planning.load(Ordering::Relaxed)
}

/// The session's intent, whatever its status is by now.
pub fn intent(session: &Session) -> Result<Option<Intent>, Refusal> {
    state(session)?.intent.map(|id| role::bounded(session, intents::find(session.workspace(), &id)?)).transpose()
}

/// The session's intent, if it still exists and can be worked on.
pub fn open_intent(session: &Session) -> Result<Option<Intent>, Refusal> {
    match intent(session) {
        Err(refusal) if refusal.code == Code::IntentNotFound => Ok(None),
        intent if session.state::<Progress>().is_rechecking.load(Ordering::Relaxed) => intent,
        intent => Ok(intent?.filter(|intent| intent.status.is_open())),
    }
}

/// The commands that must pass before the work is done: the open intent's, then the session's own.
pub fn checks(session: &Session) -> Result<Vec<String>, Refusal> {
    let mut checks = open_intent(session)?.map(|intent| intent.checks).unwrap_or_default();
    let own: Vec<_> = state(session)?.checks.into_iter().filter(|check| !checks.contains(check)).collect();
    checks.extend(own);
    Ok(checks)
}

pub(crate) fn state(session: &Session) -> Result<IntentState, Refusal> {
    let (intent, binding, checks) = sessions::handshake(session.workspace(), session.conversation_id())?;

    let checks = serde_json::from_str(&checks).unwrap_or_default();
    Ok(IntentState { intent, binding: binding.parse().unwrap_or(Binding::Pinned), checks })
}

/// Makes `intent` active and the session's own.
pub(crate) fn take_up(session: &Session, mut intent: Intent, binding: Binding) -> Result<Intent, Refusal> {
    claims::claim(session, &intent.id)?;
    if intent.status == Status::Pending {
        intent = intents::set_status(session.workspace(), &intent.id, Status::Active)?;
    }
    bind(session, Some(&intent.id), binding)?;
    super::requests::attribute(session, &intent.id)?;
    role::bounded(session, intent)
}

pub(crate) fn bind(session: &Session, intent: Option<&IntentId>, binding: Binding) -> Result<(), Refusal> {
    sessions::bind(session.workspace(), session.conversation_id(), intent, binding.into())
}

/// A model that finds more to do may go back to the intent that it has itself just completed.
pub(crate) fn may_reopen(session: &Session, id: &IntentId) -> bool {
    let is_done = || intents::find(session.workspace(), id).is_ok_and(|intent| intent.status == Status::Done);
    has_completed(session, id) && is_done()
}

fn reopenable(session: &Session) -> Option<IntentId> {
    let id = locked(&session.state::<Progress>().completed).clone();
    (!id.is_empty() && may_reopen(session, &id)).then_some(id)
}

/// Whether it was this session's model that last completed the intent `id`.
pub fn has_completed(session: &Session, id: &IntentId) -> bool {
    *locked(&session.state::<Progress>().completed) == *id
}

pub(crate) fn note_completed(session: &Session, id: &IntentId) {
    *locked(&session.state::<Progress>().completed) = id.to_owned();
}

/// Pins the session to an intent that is done, with the scope that it had, so that its checks can run again.
pub(crate) fn pin_for_recheck(session: &Session, id: &IntentId) -> Result<(), Refusal> {
    session.state::<Progress>().is_rechecking.store(true, Ordering::Relaxed);
    bind(session, Some(id), Binding::Pinned)
}

/// The open intent, or a refusal that says how to get one. `undone` tells what did not happen.
pub(crate) fn required_intent(session: &Session, undone: &str) -> Result<Intent, Refusal> {
    let what = match intent(session)? {
        Some(intent) if intent.status.is_open() => return Ok(intent),
        _ if !role::may_call(session, tools::PROPOSE_INTENT) => {
            let next = Next::say("Say at the end what should be changed.");
            let what = format!("This agent has no intent to change files under. {undone}");
            return Err(Refusal::new(Code::NoIntent, what, next).without_lesson());
        }
        Some(intent) if may_reopen(session, &intent.id) => {
            let next = Next::call(tools::SELECT_ACTIVE_INTENT, format!("with {} to reopen it", intent.id))
                .or_at_a_shell(format!("{} reopens it.", reopening(&intent)));
            return Err(Refusal::new(Code::NoIntent, format!("You completed {}. {undone}", intent.id), next));
        }
        Some(intent) if state(session)?.binding == Binding::Pinned => {
            let next = Next::say("Stop, and tell the person what is left.");
            return Err(Refusal::new(Code::NoIntent, format!("{}. {undone}", why_closed(&intent)), next));
        }
        Some(intent) => format!("{}. {undone}", why_closed(&intent)),
        // The person's next words are often about the same work, and its scope needs no second approval.
        None if let Some(id) = reopenable(session) => {
            let purpose = format!("with {id} if this is more of that work, or else {}", tools::PROPOSE_INTENT);
            let next = Next::call(tools::SELECT_ACTIVE_INTENT, purpose).or_at_a_shell(GIVE_AN_INTENT);
            return Err(Refusal::new(Code::NoIntent, format!("You completed {id}. {undone}"), next));
        }
        None => format!("No intent is selected. {undone}"),
    };
    Err(Refusal::new(Code::NoIntent, what, way_to_an_intent(session.workspace())?))
}

/// The intent `id`, if an agent may take it up.
pub(crate) fn selectable(workspace: &Workspace, id: &str) -> Result<Intent, Refusal> {
    let intent = intents::find(workspace, id)?;
    if intent.status.is_open() {
        return Ok(intent);
    }
    let (why, reopen) = (why_closed(&intent), reopening(&intent));
    let what = format!("{why}, so it cannot be selected until the person runs {reopen}.");
    Err(Refusal::new(Code::NoIntent, what, way_to_an_intent(workspace)?))
}

/// As [`selectable`], where it is the person who names the intent and reads the refusal.
pub(crate) fn assignable(workspace: &Workspace, id: &str) -> Result<Intent, Refusal> {
    let intent = intents::find(workspace, id)?;
    if intent.status.is_open() {
        return Ok(intent);
    }
    let next = Next::say(format!("{} reopens it.", reopening(&intent)));
    Err(Refusal::new(Code::NoIntent, format!("{}.", why_closed(&intent)), next))
}

const GIVE_AN_INTENT: &str = "From a shell, give --intent ID.";

fn way_to_an_intent(workspace: &Workspace) -> Result<Next, Refusal> {
    let open = intents::open_ids(workspace)?;
    Ok(if open.is_empty() {
        Next::call(tools::PROPOSE_INTENT, "with a name and the paths to change, then try again")
            .or_at_a_shell(format!("{GIVE_AN_INTENT} `bailiwick intent new` makes one."))
    } else {
        let open = text::one_line(&open.join(", "), 300);
        Next::call(
            tools::SELECT_ACTIVE_INTENT,
            format!("with one of {open}, or {} if none fits", tools::PROPOSE_INTENT),
        )
        .or_at_a_shell(format!("{GIVE_AN_INTENT} These are open: {open}."))
    })
}

fn reopening(intent: &Intent) -> String {
    format!("`bailiwick intent edit {} --status pending`", text::one_line(&intent.id, 80))
}

fn why_closed(intent: &Intent) -> String {
    let reason = intent.blocked_reason.as_deref().filter(|_| intent.status == Status::Blocked);
    let reason = reason.map(|reason| format!(" ({})", text::one_line(reason, 200))).unwrap_or_default();
    format!("{} is {}{reason}", text::one_line(&intent.id, 80), intent.status)
}

/// Claims the intent that the session had when it last worked.
pub fn reclaim(session: &Session) -> Result<(), Refusal> {
    open_intent(session)?.map_or(Ok(()), |intent| claims::claim(session, &intent.id))
}

/// As [`reclaim`], but goes on without the intent if another session has it by now.
pub fn reclaim_or_leave(session: &Session) -> Result<(), Refusal> {
    match reclaim(session) {
        Err(refusal) if refusal.code == Code::Rejected => {
            session.emit(Event::Notice(&format!("This conversation has left its intent. {refusal}")));
            bind(session, None, Binding::Open)
        }
        reclaimed => reclaimed,
    }
}
