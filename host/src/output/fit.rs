//! Shortens an output without a transformer, always to within the budget.

use super::render::{CLIP, Frame, Layout, Rendered, Style};
use crate::spool::Original;

/// How many lines after an error are shown with it. They often give its location and the values involved.
const CONTEXT: usize = 3;

/// Shows the head, the distinct critical lines and the tail. The footer gives the full size and says how to
/// read the rest.
pub fn fit(original: &Original, frame: &Frame) -> Rendered {
    let rows = original.rows();
    let mut layout = Layout::new(original, frame, Style::Stub);
    if !layout.show_all() {
        let room = layout.room();
        let errors = layout.show_distinct_critical(room / 4 * 3);
        for distance in 1..=CONTEXT {
            for &error in &errors {
                let row = error + distance;
                if row < rows.count() && rows.number(row) == rows.number(error) + distance as u64 {
                    layout.show(row, CLIP, room / 2);
                }
            }
        }
        let half = layout.used() + room.saturating_sub(layout.used()) / 2;
        layout.show_run(rows.head(), half);
        layout.show_run(rows.tail(), room);
        layout.show_distinct_critical(room);
        layout.show_run(rows.head(), room);
    }
    layout.write()
}

/// The first page of a verbatim text, and how many whole lines it holds.
///
/// A line is split only when it is the first. The footer then names the offset, in bytes from the line's start.
pub fn page(original: &Original, frame: &Frame) -> (Rendered, u32) {
    let rows = original.rows();
    let mut layout = Layout::new(original, frame, Style::Page);
    if !layout.show_all() {
        let room = layout.room();
        let first_left_out =
            rows.head().find(|&row| !rows.is_whole(row) || !layout.show(row, usize::MAX, room));
        if first_left_out == Some(0) {
            layout.show_start(0, room);
        }
    }
    let rendered = layout.write();
    (rendered, u32::try_from(layout.leading_lines()).unwrap_or(u32::MAX))
}
