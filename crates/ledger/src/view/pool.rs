//! The side trees of one checkout, and what is remembered of each.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use bailiwick_ids::IntentId;
use bailiwick_store::{Lock, create_private_dir};
use serde::{Deserialize, Serialize};

use crate::tracked::Tracked;
use crate::{Error, Ledger, Result, State};

/// Further views are made while more are in use at once, and removed afterwards.
const KEPT_VIEWS: usize = 8;
/// A view that nobody has used for this long is given to someone else before a new one is made.
const IDLE: Duration = Duration::from_hours(1);
const STATE: &str = "state.json";
const PURPOSE: &str = "purpose.json";
/// It is there while the files may differ from what the state says.
const IN_USE: &str = "in-use";

/// Whom a view serves. What was built in it is kept for the same purpose alone.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Purpose {
    pub intent: IntentId,
    /// `own`, `base` or `commit`.
    pub view: String,
}

/// Tells whether a file has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Stamp(u64, u64, i64);

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        path.symlink_metadata().ok().as_ref().map(Self::from)
    }

    pub fn inode(self) -> u64 {
        self.0
    }

    pub fn changed_ns(self) -> i64 {
        self.2
    }

    pub fn changed_ms(self) -> i64 {
        self.2 / 1_000_000
    }
}

impl From<&fs::Metadata> for Stamp {
    fn from(about: &fs::Metadata) -> Self {
        Self(about.ino(), about.len(), about.ctime() * 1_000_000_000 + about.ctime_nsec())
    }
}

/// What a view has at a path that is more than a tracked, unchanged file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Held {
    /// The checkout's file, as it was with this stamp.
    Copy(Stamp),
    /// The same for a file that git ignores.
    Ignored(Stamp),
    Saved(State),
    /// An entry of git's.
    Object(String),
    Absent,
    /// A link to the checkout's file.
    Link,
    /// A folder that is lent.
    Folder,
    Unknown,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct SlotState {
    /// After a power cut, a file may lack what was written to it.
    pub boot: String,
    pub checkout: std::ffi::OsString,
    pub is_mounted: bool,
    /// Git's index when the tracked files were listed.
    pub index: Option<Stamp>,
    pub is_sparse: bool,
    /// Submodules, and files whose changes git has been told to overlook.
    #[serde(with = "paths")]
    pub unwatched: BTreeSet<PathBuf>,
    #[serde(with = "path_map")]
    pub held: BTreeMap<PathBuf, Held>,
    /// The ignored files and folders that commands have made in it.
    #[serde(with = "paths")]
    pub outputs: BTreeSet<PathBuf>,
    /// By the clock of files, in nanoseconds. Whatever has changed since was not bailiwick's doing.
    pub filled_at: i64,
    /// When the checkout's folders were last listed for it, in milliseconds.
    pub listed_at: i64,
    /// Of their inodes.
    pub folders_sum: u64,
    /// The folders that held something untracked then, and those whose part of the index has changed since.
    #[serde(with = "paths")]
    pub mixed: BTreeSet<PathBuf>,
}

pub(super) struct Slot {
    pub folder: PathBuf,
    pub tree: PathBuf,
    pub state: SlotState,
    /// Its last user did not say what was written.
    pub is_unchecked: bool,
    /// It last served another purpose, which is replaced by this one once nothing built for that is left.
    pub new_purpose: Option<Purpose>,
    tracked: OnceLock<Arc<Tracked>>,
    is_spare: bool,
    pub lock: Lock,
}

