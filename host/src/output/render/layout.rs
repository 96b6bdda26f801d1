//! Tracks which rows are shown and what they cost, then writes them with a marker for each gap.

use std::collections::{BTreeMap, HashSet};

use super::footer::{Cut, Footer, Style};
use super::look_alike::{ESCAPE, is_look_alike};
use super::{Frame, Rendered};
use crate::secrets::{Redacted, RedactedStr, joined};
use crate::spool::{Original, Rows};

/// How much is shown of a long line that the host picks.
pub(in crate::output) const CLIP: usize = 500;
/// Less of a line than this is not worth its marker.
const MIN_CLIP: usize = 16;
/// Bounds the work of finding lines that only repeat the words of another.
const MAX_COMPARED: usize = 64;
pub(in crate::output) const SAID_PREFIX: &str = "~ ";

pub(in crate::output) struct Layout<'a> {
    original: &'a Original,
    frame: &'a Frame<'a>,
    style: Style,
    rows: Rows<'a>,
    shown: Vec<bool>,
    /// The shown rows that are not whole, and how many of their bytes show.
    clipped: BTreeMap<usize, usize>,
    said: &'a [(u64, Redacted)],
    author: RedactedStr<'a>,
    /// An upper bound on the length of a gap's marker.
    gap_cost: usize,
    /// An upper bound on the length of the text so far, without its footer.
    used: usize,
}

