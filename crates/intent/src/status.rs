//! An intent's status, and the many ways in which people spell it.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{fields::same_word, problem::shown};

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display, strum::IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    #[default]
    Pending,
    Active,
    Blocked,
    Done,
    Cancelled,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{} is not a status. Use pending, active, blocked, done or cancelled.", shown(.0))]
pub struct UnknownStatus(String);

const SPELLINGS: [(Status, &[&str]); 5] = [
    (
        Status::Pending,
        &["pending", "todo", "planned", "draft", "proposed", "created", "open", "not_started", "available", "inactive"],
    ),
    (Status::Active, &["active", "in_progress"]),
    (Status::Blocked, &["blocked", "paused", "on_hold"]),
    (Status::Done, &["done", "completed", "complete"]),
    (Status::Cancelled, &["cancelled", "canceled", "abandoned"]),
];

impl Status {
    /// Whether an agent may select the intent: it is pending or active.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Pending | Self::Active)
    }
}

impl FromStr for Status {
    type Err = UnknownStatus;

    fn from_str(text: &str) -> Result<Self, UnknownStatus> {
        let known = SPELLINGS.iter().find(|(_, words)| words.iter().any(|word| same_word(word, text)));
        known.map(|(status, _)| *status).ok_or_else(|| UnknownStatus(text.to_owned()))
    }
}
