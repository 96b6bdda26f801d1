//! Draws the live lines at the bottom of the screen: unfinished words, running calls, what the user is typing,
//! and the status line.

use std::io::stderr;
use std::time::Instant;

use super::{DRAFT_BYTES, ProgressKind, State};
use crate::frontend::cli::chat::screen::{self, DIM, Stream, paint};
use crate::frontend::terminal;
use crate::system::last_bytes;

/// How many rows are shown of the words that are still arriving.
const DRAFT_ROWS: usize = 6;
/// How many rows are shown of a running command's output, the model's thinking, and what the user is typing.
const TAIL_ROWS: usize = 3;

impl State {
    pub(super) fn redraw(&mut self) {
        let live = self.mode != ProgressKind::Json && self.held.is_none() && screen::is_screen(&stderr());
        let Some(waiting_since) = self.waiting_since.filter(|_| live) else { return };
        // `run` may be a background job, which must leave the terminal's modes alone.
        if self.mode == ProgressKind::Chat {
            self.echo.mute();
        }
        let (columns, height) = terminal::size();
        let width = columns.saturating_sub(1);
        let dim = |text: &str| paint(Stream::Err, DIM, &screen::first_row(text, width));
        let status = |since: Instant, label: &str| dim(&format!("• {}s {label}", since.elapsed().as_secs()));
        let last_rows = |text: &str, count: usize| {
            let mut rows = screen::rows(last_bytes(text, DRAFT_BYTES), width);
            rows.split_off(rows.len().saturating_sub(count))
        };
        let mut lines = last_rows(&self.draft, DRAFT_ROWS);
        lines.extend(self.running.iter().map(|call| status(call.since, &call.label)));
        if !self.running.is_empty() {
            let tail: Vec<_> = self.tail.lines().filter(|line| !line.trim().is_empty()).collect();
            lines.extend(
                tail[tail.len().saturating_sub(TAIL_ROWS)..].iter().map(|line| dim(&format!("  {line}"))),
            );
        }
        let is_typing = self.echo.is_muted();
        if lines.is_empty() {
            let doing = if self.thinking.is_empty() { "working" } else { "thinking" };
            let key = if is_typing { "Esc" } else { "Ctrl-C" };
            lines.push(status(waiting_since, &format!("{doing}; {key} stops")));
            let thoughts = screen::wrap(&self.thinking, width.saturating_sub(2));
            let last_thoughts = &thoughts[thoughts.len().saturating_sub(TAIL_ROWS)..];
            lines.extend(last_thoughts.iter().map(|row| dim(&format!("  {row}"))));
        }
        if is_typing {
            lines.push(String::new());
            if !self.keys.is_empty() {
                let mut line = format!("> {}▏", last_bytes(&self.keys.before_cursor, DRAFT_BYTES));
                line.extend(self.keys.after_cursor.chars().take_while(|next| *next != '\n').take(width / 2));
                lines.extend(last_rows(&line, TAIL_ROWS));
                lines.push(dim(if self.question_waits {
                    "A question waits for this line: Enter sends, Ctrl-U clears"
                } else {
                    "Enter steers the model · Tab queues · Esc stops"
                }));
            }
            lines.extend(screen::wrap_status(&self.status_line, width).iter().map(|row| dim(row)));
        }
        // Lines that scroll off the top could not be erased.
        lines.truncate(height.saturating_sub(1));
        terminal::draw_live(&lines);
    }
}
