//! Where a provider is reached, and with which credentials. Nothing here sends anything.

use std::collections::BTreeMap;
use std::net::Ipv6Addr;
use std::path::PathBuf;

use bailiwick_known::providers::{
    self, ANTHROPIC, AZURE, BEDROCK, CHATGPT, COMPAT, Format, OLLAMA, OPENAI, Provider, VERTEX,
};
use bailiwick_net::{Env, is_meant_for_here};
use bailiwick_signin::{Credential, Programs, Store, chatgpt};
use reqwest::Url;

use crate::route::Route;
use crate::{Error, clouds};

/// What the person has set up besides variables.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Personal {
    pub sign_ins: Option<Store>,
    /// No program is taken from this folder.
    pub checkout: Option<PathBuf>,
    /// Extra headers for each provider's id. A value may hold `${NAME}`.
    pub headers: BTreeMap<String, BTreeMap<String, String>>,
}

/// All that credentials are looked up in.
#[derive(Clone, Copy)]
pub(crate) struct Sources<'a> {
    pub env: Env<'a>,
    pub personal: &'a Personal,
}

impl Sources<'_> {
    /// The first of `variables` that is set, and its value.
    pub fn first(self, variables: &[&'static str]) -> Option<(&'static str, String)> {
        variables.iter().find_map(|name| Some((*name, (self.env)(name)?)))
    }

    pub fn programs(self) -> Programs {
        Programs::new(&(self.env)("PATH").unwrap_or_default(), self.personal.checkout.as_deref())
    }

    pub fn has_plan(self) -> Result<bool, Error> {
        Ok(self.personal.sign_ins.as_ref().map_or(Ok(None), |store| store.account(chatgpt::NAME))?.is_some())
    }
}

