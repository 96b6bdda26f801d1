//! Picks the secret values out of process variables and `.env` files.

use super::value::{Name, is_placeholder, looks_like_token, looks_random};
use super::{Redactor, assignment};

/// It is valid in a URL, needs no quotes, and reads as a placeholder to the redactor.
const MASK: &str = "REDACTED_SECRET";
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

/// An env file with a marker in place of each secret value, or `None` if it holds no secret.
///
/// A short or common password is replaced too. Redacting it from output would damage other text, but here only
/// the value changes.
pub fn mask_env_file(text: &str, redactor: &Redactor) -> Option<String> {
    let (mut masked, mut rest) = (String::new(), text);
    while !rest.is_empty() {
        let line_end = rest.find(['\n', '\r']).map_or(rest.len(), |end| end + 1);
        let line = &rest[..line_end];
        let Some(start) = line.find(['=', ':']).map(|separator| separator + 1) else {
            masked += line;
            rest = &rest[line_end..];
            continue;
        };
        let name = line[..start - 1].trim();
        let written = rest[start..].trim_start_matches([' ', '\t']);
        let is_secret = is_secret_name(name);
        // Only a secret's quotes may span lines, so that one left open elsewhere hides no entry.
        let in_quotes =
            quoted(written).filter(|value| is_secret && !name.starts_with('#') || !value.contains('\n'));
        let value = in_quotes.unwrap_or_else(|| unquoted(&line[start..]));
        let offset = value.as_ptr().addr() - rest.as_ptr().addr();
        masked += &rest[..offset];
        let mut end = offset + value.len();
        if (is_secret || hints_at_secret(name, value)) && !is_setting(value) || looks_generated(value) {
            masked += MASK;
            // Dialects differ on where a value with an escaped quote ends.
            let tail = rest[end..].split(['\n', '\r']).next().unwrap_or_default();
            if in_quotes.is_some() && value.ends_with('\\') {
                masked += &tail[..1];
                end += tail.len();
            }
        } else {
            masked += &without_passwords(value);
        }
        rest = &rest[end..];
        if value.is_empty() && in_quotes.is_none() {
            let (tail, after) = rest.split_at(line_end - end);
            masked += tail;
            rest = after;
        }
    }
    // A token in a comment, or the password in a connection string.
    Some(redactor.redact(&masked).into_string()).filter(|masked| masked != text)
}

/// Whether a word of the name suggests a secret, as in `TOKEN_GITHUB`, and the value is long enough to be one.
fn hints_at_secret(name: &str, value: &str) -> bool {
    let is_hint = |word: &str| ["SECRET", "PASSWORD", "TOKEN", "PW", "PWD"].contains(&word);
    let is_password = name.to_ascii_uppercase().ends_with("PW");
    name.to_ascii_uppercase().split(['_', ' ']).any(is_hint)
        && (value.len() >= 8 || is_password)
        && !value.contains("://")
}

/// Whether the value of a variable that is named like a secret is plainly none.
fn is_setting(value: &str) -> bool {
    let is_path =
        ["/", "./", "~/"].iter().any(|start| value.starts_with(start)) && !looks_random(value.as_bytes());
    let is_reference = value.starts_with('$') && !value.contains('-') && is_placeholder(value.as_bytes());
    is_path || is_reference || ["", "true", "false", "0", "1"].contains(&value.to_ascii_lowercase().as_str())
}

fn without_passwords(value: &str) -> String {
    let mut passwords = Vec::new();
    assignment::scan_urls(value.as_bytes(), &mut passwords);
    let mut value = value.to_owned();
    passwords.iter().rev().for_each(|span| value.replace_range(span.start..span.end, MASK));
    value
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
        && value != MASK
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
    fn mask_replaces_only_secret_values() {
        let text = "# Settings: local\r\nPORT=3000\nEMPTY=\nexport DB_PASSWORD=abc # short\rAPI_KEY: 'it\\'s-tulip'\n\
            NAME=\"open\nPRIVATE_KEY=\"one\ntwo\"\n# OLD_TOKEN=tulip\nURL=postgres://app:tulip42@db/app\n\
            PW_SECRET=${PW:-tulip}\nUSE_AUTH=true";
        let expected = "# Settings: local\r\nPORT=3000\nEMPTY=\nexport DB_PASSWORD=REDACTED_SECRET # short\rAPI_KEY: 'REDACTED_SECRET'\n\
            NAME=\"open\nPRIVATE_KEY=\"REDACTED_SECRET\"\n# OLD_TOKEN=REDACTED_SECRET\nURL=postgres://app:REDACTED_SECRET@db/app\n\
            PW_SECRET=REDACTED_SECRET\nUSE_AUTH=true";
        assert_eq!(mask_env_file(text, &Redactor::default()).as_deref(), Some(expected));
        assert_eq!(mask_env_file("PORT=3000\n", &Redactor::default()), None);
    }

    #[test]
    fn open_quote_or_final_backslash_hides_no_later_secret() {
        for first in [r#"NAME="shop"#, r#"FOLDER="C:\\shop\\""#] {
            let text = format!("{first}\nA_KEY=swordfish\nB_KEY=\"blue moon\"\n");
            assert_eq!(env_file_secrets(&text), ["swordfish", "blue moon"], "{first}");
        }
    }
}
