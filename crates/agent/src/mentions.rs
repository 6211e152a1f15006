//! Files that the person names with `@` come with their message, read under the same rules as the model's own reads.

use std::ops::Range;
use std::path::Path;

use bailiwick_engine::commands::{LIST_FILES, READ_FILE};
use bailiwick_model::Image;
use bailiwick_text as text;
use serde_json::json;

use crate::agent_core::AgentCore;

const MAX_MENTIONS: usize = 20;

/// A block of text for each file or folder that `prompt` mentions, and the images among them.
pub(crate) fn attachments(core: &AgentCore, prompt: &str) -> (Vec<String>, Vec<Image>) {
    let root = core.session.workspace().root();
    let (mut blocks, mut images) = (Vec::new(), Vec::new());
    // As with a pasted image in a line that comes back from an earlier chat.
    let is_gone = |path: &&str| path.starts_with('/') && existing(path, root).is_none();
    for path in mentioned(prompt).map(|place| &prompt[place]).filter(is_gone).take(MAX_MENTIONS) {
        core.notice(&format!("{} does not exist, so it was not attached.", text::one_line(path, 400)));
    }
    for path in mentioned(prompt).filter_map(|place| existing(&prompt[place], root)).take(MAX_MENTIONS) {
        let command = if root.join(path).is_dir() { LIST_FILES } else { READ_FILE };
        let result = core.call(command.id, json!({"path": path}));
        images.extend(serde_json::from_value(result.datum("image").clone()).ok());
        blocks.push(format!("{}:\n{}", text::inert(path, 400), text::fenced(result.text())));
    }
    (blocks, images)
}

/// `words` that were typed in `folder`, with each mention of something there spelt from `root`.
pub fn mentions_from_root(words: &str, folder: &Path, root: &Path) -> String {
    let below = folder.strip_prefix(root).ok().and_then(Path::to_str);
    let Some(below) = below.filter(|below| !below.is_empty() && !below.contains('"')) else { return words.to_owned() };
    let (mut respelt, mut copied) = (String::new(), 0);
    for place in mentioned(words) {
        let path = existing(&words[place.clone()], folder).filter(|path| !path.starts_with('/'));
        let Some(path) = path.filter(|_| place.start >= copied) else { continue };
        let quote = if below.contains(char::is_whitespace) && words[..place.start].ends_with('@') { "\"" } else { "" };
        respelt += &format!("{}{quote}{below}/{path}{quote}", &words[copied..place.start]);
        copied = place.start + path.len();
    }
    respelt + &words[copied..]
}

/// "@here" and "a@b.c" name nobody's file, and a sentence may go on straight after one that does.
fn existing<'a>(path: &'a str, folder: &Path) -> Option<&'a str> {
    let spellings = [path, path.trim_end_matches(['.', ',', ';', ':', '?', '!', ')'])];
    spellings.into_iter().find(|path| !path.is_empty() && folder.join(path).exists())
}

/// Where each path stands, without its `@` and its quotes.
fn mentioned(prompt: &str) -> impl Iterator<Item = Range<usize>> {
    let starts =
        prompt.match_indices('@').filter(|(at, _)| prompt[..*at].chars().next_back().is_none_or(char::is_whitespace));
    starts.map(|(at, _)| {
        let is_quoted = prompt[at + 1..].starts_with('"');
        let start = at + 1 + usize::from(is_quoted);
        let length = prompt[start..].find(|char: char| if is_quoted { char == '"' } else { char.is_whitespace() });
        start..length.map_or(prompt.len(), |length| start + length)
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_mention_starts_a_word_and_may_be_quoted() {
        let prompt = "@a.rs and\n@\"my file.png\", not me@host";
        let found: Vec<_> = super::mentioned(prompt).map(|place| &prompt[place]).collect();
        assert_eq!(found, ["a.rs", "my file.png"]);
    }

    #[test]
    fn a_mention_in_a_folder_with_a_space_gains_quotes() {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("my app");
        std::fs::create_dir_all(folder.join("a")).unwrap();
        let respelt = super::mentions_from_root("@a, @\"a\" @b @/", &folder, root.path());
        assert_eq!(respelt, "@\"my app/a\", @\"my app/a\" @b @/");
    }
}
