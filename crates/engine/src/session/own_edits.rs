//! The edits of a conversation's agent. A fork's include those of the turns that it began with.

use std::collections::BTreeSet;
use std::path::PathBuf;

use bailiwick_ids::SessionId;
use bailiwick_ledger::{Change, Kind};
use bailiwick_store::Hash;

use super::{conversations, sessions};
use crate::base::outcome::Refusal;
use crate::workspace::Workspace;

/// A file's changes, newest first, each with its turn if it is an edit of the conversation's.
type History = Vec<(Change, Option<i64>)>;

/// The files that it may have edited at or after `since_ms`.
pub(crate) fn files(workspace: &Workspace, id: &SessionId, since_ms: i64) -> Result<Vec<(PathBuf, History)>, Refusal> {
    let (inherited, changes) = (conversations::inherited_turns(workspace, id, 0, false)?, workspace.ledger().changes());
    let mut paths = BTreeSet::new();
    for session in BTreeSet::from_iter(inherited.iter().map(|(session, _)| session).chain([id])) {
        paths.extend(changes.paths_of_session(session, since_ms)?);
    }
    let with_turn = |change: Change| {
        let author = change.author.as_ref().filter(|author| change.kind == Kind::Edit && !author.unconfirmed);
        let made = author.and_then(|author| Some((author.session.clone(), author.turn?)));
        (change, made.filter(|made| made.0 == *id || inherited.contains(made)).map(|(_, turn)| turn))
    };
    let history = |path: PathBuf| Ok((path.clone(), changes.at(&path)?.into_iter().map(with_turn).collect()));
    paths.into_iter().map(history).collect()
}

/// The files that are as the conversation had left them before `turn`, and that nobody else has changed in its time.
pub(super) fn as_left_before(
    workspace: &Workspace,
    id: &SessionId,
    turn: i64,
) -> Result<Vec<(PathBuf, Hash)>, Refusal> {
    let began = sessions::created_at(workspace, id)?.unwrap_or(0);
    let as_left = |(path, history): (PathBuf, History)| {
        let own = || history.iter().filter(|(_, made_in)| made_in.is_some());
        let first_forgotten = own().rfind(|(_, made_in)| *made_in >= Some(turn));
        let left = first_forgotten.map_or(own().next()?.0.new, |(change, _)| change.old)?;
        let is_known = |(change, made_in): &(Change, Option<i64>)| match change.kind {
            _ if made_in.is_some() || change.at <= began => true,
            Kind::Found => true,
            Kind::Undo => own().any(|(edit, _)| edit.at <= change.at && edit.old == change.new),
            _ => false,
        };
        (history.first()?.0.new == Some(left) && history.iter().all(is_known)).then_some((path, left.hash))
    };
    Ok(files(workspace, id, 0)?.into_iter().filter_map(as_left).collect())
}
