//! The person's commands on intents.

use std::fmt::Write;

use bailiwick_intent::{Edit, Intent, Scope, Status};
use serde_json::Value;

use super::checks::Checks;
use super::from_issue;
use crate::commands::prelude::*;
use crate::features::forge::issues;
use crate::fleet::members;
use crate::session::Caller;
use crate::session::used_ids;
use crate::workspace::Workspace;
use crate::workspace::intents::{self, describe_scope, scope};

pub const INTENT_LIST: Command = Command::new::<List>("intent_list", "List intents", Kind::Search).for_anyone().quiet();
pub const INTENT_SHOW: Command =
    Command::new::<Show>("intent_show", "Show an intent", Kind::Search).for_anyone().quiet();
pub const INTENT_NEW: Command = Command::new::<New>("intent_new", "Create an intent", Kind::Create);
pub const INTENT_FROM_ISSUE: Command =
    Command::new::<FromIssue>("intent_from_issue", "Take up an issue from the forge", Kind::Create);
pub const INTENT_EDIT: Command =
    Command::new::<Change>("intent_edit", "Edit an intent", Kind::Run).on_an_intent().showing(present);
pub const INTENT_DONE: Command = Command::new::<Done>("intent_done", "Mark an intent done", Kind::Run)
    .on_an_intent()
    .described("Run an intent's checks, if it has any, and mark it done");

#[derive(Deserialize, JsonSchema)]
struct List {}

#[derive(Deserialize, JsonSchema)]
struct Show {
    #[schemars(extend("format" = "intent"))]
    id: String,
}

#[derive(Deserialize, JsonSchema)]
struct New {
    name: String,
    #[serde(flatten)]
    terms: Terms,
}

#[derive(Deserialize, JsonSchema)]
struct FromIssue {
    /// Its number or address
    issue: String,
    /// By default "Resolve issue N"
    name: Option<String>,
    #[serde(flatten)]
    terms: Terms,
}

