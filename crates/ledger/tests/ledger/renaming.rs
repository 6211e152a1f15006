//! Files that the person renames.

use bailiwick_ledger::{Direction, OnConflict, Selection};

use crate::repo::Repo;

/// Saves as an editor does, to a new inode.
const SAVE: &str = "save() { cat $1 - > tmp; mv tmp $1; }";

#[test]
fn blame_diff_and_undo_follow_a_rename_whoever_edits_next() {
    let cases = [
        ("1\n2\n", "mv d/f g; echo mine >> g", "g"),
        ("1\n2\n", "echo mine >> d/f; git mv d/f g", "g"),
        ("1\n2\n", "echo mine >> d/f; mv d e", "e/f"),
        ("1\n2\n", "git switch -qc topic; git mv d/f g; echo mine >> g; git commit -qam moved", "g"),
        ("1\n2\n", "mv d/f g; echo mine >> g; echo unrelated > d/f", "g"),
        ("1\n2\n", "echo mine >> d/f; mv d/f other", "other"),
        ("1\n2\n3\n", "mv d/f g; echo mine | save g", "g"),
        ("1\n2\n3\n", "git switch -qc topic; echo mine | save d/f; git mv d/f g", "g"),
    ];
    for (old, script, new) in cases {
        for agent in ["nothing", "tool", "command", "old name"] {
            let repo = Repo::with(&[("d/f", old), ("other", "x\n")]);
            repo.edits("A", "d/f", "1\n", "1\nby A\n");
            repo.writes("B", "other", "by B\n");
            repo.sh(&format!("{SAVE}; {script}"));
            let mut expected = format!("{old}mine\n");
            match agent {
                "tool" => repo.edits("B", new, "mine\n", "mine\nby B\n"),
                "command" => drop(repo.runs("B", &[new], &format!("{SAVE}; echo by B | save {new}"))),
                "old name" => drop(repo.writes("B", "d/f", "afresh\n")),
                _ => {}
            }
            expected.extend(["tool", "command"].contains(&agent).then_some("by B\n"));
            let selection = Selection { path: Some(new.into()), ..Selection::intent(&"A".into()) };

            assert!(repo.blame(new).starts_with("- A - -"), "{script}, {agent}: {}", repo.blame(new));
            assert_eq!(repo.ledger.diff(&selection).unwrap()[0].path.to_str(), Some(new), "{script}, {agent}");
            assert_eq!(repo.ledger.log(&selection, 9).unwrap().len(), 1, "{script}, {agent}");
            repo.reverse(Direction::Undo, &selection, OnConflict::Stop);
            assert_eq!(repo.read(new), expected, "{script}, {agent}");
            assert!(agent != "old name" || repo.read("d/f") == "afresh\n", "{script}");
        }
    }
}

#[test]
fn files_that_swap_names_keep_their_own_histories() {
    let repo = Repo::plain(&[("f", "f\n"), ("g", "g\n")]);
    repo.writes("A", "f", "f\nby A\n");
    repo.writes("B", "g", "by B\ng\n");
    repo.sh("mv f t; mv g f; mv t g");

    assert_eq!([repo.blame("f"), repo.blame("g")], ["B -", "- A"]);
    repo.undo("A");
    repo.undo("B");
    assert_eq!(repo.sh("cat f g"), "g\nf\n");
}

#[test]
fn an_empty_file_a_binary_and_a_link_are_followed_too() {
    let repo = Repo::plain(&[]);
    repo.runs("A", &["empty", "bin", "link"], ": > empty; printf '\\0' > bin; ln -s bin link");
    repo.sh("mkdir d; mv empty bin link d");

    repo.undo("A");

    assert_eq!(repo.sh("ls"), "");
}

#[test]
fn a_backup_or_a_lookalike_is_not_taken_for_the_file() {
    let repo = Repo::plain(&[("f", "old\n")]);
    repo.writes("A", "f", "by A\n");
    repo.sh("mv f f~; echo mine > f");
    assert!(repo.undo("A").is_stopped());
    assert_eq!(repo.sh("cat f f~"), "mine\nby A\n");

    let text = "1\n2\n3\n4\n";
    let repo = Repo::with(&[("original", text)]);
    repo.writes("A", "copy", text);
    repo.sh("rm copy; touch original");
    assert_eq!(repo.blame("original"), "- - - -");
    repo.undo("A");
    assert_eq!(repo.read("original"), text);
}

#[test]
fn a_staged_rename_stays_staged_when_the_intent_is_committed() {
    let repo = Repo::with(&[("f", "1\n2\n")]);
    repo.edits("A", "f", "1", "by A");
    repo.sh("git mv f g; echo mine >> g");

    repo.commit("A").unwrap();

    assert_eq!(repo.sh("git show HEAD:f :g; git status --short"), "by A\n2\nby A\n2\nRM f -> g\n");
}
