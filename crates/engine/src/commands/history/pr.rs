//! Shipping intents as pull requests: a branch for each, pushed, and opened or brought up to date through `gh`.

use bailiwick_intent::Intent;
use bailiwick_ledger::Selection;
use serde_json::Value;

use super::pr_branch::{PrBranch, Pushed};
use super::{branches, diff, pr_text};
use crate::commands::prelude::*;
use crate::features::forge::gh::{Failure, Gh};
use crate::features::forge::pull_requests::{self, OPEN, Shipped};
use crate::features::forge::remotes::Remotes;
use crate::features::forge::{answers, feedback};
use crate::workspace::{Workspace, intents};

pub const PR: Command =
    Command::new::<Pr>("pr", "Push an intent's branch, and open or update its pull request", Kind::Run)
        .risky()
        .on_an_intent();

#[derive(Deserialize, JsonSchema)]
struct Pr {
    #[schemars(extend("format" = "intent"))]
    intent: IntentId,
    /// Further intents, each with a pull request of its own
    #[serde(default)]
    #[schemars(extend("format" = "intent"))]
    others: Vec<IntentId>,
    /// Open it as a draft
    draft: Option<bool>,
    /// The branch to merge into; by default the one that the checkout follows
    base: Option<String>,
    /// Do not run the intent's checks
    no_check: Option<bool>,
    /// Post the agent's new answers to reviewers' comments
    answers: Option<bool>,
}

/// Refuses if no branch could be pushed from this checkout, for those who would rather know before the work than after.
pub fn check_remote(workspace: &Workspace) -> Result<(), Refusal> {
    let remotes = Remotes::for_branch(workspace.root(), "")?;
    remotes.base_tip(&remotes.trunk()?).map(drop)
}

impl Action for Pr {
    fn needs_approval(&self, call: &Call) -> Result<bool, Refusal> {
        Ok(call.session.is_on_screen())
    }

    fn preview(&self, call: &Call) -> Result<Option<String>, Refusal> {
        let describe = |intent: &Intent| {
            let (id, branch) = (&intent.id, branches::name_for(call.workspace, intent)?);
            let remote = Remotes::for_branch(call.workspace.root(), &branch)?.push;
            let files = call.workspace.ledger().diff(&Selection::intent(id))?;
            let patch = diff::excerpt(call, &files, &call.advise(format!("`bailiwick diff {id}`")))?;
            let posted = (self.answers == Some(true)).then(|| answers::unposted(call.workspace, id)).transpose()?;
            let posted: String =
                posted.iter().flatten().map(|answer| format!("Posts:\n{}\n", text::fenced(&answer.words))).collect();
            Ok(format!(
                "Commits {id} to {branch}, pushes that to {remote}, and opens or updates its pull request.\n{posted}{patch}\n"
            ))
        };
        self.in_order(call)?.iter().map(describe).collect::<Result<String, Refusal>>().map(Some)
    }

    fn run(&self, call: &Call) -> Outcome {
        let (mut report, mut shipped) = (String::new(), Vec::new());
        for intent in self.in_order(call)? {
            match self.ship(call, &intent, &mut report) {
                Ok(data) => shipped.push(data),
                Err(refusal) => return Err(Refusal { message: report + &refusal.message, ..refusal }),
            }
        }
        Ok(Output::new(report.trim_end()).with_data(json!({"pull_requests": shipped})))
    }
}

impl Pr {
    /// Each after those that it depends on.
    fn in_order(&self, call: &Call) -> Result<Vec<Intent>, Refusal> {
        let named = [&self.intent].into_iter().chain(&self.others).map(|id| intents::find(call.workspace, id));
        let (mut left, mut ordered) = (named.collect::<Result<Vec<_>, _>>()?, Vec::new());
        while !left.is_empty() {
            let is_free = |intent: &Intent| left.iter().all(|other| !intent.depends_on.contains(&other.id));
            let Some(next) = left.iter().find(|intent| is_free(intent)).cloned() else {
                return Err(Refusal::error(
                    "Nothing was pushed: these intents depend on each other.",
                    "Mend `depends_on`.",
                ));
            };
            left.retain(|intent| intent.id != next.id);
            ordered.push(next);
        }
        Ok(ordered)
    }

