//! The built-in rules for critical lines. They look for a keyword such as `error` in a position where it
//! reports a problem, and is not part of a name or of source code.

use super::{plain_words, without_location};

const FAILING_STARTS: &[&str] =
    &["✕ ", "✗ ", "✘ ", "✖ ", "not ok ", "--- FAIL", "npm ERR!", "npm error ", "E: ", "##[error]"];
/// Passing tests, diff lines, comments and quoted source.
const QUIET_STARTS: &[&str] =
    &["✓", "✔", "√", "ok ", "PASS", "=== RUN", "+", "- ", "--", "@@", "//", "/*", "* ", "# ", "| "];
const CODE_STARTS: &[&str] = &[
    "if ", "elif ", "else", "for ", "while ", "def ", "class ", "except", "catch", "raise ", "throw ",
    "return ", "let ", "const ", "var ", "fn ", "pub ", "func ", "import ", "from ", "use ", "case ",
    "assert ", "echo ", "#define", "}", "\"", "'",
];
/// Values that say that there was no error.
const NOTHING: &[&str] =
    &["null", "none", "nil", "<nil>", "false", "0", "\"\"", "''", "[]", "{}", "undefined"];

pub(super) fn matches(line: &str) -> bool {
    let bytes = line.as_bytes();
    let text = line.trim_ascii_start();
    if (line.starts_with("E   ") && !line[1..].trim_ascii_start().starts_with(['+', '-', '?']))
        || (matches!(text.as_bytes().first(), Some(0xe2 | b'n' | b'-' | b'E' | b'#'))
            && is_failing_test(text))
    {
        return true;
    }
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let mut start = 0;
    while start < bytes.len() {
        let end = start + bytes[start..].iter().take_while(|byte| is_word(byte)).count();
        if end - start >= 3 && !bytes[start].is_ascii_digit() {
            let word = Word { before: &line[..start], text: &line[start..end], after: &line[end..] };
            if word.is_warning() {
                return false;
            }
            let reports = word.reports() || plain_words::reports(word.before, word.text, word.after);
            if reports && !word.is_in_name() {
                return !is_quiet(line) && (word.opens_message() || !word.is_in_code(line));
            }
        }
        start = end + 1;
    }
    false
}

fn is_failing_test(text: &str) -> bool {
    starts_with_any(text, FAILING_STARTS) || (text.starts_with("● ") && text.contains(" › "))
}

fn is_quiet(line: &str) -> bool {
    let text = without_location(line).trim_ascii_start();
    let is_excerpt =
        text.trim_start_matches(|c: char| c.is_ascii_digit() || c == ' ' || c == '>').starts_with("| ");
    starts_with_any(text, QUIET_STARTS)
        || line.starts_with('-')
        || is_excerpt
        || line.ends_with("... ok")
        || line.contains(" PASSED")
}

fn starts_with_any(text: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| text.starts_with(start))
}

fn ends_with_any(text: &str, endings: &[&str]) -> bool {
    endings.iter().any(|ending| text.ends_with(ending))
}

fn is_something(value: &str) -> bool {
    let first = value.trim_ascii_start().split([',', ' ', ';']).next().unwrap_or_default();
    !NOTHING
        .iter()
        .any(|nothing| first.eq_ignore_ascii_case(nothing) || first.trim_end_matches('}') == *nothing)
}

/// A word, and the rest of its line on each side.
struct Word<'a> {
    before: &'a str,
    text: &'a str,
    after: &'a str,
}

