//! Knows the lines that say nothing about what went wrong: passes, progress and libraries' stack frames.

use crate::{number, starts_with_any};

const PROGRESS: &[&str] = &[
    // Cargo and Go
    "Compiling ",
    "Checking ",
    "Downloaded ",
    "Downloading ",
    "Fresh ",
    "Updating crates",
    "Running unittests ",
    "Running tests/",
    "Doc-tests ",
    "Finished `",
    "=== RUN",
    "=== PAUSE",
    "=== CONT",
    "=== NAME",
    "go: downloading ",
    // Python
    "Collecting ",
    "Using cached ",
    "Requirement already satisfied",
    "Installing collected packages",
    "━",
    "Looking in ",
    "Obtaining dependency",
    "Building wheel",
    "Created wheel",
    "Stored in directory",
    "Preparing metadata",
    "Installing build dependencies",
    "Getting requirements",
    "Attempting uninstall",
    "Found existing installation",
    "Uninstalling ",
    "platform linux",
    "platform darwin",
    "platform win32",
    "cachedir: ",
    "rootdir: ",
    "plugins: ",
    "configfile: ",
    "collecting ...",
    // JavaScript
    "# Subtest: ",
    "TAP version ",
    "npm http ",
    "npm timing ",
    "npm verbose ",
    "npm sill",
    "Progress: resolved",
    // apt
    "Get:",
    "Hit:",
    "Selecting previously",
    "Preparing to unpack",
    "Unpacking ",
    "Setting up ",
    "Processing triggers",
    "(Reading database",
    "Reading package lists",
    "Building dependency tree",
    "Reading state information",
    "update-alternatives: using",
    // Maven, Make and CMake
    "Progress (",
    "Download ",
    "Uploading ",
    "Uploaded ",
    "-- Detecting ",
    "-- Check for ",
    "-- Looking for ",
    "-- Performing Test ",
    "CC ",
    "CXX ",
    "---> ",
    "Removing intermediate container",
    // BuildKit
    "sha256:",
    "extracting sha256:",
    "DONE ",
    "CACHED",
    "transferring ",
];

const LIBRARY_FRAMES: &[&str] = &[
    "node:internal",
    "(node:",
    "node_modules/",
    "java.base/",
    "org.junit.",
    "org.apache.maven.",
    "org.gradle.",
    "jdk.internal.",
    "/rustc/",
];

/// Whether the line reports one passing test or suite.
pub fn is_pass(line: &str) -> bool {
    let line = line.trim();
    let dots = |marks: &str| !marks.is_empty() && marks.bytes().all(|mark| mark == b'.' || mark == b's');
    let words = || line.split_whitespace().take(3);
    starts_with_any(line, &["✓ ", "✔ ", "√ ", "--- PASS", "PASS ", "PASS: ", "PASSED "])
        || line.ends_with("... ok")
        || starts_with_any(line, &["ok  \t", "?   \t"])
        || (line.starts_with("test_") && (line.ends_with(" ok") || line.ends_with("[OK]")))
        || (line.len() >= 20 && line.bytes().all(|mark| b".sx".contains(&mark)))
        || line.ends_with(" PASSED")
        || (line.contains("::") && line.contains(" PASSED "))
        || line.strip_prefix("ok ").and_then(number).is_some()
        || (line.ends_with("%]")
            && words().zip(words().skip(1)).any(|(marks, next)| dots(marks) && next.starts_with('[')))
        || (line.contains("Failures: 0, Errors: 0") && line.contains("Time elapsed"))
}