    fn ship(&self, call: &Call, intent: &Intent, report: &mut String) -> Result<Value, Refusal> {
        let mut branch = PrBranch::of(call, intent, self.base.as_deref())?;
        let Some(pushed) = branch.push(self.no_check == Some(true), report)? else {
            *report += &feedback::fetch(call.workspace, Some(&intent.id))?.report;
            return Ok(json!({"intent_id": intent.id, "merged": true}));
        };
        let mut warnings = pushed.warnings.clone();
        let (text, name) = (pr_text::of(call.workspace, intent, &pushed), branch.record.branch.clone());
        match self.open_or_update(call, intent, &branch, &pushed, &text) {
            Ok((did, url)) => {
                *report += &format!("{did} the pull request of {}, into {}: {url}\n", intent.id, pushed.base);
                branch.record = Shipped { url: Some(url.clone()), state: Some(OPEN.to_owned()), ..branch.record };
                pull_requests::save(call.workspace, &branch.record)?;
                if self.answers == Some(true) {
                    *report += &answers::post(call.workspace, &intent.id, &url)?;
                }
            }
            Err(Failure { is_unavailable: true, cause }) => {
                let left =
                    format!("Left to do: open a pull request from {name} into {}, unless it has one.", pushed.base);
                warnings.extend([format!("{cause}\n"), format!("{left}\n{}", pushed.remarks)]);
            }
            Err(Failure { cause, .. }) => {
                let what = format!("{name} is pushed, but its pull request was not opened or updated.");
                return Err(Refusal::error(what, cause));
            }
        }
        warnings.push(feedback::fetch(call.workspace, Some(&intent.id))?.report);
        *report += &warnings.concat();
        let warnings: Vec<_> =
            pushed.by_hooks.iter().chain(&warnings).map(|it| it.trim_end()).filter(|it| !it.is_empty()).collect();
        let (base, url) = (pushed.base, branch.record.url);
        Ok(json!({"intent_id": intent.id, "branch": name, "base": base, "url": url, "warnings": warnings}))
    }

    /// Gives a word for what it did, and the address.
    fn open_or_update(
        &self,
        call: &Call,
        intent: &Intent,
        branch: &PrBranch,
        pushed: &Pushed,
        text: &str,
    ) -> Result<(&'static str, String), Failure> {
        let (gh, name, fork) = (Gh::new(call.workspace.root()), &branch.record.branch, branch.remotes.fork_owner());
        let fields = "--json=url,body,baseRefName,isCrossRepository,headRepositoryOwner";
        let open = gh.run(&["pr", "list", &format!("--head={name}"), "--state=open", "--limit=100", fields], "")?;
        // Others' forks may have a branch of the same name.
        let is_ours = |pull: &Value| match (&fork, pull["headRepositoryOwner"]["login"].as_str()) {
            (Some(fork), owner) => owner.is_some_and(|owner| owner.eq_ignore_ascii_case(fork)),
            (None, _) => pull["isCrossRepository"] != true,
        };
        let Some(pull) = serde_json::from_str::<Vec<Value>>(&open).unwrap_or_default().into_iter().find(is_ours) else {
            let head = format!("--head={}{name}", fork.map(|owner| owner + ":").unwrap_or_default());
            let title = call.workspace.redactor().redact_for_record(&intent.headline());
            let (title, base) = (format!("--title={}", text::one_line(&title, 250)), format!("--base={}", pushed.base));
            let mut args = vec!["pr", "create", &head, &base, &title, "--body-file=-"];
            args.extend((self.draft == Some(true)).then_some("--draft"));
            return Ok(("Opened", text::one_line(gh.run(&args, text)?.lines().last().unwrap_or_default(), 500)));
        };
        let [url, body, base] = ["url", "body", "baseRefName"].map(|field| pull[field].as_str().unwrap_or_default());
        // A base that someone chose on the forge stays.
        let is_stacked =
            call.workspace.ledger().branches().is_ok_and(|all| all.iter().any(|(_, branch)| branch == base));
        let moves = base != pushed.base && (self.base.is_some() || is_stacked || pushed.base != branch.record.trunk);
        let (new_body, new_base) = (pr_text::put_into(body, text), format!("--raw-field=base={}", pushed.base));
        if moves || new_body != body {
            // An older `gh pr edit` asks for fields that GitHub no longer has.
            let flags = ["--method=PATCH", "--field=body=@-", &new_base];
            gh.api(url, "pulls/{number}", &flags[..2 + usize::from(moves)], &new_body)?;
        }
        Ok(("Updated", text::one_line(url, 500)))
    }
}
