//! Bringing an intent's branch up to date and pushing it, without overwriting a commit that bailiwick has not seen.

use bailiwick_intent::Intent;
use bailiwick_known::providers;
use bailiwick_ledger::{Author, Branch, CommitOptions, Selection};

use super::branches::{self, Stacking};
use super::{commit, name};
use crate::commands::intents::checks::Checks;
use crate::commands::prelude::*;
use crate::features::forge::pull_requests::{self, Shipped};
use crate::features::forge::remotes::Remotes;
use crate::run::check_runs;
use crate::run::views::{self, ViewKind};

pub(super) struct PrBranch<'a> {
    call: &'a Call<'a>,
    intent: &'a Intent,
    pub remotes: Remotes,
    pub record: Shipped,
    /// The remote's commits for the trunk, and for this branch.
    target: String,
    theirs: Option<String>,
    /// Where the checkout's history leaves the remote's trunk, so that commits which were never pushed stay out.
    start: String,
}

pub(super) struct Pushed {
    pub commit: String,
    /// The branch that its pull request is for.
    pub base: String,
    /// The unmerged branch that it lies on.
    pub below: Option<String>,
    /// Whether each of the intent's checks passes on it, where that is known.
    pub checks: Vec<Option<bool>>,
    /// What the remote said, which often is where to open a pull request.
    pub remarks: String,
    /// Lines on what the person would not expect.
    pub warnings: Vec<String>,
    /// What hooks changed in its new commits, which the report has said already.
    pub by_hooks: Vec<String>,
}

impl<'a> PrBranch<'a> {
    pub fn of(call: &'a Call<'a>, intent: &'a Intent, trunk: Option<&str>) -> Result<Self, Refusal> {
        let (workspace, usual) = (call.workspace, branches::name_for(call.workspace, intent)?);
        let (remotes, is_new) =
            (Remotes::for_branch(workspace.root(), &usual)?, workspace.ledger().branch_of(&intent.id)?.is_none());
        let (mut branch, mut theirs, mut number) = (usual.clone(), remotes.pushed_tip(&usual)?, 1);
        // Another clone may have an intent of the same id and name.
        while is_new && (theirs.is_some() || remotes.git.tip_of(&branch).is_some()) {
            number += 1;
            branch = format!("{usual}-{number}");
            theirs = remotes.pushed_tip(&branch)?;
        }
        let known = pull_requests::list(workspace, Some(&intent.id))?.pop().filter(|known| known.branch == branch);
        let trunk = trunk.map(str::to_owned).or(known.as_ref().map(|known| known.trunk.clone()));
        let trunk = trunk.map_or_else(|| remotes.trunk(), Ok)?;
        let wrong = |why: &str| {
            let what = format!("Nothing was pushed: {}/{} {why}.", remotes.base, text::one_line(&trunk, 200));
            Refusal::error(what, "Name the branch to merge into with --base.")
        };
        if trunk == branch {
            return Err(wrong("is the intent's own branch"));
        }
        let target = remotes.base_tip(&trunk)?.ok_or_else(|| wrong("does not exist"))?;
        let start =
            remotes.git.merge_base("HEAD", &target).ok_or_else(|| wrong("has no commit in common with HEAD"))?;
        let record = Shipped { intent: intent.id.clone(), branch, trunk, ..known.unwrap_or_default() };
        Ok(Self { call, intent, remotes, record, target, theirs, start })
    }

