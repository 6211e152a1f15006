//! Everyday words in the Command Center. Each line of `tests/phrases` has a phrase and the rows that would do for it.
//!
//! Models wrote both lists. The matching was tuned on the first, and the second's author had not seen it.

use bailiwick_engine::call::Surface;
use bailiwick_engine::palette::form::OnScreen;
use bailiwick_engine::palette::{Index, Row, phrase};
use bailiwick_engine::{Dirs, Frontend, Session, open_workspace};

use crate::support::*;

/// The phrases whose row is not among the first three, each with those that are.
fn missed(list: &str, surface: Surface) -> Vec<String> {
    let repo =
        Repo::new().file("src/cart/total.py", "").file("README.md", "").file("docs/shipping rules.md", "").committed();
    for name in ["Stock alerts", "Faster checkout page"] {
        repo.bailiwick(&["intent", "new", name]).succeeds();
    }
    let workspace = open_workspace(&repo.root, Dirs { state: repo.home.clone(), config: repo.home.clone() }).unwrap();
    let (index, session) =
        (Index::build(surface, &workspace), Session::open(&workspace, None, Frontend::default()).unwrap());
    let words = |text: &str| {
        let mut words: Vec<_> = text.split(' ').map(str::to_owned).collect();
        words.sort();
        words
    };
    let spelt = |row: &Row| {
        let values =
            row.payload.args.as_object().unwrap().values().map(|it| format!(" {}", it.to_string().trim_matches('"')));
        row.payload.command.id.to_owned() + &values.collect::<String>()
    };
    let miss = |line: &str| {
        let (query, wanted) = line.split_once('\t').unwrap();
        let mut rows = index.search(query, None, 3);
        let typed = phrase::as_typed(&session, &OnScreen::default(), query, rows.first());
        rows.insert(if typed.leads { 0 } else { rows.len() }, typed.row);
        let first: Vec<_> = rows.iter().take(3).map(spelt).collect();
        let is_found = first.iter().any(|row| wanted.split('|').any(|wanted| words(wanted) == words(row)));
        (!is_found).then(|| format!("{query}: wanted {wanted}, got {first:?}"))
    };
    list.lines().filter_map(miss).collect()
}

#[test]
fn the_first_row_is_no_guess_where_something_is_spelt_so_and_nothing_risky_on_a_stray_word() {
    let repo = Repo::new().file("pyproject.toml", "").file("src/commits.rs", "").committed();
    repo.bailiwick(&["intent", "new", "Broken signer"]).succeeds();
    let workspace = open_workspace(&repo.root, Dirs { state: repo.home.clone(), config: repo.home.clone() }).unwrap();
    let index = Index::build(Surface::Page, &workspace);
    let first = |query| index.search(query, None, 30).remove(0);

    for query in ["sign out", "signer back", "take signer"] {
        assert!(first(query).is_loose || !first(query).requires_approval, "{query}: {}", first(query).id);
    }
    for (query, id) in [
        ("back out signer", r#"command:undo {"intent":"INT-001"}"#),
        ("pyproject", "artifact:pyproject.toml"),
        ("open pyproject", "artifact:pyproject.toml"),
        ("comimt", "command:commit"),
        ("retry failed", "command:fleet_start"),
        ("restart crashed agents", "command:fleet_start"),
    ] {
        assert_eq!(first(query).id, id, "{query}");
    }
}

#[test]
fn nearly_every_phrase_finds_its_row_among_the_first_three() {
    for surface in [Surface::Page, Surface::Terminal] {
        let (before, after) = (
            missed(include_str!("../phrases/before.tsv"), surface),
            missed(include_str!("../phrases/after.tsv"), surface),
        );
        assert!(before.is_empty() && after.len() <= 5, "{surface:?}: {before:#?} {after:#?}");
    }
}
