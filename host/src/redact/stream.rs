//! Redacts text that arrives in chunks. The result does not depend on where the chunks end.

use std::sync::Arc;

use memchr::{memchr, memrchr};

use super::private_key::{self, KeyState};
use super::{Redacted, Redactor};

/// The most that is held back. A longer line is redacted in overlapping windows of this size.
const WINDOW: usize = 256 * 1024;
/// How far windows overlap, and so about the longest secret that is found whole in such a line.
const OVERLAP: usize = 32 * 1024;
/// How far before a secret the name that gives it away may start.
const CONTEXT: usize = 1024;

/// Holds text back until its line ends, as the next chunk may complete a secret.
pub struct RedactStream {
    redactor: Arc<Redactor>,
    pending: String,
    key: KeyState,
}

impl RedactStream {
    /// A stream at the start of its text.
    pub fn new(redactor: Arc<Redactor>) -> RedactStream {
        RedactStream { redactor, pending: String::new(), key: KeyState::default() }
    }

    /// Takes the next chunk, and gives the text that is now safe to pass on.
    pub fn push(&mut self, chunk: &str) -> Redacted {
        self.pending.push_str(chunk);
        if self.pending.len() <= WINDOW && memchr(b'\n', chunk.as_bytes()).is_none() {
            return Redacted::default();
        }
        let mut out = String::new();
        let mut rest = self.pending.as_str();
        loop {
            let window = &rest[..rest.floor_char_boundary(WINDOW)];
            let taken = if let Some(newline) = memrchr(b'\n', window.as_bytes()) {
                out.push_str(&self.redactor.redact_lines(&window[..=newline], &mut self.key));
                newline + 1
            } else if rest.len() > WINDOW {
                redact_start(&self.redactor, window, &mut self.key, &mut out)
            } else {
                break;
            };
            rest = &rest[taken..];
        }
        let taken = self.pending.len() - rest.len();
        self.pending.drain(..taken);
        Redacted::composed(out)
    }

    /// Gives what was still held back.
    pub fn finish(mut self) -> Redacted {
        Redacted::composed(self.redactor.redact_lines(&self.pending, &mut self.key))
    }
}

/// Redacts the start of a long line, up to a point that parts no secret from its name.
fn redact_start(redactor: &Redactor, window: &str, key: &mut KeyState, out: &mut String) -> usize {
    let least = window.floor_char_boundary(WINDOW - OVERLAP);
    let mut ahead = *key;
    let mut spans = redactor.find(window, Some(&mut ahead));
    spans.retain(|span| span.start < least + CONTEXT);
    let taken = spans.last().map_or(least, |span| span.end.max(least));
    private_key::scan(&window[..taken], key, &mut Vec::new());
    out.push_str(&redactor.replace(&window[..taken], &spans));
    taken
}
