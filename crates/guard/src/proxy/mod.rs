//! A loopback HTTP proxy for one command. `connect` shows only an address; a proxy is told the host's name.

mod relay;
mod upstream;

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener, ToSocketAddrs};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use self::upstream::Upstreams;
use crate::{Clock, Peer, Policy, Spec};

const MOST_CONNECTIONS: usize = 512;
const LOOKUP_LASTS: Duration = Duration::from_secs(30);

type Lookup = Arc<Mutex<Option<(Instant, Vec<SocketAddr>)>>>;

pub(crate) struct Proxy {
    listener: TcpListener,
    questions: Receiver<(Peer, Sender<bool>)>,
    bell: UnixStream,
    shared: Arc<Shared>,
}

/// What the thread of each connection needs.
struct Shared {
    upstreams: Upstreams,
    questions: Sender<(Peer, Sender<bool>)>,
    bell: UnixStream,
    lookups: Mutex<HashMap<(String, u16), Lookup>>,
}

impl Shared {
    /// A package manager opens a hundred connections at once, and a name server drops that many questions. So they
    /// share one.
    fn addresses(&self, host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
        let mut lookups = self.lookups.lock().unwrap_or_else(PoisonError::into_inner);
        let lookup = Arc::clone(lookups.entry((host.to_owned(), port)).or_default());
        drop(lookups);
        let mut last = lookup.lock().unwrap_or_else(PoisonError::into_inner);
        match last.as_ref().filter(|(at, _)| at.elapsed() < LOOKUP_LASTS) {
            Some((_, addresses)) => Ok(addresses.clone()),
            None => Ok(last.insert((Instant::now(), (host, port).to_socket_addrs()?.collect())).1.clone()),
        }
    }

    /// The policy lives on the command's thread. Once that has returned, the answer is no.
    fn ask(&self, peer: Peer) -> bool {
        let (answer, answered) = mpsc::channel();
        self.questions.send((peer, answer)).is_ok()
            && (&self.bell).write_all(&[0]).is_ok()
            && answered.recv() == Ok(true)
    }
}

impl Proxy {
    /// Points `spec` at a new proxy. `None` if the person's own proxy is of a kind that cannot be chained, or if there
    /// is no loopback; connections are then judged by their addresses.
    pub(crate) fn start(spec: &mut Spec) -> io::Result<Option<Self>> {
        let Some(upstreams) = Upstreams::of(spec) else { return Ok(None) };
        let Ok(listener) = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)) else { return Ok(None) };
        listener.set_nonblocking(true)?;
        let url = format!("http://{}", listener.local_addr()?);
        // `localhost` stands for the names below it too, and the person's own proxy may be meant to take those.
        let direct =
            if upstreams.choose("a.localhost", false).is_some() { "127.0.0.1,::1" } else { "localhost,127.0.0.1,::1" };
        for (name, value) in [("http_proxy", &*url), ("https_proxy", &url), ("no_proxy", direct)] {
            spec.set_env(name, value).set_env(name.to_uppercase(), value);
        }
        // Yarn 2 and later read only these.
        spec.set_env("YARN_HTTP_PROXY", &url).set_env("YARN_HTTPS_PROXY", &url);
        spec.remove_env("all_proxy").remove_env("ALL_PROXY");
        let (bell, ringer) = UnixStream::pair()?;
        let (sender, questions) = mpsc::channel();
        Ok(Some(Self {
            listener,
            questions,
            bell,
            shared: Arc::new(Shared { upstreams, questions: sender, bell: ringer, lookups: Mutex::default() }),
        }))
    }

    /// The first is readable for [`Self::accept`], the second for [`Self::answer`].
    pub(crate) fn descriptors(&self) -> [Option<BorrowedFd<'_>>; 2] {
        [Some(self.listener.as_fd()), Some(self.bell.as_fd())]
    }

    pub(crate) fn accept(&self) {
        if let Ok((client, _)) = self.listener.accept()
            && Arc::strong_count(&self.shared) <= MOST_CONNECTIONS
        {
            let shared = Arc::clone(&self.shared);
            let _ = thread::Builder::new().name("guard-proxy".into()).spawn(move || relay::serve(&client, &shared));
        }
    }

    pub(crate) fn answer(&self, policy: &mut dyn Policy, clock: &Clock) {
        if (&self.bell).read_exact(&mut [0]).is_ok()
            && let Ok((peer, answer)) = self.questions.try_recv()
        {
            let _ = answer.send(policy.connect(&peer, clock));
        }
    }
}

pub(crate) fn is_local(address: IpAddr) -> bool {
    address.to_canonical().is_loopback() || address.is_unspecified()
}
