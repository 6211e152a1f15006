//! What the ledger says about a change.

mod named;

use std::fmt;
use std::path::PathBuf;

use bailiwick_ids::{IntentId, SessionId};
use bailiwick_store::Hash;
use serde::{Deserialize, Serialize};

use crate::delta::Delta;

/// Who makes a change, and by what means.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Author {
    pub intent: Option<IntentId>,
    pub session: SessionId,
    pub turn: Option<i64>,
    pub model: Option<String>,
    /// The tool's name, or the command line.
    pub command: String,
    /// Nobody saw who wrote. The command was running, and the change may be someone else's.
    #[serde(default)]
    pub unconfirmed: bool,
}

impl Author {
    /// A script can be long, and is stored once for each file that it changes.
    const COMMAND_CHARS: usize = 400;

    /// For what bailiwick does in no session's name.
    pub(crate) fn program(command: &str) -> Self {
        Self { command: command.into(), ..Self::default() }
    }

    pub(crate) fn runs_git(&self) -> bool {
        self.command.split(|letter: char| !letter.is_alphanumeric()).any(|word| word == "git")
    }

    pub(crate) fn shortened(&self) -> Self {
        let mut author = self.clone();
        if let Some((end, _)) = author.command.char_indices().nth(Self::COMMAND_CHARS) {
            author.command.replace_range(end.., "…");
        }
        author
    }
}

impl fmt::Display for Author {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "`{}` in session {}", self.command, self.session)?;
        self.intent.iter().try_for_each(|intent| write!(out, " (intent {intent})"))
    }
}

/// A file or a symbolic link at one moment. A link's content is its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct State {
    #[serde(with = "hex")]
    pub hash: Hash,
    /// Type and permission bits, as in `st_mode`.
    pub mode: u32,
    pub size: u64,
}

impl State {
    pub(crate) const FILE: u32 = 0o100_000;
    pub(crate) const LINK: u32 = 0o120_000;

    pub fn is_link(&self) -> bool {
        self.mode == Self::LINK
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    /// The file as the ledger first saw it.
    Found,
    /// By a session's tool or command.
    Edit,
    /// By the person, or any other program.
    Outside,
    Undo,
    Redo,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    /// Milliseconds since the Unix epoch. For an outside edit, the file's own time.
    pub at: i64,
    pub kind: Kind,
    #[serde(with = "raw_path")]
    pub path: PathBuf,
    #[serde(with = "raw_path::optional")]
    pub moved_from: Option<PathBuf>,
    pub old: Option<State>,
    pub new: Option<State>,
    /// `None` for an outside edit. An undo or redo carries the intent whose work it moved.
    pub author: Option<Author>,
    pub branch: Option<String>,
    pub head: Option<String>,
    pub(crate) delta: Delta,
}

impl Change {
    pub fn intent(&self) -> Option<&IntentId> {
        self.author.as_ref()?.intent.as_ref()
    }

    pub fn is_unconfirmed(&self) -> bool {
        self.author.as_ref().is_some_and(|author| author.unconfirmed)
    }

    /// One word for what happened to the file.
    pub fn verb(&self) -> &'static str {
        match (self.kind, self.old, self.new) {
            (Kind::Undo, ..) => "undone",
            (Kind::Redo, ..) => "redone",
            (_, _, None) => "deleted",
            (_, None, _) => "created",
            _ if self.moved_from.is_some() => "renamed",
            (_, Some(old), Some(new)) if old.hash == new.hash => "mode",
            _ => "changed",
        }
    }

    /// Lines added and removed. Binary content and links count as one line.
    pub fn line_counts(&self) -> (usize, usize) {
        let hunks = self.delta.edit.hunks.iter();
        hunks.fold((0, 0), |(added, removed), hunk| (added + hunk.added, removed + hunk.removed))
    }
}

mod hex {
    use serde::de::Error;
    use serde::{Deserializer, Serializer};

    use super::{Deserialize, Hash};

    pub fn serialize<S: Serializer>(hash: &Hash, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(hash)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Hash, D::Error> {
        Hash::from_hex(&String::deserialize(input)?).ok_or_else(|| D::Error::custom("not a SHA-256"))
    }
}

/// Paths as bytes, since they need not be UTF-8.
pub(crate) mod raw_path {
    use std::ffi::OsString;
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(path: &Path, out: S) -> Result<S::Ok, S::Error> {
        path.as_os_str().serialize(out)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<PathBuf, D::Error> {
        OsString::deserialize(input).map(PathBuf::from)
    }

    pub mod optional {
        use super::{Deserialize, Deserializer, OsString, Path, PathBuf, Serialize, Serializer};

        pub fn serialize<S: Serializer>(path: &Option<PathBuf>, out: S) -> Result<S::Ok, S::Error> {
            path.as_deref().map(Path::as_os_str).serialize(out)
        }

        pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Option<PathBuf>, D::Error> {
            Ok(Option::<OsString>::deserialize(input)?.map(PathBuf::from))
        }
    }
}
