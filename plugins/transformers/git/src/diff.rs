//! Folds generated files in a diff. Over the budget, it lists the files and keeps the first hunks, each whole.

use std::ops::Range;

use cofferdam_sdk::{Origin, Plan};
use transformer_lines::{Draft, FOOTER, MARKER, fits, starts_with_any};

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
pub fn plan(
    lines: &[&str],
    origin: &Origin,
    critical: &[usize],
    fits_whole: bool,
    budget: usize,
) -> Option<Plan> {
    let files = files(lines);
    if fits_whole && !files.iter().any(|file| file.generated) {
        return None;
    }
    let finish = |mut draft: Draft| {
        critical.iter().for_each(|&index| draft.pin(index..index + 1));
        draft.finish()
    };
    let whole = finish(without_generated(lines, &files));
    if fits(&whole, lines, budget) {
        return Some(whole);
    }
    let room = budget
        .checked_sub(FOOTER + critical.iter().map(|&index| lines[index].len() + MARKER).sum::<usize>())?;
    let list = list(lines, origin, &files, room);
    let room = room.saturating_sub(list.iter().map(|line| line.len() + 3).sum());
    let mut plan = transformer_lines::said(&list);
    plan.pieces.extend(finish(first_hunks(lines, &files, room)).pieces);
    Some(plan)
}

fn files(lines: &[&str]) -> Vec<File> {
    let from_git = lines.iter().any(|line| line.starts_with("diff "));
    let opens = |index: usize| {
        if from_git {
            lines[index].starts_with("diff ")
        } else {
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

/// Keeps the diff as it is, except the hunks of generated files.
fn without_generated<'a>(lines: &'a [&'a str], files: &[File]) -> Draft<'a> {
    let mut draft = Draft::new(lines);
    draft.pin(0..lines.len());
    for file in files.iter().filter(|file| file.generated) {
        draft.cut(file.header.start + 1..file.hunks.end);
        for index in file.header.clone().skip(1).filter(|&index| is_informative(lines[index])) {
            draft.pin(index..index + 1);
        }
        draft.note(file.hunks.end - 1, format!("generated file: {} lines", counts(lines, file)));
    }
    draft
}

/// Names each file with its counts, and with its lines in the output if those fit too.
fn list(lines: &[&str], origin: &Origin, files: &[File], room: usize) -> Vec<String> {
    let entry = |file: &File, with_lines: bool| {
        let mut entry = format!("{} {}", name(lines[file.header.start]), counts(lines, file));
        if let Some((state, _)) =
            lines[file.header.clone()].iter().find_map(|line| line.split_once(" file mode "))
        {
            entry.extend([" ", state]);
        }
        if with_lines {
            let (first, last) =
                (origin.line_number(file.header.start), origin.line_number(file.hunks.end - 1));
            entry += &format!(", lines {first}-{last}");
        }
        entry
    };
    let mut list: Vec<String> = files.iter().map(|file| entry(file, true)).collect();
    if list.iter().map(|entry| entry.len() + 3).sum::<usize>() + 100 > room {
        let mut used = 100;
        let entries = files.iter().map(|file| entry(file, false));
        list = entries
            .take_while(|entry| {
                used += entry.len() + 3;
                used <= room
            })
            .collect();
    }
    if list.len() < files.len() {
        list.push(format!("and {} more files", files.len() - list.len()));
    }
    list.insert(0, format!("Files in this diff: {}", files.len()));
    list
}

/// Keeps whole hunks from the start, with the lines that head them, until `room` is used. A hunk that would
/// take most of it is passed over.
fn first_hunks<'a>(lines: &'a [&'a str], files: &[File], room: usize) -> Draft<'a> {
    let bytes = |range: Range<usize>| lines[range].iter().map(|line| line.len() + 1).sum::<usize>();
    let mut draft = Draft::new(lines);
    let (mut left, mut previous_end, mut last_kept) = (room.saturating_sub(MARKER), 0, 0);
    for file in files {
        // A commit's message comes between two files.
        let mut heading = std::mem::replace(&mut previous_end, file.hunks.end)..file.header.end;
        let mut start = file.hunks.start;
        let hunks = lines[file.hunks.clone()].chunk_by(|_, next| !next.starts_with("@@"));
        for hunk in hunks.filter(|_| !file.generated) {
            let hunk = start..start + hunk.len();
            start = hunk.end;
            let is_next = last_kept == if heading.is_empty() { hunk.start } else { heading.start };
            let cost = bytes(heading.clone()) + bytes(hunk.clone()) + if is_next { 0 } else { 2 * MARKER };
            if cost <= left {
                left -= cost;
                last_kept = hunk.end;
                draft.pin(std::mem::take(&mut heading));
                draft.pin(hunk);
            } else if cost <= room / 2 {
                return draft;
            }
        }
    }
    draft
}

/// Whether a line of a file's header says more than its name does.
fn is_informative(line: &str) -> bool {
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
