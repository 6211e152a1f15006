//! Writing a whole file. An existing one keeps its encoding, byte-order mark and line ends.

use bailiwick_text::encoding::without_bom;
use bailiwick_text::{diff, line_ends};

use crate::call::rewrite::{self, Before, Rewrite, Rewritten};
use crate::commands::prelude::*;

pub const WRITE_TO_FILE: Command = Command::new::<WriteToFile>(tools::WRITE_TO_FILE, "Write a file", Kind::Create)
    .tool("Create a file, or replace all of one that you have read. Makes missing folders.")
    .terse("Create a file");

#[derive(Deserialize, JsonSchema)]
struct WriteToFile {
    #[serde(alias = "file_path")]
    path: String,
    content: String,
}

impl Action for WriteToFile {
    fn effect(&self) -> Effect<'_> {
        Effect::Write(self)
    }

    fn run(&self, call: &Call) -> Outcome {
        rewrite::apply(call, self)
    }
}

impl Rewrite for WriteToFile {
    fn path(&self) -> &str {
        &self.path
    }

    fn rewrite(&self, call: &Call, before: &Before) -> Result<Rewritten, Refusal> {
        if self.path.ends_with('/') {
            return Err(Refusal::error(format!("{} names a folder.", self.path), "Add the file's name."));
        }
        if !before.is_fresh() || before.is_unread {
            return Err(before.stale(call));
        }
        let has_bom = before.text.as_ref().is_some_and(|text| text.form.has_bom());
        let given = if has_bom { without_bom(&self.content) } else { &self.content };
        // Whoever writes a `\r` has chosen the line ends.
        let content = if given.contains("\r\n") {
            given.to_owned()
        } else {
            diff::restore_line_ends(before.content(), given, line_ends::usual(before.content()))
        };
        let (path, lines) = (before.path.display(), text::counted(content.lines().count(), "line"));
        let report = match &before.text {
            Some(old) if old.content == content => format!("{path} already holds exactly this, so nothing changed."),
            _ if before.exists() => format!("Wrote {path} ({lines})."),
            _ => format!("Created {path} ({lines})."),
        };
        Ok(Rewritten { content, report })
    }
}
