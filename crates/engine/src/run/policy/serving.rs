//! A program that stays up and works call by call, as an MCP server does. Each call gets a policy of its own, so it is
//! judged under the intent of that moment and has its own report.

use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use bailiwick_guard::{
    Call, Change, Clock, End, Guard, Launch, Mode, Peer, Place, Policy, Program, Save, Spec, Start, Verdict,
};
use bailiwick_intent::Intent;

use super::scan::Area;
use super::{CommandPolicy, Span, Summary, Supervised, git, limits};
use crate::base::locked;
use crate::run::{capture, policy};
use crate::session::Session;

const LOG_BYTES: usize = 2000;
/// How long a program that has hung up, or was hung up on, gets to end by itself.
const LINGER: Duration = Duration::from_millis(500);

/// Dropping it ends the program and all that it started.
pub(crate) struct Served {
    handovers: Sender<Handover>,
    /// It gets a byte for each handover, so that the guard need not wait for its next tick.
    bell: UnixStream,
    shared: Arc<Shared>,
    thread: Option<JoinHandle<Summary>>,
}

#[derive(Default)]
struct Shared {
    is_closing: AtomicBool,
    is_held: AtomicBool,
    /// The end of its standard error.
    log: Mutex<Vec<u8>>,
    ending: OnceLock<String>,
}

/// The start of a call, with its intent and line, or the end of one. The stretch before it is reported back.
type Handover = (Option<(Option<Intent>, String)>, Sender<Summary>);

impl Served {
    /// Starts the program as part of `call`.
    pub fn start(call: &crate::call::Call, line: &str, spec: Spec) -> io::Result<Self> {
        let (session, intent, line) = (Arc::clone(call.session), call.intent.clone(), line.to_owned());
        let ((handovers, wanted), shared) = (mpsc::channel(), Arc::<Shared>::default());
        let (own, (bell, heard)) = (Arc::clone(&shared), UnixStream::pair()?);
        let attend = move || {
            attend(Supervised { session: &session, intent, line, span: Span::Long }, spec, (wanted, heard), &own)
        };
        Ok(Self {
            handovers,
            bell,
            shared,
            thread: Some(std::thread::Builder::new().name("served".into()).spawn(attend)?),
        })
    }

    /// A call begins. Gives the report on the time since the last one.
    pub fn begin(&mut self, intent: Option<Intent>, line: &str) -> Option<Summary> {
        self.hand_over(Some((intent, line.to_owned())))
    }

    /// The call is over. Gives its report.
    pub fn finish(&mut self) -> Option<Summary> {
        self.hand_over(None)
    }

    /// Ends the program, and gives the last report.
    pub fn end(mut self) -> Option<Summary> {
        self.stop()
    }

    pub fn is_running(&self) -> bool {
        self.shared.ending.get().is_none()
    }

    /// Whether it stands still while the guard, or the person, decides.
    pub fn is_held(&self) -> bool {
        self.shared.is_held.load(Ordering::Relaxed)
    }

    /// How it ended, as the rest of a sentence about it.
    pub fn ending(&self) -> Option<String> {
        self.shared.ending.get().cloned()
    }

    pub fn last_words(&self) -> String {
        capture::readable(capture::from_character_start(&locked(&self.shared.log)))
    }

    fn hand_over(&mut self, next: Option<(Option<Intent>, String)>) -> Option<Summary> {
        let (reply, replied) = mpsc::channel();
        let sent = self.handovers.send((next, reply)).ok().and_then(|()| self.bell.write_all(&[0]).ok());
        sent.and_then(|()| replied.recv().ok()).or_else(|| self.stop())
    }

    fn stop(&mut self) -> Option<Summary> {
        let since = Instant::now();
        while self.is_running() && since.elapsed() < LINGER {
            std::thread::sleep(Duration::from_millis(5));
        }
        self.shared.is_closing.store(true, Ordering::Relaxed);
        self.thread.take()?.join().ok()
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.stop();
    }
}

