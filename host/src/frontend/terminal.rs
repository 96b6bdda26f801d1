//! Everything that the commands print. Text from elsewhere never controls a terminal.

use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use serde::Serialize;
use unicode_width::UnicodeWidthStr;

/// Prints results. A pipe gets the exact text; a terminal gets it with control characters shown.
pub fn out(text: &str) {
    let mut stdout = io::stdout().lock();
    let shown = stdout.is_terminal().then(|| safe(text));
    written(stdout.write_all(shown.as_deref().unwrap_or(text).as_bytes()).and_then(|()| stdout.flush()));
}

/// A reader that has gone is no error. Any other failure would lose results, so it ends the program.
pub fn written(result: io::Result<()>) {
    if let Err(error) = result
        && error.kind() != io::ErrorKind::BrokenPipe
    {
        note(&format!("error: cannot write the output: {error}"));
        std::process::exit(1);
    }
}

pub fn line(text: &str) {
    out(&format!("{text}\n"));
}

/// Prints text that may or may not end its last line.
pub fn block(text: &str) {
    if text.is_empty() || text.ends_with('\n') { out(text) } else { line(text) }
}

/// Prints progress or an error on stderr.
pub fn note(text: &str) {
    replace_live_lines(&format!("{}\n", safe(text)), false);
}

/// Draws safe lines on stderr that the next note or drawing replaces.
///
/// The cursor waits at their start, so that erasing them needs no count of rows, which a resize would change. For
/// the same reason the terminal must cut a line that is too wide, and not wrap it.
pub fn draw_live(lines: &[String]) {
    if lines.is_empty() {
        return replace_live_lines("", false);
    }
    replace_live_lines(&format!("\x1b[?7l{}\n\x1b[?7h\x1b[{}A", lines.join("\n"), lines.len()), true);
}

fn replace_live_lines(text: &str, is_live: bool) {
    static HAS_LIVE_LINES: AtomicBool = AtomicBool::new(false);
    let mut stderr = io::stderr().lock();
    // An erase from the screen's first cell would make some terminals copy the lines to their scrollback.
    let erase = if HAS_LIVE_LINES.swap(is_live, Ordering::Relaxed) { "\r \x1b[J\r\x1b[K" } else { "" };
    let _ = stderr.write_all([erase, text].concat().as_bytes());
}

/// The terminal's columns and rows.
pub fn size() -> (usize, usize) {
    let size = crossterm::terminal::size().ok().filter(|&(columns, rows)| columns > 0 && rows > 0);
    size.map_or((80, 24), |(columns, rows)| (columns.into(), rows.into()))
}

/// Prints one line of JSON.
pub fn json(value: &impl Serialize) {
    match serde_json::to_string(value) {
        Ok(text) => json_text(&(text + "\n")),
        Err(error) => written(Err(error.into())),
    }
}

/// Prints JSON. On a terminal, the characters that could control it become escapes, so that what is
/// copied from the screen is still the same JSON.
pub fn json_text(text: &str) {
    if !io::stdout().is_terminal() {
        return out(text);
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if controls_terminal(c) { escaped += &format!("\\u{:04x}", u32::from(c)) } else { escaped.push(c) }
    }
    out(&escaped);
}

/// Beyond ASCII's own controls: those of the C1 set, and those that change the direction of text.
fn controls_terminal(c: char) -> bool {
    matches!(c, '\x7f'..='\u{9f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The text with each character that could move the cursor or reorder a line made visible.
pub fn safe(text: &str) -> String {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\n' | b'\t')) {
        return text.into();
    }
    let visible = |c: char| match c {
        '\n' | '\t' => c,
        '\0'..='\x1f' => char::from_u32(0x2400 + c as u32).unwrap_or('\u{fffd}'),
        _ if controls_terminal(c) => '\u{fffd}',
        _ => c,
    };
    text.replace("\r\n", "\n").chars().map(visible).collect()
}

/// The text as one safe line of at most `most` characters.
pub fn one_line(text: &str, most: usize) -> String {
    let mut line = String::new();
    let spaced = text.split_whitespace().flat_map(|word| " ".chars().chain(word.chars())).skip(1);
    for (count, c) in spaced.enumerate() {
        if count == most {
            line.pop();
            line.push('…');
            break;
        }
        line.push(c);
    }
    safe(&line)
}

pub fn colour(stream: &impl IsTerminal) -> bool {
    stream.is_terminal()
        && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

/// Aligned columns, each row ending in a line break.
pub fn table(header: &[&str], rows: Vec<Vec<String>>) -> String {
    let header = header
        .iter()
        .any(|cell| !cell.is_empty())
        .then(|| header.iter().map(|cell| cell.to_string()).collect());
    let rows: Vec<Vec<String>> = header
        .into_iter()
        .chain(rows)
        .map(|row| row.iter().map(|cell| safe(cell).replace(['\n', '\t'], " ")).collect())
        .collect();
    let columns = rows.iter().map(Vec::len).max().unwrap_or_default();
    let widths: Vec<_> = (0..columns)
        .map(|column| {
            rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.width()).max().unwrap_or_default()
        })
        .collect();
    let padded = |(cell, width): (&String, &usize)| cell.clone() + &" ".repeat(width - cell.width() + 2);
    rows.iter()
        .map(|row| row.iter().zip(&widths).map(padded).collect::<String>().trim_end().to_owned() + "\n")
        .collect()
}

/// Asks for one line; `None` when there is no terminal to ask on.
pub fn ask(question: &str) -> anyhow::Result<Option<String>> {
    if !(io::stdin().is_terminal() && io::stderr().is_terminal()) {
        return Ok(None);
    }
    write!(io::stderr(), "{} ", safe(question))?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(Some(answer.trim().to_owned()))
}

/// Asks a yes-or-no question; `None` when there is no terminal to ask on.
pub fn confirm(question: &str) -> anyhow::Result<Option<bool>> {
    Ok(ask(&format!("{question} [y/N]"))?.map(|answer| matches!(answer.to_lowercase().as_str(), "y" | "yes")))
}
