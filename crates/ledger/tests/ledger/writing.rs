use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bailiwick_ledger::Error;
use bailiwick_store::Hash;

use crate::repo::{Repo, WAIT, author};

#[test]
fn a_write_is_recorded_with_its_author_branch_and_commit() {
    let repo = Repo::with(&[("a.txt", "one\n")]);
    let commit = repo.sh("git rev-parse HEAD");
    for prepare in ["true", "git pack-refs --all"] {
        repo.sh(prepare);
        repo.writes("A", "a.txt", format!("one\n{prepare}\n"));

        let change = repo.ledger.changes().recent(&"A".into(), 1).unwrap().remove(0);
        assert_eq!((change.author, change.branch.as_deref()), (Some(author("A")), Some("main")));
        assert_eq!(change.head.as_deref(), Some(commit.trim()));
    }
    assert_eq!(repo.ledger.changes().paths_of_session(&"session-A".into(), 0).unwrap(), [PathBuf::from("a.txt")]);
    assert!(repo.ledger.changes().exist(&"A".into()).unwrap() && !repo.ledger.changes().exist(&"B".into()).unwrap());
}

#[test]
fn a_write_keeps_the_mode_and_hard_links_and_makes_folders() {
    let repo = Repo::plain(&[("run.sh", "a\n"), ("linked", "a long first text\n")]);
    repo.sh("chmod 750 run.sh; ln linked twin");

    repo.writes("A", "run.sh", "b\n");
    repo.writes("A", Path::new(OsStr::from_bytes(b"new/caf\xe9/x")), "x");
    for text in ["short\n", "a much longer text than at first\n"] {
        repo.writes("A", "linked", text);
        assert_eq!(repo.read("twin"), text);
    }

    assert_eq!(fs::metadata(repo.root.join("run.sh")).unwrap().mode() & 0o777, 0o750);
    assert_eq!(repo.sh("cat new/*/x; find . -name '*.tmp'"), "x");
    assert_eq!(
        repo.ledger.changes().paths_of_session(&"session-A".into(), 0).unwrap()[1].as_os_str().as_bytes(),
        b"new/caf\xe9/x"
    );
}

#[test]
fn a_write_over_unexpected_content_is_stale_and_changes_nothing() {
    let repo = Repo::plain(&[("n.txt", "dog")]);
    let lease = repo.ledger.lease("n.txt".as_ref(), &author("A"), WAIT).unwrap();
    for expected in [None, Some(Hash::of(b"cat"))] {
        assert!(matches!(repo.ledger.write(&lease, expected, b"cow", &author("A")), Err(Error::Stale { .. })));
    }
    assert_eq!(repo.sh("ls -A; cat n.txt"), "n.txt\ndog");
}

