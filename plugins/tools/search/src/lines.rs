//! Line boundaries in a buffer, found only where a hit needs them.

use memchr::{memchr, memchr_iter, memrchr};

/// Where the line that holds `at` starts.
pub fn start(text: &[u8], at: usize) -> usize {
    memrchr(b'\n', &text[..at]).map_or(0, |end| end + 1)
}

/// Where the line after the one that holds `at` starts.
pub fn next(text: &[u8], at: usize) -> usize {
    memchr(b'\n', &text[at..]).map_or(text.len(), |end| at + end + 1)
}

/// Where the line starts that is up to `lines` lines before the line start `at`.
pub fn back(text: &[u8], at: usize, lines: usize) -> usize {
    (0..lines).fold(at, |at, _| start(text, at.saturating_sub(1)))
}

pub fn count(text: &[u8]) -> u64 {
    memchr_iter(b'\n', text).count() as u64
}

pub fn without_ending(line: &[u8]) -> &[u8] {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.strip_suffix(b"\r").unwrap_or(line)
}
