//! Whatever agents, the person, git and earlier commands have done, a view holds just what it should.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::time::Duration;

use bailiwick_ledger::{CommitOptions, Contents, Limits, Purpose, Selection, ViewOptions};

use crate::repo::Repo;

const FILES: [&str; 4] = ["a", "d/b", "d/e/c", "g"];

fn files_in(top: &Path) -> BTreeMap<String, String> {
    let walk = ignore::WalkBuilder::new(top).standard_filters(false).hidden(true).build().flatten();
    let read = |entry: ignore::DirEntry| {
        Some((entry.path().strip_prefix(top).unwrap().display().to_string(), fs::read_to_string(entry.path()).ok()?))
    };
    walk.filter_map(read).collect()
}

#[test]
fn a_view_is_right_after_any_history() {
    for seed in 0..std::env::var("BAILIWICK_SEEDS").map_or(4, |count| count.parse().unwrap()) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let start: Vec<_> = FILES.map(|file| (file, format!("{file} 0\n{file} 1\n{file} 2\n"))).into();
        let repo = Repo::with(&start.iter().map(|(file, text)| (*file, text.as_str())).collect::<Vec<_>>());
        for step in 0..40 {
            let (file, who) = (FILES[rng.usize(..FILES.len())], ["A", "B", "person"][rng.usize(..3)]);
            let anchor = format!("{file} {}\n", rng.usize(..3));
            let (line, new) = (format!("{anchor}{who} {step}\n"), format!("new/{who}-{step}"));
            match (rng.usize(..10), who) {
                (0..5, "person") => repo.person_edits(file, &anchor, &line),
                (0..5, _) => repo.edits(who, file, &anchor, &line),
                (5, "person") => repo.person_writes(&new, format!("{who} {step}\n")),
                (5, _) => drop(repo.writes(who, &new, format!("{who} {step}\n"))),
                (6, "person") => drop(repo.sh("git add -A; git commit -qm mine --allow-empty")),
                (6, _) => drop(repo.commit(who).unwrap()),
                (7, _) => drop(repo.sh(&format!("git add {file}"))),
                (8, _) => drop(repo.sh("git reset -q")),
                _ => drop(repo.sh("[ $(git rev-list --count HEAD) = 1 ] || git reset -q --soft HEAD~")),
            }

            let other = ["A", "B"][rng.usize(..2)];
            let (purpose, left_out) = (Purpose { intent: "any".into(), view: "own".into() }, [other.into()]);
            let options =
                ViewOptions { purpose: &purpose, contents: Contents::Without(&left_out), lend: &[], is_forced: true };
            let view = repo.ledger.enter_view(options).unwrap().unwrap();

            let committed = repo.sh("git grep -h '' HEAD -- ':!.orchestration'");
            let stays = |line: &&str| !line.starts_with(other) || committed.split_inclusive('\n').any(|it| it == *line);
            let mut expected = files_in(&repo.root);
            expected.values_mut().for_each(|text| *text = text.split_inclusive('\n').filter(stays).collect());
            expected.retain(|_, text| !text.is_empty());
            assert_eq!(files_in(view.tree()), expected, "seed {seed}, step {step}, without {other}");

            let mischief = [
                "echo x >> a",
                "rm g",
                "rm -r d",
                "mv d moved",
                "echo x > d/stray",
                "mv d/e e; rm -r d; mv e d; mv d/c d/b",
                "rm -r d; echo x > d",
                ":",
                ":",
            ];
            repo.sh(&format!("cd '{}'; {}", view.tree().display(), mischief[rng.usize(..mischief.len())]));
            // Otherwise it is as after a kill.
            if rng.bool() {
                view.leave(None).unwrap();
            }
        }
    }
}

