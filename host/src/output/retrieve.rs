//! Reads part of a stored original, in bounded memory however long its lines are.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};

const DEFAULT_LINES: u32 = 200;
const MAX_LINES: u32 = 500;
pub const DEFAULT_HITS: usize = 20;
pub const MAX_HITS: usize = 50;
/// A longer line is searched in parts, and each hit in it is shown with this much around it.
const HIT_BYTES: usize = 400;
const SEARCH_PART: u64 = 16 << 20;

#[derive(Debug, thiserror::Error)]
pub enum RetrieveError {
    #[error("cannot read the stored output: {0}")]
    Io(#[from] io::Error),
    #[error("the pattern is not a valid regular expression: {0}")]
    Pattern(#[from] regex::Error),
    #[error("lines {first}-{last} are not a range within the output's {total} lines, which count from 1")]
    Range { first: u32, last: u32, total: u32 },
    #[error("line {line} has only {bytes} bytes, so the offset is past its end")]
    Offset { line: u32, bytes: usize },
}

/// Reads `A-B`, `A-` or `A`.
pub fn line_range(text: &str) -> Result<(u32, u32), String> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let last = if last.is_empty() { Ok(u32::MAX) } else { last.trim().parse() };
    match (first.trim().parse(), last) {
        (Ok(first @ 1..), Ok(last)) if first <= last => Ok((first, last)),
        _ => Err("write lines as A-B, A- or A, counting from 1".into()),
    }
}

/// A stored original, positioned at the start of a range of lines.
pub struct Stored {
    reader: BufReader<File>,
    first: u32,
    last: u32,
    /// The requested range has no last line.
    open_ended: bool,
    total: u32,
    bytes: u64,
}

impl Stored {
    pub fn open(file: File, lines: Option<(u32, u32)>) -> Result<Self, RetrieveError> {
        let mut reader = BufReader::with_capacity(64 << 10, file);
        let (first, last) = lines.unwrap_or((1, u32::MAX));
        let (mut total, mut position, mut start) = (0, 0, 0);
        while let length @ 1.. = reader.skip_until(b'\n')? {
            total += 1;
            if total == first {
                start = position;
            }
            position += length as u64;
        }
        if lines.is_some() && (first == 0 || first > last || first > total) {
            return Err(RetrieveError::Range {
                first,
                last: if last == u32::MAX { first } else { last },
                total,
            });
        }
        reader.seek(io::SeekFrom::Start(start))?;
        Ok(Self {
            reader,
            first,
            last: last.min(total),
            open_ended: last == u32::MAX,
            total,
            bytes: position,
        })
    }

    /// The size of the whole original.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Copies the range exactly.
    pub fn copy(mut self, out: &mut impl Write) -> io::Result<()> {
        let start = self.reader.stream_position()?;
        let length =
            (self.first..=self.last).map(|_| self.reader.skip_until(b'\n')).sum::<io::Result<usize>>()?;
        self.reader.seek(io::SeekFrom::Start(start))?;
        io::copy(&mut self.reader.take(length as u64), out).map(drop)
    }

