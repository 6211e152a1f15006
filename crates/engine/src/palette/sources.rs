//! Where each type of object comes from, and what choosing one does.

use std::collections::HashSet;
use std::path::Path;

use bailiwick_known::models;
use bailiwick_known::providers::{self, Provider};
use bailiwick_text as text;

use serde_json::{Value, json};

use super::{Invocation, Item, ObjectType, everyday};
use crate::base::outcome::Refusal;
use crate::call::{Command, Kind, Surface};
use crate::commands::{
    AGENTS, BLAME, CONNECT, EXTENSION_INSTALL, EXTENSIONS, INTENT_SHOW, LOG, MCP_TOOLS, MEMORY, MODEL, MODEL_SETUP,
    PERSON_SHOW, PROMPT, RESUME, SETTING_SET, SKILLS, WORKSPACE_OPEN, catalog,
};
use crate::features::connect::agents::ExternalAgent;
use crate::features::extensions::{self, marketplace};
use crate::features::lessons::{self, Remembered};
use crate::features::library::Sort;
use crate::features::library::persona::{self, Persona};
use crate::features::library::prompts::{self, Prompt};
use crate::features::mcp::servers;
use crate::features::{model_facts, people};
use crate::fleet::presence;
use crate::session::conversations;
use crate::workspace::{Workspace, intents, keys, named_settings, walk};

type Provided = Result<Vec<Item>, Refusal>;

pub(super) const ALL: &[fn(&Workspace) -> Provided] = &[
    intents,
    sessions,
    artifacts,
    memories,
    people,
    agents,
    skills,
    |workspace| Ok(prompts(workspace, |sort| sort == Sort::Command)),
    connectors,
    mcp_servers,
    extensions,
    workspaces,
];

const TITLE_BYTES: usize = 200;

pub(super) fn commands(surface: Surface) -> impl Iterator<Item = Item> {
    catalog::offered_in(surface).map(|command| {
        let object_type = if command.kind == Kind::Navigate { ObjectType::App } else { ObjectType::Command };
        let usage = format!("/{}", command.id);
        Item { opens: (command, None), ..item(object_type, command.title, &usage, (command, ""), command.id) }
    })
}

/// Commands with an argument filled in: each setting, and the rows that the table of everyday words has titles for.
pub(super) fn presets() -> impl Iterator<Item = Item> {
    let preset = |title: &str, about: &str, command: &'static Command, args: Value| {
        let id = everyday::id_of(&Invocation::new(command, args.clone()));
        let item = item(ObjectType::Command, title, about, (command, ""), id.trim_start_matches("command:"));
        Item { opens: (command, None), preset: Some(Box::new(args)), ..item }
    };
    let settings = named_settings::ALL.iter().map(move |setting| Item {
        asks: &["value"],
        ..preset(setting.title, &format!("setting {}", setting.key), &SETTING_SET, json!({"key": setting.key}))
    });
    let titled = everyday::entries().filter(|entry| !entry.title.is_empty());
    titled.filter_map(move |it| Some(preset(it.title, "", catalog::find(it.command)?, it.args))).chain(settings)
}

/// The files that `known` lacks.
pub(super) fn other_files(workspace: &Workspace, known: &[Item]) -> Vec<Item> {
    let known: HashSet<_> =
        known.iter().filter(|it| it.object_type == ObjectType::Artifact).map(|it| &it.key).collect();
    let names = walk::file_names(workspace).into_iter().filter(|name| !known.contains(name));
    names.map(|name| item(ObjectType::Artifact, &name, "file", (&BLAME, "path"), &name)).collect()
}

fn intents(workspace: &Workspace) -> Provided {
    let now = bailiwick_store::now_ms();
    let intents = intents::all(workspace)?.into_iter().map(|intent| {
        let title = format!("{} {}", intent.id, intent.name);
        let about = format!("{} intent, owns {}", intent.status, intents::describe_scope(&intent.scope));
        let at = if intent.status.is_open() { now } else { 0 };
        Item { at, ..item(ObjectType::Intent, &title, &about, (&INTENT_SHOW, "id"), &intent.id) }
    });
    Ok(intents.collect())
}

