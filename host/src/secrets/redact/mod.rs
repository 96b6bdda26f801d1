//! Replaces secrets in text with `[REDACTED:kind#tag]` markers.
//!
//! A secret is a value that the host knows, a match of a user's pattern, or a match of a built-in
//! scanner. Redaction keeps the number of lines, and leaves existing markers as they are.

mod assignment;
mod base64_forms;
mod colour;
mod env;
mod json;
mod known_values;
mod line_prefix;
mod marker;
mod name;
mod pair;
mod private_key;
mod stray_key;
mod stream;
#[cfg(test)]
mod tests;
mod token;
mod url;
mod value;
mod whole_file;

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use serde::de::IgnoredAny;

use colour::Uncoloured;
pub use env::{env_file_secrets, env_secrets, env_variables, mask_env_file};
use known_values::KnownValues;
use marker::{Kind, Span};
pub use marker::{TagKey, count_markers, marker_fault, random_key};
use name::Name;
use private_key::KeyState;
use stray_key::StrayState;
pub use stream::RedactStream;
pub use whole_file::secrets_by_context;

use super::Redacted;
use crate::system::{Pattern, PatternError};

/// A shorter known value would match all over ordinary text.
const MIN_KNOWN: usize = 4;
/// The minimum length of one line of a multi-line known value, for the same reason.
const MIN_KNOWN_LINE: usize = 8;
/// The maximum number of scans of one text, which keeps the cost linear. If the last scan still finds a
/// secret, its line may hide more, so the whole line is redacted.
const MAX_SCANS: usize = 5;

/// Why a [`Redactor`] could not be built.
#[derive(Debug, thiserror::Error)]
#[error(
    "the secret pattern `{pattern}` is not a valid regular expression; correct it in config.toml: {cause}"
)]
pub struct RedactError {
    pattern: String,
    cause: PatternError,
}

/// Finds and replaces secrets. The default has only the built-in scanners.
#[derive(Clone, Default)]
pub struct Redactor {
    known: Arc<KnownValues>,
    patterns: Arc<[Pattern]>,
    tag_key: Arc<TagKey>,
}

/// What a scan must remember of one chunk for the next.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct ScanState {
    key: KeyState,
    stray: StrayState,
    /// The last line named a secret, whose value may be on the next.
    awaited: Option<Name>,
}

impl Redactor {
    /// Also redacts the `known` values, and whatever a pattern matches within one line.
    pub fn new(
        known: impl IntoIterator<Item = String>,
        patterns: &[String],
    ) -> Result<Redactor, RedactError> {
        let patterns = patterns
            .iter()
            .map(|pattern| {
                Pattern::new(pattern).map_err(|cause| RedactError { pattern: pattern.clone(), cause })
            })
            .collect::<Result<_, _>>()?;
        Ok(Redactor { patterns, ..Redactor::default() }.with_secrets(known))
    }

    /// Makes its markers with this key, so that they are the same in each process.
    pub fn with_tag_key(self, key: TagKey) -> Redactor {
        Redactor { tag_key: Arc::new(key), ..self }
    }

    /// A copy that knows these values too. Values under four bytes are ignored.
    pub fn with_secrets(&self, secrets: impl IntoIterator<Item = String>) -> Redactor {
        let mut values = Vec::new();
        for secret in secrets {
            let secret = secret.trim();
            let shortest = if secret.contains('\n') { MIN_KNOWN_LINE } else { MIN_KNOWN };
            // Each line is a separate value, so that no match spans lines. A PEM label is public.
            let is_label = |line: &str| line.starts_with("-----") && line.ends_with("-----");
            for line in secret.lines().map(str::trim).filter(|line| line.len() >= shortest && !is_label(line))
            {
                values.push(line.to_owned());
                values.push(json::escape(line));
            }
        }
        Redactor { known: self.known.with(values), ..self.clone() }
    }

