//! Listing, showing and creating agents.

use std::fmt::Write;

use serde_json::Value;

use super::spawn_agent::SPAWN_AGENT;
use crate::base::dirs::RECORDS_DIR;
use crate::base::files;
use crate::commands::prelude::*;
use crate::features::library::persona::{self, Persona};
use crate::features::library::{MAX_FILE_BYTES, Sort};
use crate::fleet::presence;
use crate::session::results::{self, subject};
use crate::session::running::{self, Running};
use crate::workspace::{Workspace, records};

pub const AGENTS: Command = Command::new::<Show>("agents", "List agents", Kind::Search).quiet();
pub const AGENT_NEW: Command = Command::new::<New>("agent_new", "Create an agent", Kind::Create).quiet().unrepeatable();

const LAST_CALLS: usize = 8;

#[derive(Deserialize, JsonSchema)]
struct Show {
    /// Show this one in full: a persona's name, or a running agent's session
    name: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct New {
    /// Such as test-writer
    name: String,
    /// Its standing instructions
    #[schemars(extend("format" = "prose"))]
    prompt: String,
    /// When to use it. By default the prompt's first line
    description: Option<String>,
    /// PROVIDER/NAME. By default the one in use
    #[schemars(extend("format" = "model"))]
    model: Option<String>,
    /// Such as: read_file, search_files. By default all
    #[schemars(extend("format" = "names"))]
    tools: Option<Vec<String>>,
    /// Keep it in your own folder, for every workspace
    everywhere: Option<bool>,
    /// Replace the agent that has this name
    replace: Option<bool>,
}

impl Action for Show {
    fn run(&self, call: &Call) -> Outcome {
        let Some(name) = &self.name else { return list(call) };
        match running::agent_of(call.workspace, &name.into())? {
            Some(agent) => show_running(call.workspace, &agent),
            None => Ok(show_persona(call, &persona::find(call.workspace, name)?)),
        }
    }
}

fn list(call: &Call) -> Outcome {
    let workspace = call.workspace;
    let (personas, running, mut page) = (persona::all(workspace), presence::running_agents(workspace)?, String::new());
    for Persona { entry, .. } in personas.sound() {
        let _ = writeln!(page, "{}: {} ({})", entry.name, text::clip(&entry.description, 200), entry.source(workspace));
    }
    page.extend(personas.problems().map(|problem| format!("Not usable: {problem}\n")));
    if !running.is_empty() {
        page += "\nRunning:\n";
        page.extend(running.iter().map(|agent| format!("  {}  {}\n", agent.session, agent.title())));
    }
    page += &call.advise(format!("\n`/{} NAME TASK` starts one, and `/{}` makes one.", SPAWN_AGENT.id, AGENT_NEW.id));
    let described: Vec<_> = personas.sound().map(|persona| as_data(workspace, persona)).collect();
    let problems: Vec<_> = personas.problems().collect();
    Ok(Output::new(page).with_data(json!({"agents": described, "running": running, "problems": problems})))
}

fn show_persona(call: &Call, persona: &Persona) -> Output {
    let (workspace, entry) = (call.workspace, &persona.entry);
    let terms = table([("From", entry.source(workspace))].into_iter().chain(persona.terms()));
    let usage = call.advise(format!(
        "`/{} {1} TASK` starts it, as does `bailiwick run --agent {1} TASK`.",
        SPAWN_AGENT.id, entry.name
    ));
    let mut data = as_data(workspace, persona);
    data["prompt"] = entry.body.as_str().into();
    Output::new(format!("{}: {}\n{terms}\n{}\n\n{usage}", entry.name, entry.description, entry.body)).with_data(data)
}

fn show_running(workspace: &Workspace, agent: &Running) -> Outcome {
    let (is_running, changed) =
        (running::is_running(workspace, &agent.session), running::changed_with_descendants(workspace, &agent.session)?);
    let terms = table([
        ("Session", format!("{}, {}", agent.session, if is_running { "running" } else { "ended" })),
        ("Parent", agent.parent.as_deref().unwrap_or_default().to_owned()),
        ("Model", agent.model.clone()),
        ("Intent", agent.intent.as_deref().unwrap_or_default().to_owned()),
        ("Changed", text::clip(&changed.join(", "), 2000)),
    ]);
    let calls = results::last_of(workspace, &agent.session, LAST_CALLS)?.into_iter().map(|result| {
        let mark = if result.success { "✓" } else { "✗" };
        format!("{mark} {} {}\n", result.cmd, text::clip(&subject(&result.args), 120))
    });
    let mut data = json!(agent);
    (data["running"], data["changed"]) = (is_running.into(), changed.into());
    Ok(Output::new(format!("{}\n{terms}\n{}", agent.title(), calls.collect::<String>())).with_data(data))
}

fn as_data(workspace: &Workspace, persona: &Persona) -> Value {
    let Persona { entry, model, tools, denied, scope, max_turns, unused } = persona;
    let tools: Option<Vec<_>> = tools.as_ref().map(|tools| tools.iter().map(|grant| grant.describe()).collect());
    json!({
        "name": entry.name, "description": entry.description, "source": entry.source(workspace), "model": model,
        "tools": tools, "denied": denied, "scope": scope, "max_turns": max_turns, "unused": unused,
    })
}

fn table(rows: impl IntoIterator<Item = (&'static str, String)>) -> String {
    let filled = rows.into_iter().filter(|(_, value)| !value.is_empty());
    filled.map(|(label, value)| format!("{label:9} {value}\n")).collect()
}

impl Action for New {
    fn run(&self, call: &Call) -> Outcome {
        let (workspace, name) = (call.workspace, text::normal_name(&self.name.replace([':', '.'], " ")));
        let content = self.content(&name)?;
        if let unknown @ [_, ..] = Persona::check(workspace, &name, &content)?.unused.as_slice() {
            let what = format!("An agent cannot be given {}.", text::one_line(&unknown.join(", "), 200));
            return Err(Refusal::error(what, "Name tools such as read_file, edit_file and execute_command."));
        }
        let is_own = self.everywhere == Some(true);
        let shared = || records::private_folder(workspace).unwrap_or_else(|| workspace.root().join(RECORDS_DIR));
        let base = if is_own { workspace.dirs.config.clone() } else { shared() };
        let path = base.join(Sort::Agent.folder()).join(format!("{name}.md"));
        let shown = workspace.shown(&path).display();
        let taken = || Refusal::error(format!("{shown} exists already."), "Edit it, or choose another name.");
        let fill = |old: &[u8]| old.is_empty().then(|| content.clone().into()).ok_or_else(taken);
        if path.symlink_metadata().is_ok() {
            return Err(taken());
        } else if let Some(other) = persona::find(workspace, &name).ok().filter(|_| self.replace != Some(true)) {
            let what = format!("There is an agent called {name} already ({}).", other.entry.source(workspace));
            return Err(Refusal::error(what, "Choose another name, or use --replace to put yours in its place."));
        } else if is_own {
            files::update_private(&path, fill)?;
        } else {
            records::update(workspace, &path, fill)?;
        }
        let Output { text, data } = show_persona(call, &persona::find(workspace, &name)?);
        Ok(Output { text: format!("Wrote {shown}.\n\n{text}"), data })
    }
}

impl New {
    fn content(&self, name: &str) -> Result<String, Refusal> {
        let tools = self.tools.as_ref().map(|tools| tools.join(", "));
        let fields = [("description", &self.description), ("model", &self.model), ("tools", &tools)];
        let line = |(key, value): (&str, &Option<String>)| {
            let value = text::one_line(value.as_ref()?, 1024);
            // A JSON string is YAML too, so other programs read the same text.
            (!value.is_empty()).then(|| format!("{key}: {}\n", json!(value)))
        };
        let lines: String = fields.into_iter().filter_map(line).collect();
        let content = format!("---\nname: {name}\n{lines}---\n{}\n", self.prompt.trim());
        if self.prompt.trim().is_empty() || content.len() as u64 > MAX_FILE_BYTES {
            let what = format!("An agent needs a prompt, of at most {} KiB.", MAX_FILE_BYTES >> 10);
            return Err(Refusal::error(what, "Say what it is to do, and how."));
        }
        Ok(content)
    }
}
