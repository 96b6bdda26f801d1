//! A file's character encoding. Its byte order mark or the `encoding` argument decides it, and nothing guesses.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

pub const NAME_ENCODING: &str = "give its `encoding`, such as windows-1252 or shift_jis";

/// The encoding of a file that starts with `start`. `None` when neither a mark nor a label gives one.
pub fn declared(start: &[u8], label: Option<&str>) -> Result<Option<&'static Encoding>, String> {
    let named = label.map(str::trim).filter(|label| !label.is_empty()).map(by_label).transpose()?;
    // The mark of UTF-32 starts with that of UTF-16.
    let marked = Encoding::for_bom(start)
        .filter(|_| !start.starts_with(b"\xFF\xFE\0\0"))
        .map(|(encoding, _)| encoding);
    match (marked, named) {
        (Some(marked), Some(named)) if marked != named && !(is_utf16(marked) && is_utf16(named)) => {
            Err(format!(
                "its byte order mark says that it is {}, not {}; leave out `encoding`",
                marked.name(),
                named.name()
            ))
        }
        _ => Ok(marked.or(named)),
    }
}

/// Also takes the spellings of Python and Windows, such as `latin-1`, `euc_jp` and `cp932`.
fn by_label(label: &str) -> Result<&'static Encoding, String> {
    let lower = label.to_ascii_lowercase();
    let alias = match lower.as_str() {
        "cp932" => "shift_jis",
        "cp936" => "gbk",
        "cp949" => "euc-kr",
        "cp950" => "big5",
        "utf16" => "utf-16",
        other => other,
    };
    let spellings = [alias.to_owned(), alias.replace('_', "-"), alias.replace(['-', '_'], "")];
    let found = spellings.iter().find_map(|spelling| Encoding::for_label_no_replacement(spelling.as_bytes()));
    found.ok_or_else(|| {
        format!("`{label}` is not an encoding; use a label such as shift_jis, gbk, windows-1252 or utf-16le")
    })
}

pub fn is_utf16(encoding: &Encoding) -> bool {
    encoding == UTF_16LE || encoding == UTF_16BE
}

/// Whether some bytes are not UTF-8. A character that the size limit of a read cut in two does not count.
pub fn is_legacy(bytes: &[u8]) -> bool {
    str::from_utf8(bytes)
        .is_err_and(|error| error.error_len().is_some() || bytes.len() < crate::LARGEST_READ as usize)
}

/// The text, with any byte order mark as its first character. Fails unless it encodes back to the same bytes.
pub fn decode(file: &[u8], encoding: &'static Encoding) -> Result<String, String> {
    let name = encoding.name();
    let text = encoding
        .decode_without_bom_handling_and_without_replacement(file)
        .ok_or_else(|| format!("it is not valid {name}"))?;
    match encode(&text, encoding) {
        Ok(bytes) if bytes == file => Ok(text.into_owned()),
        _ => Err(format!(
            "it has {name} bytes that would not be written back as they are; edit only ASCII, without `encoding`"
        )),
    }
}

pub fn encode(text: &str, encoding: &'static Encoding) -> Result<Vec<u8>, String> {
    if is_utf16(encoding) {
        let bytes = if encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
        return Ok(text.encode_utf16().flat_map(bytes).collect());
    }
    let (bytes, _, has_unmappable) = encoding.encode(text);
    // An encoder also turns a few characters into others that look alike.
    let keeps =
        |text: &str, bytes: &[u8]| encoding == UTF_8 || encoding.decode_without_bom_handling(bytes).0 == text;
    if !has_unmappable && keeps(text, &bytes) {
        return Ok(bytes.into_owned());
    }
    let lost = text.chars().map(String::from).find(|letter| !keeps(letter, &encoding.encode(letter).0));
    Err(format!("{} has no `{}`", encoding.name(), lost.unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use encoding_rs::{SHIFT_JIS, WINDOWS_1252};

    use super::*;

    #[test]
    fn mark_wins_and_a_label_that_contradicts_it_is_refused() {
        assert_eq!(declared(b"\xFE\xFF\0a", Some("UTF-16")), Ok(Some(UTF_16BE)));
        assert_eq!(declared(b"caf\xE9", Some("Latin-1")), Ok(Some(WINDOWS_1252)));
        assert_eq!(declared(b"caf\xE9", Some("")), Ok(None));
        assert!(declared(b"\xEF\xBB\xBFa", Some("cp932")).unwrap_err().contains("UTF-8, not Shift_JIS"));
        assert!(declared(b"", Some("klingon")).unwrap_err().contains("`klingon`"));
    }

    #[test]
    fn character_that_would_be_lost_or_swapped_is_named() {
        assert_eq!(encode("a€", SHIFT_JIS).unwrap_err(), "Shift_JIS has no `€`");
        assert_eq!(encode("¥5", SHIFT_JIS).unwrap_err(), "Shift_JIS has no `¥`");
        // Shift JIS has two codes for this sign, and an encoder writes the other.
        assert!(decode(b"\x87\x90", SHIFT_JIS).unwrap_err().contains("written back"));
    }
}
