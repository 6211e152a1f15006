//! Dropping one hunk of an intent's diff.

use bailiwick_ledger::{Author, Direction, OnConflict, Result, Selection};

use crate::repo::{Repo, author};

const LINES: &str = "a\nb\nc\nd\ne\nf\ng\nh\ni\nj\nk\nl\n";

impl Repo {
    fn hunks(&self) -> Vec<String> {
        let files = self.ledger.diff(&Selection::intent(&"A".into())).unwrap();
        files.iter().flat_map(|file| self.ledger.hunks(file)).map(|hunk| hunk.id).collect()
    }

    fn drops(&self, path: &str, hunk: &str) -> Result<()> {
        let by = Author { session: "person".into(), ..author("A") };
        let mut reversal = self.ledger.plan_drop(&Selection::intent(&"A".into()), path.as_ref(), hunk, &by)?;
        self.ledger.apply(&mut reversal, &by)
    }
}

#[test]
fn a_dropped_hunk_stays_out_of_diff_commit_undo_and_redo() {
    let repo = Repo::with(&[("f", LINES)]);
    repo.writes("A", "f", LINES.replace("a\n", "first\n").replace("l\n", "last\nextra\n"));
    repo.edits("A", "f", "extra\n", "no end");
    repo.person_edits("f", "last", "corrected");
    let kept = LINES.replace("a\n", "first\n");

    repo.drops("f", &repo.hunks()[1]).unwrap();

    assert_eq!((repo.read("f"), repo.review("A")), (kept.clone(), "-a +first".into()));
    assert_eq!(repo.blame("f"), "A - - - - - - - - - - -");
    let session = Selection { session: Some("session-A".into()), ..Selection::default() };
    for selection in [Selection::intent(&"A".into()), session] {
        repo.reverse(Direction::Undo, &selection, OnConflict::Stop);
        assert_eq!(repo.read("f"), LINES);
        repo.reverse(Direction::Redo, &selection, OnConflict::Stop);
        assert_eq!(repo.read("f"), kept);
    }
    repo.commit("A").unwrap();
    assert_eq!(repo.sh("git show HEAD:f"), kept);
    repo.drops("f", &repo.hunks()[0]).unwrap();
    repo.commit("A").unwrap();
    assert_eq!(repo.sh("git show HEAD:f"), LINES);
}

#[test]
fn a_hunk_that_has_changed_or_is_built_on_stays() {
    let repo = Repo::with(&[("f", LINES)]);
    repo.edits("A", "f", "b\n", "one\ntwo\n");
    let shown = repo.hunks();
    repo.edits("A", "f", "two", "three");
    assert!(repo.drops("f", &shown[0]).unwrap_err().to_string().contains("has changed since"));
    repo.edits("B", "f", "three", "four");
    assert!(repo.drops("f", &repo.hunks()[0]).unwrap_err().to_string().contains("lines of B build on it"));
}

#[test]
fn a_new_or_deleted_file_is_one_hunk() {
    let repo = Repo::with(&[("f", LINES)]);
    repo.runs("A", &["f", "new"], "rm f; echo new > new");

    repo.drops("new", &repo.hunks()[1]).unwrap();
    repo.drops("f", &repo.hunks()[0]).unwrap();

    assert_eq!((repo.sh("git status -s f new"), repo.review("A")), Default::default());
}
