//! Turns the model's Markdown into terminal text, a line at a time, as it arrives.

use termimad::crossterm::style::Color;
use termimad::{Alignment, CompoundStyle, MadSkin};

use super::code::Code;
use super::screen::DIM;
use crate::frontend::terminal;

/// Longer lines and tables are printed unstyled, as is all text on a terminal narrower than `NARROWEST`.
const MAX_STYLED: usize = 16 << 10;
const NARROWEST: usize = 20;

pub struct Markdown {
    skin: MadSkin,
    /// The fence that opened the current code block.
    fence: Option<String>,
    /// Colours that block. Unset without colour.
    code: Option<Code>,
    colour: bool,
    /// A table's columns are known only at its end.
    table: String,
}

impl Markdown {
    pub fn new(colour: bool) -> Self {
        let mut skin = MadSkin::no_style();
        if colour {
            skin = MadSkin::default();
            // No background, so that it suits light and dark terminals.
            skin.inline_code = CompoundStyle::with_fg(Color::DarkCyan);
            skin.code_block.compound_style = CompoundStyle::default();
            skin.headers[0].align = Alignment::Left;
        }
        Self { skin, fence: None, code: None, colour, table: String::new() }
    }

    /// What can be shown now that this line is whole.
    pub fn line(&mut self, line: &str, width: usize) -> String {
        let line = terminal::safe(line);
        let bare = line.trim();
        // Code is neither wrapped nor padded, so that it can be copied.
        if let Some(fence) = &self.fence {
            if bare.starts_with(fence.as_str()) && bare.chars().all(|mark| fence.starts_with(mark)) {
                self.fence = None;
                return self.rule("");
            }
            return self.code.as_mut().map_or(line.clone(), |code| code.line(&line)) + "\n";
        }
        if line.starts_with('|') && self.table.len() <= MAX_STYLED {
            self.table.extend([line.as_str(), "\n"]);
            return String::new();
        }
        let table = self.finish(width);
        self.fence = opening_fence(bare).map(str::to_owned);
        if let Some(fence) = &self.fence {
            let language =
                bare[fence.len()..].split([' ', ',', '{']).find(|word| !word.is_empty()).unwrap_or_default();
            self.code = self.colour.then(|| Code::new(language));
            return table + &self.rule(language);
        }
        if bare.is_empty() || line.starts_with("    ") || line.starts_with('\t') {
            return format!("{table}{line}\n");
        }
        table + self.render(&line, width).as_str()
    }

    /// Ends a reply, and gives what was held back.
    pub fn finish(&mut self, width: usize) -> String {
        self.fence = None;
        let table = std::mem::take(&mut self.table);
        if table.is_empty() { table } else { self.render(table.trim_end(), width) }
    }

    /// The line in place of a fence.
    fn rule(&self, language: &str) -> String {
        let rule = format!("─── {language}");
        if self.colour {
            format!("{DIM}{}{DIM:#}\n", rule.trim_end())
        } else {
            format!("{}\n", rule.trim_end())
        }
    }

    fn render(&self, text: &str, width: usize) -> String {
        if text.len() > MAX_STYLED || width < NARROWEST {
            return format!("{text}\n");
        }
        self.skin.text(&escape_lone_stars(text), Some(width)).to_string()
    }
}

/// The renderer takes a star between spaces, as in `2 * 3`, for emphasis and drops it.
fn escape_lone_stars(text: &str) -> String {
    let (mut escaped, mut in_code, mut after_words) = (String::new(), false, false);
    for word in text.split_inclusive(' ') {
        if !in_code && after_words && word.trim_end() == "*" {
            escaped.push('\\');
        }
        in_code ^= word.matches('`').count() % 2 == 1;
        after_words |= word != " ";
        escaped.push_str(word);
    }
    escaped
}

fn opening_fence(line: &str) -> Option<&str> {
    let mark = line.chars().next().filter(|mark| matches!(mark, '`' | '~'))?;
    let rest = line.trim_start_matches(mark);
    let fence = &line[..line.len() - rest.len()];
    (fence.len() >= 3 && !rest.contains('`')).then_some(fence)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(text: &str, width: usize) -> String {
        let mut markdown = Markdown::new(false);
        let lines: String = text.lines().map(|line| markdown.line(line, width)).collect();
        lines + markdown.finish(width).as_str()
    }

    #[test]
    fn code_stays_as_written() {
        let code = "```\n**a** * b | a line that is longer than the window\n";
        assert_eq!(shown(&format!("````md\n{code}````"), 24), format!("─── md\n{code}───\n"));
    }

    #[test]
    fn a_numbered_list_keeps_its_numbers_and_loses_its_stars() {
        let text = shown("1. **one**\n2. two", 40);
        assert!(text.contains("1. one") && text.contains("2. two"), "{text}");
    }

    #[test]
    fn a_star_between_spaces_stays_unless_it_starts_a_list_item() {
        assert_eq!(shown("* 2 * 3 * 4 and `a * b`", 40).trim(), "• 2 * 3 * 4 and a * b");
    }

    #[test]
    fn a_table_at_the_end_of_a_reply_is_shown() {
        let text = shown("|a|b|\n|-|-|\n|left|right|", 40);
        assert!(text.contains("left") && text.contains('│'), "{text}");
    }
}
