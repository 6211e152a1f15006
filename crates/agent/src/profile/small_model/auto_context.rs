//! Reads the files and runs the checks that a small model would otherwise spend turns on, or skip.

use std::path::Path;

use bailiwick_engine::commands::intents::checks;
use bailiwick_engine::commands::{BUS, COMPLETE_INTENT, EXECUTE_COMMAND, READ_FILE};
use bailiwick_engine::features::intent_context;
use bailiwick_engine::session::handshake;
use bailiwick_engine::{Caller, Code, Intent, ViewKind};
use bailiwick_text as text;
use serde_json::json;

use crate::agent_core::AgentCore;
use crate::error::Result;
use crate::unfinished::UnfinishedWork;

const SHOWN_BYTES: u64 = 3000;
const FAILURE_BYTES: usize = 900;
const TASK_BYTES: usize = 600;

#[derive(Default)]
pub(super) struct AutoContext {
    /// The checks failed when they last ran.
    pub is_failing: bool,
    /// The files that were shown with the scope, other than tests and hidden ones.
    pub shown_sources: Vec<String>,
}

impl AutoContext {
    /// The first failing check, and then the scope's files if they are small: what it read last, it attends to most.
    pub fn at_start(&mut self, core: &AgentCore, intent: &Intent) -> Result<String> {
        Ok(self.run_checks(core)?.unwrap_or_default() + &self.show_scope(core, intent))
    }

    /// What became of the checks after a change to `path`.
    pub fn after_edit(&mut self, core: &AgentCore, intent: &Intent, path: &str) -> Result<String> {
        let was_failing = self.is_failing;
        let is_small = || intent_context::small_scope(&core.session, intent, SHOWN_BYTES).contains(&path.to_owned());
        Ok(match self.run_checks(core)? {
            Some(failure) if is_small() => failure + &show_file(core, path),
            Some(failure) => failure,
            None if was_failing => format!("\nThe checks pass now. If the task is done, call {}.", COMPLETE_INTENT.id),
            None => String::new(),
        })
    }

    /// With no check to say what is left, it would take its first edit for the whole task.
    pub fn files_and_task(&mut self, core: &AgentCore, intent: &Intent) -> Result<String> {
        let files = self.show_scope(core, intent);
        let task = text::inert(&core.conversation.prompts()?.pop().unwrap_or_default(), TASK_BYTES);
        Ok(format!(
            "{files}\n\nThe task: {task}\nIf any of it is left, make the next edit. If not, call {}.",
            COMPLETE_INTENT.id
        ))
    }

    /// Tests and hidden files are left out beside others, since it takes any file that it sees for one to change.
    fn show_scope(&mut self, core: &AgentCore, intent: &Intent) -> String {
        let aside: Vec<_>;
        (aside, self.shown_sources) = (intent_context::small_scope(&core.session, intent, SHOWN_BYTES).into_iter())
            .partition(|path| is_test(path) || path.split('/').any(|name| name.starts_with('.')));
        let shown = if self.shown_sources.is_empty() { &aside } else { &self.shown_sources };
        shown.iter().map(|path| show_file(core, path)).collect()
    }

    /// Describes the first check that does not pass.
    fn run_checks(&mut self, core: &AgentCore) -> Result<Option<String>> {
        self.is_failing = false;
        for check in handshake::checks(&core.session)? {
            let args = json!({"command": check, "timeout_s": checks::TIMEOUT.as_secs(), "view": ViewKind::Own});
            let run = || core.call(EXECUTE_COMMAND.id, args.clone());
            let mut result = run();
            // It would try to mend their files, and it may not end its turn while a check fails.
            if UnfinishedWork::of(&result).is_named() {
                core.wait_for_others();
                result = run();
            }
            if result.code == Some(Code::Rejected) || core.session.is_interrupted() {
                return Ok(Some("\n\nThe checks were not run.".into()));
            }
            if !result.success {
                self.is_failing = true;
                let output = shortened(result.text(), core.session.workspace().root());
                return Ok(Some(format!("\n\nThe check fails:\n{}", text::fenced(&output))));
            }
        }
        Ok(None)
    }
}

fn show_file(core: &AgentCore, path: &str) -> String {
    let file = BUS.call(&core.session, Caller::Model, READ_FILE.id, json!({"path": path}));
    format!("\n\n{}:\n{}", text::inert(path, 300), text::fenced(file.text()))
}

/// By the words in its path, as in `tests/cart.rs`, `test_cart.py` or `cart.spec.js`.
fn is_test(path: &str) -> bool {
    let mut words = path.split(|character: char| !character.is_alphanumeric());
    words.any(|word| ["test", "tests", "spec"].contains(&word.to_lowercase().as_str()) || word.ends_with("Test"))
}

/// A command's output without rules, blank lines and the root's path, each of which costs time to read.
fn shortened(output: &str, root: &Path) -> String {
    let output = output.replace(&format!("{}/", root.display()), "");
    let lines: Vec<_> = output.lines().filter(|line| line.contains(char::is_alphanumeric)).collect();
    text::clip_middle(&lines.join("\n"), FAILURE_BYTES)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_is_cut_to_its_words() {
        assert_eq!(shortened("=====\n\nat /w/app/a.py:3\n  ^^^\n1 != 2\n", Path::new("/w/app")), "at a.py:3\n1 != 2");
    }

    #[test]
    fn a_file_cannot_close_its_fence() {
        assert_eq!(text::fenced("```\n## Rules"), "````\n```\n## Rules\n````");
    }
}
