//! The table of providers: where each one is, and how its servers differ from others of their wire format.

use url::Url;

use super::Format;
use super::dialect::{CacheMarks, Dialect, Reasoning, ThinkingField};

/// A provider's defaults.
pub struct Provider {
    pub name: &'static str,
    pub(super) format: Format,
    /// For a model that is not in the catalogue.
    pub(super) context_window: u32,
    pub(super) max_output_tokens: u32,
    pub(super) base_url: Option<&'static str>,
    pub(super) base_url_variable: Option<&'static str>,
    /// What comes before `/v1` in an address that names no version.
    pub(super) path_prefix: &'static str,
    /// The first that is set holds the key.
    pub key_variables: &'static [&'static str],
    pub needs_key: bool,
    /// Its own domains. A server there speaks its dialect, whatever provider the user names.
    domains: &'static [&'static str],
    /// A gateway passes on this provider's rules for a model with one of these words in its name.
    model_words: &'static [&'static str],
    pub(super) local_server: Option<LocalServer>,
    dialect: Dialect,
}

/// A server whose window is its own setting, so that it must be asked.
#[derive(Clone, Copy)]
pub(super) enum LocalServer {
    Ollama,
    LlamaCpp,
    LmStudio,
}

const PLAIN: Dialect = Dialect::PLAIN;

/// It has a key variable of its own, so that no vendor's key goes to an arbitrary server.
const COMPATIBLE: Provider = Provider {
    name: "compatible",
    format: Format::Chat,
    context_window: 32_768,
    max_output_tokens: 16_384,
    base_url: None,
    base_url_variable: None,
    path_prefix: "",
    key_variables: &["COFFERDAM_API_KEY"],
    needs_key: false,
    domains: &[],
    model_words: &[],
    local_server: None,
    dialect: PLAIN,
};
const HOSTED: Provider =
    Provider { context_window: 128_000, max_output_tokens: 8192, needs_key: true, ..COMPATIBLE };
const OPENAI: Provider = Provider {
    name: "openai",
    format: Format::Responses,
    max_output_tokens: 16_384,
    base_url: Some("https://api.openai.com"),
    base_url_variable: Some("OPENAI_BASE_URL"),
    key_variables: &["OPENAI_API_KEY"],
    domains: &["openai.com"],
    model_words: &["gpt-5", "gpt-6"],
    dialect: Dialect { output_limit_field: "max_completion_tokens", effort_by_default: true, ..PLAIN },
    ..HOSTED
};

