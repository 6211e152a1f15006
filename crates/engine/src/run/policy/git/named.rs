//! Git commands on named paths. Git itself says which files the names stand for, and each is judged beforehand.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bailiwick_guard::{Call, Kind};
use ignore::{DirEntry, WalkBuilder};

use super::arguments::Invocation;
use super::list;
use crate::base::paths;
use crate::run::policy::files::{Operation, Touch};
use crate::run::policy::zones::Zone;
use crate::run::policy::{CommandPolicy, Refused, kept_files, stale};

impl CommandPolicy<'_> {
    /// Gives the files, or `None` if the command has to be judged as a whole instead. `folder` is where it starts.
    pub(super) fn permit_named(
        &mut self,
        git: &Invocation,
        folder: Option<PathBuf>,
        call: &Call,
    ) -> Result<Option<Vec<PathBuf>>, Refused> {
        let root = self.zones.workspace.root();
        let folder = folder.and_then(|folder| folder.join(&git.folder).canonicalize().ok());
        let files = folder.filter(|folder| folder.starts_with(root)).and_then(|folder| match git.command.as_str() {
            "apply" => patched(git, &folder, call.program.input_file()),
            "clean" => cleaned(git, &folder),
            "mv" => moved(git, &folder, root),
            _ => matched(git, &folder),
        });
        let Some(files) = files else {
            let uses_index =
                ["--index", "--cached", "--3way", "-3", "--intent-to-add", "-N"].iter().any(|option| git.has(option));
            return Ok((git.command == "apply" && !uses_index).then(Vec::new));
        };
        let files: Vec<_> = files.iter().map(|file| root.join(file)).collect();
        let mut touches: Vec<Touch> = files.iter().map(|file| self.touch_by_name(file)).collect();
        if git.command == "clean" {
            let is_all_own = touches.iter().all(|touch| match touch.zone {
                Zone::Owned => self.is_own_work(&touch.path),
                _ => self.zones.folders.is_made(&touch.path) || kept_files::is_own(&self.command, &touch.path),
            });
            return Ok(is_all_own.then_some(files));
        }
        if git.is_sweeping() && touches.iter().any(|touch| matches!(touch.zone, Zone::Foreign | Zone::Protected(_))) {
            return Ok(None);
        }
        // Every file is tried, so that one result names them all.
        let refused =
            touches.iter_mut().filter_map(|touch| self.permit_fresh(touch, writes_files(git), call).err()).count();
        if refused > 0 {
            return Err(Refused);
        }
        let deletes = git.command == "rm" && writes_files(git);
        let losses = touches.iter().filter(|touch| deletes && self.counts_as_loss(&touch.path)).count();
        self.permit_deleting(losses, call).map(|()| Some(files))
    }

    fn touch_by_name(&mut self, path: &Path) -> Touch {
        self.touch(path, Kind::File, Operation::Alter)
    }

    fn permit_fresh(&mut self, touch: &mut Touch, writes: bool, call: &Call) -> Result<(), Refused> {
        self.permit(touch, call)?;
        // Without a watch, what has changed since the command began is taken for its own work.
        let was_fresh = self.fenced.as_ref().is_some_and(|fenced| !fenced.stale.contains_key(&touch.path));
        if !writes || touch.zone != Zone::Owned || self.writing.holds(&touch.path) || was_fresh {
            return Ok(());
        }
        let (workspace, relative) = (self.zones.workspace, self.zones.workspace.shown(&touch.path));
        let now = workspace.ledger().snapshot(relative).or_else(|error| self.refuse(error.into()))?;
        stale::check(self.command.session, relative, now, &mut self.report)
    }
}

pub(super) fn writes_files(git: &Invocation) -> bool {
    match git.command.as_str() {
        "add" | "stage" | "reset" => false,
        "restore" => git.has("--worktree") || git.has("-W") || !(git.has("--staged") || git.has("-S")),
        _ => !git.has("--cached"),
    }
}

/// The files that `add`, `rm`, `restore`, `checkout` or `reset` would change, relative to the root.
fn matched(git: &Invocation, folder: &Path) -> Option<Vec<PathBuf>> {
    let (mut names, mut source) = (git.operands.clone(), git.value("--source").map(OsString::from));
    if ["checkout", "reset"].contains(&git.command.as_str()) && !names.is_empty() {
        let tree = [names[0].as_os_str(), OsStr::new("^{tree}")].into_iter().collect::<OsString>();
        let is_revision = git.after_dashes.is_some()
            || list(folder, ["rev-parse".into(), "-q".into(), "--verify".into(), tree]).is_some();
        // `git checkout NAME` may also mean a remote's branch.
        if is_revision || names.len() == 1 && query(git, folder, &["ls-files", "-z"], &names)?.is_empty() {
            source = Some(names.remove(0));
        }
    }
    names.extend(git.after_dashes.iter().flatten().cloned());
    names.extend((names.is_empty() && git.is_sweeping()).then(|| ":/".into()));
    if names.is_empty() || git.options.iter().any(|option| git.command == "restore" && option.starts_with("-s")) {
        return None;
    }
    let files = |options: &[&str]| query(git, folder, &[&["ls-files", "-z", "--full-name"], options].concat(), &names);
    match git.command.as_str() {
        "rm" => files(&[]),
        "add" | "stage" if git.has("-u") || git.has("--update") => files(&["-md"]),
        "add" | "stage" if git.has("-f") || git.has("--force") => files(&["-mdo"]),
        "add" | "stage" if git.has("--chmod") => files(&["-co", "--exclude-standard"]),
        "add" | "stage" => files(&["-mdo", "--exclude-standard"]),
        _ => {
            let mut found = if writes_files(git) { files(&["-md"])? } else { Vec::new() };
            if source.is_some() || !writes_files(git) || git.has("--staged") || git.has("-S") {
                let source = source.unwrap_or_else(|| "HEAD".into());
                let compare = ["diff-index", "-z", "--cached", "--name-only", "--end-of-options", source.to_str()?];
                found.extend(query(git, folder, &compare, &names)?);
            }
            Some(found)
        }
    }
}

