//! Reads what a stopped system call means. A call that is bound to fail gets its error from here, so that the file
//! system cannot change between this look and the kernel's.

use std::ffi::OsStr;
use std::fs::Metadata;
use std::net::{IpAddr, SocketAddr};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use super::calls::{At, Links, Shape};
use super::filter::WRITE_FLAGS;
use super::listener::{Stopped, read_memory, read_string};
use super::opening::How;
use super::resolve::{Place, Resolver};
use crate::{Change, Entry, Kind, Peer};

pub(super) enum Request {
    Harmless,
    /// It asks for what is already so.
    Needless,
    Read(PathBuf),
    ReadHidden(PathBuf),
    /// A change that lasts until the file is closed.
    Open(Change, How),
    Change(Change),
    Exchange(Entry, Entry),
    /// Binding a Unix socket; an abstract name begins with `@`.
    Bind(PathBuf),
    Connect(Peer),
    /// An executable, and the addresses of its arguments and variables.
    Execute(PathBuf, [u64; 2]),
    ChangeFolder,
    ChangeRoot,
}

impl Request {
    /// `tar` and `cp -a` set the mode of every folder that they pass through.
    fn unless(self, already: impl Fn(&Metadata) -> bool) -> Self {
        match &self {
            Self::Change(Change::Attributes(entry)) if entry.path.symlink_metadata().is_ok_and(|now| already(&now)) => {
                Self::Needless
            }
            _ => self,
        }
    }
}

pub(super) struct Decoder<'a> {
    pub(super) call: &'a Stopped,
    pub(super) paths: Resolver<'a>,
    pub(super) unreadable: &'a [PathBuf],
}

enum Address {
    Internet(SocketAddr),
    Path(Vec<u8>),
    Abstract(PathBuf),
    Other,
}

