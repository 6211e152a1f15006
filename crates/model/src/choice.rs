//! Turns flags and the environment into a model: which provider, at which address, with which key.

use std::time::Duration;

use bailiwick_known::models::Listed;
use bailiwick_known::providers::{self, AZURE, BEDROCK, CHATGPT, COMPAT, OLLAMA, Provider};
use bailiwick_net::Env;
use reqwest::Url;
use serde_json::Value;

use crate::access::{Access, Sources, parse_base, tidy};
use crate::http::Http;
use crate::probe::{self, Found, Server};
use crate::route::Route;
use crate::{Error, Personal, Prices, clouds, facts};

const NO_MODEL: &str = "Do one of these, then try again:
  - run `bailiwick login`, to store an API key or to sign in with a ChatGPT plan
  - set ANTHROPIC_API_KEY, OPENAI_API_KEY, OPENROUTER_API_KEY or GEMINI_API_KEY
  - use your cloud's credentials: --model bedrock/default, vertex/default or azure/DEPLOYMENT
  - start Ollama with a model that can call tools (`ollama serve`, `ollama pull NAME`), or llama-server
  - name a server: --model compat/NAME --base-url http://HOST:PORT/v1
  - in bailiwick's source folder, run tools/local-model, which sets up and serves a small open model";

/// What the user asked for. Whatever is missing is found or defaulted.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Choice {
    /// `PROVIDER/NAME`.
    pub model: Option<String>,
    /// Ends in `/v1`.
    pub base_url: Option<String>,
    /// In tokens. Ollama is asked to load the model with this window.
    pub context_window: Option<u64>,
    /// The longest silence, before the first byte or after it.
    pub idle_timeout: Option<Duration>,
    /// How often a failed request is sent again.
    pub retries: Option<u32>,
    /// Reasoning effort, in the provider's words: `low`, `medium`, `high` and so on.
    pub effort: Option<String>,
    pub prices: Option<Prices>,
    pub personal: Personal,
}

/// What the wire formats need to know of a model.
pub(crate) struct Target {
    pub provider: Provider,
    pub name: String,
    pub server: Server,
    pub row: Option<Listed>,
    pub window: u64,
    pub small: bool,
    pub effort: Option<String>,
}

struct Picked {
    provider: Provider,
    name: String,
    http: Http,
    listing: Option<Vec<Value>>,
}

pub(crate) fn resolve(choice: &Choice, env: Env<'_>) -> Result<(Target, Http), Error> {
    let env = &|name: &str| tidy(env(name));
    let sources = Sources { env, personal: &choice.personal };
    if choice.context_window == Some(0) || choice.idle_timeout == Some(Duration::ZERO) {
        return Err(Error::Usage("the context window and the idle timeout must be above zero".into()));
    }
    let base = choice.base_url.as_deref().map(|text| parse_base("--base-url", text)).transpose()?;
    let picked = match (&choice.model, base) {
        (Some(id), base) => named(id, base, sources)?,
        (None, Some(base)) => first_of(connect(COMPAT, Some(base), sources)?)?,
        (None, None) => discover(sources)?,
    };
    let found = inspect(&picked, env)?;
    let Picked { provider, name, http, .. } = picked;
    let stated_window = choice.context_window.or(found.window);
    let row = facts::row(provider, &name);
    let window = stated_window.or(row.map(|row| row.window)).unwrap_or(facts::DEFAULT_WINDOW);
    let small = facts::is_small(found.parameters.or_else(|| facts::parameters_in(&name)), window);
    Ok((Target { provider, name, server: found.server, row, window, small, effort: choice.effort.clone() }, http))
}

fn named(id: &str, base: Option<Url>, sources: Sources<'_>) -> Result<Picked, Error> {
    let (prefix, name) = id.split_once('/').unwrap_or_default();
    let provider = providers::find(prefix);
    let Some(provider) = provider.filter(|_| !name.trim().is_empty() && !name.contains(char::is_control)) else {
        let providers = providers::listed();
        return Err(Error::Usage(format!("the model {id:?} is not PROVIDER/NAME. The providers are {providers}.")));
    };
    let usual = provider.hosted.map(|(_, name)| name).or(clouds::usual_model(provider));
    let is_default = name == "default";
    let name = match (name, usual) {
        ("default", None) if provider == AZURE => {
            return Err(Error::Usage("azure/ has no default. Name one of your deployments: azure/NAME".into()));
        }
        ("default", None) if provider == CHATGPT => return first_of_plan(connect(provider, base, sources)?),
        ("default", None) => return first_of(connect(provider, base, sources)?),
        ("default", Some(name)) | (name, _) => name,
    };
    let access = Access::find(provider, name, base, sources)?;
    // Mantle has no profiles that span regions.
    let is_regional = is_default && matches!(access.route, Route::Mantle { .. });
    let name = name.strip_prefix("global.").filter(|_| is_regional).unwrap_or(name);
    Ok(Picked { provider: access.provider, name: name.into(), http: Http::new(access, sources.env)?, listing: None })
}

