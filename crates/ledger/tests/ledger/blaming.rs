//! Blame, the log and diff.

use bailiwick_ledger::{Error, Selection, Source};

use crate::repo::Repo;

#[test]
fn lines_keep_their_intent_when_others_move_them() {
    let repo = Repo::plain(&[("f", "1\n2\n3\n4\n5\n6\n")]);
    repo.edits("A", "f", "1\n", "fn a() {\n}\n1\n");
    repo.writes("B", "f", "top\n1\n2\n3\n4\n5\n6\nfn a() {\n}\n");
    repo.sh("mv f g");

    assert_eq!(repo.blame("g"), "B - - - - - - A A");
    repo.undo("A");
    assert_eq!(repo.read("g"), "top\n1\n2\n3\n4\n5\n6\n");
}

#[test]
fn a_block_that_starts_like_its_neighbour_gets_its_own_first_line() {
    let repo = Repo::plain(&[("f", "use x;\n\n#[test]\nfn old() {}\n")]);
    repo.edits("A", "f", "#[test]", "#[test]\nfn new() {}\n\n#[test]");
    assert_eq!(repo.blame("f"), "- - A A A - -");

    repo.person_edits("f", "#[test]\nfn old() {}\n", "");
    repo.undo("A");
    assert_eq!(repo.read("f"), "use x;\n\n");
}

#[test]
fn content_that_returns_keeps_its_blame() {
    let repo = Repo::with(&[("f", "1\n2\n")]);
    repo.edits("A", "f", "1", "by A");
    repo.runs("B", &["f"], "git stash -q");
    repo.runs("B", &["f"], "git stash pop -q");
    assert_eq!(repo.blame("f"), "A -");

    repo.sh("cp f saved; git checkout -q f");
    repo.edits("C", "f", "2", "by C");
    repo.sh("cp saved f");
    assert_eq!(repo.blame("f"), "A -");
}

#[test]
fn blame_says_why_it_has_no_answer() {
    let repo = Repo::plain(&[("bin", "\0"), ("dir/f", "")]);
    let blame = |path: &str| repo.ledger.blame(path.as_ref()).unwrap_err();
    assert!(matches!(
        (blame("bin"), blame("dir"), blame("none")),
        (Error::NoLines { .. }, Error::NotAFile { .. }, Error::Missing { .. })
    ));
}

#[test]
fn the_log_shows_outside_edits_as_the_persons_and_can_be_filtered() {
    let repo = Repo::plain(&[("f", "1\n")]);
    repo.edits("A", "f", "1", "2");
    repo.person_edits("f", "2", "3");
    repo.runs("B", &["f", "g"], "mv f g");
    repo.writes("B", "other", "x\ny\n");
    repo.person_edits("g", "3", "4");
    let log = |selection: Selection| {
        let tell = |entry: &bailiwick_ledger::Entry| {
            let who = if entry.source == Source::Outside { "person" } else { entry.intent.as_deref().unwrap() };
            format!("{who} {} {} +{}", entry.verb, entry.path.display(), entry.added)
        };
        repo.ledger.log(&selection, 10).unwrap().iter().map(tell).collect::<Vec<_>>()
    };

    let of_file = ["person changed g +1", "B renamed g +0", "person changed f +1", "A changed f +1"];
    assert_eq!(log(Selection { path: Some("g".into()), ..Selection::default() }), of_file);
    assert_eq!(log(Selection::intent(&"B".into())), ["B created other +2", "B renamed g +0"]);
    assert_eq!(log(Selection { session: Some("session-A".into()), ..Selection::default() }), ["A changed f +1"]);
}

#[test]
fn a_diff_holds_one_intent_and_applies_both_to_the_commit_and_backwards_to_the_tree() {
    let repo = Repo::with(&[("f", "1\n2\n3\n4\n5\n6\n7\n")]);
    repo.edits("B", "f", "2", "by B");
    repo.edits("A", "f", "4", "draft");
    repo.person_edits("f", "6", "by the person");
    repo.edits("A", "f", "draft", "by A");

    let patch = repo.patch("A");

    assert_eq!(
        String::from_utf8_lossy(&patch),
        "diff --git a/f b/f\n--- a/f\n+++ b/f\n@@ -3,3 +3,3 @@\n 3\n-4\n+by A\n 5\n"
    );
    std::fs::write(repo.dir.path().join("patch"), patch).unwrap();
    assert_eq!(
        repo.sh("git apply -R --check ../patch; git checkout -q f; git apply ../patch; cat f"),
        "1\n2\n3\nby A\n5\n6\n7\n"
    );
}

#[test]
fn git_applies_a_diff_of_every_kind_of_change() {
    let files = [
        ("gone", "b\n"),
        ("old name", "c\n"),
        ("mode", "d\n"),
        ("bin", "\0a"),
        ("kind", "e\n"),
        ("crlf", "a\r\nb"),
        (".gitignore", ".orchestration\n"),
    ];
    let repo = Repo::with(&files);
    let paths = ["gone", "old name", "new name", "mode", "bin", "kind", "crlf", "empty", "q\"\té", "new.bin"];
    let script = "rm gone kind; mv 'old name' 'new name'; chmod +x mode; printf '\\0b' > bin; ln -s mode kind; \
                  printf 'a\\r\\n\\351' > crlf; : > empty; echo x > 'q\"\té'; printf '\\0n' > new.bin";
    repo.runs("A", &paths, script);
    repo.edits("A", "new name", "c", "C");
    std::fs::write(repo.dir.path().join("patch"), repo.patch("A")).unwrap();

    let tree = repo.sh("git add -A; git write-tree; git reset -q --hard");

    assert_eq!(repo.sh("git apply ../patch; git add -A; git write-tree"), tree);
}

#[test]
fn a_diff_applies_on_head_whatever_else_the_file_holds() {
    let cases = [
        ("sed s/2/mine/ f > t; mv t f", "true", "1 2 A 4 5"),
        (
            "true",
            "git show HEAD:f | sed s/4/new/ > t; git update-index --cacheinfo 100644,$(git hash-object -w t),f; \
                  git commit -qm m; sed s/4/new/ f > t; mv t f",
            "1 2 A new 5",
        ),
        ("sed s/4/mine/ f > t; mv t f", "git mv f g", "1 2 A 4 5"),
        ("echo mine >> f", "git mv f g; git commit -qm moved", "1 2 A 4 5"),
    ];
    for (before, after, expected) in cases {
        let repo = Repo::with(&[("f", "1\n2\n3\n4\n5\n"), (".gitignore", ".orchestration\n")]);
        repo.sh(before);
        repo.edits("B", "f", "5", "B");
        repo.edits("A", "f", "3", "A");
        repo.sh(after);
        std::fs::write(repo.dir.path().join("patch"), repo.patch("A")).unwrap();

        assert_eq!(repo.sh("git reset -q --hard; git apply ../patch; echo $(cat [fg])").trim(), expected, "{after}");
    }
}

#[test]
fn what_git_restores_for_an_intent_keeps_its_owner_and_can_be_undone() {
    let repo = Repo::with(&[("f", "1\n2\n")]);
    repo.edits("B", "f", "1", "by B");
    repo.person_edits("f", "2", "mine");

    repo.runs("A", &["f"], "git restore f");

    assert_eq!(repo.blame("f"), "- -");
    repo.undo("A");
    assert_eq!((repo.read("f").as_str(), repo.blame("f").as_str()), ("by B\nmine\n", "B -"));
}
