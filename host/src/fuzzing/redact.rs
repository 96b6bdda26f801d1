//! Fuzzes redaction, of whole texts, of streams and of JSON.

use std::sync::Arc;

use serde::de::IgnoredAny;

use crate::secrets::{RedactStream, Redactor};

const SECRET: &str = "blue-moon-4711";

/// The first byte of `data` places a known secret in the rest, and the second sets the size of
/// chunks. The secret must go, the lines must stay, and neither a second pass nor chunking may
/// change the result.
pub fn redact(data: &[u8]) {
    let [place, size, rest @ ..] = super::bounded(data) else { return };
    let given = String::from_utf8_lossy(rest);
    let (before, after) = given.split_at(given.floor_char_boundary(given.len() * usize::from(*place) / 255));
    let text = [before, SECRET, after].concat();
    let redactor = Arc::new(Redactor::default().with_secrets([SECRET.to_owned()]));

    let redacted = redactor.redact(&text);
    assert!(!redacted.contains(SECRET), "a known secret survived in {text:?}");
    assert_eq!(redacted.matches('\n').count(), text.matches('\n').count(), "lines moved in {text:?}");
    assert_eq!(redactor.redact(&redacted), redacted, "a second pass changed {text:?}");
    let chunked = streamed(&redactor, &text, usize::from(size % 32) + 1);
    assert_eq!(chunked, redacted.as_str(), "chunking changed {text:?}");

    if serde_json::from_str::<IgnoredAny>(&text).is_ok() {
        let json = redactor.redact_json(&text);
        assert!(serde_json::from_str::<IgnoredAny>(&json).is_ok(), "redaction broke the JSON {text:?}");
    }
}

fn streamed(redactor: &Arc<Redactor>, mut text: &str, size: usize) -> String {
    let mut stream = RedactStream::new(Arc::clone(redactor));
    let mut out = String::new();
    while !text.is_empty() {
        let (chunk, rest) = text.split_at(text.ceil_char_boundary(size.min(text.len())));
        out.push_str(&stream.push(chunk));
        text = rest;
    }
    out.push_str(&stream.finish());
    out
}
