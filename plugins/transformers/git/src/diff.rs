//! Folds generated files in a diff; over the budget, also context and the ends of long files.

use std::ops::Range;

use cofferdam_sdk::Plan;
use transformer_lines::{Draft, clip, fits, starts_with_any};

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
pub fn plan(lines: &[&str], critical: &[usize], fits_whole: bool, budget: usize) -> Option<Plan> {
    let files = files(lines);
    if fits_whole && !files.iter().any(|file| file.generated) {
        return None;
    }
    let lengths = [usize::MAX, 400, 200, 120, 80, 50, 30, 20, 12, 8, 5, 3, 0];
    let finish = |mut draft: Draft| {
        critical.iter().for_each(|&index| draft.pin(index..index + 1));
        draft.finish()
    };
    std::iter::once(with_context(lines, &files))
        .chain(lengths.into_iter().map(|length| changes_only(lines, &files, length)))
        .chain(std::iter::once_with(|| changes_only(lines, &files, 0).ends(budget)))
        .map(finish)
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

/// Keeps the diff as it is, but for the hunks of generated files.
fn with_context<'a>(lines: &'a [&'a str], files: &[File]) -> Draft<'a> {
    let mut draft = Draft::new(lines);
    draft.pin(0..lines.len());
    for file in files.iter().filter(|file| file.generated) {
        draft.cut(file.header.start + 1..file.hunks.end);
        for index in file.header.clone().skip(1).filter(|&index| is_telling(lines[index])) {
            draft.pin(index..index + 1);
        }
        draft.note(file.hunks.end - 1, format!("generated file: {} lines", counts(lines, file)));
    }
    draft
}

/// Names each file with its counts and up to `length` lines of its changes.
fn changes_only<'a>(lines: &'a [&'a str], files: &[File], length: usize) -> Draft<'a> {
    let mut draft = Draft::new(lines);
    draft.pin(0..lines.len());
    for file in files {
        let start = file.header.start;
        draft.cut(start..file.hunks.end);
        let mut out = vec![format!("{} {}", name(lines[start]), counts(lines, file))];
        for line in lines[file.header.clone()].iter().skip(1).filter(|line| is_telling(line)) {
            match line.split_once(" file mode ") {
                Some((state, _)) => out[0].extend([" ", state]),
                None => out.push(line.to_string()),
            }
        }
        if !file.generated && length > 0 {
            let mut changes =
                lines[file.hunks.clone()].iter().filter(|line| line.starts_with(['+', '-', '@']));
            out.extend(changes.by_ref().take(length).map(|line| clip(line, 500)));
            if changes.next().is_some() {
                out.push(format!("… the rest is within lines {}-{}", start + 1, file.hunks.end));
            }
        }
        for line in out {
            draft.note(start, line);
        }
    }
    draft.note(lines.len(), if length == 0 { "Only counts fit." } else { "Context lines are left out." });
    draft
}

/// Whether a line of a file's header says more than its name does.
fn is_telling(line: &str) -> bool {
    !starts_with_any(line, &["index ", "--- ", "+++ "])
}

/// The path in a header that gives it twice, or else the whole header.
fn name(header: &str) -> &str {
    let paths = header.strip_prefix("diff --git a/").and_then(|rest| rest.split_once(" b/"));
    paths.filter(|(old, new)| old == new).map_or(header, |(path, _)| path)
}

fn counts(lines: &[&str], file: &File) -> String {
    let count = |sign: char| lines[file.hunks.clone()].iter().filter(|line| line.starts_with(sign)).count();
    format!("+{} -{}", count('+'), count('-'))
}
