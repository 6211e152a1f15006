//! What the page's views read. None of it is recorded: a screen that refreshes is nothing that the person did.

use axum::Json;
use bailiwick_engine::call::{Command, Kind, Surface};
use bailiwick_engine::commands::{self, REVIEW, SKILLS, catalog};
use bailiwick_engine::fleet::{self, board};
use bailiwick_engine::palette::Index;
use bailiwick_engine::palette::advice::{self, Advised};
use bailiwick_engine::workspace::intents;
use bailiwick_engine::{IntentId, guard_mode, guard_warning};
use bailiwick_text as text;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::endpoint::{Context, Nothing};
use crate::problem::{Answer, Problem};
use crate::workspace::OpenWorkspace;

#[derive(Serialize, JsonSchema)]
pub struct Overview {
    /// Its root
    id: String,
    /// The roots of all checkouts that bailiwick has run in
    workspaces: Vec<String>,
    guard: &'static str,
    notices: Vec<String>,
    commands: Vec<Offered>,
    /// The name and title of all that can be typed after a slash, skills and Markdown commands included
    slashes: Vec<(String, String)>,
}

/// A command that the page offers.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "CatalogEntry")]
struct Offered {
    id: &'static str,
    title: &'static str,
    kind: Kind,
    keys: Vec<String>,
    requires_approval: bool,
    /// What a front end does once the call has succeeded
    directive: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Intents {
    intents: Vec<Card>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Card {
    id: IntentId,
    name: String,
    status: String,
    scope: Vec<String>,
    checks: Vec<String>,
    depends_on: Vec<IntentId>,
    blocked_reason: Option<String>,
    /// How many files hold changes of its
    files: usize,
    /// How many had, until an undo
    undone: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct Fleet {
    agents: Vec<BoardRow>,
}

#[derive(Serialize, JsonSchema)]
struct BoardRow {
    #[serde(flatten)]
    row: fleet::Row,
    /// Its step in the page's words, and what can be done about it
    advised: Advised,
}

#[derive(Deserialize, JsonSchema)]
pub struct Reason {
    text: String,
    /// The intent that it has blocked; without one, it is about a chat
    intent: Option<IntentId>,
    /// Only its first line is reworded
    #[serde(default)]
    notice: bool,
}

#[derive(Deserialize, JsonSchema)]
pub struct Look {
    /// The command's arguments, as a JSON object
    args: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Looked {
    pub output: String,
    data: Value,
}

pub fn workspace(context: &Context, _: Nothing) -> Answer<Json<Overview>> {
    let workspace = context.workspace.current();
    let offered = |command: &'static Command| {
        let usual = || command.keys.iter().map(|key| (*key).to_owned()).collect();
        Offered {
            id: command.id,
            title: command.title,
            kind: command.kind,
            keys: workspace.config().keys.get(command.id).cloned().unwrap_or_else(usual),
            requires_approval: command.risky,
            directive: command.directive.map(|directive| format!("{directive:?}").to_lowercase()),
        }
    };
    let slashes = Index::of_slash_commands(Surface::Page, &workspace).search("", None, usize::MAX);
    Ok(Json(Overview {
        id: context.workspace.id.clone(),
        workspaces: workspace.known_checkouts()?.iter().map(|root| root.to_string_lossy().into_owned()).collect(),
        guard: guard_mode(),
        notices: workspace.notices().iter().cloned().chain(guard_warning()).collect(),
        commands: catalog::offered_in(Surface::Page).map(offered).collect(),
        slashes: slashes.into_iter().map(|row| (row.slash_name().to_owned(), row.title)).collect(),
    }))
}

pub fn intents(context: &Context, _: Nothing) -> Answer<Json<Intents>> {
    let workspace = context.workspace.current();
    let counts = workspace.ledger().file_counts().map_err(bailiwick_engine::Refusal::from)?;
    let cards = intents::all(&workspace)?.into_iter().map(|intent| {
        let (files, undone) = counts.get(&intent.id).copied().unwrap_or_default();
        Card {
            status: intent.status.to_string(),
            scope: intent.scope.patterns().to_vec(),
            name: intent.headline(),
            id: intent.id,
            checks: intent.checks,
            depends_on: intent.depends_on,
            blocked_reason: intent.blocked_reason,
            files,
            undone,
        }
    });
    Ok(Json(Intents { intents: cards.collect() }))
}

pub fn fleet(context: &Context, _: Nothing) -> Answer<Json<Fleet>> {
    let viewer = context.workspace.viewer();
    let rows = board::rows(viewer.workspace())?.into_iter();
    Ok(Json(Fleet { agents: rows.map(|row| BoardRow { advised: advice::of_row(&viewer, &row), row }).collect() }))
}

pub fn advice(context: &Context, Reason { text, intent, notice }: Reason) -> Answer<Json<Advised>> {
    let viewer = context.workspace.viewer();
    Ok(Json(match notice {
        true => advice::of_notice(&viewer, Surface::Page, &text),
        false => advice::of_reason(&viewer, Surface::Page, intent.as_ref(), &text),
    }))
}

pub fn look(context: &Context, look: Look) -> Answer<Json<Looked>> {
    let command = catalog::find(&context.parameter)
        .filter(|command| only_reads(command) || command.id == REVIEW.id)
        .ok_or_else(|| {
            let named = text::one_line(&context.parameter, 80);
            Problem::not_found(format!("\"{named}\" is no look-up. POST /api/command/execute runs any command."))
        })?;
    let args = serde_json::from_str(look.args.as_deref().unwrap_or("{}"));
    let args = args.map_err(|cause| Problem::bad_request(format!("args is not JSON: {cause}. Give an object.")))?;
    looked(&context.workspace, command, args).map(Json)
}

pub fn only_reads(command: &Command) -> bool {
    (command.kind == Kind::Search || command.id == SKILLS.id) && command.quiet && !command.risky
}

pub fn looked(workspace: &OpenWorkspace, command: &Command, args: Value) -> Answer<Looked> {
    let viewer = workspace.viewer();
    let (output, data) = commands::BUS.look(&viewer, command, args).map_err(|refusal| Problem {
        message: advice::of_notice(&viewer, Surface::Page, &refusal.to_string()).text,
        ..refusal.into()
    })?;
    Ok(Looked { output, data })
}
