//! Reading and rewriting files without harming them.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::Path;
use std::time::Duration;

use bailiwick_ledger::Error as LedgerError;
use bailiwick_store::Hash;
use bailiwick_text::{encoding, line_ends};

use super::outcome::{Code, Refusal};
use super::paths;

/// Larger files are read in pieces, and changed only by commands.
pub(crate) const MAX_TEXT_BYTES: u64 = 16 << 20;
/// How long to wait for another writer of the same file.
pub(crate) const LEASE_WAIT: Duration = Duration::from_secs(10);
const RECORD_TRIES: usize = 5;

/// A regular file's bytes, or `None` if there is no such file.
pub(crate) fn read_if_present(path: &Path, limit: u64) -> Result<Option<Vec<u8>>, Refusal> {
    let failed = |cause| io_refusal("read", path, &cause);
    let about = match fs::metadata(path) {
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(None),
        about => about.map_err(failed)?,
    };
    // Opening a pipe or a device could wait for ever.
    if !about.is_file() {
        let kind = if about.is_dir() { "a folder" } else { "a pipe, socket or device" };
        return Err(Refusal::error(format!("{} is {kind}.", path.display()), "A regular file is needed here."));
    }
    let mut bytes = Vec::new();
    if about.len() <= limit {
        bytes.reserve_exact(about.len() as usize);
        File::open(path).and_then(|file| file.take(limit + 1).read_to_end(&mut bytes)).map_err(failed)?;
    }
    if about.len().max(bytes.len() as u64) > limit {
        let limit = if limit < 1 << 20 { format!("{} KiB", limit >> 10) } else { format!("{} MiB", limit >> 20) };
        let what = format!("{} is larger than the limit of {limit}.", path.display());
        return Err(Refusal::error(what, "Make it smaller, or work on it with a shell command."));
    }
    Ok(Some(bytes))
}

/// A text file's content with `\n` line ends, or `None` if it is absent or binary.
pub(crate) fn read_text_if_present(path: &Path) -> Result<Option<String>, Refusal> {
    let text = read_if_present(path, MAX_TEXT_BYTES)?.and_then(|bytes| encoding::Text::decode(&bytes));
    Ok(text.map(|text| line_ends::unix(&text.content)))
}

/// Rewrites, all or nothing, a file of the user's outside the checkout. It has mode 0600 from the first byte.
pub(crate) fn update_private(path: &Path, change: impl Fn(&[u8]) -> Result<Vec<u8>, Refusal>) -> Result<(), Refusal> {
    let real = paths::real(path)?;
    update(&real, change, |expected, new| bailiwick_ledger::replace_file(&real, expected, Some(new), Some(0o600)))
}

pub(crate) fn update(
    path: &Path,
    change: impl Fn(&[u8]) -> Result<Vec<u8>, Refusal>,
    write: impl Fn(Option<Hash>, &[u8]) -> bailiwick_ledger::Result<()>,
) -> Result<(), Refusal> {
    let mut tries = 1;
    loop {
        let old = read_if_present(path, MAX_TEXT_BYTES)?;
        let new = change(old.as_deref().unwrap_or_default())?;
        if new == old.as_deref().unwrap_or_default() {
            return Ok(());
        }
        match write(old.as_deref().map(Hash::of), &new) {
            Err(LedgerError::Stale { .. }) if tries < RECORD_TRIES => tries += 1,
            written => return Ok(written?),
        }
    }
}

pub(crate) fn io_refusal(verb: &str, path: &Path, cause: &io::Error) -> Refusal {
    let next = match cause.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory => "Check the path.",
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => "Free some disk space, then try again.",
        _ => "Check the path and its permissions.",
    };
    Refusal::error(format!("Cannot {verb} {}: {cause}.", path.display()), next)
}

impl From<LedgerError> for Refusal {
    fn from(error: LedgerError) -> Self {
        let is_stale = matches!(error, LedgerError::Stale { .. } | LedgerError::Busy { .. } | LedgerError::Open { .. });
        Self::plain(if is_stale { Code::StaleFile } else { Code::ToolError }, error.to_string())
    }
}
