//! Shortens a huge line to the part around its match.

use std::ops::Range;

pub const LONGEST_LINE: usize = 1000;
const MARGIN: usize = 150;
/// How far a cut moves outward to fall between words. The host would not recognise half of a secret.
const REACH: usize = 250;

pub fn clip(line: &[u8], found: Range<usize>) -> String {
    let start = found.start.saturating_sub(MARGIN);
    let end = line.len().min(found.end.min(found.start + MARGIN) + MARGIN);
    let between_words = |&at: &usize| line.get(at).is_none_or(|byte| b" \t,;<>(){}".contains(byte));
    let between_characters = |&at: &usize| line.get(at).is_none_or(|byte| byte & 0xC0 != 0x80);
    let (mut before, mut after) = (start.saturating_sub(REACH)..=start, end..=line.len().min(end + REACH));
    let between_tokens = |&at: &usize| {
        line.get(at).is_none_or(|byte| byte.is_ascii_punctuation() && !b"_+/=-.".contains(byte))
    };
    let start = (before.clone().rfind(between_words).or_else(|| before.clone().rfind(between_tokens)))
        .or_else(|| before.find(between_characters))
        .unwrap_or(start);
    let end = (after.clone().find(between_words).or_else(|| after.clone().find(between_tokens)))
        .or_else(|| after.rfind(between_characters))
        .unwrap_or(end);
    format!(
        "{}{}{} [line of {} bytes, clipped]",
        if start > 0 { "…" } else { "" },
        String::from_utf8_lossy(&line[start..end]),
        if end < line.len() { "…" } else { "" },
        line.len()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn match_stays_and_characters_stay_whole() {
        let side = "€".repeat(1000);
        let clipped = clip(format!("{side}needle{side}").as_bytes(), 3000..3006);
        assert!(clipped.contains("€needle€") && !clipped.contains('\u{FFFD}'));
        assert!(clipped.len() < LONGEST_LINE);
    }

    #[test]
    fn cut_falls_between_words() {
        let word = "k".repeat(200);
        let clipped = clip(format!("needle {word} {}", "z".repeat(2000)).as_bytes(), 0..6);
        assert!(clipped.starts_with(&format!("needle {word}…")));
    }
}
