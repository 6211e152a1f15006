//! How a file spells, quotes and indents, and new YAML written to match.

use crate::Status;
use crate::fields::*;
use crate::file::{intent_list, prose};
use crate::source::Source;
use crate::yaml::{Entry, Form, Node, Value};

/// What is to be written under a key.
#[derive(Clone, Copy)]
pub(crate) enum Content<'a> {
    Text(&'a str),
    List(&'a [String]),
}

pub(crate) struct Style<'a> {
    source: &'a Source,
    /// The intents to learn from, the nearest first.
    models: Vec<&'a Node>,
}

impl<'a> Style<'a> {
    pub fn new(source: &'a Source, root: &'a Node, nearest: Option<&'a Node>) -> Self {
        Self { source, models: nearest.into_iter().chain(intent_list(root).items().iter().rev()).collect() }
    }

    fn examples(&self, field: Field) -> impl Iterator<Item = &'a Entry> {
        self.models.iter().filter_map(move |model| model.filled(field).or_else(|| model.field(field)))
    }

    fn entries(&self) -> impl Iterator<Item = &'a Entry> {
        self.models.iter().flat_map(|model| model.entries())
    }

    /// A key that means `field`. Other spellings of it are taken from the file, or formed like its other keys.
    pub fn key(&self, field: Field) -> String {
        let id = self.examples(ID).next();
        let name = match self.examples(field).next() {
            Some(example) => example.name().to_owned(),
            None => {
                let compound = self.entries().find(|entry| entry.is(&["owned_scope", "acceptance_criteria"]));
                let simple = self.examples(NAME).next().or(id);
                spelt_like(field[0], compound.or(simple).map_or("", Entry::name))
            }
        };
        scalar(&name, id.map_or(Form::Plain, |id| id.key.form), true)
    }

    pub fn status(&self, status: Status) -> String {
        let used: Vec<String> =
            self.examples(STATUS).filter(|entry| !entry.value.is_blank()).map(|entry| prose(&entry.value)).collect();
        if let Some(same) = used.iter().find(|word| word.parse() == Ok(status)) {
            return same.clone();
        }
        let model = used.first().map_or("PENDING", String::as_str);
        let upper = !model.contains(char::is_lowercase);
        let word = match status {
            Status::Active => "in_progress",
            Status::Done if upper => "completed",
            _ => status.into(),
        };
        if upper {
            word.to_uppercase()
        } else if model.starts_with(char::is_uppercase) {
            spelt_like(word, "Like This")
        } else {
            word.replace('_', "-")
        }
    }

    /// The quoting that this field has elsewhere, or else that of the names.
    pub fn quoting(&self, field: Field) -> Form {
        let values = [field, NAME, ID].into_iter().flat_map(|field| self.examples(field)).map(|entry| &entry.value);
        values.filter_map(quoting_of).next().unwrap_or(Form::DoubleQuoted)
    }

    /// How far a list's dashes stand to the right of its key, if the file writes its lists with dashes.
    fn list_indent(&self) -> Option<usize> {
        let mut lists = self.entries().filter(|entry| entry.is(SCOPE)).chain(self.entries());
        match lists.find(|entry| !entry.value.items().is_empty()) {
            Some(Entry { value: Node { form: Form::Flow, .. }, .. }) => None,
            Some(Entry { key, value: value @ Node { form: Form::Block, .. } }) => {
                Some(self.source.column(value.span.start).saturating_sub(self.source.column(key.lead)))
            }
            _ => Some(2),
        }
    }

    /// `key: value` for a map whose keys stand in `column`, or for one in braces.
    pub fn entry(&self, field: Field, content: Content, column: Option<usize>) -> String {
        let (key, quoting) = (self.key(field), self.quoting(field));
        match (content, column.zip(self.list_indent())) {
            (Content::Text(text), _) => format!("{key}: {}", scalar(text, quoting, column.is_none())),
            (Content::List(texts @ [_, ..]), Some((column, indent))) => {
                let margin = " ".repeat(column + indent);
                let lines = texts.iter().map(|text| format!("\n{margin}- {}", scalar(text, quoting, false)));
                format!("{key}:{}", lines.collect::<String>())
            }
            (Content::List(texts), _) => format!("{key}: {}", flow_list(texts, quoting)),
        }
    }
}

