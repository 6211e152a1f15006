//! The watch: the kernel stops each call that changes a path or opens a connection, and the policy answers it.

mod calls;
mod decode;
mod exclusion;
pub(crate) mod filter;
mod follow;
mod holders;
mod listener;
mod opening;
mod recent;
mod resolve;

use std::borrow::Cow;
use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use rustix::fs::{Access, OFlags};
use rustix::io::Errno;

use self::decode::{Decoder, Request};
use self::follow::Follower;
use self::listener::{Alarm, Listener, Reply, Stopped};
use self::opening::{How, Opened};
use self::recent::Recent;
use self::resolve::Resolver;
use crate::fence::Spares;
use crate::program::Starts;
use crate::{Call, Change, Clock, Entry, Kind, Launch, Mount, Peer, Policy, Program, Start, Verdict};

/// How long output, and everything else, may wait while calls keep coming.
const BURST: Duration = Duration::from_millis(4);
/// After this many calls, a command is likely to make many more.
const BUSY: u64 = 64;

/// Whether the watch works here, or why not.
pub(crate) fn probe() -> Result<(), String> {
    let release = rustix::system::uname().release().to_string_lossy().into_owned();
    let version: Vec<u32> = release.split(['.', '-']).take(2).filter_map(|number| number.parse().ok()).collect();
    let me = std::process::id();
    let ptrace_scope = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    let ptrace_barred =
        ptrace_scope.trim() == "3" || ptrace_scope.trim() == "2" && !rustix::process::geteuid().is_root();
    if filter::ARCHITECTURE.is_none() {
        Err("the watch is built for x86-64 and aarch64 only".into())
    } else if version < vec![5, 9] {
        Err(format!("Linux {release} is older than 5.9"))
    } else if fs::read_link("/proc/self").ok() != Some(me.to_string().into()) {
        Err("/proc is not mounted for this process".into())
    } else if ptrace_barred || listener::read_memory(Program(me), (&raw const me) as u64, &mut [0]).is_err() {
        Err("this system forbids reading a child's memory (kernel.yama.ptrace_scope, or a container's profile)".into())
    } else {
        filter::try_listener().map_err(|errno| match errno {
            Errno::BUSY if release.to_lowercase().contains("microsoft") => "WSL's mirrored networking takes the one \
                supervisor that a process can have; set networkingMode=nat in .wslconfig, then run `wsl --shutdown`"
                .into(),
            Errno::BUSY => "another supervisor already watches this process".into(),
            other => format!("the kernel refused a seccomp listener: {other}"),
        })
    }
}

/// Answers the calls of one command.
pub(crate) struct Watcher {
    listener: Listener,
    follower: Follower,
    starts: Starts,
    recent: Recent,
    answered: u64,
    last_caller: Option<Program>,
    /// Their servers run under this same guard.
    own_sockets: HashSet<PathBuf>,
    /// Until some program calls `chroot`, nobody's root needs looking up.
    roots_differ: bool,
    /// Hidden paths that the fence cannot hide.
    unreadable: Vec<PathBuf>,
    spares: Spares,
    mounts: Vec<Mount>,
    ignores_case: bool,
}

impl Watcher {
    pub(crate) fn new(
        listener: OwnedFd,
        unreadable: Vec<PathBuf>,
        own_sockets: HashSet<PathBuf>,
        spares: Spares,
        mounts: &[Mount],
        ignores_case: bool,
    ) -> io::Result<Self> {
        Ok(Self {
            listener: Listener::new(listener),
            follower: Follower::default(),
            starts: Starts::default(),
            recent: Recent::default(),
            answered: 0,
            last_caller: None,
            own_sockets,
            roots_differ: false,
            unreadable,
            spares,
            mounts: mounts.to_vec(),
            ignores_case,
        })
    }

    /// The first is readable for [`Self::answer`], the second for [`Self::report_landed`].
    pub(crate) fn descriptors(&self) -> [Option<BorrowedFd<'_>>; 2] {
        [Some(self.listener.descriptor()), self.follower.descriptor()]
    }

    /// Answers the stopped call, and those that follow closely: waiting on the listener alone is cheaper than waiting
    /// on everything.
    pub(crate) fn answer(&mut self, policy: &mut dyn Policy, clock: &Clock) {
        self.recent.forget_paths();
        self.last_caller = None;
        self.answer_one(policy, clock);
        self.answered += 1;
        if let Some(alarm) = (self.answered >= BUSY).then(|| Alarm::after(BURST)).flatten() {
            while self.listener.has_call_before(&alarm) {
                self.answer_one(policy, clock);
            }
        }
    }

