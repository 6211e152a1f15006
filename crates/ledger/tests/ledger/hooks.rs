//! What commit hooks do, and what the person does while they run.

use bailiwick_ledger::Commit;

use crate::repo::Repo;

const FIVE: &str = "one\ntwo\nthree\nfour\nfive\n";
const FORMAT: &str = "tr A F < f > tmp; mv tmp f";

fn hooked(name: &str, script: &str) -> Repo {
    let repo = Repo::with(&[("f", FIVE), ("other", FIVE), (".gitignore", ".orchestration\n")]);
    repo.edits("A", "f", "two\n", "two\nby A\n");
    // A hook finds its view at the checkout's path, so what the person does meanwhile is done from out here.
    let (root, [asked, done]) = (repo.root.clone(), ["asked", "done"].map(|name| repo.dir.path().join(name)));
    repo.sh("mkfifo ../asked ../done");
    let as_person = format!("person() {{ echo \"$1\" > {}; cat {}; }}", asked.display(), done.display());
    if script.contains("person ") {
        std::thread::spawn(move || {
            let line = std::fs::read_to_string(asked).unwrap();
            let ran = std::process::Command::new("sh").args(["-c", &line]).current_dir(root).output();
            std::fs::write(done, ran.unwrap().stdout).unwrap();
        });
    }
    repo.person_writes(&format!(".git/hooks/{name}"), format!("#!/bin/sh\n{as_person}\n{script}\n"));
    repo.sh(&format!("chmod +x .git/hooks/{name}"));
    repo
}

fn commit(repo: &Repo) -> Commit {
    repo.commit("A").unwrap().unwrap()
}

fn words(repo: &Repo, object: &str) -> String {
    repo.sh(&format!("git show {object}")).trim().replace('\n', ", ")
}

#[test]
fn a_formatters_changes_reach_staged_files_and_are_not_committed_twice() {
    let repo = hooked("pre-commit", &format!("{FORMAT}; echo tidy >> other; git add -A"));
    repo.sh("mkdir node_modules; : > node_modules/tool");
    repo.person_edits("f", "three", "staged");
    repo.person_edits("other", "one", "staged");
    repo.sh("git add f other");

    let made = commit(&repo);

    assert_eq!(made.changed_by_hooks, ["f", "other"].map(std::path::Path::new));
    assert_eq!(words(&repo, "HEAD:f"), "one, two, by F, three, four, five");
    assert_eq!(words(&repo, ":f"), "one, two, by F, staged, four, five");
    assert_eq!(words(&repo, ":other"), "staged, two, three, four, five, tidy");
    assert_eq!(repo.sh("git diff f other"), "");
    assert!(repo.commit("A").unwrap().is_none());
    repo.edits("A", "f", "five", "last");
    commit(&repo);
    assert_eq!(words(&repo, "HEAD:f"), "one, two, by F, three, four, last");
    repo.edits("A", "f", "by F", "by A again");
    commit(&repo);
    assert_eq!(words(&repo, "HEAD:f"), "one, two, by F again, three, four, last");
}

#[test]
fn a_hook_that_fails_after_formatting_gets_a_second_go() {
    let repo = hooked("pre-commit", &format!("if grep -q A f; then {FORMAT}; exit 1; fi"));

    commit(&repo);

    assert_eq!(words(&repo, "HEAD:f"), "one, two, by F, three, four, five");
    assert_eq!(repo.sh("git diff HEAD; git diff --cached"), "");
}

#[test]
fn changes_that_are_not_kept_are_named() {
    let repo = hooked("pre-commit", FORMAT);
    assert_eq!(commit(&repo).unstaged_by_hooks, [std::path::Path::new("f")]);
    assert!(words(&repo, "HEAD:f").contains("by A"));

    let repo = hooked("pre-commit", "echo x >> other; echo \"$PWD/f: too long\"; exit 1");
    let error = repo.commit("A").unwrap_err().to_string();
    assert!(error.contains("what they changed in other was not kept"), "{error}");
    assert!(error.ends_with(&format!("{}/f: too long", repo.root.display())), "{error}");
}

#[test]
fn a_commit_that_a_post_commit_hook_adds_is_kept() {
    let repo = hooked("post-commit", "[ -e log ] || { echo x > log; git add log; git commit -qm Log; }");

    let made = commit(&repo);

    assert_eq!(made.id, repo.sh("git rev-parse HEAD~").trim());
    assert_eq!(repo.sh("git log --format=%s; git status --short"), "Log\nWork\nstart\n");
}

