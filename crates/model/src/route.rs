//! How a service differs from the maker's own API in where it takes a request, and in what that may hold.

use bailiwick_net::encode;
use bailiwick_signin::Secret;
use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderValue};
use serde_json::{Map, Value, json};

/// OpenAI refuses these with a plan's token.
const NOT_WITH_A_PLAN: &[&str] = &["max_output_tokens", "prompt_cache_retention", "temperature", "truncation"];
const NAMESPACE: &str = "bailiwick";
/// Without it, Vertex does not know Anthropic's search tool.
const SEARCH_BETA: &str = "web-search-2025-03-05";
/// As it is named in a host and in a signature.
pub(crate) const MANTLE: &str = "bedrock-mantle";

pub(crate) enum Route {
    Plain,
    Bedrock {
        region: String,
    },
    /// Bedrock's other service, which takes each maker's requests as they are.
    Mantle {
        region: String,
    },
    /// `place` is `projects/ID/locations/NAME`.
    Vertex {
        place: String,
    },
    /// OpenAI, with a ChatGPT plan.
    Plan,
}

/// A request as a wire format wrote it.
#[derive(Clone)]
pub(crate) struct Outgoing {
    pub path: String,
    pub headers: HeaderMap,
    pub body: Option<Vec<u8>>,
}

impl Route {
    pub fn anthropic_version(&self) -> &'static str {
        match self {
            Self::Bedrock { .. } => "bedrock-2023-05-31",
            Self::Vertex { .. } => "vertex-2023-10-16",
            Self::Plain | Self::Mantle { .. } | Self::Plan => "2023-06-01",
        }
    }

    pub fn adapt(&self, Outgoing { path, headers, body }: &mut Outgoing) {
        let bytes = body.as_ref().filter(|_| !matches!(self, Self::Plain | Self::Mantle { .. }));
        let Some(mut fields) = bytes.and_then(|bytes| serde_json::from_slice::<Map<_, _>>(bytes).ok()) else { return };
        let mut take = |name: &str| headers.remove(name)?.to_str().ok().map(str::to_owned);
        let model = fields.get("model").and_then(Value::as_str).unwrap_or_default().to_owned();
        match (self, path.as_str()) {
            (Self::Bedrock { .. }, "messages") => {
                *path = format!("model/{}/invoke-with-response-stream", encode(&model));
                fields.retain(|name, _| name != "model" && name != "stream");
                fields.insert("anthropic_version".into(), take("anthropic-version").into());
                if let Some(betas) = take("anthropic-beta") {
                    fields.insert("anthropic_beta".into(), betas.split(',').map(str::trim).collect());
                }
            }
            (Self::Bedrock { .. }, _) => path.insert_str(0, "openai/v1/"),
            (Self::Vertex { place }, "messages") => {
                let model = encode(&model).replace("%40", "@");
                *path = format!("{place}/publishers/anthropic/models/{model}:streamRawPredict");
                fields.shift_remove("model");
                fields.insert("anthropic_version".into(), take("anthropic-version").into());
                let mut tools = fields.get("tools").and_then(Value::as_array).into_iter().flatten();
                if tools.any(|tool| tool["type"] == "web_search_20250305") {
                    headers.append("anthropic-beta", HeaderValue::from_static(SEARCH_BETA));
                }
            }
            (Self::Vertex { place }, _) => {
                *path = format!("{place}/endpoints/openapi/{path}");
                if !model.contains('/') {
                    fields.insert("model".into(), format!("google/{model}").into());
                }
            }
            (Self::Plan, _) => {
                fields.retain(|name, _| !NOT_WITH_A_PLAN.contains(&name.as_str()));
                if fields.get_mut("tools").and_then(Value::as_array_mut).is_some_and(put_in_namespace) {
                    // OpenAI refuses a past call that lacks it, and a turn that was rebuilt has none.
                    let items = fields.get_mut("input").and_then(Value::as_array_mut).into_iter().flatten();
                    for call in items.filter(|item| item["type"] == "function_call" && item["namespace"].is_null()) {
                        call["namespace"] = NAMESPACE.into();
                    }
                }
            }
            (Self::Plain | Self::Mantle { .. }, _) => {}
        }
        *body = Some(Value::from(fields).to_string().into_bytes());
    }

    /// The headers that show `secret` to the server.
    pub fn proof(&self, secret: &Secret, url: &Url, body: Option<&[u8]>) -> Vec<(&'static str, String)> {
        match (secret, self) {
            (Secret::Bearer(token), _) => vec![("authorization", format!("Bearer {token}"))],
            (Secret::Aws(keys), Self::Bedrock { region } | Self::Mantle { region }) => {
                let service = if matches!(self, Self::Mantle { .. }) { MANTLE } else { "bedrock" };
                keys.sign(region, service, if body.is_some() { "POST" } else { "GET" }, url, body.unwrap_or_default())
            }
            (Secret::Aws(_), _) => Vec::new(),
        }
    }
}

/// With a plan, a program's own tools must stand in a namespace. OpenAI's stay outside. False if there are only those.
fn put_in_namespace(tools: &mut Vec<Value>) -> bool {
    let own: Vec<_> = tools.extract_if(.., |tool| tool["type"] == "function" || tool["type"] == "custom").collect();
    let has_own = !own.is_empty();
    if has_own {
        tools.insert(0, json!({"type": "namespace", "name": NAMESPACE, "description": "Your tools", "tools": own}));
    }
    has_own
}

#[cfg(test)]
mod tests {
    use super::*;

    fn adapted(route: &Route, path: &str, body: Value) -> (HeaderMap, Value) {
        let body = Some(body.to_string().into_bytes());
        let mut outgoing = Outgoing { path: path.into(), headers: HeaderMap::new(), body };
        route.adapt(&mut outgoing);
        (outgoing.headers, serde_json::from_slice(&outgoing.body.unwrap()).unwrap())
    }

    #[test]
    fn a_plan_gets_no_output_limit_and_only_our_own_tools_in_a_namespace() {
        let (function, custom, search) =
            (json!({"type": "function"}), json!({"type": "custom"}), json!({"type": "web_search"}));
        let body = json!({"model": "m", "max_output_tokens": 9, "tools": [function, search, custom]});
        let (_, sent) = adapted(&Route::Plan, "responses", body);
        let own =
            json!({"type": "namespace", "name": "bailiwick", "description": "Your tools", "tools": [function, custom]});
        assert_eq!(sent, json!({"model": "m", "tools": [own, search]}));
    }

    #[test]
    fn with_a_plan_a_past_call_names_the_namespace_of_its_tool() {
        let input = json!([{"type": "function_call"}, {"type": "function_call_output"}]);
        let (_, sent) = adapted(&Route::Plan, "responses", json!({"tools": [{"type": "function"}], "input": input}));
        assert_eq!(sent["input"], json!([{"type": "function_call", "namespace": "bailiwick"}, input[1]]));
    }

    #[test]
    fn vertex_is_asked_for_its_search_beta_only_in_a_search() {
        let route = Route::Vertex { place: "p".into() };
        let headers = |tool: Value| adapted(&route, "messages", json!({"model": "m", "tools": [tool]})).0;
        assert_eq!(headers(json!({"type": "web_search_20250305"}))["anthropic-beta"], "web-search-2025-03-05");
        assert!(headers(json!({"name": "web_search"})).is_empty());
    }
}
