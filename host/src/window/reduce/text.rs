//! The text that a [`Reducer`](super::Reducer) works on: redacted in cofferdam's own loop, and as the agent sent
//! it in the proxy.

use std::ops::{Deref, Range};

use crate::secrets::{Hex, Redacted};

pub trait Text: Clone + Default + Deref<Target = str> {
    fn add_part(&mut self, other: &Self, range: Range<usize>);
    fn add_words(&mut self, words: &'static str);
    fn add_number(&mut self, number: usize);
    fn add_handle(&mut self, handle: &str);
}

impl Text for String {
    fn add_part(&mut self, other: &Self, range: Range<usize>) {
        self.push_str(&other[range]);
    }

    fn add_words(&mut self, words: &'static str) {
        self.push_str(words);
    }

    fn add_number(&mut self, number: usize) {
        self.push_str(&number.to_string());
    }

    fn add_handle(&mut self, handle: &str) {
        self.push_str(handle);
    }
}

impl Text for Redacted {
    fn add_part(&mut self, other: &Self, range: Range<usize>) {
        self.push(&other.borrowed().slice(range));
    }

    fn add_words(&mut self, words: &'static str) {
        self.push(&words);
    }

    fn add_number(&mut self, number: usize) {
        self.push(&number);
    }

    fn add_handle(&mut self, handle: &str) {
        self.push(&Hex(handle));
    }
}

/// Where each run of characters that `is_in_word` accepts is.
pub(super) fn words(text: &str, is_in_word: fn(u8) -> bool) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    let runs = text.as_bytes().chunk_by(move |a, b| is_in_word(*a) == is_in_word(*b)).map(move |run| {
        end += run.len();
        (is_in_word(run[0]), end - run.len()..end)
    });
    runs.filter(|(is_word, _)| *is_word).map(|(_, range)| range)
}

/// The names in the style of code: `ledger_sync` or `ledgerSync`.
pub(super) fn code_names(text: &str) -> impl Iterator<Item = Range<usize>> {
    let is_joint = |pair: &[u8]| {
        pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase()
            || pair[0].is_ascii_alphabetic() && pair[1] == b'_'
    };
    words(text, |byte| byte.is_ascii_alphanumeric() || byte == b'_').filter(move |word| {
        (4..=64).contains(&word.len()) && text.as_bytes()[word.clone()].windows(2).any(is_joint)
    })
}

/// The names of files, without their folders.
pub(super) fn file_names(text: &str) -> impl Iterator<Item = Range<usize>> {
    words(text, |byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte)).filter(|word| {
        let parts = text[word.clone()].rsplit_once('.');
        parts.is_some_and(|(name, end)| {
            !name.is_empty() && end.len() <= 5 && end.starts_with(char::is_alphabetic)
        })
    })
}
