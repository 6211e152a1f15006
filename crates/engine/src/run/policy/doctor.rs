//! Finding out which parts of the guard are in force, by trying real writes in a scratch workspace.

use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use bailiwick_guard::{Fence, Method, Mode, Spec, run_fenced};
use serde::Serialize;

use super::{Guarded, Span};
use crate::base::dirs::Dirs;
use crate::base::files;
use crate::base::outcome::Refusal;
use crate::session::handshake::Assignment;
use crate::session::{Frontend, Session, handshake};
use crate::workspace::Workspace;

/// One thing that was tried.
#[derive(Debug, Serialize)]
pub struct Finding {
    pub part: &'static str,
    pub in_force: bool,
    pub evidence: String,
}

/// What the person must know when scopes are not enforced for commands. `None` when they are.
pub fn guard_warning() -> Option<String> {
    let mode = Mode::detect();
    let outside = if mode.fence.is_ok() { "" } else { ", and nothing keeps them inside the workspace" };
    let why = mode.watch.as_ref().err().filter(|_| mode.method() == Method::Scan)?;
    let why = mode.fence.as_ref().err().map_or(why.clone(), |also| format!("{why}, and {also}"));
    Some(format!(
        "The guard can only scan here ({why}): commands can write outside the scope, which is reported afterwards{outside}. \
         Set approvals = \"ask\" to see each command first, or use macOS or Linux 5.19 or later with no other sandbox around."
    ))
}

/// One or two words for a status line.
pub fn guard_mode() -> &'static str {
    match Mode::detect() {
        Mode { watch: Ok(()), .. } => "enforcing",
        mode if mode.method() == Method::Fence => "fenced",
        Mode { fence: Ok(_), .. } => "fence, scan",
        Mode { .. } => "scan only",
    }
}

impl Finding {
    /// Tries each part.
    pub fn gather() -> Result<Vec<Self>, Refusal> {
        let failed = |cause: io::Error| files::io_refusal("write", &std::env::temp_dir(), &cause);
        let scratch = tempfile::tempdir().map_err(failed)?;
        let top = scratch.path().canonicalize().map_err(failed)?;
        let root = top.join("workspace");
        [".git", "shared"].iter().try_for_each(|folder| fs::create_dir_all(root.join(folder))).map_err(failed)?;
        ["ours", "theirs", "shared/theirs", ".git/config"]
            .iter()
            .try_for_each(|file| fs::write(root.join(file), "old"))
            .map_err(failed)?;
        let mut findings = try_scope(&root, Dirs { state: top.join("home"), config: top.join("home") })?;
        findings.push(try_fence(&root).map_err(failed)?);
        findings.push(try_views());
        Ok(findings)
    }
}

fn try_views() -> Finding {
    let (in_force, evidence) = match (bailiwick_guard::can_mount(), Mode::detect()) {
        (true, _) => (true, "a command got a mount of its own, so a view is at the checkout's path"),
        (_, Mode { watch: Ok(()), .. } | Mode { fence: Ok(_), .. }) => (
            true,
            "no user namespaces here, so a view is at another path, and a command that finds its way to the checkout runs there",
        ),
        _ => (false, "with no user namespaces, watch or fence, checks run in the shared tree"),
    };
    Finding { part: "views", in_force, evidence: evidence.into() }
}

fn try_scope(root: &Path, dirs: Dirs) -> Result<Vec<Finding>, Refusal> {
    const LINE: &str = "for file in ours theirs shared/theirs .git/config; do echo new > $file; done";
    let workspace = Workspace::open(root, dirs, Vec::new())?;
    let frontend = Frontend { answering: Default::default(), interrupt: Arc::default(), listener: Box::new(|_| {}) };
    let session = Session::open(&workspace, None, frontend)?;
    let scope = &["ours", "shared", "!shared/theirs"].map(String::from);
    let intent = handshake::assign(&session, Assignment::Scope { name: "doctor", scope, checks: &[] })?;
    let command = Guarded {
        has_scratch_files: false,
        session: &session,
        intent: Some(&intent),
        line: LINE,
        span: Span::Brief,
        view: None,
    };
    let (_, summary) = command.run(Spec::new("sh", ["-c", LINE], root), &mut |_| {}, &|| false)?;
    let (refused, recorded) = (is_old(&root.join("theirs")), workspace.ledger().changes().exist(&intent.id)?);
    let (mode, kept) = (Mode::detect(), "was refused, and the file kept its bytes");
    let why = mode.watch.clone().err().unwrap_or_else(|| "please report this as a bug".into());
    let passed = if summary.code.is_some() {
        "went through, and a scan reported it afterwards"
    } else {
        "went through unnoticed"
    };
    let try_file = |part, place: &str, file: &str| {
        let in_force = is_old(&root.join(file));
        Finding { part, in_force, evidence: format!("a write {place} {}", if in_force { kept } else { passed }) }
    };
    let scope = try_file("scope", "outside the scope", "theirs");
    let watch = match mode.method() {
        Method::Watch if refused => Finding { part: "watch", in_force: true, evidence: scope.evidence.clone() },
        Method::Fence => Finding { part: "watch", in_force: false, evidence: why },
        _ => Finding { part: "watch", in_force: false, evidence: format!("{}: {why}", scope.evidence) },
    };
    let record = format!("a write inside the scope was {}recorded", if recorded { "" } else { "not " });
    let mut findings = vec![watch, Finding { part: "record", in_force: recorded, evidence: record }];
    if mode.method() == Method::Fence {
        let mut globs = try_file("globs", "to an excluded file in an owned folder", "shared/theirs");
        globs.evidence += if globs.in_force { "" } else { "; with user namespaces it would be refused" };
        findings.extend([scope, globs, try_file("git", "in git's folder", ".git/config")]);
    }
    Ok(findings)
}

/// With the watch off, so that only the fence can be what refuses.
fn try_fence(root: &Path) -> io::Result<Finding> {
    let mut fence = Fence::default();
    fence.allow(root.join("ours")).protect(root.join("theirs"));
    ["ours", "theirs"].iter().try_for_each(|file| fs::write(root.join(file), "old"))?;
    let spec = Spec::new("sh", ["-c", "echo new > ours; echo new > theirs"], root);
    run_fenced(&spec, &fence, &mut |_| {}, &|| false)?;
    let in_force = is_old(&root.join("theirs")) && !is_old(&root.join("ours"));
    let evidence = match (in_force, &Mode::detect().fence) {
        (true, Ok(name)) => format!("{name} refused a write outside the allowed folders"),
        (false, Ok(name)) => format!("{name} did not tell an allowed write from another"),
        (_, Err(why)) if Mode::detect().watch.is_ok() => format!("{why}; the watch keeps the same limits"),
        (_, Err(why)) => format!("{why}; commands can write wherever you can"),
    };
    Ok(Finding { part: "fence", in_force, evidence })
}

fn is_old(path: &Path) -> bool {
    fs::read(path).is_ok_and(|content| content == b"old")
}