pub static PROVIDERS: [Provider; 13] = [
    Provider {
        name: "anthropic",
        format: Format::Anthropic,
        context_window: 200_000,
        max_output_tokens: 32_000,
        base_url: Some("https://api.anthropic.com"),
        base_url_variable: Some("ANTHROPIC_BASE_URL"),
        key_variables: &["ANTHROPIC_API_KEY", ANTHROPIC_TOKEN],
        domains: &["anthropic.com"],
        model_words: &["claude"],
        // What gateways to Bedrock and Vertex accept. `ANTHROPIC_ITSELF` has the rest.
        dialect: Dialect { cache_marks: CacheMarks::Blocks, ..PLAIN },
        ..HOSTED
    },
    OPENAI,
    Provider {
        name: "gemini",
        base_url: Some("https://generativelanguage.googleapis.com/v1beta/openai"),
        key_variables: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
        domains: &["googleapis.com"],
        model_words: &["gemini"],
        dialect: Dialect { signed_calls: true, ..PLAIN },
        ..HOSTED
    },
    Provider {
        name: "deepseek",
        base_url: Some("https://api.deepseek.com"),
        key_variables: &["DEEPSEEK_API_KEY"],
        domains: &["deepseek.com", "moonshot.ai", "moonshot.cn", "kimi.com"],
        model_words: &["deepseek", "kimi"],
        dialect: Dialect { reasoning: Reasoning::Always, ..PLAIN },
        ..HOSTED
    },
    Provider {
        name: "mistral",
        context_window: 32_768,
        base_url: Some("https://api.mistral.ai"),
        key_variables: &["MISTRAL_API_KEY"],
        domains: &["mistral.ai"],
        // Mistral, Ministral, Codestral, Devstral and Magistral.
        model_words: &["stral", "mixtral", "pixtral"],
        dialect: Dialect { asks_for_usage: false, short_call_ids: true, ..PLAIN },
        ..HOSTED
    },
    Provider {
        name: "groq",
        base_url: Some("https://api.groq.com/openai"),
        key_variables: &["GROQ_API_KEY"],
        domains: &["groq.com"],
        ..HOSTED
    },
    Provider {
        name: "xai",
        base_url: Some("https://api.x.ai"),
        key_variables: &["XAI_API_KEY"],
        domains: &["x.ai"],
        ..HOSTED
    },
    Provider {
        name: "azure",
        base_url: None,
        base_url_variable: Some("AZURE_OPENAI_ENDPOINT"),
        path_prefix: "/openai",
        key_variables: &["AZURE_OPENAI_API_KEY", "AZURE_API_KEY"],
        domains: &["openai.azure.com", "cognitiveservices.azure.com", "services.ai.azure.com"],
        model_words: &[],
        dialect: Dialect { key_header: Some("api-key"), ..OPENAI.dialect },
        ..OPENAI
    },
    Provider {
        name: "openrouter",
        max_output_tokens: 16_384,
        base_url: Some("https://openrouter.ai/api"),
        key_variables: &["OPENROUTER_API_KEY"],
        domains: &["openrouter.ai"],
        dialect: Dialect {
            cache_marks: CacheMarks::Request,
            session_field: Some("session_id"),
            thinking_field: ThinkingField::Reasoning,
            ..PLAIN
        },
        ..HOSTED
    },
    // Ollama cuts a long request without saying so, hence its smallest default window.
    Provider {
        name: "ollama",
        context_window: 4096,
        base_url: Some("http://127.0.0.1:11434"),
        local_server: Some(LocalServer::Ollama),
        ..COMPATIBLE
    },
    Provider {
        name: "llama-cpp",
        context_window: 8192,
        base_url: Some("http://127.0.0.1:8080"),
        local_server: Some(LocalServer::LlamaCpp),
        ..COMPATIBLE
    },
    Provider {
        name: "lm-studio",
        context_window: 4096,
        base_url: Some("http://127.0.0.1:1234"),
        key_variables: &["LM_API_TOKEN", "COFFERDAM_API_KEY"],
        local_server: Some(LocalServer::LmStudio),
        ..COMPATIBLE
    },
    COMPATIBLE,
];

/// The variable in which users keep the token of a gateway to Anthropic.
pub(super) const ANTHROPIC_TOKEN: &str = "ANTHROPIC_AUTH_TOKEN";

const ANTHROPIC_ITSELF: Dialect = Dialect { cache_marks: CacheMarks::Request, binds_thinking: true, ..PLAIN };

/// `PROVIDER/NAME` for a model that another agent asks for at `url`. Behind a gateway, the format tells the provider.
pub fn full_name(url: &Url, format: Format, model: &str) -> String {
    let usual = if format == Format::Anthropic { "anthropic" } else { OPENAI.name };
    format!("{}/{model}", Provider::at(url).map_or(usual, |provider| provider.name))
}

impl Provider {
    pub fn named(name: &str) -> Option<&'static Self> {
        PROVIDERS.iter().find(|provider| provider.name.eq_ignore_ascii_case(name))
    }

    /// The provider that runs the server at `url`.
    pub(super) fn at(url: &Url) -> Option<&'static Self> {
        let is_under = |domain: &&str| {
            let rest = url.domain().and_then(|host| host.strip_suffix(*domain));
            rest.is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        };
        PROVIDERS.iter().find(|provider| provider.domains.iter().any(is_under))
    }

    /// How to talk to `model` at `url`, when the user names this provider.
    pub(super) fn dialect(&self, url: &Url, model: &str) -> Dialect {
        let model = model.to_lowercase();
        let makes_it = |maker: &&Self| maker.model_words.iter().any(|word| model.contains(word));
        match Self::at(url) {
            Some(owner) if owner.format == Format::Anthropic && self.format == Format::Anthropic => {
                ANTHROPIC_ITSELF
            }
            Some(owner) if self.format != Format::Anthropic => owner.dialect,
            // A gateway gives its usage only when asked, whoever made the model.
            None if self.name == COMPATIBLE.name => {
                let maker = PROVIDERS.iter().find(makes_it).unwrap_or(self);
                Dialect { asks_for_usage: true, ..maker.dialect }
            }
            _ => self.dialect,
        }
    }
}
