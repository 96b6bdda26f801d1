//! Finds the body of a PEM private key, line by line. The `BEGIN` and `END` labels are not redacted, and
//! neither is source code that mentions them.

use std::sync::LazyLock;

use memchr::memchr;
use memchr::memmem::{self, Finder};

use super::marker::{Kind, Span};
use super::run_end;

/// Base64 of this length is key material, whatever else stands on its line.
const FULL_LINE: usize = 32;
/// The minimum length of the body's first line, when nothing else is on that line.
const FIRST_LINE: usize = 16;
const HEADERS: [&str; 4] = ["Proc-Type:", "DEK-Info:", "Version:", "Comment:"];

/// Where the text scanned so far ended, relative to a PEM block.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum KeyState {
    #[default]
    Outside,
    AfterLabel,
    InBody,
}

pub(super) fn scan(text: &str, state: &mut KeyState, spans: &mut Vec<Span>) {
    let bytes = text.as_bytes();
    static LABEL: LazyLock<Finder> = LazyLock::new(|| Finder::new("PRIVATE KEY"));
    let mut at = 0;
    while at < bytes.len() {
        if *state == KeyState::Outside {
            let Some(found) = LABEL.find(&bytes[at..]).map(|offset| at + offset) else { return };
            at = found + LABEL.needle().len();
            let near = &bytes[found.saturating_sub(32)..found];
            let before = near.rsplit(|&byte| byte == b'\n').next().unwrap_or(near);
            let closing =
                ["-----", " BLOCK-----"].into_iter().find(|closing| text[at..].starts_with(closing));
            if let Some(closing) = closing
                && memmem::find(before, b"-----BEGIN ").is_some()
            {
                at += closing.len();
                *state = KeyState::AfterLabel;
            }
        } else {
            let (end, next) = line_end(bytes, at);
            *state = scan_line(&text[at..end], at, *state, spans);
            if bytes[end..].starts_with(b"-----") {
                *state = KeyState::Outside;
            }
            at = next;
        }
    }
}

/// Where a line of the key ends and the next starts. The escape `\n` in a string literal also ends one.
fn line_end(bytes: &[u8], from: usize) -> (usize, usize) {
    (from..bytes.len())
        .find_map(|at| match &bytes[at..] {
            [b'\n', ..] => Some((at, at + 1)),
            [b'\\', b'n' | b'r', ..] => Some((at, at + 2)),
            [b'-', b'-', b'-', b'-', b'-', b'B' | b'E', ..] => Some((at, at)),
            _ => None,
        })
        .unwrap_or((bytes.len(), bytes.len()))
}

fn scan_line(line: &str, offset: usize, state: KeyState, spans: &mut Vec<Span>) -> KeyState {
    let is_wrapping = |c: char| c.is_whitespace() || "\"'`,;\\".contains(c);
    let bytes = line.trim_end_matches(" +").trim_end_matches(is_wrapping).as_bytes();
    if !bytes.iter().any(u8::is_ascii_alphanumeric) {
        return state;
    }
    let indent = line.len() - line.trim_start_matches(is_wrapping).len();
    let mut in_body = false;
    let mut start = 0;
    while start < bytes.len() {
        let end = run_end(bytes, start, |byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte));
        let (length, is_last) = (end - start, end == bytes.len());
        let is_alone = is_last && start == indent;
        // The body's last line is short, and may follow a line number or a file name.
        let is_remainder =
            is_last && (is_alone || length.is_multiple_of(4) || memchr(b'=', &bytes[start..]).is_some());
        let is_full = length >= FULL_LINE || (is_alone && length >= FIRST_LINE);
        if is_full || (is_remainder && (in_body || state == KeyState::InBody)) {
            spans.push(Span::new(offset + start..offset + end, Kind::PrivateKey));
        }
        in_body |= is_full;
        start = end + 1;
    }
    // A key that was joined into one line has its headers and its body side by side.
    if in_body {
        KeyState::InBody
    } else if HEADERS.iter().any(|header| line.contains(header)) {
        state
    } else {
        KeyState::Outside
    }
}
