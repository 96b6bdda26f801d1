//! Tells from its form what could have printed a line.

use std::collections::HashMap;

use super::commands::Kind;
use crate::critical::prefix;

/// About how many lines, in ten runs spread over a text, decide what it is.
const SAMPLE: usize = 400;

const CODE_STARTS: &[&str] = &[
    "#", "//", "/*", "* ", "<", "@", "\"\"\"", "```", "import ", "from ", "return", "def ", "class ", "if ",
    "else", "for ", "let ", "const ", "use ", "pub ", "fn ", "func ", "self.", "this.", "end",
];
const REPORT_STARTS: &[&str] = &[
    "✓",
    "✔",
    "✕",
    "✗",
    "✖",
    "PASS",
    "FAIL",
    "ok ",
    "not ok ",
    "E   ",
    "[INFO]",
    "[WARN",
    "[ERROR]",
    "warning:",
    "error:",
    "error[",
    "--- PASS",
    "--- FAIL",
    "=== RUN",
    "##[",
    "npm ",
    "Compiling ",
    "Downloading ",
];
const DIFF_HEADERS: &[&str] = &[
    "diff ",
    "@@ ",
    "index ",
    "new file",
    "deleted file",
    "old mode",
    "new mode",
    "rename ",
    "similarity ",
    "Binary ",
];
const COMMIT_FIELDS: &[&str] = &["commit ", "Author:", "Date:", "Merge:", "Notes:", "AuthorDate:", "Commit"];
const STATUS_STARTS: &[&str] = &[
    "On branch ",
    "HEAD detached",
    "Your branch",
    "Changes ",
    "Untracked files",
    "Unmerged paths",
    "nothing ",
    "no changes added",
    "  (use ",
    "## ",
];

/// Above 0 if a command of this kind is likely to print the line, and below 0 if it is not.
pub(super) fn likeness(kind: &Kind, line: &str) -> i64 {
    if line.trim().is_empty() {
        return 0;
    }
    let score = |is_like: bool, like: i64, unlike: i64| if is_like { like } else { unlike };
    match kind {
        Kind::Echo(text) => score(text.lines().any(|echoed| is_echo(echoed, line)), 40, -1000),
        Kind::Source | Kind::AnyFile if starts_test_run_or_crash(line) => -200,
        Kind::Source | Kind::AnyFile if is_report(line) => -2,
        Kind::Source | Kind::AnyFile => score(is_code(line) || is_prose(line), 2, 0),
        Kind::Json | Kind::Data => {
            let is_record = line.trim_start().starts_with(['{', '}', '[', ']', '"']);
            score(is_record || line.contains([',', '\t', ';']) && !line.contains(", "), 3, -2)
        }
        Kind::Log => score(has_time(line), 3, -1),
        Kind::Folder | Kind::Paths => score(is_listed(line), 3, -4),
        Kind::Hits => score(line == "--" || is_hit(line), 4, -1),
        Kind::History if starts_with_any(line, COMMIT_FIELDS) || is_short_commit(line) => 8,
        Kind::History => score(is_in_diff(line), 2, -6),
        Kind::Diff if starts_with_any(line, DIFF_HEADERS) => 8,
        Kind::Diff => score(is_in_diff(line), 2, -6),
        Kind::Status if starts_with_any(line, STATUS_STARTS) || is_short_status(line) => 8,
        Kind::Status => score(line.starts_with('\t'), 3, -6),
        Kind::Other if starts_test_run_or_crash(line) => 20,
        Kind::Other => score(is_report(line), 2, 0),
    }
}

/// Whether a file that is named like source holds something else.
pub(super) fn is_log_or_diff(lines: &[&str]) -> bool {
    let sample = sample(lines);
    let is_stamped = |line: &&&str| has_time(&line[..line.floor_char_boundary(32)]);
    sample.iter().filter(is_stamped).count() * 2 > sample.len()
        || lines.first().is_some_and(|line| line.starts_with("diff --git "))
}

/// Whether at least `quarters` quarters of the lines read as code or prose, and they are no report or record.
pub(super) fn is_source_or_prose(lines: &[&str], quarters: usize) -> bool {
    let sample = sample(lines);
    let count = |test: fn(&str) -> bool| sample.iter().filter(|line| test(line)).count();
    let mut first_words: HashMap<&str, usize> = HashMap::new();
    for line in &sample {
        let word = without_number(line).split_whitespace().next().unwrap_or_default();
        if word.contains(char::is_alphanumeric) {
            *first_words.entry(word.trim_end_matches(|c: char| !c.is_alphabetic())).or_default() += 1;
        }
    }
    let is_repetitive = sample.len() >= 20 && first_words.values().any(|&same| same * 5 > sample.len() * 2);
    let opens_data =
        lines.first().is_some_and(|line| line.starts_with(['{', '[']) || line.starts_with("commit "));
    let is_special = |line: &&str| starts_test_run_or_crash(line) || line.starts_with("@@ -");
    count(|line| is_code(line) || is_prose(line)) * 4 >= sample.len() * quarters
        && count(is_report) * 25 <= sample.len()
        && !(is_repetitive || opens_data || lines.iter().any(is_special))
}

