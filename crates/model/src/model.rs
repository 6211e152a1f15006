//! One call to a model: send, read the stream, and try again when that can help.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::atomic::AtomicBool;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use bailiwick_known::providers::{BEDROCK, CHATGPT, COMPAT, Format, OPENROUTER};
use bailiwick_signin::chatgpt;
use serde_json::Value;

use crate::choice::{self, Target};
use crate::draft::Draft;
use crate::failure::{self, Failure, Kind};
use crate::frames::Frames;
use crate::http::{Http, Patience, Response};
use crate::ladder::{Form, Ladder};
use crate::message::random;
use crate::probe::{self, Server};
use crate::wire::{self, Decoder, Wire};
use crate::{Choice, Error, Event, Finish, Message, Prices, Reply, Request, Usage, repair};

const DEFAULT_RETRIES: u32 = 5;
/// For a server that is down or silent, which waiting seldom mends.
const FEW_RETRIES: u32 = 2;
/// How long to wait for the usage and the last marker, once a reply has said why it ended.
const LINGER: Duration = Duration::from_secs(5);
const LONGEST_WAIT: Duration = Duration::from_secs(300);

pub(crate) struct Limits {
    first_byte: Duration,
    idle: Duration,
    retries: u32,
}

impl Limits {
    pub fn new(choice: &Choice, server: Server, local: bool, small: bool) -> Self {
        // A CPU may read a prompt for many minutes, and Ollama is silent while it writes a call.
        let (first_byte, idle) = match (local, server) {
            (_, Server::Ollama) => (900, 900),
            (true, _) if small => (900, 900),
            (true, _) => (900, 120),
            (false, _) => (300, 300),
        };
        let limit = |default| choice.idle_timeout.unwrap_or(Duration::from_secs(default));
        Self { first_byte: limit(first_byte), idle: limit(idle), retries: choice.retries.unwrap_or(DEFAULT_RETRIES) }
    }
}

/// What earlier requests have shown about the server.
#[derive(Default)]
struct Learned {
    refused_settings: Vec<&'static str>,
    /// Each conversation's last prompt, in bytes and in tokens.
    prompts: HashMap<String, (usize, u64)>,
    /// The server asked for a pause until then, which holds for every caller.
    paused_until: Option<Instant>,
    answered: u64,
    has_warned_of_images: bool,
}

/// A model at a server. Any number of threads may share one, and then share its connections and its back-off.
pub struct Model {
    id: String,
    target: Target,
    http: Http,
    limits: Limits,
    prices: Option<Prices>,
    /// The prices of a request whose prompt has more than so many tokens.
    long_prompt: Option<(u64, Prices)>,
    learned: Mutex<Learned>,
}

impl std::fmt::Debug for Model {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{} at {}", self.id, self.http.address())
    }
}

impl Model {
    /// Settles the provider, address, key and limits. Only a local server is asked anything.
    pub fn resolve(choice: &Choice, env: &dyn Fn(&str) -> Option<String>) -> Result<Self, Error> {
        let (target, http) = choice::resolve(choice, env)?;
        let limits = Limits::new(choice, target.server, http.is_local(), target.small);
        let id = format!("{}/{}", target.provider.id, target.name);
        let row = target.row.filter(|_| choice.prices.is_none());
        let prices = choice.prices.or_else(|| Some(row?.rates?.into()));
        let long_prompt = row.and_then(|row| row.long_prompt).map(|(tokens, rates)| (tokens, rates.into()));
        Ok(Self { id, target, http, limits, prices, long_prompt, learned: Mutex::default() })
    }

    /// `PROVIDER/NAME`.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// In tokens.
    pub fn context_window(&self) -> u64 {
        self.target.window
    }

    /// Whether it is known to have few parameters or a tiny window.
    pub fn is_small(&self) -> bool {
        self.target.small
    }

    pub fn supports_prefill(&self) -> bool {
        matches!(self.target.server, Server::Ollama | Server::Llama)
    }

