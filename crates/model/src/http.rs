//! Blocking HTTP to one server, in which every wait has a limit and can be interrupted. The only user of tokio.

use std::net::IpAddr;
use std::pin::pin;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, NoProxy, Proxy, Url};
use serde_json::Value;
use tokio::runtime::Runtime;

use crate::Error;
use crate::failure::{Failure, Kind};

const POLL: Duration = Duration::from_millis(25);
const CONNECT: Duration = Duration::from_secs(20);
const PROBE: Duration = Duration::from_secs(5);
const MAX_BODY: usize = 16 << 20;

pub(crate) type Env<'a> = &'a dyn Fn(&str) -> Option<String>;

/// How long to wait for the next bytes, and the flag that ends the wait early.
#[derive(Clone, Copy)]
pub(crate) struct Patience<'a> {
    pub limit: Duration,
    pub stop: &'a AtomicBool,
}

impl Patience<'_> {
    fn check(self) -> Result<(), Failure> {
        if self.stop.load(Ordering::Relaxed) { Err(Failure::new(Kind::Interrupted, "interrupted")) } else { Ok(()) }
    }

    /// Waits out the whole limit.
    pub fn sleep(self) -> Result<(), Failure> {
        let start = Instant::now();
        while let Some(left) = self.limit.checked_sub(start.elapsed()) {
            self.check()?;
            std::thread::sleep(left.min(POLL));
        }
        Ok(())
    }

    fn wait<T>(self, runtime: &Runtime, work: impl Future<Output = reqwest::Result<T>>) -> Result<T, Failure> {
        let start = Instant::now();
        let mut work = pin!(work);
        loop {
            self.check()?;
            if let Ok(outcome) = runtime.block_on(async { tokio::time::timeout(POLL, &mut work).await }) {
                return outcome.map_err(broken);
            }
            if start.elapsed() >= self.limit {
                return Err(Failure::new(Kind::Stalled, format!("the server was silent for {:?}", self.limit)));
            }
        }
    }
}

pub(crate) struct Http {
    runtime: &'static Runtime,
    client: Client,
    headers: HeaderMap,
    base: Url,
}

impl Http {
    pub fn new(base: Url, env: Env<'_>) -> Result<Self, Error> {
        // A redirect would carry the key to a server that the user did not name.
        let mut builder = Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT)
            .user_agent(concat!("bailiwick/", env!("CARGO_PKG_VERSION")));
        if let Some(proxy) = proxy(&base, env)? {
            builder = builder.proxy(proxy);
        } else if base.scheme() == "http" {
            // Loading the system's certificates would take longer than the rest of start-up.
            builder = builder.tls_certs_only([]);
        }
        let client = builder.build().map_err(|error| {
            let next = "Install the system's CA certificates, or point SSL_CERT_FILE at a bundle.";
            Error::failed(format!("cannot set up HTTPS: {}", root_cause(&error)), next)
        })?;
        Ok(Self { runtime: runtime()?, client, headers: HeaderMap::new(), base })
    }

    /// Adds a header to every request. False if `value` cannot be one.
    pub fn set_header(&mut self, name: &'static str, value: &str) -> bool {
        let Ok(mut value) = HeaderValue::from_str(value) else { return false };
        value.set_sensitive(true);
        self.headers.insert(HeaderName::from_static(name), value);
        true
    }

    /// The base URL without the parts that may be secret.
    pub fn address(&self) -> String {
        format!("{}{}", self.base.origin().ascii_serialization(), self.base.path().trim_end_matches('/'))
    }

    /// Whether this looks like someone's own server, which may be asked about itself and may be slow.
    pub fn is_local(&self) -> bool {
        self.base.scheme() == "http" || is_loopback(&self.base)
    }

    /// POSTs `body`, or GETs without one. A `path` that opens with `/` stands beside `/v1`, and any other below it.
    pub fn send(&self, path: &str, body: Option<Vec<u8>>, patience: Patience<'_>) -> Result<Response, Failure> {
        let base = self.base.path().trim_end_matches('/');
        let mut url = self.base.clone();
        url.set_path(&match path.starts_with('/') {
            true => format!("{}{path}", base.strip_suffix("/v1").unwrap_or(base)),
            false => format!("{base}/{path}"),
        });
        let request = match body {
            Some(body) => self.client.post(url).header(CONTENT_TYPE, "application/json").body(body),
            None => self.client.get(url),
        };
        let inner = patience.wait(self.runtime, async { request.headers(self.headers.clone()).send().await })?;
        let mut response = Response { runtime: self.runtime, inner };
        if response.inner.status().is_success() {
            return Ok(response);
        }
        let body = response.whole(Patience { limit: PROBE.min(patience.limit), ..patience }).unwrap_or_default();
        patience.check()?;
        Err(Failure::from_response(response.inner.status().as_u16(), response.inner.headers(), &body))
    }

    /// Asks a server about itself.
    pub fn probe(&self, path: &str, body: Option<Value>) -> Result<Value, Failure> {
        let patience = Patience { limit: PROBE, stop: &AtomicBool::new(false) };
        let body = self.send(path, body.map(|json| json.to_string().into_bytes()), patience)?.whole(patience)?;
        serde_json::from_slice(&body).map_err(|_| Failure::new(Kind::Nonsense, "the answer is not JSON"))
    }
}

