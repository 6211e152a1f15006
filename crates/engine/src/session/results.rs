//! Stored results, and the lines in which they return to an agent.

use std::fs::{self, File};
use std::io::Write;

use bailiwick_ids::SessionId;
use bailiwick_text as text;
use rusqlite::{Params, params};
use serde_json::Value;

use super::{Session, sessions};
use crate::base::outcome::{CommandResult, Refusal};
use crate::base::{schema, tools};
use crate::workspace::Workspace;
use crate::workspace::secrets::{PLACEHOLDER, Redactor};

const KEPT_RESULTS: i64 = 10_000;
/// File contents and images have their own place; a stored result needs only their gist.
pub(crate) const KEPT_TEXT_BYTES: usize = 4096;
const LOG_BYTES: u64 = 4 << 20;
const NEWS_AT_ONCE: usize = 20;
const LINE_BYTES: usize = 300;
const SUBJECT_BYTES: usize = 100;

pub(crate) fn store(
    workspace: &Workspace,
    session: Option<&SessionId>,
    caller: &str,
    quiet: bool,
    result: &CommandResult,
    redactor: &mut Redactor,
) -> Result<(), Refusal> {
    let mut body = serde_json::to_value(result).unwrap_or_default();
    trim(&mut body, redactor);
    if let Some(secret) = body["args"].get_mut(tools::SECRET_ARGUMENT) {
        *secret = PLACEHOLDER.into();
    }
    let body = body.to_string();
    workspace.store.write(|transaction| {
        let mut insert =
            transaction.prepare_cached("INSERT INTO results (session, caller, quiet, body) VALUES (?, ?, ?, ?)")?;
        let id = insert.insert(params![session, caller, quiet, body])?;
        if id % 100 == 0 {
            transaction.execute("DELETE FROM results WHERE id <= ?", [id - KEPT_RESULTS])?;
        }
        Ok(())
    })?;
    if result.success { Ok(()) } else { log_failure(workspace, &body) }
}

/// Takes in the outcome of something that ran elsewhere, as in an editor. Every running agent hears of it.
/// Gives it as it is kept: shortened, and without secrets.
pub fn post(workspace: &Workspace, result: &CommandResult) -> Result<CommandResult, Refusal> {
    let (mut redactor, mut kept) = (workspace.redactor(), serde_json::json!(result));
    store(workspace, None, "posted", false, result, &mut redactor)?;
    trim(&mut kept, &mut redactor);
    Ok(serde_json::from_value(kept).unwrap_or_else(|_| result.clone()))
}

/// The newest `count` results after `id`, quiet ones too, oldest first, each with its id.
pub fn after(workspace: &Workspace, id: i64, count: usize) -> Result<Vec<(i64, CommandResult)>, Refusal> {
    newest(workspace, "SELECT id, body FROM results WHERE id > ? ORDER BY id DESC LIMIT ?", params![id, count])
}

/// The newest `count` results of all sessions, oldest first.
pub fn recent(workspace: &Workspace, count: usize) -> Result<Vec<CommandResult>, Refusal> {
    let rows = newest(workspace, "SELECT id, body FROM results WHERE NOT quiet ORDER BY id DESC LIMIT ?", [count])?;
    Ok(rows.into_iter().map(|(_, result)| result).collect())
}

/// The same as lines for a prompt. Those of bailiwick's own name their subject, and posted ones keep their form.
pub fn recent_lines(workspace: &Workspace, count: usize) -> Result<Vec<String>, Refusal> {
    let sql = "SELECT session IS NULL, body FROM results WHERE NOT quiet ORDER BY id DESC LIMIT ?";
    let line = |(is_posted, mut result): (i64, CommandResult)| {
        let about = text::one_line(&subject(&result.args), SUBJECT_BYTES).replace('`', "'");
        if is_posted == 0 && !about.is_empty() {
            result.cmd = format!("{} `{about}`", result.cmd);
        }
        result.prompt_line()
    };
    Ok(newest(workspace, sql, [count])?.into_iter().map(line).collect())
}

/// What people and scripts have run since `mark_told`, oldest first, each with its id.
pub fn from_others(session: &Session) -> Result<Vec<(i64, CommandResult)>, Refusal> {
    // The conversation has its own `!` commands in full already.
    // Failures come first when there is more than one message should hold.
    let sql = "SELECT id, body FROM (
                   SELECT id, body FROM results
                   WHERE caller <> 'model' AND NOT quiet AND id > ?1
                   AND NOT (session IS ?3 AND body ->> 'cmd' = ?4)
                   ORDER BY body ->> 'success', id DESC LIMIT ?2
               ) ORDER BY id DESC";
    let told_until = sessions::told_until(session.workspace(), session.id())?;
    newest(session.workspace(), sql, params![told_until, NEWS_AT_ONCE, session.companion_id(), tools::SHELL])
}

/// Notes that the results up to `id` have reached the conversation.
pub fn mark_told(session: &Session, id: i64) -> Result<(), Refusal> {
    sessions::set_told_until(session.workspace(), session.id(), id)
}

