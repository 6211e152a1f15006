//! The external agents that can be connected through their hooks, and how each differs.

use bailiwick_known::agents;
use schemars::JsonSchema;
use serde::Deserialize;

pub use bailiwick_known::agents::Tool;

/// Agents run a call whose hook timed out, so the hook gives up well before this.
pub const HOOK_TIMEOUT_S: u64 = 600;
/// The name of bailiwick's MCP server in an agent's settings.
pub const SERVER_NAME: &str = "bailiwick";
/// Pins a connected agent to an intent, as `--intent` does.
pub const INTENT_VARIABLE: &str = "BAILIWICK_INTENT";

/// Cursor's name for [`Moment::BeforeShell`].
pub const BEFORE_SHELL: &str = "beforeShellExecution";

/// An agent that has hooks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ExternalAgent {
    Claude,
    Codex,
    Gemini,
    Cursor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    Start,
    Prompt,
    BeforeTool,
    AfterTool,
    /// Cursor is about to run the rewritten line. Only now can a hook make it ask.
    BeforeShell,
}

impl ExternalAgent {
    pub const ALL: [Self; 4] = [Self::Claude, Self::Codex, Self::Gemini, Self::Cursor];

    pub fn id(self) -> &'static str {
        self.into()
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Claude => "Claude Code",
            Self::Codex => "Codex",
            Self::Gemini => "Gemini CLI",
            Self::Cursor => "Cursor",
        }
    }

    /// Its names for the moments.
    pub fn events(self) -> [(&'static str, Moment); 4] {
        let [start, prompt, before, after] = match self {
            Self::Claude | Self::Codex => ["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse"],
            Self::Gemini => ["SessionStart", "BeforeAgent", "BeforeTool", "AfterTool"],
            Self::Cursor => ["sessionStart", "beforeSubmitPrompt", "preToolUse", "postToolUse"],
        };
        [(start, Moment::Start), (prompt, Moment::Prompt), (before, Moment::BeforeTool), (after, Moment::AfterTool)]
    }

    pub fn known(self) -> &'static agents::Agent {
        match self {
            Self::Claude => &agents::CLAUDE,
            Self::Codex => &agents::CODEX,
            Self::Gemini => &agents::GEMINI,
            Self::Cursor => &agents::CURSOR,
        }
    }

    pub fn tools(self) -> &'static [(&'static str, Tool)] {
        self.known().tools
    }

    /// What it puts before the name of a tool of bailiwick's MCP server.
    pub fn mcp_prefix(self) -> &'static str {
        match self {
            Self::Claude | Self::Codex => "mcp__bailiwick__",
            Self::Gemini => "mcp_bailiwick_",
            Self::Cursor => "MCP:",
        }
    }

    /// What is left to do after connecting, and what its hooks cannot do.
    pub(crate) fn caveats(self) -> &'static str {
        match self {
            Self::Claude => {
                "Restart Claude Code in this folder.\n\
                 - It asks before each command that your own rules do not allow. With --allow-commands it runs them \
                 under the guard unasked, unless one of your deny or ask rules matches.\n\
                 - As root with its sandbox on, the guard cannot watch commands, and fences them in instead.\n\
                 - Not covered: secrets in source files that its own tools show, and other MCP servers."
            }
            Self::Codex => {
                "Start Codex in this folder, trust the folder, and trust the hooks in /hooks. Until then it skips \
                 them without a word, and NOTHING is enforced.\n\
                 - It needs Codex 0.131 or later. An older one runs commands outside the guard.\n\
                 - Commands fail in its read-only sandbox, where bailiwick cannot write its records.\n\
                 - The hook applies your `forbidden` rules. Where a rule says `prompt`, bailiwick asks.\n\
                 - Not covered: a hook that is killed or times out, and other MCP servers."
            }
            Self::Gemini => {
                "Restart Gemini CLI in this folder, and trust the folder and its hooks. Leave its sandbox off.\n\
                 - The hook applies your `deny` and `ask_user` policies. A lasting yes to `bailiwick` at its prompt \
                 covers all other commands.\n\
                 - Not covered: secrets in source files that its own tools show, a hook that is killed or times out, \
                 and other MCP servers."
            }
            Self::Cursor => {
                "Reload Cursor, and turn on the bailiwick server in its MCP settings.\n\
                 - It hears of others' results after a tool call, and not with a prompt.\n\
                 - It asks before each command, since its allowlist no longer sees the command. With \
                 --allow-commands the hook does not make it ask.\n\
                 - Not covered: Tab completions, secrets in source files that its own tools show, and other MCP \
                 servers."
            }
        }
    }
}
