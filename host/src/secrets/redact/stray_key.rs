//! Finds lines of a private key that are shown without its `BEGIN` line, as by `tail` or `grep`.
//!
//! Such a line is exactly as wide as a PEM or OpenSSH body. A certificate's lines look the same, so those that
//! follow another label are left alone.

use std::sync::LazyLock;

use memchr::memmem::{self, Finder};
use memchr::{memchr, memrchr};

use super::line_prefix;
use super::marker::{Kind, Span};
use super::value::looks_random;

const WIDTHS: [usize; 2] = [64, 70];

/// What the line before was.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum StrayState {
    #[default]
    Other,
    /// Part of a block with a label.
    Labelled,
    FullLine,
}

pub(super) fn scan(bytes: &[u8], state: &mut StrayState, spans: &mut Vec<Span>) {
    static LABEL: LazyLock<Finder> = LazyLock::new(|| Finder::new("BEGIN "));
    let (mut start, mut label) = (0, LABEL.find(bytes));
    while start < bytes.len() {
        if *state == StrayState::Other {
            if label.is_some_and(|label| label < start) {
                label = LABEL.find(&bytes[start..]).map(|at| start + at);
            }
            // A full line holds one of these stretches whole.
            let mut stretches = bytes[start..label.unwrap_or(bytes.len())].chunks_exact(WIDTHS[0] / 2);
            let stretch = stretches.position(may_be_base64).map(|index| start + index * WIDTHS[0] / 2);
            let Some(next) = stretch.or(label) else { return };
            start += memrchr(b'\n', &bytes[start..next]).map_or(0, |at| at + 1);
        }
        let end = memchr(b'\n', &bytes[start..]).map_or(bytes.len(), |at| start + at);
        *state = scan_line(bytes[start..end].trim_ascii_end(), start, *state, spans);
        start = end + 1;
    }
}

fn is_base64(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=')
}

fn may_be_base64(stretch: &[u8]) -> bool {
    // With no branch for each byte, this becomes a few vector instructions.
    stretch.iter().fold(true, |all, byte| all & (b'+'..=b'z').contains(byte) & (*byte != b'_'))
}

fn scan_line(line: &[u8], offset: usize, state: StrayState, spans: &mut Vec<Span>) -> StrayState {
    if line.ends_with(b"-----") {
        return if memmem::find(line, b"BEGIN ").is_some() {
            StrayState::Labelled
        } else {
            StrayState::Other
        };
    }
    let length = line.iter().rev().take_while(|byte| is_base64(byte)).count();
    let (before, body) = line.split_at(line.len() - length);
    let is_full = WIDTHS.contains(&length);
    let is_key = match state {
        // Headers and a blank line may come before the body.
        StrayState::Labelled if length >= WIDTHS[0] || line.is_empty() || line.contains(&b':') => {
            return state;
        }
        StrayState::Labelled => false,
        StrayState::FullLine if !is_full => {
            (1..WIDTHS[1]).contains(&length) && (length % 4 == 0 || body.ends_with(b"="))
        }
        _ => {
            is_full
                && looks_random(body)
                && body.iter().any(u8::is_ascii_uppercase)
                && body.iter().any(u8::is_ascii_lowercase)
        }
    };
    // `read` numbers its lines with a tab, and the host has then looked at the whole file.
    let is_numbered =
        before.contains(&b'\t') && before.iter().any(u8::is_ascii_digit) && !before.contains(&b':');
    if !is_key || is_numbered || !line_prefix::is_all_of(before) {
        return StrayState::Other;
    }
    spans.push(Span::new(offset + before.len()..offset + line.len(), Kind::PrivateKey));
    if is_full { StrayState::FullLine } else { StrayState::Other }
}