impl CommandResult {
    /// `- CMD → SUCCESS` or `- CMD → FAILED: ERROR`, safe to put in a prompt.
    pub fn prompt_line(&self) -> String {
        let cmd = text::inert(&self.cmd, LINE_BYTES);
        if self.success {
            format!("- {cmd} → SUCCESS")
        } else {
            format!("- {cmd} → FAILED: {}", text::inert(self.text(), LINE_BYTES))
        }
    }
}

/// The files or folders that a call's arguments name, as they are written.
pub fn files_named(args: &Value) -> Vec<String> {
    let path = ["path", "file_path"].iter().find_map(|name| args[name].as_str()).map(str::to_owned);
    path.into_iter().chain(patched_files(args)).collect()
}

fn patched_files(args: &Value) -> Vec<String> {
    let text = ["patch", "input"].iter().find_map(|name| args[name].as_str());
    text.and_then(|text| crate::base::patch::parse(text).ok()).into_iter().flatten().map(|file| file.path).collect()
}

/// The argument that best tells one call of a command from another, on one short line.
pub fn subject(args: &Value) -> String {
    const TELLING: &[&str] = &[
        "command",
        "pattern",
        "path",
        "file_path",
        "intent_id",
        "intent",
        "id",
        "name",
        "paths",
        "goal",
        "model",
        "session",
        "note",
        "url",
        "query",
        "tool",
        "server",
        "agent",
        "extension",
        "marketplace",
        "source",
        "question",
    ];
    let shown = match TELLING.iter().find_map(|name| args.get(name).filter(|value| !value.is_null())).unwrap_or(args) {
        Value::String(text) => text.clone(),
        Value::Object(fields) if fields.is_empty() => String::new(),
        _ if args["patch"].is_string() => text::some_of(patched_files(args), 10, ", "),
        other => other.to_string(),
    };
    text::one_line(&shown, 2000)
}

/// The same for a person, who is never shown JSON.
pub fn subject_in_words(args: &Value) -> String {
    match subject(args) {
        whole
            if whole.starts_with(['{', '['])
                && args.as_object().is_some_and(|it| it.values().all(|it| *it != *whole)) =>
        {
            text::one_line(&schema::in_words(args).replace('\n', ", "), 2000)
        }
        subject => subject,
    }
}

fn newest(workspace: &Workspace, sql: &str, params: impl Params) -> Result<Vec<(i64, CommandResult)>, Refusal> {
    let rows: Vec<(i64, String)> = workspace.rows(sql, params)?;
    Ok(rows.into_iter().rev().filter_map(|(id, body)| Some((id, serde_json::from_str(&body).ok()?))).collect())
}

/// Takes the secrets out of every text, and shortens the long ones.
fn trim(value: &mut Value, redactor: &mut Redactor) {
    match value {
        Value::String(text) => *text = text::clip_middle(&redactor.redact_stored(text), KEPT_TEXT_BYTES),
        Value::Array(items) => {
            items.truncate(100);
            items.iter_mut().for_each(|item| trim(item, redactor));
        }
        Value::Object(fields) => fields.values_mut().for_each(|field| trim(field, redactor)),
        _ => {}
    }
}

fn log_failure(workspace: &Workspace, body: &str) -> Result<(), Refusal> {
    let path = workspace.store.dir().join("failures.log");
    if fs::metadata(&path).is_ok_and(|log| log.len() > LOG_BYTES) {
        let _ = fs::rename(&path, path.with_extension("log.1"));
    }
    let append = || File::options().create(true).append(true).open(&path)?.write_all(format!("{body}\n").as_bytes());
    Ok(append().map_err(bailiwick_store::Error::at(&path))?)
}

/// The session's newest `count` results, oldest first.
pub(crate) fn last_of(workspace: &Workspace, session: &SessionId, count: usize) -> Result<Vec<CommandResult>, Refusal> {
    let sql = "SELECT id, body FROM results WHERE session = ? ORDER BY id DESC LIMIT ?";
    Ok(newest(workspace, sql, (session, count))?.into_iter().map(|(_, result)| result).collect())
}

pub fn newest_id(workspace: &Workspace) -> Result<i64, Refusal> {
    workspace.number("SELECT max(id) FROM results", [])
}

/// The person's latest calls, newest first: each command, its arguments as JSON, and whether it succeeded.
pub(crate) fn by_the_person(workspace: &Workspace) -> Result<Vec<(String, String, bool)>, Refusal> {
    let sql = "SELECT body ->> 'cmd', body -> 'args', body ->> 'success' OR body ->> '$.data.declined' IS 1
               FROM results WHERE caller <> 'model' AND caller = 'person' AND json_valid(body)
               ORDER BY id DESC LIMIT 200";
    workspace.rows(sql, [])
}

/// The names of the skills that the session has loaded, newest first.
pub(crate) fn loaded_skills(session: &Session) -> Result<Vec<String>, Refusal> {
    let sql = "SELECT body ->> '$.data.skill' FROM results
               WHERE session = ? AND body ->> 'cmd' = ? AND body ->> '$.data.skill' NOTNULL GROUP BY 1 ORDER BY max(id) DESC";
    session.workspace().column(sql, (session.id(), tools::SKILL))
}
