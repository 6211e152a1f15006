//! What a command has written in a view. Its build output stays there, and its changes to sources are dropped.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use super::pool::{Held, Stamp};
use super::{View, lending};
use crate::tables::{bytes, path};
use crate::{Result, parallel};

/// One folder of a view, less its output.
#[derive(Default)]
struct Listing {
    folder: PathBuf,
    has_changed: bool,
    folders: Vec<PathBuf>,
    written: Vec<PathBuf>,
    intact: Vec<OsString>,
}

impl View<'_> {
    /// Whether writes at or below `path`, from the top of the view, are of no interest.
    pub fn is_output(&self, path: &Path) -> bool {
        let state = &self.slot.state;
        let is_known = |place: &Path| state.outputs.contains(place) || state.held.get(place) == Some(&Held::Folder);
        path.starts_with(".git") || path.ancestors().any(is_known)
    }

    /// Ends its use, and gives the sources that were written. `written` are all the paths that were, from the top of the
    /// view. If nobody saw that, every file is looked at.
    pub fn leave(mut self, written: Option<BTreeSet<PathBuf>>) -> Result<Vec<PathBuf>> {
        let written = written.unwrap_or_else(|| self.find_written());
        let mut dropped = Vec::new();
        if !written.is_empty() {
            dropped = self.note_written(written)?;
            self.slot.save()?;
        }
        self.slot.mark_checked();
        Ok(dropped)
    }

    /// The files that have changed, come or gone since it was filled.
    pub(crate) fn find_written(&self) -> BTreeSet<PathBuf> {
        let (mut written, mut changed, mut lists) = (BTreeSet::new(), HashSet::new(), Vec::new());
        let mut folders = vec![PathBuf::new()];
        while !folders.is_empty() {
            for mut list in
                parallel::map(std::mem::take(&mut folders), |folder| Ok(self.list(folder))).unwrap_or_default()
            {
                changed.extend(list.has_changed.then(|| list.folder.clone()));
                folders.append(&mut list.folders);
                written.extend(list.written.drain(..));
                lists.push(list);
            }
        }
        if changed.is_empty() {
            return written;
        }
        let intact = lists.iter().flat_map(|list| list.intact.iter().map(|name| list.folder.join(name)));
        let intact: HashSet<Vec<u8>> = intact.map(|path| path.into_os_string().into_encoded_bytes()).collect();
        let (tracked, held) = (self.slot.tracked(), &self.slot.state.held);
        let expected = tracked.entries().map(|(name, _)| name).chain(held.keys().map(|name| bytes(name)));
        let expected: HashSet<&[u8]> = expected.collect();
        // A file that was moved with its folder keeps its stamp.
        let is_stray = |name: &&Vec<u8>| !expected.contains(&name[..]);
        written
            .extend(intact.iter().filter(is_stray).map(|name| path(name.clone())).filter(|path| !self.is_output(path)));
        let lacking = expected.iter().filter(|name| !intact.contains(**name)).map(|name| path(name.to_vec()));
        let unwatched: HashSet<PathBuf> = tracked.unwatched().into_iter().collect();
        written.extend(lacking.filter(|path| match held.get(path) {
            Some(held) => !matches!(held, Held::Absent | Held::Folder),
            None => !unwatched.contains(path) || self.checkout().join(path).symlink_metadata().is_ok(),
        }));
        // A folder that has gone may have taken the place of another, and brought files of the same names.
        if written.iter().any(|path| path.parent().is_some_and(|folder| !self.tree().join(folder).exists())) {
            let has_moved =
                |file: &PathBuf| file.ancestors().skip(1).any(|it| it.parent().is_some() && changed.contains(it));
            let doubted = intact.into_iter().map(path).filter(|file| has_moved(file) && !self.is_output(file));
            written.extend(doubted);
        }
        written
    }

    fn list(&self, folder: PathBuf) -> Listing {
        let (whole, is_new) =
            (self.tree().join(&folder), |stamp: Stamp| stamp.changed_ns() >= self.slot.state.filled_at);
        let mut list = Listing { has_changed: Stamp::of(&whole).is_none_or(is_new), folder, ..Listing::default() };
        for entry in fs::read_dir(&whole).into_iter().flatten().flatten() {
            let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
            if !is_folder && entry.metadata().is_ok_and(|about| !is_new(Stamp::from(&about))) {
                list.intact.push(entry.file_name());
            } else {
                let path = Some(list.folder.join(entry.file_name())).filter(|path| !self.is_output(path));
                if is_folder { &mut list.folders } else { &mut list.written }.extend(path);
            }
        }
        list
    }

    /// Sorts `written` into output, and sources that the next filling puts right. Gives those of the sources that differ.
    pub(super) fn note_written(&mut self, mut written: BTreeSet<PathBuf>) -> Result<Vec<PathBuf>> {
        let (tracked, tree) = (self.slot.tracked(), self.tree().to_owned());
        let is_source = |path: &Path| match self.slot.state.held.get(path) {
            Some(held) => !matches!(held, Held::Ignored(_) | Held::Link | Held::Absent),
            None => tracked.contains(path),
        };
        // A folder that was moved or removed whole stands for all that it held.
        if written
            .iter()
            .any(|path| tree.join(path).is_dir() || tracked.has_files_below(path) || self.holds_files_below(path))
        {
            written.extend(self.find_written());
        }
        let is_there = |path: &Path| tree.join(path).symlink_metadata().is_ok();
        let (sources, others): (Vec<_>, Vec<_>) = written.into_iter().partition(|path| is_source(path));
        let (others, gone): (Vec<_>, Vec<_>) = others.into_iter().partition(|path| is_there(path));
        let is_free = |place: &&Path| !tracked.has_files_below(place) && !self.holds_files_below(place);
        let places: BTreeSet<&Path> = others.iter().flat_map(|path| path.ancestors().take_while(is_free)).collect();
        let spelt = |place: &&Path| if tree.join(place).is_dir() { place.join("") } else { place.to_path_buf() };
        let mut outputs = BTreeSet::from_iter(self.ignored(&places.iter().map(spelt).collect::<Vec<_>>())?);
        outputs.extend(
            others.iter().filter_map(|path| lending::generated_folder(&tree, path)).filter(is_free).map(Path::to_owned),
        );

        let state = &mut self.slot.state;
        for output in outputs {
            if !output.ancestors().any(|above| state.outputs.contains(above)) {
                state.held.remove(&output);
                state.outputs.insert(output.components().collect());
            }
        }
        state.held.retain(|path, held| *held == Held::Absent || gone.binary_search(path).is_err());
        let is_folder = |path: &PathBuf| tree.join(path).symlink_metadata().is_ok_and(|about| about.is_dir());
        let strays: Vec<_> = others.into_iter().filter(|path| !self.is_output(path)).collect();
        let is_holder =
            |path: &PathBuf| is_folder(path) && (tracked.has_files_below(path) || self.holds_files_below(path));
        let mut dropped: Vec<_> = sources.into_iter().chain(strays).filter(|path| !is_holder(path)).collect();
        self.slot.state.held.extend(dropped.iter().map(|path| (path.clone(), Held::Unknown)));
        dropped.retain(|path| !is_folder(path) && self.differs_at(&self.checkout().join(path)));
        dropped.sort();
        Ok(dropped)
    }

    fn holds_files_below(&self, folder: &Path) -> bool {
        let later = self.slot.state.held.range(folder.to_owned()..).take_while(|(path, _)| path.starts_with(folder));
        folder.as_os_str().is_empty() || later.into_iter().any(|(path, held)| path != folder && *held != Held::Absent)
    }

    fn ignored(&self, paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
        Ok(if paths.is_empty() { Vec::new() } else { self.git.ignored(paths)? })
    }
}
