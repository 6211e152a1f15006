//! The hooks that the person has set up, in Claude Code's shape. An entry that cannot run is left out with a notice.

use std::path::Path;
use std::time::Duration;

use bailiwick_known::agents::CLAUDES_SETTINGS;
use bailiwick_text as text;
use regex::bytes::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::tool_use;
use crate::base::json_file::{self, listed};
use crate::base::outcome::Refusal;
use crate::workspace::Workspace;
use crate::workspace::trust::{self, Offer};

const USERS_FILE: &str = "hooks.json";
const USUAL_TIMEOUT: Duration = Duration::from_secs(600);
const MAX_HOOKS: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum When {
    PreToolUse,
    PostToolUse,
    UserPromptSubmit,
    SessionStart,
    Stop,
}

#[derive(Debug)]
pub(crate) struct Hook {
    pub when: When,
    /// `None` matches everything.
    matcher: Option<Regex>,
    written_matcher: String,
    /// A permission rule that the call must fit.
    pub condition: Option<String>,
    pub line: String,
    pub timeout: Duration,
    pub blocks_on_failure: bool,
}

impl Hook {
    pub fn matches(&self, names: &[&str]) -> bool {
        let is_named = |matcher: &Regex| names.iter().any(|name| matcher.is_match(name.as_bytes()));
        names.is_empty() || self.matcher.as_ref().is_none_or(is_named)
    }

    fn describe(&self) -> String {
        let on = self.matcher.as_ref().map(|_| format!(" on {}", json!(self.written_matcher))).unwrap_or_default();
        let condition = self.condition.as_ref().map(|rule| format!(" if {}", json!(rule))).unwrap_or_default();
        format!("{:?}{on}{condition}: {}\n", self.when, self.line.replace('\n', "\n    "))
    }
}

/// Hooks, and notices about those that were left out.
#[derive(Default)]
pub(super) struct Entries {
    pub hooks: Vec<Hook>,
    pub notices: Vec<String>,
}

impl Entries {
    /// The person's own, then the repository's if they are trusted.
    pub fn in_force(workspace: &Workspace) -> Self {
        let mut all = Self::default();
        all.add(&workspace.config().hooks, "config.toml", workspace.root(), &workspace.agent_tools);
        let own = all.add_file(workspace, &workspace.dirs.config.join(USERS_FILE)).map(drop);
        let theirs = Self::of_repository(workspace).and_then(|theirs| {
            if theirs.offer().is_accepted(workspace)? {
                all.hooks.extend(theirs.hooks);
                all.notices.extend(theirs.notices);
            } else {
                all.notices.push(trust::waiting(".claude", &text::counted(theirs.hooks.len(), "hook")));
            }
            Ok(())
        });
        let problems = [own, theirs].into_iter().filter_map(Result::err);
        all.notices
            .extend(problems.map(|problem| format!("{problem} Its hooks do not run, and its deny rules do not hold.")));
        all
    }

    pub fn of_repository(workspace: &Workspace) -> Result<Self, Refusal> {
        let (mut entries, mut is_off) = (Self::default(), false);
        for name in CLAUDES_SETTINGS {
            is_off = entries.add_file(workspace, &workspace.root().join(name))?.unwrap_or(is_off);
        }
        entries.hooks.sort_by_key(|hook| hook.when as u8);
        Ok(if is_off { Self::default() } else { entries })
    }

    /// Only the hooks count, since Claude Code rewrites the rest of these files as it goes.
    pub fn offer(&self) -> Offer {
        let text = self.hooks.iter().map(Hook::describe).collect();
        let (title, left_out) = ("The hooks in .claude".to_owned(), self.notices.clone());
        Offer { part: trust::Part::Hooks, title, text, left_out }
    }

    /// Gives the file's `disableAllHooks`, if it has one.
    fn add_file(&mut self, workspace: &Workspace, path: &Path) -> Result<Option<bool>, Refusal> {
        let file = Value::Object(json_file::read(path)?.unwrap_or_default());
        let is_off = file["disableAllHooks"].as_bool();
        if is_off != Some(true) {
            let source = workspace.shown(path).to_string_lossy();
            self.add(&file["hooks"], &source, workspace.root(), &workspace.agent_tools);
        }
        Ok(is_off)
    }

