//! One change as an Agent Trace record.

use std::fmt::Write;
use std::ops::Range;

use bailiwick_git as git;
use bailiwick_store::Hash;
use serde_json::{Value, json};

use super::class::classify;
use super::{SPEC_VERSION, VENDOR, line_hash};
use crate::delta::{Edit, placed};
use crate::text::Content;
use crate::{Author, Change, Kind, Ledger, Result};

/// A change that adds more lines than this has a hash for each range only, and none for each line.
const MAX_HASHED_LINES: usize = 2000;
/// The schema's limit.
const MODEL_CHARS: usize = 250;

impl Ledger {
    pub(super) fn trace_record(&self, id: String, change: &Change, author: &Author) -> Result<Value> {
        let blobs = self.store.blobs();
        let (old, new) = (Content::load(&blobs, change.old.as_ref())?, Content::load(&blobs, change.new.as_ref())?);
        let (class, rule) = classify(change, old.as_ref(), new.as_ref());
        // Lines that merely come back belong to whoever first wrote them.
        let writes = change.kind == Kind::Redo || change.delta.recall.is_none();
        let lines = new.as_ref().filter(|new| writes && !new.is_opaque()).map(Content::lines).unwrap_or_default();
        let ranges = if lines.is_empty() { Vec::new() } else { written(&change.delta.edit) };
        let range = |range: &Range<usize>| {
            let hash = Hash::of(&lines[range.clone()].concat());
            json!({"start_line": range.start + 1, "end_line": range.end, "content_hash": format!("sha256:{hash}")})
        };
        let hashed = ranges.iter().map(Range::len).sum::<usize>() <= MAX_HASHED_LINES;
        let (added, removed) = change.line_counts();
        let name = |path| git::prefix(&self.root).join(path).to_string_lossy().into_owned();
        let model = author.model.as_deref().map(model_id);
        let contributor = match change.kind {
            _ if author.unconfirmed => "unknown",
            Kind::Edit => "ai",
            _ => "mixed",
        };
        let mut record = json!({
            "version": SPEC_VERSION,
            "id": id,
            "timestamp": jiff::Timestamp::from_millisecond(change.at).unwrap_or_default().to_string(),
            "vcs": change.head.as_ref().map(|revision| json!({"type": "git", "revision": revision})),
            "tool": {"name": "bailiwick", "version": env!("CARGO_PKG_VERSION")},
            "files": [{"path": name(&change.path), "conversations": [{
                "url": format!("urn:bailiwick:session:{}", percent_encode(&author.session)),
                "contributor": {"type": contributor, "model_id": model},
                "ranges": ranges.iter().map(range).collect::<Vec<_>>(),
                "related": author.intent.as_ref().map(|intent| {
                    json!([{"type": "intent", "url": format!("urn:bailiwick:intent:{}", percent_encode(intent))}])
                }),
            }]}],
            "metadata": {VENDOR: {
                "intent_id": author.intent,
                "mutation_class": class,
                "class_rule": rule,
                "change": change.verb(),
                "unconfirmed": author.unconfirmed.then_some(true),
                "moved_from": change.moved_from.as_ref().map(name),
                "session": author.session,
                "turn": author.turn,
                "program": program(&author.command),
                "lines_added": added,
                "lines_removed": removed,
                "file_hash": change.new.map(|new| format!("sha256:{}", new.hash)),
                "line_hashes": hashed.then(|| ranges.iter().map(|range| line_hashes(&lines, range)).collect::<Vec<_>>()),
            }},
        });
        drop_nulls(&mut record);
        Ok(record)
    }
}

/// The added lines, less those that were only moved.
fn written(edit: &Edit) -> Vec<Range<usize>> {
    let mut moved: Vec<Range<usize>> = edit.moves.iter().map(|step| step.to..step.to + step.lines).collect();
    moved.sort_by_key(|range| range.start);
    let (mut moved, mut ranges) = (moved.into_iter().peekable(), Vec::new());
    for (hunk, mut start) in placed(&edit.hunks) {
        let end = start + hunk.added;
        while let Some(gap) = moved.next_if(|gap| gap.start < end) {
            ranges.push(start..gap.start);
            start = gap.end;
        }
        ranges.push(start..end);
    }
    ranges.retain(|range| !range.is_empty());
    ranges
}

/// Eight hex digits for the line before the range, for each line in it, and for the line after. Zeros are a file's end.
fn line_hashes(lines: &[&[u8]], range: &Range<usize>) -> String {
    let hash =
        |number: usize| number.checked_sub(1).and_then(|index| lines.get(index)).map_or(0, |line| line_hash(line));
    (range.start..=range.end + 1).fold(String::new(), |mut hex, number| {
        let _ = write!(hex, "{:08x}", hash(number));
        hex
    })
}

/// The trace is meant to be committed, and a command's arguments and variables may hold secrets.
fn program(command: &str) -> Option<&str> {
    let is_plain = |word: &&str| word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-./".contains(&byte));
    command.split_whitespace().next().filter(is_plain).map(without_folder)
}

/// Agent Trace names providers as models.dev does.
fn model_id(model: &str) -> String {
    const PROVIDERS: [(&str, &str); 4] = [
        ("bedrock/", "amazon-bedrock/"),
        ("chatgpt/", "openai/"),
        ("gemini/", "google/"),
        ("vertex/", "google-vertex/"),
    ];
    let model = without_folder(model);
    let renamed = PROVIDERS.iter().find_map(|(ours, theirs)| Some(format!("{theirs}{}", model.strip_prefix(ours)?)));
    renamed.as_deref().unwrap_or(model).chars().take(MODEL_CHARS).collect()
}

/// A path outside the checkout tells of the machine and its owner. A local model may be named by one too.
fn without_folder(name: &str) -> &str {
    let is_outside = name.starts_with('/') || ["//", "~/", "../"].iter().any(|sign| name.contains(sign));
    if is_outside { name.rsplit('/').next().unwrap_or(name) } else { name }
}

fn percent_encode(text: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._~".contains(&byte);
    text.bytes()
        .map(|byte| if is_plain(byte) { char::from(byte).to_string() } else { format!("%{byte:02X}") })
        .collect()
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
