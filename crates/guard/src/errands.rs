//! Programs that need the person's credentials run outside a command's guard, on its behalf. A stand-in inside hands
//! over its arguments and its three streams, and gets the status back. No key enters the command.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{env, fs};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};
use tempfile::TempDir;

use crate::stand_in::{self, REFUSED};
use crate::{Call, Change, Clock, Dialogue, End, Fence, Guard, Mode, Peer, Policy, Program, Spec, Verdict};

pub(crate) const SOCKET_VARIABLE: &str = "BAILIWICK_ERRANDS";
/// A reply is this and a status, or nothing for [`Place::Inside`].
const ENDED: u8 = b'e';
const PATIENCE: Duration = Duration::from_secs(5);

/// Where a program that has asked is run.
pub enum Place {
    /// By the stand-in itself, with no more rights than the command has.
    Inside,
    Outside(Box<Errand>),
    Nowhere,
}

pub struct Errand {
    pub spec: Spec,
    pub limits: Limits,
}

pub enum Limits {
    /// It can do whatever the person can.
    None,
    /// A guard of its own, with the peers that it may reach.
    Guarded(Fence, Box<dyn Fn(&Peer) -> bool + Send>),
    /// Only another fence. By its variables it stays with the command's proxy and stand-ins.
    Fenced(Fence),
}

/// The stand-in's end. Gives the status to exit with, or `None` if it is to run the program itself. The policy sees
/// `name`, and `detail` in place of the first argument.
pub fn ask_for_errand(name: &str, detail: &str) -> Option<i32> {
    let mut socket = UnixStream::connect(env::var_os(SOCKET_VARIABLE)?).ok()?;
    let (input, output, errors) = (io::stdin(), io::stdout(), io::stderr());
    let streams = [input.as_fd(), output.as_fd(), errors.as_fd()];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&streams));
    rustix::net::sendmsg(&socket, &[IoSlice::new(&[0])], &mut control, SendFlags::empty()).ok()?;
    socket.write_all(&stand_in::describe_self(name, detail)).and_then(|()| socket.shutdown(Shutdown::Write)).ok()?;
    let mut reply = [0; 2];
    socket.read_exact(&mut reply).ok().map(|()| reply[1].into())
}

/// The guard's end, for one command. Dropping it ends the errands that still run.
pub(crate) struct Errands {
    listener: UnixListener,
    folder: TempDir,
    running: Vec<JoinHandle<()>>,
    is_over: Arc<AtomicBool>,
}

impl Drop for Errands {
    fn drop(&mut self) {
        self.is_over.store(true, Ordering::Relaxed);
        self.running.drain(..).for_each(|errand| drop(errand.join()));
    }
}

impl Errands {
    /// `None` where sockets are forbidden. Stand-ins then run their programs inside.
    pub(crate) fn start(spec: &mut Spec) -> Option<Self> {
        // A socket's path is short, and `TMPDIR` may be too long for one.
        let errands = [env::temp_dir(), "/tmp".into()].iter().find_map(|parent| {
            let folder = tempfile::Builder::new().prefix("bailiwick-").tempdir_in(parent.canonicalize().ok()?).ok()?;
            let listener = UnixListener::bind(socket_in(folder.path())).ok()?;
            Some(Self { listener, folder, running: Vec::new(), is_over: Arc::default() })
        })?;
        spec.set_env(SOCKET_VARIABLE, errands.socket());
        errands.listener.set_nonblocking(true).ok().map(|()| errands)
    }

    pub(crate) fn socket(&self) -> PathBuf {
        socket_in(self.folder.path())
    }

