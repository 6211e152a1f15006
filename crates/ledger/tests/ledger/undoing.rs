use bailiwick_ledger::{Author, Direction, Error, OnConflict, Reason, Selection};

use crate::repo::{Repo, author};

const FIVE: &str = "one\ntwo\nthree\nfour\nfive\n";

#[test]
fn changes_on_neighbouring_lines_are_no_conflict() {
    let repo = Repo::with(&[("f", FIVE)]);
    repo.edits("A", "f", "two", "TWO");
    repo.edits("B", "f", "three", "THREE");
    repo.person_edits("f", "one", "ONE");

    assert_eq!(repo.undo("A").sessions.into_iter().collect::<Vec<_>>(), ["session-A"]);

    assert_eq!(repo.read("f"), "ONE\ntwo\nTHREE\nfour\nfive\n");
    assert_eq!(repo.undo("A").changes, 0);
    repo.person_edits("f", "two\n", "two\nafter two\n");
    repo.redo("A");
    assert_eq!(repo.read("f"), "ONE\nTWO\nafter two\nTHREE\nfour\nfive\n");
    assert_eq!(repo.blame("f"), "- A - B - -");
}

fn clashing() -> Repo {
    let repo = Repo::with(&[("f", FIVE), ("g", "old\n")]);
    repo.writes("A", "f", "one\ntwo by A\nthree\nfour\nfive by A\n");
    repo.writes("A", "g", "new\n");
    repo.edits("B", "f", "two by A", "two by B");
    repo
}

#[test]
fn a_conflict_is_shown_and_no_file_is_touched() {
    let repo = clashing();

    let reversal = repo.undo("A");

    let Reason::Lines(overlaps) = &reversal.conflicts[0].reason else { panic!("{reversal:?}") };
    assert_eq!(
        (overlaps[0].line, &overlaps[0].now[..], &overlaps[0].wanted[..]),
        (2, &b"two by B\n"[..], &b"two\n"[..])
    );
    assert_eq!(overlaps[0].others, [Some(author("B"))]);
    assert_eq!(repo.sh("cat f g"), "one\ntwo by B\nthree\nfour\nfive by A\nnew\n");
}

#[test]
fn a_conflicting_file_can_be_skipped_and_undone_later() {
    let repo = clashing();
    repo.reverse(Direction::Undo, &Selection::intent(&"A".into()), OnConflict::Skip);
    assert_eq!(repo.sh("cat f g"), "one\ntwo by B\nthree\nfour\nfive by A\nold\n");

    repo.undo("B");
    repo.undo("A");
    assert_eq!(repo.read("f"), FIVE);
    assert!(repo.redo("B").is_stopped(), "B's line rests on A's");
}

#[test]
fn markers_show_both_sides_and_redo_takes_them_out_again() {
    let repo = clashing();
    let before = repo.read("f");

    repo.reverse(Direction::Undo, &Selection::intent(&"A".into()), OnConflict::Markers);

    assert_eq!(repo.read("f"), "one\n<<<<<<< now\ntwo by B\n=======\ntwo\n>>>>>>> after the undo\nthree\nfour\nfive\n");
    assert_eq!(repo.blame("f"), "- - B - - - - - -");
    repo.redo("A");
    assert_eq!((repo.read("f"), repo.blame("f").as_str()), (before, "- B - - A"));
}

#[test]
fn every_kind_of_change_is_put_back_and_done_again() {
    let repo = Repo::with(&[
        ("gone/deep", "b\n"),
        ("old", "c\n"),
        ("mode", "d\n"),
        ("bin", "\0a"),
        ("kind", "e\n"),
        ("empty", ""),
    ]);
    let listing = "find . -path ./.git -prune -o -path ./.orchestration -prune -o -print | sort; git add -A . ':!.orchestration'; git write-tree; git reset -q";
    let before = repo.sh(listing);
    let paths = ["gone/deep", "gone", "old", "dir/new", "mode", "bin", "kind", "empty", "big"];
    let script = "rm -r gone empty kind; echo f > gone; mkdir dir; mv old dir/new; chmod +x mode; printf '\\0b' > bin; \
                  ln -s mode kind; yes | head -c 9000000 > big";
    repo.runs("A", &paths, script);
    let after = repo.sh(listing);

    assert_eq!(repo.undo("A").conflicts.len(), 0);
    assert_eq!(repo.sh(listing), before);
    assert_eq!(repo.redo("A").conflicts.len(), 0);
    assert_eq!(repo.sh(listing), after);
}

