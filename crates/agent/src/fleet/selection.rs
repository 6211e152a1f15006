//! Which intents a fleet is about.

use std::collections::HashMap;

use bailiwick_engine::fleet::members;
use bailiwick_engine::workspace::intents;
use bailiwick_engine::{Intent, IntentId, SessionId, Status, Workspace};
use bailiwick_text as text;

use crate::error::{Error, Result};

/// The intents `named`, or else the open ones and those that a killed fleet left unchecked. Each comes with the session
/// that worked on it last, where that matters, and its `depends_on` in the ids' own spelling.
pub(super) fn choose(workspace: &Workspace, named: &[IntentId]) -> Result<Vec<(Intent, Option<SessionId>)>> {
    let unsettled: HashMap<_, _> = members::unsettled_intents(workspace)?.into_iter().collect();
    let mut intents = Vec::new();
    if named.is_empty() {
        let is_owed = |intent: &Intent| intent.status == Status::Done && unsettled.contains_key(&intent.id);
        intents
            .extend(intents::all(workspace)?.into_iter().filter(|intent| intent.status.is_open() || is_owed(intent)));
    }
    for id in named {
        let intent = intents::find(workspace, id)?;
        intents.extend(intents.iter().all(|known| known.id != intent.id).then_some(intent));
    }
    for needed in intents.iter_mut().flat_map(|intent| &mut intent.depends_on) {
        if let Ok(known) = intents::find(workspace, needed) {
            *needed = known.id;
        }
    }
    if let Some(cycle) = cycle(&intents) {
        return Err(Error::Cycle(text::one_line(&cycle.join(" → "), 1000)));
    }
    let with_session = |intent: Intent| {
        let session = unsettled.get(&intent.id).filter(|_| intent.status == Status::Done).cloned();
        (intent, session)
    };
    Ok(intents.into_iter().map(with_session).collect())
}

/// A ring of open intents that wait for each other, with the first named again at the end.
fn cycle(intents: &[Intent]) -> Option<Vec<IntentId>> {
    let open = || intents.iter().filter(|intent| intent.status.is_open());
    let mut unvisited: HashMap<_, _> = open().map(|intent| (&intent.id, intent.depends_on.iter())).collect();
    for first in open() {
        let mut path = Vec::from_iter(unvisited.remove_entry(&first.id));
        while let Some((_, needs)) = path.last_mut() {
            let Some(next) = needs.next() else {
                path.pop();
                continue;
            };
            if let Some(start) = path.iter().position(|(id, _)| *id == next) {
                return Some(path[start..].iter().map(|(id, _)| *id).chain([next]).cloned().collect());
            }
            path.extend(unvisited.remove_entry(next));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cycle_is_named_without_what_only_leads_to_it() {
        for (graph, expected) in [
            ("a:b b:c c:b", Some("b c b")),
            ("a:a", Some("a a")),
            ("a:bc b:d c:d d:", None),
            ("a:z", None),
            ("a: b:ac c:d d:b", Some("b c d b")),
        ] {
            let intent = |(id, needs): (&str, &str)| Intent {
                id: id.into(),
                depends_on: needs.chars().map(Into::into).collect(),
                ..Intent::default()
            };
            let intents: Vec<_> = graph.split(' ').filter_map(|node| node.split_once(':')).map(intent).collect();
            assert_eq!(cycle(&intents).map(|ring| ring.join(" ")).as_deref(), expected, "{graph}");
        }
    }
}
