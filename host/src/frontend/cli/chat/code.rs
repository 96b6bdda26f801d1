//! Colours the lines of a code block as they arrive.

use anstyle::{AnsiColor, Style};
use synoptic::{Highlighter, TokOpt, from_extension};

use super::screen::{CYAN, DIM, GREEN, PLAIN, YELLOW};

/// The highlighter rereads all earlier lines for each new one, so it is reset after this many.
const MAX_LINES: usize = 200;
const MAX_LINE_BYTES: usize = 1000;

pub struct Code {
    highlighter: Option<Highlighter>,
    extension: String,
    lines: usize,
}

impl Code {
    /// `language` is the word after the opening fence.
    pub fn new(language: &str) -> Self {
        let language = language.to_lowercase();
        let extension = match language.as_str() {
            "rust" => "rs",
            "python" => "py",
            "javascript" => "js",
            "typescript" => "ts",
            "ruby" => "rb",
            "golang" => "go",
            "c++" => "cpp",
            "csharp" | "c#" => "cs",
            "kotlin" => "kt",
            "shell" | "zsh" | "console" => "sh",
            "patch" => "diff",
            other => other,
        };
        Self { highlighter: None, extension: extension.into(), lines: 0 }
    }

    /// `line` is safe for the terminal. Its text stays exactly as it is.
    pub fn line(&mut self, line: &str) -> String {
        if self.lines.is_multiple_of(MAX_LINES) {
            self.highlighter = from_extension(&self.extension, 1);
        }
        let (row, code) = (self.lines % MAX_LINES, line.trim_start_matches('\t'));
        self.lines += 1;
        let Some(highlighter) = &mut self.highlighter else { return line.into() };
        // The highlighter would turn a tab into a space.
        let is_plain = code.len() > MAX_LINE_BYTES || code.contains('\t');
        highlighter.append(if is_plain { "" } else { code });
        if is_plain {
            return line.into();
        }
        let paint = |token| match token {
            TokOpt::Some(text, kind) => format!("{0}{text}{0:#}", style(&kind)),
            TokOpt::None(text) => text,
        };
        line[..line.len() - code.len()].to_owned()
            + &highlighter.line(row, code).into_iter().map(paint).collect::<String>()
    }
}

fn style(kind: &str) -> Style {
    match kind {
        "keyword" | "boolean" | "tag" => AnsiColor::Magenta.on_default(),
        "string" | "character" | "insertion" => GREEN,
        "deletion" => AnsiColor::Red.on_default(),
        "comment" => DIM,
        "digit" => YELLOW,
        "function" | "macro" | "key" | "type" | "struct" => CYAN,
        _ => PLAIN,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colour_is_added_and_no_character_changes() {
        let styles = regex::Regex::new("\x1b\\[[0-9;]*m").unwrap();
        for language in ["rust", "Python", "json", "diff", "sh", "none"] {
            let mut code = Code::new(language);
            for line in ["\tlet é = \"日本\"; // 😀 \\\"", "/* a", "", "b\tc */ fn f() {}", "-'x"].repeat(50)
            {
                assert_eq!(styles.replace_all(&code.line(line), ""), line, "{language}");
            }
        }
        assert!(Code::new("rust").line("let a = 1;").starts_with("\x1b[35mlet"));
    }
}
