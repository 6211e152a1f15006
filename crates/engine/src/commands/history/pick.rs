//! Choosing another of an intent's attempts.

use crate::commands::prelude::*;
use crate::fleet::workers::attempts;
use crate::workspace::intents;

pub const PICK: Command =
    Command::new::<Pick>("pick", "Put another attempt in the place of the one that landed", Kind::Run).on_an_intent();

#[derive(Deserialize, JsonSchema)]
struct Pick {
    #[schemars(extend("format" = "intent"))]
    intent: IntentId,
    /// Its number, as review shows it
    attempt: u32,
}

impl Action for Pick {
    fn run(&self, call: &Call) -> Outcome {
        let id = intents::find(call.workspace, &self.intent)?.id;
        let attempt = attempts::pick(call.session, &id, self.attempt).map_err(Refusal::without_lesson)?;
        let doubt = if attempt.passed { "" } else { " It did not pass, so the intent is open." };
        let (number, id) = (attempt.number, text::one_line(&id, 80));
        let next = call.advise(format!("`bailiwick check {id}` tests it here."));
        let said = format!("The checkout has attempt {number} of {id}.{doubt} {next}");
        Ok(Output::new(said).with_data(json!(attempt)))
    }
}
