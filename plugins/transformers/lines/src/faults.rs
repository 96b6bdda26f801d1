//! Finds the lines of code or prose that read as a report of a fault, such as a quoted run or a docstring.
//!
//! The host takes them for errors, and refuses a plan that shows none. One is enough for it to put
//! back the others, so this only has to come close to its rules.

use crate::{indent, number, starts_with_any};

const REPORTS: &[&str] = &[
    "error: ",
    "error[",
    "\"error\":",
    "Error: ",
    "Exception: ",
    "fatal: ",
    "panic: ",
    "ERROR ",
    "FATAL",
    "FAIL",
    "failed",
    "Failed",
    "panicked at",
    "Traceback (",
    "No such file",
    "command not found",
    "Permission denied",
    "Connection refused",
    "Segmentation fault",
    "Out of memory",
    "out of memory",
];
/// What a closing summary counts, as in `12 passed`.
const COUNTED: &[&str] = &["passed", "passing", "failing", "failure", "error", "problem"];
/// Comments, list items, table rows, strings and statements.
const QUIET_STARTS: &[&str] =
    &["//", "/*", "* ", "# ", "- ", "| ", "\"", "'", "}", "if ", "def ", "except ", "raise ", "return "];

/// The first such lines that fit in `room` bytes.
pub fn faults(lines: &[&str], mut room: usize) -> Vec<usize> {
    let mut found = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        if line.len() <= room && !is_quiet(line) && reports(line) {
            room -= line.len();
            found.push(index);
        }
    }
    found
}

fn is_quiet(line: &str) -> bool {
    let text = line.trim();
    let is_statement = text.ends_with([';', '{', '(']) || (text.ends_with(',') && indent(line) > 0);
    // Behind the number of `cat -n`, the host takes a statement for a log entry.
    (is_statement && number(text).is_none())
        || starts_with_any(text, QUIET_STARTS)
        || line.starts_with(['+', '-', '@'])
        || text.contains("(\"")
        || text.contains(" = ")
}

fn reports(line: &str) -> bool {
    let mut pairs = line.split(' ').zip(line.split(' ').skip(1));
    REPORTS.iter().any(|report| line.contains(report))
        || pairs.any(|(count, word)| starts_with_any(word, COUNTED) && count.parse::<u32>().is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reports_are_found_within_the_room_and_code_is_not() {
        let lines = [
            "    error: String,",
            "        ValueError: if the address is empty",
            "    // failed to open",
            "    Err(Error::Closed)",
            "test result: ok. 12 passed",
            "the value is passed on",
        ];
        assert_eq!(faults(&lines, 1000), [1, 4]);
        assert_eq!(faults(&lines, 30), [4]);
    }
}
