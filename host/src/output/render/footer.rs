//! The one line that ends a shortened output. Each part appears only when it applies.

use super::{Frame, Reader};
use crate::secrets::{Hex, Redacted, RedactedStr, joined};
use crate::spool::Original;
use crate::system::Size;

/// How many lines `retrieve` gives by default.
const NEXT_LINES: u64 = 200;

/// How the shown lines were chosen.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::output) enum Style {
    /// By a transformer.
    Plan,
    /// Head, critical lines and tail.
    Stub,
    /// The start of a verbatim text.
    Page,
}

/// A part of the original that is not shown.
#[derive(Clone, Copy)]
pub(super) enum Cut {
    Lines { first: u64, last: u64 },
    Within { line: u64, offset: usize },
}

pub(super) struct Footer<'a> {
    pub style: Style,
    /// The transformer, if any of its own words are shown.
    pub speaker: Option<RedactedStr<'a>>,
    pub hidden_critical: u64,
    /// The cut that the reader is told how to read.
    pub next_cut: Option<Cut>,
}

impl Footer<'_> {
    /// Empty when there is nothing to say.
    pub fn write(&self, original: &Original, frame: &Frame) -> Redacted {
        let mut parts = Vec::new();
        parts.extend(frame.exit_code.map(|code| joined!["exit ", code]));
        if self.next_cut.is_some() {
            let what = if self.style == Style::Stub {
                joined![frame.what, " output: "]
            } else {
                Redacted::default()
            };
            parts.push(joined![what, count(original.lines(), "line"), ", ", Size(original.bytes())]);
        }
        if original.lost_bytes() > 0 {
            parts.push(joined![Size(original.lost_bytes()), " lost past the storage cap"]);
        }
        if let Some(speaker) = self.speaker {
            parts.push(joined!["~ summary", seen_lines(original), " by plugin ", speaker]);
        }
        if self.hidden_critical > 0 && self.style != Style::Page {
            parts.push(count(self.hidden_critical, "more error line"));
        }
        parts.extend(self.next_cut.map(|cut| how_to_read(cut, frame)));
        if parts.is_empty() { Redacted::default() } else { joined!["[", Redacted::join(parts, "; "), "]"] }
    }
}

/// Of a huge output the transformer saw only the start and the end, so its counts cover only those.
fn seen_lines(original: &Original) -> Redacted {
    let rows = original.rows();
    let start = joined![" of lines 1-", rows.in_start()];
    match rows.in_tail().next().map(|row| rows.number(row)) {
        None if original.is_whole() => Redacted::default(),
        None => start,
        Some(first) if first == rows.in_start() as u64 + 1 => Redacted::default(),
        Some(first) => joined![start, " and ", first, "-", rows.last_line()],
    }
}

fn count(number: u64, noun: &'static str) -> Redacted {
    joined![number, " ", noun, if number == 1 { "" } else { "s" }]
}

fn how_to_read(cut: Cut, frame: &Frame) -> Redacted {
    let Some(handle) = frame.handle.map(Hex) else {
        return Redacted::fixed("storing failed, so the cuts are gone");
    };
    let (lines, offset) = match cut {
        Cut::Lines { first, last } => {
            (joined![first, "-", last.min(first + NEXT_LINES - 1)], Redacted::default())
        }
        Cut::Within { line, offset } => (joined![line, "-", line], joined![" offset=", offset]),
    };
    match frame.reader {
        Reader::Tool => joined!["cuts: retrieve handle=", handle, " lines=", lines, offset],
        Reader::Shell => joined!["cuts: cofferdam show ", handle, " --lines ", lines],
    }
}