impl<'a> Layout<'a> {
    /// A layout that shows nothing yet.
    pub fn new(original: &'a Original, frame: &'a Frame<'a>, style: Style) -> Layout<'a> {
        let rows = original.rows();
        let gap_cost = gap_marker(rows.last_line(), rows.last_line() + 1).len();
        let used = if rows.last_line() == 0 { 0 } else { gap_cost };
        let shown = vec![false; rows.count()];
        Layout {
            original,
            frame,
            style,
            rows,
            shown,
            clipped: BTreeMap::new(),
            said: &[],
            author: RedactedStr::default(),
            gap_cost,
            used,
        }
    }

    pub fn used(&self) -> usize {
        self.used
    }

    /// The budget less the longest footer that this output can get.
    pub fn room(&self) -> usize {
        let longest = Cut::Within { line: self.rows.last_line(), offset: self.frame.budget };
        self.frame.budget.saturating_sub(self.footer(self.rows.critical_total(), Some(longest)).len())
    }

    /// Adds the words of the transformer `author`.
    pub fn say(&mut self, said: &'a [(u64, Redacted)], author: RedactedStr<'a>) {
        self.said = said;
        self.author = author;
        self.used += said
            .iter()
            .flat_map(|(_, text)| said_lines(text))
            .map(|line| SAID_PREFIX.len() + line.len() + 1)
            .sum::<usize>();
    }

    /// Shows everything, if that fits the budget.
    pub fn show_all(&mut self) -> bool {
        let footer = self.footer(0, None).len();
        let size = self.original.start().len() + footer + usize::from(footer > 0);
        let escapes =
            || (0..self.rows.count()).filter(|&row| self.is_escaped(row, None)).count() * ESCAPE.len();
        let fits =
            self.original.is_whole() && size <= self.frame.budget && size + escapes() <= self.frame.budget;
        if fits {
            self.shown.fill(true);
        }
        fits
    }

    /// Shows up to `most` bytes of a row, unless the text would grow past `limit`.
    pub fn show(&mut self, row: usize, most: usize, limit: usize) -> bool {
        let text = self.rows.text(row);
        let content = text.strip_suffix('\n').unwrap_or(&text);
        let clip =
            (content.len() > most || !self.rows.is_whole(row)).then(|| content.floor_char_boundary(most));
        let earlier = self.clipped.get(&row).copied();
        let (added, freed) = if self.shown[row] {
            if earlier.is_none_or(|earlier| clip.is_some_and(|clip| clip <= earlier)) {
                return true;
            }
            (0, self.cost(row, earlier))
        } else {
            match self.hidden_neighbours(row) {
                2 => (self.gap_cost, 0),
                1 => (0, 0),
                _ => (0, self.gap_cost),
            }
        };
        let used = self.used + self.cost(row, clip) + added - freed;
        if used > limit {
            return false;
        }
        self.used = used;
        self.shown[row] = true;
        match clip {
            Some(bytes) => self.clipped.insert(row, bytes),
            None => self.clipped.remove(&row),
        };
        true
    }

    /// Shows as much of a row's start as `limit` allows.
    pub fn show_start(&mut self, row: usize, limit: usize) {
        let escape = if self.is_escaped(row, Some(limit)) { ESCAPE.len() + 1 } else { 0 };
        let markers = self.gap_cost + escape + clip_marker(self.rows.number(row), limit).len();
        let most = limit.saturating_sub(self.used + markers) + self.clipped.get(&row).copied().unwrap_or(0);
        if most >= MIN_CLIP {
            self.show(row, most, limit);
        }
    }

    /// Shows rows until one does not fit, and the start of that one if it is long.
    pub fn show_run(&mut self, run: impl Iterator<Item = usize>, limit: usize) {
        for row in run {
            if !self.show(row, usize::MAX, limit) {
                if self.rows.text(row).len() > CLIP {
                    self.show_start(row, limit);
                }
                return;
            }
        }
    }

    /// Shows one critical line for each signature that is not yet shown. Returns the added rows.
    pub fn show_distinct_critical(&mut self, limit: usize) -> Vec<usize> {
        let critical = self.rows.critical();
        let mut shown_signatures: HashSet<u64> =
            critical.iter().filter(|&&(row, _)| self.shown[row]).map(|&(_, signature)| signature).collect();
        let mut seen = HashSet::new();
        let mut firsts: Vec<_> =
            critical.iter().copied().filter(|&(_, signature)| seen.insert(signature)).collect();
        // The last distinct line is most often the closing summary, so it must not be crowded out.
        if !firsts.is_empty() {
            firsts.rotate_right(1);
        }
        // A test runner names a failed test twice: as it runs, and again with its cause in the summary. Skip
        // a line whose words all appear in a line that is already shown.
        let shown = critical.iter().rev().filter(|&&(row, _)| self.style == Style::Plan && self.shown[row]);
        let rows = self.rows;
        let shown_words: Vec<HashSet<_>> =
            shown.take(MAX_COMPARED).map(|&(row, _)| words(rows.text(row).as_str()).collect()).collect();
        let adds_nothing = |row| {
            shown_words.iter().any(|shown| words(rows.text(row).as_str()).all(|word| shown.contains(word)))
        };
        let mut added = Vec::new();
        for (row, signature) in firsts {
            if shown_signatures.insert(signature)
                && !adds_nothing(row)
                && (self.show(row, CLIP, limit) || self.show(row, CLIP / 4, limit))
            {
                added.push(row);
            }
        }
        added
    }

    pub fn critical_shown(&self) -> u64 {
        self.rows.critical().iter().filter(|&&(row, _)| self.shown[row]).count() as u64
    }

    /// How many lines from the first on are shown whole.
    pub fn leading_lines(&self) -> usize {
        self.rows.head().take_while(|row| self.shown[*row] && !self.clipped.contains_key(row)).count()
    }

    /// Writes the text. Every critical line that is shown is reported as kept.
    pub fn write(&mut self) -> Rendered {
        self.show_cheap_gaps();
        let mut draft = Draft::default();
        let mut said = self.said.iter().peekable();
        let mut previous = 0;
        let line_bytes = self.original.bytes() / self.original.lines().max(1);
        // The last round has no row, and closes the text.
        for row in (0..self.shown.len()).filter(|&row| self.shown[row]).map(Some).chain([None]) {
            let number = row.map_or(self.rows.last_line() + 1, |row| self.rows.number(row));
            while let Some((_, text)) = said.next_if(|(after, _)| *after < number) {
                for line in said_lines(text) {
                    draft.add_line(joined![SAID_PREFIX, line, "\n"].borrowed());
                }
            }
            if number > previous + 1 {
                draft.text.push(&gap_marker(previous + 1, number - 1));
                let cut = Cut::Lines { first: previous + 1, last: number - 1 };
                draft.cuts.push((cut, (number - previous - 1).saturating_mul(line_bytes)));
            }
            previous = number;
            let Some(row) = row else { break };
            let clip = self.clipped.get(&row).copied();
            let is_escaped = self.is_escaped(row, clip);
            let line = self.rows.text(row).slice(0..clip.unwrap_or(usize::MAX));
            draft.add_line(joined![if is_escaped { ESCAPE } else { "" }, line].borrowed());
            if let Some(offset) = clip {
                if is_escaped {
                    // An escaped line holds only the output's text, so the marker goes on the next line.
                    draft.end_line();
                }
                draft.text.push(&clip_marker(number, offset));
                let rest = self.rows.text(row).len() - offset;
                draft.cuts.push((Cut::Within { line: number, offset }, rest as u64));
            }
        }
        let (critical_total, critical_kept) = (self.rows.critical_total(), self.critical_shown());
        let footer = self.footer(critical_total - critical_kept, draft.next_cut(self.style));
        if !footer.is_empty() {
            draft.end_line();
            draft.text.push(&footer);
        }
        if self.style != Style::Plan && draft.text.len() > self.frame.budget {
            // Not even one marker fits beside the footer.
            draft.text = footer.slice(0..self.frame.budget);
            draft.body_bytes = 0;
        }
        Rendered {
            text: draft.text,
            body_bytes: draft.body_bytes,
            critical_total,
            critical_kept,
            critical_restored: 0,
        }
    }

    fn footer(&self, hidden_critical: u64, next_cut: Option<Cut>) -> Redacted {
        let has_said = self.said.iter().any(|(_, text)| said_lines(text).next().is_some());
        let speaker = has_said.then_some(self.author);
        Footer { style: self.style, speaker, hidden_critical, next_cut }.write(self.original, self.frame)
    }

    /// Whether what shows of a row could pass for a mark. A page is exact, so it has no escapes.
    fn is_escaped(&self, row: usize, clip: Option<usize>) -> bool {
        let shown = self.rows.text(row).slice(0..clip.unwrap_or(usize::MAX));
        self.style != Style::Page && is_look_alike(shown.trim_end_matches('\n'))
    }

    fn cost(&self, row: usize, clip: Option<usize>) -> usize {
        let (text, escapes) = (self.rows.text(row), usize::from(self.is_escaped(row, clip)));
        escapes * ESCAPE.len()
            + match clip {
                Some(bytes) => bytes + escapes + clip_marker(self.rows.number(row), bytes).len(),
                None => text.len() + usize::from(!text.ends_with('\n')),
            }
    }

    /// How many of the two lines beside a row exist and are not shown.
    fn hidden_neighbours(&self, row: usize) -> usize {
        let number = self.rows.number(row);
        let shows =
            |row: usize, number: u64| self.shown.get(row) == Some(&true) && self.rows.number(row) == number;
        let before = number > 1 && !(row > 0 && shows(row - 1, number - 1));
        let after = number < self.rows.last_line() && !shows(row + 1, number + 1);
        usize::from(before) + usize::from(after)
    }

    /// Shows each gap that is no longer than its marker.
    fn show_cheap_gaps(&mut self) {
        let rows = self.rows;
        let mut start = 0;
        while start < rows.count() {
            let end = start + self.shown[start..].iter().take_while(|shown| !**shown).count();
            let first = if start == 0 { 1 } else { rows.number(start - 1) + 1 };
            let last = if end == rows.count() { rows.last_line() } else { rows.number(end) - 1 };
            let is_in_memory = (1..=self.gap_cost).contains(&(end - start))
                && last + 1 - first == (end - start) as u64
                && (start..end).all(|row| rows.is_whole(row));
            if is_in_memory
                && (start..end).map(|row| self.cost(row, None)).sum::<usize>()
                    <= gap_marker(first, last).len()
            {
                self.shown[start..end].fill(true);
            }
            start = end + 1;
        }
    }
}

#[derive(Default)]
struct Draft {
    text: Redacted,
    body_bytes: usize,
    /// Each with a guess at its size in bytes.
    cuts: Vec<(Cut, u64)>,
}

impl Draft {
    /// The cut that the footer points to: the first one for a page, and otherwise the largest.
    fn next_cut(&self, style: Style) -> Option<Cut> {
        let largest = self.cuts.iter().rev().max_by_key(|(_, bytes)| *bytes);
        let next = if style == Style::Page { self.cuts.first() } else { largest };
        next.map(|&(cut, _)| cut)
    }

    fn add_line(&mut self, line: RedactedStr<'_>) {
        self.end_line();
        self.text.push(&line);
        self.body_bytes += line.len();
    }

    /// The original's last line may have no end.
    fn end_line(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with('\n') {
            self.text.push(&"\n");
        }
    }
}

/// The words of a line, without counters such as `[ 27%]`.
fn words(line: &str) -> impl Iterator<Item = &str> {
    line[..line.floor_char_boundary(CLIP)]
        .split_whitespace()
        .filter(|word| word.contains(char::is_alphabetic))
}

fn said_lines(text: &Redacted) -> impl Iterator<Item = RedactedStr<'_>> {
    text.borrowed().split_after(&['\n']).map(|line| line.part(str::trim_end)).filter(|line| !line.is_empty())
}

fn gap_marker(first: u64, last: u64) -> Redacted {
    if first == last { joined!["[cut ", first, "]\n"] } else { joined!["[cut ", first, "-", last, "]\n"] }
}

fn clip_marker(line: u64, offset: usize) -> Redacted {
    joined!["[cut ", line, " from byte ", offset, "]\n"]
}
