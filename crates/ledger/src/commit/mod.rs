//! Committing one intent's lines alone.
//!
//! The commit is put together in a scratch tree whose index holds only the files concerned. Its hooks run in a view, so
//! nothing that they do can reach the files that others are working on. The real repository changes in one step at the end.

mod arrival;
mod branches;
mod conversion;
mod draft;
mod hook_tree;
mod hooks;
mod index;
mod landing;
mod layer;
pub(crate) mod merge;
mod message;
mod on_head;
mod plan;
mod replay;
mod settings;
mod suggestions;
mod sync;
mod work;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use bailiwick_git::{self as git, Difference, Entries, Git, Head, Tree};
use bailiwick_ids::IntentId;
pub use branches::Branch;
use draft::Draft;
use hook_tree::HookTree;
use hooks::Hooks;
use index::{Intended, Move, Ready};
use landing::Landing;
pub(crate) use landing::{copy_with_time, recover_landing};
use layer::Layer;
pub use on_head::HeadDiff;
pub use plan::CommitPlan;
use plan::Prepared;
use settings::Settings;
pub use sync::{OnSyncConflict, SyncConflict, Synced};
pub(crate) use work::Work;

use crate::{Error, Ledger, Result, Selection, parallel};

/// What git keeps in its folder while an operation waits for the person.
pub(crate) const UNFINISHED: [(&str, &str); 5] = [
    ("MERGE_HEAD", "merge"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
];

#[derive(Clone, Copy)]
pub struct CommitOptions<'a> {
    /// Environment variables that git, its filters and its hooks do not get.
    pub hidden: &'a [&'a str],
    /// Commit exactly this, or nothing.
    pub approved: Option<&'a CommitPlan>,
    /// Checks have passed on the tree of `approved`, so its parent must be the same too.
    pub is_checked: bool,
    /// Further intents whose work goes along.
    pub with_intents: &'a [IntentId],
    /// Files and folders that go along whole, as the checkout has them.
    pub with_paths: &'a [PathBuf],
    /// Another branch than the one that is checked out.
    pub branch: Option<&'a Branch>,
    /// Take the place of the branch's last commit.
    pub amend: bool,
    /// With `branch`: make a merge of this commit into it. Its tree is this commit's with the work on top.
    pub merges: Option<&'a str>,
    /// Ignored paths that the hooks' view borrows besides the usual ones.
    pub lend: &'a [PathBuf],
    /// Gets the commit's tree if hooks have changed it. False drops the commit.
    pub accepts_hooked: &'a dyn Fn(&str) -> bool,
    /// Asked until the last moment at which the commit can be dropped.
    pub stop: &'a dyn Fn() -> bool,
}

impl Default for CommitOptions<'_> {
    fn default() -> Self {
        let (hidden, with_intents, with_paths, lend, stop) = (&[][..], &[][..], &[][..], &[][..], &|| false);
        Self {
            hidden,
            approved: None,
            is_checked: false,
            with_intents,
            with_paths,
            branch: None,
            amend: false,
            merges: None,
            lend,
            accepts_hooked: &|_| true,
            stop,
        }
    }
}

#[derive(Debug)]
pub struct Commit {
    pub id: String,
    /// As the hooks left it.
    pub subject: String,
    pub has_trailer: bool,
    /// The intent's files in it, from the top of the repository.
    pub files: Vec<PathBuf>,
    pub plan: CommitPlan,
    /// Files that a hook changed in the commit.
    pub changed_by_hooks: Vec<PathBuf>,
    /// Those of them that the working tree still has as they were.
    pub left_as_they_were: Vec<PathBuf>,
    /// Files that a hook changed and did not stage. Those changes were not kept.
    pub unstaged_by_hooks: Vec<PathBuf>,
    /// What the hooks printed.
    pub output: String,
    /// Why the hook that follows the commit did not end, or what it made is not in the repository.
    pub hook_error: Option<String>,
}

/// A commit that nothing points to yet.
struct Written<'a> {
    id: String,
    message: Vec<u8>,
    /// For git's reflog.
    reason: String,
    landing: Option<Landing<'a>>,
}

