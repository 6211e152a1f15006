//! One running server, spoken to through rmcp. Every wait has a limit, and ends on an interrupt.
//!
//! The limit of 16 MiB on a message is rmcp's own default.

use std::error::Error;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use bailiwick_guard::{Dialogue, Spec};
use bailiwick_text as text;
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::ServiceError;
use rmcp::model::{
    CallToolRequestParams, CallToolResult, ClientCapabilities, ClientConfig, Implementation, JsonObject,
    ProtocolVersion, Tool,
};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RoleClient, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError};
use tokio::net::unix::pipe;

use super::authorized::Authorized;
use super::launch::{Launch, Way};
use super::servers::Server;
use crate::base::outcome::{Code, Refusal};
use crate::call::Call;
use crate::features::net::{self, Halt};
use crate::run::policy::{Served, Summary};
use crate::session::Session;
use crate::workspace::keys;

const FAREWELL: Duration = Duration::from_secs(1);
const MAX_TOOL_PAGES: usize = 100;

type Client = RunningService<RoleClient, ClientConfig>;

pub(crate) struct Connection {
    client: Client,
    link: Link,
    fingerprint: String,
    tools: Vec<Tool>,
}

/// What it takes to wait for a server, and to say why it failed.
struct Link {
    name: String,
    timeout: Duration,
    local: Option<Served>,
    /// Whether its entry gives an `Authorization` header, which takes the place of a sign-in.
    has_own_token: bool,
}

impl Connection {
    /// Starts or reaches `server`. `summaries` gets what the guard saw of a start that failed.
    pub(super) fn open(
        call: &Call,
        server: &Server,
        line: &str,
        summaries: &mut Vec<Summary>,
    ) -> Result<Self, Refusal> {
        let launch = server.launch(call.workspace)?;
        let _inside = net::runtime()?.enter();
        let mut start = |lifecycle| {
            let name = text::one_line(&server.name, 80);
            let mut link = Link { name, timeout: launch.timeout, local: None, has_own_token: false };
            let client = link.connect(call, &launch, line, lifecycle);
            if client.is_err() {
                summaries.extend(link.local.take().and_then(Served::end));
            }
            client.map(|client| Self { client, link, fingerprint: server.fingerprint(), tools: Vec::new() })
        };
        let newest_first = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::LATEST],
            legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
        };
        match start(newest_first) {
            // Some older servers die of a first message that is not `initialize`.
            Err(Unconnected { may_be_old: true, .. }) => start(ClientLifecycleMode::Initialize),
            started => started,
        }
        .map_err(|unconnected| unconnected.refusal)
    }

    /// Whether it still runs, and is what the settings now name.
    pub(super) fn serves(&self, server: &Server) -> bool {
        self.fingerprint == server.fingerprint()
            && !self.client.is_transport_closed()
            && self.link.local.as_ref().is_none_or(Served::is_running)
    }

    pub(super) fn begin(&mut self, call: &Call, line: &str) -> Option<Summary> {
        self.link.local.as_mut()?.begin(call.intent.clone(), line)
    }

    pub(super) fn finish(&mut self) -> Option<Summary> {
        self.link.local.as_mut()?.finish()
    }

    /// What the server says about its own use.
    pub fn instructions(&self) -> Option<String> {
        self.client.peer_info()?.instructions.clone()
    }

    /// Asks for the tools as they are now.
    pub fn tools(&mut self, session: &Session) -> Result<&[Tool], Refusal> {
        if self.client.peer_info().is_none_or(|info| info.capabilities.tools.is_some()) {
            self.tools = self.link.ask(session, self.client.list_all_tools_with_max_pages(MAX_TOOL_PAGES))?.items;
        }
        Ok(&self.tools)
    }

    pub fn tool(&mut self, session: &Session, name: &str) -> Result<Option<Tool>, Refusal> {
        if self.tools.iter().all(|tool| tool.name != name) {
            self.tools(session)?;
        }
        Ok(self.tools.iter().find(|tool| tool.name == name).cloned())
    }

    pub fn call(&self, session: &Session, tool: &str, arguments: JsonObject) -> Result<CallToolResult, Refusal> {
        let request = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        self.link.ask(session, self.client.call_tool(request))
    }
}

impl Drop for Connection {
    /// Closes the server's input or its HTTP session. The guard then ends whatever is left.
    fn drop(&mut self) {
        let _ = net::runtime().map(|runtime| runtime.block_on(self.client.close_with_timeout(FAREWELL)));
    }
}

struct Unconnected {
    refusal: Refusal,
    may_be_old: bool,
}

impl From<Refusal> for Unconnected {
    fn from(refusal: Refusal) -> Self {
        Self { refusal, may_be_old: false }
    }
}

