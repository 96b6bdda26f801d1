//! Turns `PROVIDER/NAME`, a base URL and the environment into an address and its headers.

use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use url::Url;

use super::{Format, ModelError};

/// A provider's defaults.
pub(super) struct Provider {
    pub name: &'static str,
    pub format: Format,
    pub context_window: u32,
    pub max_output_tokens: u32,
    base_url: Option<&'static str>,
    base_url_variable: Option<&'static str>,
    key_variable: &'static str,
    needs_key: bool,
}

/// It has a key variable of its own, so that no vendor's key goes to an arbitrary server.
const COMPATIBLE: Provider = Provider {
    name: "compatible",
    format: Format::Chat,
    context_window: 32_768,
    max_output_tokens: 16_384,
    base_url: None,
    base_url_variable: None,
    key_variable: "COFFERDAM_API_KEY",
    needs_key: false,
};

static PROVIDERS: [Provider; 6] = [
    Provider {
        name: "anthropic",
        format: Format::Anthropic,
        context_window: 200_000,
        max_output_tokens: 32_000,
        base_url: Some("https://api.anthropic.com"),
        base_url_variable: Some("ANTHROPIC_BASE_URL"),
        key_variable: "ANTHROPIC_API_KEY",
        needs_key: true,
    },
    Provider {
        name: "openai",
        format: Format::Responses,
        context_window: 128_000,
        max_output_tokens: 16_384,
        base_url: Some("https://api.openai.com"),
        base_url_variable: Some("OPENAI_BASE_URL"),
        key_variable: "OPENAI_API_KEY",
        needs_key: true,
    },
    COMPATIBLE,
    Provider {
        name: "openrouter",
        context_window: 128_000,
        base_url: Some("https://openrouter.ai/api"),
        key_variable: "OPENROUTER_API_KEY",
        needs_key: true,
        ..COMPATIBLE
    },
    // Ollama cuts a long request without saying so, hence its smallest default window.
    Provider { name: "ollama", context_window: 4096, base_url: Some("http://127.0.0.1:11434"), ..COMPATIBLE },
    Provider {
        name: "llama-cpp",
        context_window: 8192,
        base_url: Some("http://127.0.0.1:8080"),
        ..COMPATIBLE
    },
];

/// Where requests go, and with which key.
pub(super) struct Endpoint {
    pub provider: &'static Provider,
    /// The name that the provider knows.
    pub model: String,
    pub url: Url,
    pub key: Option<String>,
}

