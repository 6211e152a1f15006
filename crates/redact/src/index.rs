//! Where a project's secret files are, at any depth, without a walk at each step.
//!
//! One file lists them, and after them every folder with the time of its last change. A new file changes its folder's
//! time, so keeping the list true takes one look at each folder, and none at a file. Processes share the list.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};

use bailiwick_known::credentials;
use bailiwick_known::ecosystems;

/// A tree of up to this many folders is checked every time.
const FEW_FOLDERS: usize = 256;
/// A larger one is believed for this long for each folder, which is some hundred times what a check costs.
const BELIEVED_PER_FOLDER: Duration = Duration::from_micros(500);
const MAX_FOLDERS: usize = 200_000;

pub struct Index {
    root: PathBuf,
    list: PathBuf,
}

impl Index {
    /// `list` is where it may keep its file.
    pub fn new(root: &Path, list: PathBuf) -> Self {
        Self { root: root.to_owned(), list }
    }

    /// The secret files, nearest first. Unless `must_check` is set, the list of a large tree may be a moment old.
    pub fn files(&self, must_check: bool) -> Vec<PathBuf> {
        let list = File::open(&self.list).ok();
        let age = list.as_ref().and_then(|list| list.metadata().ok()?.modified().ok()?.elapsed().ok());
        let mut records = list.into_iter().flat_map(|list| BufReader::new(list).split(0).map_while(Result::ok));
        let count: u32 = records.next().and_then(|count| String::from_utf8(count).ok()?.parse().ok()).unwrap_or(0);
        let path = |bytes: &[u8]| PathBuf::from(OsStr::from_bytes(bytes));
        let mut files: Vec<_> = records.by_ref().take_while(|record| !record.is_empty()).map(|it| path(&it)).collect();
        if must_check || count as usize <= FEW_FOLDERS || age.is_none_or(|age| age > BELIEVED_PER_FOLDER * count) {
            let folder = |record: Vec<u8>| {
                let (time, name) = record.split_at(record.iter().position(|byte| *byte == b' ')?);
                Some((path(&name[1..]), str::from_utf8(time).ok()?.parse().ok()?))
            };
            let folders: HashMap<_, _> = records.filter_map(folder).collect();
            // A list that was cut short, as by a power cut, is made anew.
            files = self.check(files, if folders.len() == count as usize { folders } else { HashMap::new() });
        }
        files.iter().map(|file| self.root.join(file)).collect()
    }

    fn check(&self, files: Vec<PathBuf>, mut folders: HashMap<PathBuf, i128>) -> Vec<PathBuf> {
        let (mut files, mut changed, count) = (BTreeSet::from_iter(files), VecDeque::new(), folders.len());
        folders.retain(|folder, time| {
            let now = self.time_of(folder);
            changed.extend(now.filter(|now| now != time || *now == 0).map(|_| folder.clone()));
            now.is_some()
        });
        changed.extend(folders.is_empty().then(PathBuf::new));
        let is_same = changed.is_empty() && folders.len() == count;
        if !is_same {
            files.retain(|file| self.root.join(file).symlink_metadata().is_ok());
        }
        while let Some(folder) = changed.pop_front() {
            let Some(time) = self.time_of(&folder) else { continue };
            let is_secret_folder = credentials::access(&folder.join("any")).is_some();
            for entry in fs::read_dir(self.root.join(&folder)).into_iter().flatten().flatten() {
                let name = entry.file_name();
                if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    let is_secret = is_secret_folder || credentials::access(name.as_ref()).is_some();
                    files.extend(is_secret.then(|| folder.join(name)));
                } else if !ecosystems::each(|it| it.bulky_folders).chain(&[".git"]).any(|skipped| name == *skipped)
                    && folders.len() + changed.len() < MAX_FOLDERS
                {
                    changed.extend(Some(folder.join(name)).filter(|inner| !folders.contains_key(inner)));
                }
            }
            folders.insert(folder, time);
        }
        let mut files = Vec::from_iter(files);
        files.sort_by_key(|file| file.iter().count());
        // Where it cannot be kept, the next call only takes longer.
        if !is_same {
            let _ = self.save(&files, &folders);
        } else if count > FEW_FOLDERS {
            let _ = File::open(&self.list).and_then(|list| list.set_modified(SystemTime::now()));
        }
        files
    }

    /// 0 if it changed so lately that the file system's clock might not tell a further change.
    fn time_of(&self, folder: &Path) -> Option<i128> {
        let about = self.root.join(folder).symlink_metadata().ok().filter(fs::Metadata::is_dir)?;
        let time = i128::from(about.ctime()) * 1_000_000_000 + i128::from(about.ctime_nsec());
        let tick = if about.ctime_nsec() == 0 { 2_000_000_000 } else { 20_000_000 };
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as i128;
        Some(if (now - time).abs() < tick { 0 } else { time })
    }

    fn save(&self, files: &[PathBuf], folders: &HashMap<PathBuf, i128>) -> std::io::Result<()> {
        static SAVES: AtomicUsize = AtomicUsize::new(0);
        let mut bytes = format!("{}\0", folders.len()).into_bytes();
        for file in files.iter().map(PathBuf::as_path).chain([Path::new("")]) {
            bytes.extend([file.as_os_str().as_bytes(), b"\0"].concat());
        }
        for (folder, time) in folders {
            bytes.extend([format!("{time} ").as_bytes(), folder.as_os_str().as_bytes(), b"\0"].concat());
        }
        let new = self.list.with_extension(format!("{}-{}", std::process::id(), SAVES.fetch_add(1, Ordering::Relaxed)));
        fs::write(&new, bytes).and_then(|()| fs::rename(&new, &self.list)).inspect_err(|_| drop(fs::remove_file(&new)))
    }
}

/// The secret files that a command line may mean, wherever they lie and whether or not they exist yet.
pub fn named_files(line: &str, folder: &Path) -> Vec<PathBuf> {
    let home = std::env::home_dir().unwrap_or_default();
    let line = line.replace(['"', '\''], " ").replace("${HOME} /", "~/").replace("$HOME /", "~/");
    let words = line.split(|char: char| char.is_whitespace() || ";&|<>()=`,".contains(char));
    let (mut folder, mut last, mut files) = (folder.to_owned(), "", BTreeSet::new());
    for word in words.filter(|word| !word.is_empty() && word.len() < 1024).take(2000) {
        let in_home = ["~/", "$HOME/", "${HOME}/"].iter().find_map(|start| word.strip_prefix(start));
        let path = in_home.map_or_else(|| folder.join(word), |rest| home.join(rest));
        let is_secret = |path: &Path| credentials::access(path).is_some();
        if last == "cd" {
            folder = path;
        } else if word.contains('*') && word.contains(['/', '.']) || is_secret(&path) && path.is_dir() {
            let listed = if word.contains('*') { path.parent().unwrap_or(&path) } else { &path };
            let entries = fs::read_dir(listed).into_iter().flatten().flatten().take(200).map(|entry| entry.path());
            files.extend(entries.filter(|path| is_secret(path)));
            files
                .extend(Some(PathBuf::from(word.trim_end_matches('*'))).filter(|start| is_secret(start)).map(|_| path));
        } else if is_secret(&path) {
            files.insert(path);
        }
        last = word;
    }
    files.into_iter().collect()
}
