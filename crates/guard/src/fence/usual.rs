//! What ordinary tools need to write outside a project, and what they have no business reading.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{env, fs};

use bailiwick_known::credentials::{self, Access};
use bailiwick_known::{ecosystems, home};

use super::Fence;

const SYSTEM: &[&str] = &[
    "/tmp",
    "/var/tmp",
    "/dev/shm",
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
    "/dev/ptmx",
    "/dev/pts",
];

impl Fence {
    /// Temporary folders, harmless devices and tool caches are writable; the person's credentials are hidden.
    pub fn usual() -> Self {
        static REAL_SYSTEM: LazyLock<Vec<PathBuf>> =
            LazyLock::new(|| SYSTEM.iter().flat_map(fs::canonicalize).collect());
        let mut fence = Self { writable: REAL_SYSTEM.clone(), ..Self::default() };
        for path in ecosystems::each(|it| it.cache_variables).filter_map(|name| absolute_variable(name)) {
            fence.allow_cache(&path, Some("sh"));
        }
        let Some(home) = env::home_dir().and_then(|home| home.canonicalize().ok()) else { return fence };
        // It may itself lie in a temporary folder.
        fence.protect(&home).home = Some(home.clone());
        for cache in ecosystems::each(|it| it.caches) {
            let folder =
                cache.moves.then(|| home::moved(cache.path)).flatten().unwrap_or_else(|| home.join(cache.path));
            fence.allow_cache(&folder, cache.program);
            if !cache.settings.is_empty()
                && let Ok(folder) = folder.canonicalize()
            {
                fence.read_only.extend(cache.settings.iter().map(|name| folder.join(name)));
            }
        }
        for place in credentials::places().filter(|place| place.access == Access::Nobody) {
            fence.hide_at_any_cost(place.path);
        }
        fence
    }

    fn allow_cache(&mut self, path: &Path, program: Option<&'static str>) {
        if path.exists() || program.is_some_and(is_installed) && fs::create_dir_all(path).is_ok() {
            self.allow(path);
        }
    }
}

fn absolute_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute())
}

/// A search costs a look in every folder of `PATH`, so a miss is believed for a while.
fn is_installed(program: &'static str) -> bool {
    const BELIEVED_FOR: Duration = Duration::from_secs(10);
    static MISSED: Mutex<BTreeMap<&str, Instant>> = Mutex::new(BTreeMap::new());
    let mut missed = MISSED.lock().unwrap_or_else(PoisonError::into_inner);
    if missed.get(program).is_some_and(|at| at.elapsed() < BELIEVED_FOR) {
        return false;
    }
    let path = env::var_os("PATH").unwrap_or_default();
    let is_found = env::split_paths(&path).any(|folder| folder.join(program).exists());
    missed.extend((!is_found).then(|| (program, Instant::now())));
    is_found
}