fn attend(
    first: Supervised,
    mut spec: Spec,
    (handovers, bell): (Receiver<Handover>, UnixStream),
    shared: &Shared,
) -> Summary {
    let session: &Session = first.session;
    let (workspace, mode) = (session.workspace(), Mode::detect());
    policy::warn_once(session);
    let mut fence = limits::fence(workspace, git::Folders::of(workspace.root()).as_ref(), &[], None);
    // The program's own variables come last: the person may mean it to have a provider's key.
    let own_variables = std::mem::take(&mut spec.env);
    limits::set_environment(workspace, &mut spec);
    spec.env.extend(own_variables);
    git::stand_ins::put_in_place(workspace, &first.line, &mut spec, &mut fence);

    let is_closing = || shared.is_closing.load(Ordering::Relaxed);
    let gives_up = || is_closing() || session.is_interrupted();
    let new_policy = |supervised| {
        CommandPolicy::new(supervised, &fence, git::Folders::of(workspace.root()), Vec::new(), &gives_up, &|_| {})
    };
    let mut server =
        ServerPolicy { policy: new_policy(first), new_policy: &new_policy, handovers, bell, is_held: &shared.is_held };
    server.look_before();
    let mut keep_log = |bytes: &[u8]| {
        let mut log = locked(&shared.log);
        log.extend_from_slice(bytes);
        let excess = log.len().saturating_sub(LOG_BYTES);
        log.drain(..excess);
    };
    let finished = Guard { mode, fence: &fence, policy: &mut server }.run(&spec, &mut keep_log, &is_closing);
    // Set before `spec` lets go of the pipes, which is how a caller learns of the end.
    shared.ending.get_or_init(|| match finished.map(|finished| finished.end) {
        Ok(End::Exited(status)) => format!("ended with status {status}."),
        Ok(End::Signalled(signal)) => format!("was ended by signal {signal}."),
        Ok(End::Stopped | End::TimedOut) => "was stopped.".to_owned(),
        Err(cause) => format!("could not start: {cause}."),
    });
    server.policy.conclude()
}

struct ServerPolicy<'a, 'b> {
    policy: CommandPolicy<'a>,
    new_policy: &'b dyn Fn(Supervised<'a>) -> CommandPolicy<'a>,
    handovers: Receiver<Handover>,
    bell: UnixStream,
    is_held: &'a AtomicBool,
}

impl ServerPolicy<'_, '_> {
    /// A scan lasts only for a call: between calls, what changes is somebody else's.
    fn look_before(&mut self) {
        let root = self.policy.zones.workspace.root();
        if let Err(problem) = self.policy.begin_scan(root, Area::whole(root)) {
            self.policy.report.refuse(problem);
        }
    }

    fn holding<T>(&mut self, decide: impl FnOnce(&mut CommandPolicy) -> T) -> T {
        self.is_held.store(true, Ordering::Relaxed);
        let decision = decide(&mut self.policy);
        self.is_held.store(false, Ordering::Relaxed);
        decision
    }
}

impl Policy for ServerPolicy<'_, '_> {
    fn change(&mut self, change: &Change, call: &Call) -> Verdict {
        self.holding(|policy| policy.change(change, call))
    }

    fn connect(&mut self, peer: &Peer, clock: &Clock) -> bool {
        self.holding(|policy| policy.connect(peer, clock))
    }

    fn judges_start_of(&self, name: &OsStr) -> bool {
        self.policy.judges_start_of(name)
    }

    fn start(&mut self, launch: &Launch, clock: &Clock) -> Start {
        self.holding(|policy| policy.start(launch, clock))
    }

    fn errand(&mut self, launch: &Launch, clock: &Clock) -> Place {
        self.holding(|policy| policy.errand(launch, clock))
    }

    fn ended(&mut self, launch: &Launch) {
        self.holding(|policy| policy.ended(launch));
    }

    fn stand_in(&mut self, path: &Path) -> Option<PathBuf> {
        self.policy.stand_in(path)
    }

    fn landed(&mut self, path: &Path) {
        self.policy.landed(path);
    }

    fn is_unchanged(&mut self, path: &Path) -> bool {
        self.policy.is_unchanged(path)
    }

    fn writing(&mut self, path: &Path, may_read: bool) {
        Policy::writing(&mut self.policy, path, may_read);
    }

    fn overtaken(&mut self, path: &Path, save: Save) {
        self.policy.overtaken(path, save);
    }

    fn unreadable(&mut self, program: Program) {
        self.policy.unreadable(program);
    }

    fn bell(&self) -> Option<BorrowedFd<'_>> {
        Some(self.bell.as_fd())
    }

    fn tick(&mut self, clock: &Clock) {
        let Ok((next, reply)) = self.handovers.try_recv() else { return self.holding(|policy| policy.tick(clock)) };
        let _ = self.bell.read_exact(&mut [0]);
        let (last, is_call) = (&self.policy.command, next.is_some());
        let (intent, line) = next.unwrap_or_else(|| (last.intent.clone(), last.line.clone()));
        let mut fresh = (self.new_policy)(Supervised { session: last.session, intent, line, span: last.span });
        // Connections and sockets outlive a call.
        fresh.network = std::mem::take(&mut self.policy.network);
        let summary = std::mem::replace(&mut self.policy, fresh).conclude();
        if is_call {
            self.look_before();
        }
        let _ = reply.send(summary);
    }
}
