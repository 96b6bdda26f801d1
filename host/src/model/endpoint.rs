//! Turns `PROVIDER/NAME`, a base URL and the environment into an address and its headers.

use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use url::Url;

use super::dialect::Dialect;
use super::providers::{ANTHROPIC_TOKEN, PROVIDERS, Provider};
use super::{Format, ModelError};

/// The beta that lets a request say what Anthropic does with thinking whose history has changed.
pub const BINDING_BETA: &str = "thinking-binding-controls-2026-08-01";

/// Where requests go, and with which key.
pub(super) struct Endpoint {
    pub provider: &'static Provider,
    /// The name that the provider knows.
    pub model: String,
    pub url: Url,
    pub key: Option<String>,
    key_variable: &'static str,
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
        let provider = Provider::named(prefix).ok_or_else(unknown)?;
        let chosen = base_url.map(str::to_owned).or_else(|| provider.base_url_variable.and_then(read));
        let missing =
            ModelError::MissingBaseUrl { provider: provider.name, variable: provider.base_url_variable };
        let url = address(chosen.as_deref().or(provider.base_url).ok_or(missing)?, provider)?;
        let mut variables = provider.key_variables.to_vec();
        if chosen.is_some() {
            // A gateway gets its own token, and not the vendor's key beside it.
            variables.sort_by_key(|name| *name != ANTHROPIC_TOKEN);
        }
        let found = variables.into_iter().find_map(|name| Some((name, read(name)?)));
        let key_variable = found.as_ref().map_or(provider.key_variables[0], |(name, _)| name);
        if found.is_none() && provider.needs_key && (chosen.is_none() || Provider::at(&url).is_some()) {
            return Err(ModelError::MissingKey { provider: provider.name, variable: key_variable });
        }
        let endpoint =
            Self { provider, model: name.to_owned(), url, key: found.map(|(_, key)| key), key_variable };
        // A key that cannot be a header fails now, before a session starts.
        endpoint.headers(&Dialect::PLAIN, false)?;
        Ok(endpoint)
    }

    pub fn headers(&self, dialect: &Dialect, thinking: bool) -> Result<HeaderMap, ModelError> {
        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(ACCEPT, HeaderValue::from_static("text/event-stream"));
        let mut key_header = dialect.key_header;
        if self.provider.format == Format::Anthropic {
            // Gateways lag behind: they want the older version and the older key header.
            let gateway = Provider::at(&self.url).is_none_or(|owner| owner.name != self.provider.name);
            let version = if gateway { "2023-06-01" } else { "2026-10-21" };
            headers.insert("anthropic-version", HeaderValue::from_static(version));
            key_header = (gateway && self.key_variable != ANTHROPIC_TOKEN).then_some("x-api-key");
            if thinking && dialect.binds_thinking {
                headers.insert("anthropic-beta", HeaderValue::from_static(BINDING_BETA));
            }
        }
        if let Some(key) = &self.key {
            headers.insert(AUTHORIZATION, self.secret(&format!("Bearer {key}"))?);
            if let Some(name) = key_header {
                headers.insert(name, self.secret(key)?);
            }
        }
        Ok(headers)
    }

    fn secret(&self, text: &str) -> Result<HeaderValue, ModelError> {
        let variable = self.key_variable;
        let mut value = HeaderValue::from_str(text).map_err(|_| ModelError::BadKey { variable })?;
        value.set_sensitive(true);
        Ok(value)
    }

    /// The address for messages: without a password or query, which may hold a key.
    pub fn shown(&self) -> String {
        format!("{}{}", self.url.origin().ascii_serialization(), self.url.path())
    }
}

/// Adds the format's path to `base`, after `/v1` unless `base` names a version.
fn address(base: &str, provider: &Provider) -> Result<Url, ModelError> {
    let mut url = Url::parse(base).map_err(|error| ModelError::BaseUrl(error.to_string()))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(ModelError::BaseUrl("it starts with neither http:// nor https://".to_owned()));
    }
    let leaf = match provider.format {
        Format::Anthropic => "/messages",
        Format::Responses => "/responses",
        Format::Chat => "/chat/completions",
    };
    let path = url.path().trim_end_matches('/');
    let versioned = path.split('/').any(|segment| matches!(segment.as_bytes(), [b'v', b'0'..=b'9', ..]));
    let path = if path.ends_with(leaf) {
        path.to_owned()
    } else if versioned {
        format!("{path}{leaf}")
    } else {
        let prefix = Provider::at(&url)
            .filter(|_| provider.format != Format::Anthropic)
            .unwrap_or(provider)
            .path_prefix;
        format!("{}{prefix}/v1{leaf}", path.strip_suffix(prefix).unwrap_or(path))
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
        let compatible = Provider::named("compatible").unwrap();
        for base in ["https://r.services.ai.azure.com/", "https://r.services.ai.azure.com/openai"] {
            let url = address(base, Provider::named("openai").unwrap()).unwrap();
            assert_eq!(url.as_str(), "https://r.services.ai.azure.com/openai/v1/responses");
        }
        for base in ["http://h", "http://h/", "http://h/v1", "http://h/v1/", "http://h/v1/chat/completions"] {
            assert_eq!(address(base, compatible).unwrap().as_str(), "http://h/v1/chat/completions");
        }
        let url = address("http://h/v1beta/openai?a=b", compatible).unwrap();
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
        assert!(!endpoint.headers(&Dialect::PLAIN, false).unwrap().contains_key(AUTHORIZATION));
        assert_eq!(endpoint.model, "org/m");
    }

    #[test]
    fn base_url_variable_makes_the_key_optional() {
        let variable = |name: &str| (name == "OPENAI_BASE_URL").then(|| "http://u:p@localhost:1".to_owned());
        let endpoint = Endpoint::resolve("openai/m", None, &variable).unwrap();
        assert_eq!(endpoint.shown(), "http://localhost:1/v1/responses");
    }
}
