//! The repository that commit hooks find in their view.
//!
//! It is a `.git` folder of its own, so hooks need no variable that would lead their own git commands astray. It shares
//! the real one's objects and hooks, and has copies of its config and refs, so nothing in it moves the real HEAD.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::io;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use bailiwick_git::{self as git, Git, Head, path_list};

use super::landing::same_file;
use super::settings::{COMMIT_HOOKS, Settings};
use crate::disk::Version;
use crate::tables::bytes;
use crate::view::Tripwire;
use crate::{Error, Result, View, parallel};

const COPIED: [&str; 4] = ["HEAD", "packed-refs", "refs", "reftable"];
/// With the files whose names are in capitals, these tell of the real checkout alone.
const LEFT_OUT: [&str; 5] = ["config", "config.worktree", "index", "logs", "worktrees"];
/// The copied refs do not reach every object that the repository needs, so none may be dropped from here.
const OWN_SETTINGS: &str = "\n[core]\nbare = false\nfsmonitor = false\nsparseCheckout = false\nsplitIndex = false\n\
                            [gc]\nauto = 0\n[maintenance]\nauto = false\n[extensions]\npreciousObjects = true\n";

pub(super) struct HookTree<'a> {
    real: &'a Git,
    real_dir: &'a Path,
    /// On the tree's own repository.
    pub git: Git,
    /// The hooks' folder, as git would name it here.
    pub hooks: PathBuf,
    first_refs: BTreeMap<String, String>,
    refs_stamp: Vec<Option<Version>>,
    tripwire: Option<Tripwire>,
    pub view: View<'a>,
}

impl<'a> HookTree<'a> {
    /// Makes `view` a checkout with `tree` staged, and HEAD at `head`.
    pub fn new(
        real: &'a Git,
        real_dir: &'a Path,
        view: View<'a>,
        tree: &str,
        head: &Head,
        settings: &Settings,
    ) -> Result<Self> {
        let (folder, common) = (view.tree().join(".git"), git::common_dir(real_dir));
        share(&common, &view.way_to(&common), &folder).map_err(Error::at(&folder))?;

        // Git runs the working tree's hooks, which the commit may lack or have in another version.
        let is_same = |name: &&str| {
            let [live, here] = [&real.dir, view.tree()].map(|top| fs::read(top.join(&settings.hooks).join(name)).ok());
            live == here
        };
        let is_there = settings.hooks.is_relative() && COMMIT_HOOKS.iter().chain(&["pre-push"]).all(is_same);
        let hooks = if is_there { settings.hooks.clone() } else { view.way_to(&real.dir.join(&settings.hooks)) };
        let git = real.scratch(&folder, view.tree());
        let (first_refs, refs_stamp, tripwire) = Default::default();
        let mut made = Self { real, real_dir, git, hooks, first_refs, refs_stamp, tripwire, view };
        made.write_config(&common.join("config"), settings)?;
        if Head::of(made.view.tree()) != *head {
            if let Some(branch) = &head.branch {
                made.git.run(&["symbolic-ref", "HEAD", &format!("refs/heads/{branch}")], b"")?;
            }
            if let Some(commit) = &head.commit {
                let how = if head.branch.is_some() { "--deref" } else { "--no-deref" };
                made.git.run(&["update-ref", how, "HEAD", commit], b"")?;
            }
        }
        let (staged, (refs, tripwire)) =
            parallel::both(|| made.stage(tree), || (made.refs(head), Tripwire::across(&made.view)));
        (made.first_refs, made.refs_stamp) = (refs?, made.refs_stamp());
        made.tripwire = Some(tripwire);
        staged.map(|()| made)
    }

    /// The files that hooks have changed, made or removed.
    pub fn find_written(&self) -> BTreeSet<PathBuf> {
        if self.tripwire.as_ref().is_some_and(Tripwire::is_intact) { BTreeSet::new() } else { self.view.find_written() }
    }

