//! Showing one person's work.

use crate::commands::prelude::*;
use crate::features::people;

pub const PERSON_SHOW: Command = Command::new::<Show>("person_show", "Show a person's work", Kind::Search).quiet();

const SHOWN: usize = 15;

#[derive(Deserialize, JsonSchema)]
struct Show {
    /// As git or the audit record has it
    name: String,
}

impl Action for Show {
    fn run(&self, call: &Call) -> Outcome {
        let people = people::all(call.workspace)?;
        let Some((name, work)) = people.iter().find(|(name, _)| name.to_lowercase() == self.name.to_lowercase()) else {
            let names = text::one_line(&people.into_keys().collect::<Vec<_>>().join(", "), 300);
            return Err(Refusal::error("Nobody of that name has worked here.", format!("Those who have: {names}.")));
        };
        let lines = work.commits.iter().take(SHOWN).chain(work.approvals.iter().take(SHOWN));
        let lines: String = lines.map(|line| format!("  {line}\n")).collect();
        Ok(Output::new(format!("{name}: {}\n{lines}", work.summary())))
    }
}
