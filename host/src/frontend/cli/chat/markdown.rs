//! Turns the model's Markdown into terminal text, a line at a time, as it arrives.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{Event, Options, Parser, Tag};
use regex::{Captures, Regex};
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
        if line.starts_with("    ") && (bare.starts_with("* ") || bare.starts_with("- ")) {
            let indent = &line[..line.len() - line.trim_start_matches(' ').len()];
            let item = self.render(bare, width.saturating_sub(indent.len()));
            return table + &item.lines().map(|row| format!("{indent}{row}\n")).collect::<String>();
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
        let escaped: Vec<_> = text.lines().map(escape_literal_marks).collect();
        self.skin.text(&escaped.join("\n"), Some(width)).to_string()
    }
}

/// The renderer takes every star and backtick for a mark, and drops it. So each one that CommonMark reads as text
/// is escaped, as in `2 * 3` and `*args`.
fn escape_literal_marks(line: &str) -> String {
    let (mut marks, mut dropped) = (Vec::new(), Vec::new());
    let masked = without_stars_of_code(line);
    for (event, Range { start, end }) in
        Parser::new_ext(&masked, Options::ENABLE_STRIKETHROUGH).into_offset_iter()
    {
        match event {
            Event::Start(Tag::Emphasis) => marks.extend([start..start + 1, end - 1..end]),
            Event::Start(Tag::Strong) => marks.extend([start..start + 2, end - 2..end]),
            Event::Start(Tag::Strikethrough) if line[start..].starts_with("~~") => {
                marks.extend([start..start + 2, end - 2..end])
            }
            Event::Start(Tag::Item) => {
                marks.push(start..end - line[start..end].trim_start().len().saturating_sub(1))
            }
            Event::Code(_) if line[start..].starts_with("``") => {
                let fence = line[start..end].len() - line[start..end].trim_start_matches('`').len();
                dropped.extend([start..start + fence, end - fence..end]);
            }
            Event::Code(_) | Event::Rule => marks.push(start..end),
            _ => {}
        }
    }
    let flags = |ranges: Vec<Range<usize>>| {
        let mut flags = vec![false; line.len()];
        ranges.into_iter().for_each(|range| flags[range].fill(true));
        flags
    };
    let (is_mark, is_dropped) = (flags(marks), flags(dropped));
    let mut escaped = String::new();
    for (at, character) in line.char_indices().filter(|(at, _)| !is_dropped[*at]) {
        if matches!(character, '*' | '`' | '~') && !is_mark[at] && !escaped.ends_with('\\') {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

/// Replaces the stars of globs and products, as in `**/*.rs` and `a*b`, which CommonMark would pair up.
fn without_stars_of_code(line: &str) -> String {
    static STARS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"/\*+|\*+/|\*\.[a-z{*]|(?-u:\b)\*+(?-u:\b)").expect("a valid pattern"));
    STARS.replace_all(line, |found: &Captures| found[0].replace('*', "%")).into_owned()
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
    fn stars_and_backticks_that_mark_nothing_are_shown() {
        for line in [
            "*.rs or **/*.py match.",
            "Use *args and **kwargs",
            "2*3*4 in ~/a or ~/b",
            "src/**/x and a ` alone",
        ] {
            assert_eq!(shown(line, 60).trim(), line);
        }
        assert_eq!(shown("***a*** **b**, *c*. ``d`e`` `*.f` \\*g", 60).trim(), "a b, c. d`e *.f *g");
        assert_eq!(shown("    * **deep**", 60).trim_end(), "    • deep");
    }

    #[test]
    fn a_table_at_the_end_of_a_reply_is_shown() {
        let text = shown("|a|b|\n|-|-|\n|left|right|", 40);
        assert!(text.contains("left") && text.contains('│'), "{text}");
    }
}
