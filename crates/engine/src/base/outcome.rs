//! What a call gives back: an output or a refusal, and the result that callers and the store see.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) type Outcome = Result<Output, Refusal>;

/// The fixed shape of every call's result.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Default)]
#[serde(rename_all = "camelCase")]
pub struct CommandResult {
    pub cmd: String,
    pub args: Value,
    pub success: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<Code>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
    /// Milliseconds.
    pub execution_time: u64,
    /// RFC 3339.
    pub timestamp: String,
}

impl CommandResult {
    /// For a call that a front end could not make yet. It is not stored.
    pub fn unmade(cmd: &str, args: Value, reason: String) -> Self {
        Self::of(cmd, args, Err(Refusal::plain(Code::ToolError, reason)))
    }

    /// For a call that is known only from a conversation. It is not stored.
    pub fn told(cmd: String, args: Value, text: String, success: bool) -> Self {
        let (output, error) = if success { (Some(text), None) } else { (None, Some(text)) };
        Self { cmd, args, success, output, error, ..Self::default() }
    }

    /// As of now, and as if it had taken no time.
    pub(crate) fn of(cmd: &str, args: Value, outcome: Outcome) -> Self {
        let (output, error, code, data) = match outcome {
            Ok(output) => (Some(output.text), None, None, output.data),
            Err(refusal) => (None, Some(refusal.message), Some(refusal.code), refusal.data.map(|data| *data)),
        };
        let (success, timestamp) = (error.is_none(), format!("{:.3}", jiff::Timestamp::now()));
        Self { cmd: cmd.into(), args, success, output, error, code, data, execution_time: 0, timestamp }
    }

    /// The error of a failure, or else the output. A posted result may have both.
    pub fn text(&self) -> &str {
        self.error.as_deref().filter(|_| !self.success).or(self.output.as_deref()).unwrap_or_default()
    }

    /// Whether the person said no to their own call, which is no failure to them.
    pub fn was_declined(&self) -> bool {
        self.datum("declined") == true
    }

    /// One field of `data`; null when it is absent.
    pub fn datum(&self, key: &str) -> &Value {
        self.data.as_ref().map_or(&Value::Null, |data| &data[key])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Code {
    NoIntent,
    IntentNotFound,
    ScopeViolation,
    StaleFile,
    Rejected,
    ToolError,
}

impl Code {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

#[derive(Debug)]
pub(crate) struct Output {
    pub text: String,
    pub data: Option<Value>,
}

impl Output {
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), data: None }
    }

    pub fn with_data(self, data: Value) -> Self {
        Self { data: Some(data), ..self }
    }

    /// With this text in place of an empty one.
    pub fn or(self, text: impl Into<String>) -> Self {
        if self.text.is_empty() { Self { text: text.into(), ..self } } else { self }
    }
}

/// Why something was not done, and what to do about it.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub code: Code,
    pub(crate) message: String,
    pub(crate) data: Option<Box<Value>>,
    /// Whether a later session could learn from it. An interrupt, for one, teaches nothing.
    pub(crate) teaches: bool,
    /// The parts of the message that are next steps.
    pub(crate) advice: Vec<Next>,
}

impl Refusal {
    pub(crate) fn new(code: Code, what: impl AsRef<str>, next: Next) -> Self {
        Self::plain(code, what.as_ref()).then(next)
    }

    /// For a call whose arguments never arrived whole. `advice` says what to do about it.
    pub fn unreadable_call(advice: String) -> Self {
        Self::plain(Code::ToolError, advice)
    }

    /// A `tool_error` with a next step in plain words.
    pub(crate) fn error(what: impl AsRef<str>, next: impl Into<String>) -> Self {
        Self::new(Code::ToolError, what, Next::say(next))
    }

    /// For text that already holds its next step, or is a program's own output.
    pub(crate) fn plain(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), data: None, teaches: true, advice: Vec::new() }
    }

    /// Adds a step that only this caller can take.
    pub(crate) fn then(mut self, next: Next) -> Self {
        self.message = format!("{} {}", self.message, next.words);
        self.advice.push(next);
        self
    }

    /// For a reader who has a shell, and no tools.
    pub(crate) fn at_a_shell(mut self) -> Self {
        for Next { words, at_a_shell } in &mut self.advice {
            let Some(own) = at_a_shell.take() else { continue };
            self.message = self.message.replacen(&format!(" {words}"), format!(" {own}").trim_end(), 1);
            *words = own;
        }
        self
    }

    /// Adds evidence, such as a difference, below the message.
    pub(crate) fn showing(mut self, evidence: &str) -> Self {
        self.message = format!("{}\n{evidence}", self.message);
        self
    }

    pub(crate) fn with_data(self, data: Value) -> Self {
        Self { data: Some(Box::new(data)), ..self }
    }

    pub(crate) fn without_lesson(self) -> Self {
        Self { teaches: false, ..self }
    }
}

impl From<bailiwick_store::Error> for Refusal {
    fn from(error: bailiwick_store::Error) -> Self {
        Self::plain(Code::ToolError, error.to_string()).without_lesson()
    }
}

/// The step that a refusal recommends.
#[derive(Debug)]
pub(crate) struct Next {
    pub words: String,
    /// What takes their place for a reader who has no tools.
    at_a_shell: Option<String>,
}

impl Next {
    /// `tool` is the constant that the command is declared with, so that it cannot name one that is gone.
    pub fn call(tool: &'static str, purpose: impl AsRef<str>) -> Self {
        Self::say(format!("Call {tool} {}.", purpose.as_ref())).or_at_a_shell("")
    }

    pub fn say(step: impl Into<String>) -> Self {
        Self { words: step.into(), at_a_shell: None }
    }

    pub fn or_at_a_shell(self, step: impl Into<String>) -> Self {
        Self { at_a_shell: Some(step.into()), ..self }
    }
}
