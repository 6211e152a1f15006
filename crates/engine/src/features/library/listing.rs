//! The lists of skills and agents in the system prompt. However many there are, a list keeps to its room.

use bailiwick_text as text;

use super::{Entry, persona, prompts};
use crate::session::Session;

/// A description shorter than this says too little to be worth its place.
const LEAST_DESCRIPTION_BYTES: usize = 40;
const MOST_DESCRIPTION_BYTES: usize = 400;

/// Empty if there is no skill that a model may load.
pub fn skills(session: &Session, bytes: usize) -> String {
    let definitions = prompts::skills(session.workspace());
    listing(definitions.sound().filter(|skill| skill.is_for_the_model).map(|skill| &skill.entry).collect(), bytes)
}

pub fn agents(session: &Session, bytes: usize) -> String {
    listing(persona::all(session.workspace()).sound().map(|persona| &persona.entry).collect(), bytes)
}

/// What the person should know of the files that could not be read.
pub fn problems(session: &Session) -> Vec<String> {
    let (personas, prompts) = (persona::all(session.workspace()), prompts::all(session.workspace()));
    personas.problems().chain(prompts.problems()).cloned().collect()
}

fn listing(entries: Vec<&Entry>, bytes: usize) -> String {
    let names: usize = entries.iter().map(|entry| entry.name.len() + "- : \n".len()).sum();
    let share = (bytes.saturating_sub(names) / entries.len().max(1)).min(MOST_DESCRIPTION_BYTES);
    if share >= LEAST_DESCRIPTION_BYTES {
        let line = |entry: &&Entry| {
            format!("- {}: {}\n", entry.name, text::clip(&text::without_tags(&entry.description), share))
        };
        return entries.iter().map(line).collect();
    }
    let names: Vec<_> = entries.iter().map(|entry| entry.name.as_str()).collect();
    if names.is_empty() { String::new() } else { text::clip(&names.join(", "), bytes) + "\n" }
}
