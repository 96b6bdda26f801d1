//! Finds the password of each `scheme://user:password@host`.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use memchr::{memchr, memrchr};

use super::marker::{Kind, Span};
use super::run_end;
use super::value::{is_code_word, is_placeholder, looks_random};

/// A shorter password is a placeholder, as in `u:p@host`.
const MIN_PASSWORD: usize = 3;
/// The most that is examined, which keeps the scan linear.
const MAX_LOGIN: usize = 4096;
/// The same for a password that holds a `/`.
const MAX_RAW_LOGIN: usize = 128;

pub(super) fn scan(bytes: &[u8], spans: &mut Vec<Span>) {
    static SCHEME_END: LazyLock<Finder> = LazyLock::new(|| Finder::new("://"));
    for start in SCHEME_END.find_iter(bytes).map(|at| at + 3) {
        let Some(login) = login(&bytes[start..]) else { continue };
        match memchr(b':', login).map(|colon| &login[colon + 1..]) {
            Some(password)
                if password.len() >= MIN_PASSWORD && !is_placeholder(password) && !is_code_word(password) =>
            {
                spans.push(Span::new(
                    start + login.len() - password.len()..start + login.len(),
                    Kind::Password,
                ));
            }
            None if looks_random(login) => spans.push(Span::new(start..start + login.len(), Kind::Token)),
            _ => {}
        }
    }
}

/// What stands between `://` and the `@` before the host.
fn login(rest: &[u8]) -> Option<&[u8]> {
    let ends_url = |byte: u8| byte.is_ascii_whitespace() || b",\"'`<>\\".contains(&byte);
    let near = &rest[..rest.len().min(MAX_LOGIN)];
    let authority = &near[..run_end(near, 0, |byte| !ends_url(byte) && !matches!(byte, b'/' | b'?'))];
    if let Some(at) = memrchr(b'@', authority) {
        return Some(&authority[..at]);
    }
    // A generated password is often pasted in with its `/`. A port is digits, and a drive is one letter.
    let colon = memchr(b':', authority).filter(|colon| *colon > 1 && !authority.starts_with(b"["))?;
    let after = &authority[colon + 1..];
    let is_port = after.iter().all(u8::is_ascii_digit) || after.iter().any(|byte| b"${%#".contains(byte));
    let near = &rest[..rest.len().min(MAX_RAW_LOGIN)];
    let at = memchr(b'@', &near[..run_end(near, 0, |byte| !ends_url(byte))])?;
    let has_host = rest.get(at + 1).is_some_and(u8::is_ascii_alphanumeric) && rest[at - 1] != b'/';
    (!is_port && has_host).then(|| &rest[..at])
}
