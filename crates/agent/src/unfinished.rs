//! Other agents' unfinished changes that a check may fail on where it cannot run in a view. An agent waits for those.

use bailiwick_engine::CommandResult;
use serde_json::Value;

/// What a failure says of other intents' unfinished changes.
pub(crate) struct UnfinishedWork<'a>(&'a [Value]);

impl<'a> UnfinishedWork<'a> {
    pub fn of(failure: &'a CommandResult) -> Self {
        Self(failure.datum("unfinished").as_array().map_or(&[], Vec::as_slice))
    }

    pub fn is_under_way(&self) -> bool {
        self.0.iter().any(|other| other["at_work"] == true)
    }

    /// The failure names a file of an agent that is still at work.
    pub fn is_named(&self) -> bool {
        self.0.iter().any(|other| other["at_work"] == true && other["named"] == true)
    }

    /// A sentence to follow the failure's reason, if there is anything to say.
    pub fn remark(&self) -> String {
        let intents: Vec<_> = self.0.iter().filter_map(|other| other["intent"].as_str()).take(8).collect();
        if intents.is_empty() { String::new() } else { format!(" Also unfinished: {}.", intents.join(", ")) }
    }
}
