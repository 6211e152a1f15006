//! A commit or a pull request for each finished intent, through the person's own commands.

use bailiwick_engine::call::Command;
use bailiwick_engine::commands::BUS;
use bailiwick_engine::commands::history::{COMMIT, PR};
use bailiwick_engine::fleet::{NO_PULL_REQUEST, NOT_COMMITTED, State};
use bailiwick_engine::{Caller, CommandResult, IntentId};
use serde_json::{Value, json};

use super::{Event, Fleet};
use crate::error::Result;
use crate::event;

impl Fleet {
    /// Gives those that are left.
    pub(super) fn commit(&mut self, members: Vec<usize>) -> Result<Vec<usize>> {
        self.call_for_each(members, &COMMIT, NOT_COMMITTED, |fleet, intent, result| {
            let Some(commit) = result.datum("commit").as_str() else {
                return (result.datum("empty") == true).then(|| "Nothing to commit.".into());
            };
            (fleet.listener)(Event::Commit { intent, commit });
            fleet.pass_on(intent, result.datum("warnings"));
            Some(format!("Committed as {commit:.10}."))
        })
    }

    /// Gives those that are left.
    pub(super) fn open_pull_requests(&mut self, members: Vec<usize>) -> Result<Vec<usize>> {
        self.call_for_each(members, &PR, NO_PULL_REQUEST, |fleet, intent, result| {
            let shipped = &result.datum("pull_requests")[0];
            let Some(branch) = shipped["branch"].as_str() else {
                return (result.success || result.datum("empty") == true).then(|| "Nothing to push.".into());
            };
            let url = shipped["url"].as_str();
            (fleet.listener)(Event::PullRequest { intent, branch, url });
            fleet.pass_on(intent, &shipped["warnings"]);
            Some(url.map_or_else(|| format!("Pushed {branch}. Its pull request is left to you."), str::to_owned))
        })
    }

    fn pass_on(&self, intent: &IntentId, warnings: &Value) {
        for text in warnings.as_array().into_iter().flatten().filter_map(Value::as_str) {
            self.listener_for(intent)(event::Event::Notice { text });
        }
    }

    /// `step_after` gives a member's last step, unless the call has failed. An intent that builds on another can follow only
    /// after it, so rounds go on while any succeeds.
    fn call_for_each(
        &mut self,
        mut left: Vec<usize>,
        command: &Command,
        failure: &str,
        step_after: impl Fn(&Self, &IntentId, &CommandResult) -> Option<String>,
    ) -> Result<Vec<usize>> {
        loop {
            let mut refused = Vec::new();
            for &index in &left {
                if self.is_told_to_stop() {
                    refused.push((index, "The fleet was stopped.".to_owned()));
                    continue;
                }
                let intent = self.members[index].intent.id.clone();
                let session = self.session(None, &intent, &self.settings.interrupt)?;
                let result = BUS.call(&session, Caller::Person, command.id, json!({"intent": intent}));
                match step_after(self, &intent, &result) {
                    Some(step) => self.set(index, State::Done, &step)?,
                    None => refused.push((index, result.text().to_owned())),
                }
            }
            let is_over = refused.is_empty() || refused.len() == left.len();
            left = refused.iter().map(|(index, _)| *index).collect();
            if is_over {
                refused
                    .iter()
                    .try_for_each(|(index, why)| self.set(*index, State::Done, &format!("{failure}: {why}")))?;
                return Ok(left);
            }
        }
    }
}
