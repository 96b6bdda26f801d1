//! What the screen shows of a call that has ended.

use super::screen::{DIM, GREEN, PLAIN, RED, Stream, paint, paint_diff};
use crate::critical::Critical;
use crate::frontend::terminal;
use crate::system;

const MAX_LINE_CHARS: usize = 200;
/// How many lines of a failed call's result are shown from its start or its errors, and from its end.
const FAILURE_LINES: usize = 4;
const DIFF_LINES: usize = 24;

/// The line for a call, followed by the cause if it failed.
pub fn line(label: &str, ok: bool, text: &str, ms: u64, original_bytes: u64) -> String {
    let mut figures = duration(ms);
    let shown = text.len() as u64;
    if original_bytes > shown {
        let saved = (original_bytes - shown) * 100 / original_bytes;
        figures += &format!(", {} → {}, {saved}% saved", system::size(original_bytes), system::size(shown));
    }
    let mark = if ok { paint(Stream::Err, GREEN, "✓") } else { paint(Stream::Err, RED, "✗") };
    let figures = paint(Stream::Err, DIM, &format!("({figures})"));
    let mut line = format!("{mark} {} {figures}\n", paint(Stream::Err, PLAIN, label));
    if !ok {
        for row in cause(text) {
            let row = terminal::one_line(footer_for_user(row).as_deref().unwrap_or(row), MAX_LINE_CHARS);
            line += &format!("  {}\n", paint(Stream::Err, DIM, &row));
        }
    }
    line
}

/// The start of an edit's diff, indented so that it cannot pass for a line of cofferdam's.
pub fn diff(hunks: &str) -> String {
    let mut lines: Vec<String> =
        hunks.lines().take(DIFF_LINES).map(|line| line.chars().take(MAX_LINE_CHARS).collect()).collect();
    let more = hunks.lines().count() - lines.len();
    if more > 0 {
        lines.push(format!("… {more} more lines; /diff shows all"));
    }
    lines.iter().map(|line| format!("  {}", paint_diff(Stream::Err, line))).collect()
}

/// The first errors of a result, or else its first lines, and its last lines.
fn cause(text: &str) -> Vec<&str> {
    let lines: Vec<&str> =
        text.lines().filter(|line| !is_blank_or_rule(line) && !line.starts_with("[cut ")).collect();
    if lines.len() <= 2 * FAILURE_LINES + 1 {
        return lines;
    }
    let ((start, end), critical) = (lines.split_at(lines.len() - FAILURE_LINES), Critical::default());
    let errors: Vec<&str> =
        start.iter().copied().filter(|line| critical.is_critical(line)).take(FAILURE_LINES).collect();
    [if errors.is_empty() { &start[..FAILURE_LINES] } else { &errors }, &["…"], end].concat()
}

/// The last line of a shortened output tells the model how to read the rest. The user has another way.
fn footer_for_user(line: &str) -> Option<String> {
    let (parts, cut) = line.strip_prefix('[')?.split_once("; cuts: retrieve handle=")?;
    let exit =
        parts.split("; ").next().filter(|part| part.starts_with("exit ")).map(|part| format!("{part}; "));
    Some(format!("[{}`cofferdam show {}` prints all]", exit.unwrap_or_default(), cut.split(' ').next()?))
}

fn is_blank_or_rule(line: &str) -> bool {
    line.trim().chars().all(|mark| matches!(mark, '-' | '=' | '_' | '─'))
}

pub fn duration(ms: u64) -> String {
    if ms < 1000 { format!("{ms} ms") } else { format!("{:.1} s", ms as f64 / 1000.0) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_has_no_marker_that_is_meant_for_the_model() {
        let text = "E no\n[cut 2-9]\n[exit 1; 9 lines, 3 KB; cuts: retrieve handle=6108a8f7 lines=2-9]";
        let shown = line("shell x", false, text, 1, 0);
        assert!(
            shown.contains("[exit 1; `cofferdam show 6108a8f7` prints all]") && !shown.contains("cut"),
            "{shown}"
        );
    }
}
