//! Other programs that the person reaches from the chat: their editor, the clipboard and their shell.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use rustix::process::Signal;
use tempfile::TempPath;

use crate::terminal;

const PNG_START: &[u8] = b"\x89PNG";
const CLIPBOARDS: [&[&str]; 3] = [
    &["wl-paste", "--no-newline", "--type", "image/png"],
    &["xclip", "-selection", "clipboard", "-out", "-target", "image/png"],
    &["pngpaste", "-"],
];
const COPIERS: [&[&str]; 3] = [&["pbcopy"], &["wl-copy"], &["xclip", "-selection", "clipboard"]];

/// Asks the terminal too, which alone reaches the clipboard over SSH.
pub fn copy(text: &str) {
    let _ = write!(io::stdout(), "\x1b]52;c;{}\x07", BASE64_STANDARD.encode(text));
    let give = |line: &&[&str]| -> Option<bool> {
        let mut command = Command::new(line[0]);
        let mut child =
            command.args(&line[1..]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()?;
        let _ = child.stdin.take()?.write_all(text.as_bytes());
        Some(child.wait().ok()?.success())
    };
    let _ = COPIERS.iter().any(|line| give(line) == Some(true));
}

/// `draft` as the person's editor leaves it.
pub fn edit(draft: &str) -> anyhow::Result<String> {
    let file = tempfile::Builder::new().prefix("bailiwick-").suffix(".md").tempfile();
    let mut file = file.context("Cannot make a temporary file.")?;
    file.write_all(draft.as_bytes())?;
    let editor = bailiwick_engine::chosen_editor().unwrap_or_else(|| "vi".to_owned());
    let status = outside(|| bailiwick_engine::editor_command(&editor, file.path()).status())??;
    if !status.success() {
        bail!("The editor `{editor}` failed, so the draft is as it was. Set EDITOR to one that works.");
    }
    Ok(String::from_utf8_lossy(&std::fs::read(file.path())?).trim_end().to_owned())
}

pub fn suspend() -> io::Result<()> {
    Ok(outside(|| rustix::process::kill_current_process_group(Signal::TSTP))??)
}

/// Saves the clipboard's image in a temporary file.
pub fn clipboard_image() -> anyhow::Result<TempPath> {
    let ask = |line: &[&str]| Command::new(line[0]).args(&line[1..]).stdin(Stdio::null()).output().ok();
    let image = CLIPBOARDS.into_iter().filter_map(ask).find(|output| output.stdout.starts_with(PNG_START));
    let image = image.context(
        "The clipboard holds no image, or wl-paste, xclip or pngpaste is missing. You can also name a file with @.",
    )?;
    let mut file = tempfile::Builder::new().prefix("bailiwick-").suffix(".png").tempfile()?;
    file.write_all(&image.stdout)?;
    Ok(file.into_temp_path())
}

fn outside<T>(work: impl FnOnce() -> T) -> io::Result<T> {
    terminal::give_back();
    let outcome = work();
    terminal::take().map(|()| outcome)
}

/// Writes a file that the person named in `dir`. It never replaces one.
pub fn save_new(dir: &Path, typed: &str, content: &str) -> anyhow::Result<PathBuf> {
    let path = bailiwick_engine::expand_path(dir, typed);
    let written = File::create_new(&path).and_then(|mut file| file.write_all(content.as_bytes()));
    written.map_err(|cause| anyhow::anyhow!("{} cannot be written: {cause}. Name another file.", path.display()))?;
    Ok(path)
}
