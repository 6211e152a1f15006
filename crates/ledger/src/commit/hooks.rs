//! Running commit hooks in the order, and with the variables, that `git commit` gives them.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Child;
use std::time::{Duration, Instant};

use bailiwick_git::{Difference, Git, path_list};
use bailiwick_ids::IntentId;
use rustix::fs::Access;

use super::hook_tree::HookTree;
use super::settings::{COMMIT_HOOKS, Settings};
use super::{Committer, interrupted};
use crate::view::ReservedView;
use crate::{Error, FileDiff, Ledger, Purpose, Result, parallel};

const MESSAGE_FILE: &str = ".git/COMMIT_EDITMSG";
const PUSH_INPUT: &str = ".git/PUSHED_REFS";
const NAMED_FILES: usize = 10;
/// A hook is looked at after a fiftieth of the time that it has run, within these bounds.
const POLL: [Duration; 2] = [Duration::from_micros(100), Duration::from_millis(20)];

pub(super) struct Hooks<'a> {
    committer: &'a Committer<'a>,
    settings: &'a Settings,
    pub tree: HookTree<'a>,
    planned: String,
    variables: Vec<(&'static str, OsString)>,
    /// A file, since what a hook leaves running in the background would keep a pipe open.
    output: PathBuf,
}

impl<'a> Hooks<'a> {
    pub fn exist(real: &Git, settings: &Settings) -> bool {
        COMMIT_HOOKS.iter().any(|name| exists(real, settings, name))
    }

