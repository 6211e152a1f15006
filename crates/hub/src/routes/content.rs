//! What the page needs besides records: colours for code, a command's whole output, and a place for a pasted image.

use std::io::Write;
use std::path::Path;

use axum::Json;
use bailiwick_text as text;
use base64::prelude::{BASE64_STANDARD, Engine};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::colours::{self, Piece};
use crate::endpoint::Context;
use crate::problem::{Answer, Problem};

const MAX_LINES: usize = 2000;
/// A larger file is not read for what comes before a hunk.
const MAX_LEAD_BYTES: u64 = 256 << 10;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Code {
    /// A file's path, or a language
    name: String,
    /// At most 2,000
    lines: Vec<String>,
    #[serde(default)]
    is_diff: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Coloured {
    lines: Vec<Vec<Piece>>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Log {
    /// The name of the file that a cut result refers to
    name: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct Image {
    base64: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Saved {
    /// A message attaches it with @PATH
    path: String,
}

pub fn colours(context: &Context, Code { name, lines, is_diff }: Code) -> Answer<Json<Coloured>> {
    if lines.len() > MAX_LINES {
        return Err(Problem::bad_request(format!("There are over {MAX_LINES} lines. Send them in parts.")));
    }
    let file = || present_text(context.workspace.current().root(), &name).unwrap_or_default();
    Ok(Json(Coloured {
        lines: if is_diff { colours::diff(&name, &lines, &file()) } else { colours::code(&name, &lines) },
    }))
}

fn present_text(root: &Path, name: &str) -> Option<String> {
    let file = root.join(name).canonicalize().ok().filter(|file| file.starts_with(root))?;
    file.metadata().ok().filter(|it| it.is_file() && it.len() <= MAX_LEAD_BYTES)?;
    std::fs::read_to_string(file).ok()
}

pub fn output(context: &Context, Log { name }: Log) -> Answer<String> {
    let workspace = context.workspace.current();
    let file = Some(workspace.output_dir().join(&name)).filter(|_| !name.contains('/'));
    let bytes = file.and_then(|file| std::fs::read(file).ok());
    let bytes = bytes.ok_or_else(|| Problem::not_found("That output is no longer kept. Run the command again."))?;
    Ok(text::printable(&String::from_utf8_lossy(&bytes)))
}

pub fn image(context: &Context, image: Image) -> Answer<Json<Saved>> {
    let bytes =
        BASE64_STANDARD.decode(image.base64).map_err(|cause| Problem::bad_request(format!("base64: {cause}.")))?;
    let save = || -> std::io::Result<_> {
        let folder = context.workspace.current().output_dir();
        std::fs::create_dir_all(&folder)?;
        let mut file = tempfile::Builder::new().prefix("image-").tempfile_in(folder)?;
        file.write_all(&bytes)?;
        Ok(file.keep()?.1)
    };
    let path = save().map_err(|cause| Problem::conflict(format!("The image could not be saved: {cause}.")))?;
    Ok(Json(Saved { path: path.to_string_lossy().into_owned() }))
}