    fn answer_one(&mut self, policy: &mut dyn Policy, clock: &Clock) {
        let Some(call) = self.listener.receive() else { return };
        if !self.follower.is_idle() {
            self.follower.report(Some(call.program), policy);
        }
        let request = self.decode(&call);
        // No id is used again within one burst.
        let is_known = self.last_caller.replace(call.program) == Some(call.program);
        if !is_known && !self.listener.is_waiting(&call) {
            return;
        }
        let reply = match request {
            Ok(request) => self.decide(request, call.program, policy, clock),
            Err(errno) => Reply::Fail(errno),
        };
        if matches!(reply, Reply::Fail(Errno::PERM)) && call.program.working_folder().is_none() {
            policy.unreadable(call.program);
        }
        self.listener.reply(&call, reply);
        if self.follower.is_behind() {
            self.report_landed(policy);
        }
    }

    pub(crate) fn report_landed(&mut self, policy: &mut dyn Policy) {
        self.follower.report(None, policy);
    }

    pub(crate) fn finish(self, policy: &mut dyn Policy) {
        self.follower.finish(policy);
    }

    fn decode(&self, call: &Stopped) -> Result<Request, Errno> {
        let (_, shape) = calls::watched().find(|&(number, _)| number == call.number).ok_or(Errno::NOSYS)?;
        let root = match self.roots_differ {
            true => fs::read_link(call.program.file("root")).map_err(|_| Errno::PERM)?.into(),
            false => Cow::Borrowed(Path::new("/")),
        };
        let (program, ignores_case) = (call.program, self.ignores_case);
        let paths = Resolver { program, root, mounts: &self.mounts, recent: &self.recent, ignores_case };
        Decoder { call, paths, unreadable: &self.unreadable }.decode(shape)
    }

    fn decide(&mut self, request: Request, program: Program, policy: &mut dyn Policy, clock: &Clock) -> Reply {
        match request {
            Request::Harmless => {}
            Request::Read(path) => policy.reading(&path),
            Request::ReadHidden(path) => {
                policy.kept_from(&path);
                return Reply::Fail(Errno::ACCESS);
            }
            Request::Needless => return Reply::Succeed,
            Request::Execute(file, lists) => {
                policy.starting(&file);
                let Some(name) = file.file_name().filter(|name| policy.judges_start_of(name)) else {
                    return Reply::Continue;
                };
                match read_launch(name, lists, program).map(|launch| policy.start(&launch, clock)) {
                    Ok(Start::Refuse) => return Reply::Fail(Errno::ACCESS),
                    Ok(_) => {}
                    Err(errno) => return Reply::Fail(errno),
                }
            }
            Request::ChangeFolder => self.starts.note_leaving(program),
            Request::ChangeRoot => self.roots_differ = true,
            Request::Connect(Peer::Socket(path)) if self.own_sockets.contains(&path) => {}
            Request::Connect(peer) if policy.connect(&peer, clock) => {}
            Request::Connect(Peer::Route(_)) => return Reply::Fail(Errno::NETUNREACH),
            Request::Connect(_) => return Reply::Fail(Errno::ACCESS),
            Request::Open(change, how) => return self.judge(&[change], Some(how), program, policy, clock),
            Request::Change(change) => return self.judge(&[change], None, program, policy, clock),
            Request::Exchange(a, b) => {
                let onto = |from: &Entry, other: &Entry| Change::Rename {
                    from: from.clone(),
                    to: other.path.clone(),
                    replaced: Some(other.clone()),
                };
                return self.judge(&[onto(&a, &b), onto(&b, &a)], None, program, policy, clock);
            }
            Request::Bind(name) => {
                let file = name.is_absolute().then(|| Change::Create(name.clone(), Kind::Socket));
                let reply = self.judge(file.as_slice(), None, program, policy, clock);
                if matches!(reply, Reply::Continue) && (file.is_some() || !is_bound(&name)) {
                    self.own_sockets.insert(name);
                }
                return reply;
            }
        }
        Reply::Continue
    }

