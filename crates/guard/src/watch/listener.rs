//! The kernel's side of a stopped system call: its arguments, the caller's memory, and the answer.

use std::ffi::OsString;
use std::fs::File;
use std::mem;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileExt;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::time::{Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, timerfd_create, timerfd_settime};

use super::last_error;
use crate::Program;

pub(super) struct Listener(OwnedFd);

/// One timer for many waits. A timeout on each would set the hardware's clock twice a call, which is slow in a VM.
pub(super) struct Alarm(OwnedFd);

impl Alarm {
    pub(super) fn after(delay: Duration) -> Option<Self> {
        let timer = timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC).ok()?;
        let once = Itimerspec { it_interval: Timespec::default(), it_value: delay.try_into().ok()? };
        timerfd_settime(&timer, TimerfdTimerFlags::empty(), &once).ok().map(|_| Self(timer))
    }
}

pub(super) struct Stopped {
    id: u64,
    pub(super) program: Program,
    pub(super) number: libc::c_long,
    pub(super) arguments: [u64; 6],
}

pub(super) enum Reply {
    Continue,
    Fail(Errno),
    /// Return 0 without making the call.
    Succeed,
    /// Return a descriptor of this file, which the program's children inherit unless it `closes_on_exec`.
    Give {
        file: File,
        closes_on_exec: bool,
    },
}

impl Listener {
    pub(super) fn new(descriptor: OwnedFd) -> Self {
        const SYNC_WAKE_UP: libc::c_ulong = 1;
        // SAFETY: the argument is a plain number. Kernels before 6.6 refuse it, and are only slower.
        unsafe { libc::ioctl(descriptor.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP) };
        Self(descriptor)
    }

    pub(super) fn descriptor(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }

    /// Waits for a call, or until the alarm rings.
    pub(super) fn has_call_before(&self, alarm: &Alarm) -> bool {
        let mut polled = [PollFd::new(&self.0, PollFlags::IN), PollFd::new(&alarm.0, PollFlags::IN)];
        poll(&mut polled, None).is_ok() && polled[0].revents().contains(PollFlags::IN) && polled[1].revents().is_empty()
    }

    /// `None` if the caller was interrupted or killed in the meantime.
    pub(super) fn receive(&self) -> Option<Stopped> {
        // SAFETY: the kernel wants this plain struct zeroed, and this request fills it.
        let notice = unsafe {
            let mut notice: libc::seccomp_notif = mem::zeroed();
            self.request(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut notice).map(|_| notice)?
        };
        let libc::seccomp_notif { id, pid, data, .. } = notice;
        Some(Stopped { id, program: Program(pid), number: data.nr.into(), arguments: data.args })
    }

    /// Whether the caller still waits, so that what was read under its process id was really its own.
    pub(super) fn is_waiting(&self, call: &Stopped) -> bool {
        // SAFETY: this request reads one `u64`.
        unsafe { self.request(libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut { call.id }).is_some() }
    }

    pub(super) fn reply(&self, call: &Stopped, reply: Reply) {
        let (val, error, flags) = match reply {
            Reply::Continue => (0, 0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Reply::Fail(errno) => (0, -errno.raw_os_error(), 0),
            Reply::Succeed => (0, 0, 0),
            Reply::Give { file, closes_on_exec } => self.give(call, file, closes_on_exec),
        };
        let mut response = libc::seccomp_notif_resp { id: call.id, val, error, flags };
        // SAFETY: this request reads that struct. It fails only if the caller is gone.
        unsafe { self.request(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response) };
    }

    /// Our copy is closed before the program goes on, so that its close is the last.
    fn give(&self, call: &Stopped, file: File, closes_on_exec: bool) -> (i64, i32, u32) {
        let (srcfd, newfd_flags) = (file.as_raw_fd() as u32, if closes_on_exec { libc::O_CLOEXEC as u32 } else { 0 });
        let mut gift = libc::seccomp_notif_addfd { id: call.id, flags: 0, srcfd, newfd: 0, newfd_flags };
        // SAFETY: this request reads that struct.
        match unsafe { self.request(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut gift) } {
            Some(descriptor) => (descriptor.into(), 0, 0),
            None => (0, -last_error().raw_os_error(), 0),
        }
    }

    /// # Safety
    /// `T` must be the type that `request` takes.
    unsafe fn request<T>(&self, request: libc::Ioctl, argument: &mut T) -> Option<i32> {
        loop {
            // SAFETY: the caller matches the argument to the request.
            match unsafe { libc::ioctl(self.0.as_raw_fd(), request, &raw mut *argument) } {
                ..0 if last_error() == Errno::INTR => {}
                ..0 => return None,
                result => return Some(result),
            }
        }
    }
}

/// Reads as much of a program's memory as is mapped. `EPERM` means that the kernel will not show it.
pub(super) fn read_memory(program: Program, address: u64, buffer: &mut [u8]) -> Result<usize, Errno> {
    let local = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    let remote = libc::iovec { iov_base: address as *mut _, iov_len: buffer.len() };
    // SAFETY: the kernel writes only within `buffer`, and checks the remote address itself.
    let read = usize::try_from(unsafe { libc::process_vm_readv(program.0 as i32, &local, 1, &remote, 1, 0) });
    match read.map_err(|_| last_error()) {
        // Codex's sandbox and some containers lack that call. The kernel checks this way by the same rule.
        Err(Errno::PERM | Errno::NOSYS) => {
            let memory = File::open(program.file("mem")).map_err(|_| Errno::PERM)?;
            memory.read_at(buffer, address).ok().filter(|length| *length > 0 || buffer.is_empty()).ok_or(Errno::FAULT)
        }
        read => read,
    }
}

pub(super) fn read_string(program: Program, address: u64) -> Result<Vec<u8>, Errno> {
    read_string_within(program, address, libc::PATH_MAX as usize)
}

/// Reads a list of strings, as `execve` takes them.
pub(super) fn read_strings(program: Program, list: u64) -> Result<Vec<OsString>, Errno> {
    /// What the kernel allows one argument, with the largest pages.
    const LONGEST: usize = 2 << 20;
    let (mut strings, mut pointer) = (Vec::new(), [0; 8]);
    while list != 0 && read_memory(program, list.wrapping_add(8 * strings.len() as u64), &mut pointer)? == 8 {
        match u64::from_ne_bytes(pointer) {
            0 => break,
            address => strings.push(OsString::from_vec(read_string_within(program, address, LONGEST)?)),
        }
    }
    Ok(strings)
}

fn read_string_within(program: Program, address: u64, limit: usize) -> Result<Vec<u8>, Errno> {
    const PAGE: u64 = 4096;
    let mut text = Vec::new();
    let mut chunk = [0; 256];
    while text.len() < limit {
        // The string may end just before an unmapped page.
        let next = address.wrapping_add(text.len() as u64);
        let wanted = chunk.len().min((PAGE - next % PAGE) as usize);
        let length = read_memory(program, next, &mut chunk[..wanted])?;
        let end = chunk[..length].iter().position(|&byte| byte == 0);
        text.extend_from_slice(&chunk[..end.unwrap_or(length)]);
        if end.is_some() {
            return Ok(text);
        }
    }
    Err(Errno::NAMETOOLONG)
}
