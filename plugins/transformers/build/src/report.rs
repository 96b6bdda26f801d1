//! Shows each kind of diagnostic once, and lists where it repeats.

use transformer_lines::{Draft, clip, groups, squeeze};

use crate::diagnostic::{Diagnostic, Severity};

/// How much is shown; each step is for when the one before is over the budget.
#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Full,
    /// Excerpts for the first errors only.
    Headlines,
    /// Also few places for each message.
    Counts,
}

/// Kinds of diagnostic that keep their excerpt when there are many.
const EXCERPTS: usize = 5;
/// Up to this many places are each written as a whole `path:line`.
const WHOLE_PLACES: usize = 12;
/// Past this many wordings of one lint, only the names that differ are listed.
const WORDINGS: usize = 8;

/// Replaces the diagnostics in the draft with their report.
pub fn write(diagnostics: &[Diagnostic], lines: &[&str], detail: Detail, draft: &mut Draft) {
    for diagnostic in diagnostics {
        draft.cut(diagnostic.lines.clone());
        draft.cut(includes(diagnostic, lines));
        if let Some(heading) = diagnostic.heading {
            draft.cut(heading..heading + 1);
        }
    }
    let failed = diagnostics.iter().any(|diagnostic| diagnostic.severity == Severity::Error);
    let (mut errors, mut others) = (0, 0);
    for kind in groups(diagnostics.iter().map(|found| ((found.severity, unquote(found.message).0), found))) {
        let first = kind[0];
        let is_error = first.severity == Severity::Error;
        let is_warning_beside_errors = failed && first.severity == Severity::Warning;
        errors += usize::from(is_error);
        others += usize::from(!is_error);
        let whole = match (is_error, detail) {
            (true, Detail::Full) => {
                if kind.len() <= 3 {
                    kind.len()
                } else {
                    1
                }
            }
            (true, _) => usize::from(errors <= EXCERPTS),
            (false, Detail::Full) => usize::from(
                !is_warning_beside_errors && (others <= EXCERPTS || kind.len() == 1 && others <= 12),
            ),
            (false, _) => 0,
        };
        for diagnostic in &kind[..whole] {
            show(diagnostic, lines, is_error && kind.len() > whole, draft);
        }
        let limit = match detail {
            Detail::Counts => 3,
            _ if is_warning_beside_errors => 5,
            _ => usize::MAX,
        };
        let shown_cause = if whole == 0 { String::new() } else { cause(first, lines) };
        let other_cause = |found: &Diagnostic| {
            let own = cause(found, lines);
            let differs = is_error && detail != Detail::Counts && own != shown_cause;
            if differs && !own.is_empty() { format!(" ({own})") } else { String::new() }
        };
        let wordings =
            groups(kind[whole..].iter().map(|&found| ((found.message, other_cause(found)), found)));
        let at = first.lines.end - 1;
        if !is_error && wordings.len() > WORDINGS {
            let shown = if detail == Detail::Counts { WORDINGS } else { usize::MAX };
            let named =
                |same: &Vec<&Diagnostic>| format!("{} {}", unquote(same[0].message).1, places(same, limit));
            let list: Vec<String> = wordings.iter().take(shown).map(named).collect();
            draft.note(at, format!("{} like {}: {}", kind.len() - whole, first.message, list.join("; ")));
            continue;
        }
        for same in wordings {
            let (message, list) =
                (format!("{}{}", same[0].message, other_cause(same[0])), places(&same, limit));
            let count = same.len();
            draft.note(
                at,
                if count == 1 {
                    format!("{list}: {message}")
                } else {
                    format!("{message} ×{count}: {list}")
                },
            );
        }
    }
}

/// What tells errors with one message apart: the symbol that javac names, or the label at a caret.
fn cause(diagnostic: &Diagnostic, lines: &[&str]) -> String {
    for line in lines[diagnostic.lines.clone()].iter().skip(1) {
        let line = line.trim_start_matches("[ERROR]").trim();
        let label = match line.strip_prefix('|') {
            Some(marks) => {
                marks.split_once("^ ").map_or("", |(_, rest)| rest.trim_start_matches(['-', '~', ' ']))
            }
            None => line.strip_prefix("symbol:").unwrap_or_default(),
        };
        if !label.is_empty() {
            return clip(&squeeze(label), 200);
        }
    }
    String::new()
}

/// The lines above a diagnostic of a C compiler that tell how its file came to be included.
fn includes(diagnostic: &Diagnostic, lines: &[&str]) -> std::ops::Range<usize> {
    let start = diagnostic.lines.start;
    let end = diagnostic.heading.filter(|heading| heading + 1 == start).unwrap_or(start);
    let is_include = |line: &&&str| {
        line.starts_with("In file included from ") || line.starts_with("                 from ")
    };
    end - lines[..end].iter().rev().take_while(is_include).count()..end
}

fn show(diagnostic: &Diagnostic, lines: &[&str], stands_for_others: bool, draft: &mut Draft) {
    let range = diagnostic.lines.clone();
    if diagnostic.severity == Severity::Error {
        draft.show(includes(diagnostic, lines));
    }
    if let Some(heading) = diagnostic.heading {
        draft.show(heading..heading + 1);
    }
    for (index, line) in lines.iter().enumerate().take(range.end).skip(range.start) {
        if line.trim() != "|" {
            draft.show(index..index + 1);
        }
    }
    if stands_for_others {
        draft.pin(range.start..range.start + 1);
    }
}

fn places(diagnostics: &[&Diagnostic], limit: usize) -> String {
    let shown = &diagnostics[..diagnostics.len().min(limit)];
    let mut list = String::new();
    let mut last = None;
    for diagnostic in shown {
        if shown.len() > WHOLE_PLACES && last == Some(diagnostic.path) {
            list.push(',');
        } else {
            list.extend([" ", diagnostic.path, ":"]);
        }
        list.push_str(diagnostic.line);
        last = Some(diagnostic.path);
    }
    if shown.len() < diagnostics.len() {
        list.push_str(" …");
    }
    list.trim_start().into()
}

/// Splits a message into its fixed words and the names that it quotes.
fn unquote(message: &str) -> (String, String) {
    let (mut fixed, mut names) = (String::new(), Vec::new());
    for (index, part) in message.split(['`', '\'', '"', '‘', '’']).enumerate() {
        if index % 2 == 0 {
            fixed.push_str(part);
        } else {
            names.push(part);
        }
    }
    (squeeze(&fixed), names.join(" "))
}
