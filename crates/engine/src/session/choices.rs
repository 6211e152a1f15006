//! The answers that an approval offers, the same in every front end.

use bailiwick_text as text;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::approvals::{Approval, Risk};

const TOPIC_BYTES: usize = 160;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Choice {
    pub key: char,
    pub label: String,
    pub needs: Needs,
    #[serde(skip)]
    args: Value,
}

/// What the person types after picking a choice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Needs {
    Nothing,
    /// It may be left empty.
    Reason,
    /// Globs, with spaces between them.
    Scope,
}

impl Choice {
    /// The arguments for `approval_answer`, unless `typed` is not what the choice needs.
    pub fn answer(&self, typed: &str) -> Option<Value> {
        let mut args = self.args.clone();
        match self.needs {
            Needs::Nothing => {}
            Needs::Reason => args["reason"] = typed.trim().into(),
            Needs::Scope => args["scope"] = shlex::split(typed).filter(|scope| !scope.is_empty())?.into(),
        }
        Some(args)
    }
}

impl Approval {
    pub fn choices(&self) -> Vec<Choice> {
        let (question, can_last) = (&self.question, self.question.risk.can_last());
        let topic = text::one_line(&question.topic, TOPIC_BYTES);
        let (for_intent, always) = (format!("yes, for this intent: {topic}"), format!("always allow {topic}"));
        let all = [
            (true, 'y', "yes", "once", Needs::Nothing),
            (can_last && self.intent.is_some(), 'i', &for_intent, "intent", Needs::Nothing),
            (question.risk == Risk::Outside, 'a', "add it to the scope", "intent", Needs::Nothing),
            (question.risk == Risk::Outside, 'e', "enter globs to add to the scope", "once", Needs::Scope),
            (can_last, 'a', &always, "always", Needs::Nothing),
            (question.scope.is_some(), 'e', "edit the scope", "once", Needs::Scope),
            (question.offers_private, 'p', "yes, and keep records out of this repository", "once", Needs::Nothing),
            (true, 'n', "no (a reason may follow)", "no", Needs::Reason),
        ];
        let offered = all.into_iter().filter(|(is_offered, ..)| *is_offered).map(|(_, key, label, verdict, needs)| {
            let args = json!({"id": self.id, "verdict": verdict, "private": key == 'p'});
            Choice { key, label: label.to_owned(), needs, args }
        });
        offered.collect()
    }
}
