//! Checks what a transformer proposes. Only a checked plan can be rendered.

use std::collections::HashSet;
use std::ops::Range;

use crate::critical::message;
use crate::secrets::{Redacted, Redactor};
use crate::spool::{Excerpt, Rows};

/// The most text of its own that a transformer may add, in bytes.
const MAX_SAID: usize = 256 * 1024;
/// How many distinct error messages are searched for in the transformer's own text.
const MAX_SOUGHT: usize = 2000;
/// About the size of the marker for one cut.
pub(super) const MARKER_BYTES: usize = 20;

/// One part of a transformer's proposal.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Piece {
    /// Show these lines, both included, counted from 1.
    Keep { first: u32, last: u32 },
    /// Show the transformer's own words.
    Say(String),
}

/// Why a proposal was refused.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum PlanFault {
    #[error("it keeps lines {first}-{last}, which is not a range within the text's {lines} lines")]
    BadRange { first: u32, last: u32, lines: usize },
    #[error("it keeps line {first} after line {previous}; ranges must ascend and must not overlap")]
    OutOfOrder { first: u32, previous: usize },
    #[error("it writes text of its own, which needs the `rewrite` grant")]
    RewriteNotGranted,
    #[error("it writes more than {MAX_SAID} bytes of its own")]
    TooMuchSaid,
    #[error("it shows none of the output's critical lines")]
    CriticalLost,
}

/// A proposal that has been checked against its original.
#[derive(Debug, Default)]
pub struct Plan {
    /// Ascending ranges of rows.
    pub(super) kept: Vec<Range<usize>>,
    /// The transformer's own text, each piece with the number of the line that it follows.
    pub(super) said: Vec<(u64, Redacted)>,
    /// The transformer's name.
    pub(super) author: Redacted,
}

impl Plan {
    /// Keeps these rows, which must ascend and follow those that are kept already.
    pub(super) fn keep(&mut self, rows: &[usize]) {
        let runs = rows.chunk_by(|row, next| row + 1 == *next);
        self.kept.extend(runs.map(|run| run[0]..run[0] + run.len()));
    }

    /// About the size of what the plan shows, with its markers.
    pub(super) fn bytes(&self, rows: Rows) -> usize {
        let kept: usize = self.kept.iter().cloned().flatten().map(|row| rows.text(row).len()).sum();
        let said: usize =
            self.said.iter().flat_map(|(_, text)| text.lines()).map(|line| line.len() + 3).sum();
        kept + said + self.kept.len().max(1) * MARKER_BYTES
    }

    pub(super) fn keeps(&self, row: usize) -> bool {
        self.kept
            .get(self.kept.partition_point(|range| range.end <= row))
            .is_some_and(|range| range.contains(&row))
    }
}

/// Checks the `pieces` of the transformer `author` against `excerpt`, which is all that it saw.
pub fn verify(
    pieces: Vec<Piece>,
    excerpt: &Excerpt,
    author: &str,
    may_rewrite: bool,
    redactor: &Redactor,
) -> Result<Plan, PlanFault> {
    let rows = excerpt.original().rows();
    let lines = excerpt.rows().len();
    // The number of the line that said text follows.
    let mut after = excerpt.numbers().next().map_or(0, |first| first - 1);
    let mut plan = Plan { kept: Vec::new(), said: Vec::new(), author: redactor.redact(author) };
    let mut previous = 0;
    let mut said_bytes = 0;
    for piece in pieces {
        match piece {
            Piece::Keep { first, last } if first == 0 || first > last || last as usize > lines => {
                return Err(PlanFault::BadRange { first, last, lines });
            }
            Piece::Keep { first, .. } if first as usize <= previous => {
                return Err(PlanFault::OutOfOrder { first, previous });
            }
            Piece::Keep { first, last } => {
                previous = last as usize;
                plan.keep(&excerpt.rows()[first as usize - 1..previous]);
                after = rows.number(excerpt.rows()[previous - 1]);
            }
            Piece::Say(_) if !may_rewrite => return Err(PlanFault::RewriteNotGranted),
            Piece::Say(text) => {
                said_bytes += text.len() + 1;
                if said_bytes > MAX_SAID {
                    return Err(PlanFault::TooMuchSaid);
                }
                plan.said.push((after, redactor.printable(&text)));
            }
        }
    }
    let critical: Vec<usize> = excerpt.critical().map(|index| excerpt.rows()[index]).collect();
    let is_noticed = critical.iter().any(|&row| plan.keeps(row)) || mentions_error(&plan, rows, &critical);
    if !critical.is_empty() && !is_noticed {
        return Err(PlanFault::CriticalLost);
    }
    Ok(plan)
}

/// Whether the transformer's own text holds the message of a critical line. That shows only that it has
/// noticed the errors: its words never stand for a line, so the host still puts that back or counts it.
fn mentions_error(plan: &Plan, rows: Rows, critical: &[usize]) -> bool {
    let said = Redacted::join(plan.said.iter().map(|(_, text)| text), "\n");
    let mut sought = HashSet::new();
    let messages = critical.iter().map(|&row| message(rows.text(row).as_str()));
    let mut distinct =
        messages.filter(|message| !message.is_empty() && sought.insert(*message)).take(MAX_SOUGHT);
    distinct.any(|message| said.contains(message))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keep(first: u32, last: u32) -> Piece {
        Piece::Keep { first, last }
    }

    fn check(pieces: Vec<Piece>, may_rewrite: bool) -> Result<Plan, PlanFault> {
        verify(
            pieces,
            &Excerpt::of(crate::spool::Original::of("one\na.c:2: error: no room\nthree").into()),
            "demo",
            may_rewrite,
            &Redactor::default(),
        )
    }

    #[test]
    fn bad_reordered_and_overlapping_ranges_are_refused() {
        for piece in [keep(0, 2), keep(3, 2), keep(2, 4), keep(u32::MAX, u32::MAX)] {
            assert!(matches!(check(vec![piece], false), Err(PlanFault::BadRange { .. })));
        }
        for pieces in [vec![keep(2, 3), keep(1, 1)], vec![keep(1, 2), keep(2, 3)]] {
            assert!(matches!(check(pieces, false), Err(PlanFault::OutOfOrder { .. })));
        }
    }

    #[test]
    fn saying_needs_the_grant_and_has_a_limit() {
        assert_eq!(
            check(vec![keep(2, 2), Piece::Say(String::new())], false).unwrap_err(),
            PlanFault::RewriteNotGranted
        );
        assert_eq!(check(vec![Piece::Say("x".repeat(MAX_SAID))], true).unwrap_err(), PlanFault::TooMuchSaid);
    }

    #[test]
    fn plan_must_keep_or_mention_an_error() {
        assert_eq!(
            check(vec![keep(1, 1), Piece::Say("3 passed".into())], true).unwrap_err(),
            PlanFault::CriticalLost
        );
        assert!(!check(vec![Piece::Say("a.c: error: no room".into())], true).unwrap().keeps(1));
    }

    #[test]
    fn said_text_is_redacted_and_printable() {
        let text = ["a\r\x07b\ngh", "p_a1B2c3D4e5", "\0", "f6G7h8I9j0k1"].concat();
        let plan = check(vec![keep(2, 2), Piece::Say(text)], true).unwrap();
        assert!(plan.said[0].1.starts_with("ab\n[REDACTED:token#") && plan.said[0].1.ends_with(']'));
    }
}
