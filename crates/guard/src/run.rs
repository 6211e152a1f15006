//! The loop that attends one command until its whole tree is gone.

use std::io::{self, PipeReader, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use crate::errands::Errands;
use crate::fence::Spares;
use crate::process::{Confinement, Message, Process};
use crate::proxy::Proxy;
use crate::stand_in::StandIns;
use crate::watch::Watcher;
use crate::{Clock, End, Fence, Finished, Mode, Policy, Spec, Streams, environment, fence};

/// How often `stop` is looked at when nothing else happens.
const TICK: Duration = Duration::from_millis(25);
const PIPE_SIZE: usize = 64 * 1024;
/// A program may grow its pipe to a megabyte.
const LAST_READS: usize = 16;

/// Runs a command unwatched. `output` gets a captured command's bytes as they come; the command is ended when `stop`
/// turns true. On return, and if this process dies, nothing that the command started is left running.
pub fn run(spec: &Spec, output: &mut dyn FnMut(&[u8]), stop: &dyn Fn() -> bool) -> io::Result<Finished> {
    Running::start(spec, Confinement::default())?.attend(output, stop)
}

/// Like [`run`], inside the fence and nothing else.
pub fn run_fenced(
    spec: &Spec,
    fence: &Fence,
    output: &mut dyn FnMut(&[u8]),
    stop: &dyn Fn() -> bool,
) -> io::Result<Finished> {
    let mut spec = spec.clone();
    let rules = if Mode::detect().fence.is_ok() { fence::prepare(fence, None, &mut spec)? } else { None };
    Running::start(&spec, Confinement::new(rules, false, false))?.attend(output, stop)
}

/// The limits on one command.
pub struct Guard<'a> {
    pub mode: &'a Mode,
    pub fence: &'a Fence,
    pub policy: &'a mut dyn Policy,
}

impl Guard<'_> {
    /// Like [`run`], under every part of the guard that the mode has. Credentials leave the environment, unless the
    /// spec sets them.
    pub fn run(self, spec: &Spec, output: &mut dyn FnMut(&[u8]), stop: &dyn Fn() -> bool) -> io::Result<Finished> {
        let mut spec = environment::scrub(spec);
        let proxy = Proxy::start(&mut spec)?;
        let errands = Errands::start(&mut spec);
        let watched = self.mode.watch.is_ok();
        let stand_ins = if watched { None } else { StandIns::start(&mut spec)? };
        let spares = (watched && self.mode.fence.is_ok()).then(|| self.fence.spares());
        let rules =
            if self.mode.fence.is_ok() { fence::prepare(self.fence, spares.as_ref(), &mut spec)? } else { None };
        let spares = spares.unwrap_or_default();
        let unreadable = self.fence.unreadable_under_watch(self.mode.fence.is_ok());
        let running = Running::start(
            &spec,
            Confinement::new(rules, watched, !unreadable.is_empty() || self.policy.follows_reads()),
        )?;
        let ignores_case = self.fence.ignores_case;
        Running { proxy, stand_ins, errands, policy: Some(self.policy), unreadable, spares, ignores_case, ..running }
            .attend(output, stop)
    }
}

struct Running<'a> {
    spec: &'a Spec,
    process: Process,
    pipe: Option<PipeReader>,
    buffer: Vec<u8>,
    policy: Option<&'a mut dyn Policy>,
    watcher: Option<Watcher>,
    proxy: Option<Proxy>,
    stand_ins: Option<StandIns>,
    errands: Option<Errands>,
    unreadable: Vec<PathBuf>,
    spares: Spares,
    ignores_case: bool,
    clock: Clock,
    end: Option<End>,
}

impl<'a> Running<'a> {
    fn start(spec: &'a Spec, confinement: Confinement) -> io::Result<Self> {
        let (pipe, writer) = (spec.streams != Streams::Inherited).then(io::pipe).transpose()?.unzip();
        if let Some(pipe) = &pipe {
            rustix::io::ioctl_fionbio(pipe, true)?;
        }
        let process = Process::start(spec, writer, confinement)?;
        let buffer = vec![0; PIPE_SIZE];
        Ok(Self {
            spec,
            process,
            pipe,
            buffer,
            policy: None,
            watcher: None,
            proxy: None,
            stand_ins: None,
            errands: None,
            unreadable: Vec::new(),
            spares: Spares::default(),
            ignores_case: false,
            clock: Clock::start(),
            end: None,
        })
    }

    fn attend(mut self, output: &mut dyn FnMut(&[u8]), stop: &dyn Fn() -> bool) -> io::Result<Finished> {
        let leftovers = self.serve(output, stop);
        for _ in 0..LAST_READS {
            self.pump(output);
        }
        drop(self.process);
        if let (Some(watcher), Some(policy)) = (self.watcher, self.policy) {
            watcher.finish(policy);
        }
        Ok(Finished { end: self.end.unwrap_or(End::Signalled(libc::SIGKILL)), leftovers: leftovers? })
    }