#[test]
fn a_write_that_a_crash_left_unrecorded_keeps_its_intent_though_the_person_has_edited_since() {
    let repo = Repo::plain(&[("n.txt", "old\n")]);
    let sql = |sql: &str| repo.store.write(|db| db.execute_batch(sql)).unwrap();
    sql("CREATE TRIGGER crash BEFORE DELETE ON ahead BEGIN SELECT raise(ABORT, 'crash'); END;
         CREATE TRIGGER stay BEFORE DELETE ON leases BEGIN SELECT raise(ABORT, 'crash'); END");
    repo.writes("A", "n.txt", "agent\n");
    repo.sh("echo person >> n.txt");
    assert!(!repo.ledger.changes().exist(&"A".into()).unwrap());
    sql("DROP TRIGGER crash; DROP TRIGGER stay");

    let repo = Repo::at(repo.dir, repo.root);

    assert_eq!(repo.ledger.changes().recent(&"A".into(), 9).unwrap()[0].new.unwrap().hash, Hash::of(b"agent\n"));
    assert_eq!(repo.read("n.txt"), "agent\nperson\n");
}

#[test]
fn a_save_that_a_crash_left_displaced_comes_back() {
    let repo = Repo::plain(&[("n.txt", "old\n")]);
    let sql = |sql: &str| repo.store.write(|db| db.execute_batch(sql)).unwrap();
    sql("CREATE TRIGGER crash BEFORE DELETE ON ahead BEGIN SELECT raise(ABORT, 'crash'); END");
    repo.writes("A", "n.txt", "agent\n");
    repo.sh(&format!("echo person > .bailiwick-{}.tmp", &Hash::of(b"n.txt").to_string()[..16]));
    sql("DROP TRIGGER crash");

    let repo = Repo::at(repo.dir, repo.root);

    assert_eq!(repo.sh("ls -A; cat n.txt"), "n.txt\nperson\n");
    assert!(!repo.ledger.changes().exist(&"A".into()).unwrap());
}

#[test]
fn a_busy_file_names_its_holder_until_the_lease_ends() {
    let repo = Repo::plain(&[]);
    let held = repo.ledger.begin("a".as_ref(), &author("A"), WAIT).unwrap();
    let error = repo.ledger.lease("./a".as_ref(), &author("B"), Duration::ZERO).err().unwrap();
    assert!(error.to_string().contains("session session-A (intent A)"), "{error}");
    drop(held);
    assert!(repo.ledger.lease("a".as_ref(), &author("B"), Duration::ZERO).is_ok());
}

#[test]
fn paths_that_leave_the_workspace_are_refused() {
    let repo = Repo::plain(&[]);
    for path in ["", ".", "../x", "/x", "a/../../x"] {
        assert!(matches!(repo.ledger.lease(path.as_ref(), &author("A"), WAIT), Err(Error::BadPath { .. })), "{path}");
    }
}

#[test]
fn every_kind_of_change_by_a_program_is_recorded() {
    let repo = Repo::plain(&[("edit", "a\n"), ("gone", "b\n"), ("old", "c\n"), ("mode", "d\n"), ("same", "e\n")]);
    let paths = ["edit", "gone", "old", "new", "mode", "same", "link", "big"];

    let script = "echo z >> edit; rm gone; mv old new; chmod +x mode; ln -s edit link; head -c 3000000 /dev/zero > big";
    let changes = repo.runs("A", &paths, script);

    let told: Vec<_> = changes.iter().map(|change| format!("{} {}", change.verb(), change.path.display())).collect();
    assert_eq!(told, ["changed edit", "deleted gone", "renamed new", "mode mode", "created link", "created big"]);
    assert_eq!(repo.store.blobs().get(&changes[5].new.unwrap().hash).unwrap().unwrap(), vec![0; 3_000_000]);
}

#[test]
fn threads_that_append_under_leases_lose_nothing() {
    let repo = Repo::plain(&[("count", "")]);
    std::thread::scope(|scope| {
        for intent in ["A", "B", "C", "D"] {
            let ledger = &repo.ledger;
            scope.spawn(move || {
                for round in 0..25 {
                    let lease = ledger.lease("count".as_ref(), &author(intent), WAIT).unwrap();
                    let old = lease.read().unwrap().unwrap();
                    let new = [&old, format!("{intent}{round}\n").as_bytes()].concat();
                    ledger.write(&lease, Some(Hash::of(&old)), &new, &author(intent)).unwrap();
                }
            });
        }
    });
    assert_eq!(repo.read("count").lines().count(), 100);
}

#[test]
fn a_damaged_blob_is_never_handed_out_and_is_mended_by_the_next_put() {
    let repo = Repo::plain(&[]);
    let blobs = repo.store.blobs();
    let (kept, other) = (blobs.put(b"kept").unwrap(), blobs.put(b"other").unwrap());
    let file = |hash: Hash| repo.store.dir().join("blobs").join(hash.to_string());
    fs::copy(file(other), file(kept)).unwrap();

    assert_eq!(blobs.get(&kept).unwrap(), None);
    blobs.put(b"kept").unwrap();
    assert_eq!(blobs.get(&kept).unwrap().unwrap(), b"kept");
}
