//! A *sketch* summarises text that is too long to keep in memory. It holds the text's size, its distinct
//! critical lines and its tail.

use std::collections::HashSet;
use std::sync::Arc;

use memchr::{memchr, memchr_iter};

use crate::critical::{Critical, EXAMINED};
use crate::secrets::{Redacted, RedactedStr};

/// Further distinct critical lines are only counted.
const MAX_DISTINCT: usize = 1000;

/// A line, or the start of a long one.
pub(super) struct Line {
    pub number: u64,
    pub text: Redacted,
    pub is_whole: bool,
    /// Set when the line is critical.
    pub signature: Option<u64>,
}

pub(super) struct Sketcher {
    critical: Arc<Critical>,
    /// How many of the last bytes are kept.
    tail_bytes: usize,
    sketch: Sketch,
    seen: HashSet<u64>,
    /// The start of the current line, and the length of all of it.
    line: Redacted,
    line_bytes: usize,
}

/// The summary of a text. Line numbers count from the start of that text.
#[derive(Default)]
pub(super) struct Sketch {
    pub bytes: u64,
    pub lines: u64,
    /// The first line of each signature, before the tail.
    pub distinct: Vec<Line>,
    /// The critical lines that are neither in `distinct` nor in the tail.
    pub unlisted: u64,
    /// The last bytes, which may start within a line.
    pub end: Redacted,
    tail_start: usize,
}

impl Sketch {
    /// The last whole lines.
    pub fn tail(&self) -> RedactedStr<'_> {
        self.end.borrowed().split_at(self.tail_start).1
    }

    pub fn lines_before_tail(&self) -> u64 {
        self.lines - count_lines(&self.tail())
    }
}

impl Sketcher {
    pub fn new(critical: Arc<Critical>, tail_bytes: usize) -> Sketcher {
        Sketcher {
            critical,
            tail_bytes,
            sketch: Sketch::default(),
            seen: HashSet::new(),
            line: Redacted::default(),
            line_bytes: 0,
        }
    }

    pub fn push(&mut self, text: RedactedStr<'_>) {
        let mut start = 0;
        for newline in memchr_iter(b'\n', text.as_bytes()) {
            self.extend_line(text.slice(start..newline + 1));
            self.end_line();
            start = newline + 1;
        }
        self.extend_line(text.split_at(start).1);
        self.sketch.bytes += text.len() as u64;
        self.sketch.end.push(&text);
        if self.sketch.end.len() > 4 * self.tail_bytes {
            self.trim_end();
        }
    }

    pub fn finish(mut self) -> Sketch {
        if self.line_bytes > 0 {
            self.end_line();
        }
        self.trim_end();
        let mut sketch = self.sketch;
        if sketch.bytes > sketch.end.len() as u64 {
            sketch.tail_start = memchr(b'\n', sketch.end.as_bytes()).map_or(sketch.end.len(), |at| at + 1);
        }
        let before_tail = sketch.lines_before_tail();
        sketch.distinct.retain(|line| line.number <= before_tail);
        let in_tail =
            sketch.tail().split_inclusive('\n').filter(|line| self.critical.is_critical(line)).count();
        sketch.unlisted = sketch.unlisted.saturating_sub((sketch.distinct.len() + in_tail) as u64);
        sketch
    }

    fn extend_line(&mut self, part: RedactedStr<'_>) {
        if self.line_bytes < EXAMINED {
            self.line.push(&part.slice(0..EXAMINED - self.line_bytes));
        }
        self.line_bytes = self.line_bytes.saturating_add(part.len());
    }

    fn end_line(&mut self) {
        self.sketch.lines += 1;
        if let Some(signature) = self.critical.signature(&self.line) {
            self.sketch.unlisted += 1;
            if self.seen.len() < MAX_DISTINCT && self.seen.insert(signature) {
                self.sketch.distinct.push(Line {
                    number: self.sketch.lines,
                    text: self.line.clone(),
                    is_whole: self.line.len() == self.line_bytes,
                    signature: Some(signature),
                });
            }
        }
        self.line.clear();
        self.line_bytes = 0;
    }

    fn trim_end(&mut self) {
        let end = &mut self.sketch.end;
        let start = end.ceil_char_boundary(end.len().saturating_sub(self.tail_bytes));
        *end = end.split_off(start);
    }
}

/// A last line without `\n` counts too.
fn count_lines(text: &str) -> u64 {
    (memchr_iter(b'\n', text.as_bytes()).count() + usize::from(!text.is_empty() && !text.ends_with('\n')))
        as u64
}
