//! Bedrock, Vertex and Azure, each by the variables that its own SDKs read. All three serve models of several makers, so
//! the model's name decides the wire format.

use bailiwick_known::providers::{AZURE, BEDROCK, Format, Provider, VERTEX};
use bailiwick_net::encode;
use bailiwick_signin::{aws, azure, google};
use reqwest::Url;

use crate::Error;
use crate::access::{Access, Proof, Sources, parse_base};
use crate::route::{self, Route};

const MANTLE_ADDRESS: &str = "ANTHROPIC_BEDROCK_MANTLE_BASE_URL";

/// What `default` stands for.
pub(crate) fn usual_model(provider: Provider) -> Option<&'static str> {
    match provider {
        BEDROCK => Some("global.anthropic.claude-sonnet-5-6"),
        VERTEX => Some("claude-sonnet-5-6"),
        _ => None,
    }
}

/// Bedrock has two services, Runtime and Mantle, with routes and signatures of their own. The address tells which.
pub(crate) fn bedrock(model: &str, custom: Option<Url>, sources: Sources<'_>) -> Result<Access, Error> {
    let runtime = address(custom, &["ANTHROPIC_BEDROCK_BASE_URL", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME"], sources)?;
    let mut is_mantle = runtime.is_none() && sources.first(&[MANTLE_ADDRESS]).is_some();
    let named = address(runtime, &[MANTLE_ADDRESS], sources)?;
    let region = match named.as_ref().and_then(service_and_region) {
        Some((service, region)) => {
            is_mantle = service == route::MANTLE;
            region.to_owned()
        }
        None => label("the AWS region", aws::region(sources.env)?)?,
    };
    let mut base = named.map_or_else(|| own(&format!("bedrock-runtime.{region}.amazonaws.com")), Ok)?;
    let format = match model {
        // An application's inference profile does not say which model it is for.
        _ if is_claude(model) || model.contains(":application-inference-profile/") => Format::Anthropic,
        // These take tools only there.
        _ if model.contains("openai.gpt-") && !model.contains("gpt-oss") => Format::Responses,
        _ => Format::Chat,
    };
    cut_at(&mut base, &["v1"], "");
    let path = base.path().trim_end_matches('/').to_owned();
    let (before, is_at_openai) = path.strip_suffix("/openai").map_or((&*path, false), |before| (before, true));
    let before = before.strip_suffix("/anthropic").filter(|_| is_mantle).unwrap_or(before);
    let ending = match format {
        _ if !is_mantle => "",
        Format::Anthropic => "/anthropic/v1",
        // Only a model's card says which of the two paths serves it, so the person's word counts.
        Format::Chat if !is_at_openai => "/v1",
        _ => "/openai/v1",
    };
    base.set_path(&format!("{before}{ending}"));
    let proof = match sources.first(BEDROCK.keys) {
        Some(key) => Proof::key("authorization", key),
        None => Proof::Renewed(aws::credential(sources.env, sources.programs())?),
    };
    let route = if is_mantle { Route::Mantle { region } } else { Route::Bedrock { region } };
    Ok(Access { route, ..Access::new(Provider { format, ..BEDROCK }, base, proof) })
}

/// From one of AWS's own hosts, where a private endpoint's id may stand before them.
fn service_and_region(url: &Url) -> Option<(&str, &str)> {
    let host = url.host_str().filter(|host| [".api.aws", ".amazonaws.com"].iter().any(|end| host.ends_with(end)))?;
    let mut labels = host.split('.').skip_while(|label| !label.starts_with("bedrock-"));
    labels.next().zip(labels.next())
}

pub(crate) fn vertex(model: &str, custom: Option<Url>, sources: Sources<'_>) -> Result<Access, Error> {
    let is_claude = is_claude(model);
    let setting = |claudes, googles| {
        sources.first(&if is_claude { [claudes, googles] } else { [googles, claudes] }).map(|(_, value)| value)
    };
    let found = google::find(sources.env, sources.programs())?;
    let project =
        setting("ANTHROPIC_VERTEX_PROJECT_ID", "GOOGLE_CLOUD_PROJECT").or(found.project).ok_or_else(|| {
            Error::failed("no Google Cloud project is named", "Set GOOGLE_CLOUD_PROJECT to the project's id.")
        })?;
    let location = setting("CLOUD_ML_REGION", "GOOGLE_CLOUD_LOCATION").unwrap_or_else(|| "global".into());
    let location = label("the Google Cloud location", location)?;
    let host = match location.as_str() {
        "global" => "aiplatform.googleapis.com".into(),
        "us" | "eu" => format!("aiplatform.{location}.rep.googleapis.com"),
        _ => format!("{location}-aiplatform.googleapis.com"),
    };
    let base = address(custom, &["ANTHROPIC_VERTEX_BASE_URL"], sources)?.map_or_else(|| own(&host), Ok)?;
    Ok(Access {
        route: Route::Vertex { place: format!("projects/{}/locations/{location}", encode(&project)) },
        headers: found.quota_project.map(|project| ("x-goog-user-project".into(), project)).into_iter().collect(),
        ..Access::new(speaking(VERTEX, is_claude), base, Proof::Renewed(found.credential))
    })
}

/// What Azure calls things for one maker's models.
struct Dialect {
    address: &'static str,
    resource: &'static str,
    domain: &'static str,
    path: &'static str,
    keys: [&'static str; 3],
    header: &'static str,
    audience: &'static str,
}

const AZURE_OPENAI: Dialect = Dialect {
    address: "AZURE_OPENAI_ENDPOINT",
    resource: "AZURE_RESOURCE_NAME",
    domain: "openai.azure.com",
    path: "/openai/v1",
    keys: ["AZURE_OPENAI_API_KEY", "AZURE_API_KEY", "ANTHROPIC_FOUNDRY_API_KEY"],
    header: "api-key",
    audience: "https://cognitiveservices.azure.com",
};
const AZURE_CLAUDE: Dialect = Dialect {
    address: "ANTHROPIC_FOUNDRY_BASE_URL",
    resource: "ANTHROPIC_FOUNDRY_RESOURCE",
    domain: "services.ai.azure.com",
    path: "/anthropic/v1",
    keys: ["ANTHROPIC_FOUNDRY_API_KEY", "AZURE_OPENAI_API_KEY", "AZURE_API_KEY"],
    header: "x-api-key",
    audience: "https://ai.azure.com",
};

pub(crate) fn azure(model: &str, custom: Option<Url>, sources: Sources<'_>) -> Result<Access, Error> {
    let is_claude = is_claude(model);
    let (dialect, other) = if is_claude { (AZURE_CLAUDE, AZURE_OPENAI) } else { (AZURE_OPENAI, AZURE_CLAUDE) };
    // One resource serves both makers, so the other's variables will do.
    let mut base = match (custom, sources.first(&[dialect.address, dialect.resource, other.address, other.resource])) {
        (Some(base), _) => base,
        (None, Some((variable, url))) if [dialect.address, other.address].contains(&variable) => {
            parse_base(variable, &url)?
        }
        (None, Some((variable, name))) => own(&format!("{}.{}", label(variable, name)?, dialect.domain))?,
        (None, None) => {
            let next = format!("Set {} to its address, such as https://NAME.{}.", dialect.address, dialect.domain);
            return Err(Error::failed("no Azure resource is named", next));
        }
    };
    // The portal shows a whole request's address, with a version that these routes do not take.
    cut_at(&mut base, &["anthropic", "openai", "v1"], dialect.path);
    base.set_query(None);
    let proof = match (sources.first(&dialect.keys), sources.first(&["AZURE_OPENAI_AD_TOKEN"])) {
        (Some(key), _) => Proof::key(dialect.header, key),
        (None, Some(token)) => Proof::key("authorization", token),
        (None, None) => Proof::Renewed(azure::credential(sources.env, sources.programs(), dialect.audience)),
    };
    Ok(Access::new(speaking(AZURE, is_claude), base, proof))
}

fn is_claude(model: &str) -> bool {
    model.to_lowercase().contains("claude")
}

fn speaking(provider: Provider, is_claude: bool) -> Provider {
    if is_claude { Provider { format: Format::Anthropic, ..provider } } else { provider }
}

fn address(custom: Option<Url>, variables: &[&'static str], sources: Sources<'_>) -> Result<Option<Url>, Error> {
    custom.map(Ok).or_else(|| sources.first(variables).map(|(name, url)| parse_base(name, &url))).transpose()
}

fn own(host: &str) -> Result<Url, Error> {
    parse_base("the provider's address", &format!("https://{host}"))
}

/// `text` becomes part of a host's name, and must not make that another host.
fn label(what: &str, text: String) -> Result<String, Error> {
    if text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
        return Ok(text);
    }
    let cause = format!("{what} cannot be {:?}", bailiwick_text::one_line(&text, 80));
    Err(Error::failed(cause, "Give its name alone, in letters, digits and hyphens."))
}

/// Replaces the end of the path, from a step that is one of `steps`, by `ending`. A gateway's own `/v1/…` stays.
fn cut_at(url: &mut Url, steps: &[&str], ending: &str) {
    let all: Vec<_> = url.path().split('/').filter(|step| !step.is_empty()).collect();
    let is_cut = |at: usize| steps.contains(&all[at]) && (all[at] != "v1" || at + 1 == all.len());
    let kept: String = (0..all.len()).take_while(|at| !is_cut(*at)).map(|at| format!("/{}", all[at])).collect();
    url.set_path(&(kept + ending));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Personal;

    fn base(provider: Provider, model: &str, variable: &str, value: &str) -> String {
        let env = |name: &str| match name {
            _ if name == variable => Some(value.to_owned()),
            "GOOGLE_CLOUD_PROJECT" => Some("p".to_owned()),
            _ => None,
        };
        let found = Access::find(provider, model, None, Sources { env: &env, personal: &Personal::default() });
        found.map_or_else(|error| error.to_string(), |access| bailiwick_net::address(&access.base))
    }

    #[test]
    fn each_clouds_address_follows_from_its_variables() {
        let portal = "https://r.openai.azure.com/openai/deployments/d/chat/completions?api-version=1";
        for (provider, model, variable, value, expected) in [
            (BEDROCK, "m", "", "", "bedrock-runtime.us-east-1.amazonaws.com"),
            (BEDROCK, "m", "AWS_DEFAULT_REGION", "eu-west-3", "bedrock-runtime.eu-west-3.amazonaws.com"),
            (BEDROCK, "m", "ANTHROPIC_BEDROCK_BASE_URL", "https://g.example/v1/us/aws/", "g.example/v1/us/aws"),
            (VERTEX, "m", "", "", "aiplatform.googleapis.com/v1"),
            (VERTEX, "claude", "CLOUD_ML_REGION", "eu", "aiplatform.eu.rep.googleapis.com/v1"),
            (VERTEX, "m", "GOOGLE_CLOUD_LOCATION", "us-east5", "us-east5-aiplatform.googleapis.com/v1"),
            (AZURE, "m", "AZURE_OPENAI_ENDPOINT", "https://r.openai.azure.com/", "r.openai.azure.com/openai/v1"),
            (AZURE, "m", "AZURE_OPENAI_ENDPOINT", portal, "r.openai.azure.com/openai/v1"),
            (AZURE, "m", "AZURE_RESOURCE_NAME", "r", "r.openai.azure.com/openai/v1"),
            (AZURE, "Claude", "ANTHROPIC_FOUNDRY_RESOURCE", "r", "r.services.ai.azure.com/anthropic/v1"),
        ] {
            assert_eq!(base(provider, model, variable, value), format!("https://{expected}"));
        }
    }

    #[test]
    fn a_bedrock_host_tells_its_service_and_region_and_the_model_its_path() {
        let (mantle, private) =
            ("bedrock-mantle.us-east-2.api.aws", "vpce-1.bedrock-mantle.us-east-2.vpce.amazonaws.com");
        for (model, host, given, path, service) in [
            ("anthropic.claude-m", mantle, "", "/anthropic/v1", "mantle"),
            ("anthropic.claude-m", private, "/openai/v1", "/anthropic/v1", "mantle"),
            ("openai.gpt-6-sol", mantle, "/v1", "/openai/v1", "mantle"),
            ("openai.gpt-oss-120b", mantle, "/anthropic", "/v1", "mantle"),
            ("xai.m", mantle, "/openai/v1", "/openai/v1", "mantle"),
            ("xai.m", "bedrock-runtime.us-east-2.amazonaws.com", "/openai/v1", "/", "runtime"),
        ] {
            let sources = Sources { env: &|_| None, personal: &Personal::default() };
            let access = bedrock(model, Url::parse(&format!("https://{host}{given}")).ok(), sources).unwrap();
            let signed_for = match access.route {
                Route::Mantle { region } => ("mantle", region),
                Route::Bedrock { region } => ("runtime", region),
                _ => panic!("{model} at {host} is not signed for"),
            };
            assert_eq!((access.base.path(), signed_for), (path, (service, "us-east-2".into())), "{model} at {host}");
        }
    }

    #[test]
    fn a_region_cannot_name_another_host() {
        for (provider, variable) in
            [(BEDROCK, "AWS_REGION"), (VERTEX, "CLOUD_ML_REGION"), (AZURE, "AZURE_RESOURCE_NAME")]
        {
            assert!(base(provider, "m", variable, "x.example/").contains("cannot be \"x.example/\""));
        }
    }
}
