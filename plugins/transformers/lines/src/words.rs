//! Reads single lines: their shape, their numbers and whether they report trouble.

/// The lines of a text as the host numbers them, without a byte order mark.
pub fn split(text: &str) -> Vec<&str> {
    text.trim_start_matches('\u{feff}').lines().collect()
}

/// The lines as their program wrote them: without a runner's prefix, and without an indent that all share.
pub fn texts<'a>(lines: &[&'a str], origin: &cofferdam_sdk::Origin) -> Vec<&'a str> {
    let text = |(index, line): (usize, &&'a str)| {
        line.get(origin.prefix_lengths.get(index).map_or(0, |&bytes| bytes as usize)..).unwrap_or(line)
    };
    let mut texts: Vec<&str> = lines.iter().enumerate().map(text).collect();
    let spaces = |text: &&str| text.bytes().position(|byte| byte != b' ');
    let shared = texts.iter().filter_map(spaces).min().unwrap_or(0);
    texts.iter_mut().for_each(|text| *text = text.get(shared..).unwrap_or_default());
    texts
}

/// The bytes of white space that open a line.
pub fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// Whether the text opens with one of the prefixes.
pub fn starts_with_any(text: &str, prefixes: &[&str]) -> bool {
    // In WebAssembly a string comparison is a function call. Checking the first byte avoids most of them.
    let first = text.bytes().next();
    prefixes.iter().any(|prefix| prefix.bytes().next() == first && text.starts_with(prefix))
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
    if word.len() >= 400 {
        return false;
    }
    let (mut letter, mut slash, mut extension, mut previous) = (false, false, false, ' ');
    for (at, c) in word.char_indices() {
        match c {
            '"' | '\'' | '`' | '=' | ';' | ',' | '<' | '>' | '|' => return false,
            ':' if word[at..].starts_with("://") => return false,
            '/' | '\\' => slash = true,
            '.' => extension = false,
            _ if c.is_alphabetic() => {
                letter = true;
                extension |= previous == '.';
            }
            _ if c.is_whitespace() => return false,
            _ => {}
        }
        previous = c;
    }
    letter && (extension || slash || word.ends_with("file"))
}

/// The line with `#` for each word that holds a digit, so lines from one template are equal.
pub fn shape(line: &str) -> String {
    let mut shape = String::with_capacity(line.len());
    // Where the current word starts in `shape`, and whether it has become a mark.
    let (mut start, mut marked) = (0, false);
    for c in line.trim().chars() {
        if !c.is_alphanumeric() {
            if c != ' ' || !shape.ends_with(' ') {
                shape.push(c);
            }
            start = shape.len();
            marked = false;
        } else if !marked && !c.is_ascii_digit() {
            shape.push(c);
        } else if !marked {
            marked = true;
            shape.truncate(start);
            // Decimals, addresses and UUIDs become one mark, however many parts they have.
            if matches!(shape.as_bytes(), [.., b'#', b'.' | b'-']) {
                shape.pop();
            } else {
                shape.push('#');
            }
        }
    }
    shape
}

/// Whether the text holds a word that reports a fault or a warning.
pub fn is_trouble(text: &str) -> bool {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| is_trouble_word(word.as_bytes()))
}

fn is_trouble_word(word: &[u8]) -> bool {
    let known: &[&str] = match word {
        [.., b'E', b'r', b'r', b'o', b'r'] => return true,
        [.., b'n'] if word.ends_with(b"Exception") => return true,
        [first, _, _, ..] => match first.to_ascii_lowercase() {
            b'c' => &["critical", "crit", "crashloopbackoff"],
            b'd' => &["denied"],
            b'e' => &["error", "err", "exception", "emerg"],
            b'f' => &["fail", "failed", "failure", "fatal"],
            b'k' => &["killed"],
            b'o' => &["oomkilled"],
            b'p' => &["panic", "panicked"],
            b'r' => &["refused"],
            b's' => &["severe", "segfault"],
            b't' => &["traceback", "timeout"],
            b'u' => &["unhealthy"],
            b'w' => &["warn", "warning"],
            _ => return false,
        },
        _ => return false,
    };
    known.iter().any(|known| word.eq_ignore_ascii_case(known.as_bytes()))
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