fn sessions(workspace: &Workspace) -> Provided {
    let conversations = conversations::since(workspace, i64::MIN)?.into_iter().map(|(id, title, at)| {
        let about = format!("conversation, {}", text::ago(at));
        Item { at, ..item(ObjectType::Session, &title, &about, (&RESUME, "session"), &id) }
    });
    Ok(conversations.collect())
}

fn artifacts(workspace: &Workspace) -> Provided {
    let artifacts = workspace.ledger().changes().last_intents()?.into_iter().map(|(path, intent, at)| {
        let (path, about) = (path.to_string_lossy(), format!("file changed by {intent}"));
        Item { at, ..item(ObjectType::Artifact, &path, &about, (&LOG, "path"), &path) }
    });
    Ok(artifacts.collect())
}

fn memories(workspace: &Workspace) -> Provided {
    let memories = lessons::memories(workspace)?.into_iter().map(|Remembered { text: words, at, .. }| {
        let about = if at == 0 { "note".to_owned() } else { format!("lesson, {}", text::ago(at)) };
        Item { at, ..item(ObjectType::Memory, &words, &about, (&MEMORY, "about"), &words) }
    });
    Ok(memories.collect())
}

fn people(workspace: &Workspace) -> Provided {
    let people = people::all(workspace)?.into_iter().map(|(name, work)| Item {
        at: work.newest,
        ..item(ObjectType::Person, &name, &work.summary(), (&PERSON_SHOW, "name"), &name)
    });
    Ok(people.collect())
}

fn skills(workspace: &Workspace) -> Provided {
    let definitions = prompts::skills(workspace);
    let skills = definitions.sound().map(|Prompt { entry, .. }| {
        let about = format!("skill: {}", entry.description);
        item(ObjectType::Skill, &entry.name, &about, (&SKILLS, "name"), &entry.name)
    });
    Ok(skills.collect())
}

/// One whose name the catalog has taken is typed as `/prompt NAME`.
pub(super) fn prompts(workspace: &Workspace, is_wanted: fn(Sort) -> bool) -> Vec<Item> {
    let definitions = prompts::all(workspace);
    let prompts =
        definitions.sound().filter(|prompt| prompt.is_for_the_person && is_wanted(prompt.sort)).map(|prompt| {
            let (name, hint) = (&prompt.entry.name, prompt.argument_hint.as_deref().unwrap_or_default());
            let is_taken = catalog::find(&name.replace('-', "_")).is_some();
            let key = if is_taken { format!("/{} {name}", PROMPT.id) } else { format!("/{name}") };
            let (title, usage) = (&prompt.entry.description, format!("{key} {hint}"));
            let asks: &[_] = if prompt.takes_arguments() { &["arguments"] } else { &[] };
            Item { asks, ..item(ObjectType::Command, title, &usage, (&PROMPT, "name"), &key) }
        });
    prompts.collect()
}

fn agents(workspace: &Workspace) -> Provided {
    let agent = |title: &str, about: &str, key: &str| Item {
        kind: Kind::Launch,
        ..item(ObjectType::Agent, title, about, (&AGENTS, "name"), key)
    };
    let (definitions, running, at) =
        (persona::all(workspace), presence::running_agents(workspace)?, bailiwick_store::now_ms());
    let personas = definitions
        .sound()
        .map(|Persona { entry, .. }| agent(&entry.name, &format!("agent: {}", entry.description), &entry.name));
    let running = running.iter().map(|one| Item { at, ..agent(&one.title(), "running agent", &one.session) });
    Ok(personas.chain(running).collect())
}

/// What is on offer, and what is installed. Choosing an offer shows what it holds, and asks.
fn extensions(workspace: &Workspace) -> Provided {
    let (mut installed, mut items) = (extensions::installed(workspace), Vec::new());
    let shown = |object_type, name: &str, about: &str, id: &str| {
        item(object_type, name, &format!("installed: {about}"), (&EXTENSIONS, "extension"), id)
    };
    for market in marketplace::all(workspace)? {
        for offer in &market.offers {
            let (id, about) = (format!("{}@{}", offer.name, market.name), &offer.about());
            items.push(match installed.extract_if(.., |receipt| receipt.id() == id).next() {
                Some(_) => shown(offer.object_type, &offer.name, about, &id),
                None => {
                    let (title, about) = (format!("Install {}", offer.name), format!("from {}: {about}", market.name));
                    item(offer.object_type, &title, &about, (&EXTENSION_INSTALL, "extension"), &id)
                }
            });
        }
    }
    items.extend(installed.iter().map(|one| shown(ObjectType::Skill, &one.name, &one.description, &one.id())));
    Ok(items)
}

