//! Searches files and prints hits and their context as grep does.

use std::fmt::Write;

use cofferdam_sdk::Result;
use memchr::{memchr, memrchr};

use crate::clip::{LONGEST_LINE, clip};
use crate::lines;
use crate::pattern::Pattern;

const MAX_HITS: usize = 2000;
const MAX_OUTPUT: usize = 2 << 20;
/// How much of a paged file may be held at once, which bounds the length of its lines.
const MAX_HELD_MIB: usize = 32;
const MAX_SKIPS_NAMED: usize = 5;

pub struct Scan {
    pattern: Pattern,
    context: usize,
    output: String,
    hits: usize,
    full: bool,
    skipped: Vec<String>,
    /// The binary files that hold a match.
    binary_hits: Vec<String>,
}

/// What has been printed of one file.
struct Progress<'a> {
    path: &'a str,
    /// The last line printed, or 0.
    printed: u64,
    /// Lines of context still to print after the last hit.
    context_left: usize,
}

impl Scan {
    pub fn new(pattern: Pattern, context: usize) -> Self {
        Self {
            pattern,
            context,
            output: String::new(),
            hits: 0,
            full: false,
            skipped: Vec::new(),
            binary_hits: Vec::new(),
        }
    }

    pub fn is_full(&self) -> bool {
        self.full
    }

    pub fn has_hits(&self) -> bool {
        self.hits > 0
    }

    pub fn whole_file(&mut self, path: &str, bytes: &[u8]) {
        match (from_utf16(bytes), as_text(bytes)) {
            (Some(text), _) => self.whole_file(path, text.as_bytes()),
            (None, Some(text)) => {
                self.buffer(&mut Progress { path, printed: 0, context_left: 0 }, text, 0, 1)
            }
            (None, None) => {
                if self.pattern.next_line(bytes, 0).is_some() {
                    self.binary_hits.push(path.replace('\n', "\\n"));
                }
            }
        }
    }

    /// Searches a file through `read`, which gives the bytes at an offset, and none at the end.
    pub fn paged_file(&mut self, path: &str, read: impl FnMut(u64) -> Result<Vec<u8>>) {
        if let Err(cause) = self.pages(path, read) {
            self.skipped.push(cause.0);
        }
    }

    pub fn finish(mut self) -> String {
        if self.hits == 0 && self.binary_hits.is_empty() {
            self.output.push_str("No matches\n");
        }
        if self.full {
            let _ =
                writeln!(self.output, "[stopped at {} hits; narrow `pattern`, `path` or `glob`]", self.hits);
        }
        if let [first, others @ ..] = &self.binary_hits[..] {
            let more =
                if others.is_empty() { String::new() } else { format!(" and in {} more", others.len()) };
            let _ = writeln!(self.output, "[not shown: matches in the binary file {first}{more}]");
        }
        for cause in self.skipped.iter().take(MAX_SKIPS_NAMED) {
            let _ = writeln!(self.output, "[not searched: {cause}]");
        }
        if self.skipped.len() > MAX_SKIPS_NAMED {
            let _ = writeln!(self.output, "[not searched: {} more]", self.skipped.len() - MAX_SKIPS_NAMED);
        }
        self.output
    }

    fn pages(&mut self, path: &str, mut read: impl FnMut(u64) -> Result<Vec<u8>>) -> Result<()> {
        let first = read(0)?;
        let Some(mut held) = as_text(&first).map(<[u8]>::to_vec) else {
            return Err(format!("`{path}`, which is over 8 MiB and is binary or UTF-16").into());
        };
        let mut progress = Progress { path, printed: 0, context_left: 0 };
        // `held[..from]` has been searched, and stays only as context for the next hit.
        let (mut offset, mut from, mut number) = (first.len() as u64, 0, 1);
        while !self.full {
            if let Some(last) = memrchr(b'\n', &held[from..]) {
                let end = from + last + 1;
                self.buffer(&mut progress, &held[..end], from, number);
                number += lines::count(&held[from..end]);
                let kept = lines::back(&held, end, self.context);
                held.drain(..kept);
                from = end - kept;
            }
            if held.len() > MAX_HELD_MIB << 20 {
                return Err(format!("`{path}` from line {number}, which is over {MAX_HELD_MIB} MiB").into());
            }
            let page = read(offset)?;
            if page.is_empty() {
                self.buffer(&mut progress, &held, from, number);
                break;
            }
            offset += page.len() as u64;
            held.extend_from_slice(&page);
        }
        Ok(())
    }

