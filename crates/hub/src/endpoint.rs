//! A route, declared once: its handler's types give both the parsing and the OpenAPI entry.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::{FromRequestParts, Path, Query, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{self, MethodRouter};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::events::{Stream, WORKSPACE_ID};
use crate::hub::Hub;
use crate::problem::{Answer, Problem};
use crate::workspace::OpenWorkspace;

const MAX_BODY_BYTES: usize = 4 << 20;
const BODY_PATIENCE: Duration = Duration::from_secs(30);

pub struct Endpoint {
    pub method: Method,
    pub path: &'static str,
    pub summary: &'static str,
    /// The query of a GET, or the body of a POST.
    pub input: fn(&mut SchemaGenerator) -> Schema,
    pub output: fn(&mut SchemaGenerator) -> (&'static str, Schema),
    pub handler: MethodRouter<Arc<Hub>>,
}

/// What a handler is given besides its input.
pub struct Context {
    pub hub: Arc<Hub>,
    /// The workspace that the request names, or else the hub's own.
    pub workspace: Arc<OpenWorkspace>,
    /// The value of the path's one parameter.
    pub parameter: String,
    pub headers: HeaderMap,
}

/// What a handler may answer with.
pub trait Reply: IntoResponse + Send + 'static {
    fn describe(generator: &mut SchemaGenerator) -> (&'static str, Schema);
}

#[derive(Deserialize, JsonSchema)]
pub struct Nothing {}

/// A handler may block: each request has a thread.
type Handler<I, O> = fn(&Context, I) -> Answer<O>;

pub trait Input: DeserializeOwned + JsonSchema + 'static {}
impl<T: DeserializeOwned + JsonSchema + 'static> Input for T {}

impl Endpoint {
    pub fn get<I: Input, O: Reply>(path: &'static str, summary: &'static str, handle: Handler<I, O>) -> Self {
        let handler = routing::get(move |State(hub), request| serve(hub, request, handle));
        Self { method: Method::GET, path, summary, input: I::json_schema, output: O::describe, handler }
    }

    pub fn post<I: Input, O: Reply>(path: &'static str, summary: &'static str, handle: Handler<I, O>) -> Self {
        let handler = routing::post(move |State(hub), request| serve(hub, request, handle));
        Self { method: Method::POST, path, summary, input: I::json_schema, output: O::describe, handler }
    }
}

async fn serve<I: Input, O: Reply>(hub: Arc<Hub>, request: Request, handle: Handler<I, O>) -> Answer<Response> {
    let (mut parts, body) = request.into_parts();
    let parameter = Path::<String>::from_request_parts(&mut parts, &()).await.map(|path| path.0).unwrap_or_default();
    let Ok(body) = tokio::time::timeout(BODY_PATIENCE, axum::body::to_bytes(body, MAX_BODY_BYTES)).await else {
        return Err(Problem::new(StatusCode::REQUEST_TIMEOUT, "The body did not arrive in time. Send it again."));
    };
    let body = body.map_err(|_| {
        let message = format!("The body is over the limit of {} MiB, or was cut. Send less.", MAX_BODY_BYTES >> 20);
        Problem::new(StatusCode::PAYLOAD_TOO_LARGE, message)
    })?;
    let work = tokio::task::spawn_blocking(move || {
        let (named, input) = parse(&parts, &body)?;
        let workspace = hub.workspace(named.as_deref())?;
        handle(&Context { hub, workspace, parameter, headers: parts.headers }, input).map(IntoResponse::into_response)
    });
    work.await.map_err(|_| Problem::crashed())?
}

/// The workspace that the request names, and its input.
fn parse<I: Input>(parts: &Parts, body: &[u8]) -> Answer<(Option<String>, I)> {
    let query = Query::<HashMap<String, String>>::try_from_uri(&parts.uri);
    let in_query = query.ok().and_then(|mut query| query.0.remove(WORKSPACE_ID));
    if parts.method != Method::POST {
        let input = Query::try_from_uri(&parts.uri).map_err(|cause| unfit(cause.body_text()))?;
        return Ok((in_query, input.0));
    }
    let body = bailiwick_text::encoding::bytes_without_bom(body).trim_ascii();
    let value = if body.is_empty() { Ok(json!({})) } else { serde_json::from_slice::<Value>(body) };
    let value = value.map_err(|cause| unfit(format!("The body is not JSON: {cause}")))?;
    let in_body =
        match value.as_object().ok_or_else(|| unfit("The body is not a JSON object".into()))?.get(WORKSPACE_ID) {
            None | Some(Value::Null) => None,
            Some(Value::String(id)) => Some(id.clone()),
            Some(_) => return Err(unfit(format!("{WORKSPACE_ID} is not a string"))),
        };
    let input = serde_path_to_error::deserialize(value).map_err(|cause| unfit(format!("Wrong body: {cause}")))?;
    Ok((in_body.or(in_query), input))
}

fn unfit(cause: String) -> Problem {
    let cause = bailiwick_text::one_line(&cause, 300);
    Problem::bad_request(format!("{cause}. /api/openapi.json shows what this route takes."))
}

impl<T: Serialize + JsonSchema + Send + 'static> Reply for Json<T> {
    fn describe(generator: &mut SchemaGenerator) -> (&'static str, Schema) {
        ("application/json", generator.subschema_for::<T>())
    }
}

impl Reply for String {
    fn describe(generator: &mut SchemaGenerator) -> (&'static str, Schema) {
        ("text/plain", generator.subschema_for::<Self>())
    }
}

impl Reply for Stream {
    fn describe(generator: &mut SchemaGenerator) -> (&'static str, Schema) {
        ("text/event-stream", generator.subschema_for::<String>())
    }
}

impl IntoResponse for Stream {
    fn into_response(self) -> Response {
        let frames = futures_util::stream::unfold(self, |mut stream| async move {
            Some((Ok::<_, Infallible>(stream.next().await), stream))
        });
        ([(header::CONTENT_TYPE, "text/event-stream")], Body::from_stream(frames)).into_response()
    }
}
