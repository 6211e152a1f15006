//! The providers of models: their addresses, keys and wire formats.

use std::sync::LazyLock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Anthropic,
    /// OpenAI's Responses API.
    Responses,
    /// OpenAI's Chat Completions, which most others speak.
    Chat,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Provider {
    /// What stands before the slash in `PROVIDER/NAME`.
    pub id: &'static str,
    pub title: &'static str,
    /// What setting it up takes, and the arguments that its form asks for.
    pub needs: &'static str,
    pub asks: &'static [&'static str],
    pub format: Format,
    /// Its own address, and the model to use when only its key is given.
    pub hosted: Option<(&'static str, &'static str)>,
    /// The variable that gives another address.
    pub base_variable: Option<&'static str>,
    /// The variables that its key is read from. A stored key goes under the first.
    pub keys: &'static [&'static str],
    /// The same, where `compat/` is given the first of its hosts.
    pub compat_keys: &'static [&'static str],
    /// What an external agent needs in order to use it: these hosts, and the variables that begin so.
    pub hosts: &'static [&'static str],
    pub prefixes: &'static [&'static str],
}

const USUAL: Provider = Provider {
    id: "",
    title: "",
    needs: "needs an API key",
    asks: &["api_key", "model"],
    format: Format::Chat,
    hosted: None,
    base_variable: None,
    keys: &[],
    compat_keys: &[],
    hosts: &[],
    prefixes: &[],
};

/// Those with an id, in the order that they are tried when no model is named.
pub fn named() -> impl Iterator<Item = Provider> {
    ALL.iter().copied().filter(|provider| !provider.id.is_empty())
}

pub fn find(id: &str) -> Option<Provider> {
    named().find(|provider| provider.id == id)
}

/// The ids, for a sentence.
pub fn listed() -> String {
    named().map(|provider| provider.id).collect::<Vec<_>>().join(", ")
}

const ANTHROPIC_HEADERS: &str = "ANTHROPIC_CUSTOM_HEADERS";
const OPENAI_HEADERS: &str = "OPENAI_CUSTOM_HEADERS";

impl Provider {
    /// Where its maker's SDK finds extra headers, which may hold credentials.
    pub fn headers_variable(&self) -> Option<&'static str> {
        match self.format {
            Format::Anthropic => Some(ANTHROPIC_HEADERS),
            _ => (*self == OPENAI).then_some(OPENAI_HEADERS),
        }
    }
}

/// Every variable that a key is read from. No program that an agent starts gets them.
pub fn keys() -> &'static [&'static str] {
    static KEYS: LazyLock<Vec<&str>> = LazyLock::new(|| {
        ALL.iter().flat_map(|provider| provider.keys).copied().chain([ANTHROPIC_HEADERS, OPENAI_HEADERS]).collect()
    });
    &KEYS
}

pub const ALL: &[Provider] =
    &[ANTHROPIC, OPENAI, OPENROUTER, GOOGLE, CHATGPT, BEDROCK, VERTEX, AZURE, OLLAMA, COMPAT, DEEPSEEK];

pub const ANTHROPIC: Provider = Provider {
    id: "anthropic",
    title: "Anthropic (Claude)",
    format: Format::Anthropic,
    hosted: Some(("https://api.anthropic.com/v1", "claude-sonnet-5-6")),
    base_variable: Some("ANTHROPIC_BASE_URL"),
    keys: &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
    hosts: &["api.anthropic.com", "claude.ai", "platform.claude.com"],
    prefixes: &["ANTHROPIC_"],
    ..USUAL
};
pub const OPENAI: Provider = Provider {
    id: "openai",
    title: "OpenAI (GPT)",
    format: Format::Responses,
    hosted: Some(("https://api.openai.com/v1", "gpt-6.2-sol")),
    base_variable: Some("OPENAI_BASE_URL"),
    keys: &["OPENAI_API_KEY"],
    compat_keys: &["OPENAI_API_KEY"],
    hosts: &["api.openai.com", "auth.openai.com", "chatgpt.com"],
    prefixes: &["OPENAI_"],
    ..USUAL
};
pub const OPENROUTER: Provider = Provider {
    id: "openrouter",
    title: "OpenRouter",
    hosted: Some(("https://openrouter.ai/api/v1", "openrouter/auto-code")),
    keys: &["OPENROUTER_API_KEY"],
    compat_keys: &["OPENROUTER_API_KEY"],
    hosts: &["openrouter.ai"],
    prefixes: &["OPENROUTER_"],
    ..USUAL
};
pub const OLLAMA: Provider = Provider {
    id: "ollama",
    title: "Ollama",
    needs: "local models, no key; start `ollama serve` first",
    asks: &["model", "base_url"],
    keys: &["OLLAMA_API_KEY"],
    prefixes: &["OLLAMA_"],
    ..USUAL
};
pub const COMPAT: Provider = Provider {
    id: "compat",
    title: "Another OpenAI-compatible server",
    needs: "llama-server, vLLM, LM Studio, DeepSeek",
    asks: &["base_url", "api_key", "model"],
    base_variable: OPENAI.base_variable,
    keys: &["BAILIWICK_API_KEY"],
    ..USUAL
};
pub const GOOGLE: Provider = Provider {
    id: "gemini",
    title: "Google (Gemini)",
    hosted: Some(("https://generativelanguage.googleapis.com/v1beta/openai", "gemini-pro-latest")),
    keys: &["GEMINI_API_KEY"],
    compat_keys: &["GEMINI_API_KEY", "BAILIWICK_API_KEY"],
    hosts: &["generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com", "oauth2.googleapis.com"],
    prefixes: &["GEMINI_", "GOOGLE_"],
    ..USUAL
};
pub const CHATGPT: Provider = Provider {
    id: "chatgpt",
    title: "A ChatGPT plan",
    needs: "needs `bailiwick login chatgpt`",
    asks: &["model"],
    format: Format::Responses,
    ..USUAL
};
// A cloud's format is that of its models other than Claude. Its variables and hosts open far more than models, so an
// external agent is given none of them.
pub const BEDROCK: Provider = Provider {
    id: "bedrock",
    title: "Amazon Bedrock",
    needs: "needs AWS credentials or a Bedrock API key",
    keys: &["AWS_BEARER_TOKEN_BEDROCK"],
    ..USUAL
};
pub const VERTEX: Provider = Provider {
    id: "vertex",
    title: "Google Vertex AI",
    needs: "needs `gcloud auth application-default login`",
    asks: &["model"],
    ..USUAL
};
pub const AZURE: Provider = Provider {
    id: "azure",
    title: "Microsoft Azure",
    needs: "needs a resource's address, and its key or `az login`",
    asks: &["base_url", "api_key", "model"],
    format: Format::Responses,
    keys: &["AZURE_OPENAI_API_KEY", "AZURE_API_KEY", "ANTHROPIC_FOUNDRY_API_KEY", "AZURE_OPENAI_AD_TOKEN"],
    ..USUAL
};
const DEEPSEEK: Provider = Provider {
    keys: &["DEEPSEEK_API_KEY"],
    compat_keys: &["DEEPSEEK_API_KEY", "BAILIWICK_API_KEY"],
    hosts: &["api.deepseek.com"],
    prefixes: &["DEEPSEEK_"],
    ..USUAL
};
/// Only Cursor's own agent can use it.
pub(crate) const CURSOR: Provider = Provider { hosts: &["*.cursor.sh"], prefixes: &["CURSOR_"], ..USUAL };
