//! A real checkout with a ledger, and the ways in which agents and a person change it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use bailiwick_ledger::{
    Author, Binary, Change, Commit, CommitOptions, Direction, Ledger, OnConflict, Reversal, Selection,
};
use bailiwick_store::{Hash, Store};
use tempfile::TempDir;

pub const WAIT: Duration = Duration::from_secs(60);

pub struct Repo {
    pub root: PathBuf,
    pub store: Arc<Store>,
    pub ledger: Ledger,
    pub dir: TempDir,
}

pub fn author(intent: &str) -> Author {
    let (session, model) = (format!("session-{intent}"), Some("compat/test".to_owned()));
    Author {
        intent: Some(intent.into()),
        session: session.into(),
        turn: Some(1),
        model,
        command: "edit_file".to_owned(),
        unconfirmed: false,
    }
}

impl Repo {
    /// A folder that git knows nothing of.
    pub fn plain(files: &[(&str, &str)]) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().canonicalize().unwrap().join("work");
        fs::create_dir(&root).unwrap();
        let repo = Self::at(dir, root);
        files.iter().for_each(|(path, content)| repo.person_writes(path, content));
        repo
    }

    pub fn at(dir: TempDir, root: PathBuf) -> Self {
        let store = Arc::new(Store::open(&dir.path().join("store")).unwrap());
        let ledger = Ledger::open(store.clone(), &root, &root.join(".orchestration"), Some(true)).unwrap();
        Self { root, store, ledger, dir }
    }

    /// A repository with `files` committed on `main`.
    pub fn with(files: &[(&str, &str)]) -> Self {
        let repo = Self::plain(files);
        repo.sh("git init -q -b main && git config user.name Test && git config user.email test@example.com \
                 && git config commit.gpgsign false && git config core.autocrlf false \
                 && git config core.hooksPath .git/hooks && git add -A && git commit -q --allow-empty -m start");
        repo
    }

    /// Runs a script as the person, and gives what it printed.
    pub fn sh(&self, script: &str) -> String {
        let output = Command::new("sh").args(["-ec", script]).current_dir(&self.root).output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    pub fn person_writes(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.root.join(path).parent().unwrap()).unwrap();
        fs::write(self.root.join(path), content).unwrap();
    }

    pub fn writes(&self, intent: &str, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> Option<Change> {
        self.writes_as(&author(intent), path, content)
    }

    pub fn writes_as(&self, author: &Author, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> Option<Change> {
        let lease = self.ledger.lease(path.as_ref(), author, WAIT).unwrap();
        let old = lease.read().unwrap().map(|old| Hash::of(&old));
        self.ledger.write(&lease, old, content.as_ref(), author).unwrap()
    }

    pub fn edits(&self, intent: &str, path: &str, old: &str, new: &str) {
        assert!(self.read(path).contains(old), "{path} lacks {old:?}");
        self.writes(intent, path, self.read(path).replacen(old, new, 1));
    }

    pub fn person_edits(&self, path: &str, old: &str, new: &str) {
        assert!(self.read(path).contains(old), "{path} lacks {old:?}");
        self.person_writes(path, self.read(path).replacen(old, new, 1));
    }

    pub fn reverse(&self, direction: Direction, selection: &Selection, on_conflict: OnConflict) -> Reversal {
        let person = Author { session: "person".into(), command: "undo".into(), ..Author::default() };
        let mut reversal = self.ledger.plan(direction, selection, on_conflict, &person).unwrap();
        self.ledger.apply(&mut reversal, &person).unwrap();
        reversal
    }

    pub fn commit(&self, intent: &str) -> bailiwick_ledger::Result<Option<Commit>> {
        self.ledger.commit(&Selection::intent(&intent.into()), "Work", &CommitOptions::default())
    }

    /// The lines that review shows as going and coming.
    pub fn review(&self, intent: &str) -> String {
        let files = self.ledger.diff(&Selection::intent(&intent.into())).unwrap();
        let patch: Vec<u8> = files.iter().flat_map(|file| self.ledger.patch(file, Binary::Mention).unwrap()).collect();
        let is_change =
            |line: &&str| line.starts_with(['+', '-']) && !line.starts_with("+++") && !line.starts_with("---");
        String::from_utf8_lossy(&patch).lines().filter(is_change).collect::<Vec<_>>().join(" ")
    }

    pub fn undo(&self, intent: &str) -> Reversal {
        self.reverse(Direction::Undo, &Selection::intent(&intent.into()), OnConflict::Stop)
    }

    pub fn redo(&self, intent: &str) -> Reversal {
        self.reverse(Direction::Redo, &Selection::intent(&intent.into()), OnConflict::Stop)
    }

    /// Each line's intent, or `-`, with spaces between.
    pub fn blame(&self, path: &str) -> String {
        let blame = self.ledger.blame(path.as_ref()).unwrap();
        let intent = |line| blame.change_of(line).and_then(|change| change.intent.as_deref()).unwrap_or("-");
        blame.lines.iter().map(intent).collect::<Vec<_>>().join(" ")
    }

    pub fn patch(&self, intent: &str) -> Vec<u8> {
        let files = self.ledger.diff_on_head(&Selection::intent(&intent.into())).unwrap().files;
        files.iter().flat_map(|file| self.ledger.patch(file, Binary::Include).unwrap()).collect()
    }

    /// A fresh clone, with a ledger of its own.
    pub fn fresh_clone(&self) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().canonicalize().unwrap().join("clone");
        self.sh(&format!(
            "git clone -q -c user.name=Test -c user.email=test@example.com -c commit.gpgsign=false . '{}'",
            root.display()
        ));
        Self::at(dir, root)
    }

    /// Runs a script for `intent` as the guard would, given the paths that it touches.
    pub fn runs(&self, intent: &str, paths: &[&str], script: &str) -> Vec<Change> {
        self.runs_as(&author(intent), paths, script)
    }

    pub fn runs_as(&self, author: &Author, paths: &[&str], script: &str) -> Vec<Change> {
        let author = Author { command: script.to_owned(), ..author.clone() };
        let pending: Vec<_> =
            paths.iter().map(|path| self.ledger.begin(path.as_ref(), &author, WAIT).unwrap()).collect();
        self.sh(script);
        self.ledger.finish(pending).unwrap()
    }
}
