//! What a model asked for and was refused, until it is made good. A task that ends with any of it left is not done.
//!
//! The list is stored with the session, so that resuming a conversation does not clear it.

use std::path::{Path, PathBuf};

use bailiwick_engine::commands::{
    COMMIT, COMPLETE_INTENT, LIST_FILES, PROPOSE_INTENT, PROPOSE_PLAN, READ_FILE, REQUEST_SCOPE, SEARCH_FILES,
    SELECT_ACTIVE_INTENT, SPAWN_AGENT, WEB_SEARCH, WRITE_TO_FILE,
};
use bailiwick_engine::session::{handshake, results, role, running, sessions};
use bailiwick_engine::{Code, CommandResult, IntentId, Scope, Session, subject};
use bailiwick_text as text;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::error::Result;

/// Their refusal leaves no work undone. That of `complete_intent` is the checks' business.
const HARMLESS: [&str; 5] = [WEB_SEARCH.id, READ_FILE.id, SEARCH_FILES.id, LIST_FILES.id, COMPLETE_INTENT.id];
/// They only open a way to work, so any change that follows shows that another way was found.
const MEANS: [&str; 3] = [SELECT_ACTIVE_INTENT.id, PROPOSE_INTENT.id, SPAWN_AGENT.id];
const KEPT: usize = 100;
const NAMED: usize = 5;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Refused {
    /// The tool and its subject. A success of the same makes it good.
    call: String,
    /// Globs. Later changes in each of them make it good too.
    wanted: Vec<String>,
    intent: Option<IntentId>,
    pub at: i64,
    /// The person, or the lack of one, said no.
    pub was_declined: bool,
}

#[derive(Default)]
pub(crate) struct Refusals(Vec<Refused>);

impl Refusals {
    pub fn load(session: &Session) -> Result<Self> {
        let stored = sessions::refusals(session.workspace(), session.id())?;
        Ok(Self(serde_json::from_str(&stored).unwrap_or_default()))
    }

    /// Takes in the result of one of the model's calls.
    pub fn note(&mut self, session: &Session, result: &CommandResult) -> Result<()> {
        let call = name(result);
        if result.success {
            // With `complete_intent` the model says that the work is whole without them.
            return self.keep(session, |refused| refused.call != call && result.cmd != COMPLETE_INTENT.id);
        }
        if !leaves_work_undone(session, result) {
            // A command that was let through this time has run, whatever its exit status.
            let has_run = !result.datum("exit_code").is_null();
            return self.keep(session, |refused| !(has_run && refused.call == call));
        }
        self.0.retain(|refused| refused.call != call);
        self.0.drain(..self.0.len().saturating_sub(KEPT - 1));
        self.0.push(Refused {
            call,
            wanted: wanted(session.workspace().root(), result),
            intent: handshake::open_intent(session).ok().flatten().map(|intent| intent.id),
            at: bailiwick_store::now_ms(),
            was_declined: result.code == Some(Code::Rejected),
        });
        self.save(session)
    }

    /// A change to `path` did not stand, though no call of the model's failed.
    pub fn note_lost_change(&mut self, session: &Session, path: &Path) -> Result<()> {
        let args = json!({"path": path.to_string_lossy()});
        let write = CommandResult::told(WRITE_TO_FILE.id.into(), args, String::new(), false);
        self.note(session, &CommandResult { code: Some(Code::ScopeViolation), ..write })
    }

    /// A new request of the person's inherits only what was refused under the intent that it goes on with.
    pub fn begin_task(&mut self, session: &Session) -> Result<()> {
        let intent = handshake::open_intent(session)?.map(|intent| intent.id);
        self.keep(session, |refused| intent.is_some() && refused.intent == intent)
    }

    pub fn unmet(&self, session: &Session) -> Result<Vec<Refused>> {
        let mut unmet = Vec::new();
        for refused in &self.0 {
            let changed = running::paths_changed_with_descendants(session.workspace(), session.id(), refused.at)?;
            let is_changed = |glob: &String| {
                Scope::new(std::slice::from_ref(glob)).is_ok_and(|scope| changed.iter().any(|path| scope.owns(path)))
            };
            if refused.wanted.is_empty() || !refused.wanted.iter().all(is_changed) {
                unmet.push(refused.clone());
            }
        }
        Ok(unmet)
    }

