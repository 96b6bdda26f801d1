//! A request to run a tool, from a model, an MCP client or the user.

use serde_json::Value;

use crate::secrets::{Redacted, Redactor};

/// The argument names that best summarise a call, in order of preference.
const SUMMARY_KEYS: [&str; 6] = ["command", "pattern", "query", "url", "path", "handle"];
const SUMMARY_CHARS: usize = 200;

pub struct ToolCall {
    /// Unique within one reply.
    pub id: String,
    pub name: String,
    pub arguments: Arguments,
}

/// A call's arguments. They are parsed and redacted once, when this is made.
pub struct Arguments {
    /// What the tool is given. It is not redacted, so it is never stored or shown.
    pub value: Result<Value, ArgumentsError>,
    /// The text as it was written, for the transcript and the call's record.
    pub redacted: Redacted,
    /// The call in one line for the screen, such as its command or its path.
    pub summary: String,
}

/// Why a call has no arguments that a tool could be given.
#[derive(Debug, thiserror::Error)]
pub enum ArgumentsError {
    #[error(transparent)]
    NotJson(#[from] serde_json::Error),
    #[error("the output limit cut them off")]
    CutOff,
}

impl ToolCall {
    /// A call with a generated id, for calls that do not come from a model.
    pub fn new(name: impl Into<String>, arguments: Arguments) -> Self {
        Self { id: format!("c{:08x}", fastrand::u32(..)), name: name.into(), arguments }
    }

    pub fn is_cut_off(&self) -> bool {
        matches!(self.arguments.value, Err(ArgumentsError::CutOff))
    }
}

impl Arguments {
    /// Reads JSON text. A blank text stands for no arguments.
    pub fn parse(text: &str, redactor: &Redactor) -> Self {
        let text = if text.trim().is_empty() { "{}" } else { text };
        let text = &*crate::system::json::with_whole_characters(text);
        match serde_json::from_str(text) {
            Ok(value) => Self::of_valid_json(value, text, redactor),
            Err(cause) => Self::unusable(text, cause.into(), redactor),
        }
    }

    pub fn from_value(value: Value, redactor: &Redactor) -> Self {
        let text = value.to_string();
        Self::of_valid_json(value, &text, redactor)
    }

    /// Arguments that cannot be passed to a tool, because of `cause`. They are still recorded.
    pub fn unusable(text: &str, cause: ArgumentsError, redactor: &Redactor) -> Self {
        let redacted = redactor.redact_json(text);
        Self { value: Err(cause), summary: summarise(&Value::Null, &redacted), redacted }
    }

    fn of_valid_json(value: Value, text: &str, redactor: &Redactor) -> Self {
        let redacted = redactor.redact_valid_json(text);
        let summary = if redacted.as_str() == text {
            summarise(&value, &redacted)
        } else {
            // `value` holds a secret, so the summary cannot come from it.
            summarise(&serde_json::from_str(&redacted).unwrap_or_default(), &redacted)
        };
        Self { value: Ok(value), redacted, summary }
    }
}

/// The argument that says most about a call, such as its command or its path.
pub fn main_argument(arguments: &Value) -> Option<&str> {
    SUMMARY_KEYS.iter().find_map(|key| arguments[key].as_str())
}

fn summarise(arguments: &Value, text: &str) -> String {
    let summary = main_argument(arguments).unwrap_or(if text == "{}" { "" } else { text });
    summary.chars().take(SUMMARY_CHARS).map(|c| if c.is_control() { ' ' } else { c }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_value_for_the_tool_keeps_a_secret() {
        let redactor = Redactor::default().with_secrets(["swordfish".to_owned()]);
        let arguments = Arguments::parse(r#"{"command":  "login sword\u0066ish"}"#, &redactor);
        assert_eq!(arguments.value.unwrap()["command"], "login swordfish");
        assert!(arguments.summary.starts_with("login [REDACTED:secret#"));
        assert_eq!(arguments.redacted.as_str(), format!(r#"{{"command":  "{}"}}"#, arguments.summary));

        let broken = Arguments::parse(r#"{"command": "login swordfish"#, &redactor);
        assert!(
            broken.value.is_err() && !format!("{} {}", broken.redacted, broken.summary).contains("sword")
        );
    }
}
