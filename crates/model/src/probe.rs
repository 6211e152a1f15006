//! Asks a local server what it is and what it serves. A question that it cannot answer costs nothing but the answer.

use serde_json::{Value, json};

use crate::Error;
use crate::facts::parameters_in;
use crate::failure::Kind;
use crate::http::Http;

/// Ollama sets memory aside for the whole window, so a model's full one is too much to ask for by default.
const OLLAMA_WINDOW: u64 = 32_768;
const MAX_CANDIDATES: usize = 16;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Server {
    #[default]
    Other,
    Llama,
    Ollama,
    /// Named as Ollama, but only its `/v1` routes answer, and those cannot set the window.
    OllamaV1,
}

#[derive(Default)]
pub(crate) struct Found {
    pub server: Server,
    pub window: Option<u64>,
    pub parameters: Option<f64>,
}

/// The entries of `/v1/models`.
pub(crate) fn listing(http: &Http) -> Result<Vec<Value>, String> {
    let answer = http.probe("models", None).map_err(|failure| failure.cause)?;
    let entries = answer["data"].as_array().into_iter().flatten();
    Ok(entries.filter(|entry| entry["id"].as_str().is_some_and(|id| !id.is_empty())).cloned().collect())
}

/// The first model that a ChatGPT plan offers. Its listing has a shape of its own.
pub(crate) fn plan_model(http: &Http) -> Result<String, String> {
    let answer = http.probe("models", None).map_err(|failure| failure.cause)?;
    let mut offered = answer["models"].as_array().into_iter().flatten().filter(|entry| entry["visibility"] == "list");
    Ok(offered.find_map(|entry| entry["slug"].as_str()).ok_or("the plan offers none")?.to_owned())
}

pub(crate) fn is_llama(listing: &[Value]) -> bool {
    listing.iter().any(|entry| entry["owned_by"] == "llamacpp")
}

/// Ollama gives a model's namespace as its owner, and ends every id with a tag.
pub(crate) fn is_ollama(listing: &[Value]) -> bool {
    listing.iter().any(|entry| entry["owned_by"] == "library")
        || !listing.is_empty() && !is_llama(listing) && ids(listing).all(|id| id.contains(':'))
}

pub(crate) fn ids(listing: &[Value]) -> impl Iterator<Item = &str> {
    listing.iter().filter_map(|entry| entry["id"].as_str())
}

/// The first of Ollama's models that can call tools, with a loaded one ahead of the rest.
pub(crate) fn ollama_model_with_tools(http: &Http, listing: &[Value]) -> Option<String> {
    let running = http.probe("/api/ps", None).unwrap_or_default();
    let loaded = running["models"][0]["name"].as_str();
    let calls_tools = |name: &&str| {
        let shown = http.probe("/api/show", Some(json!({"model": name}))).unwrap_or_default();
        shown["capabilities"].as_array().is_none_or(|all| all.iter().any(|one| one == "tools"))
    };
    loaded.into_iter().chain(ids(listing)).take(MAX_CANDIDATES).find(calls_tools).map(str::to_owned)
}

/// `preferred` is the window to ask for if the model's own file names none.
pub(crate) fn ollama(http: &Http, name: &str, preferred: Option<u64>) -> Result<Found, Error> {
    let shown = match http.probe("/api/show", Some(json!({"model": name}))) {
        Ok(shown) if shown["details"].is_object() => shown,
        Err(failure) if matches!(failure.kind, Kind::Unreachable | Kind::Stalled) => {
            let cause = format!("Ollama does not answer at {}: {}", http.address(), failure.cause);
            return Err(Error::failed(cause, "Start it with `ollama serve`, or say where it is with OLLAMA_HOST."));
        }
        Err(failure) if failure.cause.contains(&format!("model '{name}")) && failure.kind == Kind::NotFound => {
            let next = format!("Fetch it with `ollama pull {name}`, or choose one from `ollama list`.");
            return Err(Error::failed(format!("Ollama at {} has no model {name}", http.address()), next));
        }
        _ => return Ok(Found { server: Server::OllamaV1, window: loaded_window(http, name), parameters: None }),
    };
    let info = &shown["model_info"];
    let architecture = info["general.architecture"].as_str().unwrap_or_default();
    let trained = positive(&info[format!("{architecture}.context_length")]);
    let mut settings = shown["parameters"].as_str().unwrap_or_default().lines();
    let own = settings.find_map(|line| line.strip_prefix("num_ctx")?.trim().parse().ok());
    let usual = trained.filter(|_| is_in_cloud(http, name, &shown)).unwrap_or(OLLAMA_WINDOW);
    let window = own.or(preferred).filter(|&tokens| tokens > 0).unwrap_or(usual);
    let stated = || parameters_in(shown["details"]["parameter_size"].as_str()?);
    let parameters = info["general.parameter_count"].as_f64().or_else(stated);
    Ok(Found { server: Server::Ollama, window: Some(window.min(trained.unwrap_or(u64::MAX))), parameters })
}

/// Ollama's cloud serves each model with its full window, and takes none of this machine's memory.
fn is_in_cloud(http: &Http, name: &str, shown: &Value) -> bool {
    let is_tagged = name.rsplit_once(':').is_some_and(|(_, tag)| tag == "cloud" || tag.ends_with("-cloud"));
    is_tagged || shown["remote_host"].is_string() || http.address().starts_with("https://ollama.com/")
}

/// The window that Ollama has loaded `name` with, if it is loaded.
pub(crate) fn loaded_window(http: &Http, name: &str) -> Option<u64> {
    let running = http.probe("/api/ps", None).ok()?;
    let tagged = format!("{name}:latest");
    let model = running["models"].as_array()?.iter().find(|model| model["name"] == name || model["name"] == tagged)?;
    positive(&model["context_length"])
}

/// A Chat Completions server, told by its listing: llama-server, LM Studio, vLLM or another.
pub(crate) fn compatible(http: &Http, name: &str, listing: &[Value]) -> Found {
    let llama = is_llama(listing);
    // llama-server answers to any name.
    let entry = listing.iter().find(|entry| entry["id"] == name).or(listing.first().filter(|_| llama));
    let Some(entry) = entry else { return Found::default() };
    let window = if llama {
        positive(&http.probe("/props", None).unwrap_or_default()["default_generation_settings"]["n_ctx"])
    } else if entry["owned_by"] == "organization_owner" {
        lm_studio_window(http, name)
    } else {
        positive(&entry["max_model_len"]).or(positive(&entry["context_length"]))
    };
    let server = if llama { Server::Llama } else { Server::Other };
    Found { server, window, parameters: entry["meta"]["n_params"].as_f64() }
}

fn lm_studio_window(http: &Http, name: &str) -> Option<u64> {
    let answer = http.probe("/api/v1/models", None).ok()?;
    let model = answer["models"].as_array()?.iter().find(|model| model["key"] == name)?;
    positive(&model["loaded_instances"][0]["config"]["context_length"])
}

fn positive(value: &Value) -> Option<u64> {
    value.as_u64().filter(|&number| number > 0)
}