impl Slot {
    /// Never waits: if all views are in use, there is one more.
    pub fn take(ledger: &Ledger, purpose: &Purpose, is_mounted: bool) -> Result<Self> {
        let pool = ledger.store.dir().join("views");
        let last_use = |number: usize| {
            let file = pool.join(number.to_string()).join(PURPOSE);
            Some((read::<Purpose>(&file)?, file.metadata().ok()?.modified().ok()?))
        };
        let rank = |&number: &usize| match last_use(number) {
            Some((last, _)) if last == *purpose => (0, None),
            // These two mostly hold the same files.
            Some((last, _)) if last.intent == purpose.intent && last.view != "base" && purpose.view != "base" => {
                (1, None)
            }
            Some((last, at)) if last.view == "commit" || at.elapsed().is_ok_and(|idle| idle > IDLE) => (2, Some(at)),
            None => (3, None),
            Some((_, at)) => (4, Some(at)),
        };
        let mut order: Vec<usize> = (0..KEPT_VIEWS).collect();
        order.sort_by_cached_key(rank);
        let mut free = order.into_iter().chain(KEPT_VIEWS..).filter_map(|number| {
            ledger.store.try_lock(&lock_name(&number.to_string())).transpose().map(|lock| (number, lock))
        });
        let (number, lock) = free.next().expect("the numbers have no end");
        let (lock, folder) = (lock?, pool.join(number.to_string()));
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
        // Some tools go by the name of the checkout's folder.
        let tree = Path::new("beside").join(bailiwick_git::top(&ledger.root).file_name().unwrap_or("top".as_ref()));
        let checkout = ledger.root.clone().into_os_string();
        let state = read::<SlotState>(&folder.join(STATE))
            .filter(|state| state.boot == boot && state.is_mounted == is_mounted && state.checkout == checkout)
            .filter(|_| folder.join(&tree).is_dir());
        if state.is_none() {
            remove(&folder).map_err(Error::at(&folder))?;
        }
        create_private_dir(&folder)?;
        let folder = folder.canonicalize().map_err(Error::at(&folder))?;
        let slot = Self {
            tree: folder.join(tree),
            is_unchecked: folder.join(IN_USE).exists(),
            new_purpose: (read(&folder.join(PURPOSE)).as_ref() != Some(purpose)).then(|| purpose.clone()),
            state: state.unwrap_or_else(|| SlotState { boot, checkout, is_mounted, ..SlotState::default() }),
            tracked: OnceLock::new(),
            is_spare: number >= KEPT_VIEWS,
            folder,
            lock,
        };
        let _ = fs::File::open(slot.folder.join(PURPOSE)).and_then(|file| file.set_modified(SystemTime::now()));
        let made = [&slot.tree, &slot.way_back(), &slot.output()].into_iter().try_for_each(fs::create_dir_all);
        made.and_then(|()| fs::write(slot.folder.join(IN_USE), "")).map_err(Error::at(&slot.folder))?;
        Ok(slot)
    }

    /// Where a command in a mounted view finds the checkout that the view covers.
    pub fn way_back(&self) -> PathBuf {
        self.folder.join("checkout")
    }

    pub fn output(&self) -> PathBuf {
        self.folder.join("output")
    }

    pub fn tracked(&self) -> Arc<Tracked> {
        let read = || Arc::new(Tracked::new(fs::read(self.folder.join("tracked")).unwrap_or_default()));
        Arc::clone(self.tracked.get_or_init(read))
    }

    pub fn save_tracked(&mut self, tracked: Arc<Tracked>) -> Result<()> {
        let (file, list) = (self.folder.join("tracked"), tracked.bytes());
        // It is large, and freeing its blocks would take longer than writing it. Without a state, half a list does no harm.
        let overwrite = || {
            remove(&self.folder.join(STATE))?;
            let file = fs::File::options().write(true).create(true).truncate(false).open(&file)?;
            file.write_all_at(list, 0).and_then(|()| file.set_len(list.len() as u64))
        };
        overwrite().map_err(Error::at(&file))?;
        self.tracked = tracked.into();
        Ok(())
    }

    /// A hard link to the real index would change its stamp, so there is one copy for each version.
    pub fn copy_of_index(&self, index: &Path) -> io::Result<PathBuf> {
        let (copy, about) = (self.folder.join("index"), index.metadata()?);
        let outline = |about: &fs::Metadata| (about.len(), about.modified().ok());
        if !copy.metadata().is_ok_and(|copy| outline(&copy) == outline(&about)) {
            let _ = fs::remove_file(&copy);
            crate::commit::copy_with_time(index, &copy)?;
        }
        Ok(copy)
    }

    pub fn save(&mut self) -> Result<()> {
        self.replace(STATE, &serde_json::to_vec(&self.state).unwrap_or_default())?;
        let purpose = self.new_purpose.take();
        purpose.iter().try_for_each(|purpose| self.replace(PURPOSE, &serde_json::to_vec(purpose).unwrap_or_default()))
    }

