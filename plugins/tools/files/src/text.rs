//! How a file is saved: its byte order mark, its line endings, and whether it is text at all.

use memchr::{memchr, memchr_iter, memmem};

const BOM: &[u8] = b"\xEF\xBB\xBF";

pub fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix(BOM).unwrap_or(bytes)
}

/// Whether a file with no declared encoding is binary, by its start.
pub fn is_binary(start: &[u8]) -> bool {
    memchr(0, &start[..start.len().min(8192)]).is_some()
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
        assert!(!is_binary(b"caf\xE9") && is_binary(b"\x7FELF\0"));
    }
}
