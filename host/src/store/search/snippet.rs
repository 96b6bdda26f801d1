//! Cuts the best-matching part out of a passage. SQLite's `snippet` is quadratic in the matches.

use std::collections::HashSet;
use std::ops::Range;

use super::terms::{CLOSE, GAP, OPEN};

const BEFORE_BYTES: usize = 70;
const AFTER_BYTES: usize = 200;
/// How many matches are tried as the snippet's start.
const CANDIDATES: usize = 200;
const NEIGHBOUR_BYTES: usize = 120;

/// One line from a passage whose matches lie between `OPEN` and `CLOSE`, with each in `«»`. `parts` is its
/// column of split names, marked likewise.
pub(super) fn snippet(highlighted: &str, parts: &str) -> String {
    let (text, mut matches) = separate(highlighted);
    for (name, inner) in
        parts.split(' ').filter(|name| name.contains([OPEN, CLOSE])).take(CANDIDATES).map(separate)
    {
        let Some(at) = text.find(&name) else { continue };
        if !matches.iter().any(|found| found.start < at + name.len() && at < found.end) {
            matches.extend(inner.iter().map(|part| at + part.start..at + part.end));
        }
    }
    matches.sort_by_key(|found| found.start);
    let variety = |index: &usize| {
        let end = matches[*index].start + AFTER_BYTES;
        let near = matches[*index..].iter().take_while(|found| found.end <= end);
        near.map(|found| text[found.clone()].to_lowercase()).collect::<HashSet<_>>().len()
    };
    let best = (0..matches.len().min(CANDIDATES)).rev().max_by_key(variety);
    let anchor = best.map_or(0, |index| matches[index].start);
    let start = text.floor_char_boundary(anchor.saturating_sub(BEFORE_BYTES));
    let end = text.floor_char_boundary(anchor + AFTER_BYTES);

    let mut marked = String::from(if start > 0 { "…" } else { "" });
    let mut shown = start;
    for found in matches.iter().filter(|found| found.start >= start && found.start < end) {
        let stop = found.end.min(end);
        marked.extend([&text[shown..found.start], "«", &text[found.start..stop], "»"]);
        shown = stop;
    }
    marked.extend([&text[shown..end], if end < text.len() { "…" } else { "" }]);
    one_line(&marked)
}

pub(super) fn start_of(passage: &str) -> String {
    let text = one_line(&separate(passage).0);
    let end = text.floor_char_boundary(NEIGHBOUR_BYTES);
    format!("{}{}", &text[..end], if end < text.len() { "…" } else { "" })
}

pub(super) fn end_of(passage: &str) -> String {
    let text = one_line(&separate(passage).0);
    let start = text.floor_char_boundary(text.len().saturating_sub(NEIGHBOUR_BYTES));
    format!("{}{}", if start > 0 { "…" } else { "" }, &text[start..])
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The text as it was written, and where the matches are in it.
fn separate(highlighted: &str) -> (String, Vec<Range<usize>>) {
    let mut text = String::with_capacity(highlighted.len());
    let mut matches: Vec<Range<usize>> = Vec::new();
    let mut start = 0;
    for character in highlighted.chars() {
        match character {
            GAP => {}
            OPEN => {
                start = matches.pop_if(|last| last.end == text.len()).map_or(text.len(), |last| last.start)
            }
            CLOSE => matches.push(std::mem::replace(&mut start, text.len())..text.len()),
            _ => text.push(character),
        }
    }
    (text, matches)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn snippet_shows_where_the_most_words_match() {
        let filler = "é ".repeat(300);
        let cut = snippet(&format!("\u{1}red\u{2} {filler}\u{1}red\u{2}\n\u{1}fox\u{2} {filler}"), "");
        assert!(cut.starts_with('…') && cut.ends_with('…') && cut.contains("«red» «fox»"), "{cut}");
    }

    #[test]
    fn neighbouring_matches_share_one_mark() {
        assert_eq!(snippet("\u{1}数\u{2}\u{200b}\u{1}据\u{2}\u{200b}库", ""), "«数据»库");
    }
}
