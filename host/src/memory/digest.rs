//! The form of a digest: its name, its front matter, and the checks that each one passes.

use std::path::Path;

use jiff::civil::Date;
use serde_norway::{Mapping, Value};

use crate::system::{Text, yaml};

const MAX_BYTES: usize = 1 << 20;
const MAX_FRONT_MATTER_BYTES: usize = 16 << 10;
const MAX_NAME_BYTES: usize = 120;

/// Why a text is not a valid digest.
#[derive(Debug, thiserror::Error)]
pub enum DigestError {
    #[error("a digest starts with front matter between two `---` lines, of 16 KiB at most")]
    NoFrontMatter,
    #[error("the front matter is not valid YAML: {0}")]
    Yaml(yaml::YamlError),
    #[error("`type` must be `digest`")]
    Type,
    #[error("`{0}` is empty")]
    Empty(&'static str),
    #[error("`date` must be a date such as 2026-01-31")]
    Date,
    #[error("`body` is too long; a digest has 1 MiB at most")]
    TooLong,
    #[error("cannot be read: {0}")]
    Unreadable(std::io::Error),
}

/// What a valid digest says.
#[derive(Debug)]
pub struct Digest {
    /// The id of its chat, unless the user removed it.
    pub session: Option<String>,
    pub body: String,
}

/// Text as part of a file name, a `[[link]]` and a quoted YAML string, or `None` if none is left.
pub fn link_name(text: &str) -> Option<String> {
    let breaks = |character: char| {
        character.is_control()
            || "/\\:*?\"<>|[]#^`".contains(character)
            || matches!(u32::from(character), 0x200b | 0x200e | 0x200f | 0x202a..=0x202e | 0x2066..=0x2069 | 0xfeff | 0xfffe | 0xffff)
    };
    // `%%` opens a comment in Obsidian.
    let plain = text.replace(breaks, " ").replace("%%", " ");
    let words: Vec<_> = plain.split_whitespace().filter(|word| word.contains(|c: char| c != '.')).collect();
    let name = words.join(" ");
    let name = name[..name.floor_char_boundary(MAX_NAME_BYTES)].trim_matches(['.', ' ']);
    // A link to `a.md` would lead to the file `a.md`, not `a.md.md`.
    let name = match name.rsplit_once('.') {
        Some((stem, extension)) if extension.eq_ignore_ascii_case("md") => format!("{stem} {extension}"),
        _ => name.to_owned(),
    };
    (!name.is_empty()).then_some(name)
}

/// The text of a digest's file. `chat` comes from [`link_name`].
pub fn render(chat: &str, session: &str, date: Date, distiller: Option<&str>, body: &str) -> String {
    let body = super::inert::inert(body);
    // A JSON string is also a YAML string.
    let author =
        distiller.map(|name| format!("distiller: {}\n", serde_json::Value::from(name))).unwrap_or_default();
    format!(
        "---\ntype: digest\nsource: \"[[{chat}]]\"\ndate: {date}\nsession: \"{session}\"\n{author}---\n\n{body}\n"
    )
}

/// Reads and checks a digest's file, which need not exist.
pub fn read(path: &Path) -> Result<Option<Digest>, DigestError> {
    match std::fs::metadata(path) {
        Ok(file) if file.len() > MAX_BYTES as u64 => Err(DigestError::TooLong),
        Ok(file) if file.is_file() => {
            let text = Text::open(path, MAX_BYTES as u64).and_then(Text::undamaged);
            check(&text.map_err(DigestError::Unreadable)?.content).map(Some)
        }
        _ => Ok(None),
    }
}

/// Checks a digest as the host writes it, or as an editor saved it.
pub fn check(text: &str) -> Result<Digest, DigestError> {
    if text.len() > MAX_BYTES {
        return Err(DigestError::TooLong);
    }
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut lines = text.trim_start_matches('\u{feff}').trim_start().lines();
    let opened = lines.next().is_some_and(|line| line.trim_end() == "---");
    let lines: Vec<_> = lines.collect();
    let end = lines.iter().position(|line| matches!(line.trim_end(), "---" | "...")).filter(|_| opened);
    let end = end.ok_or(DigestError::NoFrontMatter)?;
    let front = lines[..end].join("\n");
    if front.len() > MAX_FRONT_MATTER_BYTES {
        return Err(DigestError::NoFrontMatter);
    }
    let fields: Option<Mapping> = yaml::parse(&front).map_err(DigestError::Yaml)?;
    let field = |name: &str| {
        let named = |key: &Value| key.as_str().is_some_and(|key| key.eq_ignore_ascii_case(name));
        fields.iter().flatten().find(|(key, _)| named(key)).and_then(|(_, value)| scalar(value))
    };
    if !field("type").is_some_and(|kind| kind.eq_ignore_ascii_case("digest")) {
        return Err(DigestError::Type);
    }
    if field("source").is_none_or(|source| source.trim_matches(['[', ']', ' ']).is_empty()) {
        return Err(DigestError::Empty("source"));
    }
    let day = field("date").and_then(|date| date.split(['T', ' ']).next()?.parse::<Date>().ok());
    day.ok_or(DigestError::Date)?;
    let body = lines[end + 1..].join("\n").trim().to_owned();
    if body.is_empty() {
        return Err(DigestError::Empty("body"));
    }
    Ok(Digest { session: field("session"), body })
}

/// YAML reads an unquoted `[[link]]` as a list in a list.
fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.trim().to_owned()),
        Value::Number(number) => Some(number.to_string()),
        Value::Sequence(items) => items.first().and_then(scalar),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const VALID: &str = "---\ntype: digest\nsource: \"[[chat]]\"\ndate: 2026-01-31\n---\n\nNotes\n";

    #[test]
    fn each_fault_names_its_field() {
        for (old, new, field) in [
            ("digest", "note", "`type`"),
            ("[[chat]]", "[[ ]]", "`source`"),
            ("01-31", "02-31", "`date`"),
            ("Notes", " ", "`body`"),
        ] {
            let error = check(&VALID.replace(old, new)).unwrap_err().to_string();
            assert!(error.contains(field), "{error}");
        }
    }

    #[test]
    fn what_editors_save_is_still_valid() {
        for text in [
            format!("\u{feff}\n{}", VALID.replace('\n', "\r\n")),
            VALID.replace('\n', "\r"),
            VALID.replace('"', ""),
            VALID.replace("type: digest", "tags:\n  - work\nType: 'Digest' "),
            VALID.replace("01-31", "01-31T09:30"),
        ] {
            assert_eq!(check(&text).unwrap().body, "Notes", "{text}");
        }
    }

    #[test]
    fn any_title_makes_one_file_name_and_a_valid_digest() {
        let alphabet: Vec<char> = "a库Я./\\\"'[]|#^:%\n\0 \u{202e}\u{2028}\u{85}😀".chars().collect();
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..500 {
            let title: String =
                (0..random.usize(..200)).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
            let Some(name) = link_name(&title) else { continue };
            assert!(name.len() <= MAX_NAME_BYTES && !name.starts_with('.'), "{name:?}");
            assert!(!name.contains(['/', '[', ']', '|', '#', '\n', '\0']), "{name:?}");
            assert!(
                check(&render(&name, "1", Date::default(), Some("extract"), "Notes")).is_ok(),
                "{name:?}"
            );
        }
    }
}
