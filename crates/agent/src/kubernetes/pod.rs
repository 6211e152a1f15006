//! `bailiwick worker serve`, the program of a Pod. It waits for a base tree, works, and holds the result.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufReader};
use std::path::Path;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use bailiwick_engine::fleet::presence;
use bailiwick_engine::fleet::workers::PrivateCheckout;
use bailiwick_engine::session::{approvals, conversations, running};
use bailiwick_engine::{Dirs, Frontend, Inbox, Session, SessionId, Workspace, locked, unpack_worker};
use serde_json::json;

use super::tray::{BASE, JOURNAL, ORDERS, RESULT, STATUS, Tail, Tray, VISITED};
use super::wire::{self, Flags, FromPod, Status, ToPod};
use crate::error::Result;
use crate::event::{Event, Listener};
use crate::options::{Options, Pool};
use crate::workers;

const TICK: Duration = Duration::from_millis(100);
/// Of one command's output as it streams. Its result has the end.
const STREAMED_BYTES: usize = 256 << 10;

/// Never returns while a fleet is linked. It ends well once none has been for as long as `hold`.
pub fn serve(folder: &Path, hold: Duration) -> Result<()> {
    let (tray, started) = (Tray::open(folder)?, SystemTime::now());
    let is_forgotten = || {
        let visited = fs::metadata(tray.path(VISITED)).and_then(|file| file.modified()).unwrap_or(started);
        visited.elapsed().is_ok_and(|since| since > hold)
    };
    while !tray.path(BASE).exists() {
        if is_forgotten() {
            return Ok(());
        }
        std::thread::sleep(TICK / 4);
    }
    work(folder, &tray, &is_forgotten)?;
    while !is_forgotten() {
        std::thread::sleep(TICK * 10);
    }
    Ok(())
}

fn work(folder: &Path, tray: &Tray, is_forgotten: &dyn Fn() -> bool) -> Result<()> {
    let mut base = BufReader::new(File::open(tray.path(BASE))?);
    let Flags { answering, profile, max_turns, max_cost } = wire::receive(&mut base)?;
    // An image may run as a user who has no home.
    let dirs = Dirs::from_env().unwrap_or_else(|_| Dirs { state: folder.join("home"), config: folder.join("home") });
    let private = unpack_worker(base, &folder.join("work"), dirs)?;
    let workspace = private.workspace();

    let journal = Arc::new(Mutex::new(Journal::new(tray, workspace, private.session_id())?));
    let noted = Arc::clone(&journal);
    let listener: Listener = Arc::new(move |event| drop(locked(&noted).add(event)));
    let hears = Arc::clone(&listener);
    let front = Frontend { answering, listener: Box::new(move |event| hears(event.into())), ..Frontend::default() };
    let (session, pool) = (private.session(front)?, Pool::new(workspace, max_cost));
    let (dir, shared) = (workspace.root().to_owned(), Some(Arc::clone(&pool)));
    let options = Options { profile, max_turns, max_cost, dir, pool: shared, ..Options::default() };

    let mut desk = Desk { private: &private, session: &session, orders: tray.tail(ORDERS)?, mail: BTreeMap::new() };
    let mut tend = || -> Result<()> {
        desk.follow_orders()?;
        locked(&journal).add_messages()?;
        let status = FromPod::Status(desk.status(&pool)?);
        Ok(tray.put(STATUS, |file| wire::send(file, &status))?)
    };
    tend()?;
    let report = std::thread::scope(|scope| {
        let (ending, ended) = mpsc::channel();
        let (private, session, options) = (&private, &session, &options);
        scope.spawn(move || ending.send(workers::work(private, session, options, listener)));
        loop {
            match ended.recv_timeout(TICK) {
                // A board that lags is no reason to stop an agent.
                Err(RecvTimeoutError::Timeout) => drop(tend()),
                ended => break ended.map_err(io::Error::other),
            }
            session.interrupt().fetch_or(is_forgotten(), Ordering::Relaxed);
        }
    })?;
    tend()?;
    Ok(tray.put(RESULT, |file| private.pack_result(&report, file).map_err(io::Error::other))?)
}

/// The person's side of the private checkout.
struct Desk<'a> {
    private: &'a PrivateCheckout,
    session: &'a Session,
    orders: Tail,
    /// For each id of the fleet's inbox, that of this one.
    mail: BTreeMap<i64, i64>,
}

impl Desk<'_> {
    fn follow_orders(&mut self) -> Result<()> {
        for order in serde_json::Deserializer::from_slice(&self.orders.more()?).into_iter().flatten() {
            match order {
                ToPod::Mail { id, mail } if !self.mail.contains_key(&id) => {
                    self.mail.insert(id, Inbox::of(self.session).put(&mail)?);
                }
                // It may be settled already.
                ToPod::Answer { id, answer } => drop(self.private.answer(id, answer)),
                ToPod::Comment(comment) => self.private.add_comment(&comment)?,
                ToPod::Stop => self.session.interrupt().store(true, Ordering::Relaxed),
                ToPod::Mail { .. } | ToPod::Base { .. } => {}
            }
        }
        Ok(())
    }

    fn status(&self, pool: &Pool) -> Result<Status> {
        let (workspace, id) = (self.session.workspace(), self.session.id());
        let unread = Inbox::of(self.session).oldest()?.map_or(i64::MAX, |(id, _)| id);
        let files = running::paths_changed_with_descendants(workspace, id, 0)?;
        Ok(Status {
            step: presence::step_of(workspace, id)?,
            files: files.iter().map(|path| path.to_string_lossy().into_owned().into()).collect(),
            spent: pool.spent(),
            context: presence::context_of(workspace, id)?,
            questions: approvals::waiting(workspace)?.into_iter().map(|it| (it.id, it.question)).collect(),
            read: self.mail.iter().filter(|(_, own)| **own < unread).map(|(id, _)| *id).collect(),
        })
    }
}

/// Messages and events, in the order that they came about.
struct Journal {
    file: File,
    workspace: Arc<Workspace>,
    session: SessionId,
    /// The id of the last message written, and how many there are.
    newest: i64,
    count: i64,
    streamed: usize,
}

impl Journal {
    fn new(tray: &Tray, workspace: &Arc<Workspace>, session: &SessionId) -> Result<Self> {
        let (file, newest) = (tray.lines(JOURNAL)?, conversations::newest_id(workspace)?);
        Ok(Self { file, workspace: Arc::clone(workspace), session: session.clone(), newest, count: 0, streamed: 0 })
    }

    fn add_messages(&mut self) -> Result<()> {
        for (id, message) in conversations::copies_after(&self.workspace, &self.session, self.newest)? {
            wire::send(&mut self.file, &FromPod::Message { index: self.count, message })?;
            (self.newest, self.count) = (id, self.count + 1);
        }
        Ok(())
    }

    fn add(&mut self, event: Event) -> Result<()> {
        self.add_messages()?;
        self.streamed = if let Event::Output { text } = event { self.streamed + text.len() } else { 0 };
        if self.streamed <= STREAMED_BYTES {
            wire::send(&mut self.file, &FromPod::Event(json!(event)))?;
        }
        Ok(())
    }
}
