//! The command's process, from its birth to `exec`. Nothing here may allocate or lock.

use std::os::fd::BorrowedFd;
use std::{mem, ptr};

use super::wire::{self, Kind};
use super::{Plan, die_with, errno};

pub(super) fn become_command(plan: &mut Plan, control: BorrowedFd, reaper: libc::pid_t) -> ! {
    die_with(Some(reaper));
    let errno =
        prepare(plan).and_then(|()| plan.confinement.apply(control)).map_or_else(|errno| errno, |()| exec(plan));
    wire::send(control, Kind::Failed, errno, &[]);
    // SAFETY: ends this process without running the parent's destructors.
    unsafe { libc::_exit(127) }
}

fn prepare(plan: &Plan) -> Result<(), i32> {
    let check = |result: libc::c_int| if result < 0 { Err(errno()) } else { Ok(()) };
    // SAFETY: async-signal-safe calls on inherited descriptors, and strings that `plan` keeps alive.
    unsafe {
        if let Some([input, output, errors]) = plan.streams {
            check(libc::dup2(input, 0))?;
            check(libc::dup2(output, 1))?;
            check(libc::dup2(errors, 2))?;
        }
        if plan.detaches {
            check(libc::setsid())?;
            #[cfg(target_os = "linux")]
            libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC);
        }
        plan.namespace.enter().map_err(|errno| errno.raw_os_error())?;
        check(libc::chdir(plan.cwd.as_ptr()))?;
    }
    reset_signals();
    Ok(())
}

/// Drops the parent's handlers before unblocking. What the person had ignored (`nohup`) stays ignored; `SIGPIPE` was
/// ignored by Rust's runtime.
fn reset_signals() {
    // SAFETY: async-signal-safe calls on zero-initialised plain data.
    unsafe {
        for signal in 1..32 {
            let mut action: libc::sigaction = mem::zeroed();
            libc::sigaction(signal, ptr::null(), &mut action);
            if signal == libc::SIGPIPE || ![libc::SIG_IGN, libc::SIG_DFL].contains(&action.sa_sigaction) {
                libc::signal(signal, libc::SIG_DFL);
            }
        }
        let mut none = mem::zeroed();
        libc::sigemptyset(&mut none);
        libc::sigprocmask(libc::SIG_SETMASK, &none, ptr::null_mut());
    }
}

/// Returns only on failure, with the reason.
fn exec(plan: &mut Plan) -> i32 {
    let (arguments, environment) = (&mut plan.arguments.pointers, plan.environment.pointers.as_ptr());
    // SAFETY: both arrays are null-terminated and point into `plan`; `arguments` holds at least two strings.
    unsafe {
        libc::execve(plan.program.as_ptr(), arguments[1..].as_ptr(), environment);
        if errno() == libc::ENOEXEC {
            arguments[1] = plan.program.as_ptr();
            libc::execve(c"/bin/sh".as_ptr(), arguments.as_ptr(), environment);
        }
    }
    errno()
}
