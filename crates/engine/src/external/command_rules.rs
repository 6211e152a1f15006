//! An agent matches the person's rules for commands only after the hook has rewritten the line, when they no longer
//! fit. So they are matched here, before: connecting must not make an agent ask less. In doubt a rule matches.

use std::fs;
use std::path::{Path, PathBuf};

use bailiwick_known::agents::GEMINIS_SHELL;
use bailiwick_known::home::in_home;
use bailiwick_text as text;
use jsonc_parser::ParseOptions;
use regex::Regex;
use serde_json::{Value, json};

use crate::base::command_line;
use crate::base::json_file::listed;
use crate::base::outcome::{Code, Next, Refusal};
use crate::base::shell_words::{self, Command};
use crate::features::connect::agents::ExternalAgent;
use crate::features::connect::{self, read_settings};
use crate::session::approvals::{self, Question, Risk};
use crate::session::{Session, handshake};
use crate::workspace::Workspace;
use crate::workspace::permissions::commands::{self, first_match, fits, spellings};

const GEMINIS_SYSTEM: [&str; 2] = ["/etc/gemini-cli", "/Library/Application Support/GeminiCli"];

/// What the agent should do about its own prompt for a rewritten line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prompt {
    /// Whatever it does for a command that no rule names.
    AsUsual,
    Show,
    /// The person's rules allow the original line.
    Skip,
}

/// One command of a connected agent.
pub struct AgentCommand<'a> {
    pub agent: ExternalAgent,
    pub line: &'a str,
    /// What the agent will be told to run in its place.
    pub rewritten: &'a str,
    /// The person has turned the agent's own questions off.
    pub asks_nothing: bool,
}

enum Decision {
    Deny(String),
    Ask(String),
}

