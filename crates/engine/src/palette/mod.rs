//! The one search service behind every palette: everyday words, fuzzy titles and full text, newer first.

pub mod advice;
mod everyday;
pub mod form;
mod full_text;
mod fuzzy;
pub mod idle;
pub mod phrase;
mod sources;
mod words;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use bailiwick_known::providers;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use self::words::Words;
use crate::call::{Command, Kind, Surface};
use crate::commands::catalog;
use crate::workspace::{Workspace, intents};

pub use self::fuzzy::Fuzzy;
pub use crate::base::object_type::ObjectType;

/// What a full-text hit scores for each letter of the query: a little under the same letters in a title.
const TEXT_SCORE_A_LETTER: u32 = 18;
/// Added for each letter of a query that a title holds as it is, so that it outranks a guess at a typing error.
const SPELT_SCORE_A_LETTER: u32 = 20;
/// Added for an object touched just now. It halves after a day.
const RECENCY_SCORE: i64 = 24;
/// Added when the query is the whole title.
const EXACT_SCORE: u32 = 100;
const DAY_MS: i64 = 86_400_000;
/// So many things are also found by synonyms and typing errors. The catalog comes first, and then the newest.
const NAMED_THINGS: usize = 2000;

/// One thing to choose in a palette.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub id: String,
    pub kind: Kind,
    pub object_type: ObjectType,
    pub title: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub subtitle: String,
    pub score: u32,
    pub requires_approval: bool,
    pub payload: Invocation,
    /// Only for a recent command: whether it failed
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed: Option<bool>,
    /// It fits only some words of the query, which may well be meant for the agent.
    #[serde(skip)]
    pub is_loose: bool,
}

impl Row {
    /// For a command: what is typed after the slash.
    pub fn slash_name(&self) -> &str {
        self.id.strip_prefix("command:/").unwrap_or(self.payload.command.id)
    }
}

/// A call of a command, perhaps with arguments still to be asked for.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Invocation {
    #[serde(serialize_with = "by_id")]
    #[schemars(with = "String")]
    pub command: &'static Command,
    pub args: Value,
    /// If not empty, a form for just these comes first. `*` stands for all.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub asks: Vec<String>,
}

impl Invocation {
    pub fn new(command: &'static Command, args: Value) -> Self {
        Self { command, args, asks: Vec::new() }
    }

    pub fn asking(self, names: &[&str]) -> Self {
        Self { asks: names.iter().map(|name| (*name).to_owned()).collect(), ..self }
    }
}

/// A row in little memory, since there can be very many.
struct Item {
    object_type: ObjectType,
    kind: Kind,
    title: String,
    subtitle: String,
    /// When it was last touched, or 0.
    at: i64,
    /// Choosing it calls this, with the key as this argument.
    opens: (&'static Command, Option<&'static str>),
    key: String,
    /// The arguments of a command's row that has some.
    preset: Option<Box<Value>>,
    asks: &'static [&'static str],
}

impl Item {
    fn args(&self) -> Value {
        let preset = || self.preset.as_deref().cloned().unwrap_or_else(|| json!({}));
        self.opens.1.map_or_else(preset, |name| json!({name: self.key}))
    }

    fn row(&self, score: u32) -> Row {
        let command = self.opens.0;
        Row {
            id: format!("{}:{}", json!(self.object_type).as_str().unwrap_or_default(), self.key),
            kind: self.kind,
            object_type: self.object_type,
            title: self.title.clone(),
            subtitle: self.subtitle.clone(),
            score,
            requires_approval: command.risky,
            payload: Invocation::new(command, self.args()).asking(self.asks),
            failed: None,
            is_loose: false,
        }
    }

    /// What is searched word by word, beside the title.
    fn text(&self) -> Option<&str> {
        match self.object_type {
            ObjectType::Memory => Some(&self.key),
            ObjectType::Agent | ObjectType::Skill | ObjectType::Mcp => Some(&self.subtitle),
            _ => None,
        }
    }

    fn is_from_catalog(&self) -> bool {
        matches!(self.object_type, ObjectType::Command | ObjectType::App)
    }
}

/// A workspace's objects as they were at one moment.
pub struct Index {
    items: Vec<Item>,
    titles: Fuzzy,
    words: Words,
    /// For each item that has a text: its number, and that text in lower case.
    texts: Vec<(usize, String)>,
    sessions: HashMap<String, usize>,
    workspace: Option<Arc<Workspace>>,
    /// A model that is typed in full is offered too, listed or not.
    takes_any_model: bool,
    /// Why some kind of object is missing.
    pub problems: Vec<String>,
}

impl Index {
    /// The catalog alone, which needs no waiting.
    pub fn of_commands(surface: Surface) -> Self {
        Self::of(sources::commands(surface).collect(), None, Vec::new())
    }

