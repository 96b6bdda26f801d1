//! Turns HTML into Markdown-like text in one pass over its tokens, so nesting costs no stack.

use html5gum::{DefaultEmitter, StartTag, Token, Tokenizer};
use url::Url;

const MAX_INDENT: usize = 8;

pub fn to_text(html: &str, base: &Url) -> String {
    let mut emitter = DefaultEmitter::<()>::default();
    emitter.naively_switch_states(true);
    let mut writer = Writer::default();
    for token in Tokenizer::new_with_emitter(html, emitter).flatten() {
        match token {
            Token::StartTag(tag) => writer.open(&tag, base),
            Token::EndTag(tag) => writer.close(&String::from_utf8_lossy(&tag.name)),
            Token::String(text) => writer.words(&String::from_utf8_lossy(&text.value)),
            _ => {}
        }
    }
    writer.end_preformatted();
    writer.text
}

/// Breaks, spaces and opening marks wait for the next word, so an empty element leaves no trace.
#[derive(Default)]
struct Writer {
    text: String,
    breaks: usize,
    space: bool,
    line_mark: String,
    word_mark: String,
    /// The element whose content is left out, and how many elements with that name are open.
    hidden: Option<(String, usize)>,
    /// The text of the open `pre` element.
    preformatted: Option<String>,
    link: Option<Url>,
    /// Where relative links start, if the page names that.
    base: Option<Url>,
    /// For each open list, the next item's number when the list is numbered.
    lists: Vec<Option<usize>>,
    in_row: bool,
}

impl Writer {
    fn open(&mut self, tag: &StartTag<()>, base: &Url) {
        let name = String::from_utf8_lossy(&tag.name);
        let name: &str = &name;
        let attribute = |key: &str| {
            tag.attributes.get(key.as_bytes()).map(|found| String::from_utf8_lossy(&found.value).into_owned())
        };
        let address = attribute("href").and_then(|href| self.base.as_ref().unwrap_or(base).join(&href).ok());
        if name == "base" && self.base.is_none() {
            self.base = address;
            return;
        }
        // `main` is always shown, even after a `nav` that was never closed.
        if name == "main" {
            self.hidden = None;
        }
        if let Some((hidden, depth)) = &mut self.hidden {
            *depth += usize::from(hidden.as_str() == name && !tag.self_closing);
            return;
        }
        if let Some(preformatted) = &mut self.preformatted {
            if name == "br" {
                preformatted.push('\n');
            } else if name == "sup" {
                preformatted.push('^');
            }
            return;
        }
        match name {
            "script" | "style" | "noscript" | "template" | "svg" | "iframe" | "nav" if !tag.self_closing => {
                self.hidden = Some((name.into(), 1));
            }
            "title" | "h1" | "h2" | "h3" | "h4" | "h5" | "h6" => {
                self.line_mark = "#".repeat(name[1..].parse().unwrap_or(1)) + " ";
            }
            "ul" => self.lists.push(None),
            "ol" => {
                self.lists.push(Some(attribute("start").and_then(|start| start.parse().ok()).unwrap_or(1)))
            }
            "li" => self.item(),
            "blockquote" => self.line_mark = "> ".into(),
            "pre" => self.preformatted = Some(String::new()),
            "code" => self.word_mark.push('`'),
            "sup" => self.word_mark.push('^'),
            "tr" => self.in_row = false,
            "td" | "th" if self.in_row => self.words(" | "),
            "td" | "th" => self.in_row = true,
            "img" => {
                if let Some(alt) = attribute("alt").filter(|alt| !alt.trim().is_empty()) {
                    self.words(&format!("(image: {alt})"));
                }
            }
            "a" => {
                self.end_link();
                let is_in_page = attribute("href").is_some_and(|href| href.starts_with('#'));
                self.link =
                    address.filter(|url| !is_in_page && matches!(url.scheme(), "http" | "https" | "mailto"));
                if self.link.is_some() {
                    self.word_mark.push('[');
                }
            }
            _ => {}
        }
        self.break_for(name);
    }

    fn close(&mut self, name: &str) {
        if let Some((hidden, depth)) = &mut self.hidden {
            *depth -= usize::from(hidden.as_str() == name);
            if *depth == 0 {
                self.hidden = None;
            }
            return;
        }
        match name {
            "pre" => self.end_preformatted(),
            _ if self.preformatted.is_some() => return,
            "title" | "h1" | "h2" | "h3" | "h4" | "h5" | "h6" | "li" | "blockquote" => self.line_mark.clear(),
            "ul" | "ol" => {
                self.lists.pop();
            }
            "code" => self.end_mark('`', "`"),
            "sup" => self.end_mark('^', ""),
            "a" => self.end_link(),
            _ => {}
        }
        self.break_for(name);
    }