    /// Whether its provider can clear old tool output, which keeps the reasoning that is bound to that output valid.
    pub fn clears_tool_output(&self) -> bool {
        self.target.provider.format == Format::Anthropic
            && self.target.name.contains("claude")
            && !self.learned().refused_settings.contains(&wire::CONTEXT_EDITING)
    }

    /// For a server that takes the request and does nothing.
    pub fn stop_asking_to_clear(&self) {
        self.learned().refused_settings.push(wire::CONTEXT_EDITING);
    }

    pub fn prices(&self) -> Option<Prices> {
        self.prices
    }

    fn cost(&self, usage: &Usage) -> Option<f64> {
        let long = self.long_prompt.filter(|(tokens, _)| usage.input > *tokens);
        Some(long.map(|(_, prices)| prices).or(self.prices)?.cost(usage))
    }

    /// Whether its replies will have a cost: from prices, or as the provider's own figure.
    pub fn has_known_cost(&self) -> bool {
        self.prices.is_some() || self.states_its_cost()
    }

    /// Asks for the next turn. Setting `stop` ends the call within some 25 ms. Not to be called from async code.
    pub fn complete(
        &self,
        request: &Request<'_>,
        on_event: &mut dyn FnMut(Event<'_>),
        stop: &AtomicBool,
    ) -> Result<Reply, Error> {
        let prefill = request.prefill.filter(|text| self.supports_prefill() && !text.is_empty());
        let without_images = self.without_images(request.messages, on_event);
        let request = &Request { prefill, messages: without_images.as_deref().unwrap_or(request.messages), ..*request };
        let mut ladder = Ladder::default();
        loop {
            let mut has_shown = false;
            let mut watch = |event: Event<'_>| {
                has_shown |= matches!(event, Event::Text(_) | Event::Reasoning(_));
                if !ladder.form.is_probe {
                    on_event(event);
                }
            };
            let failure = match self.persist(request, &ladder.form, &mut watch, stop)? {
                Ok(reply) => return self.adopt(ladder, request, reply, on_event),
                Err(rejection) => rejection,
            };
            if has_shown || ladder.complaint.is_none() {
                on_event(Event::Retrying { why: &self.http.quote(&failure.cause), wait: Duration::ZERO });
            }
            if !ladder.step_down(failure, &|form| self.digest(request, form)) {
                return Err(self.give_up(ladder.complaint.as_ref().expect("it has just heard one"), 1));
            }
        }
    }

    /// Whether its provider has a search tool for it. A server or an account may refuse that all the same.
    pub fn can_search(&self) -> bool {
        let provider = self.target.provider;
        provider.id == OPENROUTER.id || provider.format != Format::Chat && provider.id != BEDROCK.id
    }

    pub(crate) fn states_its_cost(&self) -> bool {
        self.target.provider == OPENROUTER
    }

    /// For a request that has no simpler form, at the model's usual effort.
    pub(crate) fn complete_as_it_is(&self, request: &Request<'_>, stop: &AtomicBool) -> Result<Reply, Error> {
        let form = Form { left_out: vec!["output_config", "reasoning"], ..Form::default() };
        self.persist(request, &form, &mut |_| {}, stop)?.map_err(|rejection| self.give_up(&rejection, 1))
    }

