//! The user's list of workspaces: which store belongs to which checkout, wherever it has moved, and the ports that they hold.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use rusqlite::{Connection, OptionalExtension, params};

use crate::database::{Database, Schema};
use crate::{Hash, Result, create_private_dir};

const SCHEMA: Schema = Schema {
    first_version: 1,
    steps: &[include_str!("../migrations/home-1.sql"), include_str!("../migrations/home-2.sql")],
};

/// What tells one checkout from another without writing anything into it.
#[derive(Clone, Debug, PartialEq)]
pub struct Checkout {
    pub path: PathBuf,
    /// Survives a move within a file system.
    pub folder: Option<String>,
    /// Survives any move, but a copy shares it.
    pub origin: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Registered {
    pub id: i64,
    pub checkout: Checkout,
    /// The hash of the workspace settings that the person trusted.
    pub trusted: Option<Hash>,
}

pub struct Home {
    database: Database,
    dir: PathBuf,
}

impl Home {
    pub fn open(dir: &Path) -> Result<Self> {
        create_private_dir(dir)?;
        Ok(Self { database: Database::open(&dir.join("home.db"), &SCHEMA)?, dir: dir.to_owned() })
    }

    /// Finds the workspace that `checkout` is, or registers a new one.
    pub fn register(&self, checkout: &Checkout) -> Result<Registered> {
        if let Some(unchanged) = self.database.read(all)?.into_iter().find(|known| known.checkout == *checkout) {
            return Ok(unchanged);
        }
        self.database.write(|transaction| {
            let known = all(transaction)?;
            let same = known.iter().filter_map(|known| Some((likeness(&known.checkout, checkout)?, known)));
            let same = same.max_by_key(|(likeness, known)| (*likeness, known.id)).map(|(_, known)| known);
            let trusted = same.and_then(|known| known.trusted);
            let path = checkout.path.as_os_str().as_bytes();
            transaction.execute(
                "INSERT OR REPLACE INTO workspaces (id, path, folder, origin, trusted) VALUES (?, ?, ?, ?, ?)",
                params![same.map(|known| known.id), path, checkout.folder, checkout.origin, trusted],
            )?;
            Ok(Registered { id: transaction.last_insert_rowid(), checkout: checkout.clone(), trusted })
        })
    }

    pub fn checkouts(&self) -> Result<Vec<PathBuf>> {
        Ok(self.database.read(all)?.into_iter().map(|known| known.checkout.path).collect())
    }

    pub fn store_dir(&self, workspace: i64) -> PathBuf {
        self.dir.join("workspaces").join(workspace.to_string())
    }

    pub fn set_trusted(&self, workspace: i64, settings: Option<Hash>) -> Result<()> {
        let sql = "UPDATE workspaces SET trusted = ? WHERE id = ?";
        self.database.write(|transaction| transaction.execute(sql, params![settings, workspace]).map(drop))
    }

    pub fn port(&self, workspace: i64, intent: &str) -> Result<Option<u16>> {
        self.database.read(|connection| port(connection, workspace, intent))
    }

    /// Gives `intent` the first of `wanted` that nobody holds, unless it has one. The `closed` intents lose theirs.
    pub fn give_port(
        &self,
        workspace: i64,
        intent: &str,
        closed: &[&str],
        wanted: impl Iterator<Item = u16>,
    ) -> Result<Option<u16>> {
        self.database.write(|transaction| {
            let mut release = transaction.prepare("DELETE FROM ports WHERE workspace = ? AND intent = ?")?;
            closed.iter().try_for_each(|closed| release.execute(params![workspace, closed]).map(drop))?;
            for wanted in wanted {
                transaction
                    .execute("INSERT OR IGNORE INTO ports VALUES (?, ?, ?)", params![wanted, workspace, intent])?;
                if let Some(given) = port(transaction, workspace, intent)? {
                    return Ok(Some(given));
                }
            }
            Ok(None)
        })
    }
}

fn port(connection: &Connection, workspace: i64, intent: &str) -> rusqlite::Result<Option<u16>> {
    let mut query = connection.prepare_cached("SELECT port FROM ports WHERE workspace = ? AND intent = ?")?;
    query.query_row(params![workspace, intent], |row| row.get(0)).optional()
}

fn all(connection: &Connection) -> rusqlite::Result<Vec<Registered>> {
    let mut query = connection.prepare("SELECT id, path, folder, origin, trusted FROM workspaces")?;
    let rows = query.query_map([], |row| {
        let path = OsString::from_vec(row.get(1)?).into();
        let checkout = Checkout { path, folder: row.get(2)?, origin: row.get(3)? };
        Ok(Registered { id: row.get(0)?, checkout, trusted: row.get(4)? })
    })?;
    rows.collect()
}

/// How sure it is that `now` is the checkout once registered as `then`; `None` when it is another.
fn likeness(then: &Checkout, now: &Checkout) -> Option<u8> {
    let agree = |a: &Option<String>, b: &Option<String>| Some(a.as_ref()? == b.as_ref()?);
    let origins_agree = agree(&then.origin, &now.origin);
    if agree(&then.folder, &now.folder) == Some(true) {
        Some(3)
    } else if then.path == now.path {
        (origins_agree != Some(false)).then_some(2)
    } else {
        (origins_agree == Some(true) && !then.path.exists()).then_some(1)
    }
}
