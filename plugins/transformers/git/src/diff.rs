//! Folds generated files in a diff; over the budget, also context and the ends of long files.

use std::ops::Range;

use cofferdam_sdk::Plan;
use transformer_lines::{Draft, fits, starts_with_any};

use crate::history;

const GENERATED: &[&str] = &[
    ".lock",
    "-lock.json",
    "-lock.yaml",
    ".lockfile",
    "npm-shrinkwrap.json",
    "go.sum",
    ".min.js",
    ".min.css",
    ".js.map",
    ".css.map",
    ".pb.go",
    "_pb2.py",
    ".generated.ts",
];
/// A change to a generated file is read like any other up to this many bytes.
const SMALL: usize = 1200;

struct File {
    /// From the first `@@` line on.
    hunks: Range<usize>,
    header: Range<usize>,
    generated: bool,
}

/// Shows as much of the diff as fits.
pub fn plan(lines: &[&str], fits_whole: bool, budget: usize) -> Option<Plan> {
    let files = files(lines);
    if fits_whole && !files.iter().any(|file| file.generated) {
        return None;
    }
    let lengths = [usize::MAX, 400, 200, 120, 80, 50, 30, 20, 12, 6, 0];
    let steps = std::iter::once((true, usize::MAX)).chain(lengths.map(|length| (false, length)));
    steps
        .map(|(context, length)| write(lines, &files, context, length))
        .find(|plan| fits(plan, lines, budget))
}

fn files(lines: &[&str]) -> Vec<File> {
    let from_git = lines.iter().any(|line| line.starts_with("diff "));
    let opens = |index: usize| match from_git {
        true => lines[index].starts_with("diff "),
        false => {
            lines[index].starts_with("--- ")
                && lines.get(index + 1).is_some_and(|next| next.starts_with("+++ "))
        }
    };
    let ends = |index: usize| opens(index) || history::hash(lines[index]).is_some();
    let file = |start: usize| {
        let end = (start + 1..lines.len()).find(|&index| ends(index)).unwrap_or(lines.len());
        let first = (start..end).find(|&index| lines[index].starts_with("@@")).unwrap_or(end);
        let name = lines[start].split('\t').next().unwrap_or_default().trim_end_matches('"');
        let marked = lines[first..end].iter().take(6).any(|line| {
            line.contains("@generated") || (line.contains("Code generated") && line.contains("DO NOT EDIT"))
        });
        let large = lines[first..end].iter().map(|line| line.len()).sum::<usize>() > SMALL;
        let generated = large && (marked || GENERATED.iter().any(|suffix| name.ends_with(suffix)));
        File { header: start..first, hunks: first..end, generated }
    };
    (0..lines.len()).filter(|&index| opens(index)).map(file).collect()
}

fn write(lines: &[&str], files: &[File], context: bool, length: usize) -> Plan {
    let mut draft = Draft::new(lines);
    draft.pin(0..lines.len());
    for file in files {
        let hunks = &lines[file.hunks.clone()];
        let mut whole = !file.generated;
        if file.generated || !context {
            draft.cut(file.header.start + 1..file.hunks.end);
            for index in file.header.clone().skip(1) {
                if !starts_with_any(lines[index], &["index ", "--- ", "+++ "]) {
                    draft.pin(index..index + 1);
                }
            }
        }
        if !file.generated && !context {
            let mut changes = file.hunks.clone().filter(|&index| !lines[index].starts_with(' '));
            for index in changes.by_ref().take(length) {
                if lines[index].len() < 1000 {
                    draft.show(index..index + 1);
                }
            }
            whole = changes.next().is_none();
        }
        if !whole {
            let count = |sign: char| hunks.iter().filter(|line| line.starts_with(sign)).count();
            let kind = if file.generated { "generated file" } else { "whole file" };
            draft.note(file.hunks.end - 1, format!("{kind}: +{} -{} lines", count('+'), count('-')));
        }
    }
    if !context {
        draft.note(lines.len(), "Context lines are left out.");
    }
    draft.finish()
}