struct Committer<'a> {
    ledger: &'a Ledger,
    selection: &'a Selection,
    /// The selection's own, and then those that go along.
    intents: Vec<&'a IntentId>,
    options: CommitOptions<'a>,
    real: Git,
    git_dir: PathBuf,
    /// The commit's branch and parent.
    head: Head,
    /// For a merge, where the branch is now. `head` then has the commit that is merged in.
    tip_before_merge: Option<String>,
    /// That branch is not the one that is checked out.
    is_elsewhere: bool,
    prefix: &'a Path,
    scratch: &'a Path,
}

impl Ledger {
    /// Commits what the intent of `selection` has changed and HEAD lacks, with an `Intent:` trailer. `None` if there is
    /// nothing. After an error, HEAD and the index are as they were.
    pub fn commit(&self, selection: &Selection, message: &str, options: &CommitOptions) -> Result<Option<Commit>> {
        let commit = self.as_committer(selection, options, |committer| committer.run(message));
        commit.map_err(|error| match error {
            // A signal reaches git as well, which then fails in any odd way.
            _ if (options.stop)() => interrupted(),
            Error::Overtaken => error,
            _ => Error::NotCommitted(cause(error)),
        })
    }

    /// Only one at a time moves a branch.
    fn as_committer<T>(
        &self,
        selection: &Selection,
        options: &CommitOptions,
        work: impl FnOnce(&Committer) -> Result<T>,
    ) -> Result<T> {
        let _only_committer = self.store.lock("commit")?;
        recover_landing(&self.root);
        self.settle_sync()?;
        let folder = self.store.dir().join("commit");
        fs::read_dir(&folder).into_iter().flatten().flatten().for_each(|left| _ = fs::remove_dir_all(left.path()));
        let scratch = fs::create_dir_all(&folder).and_then(|()| tempfile::tempdir_in(&folder));
        work(&Committer::new(self, selection, options, scratch.map_err(Error::at(&folder))?.path())?)
    }
}

impl<'a> Committer<'a> {
    fn new(
        ledger: &'a Ledger,
        selection: &'a Selection,
        options: &CommitOptions<'a>,
        scratch: &'a Path,
    ) -> Result<Self> {
        let Some(git_dir) = git::git_dir(git::top(&ledger.root)) else {
            let why = "this folder is not in a git repository. Run `git init` to make it one.";
            return Err(Error::NotCommitted(why.into()));
        };
        check_at_rest(&git_dir)?;
        let (real, prefix) = (Git::new(git::top(&ledger.root)).hiding(options.hidden), git::prefix(&ledger.root));
        let intents = selection.intent.iter().chain(options.with_intents).collect();
        let checked_out = head_of(&real)?;
        let branch = options.branch.filter(|branch| Some(&branch.name) != checked_out.branch.as_ref());
        let mut head = branch.map_or(Ok(checked_out.clone()), |branch| branch.head(&real, checked_out))?;
        let tip_before_merge = branch.and(options.merges).and_then(|merged| head.commit.replace(merged.to_owned()));
        let (options, is_elsewhere) = (*options, branch.is_some());
        Ok(Self {
            ledger,
            selection,
            intents,
            options,
            real,
            git_dir,
            head,
            tip_before_merge,
            is_elsewhere,
            prefix,
            scratch,
        })
    }

