//! The lines of an original that are in memory, and so can be shown.
//!
//! A row is such a line's place among them, from 0. In the window, row `n` is line `n + 1`; beyond
//! it, only the distinct critical lines and the tail have rows.

use super::sketch::{Line, Sketch};
use crate::output::critical::Critical;

pub(super) struct Index {
    /// Where each line of the window starts, and where the last one ends.
    bounds: Vec<u32>,
    beyond: Vec<Line>,
    critical: Vec<(usize, u64)>,
    critical_total: u64,
    last_line: u64,
}

impl Index {
    pub fn new(
        window: &str,
        overhang: &str,
        rest: Option<&Sketch>,
        lost_critical: u64,
        critical: &Critical,
    ) -> Index {
        let mut bounds = vec![0];
        let mut found = Vec::new();
        for (row, line) in window.split_inclusive('\n').enumerate() {
            bounds.push(bounds[row] + line.len() as u32);
            found.extend(critical.signature(line).map(|signature| (row, signature)));
        }
        let in_window = bounds.len() - 1;
        let mut beyond = rest.map_or_else(Vec::new, |rest| lines_beyond(rest, in_window as u64, critical));
        if window.is_empty() && !overhang.is_empty() {
            // The first line alone outgrows the window, and its start is the only preview.
            beyond.retain(|line| line.number > 1);
            let signature = critical.signature(overhang);
            beyond.insert(0, Line { number: 1, text: overhang.to_owned(), is_whole: false, signature });
        }
        found.extend(beyond.iter().zip(in_window..).filter_map(|(line, row)| Some((row, line.signature?))));
        Index {
            bounds,
            beyond,
            critical_total: found.len() as u64 + lost_critical + rest.map_or(0, |rest| rest.unlisted),
            critical: found,
            last_line: in_window as u64 + rest.map_or(0, |rest| rest.lines),
        }
    }
}

fn lines_beyond(rest: &Sketch, offset: u64, critical: &Critical) -> Vec<Line> {
    let distinct = rest.distinct.iter().map(|line| Line {
        number: offset + line.number,
        text: line.text.clone(),
        ..*line
    });
    let tail = rest.tail().split_inclusive('\n').zip(offset + rest.lines_before_tail() + 1..).map(
        |(text, number)| Line {
            number,
            text: text.to_owned(),
            is_whole: true,
            signature: critical.signature(text),
        },
    );
    distinct.chain(tail).collect()
}

/// Reads an original by row.
#[derive(Clone, Copy)]
pub(in crate::output) struct Rows<'a> {
    window: &'a str,
    index: &'a Index,
}

impl<'a> Rows<'a> {
    pub(super) fn new(window: &'a str, index: &'a Index) -> Rows<'a> {
        Rows { window, index }
    }

    pub fn count(self) -> usize {
        self.in_window() + self.index.beyond.len()
    }

    pub fn in_window(self) -> usize {
        self.index.bounds.len() - 1
    }

    /// The number of the stored text's last line, which may have no row.
    pub fn last_line(self) -> u64 {
        self.index.last_line
    }

    pub fn number(self, row: usize) -> u64 {
        self.beyond(row).map_or(row as u64 + 1, |line| line.number)
    }

    /// The line with its line end, or only its start unless it [`is_whole`](Self::is_whole).
    pub fn text(self, row: usize) -> &'a str {
        match self.beyond(row) {
            Some(line) => &line.text,
            None => &self.window[self.index.bounds[row] as usize..self.index.bounds[row + 1] as usize],
        }
    }

    pub fn is_whole(self, row: usize) -> bool {
        self.beyond(row).is_none_or(|line| line.is_whole)
    }

    /// The critical rows in order, each with its signature.
    pub fn critical(self) -> &'a [(usize, u64)] {
        &self.index.critical
    }

    /// The number of critical lines, with those that have no row.
    pub fn critical_total(self) -> u64 {
        self.index.critical_total
    }

    /// The rows that follow one another from the first line on.
    pub fn head(self) -> impl Iterator<Item = usize> {
        (0..self.count()).take_while(move |&row| self.number(row) == row as u64 + 1)
    }

    /// The rows that precede one another from the last line back.
    pub fn tail(self) -> impl Iterator<Item = usize> {
        (0..self.count())
            .rev()
            .take_while(move |&row| self.last_line() - self.number(row) == (self.count() - 1 - row) as u64)
    }

    fn beyond(self, row: usize) -> Option<&'a Line> {
        self.index.beyond.get(row.checked_sub(self.in_window())?)
    }
}
