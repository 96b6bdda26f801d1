//! From text to the terms of the search index, and from plain words to an FTS5 expression.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

/// Stands between the characters of scripts that have no spaces, making each a token.
pub(super) const GAP: char = '\u{200b}';
/// The two ends of a match. Indexed text never holds them.
pub(super) const OPEN: char = '\u{1}';
pub(super) const CLOSE: char = '\u{2}';

/// Each term costs a pass over its matches, so a query's later terms are ignored.
const MAX_TERMS: usize = 64;
const MIN_STEM_CHARS: usize = 4;

/// These match nearly every turn, so they count only in a query that has nothing else.
const FILLERS: [&str; 24] = [
    "a", "an", "and", "are", "at", "did", "do", "for", "how", "i", "in", "is", "it", "of", "on", "or",
    "that", "the", "this", "to", "was", "we", "what", "with",
];

/// The last letter of a colour code would join the next word. Redaction sees through these codes,
/// so taking them out puts no secret together.
static COLOUR: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\x1b(\[[0-9;:]*[mK]|\(B)").expect("a valid pattern"));

/// Thai, kana, Chinese characters and Hangul.
fn is_unspaced(character: char) -> bool {
    matches!(u32::from(character), 0xe00..=0xe7f | 0x3040..=0x30ff | 0x3400..=0x9fff | 0xac00..=0xd7af
        | 0xf900..=0xfaff | 0xff66..=0xff9f | 0x20000..=0x323af)
}

fn is_word_part(character: char) -> bool {
    character.is_alphanumeric() || ('\u{300}'..='\u{36f}').contains(&character)
}

/// The form in which a text is indexed.
pub(super) fn spaced(text: &str) -> String {
    let text = if text.contains('\x1b') { COLOUR.replace_all(text, "") } else { Cow::Borrowed(text) };
    let mut spaced = String::with_capacity(text.len());
    let mut after_unspaced = false;
    for character in text.chars() {
        let unspaced = is_unspaced(character);
        if unspaced || after_unspaced {
            spaced.push(GAP);
        }
        spaced.push(if matches!(character, '\0' | OPEN | CLOSE) { ' ' } else { character });
        after_unspaced = unspaced;
    }
    spaced
}

/// An expression that matches any of the words, or `None` when there are none.
/// Only letters and digits reach it, in quotes, so nothing is read as FTS5 syntax.
pub(super) fn expression(words: &str) -> Option<String> {
    let (mut terms, mut fillers) = (Vec::new(), Vec::new());
    for chunk in words.split_whitespace() {
        let characters: Vec<char> = chunk.chars().collect();
        let class = |character: &char| (is_word_part(*character), is_unspaced(*character));
        let runs = characters.chunk_by(|a, b| class(a) == class(b)).filter(|run| is_word_part(run[0]));
        let mut parts = Vec::new();
        for run in runs {
            if let [_, _, ..] = run
                && is_unspaced(run[0])
            {
                run.windows(2).for_each(|pair| add(&mut terms, format!("\"{} {}\"", pair[0], pair[1])));
                continue;
            }
            let word: String = run.iter().collect();
            let lower = word.to_lowercase();
            add(if FILLERS.contains(&lower.as_str()) { &mut fillers } else { &mut terms }, term(&word));
            parts.push(word);
        }
        // `foo::bar` as written outranks its parts found apart.
        if (2..=MAX_TERMS).contains(&parts.len()) {
            add(&mut terms, format!("\"{}\"", parts.join(" ")));
        }
    }
    let chosen = if terms.is_empty() { fillers } else { terms };
    (!chosen.is_empty()).then(|| chosen.join(" OR "))
}

fn add(terms: &mut Vec<String>, term: String) {
    if terms.len() < MAX_TERMS && !terms.contains(&term) {
        terms.push(term);
    }
}

/// SQLite stems only English, so a Cyrillic word loses its last vowels and matches as a prefix.
fn term(word: &str) -> String {
    let cyrillic = word.chars().all(|character| ('\u{400}'..='\u{4ff}').contains(&character));
    let stem = word.trim_end_matches(|character: char| "аеёиійоуыьэюя".contains(character));
    if cyrillic && stem.chars().count() >= MIN_STEM_CHARS {
        format!("\"{stem}\"*")
    } else {
        format!("\"{word}\"")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn punctuation_and_operators_stay_words() {
        assert_eq!(expression("foo::bar").unwrap(), r#""foo" OR "bar" OR "foo bar""#);
        assert_eq!(expression("\"x* NOT ^y").unwrap(), r#""x" OR "NOT" OR "y""#);
        assert_eq!(expression("(*) \"\""), None);
    }

    #[test]
    fn fillers_count_only_alone() {
        assert_eq!(expression("the port").unwrap(), r#""port""#);
        assert_eq!(expression("the").unwrap(), r#""the""#);
    }

    #[test]
    fn chinese_is_searched_in_pairs() {
        assert_eq!(expression("数据库").unwrap(), r#""数 据" OR "据 库""#);
        assert_eq!(spaced("a库b"), "a\u{200b}库\u{200b}b");
    }
}