impl Word<'_> {
    fn is_warning(&self) -> bool {
        match self.text {
            "WARN" | "WARNING" => true,
            "warning" | "Warning" | "note" | "help" => self.after.starts_with([':', '[']),
            "warn" => self.is_level(),
            _ => false,
        }
    }

    fn reports(&self) -> bool {
        let Word { before, text, after } = *self;
        match text {
            "ERROR" | "FATAL" | "FAIL" | "FAILED" | "FAILURE" | "PANIC" | "CRITICAL" | "SEVERE" => {
                self.is_level() || (self.stands_free() && is_something(after.trim_start_matches(':')))
            }
            "error" | "Error" | "fatal" | "Fatal" | "panic" | "Exception" => {
                self.is_label() || self.is_level() || self.is_counted() || self.is_in_phrase()
            }
            "failed" | "Failed" => {
                let is_sentence =
                    after.is_empty() || after == "." || starts_with_any(after, &[" to ", " with "]);
                let follows_number = before.trim_ascii_end().ends_with(|c: char| c.is_ascii_digit());
                self.is_counted()
                    || self.is_label()
                    || (is_sentence
                        && !before.ends_with(" 0 ")
                        && before != "0 "
                        && (follows_number || self.stands_free()))
            }
            "errors" | "failure" | "failures" | "failing" | "problem" | "problems" | "passed" | "passing" => {
                self.is_counted()
            }
            "Failures" | "Errors" => after
                .strip_prefix(": ")
                .is_some_and(|count| count.starts_with(|c: char| matches!(c, '1'..='9'))),
            "panicked" => after.starts_with(" at"),
            "Traceback" => after.starts_with(" (most recent"),
            "Segmentation" => after.starts_with(" fault"),
            "Permission" => after.starts_with(" denied"),
            "such" => before.ends_with("No ") && after.starts_with(" file"),
            "core" => after.starts_with(" dumped"),
            "memory" => ends_with_any(before, &["Out of ", "out of "]),
            "undefined" => after.starts_with(" reference to"),
            "Killed" | "Aborted" => before.is_empty(),
            "BUILD" => after.starts_with(" SUCCESS"),
            "tests" => before.starts_with("Ran ") && after.starts_with(" in "),
            "HTTP" => after.trim_start_matches(['/', '.', '0', '1', '2']).starts_with("\" 5"),
            _ => (text.ends_with("Error") || text.ends_with("Exception")) && self.is_thrown(),
        }
    }

    /// Whether the word is not a CSV cell, a quoted string or an operand of `=`.
    fn stands_free(&self) -> bool {
        !self.before.ends_with([',', '"', '\'', '='])
            && !self.after.starts_with([',', '"', '\'', '='])
            && !self.after.starts_with(" =")
    }

    /// `error: …`, `error[E0308]: …`, `error TS2307: …` or `"error": "…"`.
    fn is_label(&self) -> bool {
        if let Some(value) = self.after.strip_prefix("\":") {
            return self.text == "error" && self.before.ends_with('"') && is_something(value);
        }
        let Some((code, value)) = self.after.split_once(':') else { return false };
        let is_code = code.len() <= 12
            && code.starts_with([' ', '['])
            && code.ends_with(|c: char| c.is_ascii_digit() || c == ']');
        (code.is_empty() || (is_code && !code[1..].contains(' ')))
            && (value.is_empty() || value.starts_with(' '))
            && is_something(value)
    }

    /// The level of a log record, as text, logfmt, JSON Lines or CSV.
    fn is_level(&self) -> bool {
        let Word { before, after, .. } = *self;
        let key = before.trim_end_matches(['"', ' ', ':', '=']);
        let is_record = before.ends_with('=') || (before.starts_with('{') && before.ends_with('"'));
        // Require a digit in the first cell, which tells a CSV data row from the header.
        let is_row = before.ends_with(',')
            && before.bytes().take_while(|&byte| byte != b',').any(|byte| byte.is_ascii_digit());
        let is_column =
            before.ends_with("  ") && after.starts_with("  ") && key.ends_with(|c: char| c.is_ascii_digit());
        (is_record && ends_with_any(key, &["level", "lvl", "severity", "status"]))
            || ((before == "[" || before.ends_with(" [")) && after.starts_with("] "))
            || (is_row && after.starts_with(','))
            || is_column
    }

    /// Part of a summary, as in `3 failed, 237 passed` or `Found 65 errors.`
    fn is_counted(&self) -> bool {
        let Some(counted) = self.before.strip_suffix(' ') else { return false };
        let counted = counted.trim_end_matches(" tests").trim_end_matches(" test");
        let lead = counted.trim_end_matches(|c: char| c.is_ascii_digit());
        let is_positive = counted[lead.len()..].bytes().any(|digit| digit != b'0');
        let is_apart = lead.is_empty() || lead.ends_with([' ', '(']);
        let lead = lead.trim_ascii_end();
        is_positive
            && is_apart
            && (!lead.ends_with(char::is_alphanumeric) || ends_with_any(lead, &["Found", "with", "and"]))
    }

    fn is_in_phrase(&self) -> bool {
        self.after.starts_with(" in thread") || (self.text == "Error" && self.before.contains("*** "))
    }

    /// An exception's name, with its message or alone.
    fn is_thrown(&self) -> bool {
        let has_message =
            self.after.starts_with(": ") || (self.after.starts_with(" [") && self.after.contains("]: "));
        has_message || (self.after.is_empty() && self.opens_message())
    }

    /// Part of a path, an option, a call or a qualified name.
    fn is_in_name(&self) -> bool {
        let continues = match self.after.as_bytes() {
            [b'.' | b'-' | b'/', next, ..] => next.is_ascii_alphanumeric() && self.text != "HTTP",
            [b'(', ..] | [b':', b':', ..] => true,
            _ => false,
        };
        let is_class = self.text.ends_with("Error") || self.text.ends_with("Exception");
        continues
            || self.before.ends_with(['/', '\\', '-', '$'])
            || (!is_class && ends_with_any(self.before, &[".", "::"]))
    }

    /// Whether only a location or a package's name precedes the word. Any code after it is then part of the
    /// error message.
    fn opens_message(&self) -> bool {
        let lead = without_location(self.before);
        let lead = if lead.len() < self.before.len() { lead.strip_prefix(' ').unwrap_or(lead) } else { lead };
        lead.is_empty() || (lead.ends_with('.') && !lead.contains([' ', '(']))
    }

    fn is_in_code(&self, line: &str) -> bool {
        let lead = without_location(self.before).trim_ascii_start();
        if self.after.starts_with("\":") {
            // A JSON value is a literal; anything else is a dictionary in a program.
            let value = self.after[2..].trim_ascii_start();
            return !(value.starts_with(['"', '{']) || value.starts_with("true"))
                || !lead.starts_with(['"', '{', '[']);
        }
        let is_field = lead.is_empty()
            && self.text == "error"
            && self.after.strip_prefix(':').is_some_and(|rest| {
                !rest.trim().contains(' ') || rest.contains(" = ") || rest.contains(" | ")
            });
        let is_in_call =
            lead.split_once('(').is_some_and(|(name, _)| !name.is_empty() && !name.contains([' ', ':']))
                && lead.matches('(').count() > lead.matches(')').count();
        let is_statement =
            line.ends_with([';', '{', '(']) || (line.ends_with(',') && line.starts_with([' ', '\t']));
        let is_constant = lead.is_empty() && self.after.is_empty() && self.text == "ERROR";
        is_field
            || is_in_call
            || is_constant
            || (is_statement && !lead.starts_with(|c: char| c.is_ascii_digit() || c == '['))
            || starts_with_any(lead, CODE_STARTS)
            || lead.contains("(\"")
            || lead.contains(" = ")
    }
}
