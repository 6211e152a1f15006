//! A call under the names that Claude Code would give it, and a hook's rewritten input back under ours.

use bailiwick_known::agents::{COUNTERPARTS, Counterpart, FILE_PATH};
use serde_json::{Map, Value, json};

use crate::base::outcome::Output;
use crate::base::{schema, tools};
use crate::call::{Call, Command, Effect};

/// Every name that a matcher can know a call by, apart from those of servers' tools.
pub(super) fn names(agent_tools: &[&'static str]) -> Vec<&'static str> {
    let theirs = COUNTERPARTS.iter().filter(|tool| tool.arguments.is_some()).map(|tool| tool.names[0]);
    theirs.chain(agent_tools.iter().copied()).collect()
}

pub(crate) struct ToolUse {
    command: &'static Command,
    renames: &'static [(&'static str, &'static str)],
    /// With a model's slips mended, as the handler gets them.
    args: Value,
    pub name: String,
    input: Value,
}

impl ToolUse {
    pub fn of(call: &Call, effect: Effect) -> Self {
        let (command, args) = (call.command, schema::coerce(call.args, &call.command.schema()));
        if command.id == tools::MCP_CALL {
            let [server, tool] = ["server", "tool"].map(|key| args[key].as_str().unwrap_or_default());
            let (name, input) = (format!("mcp__{server}__{tool}"), args.get("arguments").cloned().unwrap_or(json!({})));
            return Self { command, renames: &[], args, name, input };
        }
        let counterpart = Counterpart::of(command.id).and_then(|tool| Some((tool.names[0], tool.arguments?)));
        let (name, renames) = counterpart.unwrap_or((command.id, &[]));
        let mut input = renamed(&args, renames.iter().copied());
        if matches!(effect, Effect::Read(_) | Effect::Write(_)) {
            // The real path, so that no spelling or link gets past a hook.
            let key = if renames.contains(&FILE_PATH) { FILE_PATH.1 } else { FILE_PATH.0 };
            input.insert(key.into(), call.target.to_string_lossy().into());
        }
        if command.id == tools::EXECUTE_COMMAND {
            rescale(&mut input, "timeout_s", "timeout", 1000.0);
        }
        Self { command, renames, args, name: name.to_owned(), input: input.into() }
    }

    /// What a hook is told, with the `output` of a call that has run.
    pub fn fields(&self, output: Option<&Output>) -> Value {
        let mut fields = json!({"tool_name": self.name, "tool_input": self.input});
        if let Some(Output { text, .. }) = output {
            fields["tool_response"] = match self.input.get(FILE_PATH.1) {
                _ if self.command.id == tools::EXECUTE_COMMAND => {
                    json!({"stdout": text, "stderr": "", "interrupted": false})
                }
                Some(path) => json!({"success": true, "filePath": path, "output": text}),
                None => json!({"success": true, "output": text}),
            };
        }
        fields
    }

    /// The call's arguments for a hook's `input`. One that is no object fails as any such arguments do.
    pub fn arguments(&self, input: Value) -> Value {
        if self.command.id == tools::MCP_CALL {
            return json!({"server": self.args["server"], "tool": self.args["tool"], "arguments": input});
        }
        let mut args = renamed(&input, self.renames.iter().map(|(ours, theirs)| (*theirs, *ours)));
        if self.command.id == tools::EXECUTE_COMMAND {
            rescale(&mut args, "timeout", "timeout_s", 0.001);
        }
        if input.is_object() { args.into() } else { input }
    }
}

/// The text of a `tool_response` that a hook has rewritten.
pub(super) fn text_of(response: &Value) -> String {
    match (response["stdout"].as_str(), response["output"].as_str().or(response.as_str())) {
        (Some(stdout), _) => stdout.to_owned() + response["stderr"].as_str().unwrap_or_default(),
        (None, text) => text.map_or_else(|| response.to_string(), str::to_owned),
    }
}

fn renamed(fields: &Value, renames: impl Iterator<Item = (&'static str, &'static str)> + Clone) -> Map<String, Value> {
    let rename = |(name, value): (&String, &Value)| {
        (renames.clone().find(|(from, _)| from == name).map_or(name.as_str(), |(_, to)| to).to_owned(), value.clone())
    };
    fields.as_object().into_iter().flatten().map(rename).collect()
}

fn rescale(fields: &mut Map<String, Value>, from: &str, to: &str, factor: f64) {
    if let Some(number) = fields.shift_remove(from).as_ref().and_then(Value::as_f64) {
        fields.insert(to.into(), (number * factor).into());
    }
}
