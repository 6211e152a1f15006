//! Views: side trees that hold the checkout less some intents' work, or exactly a commit's tree.
//!
//! A view is kept between uses, and brought up to date by difference. Git says which files differ from its index, so one
//! `git status` at most passes over the whole checkout. Paths here are from the top of the repository.

mod borrower;
mod filling;
mod fingerprint;
mod left_out;
mod lending;
mod look;
mod pool;
mod shares;
mod sources;
mod tripwire;
mod unwatched;
mod without;
mod written;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use bailiwick_git::{self as git, Git};
use bailiwick_guard::{Mount, is_within};
use bailiwick_ids::IntentId;

pub use self::borrower::Borrower;
use self::filling::Arrears;
use self::look::{Look, Looking};
use self::pool::{Held, Slot};
pub use self::pool::{Purpose, remove as remove_tree};
pub(crate) use self::tripwire::Tripwire;
pub use self::unwatched::Unwatched;
pub use self::without::{Moment, Without};
use crate::{Error, FileDiff, Ledger, Result, parallel};

/// How often a view is filled again because others wrote meanwhile.
const ROUNDS: usize = 4;
/// bailiwick's lessons. Like its records, they change all the time and are nobody's work.
const LESSONS: &str = "AGENT.md";

#[derive(Clone, Copy)]
pub enum Contents<'a> {
    /// The checkout, less the uncommitted changes of these intents.
    Without(&'a [IntentId]),
    /// A tree that git has stored.
    Tree(&'a str),
}

#[derive(Clone, Copy)]
pub struct ViewOptions<'a> {
    pub purpose: &'a Purpose,
    pub contents: Contents<'a>,
    /// Ignored paths to lend besides the usual ones.
    pub lend: &'a [PathBuf],
    /// Make it even where it equals the checkout.
    pub is_forced: bool,
}

/// A view that is in use. If it is dropped without [`View::leave`], its next user looks at every file.
pub struct View<'a> {
    ledger: &'a Ledger,
    /// Asks about the checkout.
    git: Git,
    slot: Slot,
    /// The intents that are left out, and those that could not be.
    pub without: Without,
    /// Ignored paths that it lacks, since they may have been built from what it leaves out.
    pub withheld: Vec<PathBuf>,
    /// The sources that were written or removed to bring it up to date.
    changed: Vec<PathBuf>,
    /// The checkout's ignored files and folders.
    ignored: BTreeSet<PathBuf>,
    arrears: Arrears,
}

/// A view that waits to hear which stored tree it is to hold. Its `.git` is an empty folder.
pub(crate) struct ReservedView<'a> {
    view: View<'a>,
    look: Look,
}

impl<'a> ReservedView<'a> {
    /// The store has those of the tree's files that are `known`, so git need not check them out.
    pub fn enter(self, tree: &str, known: &[FileDiff], lend: &[PathBuf]) -> Result<View<'a>> {
        let Self { mut view, mut look } = self;
        let (ledger, from_index) = (view.ledger, view.git.difference(&["diff-index", "--cached", tree])?);
        let mut replaced = loop {
            let replaced = ledger.tree_in_place_of(&look.status, &from_index, lend)?;
            view.without = ledger.left_out_by(&view.git, &replaced, &look.status)?;
            if !view.needs_whole_look(&look, lend) {
                break replaced;
            }
            look = view.look_at_all()?;
        };
        let saved = |file: &FileDiff| Some((git::prefix(&ledger.root).join(&file.path), Held::Saved(file.new?)));
        replaced.extend(known.iter().filter_map(saved));
        view.fill(&look, replaced, Contents::Tree(tree), lend)?;
        Ok(view)
    }
}

