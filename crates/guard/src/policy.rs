//! The questions that the guard asks, and the answers that it takes.

use std::cell::Cell;
use std::ffi::OsStr;
use std::net::SocketAddr;
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::{Launch, Place, Program, Start};

/// Decides for one command. Every method is called on the thread that runs the command, and the program waits in its
/// system call until the method returns.
pub trait Policy {
    /// A program is about to change a path. Calls that are bound to fail, such as removing what is not there, are
    /// not asked about, nor always is the mode of a file whose creation was just allowed.
    fn change(&mut self, change: &Change, call: &Call) -> Verdict;

    /// A program is about to reach something other than loopback or DNS. True lets it.
    fn connect(&mut self, peer: &Peer, clock: &Clock) -> bool;

    /// Whether the watch is to bring the start of an executable with this file name before [`Policy::start`].
    fn judges_start_of(&self, _name: &OsStr) -> bool {
        false
    }

    /// Any executable is about to start. Only the watch tells of it.
    fn starting(&mut self, _file: &Path) {}

    /// A program that is judged, or one that has a [stand-in](crate::folder_of_stand_ins), is about to start.
    fn start(&mut self, _launch: &Launch, _clock: &Clock) -> Start {
        Start::Allow
    }

    /// A stand-in has [asked](crate::ask_for_errand) where its program is to run.
    fn errand(&mut self, _launch: &Launch, _clock: &Clock) -> Place {
        Place::Inside
    }

    /// A program whose stand-in was answered with [`Start::Follow`] has ended.
    fn ended(&mut self, _launch: &Launch) {}

    /// Whether to stop every read too, and tell [`Policy::reading`] of it.
    fn follows_reads(&self) -> bool {
        false
    }

    /// A program is about to open a file for reading.
    fn reading(&mut self, _path: &Path) {}

    /// A program was kept from reading a hidden file. The fence does that too, and tells nobody.
    fn kept_from(&mut self, _path: &Path) {}

    /// A change answered with [`Verdict::Follow`] has happened or failed, and the command has closed the file.
    fn landed(&mut self, path: &Path);

    /// The last look at a followed file before it is opened for the command. Others may be kept out of it, and so it
    /// must not be read. False fails the call, and [`Policy::overtaken`] follows.
    fn is_unchanged(&mut self, _path: &Path) -> bool {
        true
    }

    /// The command has a followed file open, and nobody else has. Unless [`Policy::overtaken`] came in between, the file
    /// held only the command's writes at the last such call. It `may_read` the file unless others are kept out.
    fn writing(&mut self, _path: &Path, _may_read: bool) {}

    /// Someone outside the command has saved a followed file that the command has open. If they replaced or removed
    /// it, the command's descriptor no longer leads there.
    fn overtaken(&mut self, _path: &Path, _how: Save) {}

    /// Where the writes go after an open was answered with [`Verdict::FakeSuccess`]. With none, it fails.
    fn stand_in(&mut self, _path: &Path) -> Option<PathBuf> {
        None
    }

    /// A call was refused because the kernel would not show the program's memory.
    fn unreadable(&mut self, program: Program);

    /// Called about every 25 ms, and at once while the bell can be read.
    fn tick(&mut self, _clock: &Clock) {}

