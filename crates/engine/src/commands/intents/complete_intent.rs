//! Finishing an intent. The harness runs the checks itself, because a model may claim a pass that it never saw.

use bailiwick_intent::{Edit, Status};

use super::checks::Checks;
use crate::commands::prelude::*;
use crate::features::comments::telling::Reader;
use crate::session::Caller;
use crate::session::handshake::{self, Binding};
use crate::workspace::intents;

pub const COMPLETE_INTENT: Command = Command::new::<Complete>(tools::COMPLETE_INTENT, "Complete the intent", Kind::Run)
    .tool("Finish the selected intent. Runs its checks, and marks it done only if all pass.")
    .terse("Finish when the work is done");

#[derive(Deserialize, JsonSchema)]
struct Complete {
    /// Your final answer: briefly what changed, and what you did not verify
    #[schemars(extend("format" = "prose"))]
    summary: String,
}

impl Action for Complete {
    fn run(&self, call: &Call) -> Outcome {
        let checks = handshake::checks(call.session)?;
        let intent = match handshake::required_intent(call.session, "There is nothing to complete.") {
            Err(refusal) if refusal.code == Code::NoIntent && !checks.is_empty() => None,
            intent => Some(intent?),
        };
        refuse_for_comments(call)?;
        if let Some((check, result)) = Checks::own(call, intent.as_ref()).first_failure(&checks) {
            let what = format!("The check `{}` failed, so the work is not done.", text::one_line(&check, 300));
            let next = Next::call(COMPLETE_INTENT.id, "again once you have fixed the cause");
            let refusal = Refusal::new(result.code.unwrap_or(Code::ToolError), what, next).showing(result.text());
            // The check's own failure is the lesson.
            return Err(refusal
                .with_data(json!({"check": check, "check_status": result.datum("exit_code"), "unfinished": result.datum("unfinished")}))
                .without_lesson());
        }
        let passed = match checks.len() {
            0 => "It has no checks.".to_owned(),
            count => format!("{} passed.", text::counted(count, "check")),
        };
        let Some(intent) = intent else { return Ok(Output::new(passed)) };
        // One may have come while the checks ran.
        let done = Edit { status: Some(Status::Done), ..Edit::default() };
        intents::edit(call.workspace, &intent.id, |_| refuse_for_comments(call).map(|()| done))?;
        reader(call).answer(&self.summary)?;
        if call.caller == Caller::Model {
            handshake::note_completed(call.session, &intent.id);
        }
        if call.caller == Caller::Script {
            // A script has no other way to end a task. A model's task ends when the person speaks again.
            handshake::bind(call.session, Some(&intent.id), Binding::Open)?;
        }
        let data = json!({"intent_id": intent.id, "summary": self.summary, "checks": checks});
        Ok(Output::new(format!("{} is done. {passed}", intent.id)).with_data(data))
    }
}

fn reader<'a>(call: &'a Call) -> Reader<'a> {
    if call.is_one_off() { Reader::nameless(call.session) } else { Reader::of(call.session) }
}

/// The refusal shows them.
fn refuse_for_comments(call: &Call) -> Result<(), Refusal> {
    let Some(unseen) = reader(call).unseen()?.filter(|_| call.caller != Caller::Person) else { return Ok(()) };
    reader(call).note_shown(&unseen)?;
    let next = Next::call(COMPLETE_INTENT.id, "again once you have dealt with them");
    let refusal =
        Refusal::new(Code::ToolError, "The intent has comments that you had not seen, so it is not done.", next);
    Err(refusal.showing(&unseen.text).without_lesson())
}
