//! Committing one intent's lines, and nobody else's.

use std::cell::{OnceCell, RefCell};
use std::path::PathBuf;

use bailiwick_git::Git;
use bailiwick_known::providers;
use bailiwick_ledger::{CommitOptions, CommitPlan, Selection};

use super::branches::Stacking;
use super::commit_checks::CommitChecks;
use super::{
    check_known, diff, fitted, inside, listed, name, permitted_intent, still_open, summary, takes_unconfirmed,
    unconfirmed_note,
};
use crate::base::git;
use crate::commands::prelude::*;
use crate::run::views;
use crate::session::Caller;
use crate::workspace::intents;

pub const COMMIT: Command = Command::new::<Commit>(tools::COMMIT, "Commit one intent's lines", Kind::Run)
    .tool("Git-commit only your intent's lines. Use when asked to commit.")
    .risky()
    .on_an_intent();

const MAX_MESSAGE_BYTES: usize = 1 << 20;
const MAX_PRINTED_BYTES: usize = 1 << 20;
const TRIES: usize = 5;

#[derive(Default, Deserialize, JsonSchema)]
struct Commit {
    #[schemars(title = "By default the intent's name", extend("format" = "prose"))]
    message: Option<String>,
    #[serde(alias = "id", alias = "intent_id")]
    #[schemars(extend("format" = "intent"))]
    intent: Option<IntentId>,
    /// Commit there, and leave HEAD alone
    branch: Option<String>,
    /// Add to the intent's last commit
    amend: Option<bool>,
    /// For the person only: also take changes that may be someone else's
    unconfirmed: Option<bool>,
    /// For the person only: intents or paths to take along
    #[serde(default)]
    #[schemars(extend("format" = "names"))]
    with: Vec<String>,
    /// For the person only: skip the checks
    no_check: Option<bool>,
    /// Where a new branch begins, if not at HEAD.
    #[serde(skip)]
    start: Option<String>,
    /// The commit that this one merges into its branch.
    #[serde(skip)]
    merges: Option<String>,
    /// What the question showed.
    #[serde(skip)]
    plan: OnceCell<CommitPlan>,
}

