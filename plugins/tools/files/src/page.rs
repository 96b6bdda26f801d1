//! Builds one page of numbered lines from a file that arrives in chunks.

use std::fmt::Write;

use cofferdam_sdk::{Continuation, LineRange};
use memchr::{memchr, memchr_iter};

const PAGE_BYTES: usize = 40_000;
const LONGEST_LINE_MIB: usize = 8;

#[derive(Default)]
pub struct Page {
    pub text: String,
    first: u32,
    limit: u32,
    shown: u32,
    /// Line ends seen so far.
    ended: u32,
    /// Whether bytes have come since the last line end.
    mid_line: bool,
    line: Vec<u8>,
    line_cut: bool,
    full: bool,
}

impl Page {
    pub fn new(first: u32, limit: u32) -> Self {
        Self { first, limit, ..Self::default() }
    }

    /// Whether more chunks only add to the count of lines.
    pub fn is_full(&self) -> bool {
        self.full
    }

    pub fn lines_seen(&self) -> u32 {
        self.ended.saturating_add(self.mid_line.into())
    }

    pub fn feed(&mut self, mut chunk: &[u8]) {
        let Some(&last) = chunk.last() else { return };
        self.mid_line = last != b'\n';
        while !self.full {
            let end = memchr(b'\n', chunk);
            let wanted = self.ended >= self.first - 1;
            if wanted {
                self.extend_line(&chunk[..end.unwrap_or(chunk.len())]);
            }
            let Some(end) = end else { return };
            if wanted {
                self.show_line();
            }
            self.ended = self.ended.saturating_add(1);
            chunk = &chunk[end + 1..];
        }
        self.ended = self.ended.saturating_add(memchr_iter(b'\n', chunk).count() as u32);
    }

    /// Ends the page, or gives `None` when it has no line. `whole` says that all the file was fed.
    pub fn finish(&mut self, whole: bool) -> Option<Continuation> {
        if !self.full && !self.line.is_empty() {
            self.show_line();
        }
        let last = self.first.saturating_add(self.shown.checked_sub(1)?);
        let total_lines = whole.then(|| self.lines_seen());
        let end = total_lines.unwrap_or(u32::MAX);
        let next = (last < end)
            .then(|| LineRange { first: last + 1, last: last.saturating_add(self.limit).min(end) });
        Some(Continuation { total_lines, returned: LineRange { first: self.first, last }, next })
    }

    fn extend_line(&mut self, part: &[u8]) {
        let room = (LONGEST_LINE_MIB << 20) - self.line.len();
        self.line_cut |= part.len() > room;
        self.line.extend_from_slice(&part[..part.len().min(room)]);
    }

    fn show_line(&mut self) {
        if self.shown > 0 && self.text.len() + self.line.len() > PAGE_BYTES {
            self.full = true;
            return;
        }
        let line = String::from_utf8_lossy(self.line.strip_suffix(b"\r").unwrap_or(&self.line));
        let _ = write!(self.text, "{}\t{line}", self.first.saturating_add(self.shown));
        if self.line_cut {
            let _ = write!(self.text, " [line cut at {LONGEST_LINE_MIB} MiB]");
        }
        self.text.push('\n');
        self.line.clear();
        self.shown += 1;
        self.full = self.shown == self.limit || self.text.len() >= PAGE_BYTES;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chunk_size_does_not_change_the_page() {
        for size in 1..20 {
            let mut page = Page::new(2, 2);
            "a\r\né\r\n\r\nd\r\ne".as_bytes().chunks(size).for_each(|chunk| page.feed(chunk));
            let continuation = page.finish(true).unwrap();
            assert_eq!(page.text, "2\té\n3\t\n");
            assert_eq!(continuation.total_lines, Some(5));
            assert_eq!(continuation.next, Some(LineRange { first: 4, last: 5 }));
        }
    }

    #[test]
    fn last_line_needs_no_ending() {
        let mut page = Page::new(1, 10);
        page.feed(b"a\nb");
        assert_eq!(page.finish(true).unwrap().next, None);
        assert_eq!(page.text, "1\ta\n2\tb\n");
    }

    #[test]
    fn line_longer_than_a_page_is_shown_whole_and_alone() {
        let long = "x".repeat(PAGE_BYTES * 2);
        let mut page = Page::new(1, 10);
        page.feed(format!("{long}\nb\n").as_bytes());
        assert_eq!(page.finish(true).unwrap().next, Some(LineRange { first: 2, last: 2 }));
        assert_eq!(page.text, format!("1\t{long}\n"));
    }

    #[test]
    fn offset_past_the_end_gives_no_page() {
        let mut page = Page::new(3, 10);
        page.feed(b"a\nb\n");
        assert!(page.finish(true).is_none());
        assert_eq!(page.lines_seen(), 2);
    }
}
