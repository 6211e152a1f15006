//! Which open intent owns which files, one folder at a time, and where scopes overlap.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use bailiwick_intent::follows_another;
use serde::Serialize;

use crate::commands::files::missing::absent;
use crate::commands::prelude::*;
use crate::workspace::{intents, walk};

pub const MAP: Command = Command::new::<Map>("map", "Show which intent owns what", Kind::Search).quiet();

const MAX_WALKED: usize = 200_000;
const MAX_ENTRIES: usize = 1000;
const MAX_OVERLAPS: usize = 200;
const MAX_PAIRS: usize = 200_000;

#[derive(Deserialize, JsonSchema)]
struct Map {
    /// A folder; by default the root
    path: Option<String>,
}

/// A file or folder directly inside the mapped one.
#[derive(Default, Serialize)]
struct Entry<'a> {
    is_folder: bool,
    files: usize,
    /// For each intent, how many of the files it alone owns.
    owned: BTreeMap<&'a str, usize>,
    /// How many have several owners, and who those are.
    shared: usize,
    sharers: Vec<&'a str>,
}

#[derive(Serialize)]
struct Overlap<'a> {
    intents: Vec<&'a str>,
    /// 0 where only files that do not exist yet would have both owners.
    files: usize,
    example: String,
}

impl Action for Map {
    fn effect(&self) -> Effect<'_> {
        Effect::Read(self.path.as_deref().filter(|path| !path.is_empty()).unwrap_or("."))
    }

    fn run(&self, call: &Call) -> Outcome {
        let (workspace, root) = (call.workspace, call.workspace.root());
        if !call.target.is_dir() {
            return Err(absent(call).without_lesson());
        }
        let (mut intents, [personal, shared_rules]) = (intents::all(workspace)?, intents::ignore_rules(workspace)?);
        intents.retain(|intent| intent.status.is_open() || intent.status == bailiwick_intent::Status::Blocked);
        let (mut entries, mut overlaps, mut walked) = (BTreeMap::<String, Entry>::new(), BTreeMap::new(), 0);
        // Most intents have nothing in a given folder.
        let (all, mut near) = (Vec::from_iter(&intents), (None::<PathBuf>, Vec::new()));
        for file in walk::files(workspace, &call.target).take(MAX_WALKED) {
            let (Ok(path), Ok(below)) = (file.strip_prefix(root), file.strip_prefix(&call.target)) else { continue };
            let is_denied = |id| [&personal, &shared_rules].iter().any(|rules| rules.denies(path, false, id).is_some());
            let exists = |manifest: &Path| root.join(manifest).exists();
            let folder = path.parent().unwrap_or(path);
            if near.0.as_deref() != Some(folder) {
                near = (Some(folder.to_owned()), intents.iter().filter(|it| it.scope.reaches(folder)).collect());
            }
            let asked = if follows_another(path, exists) { &all } else { &near.1 };
            let owners = asked.iter().filter(|intent| intent.scope.owns_with(path, exists)).map(|intent| &*intent.id);
            let is_protected = workspace.protected.why(&file).is_some();
            let owners: Vec<&str> = owners.filter(|id| !is_protected && !is_denied(id)).collect();
            let entry = entries.entry(below.iter().next().unwrap_or_default().to_string_lossy().into()).or_default();
            entry.count(&owners, below.iter().count() > 1);
            if owners.len() > 1 {
                let first = || Overlap { intents: owners.clone(), files: 0, example: path.to_string_lossy().into() };
                overlaps.entry(owners.clone()).or_insert_with(first).files += 1;
            }
            walked += 1;
        }
        let mapped = call.target.strip_prefix(root).unwrap_or(root);
        let pairs =
            intents.iter().enumerate().flat_map(|(index, one)| intents[..index].iter().map(move |other| [other, one]));
        for [one, other] in pairs.take(MAX_PAIRS) {
            let (both, mut places) = (vec![&*one.id, &*other.id], one.scope.common_places(&other.scope));
            let is_known = || overlaps.keys().any(|owners: &Vec<&str>| both.iter().all(|id| owners.contains(id)));
            let place = places.find(|it| it.starts_with(mapped) || mapped.starts_with(it));
            if let Some(place) = place.filter(|_| overlaps.len() <= MAX_OVERLAPS && !is_known()) {
                let example = place.to_string_lossy().into();
                overlaps.insert(both.clone(), Overlap { intents: both, files: 0, example });
            }
        }
        let is_cut = walked == MAX_WALKED || entries.len() > MAX_ENTRIES || overlaps.len() > MAX_OVERLAPS;
        let mut entries: Vec<_> = entries.into_iter().collect();
        entries.sort_by_key(|(_, entry)| !entry.is_folder);
        entries.truncate(MAX_ENTRIES);
        let overlaps: Vec<Overlap> = overlaps.into_values().take(MAX_OVERLAPS).collect();
        let page = describe(&entries, &overlaps) + if is_cut { "[There is more. Map a folder of it.]\n" } else { "" };
        let named = |(name, entry): &(String, Entry)| {
            let mut fields = json!(entry);
            fields["name"] = json!(name);
            fields
        };
        let entries: Vec<_> = entries.iter().map(named).collect();
        Ok(Output::new(page).with_data(json!({"entries": entries, "overlaps": overlaps, "is_cut": is_cut})))
    }
}

impl<'a> Entry<'a> {
    fn count(&mut self, owners: &[&'a str], is_folder: bool) {
        (self.is_folder, self.files) = (is_folder, self.files + 1);
        match owners {
            [] => {}
            [owner] => *self.owned.entry(owner).or_default() += 1,
            several => {
                self.shared += 1;
                self.sharers.extend(several);
                self.sharers.sort();
                self.sharers.dedup();
            }
        }
    }
}

fn describe(entries: &[(String, Entry)], overlaps: &[Overlap]) -> String {
    let mut page = String::new();
    for (name, entry) in entries {
        let part = |who: &str, count| {
            if count == entry.files { who.into() } else { format!("{who} ({count} of {})", entry.files) }
        };
        let mut owners: Vec<String> = entry.owned.iter().map(|(id, count)| part(id, *count)).collect();
        owners.extend((entry.shared > 0).then(|| part(&entry.sharers.join(" and "), entry.shared)));
        let name = text::one_line(name, 200) + if entry.is_folder { "/" } else { "" };
        let _ = writeln!(page, "{name:30} {}", if owners.is_empty() { "-".into() } else { owners.join(", ") });
    }
    for Overlap { intents, files, example } in overlaps {
        let (intents, example) = (intents.join(" and "), text::one_line(example, 200));
        let _ = match files {
            0 => writeln!(page, "{intents} may overlap in files that do not exist yet, at ./{example}"),
            _ => writeln!(page, "{intents} overlap in {}, such as {example}.", text::counted(*files, "file")),
        };
    }
    if page.is_empty() { "No files.\n".into() } else { page }
}