/// A value as it was meant: pasting leaves spaces, and an empty variable is not set.
pub(crate) fn tidy(value: Option<String>) -> Option<String> {
    value.map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

pub(crate) enum Proof {
    /// The variable that a key would be read from.
    Missing(&'static str),
    Key {
        variable: &'static str,
        header: &'static str,
        value: String,
    },
    Renewed(Credential),
}

impl Proof {
    pub fn key(header: &'static str, (variable, value): (&'static str, String)) -> Self {
        Self::Key { variable, header, value }
    }
}

pub(crate) struct Access {
    /// With the wire format of the model in question.
    pub provider: Provider,
    pub base: Url,
    pub route: Route,
    pub proof: Proof,
    /// Of two with one name the later counts, and either replaces the proof's.
    pub headers: Vec<(String, String)>,
}

impl Access {
    /// `custom` is an address that the person has named.
    pub fn find(provider: Provider, model: &str, custom: Option<Url>, sources: Sources<'_>) -> Result<Self, Error> {
        let mut access = match provider {
            BEDROCK => clouds::bedrock(model, custom, sources)?,
            VERTEX => clouds::vertex(model, custom, sources)?,
            AZURE => clouds::azure(model, custom, sources)?,
            CHATGPT => with_plan(custom, sources)?,
            _ => with_key(provider, custom, sources)?,
        };
        access.add_headers(sources)?;
        Ok(access)
    }

    pub fn new(provider: Provider, base: Url, proof: Proof) -> Self {
        Self { provider, base, route: Route::Plain, proof, headers: Vec::new() }
    }

    fn add_headers(&mut self, Sources { env, personal }: Sources<'_>) -> Result<(), Error> {
        let mut add = |name: &str, value: &str| self.headers.push((name.trim().to_lowercase(), value.trim().into()));
        if self.provider == ANTHROPIC {
            env("ANTHROPIC_WORKSPACE_ID").inspect(|id| add("anthropic-workspace-id", id));
        }
        if self.provider == OPENAI {
            env("OPENAI_ORG_ID").inspect(|id| add("openai-organization", id));
            env("OPENAI_PROJECT_ID").inspect(|id| add("openai-project", id));
        }
        if self.provider.format == Format::Anthropic {
            add("anthropic-version", env("ANTHROPIC_VERSION").as_deref().unwrap_or(self.route.anthropic_version()));
        }
        if let Some(variable) = self.provider.headers_variable() {
            let custom = env(variable).unwrap_or_default();
            for (index, line) in custom.lines().enumerate().filter(|(_, line)| !line.trim().is_empty()) {
                let (name, value) = line.split_once(':').ok_or_else(|| {
                    let cause = format!("line {} of {variable} is not a header", index + 1);
                    Error::failed(cause, "Write each as `Name: value`, on a line of its own.")
                })?;
                add(name, value);
            }
        }
        for (name, written) in personal.headers.get(self.provider.id).into_iter().flatten() {
            let value = bailiwick_net::expand(written, env).map_err(|why| {
                let next = format!("Set it, or correct [headers.{}] in config.toml.", self.provider.id);
                Error::failed(format!("the header {name:?} cannot be sent: {why}"), next)
            })?;
            add(name, &value);
        }
        Ok(())
    }
}

/// For each hosted provider, where its credentials would come from, or why it has none.
pub fn credential_sources(env: Env<'_>, personal: &Personal) -> Vec<(Provider, Result<String, String>)> {
    let sources = Sources { env: &|name| tidy(env(name)), personal };
    let source = |provider| match Access::find(provider, "", None, sources) {
        Ok(Access { proof: Proof::Key { variable, .. }, .. }) => Ok(variable.to_owned()),
        Ok(Access { proof: Proof::Renewed(credential), .. }) => Ok(credential.source),
        Ok(Access { proof: Proof::Missing(variable), .. }) => Err(format!("{variable} is not set")),
        Err(Error::Failed { cause, .. }) => Err(cause),
        Err(other) => Err(other.to_string()),
    };
    providers::named().filter(|it| ![OLLAMA, COMPAT].contains(it)).map(|it| (it, source(it))).collect()
}

fn with_plan(custom: Option<Url>, sources: Sources<'_>) -> Result<Access, Error> {
    let signed_out = || Error::failed("you are not signed in with ChatGPT", "Run `bailiwick login chatgpt`.");
    let store = sources.personal.sign_ins.as_ref().ok_or_else(signed_out)?;
    let account = store.account(chatgpt::NAME)?.ok_or_else(signed_out)?;
    let base = parse_base("the stored sign-in", &account.resource.unwrap_or_default())?;
    if custom.is_some_and(|custom| custom != base) {
        let cause = format!("a ChatGPT sign-in is sent only to {base}");
        return Err(Error::failed(cause, "Leave out --base-url and `base_url`, or use openai/ with a key."));
    }
    let advice = format!("Run `bailiwick login chatgpt` again, or check the plan at {}.", chatgpt::SETTINGS);
    let mut credential = store.credential(chatgpt::NAME, advice);
    account.email.inspect(|email| credential.source = format!("the sign-in of {email}"));
    Ok(Access { route: Route::Plan, ..Access::new(CHATGPT, base, Proof::Renewed(credential)) })
}

fn with_key(provider: Provider, custom: Option<Url>, sources: Sources<'_>) -> Result<Access, Error> {
    let custom = if custom.is_some() { custom } else { base_from(provider, sources.env)? };
    let variables = key_variables(provider, custom.as_ref(), sources.env);
    let key = sources.first(variables);
    let base = match (custom, provider.hosted) {
        (Some(base), _) => base,
        (None, Some((address, _))) if key.is_some() => parse_base("the provider's address", address)?,
        (None, Some(_)) => {
            let (variable, id) = (variables[0], provider.id);
            let next = format!("Set {variable}, run `bailiwick login {id}`, or choose another provider with --model.");
            return Err(Error::failed(format!("there is no API key for {id}"), next));
        }
        (None, None) => return Err(Error::Usage("compat/ needs --base-url, such as http://HOST:PORT/v1".into())),
    };
    let proof = match key {
        Some(key @ ("ANTHROPIC_API_KEY", _)) => Proof::key("x-api-key", key),
        Some(key) => Proof::key("authorization", key),
        None => Proof::Missing(variables[0]),
    };
    Ok(Access::new(provider, base, proof))
}

fn base_from(provider: Provider, env: Env<'_>) -> Result<Option<Url>, Error> {
    if provider == OLLAMA {
        return ollama_base(env).map(Some);
    }
    let given = provider.base_variable.and_then(|variable| Some(parse_base(variable, &env(variable)?)));
    let Some(mut url) = given.transpose()? else { return Ok(None) };
    // Anthropic's own clients take this variable without the version.
    if provider == ANTHROPIC {
        end_in_v1(&mut url);
    }
    Ok(Some(url))
}

/// A key goes to its own provider, or to a server that the user named for that provider.
fn key_variables(provider: Provider, base: Option<&Url>, env: Env<'_>) -> &'static [&'static str] {
    let Some(base) = base.filter(|_| provider == COMPAT) else { return provider.keys };
    let is_there = |owner: &&Provider| !owner.compat_keys.is_empty() && owner.hosts.first().copied() == base.host_str();
    match providers::ALL.iter().find(is_there) {
        Some(owner) => owner.compat_keys,
        None if is_meant_for_here(base) || base_from(COMPAT, env).is_ok_and(|given| given.as_ref() == Some(base)) => {
            const { &[COMPAT.keys[0], OPENAI.keys[0]] }
        }
        None => COMPAT.keys,
    }
}

/// The text is not quoted back, as it may hold a password.
pub(crate) fn parse_base(source: &str, text: &str) -> Result<Url, Error> {
    let wrong = || Error::Usage(format!("{source} does not give a URL such as http://127.0.0.1:8000/v1"));
    let mut url =
        Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(wrong)?;
    if url.path() == "/" {
        end_in_v1(&mut url);
    }
    Ok(url)
}

fn end_in_v1(url: &mut Url) {
    let path = url.path().trim_end_matches('/');
    url.set_path(&format!("{}/v1", path.strip_suffix("/v1").unwrap_or(path)));
}

/// Reads `OLLAMA_HOST` as Ollama does: the scheme, the host and the port may each be missing.
fn ollama_base(env: Env<'_>) -> Result<Url, Error> {
    let mut text = env("OLLAMA_HOST").unwrap_or_default().trim_matches(['"', '\'']).to_owned();
    if text == "ollama.com" {
        text.insert_str(0, "https://");
    } else if text.parse::<Ipv6Addr>().is_ok() {
        text = format!("[{text}]");
    }
    if !text.contains("://") {
        let (address, path) = text.split_once('/').unwrap_or((&text, ""));
        let (host, port) = address.rsplit_once(':').filter(|_| !address.ends_with(']')).unwrap_or((address, "11434"));
        let host = if matches!(host, "" | "0.0.0.0") { "127.0.0.1" } else { host };
        text = format!("http://{host}:{port}/{path}");
    }
    let mut url = parse_base("OLLAMA_HOST", &text)?;
    end_in_v1(&mut url);
    Ok(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ollama_host_is_read_in_each_of_its_forms() {
        for (text, url) in [
            ("", "http://127.0.0.1:11434/v1"),
            ("0.0.0.0", "http://127.0.0.1:11434/v1"),
            (":9", "http://127.0.0.1:9/v1"),
            ("[::1]", "http://[::1]:11434/v1"),
            ("::1", "http://[::1]:11434/v1"),
            ("\"box:8\"", "http://box:8/v1"),
            ("ollama.com", "https://ollama.com/v1"),
            ("box:8/llm", "http://box:8/llm/v1"),
            ("https://box/", "https://box/v1"),
        ] {
            assert_eq!(ollama_base(&|_| Some(text.into())).unwrap().as_str(), url);
        }
    }

    #[test]
    fn a_stranger_is_not_sent_the_openai_key_and_every_key_is_listed() {
        let variables = |provider: Provider, url| key_variables(provider, Url::parse(url).ok().as_ref(), &|_| None);
        assert_eq!(variables(COMPAT, "https://llm.example/v1"), ["BAILIWICK_API_KEY"]);
        assert_eq!(variables(COMPAT, "http://llm.localhost/v1"), ["BAILIWICK_API_KEY", "OPENAI_API_KEY"]);
        for url in ["", "http://localhost", "https://api.deepseek.com", "https://generativelanguage.googleapis.com"] {
            for name in providers::named().flat_map(|provider| variables(provider, url)) {
                assert!(providers::keys().contains(name), "{name}");
            }
        }
    }
}