impl Ledger {
    /// `None` if the view would equal the checkout.
    pub fn enter_view(&self, options: ViewOptions) -> Result<Option<View<'_>>> {
        let (git, ViewOptions { purpose, contents, lend, is_forced }) = (self.checkout_git()?, options);
        let left_out = if let Contents::Without(intents) = contents { intents } else { &[] };
        let mut moment = self.moment(left_out)?;
        if let Contents::Without(intents) = contents
            && !is_forced
            && !self.may_have_work(intents)?
        {
            return Ok(None);
        }
        let differences = || match contents {
            Contents::Without(intents) => self.without(intents).map(|without| (without, None)),
            Contents::Tree(tree) => Ok((Without::default(), Some(git.difference(&["diff-index", "--cached", tree])?))),
        };
        let (differences, (looking, is_mounted)) =
            parallel::both(differences, || (Looking::begin(self, &git), self.may_mount()));
        let (looking, (mut without, from_index)) = (looking?, differences?);
        let index = looking.index;
        let take = || {
            let mut view = self.take_view(purpose, is_mounted)?;
            view.find_arrears(index).map(|()| view)
        };
        let mut replaced = without.versions();
        let taken = (is_forced || !replaced.is_empty()).then(take).transpose()?;
        let look = looking.end(self)?;
        if let Some(from_index) = from_index {
            replaced = self.tree_in_place_of(&look.status, &from_index, lend)?;
            if !is_forced && self.has_objects(&git, &replaced)? {
                return Ok(None);
            }
            without = self.left_out_by(&git, &replaced, &look.status)?;
        } else if replaced.is_empty() && !is_forced {
            return Ok(None);
        }
        let mut view = taken.map_or_else(take, Ok)?;
        view.without = without;
        view.fill(&look, replaced, contents, lend)?;
        for _ in 1..ROUNDS {
            let Contents::Without(intents) = contents else { break };
            let earlier = std::mem::replace(&mut moment, self.moment(intents)?);
            if !self.have_written_since(intents, &earlier)? {
                break;
            }
            view.without = self.without(intents)?;
            view.fill(&look, view.without.versions(), contents, lend)?;
        }
        Ok(Some(view))
    }

    /// This takes longest, and can be done while the tree is still being worked out.
    pub(crate) fn reserve_view(&self, purpose: &Purpose) -> Result<ReservedView<'_>> {
        let mut view = self.take_view(purpose, self.may_mount())?;
        view.empty_git_folder()?;
        view.look_at_news().map(|look| ReservedView { view, look })
    }

    fn take_view(&self, purpose: &Purpose, is_mounted: bool) -> Result<View<'_>> {
        let (slot, git) = (Slot::take(self, purpose, is_mounted)?, self.checkout_git()?);
        let (without, withheld, changed, ignored, arrears) = Default::default();
        let view = View { ledger: self, git, slot, without, withheld, changed, ignored, arrears };
        lending::lend_neighbours(&view.as_borrower());
        Ok(view)
    }

    /// Outside git, an empty repository stands in, to which every file is new.
    pub(crate) fn checkout_git(&self) -> Result<Git> {
        let top = git::top(&self.root);
        if git::git_dir(top).is_some() {
            return Ok(Git::reader(top));
        }
        let empty = self.store.dir().join("empty.git");
        if !empty.exists() {
            Git::new(top).run_on(&["init", "--quiet", "--bare"], &[empty.as_os_str()], b"")?;
        }
        Ok(Git::reader(top).with("GIT_DIR", empty).with("GIT_WORK_TREE", top))
    }

    pub(crate) fn index_file(&self) -> PathBuf {
        git::git_dir(git::top(&self.root)).unwrap_or_else(|| self.store.dir().join("empty.git")).join("index")
    }

    /// A view that lies inside the checkout would be covered by its own mount.
    fn may_mount(&self) -> bool {
        std::env::var_os("BAILIWICK_VIEWS").is_none_or(|way| way != "links")
            && !is_within(self.store.dir(), git::top(&self.root))
            && bailiwick_guard::can_mount()
    }

    fn is_record(&self, path: &Path) -> bool {
        let whole = git::top(&self.root).join(path);
        whole.starts_with(&self.records_dir) || whole == self.root.join(LESSONS)
    }
}

