//! Other makers' agents: their folders, and what they call their tools.

use self::Tool::{Delete, Edit, Fetch, OtherShell, Patch, Read, Search, Shell};
use crate::providers::{self, Provider};

type Names = &'static [&'static str];

pub struct Agent {
    pub program: &'static str,
    pub providers: &'static [Provider],
    /// Its folders below the home folder, and those of them where its file tools keep plans and memories.
    pub folders: Names,
    pub notes: Names,
    /// Files and folders in a project whose content it runs without asking.
    pub settings: Names,
    /// Hosts that it calls on the side, and works without.
    pub side_hosts: Names,
    /// The tools that its hooks are told of.
    pub tools: &'static [(&'static str, Tool)],
}

/// What one of an agent's own tools does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Shell,
    /// A shell whose lines cannot be handed to `exec`.
    OtherShell,
    Read,
    Search,
    Edit,
    Delete,
    Patch,
    /// It fetches an MCP server's resource, and may save that as a file.
    Fetch,
}

/// All that is assumed of an agent which is not listed.
pub const UNKNOWN: Agent = Agent {
    program: "",
    providers: providers::ALL,
    folders: &[],
    notes: &[],
    settings: &[],
    side_hosts: &[],
    tools: &[],
};

pub const ALL: &[Agent] = &[
    CLAUDE,
    CODEX,
    GEMINI,
    CURSOR,
    Agent {
        program: "opencode",
        folders: &[".config/opencode", ".local/share/opencode", ".local/state/opencode"],
        settings: &[".opencode", "opencode.json", "opencode.jsonc"],
        ..UNKNOWN
    },
    Agent { program: "pi", folders: &[".pi"], settings: &[".pi"], ..UNKNOWN },
    Agent { program: "aider", folders: &[".aider"], ..UNKNOWN },
];

pub const CLAUDE: Agent = Agent {
    program: "claude",
    providers: &[providers::ANTHROPIC],
    folders: &[".claude", ".local/state/claude"],
    notes: &[".claude/plans", ".claude/projects", ".claude/agent-memory"],
    settings: &[".claude/hooks", CLAUDES_SETTINGS[0], CLAUDES_SETTINGS[1], ".mcp.json"],
    side_hosts: &[],
    tools: &[
        ("Bash", Shell),
        ("Monitor", Shell),
        ("PowerShell", OtherShell),
        ("Read", Read),
        ("Grep", Search),
        ("Write", Edit),
        ("Edit", Edit),
        ("MultiEdit", Edit),
        ("NotebookEdit", Edit),
    ],
};
pub const CODEX: Agent = Agent {
    program: "codex",
    providers: &[providers::OPENAI],
    folders: &[".codex"],
    notes: &[".codex/memories"],
    settings: &[".codex"],
    side_hosts: &["ab.chatgpt.com"],
    tools: &[("Bash", Shell), ("apply_patch", Patch)],
};
pub const GEMINI: Agent = Agent {
    program: "gemini",
    providers: &[providers::GOOGLE],
    folders: &[".gemini"],
    notes: &[".gemini/tmp"],
    settings: &[".gemini/hooks", ".gemini/settings.json"],
    side_hosts: &["play.googleapis.com"],
    tools: &[
        (GEMINIS_SHELL, Shell),
        ("read_file", Read),
        ("grep_search", Search),
        ("read_many_files", Search),
        ("write_file", Edit),
        ("replace", Edit),
    ],
};
pub const CURSOR: Agent = Agent {
    program: "cursor-agent",
    providers: &[providers::CURSOR],
    folders: &[".cursor", ".config/cursor"],
    notes: &[".cursor/plans", ".cursor/projects"],
    settings: &[".cursor/hooks", ".cursor/hooks.json", ".cursor/mcp.json", ".cursor/sandbox.json"],
    side_hosts: &[],
    tools: &[
        ("Shell", Shell),
        ("Read", Read),
        ("Grep", Search),
        ("Write", Edit),
        ("Delete", Delete),
        ("FetchMcpResource", Fetch),
    ],
};

/// In a project: the shared ones, and the person's own.
pub const CLAUDES_SETTINGS: [&str; 2] = [".claude/settings.json", ".claude/settings.local.json"];
pub const GEMINIS_SHELL: &str = "run_shell_command";

/// What Claude Code calls one of bailiwick's tools. Personas, hooks and deny rules are written in its words.
pub struct Counterpart {
    pub ours: &'static str,
    /// A persona may list it by any of these. A hook is told the first, if it has `arguments`.
    pub names: Names,
    /// Each of our names for an argument, with theirs. Of several, the first is the one to translate back to.
    pub arguments: Option<&'static [(&'static str, &'static str)]>,
    /// The rules that deny it, and the argument that their specifier is about.
    pub denied_by: Names,
    pub subject: &'static str,
}

pub const FILE_PATH: (&str, &str) = ("path", "file_path");

pub const COUNTERPARTS: &[Counterpart] = &[
    tool("execute_command", &["Bash"], &[]).in_hooks(&[
        ("command", "command"),
        ("cmd", "command"),
        ("background", "run_in_background"),
    ]),
    tool("read_file", &["Read"], &["Read"]).in_hooks(&[FILE_PATH]),
    tool("write_to_file", &["Write"], &["Write", "Edit"]).in_hooks(&[FILE_PATH]),
    tool("edit_file", &["Edit", "MultiEdit"], &["Edit"]).in_hooks(&[
        FILE_PATH,
        ("old", "old_string"),
        ("new", "new_string"),
        ("all", "replace_all"),
    ]),
    tool("search_files", &["Grep"], &["Grep", "Read"]).in_hooks(&[
        ("pattern", "pattern"),
        ("regex", "pattern"),
        ("query", "pattern"),
    ]),
    tool("list_files", &["LS", "Glob"], &["Glob"]).in_hooks(&[]),
    tool("web_fetch", &["WebFetch"], &["WebFetch"]).in_hooks(&[]),
    tool("web_search", &["WebSearch"], &["WebSearch"]).in_hooks(&[]),
    tool("read_job", &["BashOutput"], &[]),
    tool("stop_job", &["KillShell"], &[]),
    Counterpart { subject: "name", ..tool("skill", &["Skill"], &["Skill"]) },
    Counterpart { subject: "agent", ..tool("spawn_agent", &["Agent", "Task"], &["Agent", "Task"]) },
];

const fn tool(ours: &'static str, names: Names, denied_by: Names) -> Counterpart {
    Counterpart { ours, names, arguments: None, denied_by, subject: "" }
}

impl Counterpart {
    pub fn of(ours: &str) -> Option<&'static Self> {
        COUNTERPARTS.iter().find(|tool| tool.ours == ours)
    }

    const fn in_hooks(self, arguments: &'static [(&'static str, &'static str)]) -> Self {
        Self { arguments: Some(arguments), ..self }
    }
}

impl Agent {
    /// The names of its tools of these kinds.
    pub fn tools_for(&self, kinds: &[Tool]) -> Vec<&'static str> {
        self.tools.iter().filter(|(_, kind)| kinds.contains(kind)).map(|(name, _)| *name).collect()
    }
}
