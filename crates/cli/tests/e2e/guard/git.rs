//! Git's shared state: refused before its first step, or approved and run whole.

use super::*;

/// With another agent's edit, the person's staged and untracked files, and a change of A's own.
fn busy_repo() -> Repo {
    let repo = repo().file("docs/a.md", "B's edit\n").file("x.md", "staged\n").file("data.csv", "untracked\n");
    repo.sh("git add x.md; git branch other");
    repo.exec("echo new > src/a.md").succeeds();
    repo
}

fn everything(repo: &Repo) -> String {
    repo.sh("git status --short -- . ':!.orchestration'; git diff HEAD -- docs src x.md; git for-each-ref; git stash list; cat .git/HEAD; find .git -name '*.lock'")
}

#[test]
fn commands_on_shared_state_are_refused_whole() {
    let repo = busy_repo().file("target/x", "");
    let before = everything(&repo);
    for line in [
        "git stash",
        "git stash -u",
        "git reset --hard",
        "git reset",
        "git checkout -- .",
        "git restore :/",
        "git clean -fd",
        "git clean -fdx",
        "git add -A && git commit -m m",
        "git add .",
        "git commit -am m",
        "git commit -m m src/a.md",
        "git switch other",
        "git checkout -b new other",
        "git fetch -f . main:other",
        "git tag -f v1",
        "git config user.name x",
        "git branch -D other",
        "git -c alias.z=stash z",
        "echo ref: refs/heads/other > .git/HEAD",
    ] {
        assert_ne!(repo.exec(line).says("rejected").says("`commit` tool").status, Some(0), "{line}");
        assert_eq!(everything(&repo), before, "{line}");
    }
}

#[test]
fn the_way_that_a_refused_commit_names_works() {
    let repo = busy_repo();
    let model = repo.model(&[call("commit", serde_json::json!({"message": "Change a"}))]);
    repo.run(&model, &["commit it", "--intent", "A", "--approvals", "yes"]).succeeds();
    assert_eq!(
        repo.sh("git show --format= --name-only -- . ':!.orchestration'; git diff --cached --name-only"),
        "src/a.md\nx.md\n"
    );
}

#[test]
fn reading_is_free_and_may_refresh_the_index() {
    let repo = busy_repo();
    repo.sh("touch -d 2001-01-01 .orchestration/active_intents.yaml; git config alias.st status");
    let lines = "git status; git st; git diff; git log -p; git describe --always --dirty; git stash list; git add -n .
                 echo x | git hash-object -w --stdin; git write-tree; git update-index -q --refresh; git blame src/a.md";
    assert_eq!(repo.exec(lines).succeeds().stderr, "");
    assert_eq!(repo.questions(), [""; 0]);
}

#[test]
fn commands_on_paths_are_judged_by_all_of_them_beforehand() {
    let repo = busy_repo();
    repo.sh("git diff -R -- src docs > ../both.diff");
    let before = everything(&repo);
    for line in [
        "git add src docs",
        "git restore src/a.md docs/a.md",
        "git checkout HEAD -- '*.md'",
        "git restore --staged x.md",
        "git reset x.md",
        "git rm -f --cached src/a.md x.md",
        "git mv src/a.md x.md docs/a.md src",
        "git apply ../both.diff",
        "git apply < ../both.diff",
    ] {
        assert_ne!(repo.exec(line).status, Some(0), "{line}");
        assert_eq!(everything(&repo), before, "{line}");
    }
    repo.exec(
        "cd src && git add . && git reset -q a.md && git mv a.md b.md && git mv b.md a.md && git checkout HEAD .",
    )
    .succeeds();
    assert_eq!((repo.read("src/a.md").as_str(), repo.questions().len()), ("old\n", 0));
}

#[test]
fn a_patch_from_a_pipe_loses_no_file_to_a_refusal() {
    let repo = busy_repo();
    repo.exec("git diff -R -- src docs | git apply").exits(1).says("Left unchanged: docs/a.md");
    assert_eq!(repo.read("src/a.md") + &repo.read("docs/a.md") + &repo.sh("ls docs"), "old\nB's edit\na.md\n");
}

#[test]
fn an_approved_command_runs_whole_with_one_question_and_is_recorded() {
    let repo = busy_repo();
    repo.sh("git add .orchestration; git commit -qm records .orchestration; printf '#!/bin/sh\\necho hook > data.csv; true' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit");

    let heard = repo.run_approved(&[
        "git stash -q",
        "git stash pop -q",
        "git switch -qc topic --track main",
        "git commit -qam all",
    ]);

    assert_has(&heard[0], "Changed: docs/a.md, src/a.md. Deleted: x.md.");
    heard[..3].iter().for_each(|heard| assert_lacks(heard, "Error"));
    assert_has(&heard[3], "Left unchanged: data.csv");
    assert_eq!(repo.questions().len(), 4, "{:?}", repo.questions());
    assert_eq!(repo.sh("git log -1 --format=%s topic; git show topic:docs/a.md"), "all\nB's edit\n");
}

