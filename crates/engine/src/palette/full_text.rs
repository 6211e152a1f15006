//! Finding conversations by anything that was said in them.
//!
//! Messages are indexed when a palette opens, so that no step of an agent pays for it.

use bailiwick_ids::SessionId;
use bailiwick_text as text;

use crate::base::outcome::Refusal;
use crate::session::conversations;
use crate::workspace::Workspace;

/// Messages indexed in one transaction, so that agents never wait long for the database.
const BATCH: usize = 1000;
const NEWEST_HITS: usize = 1000;
const SESSIONS: usize = 8;
const MAX_WORDS: usize = 12;
/// A shorter word would be the start of too many others.
const LEAST_PREFIX: usize = 3;

/// Indexes the messages stored since the last time.
pub(super) fn catch_up(workspace: &Workspace) -> Result<(), Refusal> {
    while conversations::index(workspace, BATCH)? == BATCH {}
    Ok(())
}

/// The query's words in lower case. Only letters and digits get through, so nothing in them is query syntax.
pub(super) fn words(query: &str) -> Vec<String> {
    let words = query.split(|char: char| !char.is_alphanumeric()).filter(|word| !word.is_empty());
    let words: Vec<_> = words.take(MAX_WORDS + 1).map(str::to_lowercase).collect();
    let is_searchable = words.len() <= MAX_WORDS && words.iter().any(|word| word.len() >= LEAST_PREFIX);
    if is_searchable { words } else { Vec::new() }
}

/// The newest sessions with a message that holds all of `words`, each with an excerpt. The last may be unfinished.
pub(super) fn sessions(workspace: &Workspace, words: &[String]) -> Result<Vec<(SessionId, String)>, Refusal> {
    let is_prefix = words.last().is_some_and(|word| word.len() >= LEAST_PREFIX);
    let query = format!("\"{}\"{}", words.join("\" \""), if is_prefix { "*" } else { "" });
    let hits = conversations::matching(workspace, &query, NEWEST_HITS, SESSIONS)?.into_iter();
    Ok(hits.map(|(session, text)| (session, excerpt(&text.unwrap_or_default(), words))).collect())
}

/// A line's worth of `content`, from a little before the first word.
pub(super) fn excerpt(content: &str, words: &[String]) -> String {
    let found = words.first().and_then(|word| content.to_ascii_lowercase().find(word));
    let start = content.floor_char_boundary(found.unwrap_or(0).saturating_sub(16));
    format!("{}{}", if start > 0 { "…" } else { "" }, text::one_line(&content[start..], 120))
}
