//! The settings that a screen offers, each with what it is called and what it takes.

pub struct Setting {
    pub key: &'static str,
    pub title: &'static str,
    pub about: &'static str,
    pub takes: Takes,
}

#[derive(Clone, Copy)]
pub enum Takes {
    Text,
    Model,
    /// One of these, which have spaces between them.
    Words(&'static str),
    /// No less than this.
    Number(u32),
    List,
}

const fn setting(key: &'static str, title: &'static str, takes: Takes, about: &'static str) -> Setting {
    Setting { key, title, about, takes }
}

#[rustfmt::skip]
pub const ALL: &[Setting] = &[
    setting("model", "Usual model", Takes::Model, "PROVIDER/NAME. Without it, one is picked from your keys or a local server."),
    setting("base_url", "Provider's address", Takes::Text, "It usually ends in /v1."),
    setting("effort", "Reasoning effort", Takes::Text, "How hard a reasoning model thinks, such as low, medium or high."),
    setting("max_cost", "Cost limit", Takes::Number(0), "US dollars, after which a conversation stops, with the agents that it spawned."),
    setting("max_turns", "Turn limit", Takes::Number(1), "Model turns, after which a task stops."),
    setting("approvals", "When to ask", Takes::Words("scope ask"), "scope asks once for a scope, and ask for every change and command."),
    setting("handshake", "Reading without an intent", Takes::Words("relaxed strict"), "strict refuses even reads until an intent is selected."),
    setting("records", "Where records are kept", Takes::Words("local repository private"), "private keeps intents, lessons and the trace out of the checkout."),
    setting("web_search", "Web search", Takes::Words("ask allow off"), "Whether you are asked before an agent searches the web."),
    setting("context_window", "Context window", Takes::Number(1000), "Tokens, for a model whose window is not known."),
    setting("recent_tokens", "Recent output to keep", Takes::Number(0), "Tokens at a conversation's end that keep their tool output."),
    setting("idle_timeout_s", "Patience with a silent model", Takes::Number(1), "Seconds, after which the request is sent again."),
    setting("retries", "Retries", Takes::Number(0), "How often a failed request is sent again."),
    setting("keep_days", "Days to keep saved versions", Takes::Number(0), "After that, finished work can no longer be undone."),
    setting("keep_mb", "Disk space for saved versions", Takes::Number(0), "Megabytes, past which the oldest are dropped."),
    setting("allow_commands", "Allowed programs", Takes::List, "They run without a question where every command is asked about."),
    setting("allow_hosts", "Allowed hosts", Takes::List, "Commands may reach them without a question."),
    setting("allow_sockets", "Allowed sockets", Takes::List, "Commands may connect to them without a question."),
    setting("allow_writes", "Writable places", Takes::List, "Files and folders outside the checkout that commands may write."),
    setting("allow_reads", "Readable places", Takes::List, "Hidden files and folders that commands may read."),
    setting("allow_env", "Passed variables", Takes::List, "Commands get them although they seem to hold credentials."),
];

pub fn find(key: Option<&str>) -> Option<&'static Setting> {
    ALL.iter().find(|setting| Some(setting.key) == key)
}

impl Setting {
    /// A sentence to go with the person's own value, if the repository's is the one in force.
    pub(crate) fn overridden(&self, workspace: &super::Workspace) -> Option<String> {
        let file = workspace.settings_file().ok()?;
        let theirs = file
            .table
            .get(self.key)
            .filter(|it| !it.is_array() && workspace.config().given.get(self.key) == Some(it))?;
        let place = workspace.shown(&file.path).display();
        Some(format!(" This is your own value. In this repository it stays {theirs}, since {place} says so."))
    }
}