    /// For a model that is known to take only text. The conversation keeps its images for another model.
    fn without_images(&self, messages: &[Message], on_event: &mut dyn FnMut(Event<'_>)) -> Option<Vec<Message>> {
        let has_images = |message| !wire::images_of(message).is_empty();
        if self.target.row.is_none_or(|row| row.takes_images) || !messages.iter().any(has_images) {
            return None;
        }
        if !std::mem::replace(&mut self.learned().has_warned_of_images, true) {
            on_event(Event::Warning(&format!("{} takes no images, and is told of each that it was left out", self.id)));
        }
        let mut messages = messages.to_vec();
        messages.iter_mut().for_each(repair::drop_images);
        Some(messages)
    }

    /// Keeps the form of the request that the server has answered.
    fn adopt(
        &self,
        ladder: Ladder,
        request: &Request<'_>,
        reply: Reply,
        on_event: &mut dyn FnMut(Event<'_>),
    ) -> Result<Reply, Error> {
        let Ladder { form, complaint: Some(complaint), .. } = ladder else { return Ok(reply) };
        if form.is_probe {
            let cause = format!("{self:?} failed: {}", self.http.quote(&complaint.cause));
            return Err(Error::HistoryRejected { cause });
        }
        for setting in &form.left_out {
            let before = self.digest(request, &Form::default());
            self.learned().refused_settings.push(setting);
            if self.digest(request, &Form::default()) != before {
                on_event(Event::Warning(&format!("{} refuses `{setting}`; going on without it", self.id)));
            }
        }
        Ok(Reply { repairs: form.repairs, ..reply })
    }

    /// Gives `then` the request in `form`, and its body.
    fn with_body<T>(&self, request: &Request<'_>, form: &Form, then: impl FnOnce(&Request<'_>, Vec<u8>) -> T) -> T {
        let history = form.history(request.messages);
        let mut request = Request { messages: history.as_deref().unwrap_or(request.messages), ..*request };
        request
            .cleared
            .by_provider
            .take_if(|_| !self.clears_tool_output() || form.left_out.contains(&wire::CONTEXT_EDITING));
        let mut body = (Wire::of(&self.target).body)(&self.target, &request);
        self.learned().refused_settings.iter().chain(&form.left_out).for_each(|setting| body.remove(setting));
        then(&request, body.to_bytes())
    }

    fn digest(&self, request: &Request<'_>, form: &Form) -> u64 {
        self.with_body(request, form, |_, body| BuildHasherDefault::<DefaultHasher>::default().hash_one(body))
    }

    /// Sends one form of the request until the server answers or rejects it, waiting out whatever may pass.
    fn persist(
        &self,
        request: &Request<'_>,
        form: &Form,
        on_event: &mut dyn FnMut(Event<'_>),
        stop: &AtomicBool,
    ) -> Result<Result<Reply, Failure>, Error> {
        let wire = Wire::of(&self.target);
        let (mut retries, mut answered) = (0, 0);
        loop {
            self.sit_out_pause(on_event, stop)?;
            let failure =
                match self.with_body(request, form, |sent, body| self.attempt(wire, sent, body, on_event, stop)) {
                    Ok(reply) => {
                        self.learned().answered += 1;
                        return Ok(Ok(reply));
                    }
                    Err(failure) if matches!(failure.kind, Kind::Rejected | Kind::TooLarge) => return Ok(Err(failure)),
                    Err(failure) => failure,
                };
            // While others get through, a rate limit is a queue, and no reason to give up.
            if std::mem::replace(&mut answered, self.learned().answered) != answered && failure.is_throttling {
                retries = 0;
            }
            retries += 1;
            let wait = self.wait_before(retries, failure.kind).ok_or_else(|| self.give_up(&failure, retries))?;
            if failure.is_throttling {
                let paused_until = &mut self.learned().paused_until;
                *paused_until = Some(Instant::now() + wait).max(*paused_until);
            }
            on_event(Event::Retrying { why: &self.http.quote(&failure.cause), wait });
            Patience { limit: wait, stop }.sleep().map_err(|_| Error::Interrupted)?;
        }
    }

    fn sit_out_pause(&self, on_event: &mut dyn FnMut(Event<'_>), stop: &AtomicBool) -> Result<(), Error> {
        let pause_left = || self.learned().paused_until?.checked_duration_since(Instant::now());
        while let Some(left) = pause_left() {
            // Spread out, so that the callers do not all come back at once.
            let wait = left.mul_f64(1.0 + (random() % 250) as f64 / 1000.0);
            on_event(Event::Retrying { why: "the server asked another agent to slow down", wait });
            Patience { limit: wait, stop }.sleep().map_err(|_| Error::Interrupted)?;
        }
        Ok(())
    }

    fn attempt(
        &self,
        wire: Wire,
        request: &Request<'_>,
        body: Vec<u8>,
        on_event: &mut dyn FnMut(Event<'_>),
        stop: &AtomicBool,
    ) -> Result<Reply, Failure> {
        let bytes = body.len();
        // Where Ollama cannot be told to refuse a long prompt, refuse it here.
        if self.target.server == Server::OllamaV1
            && let Some(window) = probe::loaded_window(&self.http, &self.target.name)
            && wire::estimate_tokens(request) > window
        {
            return Err(Failure::new(Kind::Overflow(Some(window)), "the prompt is larger than the loaded window"));
        }
        let patience = Patience { limit: self.limits.first_byte, stop };
        let beta = request.cleared.by_provider.map(|_| wire::CONTEXT_EDITING_BETA);
        let mut response = self.http.send(wire.path, Some(body), beta, patience)?;
        let mut draft = Draft::new(&self.target, request, on_event);
        let mut decoder = (wire.decoder)();
        match self.read(&mut response, &mut *decoder, &mut draft, patience) {
            Ok(()) => response.release(),
            // Some servers end without a last marker, once they have said why the reply ended.
            Err(failure) if draft.finish.is_some() && matches!(failure.kind, Kind::Passing(_) | Kind::Stalled) => {}
            Err(failure) => return Err(failure),
        }
        decoder.close(&mut draft);
        let mut reply = draft.into_reply();
        reply.cost = reply.cost.or_else(|| self.cost(&reply.usage));
        if let Some(warning) = self.context_warning(request, bytes, reply.usage.input) {
            on_event(Event::Warning(&warning));
        }
        Ok(reply)
    }

    /// Reads up to the event that closes the reply.
    fn read(
        &self,
        response: &mut Response,
        decoder: &mut dyn Decoder,
        draft: &mut Draft<'_>,
        mut patience: Patience<'_>,
    ) -> Result<(), Failure> {
        if response.content_type().starts_with("text/html") {
            return Err(Failure::new(Kind::Nonsense, "the answer is a web page"));
        }
        let mut frames = Frames::default();
        // A server that does not stream sends one JSON document, which may span lines.
        if response.content_type().starts_with("application/json") && self.target.server != Server::Ollama {
            let body = response.whole(patience)?;
            let is_document = body.trim_ascii().starts_with(b"{");
            for message in if is_document { vec![body] } else { frames.push(&body)? } {
                if feed(&message, decoder, draft)? {
                    return Ok(());
                }
            }
        }
        while let Some(chunk) = response.chunk(patience)? {
            for message in frames.push(chunk.as_ref())? {
                if feed(&message, decoder, draft)? {
                    return Ok(());
                }
                patience.limit = if draft.finish.is_some() { self.limits.idle.min(LINGER) } else { self.limits.idle };
            }
        }
        let is_closed = frames.end().map_or(Ok(false), |message| feed(&message, decoder, draft))?;
        if is_closed { Ok(()) } else { Err(Failure::passing("the stream ended before the reply did")) }
    }

    /// Notices a server that counts fewer tokens for a longer conversation: it has dropped some of it.
    fn context_warning(&self, request: &Request<'_>, bytes: usize, tokens: u64) -> Option<String> {
        let may_drop = self.target.server == Server::OllamaV1
            || self.target.server == Server::Other && self.target.provider == COMPAT;
        if !may_drop || request.tools.is_empty() || tokens == 0 {
            return None;
        }
        let (last_bytes, last_tokens) = self.learned().prompts.insert(request.cache_key.into(), (bytes, tokens))?;
        (bytes > last_bytes && tokens < last_tokens).then(|| {
            format!(
                "the server seems to drop earlier messages: the conversation grew, but its prompt fell from \
                 {last_tokens} to {tokens} tokens. Give it a larger context (for Ollama, OLLAMA_CONTEXT_LENGTH)."
            )
        })
    }

    /// How long to wait before retry `number`, or nothing if there should be none.
    fn wait_before(&self, number: u32, kind: Kind) -> Option<Duration> {
        let (allowed, stated) = match kind {
            Kind::Passing(stated) => (self.limits.retries, stated),
            Kind::Unreachable if !self.http.is_local() => (self.limits.retries, None),
            Kind::Unreachable | Kind::Stalled => (self.limits.retries.min(FEW_RETRIES), None),
            _ => return None,
        };
        let backoff = Duration::from_millis(250 << number.min(5)).mul_f64(1.0 - (random() % 250) as f64 / 1000.0);
        Some(stated.unwrap_or(backoff)).filter(|&wait| number <= allowed && wait <= LONGEST_WAIT)
    }

    fn give_up(&self, failure: &Failure, attempts: u32) -> Error {
        let next = match failure.kind {
            Kind::Interrupted => return Error::Interrupted,
            Kind::Overflow(window) => return Error::Overflow { window },
            Kind::Declined => "Go on later with --resume, go back with `bailiwick rewind SESSION`, or choose another model with --model.".into(),
            Kind::TooLarge => "Raise the server's limit on a request's size, or try --profile compact.".into(),
            Kind::Passing(Some(wait)) if wait > LONGEST_WAIT => {
                let minutes = wait.as_secs() / 60;
                format!("The server asks for a wait of {minutes} minutes. Go on after that with --resume.")
            }
            Kind::Passing(_) => "Go on later with --resume, or choose another model with --model.".into(),
            Kind::Unreachable => "Check that the server runs, and check --base-url and any proxy setting.".into(),
            Kind::Stalled => "Go on with --resume. If the model is only slow, raise the idle timeout.".into(),
            Kind::Key if failure.cause.contains("anthropic-workspace-id") => {
                "Set ANTHROPIC_WORKSPACE_ID to the id of a workspace that this key may use.".into()
            }
            Kind::Key if failure.words.contains(failure::OLLAMA_SIGN_IN) => {
                "Run `ollama signin`, which its cloud models need.".into()
            }
            Kind::Key => self.http.advice.clone(),
            Kind::Spent if self.target.provider == CHATGPT => {
                format!("See the plan's limits at {}, and go on later with --resume.", chatgpt::SETTINGS)
            }
            Kind::Spent => "Add credit or raise the account's limit, then go on with --resume.".into(),
            Kind::NotFound => "Check the model's name, and that the base URL ends in /v1.".into(),
            Kind::Nonsense => "Check that --base-url names a model server and ends in /v1.".into(),
            Kind::Rejected => {
                "Check that this model and server take tool calls, or choose another with --model.".into()
            }
        };
        let tries = if attempts > 1 { format!(" {attempts} times") } else { String::new() };
        Error::failed(format!("{self:?} failed{tries}: {}", self.http.quote(&failure.cause)), next)
    }

    fn learned(&self) -> MutexGuard<'_, Learned> {
        self.learned.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Takes one message of a stream. True if it closes the reply.
fn feed(message: &[u8], decoder: &mut dyn Decoder, draft: &mut Draft<'_>) -> Result<bool, Failure> {
    if message.trim_ascii() == b"[DONE]" {
        return Ok(decoder.ends_at_done());
    }
    // Skipping an event that cannot be read would leave a hole in a file's new content.
    let event: Value = serde_json::from_str(&String::from_utf8_lossy(message))
        .map_err(|error| Failure::passing(format!("the stream holds an event that is not JSON ({error})")))?;
    if failure::error_type(&event["error"]) == Some("max_tokens_exceeded") {
        draft.finish = Some(Finish::Length);
        return Ok(true);
    }
    if !event["error"].is_null() || event["type"] == "error" {
        draft.finish = None;
        return Err(Failure::from_event(&event));
    }
    decoder.event(event, draft)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn silence_is_limited_without_any_setting() {
        for (server, local, seconds) in
            [(Server::Other, false, (300, 300)), (Server::Other, true, (900, 120)), (Server::Ollama, true, (900, 900))]
        {
            let limits = Limits::new(&Choice::default(), server, local, false);
            assert_eq!((limits.first_byte.as_secs(), limits.idle.as_secs()), seconds);
        }
    }
}
