//! Picks the secret values out of process variables and `.env` files.

use super::assignment;
use super::value::{Name, is_placeholder, looks_like_token, looks_random};

const MIN_LENGTH: usize = 6;
const QUOTES: [char; 3] = ['"', '\'', '`'];
const SECRET_WORDS: [&str; 8] = ["KEY", "PASS", "PAT", "CREDENTIAL", "CREDENTIALS", "SALT", "AUTH", "COOKIE"];
/// Values that are no secret, and that are common in source code.
const ORDINARY: [&str; 12] = [
    "password",
    "secret",
    "postgres",
    "changeme",
    "example",
    "default",
    "development",
    "production",
    "localhost",
    "disabled",
    "enabled",
    "required",
];

/// The values of the variables that are named like secrets, and the passwords of URLs.
pub fn env_secrets(variables: impl Iterator<Item = (String, String)>) -> Vec<String> {
    let mut secrets = Vec::new();
    for (name, value) in variables {
        pick(&value, is_secret_name(&name), &mut secrets);
    }
    secrets
}

/// The values of a `.env` file that could be secrets, by their name or by their look.
///
/// Lines that do not parse are skipped, and no variable is expanded. A line within quotes is also
/// read on its own, as a quote that was left open would hide the entries after it.
pub fn env_file_secrets(text: &str) -> Vec<String> {
    let mut secrets = Vec::new();
    let mut rest = text.trim_start_matches('\u{feff}');
    while !rest.is_empty() {
        let entry = rest;
        let (line, next) = entry.split_once('\n').unwrap_or((entry, ""));
        rest = next;
        let Some((name, bare)) = line.split_once('=') else { continue };
        // A key that is commented out may still be valid.
        let written = if line.trim_start().starts_with('#') { bare } else { &entry[name.len() + 1..] };
        let value = quoted(written.trim_start_matches([' ', '\t'])).unwrap_or_else(|| unquoted(bare));
        let is_secret = is_secret_name(name.trim()) || looks_generated(value);
        pick(value, is_secret, &mut secrets);
        if value.contains('\\') {
            let unescaped =
                value.replace("\\n", "\n").replace("\\\"", "\"").replace("\\$", "$").replace("\\\\", "\\");
            pick(&unescaped, is_secret, &mut secrets);
        }
    }
    secrets
}

/// The inside of the quotes that open `text`, which may span lines.
fn quoted(text: &str) -> Option<&str> {
    let quote = text.chars().next().filter(|c| QUOTES.contains(c))?;
    let inside = &text[1..];
    let mut escaped = false;
    let end = inside.find(|c: char| {
        let closes = c == quote && !escaped;
        escaped = quote == '"' && c == '\\' && !escaped;
        closes
    })?;
    Some(&inside[..end])
}

/// `text` without a comment, and without a quote that never closes.
fn unquoted(text: &str) -> &str {
    let end = [" #", "\t#"].into_iter().filter_map(|comment| text.find(comment)).min();
    text[..end.unwrap_or(text.len())].trim().trim_start_matches(QUOTES)
}

fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_');
    let last_word = name.rsplit(['_', ' ']).next().unwrap_or(&name);
    !name.contains("PUBLIC") && (Name::of(stem.as_bytes()).is_some() || SECRET_WORDS.contains(&last_word))
}

fn looks_generated(value: &str) -> bool {
    let has_random_word = value
        .as_bytes()
        .split(|byte| !byte.is_ascii_alphanumeric())
        .any(|word| word.len() >= 12 && looks_like_token(word));
    !value.contains(' ') && (has_random_word || (!value.contains("://") && looks_random(value.as_bytes())))
}

fn pick(value: &str, is_secret: bool, secrets: &mut Vec<String>) {
    let mut passwords = Vec::new();
    assignment::scan_urls(value.as_bytes(), &mut passwords);
    let candidates =
        passwords.iter().map(|span| &value[span.start..span.end]).chain(is_secret.then_some(value));
    secrets.extend(candidates.filter(|candidate| could_be_secret(candidate)).map(str::to_owned));
}

fn could_be_secret(value: &str) -> bool {
    let is_path =
        ["/", "./", "~/"].iter().any(|start| value.starts_with(start)) && !looks_random(value.as_bytes());
    let is_template = value.starts_with(['$', '<', '*', 'x']) && is_placeholder(value.as_bytes());
    value.len() >= MIN_LENGTH
        && !is_path
        && !is_template
        && !ORDINARY.iter().any(|word| value.eq_ignore_ascii_case(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comment_is_no_part_of_a_value() {
        for line in ["A_KEY=swordfish\t# note", "# A_KEY=swordfish # old", "# A_KEY='swordfish' # old"] {
            assert_eq!(env_file_secrets(line), ["swordfish"], "{line}");
        }
    }

    #[test]
    fn open_quote_or_final_backslash_hides_no_later_secret() {
        for first in [r#"NAME="shop"#, r#"FOLDER="C:\\shop\\""#] {
            let text = format!("{first}\nA_KEY=swordfish\nB_KEY=\"blue moon\"\n");
            assert_eq!(env_file_secrets(&text), ["swordfish", "blue moon"], "{first}");
        }
    }
}
