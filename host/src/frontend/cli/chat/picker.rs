//! A list to choose from with the arrow keys. Typed words narrow it.

use std::time::Duration;

use crossterm::event::{self, Event, KeyCode, KeyModifiers};
use tokio_util::sync::CancellationToken;

use super::echo::Echo;
use super::screen::{BOLD, DIM, PLAIN, Stream, first_row, paint};
use crate::frontend::terminal;

const MAX_ROWS: usize = 9;
const CANCEL_POLL_INTERVAL: Duration = Duration::from_millis(50);

/// The index of the chosen label, or `None` after Esc or Ctrl-C. This blocks.
pub fn pick(labels: &[String], cancel: &CancellationToken) -> std::io::Result<Option<usize>> {
    let mut echo = Echo::default();
    let chosen = read_choice(&mut echo, labels, cancel);
    terminal::draw_live(&[]);
    chosen
}

fn read_choice(
    echo: &mut Echo,
    labels: &[String],
    cancel: &CancellationToken,
) -> std::io::Result<Option<usize>> {
    let mut filter = String::new();
    let mut selected = 0;
    loop {
        let matches = matching(labels, &filter);
        selected = selected.min(matches.len().saturating_sub(1));
        let lines = lines(labels, &matches, selected, &filter);
        echo.mute();
        terminal::draw_live(&lines);
        while !event::poll(CANCEL_POLL_INTERVAL)? {
            if cancel.is_cancelled() {
                return Ok(None);
            }
            if echo.mute() {
                terminal::draw_live(&lines);
            }
        }
        let key = match event::read()? {
            Event::Key(key) => key,
            Event::Paste(text) => {
                filter += &text;
                continue;
            }
            _ => continue,
        };
        match key.code {
            KeyCode::Esc => return Ok(None),
            KeyCode::Enter if !matches.is_empty() => return Ok(Some(matches[selected])),
            KeyCode::Up => selected = selected.saturating_sub(1),
            KeyCode::Down => selected += 1,
            KeyCode::Backspace => _ = filter.pop(),
            KeyCode::Char(typed) if !key.modifiers.contains(KeyModifiers::CONTROL) => {
                filter.push(typed);
                selected = 0;
            }
            _ => {}
        }
    }
}

/// The indices of the labels that hold every word of `filter`, in any letter case.
fn matching(labels: &[String], filter: &str) -> Vec<usize> {
    let filter = filter.to_lowercase();
    let has_words = |label: String| filter.split_whitespace().all(|word| label.contains(word));
    (0..labels.len()).filter(|&index| has_words(labels[index].to_lowercase())).collect()
}

fn lines(labels: &[String], matches: &[usize], selected: usize, filter: &str) -> Vec<String> {
    let (columns, height) = terminal::size();
    let line = |style, text: String| paint(Stream::Err, style, &first_row(&text, columns.saturating_sub(1)));
    let room = MAX_ROWS.min(height.saturating_sub(3)).max(1);
    let visible = matches.iter().enumerate().skip((selected + 1).saturating_sub(room)).take(room);
    let mut lines = Vec::new();
    for (place, &index) in visible {
        let (style, mark) = if place == selected { (BOLD, '›') } else { (PLAIN, ' ') };
        lines.push(line(style, format!("{mark} {}", labels[index])));
    }
    lines.push(line(PLAIN, format!("Find: {filter}")));
    lines.push(line(
        DIM,
        format!("{} of {} · ↑ ↓ move · Enter picks · Esc leaves", matches.len(), labels.len()),
    ));
    lines
}
