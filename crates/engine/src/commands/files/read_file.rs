//! Reading a file: text in ranges, images as images, and a plain answer for the rest.
//!
//! Lines are not numbered, since every later request would pay for the numbers. Searches and edits give them.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};

use bailiwick_text::encoding::{self, Form, Text};

use super::missing::absent;
use crate::base::files::{self, MAX_TEXT_BYTES};
use crate::base::image;
use crate::call::rewrite;
use crate::commands::prelude::*;
use crate::session::seen;

pub const READ_FILE: Command = Command::new::<ReadFile>(tools::READ_FILE, "Read a file", Kind::Search)
    .tool("Read a text file or an image.")
    .terse("Read a file");

const DEFAULT_LINES: usize = 2000;

#[derive(Deserialize, JsonSchema)]
struct ReadFile {
    #[serde(alias = "file_path")]
    path: String,
    /// First line, from 1
    offset: Option<usize>,
    /// Lines
    limit: Option<usize>,
}

impl Action for ReadFile {
    fn effect(&self) -> Effect<'_> {
        Effect::Read(&self.path)
    }

    fn run(&self, call: &Call) -> Outcome {
        let path = call.workspace.shown(&call.target);
        let about = fs::metadata(&call.target).ok();
        if about.as_ref().is_some_and(|about| about.is_dir()) {
            let what = format!("{} is a folder.", path.display());
            return Err(Refusal::new(Code::ToolError, what, Next::call(tools::LIST_FILES, "to see what it holds")));
        }
        if let Some(huge) = about.filter(|about| about.is_file() && about.len() > MAX_TEXT_BYTES) {
            return self.read_huge(call, huge.len());
        }
        let bytes = files::read_if_present(&call.target, MAX_TEXT_BYTES)?;
        let mut output = match &bytes {
            Some(bytes) => self.show(call, bytes)?,
            None => return seen::saw(call.session, path, None).and(Err(absent(call))),
        };
        if output.data.as_ref().is_some_and(|data| data["partial"] == true) {
            // The read is about to count as having seen the whole file, so it must not hide anyone's edit.
            output.text += &rewrite::unseen_changes(call)?;
        }
        if path.is_relative() {
            seen::saw(call.session, path, bytes.as_deref())?;
        }
        Ok(output)
    }
}

impl ReadFile {
    fn show(&self, call: &Call, bytes: &[u8]) -> Outcome {
        let path = call.workspace.shown(&call.target).display();
        if let Some(Ok(image)) = image::prepare(bytes) {
            let data = json!({"image": {"media_type": image.media_type, "data": image.base64}});
            let (width, height) = image.size;
            return Ok(Output::new(format!("{path} is an image of {width} by {height} pixels.")).with_data(data));
        }
        let Some(Text { content, form }) = Text::decode(bytes) else { return Ok(binary(call, bytes.len() as u64)) };
        if content.is_empty() {
            return Ok(Output::new(format!("[{path} is empty.]")));
        }
        let total = content.lines().count();
        let mut output = self.excerpt(call, content.as_bytes(), &format!("of {total}"))?;
        if let Form::Legacy(_) = form {
            output.text += &format!("\n[The file is in {}, and edits keep it so.]", form.name());
        }
        let partial = output.data.is_some();
        Ok(output.with_data(json!({"lines": total, "partial": partial})))
    }

    fn read_huge(&self, call: &Call, size: u64) -> Outcome {
        let failed = |cause| files::io_refusal("read", &call.target, &cause);
        let mut reader = BufReader::with_capacity(1 << 16, File::open(&call.target).map_err(failed)?);
        if encoding::looks_binary(reader.fill_buf().map_err(failed)?) {
            return Ok(binary(call, size));
        }
        self.excerpt(call, reader, &format!("of a file of {size} bytes, too large for the edit tools"))
    }

    /// The lines asked for, as far as they fit, with a note on how to get the rest. `extent` describes the whole.
    fn excerpt(&self, call: &Call, mut reader: impl BufRead, extent: &str) -> Outcome {
        let failed = |cause: io::Error| files::io_refusal("read", &call.target, &cause);
        let (first, budget) = (self.offset.unwrap_or(1).max(1), call.session.output_budget());
        let wanted = self.limit.filter(|limit| *limit > 0).unwrap_or(DEFAULT_LINES);
        let mut skipped = 0;
        while skipped + 1 < first && !call.session.is_interrupted() && reader.skip_until(b'\n').map_err(failed)? > 0 {
            skipped += 1;
        }
        let (mut shown, mut count, mut line) = (String::new(), 0, Vec::new());
        let has_more = loop {
            line.clear();
            reader.by_ref().take(budget as u64 + 1).read_until(b'\n', &mut line).map_err(failed)?;
            if line.is_empty() || count == wanted || (count > 0 && shown.len() + line.len() > budget) {
                break !line.is_empty();
            }
            count += 1;
            shown += &String::from_utf8_lossy(&line).replace("\r\n", "\n");
            if line.len() > budget && !line.ends_with(b"\n") {
                shown =
                    text::clip(&shown, budget) + "\n[This line is cut. A command such as `cut -c` shows the rest.]\n";
                reader.skip_until(b'\n').map_err(failed)?;
            }
        };
        if count == 0 {
            let what = format!("{} has only {}.", self.path, text::counted(skipped, "line"));
            return Err(Refusal::error(what, "Give a smaller offset.").without_lesson());
        }
        if first > 1 || has_more {
            let next = first + count;
            let onward = if has_more { format!(" Use offset {next} to go on.") } else { String::new() };
            let gap = if shown.ends_with('\n') { "" } else { "\n" };
            shown += &format!("{gap}[Lines {first}-{} {extent}.{onward}]", next - 1);
            return Ok(Output::new(shown).with_data(json!({"partial": true})));
        }
        Ok(Output::new(shown))
    }
}

fn binary(call: &Call, size: u64) -> Output {
    let path = call.workspace.shown(&call.target).display();
    Output::new(format!("{path} is a binary file of {size} bytes, and is not shown. Try `file` or `xxd` on it."))
}
