//! Each intent's own port, and the ports that agents' commands are listening on.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpListener, TcpStream};
use std::ops::Range;
use std::time::Duration;

use bailiwick_guard::Spec;
use bailiwick_ids::{IntentId, SessionId};
use bailiwick_intent::Status;
use bailiwick_store::Hash;

use crate::base::outcome::Refusal;
use crate::session::Session;
use crate::workspace::{Workspace, intents};

/// Above the ports that programs use by default, and below those that systems give to outgoing connections.
const PORTS: Range<u16> = 20_000..27_000;
/// Marks the processes of a session's commands, so that any bailiwick can find them.
const OWNER: &str = "BAILIWICK_STARTED_BY";
const LOOPBACK: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];
/// A TCP socket's state in `/proc/net`.
const LISTEN: &str = "0A";

pub(super) fn set_environment(session: &Session, intent: Option<&IntentId>, spec: &mut Spec) {
    spec.set_env(OWNER, format!("{}{}", checkout_mark(session.workspace()), session.id()));
    // A command must start on a full disk too, since it may be the one that makes room.
    if let Some(port) = intent.and_then(|intent| of(session.workspace(), intent).ok()?) {
        spec.set_env("PORT", port.to_string());
    }
}

/// The intent's port, which it gets at its first command. `None` if all are taken.
fn of(workspace: &Workspace, intent: &IntentId) -> Result<Option<u16>, Refusal> {
    if let Some(port) = workspace.home.port(workspace.id, intent)? {
        return Ok(Some(port));
    }
    let all = intents::with_drafts(workspace)?;
    let closed: Vec<&str> =
        all.iter().filter(|it| matches!(it.status, Status::Done | Status::Cancelled)).map(|it| &*it.id).collect();
    // Starting at a hash keeps apart even those who share no state folder, such as two users.
    let [high, low, ..] = Hash::of(format!("{}{intent}", checkout_mark(workspace)).as_bytes()).0;
    let first = PORTS.start + u16::from_be_bytes([high, low]) % (PORTS.end - PORTS.start);
    let free = (first..PORTS.end).chain(PORTS.start..first).filter(|port| is_free(*port));
    Ok(workspace.home.give_port(workspace.id, intent, &closed, free)?)
}

fn is_free(port: u16) -> bool {
    let is_taken = |address| TcpListener::bind((address, port)).is_err_and(|it| it.kind() == ErrorKind::AddrInUse);
    !LOOPBACK.into_iter().any(is_taken)
}

/// What is listening at one moment.
pub(crate) struct Listening {
    pub by_session: BTreeMap<SessionId, BTreeSet<u16>>,
    /// By socket. `None` where the system does not tell. Linux takes 10 ms or more to list them.
    sockets: LazyCell<Option<HashMap<String, u16>>>,
}

impl Listening {
    pub fn now(workspace: &Workspace) -> Self {
        let (sockets, mut by_session): (LazyCell<_>, BTreeMap<_, BTreeSet<_>>) =
            (LazyCell::new(listening_sockets), BTreeMap::new());
        for (process, session) in processes(workspace) {
            let files = fs::read_dir(format!("/proc/{process}/fd")).into_iter().flatten().flatten();
            let targets = files.filter_map(|file| fs::read_link(file.path()).ok()?.into_os_string().into_string().ok());
            for port in targets.filter(|it| it.starts_with("socket:")).filter_map(|it| sockets.as_ref()?.get(&it)) {
                by_session.entry(session.clone()).or_default().insert(*port);
            }
        }
        Self { by_session, sockets }
    }

    /// The intent's own port, if it is in use. That finds a server whose process cannot be told.
    pub fn unattributed(&self, workspace: &Workspace, intent: &IntentId) -> Result<Option<u16>, Refusal> {
        let answers = |port| {
            let connects = |address| TcpStream::connect_timeout(&(address, port).into(), Duration::from_millis(50));
            LOOPBACK.into_iter().any(|address| connects(address).is_ok())
        };
        Ok(workspace.home.port(workspace.id, intent)?.filter(|port| {
            !self.by_session.values().any(|ports| ports.contains(port))
                && self.sockets.as_ref().map_or_else(|| answers(*port), |all| all.values().any(|it| it == port))
        }))
    }
}

/// The port of each, by the name that its descriptors link to.
fn listening_sockets() -> Option<HashMap<String, u16>> {
    let table = fs::read_to_string("/proc/net/tcp").ok()? + &fs::read_to_string("/proc/net/tcp6").unwrap_or_default();
    let socket = |line: &str| {
        let fields: Vec<_> = line.split_whitespace().collect();
        let port = u16::from_str_radix(fields.get(1)?.rsplit(':').next()?, 16).ok()?;
        let inode = fields.get(9).filter(|_| fields[3] == LISTEN)?;
        Some((format!("socket:[{inode}]"), port))
    };
    Some(table.lines().filter_map(socket).collect())
}

/// The id of each process of this checkout's commands, with its session.
fn processes(workspace: &Workspace) -> Vec<(String, SessionId)> {
    let start = format!("{OWNER}={}", checkout_mark(workspace));
    let session_of = |process: &str| {
        let variables = fs::read(format!("/proc/{process}/environ")).ok()?;
        let name = variables.split(|byte| *byte == 0).find_map(|variable| variable.strip_prefix(start.as_bytes()))?;
        Some(SessionId::from(str::from_utf8(name).ok()?))
    };
    let all = fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|it| it.file_name().into_string().ok());
    let (mut found, mut others) = (Vec::new(), Vec::new());
    for process in all.filter(|name| name.parse::<u32>().is_ok()) {
        match session_of(&process) {
            Some(session) => found.push((process, session)),
            None => others.push(process),
        }
    }
    // A server may clear its variables, or write its title over them.
    let mut others: Vec<_> = others.into_iter().filter(|_| !found.is_empty()).map(|it| (parent(&it), it)).collect();
    let mut next = 0;
    while let Some((process, session)) = found.get(next).cloned() {
        let children = others.extract_if(.., |(parent, _)| parent.as_ref() == Some(&process));
        found.extend(children.map(|(_, child)| (child, session.clone())));
        next += 1;
    }
    found
}

fn parent(process: &str) -> Option<String> {
    // "ID (NAME) STATE PARENT ...", where the name may hold anything.
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    Some(stat.rsplit(')').next()?.split_whitespace().nth(1)?.to_owned())
}

fn checkout_mark(workspace: &Workspace) -> String {
    format!("{:.12}/", Hash::of(workspace.store.dir().as_os_str().as_encoded_bytes()).to_string())
}