    pub(crate) fn descriptor(&self) -> BorrowedFd<'_> {
        self.listener.as_fd()
    }

    pub(crate) fn answer(&mut self, policy: &mut dyn Policy, clock: &Clock) {
        let Ok((mut client, _)) = self.listener.accept() else { return };
        let Some((streams, request)) = receive(&mut client) else { return };
        let Some(mut launch) = stand_in::decode(&request) else { return };
        let above: Vec<_> = launch.lineage.first().into_iter().flat_map(|(program, _)| program.lineage()).collect();
        launch.lineage.extend(above);
        match policy.errand(&launch, clock) {
            Place::Inside => {}
            Place::Nowhere => {
                let _ = writeln!(fs::File::from(streams.into_iter().last().expect("three")), "Refused by bailiwick.");
                let _ = client.write_all(&[ENDED, REFUSED as u8]);
            }
            Place::Outside(errand) => {
                let is_over = Arc::clone(&self.is_over);
                self.running.retain(|errand| !errand.is_finished());
                let run = move || {
                    let status = errand.run(streams, &|| is_over.load(Ordering::Relaxed) || has_hung_up(&client));
                    let _ = client.write_all(&[ENDED, status as u8]);
                };
                self.running.extend(thread::Builder::new().name("guard-errand".into()).spawn(run));
            }
        }
    }
}

fn socket_in(folder: &Path) -> PathBuf {
    folder.join("errands")
}

fn receive(client: &mut UnixStream) -> Option<([OwnedFd; 3], Vec<u8>)> {
    client.set_nonblocking(false).and_then(|()| client.set_read_timeout(Some(PATIENCE))).ok()?;
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    #[cfg(target_os = "linux")]
    let flags = RecvFlags::CMSG_CLOEXEC;
    #[cfg(not(target_os = "linux"))]
    let flags = RecvFlags::empty();
    rustix::net::recvmsg(&client, &mut [IoSliceMut::new(&mut [0])], &mut control, flags).ok()?;
    let RecvAncillaryMessage::ScmRights(streams) = control.drain().next()? else { return None };
    let (streams, mut request) = (streams.collect::<Vec<_>>().try_into().ok()?, Vec::new());
    client.read_to_end(&mut request).ok().map(|_| (streams, request))
}

fn has_hung_up(client: &UnixStream) -> bool {
    let mut polled = [PollFd::new(client, PollFlags::empty())];
    poll(&mut polled, Some(&Timespec::default())).is_ok() && polled[0].revents().contains(PollFlags::HUP)
}

impl Errand {
    /// Gives the status as a shell would.
    fn run(mut self, [input, output, errors]: [OwnedFd; 3], stop: &dyn Fn() -> bool) -> i32 {
        self.spec.dialogue = Some(Arc::new(Dialogue { input: input.into(), output: output.into() }));
        let errors = fs::File::from(errors);
        let mut tell = |bytes: &[u8]| drop((&errors).write_all(bytes));
        let finished = match &self.limits {
            Limits::None => crate::run(&self.spec, &mut tell, stop),
            Limits::Fenced(fence) => crate::run_fenced(&self.spec, fence, &mut tell, stop),
            Limits::Guarded(fence, may_reach) => {
                let policy = &mut Limited { fence, may_reach, errors: &errors };
                Guard { mode: Mode::detect(), fence, policy }.run(&self.spec, &mut tell, stop)
            }
        };
        match finished.map(|finished| finished.end) {
            Ok(End::Exited(status)) => status,
            Ok(End::Signalled(signal)) => 128 + signal,
            Ok(End::Stopped | End::TimedOut) => 128 + libc::SIGTERM,
            Err(cause) => {
                tell(format!("{cause}\n").as_bytes());
                stand_in::ABSENT
            }
        }
    }
}

struct Limited<'a> {
    fence: &'a Fence,
    may_reach: &'a dyn Fn(&Peer) -> bool,
    errors: &'a fs::File,
}

impl Policy for Limited<'_> {
    fn change(&mut self, change: &Change, _: &Call) -> Verdict {
        let Some(path) = change.paths().find(|path| !self.fence.allows(path)) else { return Verdict::Allow };
        let _ = writeln!(self.errors, "bailiwick: {path:?} was not written. Let this write in a temporary folder.");
        Verdict::Refuse
    }

    fn connect(&mut self, peer: &Peer, _: &Clock) -> bool {
        (self.may_reach)(peer)
    }

    fn landed(&mut self, _: &Path) {}

    fn unreadable(&mut self, _: Program) {}
}