/// The person's own models that no table lists, then those of the providers that are set up, each one's usual model
/// first, and then the other providers.
pub(super) fn models(workspace: &Workspace, flagged: Option<&str>) -> Vec<Item> {
    // A cloud may need no key, and then only the settings show that it is in use.
    let configured = workspace.config().model.as_deref().and_then(|model| model.split('/').next());
    let is_ready = |provider: &Provider| configured == Some(provider.id) || keys::has_key(workspace, *provider);
    let (ready, others): (Vec<_>, Vec<_>) = providers::named().partition(is_ready);
    let mut listed: Vec<_> = ready.iter().flat_map(|provider| models::of(provider.id)).collect();
    let is_usual = |model: &models::Listed| {
        ready
            .iter()
            .any(|provider| provider.id == model.provider && provider.hosted.is_some_and(|it| it.1 == model.name))
    };
    listed.sort_by_key(|model| !is_usual(model));
    let mut own = Vec::from_iter(flagged.into_iter().chain(workspace.config().model.as_deref()));
    own.dedup();
    own.retain(|id| listed.iter().all(|listed| listed.id() != *id));
    let listed = listed.iter().map(|listed| model(&listed.id(), &model_facts::summary(listed)));
    own.into_iter()
        .map(|id| model(id, "configured"))
        .chain(listed)
        .chain(others.into_iter().map(|other| provider(workspace, other)))
        .collect()
}

pub(super) fn model(id: &str, about: &str) -> Item {
    item(ObjectType::Connector, id, about, (&MODEL, "model"), id)
}

fn provider(workspace: &Workspace, provider: Provider) -> Item {
    let about = if keys::has_key(workspace, provider) { "set up" } else { provider.needs };
    let item = item(ObjectType::Connector, provider.title, about, (&MODEL_SETUP, "provider"), provider.id);
    Item { asks: provider.asks, ..item }
}

fn connectors(workspace: &Workspace) -> Provided {
    let connectors = providers::named().map(|one| provider(workspace, one));
    let agents = ExternalAgent::ALL.map(|agent| {
        let is_connected = agent.is_connected(workspace);
        let about = if is_connected { "agent, connected" } else { "agent: connect it to put it under the guard" };
        item(ObjectType::Connector, agent.title(), about, (&CONNECT, "agent"), agent.id())
    });
    Ok(connectors.chain(agents).collect())
}

fn mcp_servers(workspace: &Workspace) -> Provided {
    let servers = servers::all(workspace, Vec::new()).0.into_iter().map(|server| {
        let state = if server.is_trusted { "" } else { ", waiting for trust" };
        let about = format!("MCP server from {}{state}", server.source(workspace));
        item(ObjectType::Mcp, &server.name, &about, (&MCP_TOOLS, "server"), &server.name)
    });
    Ok(servers.collect())
}

fn workspaces(workspace: &Workspace) -> Provided {
    let workspaces = workspace.known_checkouts()?.into_iter().filter_map(|path| {
        let (name, path) = (Path::new(path.file_name()?).to_str()?, path.to_str()?);
        Some(item(ObjectType::Workspace, name, &format!("workspace {path}"), (&WORKSPACE_OPEN, "path"), path))
    });
    Ok(workspaces.collect())
}

/// Choosing it calls the command that `opens` names, with `key` as the argument that it names.
fn item(object_type: ObjectType, title: &str, about: &str, opens: (&'static Command, &'static str), key: &str) -> Item {
    let (title, subtitle) = (text::one_line(title, TITLE_BYTES), text::one_line(about, TITLE_BYTES));
    let (kind, opens) = (opens.0.kind, (opens.0, Some(opens.1)));
    Item { object_type, kind, title, subtitle, at: 0, opens, key: key.to_owned(), preset: None, asks: &[] }
}
