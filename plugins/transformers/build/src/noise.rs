//! Knows the lines that say nothing about what went wrong: passes, progress and advice.

use transformer_lines::{Draft, indent, number, starts_with_any};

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
    "-- Detecting ",
    "-- Check for ",
    "-- Looking for ",
    "-- Performing Test ",
    "CC ",
    "CXX ",
    "---> ",
    "Removing intermediate container",
];

const ADVICE: &[&str] = &[
    "note: run with `RUST_BACKTRACE",
    "Some errors have detailed explanations",
    "For more information about ",
    "Ran all test suites",
    "Snapshots:   0 total",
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
        || step.is_some_and(|rest| {
            starts_with_any(rest, &["sha256:", "DONE", "CACHED", "extracting ", "transferring ", "resolve "])
        })
        || line.starts_with("> Task ")
        || (line.starts_with('[') && (line.contains("] Building ") || line.contains("] Built target ")))
        || (line.starts_with("make") && line.contains("ing directory "))
        || (starts_with_any(line, &["gcc ", "g++ ", "cc ", "c++ ", "clang ", "clang++ "])
            && line.contains(" -c "))
        || (line.starts_with("running ") && (line.ends_with(" tests") || line.ends_with(" test")))
        || (line.starts_with('=') && line.contains(" test session starts "))
        || line.ends_with("[no test files]")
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

/// Cuts the noise, and counts the passes when the tool prints no total.
pub fn cut(lines: &[&str], draft: &mut Draft) {
    let mut passes = 0;
    // Read from the end, a suite's heading is known by the pass indented below it.
    let mut pass_below: Option<usize> = None;
    let mut text_below = "";
    for (index, line) in lines.iter().enumerate().rev() {
        let text = line.trim();
        if text.is_empty() {
            draft.cut(index..index + 1);
            continue;
        }
        let pass = is_pass(line);
        let heading = pass_below.is_some_and(|depth| (1..depth).contains(&indent(line)))
            && !text.contains([':', '(', '✕', '✗', '×', '❯', ')']);
        let frame = text.starts_with("at ") && LIBRARY_FRAMES.iter().any(|name| text.contains(name));
        let named_again = text
            .strip_prefix("---- ")
            .and_then(|rest| rest.strip_suffix(" stdout ----"))
            .is_some_and(|name| text_below.starts_with(&format!("thread '{name}'")));
        if pass || heading || frame || named_again || is_progress(line) || starts_with_any(text, ADVICE) {
            draft.cut(index..index + 1);
        } else if *line == "failures:" {
            // libtest lists the names of the failures that it has just printed.
            let names = lines[index + 1..].iter().take_while(|name| name.starts_with("    ")).count();
            draft.cut(index..index + 1 + names);
        }
        if pass {
            draft.cut(index + 1..index + 1 + tap_details(&lines[index + 1..]));
        }
        passes += usize::from(pass);
        pass_below = (pass || heading).then_some(indent(line));
        text_below = text;
    }
    let totals = [" passed", " passing", "Tests run:", "Ran ", "# pass", "ℹ pass"];
    let totalled = lines.iter().rev().take(2000).any(|line| totals.iter().any(|total| line.contains(total)));
    if passes > 0 && !totalled {
        draft.note(lines.len(), format!("{passes} passed"));
    }
}

/// The length of the block between `---` and `...` that TAP prints below a result.
fn tap_details(below: &[&str]) -> usize {
    if below.first().is_none_or(|line| line.trim() != "---") {
        return 0;
    }
    below.iter().take(8).position(|line| line.trim() == "...").map_or(0, |last| last + 1)
}
