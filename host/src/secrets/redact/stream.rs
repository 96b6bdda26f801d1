//! Redacts text that arrives in chunks. The result does not depend on where the chunks end.

use std::sync::Arc;

use memchr::{memchr, memrchr};

use super::{MAX_SCANS, Redacted, Redactor, ScanState, marker, private_key};

/// The most that is held back. A longer line is redacted in overlapping segments of this size.
const SEGMENT: usize = 256 * 1024;
/// How far segments overlap, and so about the longest secret that is found whole in such a line.
const OVERLAP: usize = 32 * 1024;
/// How far before a secret its identifying name, as in `password=`, may start.
const CONTEXT: usize = 1024;

/// Holds text back until its line ends, as the next chunk may complete a secret.
pub struct RedactStream {
    redactor: Arc<Redactor>,
    pending: String,
    states: [ScanState; MAX_SCANS],
}

impl RedactStream {
    /// A stream at the start of its text.
    pub fn new(redactor: Arc<Redactor>) -> RedactStream {
        RedactStream { redactor, pending: String::new(), states: Default::default() }
    }

    /// Takes the next chunk, and gives the text that is now safe to pass on.
    pub fn push(&mut self, chunk: &str) -> Redacted {
        self.pending.push_str(chunk);
        if self.pending.len() <= SEGMENT && memchr(b'\n', chunk.as_bytes()).is_none() {
            return Redacted::default();
        }
        let mut out = String::new();
        let mut rest = self.pending.as_str();
        loop {
            let segment = &rest[..rest.floor_char_boundary(SEGMENT)];
            let taken = if let Some(newline) = memrchr(b'\n', segment.as_bytes()) {
                out.push_str(&self.redactor.redact_lines(&segment[..=newline], &mut self.states));
                newline + 1
            } else if rest.len() > SEGMENT {
                redact_start(&self.redactor, segment, &mut self.states, &mut out)
            } else {
                break;
            };
            rest = &rest[taken..];
        }
        let taken = self.pending.len() - rest.len();
        self.pending.drain(..taken);
        Redacted(out)
    }

    /// Gives what was still held back.
    pub fn finish(mut self) -> Redacted {
        Redacted(self.redactor.redact_lines(&self.pending, &mut self.states))
    }
}

/// Redacts the start of a long line, and returns the bytes consumed. It stops at a point that does not
/// separate a secret from its name.
fn redact_start(
    redactor: &Redactor,
    segment: &str,
    states: &mut [ScanState; MAX_SCANS],
    out: &mut String,
) -> usize {
    let [first, later @ ..] = states;
    let least = segment.floor_char_boundary(SEGMENT - OVERLAP);
    let mut ahead = *first;
    let mut spans = redactor.find(segment, &mut ahead);
    spans.retain(|span| span.start < least + CONTEXT);
    let taken = spans.last().map_or(least, |span| span.end.max(least));
    private_key::scan(&segment[..taken], &mut first.key, &mut Vec::new());
    *first = ScanState { key: first.key, ..ScanState::default() };
    out.push_str(
        &redactor.redact_lines(&marker::replace(&segment[..taken], &spans, &redactor.tag_key), later),
    );
    taken
}
