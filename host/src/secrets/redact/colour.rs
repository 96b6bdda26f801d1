//! A view of text without its colour codes, so that a highlighted secret is still found.

use memchr::memchr;

use super::marker::{self, Span};
use super::run_end;

const ESC: u8 = 0x1b;

/// Text with its control sequences removed, and a map back to positions in the coloured text.
pub(super) struct Uncoloured {
    pub text: String,
    /// For each stretch of text between two sequences: its offset in `text` and in the coloured text.
    stretches: Vec<(usize, usize)>,
}

impl Uncoloured {
    /// `None` when there is nothing to take out.
    pub fn of(coloured: &str) -> Option<Uncoloured> {
        let bytes = coloured.as_bytes();
        memchr(ESC, bytes)?;
        let mut view = Uncoloured { text: String::with_capacity(bytes.len()), stretches: Vec::new() };
        let mut at = 0;
        while at < bytes.len() {
            let end = memchr(ESC, &bytes[at..]).map_or(bytes.len(), |offset| at + offset);
            if at < end {
                view.stretches.push((view.text.len(), at));
                view.text.push_str(&coloured[at..end]);
            }
            at = sequence_end(bytes, end);
        }
        Some(view)
    }

    /// The same span in the coloured text, with the sequences inside it.
    pub fn locate(&self, span: Span) -> Span {
        Span::new(self.position(span.start)..self.position(span.end - 1) + 1, span.kind)
    }

    fn position(&self, at: usize) -> usize {
        let (plain, coloured) = self.stretches[self.stretches.partition_point(|&(start, _)| start <= at) - 1];
        coloured + at - plain
    }
}

/// Where the sequence that starts at `escape` ends. The payload of a terminal title or a hyperlink is not
/// skipped, because it may contain a secret.
fn sequence_end(bytes: &[u8], escape: usize) -> usize {
    let parameters_end = match bytes.get(escape + 1) {
        Some(b'[') if marker::leading(&bytes[escape + 1..]).is_none() => {
            run_end(bytes, escape + 2, |byte| matches!(byte, 0x20..=0x3f))
        }
        Some(b'(' | b')') => escape + 2,
        _ => return escape + 1,
    };
    parameters_end + usize::from(bytes.get(parameters_end).is_some_and(u8::is_ascii_alphabetic))
}
