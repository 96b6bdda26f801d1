//! Turns a command's bytes into plain text. Escape sequences are dropped, and nothing else is: text that a
//! terminal would overwrite, as after `\r`, becomes a line of its own.

use memchr::memchr3;

/// An unterminated terminal title or hyperlink sequence swallows at most this many characters.
const MAX_PAYLOAD: usize = 4096;

/// Decodes text that arrives in chunks. Invalid bytes become U+FFFD.
pub(super) struct Decoder(encoding_rs::Decoder);

impl Decoder {
    /// UTF-8, or UTF-16 after its byte order mark. An `exact` text is UTF-8, and keeps its mark.
    pub fn new(exact: bool) -> Self {
        let utf8 = encoding_rs::UTF_8;
        Self(if exact { utf8.new_decoder_without_bom_handling() } else { utf8.new_decoder() })
    }

    pub fn push(&mut self, chunk: &[u8], is_last: bool) -> String {
        let mut text = String::with_capacity(self.0.max_utf8_buffer_length(chunk.len()).unwrap_or_default());
        // With that capacity, the decoder takes the whole chunk.
        let _ = self.0.decode_to_string(chunk, &mut text, is_last);
        text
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

/// Drops escape sequences, and ends a line where the cursor goes back to its start.
#[derive(Default)]
pub(super) struct Cleaner {
    escape: Option<Escape>,
    /// The current line has text.
    is_in_line: bool,
    /// The cursor went back, so more text starts a new line.
    is_rewound: bool,
    /// The cursor went back because of `\r`, which is kept if `\n` follows.
    has_return: bool,
}

impl Cleaner {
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
                '\r' => *self = Self { is_rewound: true, has_return: true, ..*self },
                '\n' => {
                    out.push_str(if self.has_return { "\r\n" } else { "\n" });
                    *self = Self::default();
                }
                _ => {
                    taken = memchr3(b'\x1b', b'\r', b'\n', text.as_bytes()).unwrap_or(text.len());
                    if self.is_rewound && self.is_in_line {
                        out.push('\n');
                    }
                    out.push_str(&text[..taken]);
                    *self = Self { is_in_line: true, ..Self::default() };
                }
            }
            text = &text[taken..];
        }
        out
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
        Cleaner::default().push(text)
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
    fn overwritten_text_becomes_a_line_and_crlf_stays() {
        assert_eq!(cleaned("10%\r50%\x1b[1G100%\r\nnext\r\n"), "10%\n50%\n100%\r\nnext\r\n");
        assert_eq!(cleaned("\ra,1\rb,2\r\x1b[Kc,3\r\r\n"), "a,1\nb,2\nc,3\r\n");
    }

    #[test]
    fn move_to_a_later_column_overwrites_nothing() {
        assert_eq!(cleaned("a\x1b[10Gb\x1b[11Gc\x1b[257Gd"), "abcd");
    }

    #[test]
    fn utf_16_is_known_by_its_mark() {
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            let bytes: Vec<u8> = "\u{feff}é😀\r\n".encode_utf16().flat_map(order).collect();
            let mut decoder = Decoder::new(false);
            assert_eq!(bytes.chunks(1).map(|byte| decoder.push(byte, false)).collect::<String>(), "é😀\r\n");
        }
    }

    #[test]
    fn decoding_in_chunks_equals_decoding_at_once() {
        let mut rng = fastrand::Rng::with_seed(2);
        let alphabet = b"a\xc3\xa9\xe2\x82\xac\xf0\x9f\x98\x80\xff";
        for _ in 0..2000 {
            let bytes: Vec<u8> = (0..12).map(|_| alphabet[rng.usize(..alphabet.len())]).collect();
            let mut decoder = Decoder::new(true);
            let start: String =
                bytes.chunks(rng.usize(1..5)).map(|chunk| decoder.push(chunk, false)).collect();
            assert_eq!(start + decoder.push(&[], true).as_str(), String::from_utf8_lossy(&bytes));
        }
    }
}
