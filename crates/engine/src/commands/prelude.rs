//! What nearly every command uses.

pub(crate) use bailiwick_ids::{IntentId, SessionId};
pub(crate) use bailiwick_text as text;
pub(crate) use schemars::JsonSchema;
pub(crate) use serde::Deserialize;
pub(crate) use serde_json::json;

pub(crate) use crate::base::outcome::{Code, Next, Outcome, Output, Refusal};
pub(crate) use crate::base::tools;
pub(crate) use crate::call::{Action, Call, Command, Effect, Kind};