    fn run(&self, message: &str) -> Result<Option<Commit>> {
        let (real, intents) = (&self.real, &self.intents);
        let (ledger, is_elsewhere) = (self.ledger, self.is_elsewhere);
        let surroundings = || {
            let settings = Settings::of(real)?;
            let view = Hooks::exist(real, &settings).then(|| Hooks::reserve_view(ledger, intents)).transpose()?;
            // The landing needs it.
            let _ = (!is_elsewhere).then(|| ledger.tracked());
            Ok::<_, Error>((message::with_trailers(real, message, intents, &settings)?, view, settings))
        };
        let (prepared, surroundings) = parallel::both(|| self.prepare(), surroundings);
        let (Some(mut prepared), (given, view, settings)) = (prepared?, surroundings?) else { return Ok(None) };
        let (records, CommitPlan { tree: planned, files, .. }) = (prepared.plan.records(), &prepared.plan);
        // This fails if what is staged would stop the commit, so it comes before the hooks, which can be slow.
        let next_index = || self.next_index(&prepared.intended(&records), &prepared.planned, planned.len());
        let next_index = (!is_elsewhere).then(next_index).transpose()?;
        let hooks = view.map(|view| Hooks::new(self, (planned, files), &settings, view)).transpose()?;
        let from = Head { commit: self.tip_before_merge.clone().or(self.head.commit.clone()), ..self.head.clone() };
        let (Written { id, message, reason, landing }, staged) =
            self.write(&mut prepared, &given, &from, hooks.as_ref(), &settings)?;
        let committed = prepared.with(&staged);
        let (subject, has_trailer) = (message::subject(&message), message::names_all(&message, intents));
        let intended = prepared.intended(&records);
        let way = Move { from: &from, to: &id, reason: &reason, intended: &intended, committed: &committed };
        let tree = hooks.as_ref().filter(|hooks| !hooks.has_last_hook()).map(|hooks| &hooks.tree);
        let planning_tree = self.scratch.join(plan::SCRATCH_TREE);
        let (moved, written) = parallel::both(
            || self.move_branch(way, Ready { index: next_index.filter(|_| staged.is_empty()), landing }),
            || {
                let written = tree.map(HookTree::find_written);
                let _ = fs::remove_dir_all(&planning_tree);
                written
            },
        );
        moved?;

        // The commit stands, so no failure from here on may say otherwise.
        let _ = self.note_branch();
        let Prepared { plan, parent, works, paths: mut files, .. } = prepared;
        files.retain(|path| committed.get(path) != parent.get(path));
        let left_as_they_were = self.bring_in("hooked", &staged, &works);
        let _ = self.ledger.note_reformatted(self.works_in(&works, &left_as_they_were), &id);
        let hook_error = hooks.as_ref().and_then(|hooks| self.follow_up(hooks, &id).err());
        let output = hooks.as_ref().map(Hooks::printed).unwrap_or_default();
        Ok(Some(Commit {
            id,
            subject,
            has_trailer,
            files,
            plan,
            changed_by_hooks: staged.into_keys().collect(),
            left_as_they_were,
            unstaged_by_hooks: hooks.map(|hooks| hooks.end(written)).unwrap_or_default(),
            output,
            hook_error: hook_error
                .map(|error| if (self.options.stop)() { "it was interrupted.".into() } else { cause(error) }),
        }))
    }

    /// Runs the hooks, and writes the commit that follows `from` as they leave it. Also gives what they have staged.
    fn write(
        &self,
        prepared: &mut Prepared,
        given: &[u8],
        from: &Head,
        hooks: Option<&Hooks>,
        settings: &Settings,
    ) -> Result<(Written<'_>, Difference)> {
        let (Self { real, git_dir, is_elsewhere, .. }, (draft, kind)) = (self, self.draft(settings)?);
        let write = |tree: &str, message: &[u8]| {
            let message = message::cleaned(real, message.to_vec(), settings)?;
            let (id, reason) = (draft.write(tree, &message)?, format!("{kind}: {:.200}", message::subject(&message)));
            let landing = (!is_elsewhere).then(|| Landing::new(real, git_dir, from, &id, &reason)).transpose()?;
            Ok::<_, Error>(Written { id, message, reason, landing })
        };
        let Some(hooks) = hooks else { return Ok((write(&prepared.plan.tree, given)?, Difference::new())) };
        let files = [&prepared.paths[..], &prepared.plan.records()].concat();
        // Most hooks change nothing, so the commit is written while they run.
        let (hooked, foreseen) = parallel::both(
            || hooks.before_commit(given, &files),
            || (!draft.is_signed).then(|| write(&prepared.plan.tree, given)),
        );
        let (message, staged) = hooked?;
        if prepared.with(&staged) == prepared.parent && !self.options.amend {
            return Err(Error::NotCommitted("git's hooks took all of its changes back.".into()));
        }
        let foreseen = foreseen.filter(|_| staged.is_empty() && message == given);
        let written = foreseen.unwrap_or_else(|| write(&self.hooked_tree(&prepared.plan.tree, &staged)?, &message));
        Ok((written?, staged))
    }

