//! Picks the secret values out of process variables and env files, in the dialects of the common loaders.

use std::ops::Range;

use percent_encoding::percent_decode_str;

use super::name::Name;
use super::value::{is_placeholder, is_word, looks_like_token, looks_random};
use super::{Redactor, url};

/// It is valid in a URL, needs no quotes, and reads as a placeholder to the redactor.
const MASK: &str = "REDACTED_SECRET";
/// A shorter value would match all over ordinary text.
const MIN_LENGTH: usize = 5;
const QUOTES: [char; 3] = ['"', '\'', '`'];
/// Last words of a name that make any value a secret.
const PASSWORD_WORDS: [&str; 5] = ["PASS", "PW", "PAT", "CREDENTIAL", "CREDENTIALS"];
/// Words in a name that make its value a secret, unless the value is a plain word or a number, as in
/// `SORT_KEY=created_at` or `TOKEN_TTL=900`.
const HINT_WORDS: [&str; 7] = ["KEY", "SALT", "AUTH", "COOKIE", "SECRET", "PASSWORD", "TOKEN"];
/// Values that are common in source code and logs.
const ORDINARY: &str = "password secret postgres changeme example default development production localhost disabled \
    enabled required admin guest false mysql redis minio local testing debug token";

/// One `NAME=value` of an env file.
struct EnvEntry<'a> {
    name: &'a str,
    /// Where the value is, without its quotes.
    value: Range<usize>,
}

/// The values of the variables that are named like secrets, and the passwords of URLs.
pub fn env_secrets(variables: impl Iterator<Item = (String, String)>) -> Vec<String> {
    let mut secrets = Vec::new();
    for (name, value) in variables {
        collect_secrets(&value, is_named_secret(&name, &value), &mut secrets);
    }
    secrets
}

/// The secrets of an env file, in each form that a loader may give to the app.
///
/// A plain word that the file also uses openly is left out, as with `postgres://shop:shop@db/shop`.
pub fn env_file_secrets(text: &str) -> Vec<String> {
    let mut secrets = Vec::new();
    for entry in entries(text) {
        let value = &text[entry.value];
        for form in forms(value) {
            collect_secrets(&form, is_secret(entry.name, &form), &mut secrets);
        }
    }
    let mut seen = std::collections::HashSet::new();
    secrets.retain(|secret| seen.insert(secret.clone()));
    if secrets.iter().any(|secret| is_word(secret.as_bytes())) {
        let masked = masked(text);
        let values = entries(&masked).map(|entry| &masked[entry.value]);
        let open: std::collections::HashSet<_> =
            values.flat_map(|value| value.split(['/', ':', '@', '?', ' '])).collect();
        secrets.retain(|secret| !(is_word(secret.as_bytes()) && open.contains(secret.as_str())));
    }
    secrets
}

/// The variables that an env file sets. Only `\n` and `\"` within double quotes are unescaped.
pub fn env_variables(text: &str) -> Vec<(String, String)> {
    let (mut variables, mut done) = (Vec::new(), 0);
    for EnvEntry { name, value } in entries(text) {
        let before = &text[..value.start];
        if value.start < done
            || before.rsplit(['\n', '\r']).next().is_some_and(|line| line.trim_start().starts_with('#'))
        {
            continue;
        }
        done = value.end;
        let written = &text[value];
        let value = if before.ends_with('"') {
            written.replace("\\n", "\n").replace("\\\"", "\"")
        } else {
            written.to_owned()
        };
        variables.push((name.to_owned(), value));
    }
    variables
}

/// An env file with a placeholder for each secret value, or `None` if it holds no secret.
///
/// A short or common password is replaced too. Redacting it from output would damage other text, but here only
/// the value changes.
pub fn mask_env_file(text: &str, redactor: &Redactor) -> Option<String> {
    // A token in a comment, or the password in a connection string.
    Some(redactor.redact(&masked(text)).into_string()).filter(|masked| masked != text)
}

fn masked(text: &str) -> String {
    let (mut masked, mut done) = (String::new(), 0);
    for EnvEntry { name, value } in entries(text) {
        // The lines within a secret's quotes are gone with it.
        if value.start < done {
            continue;
        }
        let written = &text[value.clone()];
        let spans = if forms(written).iter().any(|form| is_secret(name, form) && !is_setting(form)) {
            Vec::from([value])
        } else if written.contains('\n') {
            Vec::new()
        } else {
            passwords(written).map(|span| value.start + span.start..value.start + span.end).collect()
        };
        for span in spans {
            masked.extend([&text[done..span.start], MASK]);
            done = span.end;
        }
    }
    masked + &text[done..]
}