/// The hooks' view skips the files that it has no reason to doubt. Another view, for which git checks them all, is the judge.
#[test]
fn hooks_get_their_commit_and_nothing_built_from_other_work_after_any_history() {
    for seed in 0..std::env::var("BAILIWICK_SEEDS").map_or(2, |count| count.parse().unwrap()) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let start = FILES.map(|file| (file, "first\n"));
        let repo = Repo::with(&[&start[..], &[(".gitignore", "*.o\nnode_modules/\n.orchestration\n")]].concat());
        repo.person_writes(".git/hooks/pre-commit", "#!/bin/sh\nfind -L * -type f | xargs grep -H ''");
        repo.sh("chmod +x .git/hooks/pre-commit; mkdir -p empty/inner");
        let enter = |intent: &str, contents: Contents| {
            let purpose = Purpose { intent: intent.into(), view: "own".into() };
            let options = ViewOptions { purpose: &purpose, contents, lend: &[], is_forced: true };
            let view = repo.ledger.enter_view(options).unwrap().unwrap();
            let files = files_in(view.tree());
            view.leave(None).map(|_| files).unwrap()
        };
        for step in 0..30 {
            let (file, folder) = (FILES[rng.usize(..3)], [".", "d", "d/e", "empty/inner", "new"][rng.usize(..5)]);
            let script = match rng.usize(..11) {
                0 | 1 => format!("echo person {step} >> {file}"),
                // A view goes by times, which are only so exact.
                2 | 3 => format!("mkdir -p {folder}; cat a d/b d/e/c > {folder}/all.o; sleep 0.03"),
                4 => format!("mkdir -p {folder}/node_modules; echo {step} > {folder}/node_modules/tool"),
                5 => format!("mkdir -p {folder}; echo {step} > {folder}/new{step}"),
                6 => format!("git add {file}"),
                7 => format!("git rm -qf --cached --ignore-unmatch {file}"),
                8 => "git add -A; git commit -qnm mine --allow-empty".to_owned(),
                9 => format!("git restore {file} || :"),
                _ => {
                    repo.writes("B", file, repo.read(file) + &format!("B {step}\n"));
                    enter("A", Contents::Without(&["B".into()]));
                    ":".to_owned()
                }
            };
            repo.sh(&script);
            repo.writes("A", "g", format!("A {step}\n"));
            let plan = repo.ledger.plan_commit(&Selection::intent(&"A".into()), &CommitOptions::default());
            let judge = enter("judge", Contents::Tree(&plan.unwrap().unwrap().tree));
            let tools = files_in(&repo.root).into_iter().filter(|(name, _)| name.contains("node_modules"));
            let lines = |(name, text): (String, String)| Vec::from_iter(text.lines().map(|it| format!("{name}:{it}")));
            let expected: BTreeSet<String> = judge.into_iter().chain(tools).flat_map(lines).collect();

            let seen = repo.commit("A").unwrap().unwrap().output;

            let seen = BTreeSet::from_iter(seen.lines().map(str::to_owned));
            assert!(expected.is_subset(&seen), "seed {seed}, step {step}: {:?}", expected.difference(&seen));
            // The judge withholds more, since it cannot tell that a file was unchanged a moment ago.
            let [live, committed] = ["cat a d/b d/e/c", "git grep -h '' HEAD"].map(|script| repo.sh(script));
            for (name, line) in seen.difference(&expected).filter_map(|line| line.split_once(':')) {
                let is_left_out = live.lines().any(|it| it == line) && !committed.lines().any(|it| it == line);
                assert!(name.ends_with(".o") && !is_left_out, "seed {seed}, step {step}: {name} has {line}");
            }
        }
    }
}

#[test]
fn what_is_remembered_of_a_file_ends_with_any_change_that_bears_on_it() {
    let repo = Repo::with(&[("f", "1\n2\n3\n")]);
    repo.edits("A", "f", "1\n", "1\nA\n");
    repo.edits("B", "f", "3\n", "3\nB\n");
    let without = |intent: &str| {
        // Nothing is remembered of a file that has only just changed.
        std::thread::sleep(Duration::from_millis(30));
        let (purpose, left_out) = (Purpose { intent: "any".into(), view: "own".into() }, [intent.into()]);
        let contents = Contents::Without(&left_out);
        let view = repo.ledger.enter_view(ViewOptions { purpose: &purpose, contents, lend: &[], is_forced: true });
        files_in(view.unwrap().unwrap().tree())["f"].replace('\n', "")
    };
    assert_eq!([without("A"), without("A"), without("B"), without("A")], ["123B", "123B", "1A23", "123B"]);
    repo.ledger.remove_views(Duration::ZERO, false).unwrap();
    repo.ledger.gc(Limits { max_age: Duration::ZERO, max_bytes: 0 }, &["A".into(), "B".into()], &[], false).unwrap();
    assert_eq!(without("A"), "123B");
    repo.person_edits("f", "2", "x");
    assert_eq!(without("A"), "1x3B");
    repo.edits("B", "f", "B", "C");
    assert_eq!(without("A"), "1x3C");
    repo.sh("git commit -qam all");
    assert_eq!(without("A"), "1Ax3C");
}
