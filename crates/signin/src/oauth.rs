//! OAuth's token endpoint: trading a grant for tokens, and giving them back.
//!
//! It serves ChatGPT, MCP, Google and Azure. Each of their SDKs would add more to the build than this whole crate, and
//! none locks a refresh between processes.

use bailiwick_net::{self as net, encode};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::web::{self, Answer};
use crate::{Error, Kind, Result, now};

/// OAuth's own code for a grant that is spent, and OpenAI's.
const SPENT: &[&str] = &[
    "invalid_grant",
    "invalid_refresh_token",
    "refresh_token_expired",
    "refresh_token_invalidated",
    "refresh_token_reused",
    "token_expired",
];
const SECRET_FIELDS: &[&str] =
    &["assertion", "client_assertion", "client_secret", "code", "code_verifier", "refresh_token", "token"];

/// bailiwick as one server knows it. The names tell the redactor which values are secret.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Client {
    pub client_id: String,
    pub client_secret: Option<String>,
    /// Whether the secret goes in a header, and not in the form.
    pub uses_basic: bool,
    pub endpoint: String,
    pub revocation_endpoint: Option<String>,
    /// What its tokens are for.
    pub resource_url: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Tokens {
    pub access_token: String,
    pub refresh_token: Option<String>,
    pub expires_at: Option<i64>,
    /// A little before it expires.
    pub renew_at: Option<i64>,
}

impl Tokens {
    pub fn is_due(&self) -> bool {
        self.renew_at.is_some_and(|moment| moment <= now())
    }

    pub fn has_expired(&self) -> bool {
        self.expires_at.is_some_and(|moment| moment <= now())
    }
}

/// When to replace what expires at `moment`: five minutes early, or less for a short life.
pub(crate) fn renewal(moment: i64) -> i64 {
    moment.saturating_sub((moment.saturating_sub(now()) / 4).clamp(0, 300))
}

impl Client {
    /// Gives the tokens, and the whole answer.
    pub fn trade(&self, grant: &[(&str, &str)]) -> Result<(Tokens, Value)> {
        let resource = self.resource_url.as_deref().map(|url| ("resource", url));
        let json = self.post(&self.endpoint, grant.iter().copied().chain(resource).collect())?.json;
        let text = |name: &str| json[name].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        let Some(access_token) = text("access_token").filter(|token| token.bytes().all(|it| it.is_ascii_graphic()))
        else {
            return Err(Error::passing(format!("{} answered without a usable access token", self.endpoint)));
        };
        let lifetime = json["expires_in"].as_f64().or_else(|| text("expires_in")?.parse().ok());
        let expires_at = lifetime.map(|seconds| now().saturating_add(seconds as i64));
        let renew_at = expires_at.map(renewal);
        Ok((Tokens { access_token, refresh_token: text("refresh_token"), expires_at, renew_at }, json))
    }

    pub fn refresh(&self, refresh_token: &str) -> Result<Tokens> {
        let (mut tokens, _) = self.trade(&[("grant_type", "refresh_token"), ("refresh_token", refresh_token)])?;
        tokens.refresh_token.get_or_insert_with(|| refresh_token.to_owned());
        Ok(tokens)
    }

    pub fn revoke(&self, tokens: &Tokens) -> Result<()> {
        let endpoint = self.revocation_endpoint.as_ref().ok_or_else(|| Error::new("it offers no way to do so", ""))?;
        let (kind, token) = match &tokens.refresh_token {
            Some(token) => ("refresh_token", token),
            None => ("access_token", &tokens.access_token),
        };
        self.post(endpoint, vec![("token", token), ("token_type_hint", kind)]).map(drop)
    }

    fn post<'a>(&'a self, endpoint: &str, mut fields: Vec<(&'a str, &'a str)>) -> Result<Answer> {
        let url = web::safe_url(endpoint, true)?;
        let secret = self.client_secret.as_deref();
        let basic = secret.filter(|_| self.uses_basic).map(|secret| {
            format!("Basic {}", STANDARD.encode(format!("{}:{}", encode(&self.client_id), encode(secret))))
        });
        if basic.is_none() && !self.client_id.is_empty() {
            fields.push(("client_id", &self.client_id));
            fields.extend(secret.map(|secret| ("client_secret", secret)));
        }
        let answer = web::post_form(&url, &fields, basic)?;
        if answer.is_success() {
            return Ok(answer);
        }
        let sent = fields.iter().filter(|(name, _)| SECRET_FIELDS.contains(name)).map(|(_, value)| *value);
        let complaint = answer.complaint(&sent.chain(secret).collect::<Vec<_>>());
        let cause = format!("{} refused: {complaint}", net::address(&url));
        Err(match answer.status {
            408 | 429 | 500.. => Error::passing(cause),
            _ if SPENT.contains(&answer.code()) => Error { kind: Kind::Revoked, ..Error::new(cause, "Sign in again.") },
            _ => Error::new(cause, "Sign in again."),
        })
    }
}