/// Whether the line only tells that work is going on.
pub fn is_progress(line: &str) -> bool {
    let line = line.trim();
    let bare = line.strip_prefix("[INFO]").map(str::trim);
    let step = line.strip_prefix('#').and_then(number).map(|(_, rest)| rest.trim_start());
    // A Docker step prints its command's output after the seconds that have passed.
    let output = step.map(|rest| rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.').trim());
    let known = starts_with_any(output.or(bare).unwrap_or(line), PROGRESS)
        || bare.is_some_and(|rest| rest.is_empty() || starts_with_any(rest, &["--", "Running ", "Copying "]))
        || step.is_some_and(|rest| rest.starts_with("resolve "))
        || line.starts_with("> Task ")
        || (line.starts_with('[')
            && ["] Generating ", "] Compiling ", "] Linking "].iter().any(|verb| line.contains(verb)))
        || (line.starts_with('[') && (line.contains("] Building ") || line.contains("] Built target ")))
        || (line.starts_with("make") && line.contains("ing directory "))
        || (starts_with_any(line, &["gcc ", "g++ ", "cc ", "c++ ", "clang ", "clang++ "])
            && line.contains(" -c "))
        || (line.starts_with("running ") && (line.ends_with(" tests") || line.ends_with(" test")))
        || (line.starts_with('=') && line.contains(" test session starts "))
        || [
            ": Pulling fs layer",
            ": Waiting",
            ": Verifying Checksum",
            ": Download complete",
            ": Pull complete",
        ]
        .iter()
        .any(|end| line.ends_with(end));
    known && !line.split_whitespace().any(is_verdict)
}

/// Names such as `quick-error` are common in progress lines, so only a whole word counts.
fn is_verdict(word: &str) -> bool {
    let word = word.trim_end_matches([':', '.']);
    ["error", "failed", "warning"].iter().any(|verdict| word.eq_ignore_ascii_case(verdict))
}

/// Whether the line is a stack frame in a runtime, a test runner or a dependency.
pub fn is_library_frame(line: &str) -> bool {
    let text = line.trim_start();
    text.starts_with("at ") && LIBRARY_FRAMES.iter().any(|name| text.contains(name))
}

/// Whether the line gives the name of a test that failed.
pub fn is_failed_test(line: &str) -> bool {
    let text = line.trim();
    starts_with_any(
        text,
        &["✕ ", "✗ ", "✘ ", "✖ ", "× ", "● ", "not ok ", "--- FAIL", "FAIL: ", "FAIL ", "FAILED "],
    ) || [" FAILED", "... FAIL", "... ERROR"].iter().any(|end| text.ends_with(end))
}

/// The last state of a progress display that lost its carriage returns, and so fills one line.
pub fn last_drawn(line: &str) -> Option<&str> {
    let label = line[..line.find(|c: char| c.is_ascii_digit())?].trim_end();
    let mut starts = line.match_indices(label).map(|(at, _)| at);
    let (second, third) = (starts.nth(1).filter(|_| label.len() >= 4)?, starts.next()?);
    is_redrawn(&line[..second], &line[second..third]).then(|| &line[starts.last().unwrap_or(third)..])
}

/// Whether `next` is the same progress display as `line`, drawn again.
pub fn is_redrawn(line: &str, next: &str) -> bool {
    line.contains('%')
        && percentage(line).zip(percentage(next)).is_some_and(|(old, new)| old.0 == new.0 && old.1 <= new.1)
}

/// The label and the percentage of a line that could be a progress display.
fn percentage(line: &str) -> Option<(String, u8)> {
    let first_digit = line.find(|c: char| c.is_ascii_digit())?;
    let (figures, after) =
        line[first_digit..].split_once('%').filter(|parts| parts.0.len() <= "100.00".len())?;
    // In `cpu1 45%`, the first number belongs to the label.
    let gap = figures.trim_ascii_end().bytes().rposition(|byte| !matches!(byte, b'0'..=b'9' | b'.' | b','));
    let (label, value) = line.split_at(first_digit + gap.map_or(0, |at| at + 1));
    let label: String = label.chars().filter(|c| c.is_alphabetic() || c.is_ascii_digit()).collect();
    let is_named = label.bytes().next().is_some_and(|byte| !byte.is_ascii_digit());
    (is_named || after.starts_with('|')).then_some((label, number(value)?.0.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_with_numbered_names_are_not_one_progress_display() {
        assert!(!is_redrawn("cpu0 10%", "cpu1 95%") && !is_redrawn("core 1:10%", "core 2:95%"));
        assert!(is_redrawn("Epoch 1:  5%|#", "Epoch 1: 45%|###") && is_redrawn("done 4.5 %", "done 12 %"));
    }
}
