//! Committing one intent's lines, and nobody else's.

use std::cell::OnceCell;
use std::path::PathBuf;

use bailiwick_known::providers;
use bailiwick_ledger::{CommitOptions, CommitPlan, Selection};

use super::{
    check_known, diff, fitted, listed, name, permitted_intent, still_open, summary, takes_unconfirmed, unconfirmed_note,
};
use crate::commands::prelude::*;
use crate::session::Caller;
use crate::workspace::intents;

pub const COMMIT: Command = Command::new::<Commit>(tools::COMMIT, "Commit one intent's lines", Kind::Run)
    .tool("Git-commit only your intent's lines. Use when asked to commit.")
    .risky()
    .on_an_intent();

const MAX_MESSAGE_BYTES: usize = 1 << 20;
const MAX_PRINTED_BYTES: usize = 1 << 20;

#[derive(Deserialize, JsonSchema)]
struct Commit {
    /// By default the intent's name
    message: Option<String>,
    #[serde(alias = "id", alias = "intent_id")]
    intent: Option<IntentId>,
    /// For the person only
    unconfirmed: Option<bool>,
    /// What the question showed.
    #[serde(skip)]
    plan: OnceCell<CommitPlan>,
}

impl Commit {
    fn selection(&self, call: &Call, intent: &IntentId) -> Result<Selection, Refusal> {
        Ok(Selection { unconfirmed: takes_unconfirmed(call, self.unconfirmed)?, ..Selection::intent(intent) })
    }

    /// What becomes of the unconfirmed changes that HEAD lacks.
    fn unconfirmed_note(&self, call: &Call, intent: &IntentId) -> String {
        let (ledger, all) = (call.workspace.ledger(), Selection { unconfirmed: true, ..Selection::intent(intent) });
        let mut files = ledger.unconfirmed_files(&all).unwrap_or_default();
        if let Some(Ok(left)) = (!files.is_empty()).then(|| ledger.diff_on_head(&all)) {
            files.retain(|path| left.files.iter().any(|file| file.path == *path));
        }
        unconfirmed_note(COMMIT.id, &files, self.unconfirmed == Some(true))
    }

    fn nothing_to_commit(&self, call: &Call, intent: &IntentId) -> Refusal {
        let note = self.unconfirmed_note(call, intent);
        let (kind, next) = if note.is_empty() {
            ("", "`bailiwick log` shows what it changed.")
        } else {
            ("confirmed ", note.trim_end())
        };
        let what = format!("Nothing was committed: {intent} has no {kind}changes that HEAD lacks.");
        Refusal::error(what, next).with_data(json!({"empty": note.is_empty()})).without_lesson()
    }

    /// The intent, and the message: by default the intent's name.
    fn settle(&self, call: &Call) -> Result<(IntentId, String), Refusal> {
        let Some(intent) = permitted_intent(call, self.intent.as_ref())? else {
            return Err(Refusal::error("commit needs an intent.", "`bailiwick intent list` shows them."));
        };
        check_known(call, &intent)?;
        let message = match self.message.as_deref().map(str::trim).filter(|message| !message.is_empty()) {
            Some(message) => message.to_owned(),
            None => {
                let name =
                    intents::find(call.workspace, &intent).map_or_else(|_| intent.to_string(), |known| known.name);
                // With nothing left in effect, all that a commit can hold is the reversal.
                let work = call.workspace.ledger().diff(&self.selection(call, &intent)?);
                if work.is_ok_and(|files| files.is_empty()) { format!("Revert \"{name}\"") } else { name }
            }
        };
        if message.len() > MAX_MESSAGE_BYTES || message.contains('\0') {
            return Err(Refusal::error("That cannot be a commit message.", "Give up to 1 MiB of text, with no NUL."));
        }
        Ok((intent, message))
    }
}

impl Action for Commit {
    fn needs_approval(&self, call: &Call) -> Result<bool, Refusal> {
        Ok(call.caller != Caller::Person || call.session.is_remote())
    }

