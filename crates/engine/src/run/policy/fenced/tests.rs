//! Exact rules, which only a Mac's kernel takes, are tried here on a real folder.

use std::fs;
use std::sync::Arc;

use bailiwick_guard::Fence;
use bailiwick_paths::PathSet;

use super::*;
use crate::base::dirs::Dirs;
use crate::run::policy::git;
use crate::run::policy::zones::Zones;
use crate::session::handshake::{self, Assignment};
use crate::session::{Frontend, Session};
use crate::workspace::Workspace;

fn holds(set: &PathSet, path: &str, any_case: bool) -> bool {
    let matches = |pattern: &str| {
        let flags = if any_case { "(?is-u)" } else { "(?s-u)" };
        let (pattern, whole) = (pattern.replace("(?-u)^", "").replace("$)", ")"), path.as_bytes());
        regex::bytes::Regex::new(&format!("{flags}^({})(/|$)", pattern.trim_end_matches('$'))).unwrap().is_match(whole)
    };
    match set {
        PathSet::Tree(tree) => tree == Path::new("") || matches(&PathSet::quote(tree.as_os_str().as_encoded_bytes())),
        PathSet::Matching(pattern) => matches(pattern),
        PathSet::Any(sets) => sets.iter().any(|set| holds(set, path, any_case)),
        PathSet::All(sets) => sets.iter().all(|set| holds(set, path, any_case)),
        PathSet::Not(set) => !holds(set, path, any_case),
        PathSet::AnyCase(set) => holds(set, path, true),
    }
}

/// Asserts which of the paths `line` may write under `scope`, and gives the folders that cannot be moved.
fn check(scope: &str, line: &str, open: &str, closed: &str) -> Vec<String> {
    let scratch = tempfile::tempdir().unwrap();
    let (root, home) = ["repo", "home"].map(|name| scratch.path().canonicalize().unwrap().join(name)).into();
    for file in
        "src/a.rs src/a.py src/old.bak src/gen/g.rs src/key.pem docs/a.md CHANGES kept.log Cargo.toml".split(' ')
    {
        fs::create_dir_all(root.join(file).parent().unwrap()).and_then(|()| fs::write(root.join(file), "")).unwrap();
    }
    fs::write(root.join(".gitignore"), "/target\n*.log\n!told.log\ndist/\n").unwrap();
    [&["init", "-q"][..], &["add", "-f", "."]].iter().for_each(|words| drop(git::list(&root, *words).unwrap()));
    let workspace = Workspace::open(&root, Dirs { state: home.clone(), config: home }, Vec::new()).unwrap();
    let frontend = Frontend { answering: Default::default(), interrupt: Arc::default(), listener: Box::new(|_| {}) };
    let session = Session::open(&workspace, None, frontend).unwrap();
    let scope: Vec<_> = scope.split(' ').map(String::from).collect();
    let intent = handshake::assign(&session, Assignment::Scope { name: "test", scope: &scope, checks: &[] }).unwrap();
    let demands = Demands::of(&workspace, line, &root, session.author(None, line).named_paths(&root), false);
    let fence = Fence::default();
    let mut zones = Zones::new(&workspace, Some(intent), &fence, git::Folders::of(&root), Vec::new());

    let (rules, _) = compile::rules(&mut zones, &demands, true);

    let allows = |path: &&str| {
        let verdict = |rule: &Rule| match rule {
            Rule::Open(place) => is_within(&root.join(path), place).then_some(true),
            Rule::Close(place) => is_within(&root.join(path), place).then_some(false),
            Rule::OpenMatching(set) => holds(set, path, false).then_some(true),
            Rule::CloseMatching(set) => holds(set, path, false).then_some(false),
            Rule::OpenForFolders(_) => None,
        };
        rules.list.iter().rev().find_map(verdict).unwrap_or(false)
    };
    assert_eq!(open.split(' ').chain(closed.split(' ')).filter(allows).collect::<Vec<_>>().join(" "), open);
    rules.pinned.iter().map(|folder| workspace.shown(folder).display().to_string()).collect()
}

#[test]
fn a_glob_is_exact_but_for_the_temporary_files_of_a_save() {
    let open = "src/a.rs src/new.rs src/.!123!a.rs src/a.rs.tmp CHANGES CHANGES~";
    check("src/*.rs CHANGES", "true", open, "src/a.py src/new.py src/old.bak src/gen/g.rs docs/a.md docs/a.tmp new");
}

#[test]
fn exclusions_and_protected_files_are_closed_and_the_folders_above_them_stay_put() {
    let closed = "src/gen/g.rs src/gen/new.rs src/key.pem .git/config .GIT/x .env AGENT.md .claude/settings.json";
    assert!(check("** !src/gen", "true", "src/a.rs docs/new new", closed).contains(&"src".to_owned()));
}

#[test]
fn a_build_tool_may_make_its_output_and_a_first_lockfile() {
    let open = "target/debug/a targetAbC123 Cargo.lock dist/a run.log src/node_modules/a";
    check("src/a.rs", "cargo build", open, "kept.log told.log Cargo.toml new docs/a.md");
    check("src/a.rs", "echo x > dist/deep/a", "dist/deep/a dist/other", "target/a Cargo.lock run.log");
}
