//! Draws on the terminal: finished lines scroll away, and a few live lines below them are redrawn.
//!
//! Whatever comes from a model, a file or a plugin passes through `terminal::safe` first, as it does
//! in [`paint`].

use std::io::{IsTerminal, Write, stderr, stdin, stdout};

use anstyle::{AnsiColor, Style};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::frontend::terminal;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

#[derive(Debug, Clone, Copy)]
pub enum Stream {
    Out,
    Err,
}

impl Stream {
    pub fn colour(self) -> bool {
        match self {
            Self::Out => terminal::colour(&stdout()),
            Self::Err => terminal::colour(&stderr()),
        }
    }

    /// Writes text that is already safe. Only stdout holds results, so only its failure counts.
    pub fn write(self, text: &str) {
        let send = |to: &mut dyn Write| to.write_all(text.as_bytes()).and_then(|()| to.flush());
        match self {
            Self::Out => terminal::written(send(&mut stdout().lock())),
            Self::Err => drop(send(&mut stderr().lock())),
        }
    }
}

/// Text made safe, and styled if the stream takes colour.
pub fn paint(stream: Stream, style: Style, text: &str) -> String {
    let text = terminal::safe(text);
    if stream.colour() { format!("{style}{text}{style:#}") } else { text }
}

/// A unified diff in colour.
pub fn paint_diff(stream: Stream, diff: &str) -> String {
    let line = |line: &str| {
        let style = match line.chars().next() {
            Some('+') => GREEN,
            Some('-') => RED,
            Some('@') => CYAN,
            _ => PLAIN,
        };
        paint(stream, style, line) + "\n"
    };
    diff.lines().map(line).collect()
}

/// Whether a stream is a terminal that can move its cursor.
pub fn is_screen(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

/// Whether a person types at a screen that also shows all output.
pub fn is_interactive() -> bool {
    is_screen(&stdin()) && is_screen(&stdout()) && is_screen(&stderr())
}

/// Safe text cut into rows of at most `width` columns.
pub fn rows(text: &str, width: usize) -> Vec<String> {
    let mut rows = Vec::new();
    for line in terminal::safe(text).replace('\t', "    ").lines() {
        let (mut row, mut used) = (String::new(), 0);
        for character in line.chars() {
            // A variation selector can widen the character before it.
            let columns = if character == '\u{fe0f}' { 1 } else { character.width().unwrap_or(0) };
            if used + columns > width && used > 0 {
                rows.push(std::mem::take(&mut row));
                used = 0;
            }
            row.push(character);
            used += columns;
        }
        rows.push(row);
    }
    rows
}

/// The start of safe text that fits in one row.
pub fn first_row(text: &str, width: usize) -> String {
    rows(text, width).into_iter().next().unwrap_or_default()
}

/// Like [`rows`], but a row ends between two words where it can.
pub fn wrap(text: &str, width: usize) -> Vec<String> {
    let mut wrapped = Vec::new();
    for line in terminal::safe(text).lines() {
        let mut row = String::new();
        for word in line.split_inclusive(' ') {
            if !row.is_empty() && row.width() + word.trim_end().width() > width {
                wrapped.extend(rows(std::mem::take(&mut row).trim_end(), width));
            }
            row.push_str(word);
        }
        wrapped.extend(rows(row.trim_end(), width));
    }
    wrapped
}

/// Wraps a status line between its parts.
pub fn wrap_status(line: &str, width: usize) -> Vec<String> {
    let joined = line.replace(' ', "\u{a0}").replace("·\u{a0}", "· ");
    wrap(&joined, width).iter().map(|row| row.replace('\u{a0}', " ")).collect()
}

/// Prints words on stderr, wrapped if that is a screen.
pub fn say(style: Style, text: &str) {
    Stream::Err.write(&(paint(Stream::Err, style, &wrapped_for_screen(text)) + "\n"));
}

pub fn wrapped_for_screen(text: &str) -> String {
    if is_interactive() { wrap(text, terminal::size().0).join("\n") } else { text.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_count_columns_and_not_characters() {
        assert_eq!(rows("ab日本語\nc", 5), ["ab日", "本語", "c"]);
    }

    #[test]
    fn wrapping_cuts_only_a_word_that_fits_in_no_row() {
        assert_eq!(wrap("one two 日本語です x", 7), ["one two", "日本語", "です", "x"]);
    }
}
