//! Finds secrets whose name is not just before them: `name: DB_PASSWORD` with `value: …` after it, the second
//! argument of `define('DB_PASSWORD', '…')`, and the text of `<password>…</password>`.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use memchr::{memchr, memrchr};

use super::assignment::{literal_span, quoted};
use super::marker::Span;
use super::name::{Name, is_name_byte};
use super::{line_prefix, run_end};

/// How far the start of an element's text is sought.
const LOOK_BACK: usize = 256;
const MAX_NAME: usize = 64;

/// Takes the text after `name:`, `key=` or the like. If it is a secret's name, its value is sought on the same line
/// and the next. Gives the name when that next line is still to come.
pub(super) fn after_label(bytes: &[u8], start: usize, spans: &mut Vec<Span>) -> Option<Name> {
    let start = start + usize::from(matches!(bytes.get(start), Some(b'"' | b'\'')));
    let near = &bytes[..bytes.len().min(start + MAX_NAME)];
    let end = run_end(near, start, |byte| is_name_byte(byte) || byte == b'.');
    let name = Name::of(&bytes[start..end])?;
    let next = run_end(bytes, end, |byte| b"\"', \t\r".contains(&byte));
    match bytes.get(next) {
        Some(b'\n') if next + 1 == bytes.len() => return Some(name),
        Some(b'\n') => in_next_line(bytes, next + 1, name, spans),
        _ => value_at(bytes, next, name, spans),
    }
    None
}

pub(super) fn in_next_line(bytes: &[u8], start: usize, name: Name, spans: &mut Vec<Span>) {
    static VALUE: LazyLock<Finder> = LazyLock::new(|| Finder::new("value"));
    let near = &bytes[start..bytes.len().min(start + LOOK_BACK)];
    let line = &near[..memchr(b'\n', near).unwrap_or(near.len())];
    if let Some(at) = VALUE.find(line)
        && line_prefix::is_all_of(line[..at].strip_suffix(b"\"").unwrap_or(&line[..at]))
    {
        value_at(bytes, start + at, name, spans);
    }
}

fn value_at(bytes: &[u8], at: usize, name: Name, spans: &mut Vec<Span>) {
    if !bytes[at..].starts_with(b"value") {
        return;
    }
    let sign = run_end(bytes, at + "value".len(), |byte| b"\"' ".contains(&byte));
    let start = run_end(bytes, bytes.len().min(sign + 1), |byte| byte == b' ');
    let value = match (bytes.get(sign), quoted(bytes, start)) {
        (Some(b':' | b'='), Some(value)) => value,
        (Some(b':'), None) => {
            let end = run_end(bytes, start, |byte| !byte.is_ascii_whitespace());
            // In source code, an expression goes on or ends in a comma.
            let is_yaml =
                matches!(bytes.get(end), None | Some(b'\n' | b'\r')) && !b",;)}".contains(&bytes[end - 1]);
            start..if is_yaml { end } else { start }
        }
        _ => return,
    };
    spans.extend(literal_span(name, bytes, value));
}

pub(super) fn scan_calls(bytes: &[u8], spans: &mut Vec<Span>) {
    static OPENINGS: LazyLock<[Finder; 2]> = LazyLock::new(|| ["(\"", "('"].map(Finder::new));
    for open in OPENINGS.iter().flat_map(|opening| opening.find_iter(bytes)) {
        spans.extend(in_call(bytes, open));
    }
}

fn in_call(bytes: &[u8], open: usize) -> Option<Span> {
    let end = run_end(&bytes[..bytes.len().min(open + MAX_NAME)], open + 2, |byte| {
        is_name_byte(byte) || byte == b'.'
    });
    let word = Some(&bytes[open + 2..end]).filter(|_| bytes[end..].starts_with(&[bytes[open + 1], b',']))?;
    let name = Name::of(word)?;
    let length =
        bytes[..open].iter().rev().take(MAX_NAME).take_while(|byte| byte.is_ascii_alphabetic()).count();
    let callee = bytes[open - length..open].to_ascii_lowercase();
    let sets = ["define", "set", "put"].iter().any(|start| callee.starts_with(start.as_bytes()));
    // The default of `getenv("DB_PASSWORD", "…")`.
    let gets_variable =
        (callee.starts_with(b"get") || callee == b"env") && !word.iter().any(u8::is_ascii_lowercase);
    let value =
        quoted(bytes, run_end(bytes, end + 2, |byte| byte == b' ')).filter(|_| sets || gets_variable)?;
    literal_span(name, bytes, value)
}

pub(super) fn scan_elements(bytes: &[u8], spans: &mut Vec<Span>) {
    static CLOSING: LazyLock<Finder> = LazyLock::new(|| Finder::new("</"));
    for end in CLOSING.find_iter(bytes) {
        let tag_end = run_end(&bytes[..bytes.len().min(end + MAX_NAME)], end + 2, |byte| {
            is_name_byte(byte) || byte == b':'
        });
        let tag = &bytes[end + 2..tag_end];
        let Some(name) = Name::of(tag) else { continue };
        let from = end.saturating_sub(LOOK_BACK);
        let from = memrchr(b'\n', &bytes[from..end]).map_or(from, |at| from + at + 1);
        let Some(open) = memrchr(b'<', &bytes[from..end]).map(|at| from + at + 1) else { continue };
        let value =
            match bytes[open..end].strip_prefix(b"![CDATA[").and_then(|rest| rest.strip_suffix(b"]]>")) {
                Some(inside) => Some(end - 3 - inside.len()..end - 3),
                None => memchr(b'>', &bytes[open..end])
                    .filter(|_| bytes[open..].starts_with(tag))
                    .map(|at| open + at + 1..end),
            };
        spans.extend(value.and_then(|value| literal_span(name, bytes, value)));
    }
}