#[test]
fn a_new_file_goes_unless_it_holds_the_lines_of_others() {
    let repo = Repo::plain(&[]);
    repo.writes("A", "src/new.rs", "a\n");
    repo.writes("A", "src/shared.rs", "b\n");
    repo.person_writes("src/data.csv", "1,2\n");
    repo.edits("B", "src/shared.rs", "b\n", "b\nfrom B\n");

    repo.undo("A");
    assert_eq!(repo.sh("ls src; cat src/shared.rs"), "data.csv\nshared.rs\nfrom B\n");
    repo.undo("B");
    assert_eq!(repo.sh("ls src"), "data.csv\n");
}

#[test]
fn whole_file_conflicts_say_what_stands_in_the_way() {
    let cases = [
        ("printf '\\0A' > f", "printf '\\0B' > f", "Whole"),
        ("echo changed > f", "rm f", "Deleted"),
        ("rm f", "echo other > f", "InTheWay(\"f\")"),
        ("mv f g", "echo other > f", "InTheWay(\"f\")"),
        ("rm -r d", "mkdir elsewhere; ln -s elsewhere d", "InTheWay(\"d\")"),
    ];
    for (agent, person, reason) in cases {
        let repo = Repo::plain(&[("f", "text\n"), ("d/x", "x\n")]);
        repo.runs("A", &["f", "g", "d/x"], agent);
        let before = repo.sh(&format!("{person}; ls -lR"));

        let reversal = repo.reverse(Direction::Undo, &Selection::intent(&"A".into()), OnConflict::Markers);

        assert_eq!(format!("{:?}", reversal.conflicts[0].reason), reason, "{agent}, then {person}");
        assert_eq!(repo.sh("ls -lR"), before);
    }
}

#[test]
fn one_session_turn_or_file_can_be_undone_alone() {
    let repo = Repo::plain(&[]);
    for (session, turn, path) in [("s", 1, "a"), ("s", 2, "b"), ("t", 1, "c"), ("t", 1, "dir/d"), ("t", 1, "dir0")] {
        repo.writes_as(&Author { session: session.into(), turn: Some(turn), ..author("A") }, path, path);
    }
    let undo = |selection: Selection| {
        repo.reverse(Direction::Undo, &selection, OnConflict::Stop);
        repo.sh("echo *")
    };
    assert_eq!(
        undo(Selection { session: Some("s".into()), turns: Some(2..=2), ..Selection::default() }),
        "a c dir dir0\n"
    );
    assert_eq!(undo(Selection { path: Some("dir".into()), ..Selection::intent(&"A".into()) }), "a c dir0\n");
    assert_eq!(undo(Selection { session: Some("t".into()), ..Selection::default() }), "a\n");
}

#[test]
fn line_ends_come_back_exactly() {
    for (old, new) in [
        ("two", "two\r\nthree"),
        ("a\r\nb", "a\r\nb\r\n"),
        ("a\nb\r\n", "a\nb"),
        ("a\r\nb\nc", "a\r\nb"),
        ("", "x"),
        ("x\n", ""),
    ] {
        let repo = Repo::plain(&[("f", old)]);
        repo.writes("A", "f", new);
        repo.undo("A");
        assert_eq!(repo.read("f"), old);
        repo.redo("A");
        assert_eq!(repo.read("f"), new);
    }
    let repo = Repo::plain(&[("f", "a")]);
    repo.writes("A", "f", "a\nb\n");
    repo.writes("B", "f", "a\nb\nc\n");
    repo.undo("A");
    assert_eq!(repo.read("f"), "a\nc\n");
    repo.undo("B");
    assert_eq!(repo.read("f"), "a");
}

#[test]
fn undo_is_refused_on_a_branch_without_the_work_and_works_after_a_merge() {
    let repo = Repo::with(&[("f", FIVE), (".gitignore", ".orchestration\n")]);
    repo.sh("git switch -qc feature");
    repo.edits("A", "f", "one", "ONE");
    repo.sh("git commit -qam A; git switch -q main");
    repo.edits("B", "f", "five", "FIVE");

    assert!(matches!(&repo.undo("A").conflicts[0].reason, Reason::OtherBranch(branch) if branch == "feature"));

    let head = repo.sh("git commit -qam B; git merge -q --no-edit feature >&2; git rev-parse HEAD");
    assert_eq!(repo.blame("f"), "A - - - B");
    repo.undo("A");
    assert_eq!(repo.read("f"), "one\ntwo\nthree\nfour\nFIVE\n");
    assert_eq!(repo.sh("git rev-parse HEAD; git diff --cached"), head);
}