    /// `None` if its work has been merged.
    pub fn push(&mut self, no_check: bool, report: &mut String) -> Result<Option<Pushed>, Refusal> {
        self.take_in_theirs(report)?;
        let (id, Shipped { branch, trunk, .. }) = (&self.intent.id, self.record.clone());
        let (ledger, git) = (self.call.workspace.ledger(), &self.remotes.git);
        if let Some(tip) = git.tip_of(&branch)
            && ledger.is_merged(&tip, &self.target)?
            && !ledger.is_merged(&tip, &self.start)?
        {
            let next = self.call.advise(format!("After `bailiwick sync`, later work of {id} can follow."));
            *report += &format!("{branch} is merged into {trunk}. {next}\n");
            return Ok(None);
        }
        let stacking = Stacking::of(self.call.workspace, id, &branch, Some(self.start.clone()), &[])?;
        let (base, below) = self.base(&stacking, report)?;
        if below.is_none() && self.theirs.is_none() {
            self.leave_out_unpushed()?;
        }
        let by_hooks = self.commit(&stacking, &base, no_check, report)?;
        let unconfirmed = ledger.unconfirmed_files(&Selection { unconfirmed: true, ..Selection::intent(id) })?;
        let Some(commit) = git.tip_of(&branch).filter(|tip| !git.is_ancestor(tip, &self.target)) else {
            let what = format!("{id} has no changes that {trunk} lacks, so nothing was pushed.");
            if self.record.pushed.is_empty() {
                let refusal = Refusal::error(what, "`bailiwick log` shows what it changed.");
                return Err(refusal.with_data(json!({"empty": unconfirmed.is_empty()})));
            }
            *report += &(what + "\n");
            return Ok(None);
        };
        let mut warnings = Vec::new();
        if !unconfirmed.is_empty() {
            warnings
                .push(format!("Unconfirmed changes of {id} are on {branch} only if you have committed them there.\n"));
        }
        let checks = self.checks(&commit, no_check, &mut warnings)?;

        if self.call.session.is_interrupted() {
            return Err(Refusal::error(format!("Interrupted before {branch} was pushed."), "`bailiwick pr` goes on."));
        }
        let lease = self.theirs.as_deref().filter(|theirs| !git.is_ancestor(theirs, &commit));
        if lease.is_some_and(|theirs| theirs != self.record.pushed) {
            return Err(self.unseen_commits());
        }
        let mut remarks = String::new();
        if self.theirs.as_ref() != Some(&commit) {
            self.run_hook(&commit)?;
            remarks = self.remotes.send(&commit, &branch, lease)?;
            let forced = if lease.is_some() { ", in place of what was pushed before" } else { "" };
            *report += &format!("Pushed {branch} to {}{forced}.\n", self.remotes.push);
        }
        if git.merge_base(&commit, "HEAD").is_some_and(|fork| !git.is_ancestor(&fork, &self.target)) {
            warnings.push(format!(
                "{branch} was begun on commits of the checkout that {trunk} lacks, and holds those too.\n"
            ));
        }
        self.record.pushed.clone_from(&commit);
        pull_requests::save(self.call.workspace, &self.record)?;
        Ok(Some(Pushed { commit, base, below, checks, remarks, warnings, by_hooks }))
    }

    /// A branch that `commit` began lies on HEAD, which may have commits that the person has not published.
    fn leave_out_unpushed(&self) -> Result<(), Refusal> {
        let (git, name) = (&self.remotes.git, self.record.branch.clone());
        let fork = git.tip_of(&name).and_then(|tip| git.merge_base(&tip, "HEAD"));
        let Some(fork) = fork.filter(|fork| !git.is_ancestor(fork, &self.target)) else { return Ok(()) };
        let branch = Branch { name, start: Some(self.start.clone()) };
        self.call.workspace.ledger().transplant(&branch, &[fork], providers::keys()).map_err(|_| {
            let what =
                format!("Nothing was pushed: {} builds on commits that {} lacks.", branch.name, self.record.trunk);
            Refusal::error(what, "Push those first.")
        })
    }

    fn run_hook(&self, commit: &str) -> Result<(), Refusal> {
        let (workspace, remote) = (self.call.workspace, &self.remotes.push);
        let url = self.remotes.git.text(&["remote", "get-url", "--push", remote]).unwrap_or_else(|_| remote.clone());
        // Git gives the hook no other folder to start from than the checkout.
        let url = workspace.root().join(&url).canonicalize().map_or(url, |folder| folder.display().to_string());
        let (branch, lend) = (Branch { name: self.record.branch.clone(), start: None }, views::lent(workspace));
        let theirs = self.theirs.clone().unwrap_or_else(|| "0".repeat(commit.len()));
        let input = format!("refs/heads/{0} {commit} refs/heads/{0} {theirs}\n", branch.name);
        let stop = || self.call.session.is_interrupted();
        let options = CommitOptions {
            hidden: providers::keys(),
            branch: Some(&branch),
            lend: &lend,
            stop: &stop,
            ..CommitOptions::default()
        };
        let ran = workspace.ledger().before_push(&self.intent.id, &options, &[remote, &url], &input);
        ran.map_err(|error| commit::refusal(self.call, &error))
    }

