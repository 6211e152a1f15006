//! The tools that a persona lists, by bailiwick's names or Claude Code's.

use bailiwick_known::agents::COUNTERPARTS;
use bailiwick_text as text;

use super::front_matter::separated;
use crate::base::tools;
use crate::session::grant::Grant;

/// What `entries` allow. Any that names no tool here, or a limit that cannot be kept, allows nothing and joins `unused`.
pub(super) fn allowed(entries: &[String], tools: &[&str], unused: &mut Vec<String>) -> Vec<Grant> {
    parse(entries, tools, unused, |tool, limit| {
        let uses = separated(limit, |char| char == ',');
        let only: Vec<String> = match tool {
            _ if ["", "*"].contains(&limit) => return Some(Vec::new()),
            _ if tool == tools::SPAWN_AGENT => uses.map(text::normal_name).collect(),
            _ if tool == tools::MCP_CALL => uses.map(|only| only.trim_end_matches("__*").into()).collect(),
            _ if tool == tools::EXECUTE_COMMAND => {
                uses.map(|start| start.trim_end_matches([':', '*', ' ']).into()).collect()
            }
            _ => return None,
        };
        Some(only).filter(|only| !only.is_empty())
    })
}

/// The tools that `entries` deny. Denying some uses of a tool denies all, since a command line has many spellings.
pub(super) fn denied(entries: &[String], tools: &[&str], unused: &mut Vec<String>) -> Vec<String> {
    parse(entries, tools, unused, |_, _| Some(Vec::new())).into_iter().map(|grant| grant.tool).collect()
}

fn parse(
    entries: &[String],
    tools: &[&str],
    unused: &mut Vec<String>,
    only: impl Fn(&str, &str) -> Option<Vec<String>>,
) -> Vec<Grant> {
    let mut grants = Vec::new();
    let entries: Vec<_> = entries.iter().map(|entry| entry.replace(" (", "(")).collect();
    for entry in entries.iter().flat_map(|entry| separated(entry, |char| char == ',' || char.is_whitespace())) {
        let of_a_server = entry.strip_prefix("mcp__").map(|only| (tools::MCP_CALL, only));
        let (name, limit) = entry.split_once('(').or(of_a_server).unwrap_or((entry, ""));
        let name = name.to_lowercase().replace('-', "_");
        let is_named = |theirs: &&str| theirs.eq_ignore_ascii_case(&name);
        let id = COUNTERPARTS.iter().find(|tool| tool.names.iter().any(is_named)).map_or(&*name, |tool| tool.ours);
        let tool = tools.iter().find(|tool| **tool == id).copied();
        match tool.and_then(|tool| Some(Grant { tool: tool.into(), only: only(tool, limit.trim_end_matches(')'))? })) {
            Some(grant) if grants.contains(&grant) => {}
            Some(grant) => grants.push(grant),
            None => unused.push(entry.to_owned()),
        }
    }
    grants
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_limit_is_kept_or_its_tool_is_left_out() {
        let (mut unused, tools) =
            (Vec::new(), &["read_file", "list_files", "execute_command", "spawn_agent", "edit_file", "mcp_call"]);
        let entries =
            ["Read LS, Glob", "Bash (git diff:*)", "Agent(Builder, x:y)", "Edit(docs/**)", "TodoWrite", "trust"];
        let grants = allowed(&entries.map(String::from), tools, &mut unused);

        let described: Vec<_> = grants.iter().map(Grant::describe).collect();
        assert_eq!(described, ["read_file", "list_files", "execute_command(git diff)", "spawn_agent(builder, x:y)"]);
        assert_eq!(unused, ["Edit(docs/**)", "TodoWrite", "trust"]);
        let runs = |line: &str| grants[2].covers("execute_command", Some(&json!({"command": line})));
        assert_eq!(["git diff HEAD", "git diff; rm a", "git push"].map(runs), [true, false, false]);
        let mcp = allowed(&["mcp__db__query, mcp__docs__*".into()], tools, &mut unused);
        let calls = |(server, tool)| {
            mcp.iter().any(|grant| grant.covers("mcp_call", Some(&json!({"server": server, "tool": tool}))))
        };
        assert_eq!([("db", "query"), ("db", "drop"), ("docs", "any")].map(calls), [true, false, true]);
        assert_eq!(denied(&["Bash(rm:*)".into()], tools, &mut unused), ["execute_command"]);
    }
}
