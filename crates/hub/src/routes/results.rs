//! Outcomes that editors and scripts report, and the prompt in which they return.

use axum::Json;
use bailiwick_engine::CommandResult;
use bailiwick_engine::session::results;
use bailiwick_text as text;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::endpoint::{Context, Nothing};
use crate::problem::{Answer, Problem};

const RING: usize = 20;

/// Clients differ, so whatever is optional is taken in any form.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Posted {
    cmd: String,
    success: bool,
    args: Option<Value>,
    output: Option<Value>,
    error: Option<Value>,
    /// Kept if it is one of bailiwick's codes
    code: Option<Value>,
    data: Option<Value>,
    /// Milliseconds
    execution_time: Option<Value>,
    /// RFC 3339; by default now
    timestamp: Option<Value>,
}

#[derive(Serialize, JsonSchema)]
pub struct Taken {
    success: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Results {
    results: Vec<CommandResult>,
}

pub fn post(context: &Context, posted: Posted) -> Answer<Json<Taken>> {
    if posted.cmd.trim().is_empty() {
        return Err(Problem::bad_request("The field `cmd` is empty. Name the command that ran."));
    }
    let as_text = |value: Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let timestamp = posted.timestamp.map(as_text).filter(|time| time.parse::<jiff::Timestamp>().is_ok());
    let result = CommandResult {
        cmd: posted.cmd,
        args: posted.args.unwrap_or_else(|| json!({})),
        success: posted.success,
        output: posted.output.map(as_text),
        error: posted.error.map(as_text),
        code: posted.code.and_then(|code| serde_json::from_value(code).ok()),
        data: posted.data,
        execution_time: posted.execution_time.and_then(|time| time.as_f64()).unwrap_or(0.0) as u64,
        timestamp: timestamp.unwrap_or_else(|| format!("{:.3}", jiff::Timestamp::now())),
    };
    let stored = results::post(&context.workspace.current(), &result)?;
    if !stored.success {
        let (cmd, error) = (text::one_line(&stored.cmd, 200), text::one_line(stored.text(), 300));
        (context.hub.settings.report)(&format!("{cmd} failed: {error}"));
    }
    Ok(Json(Taken { success: true }))
}

pub fn newest(context: &Context, _: Nothing) -> Answer<Json<Results>> {
    let results = results::after(&context.workspace.current(), 0, RING)?;
    Ok(Json(Results { results: results.into_iter().map(|(_, result)| result).collect() }))
}

pub fn instructions(context: &Context, _: Nothing) -> Answer<String> {
    Ok(bailiwick_agent::instructions(&context.workspace.viewer())?)
}
