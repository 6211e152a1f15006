//! Between git's form of a file and the working tree's: line ends, filters, `ident` and encodings.
//!
//! Conversions run in the real checkout, as they do for `git add`: its attributes count, and a filter finds its script.

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use bailiwick_git::{self as git, path_list};

use super::layer::Layer;
use super::work::Work;
use crate::delta::{hunks, placed};
use crate::line_ends::LineEnd;
use crate::patch::git_mode;
use crate::text::{Content, split_lines};
use crate::trace::ATTRIBUTES;
use crate::weave::Version;
use crate::{Error, FileDiff, Result, State, disk, parallel};

/// So many of a file's newest versions, and its first, show what a filter does to its lines.
const VERSIONS_TRIED: usize = 12;

impl Layer<'_> {
    pub(super) fn check_out(&self) -> Result<()> {
        if !self.entries.is_empty() {
            self.real.run_on(
                &["checkout-index", "--force", "--all"],
                &[&option("--prefix=", &self.git.dir.join(""))],
                b"",
            )?;
        }
        Ok(())
    }

    /// Puts `paths` into the index as the scratch tree has them.
    pub(super) fn stage(&self, paths: &[PathBuf]) -> Result<()> {
        let (filtered, mut entries, mut plain) = (self.filtered(paths)?, Vec::new(), Vec::new());
        for path in paths {
            let state = if filtered.contains(path) { disk::look(&self.git.dir, path, None)? } else { None };
            match state.filter(|state| !state.is_link()) {
                Some(state) => entries.push((path, state)),
                None => plain.push(path),
            }
        }
        let add = |paths: &[&PathBuf]| {
            let add = ["update-index", "--add", "--remove", "--replace", "-z", "--stdin"];
            if paths.is_empty() { Ok(()) } else { self.git.run(&add, &path_list(paths.iter().copied())).map(drop) }
        };
        let (attributes, plain): (Vec<_>, Vec<_>) = plain.into_iter().partition(|path| path.ends_with(ATTRIBUTES));
        add(&attributes)?;
        // The rest need no program of their own, so one git does them all, given the checkout's attributes.
        let folders: BTreeSet<&Path> = plain.iter().flat_map(|path| path.ancestors().skip(1)).collect();
        let mut lent: Vec<PathBuf> = folders.into_iter().map(|folder| folder.join(ATTRIBUTES)).collect();
        lent.retain(|file| {
            let _ = fs::remove_file(self.git.dir.join(file));
            fs::read(self.real.dir.join(file)).and_then(|rules| fs::write(self.git.dir.join(file), rules)).is_ok()
        });
        add(&plain)?;
        lent.iter().for_each(|file| drop(fs::remove_file(self.git.dir.join(file))));

        let entries = parallel::map(entries, |(path, state)| {
            let content = fs::read(self.git.dir.join(path)).map_err(Error::at(path))?;
            Ok((path, Some(format!("{} {} 0", git_mode(&state), self.clean(path, &content)?))))
        })?;
        if entries.is_empty() { Ok(()) } else { Ok(self.git.set_entries(entries.into_iter(), 0)?) }
    }

    /// A checkout need not give back the bytes that were committed. This turns each base into the form that the file
    /// has in the working tree, wherever git takes the two for the same.
    pub(super) fn restore_working_forms(&self, works: &[&Work], bases: &mut [Version]) -> Result<()> {
        let is_unknown = |(work, base): &(&&Work, &mut Version)| {
            let is_known = |state: State| versions(work).any(|known| known.hash == state.hash);
            base.state.is_some_and(|state| !state.is_link() && !is_known(state))
        };
        let unknown: Vec<_> = works.iter().zip(bases).filter(is_unknown).collect();
        let filtered =
            self.filtered(&unknown.iter().map(|(_, base)| self.prefix.join(&base.path)).collect::<Vec<_>>())?;
        let restore = |(work, base): (&&Work, &mut Version)| {
            let path = self.prefix.join(&base.path);
            let Some(state) = base.state else { return Ok(()) };
            if let Some(form) = self.working_form(work, &path, &state, filtered.contains(&path))? {
                base.state =
                    Some(State { hash: self.ledger.store.blobs().put(&form)?, size: form.len() as u64, ..state });
            }
            Ok(())
        };
        parallel::map(unknown, restore).map(drop)
    }

    fn working_form(&self, work: &Work, path: &Path, base: &State, is_filtered: bool) -> Result<Option<Vec<u8>>> {
        let text = |state: &State| match Content::load(&self.ledger.store.blobs(), Some(state)) {
            Ok(Some(Content::Text(text))) => Some(text),
            _ => None,
        };
        let object = self.entries.get(path).map(|entry| git::object(entry));
        let (Some(object), Some(checked_out)) = (object, text(base)) else { return Ok(None) };
        let mut form = checked_out.clone();
        if is_filtered {
            let mut originals: HashMap<Vec<u8>, Vec<u8>> = HashMap::new();
            for version in versions(work).rev().take(VERSIONS_TRIED).chain(versions(work).next()) {
                let Some(version) = text(&version) else { continue };
                let cleaned = self.clean(path, &version)?;
                if cleaned == object {
                    return Ok(Some(version));
                }
                note_originals(&mut originals, &self.real.blob(&cleaned)?, &version);
            }
            let committed = self.real.blob(object)?;
            let original = |line: &[u8]| originals.get(line).cloned().unwrap_or_else(|| line.to_vec());
            form = split_lines(&committed).into_iter().flat_map(original).collect();
        }
        if let Some(end) = versions(work).next_back().and_then(|now| LineEnd::of_all(&split_lines(&text(&now)?))) {
            form = end.put_on_all(&split_lines(&form)).concat();
        }
        Ok((form != checked_out && self.clean(path, &form)? == object).then_some(form))
    }

    /// With the text that a commit would hold, so that a patch has nothing that a filter keeps out of git.
    pub(super) fn as_git_has_them(&self, files: Vec<FileDiff>) -> Result<Vec<FileDiff>> {
        let filtered = self.filtered(&files.iter().map(|file| self.prefix.join(&file.path)).collect::<Vec<_>>())?;
        let blobs = self.ledger.store.blobs();
        parallel::map(files, |mut file| {
            let path = self.prefix.join(&file.path);
            // Git leaves the line ends of a file alone that it already has with CR.
            let has_cr = |entry: &String| self.real.blob(git::object(entry)).is_ok_and(|it| it.contains(&b'\r'));
            let keeps_ends = LazyCell::new(|| self.entries.get(&path).is_some_and(has_cr));
            for state in file.old.iter_mut().chain(&mut file.new) {
                if let Some(Content::Text(text)) = Content::load(&blobs, Some(state))?
                    && (filtered.contains(&path) || text.contains(&b'\r') && !*keeps_ends)
                {
                    let cleaned = self.real.blob(&self.clean(&path, &text)?)?;
                    (state.hash, state.size) = (blobs.put(&cleaned)?, cleaned.len() as u64);
                }
            }
            Ok(file)
        })
    }

    /// Stores `content` as git would store it for `path`, and gives the object's id.
    fn clean(&self, path: &Path, content: &[u8]) -> Result<String> {
        let store = ["-c", "core.safecrlf=false", "hash-object", "-w", "--stdin"];
        let id = self.real.run_on(&store, &[&option("--path=", path)], content)?;
        Ok(String::from_utf8_lossy(&id).trim().to_owned())
    }

    /// Those of `paths` of which git changes more than line ends.
    fn filtered(&self, paths: &[PathBuf]) -> Result<BTreeSet<PathBuf>> {
        let set = self.real.attributes(&["filter", "ident", "working-tree-encoding"], paths)?;
        Ok(set.into_iter().map(|(path, _)| path).collect())
    }
}

fn versions(work: &Work) -> impl DoubleEndedIterator<Item = State> {
    work.weave.rows.iter().filter_map(|row| row.change.new)
}

/// Notes for each line that a filter rewrote what it was before.
fn note_originals(originals: &mut HashMap<Vec<u8>, Vec<u8>>, cleaned: &[u8], version: &[u8]) {
    let (cleaned, version) = (split_lines(cleaned), split_lines(version));
    for (hunk, start) in placed(&hunks(&cleaned, &version)).filter(|(hunk, _)| hunk.removed == hunk.added) {
        for (line, original) in cleaned[hunk.start..].iter().zip(&version[start..start + hunk.added]) {
            originals.entry(line.to_vec()).or_insert_with(|| original.to_vec());
        }
    }
}

fn option(name: &str, path: &Path) -> OsString {
    [name.as_ref(), path.as_os_str()].join("".as_ref())
}
