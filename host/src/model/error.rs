//! Why a model gave no reply, and how each provider's error objects map onto that.

use std::time::Duration;

use serde_json::Value;

use super::{ToolSchema, overflow, retry};
use crate::system::json;

/// The most characters of a server's message that an error repeats.
const MAX_MESSAGE_CHARS: usize = 1000;

/// Lower-case words by which servers name the thinking that a request sends back.
const THINKING_SIGNS: [&str; 4] = ["thinking", "reasoning", "signature", "encrypted"];

/// Codes for which the same request would fail again.
const FINAL_CODES: &[&str] = &[
    "insufficient_quota",
    "invalid_request_error",
    "invalid_prompt",
    "authentication_error",
    "permission_error",
    "billing_error",
    "not_found_error",
    "request_too_large",
    "misalignment_policy_violation",
    "bio_policy",
    "cyber_policy",
    "data_residency_mismatch",
];

/// Why a model cannot be used or gave no reply.
#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    #[error("cannot use model `{model}`: write PROVIDER/NAME, where PROVIDER is one of {providers}")]
    Name { model: String, providers: String },
    #[error("provider `{provider}` needs a key: set {variable}")]
    MissingKey { provider: &'static str, variable: &'static str },
    #[error("{variable} holds a line break or control character: set it to the key alone")]
    BadKey { variable: &'static str },
    #[error("provider `{provider}` needs an address: pass --base-url http://HOST/v1{}", or_set(.variable))]
    MissingBaseUrl { provider: &'static str, variable: Option<&'static str> },
    #[error("cannot use the model's base URL: {0}; write it as http://HOST:PORT/v1")]
    BaseUrl(String),
    #[error(
        "cannot use a thinking budget of {budget}: choose at least 1024 and less than \
         `max_output_tokens` ({max_output_tokens})"
    )]
    ThinkingBudget { budget: u32, max_output_tokens: u32 },
    #[error("the connection to {url} failed: {cause}; check the address and that the server runs")]
    Connection { url: String, cause: String },
    #[error(
        "the model sent nothing of its reply for {0:?}; if it is slow, raise `idle_timeout_s` in config.toml"
    )]
    Idle(Duration),
    #[error("the model's reply ended before it was complete; try again")]
    Interrupted,
    #[error("the model's reply ended early, for the reason `{0}`; try again")]
    EndedEarly(String),
    #[error("the model's reply cannot be used: {0}; try again")]
    Malformed(String),
    #[error("the model's reply has more than {limit} {unit}; lower `max_output_tokens`")]
    TooLarge { limit: usize, unit: &'static str },
    #[error("{url} answered with {found} instead of a reply stream; check the base URL")]
    NotAStream { url: String, found: String },
    /// `window` is the size of the context window, when the server names it.
    #[error("the request does not fit the model's context window: {message}")]
    Overflow { window: Option<u32>, message: String },
    /// The server's own error. `status` is missing when it came inside a stream without one.
    #[error("the model's server reported an error: {message}{}", advice(.status))]
    Server { status: Option<u16>, message: String, transient: bool, retry_after: Option<Duration> },
}

fn or_set(variable: &Option<&str>) -> String {
    variable.map(|name| format!(", or set {name}")).unwrap_or_default()
}

fn advice(status: &Option<u16>) -> String {
    let Some(status) = status else { return String::new() };
    let step = match status {
        401 | 403 => "; check the API key",
        402 => "; add credit to the account",
        404 => "; check the model's name and the base URL",
        429 => "; wait, or check the account's limits",
        500.. => "; try again later",
        _ => "",
    };
    format!(" (HTTP {status}{step})")
}

