//! Which extensions are installed, and what each brings to the library.

use std::fs;
use std::path::PathBuf;

use bailiwick_text as text;
use serde::{Deserialize, Serialize};

use super::{MAX_NAME_BYTES, Sort};
use crate::base::files;
use crate::base::outcome::Refusal;
use crate::workspace::Workspace;

pub(crate) const RECEIPT: &str = ".bailiwick.json";

/// What is kept of an install, inside its folder, so that the two come and go together.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Receipt {
    pub name: String,
    pub marketplace: String,
    pub version: Option<String>,
    pub description: String,
    pub source: String,
    /// `None` for a plain folder.
    pub commit: Option<String>,
    /// The SHA-256 of its files and of `parts`.
    pub digest: String,
    /// Where its definitions lie in the folder.
    pub parts: Vec<(Sort, PathBuf)>,
    /// What it has that bailiwick does not use, or did not copy.
    pub left_out: Vec<String>,
}

impl Receipt {
    pub fn id(&self) -> String {
        format!("{}@{}", self.name, self.marketplace)
    }

    pub fn pin(&self) -> String {
        self.commit.as_ref().map_or_else(|| format!("content {}", self.digest), |commit| format!("commit {commit}"))
    }
}

/// By name.
pub(crate) fn installed(workspace: &Workspace) -> Vec<Receipt> {
    let folders = fs::read_dir(workspace.dirs.extensions()).into_iter().flatten().flatten();
    let mut receipts: Vec<_> = folders.filter_map(|folder| receipt(workspace, folder.file_name().to_str()?)).collect();
    receipts.sort_by(|a, b| a.name.cmp(&b.name));
    receipts
}

pub(crate) fn receipt(workspace: &Workspace, name: &str) -> Option<Receipt> {
    let path = workspace.dirs.extensions().join(folder_name(name).ok()?).join(RECEIPT);
    let receipt: Receipt = serde_json::from_slice(&files::read_if_present(&path, 1 << 20).ok()??).ok()?;
    (receipt.name == name).then_some(receipt)
}

/// The name of an extension or a marketplace, as one harmless step of a path.
pub(crate) fn folder_name(written: &str) -> Result<String, Refusal> {
    let name = written.split_whitespace().collect::<Vec<_>>().join("-").to_lowercase().replace('_', "-");
    let is_plain = name.chars().all(|char| char.is_alphanumeric() || "-.".contains(char));
    if is_plain && name.starts_with(char::is_alphanumeric) && name.len() <= MAX_NAME_BYTES {
        return Ok(name);
    }
    let what = format!("\"{}\" cannot be a name.", text::one_line(written, 80));
    Err(Refusal::error(what, format!("One has up to {MAX_NAME_BYTES} bytes of letters, digits, dashes and dots.")))
}