#[test]
fn undo_follows_a_file_that_the_person_renamed_and_edited() {
    let repo = Repo::with(&[("f", "1\n2\n3\n4\n5\n6\n7\n8\n")]);
    repo.edits("A", "f", "2\n", "2\nadded\n");
    repo.sh("mv f g; echo 9 >> g");

    repo.undo("A");

    assert_eq!(repo.sh("ls; cat g"), "g\n1\n2\n3\n4\n5\n6\n7\n8\n9\n");
}

#[test]
fn a_file_saved_during_the_preview_stops_the_whole_undo() {
    let repo = Repo::plain(&[("a", "a\n"), ("b", "b\n")]);
    repo.writes("A", "a", "A\n");
    repo.writes("A", "b", "B\n");
    let mut reversal =
        repo.ledger.plan(Direction::Undo, &Selection::intent(&"A".into()), OnConflict::Stop, &author("A")).unwrap();
    repo.person_writes("b", "B\nmine\n");

    assert!(matches!(repo.ledger.apply(&mut reversal, &author("A")), Err(Error::Stale { .. })));

    assert_eq!(repo.sh("cat a b; ls -A"), "A\nB\nmine\n.orchestration\na\nb\n");
    assert_eq!(repo.blame("a"), "A");
}

#[test]
fn repeated_lines_never_lose_bytes_in_any_order_of_undo() {
    for seed in 0..40 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut text =
            |length| (0..length).map(|_| ["a\n", "b\n", "\n", "}\r\n", "c"][rng.usize(..5)]).collect::<String>();
        let versions: Vec<String> = (0..4).map(|index| text(6 + index)).collect();
        let repo = Repo::plain(&[("f", &versions[0])]);
        let intents = ["A", "B", "C"];
        intents.iter().zip(&versions[1..]).for_each(|(intent, version)| drop(repo.writes(intent, "f", version)));

        for intent in intents {
            repo.reverse(Direction::Undo, &Selection::intent(&intent.into()), OnConflict::Markers);
            assert!(repo.redo(intent).conflicts.is_empty(), "seed {seed}");
            assert_eq!(repo.read("f"), versions[3], "seed {seed}");
        }
        for (intent, version) in intents.iter().zip(&versions).rev() {
            assert!(repo.undo(intent).conflicts.is_empty(), "seed {seed}");
            assert_eq!(&repo.read("f"), version, "seed {seed}");
        }
    }
}

#[test]
fn redo_reverses_only_the_last_undo_of_its_selection() {
    let repo = Repo::plain(&[("f", FIVE)]);
    repo.writes("A", "a", "a\n");
    repo.writes_as(&Author { turn: Some(2), ..author("A") }, "f", FIVE.replace("one", "bad"));
    repo.edits("A", "f", "five", "good");
    repo.writes("B", "b", "b\n");
    repo.reverse(
        Direction::Undo,
        &Selection { turns: Some(2..=2), ..Selection::intent(&"A".into()) },
        OnConflict::Stop,
    );
    repo.undo("A");
    repo.undo("B");

    assert!(repo.redo("A").leaves_earlier);
    assert_eq!(repo.sh("cat *"), "a\none\ntwo\nthree\nfour\ngood\n");
    assert!(!repo.redo("A").leaves_earlier);
    assert_eq!(repo.sh("cat *"), "a\nbad\ntwo\nthree\nfour\ngood\n");
}

#[test]
fn redo_does_not_bring_what_the_branch_never_had() {
    let repo = Repo::with(&[("f", FIVE), (".gitignore", ".orchestration\n")]);
    repo.sh("git switch -qc feature");
    repo.writes("A", "f", "ONE\ntwo\nthree\nfour\nFIVE\n");
    repo.sh("git commit -qam A; git switch -q main");
    repo.person_edits("f", "one", "ONE");

    repo.undo("A");
    assert_eq!(repo.read("f"), FIVE);
    repo.redo("A");
    assert_eq!(repo.read("f"), FIVE.replace("one", "ONE"));
}

#[test]
fn undo_is_refused_on_a_branch_that_lacks_work_of_any_kind() {
    for script in ["echo x > g", ": > g", "printf '\\0' > g", "ln -s f g", "rm f", "mv f g", "chmod +x f"] {
        let repo = Repo::with(&[("f", FIVE), (".gitignore", ".orchestration\n")]);
        repo.sh("git switch -qc feature");
        repo.runs("A", &["f", "g"], script);
        repo.sh("git add -A; git commit -qm A; git switch -q main");

        let refused = repo.undo("A");

        assert!(refused.conflicts.iter().any(|file| matches!(file.reason, Reason::OtherBranch(_))), "{script}");
        repo.sh("git switch -q feature");
        repo.undo("A");
        assert_eq!(repo.sh("git add -A; git diff --cached main"), "", "{script}");
    }
}
