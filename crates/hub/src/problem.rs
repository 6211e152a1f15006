//! A request that cannot be answered, as its status and a message with a next step.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use bailiwick_engine::{Code, Refusal};
use serde_json::json;

#[derive(Debug)]
pub struct Problem {
    pub status: StatusCode,
    pub message: String,
}

pub type Answer<T> = Result<T, Problem>;

impl Problem {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub fn conflict(message: impl Into<String>) -> Self {
        Self::new(StatusCode::CONFLICT, message)
    }

    pub fn crashed() -> Self {
        let message = "bailiwick crashed during this request. Please report this as a bug.";
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, message)
    }

    pub fn too_many(limit: usize, what: &str) -> Self {
        let message = format!("The hub is at its limit of {limit} {what}. End one, then try again.");
        Self::new(StatusCode::TOO_MANY_REQUESTS, message)
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        let is_absent = refusal.code == Code::IntentNotFound;
        Self::new(if is_absent { StatusCode::NOT_FOUND } else { StatusCode::UNPROCESSABLE_ENTITY }, refusal.to_string())
    }
}

impl From<bailiwick_agent::Error> for Problem {
    fn from(error: bailiwick_agent::Error) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, error.to_string())
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(json!({"ok": false, "error": self.message}))).into_response();
        if self.status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