    /// `text` with each secret replaced by a marker.
    pub fn redact(&self, text: &str) -> Redacted {
        Redacted(self.redact_lines(text, &mut [ScanState::default(); MAX_SCANS]))
    }

    /// A plugin's words without secrets or control characters. It redacts before it strips, because stripping
    /// breaks the colour codes that the scanners skip, and again after, because stripping may join the halves
    /// of a secret.
    pub fn printable(&self, text: &str) -> Redacted {
        let mut text = self.redact(text).into_string();
        text.retain(|c| {
            let moves_text = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
            matches!(c, '\n' | '\t') || !(c.is_control() || moves_text)
        });
        self.redact(&text)
    }

    /// Like [`Redactor::redact`], but it sees through JSON escapes, and valid JSON stays valid.
    pub fn redact_json(&self, text: &str) -> Redacted {
        match serde_json::from_str::<IgnoredAny>(text) {
            Ok(_) => self.redact_valid_json(text),
            Err(_) => self.redact(text),
        }
    }

    /// [`Redactor::redact_json`] for a text that the caller has parsed already.
    pub fn redact_valid_json(&self, text: &str) -> Redacted {
        Redacted(json::redact(self, text))
    }

    /// Scans `text` up to once for each element of `states`, which carries that scan's state over
    /// from the previous chunk. Several scans are needed because an inserted marker creates a word boundary,
    /// which can expose a neighbouring secret.
    fn redact_lines(&self, text: &str, mut states: &mut [ScanState]) -> String {
        let mut text = Cow::from(text);
        while let [state, later @ ..] = states {
            let agree = later.iter().all(|other| other == state);
            let spans = self.find(&text, state);
            if spans.is_empty() && agree {
                later.fill(*state);
                break;
            }
            let spans = if later.is_empty() { marker::whole_lines(&text, &spans) } else { spans };
            text = marker::replace(&text, &spans, &self.tag_key).into();
            states = later;
        }
        text.into_owned()
    }

    /// The secrets of `text`, ascending and disjoint.
    fn find(&self, text: &str, state: &mut ScanState) -> Vec<Span> {
        match Uncoloured::of(text) {
            Some(plain) => {
                let spans = self.find_plain(&plain.text, state).into_iter().map(|span| plain.locate(span));
                // Also search the coloured text: a broken escape code swallows the next letter, which may be
                // the first letter of a secret.
                marker::arrange(text.as_bytes(), spans.chain(self.known.find(text.as_bytes())).collect())
            }
            None => self.find_plain(text, state),
        }
    }

    fn find_plain(&self, text: &str, state: &mut ScanState) -> Vec<Span> {
        let bytes = text.as_bytes();
        let mut spans = Vec::new();
        private_key::scan(text, &mut state.key, &mut spans);
        stray_key::scan(bytes, &mut state.stray, &mut spans);
        token::scan(bytes, &mut spans);
        spans.extend(self.known.find(bytes));
        assignment::scan(bytes, &mut state.awaited, &mut spans);
        pair::scan_calls(bytes, &mut spans);
        pair::scan_elements(bytes, &mut spans);
        url::scan(bytes, &mut spans);
        for pattern in self.patterns.iter().filter(|pattern| pattern.may_match(text)) {
            let mut start = 0;
            for line in text.split_inclusive('\n') {
                let found =
                    pattern.find_all(line.trim_end_matches(['\r', '\n'])).filter(|hit| !hit.is_empty());
                spans.extend(found.map(|hit| Span::new(start + hit.start..start + hit.end, Kind::Pattern)));
                start += line.len();
            }
        }
        marker::arrange(bytes, spans)
    }
}

/// Shows no known value.
impl fmt::Debug for Redactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redactor").field("patterns", &self.patterns.len()).finish_non_exhaustive()
    }
}

/// Where the run of accepted bytes that starts at `from` ends.
fn run_end(bytes: &[u8], from: usize, accept: impl Fn(u8) -> bool) -> usize {
    from + bytes[from..].iter().take_while(|&&byte| accept(byte)).count()
}