    /// A time that is later than all changes so far, and no later than any to come.
    pub fn file_time(&self) -> Result<i64> {
        let marker = self.folder.join(IN_USE);
        let touch = || {
            fs::File::open(&marker)?.set_modified(SystemTime::now())?;
            Ok(Stamp::from(&marker.metadata()?).changed_ns())
        };
        let first = touch().map_err(Error::at(&marker))?;
        loop {
            match touch().map_err(Error::at(&marker))? {
                now if now != first => return Ok(now),
                _ => std::thread::sleep(Duration::from_micros(200)),
            }
        }
    }

    /// The state is true of the files.
    pub fn mark_checked(&self) {
        let _ = fs::remove_file(self.folder.join(IN_USE));
    }

    fn replace(&self, name: &str, content: &[u8]) -> Result<()> {
        let (draft, file) = (self.folder.join("draft"), self.folder.join(name));
        // Renaming over a file would make some file systems wait for the disk. A view with no state is made anew.
        let replaced = fs::write(&draft, content).and_then(|()| remove(&file)).and_then(|()| fs::rename(draft, &file));
        replaced.map_err(Error::at(&file))
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        if self.is_spare {
            let _ = discard(&self.folder);
        }
    }
}

impl Ledger {
    /// Removes the views that are not in use and have rested for `idle`, and gives their number.
    pub fn remove_views(&self, idle: Duration, dry_run: bool) -> Result<usize> {
        let mut count = 0;
        for entry in fs::read_dir(self.store.dir().join("views")).into_iter().flatten().flatten() {
            let used = entry.path().join(PURPOSE).metadata().and_then(|about| about.modified());
            if !used.is_ok_and(|at| at.elapsed().is_ok_and(|rested| rested < idle))
                && let Some(_lock) = self.store.try_lock(&lock_name(&entry.file_name().to_string_lossy()))?
            {
                count += 1;
                if !dry_run {
                    discard(&entry.path()).map_err(Error::at(&entry.path()))?;
                }
            }
        }
        Ok(count)
    }
}

fn lock_name(number: &str) -> String {
    format!("view {number}")
}

/// The state goes first, so that what a kill leaves is not taken for a view.
fn discard(folder: &Path) -> io::Result<()> {
    remove(&folder.join(STATE)).and_then(|()| remove(folder))
}

/// Removes whatever is at `path`. It follows no link, and builds may have left folders that are not writable.
pub fn remove(path: &Path) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;
    match path.symlink_metadata() {
        Ok(about) if about.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            fs::set_permissions(path, fs::Permissions::from_mode(0o700))?;
            fs::read_dir(path)?.try_for_each(|entry| remove(&entry?.path()))?;
            fs::remove_dir(path)
        }),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}

pub(super) fn read<T: serde::de::DeserializeOwned>(file: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(file).ok()?).ok()
}

/// A path as text where it is UTF-8, and otherwise as bytes.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Name {
    Text(String),
    Bytes(Vec<u8>),
}

impl From<&PathBuf> for Name {
    fn from(path: &PathBuf) -> Self {
        path.to_str().map_or_else(|| Self::Bytes(crate::tables::bytes(path).to_vec()), |text| Self::Text(text.into()))
    }
}

impl From<Name> for PathBuf {
    fn from(name: Name) -> Self {
        match name {
            Name::Text(text) => text.into(),
            Name::Bytes(bytes) => crate::tables::path(bytes),
        }
    }
}

mod paths {
    use super::{BTreeSet, Deserialize, Name, PathBuf};

    pub fn serialize<S: serde::Serializer>(paths: &BTreeSet<PathBuf>, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(paths.iter().map(Name::from))
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(input: D) -> Result<BTreeSet<PathBuf>, D::Error> {
        Ok(Vec::<Name>::deserialize(input)?.into_iter().map(PathBuf::from).collect())
    }
}

pub(super) mod path_map {
    use serde::{Deserializer, Serializer};

    use super::{BTreeMap, Deserialize, Name, PathBuf, Serialize};

    pub fn serialize<S: Serializer>(map: &BTreeMap<PathBuf, impl Serialize>, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(map.iter().map(|(path, value)| (Name::from(path), value)))
    }

    pub fn deserialize<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
        input: D,
    ) -> Result<BTreeMap<PathBuf, T>, D::Error> {
        Ok(Vec::<(Name, T)>::deserialize(input)?.into_iter().map(|(name, value)| (name.into(), value)).collect())
    }
}
