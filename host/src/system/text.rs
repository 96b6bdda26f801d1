//! Reads text that a person or another program saved. Every such file goes through [`read_text`].
//!
//! The text is UTF-8, unless a byte order mark says UTF-16, as in files that PowerShell writes.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::{FileError, file_error};

/// The limit for files that only cofferdam writes.
const MAX_OWN_FILE_BYTES: u64 = 256 << 20;
/// At most this many undecodable lines are recorded. Any further ones count as decoded.
const MAX_UNDECODABLE_LINES: usize = 100_000;

/// A decoded text, and what is needed to write it back in the form in which it was saved.
#[derive(Debug, Clone, PartialEq)]
pub struct Text {
    /// Without the byte order mark. U+FFFD stands for each byte that could not be decoded.
    pub content: String,
    /// The encoding that the byte order mark named, if there was one.
    marked: Option<&'static Encoding>,
    /// Ascending, and counted from 1.
    undecodable_lines: Vec<usize>,
}

/// The first line that is not text in the file's encoding.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Damage {
    Undecodable { line: usize, encoding: &'static str },
    Nul { line: usize },
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Undecodable { line, encoding } => {
                write!(f, "line {line} has bytes that are not {encoding}")
            }
            Self::Nul { line } => {
                write!(f, "line {line} has a NUL byte, as UTF-16 does without a byte order mark")
            }
        }?;
        f.write_str("; save it as UTF-8")
    }
}

/// Reads all of `input`, and stops with an error as soon as it passes `max_bytes`.
pub fn read_text(input: impl Read, max_bytes: u64) -> io::Result<Text> {
    let mut bytes = Vec::new();
    if input.take(max_bytes + 1).read_to_end(&mut bytes)? as u64 > max_bytes {
        return Err(too_large(max_bytes));
    }
    let (content, encoding, has_errors) = UTF_8.decode(&bytes);
    let undecodable_lines = if !has_errors {
        Vec::new()
    } else if encoding == UTF_8 {
        // A UTF-8 file may contain a genuine U+FFFD, so check the bytes and not the decoded text.
        numbers_where(bytes.split(|byte| *byte == b'\n').map(|line| str::from_utf8(line).is_err()))
    } else {
        numbers_where(content.lines().map(|line| line.contains('\u{fffd}')))
    };
    let marked = Encoding::for_bom(&bytes).map(|(encoding, _)| encoding);
    Ok(Text { content: content.into_owned(), marked, undecodable_lines })
}

/// Reads a file that must be text throughout, such as a config.
pub fn read_text_file(path: &Path, max_bytes: u64) -> Result<Text, FileError> {
    Text::open(path, max_bytes).and_then(Text::undamaged).map_err(file_error("read", path))
}

/// Like [`read_text_file`], for a file that need not exist.
pub fn read_optional(path: &Path, max_bytes: u64) -> Result<Option<Text>, FileError> {
    match read_text_file(path, max_bytes) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            Ok(None)
        }
        read => read.map(Some),
    }
}

/// Reads a file that cofferdam itself wrote, if it exists.
pub fn read_own_file(path: &Path) -> Result<Option<String>, FileError> {
    Ok(read_optional(path, MAX_OWN_FILE_BYTES)?.map(|text| text.content))
}

impl Text {
    /// An empty text, used for a file that does not exist yet.
    pub fn empty() -> Self {
        Self { content: String::new(), marked: None, undecodable_lines: Vec::new() }
    }

    /// Calls [`read_text`] on a file. A file over `max_bytes` is refused without being read.
    pub fn open(path: &Path, max_bytes: u64) -> io::Result<Self> {
        let file = File::open(path)?;
        if file.metadata()?.len() > max_bytes {
            return Err(too_large(max_bytes));
        }
        read_text(file, max_bytes)
    }

    pub fn damage(&self) -> Option<Damage> {
        if let Some(&line) = self.undecodable_lines.first() {
            return Some(Damage::Undecodable { line, encoding: self.marked.unwrap_or(UTF_8).name() });
        }
        let before = &self.content[..self.content.find('\0')?];
        Some(Damage::Nul { line: before.matches('\n').count() + 1 })
    }

    /// Turns any damage into an error.
    pub fn undamaged(self) -> io::Result<Self> {
        match self.damage() {
            Some(damage) => Err(io::Error::new(io::ErrorKind::InvalidData, damage.to_string())),
            None => Ok(self),
        }
    }