/// To a server whose model is not known yet.
fn connect(provider: Provider, base: Option<Url>, sources: Sources<'_>) -> Result<Http, Error> {
    Http::new(Access::find(provider, "", base, sources)?, sources.env)
}

fn first_of(http: Http) -> Result<Picked, Error> {
    let next = "Check that the server runs and the URL ends in /v1, or name a model with --model.";
    let listing = probe::listing(&http).map_err(|why| cannot_choose(&http, &why, next))?;
    let (provider, name) = match probe::is_ollama(&listing) {
        true => (OLLAMA, probe::ollama_model_with_tools(&http, &listing)),
        false => (COMPAT, probe::ids(&listing).next().map(str::to_owned)),
    };
    let name = name.ok_or_else(|| cannot_choose(&http, "it lists none that can call tools", next))?;
    Ok(Picked { provider, name, http, listing: Some(listing) })
}

fn first_of_plan(http: Http) -> Result<Picked, Error> {
    let name = probe::plan_model(&http).map_err(|why| cannot_choose(&http, &why, &http.advice))?;
    Ok(Picked { provider: CHATGPT, name, http, listing: None })
}

fn cannot_choose(http: &Http, why: &str, next: &str) -> Error {
    Error::failed(format!("cannot choose a model at {}: {}", http.address(), http.quote(why)), next)
}

fn discover(sources: Sources<'_>) -> Result<Picked, Error> {
    // Whoever has signed in with a plan does not expect a bill for a key. AWS's own keys may be meant for anything.
    let has_key = |it: &Provider| (it.hosted.is_some() || *it == BEDROCK) && sources.first(it.keys).is_some();
    if let Some(provider) = sources.has_plan()?.then_some(CHATGPT).or_else(|| providers::named().find(has_key)) {
        return named(&format!("{}/default", provider.id), None, sources);
    }
    let http = connect(OLLAMA, None, sources)?;
    let mut ollama = format!("no Ollama answers at {}", http.address());
    if let Ok(listing) = probe::listing(&http) {
        if let Some(name) = probe::ollama_model_with_tools(&http, &listing) {
            return Ok(Picked { provider: OLLAMA, name, http, listing: None });
        }
        ollama = format!("the Ollama at {} has no model that can call tools", http.address());
    }
    // llama-server reads this variable too. Its default port was 8080 before it was 9931.
    for port in (sources.env)("LLAMA_ARG_PORT").map_or_else(|| vec!["9931".into(), "8080".into()], |port| vec![port]) {
        let base = parse_base("LLAMA_ARG_PORT", &format!("http://127.0.0.1:{port}/v1"))?;
        if let Ok(picked) = connect(COMPAT, Some(base), sources).and_then(first_of)
            && picked.listing.as_deref().is_some_and(probe::is_llama)
        {
            return Ok(picked);
        }
    }
    Err(Error::failed(format!("found no model: no API key is set, {ollama}, and no llama-server runs."), NO_MODEL))
}

fn inspect(picked: &Picked, env: Env<'_>) -> Result<Found, Error> {
    let Picked { provider, name, http, listing } = picked;
    let ollama = || probe::ollama(http, name, env("OLLAMA_CONTEXT_LENGTH").and_then(|text| text.parse().ok()));
    match *provider {
        OLLAMA => ollama(),
        COMPAT if http.is_local() => {
            let listing = listing.clone().unwrap_or_else(|| probe::listing(http).unwrap_or_default());
            // Whatever it is called, Ollama's `/v1` would drop old messages without a word.
            match probe::is_ollama(&listing).then(ollama).transpose()? {
                Some(found) if found.server == Server::Ollama => Ok(found),
                _ => Ok(probe::compatible(http, name, &listing)),
            }
        }
        _ => Ok(Found::default()),
    }
}