    /// One page of at most `most` bytes, from `offset` in the first line, and how to read on.
    pub fn page(mut self, offset: u32, most: usize) -> Result<String, RetrieveError> {
        let most = most.saturating_sub(120).max(16);
        let size = if self.open_ended { DEFAULT_LINES } else { MAX_LINES };
        let last = self.last.min(self.first.saturating_add(size - 1));
        let start = self.reader.stream_position()?;
        let bytes = self.reader.skip_until(b'\n')?;
        if offset > 0 && offset as usize >= bytes {
            return Err(RetrieveError::Offset { line: self.first, bytes });
        }
        self.reader.seek(io::SeekFrom::Start(start + u64::from(offset)))?;
        let mut chunk = Vec::new();
        self.reader.by_ref().take(most as u64).read_to_end(&mut chunk)?;
        let ended = self.reader.fill_buf()?.is_empty();
        let (skipped, text) = whole_characters(&chunk);

        let lines = text.split_inclusive('\n').filter(|line| ended || line.ends_with('\n'));
        let lines: Vec<_> = lines.take((last + 1).saturating_sub(self.first) as usize).collect();
        let (first, total) = (self.first, self.total);
        if lines.is_empty() && !ended {
            let next = offset as usize + skipped + text.len();
            return Ok(format!(
                "{text}\n[line {first} of {total} has {bytes} bytes; next: lines={first}-{first} offset={next}]\n"
            ));
        }
        let shown = first + lines.len() as u32 - 1;
        let until = if shown < self.last { self.last } else { total }.min(shown.saturating_add(size));
        let next = if shown < total { format!("; next: lines={}-{until}", shown + 1) } else { String::new() };
        let text = lines.concat();
        Ok(format!(
            "{text}{}[lines {first}-{shown} of {total}{next}]\n",
            if text.ends_with('\n') { "" } else { "\n" }
        ))
    }

    /// The hits as `LINE:text` in at most `most` bytes, and a line that counts them.
    pub fn search(
        mut self,
        pattern: &str,
        hits: usize,
        most: usize,
        must_stop: &dyn Fn() -> bool,
    ) -> Result<(String, String), RetrieveError> {
        let pattern = regex::bytes::Regex::new(pattern)?;
        let (mut text, mut shown, mut found, mut next) = (String::new(), 0, 0, None);
        let (mut line, mut offset, mut part) = (self.first, 0, Vec::new());
        while line <= self.last && self.reader.by_ref().take(SEARCH_PART).read_until(b'\n', &mut part)? > 0 {
            let content = part
                .strip_suffix(b"\n")
                .map_or(&part[..], |content| content.strip_suffix(b"\r").unwrap_or(content));
            let mut covered = 0;
            while covered <= content.len() {
                if must_stop() {
                    return Err(io::Error::from(io::ErrorKind::TimedOut).into());
                }
                let Some(hit) = pattern.find_at(content, covered) else { break };
                let long = content.len() > HIT_BYTES;
                let from = if long { hit.start().saturating_sub(HIT_BYTES / 4) } else { 0 };
                covered = if long { from + HIT_BYTES } else { usize::MAX };
                found += 1;
                if shown < hits && text.len() + HIT_BYTES + 120 <= most {
                    let (skipped, around) =
                        whole_characters(&content[from..content.len().min(from + HIT_BYTES)]);
                    let place = if long {
                        format!("{line} offset={}", offset + from + skipped)
                    } else {
                        line.to_string()
                    };
                    text += &format!("{place}:{around}\n");
                    shown += 1;
                } else {
                    next.get_or_insert(line);
                }
            }
            if part.ends_with(b"\n") {
                line += 1;
                offset = 0;
            } else {
                offset += part.len();
            }
            part.clear();
        }
        let rest =
            next.map(|next| format!("; the rest are in lines={next}-{}", self.last)).unwrap_or_default();
        Ok((text, format!("[{shown} of {found} hits{rest}]")))
    }
}

/// Trims the partial characters from both ends of a slice of UTF-8. Returns the number of bytes skipped at
/// the start, and the text.
fn whole_characters(bytes: &[u8]) -> (usize, &str) {
    let skipped = bytes.iter().take_while(|byte| **byte & 0xc0 == 0x80).count();
    (skipped, bytes[skipped..].utf8_chunks().next().map_or("", |chunk| chunk.valid()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hit_that_starts_where_an_excerpt_ends_gets_its_own() {
        let mut file = tempfile::tempfile().unwrap();
        writeln!(file, "{:.<HIT_BYTES$}needle", "needle").unwrap();
        file.rewind().unwrap();
        let stored = Stored::open(file, None).unwrap();
        let (_, count) = stored.search("needle", DEFAULT_HITS, usize::MAX, &|| false).unwrap();
        assert_eq!(count, "[2 of 2 hits]");
    }
}
