//! Finds the messages of compilers and linters, each with its location and its lines.

use std::ops::Range;

use transformer_lines::{is_path, number, starts_with_any};

/// How much a diagnostic matters.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Severity {
    Error,
    /// From a linter that gives no severity.
    Finding,
    Warning,
}

/// One message about one source location.
pub struct Diagnostic<'a> {
    /// The message, its excerpt and its notes.
    pub lines: Range<usize>,
    /// An earlier line that names the file or the function.
    pub heading: Option<usize>,
    pub path: &'a str,
    pub line: &'a str,
    pub message: &'a str,
    pub severity: Severity,
}

/// Path, line number and the text after them.
type Located<'a> = (&'a str, &'a str, &'a str);

/// The diagnostics outside the `skipped` ranges, which must ascend.
pub fn find<'a>(lines: &[&'a str], skipped: &[Range<usize>]) -> Vec<Diagnostic<'a>> {
    let mut found = Vec::new();
    let mut skipped = skipped.iter().peekable();
    let mut file: Option<usize> = None;
    let mut index = 0;
    while index < lines.len() {
        if let Some(range) = skipped.next_if(|range| range.start <= index) {
            index = index.max(range.end);
            continue;
        }
        let text = lines[index];
        let entry = |end: usize, heading: Option<usize>, (path, line, message): Located<'a>| {
            let severity =
                severity(if text.starts_with('[') || text.get(1..3) == Some(": ") { text } else { message });
            Diagnostic { lines: index..end, heading, path, line, message, severity }
        };
        let diagnostic = if let Some((path, line, _)) = lines.get(index + 1).copied().and_then(arrow) {
            let rest = lines[index + 2..].iter().take_while(|line| continues_excerpt(line)).count();
            Some(entry(index + 2 + rest, None, (path, line, text)))
        } else if let Some(place) = inline(text) {
            let heading = index.checked_sub(1).filter(|&above| lines[above].contains(": In "));
            Some(entry(inline_end(lines, index + 1), heading, place))
        } else if let Some(heading) = file
            && let Some((line, message)) = listed(text)
        {
            Some(entry(index + 1, file, (lines[heading], line, message)))
        } else {
            file = is_path(text).then_some(index);
            None
        };
        index = diagnostic.as_ref().map_or(index + 1, |diagnostic| diagnostic.lines.end);
        found.extend(diagnostic);
    }
    found
}

fn severity(message: &str) -> Severity {
    if starts_with_any(message, &["error", "fatal", "Error", "[ERROR]", "e: "]) {
        Severity::Error
    } else if starts_with_any(message, &["warning", "Warning", "[WARN", "w: "]) {
        Severity::Warning
    } else {
        Severity::Finding
    }
}

/// Reads `path:1:2: text`, `path(1,2): text` and `path:[1,2] text`.
fn located(text: &str) -> Option<Located<'_>> {
    let drive = if text.get(1..3) == Some(":\\") { 2 } else { 0 };
    let (path, rest) = text.split_at(drive + text[drive..].find([':', '('])?);
    let (line, rest) = number(rest[1..].trim_start_matches('['))?;
    let rest = rest.strip_prefix([':', ',']).and_then(number).map_or(rest, |(_, rest)| rest);
    let rest = rest.trim_start_matches([')', ']', ':']);
    // A search hit has the source's own indent here.
    (is_path(path) && (rest.is_empty() || (rest.starts_with(' ') && !rest.starts_with("  "))))
        .then(|| (path, line, rest.trim_start_matches([' ', '-'])))
}

/// The `--> path:1:2` below a message of rustc or Ruff.
fn arrow(line: &str) -> Option<Located<'_>> {
    located(line.trim_start().strip_prefix("--> ")?)
}

fn inline(line: &str) -> Option<Located<'_>> {
    let tags = ["[ERROR] ", "[WARNING] ", "e: file://", "w: file://"];
    let line = tags.iter().find_map(|tag| line.strip_prefix(tag)).unwrap_or(line);
    located(line).filter(|(_, _, message)| !message.is_empty())
}

/// ESLint's `  1:2  error  text` below the name of a file.
fn listed(line: &str) -> Option<(&str, &str)> {
    let (row, rest) = number(line.trim_start())?;
    let (_, message) = number(rest.strip_prefix(':')?)?;
    starts_with_any(message.trim(), &["error", "warning"]).then(|| (row, message.trim()))
}

fn continues_excerpt(line: &str) -> bool {
    let gutter = line.trim_start_matches(|c: char| c == ' ' || c.is_ascii_digit());
    starts_with_any(gutter, &["|", "- ", "+ ", "~ ", "= ", "--> ", "::: ", "...", "help", "note"])
        || (line.starts_with("      ") && !line.trim().is_empty())
        || matches!(gutter, "-" | "+")
}

fn inline_end(lines: &[&str], mut end: usize) -> usize {
    let is_caret = |line: &str| line.contains('^') && line.chars().all(|c| " \t^~".contains(c));
    while let Some(&line) = lines.get(end) {
        let belongs = match inline(line) {
            Some((_, _, message)) => message.starts_with("note"),
            // javac and older Clang print the source line with no gutter.
            None => {
                (line.starts_with([' ', '\t']) && !line.trim().is_empty())
                    || line.starts_with("[ERROR]   ")
                    || is_caret(line)
                    || lines.get(end + 1).is_some_and(|next| is_caret(next))
            }
        };
        if !belongs {
            break;
        }
        end += 1;
    }
    end
}