#[test]
fn a_linked_worktree_shares_the_rules_and_cannot_touch_the_main_checkout() {
    let mut repo = repo();
    repo.sh("git worktree add -q ../linked");
    repo.root.set_file_name("linked");
    repo.exec("echo new > src/a.md && git add src").succeeds();
    repo.exec("git commit -m m").says("rejected");
    for path in [".git", "../repo/src/a.md", "../repo/.git/hooks/pre-commit", "../repo/.git/config"] {
        repo.exec(&format!("echo >> {path}")).exits(1).says("scope_violation");
    }
}

#[test]
fn other_repositories_are_none_of_its_business() {
    repo()
        .exec("git clone -q . ../copy && cd ../copy && echo x > docs/a.md && git commit -qam m && git stash")
        .succeeds();
}

/// The remote's `main` and `topic` hold a commit that this checkout lacks.
fn behind_its_remote() -> Repo {
    let repo = repo();
    repo.sh(
        "git init -q --bare ../remote.git; git remote add origin ../remote.git; git commit -q --allow-empty -m theirs
             git push -q origin main main:topic; git reset -q --hard HEAD~; git clone -q ../remote.git ../copy 2>&1",
    );
    repo
}

fn exec_in(mode: &str, repo: &Repo, line: &str) -> Ran {
    Ran::of(repo.exec_command(line).env("BAILIWICK_GUARD", mode))
}

#[test]
fn a_refused_push_sends_nothing_however_it_is_started() {
    let repo = behind_its_remote();
    let remote = || repo.sh("git -C ../remote.git for-each-ref");
    let (before, git) = (remote(), repo.sh("command -v git"));
    for mode in ["watch", "fence", "scan"] {
        for (line, words) in [
            ("git push --force origin main", "Destroy remote history"),
            ("git push ../remote.git +main", "Destroy remote history"),
            ("cd / && git -C \"$OLDPWD\" push origin :topic", "Destroy remote history"),
            ("git push --del origin topic", "Destroy remote history"),
            ("git -c remote.origin.mirror=true push origin", "Destroy remote history"),
            ("git -c 'alias.p=push -f' p origin main", "Destroy remote history"),
            ("git -c 'alias.p=!git push -f' p origin main", "Destroy remote history"),
            ("git send-pack --force ../remote.git main", "Destroy remote history"),
            ("$(git --exec-path)/git-push -f origin main", "Destroy remote history"),
            ("env -i PATH=\"$PATH\" git push -f origin main", "Destroy remote history"),
            ("git -C ../copy push origin :topic", "Destroy remote history"),
            (&format!("{} push -f origin main", git.trim()), "estroy remote history"),
            ("git push -o -n origin main:new", "Publish with `git push"),
        ] {
            exec_in(mode, &repo, &format!("{line}; true")).exits(1).says("rejected").says(words);
            assert_eq!(remote(), before, "{mode}: {line}");
        }
        let mut alone = repo.command(&["exec", "--intent", "A", "--", "git", "push", "-f", "origin", "main"]);
        Ran::of(alone.env("BAILIWICK_GUARD", mode)).exits(126).says("Destroy remote history");
    }
}

#[test]
fn git_that_harms_nobody_starts_unasked() {
    for mode in ["watch", "fence", "scan"] {
        let repo = behind_its_remote();
        let lines = "set -e; git push -qnf origin main; git push -h || true; git ls-remote origin; git branch; git tag -l
                     echo x | git hash-object --stdin; git checkout -q src/a.md; git stash list; cd ..; mkdir far; git init -q --bare far
                     git clone -q repo near; cd near; git commit -q --allow-empty -m m; git push -qf ../far main; git reset --hard";
        exec_in(mode, &repo, lines).succeeds();
        assert_eq!((repo.questions().len(), repo.sh("git -C ../far log -1 --format=%s main")), (0, "m\n".into()));
    }
}

#[test]
fn an_approved_push_runs_whole_and_its_yes_does_not_cover_a_forced_one() {
    for mode in ["watch", "fence", "scan"] {
        let repo = behind_its_remote();
        repo.sh("printf '#!/bin/sh\\ngit push -qf --no-verify origin main' > .git/hooks/pre-push; chmod +x .git/hooks/pre-push");
        let model = repo.model(&[call("execute_command", serde_json::json!({"command": "git push origin main:new"}))]);
        Ran::of(repo.run_command(&model, &["go", "--intent", "A", "--approvals", "yes"]).env("BAILIWICK_GUARD", mode));

        let questions = repo.questions();
        assert!(
            matches!(&questions[..], [a, b] if a.starts_with("Publish") && b.starts_with("Destroy")),
            "{questions:?}"
        );
        assert_eq!(repo.sh("git -C ../remote.git rev-parse new"), repo.sh("git rev-parse main"));
    }
}

