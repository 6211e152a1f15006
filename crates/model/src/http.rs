//! Blocking HTTP to one server, in which every wait has a limit and can be interrupted.

use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use bailiwick_net::{self as net, Env, root_cause};
use bailiwick_signin::{self as signin, Credential, Secret};
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Url};
use serde_json::Value;
use tokio::runtime::Runtime;

use crate::Error;
use crate::access::{Access, Proof};
use crate::event_stream::{self, EventStream};
use crate::failure::{Failure, Kind};
use crate::route::{Outgoing, Route};

const POLL: Duration = Duration::from_millis(25);
const PROBE: Duration = Duration::from_secs(5);
const MAX_BODY: usize = 16 << 20;
/// Headers that only the client can get right.
const FRAMING: &[&str] = &["content-length", "transfer-encoding"];
/// An extra header with one of these in its name is taken to hold a secret.
const SECRET_WORDS: &[&str] = &["auth", "cookie", "key", "secret", "token"];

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
    base: Url,
    route: Route,
    /// Sent with every request.
    headers: HeaderMap,
    credential: Option<Credential>,
    /// The secrets that have been sent, which a server may quote back.
    secrets: Mutex<Vec<String>>,
    /// What to do if the server refuses the credentials.
    pub advice: String,
}

impl Http {
    pub fn new(access: Access, env: Env<'_>) -> Result<Self, Error> {
        let Access { provider, base, route, proof, headers: extra } = access;
        let (mut headers, mut secrets) = (HeaderMap::new(), Vec::new());
        let (mut credential, advice) = match proof {
            Proof::Missing(variable) => (None, format!("Set {variable} to this server's API key.")),
            Proof::Key { variable, header, value } => {
                let written = if header == "authorization" { format!("Bearer {value}") } else { value.clone() };
                insert(&mut headers, header, &written).ok_or_else(|| {
                    let cause = format!("{variable} holds a line break or another control character");
                    Error::failed(cause, "Set it to the key alone.")
                })?;
                secrets.push(value);
                let stored = format!("If that is not set, store another with `bailiwick login {}`.", provider.id);
                (None, format!("Check the key in {variable} and what it may use. {stored}"))
            }
            Proof::Renewed(credential) => {
                let advice = credential.advice.clone();
                (Some(credential), advice)
            }
        };
        for (name, value) in extra {
            insert(&mut headers, &name, &value).filter(|()| !FRAMING.contains(&name.as_str())).ok_or_else(|| {
                let cause = format!("the header {:?} cannot be sent", bailiwick_text::one_line(&name, 40));
                Error::failed(cause, "Correct it in ANTHROPIC_CUSTOM_HEADERS or OPENAI_CUSTOM_HEADERS, or under [headers] in config.toml.")
            })?;
            credential = credential.filter(|_| name != "authorization");
            if SECRET_WORDS.iter().any(|word| name.contains(word)) {
                secrets.extend(value.split(' ').next_back().map(str::to_owned));
            }
        }
        let (runtime, client) = (net::runtime()?, net::client(&base, env)?);
        Ok(Self { runtime, client, base, route, headers, credential, secrets: Mutex::new(secrets), advice })
    }

    /// The base URL without the parts that may be secret.
    pub fn address(&self) -> String {
        net::address(&self.base)
    }

    /// Whether this looks like someone's own server, which may be asked about itself and may be slow.
    pub fn is_local(&self) -> bool {
        self.base.scheme() == "http" || net::is_loopback(&self.base)
    }

    /// A server's words made safe to show: one line, no control characters, no key.
    pub fn quote(&self, text: &str) -> String {
        // Local servers are given placeholders such as "x", which would match all over the text.
        let hide = |text: String, secret: &String| if secret.len() < 8 { text } else { text.replace(secret, "[key]") };
        let text = self.secrets.lock().unwrap_or_else(PoisonError::into_inner).iter().fold(text.to_owned(), hide);
        let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
        let mut line = words.collect::<Vec<_>>().join(" ");
        line.truncate(line.floor_char_boundary(600));
        line
    }

