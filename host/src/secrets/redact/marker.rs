//! The `[REDACTED:kind#tag]` markers: finding them, and putting them in place of secrets.
//!
//! The *tag* is the start of a keyed hash of the secret. So one secret always has one marker, two can be told
//! apart, and nobody without the key can test a guess against it.

use std::fmt::Write;
use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem;
use ring::hmac;

const OPENING: &str = "[REDACTED:";
const TAG_BYTES: usize = 3;

type LoadKey = Box<dyn FnOnce() -> hmac::Key + Send>;

/// The key of the tags. It is loaded for the first marker.
pub struct TagKey(LazyLock<hmac::Key, LoadKey>);

impl TagKey {
    pub fn new(load: impl FnOnce() -> Vec<u8> + Send + 'static) -> Self {
        Self(LazyLock::new(Box::new(|| hmac::Key::new(hmac::HMAC_SHA256, &load()))))
    }

    pub(super) fn write_marker(&self, out: &mut String, kind: Kind, secret: &str) {
        let _ = write!(out, "{OPENING}{}#", kind.name());
        for byte in &hmac::sign(&self.0, secret.as_bytes()).as_ref()[..TAG_BYTES] {
            let _ = write!(out, "{byte:02x}");
        }
        out.push(']');
    }
}

/// A key that lasts as long as the process.
impl Default for TagKey {
    fn default() -> Self {
        Self::new(|| random_key().into())
    }
}

pub fn random_key() -> [u8; 32] {
    ring::rand::generate(&ring::rand::SystemRandom::new()).expect("the system has random numbers").expose()
}

/// The kind of secret that a marker replaced.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Secret,
    Pattern,
    Password,
    Token,
    ApiKey,
    Jwt,
    PrivateKey,
}

impl Kind {
    const ALL: [Kind; 7] =
        [Kind::Secret, Kind::Pattern, Kind::Password, Kind::Token, Kind::ApiKey, Kind::Jwt, Kind::PrivateKey];

    fn name(self) -> &'static str {
        match self {
            Kind::Secret => "secret",
            Kind::Pattern => "pattern",
            Kind::Password => "password",
            Kind::Token => "token",
            Kind::ApiKey => "api-key",
            Kind::Jwt => "jwt",
            Kind::PrivateKey => "private-key",
        }
    }
}

/// The bytes of one secret, within one line.
#[derive(Debug, Clone, Copy)]
pub(super) struct Span {
    pub start: usize,
    pub end: usize,
    pub kind: Kind,
}

impl Span {
    pub fn new(range: Range<usize>, kind: Kind) -> Span {
        Span { start: range.start, end: range.end, kind }
    }
}

/// How many redaction markers `bytes` holds. Look-alikes of an unknown kind do not count.
pub fn count_markers(bytes: &[u8]) -> usize {
    markers(bytes).count()
}

/// Why `text` must not be used as a path, a command or an argument, if it holds a marker. Only one with a tag stands
/// for a secret that was really there.
pub fn marker_fault(text: &str) -> Option<String> {
    let marker = markers(text.as_bytes()).map(|range| &text[range]).find(|marker| marker.contains('#'))?;
    Some(format!(
        "it holds {marker}, which stands for a secret and is not its value; `edit` keeps the value in its file, and a program can read it from there"
    ))
}

/// The length of the marker that `bytes` starts with. Text that release 0.1.0 stored has markers with no tag.
pub(super) fn leading(bytes: &[u8]) -> Option<usize> {
    let rest = bytes.strip_prefix(OPENING.as_bytes())?;
    let rest = Kind::ALL.into_iter().find_map(|kind| rest.strip_prefix(kind.name().as_bytes()))?;
    let tagged = rest.strip_prefix(b"#").and_then(|rest| rest.split_at_checked(2 * TAG_BYTES));
    let rest = tagged.filter(|(tag, _)| tag.iter().all(u8::is_ascii_hexdigit)).map_or(rest, |(_, rest)| rest);
    rest.starts_with(b"]").then(|| bytes.len() - rest.len() + 1)
}

pub(super) fn markers(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    memmem::find_iter(bytes, OPENING).filter_map(move |at| Some(at..at + leading(&bytes[at..])?))
}

/// Sorts spans, merges those that overlap, and excludes the parts that are already markers.
pub(super) fn arrange(bytes: &[u8], mut spans: Vec<Span>) -> Vec<Span> {
    if spans.is_empty() {
        return spans;
    }
    spans.sort_by_key(|span| span.start);
    spans.dedup_by(|next, previous| {
        let overlaps = next.start < previous.end;
        if overlaps {
            previous.end = previous.end.max(next.end);
        }
        overlaps
    });
    let markers: Vec<_> = markers(bytes).collect();
    let mut outside = Vec::with_capacity(spans.len());
    for Span { mut start, end, kind } in spans {
        let first = markers.partition_point(|marker| marker.end <= start);
        for marker in markers[first..].iter().take_while(|marker| marker.start < end) {
            if start < marker.start {
                outside.push(Span::new(start..marker.start, kind));
            }
            start = marker.end;
        }
        if start < end {
            outside.push(Span::new(start..end, kind));
        }
    }
    outside
}

/// Widens the ascending `spans` to whole lines, without line ends. Each line appears once.
pub(super) fn whole_lines(text: &str, spans: &[Span]) -> Vec<Span> {
    let mut lines: Vec<Span> = Vec::new();
    for span in spans {
        if lines.last().is_none_or(|line| line.end < span.end) {
            let start = text[..span.start].rfind('\n').map_or(0, |at| at + 1);
            let end = span.end + text[span.end..].lines().next().map_or(0, str::len);
            lines.push(Span::new(start..end, Kind::Secret));
        }
    }
    lines
}

/// `text` with a marker for each of the ascending, disjoint `spans`.
pub(super) fn replace(text: &str, spans: &[Span], key: &TagKey) -> String {
    let mut out = String::with_capacity(text.len());
    let mut done = 0;
    for span in spans {
        out.push_str(&text[done..span.start]);
        key.write_marker(&mut out, span.kind, &text[span.start..span.end]);
        done = span.end;
    }
    out.push_str(&text[done..]);
    out
}
