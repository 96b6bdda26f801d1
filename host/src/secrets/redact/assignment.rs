//! Finds secrets by the text before them: `password: …`, `TOKEN=…` or an HTTP header. The
//! "sign" is the `=` or `:` between a name and its value.
//!
//! A false positive in source code stops the model from editing that line, so an unquoted value is redacted
//! only where it is unlikely to be an expression.

use std::ops::Range;

use memchr::{memchr2_iter, memmem, memrchr};

use super::marker::{Kind, Span};
use super::name::{Name, is_name_byte};
use super::value::{
    describes_itself, is_code_word, is_expression, is_identifier, is_label, is_placeholder, is_reference,
    looks_like_random_letters, looks_like_token, looks_random,
};
use super::{line_prefix, pair, run_end};

/// How far back from the sign a name and its indentation are sought.
const LOOK_BACK: usize = 96;
/// A longer name would leave too little of `LOOK_BACK` to tell whether the name starts its line.
const MAX_NAME: usize = 64;
/// The longest type between a name and its `=`.
const MAX_TYPE: usize = 40;
const SCHEMES: [&str; 6] = ["bearer ", "basic ", "token ", "bot ", "apikey ", "negotiate "];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sign {
    /// `name=value`
    Tight,
    /// `name = value`, `name := value` or `name => value`
    Spaced,
    /// `name: value`
    Colon,
}

/// The name on the left of a sign.
struct Key<'a> {
    name: Name,
    is_quoted: bool,
    is_capitals: bool,
    /// As in `--password`.
    is_option: bool,
    /// The text before the name on the same line.
    before: &'a [u8],
}

/// A quick test that most signs fail.
fn may_follow_name(before: &[u8]) -> bool {
    match *before {
        [.., b' ' | b'\t', b' ' | b'\t']
        | [.., b'"' | b'\'' | b']', b' ' | b']']
        | [.., b'\\', b'"']
        | [.., b'n', b'g', b' '] => true,
        [.., first, second, b' ' | b'\t' | b'"' | b'\''] | [.., first, second] => {
            Name::may_end_with([first, second])
        }
        _ => false,
    }
}

/// The word before a sign, what is before that, and whether the word is in quotes.
fn word_before(bytes: &[u8], sign: usize) -> Option<(&[u8], &[u8], bool)> {
    let near = &bytes[sign.saturating_sub(LOOK_BACK)..sign];
    let near = &near[..near.iter().rposition(|byte| !matches!(byte, b' ' | b'\t'))? + 1];
    let (near, is_quoted) = match near {
        [rest @ .., b'\\', b'"'] | [rest @ .., b'"' | b'\'', b']'] | [rest @ .., b'"' | b'\''] => {
            (rest, true)
        }
        // Go puts the type between the name and the sign.
        _ => (near.strip_suffix(b" string").unwrap_or(near), false),
    };
    if !Name::may_end_with(*near.last_chunk()?) {
        return None;
    }
    // A stream is scanned line by line, so an earlier line must not count.
    let near = &near[memrchr(b'\n', near).map_or(0, |at| at + 1)..];
    let mut start = near.len() - near.iter().rev().take_while(|byte| is_name_byte(**byte)).count();
    // In `notes.md-12-password`, the name starts after the line's number.
    start = (start + 1..near.len())
        .rfind(|at| near[at - 1] == b'-' && line_prefix::ends_with_one(&near[..*at]))
        .unwrap_or(start);
    Some((&near[start..], &near[..start], is_quoted))
}

impl<'a> Key<'a> {
    fn new(word: &[u8], before: &'a [u8], is_quoted: bool, sign: u8) -> Option<Self> {
        let name = Name::of(word).filter(|_| word.len() <= MAX_NAME)?;
        // Neither `ok ? "password" : "text"` nor `${PASSWORD:-x}` assigns, and `/etc/passwd:` is a path.
        let is_other = [&b"? \""[..], b"? '", b"? ", b"${"].iter().any(|ending| before.ends_with(ending))
            || (before.ends_with(b"/") && sign == b':')
            || matches!(word, b"PWD" | b"OLDPWD") && !before.ends_with(b";");
        let is_capitals = !word.iter().any(u8::is_ascii_lowercase);
        (!is_other).then_some(Key {
            name,
            is_quoted,
            is_capitals,
            is_option: word.starts_with(b"--"),
            before,
        })
    }