    /// What others have added to the remote's branch goes into the local one, and into the checkout as the intent's work.
    fn take_in_theirs(&mut self, report: &mut String) -> Result<(), Refusal> {
        let (ledger, git, Shipped { branch, pushed, .. }) =
            (self.call.workspace.ledger(), &self.remotes.git, &self.record);
        let Some(theirs) = &self.theirs else { return Ok(()) };
        let Some(ours) = git.tip_of(branch).or_else(|| git.commit_named(pushed)) else {
            return Err(self.unseen_commits());
        };
        let is_seen = theirs == pushed || git.is_ancestor(theirs, &ours);
        let is_forward = git.is_ancestor(&ours, theirs);
        if !is_seen {
            if !(is_forward || git.is_ancestor(pushed, theirs) && git.is_ancestor(pushed, &ours)) {
                return Err(self.unseen_commits());
            }
            if self.is_checked_out() {
                let what = format!("Nothing was pushed: the remote has new commits on {branch}, which is checked out.");
                return Err(Refusal::error(what, "Pull them first."));
            }
            let by =
                Author { intent: Some(self.intent.id.clone()), ..self.call.session.author(None, self.call.command.id) };
            let files = ledger.take_in_commits(&format!("{ours}..{theirs}"), &by, providers::keys())?;
            ledger.restack(&Branch { name: branch.clone(), start: Some(theirs.clone()) }, &[], providers::keys())?;
            let files = text::some_of(files.iter().map(|path| name(path)), 10, ", ");
            let files =
                if files.is_empty() { files } else { format!(", and made their changes to {files} in the checkout") };
            *report += &format!("Took in the commits that others had pushed to {branch}{files}.\n");
        }
        if git.tip_of(branch).is_none() {
            self.set_tip(theirs)?;
        }
        self.record.pushed.clone_from(theirs);
        pull_requests::save(self.call.workspace, &self.record)
    }

    fn unseen_commits(&self) -> Refusal {
        let (branch, theirs) = (&self.record.branch, self.theirs.as_deref().unwrap_or_default());
        let what = format!(
            "Nothing was pushed: {branch} on {} has commits that the local one cannot take in.",
            self.remotes.push
        );
        let next = format!(
            "To go on from the remote's, run `bailiwick sync` and `git branch -f {branch} {theirs:.12}`, then try again."
        );
        Refusal::error(what, next)
    }

    /// The base of the pull request, and the unmerged branch below this one.
    fn base(&self, stacking: &Stacking, report: &mut String) -> Result<(String, Option<String>), Refusal> {
        let (git, Shipped { branch, trunk, .. }) = (&self.remotes.git, &self.record);
        let Some((below, tip)) = stacking.below.clone().zip(stacking.branch.start.as_ref()) else {
            return Ok((trunk.clone(), None));
        };
        if self.call.workspace.ledger().is_merged(tip, &self.target)? {
            let next = format!("After `bailiwick sync`, the next push takes its commits out of {branch}.");
            *report += &format!("{below} is merged. {}\n", self.call.advise(next));
            return Ok((trunk.clone(), None));
        }
        if !self.remotes.pushed_tip(&below)?.is_some_and(|theirs| git.is_ancestor(tip, &theirs)) {
            let what = format!("Nothing was pushed: {branch} lies on {below}, which has commits that are not pushed.");
            return Err(Refusal::error(what, "Name that branch's intent too."));
        }
        if self.remotes.fork_owner().is_some() {
            *report +=
                &format!("A fork's branch cannot be a base, so the pull request also shows the commits of {below}.\n");
            return Ok((trunk.clone(), Some(below)));
        }
        Ok((below.clone(), Some(below)))
    }

