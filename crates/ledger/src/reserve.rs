//! A lease for a write that another process is about to make. No lock can outlive the process that asked for it, so a
//! reservation ends by the clock, or when its own session leases the file.

use std::path::Path;
use std::time::Duration;

use bailiwick_ids::SessionId;
use bailiwick_store::now_ms;

use crate::lease::{RESERVED_BY, checked, reservation_of};
use crate::tables::leases;
use crate::{Author, Ledger, Result};

/// Shorter than others wait for a lease, so a write that never comes only delays them.
const LASTS_MS: i64 = 5000;

impl Ledger {
    /// Keeps other sessions off `path` for a few seconds, waiting up to `wait` for its holder.
    pub fn reserve(&self, path: &Path, author: &Author, wait: Duration) -> Result<()> {
        self.acquire(&reservation_of(&author.session), &[checked(path)?], author, wait)
    }

    pub fn end_reservations(&self, session: &SessionId) -> Result<()> {
        Ok(self.store.write(|db| leases::release(db, &reservation_of(session), None))?)
    }

    /// Only the lapsed rows go, since its session may be making a new one just now.
    pub(crate) fn end_if_reservation(&self, owner: &str) -> Result<bool> {
        let end = || leases::release_older(&self.store, owner, LASTS_MS);
        Ok(owner.starts_with(RESERVED_BY).then(end).transpose()?.is_some())
    }

    /// Whether the leases of `owner` still count.
    pub(crate) fn is_alive(&self, owner: &str) -> Result<bool> {
        if !owner.starts_with(RESERVED_BY) {
            return Ok(self.store.is_locked(owner));
        }
        Ok(leases::times(&self.store, Some(owner))?.into_iter().all(|at| (now_ms() - at).abs() < LASTS_MS))
    }
}
