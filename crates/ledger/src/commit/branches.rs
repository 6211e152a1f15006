//! Committing to a branch that is not checked out, and the `intent_branches` table, which says whose each one is.

use bailiwick_git::{Git, Head};
use bailiwick_ids::IntentId;

use super::hooks::{self, Hooks};
use super::settings::Settings;
use super::{CommitOptions, Committer, cause, interrupted};
use crate::tables::query;
use crate::{Error, Ledger, Result, Selection};

#[derive(Clone, Debug)]
pub struct Branch {
    pub name: String,
    /// The commit that it begins at if it does not exist yet; by default HEAD.
    pub start: Option<String>,
}

impl Branch {
    /// The parent of the next commit to it.
    pub(super) fn head(&self, git: &Git, checked_out: Head) -> Result<Head> {
        let name = &self.name;
        if name.starts_with('-')
            || name == "HEAD"
            || git.run(&["check-ref-format", &format!("refs/heads/{name}")], b"").is_err()
        {
            return Err(Error::NotCommitted(format!(
                "git takes no branch called {name:?}. Choose a name such as fix/login."
            )));
        }
        let found = git.text(&[
            "for-each-ref",
            "--format=%(refname) %(objectname) %(worktreepath)",
            &format!("refs/heads/{name}"),
        ])?;
        let tip = found.strip_prefix(&format!("refs/heads/{name} ")).and_then(|rest| rest.split_once(' '));
        if let Some((_, worktree)) = tip.filter(|(_, worktree)| !worktree.is_empty()) {
            return Err(Error::NotCommitted(format!("{name} is checked out in {worktree}. Choose another branch.")));
        }
        let commit = tip.map(|(tip, _)| tip.to_owned()).or_else(|| self.start.clone()).or(checked_out.commit);
        Ok(Head { branch: Some(name.clone()), commit })
    }
}

impl Committer<'_> {
    /// Git moves the branch only if it is still where it was, or still absent.
    pub(super) fn land_elsewhere(&self, from: &Head, to: &str, reason: &str) -> Result<()> {
        if (self.options.stop)() {
            return Err(interrupted());
        }
        let name = from.branch.as_deref().unwrap_or_default();
        let old = self.real.tip_of(name).and(from.commit.clone()).unwrap_or_default();
        let moved = self.real.run(&["update-ref", "-m", reason, &format!("refs/heads/{name}"), to, &old], b"");
        moved.map(drop).map_err(|error| Error::NotCommitted(format!("git would not move {name}.\n{}", error.output)))
    }

    pub(super) fn note_branch(&self) -> Result<()> {
        let Some(branch) = self.head.branch.as_ref().filter(|_| self.is_elsewhere) else { return Ok(()) };
        let sql = "INSERT OR REPLACE INTO intent_branches VALUES (?, ?)";
        Ok(self
            .ledger
            .store
            .write(|db| self.intents.iter().try_for_each(|intent| db.execute(sql, (intent, branch)).map(drop)))?)
    }
}

impl Ledger {
    /// Each intent with the branch that it was last committed to, if that was not checked out. Git may no longer have it.
    pub fn branches(&self) -> Result<Vec<(IntentId, String)>> {
        query(&self.store, "SELECT intent, branch FROM intent_branches", [], |row| row.try_into())
    }

    pub fn branch_of(&self, intent: &IntentId) -> Result<Option<String>> {
        Ok(self.branches()?.into_iter().find(|(known, _)| known == intent).map(|(_, branch)| branch))
    }

    /// Puts the commits of `branch` on top of its `start`, less those behind `others` and those that add nothing there.
    pub fn restack(&self, branch: &Branch, others: &[String], hidden: &[&str]) -> Result<()> {
        let git = Git::new(&self.root);
        let lies_there = branch
            .start
            .as_ref()
            .zip(git.tip_of(&branch.name))
            .is_some_and(|(start, tip)| git.is_ancestor(start, &tip));
        if lies_there { Ok(()) } else { self.transplant(branch, others, hidden) }
    }

    /// As [`Ledger::restack`], also where it lies on its `start` already.
    pub fn transplant(&self, branch: &Branch, others: &[String], hidden: &[&str]) -> Result<()> {
        let options = CommitOptions { hidden, branch: Some(branch), ..CommitOptions::default() };
        let moved = self.as_committer(&Selection::default(), &options, |committer| {
            let Some((tip, start)) = committer.head.commit.as_ref().zip(branch.start.as_ref()) else { return Ok(()) };
            if !committer.is_elsewhere {
                return Ok(());
            }
            committer.land_elsewhere(&committer.head, &committer.replay(tip, others, start)?.0, "restack")
        });
        moved.map_err(|error| Error::NotCommitted(cause(error)))
    }

    /// Runs git's `pre-push` hook on the tree of the branch, in a view. The hook gets `arguments` and `input`.
    pub fn before_push(
        &self,
        intent: &IntentId,
        options: &CommitOptions,
        arguments: &[&str],
        input: &str,
    ) -> Result<()> {
        self.as_committer(&Selection::intent(intent), options, |committer| {
            let (real, settings) = (&committer.real, Settings::of(&committer.real)?);
            let Some(tip) = committer.head.commit.as_ref().filter(|_| hooks::exists(real, &settings, "pre-push"))
            else {
                return Ok(());
            };
            Hooks::new(committer, (&real.of_commit(tip, "%T")?, &[]), &settings, Hooks::reserve_view(self, &[intent])?)?
                .before_push(arguments, input)
        })
    }

    /// Whether what `tip` adds to the commit `into` conflicts with what that has gained since.
    pub fn conflicts(&self, tip: &str, into: &str) -> Result<bool> {
        let git = Git::new(bailiwick_git::top(&self.root));
        let Some(fork) = git.merge_base(tip, into) else { return Ok(false) };
        Ok(super::replay::changes_onto(&git, &fork, tip, into)?.is_err())
    }

    /// Whether the commit `into` has taken in all that `tip` adds to it, be it squashed or picked, and whatever has become
    /// of those lines since.
    pub fn is_merged(&self, tip: &str, into: &str) -> Result<bool> {
        const MOST_TRIES: usize = 10;
        let git = Git::new(bailiwick_git::top(&self.root));
        let Some(fork) = git.merge_base(tip, into) else { return Ok(false) };
        let holds = |commit: &str| {
            Ok::<_, Error>(super::replay::changes_onto(&git, &fork, tip, commit)?.is_ok_and(|it| it.is_empty()))
        };
        if fork == tip || holds(into)? {
            return Ok(true);
        }
        let mut untouched = git.difference(&["diff-tree", &fork, tip])?;
        let files: Vec<_> = untouched.keys().take(100).map(|path| path.clone().into_os_string()).collect();
        let (range, files) = (format!("{fork}..{into}"), files.iter().map(AsRef::as_ref).collect::<Vec<_>>());
        let listed =
            git.run_on(&["--literal-pathspecs", "rev-list", "--reverse", "--first-parent", &range, "--"], &files, b"")?;
        // Only a commit by which each of its files has been changed can be the one.
        let mut tries = 0..MOST_TRIES;
        for commit in String::from_utf8_lossy(&listed).lines().take(10 * MOST_TRIES) {
            let changed = git.difference(&["diff-tree", &fork, commit])?;
            untouched.retain(|path, _| !changed.contains_key(path));
            if untouched.is_empty() && tries.next().is_some() && holds(commit)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