    fn topic(&self, _: &Call) -> Result<String, Refusal> {
        Ok(COMMIT.id.to_owned() + if self.unconfirmed == Some(true) { " of unconfirmed changes" } else { "" })
    }

    fn preview(&self, call: &Call) -> Result<Option<String>, Refusal> {
        let (intent, message) = self.settle(call)?;
        let plan = match self.plan.get() {
            Some(plan) => plan,
            None => {
                let options = CommitOptions { hidden: providers::keys(), ..CommitOptions::default() };
                let plan = call.workspace.ledger().plan_commit(&self.selection(call, &intent)?, &options);
                let plan = plan
                    .map_err(|error| refusal(call, &error))?
                    .ok_or_else(|| self.nothing_to_commit(call, &intent))?;
                self.plan.get_or_init(|| plan)
            }
        };
        let records = plan.records().into_iter().map(|path| format!("recorded in {}", name(&path)));
        let files = listed(plan.files.iter().map(summary).chain(records).collect());
        let branch = plan.branch.as_deref().map_or("a detached HEAD".to_owned(), |branch| text::one_line(branch, 200));
        let patch = diff::excerpt(call, &plan.files, &format!("`bailiwick diff {intent}`"))?;
        let note = self.unconfirmed_note(call, &intent);
        Ok(Some(format!("{}\n\nFrom {intent}, onto {branch}:\n{files}{note}{patch}", text::clip(&message, 4000))))
    }

    fn run(&self, call: &Call) -> Outcome {
        let (intent, message) = self.settle(call)?;
        let stop = || call.session.is_interrupted();
        let options = CommitOptions {
            hidden: providers::keys(),
            approved: self.plan.get(),
            stop: &stop,
            ..CommitOptions::default()
        };
        let commit = call.workspace.ledger().commit(&self.selection(call, &intent)?, &message, &options);
        let commit =
            commit.map_err(|error| refusal(call, &error))?.ok_or_else(|| self.nothing_to_commit(call, &intent))?;
        let names = |paths: &[PathBuf]| listed(paths.iter().map(|path| name(path)).collect());
        let subject = text::one_line(&commit.subject, 200);
        let mut output = format!("Committed {intent} as {:.10}: {subject}\n{}", commit.id, names(&commit.files));
        for (paths, note) in [
            (&commit.plan.corrected, "With the person's corrections to its lines:"),
            (&commit.plan.left_out, "Left out, as git ignores them or they are in another repository:"),
            (&commit.changed_by_hooks, "A hook changed these in the commit. The working tree has them as they were:"),
            (&commit.unstaged_by_hooks, "A hook changed these without staging them, so that was not kept:"),
        ] {
            if !paths.is_empty() {
                output += &format!("{note}\n{}", names(paths));
            }
        }
        if self.unconfirmed != Some(true) {
            output += &self.unconfirmed_note(call, &intent);
        }
        if let Some(error) = &commit.hook_error {
            output +=
                &format!("The commit stands, but its post-commit hook did not go through: {}\n", shown(call, error));
        }
        if !commit.has_trailer {
            output += "A hook took the `Intent:` trailer out of the message.\n";
        }
        if !commit.output.is_empty() {
            output += &format!("Git and its hooks said:\n{}\n", shown(call, &commit.output));
        }
        output += &still_open(call, &intent, &format!("done {intent}"));
        let files: Vec<_> = commit.files.iter().map(|path| path.to_string_lossy()).collect();
        let data = json!({"intent_id": intent, "commit": commit.id, "files": files});
        Ok(Output::new(fitted(call, output, "`data` has every file.")).with_data(data))
    }
}

/// Both an error and a commit may hold what a hook printed.
fn shown(call: &Call, printed: &str) -> String {
    let budget = if call.caller == Caller::Person { MAX_PRINTED_BYTES } else { call.session.output_budget() };
    text::clip_middle(&call.workspace.redactor().redact(printed), budget)
}

fn refusal(call: &Call, error: &bailiwick_ledger::Error) -> Refusal {
    let refusal = Refusal::plain(Code::ToolError, shown(call, &error.to_string()));
    if call.session.is_interrupted() { refusal.without_lesson() } else { refusal }
}
