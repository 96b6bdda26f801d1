//! Splits a log into entries and finds the template of each.

use std::ops::Range;

use transformer_lines::{is_trouble, shape, starts_with_any};

const LEVELS: &[&str] = &["TRACE", "DEBUG", "INFO", "NOTICE", "WARN", "ERROR", "FATAL"];
const METHODS: &[&str] = &["GET ", "POST ", "PUT ", "PATCH ", "DELETE ", "HEAD ", "status"];

/// The lines of each entry. A stack trace belongs to the line above it.
pub fn ranges(lines: &[&str]) -> Vec<Range<usize>> {
    let mut entries: Vec<Range<usize>> = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        let indented = line.starts_with([' ', '\t']) && !is_stamped(line);
        match entries.last_mut() {
            Some(entry)
                if indented
                    || line.is_empty()
                    || line.starts_with("Caused by")
                    || (lines[entry.start].starts_with("Traceback") && lines[index - 1].starts_with(' ')) =>
            {
                entry.end = index + 1;
            }
            _ => entries.push(index..index + 1),
        }
    }
    entries
}

/// Whether the line opens with a time or a level.
pub fn is_stamped(line: &str) -> bool {
    let head = &line.as_bytes()[..line.len().min(80)];
    let is_time =
        |w: &[u8]| w[2] == b':' && w[5] == b':' && [0, 1, 3, 4, 6, 7].iter().all(|&i| w[i].is_ascii_digit());
    let uptime = line.strip_prefix('[').and_then(|rest| rest.split_once(']'));
    !line.trim_start().starts_with('"')
        && (head.windows(8).any(is_time)
            || starts_with_any(line.trim_start_matches('['), LEVELS)
            || line.starts_with("level=")
            || uptime.is_some_and(|(seconds, _)| seconds.trim().parse::<f64>().is_ok()))
}

/// The HTTP status of a request line.
fn status(line: &str) -> Option<&str> {
    let start = METHODS.iter().find_map(|method| line.find(method))?;
    let mut words = line[start..].split([' ', '=', ':', ',', '"']);
    words.find(|word| word.len() == 3 && word.parse::<u16>().is_ok_and(|code| (100..600).contains(&code)))
}

/// Whether the line reports a fault or a warning.
pub fn is_fault(line: &str) -> bool {
    is_trouble(line) || status(line).is_some_and(|code| code.starts_with(['4', '5']))
}

/// What entries from the same statement share, judged by the first `words` fixed words.
pub fn template(entry: &[&str], words: usize) -> String {
    let head = entry[0];
    let fault = is_trouble(head);
    let mut template = shape(head);
    if words != usize::MAX {
        let fixed = template.split([' ', '/', '?', '=']).filter(|word| !word.contains('#'));
        let fixed = fixed.filter(|word| word.contains(char::is_alphabetic));
        template = fixed.take(if fault { words + 6 } else { words }).collect::<Vec<_>>().join(" ");
    }
    template.extend([if fault { "!" } else { " " }, status(head).unwrap_or_default()]);
    for line in &entry[1..] {
        template.push_str(&shape(line));
    }
    template
}

/// The measurements in a line: numbers that stand alone or before a unit. Seconds and their
/// thousandths are brought to one scale.
pub fn numbers(line: &str) -> impl Iterator<Item = f64> {
    line.split([' ', '=', ',', '(', ')', '"', '\t']).take(64).filter_map(|word| {
        let digits = word.trim_end_matches(|c: char| c.is_alphabetic() || c == '%');
        let scale = match &word[digits.len()..] {
            "s" => 1000.0,
            "µs" | "us" => 0.001,
            "" | "ms" | "%" | "B" | "KB" | "kB" | "MB" | "GB" => 1.0,
            _ => return None,
        };
        digits.parse::<f64>().ok().filter(|value| value.is_finite()).map(|value| value * scale)
    })
}
