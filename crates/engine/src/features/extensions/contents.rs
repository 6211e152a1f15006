//! What an extension holds, runs and reaches, in words for the person who approves it.

use std::collections::BTreeSet;
use std::path::Path;

use bailiwick_text as text;

use super::Receipt;
use super::snapshot::Snapshot;
use crate::base::files;
use crate::base::outcome::Refusal;
use crate::features::library::persona::Persona;
use crate::features::library::prompts::{Prompt, inline_commands};
use crate::features::library::{Definitions, Sort};
use crate::features::mcp::servers::{self, Server};
use crate::workspace::Workspace;

const SCRIPT_ENDINGS: [&str; 10] = ["bash", "cjs", "js", "mjs", "php", "pl", "py", "rb", "sh", "ts"];
/// Programs that download what they then run.
const FETCHERS: [&str; 8] = ["bunx", "deno", "docker", "npx", "pipx", "pnpm", "uv", "uvx"];
const NAMED: usize = 20;

/// Refuses one that would bring nothing. The servers come first, and nothing of them is cut.
pub(super) fn describe(workspace: &Workspace, receipt: &Receipt, folder: &Path) -> Result<String, Refusal> {
    let (mut personas, mut prompts) = (Definitions::<Persona>::default(), Definitions::<Prompt>::default());
    personas.add_extension(workspace, &[Sort::Agent], receipt, folder);
    prompts.add_extension(workspace, &[Sort::Skill, Sort::Command], receipt, folder);
    let servers = servers::read(&folder.join(servers::FILE_NAME))?;
    let brought: String =
        servers.iter().map(server).chain(personas.sound().map(persona)).chain(prompts.sound().map(prompt)).collect();
    let inside = format!("{}/", folder.display());
    let broken =
        personas.problems().chain(prompts.problems()).map(|problem| row("Broken", &problem.replace(&inside, "")));
    let unusable = broken.collect::<String>() + &row("Left out", &receipt.left_out.join(", "));
    if brought.is_empty() {
        let what = format!("{} holds no skill, agent, command or MCP server.", receipt.name);
        return Err(Refusal::error(what, "Nothing else can be installed.").showing(&unusable));
    }
    let snapshot = Snapshot::of_folder(folder)?;
    let is_script =
        |path: &Path| path.extension().is_some_and(|ending| SCRIPT_ENDINGS.iter().any(|known| ending == *known));
    let scripts: Vec<_> =
        snapshot.files().filter(|(path, runs)| *runs || is_script(path)).map(|(path, _)| path).collect();
    let texts = scripts.iter().filter_map(|path| files::read_text_if_present(&folder.join(path)).ok()?);
    let hosts: BTreeSet<_> = texts.flat_map(|text| hosts_in(&text)).collect();
    let entries = personas.sound().map(|one| &one.entry).chain(prompts.sound().map(|one| &one.entry));
    let linked: BTreeSet<_> = entries.flat_map(|entry| hosts_in(&entry.body)).collect();
    let place = workspace.dirs.extensions().join(&receipt.name);
    Ok([
        row("Name", &format!("{} {}", receipt.id(), receipt.version.as_deref().unwrap_or_default())),
        row("About", &receipt.description),
        row("From", &receipt.source),
        row("Pinned", &receipt.pin()),
        row("Folder", &format!("{}, with {}", place.display(), text::counted(snapshot.files().count(), "file"))),
        brought,
        row("Scripts", &paths(scripts.iter())),
        row("They name", &some(hosts.into_iter())),
        row("Links to", &some(linked.into_iter())),
        unusable,
    ]
    .concat())
}

/// One line, whatever `value` holds; nothing for an empty one.
pub(super) fn row(label: &str, value: &str) -> String {
    let value = text::spelt_out(value.trim()).replace('\n', "\\n");
    if value.is_empty() { value } else { format!("{label:9} {value}\n") }
}

pub(super) fn paths(paths: impl Iterator<Item = impl AsRef<Path>>) -> String {
    some(paths.map(|path| text::one_line(&path.as_ref().to_string_lossy(), 100)))
}

fn some(names: impl Iterator<Item = String>) -> String {
    text::some_of(names, NAMED, ", ")
}

fn server(server: &Server) -> String {
    let (line, whole) = (server.launch_line(), server.entry.to_string());
    let verb = if server.is_remote() { "sends its calls to" } else { "runs, under the guard:" };
    let fields = server.entry.as_object().into_iter().flatten();
    let others = fields.filter(|(key, _)| !["type", "command", "args", "url"].contains(&key.as_str()));
    let names = whole.split("${").skip(1).filter_map(|rest| rest.trim_start_matches("env:").split(['}', ':']).next());
    let variables: BTreeSet<_> = names.filter(|name| *name != "CLAUDE_PLUGIN_ROOT").collect();
    let program = line.split(' ').next().and_then(|program| program.rsplit('/').next()).unwrap_or_default();
    let notes = [
        (!variables.is_empty()).then(|| format!("It is given your {}.", Vec::from_iter(variables).join(", "))),
        FETCHERS.contains(&program).then(|| format!("{program} may fetch code that the pin does not cover.")),
    ];
    let details = others.map(|(key, value)| format!("{key}: {value}")).chain(notes.into_iter().flatten());
    row("Server", &format!("{} {verb} {line}", server.name))
        + &details.map(|detail| row("", &detail)).collect::<String>()
}

fn persona(persona: &Persona) -> String {
    let terms = persona.terms().into_iter().filter(|(label, _)| *label != "Not used");
    let terms: Vec<_> = terms.map(|(label, value)| format!("{label}: {value}.")).collect();
    let entry = &persona.entry;
    row("Agent", &format!("{}: {}", entry.name, text::clip(&entry.description, 120))) + &row("", &terms.join(" "))
}

fn prompt(Prompt { entry, sort, .. }: &Prompt) -> String {
    let label = if *sort == Sort::Skill { "Skill" } else { "Command" };
    let commands = inline_commands(&entry.body).map(|line| row("", &format!("It has the agent run: {line}")));
    row(label, &format!("{}: {}", entry.name, text::clip(&entry.description, 120))) + &commands.collect::<String>()
}

fn hosts_in(text: &str) -> Vec<String> {
    let after_scheme = text.split("://").skip(1);
    let hosts =
        after_scheme.filter_map(|rest| rest.split(|char: char| !char.is_alphanumeric() && !"-.".contains(char)).next());
    let hosts = hosts.map(|host| host.trim_end_matches('.'));
    hosts.filter(|host| host.contains('.') && host.len() <= 253).map(str::to_lowercase).collect()
}