#[test]
fn without_a_watch_git_is_still_refused_before_it_takes_others_work() {
    let repo = busy_repo();
    let before = everything(&repo);
    for line in ["git stash", "git reset --hard", "git checkout other", "git commit -am m", "git branch -D other"] {
        exec_in("scan", &repo, line).exits(126).says("rejected");
        assert_eq!(everything(&repo), before, "{line}");
    }
    exec_in("scan", &repo, "git switch -qc new && git checkout -qb newer && git tag v1").succeeds();
}

#[test]
fn the_path_of_the_stand_in_can_be_remembered() {
    let repo = repo();
    let found = || exec_in("scan", &repo, "command -v git").succeeds().stdout;
    assert_eq!(found(), found());
    assert_eq!(
        repo.sh(&format!("{} commit -q --allow-empty -m mine; git log -1 --format=%s", found().trim())),
        "mine\n"
    );
}

#[test]
fn what_touches_nobodys_work_and_publishes_nothing_is_free() {
    for mode in ["watch", "fence", "scan"] {
        let repo = behind_its_remote().file("notes.txt", "the person's, and untracked");
        repo.sh("git config core.hooksPath .husky/_");
        exec_in(mode, &repo, "echo new > src/a.md").succeeds();
        for line in [
            "git fetch -q --prune && git remote update > /dev/null && git fetch -q origin topic:theirs",
            "git branch kept && git tag v1 && git tag -am 'Second' v2 && git branch -u origin/main",
            "git config core.hooksPath .husky/_ && git config user.name",
            "echo b > src/a.md; git stash -q; git stash pop -q; echo new > src/a.md",
            "git stash -q && git switch -q topic && git switch -q main",
            "git stash pop -q && git checkout -qb feature",
        ] {
            exec_in(mode, &repo, line).succeeds();
        }
        assert_eq!((repo.questions().len(), repo.read("src/a.md").as_str()), (0, "new\n"), "{mode}");
        assert_eq!(repo.sh("git config branch.topic.remote; git branch --show-current"), "origin\nfeature\n");

        exec_in(mode, &repo, "git stash -u").says("Move others' uncommitted work");
        repo.write("src/a.md", "new\nthe person's line in scope\n");
        exec_in(mode, &repo, "git stash").says("Move others' uncommitted work");
        repo.sh("git stash -q");
        exec_in(mode, &repo, "git stash pop").says("Move others' uncommitted work");
    }
}

#[test]
fn a_setting_that_names_a_program_is_answered_by_no_flag() {
    let repo = repo();
    let heard =
        repo.run_approved(&["git config pull.rebase true", "git config core.hooksPath src", "git config alias.x '!x'"]);
    assert_has(&heard[1], "outside the guard");
    assert_eq!(repo.sh("git config --local --get-regexp 'pull|hookspath|alias'"), "pull.rebase true\n");
}

#[test]
fn a_days_work_takes_four_questions() {
    ["watch", "fence"].into_iter().for_each(a_days_work);
}

fn a_days_work(mode: &str) {
    let repo =
        Repo::new().intent("A", &["src/**", "CHANGES"]).file("src/a", "1\n").file("CHANGES", "start\n").committed();
    repo.sh(
        "git clone -q --bare . ../remote.git; git remote add origin ../remote.git; git clone -q ../remote.git ../other
             cd ../other; echo theirs >> CHANGES; git commit -qam theirs; git push -q",
    );

    let heard = repo.run_approved_in(
        mode,
        &[
            "git switch -qc feature && echo 2 >> src/a && echo mine >> CHANGES",
            "git add -A && git commit -qm feature && git push -qu origin feature",
            "echo 3 >> src/a; git commit -qam follow-up && git push -q",
            "git fetch -q && git -c rebase.autoStash=true rebase origin/main; true",
            "sed -i '/^[<=>]/d' CHANGES && git add CHANGES && git rebase --continue",
            "git push -q --force-with-lease",
        ],
    );

    heard.iter().for_each(|heard| assert_lacks(heard, "Refused"));
    assert_has(&heard[3], "CONFLICT");
    assert_eq!(repo.questions().len(), 4, "{:?}", repo.questions());
    assert_eq!(
        repo.sh("git -C ../remote.git show feature:CHANGES feature:src/a"),
        "start\ntheirs\nmine\n1\n2\n3\n",
        "{heard:#?}"
    );
}

#[test]
fn a_remote_in_a_folder_outside_the_fence_takes_an_approved_push_and_nothing_else() {
    let (repo, far) = (repo(), tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
    let far = far.path().display();
    repo.sh(&format!("git init -q --bare {far}; git remote add origin {far}"));
    repo.exec(&format!("echo x > {far}/description")).exits(1).says("scope_violation");
    assert_lacks(&repo.run_approved(&["git push -qu origin main"])[0], "Left unchanged");
    assert_eq!(repo.sh(&format!("git -C {far} rev-parse main")), repo.sh("git rev-parse main"));
}