    /// Whether this line, counted from 1, was decoded without loss.
    pub fn is_decoded(&self, line: usize) -> bool {
        self.undecodable_lines.binary_search(&line).is_err()
    }

    /// The content with LF line ends and without NULs, for callers that tolerate a damaged file.
    pub fn plain(&self) -> String {
        self.content.replace('\0', "").replace("\r\n", "\n")
    }

    /// The bytes of a file that holds `content`, with this one's byte order mark, encoding and line ends.
    pub fn encode_file(&self, content: &str) -> Vec<u8> {
        let mark = if self.marked.is_some() { "\u{feff}" } else { "" };
        [self.encode(mark), self.encode(content)].concat()
    }

    /// Encodes `text` for appending to this file, in the file's encoding and with its line ends.
    pub fn encode(&self, text: &str) -> Vec<u8> {
        // Convert only if the whole file uses CRLF, so that in a mixed file each line keeps its own ending.
        let all_crlf = self.content.matches("\r\n").count() == self.content.matches('\n').count();
        let text = if all_crlf && self.content.contains('\n') {
            text.replace("\r\n", "\n").replace('\n', "\r\n")
        } else {
            text.to_owned()
        };
        // `encoding_rs` only decodes UTF-16.
        match self.marked {
            Some(encoding) if encoding == UTF_16LE => {
                text.encode_utf16().flat_map(u16::to_le_bytes).collect()
            }
            Some(encoding) if encoding == UTF_16BE => {
                text.encode_utf16().flat_map(u16::to_be_bytes).collect()
            }
            _ => text.into_bytes(),
        }
    }
}

fn numbers_where(lines: impl Iterator<Item = bool>) -> Vec<usize> {
    (1..)
        .zip(lines)
        .filter(|(_, holds)| *holds)
        .map(|(number, _)| number)
        .take(MAX_UNDECODABLE_LINES)
        .collect()
}

fn too_large(max_bytes: u64) -> io::Error {
    let limit = match max_bytes {
        bytes if bytes % (1 << 30) == 0 => format!("{} GiB", bytes >> 30),
        bytes if bytes % (1 << 20) == 0 => format!("{} MiB", bytes >> 20),
        bytes => format!("{} KiB", bytes >> 10),
    };
    io::Error::new(io::ErrorKind::FileTooLarge, format!("it is over {limit}, which is the limit"))
}

/// Whether a reader may take this character for the end of a line.
pub fn is_line_break(c: char) -> bool {
    matches!(c, '\n' | '\r' | '\x0b' | '\x0c' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_saved_form_reads_alike_and_is_written_back_exactly() {
        for content in ["é = '😀'\nb = 2\n", "é = '😀'\r\nb = 2\r\n", "a\r\nb\n", ""] {
            let marked = format!("\u{feff}{content}");
            for bytes in [
                content.as_bytes().to_vec(),
                marked.as_bytes().to_vec(),
                marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
                marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            ] {
                let text = read_text(&*bytes, 1024).unwrap();
                assert_eq!((text.content.as_str(), text.damage()), (content, None));
                assert_eq!(text.encode_file(&text.content), bytes);
            }
        }
    }

    #[test]
    fn new_lines_take_the_files_line_ends() {
        assert_eq!(read_text(&b"a\r\n"[..], 1024).unwrap().encode("b\nc\r\n"), b"b\r\nc\r\n");
    }

    #[test]
    fn damage_is_named_by_its_line() {
        let damage = |bytes: &[u8]| read_text(bytes, 1024).unwrap().damage().unwrap();
        assert_eq!(damage(b"\xef\xbf\xbd\ncaf\xe9\n"), Damage::Undecodable { line: 2, encoding: "UTF-8" });
        assert_eq!(damage(b"\xff\xfe\n\0\x3d\xd8"), Damage::Undecodable { line: 2, encoding: "UTF-16LE" });
        assert_eq!(damage(b"a\0b\0"), Damage::Nul { line: 1 });
    }

    #[test]
    fn endless_input_is_refused_at_the_limit() {
        assert!(read_text(io::repeat(b'a').take(2048), 2048).is_ok());
        let error = read_text(io::repeat(b'a'), 2048).unwrap_err();
        assert!(error.to_string().contains("over 2 KiB"), "{error}");
    }
}
