//! The type of text that has been through redaction.
//!
//! Only a [`Redactor`](super::Redactor) can turn a `String` into a [`Redacted`], so no caller can forget to
//! redact. Redacted text can then be sliced, and joined with other redacted text, string literals and
//! numbers. `FromSql` and `Deserialize` exist so that the store can read back the redacted text that it was
//! given.

use std::fmt::{self, Write};
use std::ops::{Deref, Range};

use rusqlite::types::{FromSql, FromSqlResult, ValueRef};
use serde::{Deserialize, Serialize};

use crate::system::Size;

/// Text without known secrets: the only text that the store, a transformer or a provider accepts.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Redacted(pub(super) String);

/// A borrowed part of a [`Redacted`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct RedactedStr<'a>(&'a str);

/// A hash that the host computed, such as a handle. Only its hexadecimal digits are written.
#[derive(Debug, Clone, Copy)]
pub struct Hex<'a>(pub &'a str);

/// Joins redacted text, string literals and numbers: `joined!["[exit ", code, "]"]`.
macro_rules! joined {
    ($($part:expr),+ $(,)?) => {{
        let mut text = $crate::secrets::Redacted::default();
        $(text.push(&$part);)+
        text
    }};
}
pub(crate) use joined;

/// What can be joined to redacted text. Other modules cannot name this trait, so they cannot add to it.
pub trait Joinable: fmt::Display {}

impl Joinable for Redacted {}
impl Joinable for &Redacted {}
impl Joinable for RedactedStr<'_> {}
impl Joinable for &'static str {}
impl Joinable for Hex<'_> {}
impl Joinable for Size {}
impl Joinable for i32 {}
impl Joinable for u32 {}
impl Joinable for u64 {}
impl Joinable for usize {}

impl Redacted {
    /// Wraps a string literal, which cannot contain a user's secret.
    pub fn fixed(text: &'static str) -> Redacted {
        Redacted(text.to_owned())
    }

    /// The parts in order, with `separator` between them.
    pub fn join(parts: impl IntoIterator<Item = impl Joinable>, separator: &'static str) -> Redacted {
        let mut text = Redacted::default();
        for (index, part) in parts.into_iter().enumerate() {
            if index > 0 {
                text.push(&separator);
            }
            text.push(&part);
        }
        text
    }

    pub fn push(&mut self, part: &impl Joinable) {
        // Writing to a string cannot fail.
        let _ = write!(self.0, "{part}");
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn into_string(self) -> String {
        self.0
    }

    /// The whole text, for cutting without a copy.
    pub fn borrowed(&self) -> RedactedStr<'_> {
        RedactedStr(&self.0)
    }

    /// Like [`RedactedStr::slice`], but returns an owned copy.
    pub fn slice(&self, range: Range<usize>) -> Redacted {
        self.borrowed().slice(range).into()
    }

    /// Keeps the text before the byte `at`, and gives the rest.
    pub fn split_off(&mut self, at: usize) -> Redacted {
        Redacted(self.0.split_off(at))
    }

    /// At most `bytes` of the start, in whole characters, with `…` where it was cut.
    pub fn head(&self, bytes: usize) -> Redacted {
        let start = self.borrowed().slice(0..bytes);
        joined![start, if start.len() < self.len() { "…" } else { "" }]
    }

    /// Like [`Self::head`], but on one line, with each run of white space as a single space.
    pub fn one_line(&self, bytes: usize) -> Redacted {
        Redacted::join(self.head(bytes).borrowed().words(), " ")
    }

    /// The text with `replacement` in place of each character that `matches`.
    pub fn replace_chars(&self, matches: fn(char) -> bool, replacement: &'static str) -> Redacted {
        Redacted(self.0.replace(matches, replacement))
    }

    /// If the text is a JSON object, those of its values that are strings.
    pub fn json_strings(&self) -> Option<Vec<Redacted>> {
        let fields: serde_json::Map<_, _> = serde_json::from_str(&self.0).ok()?;
        Some(fields.values().filter_map(|value| Some(Redacted(value.as_str()?.to_owned()))).collect())
    }
}

impl<'a> RedactedStr<'a> {
    /// Wraps a string literal, which cannot contain a user's secret.
    pub const fn fixed(text: &'static str) -> Self {
        Self(text)
    }

    pub fn as_str(self) -> &'a str {
        self.0
    }

    /// A range of bytes. An end that is inside a character, or past the text, moves back.
    pub fn slice(self, range: Range<usize>) -> Self {
        let end = self.0.floor_char_boundary(range.end);
        Self(&self.0[self.0.floor_char_boundary(range.start.min(end))..end])
    }

    pub fn split_at(self, at: usize) -> (Self, Self) {
        let (before, after) = self.0.split_at(at);
        (Self(before), Self(after))
    }

    /// The substring that `pick` returns, such as [`str::trim`]. The lifetime bound lets `pick` return only a
    /// part of the text or a literal, so the result is still redacted.
    pub fn part(self, pick: impl for<'t> FnOnce(&'t str) -> &'t str) -> Self {
        Self(pick(self.0))
    }

    /// The parts that each end with one of the `ends`, and what follows the last.
    pub fn split_after(self, ends: &'static [char]) -> impl Iterator<Item = Self> {
        self.0.split_inclusive(ends).map(Self)
    }

    pub fn words(self) -> impl Iterator<Item = Self> {
        self.0.split_whitespace().map(Self)
    }
}

impl From<RedactedStr<'_>> for Redacted {
    fn from(part: RedactedStr<'_>) -> Self {
        Self(part.0.to_owned())
    }
}

impl FromSql for Redacted {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        String::column_result(value).map(Self)
    }
}

impl Deref for Redacted {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Deref for RedactedStr<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        self.0
    }
}

impl fmt::Display for Redacted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl fmt::Display for RedactedStr<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.0)
    }
}

impl fmt::Display for Hex<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().filter(char::is_ascii_hexdigit).try_for_each(|digit| f.write_char(digit))
    }
}
