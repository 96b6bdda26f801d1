//! The `write` tool: a whole file, saved the way the old one was.

use cofferdam_sdk::workspace::{self, FileError};
use cofferdam_sdk::{Claim, Output, Result, Tool};
use encoding_rs::UTF_8;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::charset::{NAME_ENCODING, declared, encode, is_legacy, is_utf16};
use crate::text::{Ending, is_binary};
use crate::{LARGEST_READ, MARKER, unmasked};

const MARK: char = '\u{FEFF}';

/// Create or replace a whole file.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Write {
    path: String,
    content: String,
    /// Like shift_jis, if not UTF-8
    encoding: Option<String>,
}

impl Tool for Write {
    const NAME: &'static str = "write";

    fn claims(&self) -> Result<Vec<Claim>> {
        Ok(vec![Claim::Write(self.path.clone())])
    }

    fn call(self) -> Result<Output> {
        let Self { path, content, encoding } = self;
        let not_written = |cause| format!("`{path}` was not written: {cause}");
        let old = match workspace::read(&path, 0, LARGEST_READ) {
            Err(FileError::NotFound(_)) => None,
            old => Some(old?),
        };
        if old.is_some() && workspace::has_unseen_change(&path)? {
            return Err(not_written(
                "it has changed since you last saw it; `read` it again, and keep that change".into(),
            )
            .into());
        }
        let content = if old.is_some() { unmasked(&path, content)? } else { content };
        let bytes = saved_like(old.as_deref(), &content, encoding.as_deref()).map_err(not_written)?;
        workspace::write(&path, &bytes)?;
        let verb = if old.is_some() { "Replaced" } else { "Created" };
        let unit = if bytes.len() == 1 { "byte" } else { "bytes" };
        let named = encoding
            .filter(|label| !label.trim().is_empty())
            .map(|label| format!(" in {label}"))
            .unwrap_or_default();
        Ok(Output::text(format!("{verb} `{path}` ({} {unit}{named})", bytes.len())))
    }
}

/// Gives `content` the encoding, byte order mark and line endings of `old`, unless it would destroy text
/// that the model never saw.
fn saved_like(old: Option<&[u8]>, content: &str, label: Option<&str>) -> Result<Vec<u8>, String> {
    let declared = declared(old.unwrap_or_default(), label)?;
    let encoding = declared.unwrap_or(UTF_8);
    let Some(old) = old else {
        // Few programs recognise UTF-16 without a byte order mark.
        return encode(&marked(content, is_utf16(encoding)), encoding);
    };
    let (text, had_bad_bytes) = encoding.decode_without_bom_handling(old);
    let is_text = !is_binary(text.as_bytes());
    if declared.is_none() && is_text && is_legacy(old) && !content.is_ascii() {
        return Err(format!(
            "it is not UTF-8, and `content` is not plain ASCII; {NAME_ENCODING}, or utf-8 to convert it"
        ));
    }
    if had_bad_bytes && content.contains(char::REPLACEMENT_CHARACTER) {
        return Err(format!(
            "it is not {}, and U+FFFD in `content` would replace its real bytes; use `edit`",
            encoding.name()
        ));
    }
    if content.matches(MARKER).count() > text.matches(MARKER).count() {
        return Err(
            "a redaction marker in `content` stands for no secret of this file, and is no value; use `edit` on the text around it"
                .into(),
        );
    }
    let content = Ending::of(text.as_bytes())
        .filter(|_| is_text)
        .map_or_else(|| content.to_owned(), |ending| ending.apply(content));
    encode(&marked(&content, text.starts_with(MARK)), encoding)
}

fn marked(content: &str, has_mark: bool) -> String {
    if has_mark && !content.starts_with(MARK) { format!("{MARK}{content}") } else { content.to_owned() }
}

#[cfg(test)]
mod tests {
    fn saved_like(old: &[u8], content: &str) -> Result<Vec<u8>, String> {
        super::saved_like(Some(old), content, None)
    }

    #[test]
    fn bom_and_crlf_are_kept_and_never_doubled() {
        for content in ["a\nb\n", "\u{FEFF}a\r\nb\n"] {
            assert_eq!(saved_like(b"\xEF\xBB\xBFx\r\n", content).unwrap(), b"\xEF\xBB\xBFa\r\nb\r\n");
        }
    }

    #[test]
    fn replacement_character_is_refused_only_over_other_encodings() {
        assert!(saved_like(b"caf\xE9", "caf\u{FFFD}").is_err());
        assert!(saved_like(b"cafe", "caf\u{FFFD}").is_ok());
    }

    #[test]
    fn marker_is_refused_unless_the_file_had_it() {
        assert!(saved_like(b"key=real", "key=[REDACTED:key]").is_err());
        assert!(saved_like(b"[REDACTED:key]", "see [REDACTED:key]").is_ok());
    }
}
