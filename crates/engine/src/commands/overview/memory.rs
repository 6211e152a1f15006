//! Reading and adding to what agents remember here: the notes and lessons of `AGENT.md`.

use crate::commands::prelude::*;
use crate::features::lessons::{self, Remembered};

pub const MEMORY: Command = Command::new::<Show>("memory", "Show notes and lessons", Kind::Search).quiet();
pub const REMEMBER: Command =
    Command::new::<Remember>("remember", "Save a note for every agent", Kind::Create).unrepeatable();

const MAX_NOTE_BYTES: usize = 2000;

#[derive(Deserialize, JsonSchema)]
struct Show {
    /// Only those that hold this text
    about: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Remember {
    note: String,
}

impl Action for Show {
    fn run(&self, call: &Call) -> Outcome {
        let about = self.about.as_deref().unwrap_or_default().to_lowercase();
        let mut memories = lessons::memories(call.workspace)?;
        memories.retain(|memory| memory.text.to_lowercase().contains(&about));
        let mut page = String::new();
        for (heading, is_lesson) in [("Notes", false), ("Lessons", true)] {
            let lines = memories.iter().filter(|memory| (memory.at > 0) == is_lesson).map(|memory| {
                let when = if is_lesson { format!(" ({})", text::ago(memory.at)) } else { String::new() };
                format!("  - {}{when}\n", memory.text)
            });
            let lines: String = lines.collect();
            page.extend((!lines.is_empty()).then(|| format!("{heading}:\n{lines}")));
        }
        let next = "/remember NOTE adds one, and AGENT.md is yours to edit.";
        let entry =
            |memory: &Remembered| json!({"text": memory.text, "at": (memory.at > 0).then(|| text::moment(memory.at))});
        Ok(Output::new(page).or(format!("No notes or lessons. {next}")).with_data(memories.iter().map(entry).collect()))
    }
}

impl Action for Remember {
    fn run(&self, call: &Call) -> Outcome {
        if self.note.trim().is_empty() || self.note.len() > MAX_NOTE_BYTES {
            let what = format!("A note holds 1 to {MAX_NOTE_BYTES} bytes.");
            return Err(Refusal::error(what, "Put a longer one in AGENTS.md."));
        }
        let note = text::one_line(&self.note, MAX_NOTE_BYTES);
        lessons::add_note(call.workspace, &note)?;
        Ok(Output::new("Saved in AGENT.md.").with_data(json!({"news": note})))
    }
}