/// Lines that do not parse are skipped. A line within quotes is also read on its own, as a quote that was left
/// open would hide the entries after it. A key that is commented out may still be valid.
fn entries(text: &str) -> impl Iterator<Item = EnvEntry<'_>> {
    let offset = move |part: &str| part.as_ptr().addr() - text.as_ptr().addr();
    text.split(['\n', '\r']).filter_map(move |line| {
        let (name, bare) = line
            .split_once('=')
            .filter(|(name, _)| !name.contains(": "))
            .or_else(|| line.split_once(": "))?;
        let bare = bare.trim_start_matches([' ', '\t']);
        let written = if name.trim_start().starts_with('#') { bare } else { &text[offset(bare)..] };
        let value = quoted(written, bare.len()).unwrap_or_else(|| unquoted(bare));
        let name = name.trim().rsplit([' ', '#', '\u{feff}']).next()?;
        Some(EnvEntry { name, value: offset(value)..offset(value) + value.len() })
    })
}

/// The inside of the quotes that open `text`, which may span lines. Its first line has `line_length` bytes.
fn quoted(text: &str, line_length: usize) -> Option<&str> {
    let quote = text.chars().next().filter(|c| QUOTES.contains(c))?;
    let inside = &text[1..];
    let mut is_escaped = false;
    let escaping = inside.find(|c: char| {
        let closes = c == quote && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        closes
    });
    // Loaders differ on whether a backslash escapes in single quotes.
    let end = escaping.filter(|end| quote == '"' || *end < line_length).or_else(|| inside.find(quote))?;
    Some(&inside[..end])
}

/// `text` without a comment, and without a quote that never closes.
fn unquoted(text: &str) -> &str {
    let end = [" #", "\t#"].into_iter().filter_map(|comment| text.find(comment)).min();
    let value = text[..end.unwrap_or(text.len())].trim_end().trim_start_matches(QUOTES);
    if value.starts_with("# ") { &value[..0] } else { value }
}

/// The value as written, and as other loaders read it: unescaped, cut at `#`, or the default of `${NAME:-default}`.
fn forms(value: &str) -> Vec<String> {
    let mut forms = vec![value.to_owned()];
    if value.contains('\\') {
        let escapes = [("\\n", "\n"), ("\\\"", "\""), ("\\'", "'"), ("\\$", "$"), ("\\\\", "\\")];
        forms.push(escapes.iter().fold(value.to_owned(), |text, (from, to)| text.replace(from, to)));
    }
    forms.extend(value.split_once('#').map(|(before, _)| before.to_owned()));
    let expansion = value.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
    forms.extend(
        expansion.and_then(|inside| Some(inside.split_once(['-', '='])?.1.trim_matches(QUOTES).to_owned())),
    );
    forms
}

fn is_secret(name: &str, value: &str) -> bool {
    is_named_secret(name, value) || looks_generated(value) && !is_public(name)
}

fn is_public(name: &str) -> bool {
    ["PUBLIC", "PUBLISHABLE"].iter().any(|word| name.to_ascii_uppercase().contains(word))
}

fn is_named_secret(name: &str, value: &str) -> bool {
    let upper = name.to_ascii_uppercase();
    let stem = upper.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_');
    let mut words = stem.split('_');
    let is_plain = value.len() < 8 || value.contains("://") || value.len() < 24 && is_word(value.as_bytes());
    let is_number = value.bytes().all(|byte| byte.is_ascii_digit());
    let is_hinted = words.clone().any(|word| HINT_WORDS.contains(&word))
        && !is_plain
        && !is_number
        && !value.contains([' ', '.']);
    let is_named = Name::of(stem.as_bytes())
        .is_some_and(|name| name != Name::Cookie && name != Name::Signature && stem != "PWD")
        || words.next_back().is_some_and(|last| {
            PASSWORD_WORDS.contains(&last) || HINT_WORDS[..4].contains(&last) && !is_plain
        });
    !is_public(name) && (is_named || is_hinted)
}

/// Whether the value of a variable that is named like a secret is plainly none.
fn is_setting(value: &str) -> bool {
    let is_reference = value.starts_with('$') && is_placeholder(value.as_bytes());
    is_path(value)
        || is_reference
        || ["", "true", "false", "0", "1"].contains(&value.to_ascii_lowercase().as_str())
}

fn is_path(value: &str) -> bool {
    ["/", "./", "~/"].iter().any(|start| value.starts_with(start)) && !looks_random(value.as_bytes())
}

