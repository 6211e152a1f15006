//! Reading the records that this ledger did not write: other clones', and the many dialects of other tools.

use std::path::{Path, PathBuf};

use bailiwick_text::encoding::bytes_without_bom;
use serde_json::Value;

use super::VENDOR;
use crate::Entry;
use crate::text::split_lines;

/// One file's share of a record.
pub(super) struct Traced {
    pub entry: Entry,
    pub ranges: Vec<TracedRange>,
}

pub(super) struct TracedRange {
    /// Counted from 0.
    pub start: usize,
    pub lines: usize,
    pub content_hash: String,
    /// Of the line before, each line, and the line after. Empty in other tools' records.
    pub line_hashes: Vec<u32>,
}

/// Lines that people and merges leave between records.
const REMARKS: [&str; 5] = ["#", "<<<<<<<", "|||||||", "=======", ">>>>>>>"];

/// What a record says of each file, and whether all of it could be read.
pub(super) fn entries_of(record: &[u8], prefix: &Path) -> (Vec<Traced>, bool) {
    let lines = split_lines(bytes_without_bom(record));
    let is_remark = |line: &[u8]| REMARKS.iter().any(|sign| line.starts_with(sign.as_bytes()));
    let text = lines.into_iter().filter(|line| !is_remark(line)).collect::<Vec<_>>().concat();
    let read = |text: &[u8]| {
        let (records, is_whole) = objects_in(text);
        (records.iter().flat_map(|record| files_of(record, prefix)).collect(), is_whole)
    };
    let strict = read(&text);
    if strict.1 { strict } else { read(&without_trailing_commas(String::from_utf8_lossy(&text).as_bytes())) }
}

/// Up to the first fault. A list of records may begin before `text` and end after it, so its signs are passed over.
fn objects_in(mut text: &[u8]) -> (Vec<Value>, bool) {
    let mut objects = Vec::new();
    while let Some(start) = text.iter().position(|byte| !byte.is_ascii_whitespace() && !b"[,]".contains(byte)) {
        let mut values = serde_json::Deserializer::from_slice(&text[start..]).into_iter::<Value>();
        match values.next() {
            Some(Ok(object @ Value::Object(_))) => objects.push(object),
            _ => return (objects, false),
        }
        text = &text[start + values.byte_offset()..];
    }
    (objects, true)
}

fn without_trailing_commas(json: &[u8]) -> Vec<u8> {
    let (mut kept, mut is_in_string, mut is_escaped) = (Vec::with_capacity(json.len()), false, false);
    for &byte in json {
        if !is_in_string && b"]}".contains(&byte) {
            let before = kept.trim_ascii_end();
            kept.truncate(before.strip_suffix(b",").unwrap_or(before).len());
        }
        is_in_string ^= byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        kept.push(byte);
    }
    kept
}

/// The first of `keys` that holds text.
fn text<'a>(value: &'a Value, keys: &[&str]) -> Option<&'a str> {
    keys.iter().find_map(|key| value[key].as_str().filter(|text| !text.is_empty()))
}

fn number(value: &Value, keys: &[&str]) -> Option<usize> {
    keys.iter().find_map(|key| value[key].as_u64()).map(|number| number.min(u32::MAX.into()) as usize)
}

fn list<'a>(value: &'a Value, key: &str) -> &'a [Value] {
    value[key].as_array().map_or(&[], Vec::as_slice)
}

/// A flat record is its own file, and a file without conversations is its own conversation.
fn list_or_self<'a>(value: &'a Value, key: &str) -> &'a [Value] {
    Some(list(value, key)).filter(|list| !list.is_empty()).unwrap_or(std::slice::from_ref(value))
}

fn files_of(record: &Value, prefix: &Path) -> Vec<Traced> {
    let ours = &record["metadata"][VENDOR];
    let local = |name: &str| {
        let path: PathBuf = Path::new(name.trim_start_matches("./")).into();
        path.strip_prefix(prefix).map(Path::to_owned).unwrap_or(path)
    };
    let mut found = Vec::new();
    for file in list_or_self(record, "files") {
        let Some(path) = text(file, &["path", "relative_path", "relativePath", "file_path", "filePath"]) else {
            continue;
        };
        for conversation in list_or_self(file, "conversations") {
            let hashes = list(ours, "line_hashes").iter().map(Some).chain(std::iter::repeat(None));
            let ranges: Vec<_> = list(conversation, "ranges")
                .iter()
                .zip(hashes)
                .filter_map(|(range, hashes)| read_range(range, hashes))
                .collect();
            let model_keys = ["model_id", "model_identifier", "modelIdentifier", "model", "actor_id"];
            let entry = Entry {
                at: text(record, &["timestamp"]).and_then(|at| at.parse().ok()).map(jiff::Timestamp::as_millisecond),
                verb: text(ours, &["change"]).unwrap_or("changed").to_owned(),
                path: local(path),
                moved_from: text(ours, &["moved_from"]).map(local),
                added: number(ours, &["lines_added"]).unwrap_or_else(|| ranges.iter().map(|range| range.lines).sum()),
                removed: number(ours, &["lines_removed"]).unwrap_or(0),
                intent: intent_of(record, conversation).map(Into::into),
                session: text(ours, &["session"])
                    .or_else(|| text(conversation, &["url", "session_id"]))
                    .map(Into::into),
                turn: ours["turn"].as_i64(),
                unconfirmed: ours["unconfirmed"] == true,
                model: text(&conversation["contributor"], &model_keys)
                    .or_else(|| text(record, &model_keys))
                    .map(str::to_owned),
                command: text(ours, &["program"])
                    .or_else(|| text(record, &["endpoint", "tool", "tool_name"]))
                    .map(str::to_owned),
                ..Entry::default()
            };
            found.push(Traced { entry, ranges });
        }
    }
    found
}

fn intent_of<'a>(record: &'a Value, conversation: &'a Value) -> Option<&'a str> {
    let related = |kind: &str| {
        let link = list(conversation, "related").iter().find(|link| link["type"] == kind)?;
        text(link, &["value"]).or_else(|| text(link, &["url"])?.rsplit([':', '/']).next())
    };
    let named = [&record["metadata"][VENDOR], record, &record["metadata"]];
    let named = named.into_iter().find_map(|place| text(place, &["intent_id", "intentId", "spec_id"]));
    named.filter(|&id| id != "UNSPECIFIED").or_else(|| related("intent")).or_else(|| related("specification"))
}

fn read_range(range: &Value, line_hashes: Option<&Value>) -> Option<TracedRange> {
    let start = number(range, &["start_line", "startLine"])?.checked_sub(1)?;
    let lines = number(range, &["end_line", "endLine"])?.checked_sub(start).filter(|&lines| lines > 0)?;
    let content_hash =
        text(range, &["content_hash", "contentHash"]).unwrap_or_default().trim_start_matches("sha256:").to_owned();
    let hex = line_hashes.and_then(Value::as_str).filter(|hex| hex.len() == 8 * (lines + 2)).unwrap_or_default();
    let hash = |digits: &[u8]| u32::from_str_radix(std::str::from_utf8(digits).ok()?, 16).ok();
    let line_hashes = hex.as_bytes().chunks(8).map(hash).collect::<Option<_>>().unwrap_or_default();
    Some(TracedRange { start, lines, content_hash, line_hashes })
}
