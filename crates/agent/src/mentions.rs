//! Files that the person names with `@` come with their message, read under the same rules as the model's own reads.

use bailiwick_engine::commands::{LIST_FILES, READ_FILE};
use bailiwick_model::Image;
use bailiwick_text as text;
use serde_json::json;

use crate::agent_core::AgentCore;

const MAX_MENTIONS: usize = 20;

/// A block of text for each file or folder that `prompt` mentions, and the images among them.
pub(crate) fn attachments(core: &AgentCore, prompt: &str) -> (Vec<String>, Vec<Image>) {
    let root = core.session.workspace().root();
    // "@here" and "a@b.c" name nobody's file, and a sentence may go on straight after one that does.
    let existing = |path: &str| {
        let spellings = [path, path.trim_end_matches(['.', ',', ';', ':', '?', '!', ')'])];
        spellings.into_iter().find(|path| !path.is_empty() && root.join(path).exists()).map(str::to_owned)
    };
    let (mut blocks, mut images) = (Vec::new(), Vec::new());
    for path in mentioned(prompt).filter_map(existing).take(MAX_MENTIONS) {
        let command = if root.join(&path).is_dir() { LIST_FILES } else { READ_FILE };
        let result = core.call(command.id, json!({"path": path}));
        images.extend(serde_json::from_value(result.datum("image").clone()).ok());
        blocks.push(format!("{}:\n{}", text::inert(&path, 400), text::fenced(result.text())));
    }
    (blocks, images)
}

fn mentioned(prompt: &str) -> impl Iterator<Item = &str> {
    let starts =
        prompt.match_indices('@').filter(|(at, _)| prompt[..*at].chars().next_back().is_none_or(char::is_whitespace));
    starts.filter_map(|(at, _)| match prompt[at + 1..].strip_prefix('"') {
        Some(quoted) => quoted.split('"').next(),
        None => prompt[at + 1..].split(char::is_whitespace).next(),
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_mention_starts_a_word_and_may_be_quoted() {
        let found: Vec<_> = super::mentioned("@a.rs and\n@\"my file.png\", not me@host").collect();
        assert_eq!(found, ["a.rs", "my file.png"]);
    }
}
