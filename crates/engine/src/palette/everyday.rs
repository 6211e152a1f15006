//! Finding commands by what people call them, alone or with what they are to act on, as in "commit stock alerts".

use serde_json::{Value, json};

use super::words::{self, Fit, Term};
use super::{Index, Invocation, Item, ObjectType, Row, form};
use crate::commands::{BLAME, DIFF, LOG, READ_FILE, UNDO};

const TABLE: &str = include_str!("everyday.tsv");
/// Of a query that has a word in common with many.
const WHOLE_ROWS: usize = 12;
const LOOSE_ROWS: usize = 3;
const PAIRS: usize = 3;
/// Between a thing that is named by itself and a pair that fits as well, the first wins.
const PAIR_QUALITY: f32 = 0.97;

/// One line of the table.
pub(super) struct Entry {
    pub command: &'static str,
    pub args: Value,
    pub title: &'static str,
    pub phrases: &'static str,
}

pub(super) fn entries() -> impl Iterator<Item = Entry> {
    TABLE.lines().filter(|line| !line.starts_with('#')).filter_map(|line| {
        let [call, title, phrases] = line.split('\t').collect::<Vec<_>>().try_into().ok()?;
        let (command, argument) = call.split_once(' ').unwrap_or((call, ""));
        let value = |text: &str| serde_json::from_str(text).unwrap_or_else(|_| json!(text));
        let args = argument.split_once('=').map_or_else(|| json!({}), |(name, text)| json!({name: value(text)}));
        Some(Entry { command, args, title, phrases })
    })
}

/// All that an item is called, if it is of the few that are found by words.
pub(super) fn names(item: &Item, entries: &[Entry]) -> Option<Vec<String>> {
    let own = |entry: &&Entry| entry.command == item.opens.0.id && entry.args == item.args();
    let phrases = entries.iter().filter(|_| item.is_from_catalog()).filter(own).flat_map(|it| it.phrases.split(", "));
    let first = match item.object_type {
        ObjectType::Intent => item.title.strip_prefix(&item.key).unwrap_or(&item.title),
        ObjectType::Command | ObjectType::App | ObjectType::Connector | ObjectType::Agent | ObjectType::Skill => {
            &item.title
        }
        _ => return None,
    };
    let id = match &item.preset {
        Some(args) => args["key"].as_str(),
        None => Some(item.key.trim_start_matches("view_")),
    };
    Some([first].into_iter().chain(id).chain(phrases).map(str::to_owned).collect())
}

/// What a fit scores for each of a query's letters. A whole one is above any chance match of letters.
pub(super) fn score(fit: Fit, letters: u32) -> u32 {
    (letters as f32 * if fit.is_whole { 22.0 + 18.0 * fit.quality } else { 15.0 * fit.quality }) as u32
}

impl Index {
    pub(super) fn fits(&self, terms: &[Term], wanted: impl Fn(usize) -> bool) -> Vec<Fit> {
        let mut fits = self.words.matches(terms, wanted);
        let whole = fits.iter().take_while(|fit| fit.is_whole).count();
        fits.truncate(whole.clamp(LOOSE_ROWS, WHOLE_ROWS));
        fits
    }

    /// Commands with an intent or a file filled in, where one part of the query names each.
    pub(super) fn pairs(&self, query: &str, terms: &[Term], letters: u32) -> Vec<Row> {
        let is_intent = |index: usize| self.items[index].object_type == ObjectType::Intent;
        let mut pairs: Vec<(Fit, String, &Item)> = Vec::new();
        for object in words::objects(terms.len()) {
            let verb = || [&terms[..object.start], &terms[object.end..]].concat();
            let intents = self.named(&terms[object.clone()], is_intent);
            let commands = if intents.is_empty() { Vec::new() } else { self.verbs(&verb()) };
            let taking = |fit: &Fit| Some((*fit, form::argument_for(self.items[fit.thing].opens.0, form::INTENT)?));
            for (command, argument) in commands.iter().filter_map(taking).take(PAIRS) {
                for intent in intents.iter().take(PAIRS) {
                    let quality = (command.quality * intent.quality).sqrt() * PAIR_QUALITY;
                    pairs.push((Fit { quality, ..command }, argument.clone(), &self.items[intent.thing]));
                }
            }
        }
        if let Some((verb, name)) = query.rsplit_once(' ').filter(|(_, name)| name.contains(['/', '.'])) {
            let files = self.titles.matches(name, |index| self.items[index].object_type == ObjectType::Artifact);
            let is_for_files =
                |fit: &Fit| [BLAME.id, DIFF.id, LOG.id, READ_FILE.id, UNDO.id].contains(&&*self.items[fit.thing].key);
            for command in self.verbs(&self.words.terms(verb)).into_iter().filter(is_for_files).take(PAIRS) {
                pairs.extend(files.iter().take(PAIRS).map(|(file, _)| (command, "path".into(), &self.items[*file])));
            }
        }
        pairs.sort_by(|a, b| b.0.quality.total_cmp(&a.0.quality));
        let mut rows: Vec<Row> = Vec::new();
        for (fit, argument, object) in pairs {
            let mut row = self.items[fit.thing].row(score(fit, letters) + super::RECENCY_SCORE as u32);
            row.payload.args[argument] = json!(object.key);
            (row.id, row.subtitle) = (id_of(&row.payload), object.title.clone());
            rows.extend(rows.iter().all(|known| known.id != row.id).then_some(row));
        }
        rows.truncate(PAIRS);
        rows
    }

    /// The query less a vague first word, as in "open readme", for things that are found by their letters.
    pub(super) fn without_verb<'q>(&self, query: &'q str) -> Option<&'q str> {
        let (first, rest) = query.split_once(' ')?;
        self.words.terms(first).iter().all(|term| term.is_vague).then_some(rest)
    }

    /// A risky command is not paired on a stray word of one of its names, such as the "out" of "back out".
    fn verbs(&self, terms: &[Term]) -> Vec<Fit> {
        let mut verbs = self.named(terms, |index| self.items[index].is_from_catalog());
        verbs.retain(|fit| fit.is_named || !self.items[fit.thing].opens.0.risky);
        verbs
    }

    fn named(&self, terms: &[Term], wanted: impl Fn(usize) -> bool) -> Vec<Fit> {
        let says_something = terms.iter().any(|term| !term.is_vague);
        self.words.matches(terms, wanted).into_iter().filter(|fit| fit.is_whole && says_something).collect()
    }
}

/// The id of a command's row that has arguments.
pub(super) fn id_of(Invocation { command, args, .. }: &Invocation) -> String {
    format!("command:{} {args}", command.id)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::commands::catalog;

    #[test]
    fn every_line_of_the_table_names_a_command_and_its_arguments() {
        assert_eq!(entries().count(), TABLE.lines().filter(|line| !line.starts_with('#')).count());
        for Entry { command, args, .. } in entries() {
            let schema = catalog::find(command).unwrap_or_else(|| panic!("{command}")).schema();
            assert!(args.as_object().unwrap().keys().all(|name| schema["properties"][name].is_object()), "{command}");
        }
    }
}
