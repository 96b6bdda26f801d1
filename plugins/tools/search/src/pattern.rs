//! A regular expression that runs over a whole buffer but matches within one line.

use std::ops::Range;

use regex_automata::Input;
use regex_automata::meta::Regex;
use regex_automata::nfa::thompson::WhichCaptures;
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{
    Class, ClassBytes, ClassBytesRange, ClassUnicode, ClassUnicodeRange, Hir, HirKind, Look, LookSet,
};

use crate::lines;

pub struct Pattern {
    /// Finds every matching line. A Unicode `\b` would push the whole buffer onto the slowest
    /// engine, so this form has none, and may find lines that do not match.
    loose: Regex,
    /// The pattern as given, which confirms each line that `loose` finds. Only set when the two differ.
    exact: Option<Regex>,
}

impl Pattern {
    pub fn new(pattern: &str, ignore_case: bool) -> Result<Self, String> {
        let hir = ParserBuilder::new()
            .case_insensitive(ignore_case)
            .multi_line(true)
            .crlf(true)
            .utf8(false)
            .build()
            .parse(pattern)
            .map_err(|error| {
                format!("bad `pattern`; put \\ before ( [ {{ * + ? to find them as text\n{error}")
            })?;
        let exact = hir.properties().look_set().contains_word_unicode().then(|| compile(&hir));
        Ok(Self { loose: compile(&loosen(hir)?)?, exact: exact.transpose()? })
    }

    /// Where the first matching line starts, from the line start `at` on.
    pub fn next_line(&self, text: &[u8], mut at: usize) -> Option<usize> {
        while at < text.len() {
            let end = self.loose.search_half(&Input::new(text).range(at..))?.offset();
            let start = lines::start(text, end);
            at = lines::next(text, end);
            let line = lines::without_ending(&text[start..at]);
            if start < text.len() && self.exact.as_ref().is_none_or(|exact| exact.is_match(line)) {
                return Some(start);
            }
        }
        None
    }

    pub fn find(&self, line: &[u8]) -> Option<Range<usize>> {
        self.exact.as_ref().unwrap_or(&self.loose).find(line).map(|found| found.range())
    }
}

fn compile(hir: &Hir) -> Result<Regex, String> {
    Regex::builder()
        .configure(Regex::config().utf8_empty(false).which_captures(WhichCaptures::Implicit))
        .build_from_hir(hir)
        .map_err(|error| format!("`pattern` is too large ({error}); use smaller repeat counts"))
}

/// Takes the line feed out of every class, and drops Unicode word boundaries. The parser's limit
/// on nesting bounds the recursion.
fn loosen(hir: Hir) -> Result<Hir, String> {
    let each = |parts: Vec<Hir>| parts.into_iter().map(loosen).collect::<Result<Vec<_>, _>>();
    Ok(match hir.into_kind() {
        HirKind::Empty => Hir::empty(),
        HirKind::Literal(literal) if literal.0.contains(&b'\n') => {
            return Err(
                "`pattern` holds a line break, but a match lies within one line; use `context`".into()
            );
        }
        HirKind::Literal(literal) => Hir::literal(literal.0),
        HirKind::Class(Class::Unicode(mut class)) => {
            class.difference(&ClassUnicode::new([ClassUnicodeRange::new('\n', '\n')]));
            Hir::class(Class::Unicode(class))
        }
        HirKind::Class(Class::Bytes(mut class)) => {
            class.difference(&ClassBytes::new([ClassBytesRange::new(b'\n', b'\n')]));
            Hir::class(Class::Bytes(class))
        }
        HirKind::Look(Look::Start) => Hir::look(Look::StartCRLF),
        HirKind::Look(Look::End) => Hir::look(Look::EndCRLF),
        HirKind::Look(look) if LookSet::singleton(look).contains_word_unicode() => Hir::empty(),
        HirKind::Look(look) => Hir::look(look),
        HirKind::Repetition(mut repetition) => {
            *repetition.sub = loosen(std::mem::replace(&mut *repetition.sub, Hir::empty()))?;
            Hir::repetition(repetition)
        }
        HirKind::Capture(capture) => loosen(*capture.sub)?,
        HirKind::Concat(parts) => Hir::concat(each(parts)?),
        HirKind::Alternation(parts) => Hir::alternation(each(parts)?),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first(pattern: &str, text: &str) -> Option<usize> {
        Pattern::new(pattern, true).unwrap().next_line(text.as_bytes(), 0)
    }

    #[test]
    fn match_never_spans_lines() {
        assert_eq!(first(r"a\s+b", "a\nb\na b\n"), Some(4));
        assert!(Pattern::new(r"a\nb", false).is_err());
    }

    #[test]
    fn case_and_words_are_unicode() {
        assert_eq!(first(r"\bÉT\w\b", "xété\nété\n"), Some(7));
    }

    #[test]
    fn anchors_see_crlf_and_no_line_after_the_last() {
        assert_eq!(first("^b$", "a\r\nb\r\n"), Some(3));
        assert_eq!(first("^$", "a\n"), None);
    }
}
