//! Finds the errors of a log, sorts them into kinds, and tells which lines explain each.

use std::collections::HashSet;
use std::ops::Range;

use cofferdam_sdk::Origin;
use transformer_lines::{
    groups, indent, is_failed_test, is_library_frame, is_pass, is_progress, is_redrawn, is_trouble,
    sorted_by, starts_with_any, texts,
};

use crate::runner;

/// How far below an error its block is sought, and how many lines of it are shown.
const REACH: usize = 200;
const MAX_BELOW: usize = 20;
/// A block has at most this many lines above its error, lines that are not indented, and stack frames.
const MAX_ABOVE: usize = 3;
const MAX_PLAIN: usize = 4;
const MAX_FRAMES: usize = 4;
/// This many words tell one kind of error from another.
const KIND_WORDS: usize = 12;

/// Lines that read as errors, and are the same for every failure.
const STOCK_ADVICE: &[&str] = &[
    "To see the full stack trace",
    "Re-run Maven",
    "For more information about",
    "After correcting the problems",
    "[Help ",
    "-> [Help ",
    "A complete log of this run",
];

pub struct Log<'a> {
    pub lines: &'a [&'a str],
    /// The lines without their prefixes.
    pub texts: Vec<&'a str>,
    critical: &'a [usize],
}

/// Errors that differ only in names and numbers.
pub struct Kind {
    /// The first line of each wording.
    pub different: Vec<usize>,
    pub count: usize,
}

impl Kind {
    pub fn first(&self) -> usize {
        self.different[0]
    }
}

impl<'a> Log<'a> {
    pub fn new(lines: &'a [&'a str], origin: &'a Origin) -> Self {
        let texts = texts(lines, origin).into_iter().map(str::trim_end).collect();
        Self { lines, texts, critical: &origin.critical_lines }
    }

    pub fn is_critical(&self, index: usize) -> bool {
        self.critical.binary_search(&index).is_ok()
    }

    /// Whether the line says nothing about what went wrong.
    pub fn is_noise(&self, index: usize) -> bool {
        let text = self.texts[index];
        let message = without_level(text);
        let is_routine = || {
            is_pass(text)
                || is_progress(text)
                || is_library_frame(text)
                || self.texts.get(index + 1).is_some_and(|next| is_redrawn(text, next))
        };
        !message.contains(|c: char| c.is_alphanumeric() || c == '^')
            || starts_with_any(message, STOCK_ADVICE)
            || starts_with_any(text, &["##[endgroup]", "##[debug]", "[Pipeline] "])
            || !self.is_critical(index) && is_routine()
    }

    /// The kinds of error within the steps that failed, and those outside them.
    pub fn errors(&self, steps: &[Range<usize>]) -> (Vec<Kind>, Vec<Kind>) {
        let is_error = |&index: &usize| {
            index < self.texts.len() && !self.is_noise(index) && !is_success(self.texts[index])
        };
        let is_inside = |index: &usize| steps.iter().any(|step| step.contains(index));
        let (inside, outside) = self.critical.iter().copied().filter(is_error).partition(is_inside);
        (self.kinds(inside), self.kinds(outside))
    }

    /// The kinds of line, within the steps, that have a word such as "failed" but are neither errors nor warnings.
    pub fn hints(&self, steps: &[Range<usize>]) -> Vec<Kind> {
        let is_hint = |&index: &usize| {
            let text = self.texts[index];
            (is_trouble(text) || is_failed_test(text))
                && !self.is_critical(index)
                && !is_frame(text)
                && !text.contains("arning")
                && !text.contains("WARN")
                && !self.is_noise(index)
                && !is_success(text)
        };
        self.kinds(steps.iter().cloned().flatten().filter(is_hint).collect())
    }

    /// The most frequent kinds come first. The rest take turns from the end, where a run sums up, and from the
    /// start, where the cause often is.
    fn kinds(&self, indexes: Vec<usize>) -> Vec<Kind> {
        let kind = |mut different: Vec<usize>| {
            let (count, mut seen) = (different.len(), HashSet::new());
            different.retain(|&index| seen.insert(self.texts[index]));
            Kind { different, count }
        };
        let alike = groups(indexes.into_iter().map(|index| (wording(self.texts[index]), index)));
        let counts = sorted_by(&alike.iter().map(Vec::len).collect::<Vec<_>>(), |&count| -(count as f64));
        let (frequent, all) = (counts.get(3).copied().unwrap_or(1), alike.len());
        let turn = |&place: &usize| {
            let later = if alike[place].len() > frequent { 0 } else { 2 * all };
            (later + (2 * (all - 1 - place)).min(2 * place + 1)) as f64
        };
        sorted_by(&(0..all).collect::<Vec<_>>(), turn)
            .into_iter()
            .map(|place| kind(alike[place].clone()))
            .collect()
    }

    /// The lines that explain the error at `index`, the most useful first.
    pub fn block(&self, index: usize) -> Vec<usize> {
        let below = index + 1..self.texts.len().min(index + REACH);
        let mut block: Vec<usize> = if self.texts[index].contains("Traceback (most recent") {
            // Python names the error last, below the frame that raised it.
            let depth = indent(self.texts[index]);
            let end = below.clone().find(|&line| indent(self.texts[line]) <= depth).unwrap_or(index);
            (index + 1..=end).rev().take(MAX_BELOW).collect()
        } else {
            self.continuation(index, below)
        };
        let above = (index.saturating_sub(2 * MAX_ABOVE)..index).rev().filter(|&line| !self.is_noise(line));
        block.extend(above.take_while(|&line| !is_frame(self.texts[line])).take(MAX_ABOVE));
        if self.texts[index].starts_with("E ") {
            // pytest names the test in a rule of underscores.
            let is_title = |&line: &usize| self.texts[line].starts_with('_') && !self.is_noise(line);
            block.extend((index.saturating_sub(REACH)..index).rev().find(is_title));
        }
        block
    }

    fn continuation(&self, error: usize, below: Range<usize>) -> Vec<usize> {
        let (mut block, mut plain, mut frames) = (Vec::new(), 0, 0);
        for index in below {
            let text = self.texts[index];
            let is_indented = indent(text) > indent(self.texts[error]) || text.starts_with("E ");
            if is_pass(text)
                || runner::ends_step(text)
                || text.starts_with("[INFO]")
                || block.len() == MAX_BELOW
            {
                break;
            } else if self.is_noise(index) {
                continue;
            } else if is_frame(text) {
                frames += 1;
                if frames > MAX_FRAMES {
                    continue;
                }
            } else if !is_indented {
                plain += 1;
                if plain > MAX_PLAIN || frames > 0 {
                    break;
                }
            }
            block.push(index);
        }
        block
    }
}

