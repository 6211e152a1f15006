//! Reads what went wrong in one attempt, and decides whether another could succeed.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;
use serde_json::Value;

const MAX_QUOTED: usize = 2000;
/// The field with which an Ollama says that it is itself signed out of its cloud.
pub(crate) const OLLAMA_SIGN_IN: &str = "signin_url";

const OVERFLOW: &[&str] = &[
    "context_length_exceeded",
    "exceed_context_size_error",
    "prompt is too long",
    "prompt too long",
    "context length",
    "context window",
    "context size",
    "context limit",
    "input token count",
    "maximum prompt length",
    "input is too long",
    "exceeded model token limit",
    "range of input length",
];
/// Faults of a history that some servers report as their own failure, or as a missing page.
const MISFILED: &[&str] = &["image", "jinja", "chat template", "item with id", "different conversation"];
const KEY: &[&str] = &[
    "authentication",
    "permission",
    "api key not valid",
    "valid api key",
    "api key expired",
    "anthropic-workspace-id",
];
const RULES: &[&str] = &["policy", "invalid_prompt", "content_filter", "data_inspection", "data_residency"];
const SPENT: &[&str] = &[
    "insufficient_quota",
    "usage_limit_exceeded",
    "spend_limit_reached",
    "spend_limit_exceeded",
    "credit_balance_exhausted",
    "billing_error",
    "credit balance is too low",
    "api usage limits",
];
const THROTTLING: &[&str] = &["rate_limit", "overloaded"];
/// Codes that mean a refusal when they arrive inside a stream, which has no status of its own.
const FINAL: &[&str] = &["invalid_", "not_found", "image_"];

#[derive(Debug)]
pub(crate) struct Failure {
    pub kind: Kind,
    /// May quote the server, and so a key that it echoed.
    pub cause: String,
    /// The server is over its rate limit or its capacity, so any other request would fare the same.
    pub is_throttling: bool,
    /// The parameter at fault, the codes and the message, in lower case.
    pub words: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Interrupted,
    Overflow(Option<u64>),
    /// In bytes, which says nothing about the window.
    TooLarge,
    /// Worth another attempt, after the stated wait if there is one.
    Passing(Option<Duration>),
    Unreachable,
    Stalled,
    Key,
    Spent,
    NotFound,
    /// A simpler form of the request may be taken.
    Rejected,
    /// By the provider's rules, which no other form of the request should get round.
    Declined,
    /// The answer is not from a model server, or is beyond the size limits.
    Nonsense,
}

impl Failure {
    pub fn new(kind: Kind, cause: impl Into<String>) -> Self {
        Self { kind, cause: cause.into(), is_throttling: false, words: String::new() }
    }

    pub fn passing(cause: impl Into<String>) -> Self {
        Self::new(Kind::Passing(None), cause)
    }

    pub fn too_large(what: &str, limit: usize) -> Self {
        Self::new(Kind::Nonsense, format!("{what} is over the limit of {} MiB", limit >> 20))
    }

    pub fn from_response(status: u16, headers: &HeaderMap, body: &[u8]) -> Self {
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
        let json = serde_json::from_slice(body).unwrap_or_else(|_| Value::from(String::from_utf8_lossy(body)));
        let report = Report::read(&json);
        let mut kind = report.kind(Some(status));
        match (header("x-should-retry"), kind) {
            (Some("false"), Kind::Passing(_)) => kind = Kind::Declined,
            (Some("true"), Kind::Rejected | Kind::NotFound | Kind::Key) => kind = Kind::Passing(None),
            _ => {}
        }
        if let Kind::Passing(wait) = &mut kind {
            let milliseconds = header("retry-after-ms").and_then(|text| seconds(text, 1e-3));
            *wait = milliseconds.or_else(|| header("retry-after").and_then(retry_after)).or(*wait);
        }
        let detail = header("location").map_or(report.message, |target| format!("moved to {target}"));
        let is_throttling = matches!((status, kind), (429 | 529, Kind::Passing(_)) | (_, Kind::Passing(Some(_))));
        Self { is_throttling, words: report.words, ..Self::new(kind, format!("HTTP {status}: {detail}")) }
    }

    /// An error inside a stream that began with HTTP 200.
    pub fn from_event(event: &Value) -> Self {
        let report = Report::read(event);
        let status = ["code", "http_status"].iter().find_map(|key| report.error[key].as_u64());
        let status = status.filter(|code| (400..600).contains(code));
        let is_throttling = status == Some(429) || THROTTLING.iter().any(|code| report.words.contains(code));
        let kind = report.kind(status.map(|code| code as u16));
        Self { is_throttling, words: report.words, ..Self::new(kind, report.message) }
    }
}

/// An error body in any provider's shape.
struct Report<'a> {
    error: &'a Value,
    message: String,
    words: String,
}

