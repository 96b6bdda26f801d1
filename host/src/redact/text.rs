//! The type of text that has been through redaction.

use std::fmt;
use std::ops::{Deref, Range};

use serde::{Deserialize, Serialize};

/// Text without known secrets: the only text that the store, a transformer or a provider accepts.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Redacted(String);

impl Redacted {
    /// The host's own words.
    pub fn fixed(text: &'static str) -> Redacted {
        Redacted(text.to_owned())
    }

    /// Text that the host built only from redacted parts and its own words.
    pub fn composed(text: String) -> Redacted {
        Redacted(text)
    }

    /// The parts in order, with `sep` between them.
    pub fn join<'a>(parts: impl IntoIterator<Item = &'a Redacted>, sep: &'static str) -> Redacted {
        Redacted(parts.into_iter().map(Redacted::as_str).collect::<Vec<_>>().join(sep))
    }

    /// The text, borrowed.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The text, owned.
    pub fn into_string(self) -> String {
        self.0
    }

    /// A range of bytes. An end that is inside a character, or past the text, moves back.
    pub fn slice(&self, range: Range<usize>) -> Redacted {
        let end = self.0.floor_char_boundary(range.end);
        let start = self.0.floor_char_boundary(range.start.min(end));
        Redacted(self.0[start..end].to_owned())
    }

    /// Appends `other`.
    pub fn push(&mut self, other: &Redacted) {
        self.0.push_str(&other.0);
    }
}

impl Deref for Redacted {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Redacted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
