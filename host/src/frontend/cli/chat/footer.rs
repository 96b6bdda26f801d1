//! The rows under the prompt: the status line, or the commands that match what is being typed.

use std::sync::{Arc, Mutex};

use reedline::StatusLine;

use super::screen::{DIM, Stream, first_row, paint, wrap_status};
use super::slash::Command;
use crate::system::locked;

const MAX_COMMANDS: usize = 8;

pub struct Footer {
    pub status: Arc<Mutex<String>>,
    pub commands: Vec<Command>,
}

impl StatusLine for Footer {
    fn status(&mut self, line: &str, _: usize, columns: u16, _: bool) -> String {
        let width = usize::from(columns).saturating_sub(1);
        let is_match = |command: &&Command| !line.is_empty() && command.name.starts_with(line);
        let row =
            |command: &Command| first_row(&format!("  {:<13} {}", command.name, command.purpose), width);
        let matches = self.commands.iter().filter(is_match);
        let mut shown: Vec<_> = matches.clone().take(MAX_COMMANDS).map(row).collect();
        let more = matches.count() - shown.len();
        if more > 0 {
            shown.push(format!("  and {more} more"));
        }
        if shown.is_empty() {
            shown = wrap_status(&locked(&self.status), width);
        }
        paint(Stream::Out, DIM, &shown.join("\n"))
    }
}
