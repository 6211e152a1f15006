//! Moving the checkout to another commit with all uncommitted work in place.
//!
//! The new content of every file is worked out first. Then the files are replaced, and the index and HEAD follow under git's
//! locks. A note in the store lets the next start put the files back if HEAD never moved.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use bailiwick_git::{self as git, Difference, Git, path_list};
use bailiwick_ids::IntentId;
use bailiwick_store::Hash;
use serde::{Deserialize, Serialize};

use super::index::{Intended, Move, Ready};
use super::merge::{self, Conflict};
use super::settings::Settings;
use super::{CommitOptions, Committer, cause, landing, message, sides};
use crate::delta::line_hunks;
use crate::survey::Survey;
use crate::tables::{self, Kept};
use crate::text::split_lines;
use crate::write_ahead::{Plan, Step};
use crate::{Author, Error, Kind, Ledger, Result, Selection, State};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnSyncConflict {
    /// Change nothing.
    #[default]
    Stop,
    /// Write both sides between markers. A file that can hold none stays as it is.
    Markers,
    /// Take the upstream's side in place of an intent's, for its agent to build on. The person's lines still stop it.
    HandOver,
}

#[derive(Debug)]
pub struct SyncConflict {
    pub path: PathBuf,
    /// In the new file, from 1. `None` where the conflict is about the whole file.
    pub line: Option<usize>,
    pub intents: BTreeSet<IntentId>,
    /// Some of it is no intent's.
    pub is_persons: bool,
    pub ours: String,
    pub theirs: String,
}

#[derive(Debug, Default)]
pub struct Synced {
    /// Where HEAD is now. `None` if conflicts kept everything as it was.
    pub commit: Option<String>,
    pub files: usize,
    /// The local commits that were made again on top.
    pub replayed: usize,
    pub conflicts: Vec<SyncConflict>,
}

type Texts = BTreeMap<PathBuf, Option<Vec<u8>>>;
type Commits = BTreeMap<PathBuf, Vec<String>>;

/// A move that is under way.
#[derive(Serialize, Deserialize)]
struct Note {
    to: String,
    steps: Vec<Step>,
}

/// One file that the commits change.
struct Arrival {
    /// Where the checkout has it, and where it is to be.
    from: PathBuf,
    to: PathBuf,
    /// Its name in HEAD.
    committed: PathBuf,
    base: Option<State>,
    theirs: Option<State>,
}

impl Ledger {
    /// Takes the checked-out branch to the commit `upstream`, with its own commits on top.
    pub fn sync(&self, upstream: &str, on_conflict: OnSyncConflict, options: &CommitOptions) -> Result<Synced> {
        let synced = self.as_committer(&Selection::default(), options, |committer| {
            let synced = committer.sync(upstream, on_conflict);
            self.settle_sync().and(synced)
        });
        synced.map_err(|error| Error::NotSynced(cause(error)))
    }

    pub(crate) fn recover_sync(&self) -> Result<()> {
        let lock = self.sync_note().exists().then(|| self.store.try_lock("commit")).transpose()?.flatten();
        lock.iter().try_for_each(|_| self.settle_sync())
    }

    /// Puts the files back unless HEAD has followed them. A file that was saved since stays.
    pub(super) fn settle_sync(&self) -> Result<()> {
        let Ok(note) = fs::read(self.sync_note()) else { return Ok(()) };
        self.recover()?;
        landing::outwait(&self.root);
        if let Ok(Note { to, steps }) = serde_json::from_slice(&note)
            && !Git::new(&self.root).is_ancestor(&to, "HEAD")
        {
            steps.iter().rev().for_each(|step| drop(self.put_back(&step.path, step.new, step.old)));
        }
        fs::remove_file(self.sync_note()).map_err(Error::at(&self.sync_note()))
    }

    fn sync_note(&self) -> PathBuf {
        self.store.dir().join("sync.json")
    }
}