impl ModelError {
    /// Reads an error body or event, in which the error is flat or nested under `error`, and may be in a list.
    pub(super) fn reported(status: Option<u16>, body: &Value) -> Self {
        let body = body.get(0).unwrap_or(body);
        let error = if body["error"].is_null() { body } else { &body["error"] };
        let mut message = json::plain(if error["message"].is_null() { error } else { &error["message"] });
        // OpenRouter keeps the provider's own words apart.
        if let Some(raw) = error["metadata"].get("raw").filter(|raw| !raw.is_null()) {
            message = format!("{message}: {}", json::plain(raw));
        }
        let message = printable(&message);
        let status = status.or_else(|| number(&error["code"]).filter(|code| (400..600).contains(code)));
        let codes = [&error["code"], &error["type"]].map(|code| code.as_str().unwrap_or_default());
        let may_be_overflow =
            !matches!(status, Some(401..=404 | 429)) && !codes.contains(&"rate_limit_exceeded");
        if may_be_overflow && codes.iter().chain([&&*message]).any(|text| overflow::is_overflow(text)) {
            let window =
                number(&error["n_ctx"]).or_else(|| overflow::named_window(&message)).filter(|size| *size > 0);
            return Self::Overflow { window, message };
        }
        let transient = match status {
            Some(status) => {
                matches!(status, 408 | 409 | 429 | 500..) && !codes.contains(&"insufficient_quota")
            }
            None => !FINAL_CODES.iter().any(|code| codes.contains(code)),
        };
        Self::Server { status, retry_after: retry::wait_in_words(&message), message, transient }
    }

    pub(super) fn ended_early(reason: &str) -> Self {
        Self::EndedEarly(printable(reason))
    }

    /// A server refers to a tool by its place, as in `tools[3]` or `tools.3`. This adds the name.
    pub(super) fn naming_tool(mut self, tools: &[ToolSchema]) -> Self {
        if let Self::Server { message, .. } = &mut self
            && let Some(rest) = ["function_declarations[", "tools[", "tools."]
                .iter()
                .find_map(|lead| message.split(lead).nth(1))
            && let Some(place) = rest
                .split(|c: char| !c.is_ascii_digit())
                .next()
                .and_then(|digits| digits.parse::<usize>().ok())
            && let Some(tool) = tools.get(place)
        {
            *message += &format!(" (that is the tool `{}`)", printable(&tool.name));
        }
        self
    }

    /// Whether the server refused the request for something about thinking.
    pub fn blames_thinking(&self) -> bool {
        let Self::Server { status: Some(400 | 422), message, .. } = self else { return false };
        let lower = message.to_lowercase();
        THINKING_SIGNS.iter().any(|sign| lower.contains(*sign))
    }

    /// Some servers repeat the key that they refuse. A very short key is a placeholder.
    pub(super) fn without_key(mut self, key: Option<&str>) -> Self {
        if let Some(key) = key.filter(|key| key.len() >= 8)
            && let Self::Server { message, .. } | Self::Overflow { message, .. } = &mut self
        {
            *message = message.replace(key, "[key]");
        }
        self
    }
}

fn number<T: TryFrom<u64>>(value: &Value) -> Option<T> {
    T::try_from(value.as_u64()?).ok()
}

/// One bounded line that is safe on a terminal.
pub(super) fn printable(message: &str) -> String {
    let message = message.trim();
    if message.is_empty() {
        return "no reason given".to_owned();
    }
    let mut rest = message.chars().map(|c| if c.is_control() { ' ' } else { c });
    let mut line: String = rest.by_ref().take(MAX_MESSAGE_CHARS).collect();
    if rest.next().is_some() {
        // Cutting at a space leaves no half of a key, which redaction would miss.
        line.truncate(line.rfind(' ').unwrap_or(0));
        line.push('…');
    }
    line
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn overflow_is_recognised_with_the_window_that_the_server_names() {
        for (error, expected) in [
            (json!({"message": "prompt is too long: 250 tokens > 200 maximum"}), Some(200)),
            (json!({"message": "This model's maximum context length is 8192 tokens."}), Some(8192)),
            (json!({"type": "exceed_context_size_error", "n_ctx": 4096}), Some(4096)),
            (json!({"code": "context_length_exceeded", "message": "Too long."}), None),
        ] {
            let error = ModelError::reported(Some(400), &json!({"error": error}));
            assert!(matches!(error, ModelError::Overflow { window, .. } if window == expected), "{error}");
        }
    }

    #[test]
    fn message_shows_neither_the_key_nor_an_escape_code() {
        let error = ModelError::reported(Some(401), &json!({"error": "bad key hunter2hunter2\u{1b}[2J"}));
        let text = error.without_key(Some("hunter2hunter2")).to_string();
        assert!(text.ends_with("bad key [key] [2J (HTTP 401; check the API key)"), "{text}");
    }
}