    /// Searches whole lines from `at`, where line `number` starts.
    fn buffer(&mut self, file: &mut Progress, text: &[u8], mut at: usize, mut number: u64) {
        loop {
            let hit = self.pattern.next_line(text, at);
            while file.context_left > 0 && at < hit.unwrap_or(text.len()) {
                at = self.print(file, text, at, number, '-');
                number += 1;
                file.context_left -= 1;
            }
            let Some(hit) = hit else { return };
            if self.hits == MAX_HITS || self.output.len() > MAX_OUTPUT {
                self.full = true;
                return;
            }
            number += lines::count(&text[at..hit]);
            let before = (number - 1 - file.printed).min(self.context as u64);
            at = lines::back(text, hit, before as usize);
            for earlier in number - before..number {
                at = self.print(file, text, at, earlier, '-');
            }
            at = self.print(file, text, at, number, ':');
            number += 1;
            file.context_left = self.context;
            self.hits += 1;
        }
    }

    /// Prints the line that starts at `at`, and returns where the next one starts.
    fn print(&mut self, file: &mut Progress, text: &[u8], at: usize, number: u64, mark: char) -> usize {
        if self.context > 0 && !self.output.is_empty() && (file.printed == 0 || file.printed + 1 < number) {
            self.output.push_str("--\n");
        }
        let next = lines::next(text, at);
        let line = lines::without_ending(&text[at..next]);
        let shown = match line.len() {
            ..=LONGEST_LINE => String::from_utf8_lossy(line),
            _ => clip(line, self.pattern.find(line).unwrap_or(0..0)).into(),
        };
        let _ = writeln!(self.output, "{}{mark}{number}{mark}{shown}", file.path.replace('\n', "\\n"));
        file.printed = number;
        next
    }
}

/// The text of a file that starts with the byte order mark of UTF-16. UTF-32's mark starts the same way.
fn from_utf16(file: &[u8]) -> Option<String> {
    let unit: fn([u8; 2]) -> u16 = match file {
        [0xFF, 0xFE, 0, 0, ..] => return None,
        [0xFF, 0xFE, ..] => u16::from_le_bytes,
        [0xFE, 0xFF, ..] => u16::from_be_bytes,
        _ => return None,
    };
    let units = file[2..].as_chunks().0.iter().map(|pair| unit(*pair));
    Some(char::decode_utf16(units).map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER)).collect())
}

/// The start of a file without its byte order mark, or `None` when the file is binary.
fn as_text(start: &[u8]) -> Option<&[u8]> {
    let binary = memchr(0, &start[..start.len().min(8192)]).is_some();
    (!binary).then(|| start.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(start))
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &[u8] = b"1\nx\n3\nx\r\n5\n6\n7\nx";
    const WITH_CONTEXT: &str = "a-1-1\na:2:x\na-3-3\na:4:x\na-5-5\n--\na-7-7\na:8:x\n";

    fn scan(context: usize) -> Scan {
        Scan::new(Pattern::new("^x", false).unwrap(), context)
    }

    #[test]
    fn context_is_merged_and_groups_are_separated() {
        let mut scan = scan(1);
        scan.whole_file("a", FILE);
        assert_eq!(scan.finish(), WITH_CONTEXT);
    }

    #[test]
    fn page_size_does_not_change_the_output() {
        for size in 1..=FILE.len() {
            let mut scan = scan(1);
            scan.paged_file("a", |offset| Ok(FILE[offset as usize..].iter().take(size).copied().collect()));
            assert_eq!(scan.finish(), WITH_CONTEXT, "pages of {size}");
        }
    }

    #[test]
    fn binary_file_with_a_match_is_named_and_a_bom_is_not_text() {
        let mut scan = scan(0);
        scan.whole_file("a", b"x\0");
        scan.whole_file("b", b"\xEF\xBB\xBFx");
        assert_eq!(scan.finish(), "b:1:x\n[not shown: matches in the binary file a]\n");
    }

    #[test]
    fn cap_is_stated_only_when_a_hit_is_left_out() {
        for (hits, stated) in [(MAX_HITS, false), (MAX_HITS + 1, true)] {
            let mut scan = scan(0);
            scan.whole_file("a", "x\n".repeat(hits).as_bytes());
            assert_eq!(scan.finish().contains("[stopped at 2000 hits"), stated);
        }
    }
}
