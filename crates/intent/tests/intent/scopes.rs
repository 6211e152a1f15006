//! What a scope owns.

use std::{ffi::OsStr, os::unix::ffi::OsStrExt, path::Path};

use bailiwick_intent::{Scope, is_lockfile};

use crate::{scope, strings};

#[track_caller]
fn check(patterns: &[&str], owned: &[&str], foreign: &[&str]) {
    let scope = scope(patterns);
    for path in owned.iter().chain(foreign) {
        assert_eq!(scope.owns(Path::new(path)), owned.contains(path), "{patterns:?} and {path}");
    }
}

#[test]
fn a_folder_is_owned_with_all_below_it_however_it_is_written() {
    for pattern in ["src", "src/", "/src", "./src", "src/**", "src/**/", " src//./ "] {
        let foreign = ["", "src2", "src.rs", "lib/src/a", "/src/a", "src/../a", "SRC/a"];
        check(&[pattern], &["src", "src/a.rs", "src/a/b/.c", "./src//a"], &foreign);
    }
    for pattern in ["*", "**", "**/*", ".", "/", "./"] {
        check(&[pattern], &["a", ".a/b/c"], &["../a", "/a"]);
    }
    assert!(!Scope::default().owns(Path::new("a")));
}

#[test]
fn globs_are_anchored_and_a_star_stops_at_a_slash() {
    check(&["*.ts"], &["a.ts", "a.ts/b"], &["src/a.ts", "a.tsx"]);
    check(&["**/*.ts"], &["a.ts", "src/x/a.ts"], &["src/a.js"]);
    check(&["src/*"], &["src/a", "src/a/b"], &["src", "a"]);
    check(&["src/*/**"], &["src/a/b", "src/a/b/c"], &["src/a.rs"]);
    check(&["**/tests/**"], &["tests", "a/tests/b/c"], &["a/tests.rs"]);
    check(&["{src,lib}/?.[ch]"], &["src/a.c", "lib/b.h"], &["src/ab.c", "doc/a.c"]);
    check(&["*.{ts,js}{,x}"], &["a.ts", "a.jsx"], &["a.rs"]);
}

#[test]
fn names_in_brackets_and_braces_own_themselves() {
    check(&["app/[id]/page.tsx"], &["app/[id]/page.tsx"], &["app/i/page.tsx"]);
    check(&["app/[[...slug]]/*.tsx"], &["app/[[...slug]]/page.tsx"], &["app/s]/page.tsx"]);
    check(&["**/[user-id].tsx"], &["pages/[user-id].tsx"], &["pages/u.tsx"]);
    check(&["logs/[0-9]"], &["logs/7", "logs/[0-9]"], &["logs/a"]);
    check(&["{{name}}/src"], &["{{name}}/src/a"], &["other/src/a"]);
    assert_eq!(Scope::literal(Path::new("./src/a b.rs")), "src/a b.rs");
    check(&[&Scope::literal(Path::new("“a”.md"))], &["“a”.md"], &["a.md"]);
    assert_eq!(Scope::literal(Path::new("!a/*")), r"\!a/\*");
}

#[test]
fn an_invisible_character_is_refused_unless_it_is_spelt_out() {
    for entry in ["\u{200b}!src/old", "!src/old\u{200e}"] {
        let error = Scope::new(&["src".to_owned(), entry.to_owned()]).unwrap_err().to_string();
        assert!(error.contains("invisible character U+200"), "{error}");
    }
    check(&[&Scope::literal(Path::new("a\u{200b}b"))], &["a\u{200b}b"], &["ab"]);
}

#[test]
fn a_path_need_not_be_utf8() {
    let path = Path::new(OsStr::from_bytes(b"src/\xff\n.rs"));
    let owned = ["src", "src/*.rs", "**/*.rs", "src/*.ts"].map(|pattern| scope(&[pattern]).owns(path));
    assert_eq!(owned, [true, true, true, false]);
}

#[test]
fn an_exclusion_wins_unless_a_later_entry_names_something_inside_it() {
    check(&["src", "!src/old/**"], &["src/a", "src/older"], &["src/old", "src/old/a"]);
    check(&["!src/old", "src/**", "**/*.rs"], &["src/a"], &["src/old/a.rs"]);
    check(&["src", "!src/old", "src/old/a"], &["src/old/a"], &["src/old/b"]);
    check(&["src", "!**/*.snap", "src/a.snap"], &["src/a.snap"], &["src/b.snap"]);
    check(&["src/old/a", "!src/old"], &[], &["src/old/a"]);
    check(&["!docs"], &[], &["src/a", "docs/a"]);
    let excluded = ["src/old/a", "src/a", "docs"].map(|path| scope(&["src", "!src/old"]).excludes(Path::new(path)));
    assert_eq!(excluded, [true, false, false]);
}

