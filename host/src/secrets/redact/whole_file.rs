//! Scans a whole file, to find the secrets that cannot be recognised from one line alone, and the value behind
//! each of the file's markers.

use std::collections::HashMap;
use std::sync::LazyLock;

use encoding_rs::{Encoding, UTF_8};
use memchr::memmem::Finder;

use super::env::could_be_secret;
use super::known_values::LONG_WORD;
use super::marker;
use super::private_key::{self, KeyState};
use super::value::is_word;
use super::{Redactor, ScanState, assignment};

/// A shorter line of a key could be part of other text.
const MIN_KEY_LINE: usize = 8;
/// How far a `name:` and the end of its value may be from `value:`, which keeps the search linear.
const MAX_LINE: usize = 1024;

/// The lines of a file's private keys, and the values that follow a secret's `name:`. Once they are known, they are
/// masked in whichever page or hit shows them.
pub fn secrets_by_context(bytes: &[u8]) -> Vec<String> {
    static LABEL: LazyLock<Finder> = LazyLock::new(|| Finder::new("PRIVATE KEY"));
    static VALUE: LazyLock<Finder> = LazyLock::new(|| Finder::new("value"));
    if let Some((encoding, _)) = Encoding::for_bom(bytes).filter(|(encoding, _)| *encoding != UTF_8) {
        return secrets_by_context(encoding.decode(bytes).0.as_bytes());
    }
    let mut found = Vec::new();
    if LABEL.find(bytes).is_some() {
        let (text, mut spans) = (String::from_utf8_lossy(bytes), Vec::new());
        private_key::scan(&text, &mut KeyState::Outside, &mut spans);
        let lines = spans.iter().map(|span| &text[span.start..span.end]);
        found.extend(lines.filter(|line| line.len() >= MIN_KEY_LINE).map(str::to_owned));
    }
    for at in VALUE.find_iter(bytes).filter(|at| matches!(bytes[at + 5..], [b':', ..] | [b'"', b':', ..])) {
        let before = &bytes[at.saturating_sub(MAX_LINE)..at];
        let mut lines = before.rsplit(|byte| *byte == b'\n');
        let (Some(indent), Some(name)) = (lines.next(), lines.next()) else { continue };
        if matches!(indent.trim_ascii(), b"" | b"\"") {
            let after = &bytes[at..bytes.len().min(at + MAX_LINE)];
            let end = at + memchr::memchr(b'\n', after).unwrap_or(after.len());
            let (pair, mut spans) = (&bytes[at - indent.len() - 1 - name.len()..end], Vec::new());
            assignment::scan(pair, &mut None, &mut spans);
            let values = spans.iter().filter(|span| span.start > name.len());
            let values = values.map(|span| String::from_utf8_lossy(&pair[span.start..span.end]).into_owned());
            found.extend(values.filter(|value| is_distinctive(value)));
        }
    }
    found
}

/// Whether a value can be masked wherever it appears, without damage to other text.
fn is_distinctive(value: &str) -> bool {
    could_be_secret(value) && (value.len() >= LONG_WORD || !is_word(value.as_bytes()))
}

impl Redactor {
    /// `text` with the real value for each marker that stands for a secret of `file`. Other markers stay. Also gives
    /// the values to remember, as `text` may put them where nothing else would give them away.
    pub fn unmask(&self, text: &str, file: &str) -> (String, Vec<String>) {
        // The kind can differ with the context in which a secret was shown, and the tag cannot.
        let tag = |marker: &str| marker.rsplit_once('#').map(|(_, tag)| tag.to_owned());
        let mut values = HashMap::new();
        for span in self.find(file, &mut ScanState::default()) {
            let (mut marker, value) = (String::new(), &file[span.start..span.end]);
            self.tag_key.write_marker(&mut marker, span.kind, value);
            // Two secrets can share a tag by chance. Then neither is guessed.
            values
                .entry(tag(&marker))
                .and_modify(|known: &mut Option<&str>| *known = known.filter(|known| *known == value))
                .or_insert(Some(value));
        }
        let (mut out, mut moved, mut done) = (String::new(), Vec::new(), 0);
        for range in marker::markers(text.as_bytes()) {
            if let Some(Some(value)) = values.get(&tag(&text[range.clone()])) {
                out.extend([&text[done..range.start], value]);
                if is_distinctive(value) {
                    moved.push(value.to_string());
                }
                done = range.end;
            }
        }
        (out + &text[done..], moved)
    }
}
