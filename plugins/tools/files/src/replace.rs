//! Finds and replaces text in a file's bytes, whatever its line endings.

use memchr::{memchr_iter, memmem};

use crate::text::{Ending, without_bom};

/// A file, with a view of it that matches what `read` shows.
pub struct Source<'a> {
    bytes: &'a [u8],
    /// The bytes without a byte order mark, and with LF for CRLF.
    pub plain: Vec<u8>,
    /// Where `plain` has an LF that stands for CRLF.
    crlf: Vec<usize>,
    /// Where `plain` has any LF.
    line_ends: Vec<usize>,
}

impl<'a> Source<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        let body = without_bom(bytes);
        let (mut plain, mut crlf, mut copied) = (Vec::with_capacity(body.len()), Vec::new(), 0);
        for at in memmem::find_iter(body, b"\r\n") {
            plain.extend_from_slice(&body[copied..at]);
            crlf.push(plain.len());
            copied = at + 1;
        }
        plain.extend_from_slice(&body[copied..]);
        let line_ends = memchr_iter(b'\n', &plain).collect();
        Self { bytes, plain, crlf, line_ends }
    }

    /// Where `old`, which has LF endings, starts in `plain`. The matches do not overlap.
    pub fn find(&self, old: &str) -> Vec<usize> {
        memmem::find_iter(&self.plain, old).collect()
    }

    /// The first match that starts after `at`, even one that overlaps the match there.
    pub fn find_after(&self, old: &str, at: usize) -> Option<usize> {
        memmem::find(&self.plain[at + 1..], old.as_bytes()).map(|found| at + 1 + found)
    }

    pub fn line_number(&self, at: usize) -> usize {
        self.line_ends.partition_point(|&end| end < at) + 1
    }

    /// The file with `new` in place of `length` bytes at each of `starts`. No other byte changes.
    /// Unless it is `literal`, `new` takes the ending of the line that it goes in.
    pub fn replace(&self, starts: &[usize], length: usize, new: &str, literal: bool) -> Vec<u8> {
        let [with_lf, with_crlf] =
            [Ending::Lf, Ending::CrLf].map(|ending| if literal { new.into() } else { ending.apply(new) });
        let (mut result, mut copied) = (Vec::with_capacity(self.bytes.len()), 0);
        for &start in starts {
            result.extend_from_slice(&self.bytes[copied..self.in_file(start)]);
            let new = if self.line_has_crlf(start) { &with_crlf } else { &with_lf };
            result.extend_from_slice(new.as_bytes());
            copied = self.in_file(start + length);
        }
        result.extend_from_slice(&self.bytes[copied..]);
        result
    }

    fn in_file(&self, at: usize) -> usize {
        let bom = self.bytes.len() - without_bom(self.bytes).len();
        bom + at + self.crlf.partition_point(|&end| end < at)
    }

    /// A last line with no ending follows the line before it.
    fn line_has_crlf(&self, at: usize) -> bool {
        let end = self.line_ends.get(self.line_number(at) - 1).or(self.line_ends.last());
        end.is_some_and(|end| self.crlf.binary_search(end).is_ok())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn replaced(file: &[u8], old: &str, new: &str) -> Vec<u8> {
        let source = Source::new(file);
        source.replace(&source.find(old), old.len(), new, false)
    }

    #[test]
    fn bytes_outside_the_edit_stay() {
        let file = b"\xEF\xBB\xBFcaf\xE9\na\r\nb\r\nz\n";
        assert_eq!(replaced(file, "a\nb", "1\n2\n3"), b"\xEF\xBB\xBFcaf\xE9\n1\r\n2\r\n3\r\nz\n");
    }

    #[test]
    fn each_replacement_takes_the_ending_of_its_line() {
        assert_eq!(replaced(b"x\nx\r\nx", "x", "1\n2"), b"1\n2\n1\r\n2\r\n1\r\n2");
    }

    #[test]
    fn match_at_a_line_end_takes_both_bytes_of_crlf() {
        assert_eq!(replaced(b"a\r\nb\r\nc", "\nb\n", " "), b"a c");
    }
}