impl Link {
    fn connect(
        &mut self,
        call: &Call,
        launch: &Launch,
        line: &str,
        lifecycle: ClientLifecycleMode,
    ) -> Result<Client, Unconnected> {
        let me = Implementation::new("bailiwick", env!("CARGO_PKG_VERSION"));
        let mut me = ClientConfig::new(ClientCapabilities::default(), me);
        me.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        let started = match &launch.way {
            Way::Local { program, args, env, folder } => {
                let (pipes, theirs) = pipes().map_err(|cause| self.failure(&cause))?;
                let mut spec = Spec { dialogue: Some(Arc::new(theirs)), ..Spec::new(program, args, folder) };
                spec.env.extend(env.iter().map(|(name, value)| (name.into(), Some(value.into()))));
                self.local = Some(Served::start(call, line, spec).map_err(|cause| self.failure(&cause))?);
                self.wait(call.session, me.serve_with_lifecycle(pipes, lifecycle))?
            }
            Way::Remote { url, headers } => {
                let config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
                let config = config.custom_headers(headers.iter().map(|it| self.header(it)).collect::<Result<_, _>>()?);
                self.has_own_token = headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("authorization"));
                let sign_ins = (!self.has_own_token).then(|| keys::sign_ins(&call.workspace.dirs));
                let client = Authorized { client: net::client(url)?, sign_ins, address: url.to_string() };
                let transport = StreamableHttpClientTransport::with_client(client, config);
                self.wait(call.session, me.serve_with_lifecycle(transport, lifecycle))?
            }
        };
        started.map_err(|cause| self.unconnected(&cause))
    }

    fn header(&self, (name, value): &(String, String)) -> Result<(HeaderName, HeaderValue), Refusal> {
        let parsed = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
        parsed.ok_or_else(|| self.refusal(&format!("cannot be sent the header {}.", text::one_line(name, 80))))
    }

    fn unconnected(&self, cause: &ClientInitializeError) -> Unconnected {
        Unconnected { refusal: self.failure(cause), may_be_old: lacking_sign_in(cause).is_none() }
    }

    fn ask<T>(&self, session: &Session, work: impl Future<Output = Result<T, ServiceError>>) -> Result<T, Refusal> {
        self.wait(session, work)?.map_err(|cause| self.failure(&cause))
    }

    fn wait<T>(&self, session: &Session, work: impl Future<Output = T>) -> Result<T, Refusal> {
        let is_held = || self.local.as_ref().is_some_and(Served::is_held);
        net::wait(session, self.timeout, &is_held, work)?.map_err(|halt| match halt {
            Halt::Interrupted => {
                let what = format!("Interrupted. The MCP server {} may have done part of the work.", self.name);
                Refusal::plain(Code::ToolError, what).without_lesson()
            }
            Halt::TimedOut => {
                let seconds = self.timeout.as_secs_f64();
                self.refusal(&format!("gave no answer in {seconds} s, which is its `timeout_s`."))
            }
        })
    }

    fn failure(&self, cause: &(dyn Error + 'static)) -> Refusal {
        if let Some(why) = lacking_sign_in(cause) {
            let login = format!("run `bailiwick login --mcp {}`", shlex::try_quote(&self.name).unwrap_or_default());
            let way = if self.has_own_token { "correct the token in its `headers`" } else { &login };
            return self.refusal(&format!("wants a login: {}. The person can {way}.", text::inert(&why, 600)));
        }
        let ending = self.local.as_ref().and_then(Served::ending);
        self.refusal(&ending.unwrap_or_else(|| format!("failed: {}.", text::inert(&explain(cause), 600))))
    }

    fn refusal(&self, what: &str) -> Refusal {
        let refusal =
            Refusal::error(format!("The MCP server {} {what}", self.name), "Do without it, or tell the person.");
        match self.local.as_ref().map(Served::last_words).filter(|words| !words.trim().is_empty()) {
            Some(words) => refusal.showing(&format!("Its log ends:\n{}", text::fenced(&words))),
            None => refusal,
        }
        .without_lesson()
    }
}

type HttpError = StreamableHttpError<reqwest::Error>;

/// `error` and what lies behind it, also through those of rmcp's errors that do not name their source.
fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| {
        match (error.downcast_ref(), error.downcast_ref(), error.downcast_ref()) {
            (Some(ClientInitializeError::TransportError { error, .. }), ..)
            | (_, Some(ServiceError::TransportSend(error)), _) => Some(&*error.error as _),
            (Some(ClientInitializeError::LegacyFallbackFailed { fallback, .. }), ..) => Some(&**fallback as _),
            (.., Some(HttpError::Client(cause))) => Some(cause as _),
            (.., Some(HttpError::Io(cause))) => cause.get_ref().map(|inner| inner as _),
            _ => error.source(),
        }
    })
}

/// The deepest cause. The outer ones quote the address, which may hold a token.
fn explain(error: &(dyn Error + 'static)) -> String {
    let deepest = causes(error).last().unwrap_or(error);
    deepest.downcast_ref().map_or_else(|| deepest.to_string(), |it: &bailiwick_signin::Error| it.cause.clone())
}

/// Why the person must sign in, if that is what `error` means.
fn lacking_sign_in(error: &(dyn Error + 'static)) -> Option<String> {
    causes(error).find_map(|error| match (error.downcast_ref(), error.downcast_ref::<bailiwick_signin::Error>()) {
        (Some(HttpError::AuthRequired(_)), _) => Some("it answered 401".to_owned()),
        (Some(HttpError::InsufficientScope(lack)), _) => {
            Some(format!("its `oauth.scopes` must include {}", lack.required_scope.as_deref().unwrap_or("more")))
        }
        (_, Some(error)) if error.kind != bailiwick_signin::Kind::Passing => Some(error.cause.clone()),
        _ => None,
    })
}

/// This side of a local server's standard streams, and the server's.
fn pipes() -> io::Result<((pipe::Receiver, pipe::Sender), Dialogue)> {
    let (theirs, to_server, from_server) = Dialogue::new()?;
    let ours = (pipe::Receiver::from_owned_fd(from_server.into())?, pipe::Sender::from_owned_fd(to_server.into())?);
    Ok((ours, theirs))
}
