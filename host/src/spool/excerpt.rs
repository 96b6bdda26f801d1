//! The lines of an original that a transformer is asked about: all of them, those of one command in a chain,
//! or the start and the end of a huge output.

use std::sync::Arc;

use super::{Original, Rows};
use crate::secrets::{Redacted, joined};

const SAMPLE_START: usize = 8 * 1024;
const SAMPLE_END: usize = 2 * 1024;

/// Whole lines of an original, in order. An *index* counts them from 0.
pub struct Excerpt {
    original: Arc<Original>,
    /// The row of each line.
    rows: Vec<usize>,
    /// `None` when the text is the original's start.
    text: Option<Redacted>,
}

impl Excerpt {
    /// As much of the original as a transformer can be given.
    pub fn of(original: Arc<Original>) -> Self {
        let rows = (0..original.rows().in_start()).chain(original.rows().in_tail()).collect();
        Self::with_rows(original, rows)
    }

    /// The lines at these indexes.
    pub fn part(&self, indexes: std::ops::Range<usize>) -> Self {
        Self::with_rows(self.original.clone(), self.rows[indexes].to_vec())
    }

    fn with_rows(original: Arc<Original>, rows: Vec<usize>) -> Self {
        let is_start = original.is_whole() && rows.len() == original.rows().count();
        let text = (!is_start).then(|| Redacted::join(rows.iter().map(|&row| original.rows().text(row)), ""));
        Self { original, rows, text }
    }

    pub fn original(&self) -> &Original {
        &self.original
    }

    /// The original's row for each line.
    pub fn rows(&self) -> &[usize] {
        &self.rows
    }

    pub fn text(&self) -> &Redacted {
        self.text.as_ref().unwrap_or(self.original.start())
    }

    /// The first 8 KiB and the last 2 KiB, in whole lines where there are any, for ranking transformers.
    pub fn sample(&self) -> Redacted {
        let text = self.text().borrowed();
        if text.len() <= SAMPLE_START + SAMPLE_END {
            return text.into();
        }
        let start = text.slice(0..SAMPLE_START);
        let start = start.part(|text| text.rsplit_once('\n').map_or(text, |(lines, _)| lines));
        let end = text.part(|text| {
            let end = &text[text.ceil_char_boundary(text.len() - SAMPLE_END)..];
            end.split_once('\n').map(|(_, lines)| lines).filter(|lines| !lines.is_empty()).unwrap_or(end)
        });
        joined![start, "\n", end]
    }

    /// The indexes of the critical lines.
    pub fn critical(&self) -> impl Iterator<Item = usize> {
        let all: Rows = self.original.rows();
        all.critical().iter().filter_map(|(row, _)| self.rows.binary_search(row).ok())
    }

    /// The number in the original of each line.
    pub fn numbers(&self) -> impl Iterator<Item = u64> {
        let all = self.original.rows();
        self.rows.iter().map(move |&row| all.number(row))
    }
}