fn looks_generated(value: &str) -> bool {
    let mut words = value.as_bytes().split(|byte| !byte.is_ascii_alphanumeric());
    let has_random_word = words.any(|word| word.len() >= 12 && looks_like_token(word));
    // Of an address with a login, only the password is secret.
    let has_login = passwords(value).next().is_some();
    !value.contains(char::is_whitespace)
        && !has_login
        && (has_random_word || (!value.contains("://") && looks_random(value.as_bytes())))
}

fn passwords(value: &str) -> impl Iterator<Item = Range<usize>> {
    let mut spans = Vec::new();
    url::scan(value.as_bytes(), &mut spans);
    spans.into_iter().map(|span| span.start..span.end)
}

fn collect_secrets(value: &str, is_secret: bool, secrets: &mut Vec<String>) {
    let mut found: Vec<String> = passwords(value).map(|span| value[span].to_owned()).collect();
    let encoded = found.iter().filter(|password| password.contains('%'));
    let decoded: Vec<_> =
        encoded.map(|password| percent_decode_str(password).decode_utf8_lossy().into_owned()).collect();
    found.extend(decoded);
    if is_secret {
        found.push(value.to_owned());
    }
    secrets.extend(found.into_iter().filter(|candidate| could_be_secret(candidate)));
}

/// Whether redacting a value wherever it appears does more good than harm.
pub(super) fn could_be_secret(value: &str) -> bool {
    let is_template = value.starts_with(['$', '<', '*', 'x']) && is_placeholder(value.as_bytes());
    let is_short_number = value.len() <= MIN_LENGTH && value.bytes().all(|byte| byte.is_ascii_digit());
    value.len() >= MIN_LENGTH
        && !is_path(value)
        && !is_template
        && !is_short_number
        && value != MASK
        && !ORDINARY.split_ascii_whitespace().any(|word| value.eq_ignore_ascii_case(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comment_is_no_part_of_a_value() {
        for line in ["API_KEY=swordfish\t# note", "# API_KEY=swordfish # old", "#API_KEY='swordfish' # old"] {
            assert_eq!(env_file_secrets(line), ["swordfish"], "{line}");
        }
    }

    #[test]
    fn value_that_the_app_gets_is_known_in_each_dialect() {
        for (text, value) in [
            ("PW=${PW:-tulip}", "tulip"),
            ("PW: tulip", "tulip"),
            ("PW=tulip#9", "tulip"),
            ("PW=tulip#9", "tulip#9"),
            (r"PW='it\'s-tulip'", "it's-tulip"),
            ("A=1\rexport PW = tulip\rB=2", "tulip"),
            ("URL=postgres://app:tu%40lip@db/app", "tu@lip"),
        ] {
            assert!(env_file_secrets(text).iter().any(|found| found == value), "{text}");
            assert!(!masked(text).contains("lip"), "{text}");
        }
    }

    #[test]
    fn ordinary_words_are_no_secrets() {
        let text = "SORT_KEY=created_at\nSESSION_COOKIE=session\nTOKEN_TTL=86400000\nAUTH_HOST=login.example.com\nPWD=/srv/shop\n";
        assert_eq!((env_file_secrets(text), masked(text)), (Vec::new(), text.to_owned()));
        assert!(
            env_file_secrets("URL=postgres://shopapp:shopapp@db/shopapp\nDB_PASSWORD=shopapp").is_empty()
        );
    }

    #[test]
    fn mask_replaces_only_secret_values() {
        let text = "# Settings: local\r\nPORT=3000\nEMPTY=\nexport DB_PASSWORD=<abc> # short\rAPI_KEY: '<it\\'s-tulip>'\n\
            NAME=\"open\nPRIVATE_KEY=\"<one\ntwo>\"\n# OLD_TOKEN=<tulip>\nURL=postgres://app:<tulip42>@db/app\nUSE_AUTH=true";
        let parts = text.split(['<', '>']).enumerate();
        let expected: String = parts.map(|(index, part)| if index % 2 == 1 { MASK } else { part }).collect();
        assert_eq!(mask_env_file(&text.replace(['<', '>'], ""), &Redactor::default()), Some(expected));
    }

    #[test]
    fn open_quote_or_final_backslash_hides_no_later_secret() {
        for first in [r#"NAME="shop"#, r#"FOLDER="C:\\shop\\""#] {
            let text = format!("{first}\nAPI_KEY=swordfish\nB_KEY=\"blue moon\"\n");
            assert_eq!(env_file_secrets(&text), ["swordfish", "blue moon"], "{first}");
        }
    }
}
