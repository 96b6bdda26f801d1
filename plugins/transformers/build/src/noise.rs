//! Cuts the lines that say nothing about what went wrong: passes, progress and advice.

use transformer_lines::{
    Draft, indent, is_failed_test, is_library_frame, is_pass, is_progress, is_redrawn, number,
    starts_with_any,
};

const ADVICE: &[&str] = &[
    "note: run with `RUST_BACKTRACE",
    "Some errors have detailed explanations",
    "For more information about ",
    "Ran all test suites",
    "Snapshots:   0 total",
];

/// Cuts the noise, and counts the passes when the tool prints no total.
pub fn cut(lines: &[&str], draft: &mut Draft) {
    let (mut passes, mut failures, mut first_pass) = (0, 0, 0);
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
        let is_failed = is_failed_test(line) || number(text).is_some_and(|(_, rest)| rest.starts_with(") "));
        let heading = pass_below.is_some_and(|depth| (1..depth).contains(&indent(line)))
            && !is_failed
            && !text.starts_with("at ")
            && !text.starts_with('❯')
            && !draft.is_critical(index);
        let outdated = is_library_frame(line) || is_redrawn(line, text_below);
        let named_again = text
            .strip_prefix("---- ")
            .and_then(|rest| rest.strip_suffix(" stdout ----"))
            .is_some_and(|name| text_below.starts_with(&format!("thread '{name}'")));
        if pass || heading || outdated || named_again || is_progress(line) || starts_with_any(text, ADVICE) {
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
        failures += usize::from(is_failed_test(line));
        first_pass = if pass { index } else { first_pass };
        // What a test prints is not indented, and comes between a heading and its passes.
        if pass || indent(line) > 0 {
            let is_pending = text.starts_with("- ") && pass_below.is_some();
            pass_below = (pass || heading || is_pending).then_some(indent(line));
        }
        text_below = text;
    }
    let totals = [" passed", " passing", "Tests run:", "Ran ", "# pass", "ℹ pass"];
    let totalled = lines.iter().rev().take(2000).any(|line| totals.iter().any(|total| line.contains(total)));
    if passes > 0 && !totalled {
        let failed = if failures > 0 { format!(", {failures} failed") } else { String::new() };
        draft.note(first_pass, format!("{passes} passed{failed}"));
    }
}

/// The length of the block between `---` and `...` that TAP prints below a result.
fn tap_details(below: &[&str]) -> usize {
    if below.first().is_none_or(|line| line.trim() != "---") {
        return 0;
    }
    below.iter().take(8).position(|line| line.trim() == "...").map_or(0, |last| last + 1)
}
