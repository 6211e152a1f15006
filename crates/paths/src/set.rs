//! A set of paths as a formula, so that a kernel can be told of files that do not exist yet.

use std::path::PathBuf;

/// Its paths are relative to a root. With each path, it holds all that lies below.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PathSet {
    Tree(PathBuf),
    /// A regular expression over bytes, in the syntax of the `regex` crate, for a whole path. `.` matches a line break.
    Matching(String),
    Any(Vec<Self>),
    All(Vec<Self>),
    Not(Box<Self>),
    /// The same with ASCII letters in either case.
    AnyCase(Box<Self>),
}

impl PathSet {
    pub fn without(self, other: Self) -> Self {
        Self::All(vec![self, Self::Not(other.into())])
    }

    /// A regular expression that matches only these bytes.
    pub fn quote(bytes: &[u8]) -> String {
        bytes.iter().map(|byte| format!("\\x{byte:02x}")).collect()
    }
}
