//! Redacts JSON text one string at a time, which preserves its structure and white space.

use serde_json::Value;

use super::name::Name;
use super::{Redactor, assignment, marker, run_end};
use crate::system::json::string_length;

/// `text` must be valid JSON.
pub(super) fn redact(redactor: &Redactor, text: &str) -> String {
    let bytes = text.as_bytes();
    let mut out = String::with_capacity(text.len());
    // Set when the previous object key names a secret, such as `"password"`.
    let mut name = None;
    let mut at = 0;
    while at < bytes.len() {
        let end = match bytes[at] {
            b'"' => at + string_length(&text[at..]),
            b'-' | b'0'..=b'9' => {
                run_end(bytes, at, |byte| byte.is_ascii_digit() || b"+-.eE".contains(&byte))
            }
            other => {
                if other != b':' && !other.is_ascii_whitespace() {
                    name = None;
                }
                out.push(char::from(other));
                at += 1;
                continue;
            }
        };
        let written = &text[at..end];
        // A number, or a string with half of a surrogate pair, is judged as it is written.
        let value =
            serde_json::from_str::<String>(written).unwrap_or_else(|_| written.trim_matches('"').to_owned());
        let by_name = name.and_then(|name| assignment::literal(name, value.as_bytes()));
        let redacted = redactor.redact(&marker::replace(
            &value,
            &marker::arrange(value.as_bytes(), Vec::from_iter(by_name)),
            &redactor.tag_key,
        ));
        if redacted.as_str() == value {
            out.push_str(written);
        } else {
            out.push_str(&Value::String(redacted.into_string()).to_string());
        }
        name = Name::of(value.as_bytes());
        at = end;
    }
    out
}

/// `text` as it is written inside a JSON string.
pub(super) fn escape(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}