    fn starts_line(&self) -> bool {
        let trimmed = self.before.trim_ascii_end();
        let after_leader =
            ["-", "+", "export", "ENV"].iter().find_map(|leader| trimmed.strip_suffix(leader.as_bytes()));
        line_prefix::is_all_of(self.before) || after_leader.is_some_and(line_prefix::is_all_of)
    }
}

/// `awaited` carries a secret's name from one chunk to the next, when a chunk ends between the line that has the
/// name and the line that has the value.
pub(super) fn scan(bytes: &[u8], awaited: &mut Option<Name>, spans: &mut Vec<Span>) {
    if let Some(name) = awaited.take_if(|_| !bytes.is_empty()) {
        pair::in_next_line(bytes, 0, name, spans);
    }
    let mut done = 1;
    for at in memchr2_iter(b':', b'=', bytes) {
        if at < done || !may_follow_name(&bytes[..at]) {
            continue;
        }
        let Some((word, before, is_quoted)) = word_before(bytes, at) else { continue };
        let (sign, after) = match &bytes[at..] {
            [b'=', b'=' | b'~', ..] | [b':', b':', ..] => continue,
            [b':', b'=', ..] | [b'=', b'>', ..] => (Sign::Spaced, at + 2),
            [b':', ..] => (Sign::Colon, at + 1),
            [_, b' ', ..] => (Sign::Spaced, at + 1),
            _ if bytes[..at].ends_with(b" ") => (Sign::Spaced, at + 1),
            _ => (Sign::Tight, at + 1),
        };
        let start = run_end(bytes, after, |byte| matches!(byte, b' ' | b'\t'));
        if matches!(word, b"name" | b"key") {
            *awaited = pair::after_label(bytes, start, spans);
        } else if let Some(key) = Key::new(word, before, is_quoted, bytes[at]) {
            done = scan_value(bytes, start, &key, sign, spans).max(done);
        }
    }
}

/// Records the value at `start` if it is a secret. Returns the offset at which the scan continues.
fn scan_value(bytes: &[u8], start: usize, key: &Key, sign: Sign, spans: &mut Vec<Span>) -> usize {
    let start = if sign == Sign::Colon { after_type(bytes, start).unwrap_or(start) } else { start };
    if let Some(value) = quoted(bytes, start) {
        // In `"password: " + x + "!"` the first quote closes a string.
        let is_between_strings = !key.is_quoted && b" +,;).".contains(&bytes[value.start]);
        if is_between_strings {
            return start;
        }
        if key.name == Name::Cookie {
            return cookies(&bytes[..value.end], value.start, spans);
        }
        let span = literal_span(key.name, bytes, value.clone());
        spans.extend(span);
        return if span.is_some() { value.end } else { start };
    }
    match key.name {
        Name::Authorization => {
            let (credential, is_secret) = credential(bytes, start);
            if is_secret {
                spans.push(Span::new(credential.clone(), Kind::Token));
            }
            credential.end
        }
        Name::Cookie if sign == Sign::Colon => cookies(bytes, start, spans),
        Name::Cookie => start,
        Name::Signature => {
            let end =
                run_end(bytes, start, |byte| byte.is_ascii_alphanumeric() || b"%+/=_~-".contains(&byte));
            let is_in_query =
                [&b"?"[..], b"&", b"&amp;", b"\\u0026"].iter().any(|mark| key.before.ends_with(mark));
            let is_signed = is_in_query
                && sign == Sign::Tight
                && end - start >= 16
                && looks_like_token(&bytes[start..end]);
            if is_signed {
                spans.push(Span::new(start..end, Kind::Token));
            }
            end
        }
        _ => {
            let end = bare_end(bytes, start, key);
            if is_bare_secret(&bytes[start..end], &bytes[end..], key, sign) {
                spans.push(Span::new(start..end, kind(key.name)));
            }
            end
        }
    }
}