    /// POSTs `body`, or GETs without one. A `path` that opens with `/` stands beside `/v1`, and any other below it.
    pub fn send(
        &self,
        path: &str,
        body: Option<Vec<u8>>,
        beta: Option<&str>,
        patience: Patience<'_>,
    ) -> Result<Response, Failure> {
        let mut outgoing = Outgoing { path: path.to_owned(), headers: self.headers.clone(), body };
        if let Some(beta) = beta {
            let own = self.headers.get("anthropic-beta").and_then(|betas| betas.to_str().ok());
            insert(
                &mut outgoing.headers,
                "anthropic-beta",
                &own.map_or(beta.to_owned(), |own| format!("{own},{beta}")),
            );
        }
        self.route.adapt(&mut outgoing);
        let Some(credential) = &self.credential else { return self.exchange(outgoing, None, patience) };
        let secret = credential.secret(None, patience.stop)?;
        let outcome = self.exchange(outgoing.clone(), Some(&secret), patience);
        // A token may have ended early, or this machine's clock may be wrong.
        if outcome.as_ref().is_err_and(|failure| failure.kind == Kind::Key) {
            let renewed = credential.secret(Some(&secret), patience.stop)?;
            if renewed != secret {
                return self.exchange(outgoing, Some(&renewed), patience);
            }
        }
        outcome
    }

    fn exchange(
        &self,
        outgoing: Outgoing,
        secret: Option<&Secret>,
        patience: Patience<'_>,
    ) -> Result<Response, Failure> {
        let Outgoing { path, mut headers, body } = outgoing;
        let base = self.base.path().trim_end_matches('/');
        let mut url = self.base.clone();
        url.set_path(&match path.starts_with('/') {
            true => format!("{}{path}", base.strip_suffix("/v1").unwrap_or(base)),
            false => format!("{base}/{path}"),
        });
        if let Some(secret) = secret {
            self.note(secret);
            for (name, value) in self.route.proof(secret, &url, body.as_deref()) {
                insert(&mut headers, name, &value)
                    .ok_or_else(|| Failure::new(Kind::Key, "the credentials hold a control character"))?;
            }
        }
        let request = match body {
            Some(body) => self.client.post(url).header(CONTENT_TYPE, "application/json").body(body),
            None => self.client.get(url),
        };
        let inner = patience.wait(self.runtime, async { request.headers(headers).send().await })?;
        let mut response = Response { runtime: self.runtime, inner, events: None };
        if response.inner.status().is_success() {
            response.events = response.content_type().starts_with(event_stream::TYPE).then(EventStream::default);
            return Ok(response);
        }
        let body = response.whole(Patience { limit: PROBE.min(patience.limit), ..patience }).unwrap_or_default();
        patience.check()?;
        Err(Failure::from_response(response.inner.status().as_u16(), response.inner.headers(), &body))
    }

    fn note(&self, secret: &Secret) {
        let mut secrets = self.secrets.lock().unwrap_or_else(PoisonError::into_inner);
        for value in secret.values() {
            if secrets.iter().all(|known| known != value) {
                secrets.push(value.to_owned());
            }
        }
    }

    /// Asks a server about itself.
    pub fn probe(&self, path: &str, body: Option<Value>) -> Result<Value, Failure> {
        let patience = Patience { limit: PROBE, stop: &AtomicBool::new(false) };
        let body = self.send(path, body.map(|json| json.to_string().into_bytes()), None, patience)?.whole(patience)?;
        serde_json::from_slice(&body).map_err(|_| Failure::new(Kind::Nonsense, "the answer is not JSON"))
    }
}

/// A body being read. Dropping it hangs up, which tells the server to stop generating.
pub(crate) struct Response {
    runtime: &'static Runtime,
    inner: reqwest::Response,
    /// For a body in AWS's binary framing, which is handed on as server-sent events.
    events: Option<EventStream>,
}

impl Response {
    pub fn content_type(&self) -> &str {
        self.inner.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    pub fn chunk(&mut self, patience: Patience<'_>) -> Result<Option<impl AsRef<[u8]> + use<>>, Failure> {
        let chunk = patience.wait(self.runtime, self.inner.chunk())?;
        match (&mut self.events, chunk) {
            (Some(events), Some(bytes)) => Ok(Some(events.push(&bytes)?.into())),
            (_, chunk) => Ok(chunk),
        }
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

/// Nothing if that cannot be a header.
fn insert(headers: &mut HeaderMap, name: &str, value: &str) -> Option<()> {
    let mut value = HeaderValue::from_str(value).ok()?;
    value.set_sensitive(true);
    headers.insert(HeaderName::try_from(name).ok()?, value);
    Some(())
}

impl From<signin::Error> for Failure {
    fn from(error: signin::Error) -> Self {
        match error.kind {
            signin::Kind::Interrupted => Self::new(Kind::Interrupted, error.cause),
            signin::Kind::Passing => Self::passing(error.cause),
            signin::Kind::Revoked | signin::Kind::Lasting => Self::new(Kind::Key, error.cause),
        }
    }
}

fn broken(error: reqwest::Error) -> Failure {
    let error = error.without_url();
    match error.is_connect() {
        true => Failure::new(Kind::Unreachable, format!("cannot connect: {}", root_cause(&error))),
        false => Failure::passing(format!("the connection broke: {}", root_cause(&error))),
    }
}