/// A call's arguments, understood.
struct Request {
    intent: IntentId,
    message: String,
    selection: Selection,
    with_intents: Vec<IntentId>,
    with_paths: Vec<PathBuf>,
    stacking: Option<Stacking>,
    lend: Vec<PathBuf>,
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
        unconfirmed_note(call, &files, self.unconfirmed == Some(true))
    }

    fn nothing_to_commit(&self, call: &Call, intent: &IntentId) -> Refusal {
        let note = self.unconfirmed_note(call, intent);
        let (kind, next) = if note.is_empty() {
            ("", "`bailiwick log` shows what it changed.")
        } else {
            ("confirmed ", note.trim_end())
        };
        let place = text::one_line(self.branch.as_deref().unwrap_or("HEAD"), 200);
        let what = format!("Nothing was committed: {intent} has no {kind}changes that {place} lacks.");
        Refusal::error(what, next).with_data(json!({"empty": note.is_empty()})).without_lesson()
    }

    fn request(&self, call: &Call) -> Result<Request, Refusal> {
        let Some(intent) = permitted_intent(call, self.intent.as_ref())? else {
            return Err(Refusal::error("commit needs an intent.", "`bailiwick intent list` shows them."));
        };
        check_known(call, &intent)?;
        if call.caller != Caller::Person && (!self.with.is_empty() || self.no_check == Some(true)) {
            let what = "Only the person can take others' work along, or skip the checks. Nothing was committed.";
            return Err(Refusal::error(what, "Leave `with` and `no_check` out, or ask them.").without_lesson());
        }
        let (mut with_intents, mut with_paths) = (Vec::new(), Vec::new());
        for word in self.with.iter().filter(|word| ***word != *intent) {
            match (check_known(call, &word.into()), inside(call, word)) {
                (Ok(()), _) => with_intents.push(word.into()),
                (_, Ok(path)) if git::is_or_was_there(call.workspace.root(), &path) => with_paths.push(path),
                _ => {
                    let what = format!(
                        "\"{}\" is neither an intent nor a file. Nothing was committed.",
                        text::one_line(word, 200)
                    );
                    let next = intents::likely(call.workspace, word);
                    let all = "`bailiwick intent list` and `git status` show what there is.";
                    return Err(Refusal::error(what, next.as_deref().unwrap_or(all)));
                }
            }
        }
        let stacking = self
            .branch
            .as_ref()
            .map(|name| Stacking::of(call.workspace, &intent, name, self.start.clone(), &with_intents));
        let (selection, message) = (self.selection(call, &intent)?, self.message(call, &intent)?);
        Ok(Request {
            intent,
            message,
            selection,
            with_intents,
            with_paths,
            stacking: stacking.transpose()?,
            lend: views::lent(call.workspace),
        })
    }

    /// By default the intent's name, or what the amended commit says.
    fn message(&self, call: &Call, intent: &IntentId) -> Result<String, Refusal> {
        let amended = (self.amend == Some(true)).then(|| self.amended_message(call, intent)).transpose()?;
        let given = self.message.as_deref().map(str::trim).filter(|message| !message.is_empty());
        let message = match (given, amended) {
            // The commit still holds the work of the intents that it named.
            (Some(message), Some(old)) => {
                let trailers: String =
                    old.lines().filter(|line| line.starts_with("Intent: ")).map(|it| format!("\n{it}")).collect();
                if message.contains("\nIntent: ") { message.to_owned() } else { format!("{message}\n{trailers}") }
            }
            (Some(message), None) => message.to_owned(),
            (None, Some(old)) => old,
            (None, None) => {
                let name =
                    intents::find(call.workspace, intent).map_or_else(|_| intent.to_string(), |known| known.headline());
                // With nothing left in effect, all that a commit can hold is the reversal.
                let has_work = call.workspace.ledger().has_diff(&self.selection(call, intent)?);
                if has_work.is_ok_and(|has_work| !has_work) && self.with.is_empty() {
                    format!("Revert \"{name}\"")
                } else {
                    name
                }
            }
        };
        if message.len() > MAX_MESSAGE_BYTES || message.contains('\0') {
            return Err(Refusal::error("That cannot be a commit message.", "Give up to 1 MiB of text, with no NUL."));
        }
        Ok(message)
    }

    /// Only a commit of the intent's own is amended.
    fn amended_message(&self, call: &Call, intent: &IntentId) -> Result<String, Refusal> {
        let tip = self.branch.as_ref().map_or("HEAD".to_owned(), |branch| format!("refs/heads/{branch}"));
        let message = Git::reader(call.workspace.root()).of_commit(&tip, "%B").unwrap_or_default();
        if message.lines().any(|line| line.trim() == format!("Intent: {intent}")) {
            return Ok(message);
        }
        let own = call.workspace.ledger().branch_of(intent)?.filter(|own| Some(own) != self.branch.as_ref());
        let (place, intent) =
            (text::one_line(self.branch.as_deref().unwrap_or("HEAD"), 200), text::one_line(intent, 80));
        let what = format!("Nothing was committed: the last commit of {place} is not one of {intent}.");
        let next =
            own.map_or("Commit without amending.".into(), |it| format!("Its own branch is {it}: name that too."));
        Err(Refusal::error(what, next).without_lesson())
    }

    fn options<'a>(&'a self, request: &'a Request, stop: &'a dyn Fn() -> bool) -> CommitOptions<'a> {
        CommitOptions {
            hidden: providers::keys(),
            approved: self.plan.get(),
            is_checked: false,
            with_intents: &request.with_intents,
            with_paths: &request.with_paths,
            branch: request.stacking.as_ref().map(|stacking| &stacking.branch),
            amend: self.amend == Some(true),
            merges: self.merges.as_deref(),
            lend: &request.lend,
            stop,
            ..CommitOptions::default()
        }
    }

    /// Also gives a sentence on the checks. They run again if another commit comes between them and this one.
    fn check_and_commit(&self, call: &Call, request: &Request) -> Result<(bailiwick_ledger::Commit, String), Refusal> {
        let (ledger, stop) = (call.workspace.ledger(), || call.session.is_interrupted());
        let (options, selection) = (self.options(request, &stop), &request.selection);
        let known = |id: &IntentId| intents::find(call.workspace, id).ok().filter(|_| self.no_check != Some(true));
        let intents: Vec<_> = [&request.intent].into_iter().chain(&request.with_intents).filter_map(known).collect();
        let mut checks: Vec<String> = Vec::new();
        intents
            .iter()
            .flat_map(|intent| &intent.checks)
            .for_each(|check| checks.extend((!checks.contains(check)).then(|| check.clone())));
        let (nothing, failed) = (|| self.nothing_to_commit(call, &request.intent), |error| refusal(call, &error));
        let Some(intent) = intents.first().filter(|_| !checks.is_empty()) else {
            return Ok((
                ledger.commit(selection, &request.message, &options).map_err(failed)?.ok_or_else(nothing)?,
                String::new(),
            ));
        };
        let mut tries = 0..TRIES;
        loop {
            let plan = ledger.plan_commit(selection, &options).map_err(failed)?.ok_or_else(nothing)?;
            let checker = CommitChecks { call, intent, selection, options };
            let verdict = RefCell::new(Ok(checker.run(&checks, &plan)?));
            let accepts_hooked = &|tree: &str| {
                *verdict.borrow_mut() = checker.run_after_hooks(&checks, tree);
                verdict.borrow().is_ok()
            };
            let options = CommitOptions { approved: Some(&plan), is_checked: true, accepts_hooked, ..options };
            let commit = ledger.commit(selection, &request.message, &options);
            match (commit, verdict.into_inner()?) {
                (Err(bailiwick_ledger::Error::Overtaken), _) if tries.next().is_some() => {}
                (commit, verdict) => return Ok((commit.map_err(failed)?.ok_or_else(nothing)?, verdict)),
            }
        }
    }
}