    /// A branch that conflicts with `base` takes it in by a merge, in which the intent's lines stand as the checkout has
    /// settled them. So what reviewers have seen stays, and the push needs no force. Gives what hooks changed.
    fn commit(
        &self,
        stacking: &Stacking,
        base: &str,
        no_check: bool,
        report: &mut String,
    ) -> Result<Vec<String>, Refusal> {
        let (ledger, git, branch) = (self.call.workspace.ledger(), &self.remotes.git, &self.record.branch);
        let (onto, is_stuck) =
            (stacking.branch.start.as_ref().unwrap_or(&self.start), stacking.restack(self.call.workspace).is_err());
        let options = CommitOptions { branch: Some(&stacking.branch), ..CommitOptions::default() };
        let is_outdated = git.tip_of(branch).is_some_and(|tip| {
            let foreign = ["rev-list", "--no-merges", "--invert-grep", "--grep=^Intent: ", &tip, "--not", onto];
            !git.is_ancestor(onto, &tip)
                && git.text(&foreign).is_ok_and(|commits| commits.is_empty())
                && (is_stuck
                    || ledger.conflicts(&tip, onto).unwrap_or(false)
                    || ledger.plan_commit(&Selection::intent(&self.intent.id), &options).is_err())
        });
        let is_shared = ledger.branches()?.iter().any(|(other, its)| its == branch && *other != self.intent.id);
        let mut by_hooks = Vec::new();
        let mut to_branch = |no_check, merge| {
            commit::to_branch(self.call, &self.intent.id, branch, &self.start, no_check, merge, &mut by_hooks)
        };
        if !is_outdated || is_shared || self.is_checked_out() {
            *report += &to_branch(no_check, None)?;
            return Ok(by_hooks);
        }
        // New work is easier to review in a commit of its own. What does not fit there goes into the merge, which is checked.
        *report += &to_branch(true, None).unwrap_or_default();
        *report += &to_branch(no_check, Some((base, onto.as_str())))?;
        if git.tip_of(branch).is_some_and(|tip| git.is_ancestor(onto, &tip)) {
            *report += &format!("{branch} no longer fitted {base}, so that was merged into it.\n");
            return Ok(by_hooks);
        }
        // The base has all that is left of the work.
        self.set_tip(onto).map(|()| by_hooks)
    }

    fn is_checked_out(&self) -> bool {
        bailiwick_git::Head::of(self.call.workspace.root()).branch.as_ref() == Some(&self.record.branch)
    }

    /// Git refuses if the branch is checked out.
    fn set_tip(&self, commit: &str) -> Result<(), Refusal> {
        let moved = self.remotes.git.run(&["branch", "--force", "--no-track", "--", &self.record.branch, commit], b"");
        Ok(moved.map(drop).map_err(bailiwick_ledger::Error::from)?)
    }

    /// A new commit has just passed them. They run here if the branch has changed in another way.
    fn checks(&self, commit: &str, no_check: bool, warnings: &mut Vec<String>) -> Result<Vec<Option<bool>>, Refusal> {
        let Call { session, workspace, caller, .. } = *self.call;
        let tree = self.remotes.git.of_commit(commit, "%T").map_err(bailiwick_ledger::Error::from)?;
        let runner = Checks { session, caller, intent: Some(self.intent), view: ViewKind::Commit, tree: Some(&tree) };
        let mut results = Vec::new();
        for check in &self.intent.checks {
            let has_passed = check_runs::has_passed(workspace, check, &workspace.ledger().fingerprint_of_tree(&tree)?)?;
            let passed = has_passed.then_some(true).or_else(|| (!no_check).then(|| runner.run(check).success));
            if passed == Some(false) {
                let (check, branch) = (text::one_line(check, 300), &self.record.branch);
                warnings.push(format!("`{check}` fails on the branch {branch}, and the pull request says so.\n"));
            }
            results.push(passed);
        }
        Ok(results)
    }
}
