use std::fs;

use bailiwick_ledger::{CommitOptions, Selection};

use crate::repo::Repo;

const FIVE: &str = "one\ntwo\nthree\nfour\nfive\n";

fn commit(repo: &Repo, intent: &str) -> Result<bool, String> {
    let options = CommitOptions { hidden: &["HOME"], ..CommitOptions::default() };
    repo.ledger
        .commit(&Selection::intent(&intent.into()), "Do the work", &options)
        .map(|commit| commit.is_some())
        .map_err(|error| error.to_string())
}

#[test]
fn only_the_intents_lines_are_committed_and_staged_work_stays_staged() {
    let repo = Repo::with(&[("f", FIVE), ("x.md", "x\n")]);
    repo.person_edits("f", "one", "staged");
    repo.sh("echo more >> x.md; git add f x.md");
    repo.person_edits("f", "five", "unstaged");
    repo.edits("A", "f", "two", "by A");
    repo.edits("B", "f", "three", "by B");
    repo.writes("B", "b.ts", "b\n");

    assert_eq!(commit(&repo, "A"), Ok(true));

    assert_eq!(repo.sh("git show HEAD:f"), "one\nby A\nthree\nfour\nfive\n");
    assert_eq!(repo.sh("git show :f"), "staged\nby A\nthree\nfour\nfive\n");
    assert_eq!(repo.read("f"), "staged\nby A\nby B\nfour\nunstaged\n");
    assert_eq!(repo.sh("git diff --cached --name-only"), "f\nx.md\n");
    assert_eq!(repo.sh("git log -1 --format=%B"), "Do the work\n\nIntent: A\n\n");
    let records = repo.sh("git show HEAD:.orchestration/agent_trace.jsonl HEAD:.orchestration/intent_map.md");
    assert!(
        records.contains(r#""intent_id":"A""#) && !records.contains(r#""B""#) && !records.contains("b.ts"),
        "{records}"
    );
    assert_eq!(commit(&repo, "A"), Ok(false));
}

#[test]
fn after_all_intents_are_committed_in_any_order_the_tree_is_clean() {
    let repo = Repo::with(&[("f", FIVE), ("old", "o\n"), ("gone", "g\n")]);
    repo.edits("A", "f", "two", "by A");
    repo.runs("B", &["old", "new", "gone", "f", "link"], "mv old new; rm gone; chmod +x f; ln -s f link");
    repo.edits("A", "new", "o", "O");

    assert_eq!((commit(&repo, "B"), commit(&repo, "A")), (Ok(true), Ok(true)));

    assert_eq!(repo.sh("git status --short"), "");
    assert_eq!(repo.sh("git show HEAD~:new HEAD~:f"), format!("o\n{FIVE}"));
}

#[test]
fn taking_a_committed_line_out_again_is_work_to_commit() {
    let repo = Repo::with(&[("f", FIVE)]);
    repo.edits("A", "f", "two", "two\ndebug");
    commit(&repo, "A").unwrap();
    repo.edits("A", "f", "two\ndebug", "two");

    assert_eq!(commit(&repo, "A"), Ok(true));

    assert_eq!(repo.sh("git show HEAD:f"), FIVE);
}

#[test]
fn lines_that_rest_on_uncommitted_ones_are_refused_until_those_are_committed() {
    for (first, second) in [(("two", "by B"), ("by B", "by A")), (("two", "two\nb1\nb2"), ("b1", "b1\nby A"))] {
        let repo = Repo::with(&[("f", FIVE)]);
        repo.edits("B", "f", first.0, first.1);
        repo.edits("A", "f", second.0, second.1);

        assert!(commit(&repo, "A").unwrap_err().contains("build on uncommitted lines of B. Commit B first"));
        assert_eq!((commit(&repo, "B"), commit(&repo, "A")), (Ok(true), Ok(true)));
        assert_eq!(repo.sh("git status --short"), "");
    }
    let repo = Repo::with(&[("f", FIVE)]);
    repo.person_edits("f", "two", "two\nmine");
    repo.edits("A", "f", "mine", "by A");
    assert!(commit(&repo, "A").unwrap_err().contains("build on work that is not committed"));
}

#[test]
fn hooks_run_on_a_checkout_of_the_commit_and_cannot_touch_the_live_tree() {
    let repo = Repo::with(&[("f", FIVE), ("other", "committed\n")]);
    repo.edits("A", "f", "two", "by A");
    repo.writes("B", "other", "uncommitted\n");
    repo.sh("git config core.hooksPath hooks; mkdir hooks; : > hooks/pre-commit; chmod +x hooks/pre-commit");
    let hook = |script: &str| fs::write(repo.root.join("hooks/pre-commit"), format!("#!/bin/sh\n{script}\n")).unwrap();

    hook("echo \"lint: $(cat other) ${HOME-hidden}\"; git diff --cached --name-only -- f; rm other; exit 1");
    assert!(commit(&repo, "A").unwrap_err().ends_with("lint: committed hidden\nf"));
    assert_eq!(repo.sh("cat other; git rev-list --count HEAD; git diff --cached"), "uncommitted\n1\n");

    hook("echo formatted >> f; git add f");
    let made = repo.commit("A").unwrap().unwrap();
    assert_eq!(made.changed_by_hooks, [std::path::Path::new("f")]);
    assert_eq!(repo.sh("git diff --cached; git show HEAD:f | tail -n 1"), "formatted\n");
}

#[test]
fn the_commit_is_signed_as_git_is_set_up_to() {
    let repo = Repo::with(&[("f", FIVE)]);
    let signer = repo.dir.path().join("sign");
    let script = "#!/bin/sh\ncat >/dev/null\nprintf '\\n[GNUPG:] SIG_CREATED \\n' >&2\necho a-signature\n";
    fs::write(&signer, script).unwrap();
    repo.sh(&format!(
        "chmod +x ../sign; git config commit.gpgsign true; git config gpg.format openpgp; git config gpg.program '{}'",
        signer.display()
    ));
    repo.edits("A", "f", "two", "by A");

    commit(&repo, "A").unwrap();

    assert!(repo.sh("git cat-file commit HEAD").contains("gpgsig a-signature"));
}

#[test]
fn line_end_settings_and_ignore_rules_apply() {
    let repo = Repo::with(&[
        (".gitattributes", "*.txt text eol=crlf\n"),
        (".gitignore", "*.log\n"),
        ("f.txt", "a\r\nb\r\nc\r\n"),
    ]);
    repo.edits("A", "f.txt", "a", "A");
    repo.writes("A", "run.log", "noise\n");
    repo.person_edits("f.txt", "c", "C");

    let made = repo.commit("A").unwrap().unwrap();

    assert_eq!(repo.sh("git cat-file blob HEAD:f.txt"), "A\nb\nc\n");
    assert_eq!(made.plan.left_out, [std::path::Path::new("run.log")]);
}

#[test]
fn it_works_in_a_linked_worktree_a_subfolder_and_before_the_first_commit() {
    for (setup, folder) in
        [("git worktree add -q ../linked", "../linked"), ("mkdir sub", "sub"), ("git switch -q --orphan new", ".")]
    {
        let main = Repo::with(&[("f", FIVE)]);
        main.sh(setup);
        let repo = Repo::at(tempfile::tempdir().unwrap(), main.root.join(folder).canonicalize().unwrap());
        repo.writes("A", "made", "1\n");

        assert_eq!(commit(&repo, "A"), Ok(true), "{setup}");

        assert_eq!(repo.sh("git show HEAD:./made; git status --short"), "1\n", "{setup}");
        repo.writes("A", "made", "2\n");
        assert_eq!(
            repo.ledger.changes().recent(&"A".into(), 1).unwrap()[0].head.as_deref(),
            Some(repo.sh("git rev-parse HEAD").trim())
        );
        repo.undo("A");
        assert_eq!(commit(&repo, "A"), Ok(true));
        assert_eq!(repo.sh("git ls-files made; git status --short"), "", "{setup}");
    }
}

#[test]
fn it_is_refused_outside_git_and_during_a_merge() {
    let repo = Repo::plain(&[]);
    repo.writes("A", "f", "1\n");
    assert!(commit(&repo, "A").unwrap_err().contains("git init"));

    let repo = Repo::with(&[]);
    repo.sh("git switch -qc side; git commit -q --allow-empty -m s; git switch -q main; git merge -q --no-ff --no-commit side");
    assert!(commit(&repo, "A").unwrap_err().contains("a merge is under way"));
}

#[test]
fn an_approved_commit_holds_what_was_shown_and_nothing_later() {
    let repo = Repo::with(&[("f", FIVE)]);
    let work = Selection::intent(&"A".into());
    let plan = || repo.ledger.plan_commit(&work, &CommitOptions::default()).unwrap().unwrap();
    let commit = |plan| repo.ledger.commit(&work, "m", &CommitOptions { approved: Some(&plan), ..Default::default() });
    repo.edits("A", "f", "two", "shown");

    let shown = plan();
    repo.edits("A", "f", "shown", "rewritten");
    repo.writes("A", "later", "x\n");
    commit(shown).unwrap();
    assert_eq!(repo.sh("git show HEAD:f; git show HEAD | grep -c later || :"), "one\nshown\nthree\nfour\nfive\n0\n");

    let shown = plan();
    assert_eq!(shown.files.iter().map(|file| file.path.to_str().unwrap()).collect::<Vec<_>>(), ["f", "later"]);
    repo.edits("B", "f", "one", "by B\nand more");
    repo.commit("B").unwrap();
    assert!(commit(shown).unwrap().is_some());

    for meanwhile in ["git switch -qc other", "sed -i.bak s/secret/public/ f"] {
        repo.writes("A", "f", repo.read("f") + "secret\n");
        let shown = plan();
        repo.sh(meanwhile);
        assert!(commit(shown).unwrap_err().to_string().contains("since the commit was approved"), "{meanwhile}");
    }
}

#[test]
fn locks_and_an_index_that_a_power_cut_left_are_cleared_at_the_next_start() {
    let repo = Repo::with(&[("f", FIVE)]);
    repo.edits("A", "f", "two", "by A");
    // At this point the index is replaced, and HEAD is locked and has not moved.
    let kill = "read -r _ script _ < .git/index.lock\n[ $1 != prepared ] || { mv .git/bailiwick-index.new .git/index; \
                kill -s KILL -- -$script; }";
    repo.person_writes(".git/hooks/reference-transaction", format!("#!/bin/sh\n{kill}\n"));
    repo.sh("chmod +x .git/hooks/*");
    assert!(repo.commit("A").is_err());
    assert_eq!(repo.sh("rm .git/hooks/*; find .git -name '*.lock' | wc -l").trim(), "3");

    let repo = Repo::at(repo.dir, repo.root);

    assert_eq!(
        repo.sh("find .git -name '*.lock' -o -name 'bailiwick*'; git diff --cached; git log --format=%s"),
        "start\n"
    );
    assert!(repo.commit("A").unwrap().is_some());
}
