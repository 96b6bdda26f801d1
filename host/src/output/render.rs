//! Writes a checked plan as the text that the model sees. The host writes every marker.

mod footer;
mod layout;
pub mod look_alike;
#[cfg(test)]
mod tests;

use super::plan::Plan;
use crate::secrets::{Redacted, RedactedStr};
use crate::spool::Original;
pub(super) use footer::Style;
pub(super) use layout::{CLIP, Layout, SAID_PREFIX};

/// Tells a model what the host's marks mean.
pub const LEGEND: &str = "In a shortened output, `[cut N-M]` stands for lines that `retrieve` reads back, \
    `~ ` starts a plugin's unchecked words, and `\\` starts an original line that only looks like such a mark.";

/// How many last lines are shown of a huge output, whose plan may cover only its start.
const TAIL_LINES: usize = 10;

/// Who reads the text. This decides how the footer says to read the parts that were cut.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reader {
    /// A model with the `retrieve` tool.
    Tool,
    /// Someone with a shell and `cofferdam show`.
    Shell,
}

/// The details that go in the footer of a shortened output, and its size limit.
#[derive(Debug, Clone, Copy)]
pub struct Frame<'a> {
    /// The tool's name.
    pub what: RedactedStr<'a>,
    /// `None` when storing failed, so that what is cut is gone.
    pub handle: Option<&'a str>,
    /// Printed when there is one.
    pub exit_code: Option<i32>,
    /// In bytes, with markers and footer.
    pub budget: usize,
    /// Decides whether the footer names `retrieve` or `cofferdam show`.
    pub reader: Reader,
}

/// A shortened output.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rendered {
    /// What the reader sees.
    pub text: Redacted,
    /// The size without markers and footer.
    pub body_bytes: usize,
    /// The critical lines of the original.
    pub critical_total: u64,
    /// The critical lines that the plan kept. Without a plan, the critical lines that are shown.
    pub critical_kept: u64,
    /// The critical lines that the plan dropped and the host put back.
    pub critical_restored: u64,
}

/// Shows all of the plan, even past the budget, and puts back dropped critical lines within the budget.
pub fn render(plan: &Plan, original: &Original, frame: &Frame) -> Rendered {
    let rows = original.rows();
    let mut layout = Layout::new(original, frame, Style::Plan);
    for row in plan.kept.iter().cloned().flatten() {
        layout.show(row, usize::MAX, usize::MAX);
    }
    layout.say(&plan.said, plan.author.borrowed());
    let kept = layout.critical_shown();
    let room = layout.room();
    if !original.is_whole() {
        // Reserve room for the tail first, or many distinct errors would use up the budget.
        let limit = layout.used() + room.saturating_sub(layout.used()) / 4;
        layout.show_run(rows.tail().take(TAIL_LINES), limit);
    }
    layout.show_distinct_critical(room);
    let rendered = layout.write();
    Rendered { critical_kept: kept, critical_restored: rendered.critical_kept - kept, ..rendered }
}
