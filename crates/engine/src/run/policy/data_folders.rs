//! The person's folders for data, state and settings. A program may add to them, and what it changes there is backed
//! up. Whatever holds credentials, or runs later outside the guard, stays closed.

use std::cell::LazyCell;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use bailiwick_guard::{Call, Fence, Kind, is_within};
use bailiwick_known::{credentials, home};

use super::files::{Operation, Touch};
use super::{CommandPolicy, Refused, kept_files};
use crate::base::paths;
use crate::workspace::Workspace;

/// In the state folder. It names the folders that commands have made directly in the home folder, one on each line.
const MADE_FOLDERS: &str = "made-folders";
const SHELL_ENDINGS: [&str; 4] = ["bash", "fish", "sh", "zsh"];

pub(super) fn open(workspace: &Workspace, fence: &mut Fence) {
    let Some(home) = env::home_dir() else { return };
    let made = fs::read_to_string(workspace.dirs.state.join(MADE_FOLDERS)).unwrap_or_default();
    let usual = home::DATA_FOLDERS.split_whitespace().chain(home::MACOS_DATA_FOLDERS).filter_map(home::in_home);
    fence.leave_to_watch(usual.chain(made.lines().map(|name| home.join(name))));
    fence.keep_spares_in(workspace.dirs.state.join("spares"));
}

/// Most commands never write there, so nothing is looked up until one does.
pub(super) struct DataFolders(LazyCell<Places>);

struct Places {
    home: PathBuf,
    usual: Vec<PathBuf>,
    closed: Vec<PathBuf>,
    on_path: Vec<PathBuf>,
}

impl Default for DataFolders {
    fn default() -> Self {
        Self(LazyCell::new(|| {
            // Where a link leads is as closed as the link.
            let both = |path: PathBuf| paths::in_real_folder(&path).into_iter().chain(paths::real(&path));
            let runs_later = home::RUNS_LATER.iter().flat_map(|(folder, names)| {
                names.split_whitespace().filter_map(move |name| home::in_home(&format!("{folder}{name}")))
            });
            let on_path: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).flat_map(both).collect();
            let home = env::home_dir().and_then(|home| home.canonicalize().ok()).unwrap_or_default();
            // pipx and uv link a tool onto `PATH`, and keep its code in a virtual environment.
            let links =
                on_path.iter().filter(|folder| is_within(folder, &home)).flat_map(fs::read_dir).flatten().flatten();
            let tools = links.filter_map(|link| Some(link.path().canonicalize().ok()?.parent()?.parent()?.to_owned()));
            let tools = tools.filter(|folder| folder.join("pyvenv.cfg").exists());
            Places {
                usual: home::DATA_FOLDERS.split_whitespace().filter_map(home::in_home).flat_map(both).collect(),
                closed: runs_later
                    .chain(credentials::places().map(|place| place.path))
                    .chain(tools)
                    .flat_map(both)
                    .collect(),
                on_path,
                home,
            }
        }))
    }
}

impl DataFolders {
    /// `is_made` tells what the running command has made.
    pub fn hold(
        &self,
        path: &Path,
        is_folder: bool,
        exists: bool,
        fence: &Fence,
        is_made: &dyn Fn(&Path) -> bool,
    ) -> bool {
        let Places { home, usual, closed, on_path } = &*self.0;
        let is_new =
            |folder: &Path| if folder == path { is_folder && (!exists || is_made(path)) } else { is_made(folder) };
        let is_hidden = |folder: &Path| folder.file_name().is_some_and(|name| name.as_bytes().starts_with(b"."));
        let top = path.ancestors().find(|folder| folder.parent() == Some(home));
        let is_open = fence.is_left_to_watch(path)
            || top.is_some_and(|top| is_hidden(top) && is_new(top))
            || usual.iter().any(|folder| is_within(path, folder) || is_within(folder, path) && is_new(path));
        let is_closed = |place: &PathBuf| is_within(path, place) || !is_folder && is_within(place, path);
        let is_program = |folder: &PathBuf| !is_folder && (path.parent() == Some(folder) || is_within(folder, path));
        is_open && !closed.iter().any(is_closed) && !on_path.iter().any(is_program)
    }

    /// What must stay closed in a tool's own folder. `None` if that is all of it.
    pub fn closed_in(&self, folder: &Path) -> Option<Vec<PathBuf>> {
        let Places { usual, closed, on_path, .. } = &*self.0;
        let is_shared = usual.iter().any(|usual| is_within(usual, folder)) && !self.is_one_tools(folder);
        let inside = closed.iter().chain(on_path).filter(|place| is_within(place, folder)).cloned();
        let is_closed = closed.iter().any(|place| is_within(folder, place)) || on_path.iter().any(|it| it == folder);
        (!is_shared && !is_closed).then(|| inside.collect())
    }

    fn is_one_tools(&self, folder: &Path) -> bool {
        folder.parent() == Some(&self.0.home) && ![".config", ".local"].iter().any(|name| folder.ends_with(name))
    }

    /// Later commands may write in a folder that this one has made in the home folder.
    pub fn note_made(&self, workspace: &Workspace, folder: &Path) {
        let is_above_usual = self.0.usual.iter().any(|usual| is_within(usual, folder));
        let name = folder.file_name().and_then(|name| name.to_str()).filter(|name| !name.contains('\n'));
        if let Some(name) = name.filter(|_| folder.parent() == Some(&self.0.home) && !is_above_usual) {
            let list = workspace.dirs.state.join(MADE_FOLDERS);
            let known = fs::read_to_string(&list).unwrap_or_default();
            let lasting = known.lines().filter(|known| *known != name && self.0.home.join(known).exists());
            let lines: String = lasting.chain([name]).map(|name| format!("{name}\n")).collect();
            let _ = fs::File::create(list).and_then(|mut file| file.write_all(lines.as_bytes()));
        }
    }
}

impl CommandPolicy<'_> {
    pub(super) fn permit_data(&mut self, touch: &Touch, call: &Call) -> Result<(), Refused> {
        let (path, workspace) = (&touch.path, self.zones.workspace);
        if touch.operation == Operation::Make
            || touch.kind != Kind::File
            || self.zones.folders.is_made(path)
            || kept_files::is_as_a_command_left_it(workspace, path)
        {
            return Ok(());
        }
        let is_script = path.extension().is_some_and(|ending| SHELL_ENDINGS.iter().any(|it| ending == *it));
        // Through a second name, it could be changed with no backup.
        if touch.operation == Operation::Link || is_script || path.metadata().is_ok_and(|file| file.mode() & 0o111 != 0)
        {
            return self.refuse_outside_fence(touch);
        } else if touch.operation == Operation::Delete {
            self.permit_deleting(1, call)?;
            self.deletions.elsewhere += 1;
        }
        Ok(())
    }
}
