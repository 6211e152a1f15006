//! The sole right to change a file. Leases are rows, so there can be any number; one kernel lock keeps many alive.

use std::io::Read;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use bailiwick_ids::SessionId;
use bailiwick_store::{Lock, Store, now_ms};
use rusqlite::Connection;

use crate::tables::leases;
use crate::{Author, Error, Ledger, Result, disk};

const FIRST_PAUSE: Duration = Duration::from_micros(200);
const LONGEST_PAUSE: Duration = Duration::from_millis(4);

pub(crate) struct Owner {
    pub store: Arc<Store>,
    pub name: String,
    _alive: Lock,
}

impl Owner {
    pub fn new(store: &Arc<Store>) -> Result<Arc<Self>> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        loop {
            let name = format!("lease-{}-{}-{}", std::process::id(), now_ms(), COUNT.fetch_add(1, Ordering::Relaxed));
            // Processes in different containers can have the same id.
            if let Some(lock) = store.try_lock(&name)? {
                return Ok(Arc::new(Self { store: store.clone(), name, _alive: lock }));
            }
        }
    }
}

/// Held until it is dropped or its process dies.
pub struct Lease {
    pub(crate) owner: Arc<Owner>,
    pub(crate) root: PathBuf,
    path: PathBuf,
    /// False once the row is gone, or is left for recovery.
    pub(crate) releases: bool,
}

impl Lease {
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The file's bytes, or `None` if there is no such file.
    pub fn read(&self) -> Result<Option<Vec<u8>>> {
        let Some(mut file) = disk::open_regular(&self.root, &self.path)? else { return Ok(None) };
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map_err(Error::at(&self.path))?;
        Ok(Some(bytes))
    }

    pub(crate) fn release(&self, db: &Connection) -> rusqlite::Result<()> {
        leases::release(db, &self.owner.name, Some(&self.path))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if self.releases {
            // Should this fail, the lease ends with its owner's lock.
            let _ = self.owner.store.write(|db| self.release(db));
        }
    }
}

/// Leases that were taken together and end together.
pub(crate) struct Leases {
    pub owner: Arc<Owner>,
}

impl Drop for Leases {
    fn drop(&mut self) {
        let _ = self.owner.store.write(|db| leases::release(db, &self.owner.name, None));
    }
}

impl Ledger {
    /// Takes the lease on `path`, waiting up to `wait` for its holder. `author` is what others are told meanwhile.
    pub fn lease(&self, path: &Path, author: &Author, wait: Duration) -> Result<Lease> {
        self.lease_for(Owner::new(&self.store)?, path, author, wait)
    }

    pub(crate) fn lease_for(&self, owner: Arc<Owner>, path: &Path, author: &Author, wait: Duration) -> Result<Lease> {
        let path = checked(path)?;
        self.acquire(&owner.name, std::slice::from_ref(&path), author, wait)?;
        Ok(Lease { owner, root: self.root.clone(), path, releases: true })
    }

    /// All or none, so that two callers cannot wait for each other.
    pub(crate) fn lease_all(&self, paths: &[PathBuf], author: &Author, wait: Duration) -> Result<Leases> {
        let owner = Owner::new(&self.store)?;
        self.acquire(&owner.name, paths, author, wait)?;
        Ok(Leases { owner })
    }

    pub fn is_leased(&self, path: &Path) -> Result<bool> {
        Ok(self.store.read(|db| leases::holder(db, &[path.to_owned()], ""))?.is_some())
    }

    pub(crate) fn acquire(&self, owner: &str, paths: &[PathBuf], author: &Author, wait: Duration) -> Result<()> {
        let (started, mut pause) = (Instant::now(), FIRST_PAUSE);
        let author = author.shortened();
        let own_reservation = reservation_of(&author.session);
        let holder = |db: &Connection, paths| leases::holder(db, paths, &own_reservation);
        let take = |db: &Connection| leases::take(db, paths, owner, &author);
        loop {
            // Waiters only read, and so keep out of the holder's way.
            let held = match self.store.read(|db| holder(db, paths))? {
                None => self
                    .store
                    .write(|db| holder(db, paths)?.map_or_else(|| take(db).map(|()| None), |held| Ok(Some(held))))?,
                held => held,
            };
            let Some(held) = held else { return Ok(()) };
            if !self.is_alive(&held.owner)? {
                self.recover_owner(&held.owner)?;
            } else if started.elapsed() >= wait {
                return Err(Error::Busy { path: held.path, holder: Box::new(held.author) });
            } else {
                std::thread::sleep(pause);
                pause = (pause * 2).min(LONGEST_PAUSE);
            }
        }
    }
}

/// One spelling for each path, and none that leaves the workspace.
pub(crate) fn checked(path: &Path) -> Result<PathBuf> {
    let plain: PathBuf = path.components().filter(|part| *part != Component::CurDir).collect();
    if plain.file_name().is_some() && plain.components().all(|part| matches!(part, Component::Normal(_))) {
        Ok(plain)
    } else {
        Err(Error::BadPath { path: path.to_owned() })
    }
}

pub(crate) const RESERVED_BY: &str = "reserved by ";

pub(crate) fn reservation_of(session: &SessionId) -> String {
    format!("{RESERVED_BY}{session}")
}
