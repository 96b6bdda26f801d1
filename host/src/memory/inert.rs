//! Makes a model's Markdown safe to open: it runs nothing and fetches nothing.

use pulldown_cmark::{Event, Options, Parser, Tag};

/// The text with its HTML, images and control characters as plain text. Code stays as it is.
pub fn inert(markdown: &str) -> String {
    let visible = |character: char| match character {
        '\n' | '\t' => character,
        '\r' => '\n',
        '\0'..' ' => char::from_u32(0x2400 + u32::from(character)).unwrap_or(character),
        _ if character.is_control() => char::REPLACEMENT_CHARACTER,
        _ => character,
    };
    let text: String = markdown.replace("\r\n", "\n").chars().map(visible).collect();
    if !is_active(&text) {
        return text;
    }
    let (mut escaped, mut done) = (String::new(), 0);
    for (event, place) in Parser::new_ext(&text, Options::ENABLE_TABLES).into_offset_iter() {
        if matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_))) && place.start >= done {
            escaped += &(escape(&text[done..place.start]) + &text[place.clone()]);
            done = place.end;
        }
    }
    escaped += &escape(&text[done..]);
    // With the HTML gone, what was code may be code no longer.
    if is_active(&escaped) { escape(&text) } else { escaped }
}

fn escape(text: &str) -> String {
    text.replace('<', "&lt;").replace("![", "!\\[")
}

/// Readers differ on whether they know tables, which changes where code ends.
fn is_active(text: &str) -> bool {
    let mut events = [Options::empty(), Options::ENABLE_TABLES]
        .into_iter()
        .flat_map(|options| Parser::new_ext(text, options));
    events
        .any(|event| matches!(event, Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Image { .. })))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn html_images_and_escape_codes_become_text_and_code_stays() {
        let text =
            "\x1b[2J<img src=x onerror=go()> ![a](https://example.com/a) `Vec<u8>`\n\n```\n<b>![b](c)\n```";
        let expected =
            "␛[2J&lt;img src=x onerror=go()> !\\[a](https://example.com/a) `Vec<u8>`\n\n```\n<b>![b](c)\n```";
        assert_eq!(inert(text), expected);
        assert_eq!(inert("a < b, **c**"), "a < b, **c**");
    }

    #[test]
    fn no_mix_of_markup_stays_active() {
        let pieces = [
            "<div>",
            "<img src=x>",
            "![a](b)",
            "`",
            "```",
            "\n",
            "\n\n",
            "    ",
            "\\",
            "!",
            "|",
            "-|-",
            "> ",
            "[a]: b",
        ];
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..3000 {
            let text: String = (0..12).map(|_| pieces[random.usize(..pieces.len())]).collect();
            assert!(!is_active(&inert(&text)), "{text:?}");
        }
    }
}