impl View<'_> {
    /// The top of the checkout.
    pub fn checkout(&self) -> &Path {
        &self.git.dir
    }

    /// Where its files really are.
    pub fn tree(&self) -> &Path {
        &self.slot.tree
    }

    /// Where its commands put output that would otherwise lie outside the checkout.
    pub fn output_folder(&self) -> PathBuf {
        self.slot.output()
    }

    /// All that belongs to it.
    pub fn folder(&self) -> &Path {
        &self.slot.folder
    }

    /// Whether its commands see it at the checkout's own path.
    pub fn is_mounted(&self) -> bool {
        self.slot.state.is_mounted
    }

    /// What a command must be given for that.
    pub fn mounts(&self) -> Vec<Mount> {
        let (top, tree) = (self.checkout(), self.tree());
        let lent = self.slot.state.held.iter().filter(|(_, held)| **held == Held::Folder);
        let lent = lent.map(|(path, _)| Mount { from: top.join(path), to: tree.join(path) });
        let way_back = Mount { from: top.to_owned(), to: self.slot.way_back() };
        let all = [way_back].into_iter().chain(lent).chain([Mount { from: tree.to_owned(), to: top.to_owned() }]);
        if self.is_mounted() { all.collect() } else { Vec::new() }
    }

    /// Whether it holds or borrows anything that may name the checkout by its path, as installed packages and build output do.
    /// A Python project's environment may also lie elsewhere.
    pub(crate) fn may_lead_home(&self) -> bool {
        let state = &self.slot.state;
        let is_borrowed = |(path, held): (&PathBuf, &Held)| {
            matches!(held, Held::Folder | Held::Ignored(_)) && !self.ledger.is_record(path)
        };
        !state.outputs.is_empty()
            || state.held.iter().any(is_borrowed)
            || ["pyproject.toml", "setup.py"].iter().any(|manifest| self.tree().join(manifest).exists())
            || ["VIRTUAL_ENV", "PYTHONPATH", "NODE_PATH"].iter().any(|name| std::env::var_os(name).is_some())
    }

    /// The name by which a command in the view finds its version of the checkout's absolute `path`.
    pub fn name_for(&self, path: &Path) -> PathBuf {
        self.as_borrower().name_for(path)
    }

    fn as_borrower(&self) -> Borrower {
        let (checkout, tree, output) = (self.checkout().to_owned(), self.tree().to_owned(), self.output_folder());
        Borrower { checkout, tree, output, is_mounted: self.is_mounted(), lent: self.lent().collect() }
    }

    /// A name for the checkout's absolute `path` that leads there from inside the view, and from outside.
    pub(crate) fn way_to(&self, path: &Path) -> PathBuf {
        let Some(inner) = path.strip_prefix(self.checkout()).ok().filter(|_| self.is_mounted()) else {
            return path.to_owned();
        };
        if let Some(first) = inner.iter().next() {
            let _ = std::os::unix::fs::symlink(self.checkout().join(first), self.slot.way_back().join(first));
        }
        self.slot.way_back().iter().chain(inner).collect()
    }

    /// `text` from a command in the view, with the paths that mean something to its reader.
    pub fn with_checkouts_paths(&self, text: &str) -> String {
        let replace =
            |text: String, own: &Path| text.replace(&*own.to_string_lossy(), &self.checkout().to_string_lossy());
        [self.tree(), &self.slot.way_back()].into_iter().fold(text.to_owned(), replace)
    }

    /// The absolute paths in the checkout that it borrows.
    pub fn lent(&self) -> impl Iterator<Item = PathBuf> {
        let lent = self.slot.state.held.iter().filter(|(_, held)| matches!(held, Held::Folder | Held::Link));
        lent.map(|(path, _)| self.checkout().join(path))
    }

    /// Whether the checkout's file at the absolute `path` is anything but what the view has there.
    pub fn differs_at(&self, path: &Path) -> bool {
        path.strip_prefix(self.checkout()).is_ok_and(|inner| !filling::are_equal(path, &self.tree().join(inner)))
    }

    /// The variables that keep a command's paths and build output in the view.
    pub fn variables(&self) -> Vec<(OsString, OsString)> {
        self.as_borrower().variables()
    }

    /// Lets git answer questions in the view. HEAD is detached, so that it stands still and moves no branch.
    pub fn link_git(&self) -> Result<()> {
        let Some(own) = git::git_dir(self.checkout()) else { return Ok(()) };
        let (folder, head) = (self.empty_git_folder()?, git::Head::of(self.checkout()));
        let head = head.commit.unwrap_or_else(|| format!("ref: refs/heads/{}", head.branch.unwrap_or_default()));
        let link = || {
            fs::write(folder.join("HEAD"), head + "\n")?;
            fs::write(folder.join("commondir"), crate::tables::bytes(&self.way_to(&git::common_dir(&own))))?;
            // Git replaces an index whole, so a second name for it is as good as a copy.
            let (index, ours) = (own.join("index"), folder.join("index"));
            if self.slot.copy_of_index(&index).and_then(|copy| fs::hard_link(copy, ours)).is_err() && index.exists() {
                fs::copy(index, folder.join("index"))?;
            }
            Ok(())
        };
        link().map_err(Error::at(&folder))
    }

    /// The folder itself stays, or the top of the view would count as changed.
    fn empty_git_folder(&self) -> Result<PathBuf> {
        let folder = self.tree().join(".git");
        let emptied = match folder.symlink_metadata().is_ok_and(|about| about.is_dir()) {
            true => {
                fs::read_dir(&folder).and_then(|mut entries| entries.try_for_each(|entry| pool::remove(&entry?.path())))
            }
            false => pool::remove(&folder).and_then(|()| fs::create_dir(&folder)),
        };
        emptied.map_err(Error::at(&folder)).map(|()| folder)
    }

    pub(crate) fn changed(&self) -> &[PathBuf] {
        &self.changed
    }

    /// The tracked files that the checkout lacks because it is sparse.
    pub(crate) fn sparse_files(&self) -> Vec<PathBuf> {
        let mut files = if self.slot.state.is_sparse { self.slot.tracked().sparse() } else { Vec::new() };
        files.retain(|path| self.tree().join(path).symlink_metadata().is_err());
        files
    }

    /// Whether `path`, from its top, is an ignored file of the checkout's, or lies in a folder that is lent.
    pub(crate) fn has_borrowed(&self, path: &Path) -> bool {
        let is_borrowed = |held: &Held| matches!(held, Held::Ignored(_) | Held::Link | Held::Folder);
        path.ancestors().any(|place| self.slot.state.held.get(place).is_some_and(is_borrowed))
    }

    pub(crate) fn lock(&self) -> &bailiwick_store::Lock {
        &self.slot.lock
    }
}