#[test]
fn a_lockfile_follows_its_manifest() {
    check(&["web/package.json"], &["web/yarn.lock", "pnpm-lock.yaml"], &["api/yarn.lock", "Cargo.lock"]);
    check(&["crates/*/Cargo.toml"], &["Cargo.lock", "crates/a/Cargo.lock"], &["tools/Cargo.lock"]);
    check(&["api/go.mod"], &["api/go.sum", "go.work.sum"], &["go.sum"]);
    check(&["*.toml", "!Cargo.lock"], &["uv.lock"], &["Cargo.lock"]);
    check(&["src/**"], &[], &["Cargo.lock", "package-lock.json"]);
    assert!(is_lockfile(Path::new("a/Gemfile.lock")) && !is_lockfile(Path::new("a/index.lock")));
}

#[test]
fn a_folder_brings_the_shared_lockfile_only_if_it_holds_a_manifest() {
    let exists = |path: &Path| path == Path::new("crates/api/Cargo.toml");
    let owns = |patterns: &[&str]| scope(patterns).owns_with(Path::new("Cargo.lock"), exists);
    assert!(owns(&["crates/api/**"]));
    assert!(!owns(&["docs/**"]) && !owns(&["crates/api/src"]) && !owns(&["crates/api", "!**/Cargo.toml"]));
}

#[test]
fn a_bad_entry_is_named_with_its_fault() {
    let braces = "{".repeat(500) + &"}".repeat(500);
    let cases = [
        ("../a", "leaves"),
        ("!src/../../a", "leaves"),
        ("~/a", "leaves"),
        ("C:\\work", "leaves"),
        ("src\\auth", "Separate folders"),
        ("*\\auth", "Separate folders"),
        ("src/{a,b", "not a valid glob"),
        ("src/[z-a]", "not a valid glob"),
        ("!", "excludes nothing"),
        ("a\nb", "line break"),
        (&braces, "Split it"),
    ];
    for (pattern, words) in cases {
        let error = Scope::new(&strings(&["fine", pattern])).unwrap_err();
        assert!(error.index == 1 && error.to_string().contains(words), "{error}");
    }
}

#[test]
fn a_companion_follows_the_one_file_that_it_is_made_from() {
    // The scope, the other files that exist, the companion, and whether it is owned.
    for (owned, present, path, expected) in [
        ("t/a.test.ts", "", "t/__snapshots__/a.test.ts.snap", true),
        ("t/a.test.ts", "", "t/__snapshots__/b.test.ts.snap", false),
        ("t/test_a.py", "", "t/__snapshots__/test_a.ambr", true),
        ("t/test_a.py", "", "t/__snapshots__/test_a/test_logo.png", true),
        ("t/test_a.py", "", "t/__snapshots__/test_a/conftest.py", false),
        ("a.spec.ts", "", "a.spec.ts-snapshots/dark/home-linux.png", true),
        ("db", "", "db-snapshots/monday.json", false),
        ("src/a.rs", "src/lib.rs", "src/snapshots/app__a__tests__sum.snap.new", true),
        ("src/lib.rs", "src/a.rs", "src/snapshots/app__a__tests__sum.snap", false),
        ("src/lib.rs", "src/a.rs", "src/snapshots/app__tests__sum.snap", true),
        ("p/a_test.go", "", "p/testdata/TestSum/small.golden", true),
        ("p/a_test.go", "p/b_test.go", "p/testdata/b.golden", false),
        ("p/a_test.go", "", "q/testdata/TestSum.golden", false),
        ("p/a_test.go", "", "p/testdata/input.go", false),
        ("x.proto", "", "x_grpc.pb.go", true),
        ("x.proto", "", "other/x_pb2.py", false),
        ("*.proto", "", "x_pb2.py", false),
        ("lib/x.dart", "", "lib/x.g.dart", true),
        ("x.ts", "", "x.d.ts", true),
        ("x.js", "", "x.d.ts", false),
        ("x.ts", "x.js", "x.js.map", true),
        ("x.ts", "", "x.js", false),
    ] {
        let exists = |file: &Path| file == owned || file == present;
        assert_eq!(scope(&[owned]).owns_with(Path::new(path), exists), expected, "{owned} {path}");
    }
    check(&["a.js", "!**/*.snap"], &[], &["__snapshots__/a.js.snap"]);
}
