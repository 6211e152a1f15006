//! The intent behind each line of a file, and on request the session, model and prompt.

use std::collections::HashMap;
use std::fmt::Write;

use bailiwick_ledger::Entry;
use serde_json::Value;

use super::{fitted, outside, who};
use crate::commands::prelude::*;
use crate::session::conversations;

pub const BLAME: Command =
    Command::new::<Blame>("blame", "Show the intent behind each line", Kind::Search).for_anyone().quiet();

#[derive(Deserialize, JsonSchema)]
struct Blame {
    path: String,
    /// Add the model, session and prompt behind the lines
    why: Option<bool>,
    /// Add each line's text to `data`
    text: Option<bool>,
}

/// One turn of a session, which the lines that it wrote refer to by number.
struct Reason<'a> {
    change: &'a Entry,
    prompt: Option<String>,
}

impl Action for Blame {
    fn effect(&self) -> Effect<'_> {
        Effect::Read(&self.path)
    }

    fn run(&self, call: &Call) -> Outcome {
        let path = call.target.strip_prefix(call.workspace.root()).map_err(|_| outside(&self.path))?;
        let blame = call.workspace.ledger().blame(path)?;
        super::warn_of_unread_trace(call)?;
        let name = |change: &Entry| who(change) + if change.unconfirmed { " (unconfirmed)" } else { "" };
        let names: Vec<String> = blame.changes.iter().map(name).collect();
        let width = names.iter().map(|name| name.chars().count()).max().unwrap_or(1);
        let digits = blame.lines.len().to_string().len();
        let (reasons, reason_of) = if self.why == Some(true) { reasons(call, &blame)? } else { Default::default() };
        let mark_width = if reasons.is_empty() { 0 } else { reasons.len().to_string().len() + 3 };

        let (mut output, mut rows) = (String::new(), Vec::new());
        for (number, line) in (1..).zip(&blame.lines) {
            let change = blame.change_of(line);
            let mut row = json!({
                "line": number,
                "intent": change.and_then(|change| change.intent.as_ref()),
                "session": change.and_then(|change| change.session.as_ref()),
            });
            if change.is_some_and(|change| change.unconfirmed) {
                row["unconfirmed"] = true.into();
            }
            let reason = line.change.and_then(|change| reason_of.get(&change));
            if let Some(Reason { change, prompt }) = reason.map(|&reason| &reasons[reason]) {
                (row["turn"], row["model"], row["prompt"]) = (json!(change.turn), json!(change.model), json!(prompt));
            }
            let name = line.change.map_or("-", |change| &names[change]);
            let mark = reason.map(|reason| format!(" [{}]", reason + 1)).unwrap_or_default();
            let shown = text::spelt_out(String::from_utf8_lossy(&line.text).trim_end_matches(['\r', '\n']));
            let _ = writeln!(output, "{name:width$}{mark:mark_width$}  {number:>digits$}  {shown}");
            if self.text == Some(true) {
                row["text"] = shown.into();
            }
            rows.push(row);
        }
        (1..).zip(&reasons).for_each(|(number, reason)| output += &reason.describe(number));
        Ok(Output::new(fitted(call, output, "`data` has every line.")).with_data(Value::Array(rows)))
    }
}

/// The turns in order of their first line, and for each change of a session its turn's index.
fn reasons<'a>(
    call: &Call,
    blame: &'a bailiwick_ledger::Blame,
) -> Result<(Vec<Reason<'a>>, HashMap<usize, usize>), Refusal> {
    let (mut reasons, mut by_turn, mut reason_of) = (Vec::new(), HashMap::new(), HashMap::new());
    for index in blame.lines.iter().filter_map(|line| line.change) {
        let change = &blame.changes[index];
        if change.session.is_none() && change.model.is_none() {
            continue;
        }
        let reason =
            *by_turn.entry((&change.intent, &change.session, change.turn, &change.model)).or_insert(reasons.len());
        if reason == reasons.len() {
            reasons.push(Reason {
                change,
                prompt: conversations::prompt(call.workspace, change.session.as_ref(), change.turn)?,
            });
        }
        reason_of.insert(index, reason);
    }
    Ok((reasons, reason_of))
}

impl Reason<'_> {
    fn describe(&self, number: usize) -> String {
        let facts = [
            Some(who(self.change)),
            self.change.session.as_ref().map(|session| format!("session {session}")),
            self.change.turn.map(|turn| format!("turn {turn}")),
            self.change.model.clone(),
            self.change.at.map(text::moment),
        ];
        let facts = text::one_line(&facts.into_iter().flatten().collect::<Vec<_>>().join(", "), 600);
        let prompt = self.prompt.as_ref().map(|prompt| format!("    > {}\n", text::one_line(prompt, 600)));
        format!("\n[{number}] {facts}\n{}", prompt.unwrap_or_default())
    }
}
