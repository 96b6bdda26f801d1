//! The `write` tool: a whole file, saved the way the old one was.

use cofferdam_sdk::workspace::{self, FileError};
use cofferdam_sdk::{Claim, Output, Result, Tool};
use memchr::memmem;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::encoding::{BOM, Ending, loses_bytes, not_text, without_bom};
use crate::{LARGEST_READ, MARKER};

/// Create or replace a whole file.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Write {
    path: String,
    content: String,
}

impl Tool for Write {
    const NAME: &'static str = "write";

    fn claims(&self) -> Result<Vec<Claim>> {
        Ok(vec![Claim::Write(self.path.clone())])
    }

    fn call(self) -> Result<Output> {
        let Self { path, content } = self;
        let (verb, bytes) = match workspace::read(&path, 0, LARGEST_READ) {
            Ok(old) => {
                let bytes = saved_like(&old, &content);
                ("Replaced", bytes.map_err(|cause| format!("`{path}` was not written: {cause}"))?)
            }
            Err(FileError::NotFound(_)) => ("Created", content.into_bytes()),
            Err(error) => return Err(error.into()),
        };
        workspace::write(&path, &bytes)?;
        let unit = if bytes.len() == 1 { "byte" } else { "bytes" };
        Ok(Output::text(format!("{verb} `{path}` ({} {unit})", bytes.len())))
    }
}

/// Gives `content` the byte order mark and line endings of `old`, unless it would destroy text
/// that the model never saw.
fn saved_like(old: &[u8], content: &str) -> Result<Vec<u8>, &'static str> {
    if loses_bytes(old, content) {
        return Err("it is not UTF-8, and U+FFFD in `content` would replace its real bytes; use `edit`");
    }
    if content.matches(MARKER).count() > memmem::find_iter(old, MARKER).count() {
        return Err(
            "a redaction marker in `content` would replace a real secret; use `edit` on the text around it",
        );
    }
    let text = match Ending::of(old) {
        Some(ending) if not_text(old).is_none() => ending.apply(content),
        _ => content.to_owned(),
    };
    Ok(if old.starts_with(BOM) { [BOM, without_bom(text.as_bytes())].concat() } else { text.into_bytes() })
}

#[cfg(test)]
mod tests {
    use super::*;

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
