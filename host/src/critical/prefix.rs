//! Finds the *prefix* of a line: what a CI runner, a container engine or a task runner wrote before the text
//! of the program itself.

/// The most prefixes on one line, as for a container's output in a CI job.
const MAX_NESTED: usize = 4;
/// The longest name of a job, a step or a container.
const MAX_NAME: usize = 200;

/// The line without its prefix. The program's own indent stays.
pub fn strip(line: &str) -> &str {
    let mut rest = after_job_and_step(line).unwrap_or(line);
    for _ in 0..MAX_NESTED {
        let after = match rest.as_bytes().first() {
            Some(b'0'..=b'9') => after_time(rest).or_else(|| after_stream(rest)),
            Some(b'[') => after_brackets(rest),
            Some(b'#') => after_build_step(rest),
            Some(b'a'..=b'z' | b'@') => after_name(rest),
            _ => None,
        };
        match after {
            Some(after) => rest = after,
            None => break,
        }
    }
    rest
}

/// The text after the one space that ends a prefix.
fn after_space(rest: &str) -> Option<&str> {
    rest.strip_prefix(' ').or_else(|| rest.trim_ascii().is_empty().then_some(rest))
}

/// `JOB<tab>STEP<tab>TIME`, from `gh run view --log`.
fn after_job_and_step(line: &str) -> Option<&str> {
    let start = &line.as_bytes()[..line.len().min(2 * MAX_NAME)];
    let second_tab = memchr::memchr_iter(b'\t', start).nth(1)?;
    after_time(line[second_tab + 1..].trim_start_matches('\u{feff}'))
}

/// The text after `2025-03-01T10:00:00.123Z` or `10:00:00`.
fn skip_time(text: &str) -> Option<&str> {
    let has_form = |text: &str, form: &str| {
        let is_like =
            |(byte, wanted): (u8, u8)| if wanted == b'0' { byte.is_ascii_digit() } else { byte == wanted };
        text.len() >= form.len() && text.bytes().zip(form.bytes()).all(is_like)
    };
    let clock =
        if has_form(text, "0000-00-00T") || has_form(text, "0000-00-00 ") { &text[11..] } else { text };
    let is_in_time = |c: char| c.is_ascii_digit() || ":.,Z+-".contains(c);
    has_form(clock, "00:00:00").then(|| clock.trim_start_matches(is_in_time))
}

fn after_time(text: &str) -> Option<&str> {
    after_space(skip_time(text)?)
}

/// GitLab's `01O ` and `01E+`, which name a stream.
fn after_stream(text: &str) -> Option<&str> {
    matches!(text.as_bytes(), [b'0', b'0'..=b'9', b'O' | b'E', b' ' | b'+', ..]).then(|| &text[4..])
}

/// `[10:00:00] ` or `[pod/api-1/web] `, but not a level such as `[ERROR] `.
fn after_brackets(text: &str) -> Option<&str> {
    let end = text.bytes().take(MAX_NAME).position(|byte| byte == b']')?;
    let inside = &text[1..end];
    let is_name = inside.starts_with(char::is_alphabetic) && inside.contains('/') && !inside.contains(' ');
    after_space(&text[end + 1..]).filter(|_| is_name || skip_time(inside) == Some(""))
}

/// BuildKit's `#12 ` and `#12 0.345 `.
fn after_build_step(text: &str) -> Option<&str> {
    let rest = text[1..].trim_start_matches(|c: char| c.is_ascii_digit());
    let rest = after_space(rest).filter(|_| rest.len() + 1 < text.len())?;
    let after_seconds = rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let has_seconds = rest[..rest.len() - after_seconds.len()].contains('.');
    Some(after_space(after_seconds).filter(|_| has_seconds).unwrap_or(rest))
}

/// Compose's `api-1  | ` and Turborepo's `api:test: `.
fn after_name(text: &str) -> Option<&str> {
    let is_in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_./@".contains(byte);
    let (name, rest) = text.split_at(text.bytes().take(MAX_NAME).take_while(is_in_name).count());
    if let Some(task) = rest.strip_prefix(':').filter(|_| !name.contains('.')) {
        let after = task.trim_start_matches(|c: char| c.is_ascii_lowercase() || c == '-');
        return after_space(after.strip_prefix(':').filter(|_| after.len() < task.len())?);
    }
    after_space(rest.strip_prefix(' ')?.trim_start_matches(' ').strip_prefix('|')?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prefixes_of_runners_and_containers_are_found() {
        for prefix in [
            "2025-03-01T10:00:00.1234567Z ",
            "test (ubuntu, 3.12)\tRun tests\t\u{feff}2025-03-01T10:00:00.1234567Z ",
            "2025-03-01T10:00:00.123456Z 01E ",
            "2025-03-01 10:00:00,120 ",
            "[2025-03-01T10:00:00.123Z] ",
            "10:00:00 ",
            "api-1  | ",
            "db_1 | 2025-03-01T10:00:00+01:00 ",
            "[pod/api-7d9/web] ",
            "2025-03-01T10:00:00.1234567Z #12 0.345 ",
            "@shop/api:test: ",
        ] {
            assert_eq!(strip(&format!("{prefix}  at main\n")), "  at main\n", "{prefix}");
        }
    }

    #[test]
    fn a_program_s_own_words_are_no_prefix() {
        for line in
            ["[ERROR] no", "a.c:1: no", "sh: 1: no", "12 | x", "# title", "[1/5] cc", "std::io: no", "é"]
        {
            assert_eq!(strip(line), line);
        }
    }
}
