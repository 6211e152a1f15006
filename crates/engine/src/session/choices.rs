//! The answers that an approval offers, the same in every front end.

use bailiwick_text as text;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::approvals::{Approval, Risk};

/// How the topic of the person's own call ends.
pub(crate) const BY_THE_PERSON: &str = " by the person";
const TOPIC_BYTES: usize = 160;
/// The words of a person who leaves an agent's question to the agent.
const YOU_DECIDE: &str = "Decide yourself.";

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
    /// The answer to an agent's question.
    Words,
}

impl Choice {
    /// The arguments for `approval_answer`, unless `typed` is not what the choice needs.
    pub fn answer(&self, typed: &str) -> Option<Value> {
        let mut args = self.args.clone();
        match self.needs {
            Needs::Nothing => {}
            Needs::Reason => args["reason"] = typed.trim().into(),
            Needs::Words => args["reason"] = Some(typed.trim()).filter(|words| !words.is_empty())?.into(),
            Needs::Scope => args["scope"] = shlex::split(typed).filter(|scope| !scope.is_empty())?.into(),
        }
        Some(args)
    }
}

impl Approval {
    pub fn choices(&self) -> Vec<Choice> {
        if self.question.is_open() { self.replies() } else { self.verdicts() }
    }

    /// The arguments for `approval_answer` that answer an agent's question with `words`.
    pub fn reply(&self, words: &str) -> Value {
        json!({"id": self.id, "verdict": "once", "reason": words})
    }

    /// The same for a line that was typed, which may be the key of a choice. Nothing if it holds no answer.
    pub fn reply_to_line(&self, line: &str) -> Option<Value> {
        let choices = self.replies();
        let picked = choices.iter().find(|choice| line.trim().eq_ignore_ascii_case(&choice.key.to_string()));
        picked.map_or_else(|| choices.iter().find(|it| it.needs == Needs::Words)?.answer(line), |it| it.answer(""))
    }

    /// The same for a person who dismisses it. An approval gets a no, and an agent's question is left to the agent.
    pub fn dismissal(&self) -> Value {
        if self.question.is_open() { self.reply(YOU_DECIDE) } else { json!({"id": self.id, "verdict": "no"}) }
    }

    fn replies(&self) -> Vec<Choice> {
        let options = &self.question.options;
        // Among the options 2, 4 and 8, a typed 2 must not pick the second.
        let has_numbers = options.iter().any(|option| option.starts_with(|first: char| first.is_ascii_digit()));
        let keys = if has_numbers { 'a'..='i' } else { '1'..='9' };
        let choice = |key, label: &str, needs, args| Choice { key, label: label.to_owned(), needs, args };
        let suggested = keys.zip(options).map(|(key, option)| choice(key, option, Needs::Nothing, self.reply(option)));
        let always = [
            choice('t', "type an answer", Needs::Words, self.reply("")),
            choice('s', "skip, and let the agent decide", Needs::Nothing, self.dismissal()),
        ];
        suggested.chain(always).collect()
    }

    fn verdicts(&self) -> Vec<Choice> {
        let (question, can_last) = (&self.question, self.question.risk.can_last());
        let topic = text::one_line(&in_words(&question.topic), TOPIC_BYTES);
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

/// A topic that names a call does so as `command {arguments}`. The person has just given those of their own call.
fn in_words(topic: &str) -> String {
    if let Some(own) = topic.strip_suffix(BY_THE_PERSON) {
        return format!("{} when I ask for it", if own.ends_with('}') { "exactly this" } else { own });
    }
    let spelt =
        topic.split_once(' ').filter(|(command, _)| command.chars().all(|it| it.is_ascii_lowercase() || it == '_'));
    let reworded = spelt.and_then(|(command, rest)| {
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
        let args = values.next()?.ok().filter(|args| args.as_object().is_some_and(|args| !args.is_empty()))?;
        let args = crate::base::schema::in_words(&args).replace('\n', ", ");
        Some(format!("{command} ({args}){}", &rest[values.byte_offset()..]))
    });
    reworded.unwrap_or_else(|| topic.to_owned())
}
