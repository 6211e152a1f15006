//! The shortcut sheet: a view of the catalog, with the keys that are in force.

use bailiwick_engine::call::Surface;
use bailiwick_engine::commands::catalog;

use super::pager::Page;
use crate::keymap::Keymap;
use crate::render::{ACCENT, BOLD, PLAIN, Row, row};

/// What the input understands by itself. None of it is a command.
const TYPING: [(&str, &str); 7] = [
    ("Enter", "Send. While the agent works, it steers the next step"),
    ("!command", "Run it yourself; the agent sees the outcome"),
    ("!!command", "The same, out of the agent's sight"),
    ("@file", "Attach a file or an image"),
    ("↑ ↓", "Earlier lines"),
    ("Tab", "Complete, or go to a waiting approval"),
    ("Ctrl+C", "Stop the command or agent; clear the draft; twice to quit"),
];

pub fn page(keymap: &Keymap) -> Page {
    let bound = catalog::offered_in(Surface::Terminal)
        .flat_map(|command| Some((keymap.keys(command).join(" "), command.title)).filter(|(keys, _)| !keys.is_empty()));
    let typing = TYPING.iter().map(|(keys, meaning)| ((*keys).to_owned(), *meaning));
    let slashes = catalog::offered_in(Surface::Terminal).map(|command| (format!("/{}", command.id), command.title));
    let sections: [(_, Vec<_>); 3] =
        [("Keys", bound.collect()), ("Typing", typing.collect()), ("Commands", slashes.collect())];
    let mut rows = Vec::new();
    for (heading, entries) in sections {
        let width = entries.iter().map(|(keys, _)| keys.len()).fold(21, usize::max);
        rows.push(row([(heading, BOLD)]));
        rows.extend(
            entries.iter().map(|(keys, meaning)| row([(&format!("  {keys:width$}  "), ACCENT), (meaning, PLAIN)])),
        );
        rows.push(Row::default());
    }
    Page::new("Shortcuts", rows)
}