    /// The index is kept with the view, so that git reads only the files that have changed since the last commit.
    fn stage(&self, tree: &str) -> Result<()> {
        let (kept, index) = (self.view.folder().join("hook-index"), self.git.dir.join(".git/index"));
        let behind = || self.git.difference(&["diff-index", "--cached", tree]);
        let catch_up = || {
            let add = ["update-index", "--add", "--remove", "--replace", "-z", "--stdin"];
            self.git.run(&add, &path_list(self.view.changed()))?;
            // The view may have served another purpose meanwhile.
            let mut left = behind()?;
            if !left.is_empty() {
                self.git.run(&add, &path_list(left.keys()))?;
                left = behind()?;
            }
            // A file that the view lacks, or that a filter changes, has not come out as the tree has it.
            let entries = left.iter().map(|(path, [wanted, _])| (path, wanted.clone()));
            if left.is_empty() { Ok(()) } else { self.git.set_entries(entries, tree.len()) }
        };
        if same_file(&kept, &index).is_err() || catch_up().is_err() {
            let _ = fs::remove_file(&index);
            self.git.run(&["read-tree", tree], b"")?;
            self.git.output(&["update-index", "-q", "--refresh"], &[], b"")?;
        }
        // Or a hook's `git add -A` would take them for deleted.
        let absent = self.view.sparse_files();
        if !absent.is_empty() {
            let mut entries = self.git.entries()?;
            let absent = absent.iter().filter(|path| entries.remove(*path).is_some());
            self.git.run(&["update-index", "--skip-worktree", "-z", "--stdin"], &path_list(absent))?;
        }
        same_file(&index, &kept).map_err(Error::at(&kept))
    }

    /// Whether no git command has written the index since it was made.
    pub fn is_index_untouched(&self) -> bool {
        let inode = |file: PathBuf| file.metadata().ok().map(|about| about.ino());
        inode(self.view.folder().join("hook-index")) == inode(self.git.dir.join(".git/index"))
    }

    fn write_config(&self, original: &Path, settings: &Settings) -> Result<()> {
        let file = self.git.dir.join(".git/config");
        let mut text = fs::read(original).map_err(Error::at(original))?;
        text.extend(OWN_SETTINGS.bytes());
        if self.hooks != settings.hooks {
            text.extend(setting("core", "hooksPath", &self.hooks));
        }
        for url in settings.remote_urls().filter(|url| url.starts_with('.')) {
            let place = self.view.way_to(&self.real.dir.join(url).canonicalize().unwrap_or_default());
            text.extend(setting(
                &format!("url {}", String::from_utf8_lossy(&quoted(&place))),
                "insteadOf",
                url.as_ref(),
            ));
        }
        fs::write(&file, &text).map_err(Error::at(&file))?;
        // Some files count only at the real checkout's place, such as those that `includeIf` names.
        let found = if settings.has_includes() { Settings::files(&self.git)? } else { settings.files.clone() };
        let original = original.canonicalize().unwrap_or_default();
        let includes = |files: &[PathBuf]| -> Vec<u8> {
            let missing = files.iter().filter(|file| **file != original && !found.contains(file));
            missing.flat_map(|file| setting("include", "path", &self.view.way_to(file))).collect()
        };
        let (weaker, stronger) = settings.files.split_at(settings.files.iter().take_while(|f| **f != original).count());
        let text = [includes(weaker), text, includes(stronger), OWN_SETTINGS.into()].concat();
        fs::write(&file, text).map_err(Error::at(&file))?;
        if settings.value("core.worktree").is_some() {
            let _ = self.git.run(&["config", "--file=.git/config", "--unset-all", "core.worktree"], b"");
        }
        Ok(())
    }