impl AgentCommand<'_> {
    /// Refuses it if a rule denies it. Where the hook cannot make the agent ask, bailiwick asks.
    pub fn judge(&self, session: &Session) -> Result<Prompt, Refusal> {
        let (workspace, root) = (session.workspace(), session.workspace().root());
        commands::check(&workspace.permissions.current(root), root, self.line)?;
        let decision = match self.agent {
            ExternalAgent::Claude => return Ok(self.by_claudes_rules(workspace)),
            ExternalAgent::Codex => self.by_codexs_rules(root),
            ExternalAgent::Gemini => self.by_geminis_rules(root),
            ExternalAgent::Cursor => self.by_cursors_rules(root),
        };
        match decision {
            None => Ok(Prompt::AsUsual),
            Some(Decision::Deny(rule)) => {
                let what = format!("The person's rule {} denies this command.", text::one_line(&rule, 200));
                Err(Refusal::new(Code::Rejected, what, Next::say("Go on without it.")))
            }
            Some(Decision::Ask(_)) if self.agent == ExternalAgent::Gemini => Ok(Prompt::Show),
            Some(Decision::Ask(rule)) => {
                let title =
                    format!("Run a command that {} asks about ({})", self.agent.title(), text::one_line(&rule, 80));
                let question = Question::new(Risk::Risky, format!("the command {}", self.line), title, self.line);
                approvals::ask(session, handshake::state(session)?.intent.as_ref(), &question).map(|_| Prompt::AsUsual)
            }
        }
    }

    fn by_claudes_rules(&self, workspace: &Workspace) -> Prompt {
        let permissions = workspace.permissions.last(workspace.root());
        let patterns = || permissions.allow.iter().filter(|rule| rule.tool == "Bash").map(|rule| &rule.specifier);
        let allows = |line: &str| patterns().flatten().any(|pattern| fits(pattern, line));
        let is_chosen =
            |pattern: &Option<String>| pattern.as_ref().is_none_or(|it| it.ends_with(&connect::allow_rule_ending()));
        // Claude Code has checks of its own for paths outside the project, and for programs that start others.
        let is_plain = command_line::is_one_command(self.line)
            && shell_words::commands(self.line).len() == 1
            && !["..", " /", " ~", "=/"].iter().any(|sign| self.line.contains(sign));
        if first_match(&permissions.ask, self.line).is_some() {
            Prompt::Show
        } else if patterns().any(is_chosen) {
            Prompt::AsUsual
        } else if is_plain && allows(self.line.trim()) {
            Prompt::Skip
        } else if allows(self.rewritten) {
            // A rule such as `Bash(bailiwick:*)` was not meant for every command.
            Prompt::Show
        } else {
            Prompt::AsUsual
        }
    }

    /// `prefix_rule(pattern = ["git", ["push", "reset"]], decision = "prompt")`, of which the strictest counts.
    fn by_codexs_rules(&self, root: &Path) -> Option<Decision> {
        let folders = [in_home(".codex/rules"), Some(root.join(".codex/rules")), Some("/etc/codex/rules".into())];
        let text = texts_in(folders.into_iter().flatten(), "rules").join("\n");
        let text = text.lines().filter(|line| !line.trim_start().starts_with('#')).collect::<Vec<_>>().join("\n");
        let commands = shell_words::commands(self.line);
        let begins = |pattern: &[Value], command: &Command| {
            let words = [command.program()].into_iter().chain(command.words.iter().skip(1).map(String::as_str));
            let is = |wanted: &Value, word: &str| {
                wanted.as_str().is_some_and(|it| it == word || it.ends_with(&format!("/{word}")))
            };
            let fits =
                |(wanted, word): (&Value, &str)| is(wanted, word) || listed(wanted).iter().any(|it| is(it, word));
            pattern.len() <= command.words.len() && pattern.iter().zip(words).all(fits)
        };
        let applying = |decision: &str| {
            let rules =
                text.split("prefix_rule(").filter(|rule| argument(rule, "decision").is_some_and(|it| it == decision));
            let mut patterns = rules.filter_map(|rule| argument(rule, "pattern"));
            let applies =
                |it: &Value| it.as_array().is_some_and(|it| commands.iter().any(|command| begins(it, command)));
            patterns.find(applies).map(|pattern| format!("prefix_rule({pattern})"))
        };
        // Codex has this one rule built in.
        let is_forced =
            |word: &String| word == "--force" || word.starts_with('-') && !word.starts_with("--") && word.contains('f');
        let removes = commands.iter().any(|command| command.program() == "rm" && command.words.iter().any(is_forced));
        let built_in = || (removes && !self.asks_nothing && applying("allow").is_none()).then(|| "rm -f".to_owned());
        applying("forbidden").map(Decision::Deny).or_else(|| applying("prompt").or_else(built_in).map(Decision::Ask))
    }

    /// Of the policies that fit a command, the one with the highest priority counts.
    fn by_geminis_rules(&self, root: &Path) -> Option<Decision> {
        let homes: Vec<_> = in_home(".gemini").into_iter().chain(GEMINIS_SYSTEM.map(PathBuf::from)).collect();
        let mut rules = Vec::new();
        for (tier, home) in homes.iter().enumerate() {
            let policies =
                texts_in([home.join("policies")], "toml").into_iter().filter_map(|it| toml::from_str(&it).ok());
            let own: Vec<_> = policies.flat_map(|policy: Value| listed(&policy["rule"]).to_vec()).collect();
            rules.extend(own.into_iter().map(|rule| ((tier, rule["priority"].as_i64().unwrap_or(0)), rule)));
        }
        for settings in
            homes.iter().chain([&root.join(".gemini")]).filter_map(|it| read_settings(&it.join("settings.json")))
        {
            for (list, decision) in [("exclude", "deny"), ("confirmationRequired", "ask_user")] {
                let prefixes =
                    texts(&settings["tools"][list]).filter_map(|tool| tool.strip_suffix(')')?.split_once('('));
                let prefixes = prefixes.filter(|(tool, _)| [GEMINIS_SHELL, "ShellTool"].contains(tool));
                let rule =
                    |(_, prefix)| json!({"toolName": GEMINIS_SHELL, "commandPrefix": prefix, "decision": decision});
                rules.extend(prefixes.map(|prefix| ((homes.len(), i64::from(decision == "deny")), rule(prefix))));
            }
        }
        let decide = |command: &String| {
            let (_, rule) =
                rules.iter().filter(|(_, rule)| gemini_applies(rule, command)).max_by_key(|(rank, _)| rank)?;
            let about = ["commandPrefix", "commandRegex", "argsPattern", "toolName"].map(|key| &rule[key]);
            Some((rule["decision"].as_str()?, format!("for {}", about.into_iter().find(|it| !it.is_null())?)))
        };
        let decisions: Vec<_> = spellings(self.line).iter().filter_map(decide).collect();
        let first = |wanted| decisions.iter().find(|(decision, _)| *decision == wanted).map(|(_, rule)| rule.clone());
        first("deny").map(Decision::Deny).or_else(|| first("ask_user").map(Decision::Ask))
    }

    /// `Shell(rm)` and `Shell(curl:*)`, from the settings of its command line program.
    fn by_cursors_rules(&self, root: &Path) -> Option<Decision> {
        let files = [in_home(".cursor/cli-config.json"), Some(root.join(".cursor/cli.json"))];
        let settings: Vec<_> = files.iter().flatten().filter_map(|file| read_settings(file)).collect();
        let (mut rules, commands) =
            (settings.iter().flat_map(|it| texts(&it["permissions"]["deny"])), spellings(self.line));
        let applies = |rule: &&str| {
            let pattern = rule.strip_prefix("Shell(").and_then(|rest| rest.strip_suffix(')'));
            let pattern = pattern.map(|it| format!("{}:*", it.trim_end_matches(":*").replacen(':', " ", 1)));
            pattern.is_some_and(|pattern| commands.iter().any(|command| fits(&pattern, command)))
        };
        rules.find(applies).map(|rule| Decision::Deny(rule.to_owned()))
    }
}