impl Action for Commit {
    fn needs_approval(&self, call: &Call) -> Result<bool, Refusal> {
        Ok(call.caller != Caller::Person || call.session.is_on_screen())
    }

    fn topic(&self, _: &Call) -> Result<String, Refusal> {
        let kinds = [
            (self.unconfirmed == Some(true), " of unconfirmed changes"),
            (!self.with.is_empty(), " with others' work"),
            (self.amend == Some(true), " in place of the last"),
            (self.branch.is_some(), " to another branch"),
        ];
        Ok(kinds.into_iter().filter(|(is_so, _)| *is_so).fold(COMMIT.id.to_owned(), |topic, (_, kind)| topic + kind))
    }

    fn preview(&self, call: &Call) -> Result<Option<String>, Refusal> {
        let request = self.request(call)?;
        let (intent, message) = (&request.intent, &request.message);
        let plan = match self.plan.get() {
            Some(plan) => plan,
            None => {
                let plan = call.workspace.ledger().plan_commit(&request.selection, &self.options(&request, &|| false));
                let plan =
                    plan.map_err(|error| refusal(call, &error))?.ok_or_else(|| self.nothing_to_commit(call, intent))?;
                self.plan.get_or_init(|| plan)
            }
        };
        let records = plan.records().into_iter().map(|path| format!("recorded in {}", name(&path)));
        let branch = plan.branch.as_deref().map_or("a detached HEAD".to_owned(), |branch| text::one_line(branch, 200));
        let patch = diff::excerpt(call, &plan.files, &call.advise(format!("`bailiwick diff {intent}`")))?;
        let unshown = plan.files.iter().map(summary).filter(|file| patch.lines().all(|line| line != file));
        let rest = listed(unshown.chain(records).collect());
        let rest = if rest.is_empty() { rest } else { format!("\n\nAlso:\n{rest}") };
        let note = self.unconfirmed_note(call, intent);
        let place = if self.amend == Some(true) { "into the last commit of" } else { "onto" };
        Ok(Some(format!("{}\n\nFrom {intent}, {place} {branch}:\n{note}{patch}{rest}", text::clip(message, 4000))))
    }