/// Where the string starts in `: &str = "…"`.
fn after_type(bytes: &[u8], start: usize) -> Option<usize> {
    let near = &bytes[..bytes.len().min(start + MAX_TYPE)];
    let sign = run_end(near, start, |byte| byte.is_ascii_alphanumeric() || b" &'_.:<>[]|?".contains(&byte));
    let value = run_end(bytes, bytes.len().min(sign + 1), |byte| byte == b' ');
    (sign > start
        && (bytes[start].is_ascii_alphabetic() || bytes[start] == b'&')
        && bytes.get(sign) == Some(&b'=')
        && quoted(bytes, value).is_some())
    .then_some(value)
}

/// Masks the values in `name=value; name=value` that could be a session's. Gives where the pairs end.
fn cookies(bytes: &[u8], mut at: usize, spans: &mut Vec<Span>) -> usize {
    loop {
        let sign = run_end(bytes, at, |byte| is_name_byte(byte) || byte == b'.');
        let mut end = sign;
        if bytes.get(sign) == Some(&b'=') {
            end = run_end(bytes, sign + 1, |byte| byte.is_ascii_graphic() && !b";,\"'`\\".contains(&byte));
            let (name, value) = (bytes[at..sign].to_ascii_lowercase(), &bytes[sign + 1..end]);
            let is_session = ["sess", "sid", "token", "auth"]
                .iter()
                .any(|word| memmem::find(&name, word.as_bytes()).is_some());
            let is_attribute = matches!(&name[..], b"domain" | b"path" | b"expires");
            let is_secret = looks_like_token(value) && (is_session || value.len() >= 16)
                || is_session && value.len() >= 16;
            if is_secret && !is_attribute && !is_placeholder(value) {
                spans.push(Span::new(sign + 1..end, Kind::Token));
            }
        }
        if bytes.get(end) != Some(&b';') {
            return end;
        }
        at = run_end(bytes, end + 1, |byte| byte == b' ');
    }
}

/// [`literal`] for the string at `value`.
pub(super) fn literal_span(name: Name, bytes: &[u8], value: Range<usize>) -> Option<Span> {
    let span = literal(name, &bytes[value.clone()])?;
    Some(Span::new(value.start + span.start..value.start + span.end, span.kind))
}

/// The secret part of a string literal that is assigned to `name`.
pub(super) fn literal(name: Name, value: &[u8]) -> Option<Span> {
    let has_space = value.iter().any(u8::is_ascii_whitespace);
    let is_secret = match name {
        Name::Authorization => {
            let (credential, is_secret) = credential(value, 0);
            return is_secret.then(|| Span::new(credential, Kind::Token));
        }
        Name::Cookie => {
            let mut spans = Vec::new();
            cookies(value, 0, &mut spans);
            return Some(Span::new(spans.first()?.start..spans.last()?.end, Kind::Token));
        }
        Name::Signature => false,
        Name::Password => value.len() >= 3 && !is_label(value),
        Name::Key => value.len() >= 6 && !has_space && !describes_itself(value),
        Name::Token => {
            !has_space
                && (looks_like_token(value) || value.len() >= 24)
                && !is_identifier(value)
                && !value.contains(&b'[')
        }
    };
    (is_secret && !is_placeholder(value) && !is_code_word(value) && !is_reference(value))
        .then(|| Span::new(0..value.len(), kind(name)))
}

fn kind(name: Name) -> Kind {
    match name {
        Name::Password => Kind::Password,
        Name::Key => Kind::Secret,
        _ => Kind::Token,
    }
}

/// The inside of the string that opens at `start` and closes on its line.
pub(super) fn quoted(bytes: &[u8], start: usize) -> Option<Range<usize>> {
    // The prefixes of `b"…"`, `r"…"` and `@"…"`.
    let start = start + usize::from(matches!(bytes[start..], [b'b' | b'r' | b'u' | b'@', b'"' | b'\'', ..]));
    let quote = match &bytes[start..] {
        [b'\\', b'"', ..] => &bytes[start..start + 2],
        [b'"' | b'\'', ..] => &bytes[start..=start],
        _ => return None,
    };
    let inside = start + quote.len();
    let mut at = inside;
    while *bytes.get(at)? != b'\n' {
        if bytes[at..].starts_with(quote) {
            return Some(inside..at);
        }
        at += if bytes[at] == b'\\' && bytes.get(at + 1) != Some(&b'\n') { 2 } else { 1 };
    }
    None
}