    /// All that can follow a slash: the catalog, Markdown commands and skills.
    pub fn of_slash_commands(surface: Surface, workspace: &Workspace) -> Self {
        Self::of(sources::commands(surface).chain(sources::prompts(workspace, |_| true)).collect(), None, Vec::new())
    }

    /// What `/model` picks from.
    pub fn of_models(workspace: &Workspace) -> Self {
        Self::of_models_and(workspace, None)
    }

    /// The same, with the model that a flag has named.
    pub fn of_models_and(workspace: &Workspace, flagged: Option<&str>) -> Self {
        Self { takes_any_model: true, ..Self::of(sources::models(workspace, flagged), None, Vec::new()) }
    }

    /// Everything. A provider that fails leaves a problem, and the rest still work.
    pub fn build(surface: Surface, workspace: &Arc<Workspace>) -> Self {
        Self::gather(workspace, sources::commands(surface).chain(sources::presets()).collect(), true)
    }

    /// What another workspace's palette shows of this one: no commands, and of its files only those that agents changed.
    pub fn from_afar(workspace: &Arc<Workspace>) -> Self {
        Self::gather(workspace, Vec::new(), false)
    }

    fn gather(workspace: &Arc<Workspace>, mut items: Vec<Item>, has_all_files: bool) -> Self {
        let mut problems = Vec::new();
        for provide in sources::ALL {
            match provide(workspace) {
                Ok(provided) => items.extend(provided),
                Err(refusal) => problems.push(refusal.message),
            }
        }
        if has_all_files {
            items.extend(sources::other_files(workspace, &items));
        }
        problems.extend(full_text::catch_up(workspace).err().map(|refusal| refusal.message));
        Self::of(items, Some(Arc::clone(workspace)), problems)
    }

    /// The best `limit` rows for `query`. An empty query lists what there is, newest first.
    pub fn search(&self, query: &str, only: Option<ObjectType>, limit: usize) -> Vec<Row> {
        let is_wanted = |index: usize| only.is_none_or(|only| self.items[index].object_type == only);
        if let Some(name) = query.strip_prefix('/') {
            return self.slash_commands(name).into_iter().take(limit).collect();
        }
        let letters = query.chars().take(200).filter(|char| !char.is_whitespace()).count() as u32;
        // For each item: its score, whether it is a loose fit, and the excerpt that it was found by.
        let mut hits = BTreeMap::<usize, (u32, bool, Option<String>)>::new();
        let mut add = |index, score, is_loose, excerpt| {
            let hit = hits.entry(index).or_insert((0, true, excerpt));
            (hit.0, hit.1) = (hit.0.max(score), hit.1 && is_loose);
        };
        let terms = if self.takes_any_model { Vec::new() } else { self.words.terms(query) };
        let is_guessed = terms.iter().any(|term| term.is_guessed);
        for words in [query].into_iter().chain(self.without_verb(query)) {
            for (index, score) in self.titles.matches(words, is_wanted) {
                let is_spelt = is_guessed && self.titles.holds(index, words);
                add(index, score + u32::from(is_spelt) * SPELT_SCORE_A_LETTER * letters, false, None);
            }
        }
        for fit in self.fits(&terms, is_wanted) {
            add(fit.thing, everyday::score(fit, letters), !fit.is_whole, None);
        }
        for (index, excerpt) in self.text_hits(query).into_iter().filter(|(index, _)| is_wanted(*index)) {
            add(index, TEXT_SCORE_A_LETTER * letters, false, Some(excerpt));
        }
        let (now, mut hits) = (bailiwick_store::now_ms(), Vec::from_iter(hits));
        for (index, (score, ..)) in &mut hits {
            let item = &self.items[*index];
            // A command never ages.
            let age = if item.is_from_catalog() { 0 } else { now.saturating_sub(item.at).max(0) };
            let names = [item.title.as_str(), if item.is_from_catalog() { &item.key } else { "" }];
            let exact = names.iter().position(|name| !query.is_empty() && name.eq_ignore_ascii_case(query));
            let is_begun =
                query.contains(' ') && item.title.get(..query.len()).is_some_and(|it| it.eq_ignore_ascii_case(query));
            *score += exact.or(is_begun.then_some(1)).map_or(0, |place| EXACT_SCORE >> place);
            *score += (RECENCY_SCORE * DAY_MS / DAY_MS.saturating_add(age)) as u32;
        }
        let length = |index: usize| if query.is_empty() { 0 } else { self.items[index].title.len() };
        hits.sort_by_key(|(index, (score, is_loose, _))| (*is_loose, Reverse(*score), length(*index)));
        let row = |(index, (score, is_loose, excerpt)): (usize, (u32, bool, Option<String>))| {
            let row = self.items[index].row(score);
            Row { subtitle: excerpt.unwrap_or(row.subtitle), is_loose, ..row }
        };
        let mut rows: Vec<_> = hits.into_iter().take(limit).map(row).collect();
        if only.is_none_or(|only| only == ObjectType::Command) {
            rows.extend(self.pairs(query, &terms, letters));
            rows.sort_by_key(|row| (row.is_loose, Reverse(row.score)));
            rows.truncate(limit);
        }
        rows.extend(self.model_as_typed(query));
        rows
    }

