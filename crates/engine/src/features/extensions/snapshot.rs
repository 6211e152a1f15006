//! The files of a commit or a folder, and copying some of them out. Only plain files and folders are ever made, each
//! by a name without `..`, so a copy cannot reach outside the folder that it is given.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Component, Path, PathBuf};

use bailiwick_text as text;

use super::fetch::Fetched;
use super::source::Source;
use crate::base::outcome::Refusal;
use crate::session::Session;
use crate::workspace::protected;

const MAX_LISTED: usize = 500_000;
const MAX_FILES: usize = 20_000;
const MAX_BYTES: u64 = 256 << 20;
const MAX_LINK_BYTES: u64 = 4096;

pub(super) struct Snapshot {
    nodes: BTreeMap<PathBuf, Node>,
    home: Home,
}

enum Home {
    Commit(Fetched),
    Folder(PathBuf),
}

struct Node {
    /// As git and `stat` give it.
    mode: u32,
    size: u64,
    /// Of its blob; empty in a folder.
    id: String,
}

impl Node {
    fn is_file(&self) -> bool {
        self.mode & 0o170_000 == 0o100_000
    }

    fn is_link(&self) -> bool {
        self.mode & 0o170_000 == 0o120_000
    }
}

impl Snapshot {
    /// A folder that is a git repository counts by its commit, not by its working files.
    pub fn of(source: &Source, session: &Session) -> Result<Self, Refusal> {
        let is_repository = |folder: &Path| {
            folder.join(".git").exists() || ["HEAD", "objects"].iter().all(|part| folder.join(part).exists())
        };
        if let Some(folder) = source.folder().filter(|folder| !is_repository(folder) && source.revision.is_none()) {
            return Self::of_folder(folder);
        }
        let fetched = Fetched::from(source, session)?;
        let listing = fetched.listing(session).map_err(unreadable)?;
        let nodes = listing.split(|byte| *byte == 0).filter_map(|line| {
            let (about, path) = line.split_at(line.iter().position(|byte| *byte == b'\t')?);
            let [mode, _, id, size] = str::from_utf8(about).ok()?.split_whitespace().collect::<Vec<_>>()[..] else {
                return None;
            };
            let node =
                Node { mode: u32::from_str_radix(mode, 8).ok()?, size: size.parse().unwrap_or(0), id: id.into() };
            Some((PathBuf::from(OsStr::from_bytes(&path[1..])), node))
        });
        Ok(Self { nodes: nodes.collect(), home: Home::Commit(fetched) })
    }

    pub fn of_folder(folder: &Path) -> Result<Self, Refusal> {
        let mut walk = ignore::WalkBuilder::new(folder);
        walk.standard_filters(false).filter_entry(|entry| entry.file_name() != ".git");
        let mut nodes = BTreeMap::new();
        for (count, entry) in walk.build().enumerate() {
            let entry = entry.and_then(|entry| Ok((entry.metadata()?, entry))).map_err(io::Error::other);
            let (about, entry) = entry.map_err(unreadable)?;
            if count > MAX_LISTED {
                let what = format!("{} holds too many files.", folder.display());
                return Err(Refusal::error(what, "Name a smaller one."));
            } else if let (Ok(path), false) = (entry.path().strip_prefix(folder), about.is_dir()) {
                nodes.insert(path.to_owned(), Node { mode: about.mode(), size: about.len(), id: String::new() });
            }
        }
        Ok(Self { nodes, home: Home::Folder(folder.to_owned()) })
    }

    pub fn commit(&self) -> Option<&str> {
        if let Home::Commit(fetched) = &self.home { Some(&fetched.commit) } else { None }
    }

    pub fn has(&self, path: &Path) -> bool {
        self.below(path).next().is_some()
    }

