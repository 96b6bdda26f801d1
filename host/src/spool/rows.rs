//! Indexes the lines of an original that are in memory, which are the only ones that can be shown.
//!
//! A *row* is an index into those lines, counted from 0. Within the original's start, row `n` is line `n +
//! 1`. Past the start, only the distinct critical lines and the tail have rows.

use std::ops::Range;

use super::sketch::{Line, Sketch};
use crate::critical::Critical;
use crate::secrets::{Redacted, RedactedStr};

pub(super) struct Index {
    /// Where each line of the original's start begins, and where the last one ends.
    bounds: Vec<u32>,
    beyond: Vec<Line>,
    /// How many of `beyond` are the tail.
    in_tail: usize,
    critical: Vec<(usize, u64)>,
    critical_total: u64,
    last_line: u64,
}

impl Index {
    pub fn new(
        start: &str,
        overhang: &Redacted,
        rest: Option<&Sketch>,
        lost_critical: u64,
        critical: &Critical,
    ) -> Index {
        let mut bounds = vec![0];
        let mut found = Vec::new();
        for (row, line) in start.split_inclusive('\n').enumerate() {
            bounds.push(bounds[row] + line.len() as u32);
            found.extend(critical.signature(line).map(|signature| (row, signature)));
        }
        let in_start = bounds.len() - 1;
        let mut beyond = rest.map_or_else(Vec::new, |rest| lines_beyond(rest, in_start as u64, critical));
        if start.is_empty() && !overhang.is_empty() {
            // The first line alone does not fit in memory, and its start is the only preview.
            beyond.retain(|line| line.number > 1);
            let signature = critical.signature(overhang);
            beyond.insert(0, Line { number: 1, text: overhang.clone(), is_whole: false, signature });
        }
        found.extend(beyond.iter().zip(in_start..).filter_map(|(line, row)| Some((row, line.signature?))));
        Index {
            bounds,
            in_tail: beyond.len().min(rest.map_or(0, |rest| rest.lines - rest.lines_before_tail()) as usize),
            beyond,
            critical_total: found.len() as u64 + lost_critical + rest.map_or(0, |rest| rest.unlisted),
            critical: found,
            last_line: in_start as u64 + rest.map_or(0, |rest| rest.lines),
        }
    }
}

fn lines_beyond(rest: &Sketch, offset: u64, critical: &Critical) -> Vec<Line> {
    let distinct = rest.distinct.iter().map(|line| Line {
        number: offset + line.number,
        text: line.text.clone(),
        ..*line
    });
    let tail = rest.tail().split_after(&['\n']).zip(offset + rest.lines_before_tail() + 1..).map(
        |(text, number)| Line {
            number,
            text: text.into(),
            is_whole: true,
            signature: critical.signature(&text),
        },
    );
    distinct.chain(tail).collect()
}

/// Reads an original by row.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    start: &'a Redacted,
    index: &'a Index,
}

impl<'a> Rows<'a> {
    pub(super) fn new(start: &'a Redacted, index: &'a Index) -> Rows<'a> {
        Rows { start, index }
    }

    pub fn count(self) -> usize {
        self.in_start() + self.index.beyond.len()
    }

    pub fn in_start(self) -> usize {
        self.index.bounds.len() - 1
    }

    /// The rows of the last whole lines of an original that is not all in its start.
    pub fn in_tail(self) -> Range<usize> {
        self.count() - self.index.in_tail..self.count()
    }

    /// The number of the stored text's last line, which may have no row.
    pub fn last_line(self) -> u64 {
        self.index.last_line
    }

    pub fn number(self, row: usize) -> u64 {
        self.beyond(row).map_or(row as u64 + 1, |line| line.number)
    }

    /// The line with its line end, or only its start unless it [`is_whole`](Self::is_whole).
    pub fn text(self, row: usize) -> RedactedStr<'a> {
        match self.beyond(row) {
            Some(line) => line.text.borrowed(),
            None => self
                .start
                .borrowed()
                .slice(self.index.bounds[row] as usize..self.index.bounds[row + 1] as usize),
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

    /// The rows of the unbroken run of lines that starts at the first line.
    pub fn head(self) -> impl Iterator<Item = usize> {
        (0..self.count()).take_while(move |&row| self.number(row) == row as u64 + 1)
    }

    /// The rows of the unbroken run of lines that ends at the last line, in reverse order.
    pub fn tail(self) -> impl Iterator<Item = usize> {
        (0..self.count())
            .rev()
            .take_while(move |&row| self.last_line() - self.number(row) == (self.count() - 1 - row) as u64)
    }

    fn beyond(self, row: usize) -> Option<&'a Line> {
        self.index.beyond.get(row.checked_sub(self.in_start())?)
    }
}
