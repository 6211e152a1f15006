//! Listening, the limits on connections, and the checks that every request passes.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use bailiwick_engine::{Refusal, Workspace};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::AsyncWriteExt;
use tokio::sync::Semaphore;

use crate::hub::{Hub, Settings};
use crate::problem::Problem;
use crate::{page, routes};

const USUAL_PORT: u16 = 7420;
const MAX_CONNECTIONS: usize = 512;
const MAX_HEAD_BYTES: usize = 64 << 10;
/// For a request's head, and so for an idle connection too.
const HEAD_PATIENCE: Duration = Duration::from_secs(30);
const STOP_POLL: Duration = Duration::from_millis(200);

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
                      require-trusted-types-for 'script'; trusted-types 'none'";
const HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", POLICY),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cache-control", "no-store"),
];

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Cannot listen on {0}: {1}. Choose another --port, or 0 for any free one.")]
    Listen(SocketAddr, io::Error),
    #[error("The system gave no random bytes for a token: {0}.")]
    Random(getrandom::Error),
    #[error(transparent)]
    Engine(#[from] Refusal),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// A hub that listens, but does not answer until it runs.
pub struct Server {
    hub: Arc<Hub>,
    listener: TcpListener,
    address: SocketAddr,
}

impl Server {
    pub fn bind(workspace: Arc<Workspace>, settings: Settings) -> Result<Self, Error> {
        let wanted = SocketAddr::new(settings.host, settings.port.unwrap_or(USUAL_PORT));
        let listener = match TcpListener::bind(wanted) {
            Err(_) if settings.port.is_none() => TcpListener::bind((settings.host, 0)),
            bound => bound,
        };
        let listener = listener.map_err(|cause| Error::Listen(wanted, cause))?;
        let address = listener.local_addr()?;
        Ok(Self { hub: Hub::start(workspace, address, settings)?, listener, address })
    }

    pub fn url(&self) -> String {
        let ip = if self.address.ip().is_unspecified() { Ipv4Addr::LOCALHOST.into() } else { self.address.ip() };
        format!("http://{}", SocketAddr::new(ip, self.address.port()))
    }

    /// The hub keeps only its hash.
    pub fn new_token(&self) -> Result<String, Error> {
        self.hub.access.new_token().map_err(Error::Random)
    }

    /// A link that signs one browser in, within two minutes.
    pub fn one_time_link(&self) -> Result<String, Error> {
        Ok(format!("{}/#ticket={}", self.url(), self.hub.access.new_ticket().map_err(Error::Random)?))
    }

    /// Answers until it is stopped, then ends the work that it started.
    pub fn run(self) -> Result<(), Error> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let served = runtime.block_on(accept(&self.hub, self.listener));
        self.hub.wind_down();
        runtime.shutdown_background();
        Ok(served?)
    }
}

async fn accept(hub: &Arc<Hub>, listener: TcpListener) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let (listener, router) = (tokio::net::TcpListener::from_std(listener)?, router(hub));
    let room = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while !hub.settings.stop.load(Ordering::Relaxed) {
        let mut stream = match tokio::time::timeout(STOP_POLL, listener.accept()).await {
            Ok(Ok((stream, _))) => stream,
            Ok(Err(_)) => {
                // Out of file descriptors, most likely; connections that end will free some.
                tokio::time::sleep(STOP_POLL).await;
                continue;
            }
            Err(_) => continue,
        };
        let (seat, service) = (Arc::clone(&room).try_acquire_owned(), TowerToHyperService::new(router.clone()));
        tokio::spawn(async move {
            if seat.is_err() {
                let _ = stream.write_all(turned_away().as_bytes()).await;
                return;
            }
            let _ = stream.set_nodelay(true);
            let mut http = hyper::server::conn::http1::Builder::new();
            http.timer(TokioTimer::new()).header_read_timeout(HEAD_PATIENCE).max_buf_size(MAX_HEAD_BYTES);
            let _ = http.serve_connection(TokioIo::new(stream), service).await;
            drop(seat);
        });
    }
    Ok(())
}

fn turned_away() -> String {
    let body = serde_json::json!({"ok": false, "error": Problem::too_many(MAX_CONNECTIONS, "connections").message});
    format!("HTTP/1.1 503 Service Unavailable\r\ncontent-type: application/json\r\nconnection: close\r\n\r\n{body}")
}

fn router(hub: &Arc<Hub>) -> Router {
    let routed = routes::all().into_iter().fold(Router::new(), |router, route| router.route(route.path, route.handler));
    let wrong_method = async || {
        Problem::new(StatusCode::METHOD_NOT_ALLOWED, "That route takes another method. /api/openapi.json lists them.")
    };
    let absent = async || Problem::not_found("There is no such route. /api/openapi.json lists them.");
    let admitting = middleware::from_fn_with_state(Arc::clone(hub), admit);
    routed.method_not_allowed_fallback(wrong_method).fallback(absent).layer(admitting).with_state(Arc::clone(hub))
}

/// The page's own files need no token: a browser cannot send one for them, and they hold no data.
async fn admit(State(hub): State<Arc<Hub>>, request: Request, next: Next) -> Response {
    let (access, headers) = (&hub.access, request.headers());
    let file = page::file(request.method(), request.uri().path());
    let admitted = access.check_source(headers).and_then(|()| match request.uri().path() {
        _ if file.is_some() => Ok(()),
        routes::SIGN_IN => access.spend_ticket(headers),
        _ => access.check_token(headers),
    });
    let mut response = match (admitted, file) {
        (Err(problem), _) => problem.into_response(),
        (Ok(()), Some((kind, content))) => ([(header::CONTENT_TYPE, kind)], content).into_response(),
        (Ok(()), None) => next.run(request).await,
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
