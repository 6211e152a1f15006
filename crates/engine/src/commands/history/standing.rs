//! How far an intent's work has got: what is committed and where, what is not, and how its checks went alone.

use std::path::PathBuf;

use bailiwick_git::Git;
use bailiwick_ledger::{Branch, CommitOptions, Selection};

use super::name;
use crate::base::result_view::Fact;
use crate::commands::prelude::*;
use crate::features::forge::pull_requests;
use crate::run::check_runs;
use crate::workspace::{Workspace, intents};

const NAMED: usize = 4;
/// Git's clock has whole seconds, and need not be this one.
const CLOCK_SLACK_MS: i64 = 60_000;

pub(super) fn facts(workspace: &Workspace, id: &IntentId) -> Result<Vec<Fact>, Refusal> {
    let (ledger, git) = (workspace.ledger(), Git::reader(workspace.root()));
    let fact = |label: &str, text: String, is_good| Fact { label: label.to_owned(), text, is_good, url: None };
    let (branch, mut facts) = (ledger.branch_of(id)?.filter(|branch| git.tip_of(branch).is_some()), Vec::new());

    let began = ledger.changes().recent(id, 100_000)?.last().map_or(0, |first| first.at);
    let since = format!("--since={}", text::moment(began - CLOCK_SLACK_MS));
    let here = bailiwick_git::Head::of(workspace.root()).branch.unwrap_or("HEAD".to_owned());
    let apart = branch.iter().map(|branch| (branch, format!("HEAD..refs/heads/{branch}")));
    for (place, range) in apart.chain([(&here, "HEAD".to_owned())]) {
        let log = ["log", "--no-show-signature", "--format=%h %s", "-E", &super::grep_for(id), &since, &range, "--"];
        let log = git.text(&log).unwrap_or_default();
        let commits = text::some_of(log.lines().map(|line| text::one_line(line, 80)), NAMED, ", ");
        facts.extend((!log.is_empty()).then(|| fact("Committed", format!("on {place}: {commits}"), None)));
    }
    facts.push(match uncommitted(workspace, id, branch)? {
        files if files.is_empty() => fact("Not committed", "nothing".to_owned(), None),
        files => fact("Not committed", text::some_of(files.iter().map(|path| name(path)), NAMED, ", "), None),
    });
    for shipped in pull_requests::list(workspace, Some(id))? {
        let is_behind = git.tip_of(&shipped.branch).is_some_and(|tip| tip != shipped.pushed);
        let behind = if is_behind { ", and the branch has commits to push" } else { "" };
        facts.push(match shipped.url.zip(shipped.state) {
            Some((url, state)) => Fact { url: Some(url), ..fact("Pull request", format!("{state}{behind}"), None) },
            None => fact("Pull request", format!("none, though {} is pushed{behind}", shipped.branch), None),
        });
    }
    let checks = intents::find(workspace, id).ok().map(|intent| check_runs::alone(workspace, &intent)).transpose()?;
    for (check, passed) in checks.into_iter().flatten() {
        let result = passed.map_or("not run since its last change", |passed| if passed { "passes" } else { "fails" });
        facts.push(fact("Check, alone", format!("{result}: {}", text::one_line(&check, 200)), passed));
    }
    Ok(facts)
}

/// The files with work that the intent's branch lacks, or else HEAD.
fn uncommitted(workspace: &Workspace, id: &IntentId, branch: Option<String>) -> Result<Vec<PathBuf>, Refusal> {
    let (ledger, selection) = (workspace.ledger(), Selection { unconfirmed: true, ..Selection::intent(id) });
    let not_in_head = Vec::from_iter(ledger.without(std::slice::from_ref(id))?.intents.remove(id).unwrap_or_default());
    let Some(branch) = branch.map(|name| Branch { name, start: None }) else { return Ok(not_in_head) };
    Ok(match ledger.plan_commit(&selection, &CommitOptions { branch: Some(&branch), ..CommitOptions::default() }) {
        Ok(plan) => plan.into_iter().flat_map(|plan| plan.files).map(|file| file.path).collect(),
        Err(_) => not_in_head,
    })
}
