//! What an agent is saying or running right now, for a process that follows it. The store has only finished messages.
//!
//! It goes to one file a session, so that no reader can hold an agent up. Nothing is written unless a follower has made
//! the folder for it.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard};

use bailiwick_ids::SessionId;
use bailiwick_store::Hash;
use schemars::JsonSchema;
use serde::Serialize;

use super::Session;
use crate::base::locked;
use crate::workspace::Workspace;

/// Past this the file starts anew, so a follower sees only the end of a flood.
const MAX_BYTES: usize = 256 << 10;

/// Each value is the control character that marks a piece of that part in the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Text = 1,
    Reasoning = 2,
    Output = 3,
}

/// All that has streamed since the session's last stored message.
#[derive(Debug, Default, Serialize, JsonSchema)]
#[schemars(rename = "Unsettled")]
pub struct PartialOutput {
    pub text: String,
    pub reasoning: String,
    pub output: String,
}

#[derive(Default)]
struct Live(Mutex<Stream>);

#[derive(Default)]
struct Stream {
    is_at_work: bool,
    file: Option<File>,
    bytes: usize,
}

/// Says whether an agent is at work in this session.
pub fn set_at_work(session: &Session, is_at_work: bool) {
    let mut stream = stream(session);
    if !is_at_work && stream.file.take().is_some() {
        let _ = fs::remove_file(file_of(session.workspace(), session.id()));
    }
    stream.is_at_work = is_at_work;
    restart(session, &mut stream);
}

/// What has streamed so far is stored now, or void.
pub fn settle(session: &Session) {
    restart(session, &mut stream(session));
}

pub fn show(session: &Session, part: Part, text: &str) {
    let mut stream = stream(session);
    if stream.bytes > MAX_BYTES {
        restart(session, &mut stream);
    }
    let Some(file) = &mut stream.file else { return };
    let piece: Vec<u8> = [part as u8].into_iter().chain(text.bytes().filter(|byte| !is_mark(*byte))).collect();
    let _ = file.write_all(&piece);
    stream.bytes += piece.len();
}

fn restart(session: &Session, stream: &mut Stream) {
    let create = || {
        let mut file = File::create(file_of(session.workspace(), session.id())).ok()?;
        file.write_all(session.id().as_bytes()).ok().map(|()| file)
    };
    (stream.file, stream.bytes) = (stream.is_at_work.then(create).flatten(), 0);
}

fn stream(session: &Session) -> MutexGuard<'_, Stream> {
    locked(&session.state::<Live>().0)
}

/// Has agents write what they stream, from their next message on. Gives the folder that changes as they do.
pub fn start_following(workspace: &Workspace) -> PathBuf {
    let _ = fs::create_dir(folder(workspace));
    folder(workspace)
}

pub fn stop_following(workspace: &Workspace) {
    let _ = fs::remove_dir_all(folder(workspace));
}

/// `None` unless the session was at work when last heard of. A killed one leaves its last words.
pub fn partial_output(workspace: &Workspace, session: &SessionId) -> Option<PartialOutput> {
    let bytes = fs::read(file_of(workspace, session)).ok()?;
    let (content, mut unsettled) = (String::from_utf8_lossy(&bytes), PartialOutput::default());
    let marks = content.bytes().filter(|byte| is_mark(*byte));
    for (mark, piece) in marks.zip(content.split(['\x01', '\x02', '\x03']).skip(1)) {
        match mark {
            1 => unsettled.text += piece,
            2 => unsettled.reasoning += piece,
            _ => unsettled.output += piece,
        }
    }
    Some(unsettled)
}

/// The session that a file of the followed folder belongs to.
pub fn session_of_file(file: &std::path::Path) -> Option<SessionId> {
    let bytes = fs::read(file).ok()?;
    let name = bytes.split(|byte| is_mark(*byte)).next().filter(|name| !name.is_empty())?;
    String::from_utf8(name.to_vec()).ok().map(SessionId::from)
}

fn folder(workspace: &Workspace) -> PathBuf {
    workspace.store.dir().join("live")
}

fn file_of(workspace: &Workspace, session: &SessionId) -> PathBuf {
    folder(workspace).join(Hash::of(session.as_bytes()).to_string())
}

fn is_mark(byte: u8) -> bool {
    (Part::Text as u8..=Part::Output as u8).contains(&byte)
}