fn gemini_applies(rule: &Value, command: &str) -> bool {
    let arguments = json!({"command": command}).to_string();
    let finds =
        |pattern: String| Regex::new(&pattern).map_or(rule["decision"] != "allow", |it| it.is_match(&arguments));
    let by_text = match (&rule["commandPrefix"], rule["commandRegex"].as_str(), rule["argsPattern"].as_str()) {
        (Value::Null, None, None) => None,
        (_, Some(pattern), _) => Some(finds(format!("\"command\":\"{pattern}"))),
        (Value::Null, _, Some(pattern)) => Some(finds(pattern.to_owned())),
        (prefixes, ..) => Some(texts(prefixes).any(|prefix| fits(&format!("{}:*", prefix.trim()), command))),
    };
    // The hook is not told the mode. A rule that names no command fits the rewritten line too, so Gemini CLI applies it.
    let is_conditional = ["modes", "interactive", "subagent", "toolAnnotations"].iter().any(|key| !rule[key].is_null());
    let is_for_shell =
        rule["mcpName"].is_null() && texts(&rule["toolName"]).any(|tool| tool == GEMINIS_SHELL || tool == "*");
    is_for_shell && by_text.unwrap_or(true) && !(is_conditional && (by_text.is_none() || rule["decision"] == "allow"))
}

fn texts(value: &Value) -> impl Iterator<Item = &str> {
    listed(value).iter().filter_map(Value::as_str)
}

fn texts_in(folders: impl IntoIterator<Item = PathBuf>, extension: &str) -> Vec<String> {
    let files = folders.into_iter().flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.path());
    files.filter(|file| file.extension().is_some_and(|it| it == extension)).flat_map(fs::read_to_string).collect()
}

/// A named argument of a call in Starlark, whose strings and lists read as lenient JSON.
fn argument(call: &str, name: &str) -> Option<Value> {
    let value = call.split(name).skip(1).find_map(|rest| rest.trim_start().strip_prefix('='))?.trim_start();
    let mut ends = value.match_indices([']', '"', '\'']).map(|(at, _)| at + 1).take(500);
    ends.find_map(|end| jsonc_parser::parse_to_serde_value(&value[..end], &ParseOptions::default()).ok())
}