impl Committer<'_> {
    fn sync(&self, upstream: &str, on_conflict: OnSyncConflict) -> Result<Synced> {
        let Some(head) = self.head.commit.as_deref().filter(|_| self.prefix.as_os_str().is_empty()) else {
            return Err(Error::NotCommitted(
                "sync needs a commit, and the top of the repository as its workspace.".into(),
            ));
        };
        if self.real.is_ancestor(upstream, head) {
            return Ok(Synced { commit: Some(head.to_owned()), ..Synced::default() });
        }
        landing::check_version(&self.real)?;
        let (target, replayed) = self.replay(head, &[], upstream)?;
        let difference = self.real.difference(&["diff-tree", head, &target])?;
        let changed = Git::reader(&self.real.dir).status()?.changed;
        let sparse = self.outside_the_checkout(&difference, &changed)?;
        let (mut steps, mut ways, mut conflicts) = (BTreeMap::new(), Vec::new(), Vec::new());
        let ((merged, taken), mut displaced) = (self.merged_work(head, &target)?, Vec::new());
        // The upstream may have taken work in and reverted it, which leaves no difference.
        let (mut due, in_head) =
            (difference.clone(), git::Tree::read(&self.real, Some(head), merged.keys())?.entries(merged.keys()));
        for path in merged.keys() {
            due.entry(path.clone()).or_insert_with(|| [0, 1].map(|_| in_head.get(path).cloned()));
        }
        for mut file in self.arrivals(head, &target, &due, &sparse)? {
            let (ours, count) = (self.ledger.snapshot(&file.from)?, conflicts.len());
            // A file that no filter was run on, such as a pointer of Git LFS, is as untouched as one in its usual form.
            let as_stored = || Some(Hash::of(&self.real.blob(git::object(due.get(&file.from)?[0].as_ref()?)).ok()?));
            if ours != file.base && !changed.contains_key(&file.from) && ours.map(|ours| ours.hash) == as_stored() {
                file.base = ours;
            }
            file.base = self.common_version(&file, ours, merged.get(&file.committed))?;
            let mut commits = taken.get(&file.committed).into_iter().flatten();
            let hooked = commits.try_fold(ours, |ours, commit| self.with_hooks_changes(&file.from, ours, commit))?;
            let new = self.merge_file(&file, hooked, on_conflict, &mut conflicts)?;
            let has_conflict = conflicts.len() > count;
            displaced.extend(ours.filter(|_| has_conflict).map(|ours| (file.from.clone(), ours)));
            // Work that gives way counts as taken back first, or the upstream's lines would seem to build on it.
            let gives_way = has_conflict && on_conflict == OnSyncConflict::HandOver;
            let last = match gives_way {
                true => {
                    self.ledger.merge_states(file.base, ours, file.theirs, |it| Some(it.base))?.unwrap_or(file.base)
                }
                false => ours,
            };
            if gives_way || file.from != file.to {
                ways.push((file.from.clone(), last, file.to.clone(), new));
            }
            let mut set = |path: &PathBuf, new: Option<State>| {
                let step = Step { path: path.clone(), old: self.ledger.snapshot(path)?, new, in_place: false };
                Ok::<_, Error>(
                    steps.entry(path.clone()).and_modify(|it: &mut Step| it.new = it.new.or(new)).or_insert(step).old,
                )
            };
            if file.from != file.to {
                set(&file.from, None)?;
                if set(&file.to, new)?.is_some_and(|there| Some(there.hash) != new.map(|new| new.hash)) {
                    return Err(Error::NotCommitted(format!(
                        "{} is in the way of a renamed file. Move it first.",
                        file.to.display()
                    )));
                }
            } else if set(&file.from, new)? != ours {
                return Err(Error::Stale { path: file.from });
            }
        }
        let is_stopped = |conflict: &SyncConflict| match on_conflict {
            OnSyncConflict::Stop => true,
            OnSyncConflict::Markers => false,
            OnSyncConflict::HandOver => conflict.is_persons,
        };
        if conflicts.iter().any(is_stopped) {
            return Ok(Synced { conflicts, ..Synced::default() });
        }
        let mut steps: Vec<Step> = steps.into_values().filter(|step| step.old != step.new).collect();
        steps.sort_by_key(|step| step.new.is_some());
        let displaced: Vec<_> = displaced.iter().map(|(path, state)| (path.as_path(), *state)).collect();
        self.ledger.kept_files().add(&"sync".into(), None, Kept::BACKUP, &displaced)?;
        let (survey, mut records) = (Survey::new(self.ledger), Vec::new());
        for (from, last, to, new) in
            ways.iter().filter(|(from, ..)| self.ledger.changes().newest_at(from).is_ok_and(|it| it.is_some()))
        {
            let (mut record, head) =
                (survey.catch_up(from, *last, None)?, git::Head { commit: Some(target.clone()), ..self.head.clone() });
            if conflicts.iter().any(|it| it.path == *to) && on_conflict == OnSyncConflict::HandOver {
                self.ledger.tell_as_withdrawal(&mut record)?;
            }
            if from != to {
                record.changes.push(self.ledger.describe(Kind::Outside, (from, *last), 0, (to, *new), &head)?);
            }
            records.push(record);
        }
        let [old, new] = sides(&difference);
        let intended = Intended { parent: &old, planned: &old, sparse: &sparse, ..Intended::default() };
        self.land(
            Move { from: &self.head, to: &target, reason: "sync", intended: &intended, committed: &new },
            Ready::default(),
            || {
                let note = serde_json::to_vec(&Note { to: target.clone(), steps: steps.clone() }).unwrap_or_default();
                crate::replace_file(&self.ledger.sync_note(), None, Some(&note), None)?;
                self.ledger.replace_all(Plan::new(steps.clone(), Vec::new()), &Author::program("sync"))
            },
        )?;
        // Without these, the ledger finds a renamed file by its content.
        let _ =
            self.ledger.store.write(|db| records.iter().try_for_each(|record| record.insert(db, &self.ledger.root)));
        Ok(Synced { commit: Some(target), files: difference.len(), replayed, conflicts })
    }

    /// The changed files that a sparse checkout leaves out.
    fn outside_the_checkout(
        &self,
        difference: &Difference,
        changed: &BTreeMap<PathBuf, Option<String>>,
    ) -> Result<Vec<PathBuf>> {
        if Settings::of(&self.real)?.value("core.sparsecheckout") != Some("true") {
            return Ok(Vec::new());
        }
        let is_absent =
            |path: &PathBuf| self.real.dir.join(path).symlink_metadata().is_err() && !changed.contains_key(path);
        let absent: Vec<_> = difference.iter().filter(|(path, [_, new])| new.is_some() && is_absent(path)).collect();
        // Git before 2.41 cannot tell of new files, which are then checked out.
        let inside = self.real.run(&["sparse-checkout", "check-rules", "-z"], &path_list(absent.iter().map(|it| it.0)));
        let is_outside = |path: &Path| {
            inside.as_ref().is_ok_and(|it| it.split(|&byte| byte == 0).all(|name| name != tables::bytes(path)))
        };
        Ok(absent
            .into_iter()
            .filter(|(path, [old, _])| old.is_some() || is_outside(path))
            .map(|it| it.0.clone())
            .collect())
    }

    fn arrivals(&self, head: &str, target: &str, difference: &Difference, sparse: &[PathBuf]) -> Result<Vec<Arrival>> {
        let mut difference = difference.clone();
        sparse.iter().for_each(|path| drop(difference.remove(path)));
        let paths: Vec<PathBuf> = difference.keys().cloned().collect();
        let [old, new] = sides(&difference);
        let (old, new) =
            (self.working_states("old-files", old, &paths)?, self.working_states("new-files", new, &paths)?);
        let arrival = |((path, base), theirs): ((PathBuf, _), _)| {
            (path.clone(), Arrival { from: path.clone(), to: path.clone(), committed: path, base, theirs })
        };
        let mut files: BTreeMap<_, _> = paths.into_iter().zip(old).zip(new).map(arrival).collect();
        let renamed =
            self.real.paths(&["diff-tree", "-r", "-z", "-M", "--diff-filter=R", "--name-status", head, target])?;
        for [_, from, to] in renamed.as_chunks().0 {
            if files.contains_key(from)
                && self.real.dir.join(from).exists()
                && let Some(new) = files.remove(to)
            {
                files.entry(from.clone()).and_modify(|file| (file.to, file.theirs) = (new.to, new.theirs));
            }
        }
        for file in files.values_mut().filter(|file| file.base.and(file.theirs).is_some()) {
            if self.real.dir.join(&file.from).symlink_metadata().is_err()
                && let Some(moved) =
                    self.ledger.changes().newest_moved_from(&file.from)?.filter(|row| row.change.new.is_some())
            {
                (file.from, file.to) = (moved.change.path.clone(), moved.change.path);
            }
        }
        Ok(files.into_values().collect())
    }

    /// For each file, how HEAD would have it with the commits of intents' branches that `target` has taken in. The checkout
    /// grew from that, and so does the upstream, whatever either has made of those lines since.
    /// `None` stands for a deleted file. Also gives those commits, for each file.
    fn merged_work(&self, head: &str, target: &str) -> Result<(Texts, Commits)> {
        let mut taken = Commits::new();
        let (git, mut merged) = (&self.real, Texts::new());
        let messages = git.text(&["log", "--format=%B", &format!("{head}..{target}")])?;
        let text = |entry: &Option<String>| entry.as_ref().map_or(Ok(Vec::new()), |entry| git.blob(git::object(entry)));
        let distance = |one: &[u8], other: &[u8]| {
            line_hunks(&split_lines(one), &split_lines(other))
                .iter()
                .map(|hunk| hunk.added + hunk.removed)
                .sum::<usize>()
        };
        for (intent, branch) in self.ledger.branches()? {
            let Some((fork, tip)) = git.tip_of(&branch).and_then(|tip| Some((git.merge_base(&tip, head)?, tip))) else {
                continue;
            };
            let is_named = message::names_all(messages.as_bytes(), &[&intent]);
            // A reviewer may have added commits to the pushed branch.
            let pushed = git.text(&[
                "for-each-ref",
                "--format=%(objectname)",
                "--contains",
                &tip,
                &format!("refs/remotes/*/{branch}"),
            ])?;
            let has = |into: &str| {
                [&*tip].into_iter().chain(pushed.lines()).any(|it| self.ledger.is_merged(it, into).unwrap_or(false))
            };
            let is_whole = has(target);
            if fork == tip || is_whole && has(head) {
                continue;
            }
            let commits =
                git.text(&["rev-list", "--reverse", "--first-parent", "--parents", &format!("{fork}..{tip}")])?;
            // A merge into the branch brings the upstream's work, which the checkout did not grow from.
            for (commit, _) in
                commits.lines().map_while(|line| line.split_once(' ').filter(|(_, parents)| !parents.contains(' ')))
            {
                let changes = git.difference(&["diff-tree", &fork, commit])?;
                let entries =
                    |commit| git::Tree::read(git, Some(commit), changes.keys()).map(|it| it.entries(changes.keys()));
                let (in_head, in_target) = (entries(head)?, entries(target)?);
                for (path, [old, new]) in changes.clone() {
                    let [base, theirs] = &[&in_head, &in_target].map(|entries| entries.get(&path).cloned());
                    if is_whole && new.is_none() {
                        merged.insert(path, None);
                        continue;
                    } else if !is_whole && (base == theirs || theirs.is_none() || new.is_none()) {
                        continue;
                    }
                    let (Ok(old), Ok(new), Ok(base), Ok(theirs)) = (text(&old), text(&new), text(base), text(theirs))
                    else {
                        continue;
                    };
                    let so_far = merged.get(&path).and_then(Option::as_ref).unwrap_or(&base);
                    let Some(candidate) = merge::texts(&old, so_far, &new).or_else(|| merge::texts(&old, &base, &new))
                    else {
                        continue;
                    };
                    // Without its name in a message, only the whole of it counts as merged.
                    let is_taken = match is_named {
                        _ if is_whole => true,
                        true => distance(&candidate, &theirs) <= distance(so_far, &theirs),
                        false => merge::texts(so_far, &theirs, &candidate).as_ref() == Some(&theirs),
                    };
                    if is_taken {
                        taken.entry(path.clone()).or_default().push(commit.to_owned());
                        merged.insert(path, Some(candidate));
                    }
                }
            }
        }
        Ok((merged, taken))
    }

    /// The version that both sides grew from. `merged` is a nearer one than HEAD's, in git's form.
    fn common_version(
        &self,
        file: &Arrival,
        ours: Option<State>,
        merged: Option<&Option<Vec<u8>>>,
    ) -> Result<Option<State>> {
        let (ledger, mut base) = (self.ledger, file.base);
        let is_untouched = ours.map(|ours| ours.hash) == base.map(|base| base.hash);
        if merged == Some(&None) && ours.is_none() {
            base = None;
        } else if let Some((text, theirs)) =
            merged.and_then(Option::as_ref).zip(file.theirs.or(ours)).filter(|_| !is_untouched)
        {
            // Filters turn it into the form that the checkout has.
            let object = merge::store(&self.real, "100644", text)?;
            let path = [OsString::from("--path="), file.to.clone().into()].join("".as_ref());
            let text = self.real.run_on(&["cat-file", "--filters"], &[&path, git::object(&object).as_ref()], b"")?;
            base = Some(State {
                hash: ledger.store.blobs().put(&text)?,
                size: text.len() as u64,
                ..base.unwrap_or(theirs)
            });
        }
        Ok(base)
    }

    /// What the file is to hold.
    fn merge_file(
        &self,
        file: &Arrival,
        ours: Option<State>,
        on_conflict: OnSyncConflict,
        conflicts: &mut Vec<SyncConflict>,
    ) -> Result<Option<State>> {
        let (ledger, base) = (self.ledger, file.base);
        let blame = std::cell::LazyCell::new(|| ledger.blame(&file.from).ok());
        let is_union = std::cell::LazyCell::new(|| merge::is_union(&self.real, &file.from).unwrap_or(false));
        let state = ours;
        let describe = |lines: &[usize], line: Option<usize>, [ours, theirs]: [&[u8]; 2]| {
            let owner = |&line: &usize| blame.as_ref().and_then(|it| it.change_of(it.lines.get(line)?)?.intent.clone());
            let mut owners: Vec<Option<IntentId>> = lines.iter().map(owner).collect();
            if owners.is_empty() {
                let last = ledger.changes().newest_at(&file.from).ok().flatten();
                owners.push(last.filter(|row| row.change.new == state).and_then(|row| row.change.intent().cloned()));
            }
            let [ours, theirs] = [ours, theirs].map(|text| String::from_utf8_lossy(text).into_owned());
            let (is_persons, intents) = (owners.contains(&None), owners.into_iter().flatten().collect());
            SyncConflict { path: file.to.clone(), line, intents, is_persons, ours, theirs }
        };
        let settle = |conflict: Conflict| {
            if *is_union {
                return Some(conflict.united());
            }
            conflicts.push(describe(&conflict.our_lines, Some(conflict.line + 1), [&conflict.ours, &conflict.theirs]));
            let mut text = Vec::new();
            let marked: [&[u8]; 5] =
                [b"<<<<<<< checkout\n", &conflict.ours, b"=======\n", &conflict.theirs, b">>>>>>> upstream\n"];
            marked.into_iter().for_each(|part| merge::append(&mut text, part));
            Some(if on_conflict == OnSyncConflict::Markers { text } else { conflict.theirs })
        };
        if let Some(new) = ledger.merge_states(base, ours, file.theirs, settle)? {
            return Ok(new);
        }
        let [old, now] = [base, ours].map(|state| ledger.text_of(state).unwrap_or_default());
        let hunks = line_hunks(&split_lines(&old), &split_lines(&now));
        let lines: Vec<_> = crate::delta::placed(&hunks).flat_map(|(hunk, start)| start..start + hunk.added).collect();
        let now = split_lines(&now);
        let added: Vec<u8> = lines.iter().flat_map(|&line| now[line].to_vec()).collect();
        conflicts.push(describe(&lines, None, [&added, b""]));
        Ok(if on_conflict == OnSyncConflict::Markers { ours } else { file.theirs })
    }
}