    /// Returns the number of leftovers, once the tree is gone.
    fn serve(&mut self, output: &mut dyn FnMut(&[u8]), stop: &dyn Fn() -> bool) -> io::Result<usize> {
        let mut last_tick = Instant::now();
        loop {
            let [call, landed] = self.watcher.as_ref().map_or([None; 2], Watcher::descriptors);
            let [client, question] = self.proxy.as_ref().map_or([None; 2], Proxy::descriptors);
            let (control, pipe) = (Some(self.process.control()), self.pipe.as_ref().map(AsFd::as_fd));
            let start = self.stand_ins.as_ref().map(StandIns::descriptor);
            let errand = self.errands.as_ref().map(Errands::descriptor);
            let bell = self.policy.as_deref().and_then(|policy| policy.bell());
            let [control, pipe, call, landed, client, question, start, errand, bell] =
                wait([control, pipe, call, landed, client, question, start, errand, bell])?;
            if !pipe.is_empty() {
                self.pump(output);
            }
            let tick = last_tick.elapsed() >= TICK || !bell.is_empty();
            self.consult([call, landed, client, question, start, errand], tick);
            if !control.is_empty() {
                if let Some(leftovers) = self.hear_reaper()? {
                    return Ok(leftovers);
                }
            } else if tick {
                last_tick = Instant::now();
                self.end_if_due(stop);
            }
        }
    }

    /// Brings whatever is ready before the policy.
    fn consult(&mut self, [call, landed, client, question, start, errand]: [PollFlags; 6], tick: bool) {
        let Some(policy) = self.policy.as_deref_mut() else { return };
        if let Some(watcher) = &mut self.watcher {
            if call.contains(PollFlags::IN) {
                watcher.answer(policy, &self.clock);
            }
            if tick || !landed.is_empty() {
                watcher.report_landed(policy);
            }
        }
        // The listener hangs up when its last program is gone.
        if let Some(watcher) = self.watcher.take_if(|_| call.contains(PollFlags::HUP)) {
            watcher.finish(policy);
        }
        match &self.proxy {
            Some(proxy) if !question.is_empty() => proxy.answer(policy, &self.clock),
            Some(proxy) if !client.is_empty() => proxy.accept(),
            _ => {}
        }
        if let Some(stand_ins) = self.stand_ins.as_ref().filter(|_| !start.is_empty()) {
            stand_ins.answer(policy, &self.clock);
        }
        if let Some(errands) = self.errands.as_mut().filter(|_| !errand.is_empty()) {
            errands.answer(policy, &self.clock);
        }
        if tick {
            policy.tick(&self.clock);
        }
    }

    fn hear_reaper(&mut self) -> io::Result<Option<usize>> {
        match self.process.receive()? {
            Some(Message::Listener(listener)) => {
                let spares = std::mem::take(&mut self.spares);
                let own_sockets = self.errands.iter().map(Errands::socket).collect();
                let (unreadable, mounts) = (self.unreadable.clone(), &self.spec.mounts);
                self.watcher = Some(Watcher::new(listener, unreadable, own_sockets, spares, mounts, self.ignores_case)?)
            }
            Some(Message::Failed { errno }) => {
                let error = io::Error::from_raw_os_error(errno);
                return Err(io::Error::new(error.kind(), format!("{}: {error}", self.spec.program.display())));
            }
            Some(Message::Ended { status }) => {
                self.end.get_or_insert(match libc::WIFEXITED(status) {
                    true => End::Exited(libc::WEXITSTATUS(status)),
                    false => End::Signalled(libc::WTERMSIG(status)),
                });
            }
            Some(Message::Reaped { leftovers }) => return Ok(Some(leftovers)),
            None => return Ok(Some(0)),
        }
        Ok(None)
    }

    fn end_if_due(&mut self, stop: &dyn Fn() -> bool) {
        if self.end.is_none() {
            let late = self.spec.timeout.is_some_and(|limit| self.clock.elapsed() >= limit);
            self.end = stop().then_some(End::Stopped).or(late.then_some(End::TimedOut));
            if self.end.is_some() {
                self.process.terminate();
            }
        }
    }

    fn pump(&mut self, output: &mut dyn FnMut(&[u8])) {
        match self.pipe.as_ref().map(|pipe| rustix::io::read(pipe, &mut self.buffer[..])) {
            None | Some(Err(Errno::AGAIN | Errno::INTR)) => {}
            Some(Ok(0) | Err(_)) => self.pipe = None,
            Some(Ok(length)) => {
                output(&self.buffer[..length]);
                // The command must learn that its reader has gone.
                if self.spec.streams == Streams::Relayed && io::stderr().write_all(&self.buffer[..length]).is_err() {
                    self.pipe = None;
                }
            }
        }
    }
}

/// Waits at most a tick for any of the descriptors, and says what happened on each.
fn wait<const N: usize>(descriptors: [Option<BorrowedFd>; N]) -> io::Result<[PollFlags; N]> {
    let mut polled: Vec<_> = descriptors.iter().flatten().map(|fd| PollFd::new(fd, PollFlags::IN)).collect();
    match poll(&mut polled, Some(&Timespec { tv_sec: 0, tv_nsec: TICK.subsec_nanos().into() })) {
        Ok(_) | Err(Errno::INTR) => {}
        Err(error) => return Err(error.into()),
    }
    let mut events = polled.iter().map(PollFd::revents);
    Ok(descriptors.map(|descriptor| descriptor.and_then(|_| events.next()).unwrap_or(PollFlags::empty())))
}