    /// All but the branch, the stash and symbolic refs.
    fn refs(&self, head: &Head) -> Result<BTreeMap<String, String>> {
        let listed = self.git.run(&["for-each-ref", "--format=%(refname) %(objectname) %(symref)"], b"")?;
        let is_own = |name: &str| {
            name == "refs/stash" || head.branch.is_some() && name.strip_prefix("refs/heads/") == head.branch.as_deref()
        };
        let pair = |line: &str| {
            let (name, object) = line.strip_suffix(' ')?.split_once(' ')?;
            (!is_own(name)).then(|| (name.to_owned(), object.to_owned()))
        };
        Ok(String::from_utf8_lossy(&listed).lines().filter_map(pair).collect())
    }

    /// Changes whenever a ref does, since git replaces those files whole.
    fn refs_stamp(&self) -> Vec<Option<Version>> {
        let (mut left, mut stamp) = (COPIED.map(|name| self.git.dir.join(".git").join(name)).to_vec(), Vec::new());
        while let Some(path) = left.pop() {
            stamp.push(Version::at(&path));
            left.extend(fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path()));
        }
        stamp
    }

    /// Gives the real repository the tags, notes and files that hooks made in this one.
    pub fn hand_over(&self, head: &Head) -> Result<()> {
        let folder = self.git.dir.join(".git");
        for entry in fs::read_dir(&folder).map_err(Error::at(&folder))?.flatten() {
            let (name, to) = (entry.file_name(), self.real_dir.join(entry.file_name()));
            if !is_copied(&name) && !is_left_out(&name.to_string_lossy()) && !entry.path().is_symlink() {
                copy(&entry.path(), &to).map_err(Error::at(&to))?;
            }
        }
        if self.refs_stamp() == self.refs_stamp {
            return Ok(());
        }
        let mut updates = String::new();
        for (name, object) in self.refs(head)? {
            match self.first_refs.get(&name) {
                None => updates += &format!("create {name} {object}\n"),
                Some(first) if *first != object => updates += &format!("update {name} {object} {first}\n"),
                Some(_) => {}
            }
        }
        if !updates.is_empty() {
            self.real.run(&["update-ref", "--stdin"], updates.as_bytes())?;
        }
        Ok(())
    }
}

fn is_copied(name: &OsStr) -> bool {
    COPIED.iter().any(|copied| name == *copied)
}

fn is_left_out(name: &str) -> bool {
    let is_state = name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
    is_state || LEFT_OUT.contains(&name) || name.ends_with(".lock") || name.contains("index.")
}

/// `way` is the name that `common` has for the hooks.
fn share(common: &Path, way: &Path, folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(common)? {
        let name = entry?.file_name();
        let (from, to) = (common.join(&name), folder.join(&name));
        if is_copied(&name) {
            copy(&from, &to)?;
        } else if !is_left_out(&name.to_string_lossy()) {
            symlink(way.join(name), to)?;
        }
    }
    let _ = fs::remove_file(folder.join("refs/stash"));
    Ok(())
}

/// Copies a file or a folder, less git's locks and whatever goes away meanwhile.
fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let copied = if from.is_dir() {
        fs::create_dir_all(to)?;
        fs::read_dir(from).and_then(|entries| {
            let mut kept = entries.flatten().filter(|entry| !bytes(&entry.path()).ends_with(b".lock"));
            kept.try_for_each(|entry| copy(&entry.path(), &to.join(entry.file_name())))
        })
    } else {
        fs::copy(from, to).map(drop)
    };
    copied.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

fn setting(section: &str, key: &str, path: &Path) -> Vec<u8> {
    [format!("\n[{section}]\n{key} = ").into_bytes(), quoted(path), b"\n".into()].concat()
}

fn quoted(path: &Path) -> Vec<u8> {
    let escaped = bytes(path).iter().flat_map(|&byte| match byte {
        b'"' | b'\\' => vec![b'\\', byte],
        b'\n' => b"\\n".to_vec(),
        _ => vec![byte],
    });
    [b'"'].into_iter().chain(escaped).chain([b'"']).collect()
}