impl<'a> Report<'a> {
    fn read(body: &'a Value) -> Self {
        let body = body.get(0).unwrap_or(body);
        let error = body.get("error").filter(|error| !error.is_null()).unwrap_or(body);
        let text = [error, &error["message"], &error["detail"]].into_iter().find_map(Value::as_str);
        let mut message: String = text.map_or_else(|| error.to_string(), str::to_owned);
        // OpenRouter's own message is only "Provider returned error".
        if let Some(upstream) = error["metadata"]["raw"].as_str() {
            message = format!("{message}: {upstream}");
        }
        message.truncate(message.floor_char_boundary(MAX_QUOTED));
        let codes = [&error["param"], &error["type"], &error["code"], &error["details"]["error_code"]];
        // At OpenRouter this means a malformed message, and at OpenAI a forbidden one.
        let typed = error_type(error).filter(|code| *code != "invalid_prompt");
        let sign_in = body.get(OLLAMA_SIGN_IN).map(|_| OLLAMA_SIGN_IN);
        let codes = codes.into_iter().filter_map(Value::as_str).chain(typed).chain(sign_in);
        let words = codes.chain([&*message]).collect::<Vec<_>>().join(" ");
        Self { error, message, words: words.to_lowercase() }
    }

    /// What OpenRouter states in fields of its own, where the status would mislead.
    fn stated_kind(&self) -> Option<Kind> {
        let (metadata, availability) = (&self.error["metadata"], &self.error["availability"]);
        match (availability["code"].as_str(), error_type(self.error)) {
            // It holds credit back for the requests that are still running.
            _ if metadata["limit_source"] == "openrouter_in_flight_budget" => Some(Kind::Passing(self.wait())),
            _ if availability["retryable"] == true => Some(Kind::Passing(self.wait())),
            // Moderation and guardrails answer 403, like a wrong key.
            _ if metadata["reasons"].is_array() || metadata["patterns"].is_array() => Some(Kind::Declined),
            (Some("region_restricted"), _) | (_, Some("refusal")) => Some(Kind::Declined),
            (Some("model_not_found" | "wrong_endpoint"), _) => Some(Kind::NotFound),
            (_, Some("token_limit_exceeded")) => Some(Kind::Spent),
            _ => None,
        }
    }

    fn kind(&self, status: Option<u16>) -> Kind {
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| self.words.contains(phrase));
        if let Some(kind) = self.stated_kind() {
            return kind;
        }
        match status {
            _ if says(SPENT) => Kind::Spent,
            // Groq could not parse one call of the model's.
            _ if says(&["tool_use_failed"]) => Kind::Passing(None),
            Some(429) => Kind::Passing(self.wait()),
            _ if says(OVERFLOW) => Kind::Overflow(self.window()),
            Some(401 | 403) => Kind::Key,
            None | Some(400) if says(KEY) => Kind::Key,
            None | Some(400) if says(RULES) => Kind::Declined,
            Some(413) => Kind::TooLarge,
            _ if says(&["request_too_large"]) => Kind::TooLarge,
            None | Some(404 | 500) if says(MISFILED) => Kind::Rejected,
            Some(402) => Kind::Spent,
            Some(300..=399 | 404 | 405) => Kind::NotFound,
            Some(408 | 409 | 500..) => Kind::Passing(self.wait()),
            None if !says(FINAL) => Kind::Passing(self.wait()),
            _ => Kind::Rejected,
        }
    }

    fn window(&self) -> Option<u64> {
        let before = [
            "tokens > ",
            "context length is ",
            "context length of ",
            "context length (",
            "context size (",
            "tokens allowed (",
            "maximum prompt length is ",
            "model token limit: ",
            "input length should be [1, ",
        ];
        let stated = || before.iter().find_map(|text| self.number_after(text)?.0.parse().ok());
        self.error["n_ctx"].as_u64().or_else(stated).filter(|&tokens| tokens > 0)
    }

    fn wait(&self) -> Option<Duration> {
        if let Some(delay) = self.error["availability"]["retry_after"].as_f64() {
            return Duration::try_from_secs_f64(delay).ok();
        }
        let details = self.error["details"].as_array().into_iter().flatten();
        if let Some(delay) = details.filter_map(|detail| detail["retryDelay"].as_str()).next() {
            return seconds(delay.trim_end_matches('s'), 1.0);
        }
        let (number, unit) = self.number_after("try again in ").or_else(|| self.number_after("retry in "))?;
        let units = [("ms", 1e-3), ("s", 1.0), ("m", 60.0), ("h", 3600.0)];
        seconds(number, units.iter().find(|(name, _)| unit.trim_start().starts_with(name))?.1)
    }

    fn number_after(&self, text: &str) -> Option<(&str, &str)> {
        let rest = self.words.split_once(text)?.1;
        let (number, unit) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(rest.len()));
        Some((number.trim_end_matches('.'), unit))
    }
}

/// OpenRouter's name for an error, which is the same whichever provider is behind it.
pub(crate) fn error_type(error: &Value) -> Option<&str> {
    error["metadata"]["error_type"].as_str().or(error["error_type"].as_str())
}

fn seconds(number: &str, scale: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(number.trim().parse::<f64>().ok()? * scale).ok()
}

fn retry_after(text: &str) -> Option<Duration> {
    let until = || Some(httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).unwrap_or_default());
    seconds(text, 1.0).or_else(until)
}
