//! The intent file, scopes and `.intentignore`: bytes in, values or new bytes out.
//!
//! This crate does no I/O and knows no other part of bailiwick. Its caller locks, reads and writes the files, and
//! resolves a path to the real, workspace-relative one before asking about it.

mod companion;
mod draft;
mod edit;
mod excerpt;
mod fields;
mod file;
mod intent;
mod intentignore;
mod lockfile;
mod overlap;
mod pattern;
mod problem;
mod scope;
mod source;
mod splice;
mod status;
mod style;
mod yaml;

pub use edit::Edit;
pub use file::IntentFile;
pub use intent::{Intent, Issue, next_id};
pub use intentignore::{IntentIgnore, Rule};
pub use lockfile::{is_lockfile, is_manifest_of};
pub use problem::Problem;
pub use scope::{Scope, ScopeError, follows_another};
pub use source::MAX_BYTES;
pub use status::{Status, UnknownStatus};