    fn judge(
        &mut self,
        changes: &[Change],
        how: Option<How>,
        program: Program,
        policy: &mut dyn Policy,
        clock: &Clock,
    ) -> Reply {
        let (mut follow, opening, is_exchange) = (false, how.map(How::opening), changes.len() > 1);
        for change in changes {
            let verdict =
                policy.change(change, &Call { program, clock, opening, is_exchange, starts: Some(&self.starts) });
            self.recent.note(change, verdict);
            match verdict {
                Verdict::Allow => {}
                Verdict::Follow => follow = true,
                Verdict::Done => {
                    if let Change::Rename { from, to, .. } = change {
                        self.follower.moved(&from.path, to, policy);
                    }
                    return Reply::Succeed;
                }
                Verdict::Refuse => return Reply::Fail(Errno::ACCESS),
                Verdict::FakeSuccess => {
                    let Some(how) = how else { return Reply::Succeed };
                    let copy = change.paths().next().and_then(|path| policy.stand_in(path));
                    return copy.map_or(Reply::Fail(Errno::ACCESS), |copy| how.give(&copy));
                }
            }
        }
        if let [Change::Create(path, kind)] = changes
            && !follow
            && self.spares.put_at(path, *kind)
        {
            return how.map_or(Reply::Succeed, |how| how.give(path));
        }
        if follow {
            if let ([Change::Write(Entry { path, kind: Kind::File, .. }) | Change::Create(path, _)], Some(how)) =
                (changes, how)
                && let Some(reply) = self.open_for(program, path, matches!(changes, [Change::Create(..)]), how, policy)
            {
                return reply;
            }
            // Events from before this call, or from while it was held, must not be taken for its effect.
            self.report_landed(policy);
            changes.iter().for_each(|change| self.follow(change, opening.is_some(), program));
        }
        Reply::Continue
    }

    /// `None` leaves the open to the kernel.
    fn open_for(
        &mut self,
        program: Program,
        path: &Path,
        is_new: bool,
        how: How,
        policy: &mut dyn Policy,
    ) -> Option<Reply> {
        if !program.is_our_user() {
            return None;
        }
        self.follower.watch_folder_of(path);
        self.report_landed(policy);
        if self.follower.holds(path) {
            return None;
        }
        let opened = if is_new {
            opening::create(path, how, program, policy)?
        } else {
            let opened = opening::reopen(path, how);
            self.follower.forget_events_of(path);
            opened.and_then(|opened| opened.confirm(path, how, policy))
        };
        Some(match opened {
            Ok(Opened { file, exclusion, is_shared }) => {
                self.follower.opened(path, exclusion, is_shared);
                Reply::Give { file, closes_on_exec: how.flags.contains(OFlags::CLOEXEC) }
            }
            Err(errno) => {
                self.report_landed(policy);
                self.follower.expect_effect(path, program);
                Reply::Fail(errno)
            }
        })
    }

    fn follow(&mut self, change: &Change, opens: bool, program: Program) {
        let may_write = |path: &Path| rustix::fs::access(path, Access::WRITE_OK).is_ok();
        match change {
            Change::Write(Entry { path, .. }) if opens && may_write(path) => self.follower.expect_close(path),
            Change::Create(path, _) if opens && path.parent().is_some_and(may_write) => {
                self.follower.expect_close(path)
            }
            Change::Write(Entry { path, .. })
            | Change::Attributes(Entry { path, .. })
            | Change::Times(Entry { path, .. })
            | Change::Remove(Entry { path, .. })
            | Change::Create(path, _)
            | Change::Link { to: path, .. } => self.follower.expect_effect(path, program),
            Change::Rename { from, to, .. } => {
                self.follower.moving(&from.path, to);
                self.follower.expect_effect(&from.path, program);
                self.follower.expect_effect(to, program);
            }
        }
    }
}

fn read_launch(name: &OsStr, [arguments, environment]: [u64; 2], program: Program) -> Result<Launch, Errno> {
    Ok(Launch {
        name: name.to_owned(),
        arguments: listener::read_strings(program, arguments)?,
        environment: listener::read_strings(program, environment)?,
        folder: program.working_folder().unwrap_or_default(),
        lineage: program.lineage().collect(),
    })
}

/// Whether an abstract socket name is taken, so that binding it will fail.
fn is_bound(name: &Path) -> bool {
    let sockets = fs::read("/proc/net/unix").unwrap_or_default();
    let ending = format!(" {}", name.to_string_lossy().trim_end_matches('@'));
    String::from_utf8_lossy(&sockets).lines().any(|line| line.trim_end_matches('@').ends_with(&ending))
}

fn last_error() -> Errno {
    Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::INVAL)
}
