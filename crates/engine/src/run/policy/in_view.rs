//! The rules for a command in a view. It may write anything there, and nothing in the checkout. Where the view is not
//! mounted, a path can still lead to the checkout, so reads are watched too.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use bailiwick_guard::{Change, Fence, Kind, Mode, Verdict, is_within};
use bailiwick_ledger::View;

use super::zones::Zone;
use super::{CommandPolicy, git};
use crate::base::outcome::{Code, Next, Refusal};

/// What one command has done in a view.
pub(crate) struct ViewUse<'a> {
    pub view: &'a View<'a>,
    lent: Vec<PathBuf>,
    output: PathBuf,
    /// From the top of the view.
    pub written: RefCell<BTreeSet<PathBuf>>,
    /// A file of the checkout's that it used in place of the view's.
    pub way_home: OnceCell<PathBuf>,
    /// It read one that is the same in both.
    pub has_read_checkout: Cell<bool>,
}

#[derive(PartialEq)]
enum Place<'a> {
    View(Option<&'a Path>),
    Checkout,
    Git,
    /// Outside both, or lent.
    Elsewhere,
}

impl<'a> ViewUse<'a> {
    pub fn new(view: &'a View<'a>) -> Self {
        let (written, way_home, has_read_checkout) = Default::default();
        Self { view, lent: view.lent().collect(), output: view.output_folder(), written, way_home, has_read_checkout }
    }

    /// Whether it would be found out if the command used the checkout's files.
    pub fn can_be_trusted(&self) -> bool {
        self.view.is_mounted() || Mode::detect().watch.is_ok() || Fence::usual().can_hide(self.view.checkout())
    }

    /// In place of the checkout and git's folder.
    pub(super) fn open(&self, fence: &mut Fence, git: Option<&git::Folders>) {
        let view = self.view;
        if view.is_mounted() {
            fence.reveal(view.checkout());
        } else if Mode::detect().watch.is_err() {
            fence.hide(view.checkout());
        }
        fence.allow(view.tree()).allow(&self.output).reveal(view.tree()).reveal(&self.output);
        for path in &self.lent {
            fence.reveal(path);
            if path.is_dir() {
                fence.allow(path);
            }
        }
        if let Some(git) = git {
            fence.reveal(&git.common).allow(git.common.join("objects")).allow(git.common.join("lfs"));
        }
    }

    fn place<'p>(&self, path: &'p Path, git: Option<&git::Folders>) -> Place<'p> {
        if is_within(path, self.view.tree()) || is_within(path, &self.output) {
            return Place::View(path.strip_prefix(self.view.tree()).ok());
        }
        match git.and_then(|git| git.inner(path)) {
            Some(inner) if inner.starts_with("objects") || inner.starts_with("lfs") => Place::Elsewhere,
            Some(_) => Place::Git,
            None if !is_within(path, self.view.checkout()) => Place::Elsewhere,
            None if self.lent.iter().any(|lent| is_within(path, lent)) => Place::Elsewhere,
            None => Place::Checkout,
        }
    }

    pub(super) fn note_read(&self, path: &Path, git: Option<&git::Folders>) {
        if !self.view.is_mounted() && self.place(path, git) == Place::Checkout {
            self.has_read_checkout.set(true);
            if self.view.differs_at(path) {
                self.way_home.get_or_init(|| path.to_owned());
            }
        }
    }
}

impl CommandPolicy<'_> {
    /// `None` for a change that the usual rules decide.
    pub(super) fn judge_in_view(&mut self, change: &Change) -> Option<Verdict> {
        let view = self.view?;
        let paths: Vec<_> = change.paths().collect();
        let places: Vec<_> = paths.iter().map(|path| view.place(path, self.zones.git.as_ref())).collect();
        if places.iter().all(|place| *place == Place::Elsewhere) {
            return None;
        }
        for (path, place) in paths.iter().zip(&places) {
            match place {
                Place::View(_) => {}
                Place::Elsewhere if matches!(self.zones.of(path, false, true), Zone::Free | Zone::Build) => {}
                // A program that may not link a file copies it.
                _ if matches!(change, Change::Link { .. }) => return Some(Verdict::Refuse),
                Place::Elsewhere => return self.refuse::<()>(outside_the_view()).err().map(|_| Verdict::Refuse),
                Place::Git => return self.refuse::<()>(git_in_a_view()).err().map(|_| Verdict::Refuse),
                Place::Checkout => {
                    view.way_home.get_or_init(|| path.to_path_buf());
                    return Some(Verdict::Refuse);
                }
            }
        }
        paths.last().inspect(|path| self.zones.workspace.made_secrets.note(path));
        // A new folder matters only by what comes to be in it.
        let inner = places.iter().filter_map(|place| if let Place::View(inner) = place { *inner } else { None });
        let inner =
            inner.filter(|path| !matches!(change, Change::Create(_, Kind::Folder)) && !view.view.is_output(path));
        view.written.borrow_mut().extend(inner.map(Path::to_owned));
        Some(Verdict::Allow)
    }
}

pub(super) fn git_in_a_view() -> Refusal {
    Refusal::new(Code::Rejected, "In a view, git can only read.", Next::say("Run that without `view`."))
}

fn outside_the_view() -> Refusal {
    Refusal::new(Code::ScopeViolation, "A file cannot be moved into or out of a view.", Next::say("Copy it."))
}
