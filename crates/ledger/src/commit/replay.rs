//! Making commits again on top of another, as a rebase does, without a working tree.

use std::collections::BTreeMap;
use std::path::PathBuf;

use bailiwick_git::{Git, Tree};

use super::draft::Draft;
use super::settings::Settings;
use super::{Committer, merge};
use crate::{Error, Result};

type Changes = BTreeMap<PathBuf, Option<String>>;

impl Committer<'_> {
    /// Puts the commits behind `tip` on top of `onto`, less those behind it or behind `others`. Gives the last of them, and
    /// how many still changed something.
    pub(super) fn replay(&self, tip: &str, others: &[String], onto: &str) -> Result<(String, usize)> {
        let list = ["rev-list", "--reverse", "--topo-order", "--parents", tip, "--not", onto];
        let listed = self.real.text(&[&list[..], &others.iter().map(String::as_str).collect::<Vec<_>>()].concat())?;
        let commits: Vec<Vec<&str>> = listed.lines().map(|line| line.split(' ').collect()).collect();
        // Of commits that were squashed, the first may conflict with what the last made of it.
        if let Some(fork) = commits.first().and_then(|first| first.get(1))
            && changes_onto(&self.real, fork, tip, onto)?.is_ok_and(|changes| changes.is_empty())
        {
            return Ok((onto.to_owned(), 0));
        }
        let (settings, mut last, mut count) = (Settings::of(&self.real)?, onto.to_owned(), 0);
        for commit in &commits {
            let stuck = |why: String| {
                let subject = self.real.of_commit(commit[0], "%h (%s)").unwrap_or_default();
                Error::NotCommitted(format!("the commit {subject} {why}. Rebase or merge it with git first."))
            };
            let [commit, parent] = commit[..] else { return Err(stuck("is a merge, or has no parent".into())) };
            let changes = changes_onto(&self.real, parent, commit, &last)?;
            let changes = changes
                .map_err(|path| stuck(format!("conflicts in {} with what it would be put on", path.display())))?;
            if !changes.is_empty() {
                let (tree, message) = (self.tree_with(Some(&last), changes)?, self.real.of_commit(commit, "%B")?);
                let draft = Draft::new(&self.real, last, Some(commit), &settings)?;
                (last, count) = (draft.write(&tree, message.as_bytes())?, count + 1);
            }
        }
        Ok((last, count))
    }
}

/// What it takes to make in `onto` the changes from `from` to `to`, or else the first file with a conflict.
pub(super) fn changes_onto(
    git: &Git,
    from: &str,
    to: &str,
    onto: &str,
) -> Result<std::result::Result<Changes, PathBuf>> {
    let difference = git.difference(&["diff-tree", from, to])?;
    let (present, mut changes) =
        (Tree::read(git, Some(onto), difference.keys())?.entries(difference.keys()), Changes::new());
    for (path, [old, new]) in difference {
        let ours = present.get(&path);
        let merged = match merge::entries(git, old.as_ref(), ours, new.as_ref())? {
            Some(merged) => merged,
            None => match merge::united(git, &path, [old.as_ref(), ours, new.as_ref()])? {
                None => return Ok(Err(path)),
                united => united,
            },
        };
        if merged.as_ref() != ours {
            changes.insert(path, merged);
        }
    }
    Ok(Ok(changes))
}