/// The quoting of a text, or of the last text in a list.
pub(crate) fn quoting_of(node: &Node) -> Option<Form> {
    let quotable = |node: &&Node| node.text().is_some() && !matches!(node.form, Form::Block | Form::Alias { .. });
    node.items().iter().chain([node]).rfind(quotable).map(|node| node.form)
}

/// A snake_case word in the case and with the separator of `model`.
fn spelt_like(word: &str, model: &str) -> String {
    let upper = model.contains(char::is_uppercase) && !model.contains(char::is_lowercase);
    let humped = !upper && model.chars().skip(1).any(char::is_uppercase);
    let separator = model.matches(['_', '-', ' ']).next().unwrap_or(if humped { "" } else { "_" });
    let parts = word.split('_').enumerate().map(|(index, part)| {
        let capital = if index == 0 { model.starts_with(char::is_uppercase) } else { humped };
        let (head, tail) = part.split_at(if upper { part.len() } else { usize::from(capital) });
        head.to_uppercase() + tail
    });
    parts.collect::<Vec<_>>().join(separator)
}

pub(crate) fn flow_list(texts: &[String], quoting: Form) -> String {
    format!("[{}]", texts.iter().map(|text| scalar(text, quoting, true)).collect::<Vec<_>>().join(", "))
}

/// A node on one line, with its aliases written out.
pub(crate) fn flow(node: &Node) -> String {
    match &node.value {
        Value::Null => "null".to_owned(),
        // Bare `true`, `10` and `<<` must stay bare: other programs give them a type.
        Value::Text(text) if node.form == Form::Plain && is_token(text) => text.clone(),
        Value::Text(text) => double_quoted(text),
        Value::List(items) => format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", ")),
        Value::Map(entries) => {
            let pairs = entries.iter().map(|entry| format!("{}: {}", flow(&entry.key), flow(&entry.value)));
            format!("{{{}}}", pairs.collect::<Vec<_>>().join(", "))
        }
    }
}

fn is_token(text: &str) -> bool {
    text != "-" && text.chars().all(|c| c.is_ascii_alphanumeric() || "_.+-<".contains(c))
}

/// `text` on one line, in the quoting wished for where that keeps it text.
pub(crate) fn scalar(text: &str, quoting: Form, in_brackets: bool) -> String {
    match quoting {
        _ if text.contains(needs_escape) => double_quoted(text),
        Form::Plain if is_safe_bare(text, in_brackets) => text.to_owned(),
        Form::SingleQuoted => format!("'{}'", text.replace('\'', "''")),
        _ => double_quoted(text),
    }
}

/// Whether every YAML reader, of version 1.1 too, takes `text` for text without quotes.
fn is_safe_bare(text: &str, in_brackets: bool) -> bool {
    const TYPED: [&str; 9] = ["null", "true", "false", "yes", "no", "on", "off", "y", "n"];
    let has_syntax = text.ends_with([' ', ':']) || text.contains(": ") || text.contains(" #");
    let breaks_brackets = in_brackets && text.contains([',', '[', ']', '{', '}', ':', '?']);
    let is_typed = TYPED.iter().any(|word| word.eq_ignore_ascii_case(text));
    text.starts_with(|c: char| c.is_alphabetic() || c == '/') && !(has_syntax || breaks_brackets || is_typed)
}

fn needs_escape(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// Uses only the escapes that JSON has too, so that a file written as JSON stays JSON.
fn double_quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            '\n' => quoted += "\\n",
            '\t' => quoted += "\\t",
            _ if needs_escape(c) => quoted += &format!("\\u{:04x}", u32::from(c)),
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}
