//! Turns a command's bytes into the text that a terminal would show at the end: escape sequences and
//! overwritten progress text are dropped. An overwritten critical line is kept.

use std::mem;
use std::sync::Arc;

use memchr::memchr3;

use super::critical::Critical;

/// A longer line cannot be a progress indicator, so it is passed on as it arrives and never overwritten.
const MAX_HELD: usize = 64 * 1024;
/// An unterminated terminal title or hyperlink sequence swallows at most this many characters.
const MAX_PAYLOAD: usize = 4096;

/// Decodes UTF-8 that arrives in chunks. Invalid bytes become U+FFFD.
#[derive(Default)]
pub(super) struct Decoder {
    /// The start of a character that the next chunk may complete.
    pending: Vec<u8>,
}

impl Decoder {
    pub fn push(&mut self, chunk: &[u8]) -> String {
        let mut bytes = mem::take(&mut self.pending);
        bytes.extend_from_slice(chunk);
        let last_start = (bytes.len().saturating_sub(3)..bytes.len()).rfind(|&at| bytes[at] >= 0xc0);
        if let Some(at) = last_start
            && str::from_utf8(&bytes[at..]).is_err_and(|error| error.error_len().is_none())
        {
            self.pending = bytes.split_off(at);
        }
        String::from_utf8(bytes)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
    }

    pub fn finish(self) -> String {
        String::from_utf8_lossy(&self.pending).into_owned()
    }
}

/// How far into an escape sequence the text is.
#[derive(Clone, Copy)]
enum Escape {
    Opened,
    /// After `ESC (` and the like.
    Intermediate,
    /// After `ESC [`, with the number so far. Any other parameter counts as a large one.
    Control(u8),
    /// In a title or a link, this many characters long so far.
    Payload(usize),
}

/// Drops escape sequences and overwritten text.
pub(super) struct Cleaner {
    critical: Arc<Critical>,
    escape: Option<Escape>,
    line: String,
    /// The start of this line has been passed on.
    is_long: bool,
    /// The cursor went back, so more text on this line replaces it.
    is_rewound: bool,
    /// The cursor went back because of `\r`, which is kept if `\n` follows.
    has_return: bool,
}

impl Cleaner {
    pub fn new(critical: Arc<Critical>) -> Cleaner {
        Cleaner {
            critical,
            escape: None,
            line: String::new(),
            is_long: false,
            is_rewound: false,
            has_return: false,
        }
    }

    /// Takes the next chunk, and gives the text that nothing can overwrite any more.
    pub fn push(&mut self, mut text: &str) -> String {
        let mut out = String::with_capacity(text.len());
        while let Some(next) = text.chars().next() {
            if let Some(escape) = self.escape {
                if self.continue_escape(escape, next) {
                    text = &text[next.len_utf8()..];
                }
                continue;
            }
            let mut taken = 1;
            match next {
                '\x1b' => self.escape = Some(Escape::Opened),
                '\r' => (self.is_rewound, self.has_return) = (true, true),
                '\n' => {
                    out.push_str(&self.line);
                    out.push_str(if self.has_return { "\r\n" } else { "\n" });
                    self.start_line();
                }
                _ => {
                    taken = memchr3(b'\x1b', b'\r', b'\n', text.as_bytes()).unwrap_or(text.len());
                    self.write(&text[..taken], &mut out);
                }
            }
            text = &text[taken..];
        }
        out
    }

    /// Gives the last line, if it had no end.
    pub fn finish(self) -> String {
        self.line
    }

    fn start_line(&mut self) {
        self.line.clear();
        self.is_long = false;
        self.is_rewound = false;
        self.has_return = false;
    }

    fn write(&mut self, text: &str, out: &mut String) {
        if self.is_rewound {
            if self.is_long || self.critical.is_critical(&self.line) {
                out.push_str(&self.line);
                out.push('\n');
            }
            self.start_line();
        }
        self.line.push_str(text);
        if self.line.len() > MAX_HELD {
            out.push_str(&self.line);
            self.line.clear();
            self.is_long = true;
        }
    }

    /// Whether `next` belongs to the sequence. A line end never does, so an unterminated sequence cannot hide
    /// the following lines.
    fn continue_escape(&mut self, escape: Escape, next: char) -> bool {
        let (following, belongs) = match (escape, next) {
            (Escape::Payload(_), '\x07') => (None, true),
            (Escape::Payload(_), '\x1b' | '\r' | '\n') | (Escape::Payload(MAX_PAYLOAD), _) => (None, false),
            (Escape::Payload(length), _) => (Some(Escape::Payload(length + 1)), true),
            (Escape::Opened, '[') => (Some(Escape::Control(0)), true),
            (Escape::Opened, ']' | 'P' | '_' | '^') => (Some(Escape::Payload(0)), true),
            (Escape::Opened, ' '..='/') => (Some(Escape::Intermediate), true),
            (Escape::Control(number), '0'..='9') => {
                (Some(Escape::Control(number.saturating_mul(10).saturating_add(next as u8 - b'0'))), true)
            }
            (Escape::Control(_), ' '..='?') => (Some(Escape::Control(u8::MAX)), true),
            // A move to the first column.
            (Escape::Control(0 | 1), 'G') => {
                self.is_rewound = true;
                (None, true)
            }
            _ => (None, next.is_ascii_graphic()),
        };
        self.escape = following;
        belongs
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cleaned(text: &str) -> String {
        let mut cleaner = Cleaner::new(Arc::default());
        let start = cleaner.push(text);
        start + cleaner.finish().as_str()
    }

    #[test]
    fn colours_titles_and_links_are_dropped() {
        assert_eq!(
            cleaned("\x1b[1;31mé\x1b(B\x1b[m \x1b]0;title\x07\x1b]8;;file:///a\x1b\\a\x1b]8;;\x1b\\"),
            "é a"
        );
    }

    #[test]
    fn unfinished_sequence_ends_with_its_line() {
        assert_eq!(cleaned("a\x1b]0;title\nb\x1b[\nc"), "a\nb\nc");
    }

    #[test]
    fn progress_is_overwritten_and_crlf_stays() {
        assert_eq!(cleaned("10%\r50%\x1b[1G100%\r\nnext\r\n"), "100%\r\nnext\r\n");
    }

    #[test]
    fn move_to_a_later_column_overwrites_nothing() {
        assert_eq!(cleaned("a\x1b[10Gb\x1b[11Gc\x1b[257Gd"), "abcd");
    }

    #[test]
    fn overwritten_error_survives_as_its_own_line() {
        assert_eq!(cleaned("1/3\rerror: x\r\x1b[K3/3\n"), "error: x\n3/3\n");
    }

    #[test]
    fn endless_line_is_not_held() {
        let mut cleaner = Cleaner::new(Arc::default());
        let passed: usize = (0..300).map(|_| cleaner.push(&"x".repeat(1000)).len()).sum();
        assert!(passed >= 300_000 - MAX_HELD);
    }

    #[test]
    fn decoding_in_chunks_equals_decoding_at_once() {
        let mut rng = fastrand::Rng::with_seed(2);
        let alphabet = b"a\xc3\xa9\xe2\x82\xac\xf0\x9f\x98\x80\xff";
        for _ in 0..2000 {
            let bytes: Vec<u8> = (0..12).map(|_| alphabet[rng.usize(..alphabet.len())]).collect();
            let mut decoder = Decoder::default();
            let start: String = bytes.chunks(rng.usize(1..5)).map(|chunk| decoder.push(chunk)).collect();
            assert_eq!(start + decoder.finish().as_str(), String::from_utf8_lossy(&bytes));
        }
    }
}
