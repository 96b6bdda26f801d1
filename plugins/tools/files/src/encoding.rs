//! How a file is saved: its byte order mark, its line endings, and whether it is text at all.

use memchr::{memchr, memchr_iter, memmem};

pub const BOM: &[u8] = b"\xEF\xBB\xBF";

pub fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix(BOM).unwrap_or(bytes)
}

/// Says what a file is, from its start, when it cannot be shown as text.
pub fn not_text(start: &[u8]) -> Option<&'static str> {
    if start.starts_with(b"\xFF\xFE") || start.starts_with(b"\xFE\xFF") {
        return Some("UTF-16 text; convert it with `iconv -f UTF-16 -t UTF-8`");
    }
    memchr(0, &start[..start.len().min(8192)]).map(|_| "a binary file")
}

/// Whether `text` would put U+FFFD where `file` has bytes that `read` could not decode.
pub fn loses_bytes(file: &[u8], text: &str) -> bool {
    text.contains(char::REPLACEMENT_CHARACTER) && str::from_utf8(file).is_err()
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Ending {
    Lf,
    CrLf,
}

impl Ending {
    /// The ending that most lines have.
    pub fn of(file: &[u8]) -> Option<Self> {
        let lines = memchr_iter(b'\n', file).count();
        let crlf = memmem::find_iter(file, b"\r\n").count();
        (lines > 0).then_some(if crlf * 2 > lines { Self::CrLf } else { Self::Lf })
    }

    pub fn apply(self, text: &str) -> String {
        let plain = text.replace("\r\n", "\n");
        match self {
            Self::Lf => plain,
            Self::CrLf => plain.replace('\n', "\r\n"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn most_lines_decide_the_ending() {
        assert_eq!(Ending::of(b"a\r\nb\r\nc\n"), Some(Ending::CrLf));
        assert_eq!(Ending::of(b"a\r\nb\nc\n"), Some(Ending::Lf));
        assert_eq!(Ending::of(b"a"), None);
    }

    #[test]
    fn latin_1_is_text_and_nul_is_not() {
        assert_eq!(not_text(b"caf\xE9"), None);
        assert_eq!(not_text(b"\x7FELF\0"), Some("a binary file"));
    }
}
