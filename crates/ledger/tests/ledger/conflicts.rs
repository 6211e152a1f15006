//! Undoing work that went through a conflict in git, or that came from another checkout.

use bailiwick_ledger::{Direction, OnConflict, Reason, Selection};

use crate::repo::Repo;

const BASE: &str = "top\nold\nend\n";
const THEIRS: &str = "top\ntheirs\nend\n";
const OPERATIONS: [(&str, &str); 4] = [
    ("git commit -qam mine; ! git rebase -q side", "git add f; GIT_EDITOR=true git rebase --continue"),
    (
        "git commit -qam mine; ! git -c merge.conflictStyle=diff3 rebase side",
        "git add f; GIT_EDITOR=true git rebase --continue",
    ),
    ("git commit -qam mine; ! git merge -q side", "git commit -qam merged"),
    ("git stash -q; git merge -q side; ! git stash pop", "git reset -q"),
];

/// A has made `mine` of the file, and git has stopped at its conflict with `THEIRS`.
fn in_conflict(mine: &str, start: &str) -> Repo {
    let repo = Repo::with(&[("f", BASE), (".gitignore", ".orchestration\n")]);
    repo.sh(&format!("git switch -qc side; printf '{THEIRS}' > f; git commit -qam theirs; git switch -q main"));
    repo.writes("A", "f", mine);
    repo.sh(start);
    assert!(repo.read("f").contains("<<<<<<<"));
    repo
}

#[test]
fn undoing_the_intent_that_resolved_its_conflict_leaves_the_other_side() {
    for (start, finish) in OPERATIONS {
        for (mine, resolved) in [
            ("top\nmine\nend\n", "top\ntheirs\nmine\nend\n"),
            ("top\nmine\nend\n", "top\nmine\nend\n"),
            ("top\nmine\nend\n", "top\nboth in one\nend\n"),
            ("top\nend\n", "top\nend\n"),
        ] {
            let repo = in_conflict(mine, start);
            repo.writes("A", "f", resolved);
            repo.sh(&format!("{finish} || git rebase --skip; git commit -q --allow-empty -am all"));

            assert!(repo.undo("A").conflicts.is_empty(), "{start}: {resolved}");
            assert_eq!(repo.read("f"), THEIRS, "{start}: {resolved}");
            repo.redo("A");
            assert_eq!(repo.read("f"), resolved, "{start}");
            repo.undo("A");
            repo.commit("A").unwrap();
            assert_eq!(repo.sh("git show HEAD:f"), THEIRS, "{start}: {resolved}");
        }
    }
}

#[test]
fn a_line_that_the_other_side_replaced_too_does_not_come_back() {
    for (start, finish) in OPERATIONS {
        for resolver in [None, Some("B")] {
            let repo = in_conflict("top\nmine\nend\n", start);
            let resolved =
                if start.contains("! git merge") { "top\nmine\ntheirs\nend\n" } else { "top\ntheirs\nmine\nend\n" };
            resolver
                .map_or_else(|| repo.person_writes("f", resolved), |intent| drop(repo.writes(intent, "f", resolved)));
            repo.sh(finish);

            assert!(repo.undo("A").conflicts.is_empty(), "{start}");

            assert_eq!(repo.read("f"), THEIRS, "{start}, by {resolver:?}");
        }
    }
}

#[test]
fn where_the_person_dropped_the_other_side_they_decide() {
    for (start, finish) in &OPERATIONS[..3] {
        let repo = in_conflict("top\nmine\nend\n", start);
        repo.person_writes("f", "top\nmine\nend\n");
        repo.sh(finish);

        assert!(repo.undo("A").is_stopped(), "{start}");
        repo.reverse(Direction::Undo, &Selection::intent(&"A".into()), OnConflict::Markers);

        assert_eq!(repo.read("f"), "top\n<<<<<<< now\nmine\n=======\ntheirs\n>>>>>>> after the undo\nend\n");
    }
}

#[test]
fn undoing_a_choice_between_others_lines_is_a_conflict_but_markers_that_are_content_come_back() {
    let (start, finish) = OPERATIONS[0];
    let repo = in_conflict("top\nmine\nend\n", start);
    let marked = repo.read("f");
    repo.writes("B", "f", "top\nmine\nend\n");
    repo.sh(finish);
    assert!(repo.undo("B").is_stopped());

    let repo = Repo::with(&[("fixture", &marked)]);
    repo.writes("A", "fixture", "plain\n");
    assert!(repo.undo("A").conflicts.is_empty());
    assert_eq!(repo.read("fixture"), marked);
}

#[test]
fn lines_from_another_checkout_are_never_passed_over() {
    let origin = Repo::with(&[("f", BASE), ("g", BASE)]);
    origin.edits("A", "f", "old", "by A");
    origin.commit("A").unwrap();
    let repo = origin.fresh_clone();
    repo.edits("A", "g", "old", "here");

    let reversal = repo.undo("A");

    assert!(reversal.is_stopped() && matches!(reversal.conflicts[0].reason, Reason::Elsewhere(1)));
    repo.sh("git checkout -q HEAD~ -- f");
    assert!(repo.undo("A").conflicts.is_empty());
    assert_eq!(repo.read("g"), BASE);
}

#[test]
fn work_that_clashed_with_the_persons_commit_on_leaving_the_stash_is_committed_and_undone_as_resolved() {
    for resolved in ["top\ntheirs\nmine\nend\n", "top\nmine\nend\n"] {
        let repo = Repo::with(&[("f", BASE), (".gitignore", ".orchestration\n")]);
        repo.edits("A", "f", "old", "mine");
        repo.sh(&format!("git stash -q; printf '{THEIRS}' > f; git commit -qam theirs; ! git stash pop; git reset -q"));
        repo.person_writes("f", resolved);

        if resolved.contains("theirs") {
            repo.undo("A");
            assert_eq!(repo.read("f"), THEIRS);
            repo.redo("A");
        }
        repo.commit("A").unwrap();

        assert_eq!(repo.sh("git show HEAD:f"), resolved);
    }
}