#[test]
fn what_the_person_stages_while_hooks_run_stays_staged() {
    let repo =
        hooked("pre-commit", "person 'echo late >> f; echo late > new; git add f new; git rm -q --cached other'");

    commit(&repo);

    assert_eq!(words(&repo, "HEAD:f"), "one, two, by A, three, four, five");
    assert_eq!(words(&repo, ":f"), "one, two, by A, three, four, five, late");
    assert_eq!(repo.sh("git diff --cached --name-status; ls .git | grep lock || true"), "M\tf\nA\tnew\nD\tother\n");
}

#[test]
fn staged_lines_that_would_take_the_commit_back_stop_it() {
    let script = format!("{FORMAT}; git add f; person 'tr A P < f > t; mv t f; git add f'");
    let repo = hooked("pre-commit", &script);

    assert!(repo.commit("A").unwrap_err().to_string().contains("what is staged in f overlaps"));

    assert!(words(&repo, ":f").contains("by P"));
    assert_eq!(repo.sh("git log --format=%s"), "start\n");
}

#[test]
fn a_commit_that_the_person_makes_while_hooks_run_stands() {
    let repo = hooked("pre-commit", "person 'echo x >> other; git commit -nqm Mine other'");

    assert!(repo.commit("A").unwrap_err().to_string().contains("another commit was made"));

    assert_eq!(repo.sh("git log --format=%s; git status --short"), "Mine\nstart\n M f\n");
}

#[test]
fn hooks_see_what_they_see_under_plain_git() {
    let report = "{ echo $0 $@; env | grep ^GIT_ | grep -v DATE | sort; git rev-parse --git-dir; git branch --show-current; \
                  git config user.email; git config core.hooksPath; git tag; git diff --cached --name-only; } >> LOG";
    for folder in [".git/hooks", "hooks"] {
        let repo = Repo::with(&[("f", FIVE), (".gitignore", ".orchestration\n")]);
        let log = repo.dir.path().join("log");
        for name in ["pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"] {
            repo.person_writes(&format!("{folder}/{name}"), report.replace("LOG", log.to_str().unwrap()));
        }
        repo.sh(&format!(
            "chmod +x {folder}/*-*; git config core.hooksPath {folder}; git add -A; git commit -q --allow-empty -m hooks
             git config -f ../work.conf user.email work@example.com; git tag v1; git switch -qc topic; rm ../log
             git config \"includeIf.gitdir:$PWD/.path\" \"$PWD/../work.conf\"; echo six >> f; git add f; git commit -qm plain"
        ));
        let plain = repo.sh("cat ../log; rm ../log");
        repo.edits("A", "f", "two", "by A");

        commit(&repo);

        assert_eq!(repo.sh("cat ../log"), plain);
        assert_eq!(repo.sh("git log -1 --format=%ae"), "work@example.com\n");
    }
}

#[test]
fn a_hooks_own_repository_and_its_cleaning_up_leave_the_real_one_alone() {
    let script = "git stash -q; git stash pop -q --index; git gc -q --prune=now\n\
                  cd \"$(mktemp -d ../XXXXXX)\"; git init -q; git config user.name Fixture; git config user.email f@example.org\n\
                  echo x > x; git add -A; git commit -qnm fixture";
    for (setup, folder) in [(":", "."), ("git worktree add -q ../linked", "../linked")] {
        let main = hooked("pre-commit", script);
        main.sh(&format!("{setup}; echo mine >> other; git stash -q; echo staged > new; git add new"));
        let repo = Repo::at(tempfile::tempdir().unwrap(), main.root.join(folder).canonicalize().unwrap());
        let state = "cat .git/config; git stash list; git show :new; git fsck --no-dangling";
        let before = main.sh(state);
        repo.edits("B", "f", "one", "by B");

        repo.commit("B").unwrap().unwrap();

        assert_eq!(repo.sh("git log --format=%s; git show --name-only --format="), "Work\nstart\nf\n");
        assert_eq!(main.sh(state), before);
    }
}

#[test]
fn the_hook_after_a_commit_finds_it_made_and_its_tags_and_files_are_kept() {
    let repo = hooked("post-commit", "git tag made; person 'git log -1 --format=%s; git diff --cached' > .git/seen");

    let made = commit(&repo);

    assert_eq!(repo.sh("git rev-parse made; cat .git/seen"), format!("{}\nWork\n", made.id));
}

