//! With real tools, a view never passes off another's file, or what was built from it, as its own.

use std::os::unix::process::CommandExt;

use bailiwick_needs::needs;

use super::*;

fn project(files: &[(&str, &str)]) -> Repo {
    let repo = Repo::new().intent("A", &["**"]).intent("B", &["**"]);
    files.iter().fold(repo, |repo, (path, content)| repo.file(path, content)).committed()
}

/// `line` prints the word that `file` has. The checkout is built after each change too, as its person would.
fn is_kept_apart(make: impl Fn() -> Repo, file: &str, line: &str) {
    for way in WAYS {
        let repo = make();
        let sees = |intent, view| {
            let ran = repo.in_view(intent, view, line, &way).succeeds();
            assert_lacks(&ran.stderr, "shared tree");
            ran.stdout.trim().to_owned()
        };
        repo.agent("A").writes("notes", "").succeeds();
        repo.changes("B", file, "first", "other");
        assert_eq!(repo.sh(line).trim(), "other");

        assert_eq!([sees("A", "own"), sees("B", "own"), sees("B", "base")], ["first", "other", "first"], "{way:?}");
        assert_eq!(
            [sees("A", "commit"), sees("B", "commit"), sees("A", "own")],
            ["first", "other", "first"],
            "{way:?}"
        );
        assert_eq!(repo.sh(line).trim(), "other");
    }
}

/// `install` is what pip writes for an editable install: a path, or a finder.
fn python(install: &str) -> Repo {
    let repo = project(&[("src/pkg/__init__.py", "WORD = 'first'\n"), (".gitignore", ".venv\n__pycache__\n")]);
    repo.sh(&format!(
        "PATH=/usr/bin:$PATH python3 -m venv --without-pip .venv; top=$PWD; cd .venv/lib/*/site-packages; {install}"
    ));
    repo
}

const IMPORT: &str = ".venv/bin/python -B -c 'import pkg; print(pkg.WORD)'";
const BY_PATH: &str = "echo $top/src > __editable__.pkg-1.pth";

#[needs(mount_namespace)]
#[test]
fn a_python_package_with_an_editable_install() {
    is_kept_apart(|| python(BY_PATH), "src/pkg/__init__.py", IMPORT);
}

#[test]
fn a_way_home_that_cannot_be_mended_is_found_out() {
    let repo = python("echo \"import sys; sys.path.insert(0, '$top'[:] + '/src')\" > odd.pth");
    repo.changes("B", "src/pkg/__init__.py", "first", "other");

    repo.in_view("A", "own", IMPORT, &WAYS[1]).says("checkout's src/pkg/__init__.py, so it ran in the shared tree");
    repo.in_view("A", "base", IMPORT, &WAYS[1]).exits(1).says("so it has no result");
}

#[needs(mount_namespace)]
#[test]
fn an_npm_workspace() {
    let make = || {
        let repo = project(&[
            ("package.json", r#"{"name": "top", "workspaces": ["packages/*"]}"#),
            ("packages/lib/package.json", r#"{"name": "@top/lib", "version": "1.0.0"}"#),
            ("packages/lib/index.js", "module.exports = 'first';\n"),
            ("packages/app/package.json", r#"{"name": "app", "dependencies": {"@top/lib": "1.0.0"}}"#),
            ("packages/app/index.js", "console.log(require('@top/lib'));\n"),
            (".gitignore", "node_modules/\npackage-lock.json\n"),
        ]);
        repo.sh("npm install --offline --no-audit --no-fund --silent");
        repo
    };
    is_kept_apart(make, "packages/lib/index.js", "node packages/app");
}

#[needs(mount_namespace)]
#[test]
fn a_cargo_workspace_also_with_a_shared_target_folder() {
    let make = || {
        let repo = project(&[
            ("Cargo.toml", "[workspace]\nmembers = ['app', 'words']\nresolver = '3'\n"),
            ("words/Cargo.toml", "[package]\nname = 'words'\nedition = '2024'\n"),
            ("words/src/lib.rs", "pub const WORD: &str = \"first\";\n"),
            ("app/Cargo.toml", "[package]\nname = 'app'\nedition = '2024'\n[dependencies]\nwords.path = '../words'\n"),
            ("app/src/main.rs", "fn main() { println!(\"{}\", words::WORD) }\n"),
            (".gitignore", "/target\n"),
        ]);
        repo.sh("cargo generate-lockfile --offline");
        repo.committed()
    };
    is_kept_apart(make, "words/src/lib.rs", "cargo run -q --offline");

    let repo = make();
    let target = repo.root.with_file_name("target").display().to_string();
    repo.changes("B", "words/src/lib.rs", "first", "other");
    let run = |intent| repo.in_view(intent, "own", "cargo run -q --offline", &[("CARGO_TARGET_DIR", &target)]).stdout;
    assert_eq!([run("A"), run("B"), run("A"), run("B")], ["first\n", "other\n", "first\n", "other\n"]);
}

fn make() -> Repo {
    project(&[
        ("Makefile", "app: word.o\n\tcp word.o app\nword.o: word\n\tcp word word.o\n"),
        ("word", "first\n"),
        (".gitignore", "app\n*.o\n"),
    ])
}

#[needs(mount_namespace)]
#[test]
fn a_makefile() {
    is_kept_apart(make, "word", "make -s; cat app");
}

#[test]
fn a_build_is_not_repeated_and_its_output_does_not_reach_the_views_next_user() {
    let repo = make();
    repo.agent("A").writes("notes", "").succeeds();
    repo.changes("B", "word", "first", "other");
    repo.sees("B", "commit", "make");
    repo.agent("A").writes("notes", "more").succeeds();
    assert_has(&repo.sees("B", "commit", "make"), "up to date");

    assert_eq!(repo.sees("A", "own", "ls"), "Makefile notes word");
}

#[needs(mount_namespace)]
#[test]
fn an_ordinary_user_gets_the_same() {
    for (repo, file, line) in [(python(BY_PATH), "src/pkg/__init__.py", IMPORT), (make(), "word", "make -s; cat app")] {
        repo.changes("B", file, "first", "other");
        repo.sh(&format!("{line}; cp $BAILIWICK ../bailiwick; mkdir ../user"));
        let is_root = rustix::process::geteuid().is_root();
        repo.sh(if is_root { "chown -R 65534:65534 .." } else { ":" });
        for way in WAYS {
            let mut command = repo.program(repo.root.join("../bailiwick"));
            command
                .args(["exec", "--intent", "A", "--view", "own", "--", "sh", "-c", &format!("{line}; pwd")])
                .envs(way);
            command.env("HOME", repo.root.join("../user")).env_remove("CARGO_HOME");
            let ran = Ran::of(if is_root {
                command.uid(65534).gid(65534).env("PATH", "/usr/bin:/bin")
            } else {
                &mut command
            });
            let ran = ran.succeeds();
            assert!(ran.stdout.starts_with("first\n"), "{way:?} {ran:?}");
            assert_eq!(ran.stdout.ends_with(&format!("\n{}\n", repo.root.display())), way != WAYS[1]);
        }
    }
}
