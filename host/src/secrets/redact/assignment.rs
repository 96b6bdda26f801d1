//! Finds secrets by the text before them: `password: …`, `TOKEN=…`, an HTTP header, or `user:` in a URL. The
//! "sign" is the `=` or `:` between a name and its value.
//!
//! A false positive in source code stops the model from editing that line, so an unquoted value is redacted
//! only where it is unlikely to be an expression.

use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem::{self, Finder};
use memchr::{memchr, memchr2_iter, memrchr};

use super::marker::{Kind, Span};
use super::run_end;
use super::value::{Name, is_code_word, is_expression, is_placeholder, looks_like_token, looks_random};

/// How far back from the sign a name and its indentation are sought.
const LOOK_BACK: usize = 96;
/// A longer name would leave too little of `LOOK_BACK` to tell whether the name starts its line.
const MAX_NAME: usize = 64;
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
    /// The text before the name on the same line.
    before: &'a [u8],
}

impl Key<'_> {
    fn before_sign(bytes: &[u8], sign: usize) -> Option<Key<'_>> {
        let near = &bytes[sign.saturating_sub(LOOK_BACK)..sign];
        let near = &near[..near.iter().rposition(|byte| !matches!(byte, b' ' | b'\t'))? + 1];
        let (near, is_quoted) = match near {
            [rest @ .., b'\\', b'"'] | [rest @ .., b'"' | b'\'', b']'] | [rest @ .., b'"' | b'\''] => {
                (rest, true)
            }
            _ => (near, false),
        };
        let length =
            near.iter().rev().take_while(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(byte)).count();
        let (before, word) = near.split_at(near.len() - length);
        let name = Name::of(word).filter(|_| length <= MAX_NAME)?;
        let before = &before[memrchr(b'\n', before).map_or(0, |at| at + 1)..];
        // Neither `ok ? "password" : "text"` nor `${PASSWORD:-x}` assigns, and `/etc/passwd:` is a path.
        let is_other = [&b"? \""[..], b"? '", b"? ", b"${"].iter().any(|ending| before.ends_with(ending))
            || (before.ends_with(b"/") && bytes[sign] == b':');
        let is_capitals = !word.iter().any(u8::is_ascii_lowercase);
        (!is_other).then_some(Key { name, is_quoted, is_capitals, before })
    }

    fn starts_line(&self) -> bool {
        matches!(self.before.trim_ascii(), b"" | b"-" | b"+" | b"export")
    }
}

pub(super) fn scan(bytes: &[u8], spans: &mut Vec<Span>) {
    let mut done = 0;
    for at in memchr2_iter(b':', b'=', bytes) {
        if at < done {
            continue;
        }
        let Some(key) = Key::before_sign(bytes, at) else { continue };
        let (sign, after) = match &bytes[at..] {
            [b'=', b'=' | b'~', ..] | [b':', b':', ..] => continue,
            [b':', b'=', ..] | [b'=', b'>', ..] => (Sign::Spaced, at + 2),
            [b':', ..] => (Sign::Colon, at + 1),
            [_, b' ', ..] => (Sign::Spaced, at + 1),
            _ if bytes[..at].ends_with(b" ") => (Sign::Spaced, at + 1),
            _ => (Sign::Tight, at + 1),
        };
        let start = run_end(bytes, after, |byte| matches!(byte, b' ' | b'\t'));
        if let Some(value) = quoted(bytes, start) {
            // In `"password: " + x + "!"` the first quote closes a string.
            let is_between_strings = !key.is_quoted && b" +,;).".contains(&bytes[value.start]);
            if !is_between_strings && let Some(span) = literal(key.name, &bytes[value.clone()]) {
                spans.push(Span::new(value.start + span.start..value.start + span.end, span.kind));
                done = value.end;
            }
        } else if key.name == Name::Authorization {
            let (credential, is_secret) = credential(bytes, start);
            done = credential.end;
            if is_secret {
                spans.push(Span::new(credential, Kind::Token));
            }
        } else {
            done = bare_end(bytes, start, &key);
            if is_bare_secret(&bytes[start..done], &bytes[done..], &key, sign) {
                spans.push(Span::new(start..done, kind(key.name)));
            }
        }
    }
}

/// The secret part of a string literal that is assigned to `name`.
pub(super) fn literal(name: Name, value: &[u8]) -> Option<Span> {
    let has_space = value.iter().any(u8::is_ascii_whitespace);
    let is_secret = match name {
        Name::Authorization => {
            let (credential, is_secret) = credential(value, 0);
            return is_secret.then(|| Span::new(credential, Kind::Token));
        }
        // A label or a message, such as "Enter your password", contains the word itself and is no secret.
        Name::Password => value.len() >= 3 && !(has_space && memmem::find(value, b"assword").is_some()),
        Name::Key => value.len() >= 6 && !has_space,
        Name::Token => !has_space && (looks_like_token(value) || value.len() >= 24),
    };
    (is_secret && !is_placeholder(value) && !is_code_word(value))
        .then(|| Span::new(0..value.len(), kind(name)))
}

fn kind(name: Name) -> Kind {
    match name {
        Name::Password => Kind::Password,
        Name::Key => Kind::Secret,
        Name::Token | Name::Authorization => Kind::Token,
    }
}

/// The inside of the string that opens at `start` and closes on its line.
fn quoted(bytes: &[u8], start: usize) -> Option<Range<usize>> {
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
    if value.len() < 4 || b"([{<".contains(&next) || is_placeholder(value) || is_code_word(value) {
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
    let is_unlike_a_name = if is_password { is_mixed } else { looks_like_token(value) };
    let ends_line = matches!(after, [] | [b'\r' | b'\n' | b'"' | b'\'' | b'\\', ..] | [b' ', b'#', ..]);
    match sign {
        Sign::Tight if is_variable => {
            is_password || (value.len() >= 8 && !value.iter().all(u8::is_ascii_digit))
        }
        Sign::Tight => {
            is_unlike_a_name || (is_password && matches!(key.before.last(), Some(b'?' | b'&' | b';')))
        }
        Sign::Spaced => key.before.is_empty() && ends_line && is_unlike_a_name,
        Sign::Colon => {
            let is_plain_word =
                value.len() >= 6 && value.iter().all(|byte| byte.is_ascii_lowercase() || *byte == b'-');
            ends_line && (is_unlike_a_name || (is_password && key.starts_line() && is_plain_word))
        }
    }
}

/// Finds the password of each `scheme://user:password@host`.
pub(super) fn scan_urls(bytes: &[u8], spans: &mut Vec<Span>) {
    static SCHEME_END: LazyLock<Finder> = LazyLock::new(|| Finder::new("://"));
    for start in SCHEME_END.find_iter(bytes).map(|at| at + 3) {
        let end =
            run_end(bytes, start, |byte| !byte.is_ascii_whitespace() && !b"/?,\"'`<>\\".contains(&byte));
        let Some(host) = memrchr(b'@', &bytes[start..end]).map(|at| start + at) else { continue };
        let user = &bytes[start..host];
        match memchr(b':', user) {
            Some(colon) if !is_placeholder(&user[colon + 1..]) => {
                spans.push(Span::new(start + colon + 1..host, Kind::Password));
            }
            None if looks_random(user) => spans.push(Span::new(start..host, Kind::Token)),
            _ => {}
        }
    }
}
