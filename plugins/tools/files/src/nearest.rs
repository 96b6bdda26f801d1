//! Finds the lines of a file that look most like a text that it does not hold.

use std::fmt::Write;

const MAX_LINES: usize = 20;
const MAX_NAMED: usize = 4;
const LONGEST_LINE: usize = 1000;
/// The share of byte pairs, in percent, below which two lines have nothing to do with each other.
const MIN_LIKENESS: u64 = 40;

/// Numbered lines of `file` around the one that is most like the longest line of `wanted`.
pub fn nearest(file: &[u8], wanted: &str) -> Option<String> {
    let (lines_before, anchor) =
        wanted.lines().map(str::trim).enumerate().max_by_key(|(_, line)| line.len())?;
    let mut in_anchor = vec![false; 1 << 16];
    for pair in pairs(anchor.as_bytes()) {
        in_anchor[pair] = true;
    }
    let lines = || file.strip_suffix(b"\n").unwrap_or(file).split(|&byte| byte == b'\n').enumerate();
    let (mut best, mut best_likeness) = (None, MIN_LIKENESS);
    for (index, line) in lines() {
        let line = line.trim_ascii();
        let shared = pairs(line).filter(|&pair| in_anchor[pair]).count().min(anchor.len());
        let likeness = 200 * shared as u64 / (line.len() + anchor.len()).max(1) as u64;
        if likeness > best_likeness {
            best = Some(index);
            best_likeness = likeness;
        }
    }
    let first = best?.saturating_sub(lines_before.min(MAX_LINES / 2));
    let mut text = String::new();
    for (index, line) in lines().skip(first).take(wanted.lines().count().min(MAX_LINES)) {
        // A line is shown whole or not at all: the host would not recognise half of a secret.
        let _ = match line.len() {
            ..=LONGEST_LINE => writeln!(text, "{}\t{}", index + 1, String::from_utf8_lossy(line)),
            size => writeln!(text, "{}\t[a line of {size} bytes]", index + 1),
        };
    }
    Some(text)
}

/// Names the characters beyond ASCII that only one of the numbered `lines` and `wanted` has. They are often
/// invisible, or look like others.
pub fn unseen_differences(lines: &str, wanted: &str) -> String {
    let mut text = String::new();
    for line in lines.lines() {
        let (number, line) = line.split_once('\t').unwrap_or_default();
        name_missing(&mut text, &format!("Line {number}"), line, wanted);
    }
    name_missing(&mut text, "`old`", wanted, lines);
    text
}

fn name_missing(text: &mut String, subject: &str, own: &str, other: &str) {
    let missing = own.chars().enumerate().filter(|(_, c)| !c.is_ascii() && !other.contains(*c));
    let missing: Vec<_> = missing.take(MAX_NAMED + 1).collect();
    // With more differences, the text is simply another one, and naming characters would not help.
    if missing.len() <= MAX_NAMED {
        for (index, c) in missing {
            let _ = writeln!(text, "{subject} has U+{:04X} as character {}.", u32::from(c), index + 1);
        }
    }
}

fn pairs(line: &[u8]) -> impl Iterator<Item = usize> {
    line.windows(2).map(|pair| usize::from(u16::from_be_bytes([pair[0], pair[1]])))
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &[u8] = b"import os\ndef add(a, b):\n\treturn first - second\n";

    #[test]
    fn wrong_indentation_finds_the_real_lines() {
        let found = nearest(FILE, "def add(a,b):\n    return first - second");
        assert_eq!(found.unwrap(), "2\tdef add(a, b):\n3\t\treturn first - second\n");
    }

    #[test]
    fn unrelated_text_finds_nothing() {
        assert_eq!(nearest(FILE, "SELECT 1;"), None);
    }
}
