//! Checking a commit's own tree before it is made, and finding out whose work it lacks if that fails.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use bailiwick_guard::End;
use bailiwick_intent::Intent;
use bailiwick_ledger::{CommitOptions, CommitPlan, Selection};

use super::name;
use crate::base::dirs::RECORDS_DIR;
use crate::base::git;
use crate::commands::intents::checks::Checks;
use crate::commands::prelude::*;
use crate::run::check_runs;
use crate::run::policy::Span;
use crate::run::views::{SHARED, ViewKind};
use crate::session::Caller;
use crate::workspace::memory_file;

/// After this long, no further run is begun to find out what a failing check lacks.
const SEARCH_TIME: Duration = Duration::from_secs(60);
const NAMED_FILES: usize = 6;

pub(super) struct CommitChecks<'a> {
    pub call: &'a Call<'a>,
    pub intent: &'a Intent,
    pub selection: &'a Selection,
    pub options: CommitOptions<'a>,
}

/// Uncommitted work that a commit leaves out.
#[derive(Clone)]
struct LeftOut {
    /// `None` for changes that no intent made.
    intent: Option<IntentId>,
    files: Vec<PathBuf>,
}

impl CommitChecks<'_> {
    /// Gives a sentence on how they went.
    pub fn run(&self, checks: &[String], plan: &CommitPlan) -> Result<String, Refusal> {
        self.run_on(checks, &plan.tree, |check, output| self.refusal(check, plan, output))
    }

    /// The same for the `tree` that git's hooks have made of one that passed.
    pub fn run_after_hooks(&self, checks: &[String], tree: &str) -> Result<String, Refusal> {
        self.run_on(checks, tree, |check, output| {
            let check = text::one_line(check, 300);
            let what =
                format!("Nothing was committed: the check `{check}` fails once git's hooks have changed the files.");
            let next = "Their changes were not kept. Run the same formatter in the checkout, and fix the cause.";
            Ok(Refusal::error(what, next).showing(output).without_lesson())
        })
    }

    fn run_on(
        &self,
        checks: &[String],
        tree: &str,
        refusal: impl Fn(&str, &str) -> Result<Refusal, Refusal>,
    ) -> Result<String, Refusal> {
        let workspace = self.call.workspace;
        let (fingerprint, mut is_shared) = (workspace.ledger().fingerprint_of_tree(tree)?, false);
        let mut count = 0;
        for check in checks {
            if !check_runs::has_passed(workspace, check, &fingerprint)? {
                let result = self.on(tree).run(check);
                if !result.success {
                    return Err(refusal(check, result.text())?.with_data(json!({"check": check})));
                }
                (count, is_shared) = (count + 1, is_shared || result.datum("view") == SHARED);
            }
        }
        let checks = text::counted(checks.len(), "check");
        Ok(match count {
            _ if is_shared => {
                format!("{checks} passed, but in the shared tree: a path led out of the commit's view.\n")
            }
            0 => format!("{checks} had passed on this very tree.\n"),
            _ => format!("{checks} passed on the commit's own tree.\n"),
        })
    }

    fn on<'t>(&'t self, tree: &'t str) -> Checks<'t> {
        Checks { view: ViewKind::Commit, tree: Some(tree), ..Checks::own(self.call, Some(self.intent)) }
    }

    fn refusal(&self, check: &str, plan: &CommitPlan, output: &str) -> Result<Refusal, Refusal> {
        let (mut left_out, began) = (self.left_out(plan)?, Instant::now());
        let is_named = |file: &PathBuf| file.file_stem().is_some_and(|stem| output.contains(&*stem.to_string_lossy()));
        left_out.iter_mut().for_each(|work| work.files.sort_by_key(|file| !is_named(file)));
        left_out.sort_by_key(|work| !work.files.iter().any(is_named));
        let mut sets: Vec<&[LeftOut]> = left_out.chunks(1).collect();
        sets.extend((left_out.len() > 1).then_some(&left_out[..]));
        let (mut tried, may_go_on) = (0, || began.elapsed() < SEARCH_TIME && !self.call.session.is_interrupted());
        let cure =
            sets.iter().take_while(|_| may_go_on()).inspect(|_| tried += 1).find(|more| self.passes_with(check, more));
        let describe = |all: &[LeftOut]| all.iter().map(LeftOut::describe).collect::<Vec<_>>().join(", and ");
        let next = match cure {
            Some(more) if self.call.caller == Caller::Person => {
                let words: Vec<_> = more.iter().flat_map(LeftOut::words).collect();
                let words = shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default();
                let next = self.call.advise(format!("Commit that first, or take it along with `--with {words}`."));
                format!("It passes with {}. {next}", describe(more))
            }
            Some(more) => {
                format!("It passes with {}. Do without that, or ask the person to commit it.", describe(more))
            }
            None if left_out.is_empty() => "Nobody else has uncommitted work. Fix the cause.".into(),
            None if tried == sets.len() => format!("It also fails with {}. Fix the cause.", describe(&left_out)),
            None => format!("The commit leaves out {}, which may be the cause.", describe(&left_out)),
        };
        let ignored = text::some_of(plan.left_out.iter().map(|path| name(path)), NAMED_FILES, ", ");
        let next =
            if ignored.is_empty() { next } else { format!("No commit has {ignored}, which git ignores. {next}") };
        let skip = if self.call.caller == Caller::Person { " --no-check commits it all the same." } else { "" };
        let skip = self.call.advise(skip);
        let what = format!(
            "Nothing was committed: the check `{}` fails on the commit's own tree.",
            text::one_line(check, 300)
        );
        // The check's own failure is the lesson.
        Ok(Refusal::error(what, next + &skip).showing(output).without_lesson())
    }

    fn left_out(&self, plan: &CommitPlan) -> Result<Vec<LeftOut>, Refusal> {
        let (workspace, ledger) = (self.call.workspace, self.call.workspace.ledger());
        let mut others = ledger.changes().intents()?;
        others.retain(|id| *id != self.intent.id && !self.options.with_intents.contains(id));
        let intents = ledger.without(&others)?.intents;
        let is_as_planned = |path: &PathBuf| {
            let planned = plan.files.iter().find(|file| file.path == *path || file.old_path == *path);
            let content = |state: Option<bailiwick_ledger::State>| state.map(|state| state.hash);
            planned.is_some_and(|file| {
                file.path != *path || ledger.snapshot(path).is_ok_and(|now| content(now) == content(file.new))
            })
        };
        let mut files = git::changed_files(workspace.root());
        files.retain(|path| !path.starts_with(RECORDS_DIR) && path != memory_file::FILE_NAME);
        files.retain(|path| !intents.values().any(|theirs| theirs.contains(path)) && !is_as_planned(path));
        let intents = intents.into_iter().map(|(id, files)| LeftOut { intent: Some(id), files: Vec::from_iter(files) });
        Ok(intents.chain((!files.is_empty()).then_some(LeftOut { intent: None, files })).collect())
    }

    fn passes_with(&self, check: &str, more: &[LeftOut]) -> bool {
        let intents = more.iter().filter_map(|work| work.intent.clone());
        let paths = more.iter().filter(|work| work.intent.is_none()).flat_map(|work| work.files.clone());
        let with_intents: Vec<_> = self.options.with_intents.iter().cloned().chain(intents).collect();
        let with_paths: Vec<_> = self.options.with_paths.iter().cloned().chain(paths).collect();
        let options =
            CommitOptions { approved: None, with_intents: &with_intents, with_paths: &with_paths, ..self.options };
        let Ok(Some(plan)) = self.call.workspace.ledger().plan_commit(self.selection, &options) else { return false };
        let ran = self.on(&plan.tree).launch(check, false).run(Span::Brief, &mut |_| {}, self.options.stop);
        ran.is_ok_and(|(finished, summary)| finished.end == End::Exited(0) && summary.code.is_none())
    }
}

impl LeftOut {
    fn describe(&self) -> String {
        let mut files: Vec<_> = self.files.iter().take(NAMED_FILES).map(|path| name(path)).collect();
        files.extend((self.files.len() > NAMED_FILES).then(|| "and more".into()));
        match &self.intent {
            Some(id) => format!("the uncommitted work of {} ({})", text::one_line(id, 80), files.join(", ")),
            None => format!("the person's uncommitted changes ({})", files.join(", ")),
        }
    }

    /// What `--with` takes for it.
    fn words(&self) -> Vec<String> {
        self.intent.clone().map_or_else(
            || self.files.iter().take(NAMED_FILES).map(|path| name(path)).collect(),
            |id| vec![id.to_string()],
        )
    }
}