    fn add(&mut self, table: &Value, source: &str, root: &Path, tools: &[&'static str]) {
        let mut leave_out = |what: String| self.notices.push(format!("{source}: {}.", text::one_line(&what, 300)));
        if !table.is_null() && !table.is_object() {
            leave_out("`hooks` is left out, since it is not a table of events".into());
        }
        for (event, groups) in table.as_object().into_iter().flatten() {
            let entries = listed(groups).iter().flat_map(|group| {
                listed(group.get("hooks").unwrap_or(group)).iter().map(move |entry| (&group["matcher"], entry))
            });
            for (matcher, entry) in entries {
                match read(event, matcher, entry, root, tools) {
                    Ok(Some(_)) if self.hooks.len() >= MAX_HOOKS => {
                        return leave_out(format!("hooks past the first {MAX_HOOKS} are left out"));
                    }
                    Ok(hook) => self.hooks.extend(hook),
                    Err(cause) => leave_out(format!("a {event} hook is left out, since {cause}")),
                }
            }
        }
        self.notices.dedup();
    }
}

/// `None` for an entry that `connect` wrote for another agent.
fn read(
    event: &str,
    matcher: &Value,
    entry: &Value,
    root: &Path,
    tools: &[&'static str],
) -> Result<Option<Hook>, String> {
    if entry["type"].as_str().is_some_and(|kind| !kind.trim().eq_ignore_ascii_case("command")) {
        return Err("its type is not \"command\"".into());
    }
    let command = entry["command"].as_str().filter(|line| !line.trim().is_empty()).ok_or("it has no `command`")?;
    let line = match entry["args"].as_array() {
        None => command.to_owned(),
        Some(args) => {
            let words: Option<Vec<_>> = [Some(command)].into_iter().chain(args.iter().map(Value::as_str)).collect();
            let expand = |word: &str| word.replace("${CLAUDE_PROJECT_DIR}", &root.to_string_lossy());
            let words: Vec<_> = words.ok_or("its `args` are not all text")?.into_iter().map(expand).collect();
            shlex::try_join(words.iter().map(String::as_str)).map_err(|cause| cause.to_string())?
        }
    };
    if trust::runs_bailiwick(&line) {
        return Ok(None);
    }
    let when = serde_json::from_value(json!(event)).map_err(|_| "bailiwick has no such event")?;
    let condition = entry.get("if").map(|rule| rule.as_str().ok_or("its `if` is not text")).transpose()?;
    let written = matcher.as_str().or(matcher.is_null().then_some("")).ok_or("its `matcher` is not text")?.trim();
    let hook = Hook {
        matcher: (!["", "*"].contains(&written)).then(|| compile(written)).transpose()?,
        written_matcher: written.to_owned(),
        condition: condition.map(str::to_owned),
        timeout: json_file::seconds(&entry["timeout"], USUAL_TIMEOUT).ok_or("its `timeout` is not seconds above 0")?,
        blocks_on_failure: entry["onFailure"] == "block",
        when,
        line,
    };
    let is_for_tools = matches!(when, When::PreToolUse | When::PostToolUse);
    // The names of servers' tools are not known here.
    let could_be_mcp = written.contains("mcp") || written.contains("__") || written.contains(".*");
    if is_for_tools && !could_be_mcp && !hook.matches(&tool_use::names(tools)) {
        return Err(format!("its matcher {} names no tool of bailiwick's", json!(written)));
    }
    Ok(Some(hook))
}

/// A list of plain names matches those names whole, in any case. Anything else is a regular expression.
fn compile(written: &str) -> Result<Regex, String> {
    let is_list = written.chars().all(|char| char.is_ascii_alphanumeric() || "_-|, ".contains(char));
    let names = || written.split(['|', ',']).map(str::trim).collect::<Vec<_>>().join("|");
    let pattern = if is_list { format!("^(?i:{})$", names()) } else { written.to_owned() };
    let built = RegexBuilder::new(&pattern).unicode(false).build();
    built.map_err(|_| format!("its matcher {} is not a regular expression without look-around", json!(written)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entries(table: Value) -> Entries {
        let mut entries = Entries::default();
        entries.add(&table, "file", Path::new("/my root"), &[]);
        entries
    }

    #[test]
    fn plain_names_match_whole_and_the_rest_as_patterns() {
        for (matcher, name, expected) in [
            ("Edit|Write", "Write", true),
            ("Edit, Write", "Write", true),
            ("bash", "Bash", true),
            ("Edit", "NotebookEdit", false),
            ("mcp__files__.*", "mcp__files__read", true),
            ("^Read\\w*", "Bash", false),
            ("*", "Bash", true),
        ] {
            let read = entries(json!({"PreToolUse": [{"matcher": matcher, "hooks": [{"command": "x"}]}]}));
            assert_eq!(read.hooks[0].matches(&[name]), expected, "{matcher} {name}");
        }
    }

    #[test]
    fn an_entry_that_cannot_run_is_named_and_the_others_stay() {
        let read = entries(json!({
            "Notification": [{"hooks": [{"command": "x"}, {"command": "bailiwick hook claude"}]}],
            "PreToolUse": [{"matcher": "(", "hooks": [{"command": "x"}]}, {"hooks": [{"command": "x", "timeout": 0}]}],
            "PostToolUse": {"matcher": "NotebookEdit", "hooks": {"command": "x"}},
            "Stop": [{"hooks": [{"type": "prompt"}, {"command": "${CLAUDE_PROJECT_DIR}/x", "args": ["$y"]}]}],
        }));
        assert_eq!(read.hooks.iter().map(|hook| &*hook.line).collect::<Vec<_>>(), ["'/my root/x' '$y'"]);
        let causes = ["no such event", "matcher \"(\"", "`timeout`", "names no tool", "type"];
        assert_eq!(read.notices.len(), causes.len());
        read.notices.iter().zip(causes).for_each(|(notice, cause)| assert!(notice.contains(cause), "{notice}"));
    }
}
