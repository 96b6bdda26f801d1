//! Repairs the JSON that JavaScript and Python write and `serde_json` refuses. It also shows a value as text.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

/// `serde_json` stops at 128 levels.
const MAX_DEPTH: usize = 100;
const TOO_DEEP: &str = "\"(left out: nested over 100 levels deep)\"";

/// Replaces each half of a surrogate pair with U+FFFD. A program writes one when it cuts a text through an emoji.
pub fn with_whole_characters(text: &str) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)\\\\|\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}|(\\u[dD][89a-fA-F][[:xdigit:]]{2})").unwrap()
    });
    if !text.contains("\\ud") && !text.contains("\\uD") {
        return text.into();
    }
    ESCAPE.replace_all(
        text,
        |found: &Captures| if found.get(1).is_some() { "\\ufffd".to_owned() } else { found[0].to_owned() },
    )
}

/// Also turns `NaN`, `Infinity` and numbers out of range into strings, escapes control characters in strings, and
/// puts a note in place of what is nested too deeply.
pub fn mended(text: &str) -> String {
    let text = with_whole_characters(text);
    let (mut out, mut depth, mut rest) = (String::with_capacity(text.len()), 0usize, &*text);
    while let Some(first) = rest.chars().next() {
        let is_word = |c: char| c.is_ascii_alphanumeric() || "+-.".contains(c);
        let length = match first {
            '"' => string_length(rest),
            _ if is_word(first) => rest.find(|c| !is_word(c)).unwrap_or(rest.len()),
            _ => first.len_utf8(),
        };
        let (token, after) = rest.split_at(length);
        depth += usize::from(matches!(first, '[' | '{'));
        match first {
            '[' | '{' if depth == MAX_DEPTH + 1 => out += TOO_DEEP,
            _ if depth > MAX_DEPTH => {}
            '"' => token
                .chars()
                .for_each(|c| if c < ' ' { out += &format!("\\u{:04x}", c as u32) } else { out.push(c) }),
            _ if token.parse::<f64>().is_ok_and(|number| !number.is_finite()) => {
                out += &format!("\"{token}\"")
            }
            _ => out += token,
        }
        depth = depth.saturating_sub(matches!(first, ']' | '}').into());
        rest = after;
    }
    out
}

/// The length of the string at the start of `text`, with its quotes.
pub fn string_length(text: &str) -> usize {
    let mut bytes = text.bytes().enumerate().skip(1);
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'"' => return at + 1,
            b'\\' => _ = bytes.next(),
            _ => {}
        }
    }
    text.len()
}

/// A string without its quotes, and any other value as JSON.
pub fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn read(text: &str) -> Value {
        serde_json::from_str(&mended(text)).unwrap()
    }

    #[test]
    fn what_other_languages_write_is_read() {
        assert_eq!(
            read(r#"["a\ud83d", "\uDE00\ud83d\ude00", "\\ud83d"]"#),
            json!(["a\u{fffd}", "\u{fffd}😀", "\\ud83d"])
        );
        assert_eq!(
            read("[NaN, -Infinity, 1e999, 1e9, true, \"NaN\t\\\"[\"]"),
            json!(["NaN", "-Infinity", "1e999", 1e9, true, "NaN\t\"["])
        );
        let deep = read(&format!(r#"{{"a":{}1{},"b":2}}"#, "[".repeat(200), "]".repeat(200)));
        assert!(deep["b"] == 2 && deep["a"].to_string().contains("left out"));
    }
}
