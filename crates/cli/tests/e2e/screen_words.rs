//! A next step is worded once, for the command line. This reads every message in the sources, and asks whether the
//! page and the chat have a button or a key for it.

use std::fs;
use std::path::{Path, PathBuf};

use bailiwick_engine::call::Surface;
use bailiwick_engine::commands::catalog;
use bailiwick_engine::palette::{advice, form};
use bailiwick_engine::{Dirs, Frontend, Session, open_workspace};
use regex::Regex;
use serde_json::json;

use crate::support::*;

/// Their messages can reach a screen.
const CRATES: [&str; 8] = ["agent", "engine", "intent", "known", "ledger", "model", "signin", "store"];

/// Only a shell can do these, except `gc`, which is named as a cause.
const FOR_A_SHELL: [&str; 12] = [
    "bailiwick approvals watch",
    "bailiwick doctor",
    "bailiwick gc",
    "bailiwick login --mcp",
    "bailiwick login chatgpt",
    "bailiwick run --agent",
    "bailiwick schedule run-due",
    "bailiwick serve",
    "bailiwick worker abandon",
    "--image",
    "--on",
    "--profile",
];

/// Flags of other programs, and those of messages that only the command line or a model is given, by their files.
const ON_NO_SCREEN: &[(&str, &str)] = &[
    ("agent/src/fleet/plan.rs", "--yes"),
    ("agent/src/kubernetes/standing.rs", "--namespace"),
    ("agent/src/verdict.rs", "--scope"),
    ("agent/src/verdict.rs", "--yes"),
    ("call/rewrite.rs", "--git"),
    ("commands/catalog.rs", "bailiwick do"),
    ("connect/mod.rs", "--host"),
    ("history/diff.rs", "--exclude"),
    ("ledger/src/patch.rs", "--git"),
    ("shell/execute_command.rs", "--session"),
];

#[test]
fn every_command_and_flag_that_a_message_names_is_a_step_on_a_screen() {
    let repo = Repo::new().intent("A", &["a"]);
    let workspace = open_workspace(&repo.root, Dirs { state: repo.home.clone(), config: repo.home.clone() }).unwrap();
    let session = Session::open(&workspace, None, Frontend::default()).unwrap();
    let is_a_step = |spelt: &str| {
        let intents = [None, Some("A".into())];
        intents.iter().any(|id| !advice::of_reason(&session, Surface::Page, id.as_ref(), spelt).steps.is_empty())
    };
    let fields: Vec<_> = catalog::all().flat_map(|command| form::fields(&session, command, &json!({}))).collect();
    let is_an_argument = |flag: &str| {
        let name = flag.trim_start_matches('-').replace('-', "_");
        fields.iter().any(|field| field.name == name || field.choices.contains(&name))
    };
    let [literal, value, bare_slash, spelt] = [
        r#"(?s)'"'|"(?:[^"\\]|\\.)*""#,
        r"\{[^}]*\}",
        r#"[" n]/\{\} [^"]"#,
        r"`(bailiwick [^`]*|--[a-z][^`]*)`|`[^`]*`| (--approvals [a-z]+|--[a-z][a-z-]+)",
    ]
    .map(|pattern| Regex::new(pattern).unwrap());
    let mut faults = Vec::new();
    for (file, source) in sources() {
        for message in literal.find_iter(&source) {
            let words = value.replace_all(message.as_str(), "A").replace("\\\n", "");
            if file.starts_with("engine/src/commands/") && bare_slash.is_match(message.as_str()) {
                faults.push(format!("{file}: a slash command needs backticks to be a step: {}", message.as_str()));
            }
            for found in spelt.captures_iter(&words) {
                let Some(line) = found.get(1).or(found.get(2)).map(|line| line.as_str()) else { continue };
                let is_excused = |(place, start): &(&str, &str)| file.ends_with(place) && line.starts_with(start);
                if FOR_A_SHELL.iter().any(|start| line.starts_with(start)) || ON_NO_SCREEN.iter().any(is_excused) {
                    continue;
                }
                // A flag of a command's message is one to repeat that call with, which the agent's crates cannot do.
                let is_in_a_call =
                    line.starts_with("--") && !["agent/", "model/"].iter().any(|it| file.starts_with(it));
                if !(is_a_step(&found[0]) || is_in_a_call && is_an_argument(line.split(' ').next().unwrap())) {
                    faults.push(format!("{file}: no step for {line}"));
                } else if file.starts_with("engine/src/commands/") && !is_marked(&source, message.start()) {
                    faults.push(format!("{file}: {line} does not go through `Call::advise` or a refusal"));
                }
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");

    let (_, choice) = sources().into_iter().find(|(file, _)| file == "model/src/choice.rs").unwrap();
    let ways_to_a_model = literal.find_iter(&choice).find(|it| it.as_str().contains("run `bailiwick login`")).unwrap();
    let shown = advice::of_reason(&session, Surface::Page, None, ways_to_a_model.as_str().trim_matches('"'));
    assert_eq!(shown.text.trim(), "Start with “Set up a model provider”.");
}

/// Whether the function around `at` hands something over as a next step.
fn is_marked(source: &str, at: usize) -> bool {
    let start = source[..at].rfind("fn ").unwrap_or(0);
    let end = source[at..].find("fn ").map_or(source.len(), |length| at + length);
    ["advise(", "Refusal::", "apply(call", "still_open("].iter().any(|mark| source[start..end].contains(mark))
}

/// Each file's path below `crates/`, and its code without comments and tests.
fn sources() -> Vec<(String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let (mut left, mut sources): (Vec<PathBuf>, _) =
        (CRATES.map(|name| root.join(name).join("src")).into(), Vec::new());
    while let Some(path) = left.pop() {
        if path.is_dir() {
            left.extend(fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|it| it == "rs") && !path.ends_with("tests.rs") {
            let text = fs::read_to_string(&path).unwrap();
            let code = text.split("#[cfg(test)]\nmod").next().unwrap().lines();
            let code: Vec<_> = code.filter(|line| !line.trim_start().starts_with("//")).collect();
            sources.push((path.strip_prefix(root).unwrap().to_string_lossy().into_owned(), code.join("\n")));
        }
    }
    sources
}
