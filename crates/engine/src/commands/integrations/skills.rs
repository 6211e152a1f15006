//! Listing and loading skills, and calling a skill or a Markdown command with a slash.

use crate::call::Directive;
use crate::commands::prelude::*;
use crate::features::library::prompts::{self, Prompt};
use crate::features::library::{Sort, listing};
use crate::session::Caller;

pub const SKILL: Command = Command::new::<Load>(tools::SKILL, "Load a skill", Kind::Search)
    .tool("Load a skill before a task that it fits. With no name, describes all.")
    .quiet();
pub const SKILLS: Command = Command::new::<Show>("skills", "List skills and Markdown commands", Kind::Extend).quiet();
pub const PROMPT: Command =
    Command::new::<Expand>("prompt", "Run a skill or a Markdown command", Kind::Run).directs(Directive::Ask);

#[derive(Deserialize, JsonSchema)]
struct Load {
    #[serde(alias = "skill")]
    name: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Show {
    /// Show this one in full
    name: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Expand {
    name: String,
    /// What you would type after its name
    arguments: Option<String>,
}

impl Action for Load {
    fn run(&self, call: &Call) -> Outcome {
        let (definitions, room) = (prompts::skills(call.workspace), call.session.output_budget());
        let Some(name) = &self.name else {
            return Ok(Output::new(listing::skills(call.session, room)).or("There are no skills."));
        };
        let skill = definitions.find(name)?.filter(|skill| skill.is_for_the_model || call.caller == Caller::Person);
        let skill = skill.ok_or_else(|| absent("skill", name, "Call skill without a name to list them."))?;
        let mut words = skill.expand("")?;
        if words.len() > room {
            words = format!("{}\n[Cut here. The rest is in {}.]", text::clip(&words, room), skill.entry.path.display());
        }
        Ok(Output::new(words).with_data(json!({"skill": skill.entry.name})))
    }
}

impl Action for Show {
    fn run(&self, call: &Call) -> Outcome {
        let definitions = prompts::all(call.workspace);
        let as_data = |prompt: &Prompt| {
            let Prompt { entry, sort, argument_hint, is_for_the_model, is_for_the_person } = prompt;
            json!({
                "name": entry.name, "type": sort, "description": entry.description,
                "source": entry.source(call.workspace), "argument_hint": argument_hint,
                "for_the_model": is_for_the_model, "for_the_person": is_for_the_person,
            })
        };
        let describe = |prompt: &Prompt, bytes| {
            let Prompt { entry, argument_hint, .. } = prompt;
            let hint = argument_hint.as_ref().map(|hint| format!(" {hint}")).unwrap_or_default();
            let (slash, about) =
                (if prompt.is_for_the_person { "/" } else { "" }, text::clip(&entry.description, bytes));
            format!("{slash}{}{hint}: {about}\n  {}\n", entry.name, entry.source(call.workspace))
        };
        if let Some(name) = &self.name {
            let prompt = definitions.find(name)?.ok_or_else(|| absent("skill or command", name, LISTS_THEM))?;
            let mut data = as_data(prompt);
            data["body"] = prompt.entry.body.as_str().into();
            return Ok(Output::new(format!("{}\n{}", describe(prompt, usize::MAX), prompt.entry.body)).with_data(data));
        }
        let mut page = String::new();
        for (sort, heading) in [(Sort::Skill, "Skills"), (Sort::Command, "Commands")] {
            let list: String =
                definitions.sound().filter(|one| one.sort == sort).map(|one| describe(one, 200)).collect();
            page.extend((!list.is_empty()).then(|| format!("{heading}:\n{list}\n")));
        }
        page.extend(definitions.problems().map(|problem| format!("Not usable: {problem}\n")));
        let none = "No skills. One is .agents/skills/NAME/SKILL.md, and a command is .agents/commands/NAME.md.";
        let (all, problems): (Vec<_>, Vec<_>) =
            (definitions.sound().map(as_data).collect(), definitions.problems().collect());
        Ok(Output::new(page.trim_end()).or(none).with_data(json!({"skills": all, "problems": problems})))
    }
}

impl Action for Expand {
    fn run(&self, call: &Call) -> Outcome {
        // A palette gives the name as it would be typed, and `/prompt review 12` gives the arguments with it.
        let typed = self.name.strip_prefix(&format!("/{} ", PROMPT.id)).unwrap_or(&self.name).trim();
        let (name, more) = typed.split_once(char::is_whitespace).unwrap_or((typed, ""));
        let definitions = prompts::all(call.workspace);
        let prompt = definitions.find(name)?.filter(|prompt| prompt.is_for_the_person);
        let prompt = prompt.ok_or_else(|| absent("skill or command", name, LISTS_THEM))?;
        Ok(Output::new(prompt.expand(self.arguments.as_deref().unwrap_or(more))?))
    }
}

const LISTS_THEM: &str = "/skills alone lists them.";

fn absent(what: &str, name: &str, next: &str) -> Refusal {
    Refusal::error(format!("There is no {what} \"{}\" to use.", text::one_line(name, 80)), next)
}
