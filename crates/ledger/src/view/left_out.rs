//! What a commit's tree lacks of the checkout, and how that bears on the files that git ignores.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use bailiwick_git::{self as git, Git, Status};

use super::lending;
use super::pool::{Held, Stamp};
use super::without::{SEARCHED_BYTES, Without};
use crate::{Ledger, Result};

/// Each costs a start of git, or a search of every ignored file.
const MOST_FILES: usize = 20;
const MOST_LINES: usize = 50;

impl Ledger {
    /// What a tree has in place of the checkout's files. `from_index` leads from that tree to the index.
    pub(super) fn tree_in_place_of(
        &self,
        status: &Status,
        from_index: &git::Difference,
        lend: &[PathBuf],
    ) -> Result<BTreeMap<PathBuf, Held>> {
        let entries = status.changed.iter().chain(from_index.iter().map(|(path, [in_tree, _])| (path, in_tree)));
        let files = entries.filter(|(_, entry)| entry.as_deref().is_none_or(|it| git::mode(it) != git::SUBMODULE));
        let files = files.map(|(path, entry)| (path.clone(), entry.clone().map_or(Held::Absent, Held::Object)));
        let unshipped = self.ignored_sources(&status.ignored)?.into_iter();
        let unshipped = unshipped.filter(|path| !lend.iter().any(|lent| path.starts_with(lent)));
        Ok(files.chain(unshipped.map(|path| (path, Held::Absent))).collect())
    }

    pub(super) fn left_out_by(&self, git: &Git, tree: &BTreeMap<PathBuf, Held>, status: &Status) -> Result<Without> {
        let mut without = Without::default();
        (without.since, without.undated) =
            (self.first_change_among(tree.keys())?, self.persons_lines(git, tree, status));
        Ok(without)
    }

    /// When the first uncommitted change to any of `paths` was made, as far as can be told.
    fn first_change_among<'p>(&self, paths: impl Iterator<Item = &'p PathBuf>) -> Result<Option<i64>> {
        let (top, head, mut times) = (git::top(&self.root), git::Head::of(&self.root), Vec::new());
        for path in paths.filter(|path| !self.is_record(path)) {
            times.extend(Stamp::of(&top.join(path)).map(Stamp::changed_ms));
            if let Ok(path) = path.strip_prefix(git::prefix(&self.root)) {
                times.extend(self.changes().first_edit_on(path, head.commit.as_deref())?);
            }
        }
        Ok(times.into_iter().min())
    }

    /// The lines that the checkout has and `tree` lacks, in files that were last saved by the person.
    fn persons_lines(&self, git: &Git, tree: &BTreeMap<PathBuf, Held>, status: &Status) -> Vec<Vec<u8>> {
        let is_persons = |path: &Path| {
            let newest =
                path.strip_prefix(git::prefix(&self.root)).ok().and_then(|it| self.changes().newest_at(it).ok()?);
            let changed = Stamp::of(&git.dir.join(path)).map_or(0, Stamp::changed_ms);
            !self.is_record(path)
                && newest.is_none_or(|row| row.change.author.is_none() || row.change.at + 1000 < changed)
        };
        let lines = |(path, held): (&PathBuf, &Held)| {
            let (Held::Object(entry), file) = (held, git.dir.join(path)) else { return None };
            let is_due = is_persons(path) && file.metadata().is_ok_and(|about| about.len() <= SEARCHED_BYTES);
            let (now, kept) = (is_due.then(|| fs::read(file).ok())??, git.blob(git::object(entry)).ok()?);
            let kept = lines_of(&kept);
            let is_telling = |line: &&[u8]| line.iter().filter(|byte| byte.is_ascii_alphanumeric()).count() >= 3;
            Some(lines_of(&now).difference(&kept).copied().filter(is_telling).map(<[u8]>::to_vec).collect::<Vec<_>>())
        };
        let files = tree.iter().filter(|_| !status.ignored.is_empty()).filter_map(lines);
        files.take(MOST_FILES).flatten().take(MOST_LINES).collect()
    }

    /// The files at or below `ignored` that an intent wrote by name. They are sources, which a clean clone would lack.
    pub(crate) fn ignored_sources<'p>(&self, ignored: impl IntoIterator<Item = &'p PathBuf>) -> Result<Vec<PathBuf>> {
        let (prefix, mut sources) = (git::prefix(&self.root), Vec::new());
        for place in ignored.into_iter().filter_map(|place| place.strip_prefix(prefix).ok()) {
            for change in self.changes().newest_below(place)?.into_iter().filter(|it| it.new.is_some()) {
                let Some(author) = change.author.filter(|author| author.intent.is_some()) else { continue };
                let is_named = ["write_to_file", "edit_file", "apply_patch"].contains(&author.command.as_str())
                    || author.named_paths(&self.root).contains(&self.root.join(&change.path));
                let is_source = is_named && !lending::is_settings(&change.path);
                sources.extend(is_source.then(|| prefix.join(change.path)));
            }
        }
        Ok(sources)
    }
}

pub(super) fn lines_of(text: &[u8]) -> HashSet<&[u8]> {
    text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).collect()
}