impl Endpoint {
    pub fn resolve(
        model: &str,
        base_url: Option<&str>,
        variable: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, ModelError> {
        let read = |name: &str| variable(name).map(|text| text.trim().to_owned()).filter(|t| !t.is_empty());
        let unknown = || ModelError::Name {
            model: model.to_owned(),
            providers: PROVIDERS.iter().map(|provider| provider.name).collect::<Vec<_>>().join(", "),
        };
        let (prefix, name) =
            model.trim().split_once('/').filter(|(_, name)| !name.is_empty()).ok_or_else(unknown)?;
        let provider = PROVIDERS.iter().find(|p| p.name.eq_ignore_ascii_case(prefix)).ok_or_else(unknown)?;
        let chosen = base_url.map(str::to_owned).or_else(|| provider.base_url_variable.and_then(read));
        let key = read(provider.key_variable);
        if key.is_none() && provider.needs_key && chosen.is_none() {
            return Err(ModelError::MissingKey { provider: provider.name, variable: provider.key_variable });
        }
        let base = chosen.as_deref().or(provider.base_url).ok_or(ModelError::MissingBaseUrl)?;
        let endpoint = Self { provider, model: name.to_owned(), url: address(base, provider.format)?, key };
        // A key that cannot be a header fails now, before a session starts.
        endpoint.headers(false)?;
        Ok(endpoint)
    }

    pub fn headers(&self, thinking: bool) -> Result<HeaderMap, ModelError> {
        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(ACCEPT, HeaderValue::from_static("text/event-stream"));
        if let Some(key) = &self.key {
            headers.insert(AUTHORIZATION, self.secret(&format!("Bearer {key}"))?);
        }
        if self.provider.format == Format::Anthropic {
            // Gateways lag behind: they want the older version and the older key header.
            let gateway = !self.is_under("anthropic.com");
            let version = if gateway { "2023-06-01" } else { "2026-10-21" };
            headers.insert("anthropic-version", HeaderValue::from_static(version));
            if gateway && let Some(key) = &self.key {
                headers.insert("x-api-key", self.secret(key)?);
            }
            if thinking {
                let beta = HeaderValue::from_static("thinking-binding-controls-2026-08-01");
                headers.insert("anthropic-beta", beta);
            }
        }
        Ok(headers)
    }

    fn secret(&self, text: &str) -> Result<HeaderValue, ModelError> {
        let variable = self.provider.key_variable;
        let mut value = HeaderValue::from_str(text).map_err(|_| ModelError::BadKey { variable })?;
        value.set_sensitive(true);
        Ok(value)
    }

    /// Whether the host is `domain` or one of its subdomains.
    pub fn is_under(&self, domain: &str) -> bool {
        let rest = self.url.domain().and_then(|host| host.strip_suffix(domain));
        rest.is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    }

    /// The address for messages: without a password or query, which may hold a key.
    pub fn shown(&self) -> String {
        format!("{}{}", self.url.origin().ascii_serialization(), self.url.path())
    }
}

/// Adds the format's path to `base`, after `/v1` unless `base` names a version.
fn address(base: &str, format: Format) -> Result<Url, ModelError> {
    let mut url = Url::parse(base).map_err(|error| ModelError::BaseUrl(error.to_string()))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(ModelError::BaseUrl("it starts with neither http:// nor https://".to_owned()));
    }
    let leaf = match format {
        Format::Anthropic => "/messages",
        Format::Responses => "/responses",
        Format::Chat => "/chat/completions",
    };
    let path = url.path().trim_end_matches('/');
    let versioned = path.split('/').any(|segment| matches!(segment.as_bytes(), [b'v', b'0'..=b'9', ..]));
    let path = match (path.ends_with(leaf), versioned) {
        (true, _) => path.to_owned(),
        (false, true) => format!("{path}{leaf}"),
        (false, false) => format!("{path}/v1{leaf}"),
    };
    url.set_path(&path);
    Ok(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failure(model: &str, base_url: Option<&str>) -> String {
        Endpoint::resolve(model, base_url, &|_| None).err().unwrap().to_string()
    }

    #[test]
    fn base_url_works_with_or_without_a_version() {
        for base in ["http://h", "http://h/", "http://h/v1", "http://h/v1/", "http://h/v1/chat/completions"] {
            assert_eq!(address(base, Format::Chat).unwrap().as_str(), "http://h/v1/chat/completions");
        }
        let url = address("http://h/v1beta/openai?a=b", Format::Chat).unwrap();
        assert_eq!(url.as_str(), "http://h/v1beta/openai/chat/completions?a=b");
    }

    #[test]
    fn errors_name_the_next_step() {
        assert!(failure("anthropic/m", None).contains("ANTHROPIC_API_KEY"));
        assert!(failure("compatible/m", None).contains("--base-url"));
        assert!(failure("gpt", None).contains("openrouter"));
        assert!(failure("openai/m", Some("localhost:8080")).contains("http://"));
    }

    #[test]
    fn compatible_server_gets_no_vendor_key() {
        let variable = |name: &str| (name != "COFFERDAM_API_KEY").then(|| "vendor".to_owned());
        let endpoint = Endpoint::resolve("compatible/org/m", Some("http://[::1]:1"), &variable).unwrap();
        assert!(!endpoint.headers(false).unwrap().contains_key(AUTHORIZATION));
        assert_eq!(endpoint.model, "org/m");
    }

    #[test]
    fn base_url_variable_makes_the_key_optional() {
        let variable = |name: &str| (name == "OPENAI_BASE_URL").then(|| "http://u:p@localhost:1".to_owned());
        let endpoint = Endpoint::resolve("openai/m", None, &variable).unwrap();
        assert_eq!(endpoint.shown(), "http://localhost:1/v1/responses");
    }
}