/// The files that `git clean` would remove. `None` for options or names that are not plain.
fn cleaned(git: &Invocation, folder: &Path) -> Option<Vec<PathBuf>> {
    let is_plain = |option: &String| {
        ["--force", "--quiet"].contains(&option.as_str()) || option[1..].chars().all(|letter| "dfqxX".contains(letter))
    };
    if !git.options.iter().all(is_plain) {
        return None;
    }
    let options: Vec<_> = git.options.iter().map(String::as_str).collect();
    let command = [&["-c", "core.quotePath=false", "clean"], &options[..], &["--no-quiet", "--dry-run"]].concat();
    let names: Vec<_> = git.operands.iter().chain(git.after_dashes.iter().flatten()).cloned().collect();
    let told = query(git, folder, &command, &names)?.pop()?;
    let mut files = Vec::new();
    for line in told.to_str()?.lines().filter(|line| !line.starts_with("Would skip ")) {
        let name = line.strip_prefix("Would remove ").filter(|name| !name.starts_with('"'))?;
        // A link is removed, and not followed.
        let path = paths::in_real_folder(&folder.join(name))?;
        if path.symlink_metadata().ok()?.is_dir() {
            let entries = WalkBuilder::new(path).standard_filters(false).build().flatten();
            let is_file = |entry: &DirEntry| entry.file_type().is_some_and(|kind| !kind.is_dir());
            files.extend(entries.filter(is_file).map(DirEntry::into_path));
        } else {
            files.push(path);
        }
    }
    Some(files)
}

/// Both ends of every file that `git mv` would move.
fn moved(git: &Invocation, folder: &Path, root: &Path) -> Option<Vec<PathBuf>> {
    let names: Vec<_> = git.operands.iter().chain(git.after_dashes.iter().flatten()).collect();
    let (target, sources) = names.split_last()?;
    let place = |name: &OsStr| Some(paths::in_real_folder(&folder.join(name))?.strip_prefix(root).ok()?.to_owned());
    let mut files = Vec::new();
    for source in sources {
        let from = place(source)?;
        let to = if folder.join(target).is_dir() {
            place(Path::new(target).join(from.file_name()?).as_os_str())
        } else {
            place(target)
        }?;
        for file in list(
            root,
            [OsStr::new("--literal-pathspecs"), "ls-files".as_ref(), "-z".as_ref(), "--".as_ref(), from.as_ref()],
        )? {
            files.push(to.iter().chain(file.strip_prefix(&from).ok()?).collect());
            files.push(file);
        }
    }
    Some(files)
}

/// The files that a patch names. `None` if it comes through a pipe, which git has emptied by now.
fn patched(git: &Invocation, folder: &Path, input: Option<PathBuf>) -> Option<Vec<PathBuf>> {
    let named: Vec<_> = git.operands.iter().chain(git.after_dashes.iter().flatten()).collect();
    let patches: Vec<PathBuf> = match named[..] {
        [] => vec![input?],
        [only] if only == "-" => vec![input?],
        _ => named.iter().map(|name| folder.join(name)).collect(),
    };
    if !patches.iter().all(|patch| patch.is_file() && !patch.starts_with("/dev/fd") && !patch.starts_with("/proc")) {
        return None;
    }
    let selects = |option: &&String| {
        ["-p", "--directory=", "--exclude=", "--include=", "--recount"].iter().any(|start| option.starts_with(start))
    };
    let mut files = Vec::new();
    // Each direction names one end of a rename.
    for direction in ["--no-reverse", "--reverse"] {
        let options = ["apply", "--numstat", "-z", direction]
            .into_iter()
            .chain(git.options.iter().filter(selects).map(String::as_str));
        let lines = list(folder, options.map(OsStr::new).chain(patches.iter().map(|patch| patch.as_os_str())))?;
        let path = |line: &PathBuf| {
            Some(OsStr::from_bytes(line.as_os_str().as_bytes().splitn(3, |&byte| byte == b'\t').nth(2)?).into())
        };
        files.extend(lines.iter().filter_map(path));
    }
    Some(files)
}

fn query(git: &Invocation, folder: &Path, command: &[&str], names: &[OsString]) -> Option<Vec<PathBuf>> {
    let command = command.iter().chain(&["--"]).map(OsString::from);
    list(folder, git.matching.iter().cloned().chain(command).chain(names.iter().cloned()))
}