    fn bell(&self) -> Option<BorrowedFd<'_>> {
        None
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Allow,
    /// Allow, and call [`Policy::landed`] for each path of the change.
    Follow,
    /// The policy has made the change itself, where [`Call::may_be_done_for`] lets it.
    Done,
    /// Fail the call with "permission denied".
    Refuse,
    /// Change nothing, but let the program believe that it did. For programs that drop the rest of their work at the
    /// first error.
    FakeSuccess,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Save {
    InPlace,
    Replaced,
    /// In any way, just as the command opened it or was done with it. What [`Policy::landed`] found may be that save.
    Alongside,
}

/// How a file is being opened for writing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Opening {
    pub reads: bool,
    pub empties: bool,
    pub appends: bool,
    pub follows_link: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Change {
    /// Opening for writing, or truncating, what exists.
    Write(Entry),
    /// A new mode, owner or set of flags.
    Attributes(Entry),
    /// New times for a file, named by its path.
    Times(Entry),
    Create(PathBuf, Kind),
    Remove(Entry),
    /// An exchange is asked as two renames.
    Rename {
        from: Entry,
        to: PathBuf,
        replaced: Option<Entry>,
    },
    /// A hard link.
    Link {
        from: Entry,
        to: PathBuf,
    },
}

impl Change {
    /// Its one path, or where a file comes from and where it goes.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        let (first, second) = match self {
            Self::Create(path, _) => (path, None),
            Self::Write(it) | Self::Attributes(it) | Self::Times(it) | Self::Remove(it) => (&it.path, None),
            Self::Rename { from, to, .. } | Self::Link { from, to } => (&from.path, Some(to)),
        };
        [first].into_iter().chain(second).map(PathBuf::as_path)
    }
}

/// Something that exists, by its real absolute path.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    pub path: PathBuf,
    pub kind: Kind,
    /// How many names it has.
    pub links: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    File,
    Folder,
    Symlink,
    Socket,
    Pipe,
    Device,
}

impl From<std::fs::FileType> for Kind {
    fn from(kind: std::fs::FileType) -> Self {
        use std::os::unix::fs::FileTypeExt;
        match kind {
            _ if kind.is_file() => Self::File,
            _ if kind.is_dir() => Self::Folder,
            _ if kind.is_symlink() => Self::Symlink,
            _ if kind.is_socket() => Self::Socket,
            _ if kind.is_fifo() => Self::Pipe,
            _ => Self::Device,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Peer {
    /// A lower-case name or an address, asked for through the proxy.
    Host(String, u16),
    /// A direct connection or datagram.
    Address(SocketAddr),
    /// A datagram socket being aimed. That sends nothing yet, and resolvers do it just to learn a route.
    Route(SocketAddr),
    /// A Unix socket that this command did not make. An abstract name begins with `@`.
    Socket(PathBuf),
}

/// Who is asking.
pub struct Call<'a> {
    pub program: Program,
    pub clock: &'a Clock,
    /// Set if the call gives a descriptor to write through.
    pub opening: Option<Opening>,
    pub(crate) is_exchange: bool,
    pub(crate) starts: Option<&'a crate::program::Starts>,
}

impl<'a> Call<'a> {
    /// For judging, before a program starts, the changes that it is known to make.
    pub fn ahead(program: Program, clock: &'a Clock) -> Self {
        Self { program, clock, opening: None, is_exchange: false, starts: None }
    }

    /// Whether it opens a file only to add to its end.
    pub fn only_appends(&self) -> bool {
        self.opening.is_some_and(|how| how.appends && !how.empties)
    }

    /// Whether this process can make the change in the program's stead, with the same rights and effect.
    pub fn may_be_done_for(&self) -> bool {
        !self.is_exchange && self.program.is_our_user()
    }

    /// The working folder that the program was started in, which its relative arguments refer to.
    pub fn starting_folder(&self) -> Option<PathBuf> {
        self.starts?.folder_of(self.program)
    }
}

/// The time that counts towards a command's limit.
pub struct Clock {
    started: Instant,
    held: Cell<Duration>,
}

impl Clock {
    pub fn start() -> Self {
        Self { started: Instant::now(), held: Cell::default() }
    }

    /// Stands still while `wait` runs.
    pub fn hold<T>(&self, wait: impl FnOnce() -> T) -> T {
        let (since, before) = (Instant::now(), self.held.get());
        let answer = wait();
        self.held.set(before + since.elapsed());
        answer
    }

    pub(crate) fn elapsed(&self) -> Duration {
        self.started.elapsed().saturating_sub(self.held.get())
    }
}