/// The range of the credential in the `Authorization` value at `start`, and whether it looks like a secret
/// and not a placeholder or prose.
fn credential(bytes: &[u8], start: usize) -> (Range<usize>, bool) {
    let scheme = SCHEMES.into_iter().find(|scheme| {
        bytes
            .get(start..start + scheme.len())
            .is_some_and(|found| found.eq_ignore_ascii_case(scheme.as_bytes()))
    });
    let start = start + scheme.map_or(0, str::len);
    let end = run_end(bytes, start, |byte| byte.is_ascii_alphanumeric() || b"-_.~+/=:".contains(&byte));
    let value = &bytes[start..end];
    let is_secret = if scheme.is_some() {
        let is_prose =
            value.len() < 16 && value.iter().all(|byte| byte.is_ascii_lowercase() || *byte == b'.');
        value.len() >= 6 && !is_prose && !is_placeholder(value) && !is_code_word(value)
    } else {
        looks_random(value)
    };
    (start..end, is_secret)
}

/// Where the unquoted value at `start` ends. If the assignment starts its line, the value may contain
/// punctuation; elsewhere punctuation ends it.
fn bare_end(bytes: &[u8], start: usize, key: &Key) -> usize {
    const CLOSING: &[u8] = b"\"'`,;)]}>\\([{<";
    if key.starts_line() {
        let end = run_end(bytes, start, |byte| !byte.is_ascii_whitespace());
        if !CLOSING.contains(&bytes[end - 1]) {
            return end;
        }
    }
    run_end(bytes, start, |byte| !byte.is_ascii_whitespace() && byte != b'&' && !CLOSING.contains(&byte))
}

fn is_bare_secret(value: &[u8], after: &[u8], key: &Key, sign: Sign) -> bool {
    let next = after.first().copied().unwrap_or(b'\n');
    if value.len() < 4
        || value.starts_with(b"0x") && value.len() <= 18
        || b"([{<".contains(&next)
        || is_placeholder(value)
        || is_code_word(value)
        || is_reference(value)
    {
        return false;
    }
    if looks_random(value) && !value.iter().any(|byte| b"([{<".contains(byte)) {
        return true;
    }
    let is_password = key.name == Name::Password;
    let is_variable = sign == Sign::Tight && key.is_capitals;
    let is_listed = b",)]}".contains(&next) || (next == b';' && sign != Sign::Tight);
    let is_env_line = is_variable && key.starts_line() && !b"/~.".contains(&value[0]);
    if is_listed || (!is_env_line && is_expression(value)) {
        return false;
    }
    let is_mixed = value.iter().any(|byte| byte.is_ascii_digit() || b"!@#$%^".contains(byte));
    let is_unlike_a_name =
        looks_like_random_letters(value) || if is_password { is_mixed } else { looks_like_token(value) };
    let ends_line = matches!(after, [] | [b'\r' | b'\n' | b'"' | b'\'' | b'\\', ..] | [b' ', b'#', ..]);
    // As in `spring.datasource.password=…`.
    let is_property = key.before.ends_with(b".") && ends_line && !key.before.contains(&b' ');
    match sign {
        Sign::Tight if is_variable => {
            is_password || (value.len() >= 8 && !value.iter().all(u8::is_ascii_digit))
        }
        Sign::Tight => {
            is_unlike_a_name
                || (is_password
                    && (matches!(key.before.last(), Some(b'?' | b'&' | b';'))
                        || is_property
                        || key.is_option))
        }
        Sign::Spaced => line_prefix::ends_with_one(key.before) && ends_line && is_unlike_a_name,
        Sign::Colon => {
            let is_plain_word =
                value.len() >= 6 && value.iter().all(|byte| byte.is_ascii_lowercase() || *byte == b'-');
            ends_line && (is_unlike_a_name || (is_password && key.starts_line() && is_plain_word))
        }
    }
}
