//! A regular expression from the user's config, compiled lazily.
//!
//! Compiling a repeated Unicode class such as `\w{32}` takes longer than a whole tool call, and every command
//! would pay that at startup. So a text is tested in three steps, cheapest first: a search for the pattern's
//! literal prefixes, a "rough" regex with simplified Unicode classes, and the exact regex.

use std::ops::Range;
use std::sync::OnceLock;

use memchr::memmem;
use regex_automata::meta::{self, Regex};
use regex_syntax::hir::literal::Extractor;
use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, Hir, HirKind, Repetition};

/// The most characters and classes that a pattern may have once its repetitions are written out.
const MAX_PARTS: u64 = 200_000;
/// With more literal prefixes than this, searching for each costs more than it saves.
const MAX_PREFIXES: usize = 8;

#[derive(Debug, thiserror::Error)]
pub enum PatternError {
    #[error("{}", super::clip_lines(.0))]
    Syntax(#[from] Box<regex_syntax::Error>),
    #[error("with its repetitions written out, the pattern has more than {MAX_PARTS} parts")]
    TooLarge,
}

#[derive(Debug)]
pub struct Pattern {
    syntax: Hir,
    /// Every match starts with one of these. Empty when that is not known.
    prefixes: Vec<Vec<u8>>,
    /// The same as the pattern on ASCII text. On other text it matches at least as much.
    rough: OnceLock<Regex>,
    /// `None` when the exact regex is too large to compile; `rough` is then used instead.
    exact: OnceLock<Option<Regex>>,
}

impl Pattern {
    /// Checks the syntax, and compiles nothing yet.
    pub fn new(text: &str) -> Result<Self, PatternError> {
        let syntax = regex_syntax::parse(text).map_err(Box::new)?;
        if parts(&syntax) > MAX_PARTS {
            return Err(PatternError::TooLarge);
        }
        let mut starts = Extractor::new().extract(&syntax);
        starts.optimize_for_prefix_by_preference();
        let starts = starts.literals().filter(|starts| starts.len() <= MAX_PREFIXES).unwrap_or_default();
        let prefixes = starts.iter().map(|start| start.as_bytes().to_vec()).collect();
        Ok(Self { syntax, prefixes, rough: OnceLock::new(), exact: OnceLock::new() })
    }

    /// False only when no part of `text` can match. It compiles nothing.
    pub fn may_match(&self, text: &str) -> bool {
        self.prefixes.is_empty()
            || self.prefixes.iter().any(|start| memmem::find(text.as_bytes(), start).is_some())
    }

    pub fn is_match(&self, line: &str) -> bool {
        self.may_match(line) && self.regex_for(line).is_match(line)
    }

    /// Where the pattern matches in `line`.
    pub fn find_all(&self, line: &str) -> impl Iterator<Item = Range<usize>> {
        self.regex_for(line).find_iter(line).map(|found| found.range())
    }

    fn regex_for(&self, line: &str) -> &Regex {
        let rough = self.rough.get_or_init(|| {
            let mut builder = meta::Builder::new();
            builder.configure(meta::Config::new().nfa_size_limit(None));
            builder.build_from_hir(&roughen(&self.syntax)).expect("`new` has bounded its size")
        });
        if line.is_ascii() || !rough.is_match(line) {
            return rough;
        }
        let exact = self.exact.get_or_init(|| meta::Builder::new().build_from_hir(&self.syntax).ok());
        exact.as_ref().unwrap_or(rough)
    }
}

/// Widens each class that contains a non-ASCII character to contain all of them, which is much cheaper to
/// compile.
fn roughen(syntax: &Hir) -> Hir {
    let each = |parts: &[Hir]| parts.iter().map(roughen).collect();
    match syntax.kind() {
        HirKind::Class(Class::Unicode(class)) if !class.is_ascii() => {
            let mut class = class.clone();
            class.union(&ClassUnicode::new([ClassUnicodeRange::new('\u{80}', char::MAX)]));
            Hir::class(Class::Unicode(class))
        }
        HirKind::Repetition(Repetition { min, max, greedy, sub }) => {
            Hir::repetition(Repetition { min: *min, max: *max, greedy: *greedy, sub: Box::new(roughen(sub)) })
        }
        HirKind::Capture(group) => roughen(&group.sub),
        HirKind::Concat(parts) => Hir::concat(each(parts)),
        HirKind::Alternation(parts) => Hir::alternation(each(parts)),
        HirKind::Empty | HirKind::Literal(_) | HirKind::Class(_) | HirKind::Look(_) => syntax.clone(),
    }
}

fn parts(syntax: &Hir) -> u64 {
    let inner = syntax.kind().subs().iter().map(parts).fold(1, u64::saturating_add);
    match syntax.kind() {
        HirKind::Literal(literal) => literal.0.len() as u64,
        HirKind::Repetition(repeated) => {
            inner.saturating_mul(repeated.max.unwrap_or(repeated.min).max(1).into())
        }
        _ => inner,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_are_those_of_the_fully_compiled_pattern() {
        let alphabet = ["k1_", "K", "k", "a", "7", "é", "→", "\u{212a}", " ", "-", "٣"];
        let mut random = fastrand::Rng::with_seed(14);
        for text in
            [r"k1_\w{3}", r"(?i)k\d+", r"\b\w{2}\b", r"[^é ]+-", r"(a|é)\W", r"\S*?7|k", r"a?", r"^\pL"]
        {
            let (pattern, plain) = (Pattern::new(text).unwrap(), regex::Regex::new(text).unwrap());
            for _ in 0..300 {
                let line: String =
                    (0..random.usize(..9)).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
                let expected: Vec<_> = plain.find_iter(&line).map(|found| found.range()).collect();
                assert_eq!(pattern.find_all(&line).collect::<Vec<_>>(), expected, "{text} in {line}");
                assert_eq!(pattern.is_match(&line), !expected.is_empty(), "{text} in {line}");
            }
        }
    }

    #[test]
    fn only_what_a_text_needs_is_compiled() {
        let pattern = Pattern::new(r"k1_\w{32}").unwrap();
        assert!(!pattern.is_match("nothing hére") && pattern.rough.get().is_none());
        assert!(pattern.is_match(&format!("k1_{}", "a".repeat(32))) && !pattern.is_match("k1_ é"));
        assert!(pattern.exact.get().is_none());
    }

    #[test]
    fn a_pattern_that_multiplies_out_too_far_is_refused() {
        assert!(matches!(Pattern::new(r"(\w{1000}){1000}"), Err(PatternError::TooLarge)));
    }
}