    fn run(&self, call: &Call) -> Outcome {
        let request = self.request(call)?;
        let moved = request.stacking.as_ref().filter(|_| self.merges.is_none());
        moved.map_or(Ok(()), |stacking| stacking.restack(call.workspace))?;
        let ((commit, verdict), intent) = (self.check_and_commit(call, &request)?, request.intent);
        let names = |paths: &[PathBuf]| listed(paths.iter().map(|path| name(path)).collect());
        let subject = text::one_line(&commit.subject, 200);
        let below = request.stacking.and_then(|it| it.below).map(|it| format!(", on top of {it},")).unwrap_or_default();
        let place =
            self.branch.as_ref().map(|it| text::one_line(&format!("to {it}{below}"), 400) + " ").unwrap_or_default();
        let mut output =
            format!("Committed {intent} {place}as {:.10}: {subject}\n{}{verdict}", commit.id, names(&commit.files));
        let brought_in: Vec<_> =
            commit.changed_by_hooks.iter().filter(|it| !commit.left_as_they_were.contains(it)).cloned().collect();
        let note =
            |(paths, note): (&Vec<PathBuf>, &str)| (!paths.is_empty()).then(|| format!("{note}\n{}", names(paths)));
        let of_plan = [
            (&commit.plan.corrected, "With the person's corrections to its lines:"),
            (&commit.plan.left_out, "Left out, as git ignores them or they are in another repository:"),
        ];
        let of_hooks = [
            (&brought_in, "A hook changed these, in the commit and in the working tree:"),
            (&commit.left_as_they_were, "A hook changed these in the commit. The working tree has them as they were:"),
            (&commit.unstaged_by_hooks, "A hook changed these without staging them, so that was not kept:"),
        ];
        output.extend(of_plan.into_iter().chain(of_hooks).filter_map(note));
        let warnings: Vec<_> = of_hooks.into_iter().filter_map(note).map(|it| it.trim_end().to_owned()).collect();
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
        output += &still_open(call, &intent, &format!("`bailiwick intent done {intent}`"));
        let files: Vec<_> = commit.files.iter().map(|path| path.to_string_lossy()).collect();
        let data = json!({
            "intent_id": intent, "commit": commit.id, "files": files, "branch": commit.plan.branch, "warnings": warnings,
        });
        Ok(Output::new(fitted(call, output, "`data` has every file.")).with_data(data))
    }
}

/// Commits to `branch`, which begins at `start` if it is new, and says what became of it. Nothing new is no failure. `merge`
/// is the name and the commit of a branch that is to be merged in by it. `by_hooks` gains the part on what hooks changed.
pub(super) fn to_branch(
    call: &Call,
    intent: &IntentId,
    branch: &str,
    start: &str,
    no_check: bool,
    merge: Option<(&str, &str)>,
    by_hooks: &mut Vec<String>,
) -> Result<String, Refusal> {
    let (message, merges) =
        merge.map(|(base, commit)| (format!("Merge {base} into {branch}"), commit.to_owned())).unzip();
    let (branch, start) = (Some(branch.to_owned()), Some(start.to_owned()));
    let (id, no_check) = (Some(intent.clone()), Some(no_check));
    let commit = Commit { intent: id, message, branch, start, merges, no_check, ..Commit::default() };
    match commit.run(call) {
        Err(refusal) if refusal.data.as_ref().is_some_and(|data| data["empty"].is_boolean()) => {
            Ok(commit.unconfirmed_note(call, intent))
        }
        outcome => {
            let Output { text, data, .. } = outcome?;
            let warnings = data.iter().filter_map(|data| data["warnings"].as_array()).flatten();
            by_hooks.extend(warnings.filter_map(|it| it.as_str()).map(str::to_owned));
            Ok(text)
        }
    }
}

/// Both an error and a commit may hold what a hook printed.
fn shown(call: &Call, printed: &str) -> String {
    let budget = if call.caller == Caller::Person { MAX_PRINTED_BYTES } else { call.session.output_budget() };
    text::clip_middle(&call.workspace.redactor().redact(printed), budget)
}

pub(super) fn refusal(call: &Call, error: &bailiwick_ledger::Error) -> Refusal {
    let refusal = Refusal::plain(Code::ToolError, shown(call, &error.to_string()));
    if call.session.is_interrupted() { refusal.without_lesson() } else { refusal }
}
