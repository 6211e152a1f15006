//! Whatever agents, the person, git and earlier commands have done, a view holds the checkout less one intent's lines.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use bailiwick_ledger::{Contents, Purpose, ViewOptions};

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
