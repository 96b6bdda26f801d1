//! Reads single lines: their shape, their numbers and whether they report trouble.

/// The lines of a text as the host numbers them, without a byte order mark.
pub fn split(text: &str) -> Vec<&str> {
    text.trim_start_matches('\u{feff}').lines().collect()
}

/// The bytes of white space that open a line.
pub fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// Whether the text opens with one of the prefixes.
pub fn starts_with_any(text: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| text.starts_with(prefix))
}

/// At most `limit` bytes of the text, in whole characters, then `…` if there was more.
pub fn clip(text: &str, limit: usize) -> String {
    if text.len() <= limit { text.into() } else { format!("{}…", &text[..text.floor_char_boundary(limit)]) }
}

/// The words of a text with one space between them.
pub fn squeeze(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Splits off the whole number that opens the text.
pub fn number(text: &str) -> Option<(&str, &str)> {
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    (digits > 0).then(|| text.split_at(digits))
}

/// Whether a word could name a file. Times, versions and addresses cannot.
pub fn is_path(word: &str) -> bool {
    let extension = word.rsplit_once('.').is_some_and(|(_, end)| end.starts_with(char::is_alphabetic));
    (extension || word.contains(['/', '\\']) || word.ends_with("file"))
        && word.len() < 400
        && word.contains(char::is_alphabetic)
        && !word.contains("://")
        && !word.contains(|c: char| c.is_whitespace() || "\"'`=;,<>|".contains(c))
}

/// The line with `#` for each word that holds a digit, so lines from one template are equal.
pub fn shape(line: &str) -> String {
    let mut shape = String::new();
    for piece in line.trim().split_inclusive(|c: char| !c.is_alphanumeric()) {
        let word = piece.trim_end_matches(|c: char| !c.is_alphanumeric());
        if word.bytes().any(|byte| byte.is_ascii_digit()) {
            // Decimals, addresses and UUIDs become one mark, however many parts they have.
            if shape.ends_with("#.") || shape.ends_with("#-") {
                shape.pop();
            } else {
                shape.push('#');
            }
        } else {
            shape.push_str(word);
        }
        let separator = &piece[word.len()..];
        if separator != " " || !shape.ends_with(' ') {
            shape.push_str(separator);
        }
    }
    shape
}

/// Whether the text holds a word that reports a fault or a warning.
pub fn is_trouble(text: &str) -> bool {
    const WORDS: &[&str] = &[
        "error",
        "err",
        "fail",
        "failed",
        "failure",
        "fatal",
        "panic",
        "panicked",
        "exception",
        "traceback",
        "critical",
        "crit",
        "emerg",
        "severe",
        "warn",
        "warning",
        "denied",
        "refused",
        "timeout",
        "killed",
        "segfault",
        "unhealthy",
        "oomkilled",
        "crashloopbackoff",
    ];
    text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| {
        word.ends_with("Error")
            || word.ends_with("Exception")
            || WORDS.iter().any(|known| word.eq_ignore_ascii_case(known))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_from_one_template_share_a_shape() {
        assert_eq!(shape("job 7 took  1.25s on 10.0.0.1"), shape("job 812 took 3s on 10.2.0.14"));
        assert_ne!(shape("job 7 started"), shape("job 7 stopped"));
    }

    #[test]
    fn clipping_keeps_characters_whole() {
        assert_eq!(clip("née", 2), "n…");
    }

    #[test]
    fn times_and_addresses_are_not_paths() {
        assert!(is_path("src/a.rs") && is_path("Makefile"));
        assert!(!is_path("2025-01-02T12") && !is_path("10.0.0.1") && !is_path("2025/01/02"));
    }
}
