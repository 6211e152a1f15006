//! Starts a command below a reaper, and talks to that reaper over a socket.
//!
//! The reaper splits off from this many-threaded process and never calls `exec`, so it and the command's first moments
//! may neither allocate nor lock. All that they need is prepared beforehand, in a [`Plan`].

mod child;
mod clone;
mod confine;
mod plan;
mod reaper;
mod tree;
mod wire;

use std::fs::File;
use std::io::{self, PipeWriter};
use std::net::Shutdown;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use std::{mem, ptr};

pub(crate) use self::confine::Confinement;
use self::plan::Plan;
pub(crate) use self::wire::Message;
use crate::{Spec, Streams};

/// A running command. Dropping it ends the command's whole tree, and waits for that.
pub(crate) struct Process {
    keeper: Option<JoinHandle<()>>,
    control: UnixStream,
}

impl Process {
    /// A captured command writes to `output`.
    pub(crate) fn start(spec: &Spec, output: Option<PipeWriter>, confinement: Confinement) -> io::Result<Self> {
        let streams: Option<[OwnedFd; 3]> = match (output, &spec.dialogue) {
            (Some(errors), Some(own)) => {
                Some([own.input.try_clone()?.into(), own.output.try_clone()?.into(), errors.into()])
            }
            (Some(output), None) if spec.streams == Streams::CapturedWithInput => {
                Some([io::stdin().as_fd().try_clone_to_owned()?, output.try_clone()?.into(), output.into()])
            }
            (Some(errors), None) if spec.streams == Streams::Relayed => {
                let [output, own_errors] = [io::stdout().as_fd(), io::stderr().as_fd()]
                    .map(|stream| rustix::fs::fstat(stream).map(|found| (found.st_dev, found.st_ino)));
                let output = match output == own_errors {
                    true => errors.try_clone()?.into(),
                    false => io::stdout().as_fd().try_clone_to_owned()?,
                };
                Some([io::stdin().as_fd().try_clone_to_owned()?, output, errors.into()])
            }
            (Some(output), None) => {
                let input = match &spec.input {
                    Some(input) => input.try_clone()?.into(),
                    None => File::open("/dev/null")?.into(),
                };
                Some([input, output.try_clone()?.into(), output.into()])
            }
            (None, _) => None,
        };
        let plan = Plan::new(spec, streams.as_ref().map(|all| all.each_ref().map(AsRawFd::as_raw_fd)), confinement)?;
        let (control, theirs) = UnixStream::pair()?;
        let keeper = thread::Builder::new().name("guard-keeper".into()).spawn(move || keep(plan, theirs, streams))?;
        Ok(Self { keeper: Some(keeper), control })
    }

    /// Readable when [`Self::receive`] has something to say.
    pub(crate) fn control(&self) -> BorrowedFd<'_> {
        self.control.as_fd()
    }

    /// The next message, or `None` if the reaper is gone.
    pub(crate) fn receive(&self) -> io::Result<Option<Message>> {
        wire::receive(self.control.as_fd())
    }

    /// Asks the tree to end: `SIGTERM` now, `SIGKILL` shortly.
    pub(crate) fn terminate(&self) {
        wire::send_terminate(self.control.as_fd());
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.control.shutdown(Shutdown::Both);
        let _ = self.keeper.take().map(JoinHandle::join);
    }
}

/// Starts the reaper and outlives it. This thread exists to lend it an `errno` that nobody else is using.
fn keep(mut plan: Plan, control: UnixStream, streams: Option<[OwnedFd; 3]>) {
    let mut stacks = Box::new_uninit_slice(2 * clone::STACK_LENGTH);
    let (reapers, commands) = stacks.split_at_mut(clone::STACK_LENGTH);
    let (socket, bailiwick) = (control.as_raw_fd(), std::process::id() as libc::pid_t);
    // SAFETY: signals are blocked, `reaper::main` is async-signal-safe and never returns, and all that it borrows is
    // left alone until `waitpid` has seen it end. It has its own copies of the descriptors.
    unsafe {
        block_signals();
        let mut body = || reaper::main(&mut plan, socket, commands, bailiwick);
        let reaper = clone::start(reapers, false, &mut body);
        if reaper < 0 {
            return wire::send(control.as_fd(), wire::Kind::Failed, errno(), &[]);
        }
        drop((control, streams));
        while libc::waitpid(reaper, ptr::null_mut(), 0) < 0 && libc::kill(reaper, 0) == 0 {}
    }
}

/// Whether `attempt` works, in a process that ends right after it. It may neither allocate nor lock. Only on Linux does that
/// process share our memory, so elsewhere the answer is no.
pub(crate) fn succeeds(attempt: impl Fn() -> bool + Send + 'static) -> bool {
    let (answer, answered) = mpsc::channel();
    // SAFETY: this thread's signals are blocked, and it waits while the process uses its stack and its `errno`.
    thread::spawn(move || unsafe {
        block_signals();
        let (mut stack, mut works) = (Box::new_uninit_slice(clone::STACK_LENGTH), false);
        let process = clone::start(&mut stack, true, &mut || {
            works = attempt();
            libc::_exit(0)
        });
        // The kernel may take long to clear up after it.
        let _ = answer.send(works);
        (process > 0).then(|| libc::waitpid(process, ptr::null_mut(), 0))
    });
    answered.recv().unwrap_or_default()
}

/// For the calling thread.
fn block_signals() {
    // SAFETY: the set is filled before it is used.
    unsafe {
        let mut all = mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, ptr::null_mut());
    }
}

/// Has the kernel end this process with `parent`, or ends it now if that is gone. `None` lifts the tie.
fn die_with(_parent: Option<libc::pid_t>) {
    // SAFETY: async-signal-safe calls that take plain numbers.
    #[cfg(target_os = "linux")]
    unsafe {
        libc::prctl(libc::PR_SET_PDEATHSIG, _parent.map_or(0, |_| libc::SIGKILL) as libc::c_ulong);
        if _parent.is_some_and(|parent| libc::getppid() != parent) {
            libc::_exit(127);
        }
    }
}

fn errno() -> i32 {
    io::Error::last_os_error().raw_os_error().unwrap_or(libc::EIO)
}