    /// The name of what lies directly in `folder`, once for each file at or below it.
    pub fn children<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = &'a Path> {
        self.below(folder).filter_map(move |(path, _)| below(path, folder).iter().next().map(Path::new))
    }

    /// Each plain file, and whether it is executable.
    pub fn files(&self) -> impl Iterator<Item = (&Path, bool)> {
        let files = self.nodes.iter().filter(|(_, node)| node.is_file());
        files.map(|(path, node)| (path.as_path(), node.mode & 0o100 != 0))
    }

    /// Copies the file or folder `inner` to the new path `to`, and says what it left out. A link is replaced by a copy
    /// of what it names, if that is part of the snapshot.
    pub fn copy(&self, inner: &Path, to: &Path) -> Result<Vec<String>, Refusal> {
        let (mut planned, mut left_out, targets) = (Vec::new(), Vec::new(), self.link_targets(inner)?);
        for (path, node) in self.below(inner) {
            let origin = targets.get(path).map_or(path, PathBuf::as_path);
            let files = self.below(origin).filter(|(file, node)| node.is_file() && !self.is_local_secret(file));
            let named = files.map(|(file, node)| (file, node, below(path, inner).join(below(file, origin))));
            let before = planned.len();
            planned.extend(named.filter(|(.., name)| name.components().all(is_harmless)).take(MAX_FILES + 1));
            if planned.len() == before {
                let what = if node.is_link() { "the link " } else { "" };
                left_out.push(format!("{what}{}", text::one_line(&below(path, inner).to_string_lossy(), 100)));
            } else if planned.len() > MAX_FILES {
                break;
            }
        }
        if planned.len() > MAX_FILES
            || planned.iter().fold(0, |sum: u64, (_, node, _)| sum.saturating_add(node.size)) > MAX_BYTES
        {
            let what = format!("It is over the limit of {MAX_FILES} files or {} MiB.", MAX_BYTES >> 20);
            return Err(Refusal::error(what, "Its author must make it smaller."));
        }
        let sources: Vec<_> = planned.iter().map(|(file, node, _)| (*file, *node)).collect();
        let write = |index: usize, content: &mut dyn Read| {
            let (_, node, name) = &planned[index];
            let path: PathBuf = to.components().chain(name.components()).collect();
            fs::create_dir_all(path.parent().unwrap_or(to))?;
            let mode = if node.mode & 0o100 == 0 { 0o644 } else { 0o755 };
            let mut file = File::options().write(true).create_new(true).mode(mode).open(path)?;
            io::copy(&mut content.take(node.size), &mut file).map(drop)
        };
        self.read(&sources, write).map_err(unreadable)?;
        Ok(left_out)
    }

    fn below<'a>(&'a self, inner: &'a Path) -> impl Iterator<Item = (&'a Path, &'a Node)> {
        let from_there = self.nodes.range(inner.to_owned()..).map(|(path, node)| (path.as_path(), node));
        from_there.take_while(move |(path, _)| path.starts_with(inner))
    }

    /// What each link below `inner` names, unless that lies outside the snapshot or around the link itself.
    fn link_targets<'a>(&'a self, inner: &'a Path) -> Result<BTreeMap<&'a Path, PathBuf>, Refusal> {
        let links: Vec<_> =
            self.below(inner).filter(|(_, node)| node.is_link() && node.size <= MAX_LINK_BYTES).collect();
        let mut targets = BTreeMap::new();
        let note = |index: usize, content: &mut dyn Read| {
            let (link, mut written) = (links[index].0, Vec::new());
            content.read_to_end(&mut written)?;
            let target = lexical(link, Path::new(OsStr::from_bytes(&written)));
            targets.extend(target.filter(|target| !link.starts_with(target)).map(|target| (link, target)));
            Ok(())
        };
        self.read(&links, note).map_err(unreadable)?;
        Ok(targets)
    }

    fn read(
        &self,
        nodes: &[(&Path, &Node)],
        mut take: impl FnMut(usize, &mut dyn Read) -> io::Result<()>,
    ) -> io::Result<()> {
        match &self.home {
            _ if nodes.is_empty() => Ok(()),
            Home::Commit(fetched) => fetched.read(&nodes.iter().map(|(_, node)| &*node.id).collect::<Vec<_>>(), take),
            Home::Folder(folder) => {
                nodes.iter().enumerate().try_for_each(|(index, (path, node))| match node.is_link() {
                    true => take(index, &mut fs::read_link(folder.join(path))?.as_os_str().as_bytes()),
                    false => take(index, &mut File::open(folder.join(path))?),
                })
            }
        }
    }

    /// An author's own `.env` lies beside their files, and agents may read an install.
    fn is_local_secret(&self, path: &Path) -> bool {
        self.commit().is_none() && protected::is_secret(path)
    }
}

fn below<'a>(path: &'a Path, folder: &Path) -> &'a Path {
    path.strip_prefix(folder).unwrap_or(path)
}

/// A commit can be made to hold names that no checkout would have.
fn is_harmless(step: Component) -> bool {
    matches!(step, Component::Normal(name) if !name.eq_ignore_ascii_case(".git"))
}

fn lexical(link: &Path, target: &Path) -> Option<PathBuf> {
    let mut path = link.parent()?.to_owned();
    for step in target.components() {
        match step {
            Component::Normal(name) => path.push(name),
            Component::CurDir => {}
            Component::ParentDir if path.pop() => {}
            _ => return None,
        }
    }
    Some(path)
}

fn unreadable(cause: io::Error) -> Refusal {
    let what = format!("Its files cannot be copied: {}.", text::one_line(&cause.to_string(), 400));
    Refusal::error(what, "Nothing was changed. Check the source and the free disk space.")
}
