//! Identifies critical lines: errors, failures, panics and closing summaries, which must not be lost when
//! output is shortened. Lines that repeat one message share a hash, called their signature.

mod plain_words;
pub mod prefix;
mod rules;
#[cfg(test)]
mod tests;

use crate::system::{Pattern, PatternError};

/// Only this many bytes at the start of a line are examined.
pub const EXAMINED: usize = 2048;

/// The built-in rules, and the user's patterns.
#[derive(Debug, Default)]
pub struct Critical {
    extra: Vec<Pattern>,
}

impl Critical {
    /// A line that matches one of the `extra` regular expressions is critical too.
    pub fn new(extra: &[String]) -> Result<Critical, PatternError> {
        Ok(Critical { extra: extra.iter().map(|pattern| Pattern::new(pattern)).collect::<Result<_, _>>()? })
    }

    /// Whether `line`, with or without its line end, reports an error or sums up a run.
    pub fn is_critical(&self, line: &str) -> bool {
        let line = examined(line);
        let text = prefix::strip(line);
        rules::matches(text)
            || self.extra.iter().any(|pattern| pattern.is_match(line) || pattern.is_match(text))
    }

    /// For a critical line, a hash that its repeats share: its prefix, numbers, hex and a leading `path:line`
    /// are masked.
    pub fn signature(&self, line: &str) -> Option<u64> {
        if !self.is_critical(line) {
            return None;
        }
        // FNV-1a, because shaping must give the same result in every process.
        let mut hash = 0xcbf2_9ce4_8422_2325_u64;
        let mut add = |byte: u8| hash = (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
        let words = without_location(prefix::strip(examined(line)))
            .as_bytes()
            .split(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric());
        for word in words.filter(|word| !word.is_empty()) {
            let is_hex = word.iter().all(u8::is_ascii_hexdigit)
                && (word.len() >= 8 || word.iter().any(u8::is_ascii_digit));
            if !is_hex && !word.starts_with(b"0x") {
                word.iter().copied().filter(|byte| !byte.is_ascii_digit()).for_each(&mut add);
                add(b' ');
            }
        }
        Some(hash)
    }
}

/// What a critical line says, without its prefix and `path:line`. Of a JSON record, that is its error text.
pub fn message(line: &str) -> &str {
    let message = without_location(prefix::strip(examined(line))).trim_start();
    if message.starts_with(['{', '[', '"'])
        && let Some(text) =
            ["\"error\"", "\"message\"", "\"msg\""].into_iter().find_map(|key| json_text(message, key))
    {
        return text;
    }
    message
}

fn json_text<'a>(record: &'a str, key: &str) -> Option<&'a str> {
    let value = record.match_indices(key).find_map(|(at, _)| record[at + key.len()..].strip_prefix(':'))?;
    value.trim_start().strip_prefix('"')?.split(['"', '\\']).next().filter(|text| text.len() >= 4)
}

fn examined(line: &str) -> &str {
    line[..line.floor_char_boundary(EXAMINED)].trim_ascii_end()
}

/// `line` without a leading `path:12:`, `path:12:5:` or `path(12,5):`.
fn without_location(line: &str) -> &str {
    let Some(end) = line.bytes().position(|byte| matches!(byte, b':' | b'(' | b' ' | b'"')) else {
        return line;
    };
    let (path, after) = line.split_at(end);
    if after.starts_with([' ', '"'])
        || !path.contains(['.', '/'])
        || !path.bytes().any(|byte| byte.is_ascii_alphabetic())
    {
        return line;
    }
    let numbers = &after[1..];
    let position =
        &numbers[..numbers.bytes().take_while(|byte| byte.is_ascii_digit() || b":,)".contains(byte)).count()];
    match position.rfind(':') {
        Some(colon) if position.starts_with(|c: char| c.is_ascii_digit()) => &numbers[colon + 1..],
        _ => line,
    }
}