    pub fn reserve_view<'l>(ledger: &'l Ledger, intents: &[&IntentId]) -> Result<ReservedView<'l>> {
        let intent = intents.first().map(|&intent| intent.clone()).unwrap_or_default();
        ledger.reserve_view(&Purpose { intent, view: "commit".into() })
    }

    /// For a commit of the tree `planned`, which has these `files` among others.
    pub fn new(
        committer: &'a Committer,
        (planned, files): (&str, &[FileDiff]),
        settings: &'a Settings,
        view: ReservedView<'a>,
    ) -> Result<Self> {
        let real = &committer.real;
        let view = view.enter(planned, files, committer.options.lend)?;
        let path = view.variables().into_iter().find(|(name, _)| name == "PATH").map(|(_, path)| path);
        let (tree, variables) = parallel::both(
            || HookTree::new(real, &committer.git_dir, view, planned, &committer.head, settings),
            || variables(real, path.or(std::env::var_os("PATH")).unwrap_or_default()),
        );
        let (tree, variables) = (tree?, variables?);
        Ok(Self {
            committer,
            settings,
            tree,
            planned: planned.into(),
            variables,
            output: committer.scratch.join("output"),
        })
    }

    /// Runs the hooks that come before a commit of `files`. Gives `message` as they left it, and what they have staged.
    pub fn before_commit(&self, message: &[u8], files: &[PathBuf]) -> Result<(Vec<u8>, Difference)> {
        let (git, file) = (&self.tree.git, self.tree.git.dir.join(MESSAGE_FILE));
        let attempt = || -> Result<bool> {
            fs::write(&self.output, "").map_err(Error::at(&self.output))?;
            fs::write(&file, message).map_err(Error::at(&file))?;
            Ok(self.run("pre-commit", &[])?
                && self.run("prepare-commit-msg", &[MESSAGE_FILE, "message"])?
                && self.run("commit-msg", &[MESSAGE_FILE])?)
        };
        let mut passed = attempt()?;
        // Many formatters fail once they have rewritten a file, and expect it to be staged and tried again.
        if !passed {
            let rewritten = path_list(self.unstaged().iter().filter(|path| files.contains(path)));
            git.run(&["update-index", "-z", "--stdin"], &rewritten)?;
            passed = !self.staged()?.is_empty() && attempt()?;
        }
        if passed { Ok((fs::read(&file).map_err(Error::at(&file))?, self.staged()?)) } else { Err(self.refusal()) }
    }

    pub fn before_push(self, arguments: &[&str], input: &str) -> Result<()> {
        let file = self.tree.git.dir.join(PUSH_INPUT);
        fs::write(&self.output, "").and_then(|()| fs::write(&file, input)).map_err(Error::at(&file))?;
        if self.run("pre-push", arguments)? { Ok(()) } else { Err(Error::NotPushed(self.printed())) }
    }

    fn staged(&self) -> Result<Difference> {
        if self.tree.is_index_untouched() {
            return Ok(Difference::new());
        }
        let mut staged = self.tree.git.difference(&["diff-index", "--cached", &self.planned])?;
        // The commit's own rules may not ignore all that was lent, and then a hook's `git add -A` takes it.
        staged.retain(|path, [old, _]| old.is_some() || !self.tree.view.has_borrowed(path));
        Ok(staged)
    }

    /// Runs the hook that follows `commit`, and gives the commit at which it left HEAD.
    pub fn after_commit(&self, commit: &str) -> Result<String> {
        if !self.has_last_hook() {
            return Ok(commit.to_owned());
        }
        self.tree.git.run(&["update-ref", "HEAD", commit], b"")?;
        // As under git, it has no say any more.
        let _ = self.run("post-commit", &[]);
        Ok(self.tree.git.text(&["rev-parse", "HEAD"])?)
    }

    pub fn has_last_hook(&self) -> bool {
        exists(&self.committer.real, self.settings, "post-commit")
    }

    /// Gives up the view, and gives the files that a hook changed and did not stage. `written` is unknown if there is a last
    /// hook, since that often leaves something running. The view's next user then looks for itself.
    pub fn end(self, written: Option<BTreeSet<PathBuf>>) -> Vec<PathBuf> {
        let unstaged = if written.as_ref().is_some_and(BTreeSet::is_empty) { Vec::new() } else { self.unstaged() };
        if written.is_some() {
            let _ = self.tree.view.leave(written);
        }
        unstaged
    }

    /// Files that a hook changed and did not stage.
    fn unstaged(&self) -> Vec<PathBuf> {
        let modified = ["diff", "--name-only", "-z", "--no-renames", "--diff-filter=M", "--ignore-submodules"];
        self.tree.git.paths(&modified).unwrap_or_default()
    }

    /// What the hooks printed, with the real checkout's paths.
    pub fn printed(&self) -> String {
        self.tree.view.with_checkouts_paths(String::from_utf8_lossy(&fs::read(&self.output).unwrap_or_default()).trim())
    }

    /// Whether the hook agreed, or does not exist.
    fn run(&self, name: &str, arguments: &[&str]) -> Result<bool> {
        let (top, file) = (&self.tree.git.dir, self.tree.hooks.join(name));
        let mut words: Vec<OsString> = if self.settings.names_hook(name) {
            let input = (name == "pre-push").then(|| format!("--to-stdin={PUSH_INPUT}"));
            let words = ["git", "hook", "run", "--ignore-missing"].into_iter().chain(input.as_deref());
            words.chain([name, "--"]).map(OsString::from).collect()
        } else if is_program(&top.join(&file)) {
            vec![Path::new(if file.parent() == Some("".as_ref()) { "." } else { "" }).join(file).into()]
        } else {
            return Ok(true);
        };
        words.extend(arguments.iter().map(OsString::from));
        // Git too takes a file without `#!` for a shell script.
        let in_shell = |input: &str| {
            let shell = ["sh", "-c", &format!(r#"exec "$0" "$@" {input}"#)].map(OsString::from);
            self.start(&[&shell[..], &words].concat())
        };
        let mut hook = match name {
            "pre-push" => in_shell(&format!("9<&0 <{PUSH_INPUT}"))?,
            _ => self.start(&words).or_else(|_| in_shell(""))?,
        };
        let began = Instant::now();
        loop {
            if (self.committer.options.stop)() {
                let _ = hook.kill().and_then(|()| hook.wait());
                return Err(interrupted());
            }
            match hook.try_wait().map_err(Error::at(top))? {
                Some(status) => return Ok(status.success()),
                None => std::thread::sleep((began.elapsed() / 50).clamp(POLL[0], POLL[1])),
            }
        }
    }

    fn start(&self, words: &[OsString]) -> Result<Child> {
        let (top, view) = (&self.tree.git.dir, &self.tree.view);
        let output = || File::options().append(true).open(&self.output).map_err(Error::at(&self.output));
        let mut hook = self.committer.real.program(&words[0]);
        hook.args(&words[1..]).current_dir(top).envs(view.variables()).envs(self.variables.iter().cloned());
        // A namespace takes `sudo` and the real checkout from a hook, so it gets one only where that is of use.
        if view.may_lead_home() {
            bailiwick_guard::mount_for(&mut hook, &view.mounts(), &view.name_for(view.checkout()))
                .map_err(Error::at(top))?;
        }
        // A hook that outlives bailiwick keeps the view from its next user.
        let input = view.lock().share().map_err(Error::at(top))?;
        hook.stdin(input).stdout(output()?).stderr(output()?).spawn().map_err(Error::at(top))
    }

    fn refusal(&self) -> Error {
        let (mut why, rewritten) =
            ("one of git's hooks refused, in a checkout of the commit alone. ".to_owned(), self.unstaged());
        if !rewritten.is_empty() {
            let names: Vec<_> = rewritten.iter().take(NAMED_FILES).map(|path| path.to_string_lossy()).collect();
            let more = if rewritten.len() > NAMED_FILES { " and more" } else { "" };
            why += &format!("Hooks run on a copy, so what they changed in {}{more} was not kept. ", names.join(", "));
        }
        Error::NotCommitted(match self.printed().as_str() {
            "" => why + "It did not say why: look at the repository's commit hooks.",
            printed => why + "Put this right, then commit again:\n" + printed,
        })
    }
}

/// Those that git gives its hooks.
fn variables(real: &Git, path: OsString) -> Result<Vec<(&'static str, OsString)>> {
    let (author, programs) = (real.text(&["var", "GIT_AUTHOR_IDENT"])?, OsString::from(real.line(&["--exec-path"])?));
    let (name, rest) = author.split_once(" <").unwrap_or_default();
    let (email, date) = rest.split_once("> ").unwrap_or_default();
    Ok(vec![
        ("GIT_AUTHOR_NAME", name.into()),
        ("GIT_AUTHOR_EMAIL", email.into()),
        ("GIT_AUTHOR_DATE", format!("@{date}").into()),
        ("GIT_EDITOR", ":".into()),
        ("GIT_INDEX_FILE", ".git/index".into()),
        ("GIT_PREFIX", "".into()),
        ("GIT_EXEC_PATH", programs.clone()),
        ("PATH", [programs, path].join(":".as_ref())),
    ])
}

pub(super) fn exists(real: &Git, settings: &Settings, hook: &str) -> bool {
    settings.names_hook(hook) || is_program(&real.dir.join(&settings.hooks).join(hook))
}

fn is_program(file: &Path) -> bool {
    rustix::fs::access(file, Access::EXEC_OK).is_ok()
}
