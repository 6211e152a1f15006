//! The Command Center's rows: found, recent and suggested.

use std::path::{Path, PathBuf};

use axum::Json;
use bailiwick_engine::IntentId;
use bailiwick_engine::call::Surface;
use bailiwick_engine::palette::advice::{self, Advised};
use bailiwick_engine::palette::form::OnScreen;
use bailiwick_engine::palette::{Index, ObjectType, Row, idle, phrase};
use bailiwick_text as text;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::views::{self, Looked};
use crate::endpoint::{Context, Nothing};
use crate::problem::{Answer, Problem};

const USUAL_ROWS: usize = 30;
const MAX_ROWS: usize = 200;
const MAX_QUERY_BYTES: usize = 8 << 10;
const MAX_OTHER_WORKSPACES: usize = 50;
/// Stands between the id of another workspace's row and that workspace's root.
const ELSEWHERE: &str = " in ";

#[derive(Deserialize, JsonSchema)]
pub struct Search {
    #[serde(default)]
    q: String,
    #[serde(default)]
    scope: Reach,
    /// By default 30; at most 200
    limit: Option<String>,
    /// Only objects of this type
    r#type: Option<ObjectType>,
    /// The intent on screen, which the rows of commands then act on
    intent: Option<IntentId>,
}

#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Reach {
    Workspace,
    #[default]
    #[serde(alias = "")]
    Global,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PlacedRow {
    #[serde(flatten)]
    row: Row,
    workspace_id: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Found {
    results: Vec<PlacedRow>,
    /// The row that runs the query as it was typed
    typed: Option<Row>,
    /// The query spells out a command, which needs no model
    understood: bool,
    /// `typed` comes before the results
    #[serde(rename = "typedLeads")]
    typed_leads: bool,
    /// Why some objects could not be searched
    problems: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Recent {
    recent: Vec<Row>,
}

#[derive(Serialize, JsonSchema)]
pub struct Suggestions {
    suggestions: Vec<Row>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Wanted {
    id: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Object {
    row: PlacedRow,
    /// Null where opening the object would do more than read
    content: Option<Looked>,
    /// The content's output in the page's words, with the calls that it suggests
    advised: Option<Advised>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Words {
    #[serde(default)]
    q: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Models {
    models: Vec<Row>,
}

fn within_limit(query: &str) -> Answer<&str> {
    let too_long = || Problem::bad_request(format!("q is over {} KiB. Search for less.", MAX_QUERY_BYTES >> 10));
    (query.len() <= MAX_QUERY_BYTES).then(|| query.trim()).ok_or_else(too_long)
}

pub fn models(context: &Context, words: Words) -> Answer<Json<Models>> {
    let index = Index::of_models_and(&context.workspace.current(), context.workspace.options.model.as_deref());
    Ok(Json(Models { models: index.search(within_limit(&words.q)?, None, MAX_ROWS) }))
}

pub fn search(context: &Context, search: Search) -> Answer<Json<Found>> {
    let query = within_limit(&search.q)?;
    let limit = search.limit.as_deref().filter(|limit| !limit.is_empty()).map_or(Ok(USUAL_ROWS), str::parse);
    let limit =
        limit.map_err(|_| Problem::bad_request("limit is not a whole number. Give one up to 200."))?.min(MAX_ROWS);
    let (viewer, mut problems) = (context.workspace.viewer(), Vec::new());
    let (workspace, on_screen) = (viewer.workspace(), OnScreen { intent: search.intent.clone(), conversation: None });
    let mut rows_of = |root: &Path| {
        let index = context.hub.indexes.of(workspace, root).unwrap_or_else(|refusal| {
            problems.push(refusal.to_string());
            Index::of_commands(Surface::Page).into()
        });
        problems.extend(index.problems.iter().filter(|_| root == workspace.root()).cloned());
        let located = |row| PlacedRow { row, workspace_id: root.to_string_lossy().into_owned() };
        index.search(query, search.r#type, limit).into_iter().map(located).collect::<Vec<_>>()
    };
    let mut here = rows_of(workspace.root());
    here.iter_mut().for_each(|found| on_screen.aim(&mut found.row));
    let others = if search.scope == Reach::Global { workspace.known_checkouts()? } else { Vec::new() };
    let others = others.iter().filter(|root| *root != workspace.root()).take(MAX_OTHER_WORKSPACES);
    let results = merge(here, others.flat_map(|root| rows_of(root)).collect(), limit);
    let best = results.first().map(|found| &found.row);
    let typed = (!query.is_empty()).then(|| phrase::as_typed(&viewer, &on_screen, query, best));
    let (understood, typed_leads) = typed.as_ref().map(|typed| (typed.is_understood, typed.leads)).unwrap_or_default();
    Ok(Json(Found { results, typed: typed.map(|typed| typed.row), understood, typed_leads, problems }))
}

/// This workspace's rows come first, but leave the others a quarter of the room.
fn merge(mut here: Vec<PlacedRow>, mut elsewhere: Vec<PlacedRow>, limit: usize) -> Vec<PlacedRow> {
    elsewhere.retain(|PlacedRow { row, .. }| match row.object_type {
        ObjectType::Command | ObjectType::App | ObjectType::Workspace | ObjectType::Connector => false,
        ObjectType::Intent | ObjectType::Session | ObjectType::Artifact | ObjectType::Memory | ObjectType::Person => {
            true
        }
        // The user's own skills, agents and servers are in every workspace.
        _ => here.iter().all(|known| known.row.id != row.id),
    });
    elsewhere.sort_by_key(|found| std::cmp::Reverse(found.row.score));
    here.truncate(limit - elsewhere.len().min(limit / 4));
    elsewhere.truncate(limit - here.len());
    let lead = elsewhere.first().map_or(0, |best| best.row.score + 1);
    here.iter_mut().for_each(|found| found.row.score += lead);
    for PlacedRow { row, workspace_id } in &mut elsewhere {
        row.id = format!("{}{ELSEWHERE}{workspace_id}", row.id);
        row.subtitle = format!("{}{ELSEWHERE}{}", row.subtitle, workspace_id.rsplit('/').next().unwrap_or_default());
    }
    here.into_iter().chain(elsewhere).collect()
}

/// The row called `id`, and the root of its workspace. A command's bare id names its row too.
pub fn find(context: &Context, id: &str) -> Answer<(Row, PathBuf)> {
    let workspace = context.workspace.current();
    let commands = Index::of_commands(Surface::Page);
    let bare = id.strip_prefix("command:").unwrap_or(id).trim_start_matches('/');
    if let Some(row) = [id, &format!("command:{bare}"), &format!("app:{bare}")].iter().find_map(|id| commands.find(id))
    {
        return Ok((row, workspace.root().to_owned()));
    }
    let elsewhere = workspace
        .known_checkouts()?
        .into_iter()
        .find_map(|root| Some((id.strip_suffix(root.to_str()?)?.strip_suffix(ELSEWHERE)?, root)));
    let (own_id, root) = elsewhere.unwrap_or((id, workspace.root().to_owned()));
    let row = context.hub.indexes.of(&workspace, &root)?.find(own_id).ok_or_else(|| {
        Problem::not_found(format!("There is no \"{}\" here. Search for it to get its id.", text::one_line(id, 200)))
    })?;
    Ok((row, root))
}

pub fn object(context: &Context, wanted: Wanted) -> Answer<Json<Object>> {
    let (row, root) = find(context, &wanted.id)?;
    let (workspace, opener) = (context.hub.workspace(root.to_str())?, &row.payload);
    let is_readable = views::only_reads(opener.command) && row.object_type != ObjectType::Command;
    let content = is_readable.then(|| views::looked(&workspace, opener.command, opener.args.clone())).transpose()?;
    let advised = content.as_ref().map(|content| advice::reworded(&workspace.viewer(), Surface::Page, &content.output));
    Ok(Json(Object { row: PlacedRow { row, workspace_id: workspace.id.clone() }, content, advised }))
}

pub fn recent(context: &Context, _: Nothing) -> Answer<Json<Recent>> {
    Ok(Json(Recent { recent: idle::recent_commands(&context.workspace.current())? }))
}

pub fn suggestions(context: &Context, _: Nothing) -> Answer<Json<Suggestions>> {
    Ok(Json(Suggestions { suggestions: idle::suggestions(&context.workspace.current())? }))
}
