//! Formats counts and sizes for messages, and shortens the long lines that error messages quote.

use std::fmt;

/// The most of one line that an error message quotes.
const QUOTED_LINE_BYTES: usize = 500;

/// `1 call` or `2 calls`.
pub fn quantity(count: impl ToString, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

/// A number of bytes. It prints in the units of the config's limits, where a KB is 1,024 bytes.
#[derive(Debug, Clone, Copy)]
pub struct Size(pub u64);

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [("GB", 1_u64 << 30), ("MB", 1 << 20), ("KB", 1 << 10)];
        match units.into_iter().find(|&(_, unit)| self.0 >= unit) {
            Some((name, unit)) => write!(f, "{:.1} {name}", self.0 as f64 / unit as f64),
            None => write!(f, "{} B", self.0),
        }
    }
}

/// `1.5 KB`.
pub fn size(bytes: u64) -> String {
    Size(bytes).to_string()
}

/// A parser's message with each line shortened. Parsers quote the bad line, however long it is.
pub fn clip_lines(message: impl ToString) -> String {
    let clip = |line: &str| {
        if line.len() <= QUOTED_LINE_BYTES {
            return line.to_owned();
        }
        // Keep both ends, because parsers put what they expected at the end of the line.
        let start = &line[..line.floor_char_boundary(QUOTED_LINE_BYTES / 2)];
        let end = &line[line.ceil_char_boundary(line.len() - QUOTED_LINE_BYTES / 2)..];
        format!("{start}…{end}")
    };
    message.to_string().lines().map(clip).collect::<Vec<_>>().join("\n")
}

/// The last `count` bytes of a text, with the whole of the character that they start in.
pub fn last_bytes(text: &str, count: usize) -> &str {
    &text[text.floor_char_boundary(text.len().saturating_sub(count))..]
}
