//! The content that a command may overwrite unseen, saved before it starts. The store remembers each file's stamp, so
//! only a file that has changed is read again.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bailiwick_ledger::{Author, Kept, State};
use bailiwick_store::{Hash, now_ms};
use rusqlite::params;

use super::listing::{Area, Listing};
use super::{Class, classify};
use crate::base::outcome::Refusal;
use crate::run::policy::git;
use crate::run::policy::kept_files;
use crate::run::policy::kept_files::copies::{self, Allowance, Copied};
use crate::run::policy::writing::Stamp;
use crate::run::policy::zones::Zones;
use crate::workspace::Workspace;

/// Saving this many files is quicker than asking git which of them it has.
const FEW: usize = 100;

/// One file as it was before the command.
#[derive(Clone, Default)]
pub(super) struct Before {
    /// Empty if it was too new to be trusted.
    stamp: String,
    /// `None` unless it was saved.
    pub state: Option<State>,
    pub is_committed: bool,
}

impl Before {
    /// Whether it may have changed although its stamp has not.
    pub fn is_unsettled(&self) -> bool {
        self.stamp.is_empty() && self.state.is_some_and(|state| state.size <= copies::LARGEST_BLOB)
    }
}

/// By absolute path. A file with no entry could not be saved.
pub(super) type Saved = HashMap<OsString, Before>;

/// Saves what git could not bring back, and all that is in scope, since the ledger needs both sides of a change.
pub(super) fn save(
    zones: &mut Zones,
    area: &Area,
    listing: &Listing,
    named: &HashSet<PathBuf>,
) -> Result<Saved, Refusal> {
    let workspace = zones.workspace;
    let (mut saved, mut outdated) = (load(workspace, area)?, Vec::new());
    saved.retain(|path, before| {
        let holds = listing.get(path).is_some_and(|stamp| stamp.to_string() == before.stamp);
        outdated.extend((!holds).then(|| path.clone()));
        holds
    });
    let is_trusted = |path: &Path| area.trusted.iter().any(|file| file == path);
    let (mut wanted, mut unknown) = (Vec::new(), 0);
    let [mut for_work, mut for_ignored] = <[Allowance; 2]>::default();
    for path in listing.keys().map(Path::new).filter(|path| path.starts_with(workspace.root())) {
        let before = saved.get(path.as_os_str());
        if before.is_some_and(|before| {
            before.is_committed && (before.state.is_some() || !zones.owns(path) && !is_trusted(path))
        }) {
            continue;
        }
        let class = classify(zones, path, true);
        match before.and_then(|before| before.state) {
            _ if class == Class::Output => {}
            // The allowance is for all that is held, or each command would copy as much again of a large data set.
            Some(state) if class == Class::Ignored => drop(for_ignored.take(state.size)),
            Some(_) => {}
            _ => {
                unknown += usize::from(before.is_none() && class != Class::Ignored);
                wanted.push((!named.contains(path), path.symlink_metadata().map_or(0, |it| it.len()), path, class));
            }
        }
    }
    let is_costly = unknown > FEW || wanted.iter().any(|it| it.1 > copies::LARGEST_BLOB && it.3 != Class::Ignored);
    let committed = if is_costly { committed(workspace.root()).unwrap_or_default() } else { HashSet::new() };
    let was_committed = |path: &Path| saved.get(path.as_os_str()).is_some_and(|before| before.is_committed);
    let mut wanted: Vec<_> = wanted
        .into_iter()
        .map(|it| {
            (it.0, was_committed(it.2) || committed.contains(workspace.shown(it.2).as_os_str()), it.1, it.2, it.3)
        })
        .collect();
    wanted.sort_unstable_by_key(|&(is_unnamed, is_committed, size, ..)| (is_unnamed, is_committed, size));
    let (mut fresh, now) = (Vec::new(), now_ms());
    for (is_unnamed, is_committed, _, path, class) in wanted {
        let allowance = if class == Class::Ignored && is_unnamed { &mut for_ignored } else { &mut for_work };
        let copied = match class {
            _ if is_committed && class != Class::Owned && !is_trusted(path) => Ok(Copied::Nothing),
            _ => allowance.copy(workspace, path),
        };
        let state = if let Ok(Copied::As(state)) = copied { Some(state) } else { None };
        if state.is_some() || is_committed {
            let stamp = listing[path.as_os_str()];
            let stamp = if stamp.is_settled(now) { stamp.to_string() } else { String::new() };
            saved.insert(path.into(), Before { stamp, state, is_committed });
            fresh.push(path);
        }
    }
    store(workspace, &saved, &outdated, &fresh)?;
    Ok(saved)
}

