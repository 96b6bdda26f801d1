//! The `[REDACTED:kind]` markers: finding them, and putting them in place of secrets.

use std::ops::Range;

use memchr::memmem;

const OPENING: &str = "[REDACTED:";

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

    fn marker(self) -> &'static str {
        match self {
            Kind::Secret => "[REDACTED:secret]",
            Kind::Pattern => "[REDACTED:pattern]",
            Kind::Password => "[REDACTED:password]",
            Kind::Token => "[REDACTED:token]",
            Kind::ApiKey => "[REDACTED:api-key]",
            Kind::Jwt => "[REDACTED:jwt]",
            Kind::PrivateKey => "[REDACTED:private-key]",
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

/// The length of the marker that `bytes` starts with.
pub(super) fn leading(bytes: &[u8]) -> Option<usize> {
    Kind::ALL.into_iter().map(Kind::marker).find(|marker| bytes.starts_with(marker.as_bytes())).map(str::len)
}

fn markers(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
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
pub(super) fn replace(text: &str, spans: &[Span]) -> String {
    let mut out = String::with_capacity(text.len());
    let mut done = 0;
    for span in spans {
        out.push_str(&text[done..span.start]);
        out.push_str(span.kind.marker());
        done = span.end;
    }
    out.push_str(&text[done..]);
    out
}