    /// Only those whose name holds `typed`, since Enter would run one that merely has its letters.
    fn slash_commands(&self, typed: &str) -> Vec<Row> {
        let typed = typed.to_lowercase();
        let commands = self.items.iter().filter(|item| item.is_from_catalog() && item.preset.is_none());
        let mut rows: Vec<_> = commands.map(|item| item.row(0)).collect();
        let begins_a_word = |name: &str| intents::begins_a_word(name, &typed);
        rows.retain(|row| begins_a_word(row.slash_name()) || begins_a_word(&row.slash_name().replace('_', "-")));
        rows.sort_by_key(|row| {
            let name = row.slash_name();
            let length = if typed.is_empty() { 0 } else { name.len() };
            (name != typed, !name.ends_with(&format!(":{typed}")), !name.starts_with(&typed), length)
        });
        rows
    }

    fn model_as_typed(&self, query: &str) -> Option<Row> {
        let (provider, name) = query.split_once('/').filter(|_| self.takes_any_model)?;
        let is_new = !name.is_empty() && self.items.iter().all(|item| item.key != query);
        providers::find(provider).filter(|_| is_new).map(|_| sources::model(query, "as typed").row(0))
    }

    /// The row whose id is `id`.
    pub fn find(&self, id: &str) -> Option<Row> {
        let (_, key) = id.split_once(':')?;
        let with_arguments = || {
            let (command, args) = id.strip_prefix("command:")?.split_once(' ')?;
            let (command, args) = (catalog::find(command)?, serde_json::from_str(args).ok().filter(Value::is_object)?);
            Some(Row { id: id.to_owned(), ..idle::row(command.title, "", command, args) })
        };
        let mut rows = self.items.iter().filter(|item| item.key == key).map(|item| item.row(0));
        rows.find(|row| row.id == id).or_else(with_arguments)
    }

    pub fn object_count(&self) -> usize {
        self.items.len()
    }

    fn text_hits(&self, query: &str) -> Vec<(usize, String)> {
        let words = full_text::words(query);
        let Some(workspace) = self.workspace.as_ref().filter(|_| !words.is_empty()) else { return Vec::new() };
        let texts = self.texts.iter().filter(|(_, text)| words.iter().all(|word| text.contains(word)));
        let excerpt = |item: &Item| match item.object_type {
            ObjectType::Memory => full_text::excerpt(&item.key, &words),
            _ => item.subtitle.clone(),
        };
        let texts = texts.take(40).map(|(index, _)| (*index, excerpt(&self.items[*index])));
        // Titles still answer when the store does not.
        let sessions = full_text::sessions(workspace, &words).unwrap_or_default().into_iter();
        texts.chain(sessions.filter_map(|(id, excerpt)| Some((*self.sessions.get(&*id)?, excerpt)))).collect()
    }

    fn of(mut items: Vec<Item>, workspace: Option<Arc<Workspace>>, problems: Vec<String>) -> Self {
        // The few kinds come before the many, so that a flood of files or sessions cannot crowd them out.
        let is_many = |item: &Item| matches!(item.object_type, ObjectType::Artifact | ObjectType::Session);
        items.sort_by_key(|item| (!item.is_from_catalog(), is_many(item), Reverse(item.at)));
        let of_type = |wanted| items.iter().enumerate().filter(move |(_, item)| item.object_type == wanted);
        let label = |item: &Item| {
            if item.is_from_catalog() && item.preset.is_none() {
                format!("{} {}", item.key, item.title)
            } else {
                item.title.clone()
            }
        };
        let texts = items.iter().enumerate().filter_map(|(index, item)| Some((index, item.text()?.to_lowercase())));
        let entries: Vec<_> = everyday::entries().collect();
        let named =
            items.iter().enumerate().filter_map(|(index, item)| Some((index, everyday::names(item, &entries)?)));
        Self {
            words: Words::new(named.take(NAMED_THINGS)),
            titles: Fuzzy::new(items.iter().map(label)),
            texts: texts.collect(),
            sessions: of_type(ObjectType::Session).map(|(index, item)| (item.key.clone(), index)).collect(),
            items,
            workspace,
            takes_any_model: false,
            problems,
        }
    }
}

fn by_id<S: serde::Serializer>(command: &&Command, out: S) -> Result<S::Ok, S::Error> {
    out.serialize_str(command.id)
}