impl Decoder<'_> {
    pub(super) fn decode(mut self, shape: Shape) -> Result<Request, Errno> {
        const FIRST: At = At(None, Some(0));
        let arguments = self.call.arguments;
        match shape {
            Shape::Open { at, flags } => self.open(at, self.int(flags), arguments[flags + 1]),
            Shape::Creat => self.open(FIRST, libc::O_CREAT | libc::O_WRONLY | libc::O_TRUNC, arguments[1]),
            Shape::OpenHow => {
                let [flags, mode, resolve] = self.words(arguments[2])?;
                if resolve & libc::RESOLVE_IN_ROOT != 0 {
                    self.paths.root = self.paths.descriptor_path(self.int(0))?.into();
                }
                self.open(At(Some(0), Some(1)), flags as i32, mode)
            }
            Shape::Truncate => existing(self.place(FIRST, true)?, Change::Write),
            Shape::Chmod(at, links) => {
                let mode = self.int(at.next()) as u32;
                Ok(self.attributes(at, links)?.unless(|now| (now.mode() ^ mode) & 0o7777 == 0))
            }
            Shape::Chown(at, links) => {
                let keeps = |argument, now: u32| [u32::MAX, now].contains(&(self.int(argument) as u32));
                Ok(self
                    .attributes(at, links)?
                    .unless(|now| keeps(at.next(), now.uid()) && keeps(at.next() + 1, now.gid())))
            }
            Shape::ExtendedAttribute(at, links) => match &read_string(self.call.program, arguments[1])?[..] {
                b"system.posix_acl_access" => self.attributes(at, links),
                _ => Ok(Request::Harmless),
            },
            Shape::Times(at, links) => match self.place_by(at, links)? {
                Place::Present(entry) if entry.kind != Kind::File => Ok(Request::Harmless),
                place => existing(place, Change::Times),
            },
            Shape::Ioctl => self.attributes(At(Some(0), None), Links::Follow),
            Shape::MakeFolder(at) => self.create(at, Kind::Folder),
            Shape::MakeNode { at, mode } => self.create(at, node_kind(self.int(mode) as u32)?),
            Shape::Symlink(at) => self.create(at, Kind::Symlink),
            Shape::Remove(at) => existing(self.place(at, false)?, Change::Remove),
            Shape::Rename { from, to, flags } => self.rename(from, to, flags.map_or(0, |flags| self.int(flags) as u32)),
            Shape::Link { from, to, flags } => self.link(from, to, flags.map_or(0, |flags| self.int(flags))),
            Shape::Bind => self.bind(),
            Shape::Connect => self.connect(arguments[1], arguments[2], true),
            Shape::SendTo => self.connect(arguments[4], arguments[5], false),
            Shape::SendMessage { .. } => {
                self.words(arguments[1]).and_then(|[name, length]| self.connect(name, length, false))
            }
            // A program that hides its memory may still start others.
            Shape::Execute(at, links) => Ok(match self.place_by(at, links) {
                Ok(Place::Present(file)) => Request::Execute(file.path, [0, 1].map(|n| arguments[at.next() + n])),
                _ => Request::Harmless,
            }),
            Shape::ChangeFolder => Ok(Request::ChangeFolder),
            Shape::ChangeRoot => Ok(Request::ChangeRoot),
        }
    }

    fn open(&self, at: At, flags: i32, mode: u64) -> Result<Request, Errno> {
        let has = |bits| flags & bits == bits;
        // With these flags no file is read. `cp` and `mv` use them to ask whether their target is a folder.
        if flags & (WRITE_FLAGS | libc::O_PATH | libc::O_DIRECTORY) == 0
            && let Ok(Place::Present(Entry { path, kind: Kind::File, .. })) = self.place(at, true)
        {
            let is_hidden = self.unreadable.iter().any(|hidden| path.starts_with(hidden));
            return Ok(if is_hidden { Request::ReadHidden(path) } else { Request::Read(path) });
        }
        // An unnamed temporary file is judged when it is linked.
        if flags & WRITE_FLAGS == 0 || has(libc::O_PATH) || has(libc::O_TMPFILE) {
            return Ok(Request::Harmless);
        }
        let exclusive = has(libc::O_CREAT | libc::O_EXCL);
        let change = match self.place(at, !exclusive && !has(libc::O_NOFOLLOW))? {
            Place::Absent(path) if has(libc::O_CREAT) => Change::Create(path, Kind::File),
            Place::Absent(_) => return Err(Errno::NOENT),
            _ if exclusive => return Err(Errno::EXIST),
            Place::Nameless => return Ok(Request::Harmless),
            Place::Present(entry) => match entry.kind {
                Kind::Folder => return Err(Errno::ISDIR),
                Kind::Symlink => return Err(Errno::LOOP),
                Kind::Pipe | Kind::Socket => return Ok(Request::Harmless),
                _ if flags & WRITE_FLAGS == libc::O_CREAT => return Ok(Request::Harmless),
                Kind::File | Kind::Device => Change::Write(entry),
            },
        };
        let how = How { flags: OFlags::from_bits_retain(flags as u32), mode: Mode::from_bits_truncate(mode as u32) };
        Ok(if flags & libc::O_ACCMODE == libc::O_RDONLY { Request::Change(change) } else { Request::Open(change, how) })
    }

    fn attributes(&self, at: At, links: Links) -> Result<Request, Errno> {
        if let At(Some(descriptor), None) = at
            && self.paths.recent.is_free_file(&self.paths.descriptor_path(self.int(descriptor))?)
        {
            return Ok(Request::Harmless);
        }
        existing(self.place_by(at, links)?, Change::Attributes)
    }

    fn place_by(&self, at: At, links: Links) -> Result<Place, Errno> {
        match links {
            Links::Follow => self.place(at, true),
            Links::Keep => self.place_or_descriptor(at, false, 0),
            Links::ByFlags(flags) => {
                let flags = self.int(flags);
                self.place_or_descriptor(at, flags & libc::AT_SYMLINK_NOFOLLOW == 0, flags)
            }
        }
    }

    fn create(&self, at: At, kind: Kind) -> Result<Request, Errno> {
        Ok(Request::Change(Change::Create(self.vacant(at)?, kind)))
    }

    fn rename(&self, from: At, to: At, flags: u32) -> Result<Request, Errno> {
        let Place::Present(from) = self.place(from, false)? else { return Err(Errno::NOENT) };
        let exchange = flags & libc::RENAME_EXCHANGE != 0;
        let (to, replaced) = match self.place(to, false)? {
            Place::Present(_) if flags & libc::RENAME_NOREPLACE != 0 => return Err(Errno::EXIST),
            Place::Present(other) if other.path == from.path => return Ok(Request::Harmless),
            Place::Present(other) if exchange => return Ok(Request::Exchange(from, other)),
            Place::Present(other) if other.kind == Kind::Folder && from.kind != Kind::Folder => {
                return Err(Errno::ISDIR);
            }
            Place::Present(other) => (other.path.clone(), Some(other)),
            Place::Absent(path) if !exchange => (path, None),
            Place::Absent(_) | Place::Nameless => return Err(Errno::NOENT),
        };
        Ok(Request::Change(Change::Rename { from, to, replaced }))
    }

    fn link(&self, from: At, to: At, flags: i32) -> Result<Request, Errno> {
        match self.place_or_descriptor(from, flags & libc::AT_SYMLINK_FOLLOW != 0, flags)? {
            Place::Present(from) => Ok(Request::Change(Change::Link { from, to: self.vacant(to)? })),
            Place::Nameless => self.create(to, Kind::File),
            Place::Absent(_) => Err(Errno::NOENT),
        }
    }

    fn bind(&self) -> Result<Request, Errno> {
        match self.address(self.call.arguments[1], self.call.arguments[2])? {
            Address::Path(path) => match self.paths.resolve(libc::AT_FDCWD, &path, false)? {
                Place::Absent(path) => Ok(Request::Bind(path)),
                _ => Err(Errno::ADDRINUSE),
            },
            Address::Abstract(name) => Ok(Request::Bind(name)),
            Address::Internet(_) | Address::Other => Ok(Request::Harmless),
        }
    }

    fn connect(&self, pointer: u64, length: u64, only_aims: bool) -> Result<Request, Errno> {
        const DNS: u16 = 53;
        Ok(Request::Connect(match self.address(pointer, length)? {
            Address::Internet(to) if crate::proxy::is_local(to.ip()) || to.port() == DNS => {
                return Ok(Request::Harmless);
            }
            Address::Internet(to) if only_aims && self.is_datagram_socket() => Peer::Route(to),
            Address::Internet(to) => Peer::Address(to),
            Address::Abstract(name) => Peer::Socket(name),
            Address::Path(path) => match self.paths.resolve(libc::AT_FDCWD, &path, true)? {
                Place::Present(entry) if entry.kind == Kind::Socket => Peer::Socket(entry.path),
                Place::Absent(_) => return Err(Errno::NOENT),
                _ => return Err(Errno::CONNREFUSED),
            },
            Address::Other => return Ok(Request::Harmless),
        }))
    }

    fn is_datagram_socket(&self) -> bool {
        let mut protocol = [0; 32];
        let socket = self.call.program.file(&format!("fd/{}", self.int(0)));
        rustix::fs::getxattr(socket, "system.sockprotoname", &mut protocol).is_ok() && protocol.starts_with(b"UDP")
    }

    fn address(&self, pointer: u64, length: u64) -> Result<Address, Errno> {
        let mut bytes = [0; size_of::<libc::sockaddr_storage>()];
        let length = bytes.len().min(length as u32 as usize);
        if pointer == 0 || length <= 2 {
            return Ok(Address::Other);
        }
        read_memory(self.call.program, pointer, &mut bytes[..length])?;
        let internet = |ip: IpAddr| {
            Address::Internet(SocketAddr::new(ip.to_canonical(), u16::from_be_bytes([bytes[2], bytes[3]])))
        };
        Ok(match i32::from(u16::from_ne_bytes([bytes[0], bytes[1]])) {
            libc::AF_INET => internet(std::array::from_fn::<u8, 4, _>(|n| bytes[4 + n]).into()),
            libc::AF_INET6 => internet(std::array::from_fn::<u8, 16, _>(|n| bytes[8 + n]).into()),
            libc::AF_UNIX if bytes[2] == 0 => {
                let name: Vec<u8> = b"@".iter().chain(&bytes[3..length]).copied().filter(|&byte| byte != 0).collect();
                Address::Abstract(OsStr::from_bytes(&name).into())
            }
            libc::AF_UNIX => Address::Path(bytes[2..length].iter().copied().take_while(|&byte| byte != 0).collect()),
            _ => Address::Other,
        })
    }

    fn vacant(&self, at: At) -> Result<PathBuf, Errno> {
        match self.place(at, false)? {
            Place::Absent(path) => Ok(path),
            _ => Err(Errno::EXIST),
        }
    }

    fn place(&self, at: At, follow_last: bool) -> Result<Place, Errno> {
        match self.written(at)? {
            (folder, Some(path)) => self.paths.resolve(folder, &path, follow_last),
            (descriptor, None) => self.paths.descriptor(descriptor),
        }
    }

    /// For calls that look a path up, and neither make nor remove its last name. There `link/` is where the link leads.
    fn place_or_descriptor(&self, at: At, follow_last: bool, flags: i32) -> Result<Place, Errno> {
        match self.written(at)? {
            (folder, Some(path)) if !path.is_empty() || flags & libc::AT_EMPTY_PATH == 0 => {
                self.paths.resolve(folder, &path, follow_last || path.ends_with(b"/") || path.ends_with(b"/."))
            }
            (descriptor, _) => self.paths.descriptor(descriptor),
        }
    }

    fn written(&self, At(folder, string): At) -> Result<(i32, Option<Vec<u8>>), Errno> {
        let path = string.map(|string| read_string(self.call.program, self.call.arguments[string])).transpose()?;
        Ok((folder.map_or(libc::AT_FDCWD, |folder| self.int(folder)), path))
    }

    /// The kernel ignores the upper half of an `int` argument.
    fn int(&self, argument: usize) -> i32 {
        self.call.arguments[argument] as i32
    }

    fn words<const N: usize>(&self, pointer: u64) -> Result<[u64; N], Errno> {
        let mut words = [[0; 8]; N];
        let whole = read_memory(self.call.program, pointer, words.as_flattened_mut())? == 8 * N;
        whole.then(|| words.map(u64::from_ne_bytes)).ok_or(Errno::FAULT)
    }
}

fn existing(place: Place, change: fn(Entry) -> Change) -> Result<Request, Errno> {
    match place {
        Place::Present(entry) => Ok(Request::Change(change(entry))),
        Place::Absent(_) => Err(Errno::NOENT),
        Place::Nameless => Ok(Request::Harmless),
    }
}

/// A device node would be a second way to a disk.
fn node_kind(mode: u32) -> Result<Kind, Errno> {
    match mode & libc::S_IFMT {
        0 | libc::S_IFREG => Ok(Kind::File),
        libc::S_IFIFO => Ok(Kind::Pipe),
        libc::S_IFSOCK => Ok(Kind::Socket),
        _ => Err(Errno::PERM),
    }
}