#[test]
fn hooks_find_ignored_files_submodules_and_remotes_and_commit_none_of_them() {
    let script = "set -e; cat .env web/node_modules/tool lib/x; test ! -e target; git ls-remote origin; git add -A";
    let repo = hooked("pre-commit", script);
    repo.sh("git init -q ../lib; cd ../lib; echo lib > x; git add x
             git -c user.name=T -c user.email=t@example.com commit -qm x");
    repo.sh("git -c protocol.file.allow=always submodule -q add ../lib lib; git commit -qnm lib
             git remote add origin ../lib; mkdir -p web/node_modules target; : > target/CACHEDIR.TAG
             printf '.env\\nnode_modules/\\ntarget\\n' >> .gitignore; echo env > .env; echo tool > web/node_modules/tool");

    assert!(commit(&repo).output.starts_with("env\ntool\nlib\n"));

    assert_eq!(repo.sh("git show --name-only --format="), "f\n");
}

#[test]
fn hooks_lack_what_was_built_from_an_edit_that_came_after_their_last_run() {
    let repo = hooked("pre-commit", "cat *.o 2>&-; :");
    commit(&repo);
    repo.sh("mkdir lib; : > lib/x; git add lib; git commit -qnm lib
             echo '*.o' >> .git/info/exclude; echo early > early.o; sleep 0.05");
    assert_eq!(commit_again(&repo), "early");
    // In place, so that its folder shows nothing of it.
    repo.sh("echo unfinished >> lib/x; gzip < lib/x > late.o; sleep 0.05");
    assert_eq!(commit_again(&repo), "early");
    repo.sh("gzip < lib/x > early.o; sleep 0.05");

    assert_eq!(commit_again(&repo), "");
}

/// Commits one more change of A's, and gives what the hooks printed.
fn commit_again(repo: &Repo) -> String {
    repo.writes("A", "f", repo.read("f") + "more\n");
    commit(repo).output
}

#[test]
fn hooks_lack_what_was_built_from_work_that_was_away_for_a_commit() {
    let repo = hooked("pre-commit", "cat *.o 2>&-; :");
    commit(&repo);
    repo.person_edits("other", "one", "unfinished");
    repo.sh("echo '*.o' >> .git/info/exclude; cp other person.o; git stash -q; sleep 0.05");
    commit_again(&repo);
    repo.sh("git stash pop -q");
    assert_eq!(commit_again(&repo), "");

    repo.sh("git restore other; rm person.o");
    repo.edits("B", "other", "one", "by B");
    repo.sh("gzip < other > agent.o; sleep 0.05");
    repo.undo("B");
    commit_again(&repo);
    repo.redo("B");
    assert_eq!(commit_again(&repo), "");
}

#[test]
fn hooks_find_the_packages_of_a_folder_that_was_moved_away_and_back() {
    let repo = hooked("pre-commit", "cat web/ui/node_modules/tool 2>&-; :");
    repo.sh("mkdir -p web/ui/node_modules; : > web/ui/x; git add web; git commit -qnm web
             echo node_modules >> .git/info/exclude; echo tool > web/ui/node_modules/tool; sleep 0.05");
    assert_eq!(commit_again(&repo), "tool");
    repo.sh("mv web away");
    commit_again(&repo);
    repo.sh("mv away web");

    assert_eq!(commit_again(&repo), "tool");
}

#[test]
fn a_file_that_a_hook_and_the_person_both_removed_is_back_for_the_next_hook() {
    let repo = hooked("pre-commit", "if grep -q last f; then git add -u; elif grep -q more f; then rm other; fi");
    repo.sh("sleep 0.05");
    commit(&repo);
    repo.sh("rm other");
    commit_again(&repo);
    repo.sh("git restore other");
    repo.edits("A", "f", "five", "last");

    assert_eq!(commit(&repo).changed_by_hooks.len(), 0);
    assert_eq!(repo.read("other"), FIVE);
}

#[test]
fn a_landing_that_is_refused_leaves_no_lock_on_a_branch_or_off_it() {
    for start in [":", "git checkout -q --detach"] {
        let repo = hooked("reference-transaction", "[ $1 != prepared ] || [ ! -e .git/bailiwick-index.new ]");
        repo.sh(start);

        assert!(repo.commit("A").unwrap_err().to_string().contains("git would not move HEAD"));

        assert_eq!(repo.sh("git diff --cached; find .git -name '*.lock' -o -name 'bailiwick*'"), "");
    }
}

#[test]
fn a_hook_without_a_first_line_is_a_shell_script_and_a_missing_interpreter_refuses() {
    let repo = hooked("pre-commit", "");
    repo.sh("echo 'echo ran' > .git/hooks/pre-commit");
    assert_eq!(commit(&repo).output, "ran");
    repo.sh("echo '#!/no/such/program' > .git/hooks/pre-commit");
    repo.edits("A", "f", "five", "last");

    assert!(repo.commit("A").unwrap_err().to_string().contains("one of git's hooks refused"));
}
