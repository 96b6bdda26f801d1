//! Collects a decision for each line, in any order, and turns them into a plan with few gaps.

use std::collections::BTreeMap;
use std::ops::Range;

use cofferdam_sdk::{Origin, Piece, Plan};
use rustc_hash::FxHashMap;

/// What the host adds, in bytes: a marker for each gap, and its footer.
pub const MARKER: usize = 20;
pub const FOOTER: usize = 200;
/// Saying this many lines costs fewer tokens than the marker that keeping them would add.
const SHORT_RUN: usize = 5;

#[derive(Clone, Copy, PartialEq)]
enum Decision {
    Cut,
    /// Kept in place, or repeated in the transformer's own words where that is shorter.
    Show,
    /// Always kept in place.
    Pin,
}

/// The decision for each line of a text, and the words to add between them.
#[derive(Clone)]
pub struct Draft<'a> {
    lines: &'a [&'a str],
    decisions: Vec<Decision>,
    notes: BTreeMap<usize, Vec<String>>,
    critical: &'a [usize],
}

impl<'a> Draft<'a> {
    /// Starts with every line cut.
    pub fn new(lines: &'a [&'a str]) -> Self {
        Self { lines, decisions: vec![Decision::Cut; lines.len()], notes: BTreeMap::new(), critical: &[] }
    }

    /// Keeps each critical line that is shown. The host would put back one that is only said.
    pub fn keeping_critical(self, origin: &'a Origin) -> Self {
        Self { critical: &origin.critical_lines, ..self }
    }

    /// Whether the host marks the line as critical.
    pub fn is_critical(&self, index: usize) -> bool {
        self.critical.binary_search(&index).is_ok()
    }

    /// Drops the lines.
    pub fn cut(&mut self, range: Range<usize>) {
        self.set(range, Decision::Cut);
    }

    /// Shows the lines, kept or said, whichever costs less.
    pub fn show(&mut self, range: Range<usize>) {
        self.set(range, Decision::Show);
    }

    /// Keeps the lines in place. The host lets only a kept error stand for others of its form.
    pub fn pin(&mut self, range: Range<usize>) {
        self.set(range, Decision::Pin);
    }

    /// Says the text after the line at `index`.
    pub fn note(&mut self, index: usize, text: impl Into<String>) {
        self.notes.entry(index.min(self.lines.len().saturating_sub(1))).or_default().push(text.into());
    }

    fn set(&mut self, range: Range<usize>, decision: Decision) {
        let end = range.end.min(self.decisions.len());
        self.decisions[range.start.min(end)..end].fill(decision);
    }

    /// Ranges of lines that are all cut or all visible.
    fn runs(&self) -> Vec<Range<usize>> {
        let mut end = 0;
        let chunks = self.decisions.chunk_by(|a, b| (*a == Decision::Cut) == (*b == Decision::Cut));
        chunks
            .map(|chunk| {
                end += chunk.len();
                end - chunk.len()..end
            })
            .collect()
    }

    /// Cuts each block that is shown above already, line for line. Its first line stays.
    pub fn cut_repeated_blocks(&mut self) {
        let lines = self.lines;
        let shown: Vec<usize> =
            (0..lines.len()).filter(|&index| self.decisions[index] != Decision::Cut).collect();
        let mut firsts = FxHashMap::default();
        let mut place = 0;
        while let Some(&start) = shown.get(place) {
            let earlier = *firsts.entry(lines[start]).or_insert(place);
            // Neither the block nor its earlier copy may have a gap, and the block may have no note.
            let is_same = |offset: &usize| {
                let (here, above) = (start + offset, shown[earlier] + offset);
                shown.get(place + offset) == Some(&here)
                    && shown[earlier + offset] == above
                    && lines[here] == lines[above]
                    && !self.notes.contains_key(&here)
            };
            let count = if earlier < place { (1..).take_while(is_same).count() } else { 0 };
            let block = start + 1..start + 1 + count;
            if count >= 3 && lines[block.clone()].iter().map(|line| line.len()).sum::<usize>() >= 8 * MARKER {
                self.cut(block);
                self.note(start, format!("then {count} lines as above"));
            }
            place += count + 1;
        }
    }

    /// Makes the plan.
    pub fn finish(mut self) -> Plan {
        for run in self.runs() {
            let bytes: usize = self.lines[run.clone()].iter().map(|line| line.trim().len() + 1).sum();
            if self.decisions[run.start] == Decision::Cut && bytes < MARKER / 2 {
                self.show(run);
            }
        }
        let mut plan = Plan::default();
        for run in self.runs() {
            let filled = self.lines[run.clone()].iter().filter(|line| !line.trim().is_empty()).count();
            let inner = run.start > 0 && run.end < self.lines.len();
            let must_stay = |index: usize| self.decisions[index] == Decision::Pin || self.is_critical(index);
            let say = inner && filled <= SHORT_RUN && !run.clone().any(must_stay);
            for index in run {
                match self.decisions[index] {
                    Decision::Cut => {}
                    _ if !say => plan.keep(index),
                    _ if self.lines[index].trim().is_empty() => {}
                    _ => plan.say(self.lines[index]),
                }
                for note in self.notes.remove(&index).unwrap_or_default() {
                    plan.say(note);
                }
            }
        }
        plan
    }
}