/// A body being read. Dropping it hangs up, which tells the server to stop generating.
pub(crate) struct Response {
    runtime: &'static Runtime,
    inner: reqwest::Response,
}

impl Response {
    pub fn content_type(&self) -> &str {
        self.inner.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    pub fn chunk(&mut self, patience: Patience<'_>) -> Result<Option<impl AsRef<[u8]> + use<>>, Failure> {
        patience.wait(self.runtime, self.inner.chunk())
    }

    pub fn whole(&mut self, patience: Patience<'_>) -> Result<Vec<u8>, Failure> {
        let mut body = Vec::new();
        while let Some(chunk) = self.chunk(patience)? {
            body.extend_from_slice(chunk.as_ref());
            if body.len() > MAX_BODY {
                return Err(Failure::too_large("the answer", MAX_BODY));
            }
        }
        Ok(body)
    }

    /// Reads the body's end in the background, so that the connection can serve the next request.
    pub fn release(mut self) {
        self.runtime.spawn(async move {
            let drain = async { while let Ok(Some(_)) = self.inner.chunk().await {} };
            let _ = tokio::time::timeout(Duration::from_secs(1), drain).await;
        });
    }
}

/// One thread moves the bytes of every connection; callers parse on their own threads.
fn runtime() -> Result<&'static Runtime, Error> {
    static RUNTIME: OnceLock<std::io::Result<Runtime>> = OnceLock::new();
    let build =
        || tokio::runtime::Builder::new_multi_thread().worker_threads(1).thread_name("http").enable_all().build();
    RUNTIME.get_or_init(build).as_ref().map_err(|error| {
        Error::failed(format!("cannot start networking: {error}"), "Raise the limit on open files or processes.")
    })
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
        Err(_) => host == "localhost" || host.ends_with(".localhost"),
    }
}

fn proxy(base: &Url, env: Env<'_>) -> Result<Option<Proxy>, Error> {
    let lookup = |name: &str| env(name).or_else(|| env(&name.to_uppercase()));
    let set = [format!("{}_proxy", base.scheme()), "all_proxy".into()]
        .into_iter()
        .find_map(|name| Some((lookup(&name)?, name.to_uppercase())));
    let Some((address, name)) = set.filter(|_| !is_loopback(base)) else { return Ok(None) };
    let proxy = Proxy::all(address).map_err(|_| {
        Error::failed(format!("{name} is not a proxy's URL"), "Set it to a URL such as http://HOST:PORT, or unset it.")
    })?;
    Ok(Some(proxy.no_proxy(lookup("no_proxy").and_then(|list| NoProxy::from_string(&list)))))
}

fn broken(error: reqwest::Error) -> Failure {
    let error = error.without_url();
    match error.is_connect() {
        true => Failure::new(Kind::Unreachable, format!("cannot connect: {}", root_cause(&error))),
        false => Failure::passing(format!("the connection broke: {}", root_cause(&error))),
    }
}

fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
