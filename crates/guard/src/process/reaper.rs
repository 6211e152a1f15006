//! The process between bailiwick and a command. It adopts every orphan of the command, and ends them all when the
//! command ends, when asked to, or when the control socket closes. Nothing here may allocate or lock.

use std::os::fd::{BorrowedFd, RawFd};
use std::time::{Duration, Instant};
use std::{mem, ptr};

use super::wire::{self, Kind};
use super::{Plan, child, clone, die_with, errno, tree};

/// For helpers that finish just after the command, such as the reader in `> >(tee log)`.
const LINGER: Duration = Duration::from_millis(100);
/// Between `SIGTERM` and `SIGKILL`, so that git and its like can remove their lock files.
const GRACE: Duration = Duration::from_millis(500);
/// A process stuck in the kernel cannot be killed; the caller must not hang on it.
const GIVE_UP: Duration = Duration::from_secs(5);

// SAFETY: `main` moves the control socket here before any use, and it is never closed.
const CONTROL: BorrowedFd = unsafe { BorrowedFd::borrow_raw(0) };

/// # Safety
/// Call only in a new process with all signals blocked. `control` must be open.
pub(super) unsafe fn main(plan: &mut Plan, control: RawFd, stack: &mut clone::Stack, bailiwick: libc::pid_t) -> ! {
    extern "C" fn wake(_: libc::c_int) {}
    // SAFETY: async-signal-safe calls; no descriptor that is closed here is used again.
    unsafe {
        libc::signal(libc::SIGCHLD, wake as extern "C" fn(libc::c_int) as libc::sighandler_t);
        tree::adopt_orphans();
        // Until the command's `exec`, which bailiwick must answer, both hold copies of all its descriptors. Were it
        // killed meanwhile, they would keep the listener open and wait for ever, with its locks.
        die_with(Some(bailiwick));
        let (reaper, socket) = (libc::getpid(), BorrowedFd::borrow_raw(control));
        let command = clone::start(stack, true, &mut || child::become_command(plan, socket, reaper));
        let spawn_error = errno();
        die_with(None);
        // A signal sent to bailiwick's process group must leave the reaper to do its work.
        libc::setpgid(0, 0);
        libc::dup2(control, 0);
        tree::close_from(1);
        if command < 0 {
            wire::send(CONTROL, Kind::Failed, spawn_error, &[]);
        } else {
            Reaper { command, leads_group: plan.detaches, running: true, orphans: 0 }.supervise();
        }
        libc::_exit(0)
    }
}

struct Reaper {
    command: libc::pid_t,
    leads_group: bool,
    running: bool,
    /// How many processes other than the command have been collected.
    orphans: i32,
}

#[derive(PartialEq)]
enum Wake {
    Done,
    Deadline,
    Terminate,
    Abandoned,
}

impl Reaper {
    fn supervise(mut self) {
        let mut wake = self.wait(None, |reaper, _| !reaper.running);
        if wake == Wake::Done {
            wake = self.wait(Some(LINGER), Self::all_gone);
        }
        self.orphans = 0;
        if matches!(wake, Wake::Deadline | Wake::Terminate) {
            self.signal_all(libc::SIGTERM);
            wake = self.wait(Some(GRACE), Self::all_gone);
        }
        if wake != Wake::Done {
            self.kill_all();
        }
        let strays = if self.leads_group { tree::end_unadopted(self.command) } else { 0 };
        wire::send(CONTROL, Kind::Reaped, self.orphans + strays, &[]);
    }

    fn all_gone(&self, children_left: bool) -> bool {
        !children_left
    }

    /// Each round kills one generation, whose children then become ours.
    fn kill_all(&mut self) {
        let start = Instant::now();
        while self.collect() && start.elapsed() < GIVE_UP {
            self.signal_all(libc::SIGKILL);
            sleep(Some(Duration::from_millis(10)), false);
        }
    }

    fn signal_all(&self, signal: libc::c_int) {
        // SAFETY: `kill` takes plain numbers. A child's id cannot be reused before it is collected, nor a group's
        // while it has a member.
        let kill = |target| _ = unsafe { libc::kill(target, signal) };
        let mut group_is_ours = self.running;
        tree::for_each_child(|pid, group| {
            if self.leads_group && group == self.command {
                group_is_ours = true;
            } else if !(self.running && pid == self.command) {
                kill(pid);
            }
        });
        if group_is_ours {
            kill(if self.leads_group { -self.command } else { self.command });
        }
    }

    fn wait(&mut self, limit: Option<Duration>, done: fn(&Self, bool) -> bool) -> Wake {
        let start = Instant::now();
        loop {
            let children_left = self.collect();
            if done(self, children_left) {
                return Wake::Done;
            }
            let left = limit.map(|limit| limit.saturating_sub(start.elapsed()));
            if left == Some(Duration::ZERO) {
                return Wake::Deadline;
            }
            if sleep(left, true) {
                let asked = rustix::io::read(CONTROL, &mut [0]) == Ok(1);
                return if asked { Wake::Terminate } else { Wake::Abandoned };
            }
        }
    }

    /// Collects the dead, and says whether any child lives.
    fn collect(&mut self) -> bool {
        loop {
            let mut status = 0;
            // SAFETY: `status` is a valid place to write.
            match unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG) } {
                0 => return true,
                ..0 => return false,
                pid if self.running && pid == self.command => {
                    self.running = false;
                    wire::send(CONTROL, Kind::Ended, status, &[]);
                }
                _ => self.orphans = self.orphans.saturating_add(1),
            }
        }
    }
}

/// Sleeps until a child ends, the limit passes or, if `listen`, the control socket is readable; true for the last.
fn sleep(limit: Option<Duration>, listen: bool) -> bool {
    let limit = limit.map(|limit| libc::timespec { tv_sec: limit.as_secs() as _, tv_nsec: limit.subsec_nanos() as _ });
    let limit = limit.as_ref().map_or(ptr::null(), ptr::from_ref);
    // SAFETY: zero is a valid empty set, and every pointer outlives the call.
    unsafe {
        let (mut readable, mut blocked) = (mem::zeroed(), mem::zeroed());
        libc::FD_SET(0, &mut readable);
        libc::sigfillset(&mut blocked);
        libc::sigdelset(&mut blocked, libc::SIGCHLD);
        libc::pselect(listen.into(), &mut readable, ptr::null_mut(), ptr::null_mut(), limit, &blocked) > 0
    }
}
