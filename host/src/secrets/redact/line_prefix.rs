//! Recognises the prefix that `read`, `search` and `grep` put before a line: `12\t`, `path:12:` or `path-12-`.

/// Whether `text`, the start of a line, ends with such a prefix or is empty.
pub(super) fn ends_with_one(text: &[u8]) -> bool {
    let Some((last, rest)) = text.split_last() else { return true };
    let digits = rest.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    let before = &rest[..rest.len() - digits];
    digits > 0
        && b"\t:-".contains(last)
        && (before.trim_ascii().is_empty() || *last != b'\t' && before.ends_with(&[*last]))
}

/// Whether `text` is only such a prefix and indentation.
pub(super) fn is_all_of(text: &[u8]) -> bool {
    let trimmed = text.trim_ascii_end();
    // The tab after a line number is white space too.
    ends_with_one(trimmed) || text.get(..=trimmed.len()).is_some_and(ends_with_one)
}
