//! From text to the terms of the search index, and from plain words to FTS5 phrases.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::LazyLock;

use icu_normalizer::ComposingNormalizerBorrowed;
use regex::Regex;

/// Stands between the characters of scripts that have no spaces, making each a token.
pub(super) const GAP: char = '\u{200b}';
/// The two ends of a match. Indexed text never holds them.
pub(super) const OPEN: char = '\u{1}';
pub(super) const CLOSE: char = '\u{2}';

/// Each term costs a pass over its matches, so a query's later terms are ignored.
const MAX_TERMS: usize = 64;
const MIN_STEM_CHARS: usize = 4;
/// A longer word is encoded data.
const MAX_NAME_BYTES: usize = 80;

/// English words that say nothing of a subject. They count only in a query that has no others.
const STOP_WORDS: &str = "a about above after again against all also am an and any are aren as at be because been before \
    being below between both but by can could couldn d did didn do does doesn doing don during each few for from \
    further had has have having he her here hers herself him himself his how i if in into is isn it its itself just \
    ll m me might more most much must my myself no nor not of on once only or other our ours ourselves over re s \
    shall she should so some such t than that the their theirs them themselves then there these they this those \
    through to too under until us ve very was wasn we were what when where which while who whom whose why will with \
    would you your yours yourself";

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
    static MARK: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\p{M}").expect("a valid pattern"));
    character.is_alphanumeric() || !character.is_ascii() && MARK.is_match(character.encode_utf8(&mut [0; 4]))
}

/// One form for all, without the marks that people leave out: Hebrew and Arabic vowels, and variation selectors.
fn normalized(text: &str) -> String {
    let is_optional = |character| matches!(u32::from(character), 0x591..=0x5bd | 0x5c1 | 0x5c2 | 0x64b..=0x652 | 0x670 | 0xfe00..=0xfe0f);
    ComposingNormalizerBorrowed::new_nfkc().normalize(text).replace(is_optional, "")
}

/// The form in which a text is indexed.
pub(super) fn spaced(text: &str) -> String {
    let text = if text.contains('\x1b') { COLOUR.replace_all(text, "") } else { Cow::Borrowed(text) };
    let text = normalized(&text);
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

/// The parts of a name in camel case, such as `parseHTTPReply`. Any other word is its own one part.
fn parts(word: &str) -> Vec<&str> {
    let (mut parts, mut start, mut before) = (Vec::new(), 0, ' ');
    for (at, character) in word.char_indices() {
        let starts_word =
            || word[at..].chars().skip(1).take(2).filter(|next| next.is_lowercase()).count() == 2;
        if character.is_uppercase() && (before.is_lowercase() || before.is_alphanumeric() && starts_word()) {
            parts.push(&word[std::mem::replace(&mut start, at)..at]);
        }
        before = character;
    }
    parts.push(&word[start..]);
    parts
}

/// Each name in camel case of a text, once, with [`GAP`] between its parts.
pub(super) fn parts_of_names(text: &str) -> String {
    let mut seen = HashSet::new();
    let words = text.split(|character| !is_word_part(character));
    let names = words.filter(|word| {
        word.len() <= MAX_NAME_BYTES && word.chars().skip(1).any(char::is_uppercase) && seen.insert(*word)
    });
    let split = names.map(parts).filter(|parts| parts.len() > 1).map(|parts| parts.join(&GAP.to_string()));
    split.collect::<Vec<_>>().join(" ")
}

/// A query's terms. Only letters and digits reach them, in quotes, so nothing is read as FTS5 syntax.
#[derive(Default)]
pub(super) struct Terms {
    pub all: Vec<String>,
    /// A bit for each that is one of the query's words, and not a phrase, a part of a name or a date.
    pub words: u64,
}

impl Terms {
    /// `undated` is the query without the words that name a date.
    pub fn of(query: &str, undated: &str) -> Self {
        let mut terms = Self::default();
        terms.add_all(undated, true, false);
        terms.add_all(query, false, false);
        if terms.all.is_empty() {
            terms.add_all(query, true, true);
        }
        terms
    }

    fn add_all(&mut self, text: &str, are_words: bool, with_stop_words: bool) {
        for chunk in normalized(text).split_whitespace() {
            let characters: Vec<char> = chunk.chars().collect();
            let class = |character: &char| (is_word_part(*character), is_unspaced(*character));
            let runs = characters.chunk_by(|a, b| class(a) == class(b)).filter(|run| is_word_part(run[0]));
            let mut words = Vec::new();
            for run in runs {
                if let [_, _, ..] = run
                    && is_unspaced(run[0])
                {
                    run.windows(2)
                        .for_each(|pair| self.add(format!("\"{} {}\"", pair[0], pair[1]), are_words));
                    continue;
                }
                let word: String = run.iter().collect();
                if with_stop_words || !is_stop_word(&word) {
                    self.add_word(&word, are_words);
                }
                words.push(word.to_lowercase());
            }
            // `foo::bar` as written outranks its parts found apart.
            if (2..=MAX_TERMS).contains(&words.len()) && !chunk.contains(['\'', '’']) {
                self.add(format!("\"{}\"", words.join(" ")), false);
            }
        }
    }

    fn add_word(&mut self, word: &str, is_word: bool) {
        let (whole, parts) = (term(&word.to_lowercase()), parts(word));
        if parts.len() == 1 || word.len() > MAX_NAME_BYTES {
            return self.add(whole, is_word);
        }
        self.add(format!("{whole} OR \"{}\"", parts.join(" ").to_lowercase()), is_word);
    }

    fn add(&mut self, term: String, is_word: bool) {
        if self.all.len() < MAX_TERMS && !self.all.contains(&term) {
            self.words |= u64::from(is_word) << self.all.len();
            self.all.push(term);
        }
    }
}

fn is_stop_word(word: &str) -> bool {
    STOP_WORDS.split(' ').any(|stop_word| stop_word.eq_ignore_ascii_case(word))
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

    fn expression(query: &str) -> Option<String> {
        Some(Terms::of(query, query).all.join(" OR ")).filter(|all| !all.is_empty())
    }

    #[test]
    fn names_are_split_where_a_word_starts() {
        let split =
            parts_of_names("parseHTTPReply, Plain URLs utf8Text LedgerSync LedgerSync").replace(GAP, "|");
        assert_eq!(split, "parse|HTTP|Reply utf8|Text Ledger|Sync");
    }

    #[test]
    fn punctuation_and_operators_stay_words() {
        assert_eq!(expression("foo::bar").unwrap(), r#""foo" OR "bar" OR "foo bar""#);
        assert_eq!(expression("\"x* NEAR ^y").unwrap(), r#""x" OR "near" OR "y""#);
        assert_eq!(expression("(*) \"\""), None);
    }

    #[test]
    fn stop_words_count_only_alone() {
        assert_eq!(expression("the port").unwrap(), r#""port""#);
        assert_eq!(expression("the").unwrap(), r#""the""#);
    }

    #[test]
    fn chinese_is_searched_in_pairs() {
        assert_eq!(expression("数据库").unwrap(), r#""数 据" OR "据 库""#);
        assert_eq!(spaced("a库b"), "a\u{200b}库\u{200b}b");
    }
}