/// The first critical lines that fit in `room` bytes. The host refuses a plan that shows none, even when they
/// are only quoted, as in a docstring or an old commit message.
pub fn critical_within(origin: &Origin, lines: &[&str], mut room: usize) -> Vec<usize> {
    let mut fitting = Vec::new();
    for &index in &origin.critical_lines {
        if let Some(left) = lines.get(index).and_then(|line| room.checked_sub(line.len())) {
            room = left;
            fitting.push(index);
        }
    }
    fitting
}

/// A plan that replaces the whole text with these lines.
pub fn said(lines: &[String]) -> Plan {
    let mut plan = Plan::default();
    plan.say(lines.join("\n"));
    plan
}

/// Whether the plan stays within `budget` bytes once the host has added its own words.
pub fn fits(plan: &Plan, lines: &[&str], budget: usize) -> bool {
    let size = |piece: &Piece| -> usize {
        match piece {
            Piece::Say(text) => text.lines().map(|line| line.len() + 3).sum(),
            Piece::Keep(range) => {
                let kept = &lines[range.first as usize - 1..range.last as usize];
                MARKER + kept.iter().map(|line| line.len() + 1).sum::<usize>()
            }
        }
    };
    FOOTER + plan.pieces.iter().map(size).sum::<usize>() <= budget
}

/// The text that a plan shows, without the host's markers.
pub fn preview(plan: &Plan, text: &str) -> String {
    let lines = crate::split(text);
    let pieces = plan.pieces.iter().map(|piece| match piece {
        Piece::Say(text) => text.clone(),
        Piece::Keep(range) => lines[range.first as usize - 1..range.last as usize].join("\n"),
    });
    pieces.collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lone_line_is_said_unless_it_is_pinned() {
        let lines = ["a line that is long enough"; 5];
        let mut draft = Draft::new(&lines);
        draft.show(1..2);
        draft.pin(3..4);
        assert!(matches!(draft.finish().pieces[..], [Piece::Say(_), Piece::Keep(_)]));
    }

    #[test]
    fn a_block_that_repeats_is_shown_once() {
        let block: String =
            (0..5).map(|n| format!("    included from a/long/path/to/the/header/number{n}.h\n")).collect();
        let text = format!("a.c\n{block}b.c\n{block}");
        let lines = crate::split(&text);
        let mut draft = Draft::new(&lines);
        draft.pin(0..lines.len());
        draft.cut_repeated_blocks();
        assert_eq!(
            preview(&draft.finish(), &text),
            format!("a.c\n{block}b.c\n{}\nthen 4 lines as above", lines[1])
        );
    }

    #[test]
    fn a_critical_line_is_kept_and_not_said() {
        let (lines, mut origin) = (["a line that is long enough"; 5], Origin::default());
        origin.critical_lines = vec![0, 3];
        let mut draft = Draft::new(&lines).keeping_critical(&origin);
        draft.show(1..2);
        draft.show(3..4);
        assert!(matches!(draft.finish().pieces[..], [Piece::Say(_), Piece::Keep(_)]));
        assert_eq!(critical_within(&origin, &lines, 30), [0]);
    }
}