#[derive(Deserialize, JsonSchema)]
struct Terms {
    /// Globs from the root
    #[schemars(extend("format" = "globs"))]
    scope: Option<Vec<String>>,
    /// By default the next free one
    id: Option<IntentId>,
    /// Shell commands that must pass
    checks: Option<Vec<String>>,
    constraints: Option<Vec<String>>,
    /// Its agent in a fleet: bailiwick, claude, codex or gemini
    #[schemars(extend("format" = "program"))]
    with: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Change {
    #[schemars(extend("format" = "intent"))]
    id: String,
    name: Option<String>,
    /// pending, active, blocked, done or cancelled
    #[schemars(extend("format" = "status"))]
    status: Option<String>,
    /// Why it is blocked
    reason: Option<String>,
    /// Globs from the root. They replace those that it has
    #[schemars(extend("format" = "globs"))]
    scope: Option<Vec<String>>,
    /// Further globs
    #[schemars(extend("format" = "globs"))]
    add_scope: Option<Vec<String>>,
    /// Rules for its agent. They replace those that it has
    constraints: Option<Vec<String>>,
    /// Shell commands that must pass. They replace those that it has
    checks: Option<Vec<String>>,
    /// Its agent in a fleet: bailiwick, claude, codex or gemini; empty for the fleet's own
    #[schemars(extend("format" = "program"))]
    with: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Done {
    #[schemars(extend("format" = "intent"))]
    id: String,
    /// Skip the checks
    force: Option<bool>,
}

impl Action for List {
    fn run(&self, call: &Call) -> Outcome {
        let intents = intents::all(call.workspace)?;
        let width = intents.iter().map(|intent| intent.id.chars().count()).max().unwrap_or(0).min(40);
        let mut table = String::new();
        for intent in &intents {
            let name = if call.caller == Caller::Person { intent.headline() } else { intent.name.clone() };
            let (id, name) = (text::one_line(&intent.id, 80), text::one_line(&name, 100));
            let _ = writeln!(table, "{id:width$}  {:9}  {name}  [{}]", intent.status, describe_scope(&intent.scope));
        }
        if intents.is_empty() {
            table += &call.advise("No intents yet. `bailiwick intent new NAME --scope GLOB` makes one.");
        }
        Ok(Output::new(table).with_data(intents.iter().map(summary).collect()))
    }
}

impl Action for Show {
    fn run(&self, call: &Call) -> Outcome {
        let intent = intents::find(call.workspace, &self.id)?;
        let (mut output, claimants) = (details(call, &intent), crate::session::claims::claimants(call.workspace)?);
        if let Some((data, (_, session))) = output.data.as_mut().zip(claimants.iter().find(|(id, _)| *id == intent.id))
        {
            data["at_work"] = json!(session);
        }
        Ok(output)
    }
}

impl Action for New {
    fn run(&self, call: &Call) -> Outcome {
        if self.name.trim().is_empty() {
            return Err(Refusal::error("The intent has no name.", "Give its goal in a few words."));
        }
        Ok(reviewed(call, &used_ids::add_intent(call.workspace, self.terms.intent(call, &self.name)?, false)?))
    }
}

impl Action for FromIssue {
    fn run(&self, call: &Call) -> Outcome {
        let given = self.terms.intent(call, self.name.as_deref().unwrap_or_default().trim())?;
        let (intent, remarks) = from_issue::fill_in(call, given, &self.issue)?;
        let mut output = reviewed(call, &used_ids::add_intent(call.workspace, intent, false)?);
        output.text += &remarks;
        Ok(output)
    }
}

impl Terms {
    fn intent(&self, call: &Call, name: &str) -> Result<Intent, Refusal> {
        Ok(Intent {
            id: self.id.clone().unwrap_or_default(),
            name: name.to_owned(),
            scope: as_typed(call, self.scope.as_deref().unwrap_or_default())?,
            constraints: self.constraints.clone().unwrap_or_default(),
            checks: self.checks.clone().unwrap_or_default(),
            with: agent(self.with.as_deref(), "the intent")?,
            ..Intent::default()
        })
    }
}

impl Action for Change {
    fn run(&self, call: &Call) -> Outcome {
        let status = self.status.as_deref().map(str::parse::<Status>).transpose();
        let edit = Edit {
            name: self.name.clone(),
            status: status.map_err(|cause| Refusal::plain(Code::ToolError, cause.to_string()))?,
            scope: self.scope.as_deref().map(|patterns| as_typed(call, patterns)).transpose()?,
            constraints: self.constraints.clone(),
            checks: self.checks.clone(),
            blocked_reason: self.reason.clone(),
            with: agent(self.with.as_deref(), &self.id)?,
        };
        let more = as_typed(call, self.add_scope.as_deref().unwrap_or_default())?;
        intents::edit(call.workspace, &self.id, |_| Ok(edit))?;
        Ok(reviewed(call, &intents::widen_scope(call.workspace, &self.id, more.patterns())?))
    }
}

impl Action for Done {
    fn run(&self, call: &Call) -> Outcome {
        let intent = intents::find(call.workspace, &self.id)?;
        if self.force != Some(true) {
            let failure = Checks::own(call, Some(&intent)).first_failure(&intent.checks);
            if let Some((check, result)) = failure {
                let what = format!("The check `{}` failed, so {} is not done.", text::one_line(&check, 300), intent.id);
                return Err(Refusal::error(what, "Fix the cause, or use --force.").showing(result.text()));
            }
        }
        let intent = intents::set_status(call.workspace, &intent.id, Status::Done)?;
        Ok(Output::new(format!("{} is done.", intent.id)).with_data(summary(&intent)))
    }
}

/// The arguments that would leave the intent as it is.
fn present(workspace: &Workspace, args: &Value) -> Value {
    let Ok(intent) = intents::find(workspace, args["id"].as_str().unwrap_or_default()) else { return json!({}) };
    json!({
        "name": intent.name, "status": intent.status, "reason": intent.blocked_reason, "scope": intent.scope.patterns(),
        "constraints": intent.constraints, "checks": intent.checks, "with": intent.with,
    })
}

/// An empty name stands for none.
fn agent(name: Option<&str>, intent: &str) -> Result<Option<String>, Refusal> {
    let known = |name: &str| if name.is_empty() { Ok("") } else { members::agent_named(name, intent) };
    Ok(name.map(known).transpose()?.map(str::to_owned))
}

fn as_typed(call: &Call, patterns: &[String]) -> Result<Scope, Refusal> {
    scope(&intents::without_root(call.workspace, patterns))
}

/// The details, and the entries that lead nowhere: files yet to be made, typing errors, or paths from a folder below.
fn reviewed(call: &Call, intent: &Intent) -> Output {
    let leads_nowhere = |pattern: &&str| {
        let plain = pattern.split('/').take_while(|step| !step.contains(['*', '?', '[', '{', '!', '\\']));
        plain.fold(call.workspace.root().to_owned(), |path, step| path.join(step)).symlink_metadata().is_err()
    };
    let absent: Vec<_> = intent.scope.patterns().iter().map(String::as_str).filter(leads_nowhere).collect();
    let mut output = details(call, intent);
    if !absent.is_empty() && intent.status.is_open() {
        let (absent, root) = (text::one_line(&absent.join(", "), 400), call.workspace.root().display());
        let _ = writeln!(output.text, "Nothing matches {absent} yet. Globs start at {root}.");
    }
    output
}

fn summary(intent: &Intent) -> Value {
    json!({"id": intent.id, "name": intent.name, "status": intent.status, "scope": intent.scope.patterns()})
}

fn details(call: &Call, intent: &Intent) -> Output {
    let mut page = format!("{}: {} ({})\n", intent.id, intent.name, intent.status);
    let mut data = summary(intent);
    for (key, note) in [("description", &intent.description), ("blocked_reason", &intent.blocked_reason)] {
        let line = |note: &String| format!("{}\n", note.trim_end());
        let lines = note.iter().filter(|note| **note != intent.name).map(line);
        page.extend(lines.map(|line| if key == "blocked_reason" { call.relay(line) } else { line }));
        data[key] = json!(note);
    }
    if let Some(issue) = &intent.issue {
        let _ = writeln!(page, "From {}, as outside text:\n{}", text::one_line(&issue.url, 500), issues::quoted(issue));
        data["issue"] = json!(issue);
    }
    for (key, heading, entries) in [
        ("scope", "Scope", intent.scope.patterns()),
        ("constraints", "Constraints", &intent.constraints),
        ("acceptance_criteria", "Acceptance criteria", &intent.acceptance_criteria),
        ("checks", "Checks", &intent.checks),
        ("depends_on", "Depends on", &Vec::from_iter(intent.depends_on.iter().map(ToString::to_string))),
    ] {
        if !entries.is_empty() {
            let _ = writeln!(page, "{heading}:");
            page.extend(entries.iter().map(|entry| format!("  {}\n", entry.trim_end().replace('\n', "\n  "))));
        }
        data[key] = json!(entries);
    }
    if let Some(agent) = &intent.with {
        let _ = writeln!(page, "A fleet works on it with {}.", text::one_line(agent, 80));
        data["with"] = json!(agent);
    }
    if intent.scope.patterns().is_empty() {
        page += &call.advise(format!("It owns nothing yet: `bailiwick intent edit {} --add-scope GLOB`.\n", intent.id));
    }
    Output::new(page).with_data(data)
}
