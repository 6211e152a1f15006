//! The loop between a model and the engine: prompt, turns, compaction and limits.
//!
//! It enforces nothing itself. Every call goes through the engine's bus, and a front end shows its [`Event`]s.

// From the top. A module imports only those listed after it, which the engine's `tests/structure.rs` checks.

pub mod kubernetes;

pub mod attempts;
pub mod fleet;
mod runner;
mod schedules;

pub mod workers;

pub mod answer;
mod headless;

mod agent;
pub mod external;
mod task;

mod clearing;
mod compaction;
mod input;
mod news;
mod overlap;
mod verdict;

mod mentions;
mod profile;
mod prompt;
mod rereads;

mod agent_core;

mod persona;

mod options;
mod searching;

mod budget;
mod window;

mod at_work;
mod conversation;
mod event;
mod refusals;
mod repeats;
mod unfinished;

mod ending;
mod error;

pub use agent::Agent;
pub use agent::spawning::allow_spawning;
pub use conversation::transcript;
pub use ending::{Ending, StopReason};
pub use error::{Error, catch_panic};
pub use event::{Event, Listener, Spent};
pub use mentions::mentions_from_root;
pub use options::{Options, Pool};
pub use profile::full::instructions;
pub use runner::{Runner, Worker, attended};
pub use schedules::run_due;