    fn words(&mut self, text: &str) {
        if self.hidden.is_some() {
            return;
        }
        if let Some(preformatted) = &mut self.preformatted {
            preformatted.push_str(text);
            return;
        }
        for (index, word) in text.split(char::is_whitespace).enumerate() {
            self.space |= index > 0;
            if !word.is_empty() {
                self.put(word);
            }
        }
    }

    fn put(&mut self, word: &str) {
        if !self.text.is_empty() {
            self.text.push_str(match self.breaks {
                0 if self.space => " ",
                0 => "",
                1 => "\n",
                _ => "\n\n",
            });
        }
        self.text.extend(self.line_mark.drain(..).chain(self.word_mark.drain(..)));
        self.text.push_str(word);
        self.breaks = 0;
        self.space = false;
    }

    fn break_for(&mut self, name: &str) {
        let breaks = match name {
            "p" | "ul" | "ol" if !self.lists.is_empty() => 1,
            "p" | "ul" | "ol" | "dl" | "table" | "pre" | "blockquote" | "hr" | "section" | "article"
            | "main" | "title" | "h1" | "h2" | "h3" | "h4" | "h5" | "h6" => 2,
            "br" | "div" | "li" | "tr" | "dt" | "dd" | "header" | "footer" | "aside" | "summary"
            | "caption" | "figcaption" | "form" | "option" => 1,
            _ => 0,
        };
        self.breaks = self.breaks.max(breaks);
    }

    fn item(&mut self) {
        let indent = "  ".repeat(self.lists.len().saturating_sub(1).min(MAX_INDENT));
        self.line_mark = match self.lists.last_mut() {
            Some(Some(next)) => {
                let number = *next;
                *next = number.saturating_add(1);
                format!("{indent}{number}. ")
            }
            _ => format!("{indent}- "),
        };
    }

    fn end_link(&mut self) {
        if let Some(url) = self.link.take() {
            self.end_mark('[', &format!("]({url})"));
        }
    }

    fn end_mark(&mut self, opening: char, closing: &str) {
        if self.word_mark.ends_with(opening) {
            self.word_mark.pop();
        } else {
            self.text.push_str(closing);
        }
    }

    fn end_preformatted(&mut self) {
        if let Some(code) = self.preformatted.take() {
            let longest_run = code.split(|character| character != '`').map(str::len).max().unwrap_or(0);
            let fence = "`".repeat(longest_run.max(2) + 1);
            self.put(&format!("{fence}\n{}\n{fence}", code.trim_matches('\n')));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(html: &str) -> String {
        to_text(html, &Url::parse("https://example.com/docs/").unwrap())
    }

    #[test]
    fn headings_links_and_entities_read_as_markdown() {
        assert_eq!(
            text("<H2>Tea &amp; cake</H2><p>See\n <a href=a>the <code>menu</code></a>.<a href=b></a>"),
            "## Tea & cake\n\nSee [the `menu`](https://example.com/docs/a)."
        );
    }

    #[test]
    fn links_start_from_the_base_that_the_page_names() {
        assert!(text("<base href=/v2/><a href=guide>Guide</a>").ends_with("/v2/guide)"));
    }

    #[test]
    fn scripts_styles_and_navigation_are_left_out() {
        assert_eq!(
            text("<script>a<b</script><style>p{}</style><nav><nav>x</nav>y</nav><svg/>shown"),
            "shown"
        );
    }

    #[test]
    fn lists_and_tables_keep_their_shape() {
        assert_eq!(text("<ol><li>a<ul><li>b</ul><li>c</ol>"), "1. a\n  - b\n2. c");
        assert_eq!(text("<table><tr><th>a<th>b<tr><td>1<td>2</table>"), "a | b\n1 | 2");
    }

    #[test]
    fn exponents_and_list_numbers_keep_their_value() {
        assert_eq!(text("2<sup>32</sup> bytes<sup></sup>."), "2^32 bytes.");
        assert_eq!(text("<ol start=5><li>a<li>b</ol>"), "5. a\n6. b");
    }

    #[test]
    fn preformatted_text_keeps_its_spaces_even_when_unclosed() {
        assert_eq!(text("<pre><code>a\n  <b>b</b></code></pre>"), "```\na\n  b\n```");
        assert_eq!(text("<pre>a  b"), "```\na  b\n```");
    }
}
