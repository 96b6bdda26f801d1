//! Finds the values that are known to be secret, in a time that does not grow with their number.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use aho_corasick::AhoCorasick;
use memchr::memmem;

use super::base64_forms::Base64Forms;
use super::marker::{Kind, Span};

/// Up to this many values, searching for each in turn is faster than building an automaton.
const FEW: usize = 64;

/// A value of letters alone that is shorter than this could be an ordinary word.
pub(super) const LONG_WORD: usize = 12;

#[derive(Default)]
pub(super) struct KnownValues {
    values: BTreeSet<String>,
    automaton: OnceLock<Option<AhoCorasick>>,
    base64: OnceLock<Base64Forms>,
}

impl KnownValues {
    /// These values and `more`. If none is new, the automaton is not built again.
    pub fn with(self: &Arc<Self>, more: Vec<String>) -> Arc<Self> {
        if more.iter().all(|value| self.values.contains(value)) {
            return self.clone();
        }
        Arc::new(Self {
            values: self.values.iter().cloned().chain(more).collect(),
            automaton: OnceLock::new(),
            base64: OnceLock::new(),
        })
    }

    /// Every occurrence of every value, as it is or in Base64. The spans may overlap.
    pub fn find(&self, bytes: &[u8]) -> Vec<Span> {
        let mut spans = self.occurrences(bytes);
        spans.retain(|span| !is_part_of_a_name(bytes, span));
        self.base64.get_or_init(|| Base64Forms::of(&self.values)).scan(bytes, &mut spans);
        spans
    }

    fn occurrences(&self, bytes: &[u8]) -> Vec<Span> {
        if self.values.len() > FEW
            && let Some(automaton) = self.automaton.get_or_init(|| AhoCorasick::new(&self.values).ok())
        {
            let found = automaton.find_overlapping_iter(bytes);
            return found.map(|found| Span::new(found.range(), Kind::Secret)).collect();
        }
        let mut spans = Vec::new();
        for value in self.values.iter().filter(|value| value.len() <= bytes.len()) {
            spans.extend(
                memmem::find_iter(bytes, value).map(|at| Span::new(at..at + value.len(), Kind::Secret)),
            );
        }
        spans
    }
}

/// Whether a short password that is a plain word stands inside a longer word, or in a path.
fn is_part_of_a_name(bytes: &[u8], span: &Span) -> bool {
    let value = &bytes[span.start..span.end];
    let joins = |byte: &u8| byte.is_ascii_alphabetic() || b"_/".contains(byte);
    // The letter of `\n`.
    let is_escaped = bytes[span.start.saturating_sub(2)..span.start].starts_with(b"\\");
    value.len() < LONG_WORD
        && value.iter().all(u8::is_ascii_alphabetic)
        && (bytes[..span.start].last().is_some_and(joins) && !is_escaped
            || bytes.get(span.end).is_some_and(joins))
}
