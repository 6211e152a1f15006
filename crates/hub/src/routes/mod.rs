//! The table of routes.

mod approvals;
mod content;
mod execute;
mod results;
mod search;
mod sessions;
mod views;

use axum::Json;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::endpoint::{Context, Endpoint, Nothing};
use crate::events::Stream;
use crate::openapi;
use crate::problem::{Answer, Problem};

pub const SIGN_IN: &str = "/api/sign-in";

pub fn all() -> Vec<Endpoint> {
    vec![
        Endpoint::post("/openspace/command-results", "Tell the agents of an outcome", results::post),
        Endpoint::get("/openspace/command-results", "The newest 20 results, oldest first", results::newest),
        Endpoint::get("/openspace/instructions", "The prompt that a new conversation gets", results::instructions),
        Endpoint::get("/api/command/search", "Search all objects, best first", search::search),
        Endpoint::get("/api/command/models", "Search the models that /model offers", search::models),
        Endpoint::get("/api/command/recent", "The person's latest commands", search::recent),
        Endpoint::get("/api/command/suggestions", "What the workspace's state suggests", search::suggestions),
        Endpoint::post("/api/command/execute", "Run a row, or typed text", execute::row),
        Endpoint::post("/api/commands/execute", "Run a slash command", execute::line),
        Endpoint::get("/api/approvals", "The waiting approvals, and the audit record", approvals::list),
        Endpoint::post("/api/approvals/{id}", "Answer an approval", approvals::answer),
        Endpoint::get("/api/object", "One object by its row's id, with what there is to read of it", search::object),
        Endpoint::get("/api/workspace", "The workspace, the others, and the catalog", views::workspace),
        Endpoint::get("/api/intents", "Every intent, with the files that it has changed", views::intents),
        Endpoint::get("/api/fleet", "The board's rows, each with its next steps", views::fleet),
        Endpoint::get("/api/advice", "A reason or a notice in the page's words, with its next steps", views::advice),
        Endpoint::get("/api/look/{command}", "What a look-up command gives, without recording it", views::look),
        Endpoint::get("/api/sessions", "The conversations, newest first", sessions::list),
        Endpoint::get("/api/session", "One conversation, with what its agent is saying now", sessions::one),
        Endpoint::post("/api/session/keys", "Type into the conversation's ! command", sessions::keys),
        Endpoint::post("/api/session/take-back", "Take back words that the agent has not read", sessions::take_back),
        Endpoint::post("/api/colours", "Lines of code or of a diff, as coloured pieces", content::colours),
        Endpoint::get("/api/output", "The whole output of a command whose result was cut", content::output),
        Endpoint::post("/api/images", "Save an image for a message to attach", content::image),
        Endpoint::get("/api/events", "Live events; Last-Event-ID resumes them", events),
        Endpoint::post(SIGN_IN, "Trade the one-time secret of `serve --open`, as bearer, for a token", sign_in),
        Endpoint::get("/api/openapi.json", "This document", describe),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct Resume {
    /// The id of the last event that was received, in place of the header
    after: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct SignedIn {
    token: String,
}

fn events(context: &Context, resume: Resume) -> Answer<Stream> {
    let last = context.headers.get("last-event-id").and_then(|id| id.to_str().ok());
    // What happened while nobody was reading is no news to a first connection.
    context.workspace.look_for_news();
    context.hub.events.stream(&context.workspace.id, last.or(resume.after.as_deref()))
}

fn sign_in(context: &Context, _: Nothing) -> Answer<Json<SignedIn>> {
    Ok(Json(SignedIn { token: context.hub.access.new_token().map_err(|_| Problem::crashed())? }))
}

fn describe(_: &Context, _: Nothing) -> Answer<Json<Value>> {
    Ok(Json(openapi::document(&all())))
}