fn is_frame(text: &str) -> bool {
    text.starts_with([' ', '\t']) && text.trim_start().starts_with("at ")
}

/// Whether the line sums up a run that passed. The host marks those as critical too.
fn is_success(text: &str) -> bool {
    let has_failures = |word: &str| text.contains(word) && !text.contains(&format!(" 0 {word}"));
    [" passed", " passing", "SUCCESS", "Failures: 0, Errors: 0"].iter().any(|word| text.contains(word))
        && !["failed", "error"].into_iter().any(has_failures)
}

fn without_level(text: &str) -> &str {
    let levels = ["[ERROR]", "[INFO]", "[WARNING]", "npm error", "npm ERR!"];
    levels.iter().find_map(|level| text.strip_prefix(level)).unwrap_or(text).trim_start()
}

/// The fixed words of an error. If it names an exception, they start there, so that one cause is one kind.
fn wording(text: &str) -> String {
    let is_exception =
        |word: &str| ["Error:", "Exception:", "Warning:"].iter().any(|end| word.ends_with(end));
    let words = || text.split_ascii_whitespace().take(64);
    let start = words().position(is_exception);
    if start.is_none() && is_failed_test(text) {
        return "a test".into();
    }
    let is_name = |word: &str| {
        word.trim_end_matches(['.', ':', ','])
            .bytes()
            .any(|byte| byte.is_ascii_digit() || b"/\\_.\"'`(".contains(&byte))
    };
    let fixed = words().skip(start.unwrap_or(0)).filter(|word| is_exception(word) || !is_name(word));
    fixed.take(KIND_WORDS).collect::<Vec<_>>().join(" ")
}