    fn keep(&mut self, session: &Session, stays: impl Fn(&Refused) -> bool) -> Result<()> {
        let count = self.0.len();
        self.0.retain(stays);
        if self.0.len() == count { Ok(()) } else { self.save(session) }
    }

    fn save(&self, session: &Session) -> Result<()> {
        Ok(sessions::set_refusals(session.workspace(), session.id(), &json!(self.0).to_string())?)
    }
}

/// A sentence that names them.
pub(crate) fn describe(unmet: &[Refused]) -> String {
    let name = |refused: &Refused| {
        format!("{}{}", text::inert(&refused.call, 120), if refused.was_declined { " (not approved)" } else { "" })
    };
    format!("Refused, and not made good: {}.", text::some_of(unmet.iter().map(name), NAMED, "; "))
}

fn leaves_work_undone(session: &Session, failure: &CommandResult) -> bool {
    match failure.cmd.as_str() {
        cmd if handshake::is_planning(session) => cmd == PROPOSE_PLAN.id && failure.code == Some(Code::Rejected),
        // An agent that is not meant to change anything owes no change.
        cmd if HARMLESS.contains(&cmd) || !role::may_call(session, REQUEST_SCOPE.id) => false,
        cmd if cmd == COMMIT.id => failure.datum("empty") != true,
        cmd if cmd == SPAWN_AGENT.id && failure.datum("session").is_string() => true,
        _ if commits_by_git(failure) => true,
        // Where there are checks, they tell whether a change that missed was needed.
        _ if is_edit(&failure.args) && handshake::checks(session).is_ok_and(|checks| checks.is_empty()) => true,
        _ => !matches!(failure.code, Some(Code::ToolError | Code::IntentNotFound)),
    }
}

fn is_edit(args: &Value) -> bool {
    ["old", "edits", "patch"].iter().any(|name| !args[name].is_null())
}

/// A second try of some calls is seldom worded like the first, so their subject is left out.
fn name(result: &CommandResult) -> String {
    let cmd = if commits_by_git(result) { COMMIT.id } else { result.cmd.as_str() };
    match MEANS.contains(&cmd) || [COMMIT.id, REQUEST_SCOPE.id, PROPOSE_PLAN.id].contains(&cmd) {
        true => cmd.to_owned(),
        false => text::one_line(&format!("{cmd} {}", subject(&result.args)), 400),
    }
}

/// Whether the call made a commit, or a push.
pub(crate) fn ships_work(result: &CommandResult) -> bool {
    result.success && (result.cmd == COMMIT.id || commits_by_git(result) || result.datum("published") == true)
}

/// A hook can refuse that as it can the `commit` tool. With nothing to commit, nothing is left undone.
fn commits_by_git(result: &CommandResult) -> bool {
    let words: Vec<_> = result.args["command"].as_str().unwrap_or_default().split_whitespace().collect();
    words.windows(2).any(|pair| pair == ["git", "commit"]) && !result.text().contains("nothing to commit")
}

fn wanted(root: &Path, failure: &CommandResult) -> Vec<String> {
    let relative = |path: &str| -> PathBuf {
        let path = root.join(path);
        path.strip_prefix(root).unwrap_or(&path).components().collect()
    };
    let listed = |list: &Value| Vec::<String>::deserialize(list).unwrap_or_default();
    if MEANS.contains(&failure.cmd.as_str()) {
        return vec!["**".to_owned()];
    }
    if failure.cmd == REQUEST_SCOPE.id {
        return listed(&failure.args["paths"]).iter().map(|glob| relative(glob).to_string_lossy().into()).collect();
    }
    let file = failure.datum("path").as_str().map_or_else(|| results::files_named(&failure.args), |it| vec![it.into()]);
    let files = file.into_iter().chain(listed(failure.datum("refused"))).chain(listed(failure.datum("set_aside")));
    files.take(KEPT).map(|file| Scope::literal(&relative(&file))).collect()
}
