//! Tells what a response holds, and decodes it.

use encoding_rs::{Encoding, UTF_8};
use url::Url;

use crate::html;

#[derive(Debug, PartialEq)]
pub enum Content {
    Text(String),
    Json(String),
    Binary,
}

pub fn read(url: &Url, content_type: &str, body: &[u8]) -> Content {
    let content_type = content_type.to_ascii_lowercase();
    let media = content_type.split(';').next().unwrap_or_default().trim();
    let start = String::from_utf8_lossy(&body[..body.len().min(1024)]).to_ascii_lowercase();
    let is_html = matches!(media, "text/html" | "application/xhtml+xml")
        || (media.is_empty() && (start.contains("<!doctype html") || start.contains("<html")));
    // A `meta` element that could be read as ASCII is wrong when it names UTF-16.
    let in_page = || charset(&start).filter(|_| is_html).map(Encoding::output_encoding);
    let (text, _, _) = charset(&content_type).or_else(in_page).unwrap_or(UTF_8).decode(body);
    let is_media =
        ["image/", "audio/", "video/", "font/", "application/pdf"].iter().any(|kind| media.starts_with(kind));
    if (is_media && !media.ends_with("+xml")) || text.bytes().take(8192).any(|byte| byte == 0) {
        Content::Binary
    } else if is_html {
        Content::Text(html::to_text(&text, url))
    } else if media.ends_with("json") {
        Content::Json(text.into_owned())
    } else {
        Content::Text(text.into_owned())
    }
}

fn charset(text: &str) -> Option<&'static Encoding> {
    let value = text.split_once("charset=")?.1.trim_start_matches(['"', '\'', ' ']);
    Encoding::for_label(value.split(['"', '\'', ' ', ';', '>', '/']).next()?.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn content(content_type: &str, body: &[u8]) -> Content {
        read(&Url::parse("https://example.com").unwrap(), content_type, body)
    }

    #[test]
    fn charset_comes_from_the_header_or_the_page() {
        assert_eq!(content("Text/Plain; Charset=ISO-8859-1", b"caf\xE9"), Content::Text("café".into()));
        assert_eq!(content("text/html", b"<meta charset='latin1'>caf\xE9"), Content::Text("café".into()));
    }

    #[test]
    fn json_and_binary_content_are_told_from_text() {
        assert_eq!(content("application/ld+json", b"\xEF\xBB\xBF{}"), Content::Json("{}".into()));
        assert_eq!(content("application/pdf", b"%PDF-1.7"), Content::Binary);
        assert_eq!(content("", b"PK\x03\x04\0"), Content::Binary);
    }
}
