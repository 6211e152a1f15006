//! Adding entries to a JSON settings file and removing them. Comments, order and layout stay.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstObject, CstRootNode};
use serde_json::Value;

use super::agents::{ExternalAgent, Moment, SERVER_NAME};

pub(super) struct Entry {
    keys: Vec<&'static str>,
    value: Value,
    kind: Kind,
    /// If not, connecting takes it out.
    is_wanted: bool,
}

pub(super) enum Kind {
    /// The key is bailiwick's own.
    Member,
    /// The file needs the key, whoever wrote it.
    Required,
    /// One of a list.
    Item,
    /// One of a list, where an earlier connection's has the same ending.
    EndingIn(String),
    Hook(ExternalAgent),
}

impl Entry {
    pub fn new(kind: Kind, keys: &[&'static str], value: impl Into<Value>) -> Self {
        Self { keys: keys.to_vec(), value: value.into(), kind, is_wanted: true }
    }

    pub fn only_if(self, is_wanted: bool) -> Self {
        Self { is_wanted, ..self }
    }

    fn is_in(&self, settings: &Value) -> bool {
        let found = self.keys.iter().fold(settings, |value, key| &value[key]);
        match self.kind {
            Kind::Member => self.missing_from(found).next().is_none(),
            Kind::Required => !found.is_null(),
            _ => found.as_array().is_some_and(|items| items.contains(&self.value)),
        }
    }

    /// The person may have added to a member, as with variables or flags for the server.
    fn missing_from<'a>(&'a self, found: &'a Value) -> impl Iterator<Item = (&'a String, &'a Value)> {
        self.value.as_object().into_iter().flatten().filter(move |(key, own)| match (&found[*key], own) {
            (Value::Array(found), Value::Array(own)) => !found.starts_with(own),
            (found, own) => found != *own,
        })
    }

    /// `None` if a key on the way holds something of another kind.
    fn add(&self, top: &CstObject) -> Option<()> {
        let (last, parents) = self.keys.split_last()?;
        let parent = parents.iter().try_fold(top.clone(), |object, key| object.object_value_or_create(key))?;
        match (&self.kind, parent.object_value(last)) {
            (Kind::Member, Some(server)) if server.get("command").is_some() => {
                let found = server.to_serde_value().unwrap_or_default();
                self.missing_from(&found).for_each(|(key, value)| set(&server, key, value));
            }
            (Kind::Member | Kind::Required, _) => set(&parent, last, &self.value),
            (Kind::Item | Kind::EndingIn(_) | Kind::Hook(_), _) => {
                let list = parent.array_value_or_create(last)?;
                self.remove_from(&list);
                list.append(input(&self.value));
            }
        }
        Some(())
    }

    /// Takes along the lists and objects that it leaves empty. Tells whether anything went.
    fn remove(&self, object: &CstObject, keys: &[&str]) -> bool {
        let Some((member, deeper)) = keys.split_first().and_then(|(key, deeper)| Some((object.get(key)?, deeper)))
        else {
            return false;
        };
        let removed = match (&self.kind, deeper) {
            (Kind::Required, _) => false,
            (Kind::Member, []) => true,
            (_, []) => member.array_value().is_some_and(|list| self.remove_from(&list)),
            _ => member.object_value().is_some_and(|inner| self.remove(&inner, deeper)),
        };
        let is_empty = || member.value().is_some_and(|value| is_blank(&value.to_string()));
        if removed && (matches!((&self.kind, deeper), (Kind::Member, [])) || is_empty()) {
            member.remove();
        }
        removed
    }

    fn remove_from(&self, list: &CstArray) -> bool {
        let mut removed = false;
        for item in list.elements() {
            let value = item.to_serde_value().unwrap_or_default();
            let is_own = match (&self.kind, item.as_object().and_then(|group| group.array_value("hooks"))) {
                // The person may have put a handler of their own into the same group.
                (Kind::Hook(_), Some(handlers)) => {
                    let held_one = self.remove_from(&handlers);
                    removed |= held_one;
                    held_one && handlers.elements().is_empty()
                }
                (Kind::Hook(agent), None) => is_own_handler(&value, *agent),
                (Kind::EndingIn(ending), _) => value.as_str().is_some_and(|text| text.ends_with(ending)),
                _ => value == self.value,
            };
            if is_own {
                item.remove();
                removed = true;
            }
        }
        removed
    }
}

/// The new text, which is empty if nothing is left. An error completes a sentence about the file.
pub(super) fn edit(text: &str, entries: &[Entry], connect: bool) -> Result<String, String> {
    let root = parse(text)?;
    let top = root.object_value_or_create().ok_or("does not hold a JSON object")?;
    let (settings, mut has_changed) = (top.to_serde_value().unwrap_or_default(), false);
    for entry in entries {
        if !(connect && entry.is_wanted) {
            has_changed |= entry.remove(&top, &entry.keys);
        } else if !entry.is_in(&settings) {
            entry.add(&top).ok_or_else(|| format!("holds something unexpected at {}", entry.keys.join(".")))?;
            has_changed = true;
        }
    }
    let new = root.to_string();
    let is_required =
        |key: &str| entries.iter().any(|entry| matches!(entry.kind, Kind::Required) && entry.keys == [key]);
    let is_bare = top.properties().iter().all(|member| member.decoded_name().is_some_and(|key| is_required(&key)));
    Ok(match has_changed {
        false => text.to_owned(),
        // What is left of it has no text value, so a slash is a comment.
        true if is_bare && !new.contains('/') => String::new(),
        true => new,
    })
}

pub(super) fn value(text: &str) -> Option<Value> {
    parse(text).ok()?.to_serde_value()
}

pub(super) fn has_hook(settings: &Value, agent: ExternalAgent) -> bool {
    let gates = agent.events().into_iter().filter(|(_, moment)| *moment == Moment::BeforeTool);
    let groups = gates.flat_map(|(event, _)| settings["hooks"][event].as_array().into_iter().flatten());
    let mut handlers = groups.flat_map(|group| group["hooks"].as_array().into_iter().flatten().chain([group]));
    handlers.any(|handler| is_own_handler(handler, agent))
}

fn is_own_handler(handler: &Value, agent: ExternalAgent) -> bool {
    let words = handler["command"].as_str().and_then(shlex::split).unwrap_or_default();
    matches!(&words[..], [program, verb, id, ..] if program.contains(SERVER_NAME) && verb == "hook" && id == agent.id())
}

fn parse(text: &str) -> Result<CstRootNode, String> {
    let options = ParseOptions {
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        ..ParseOptions::default()
    };
    CstRootNode::parse(text, &options).map_err(|cause| format!("is not valid JSON: {cause}"))
}

fn set(object: &CstObject, key: &str, value: &Value) {
    match object.get(key) {
        Some(member) => member.set_value(input(value)),
        None => drop(object.append(key, input(value))),
    }
}

fn is_blank(container: &str) -> bool {
    container.trim_matches(|char: char| char.is_whitespace() || "[]{}".contains(char)).is_empty()
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(members) => {
            CstInputValue::Object(members.iter().map(|(key, value)| (key.clone(), input(value))).collect())
        }
    }
}
