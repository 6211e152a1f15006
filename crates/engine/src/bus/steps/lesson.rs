//! An agent's failure becomes a lesson. A later pass of the same command adds what fixed it, and a refusal that is made good
//! loses its lesson.

use serde_json::Value;

use crate::base::outcome::{Code, Outcome, Refusal};
use crate::base::tools;
use crate::features::lessons::{self, open_failures, open_refusals, telling};
use crate::session::results::subject;
use crate::session::{Caller, Session};

pub(super) fn learn(
    session: &Session,
    caller: Caller,
    id: &str,
    args: &Value,
    outcome: &Outcome,
) -> Result<(), Refusal> {
    if caller == Caller::Person {
        return Ok(());
    }
    let (workspace, is_command, subject) = (session.workspace(), id == tools::EXECUTE_COMMAND, subject(args));
    let has_failed = is_command && outcome.as_ref().is_err_and(|refusal| refusal.code == Code::ToolError);
    if outcome.is_ok() || has_failed {
        open_refusals::resolve(session, id, &subject)?;
    }
    match outcome {
        Err(refusal) if refusal.teaches => {
            telling::knows_failure(session, id, &subject);
            let lesson = lessons::add(workspace, id, &subject, refusal)?;
            if has_failed {
                open_failures::add(workspace, &subject)
            } else {
                open_refusals::add(session, id, &subject, &lesson)
            }
        }
        Ok(output) if is_command && output.data.as_ref().is_some_and(|data| data["exit_code"] == 0) => {
            note_fix(session, &subject)
        }
        _ => Ok(()),
    }
}

fn note_fix(session: &Session, command: &str) -> Result<(), Refusal> {
    let workspace = session.workspace();
    let Some(failed_at) = open_failures::close(workspace, command)? else { return Ok(()) };
    let changed = workspace.ledger().changes().paths_of_session(session.id(), failed_at)?;
    if !changed.is_empty() {
        telling::knows_lesson(session, lessons::add_fix(workspace, tools::EXECUTE_COMMAND, command, &changed)?);
    }
    Ok(())
}
