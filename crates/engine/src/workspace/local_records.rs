//! Keeping the files that bailiwick creates out of git, through `.git/info/exclude`. A file of the person's is never listed.

use std::path::{Path, PathBuf};

use bailiwick_git::{Exclude, Git, Head};
use bailiwick_ledger::{EXPORTS, TRACE};

use super::config::Records;
use super::memory_file::{self, Section};
use super::{Workspace, intents, settings};
use crate::base::dirs::RECORDS_DIR;
use crate::base::files;
use crate::base::outcome::Refusal;

/// The last commit that git was asked about, and whether it has the trace.
const TRACKED: &str = "trace tracked";

/// Brings the list up with the setting and with the files that there are. It seldom starts git.
pub(super) fn update_list(workspace: &Workspace) -> Result<(), Refusal> {
    let Some(list) = Exclude::of(workspace.root()) else { return Ok(()) };
    let failed = |cause| files::io_refusal("write", Path::new(".git/info/exclude"), &cause);
    let exports = EXPORTS.map(|name| Path::new(RECORDS_DIR).join(name));
    let all = [exports.as_slice(), &[intent_file(), memory_file::FILE_NAME.into()]].concat();
    if workspace.config().records == Some(Records::Repository) {
        return list.remove(&all).map_err(failed);
    }
    let (mut missing, mut persons) = (Vec::new(), Vec::new());
    // Whoever has deleted the intent file may write one of their own next.
    if !workspace.root().join(intent_file()).exists() && is_own(workspace, &intent_file())? {
        settings::set(workspace, &own_key(&intent_file()), "deleted")?;
        persons.push(intent_file());
    }
    for path in all.into_iter().filter(|path| workspace.root().join(path).is_file()) {
        match (exports.contains(&path) || is_own(workspace, &path)?, list.has(&path)) {
            (true, false) => missing.push(path),
            // Git would write over it without a word. The intent file may be listed for another worktree.
            (false, true) if path == Path::new(memory_file::FILE_NAME) => persons.push(path),
            _ => {}
        }
    }
    list.remove(&persons).map_err(failed)?;
    if missing.is_empty() || are_shared(workspace)? { Ok(()) } else { list.add(&missing).map_err(failed) }
}

/// Runs `write` on the file at `relative`. If that makes a record, or changes one that bailiwick made, it is listed.
pub(super) fn listing(
    workspace: &Workspace,
    relative: &Path,
    write: impl FnOnce() -> Result<(), Refusal>,
) -> Result<(), Refusal> {
    let exists = || workspace.root().join(relative).exists();
    let is_record = relative == intent_file() || relative == Path::new(memory_file::FILE_NAME);
    let was_own = is_record && (!exists() || is_own(workspace, relative)?);
    write()?;
    if was_own && exists() {
        settings::set(workspace, &own_key(relative), notes_in(workspace, relative).unwrap_or_default())?;
        // The record is written, also where git's folder is read-only.
        let _ = update_list(workspace);
    }
    Ok(())
}

/// Whether records go into commits: by the setting, or else because the repository tracks the trace.
pub(crate) fn are_shared(workspace: &Workspace) -> Result<bool, Refusal> {
    if let Some(setting) = workspace.config().records {
        return Ok(setting == Records::Repository);
    }
    let (root, trace) = (workspace.root(), format!("{RECORDS_DIR}/{TRACE}"));
    let Some(commit) = root.join(&trace).exists().then(|| Head::of(root).commit).flatten() else { return Ok(false) };
    if let Some(answer) = settings::get(&workspace.store, TRACKED)?.as_ref().and_then(|it| it.strip_prefix(&commit)) {
        return Ok(answer == " true");
    }
    let is_tracked =
        Git::reader(root).text(&["rev-parse", "--quiet", "--verify", &format!("{commit}:./{trace}")]).is_ok();
    settings::set(workspace, TRACKED, format!("{commit} {is_tracked}"))?;
    Ok(is_tracked)
}

/// Whether bailiwick made the file. `AGENT.md` becomes the person's once they write into it.
fn is_own(workspace: &Workspace, relative: &Path) -> Result<bool, Refusal> {
    let (last_written, notes) = (settings::get(&workspace.store, &own_key(relative))?, notes_in(workspace, relative));
    Ok(notes.is_none() || last_written == notes)
}

/// The text that a person could have written. `None` for an `AGENT.md` that holds lessons alone.
fn notes_in(workspace: &Workspace, relative: &Path) -> Option<String> {
    if relative == intent_file() {
        return Some(String::new());
    }
    let file = files::read_text_if_present(&workspace.root().join(relative)).ok().flatten().unwrap_or_default();
    let section = Section::of(&file);
    Some(section.persons_text()).filter(|notes| !notes.is_empty() || section.lessons.is_empty())
}

fn own_key(relative: &Path) -> String {
    format!("made {}", relative.display())
}

fn intent_file() -> PathBuf {
    Path::new(RECORDS_DIR).join(intents::FILE_NAME)
}
