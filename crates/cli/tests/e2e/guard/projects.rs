//! Real tools on real projects, with a scope of one file: no question and no refusal.

use std::path::PathBuf;
use std::sync::LazyLock;

use super::*;

/// Runs `lines` in a plain checkout, and in a linked worktree below a path with spaces.
fn unnoticed(files: &[(&str, &str)], scope: &str, lines: &[&str]) {
    for (linked, mode) in [(false, "watch"), (true, "watch"), (true, "fence")] {
        let repo =
            files.iter().fold(Repo::new().intent("A", &[scope]), |repo, (path, content)| repo.file(path, content));
        let mut repo = repo.committed();
        if linked {
            repo.sh("git worktree add -q -b work '../my projects/the app'");
            repo.root.set_file_name("my projects/the app");
        }
        let own = format!("sed -i 's/$/ /' {scope} && git status && git diff && git log && git checkout -q {scope}");
        for line in lines.iter().chain([&own.as_str()]).chain(lines) {
            // Each in a session of its own, which has made none of the earlier output.
            let mut exec = repo.command(&["exec", "--intent", "A", "--", "bash", "-c", line]);
            let ran = Ran::of(exec.env("BAILIWICK_GUARD", mode)).succeeds();
            assert_lacks(&ran.stderr, "ermission denied");
        }
        assert_eq!(repo.questions(), [""; 0]);
        assert_eq!(repo.sh("git status --short -- . ':!.orchestration' ':!Cargo.lock'"), "");
    }
}

#[test]
fn coverage_data_that_git_does_not_ignore() {
    let repo = repo().file("package.json", "{}");
    repo.exec("mkdir .nyc_output; echo {} > .nyc_output/run.json").succeeds();
    assert!(repo.has(".nyc_output/run.json") && repo.recorded().is_empty());
}

#[test]
fn cargo() {
    let manifest = "[package]\nname = \"app\"\nedition = \"2021\"\n[dependencies]\npart.path = \"part\"\n";
    let build = "fn main() { std::fs::write(std::env::var(\"OUT_DIR\").unwrap() + \"/n.rs\", \"2\").unwrap() }\n";
    let library = "/// ```\n/// assert_eq!(app::N, 2);\n/// ```\npub const N: u8 = include!(concat!(env!(\"OUT_DIR\"), \"/n.rs\"));\n";
    let files = [
        (".gitignore", "/target\n"),
        ("Cargo.toml", manifest),
        ("build.rs", build),
        ("src/lib.rs", library),
        ("src/main.rs", "fn main() {}\n#[test]\nfn sums() { assert_eq!(app::N + part::N, 3) }\n"),
        ("part/Cargo.toml", "[package]\nname = \"part\"\nedition = \"2021\"\n"),
        ("part/src/lib.rs", "pub const N: u8 = 1;\n"),
    ];
    unnoticed(&files, "src/main.rs", &["cargo build --offline", "cargo test --offline"]);
}

#[test]
fn cargo_may_fill_its_cache_but_not_change_what_it_runs() {
    let repo = repo().file("../person/.cargo/config.toml", "").file("../person/.cargo/registry/CACHEDIR.TAG", "");
    let home = repo.root.with_file_name("person");
    let run = |line| Ran::of(repo.exec_command(line).env("HOME", &home).env_remove("CARGO_HOME"));

    run("cd ~/.cargo && mkdir registry/cache && touch .package-cache registry/cache/a.crate $(mktemp)").succeeds();
    run("echo x > ~/.cargo/config.toml").exits(1).says("scope_violation").says("allow_writes");
}

/// An installed pytest, or else one that is installed once, beside the build's output.
static PYTEST: LazyLock<String> = LazyLock::new(|| {
    let works = |line: &str| Command::new("sh").args(["-c", line]).output().unwrap().status.success();
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("pytest");
    let line = format!("PYTHONPATH={folder:?} python3 -m pytest");
    let install = format!("python3 -m pip install -q --upgrade --target {folder:?} 'pytest>=8,<10'");
    assert!(works(&format!("{line} --version")) || works(&install), "pytest is missing, and this failed: {install}");
    line
});

#[test]
fn pytest() {
    let test = "import app\n\ndef test_it(tmp_path):\n    (tmp_path / 'x').write_text('x')\n    assert app.N == 1\n";
    unnoticed(
        &[(".gitignore", "__pycache__\n"), ("app.py", "N = 1\n"), ("tests/test_app.py", test)],
        "app.py",
        &[&PYTEST],
    );
}

#[test]
fn npm() {
    let package = r#"{"name": "app", "scripts": {"test": "node --test && tool"}, "dependencies": {"tool": "file:tool-1.0.0.tgz"}}"#;
    let tool = r#"{"name": "tool", "version": "1.0.0", "bin": "tool.js", "scripts": {"postinstall": "touch built"}}"#;
    let maker = Repo::new()
        .file("package.json", package)
        .file("t/package.json", tool)
        .file("t/tool.js", "#!/usr/bin/env node\n");
    let tarball = maker.file("t/test.pem", "").sh(
        "npm pack -s ./t >&2; npm install -s --offline --package-lock-only; base64 -w0 *.tgz; echo; cat *-lock.json",
    );
    let (tarball, lock) = tarball.split_once('\n').unwrap();
    let files = [
        (".gitignore", "node_modules\n*.tgz\n"),
        ("package.json", package),
        ("package-lock.json", lock),
        ("app.js", "exports.n = 1\n"),
        ("app.test.js", "require('node:test')('n', () => require('assert').equal(require('./app').n, 1))\n"),
    ];
    unnoticed(
        &files,
        "app.js",
        &[&format!("echo {tarball} | base64 -d > tool-1.0.0.tgz; npm ci --offline"), "npm test --offline"],
    );
}

#[test]
fn make() {
    let rules = "test: app\n\t./app\napp: main.o libn.a\nlibn.a: n.o\n\t$(AR) rcs $@ $^\nclean:\n\trm -f app *.o *.a\napp:\n\t$(CC) -o $@ $^\n";
    let files = [
        (".gitignore", "app\n*.o\n*.a\n"),
        ("Makefile", rules),
        ("main.c", "int n(void);\nint main(void) { return n(); }\n"),
        ("n.c", "int n(void) { return 0; }\n"),
    ];
    unnoticed(&files, "n.c", &["make -j2", "make -B", "make clean"]);
}

#[test]
fn a_formatter_over_the_whole_tree_keeps_its_changes_in_scope_and_the_rest_is_reported() {
    let ugly = "fn  f( ){}\n";
    let repo =
        Repo::new().intent("A", &["src/m.rs"]).file("Cargo.toml", "[package]\nname = \"app\"\nedition = \"2021\"\n");
    let repo = repo
        .file("src/lib.rs", "mod a;\nmod m;\nmod z;\n")
        .file("src/a.rs", ugly)
        .file("src/m.rs", ugly)
        .file("src/z.rs", ugly);

    repo.agent("A")
        .runs("cargo fmt")
        .fails("scope_violation")
        .says("Left unchanged: src/a.rs, src/z.rs.")
        .says("Changed: src/m.rs.");

    assert_eq!(repo.sh("cat src/a.rs src/m.rs src/z.rs"), format!("{ugly}fn f() {{}}\n{ugly}"));
}
