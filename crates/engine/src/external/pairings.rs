//! Which session a call of the MCP server belongs to. Only an agent's hooks are told its session id.
//!
//! A hook announces each call of the server just before it is made. Failing that, the server follows the last hook
//! that the same process started.

use std::fs;

use bailiwick_ids::SessionId;
use bailiwick_store::{Hash, now_ms};
use rusqlite::{Connection, OptionalExtension, params};
use serde_json::Value;

use super::file_tools;
use crate::base::outcome::Refusal;
use crate::features::connect::agents::ExternalAgent;
use crate::session::{Session, seen, sessions};
use crate::workspace::Workspace;

const SHELLS: &[&str] = &["sh", "bash", "dash", "zsh", "ash", "ksh", "fish"];
const KEPT_MS: i64 = 7 * 24 * 3600 * 1000;
/// An announced call may wait this long for the person's leave.
const CALL_MS: i64 = 3600 * 1000;
/// Stands for the process where hooks and servers have none in common.
const ANY_PROCESS: &str = "";

/// The agent's program: the nearest ancestor that is no shell.
#[derive(Clone, Debug)]
pub struct AgentProcess(String);

impl AgentProcess {
    pub fn find() -> Self {
        let mut pid = std::os::unix::process::parent_id().to_string();
        while let Ok(stat) = fs::read_to_string(format!("/proc/{pid}/stat")) {
            let Some((name, rest)) = stat.split_once('(').and_then(|(_, rest)| rest.rsplit_once(')')) else { break };
            let fields: Vec<_> = rest.split_whitespace().collect();
            let (Some(parent), Some(started)) = (fields.get(1), fields.get(19)) else { break };
            if !SHELLS.contains(&name) || *parent == "0" {
                // Process ids are used again, but not with the same start time.
                return Self(format!("{pid}-{started}"));
            }
            pid = (*parent).to_owned();
        }
        Self(pid)
    }

    /// This session is now the one that the process works in. It takes over from a server that was there first.
    pub fn pair_with_hook(&self, session: &Session) -> Result<(), Refusal> {
        let store = &session.workspace().store;
        if store.read(|connection| paired(connection, &self.0, "hook", 0))?.as_deref() == Some(session.id()) {
            return Ok(());
        }
        Ok(store.write(|transaction| {
            if let Some(server) = paired(transaction, &self.0, "server", 0)? {
                sessions::copy_handshake(transaction, &server, session.id())?;
                seen::copy(transaction, &server, session.id())?;
                transaction.execute("DELETE FROM pairings WHERE process = ? AND what = 'server'", [&self.0])?;
            }
            transaction.execute("DELETE FROM pairings WHERE at < ?", [now_ms() - KEPT_MS])?;
            file_tools::forget_announced_before(transaction, now_ms() - KEPT_MS)?;
            pair(transaction, &self.0, "hook", session.id())
        })?)
    }

    /// This session is a server's own, since no hook has spoken for the process yet.
    pub fn pair_with_server(&self, session: &Session) -> Result<(), Refusal> {
        Ok(session.workspace().store.write(|transaction| pair(transaction, &self.0, "server", session.id()))?)
    }

    /// The server is about to get this call, and it is this session's.
    pub fn announce(&self, session: &Session, agent: ExternalAgent, tool: &str, args: &Value) -> Result<(), Refusal> {
        let has_common_parent = agent != ExternalAgent::Cursor && cfg!(target_os = "linux");
        let (process, call) = (if has_common_parent { &self.0 } else { ANY_PROCESS }, digest(tool, args));
        Ok(session.workspace().store.write(|transaction| pair(transaction, process, &call, session.id()))?)
    }

    /// The session of the hooks that this call goes with, if there are any.
    pub fn session_of(&self, workspace: &Workspace, tool: &str, args: &Value) -> Result<Option<SessionId>, Refusal> {
        let call = digest(tool, args);
        Ok(workspace.store.write(|transaction| {
            for announcer in [&self.0, ANY_PROCESS] {
                if let Some(session) = paired(transaction, announcer, &call, now_ms() - CALL_MS)? {
                    transaction.execute("DELETE FROM pairings WHERE process = ? AND what = ?", [announcer, &call])?;
                    return Ok(Some(session));
                }
            }
            paired(transaction, &self.0, "hook", 0)
        })?)
    }
}

fn paired(connection: &Connection, process: &str, what: &str, since: i64) -> rusqlite::Result<Option<SessionId>> {
    let sql = "SELECT session FROM pairings WHERE process = ? AND what = ? AND at >= ?";
    connection.prepare_cached(sql)?.query_row(params![process, what, since], |row| row.get(0)).optional()
}

fn pair(connection: &Connection, process: &str, what: &str, session: &SessionId) -> rusqlite::Result<()> {
    let sql = "INSERT OR REPLACE INTO pairings VALUES (?, ?, ?, ?)";
    connection.execute(sql, params![process, what, session, now_ms()]).map(drop)
}

fn digest(tool: &str, args: &Value) -> String {
    let mut args = if args.is_null() { Value::Object(Default::default()) } else { args.clone() };
    args.sort_all_objects();
    Hash::of(format!("{tool} {args}").as_bytes()).to_string()
}
