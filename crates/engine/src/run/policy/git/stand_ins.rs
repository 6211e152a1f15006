//! Where there is no watch, git's start is seen by stand-ins: one on `PATH`, and more among git's own programs, through
//! which it runs aliases, hooks and the far end of a push.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use bailiwick_guard::{Fence, Spec, folder_of_stand_ins};

use crate::run::policy::git;
use crate::workspace::Workspace;

const AMONG_GITS_OWN: &[&str] = &["git", "git-push", "git-send-pack", "git-http-push", "git-receive-pack", "ssh"];

/// To be called first in `main`. It does not return if this process was started in git's place.
pub fn stand_in_for_git() {
    bailiwick_guard::act_as_stand_in(AMONG_GITS_OWN);
}

pub(in crate::run::policy) fn put_in_place(workspace: &Workspace, spec: &mut Spec, fence: &mut Fence) {
    static PROGRAMS: OnceLock<Option<PathBuf>> = OnceLock::new();
    let programs = PROGRAMS.get_or_init(|| {
        let told = git::list(workspace.root(), ["--exec-path"])?.pop()?;
        Some(Path::new(std::ffi::OsStr::from_bytes(told.as_os_str().as_bytes().trim_ascii_end())).to_owned())
    });
    let (own, parent) = (programs.as_deref(), workspace.store.dir());
    if let Some(Ok(mirror)) = own.map(|_| folder_of_stand_ins(AMONG_GITS_OWN, own, parent)) {
        fence.reveal(&mirror);
        spec.set_env("GIT_EXEC_PATH", mirror);
    }
    if let Ok(first) = folder_of_stand_ins(&["git"], None, parent) {
        let rest = spec.variable("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
        fence.reveal(&first);
        spec.set_env("PATH", [first.into_os_string(), rest].join(":".as_ref()));
    }
}
