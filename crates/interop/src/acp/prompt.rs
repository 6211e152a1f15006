//! An editor's prompt as mail for the agent.

use std::path::Path;

use agent_client_protocol::v1::schema::{ContentBlock, EmbeddedResourceResource};
use bailiwick_agent::mentions_from_root;
use bailiwick_engine::Mail;
use bailiwick_text as text;
use url::Url;

const MAX_BYTES: usize = 4 << 20;

/// A note for each attached text, then the person's words. A linked file becomes a mention, and so is read by the rules.
/// A typed path starts at the editor's `folder`.
pub(super) fn read(blocks: &[ContentBlock], folder: &Path, root: &Path) -> Result<Vec<Mail>, &'static str> {
    let (mut mail, mut words, mut attached_bytes) = (Vec::new(), String::new(), 0);
    for block in blocks {
        match block {
            ContentBlock::Text(typed) => words += &mentions_from_root(&typed.text, folder, root),
            ContentBlock::ResourceLink(link) => words += &mention(&link.uri, root),
            ContentBlock::Resource(embedded) => match &embedded.resource {
                EmbeddedResourceResource::TextResourceContents(content) => {
                    let name = text::inert(&file(&content.uri, root).unwrap_or_else(|| content.uri.clone()), 400);
                    let attached = text::fenced(&content.text);
                    mail.push(Mail::Note(format!("The person attached, from {name}:\n{attached}")));
                    words += &format!(" {name} ");
                    attached_bytes += content.text.len();
                }
                EmbeddedResourceResource::BlobResourceContents(blob) if file(&blob.uri, root).is_some() => {
                    words += &mention(&blob.uri, root);
                }
                _ => return Err("Only text and files can be attached. Save it, and link to the file."),
            },
            _ => return Err("A prompt can hold text and links to files. Link to an image's file instead."),
        }
    }
    if words.trim().is_empty() {
        return Err("The prompt is empty. Say what to do.");
    }
    if words.len() + attached_bytes > MAX_BYTES {
        return Err("The prompt is over the limit of 4 MiB. Link to large files instead.");
    }
    mail.push(Mail::Prompt(words.trim().to_owned()));
    Ok(mail)
}

fn mention(uri: &str, root: &Path) -> String {
    file(uri, root).map_or_else(|| format!(" {uri} "), |path| format!(" @\"{path}\" "))
}

/// The path that `uri` names, relative to `root` where it lies inside.
fn file(uri: &str, root: &Path) -> Option<String> {
    let path = Url::parse(uri).ok().filter(|url| url.scheme() == "file")?.to_file_path().ok()?;
    let inside = path.strip_prefix(root).ok().filter(|inside| *inside != "");
    inside.unwrap_or(&path).to_str().filter(|path| !path.contains('"')).map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_attached_binary_file_is_taken_as_a_link() {
        let attached = |uri| {
            let block = json!({"type": "resource", "resource": {"uri": uri, "blob": "AAAA"}});
            read(&[serde_json::from_value(block).unwrap()], Path::new("/root"), Path::new("/root"))
        };
        assert!(matches!(&attached("file:///root/p.png").unwrap()[..], [Mail::Prompt(words)] if words == "@\"p.png\""));
        assert!(attached("editor:///pasted").is_err());
    }
}
