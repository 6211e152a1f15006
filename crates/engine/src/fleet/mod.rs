//! What agents in one checkout know of each other, whichever processes they run in.

pub mod board;
pub mod changed;
pub mod members;
pub mod presence;
pub mod unfinished;
pub mod workers;

use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ToSql, ToSqlOutput, ValueRef};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantArray};

pub use self::board::{Row, Waiting, table, total_cost};
pub use self::changed::ChangedFile;
pub use self::members::Members;
pub use self::presence::USUAL_PERSONA;

/// The most agents that one fleet runs at once.
pub const MAX_JOBS: u32 = 128;
/// Those that a fleet can run: the built-in agent, and other makers' programs.
pub const AGENTS: [&str; 4] = [USUAL_PERSONA, "claude", "codex", "gemini"];
/// How the step of a finished intent begins that could not be shipped.
pub const NOT_COMMITTED: &str = "Not committed";
pub const NO_PULL_REQUEST: &str = "No pull request";
const STEP_BYTES: usize = 400;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display, EnumString, VariantArray)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum State {
    Queued,
    Working,
    /// For an approval, or for other agents.
    Waiting,
    /// A chat between turns.
    Idle,
    Done,
    Blocked,
    /// Ended early through no fault of the intent, which stays open.
    Stopped,
    /// Never begun.
    Skipped,
}

impl State {
    pub fn is_final(self) -> bool {
        matches!(self, Self::Done | Self::Blocked | Self::Stopped | Self::Skipped)
    }
}

impl ToSql for State {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok(self.to_string().into())
    }
}

impl FromSql for State {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        value.as_str()?.parse().map_err(FromSqlError::other)
    }
}