fn sample<'a>(lines: &[&'a str]) -> Vec<&'a str> {
    let spread = lines.chunks(SAMPLE / 10).step_by(lines.len().div_ceil(SAMPLE).max(1)).flatten();
    spread.map(|line| line.trim_end()).filter(|line| !line.is_empty()).collect()
}

fn starts_with_any(text: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| text.starts_with(start))
}

/// Whether `echo` printed the line. A variable can stand for any text.
fn is_echo(echoed: &str, line: &str) -> bool {
    match echoed.split_once(['$', '%']) {
        Some((start, _)) => !start.trim().is_empty() && line.starts_with(start),
        None => echoed == line,
    }
}

/// The line without the number that `cat -n` or `nl` gave it.
fn without_number(line: &str) -> &str {
    let rest = line.trim_start().trim_start_matches(|c: char| c.is_ascii_digit());
    rest.strip_prefix('\t').unwrap_or(line)
}

fn is_code(line: &str) -> bool {
    let text = without_number(line).trim();
    let is_field = text.starts_with('"') && text.contains("\":");
    let is_statement = text.ends_with([';', '{', '}', '(', ')', ',', ':']) || text.contains(" = ");
    starts_with_any(text, CODE_STARTS) || is_statement && !is_field
}

fn is_prose(line: &str) -> bool {
    let is_word = |word: &&str| word.trim_matches(['.', ',']).chars().all(char::is_alphabetic);
    let has_sentences = line.contains('。')
        || line.split(' ').take(20).filter(|word| !word.is_empty()).filter(is_word).count() >= 6;
    has_sentences && line.contains(['.', ',', '。'])
}

/// A line of a log, a test run or a compiler.
fn is_report(line: &str) -> bool {
    starts_with_any(line.trim_start(), REPORT_STARTS)
        || line.ends_with("... ok")
        || line.ends_with("%]")
        || is_hit(line) && !line.starts_with(|c: char| c.is_ascii_digit())
        || has_time(line)
        || prefix::strip(line).len() < line.len()
}

/// The first line that a test runner or a crash prints.
fn starts_test_run_or_crash(line: &str) -> bool {
    line.starts_with('=') && line.contains(" test session starts ")
        || starts_with_any(
            line,
            &["Traceback (most recent", "=== RUN ", "TAP version ", " RUN  v", "   Compiling "],
        )
        || line.starts_with("running ") && line.trim_end().ends_with(" tests")
        || line
            .strip_prefix("> ")
            .and_then(|rest| rest.split(' ').next())
            .is_some_and(|name| name.contains('@'))
}

fn has_time(line: &str) -> bool {
    let is_clock =
        |w: &[u8]| w[2] == b':' && w[5] == b':' && [0, 1, 3, 4, 6, 7].iter().all(|&i| w[i].is_ascii_digit());
    line.as_bytes()[..line.len().min(60)].windows(8).any(is_clock)
}

/// `path:12:`, `path-12-`, `path(12,` or `12:`.
fn is_hit(line: &str) -> bool {
    let word = line.split(' ').next().unwrap_or_default();
    let is_number = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let Some((path, rest)) = word.split_once([':', '(']).or_else(|| word.rsplit_once('-')) else {
        return false;
    };
    let has_line = rest.split([':', ',']).next().is_some_and(is_number) && rest.contains([':', ',']);
    is_number(path)
        || path.contains(['.', '/']) && (has_line || path.rsplit('-').next().is_some_and(is_number))
}

/// A name alone, or a row of `ls -l`.
fn is_listed(line: &str) -> bool {
    let is_mode = line.len() > 10 && line.bytes().take(10).all(|byte| b"-dlcbprwxsStT".contains(&byte));
    let is_name = !line.contains([' ', '\t', '(', '"', '{', '}']) && line.contains(char::is_alphanumeric);
    is_mode || line.starts_with("total ") || is_name && !is_hit(line)
}

/// A line of a hunk, of `--stat`, or of a commit's message.
fn is_in_diff(line: &str) -> bool {
    line.starts_with([' ', '+', '-', '\\']) || starts_with_any(line, DIFF_HEADERS)
}

fn is_short_commit(line: &str) -> bool {
    let hash = line.trim_start_matches(['*', '|', ' ']).split(' ').next().unwrap_or_default();
    hash.len() >= 7 && hash.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn is_short_status(line: &str) -> bool {
    let is_state = |byte: &u8| b" MTADRCU?!".contains(byte);
    matches!(line.as_bytes(), [a, b, b' ', name, ..] if is_state(a) && is_state(b) && (*a, *b) != (b' ', b' ') && *name != b' ')
}