/// Makes a backup of each saved file that is no longer as it was.
pub(super) fn keep_overwritten(workspace: &Workspace, author: &Author) -> Result<(), Refusal> {
    let saved = load(workspace, &Area::whole(workspace.root()))?;
    let overwritten = saved.iter().filter_map(|(path, before)| {
        let is_same = Stamp::of(path.as_ref()).is_some_and(|stamp| stamp.to_string() == before.stamp);
        Some((workspace.shown(path.as_ref()), before.state.filter(|_| !is_same && !before.is_committed)?))
    });
    kept_files::note(workspace, &author.session, author.intent.as_ref(), Kept::BACKUP, &overwritten.collect::<Vec<_>>())
}

/// The files that are as `HEAD` has them, relative to the root. Git does not look at those that it is told to skip.
fn committed(root: &Path) -> Option<HashSet<OsString>> {
    let tracked = git::list(root, ["ls-files", "-z", "-v"])?;
    let looked_at = tracked.iter().filter_map(|entry| entry.as_os_str().as_bytes().strip_prefix(b"H "));
    let mut files: HashSet<OsString> = looked_at.map(|path| OsStr::from_bytes(path).into()).collect();
    for changed in git::list(root, ["diff-index", "-z", "--name-only", "--relative", "--ignore-submodules", "HEAD"])? {
        files.remove(changed.as_os_str());
    }
    Some(files)
}

fn load(workspace: &Workspace, area: &Area) -> Result<Saved, Refusal> {
    let read = |row: &rusqlite::Row| {
        let path = workspace.root().join(OsStr::from_bytes(row.get_ref(0)?.as_bytes()?));
        let state = match row.get(3)? {
            Some(hash) => Some(State { hash, mode: row.get(4)?, size: row.get(5)? }),
            None => None,
        };
        Ok((path.into(), Before { stamp: row.get(1)?, is_committed: row.get(2)?, state }))
    };
    Ok(workspace.store.read(|db| {
        let sql = "SELECT * FROM saved_files WHERE path = ?1 OR path >= ?2 AND path < ?3";
        let (mut select, mut saved) = (db.prepare_cached(sql)?, Saved::new());
        for start in &area.starts {
            // All below a folder sorts between its name with `/` and with the next byte, `0`.
            let (own, after) = match start.strip_prefix(workspace.root()).map(kept_files::bytes) {
                Ok([]) | Err(_) => (&[][..], [vec![], vec![u8::MAX; 2]]),
                Ok(own) => (own, [b"/", b"0"].map(|byte| [own, byte].concat())),
            };
            saved.extend(select.query_map(params![own, after[0], after[1]], read)?.collect::<Result<Vec<_>, _>>()?);
        }
        Ok(saved)
    })?)
}

fn store(workspace: &Workspace, saved: &Saved, outdated: &[OsString], fresh: &[&Path]) -> Result<(), Refusal> {
    if outdated.is_empty() && fresh.is_empty() {
        return Ok(());
    }
    Ok(workspace.store.write(|db| {
        let mut forget = db.prepare_cached("DELETE FROM saved_files WHERE path = ?")?;
        for path in outdated {
            forget.execute([kept_files::bytes(workspace.shown(path.as_ref()))])?;
        }
        let mut remember = db.prepare_cached("INSERT OR REPLACE INTO saved_files VALUES (?, ?, ?, ?, ?, ?)")?;
        fresh.iter().try_for_each(|path| {
            let Before { stamp, state, is_committed } = &saved[path.as_os_str()];
            let (hash, mode, size) = (state.map(|it| it.hash), state.map(|it| it.mode), state.map(|it| it.size));
            remember
                .execute(params![kept_files::bytes(workspace.shown(path)), stamp, is_committed, hash, mode, size])
                .map(drop)
        })
    })?)
}

/// The saved contents of at least `least_size` bytes.
pub(crate) fn contents(workspace: &Workspace, least_size: u64) -> Result<Vec<Hash>, Refusal> {
    let sql = "SELECT hash FROM saved_files WHERE size >= ?";
    workspace.column(sql, [least_size])
}
