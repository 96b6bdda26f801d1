//! The one line that ends a shortened output. Each part appears only when it applies.

use super::{Frame, Reader};
use crate::amounts::{quantity, size};
use crate::output::spool::Original;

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

pub(super) struct Footer {
    pub style: Style,
    pub has_said: bool,
    pub hidden_critical: u64,
    /// The cut that the reader is told how to read.
    pub next_cut: Option<Cut>,
}

impl Footer {
    /// Empty when there is nothing to say.
    pub fn write(&self, original: &Original, frame: &Frame) -> String {
        let mut parts = Vec::new();
        parts.extend(frame.exit_code.map(|code| format!("exit {code}")));
        if self.next_cut.is_some() {
            let what =
                if self.style == Style::Stub { format!("{} output: ", frame.what) } else { String::new() };
            parts.push(format!("{what}{}, {}", quantity(original.lines(), "line"), size(original.bytes())));
        }
        if original.lost_bytes() > 0 {
            parts.push(format!("{} lost past the storage cap", size(original.lost_bytes())));
        }
        if self.has_said && original.is_whole() {
            parts.push("~ summary".to_owned());
        } else if self.has_said {
            // The transformer's counts stop where its window did.
            parts.push(format!("~ summary of lines 1-{}", original.rows().in_window()));
        }
        if self.hidden_critical > 0 && self.style != Style::Page {
            parts.push(quantity(self.hidden_critical, "more error line"));
        }
        parts.extend(self.next_cut.map(|cut| way_on(cut, frame)));
        if parts.is_empty() { String::new() } else { format!("[{}]", parts.join("; ")) }
    }
}

fn way_on(cut: Cut, frame: &Frame) -> String {
    let Some(handle) = frame.handle else { return "storing failed, so the cuts are gone".to_owned() };
    let (lines, offset) = match cut {
        Cut::Lines { first, last } => (format!("{first}-{}", last.min(first + NEXT_LINES - 1)), None),
        Cut::Within { line, offset } => (format!("{line}-{line}"), Some(offset)),
    };
    match (frame.reader, offset) {
        (Reader::Tool, None) => format!("cuts: retrieve handle={handle} lines={lines}"),
        (Reader::Tool, Some(offset)) => {
            format!("cuts: retrieve handle={handle} lines={lines} offset={offset}")
        }
        (Reader::Shell, _) => format!("cuts: cofferdam show {handle} --lines {lines}"),
    }
}