    /// `planned` with what hooks have `staged` on top.
    fn hooked_tree(&self, planned: &str, staged: &Difference) -> Result<String> {
        if staged.is_empty() {
            return Ok(planned.to_owned());
        }
        let changes = staged.iter().map(|(path, [_, new])| (path.clone(), new.clone())).collect();
        let tree = Some(self.tree_with(Some(planned), changes)?).filter(|tree| (self.options.accepts_hooked)(tree));
        tree.ok_or_else(|| Error::NotCommitted("what git's hooks made of it was not accepted.".into()))
    }

    /// Also gives what git's reflog calls such a commit.
    fn draft(&self, settings: &Settings) -> Result<(Draft, &'static str)> {
        let (parents, replaced, kind) = match self.head.commit.as_deref() {
            Some(last) if self.options.amend => {
                (self.real.text(&["rev-parse", &format!("{last}^@")])?, Some(last), "commit (amend)")
            }
            Some(merged) if let Some(tip) = &self.tip_before_merge => {
                (format!("{tip} {merged}"), None, "commit (merge)")
            }
            Some(last) => (last.to_owned(), None, "commit"),
            None => (String::new(), None, "commit (initial)"),
        };
        Ok((Draft::new(&self.real, parents, replaced, settings)?, kind))
    }

    fn tree_with(&self, tree: Option<&str>, changes: BTreeMap<PathBuf, Option<String>>) -> Result<String> {
        Ok(Tree::read(&self.real, tree, changes.keys())?.write(&self.real, &changes)?)
    }

    fn move_branch(&self, way: Move, ready: Ready) -> Result<()> {
        match self.is_elsewhere {
            true => self.land_elsewhere(way.from, way.to, way.reason),
            false => self.land(way, ready, || Ok(())),
        }
    }

    /// Runs the hook that follows the commit `id`, and takes over what it added to the repository.
    fn follow_up(&self, hooks: &Hooks, id: &str) -> Result<()> {
        let tip = hooks.after_commit(id)?;
        if tip != id {
            let (from, added) = (
                Head { commit: Some(id.to_owned()), ..self.head.clone() },
                self.real.difference(&["diff-tree", id, &tip])?,
            );
            let [old, new] = sides(&added);
            let intended = Intended { parent: &old, planned: &old, ..Intended::default() };
            let way = Move { from: &from, to: &tip, reason: "commit: by a hook", intended: &intended, committed: &new };
            self.move_branch(way, Ready::default()).map_err(|error| {
                Error::NotCommitted(format!("its commit {tip:.10} is on no branch: {}", cause(error)))
            })?;
            self.bring_in("followed", &added, &[]);
        }
        hooks.tree.hand_over(&self.head)
    }

    fn works_in<'w>(&self, works: &'w [Work], files: &[PathBuf]) -> impl Iterator<Item = &'w Work> {
        let files: BTreeSet<&PathBuf> = files.iter().collect();
        works.iter().filter(move |work| work.names().iter().any(|name| files.contains(&self.prefix.join(name))))
    }

    fn layer(&self, name: impl AsRef<Path>, entries: Entries) -> Result<Layer<'a>> {
        Layer::new(self.ledger, &self.real, &self.git_dir, &self.scratch.join(name), entries)
    }
}

/// Reading git's files is quicker, but cannot tell an empty repository from one that it does not understand.
fn head_of(git: &Git) -> Result<Head> {
    Ok(Some(Head::of(&git.dir)).filter(|head| head.commit.is_some()).map_or_else(|| Head::ask(git), Ok)?)
}

/// The entries before, and those after.
fn sides(difference: &Difference) -> [Entries; 2] {
    [0, 1].map(|side| difference.iter().filter_map(|(path, both)| Some((path.clone(), both[side].clone()?))).collect())
}

fn check_at_rest(git_dir: &Path) -> Result<()> {
    match UNFINISHED.iter().find(|(name, _)| git_dir.join(name).exists()) {
        Some((_, operation)) => {
            Err(Error::NotCommitted(format!("a {operation} is under way. Finish or abort it first.")))
        }
        None => Ok(()),
    }
}

fn cause(error: Error) -> String {
    match error {
        Error::NotCommitted(why) => why,
        other => other.to_string(),
    }
}

fn interrupted() -> Error {
    Error::NotCommitted("it was interrupted. HEAD and the index are as they were.".into())
}
