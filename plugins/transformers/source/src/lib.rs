//! Outlines source code that is too long to show: its definitions, with their line numbers.

use cofferdam_sdk::{Origin, Plan, Transformer};
use transformer_lines::{Draft, clip, critical_within, fits, indent, is_diff, number, prints_source, split};

const MODIFIERS: &[&str] = &[
    "pub",
    "pub(crate)",
    "pub(super)",
    "export",
    "default",
    "async",
    "unsafe",
    "public",
    "private",
    "protected",
    "internal",
    "static",
    "final",
    "abstract",
    "override",
    "data",
];
const KEYWORDS: &[&str] = &[
    "fn",
    "def",
    "func",
    "fun",
    "function",
    "class",
    "struct",
    "enum",
    "trait",
    "impl",
    "interface",
    "type",
    "mod",
    "module",
    "namespace",
    "macro_rules!",
    "typedef",
];
const CONTROL: &[&str] = &[
    "if", "else", "for", "while", "switch", "match", "catch", "return", "try", "do", "let", "with", "go",
    "defer",
];
/// The opening lines usually say what the file is for.
const OPENING: usize = 12;

struct Source;

impl Transformer for Source {
    fn rank(sample: &str, origin: &Origin) -> u8 {
        if is_diff(sample) {
            return 0;
        }
        if prints_source(origin) {
            return 255;
        }
        let definitions = sample.lines().filter(|line| is_definition(line, false)).count();
        if definitions >= 5 && definitions * 40 >= sample.lines().count() { 50 } else { 0 }
    }

    fn plan(text: &str, origin: &Origin, budget: usize) -> Option<Plan> {
        if text.len() <= budget {
            return None;
        }
        let lines = split(text);
        let markdown = origin.command.as_deref().is_some_and(|command| command.contains(".md"));
        let definitions: Vec<usize> =
            (0..lines.len()).filter(|&at| is_definition(lines[at], markdown)).collect();
        if definitions.len() < 3 {
            return None;
        }
        let critical = critical_within(origin, &lines, budget / 8);
        let outline = |(depth, width): (usize, usize)| {
            let mut draft = Draft::new(&lines);
            let opening = lines.iter().take(OPENING).take_while(|line| line.len() < 300).count();
            draft.pin(0..opening);
            for &index in &critical {
                draft.pin(index..index + 1);
            }
            draft.note(opening, "Outline, with the line numbers of this output:");
            for &index in definitions.iter().filter(|&&at| at >= opening && indent(lines[at]) <= depth) {
                draft.note(
                    index,
                    format!("{} {}", index + 1, clip(lines[index].trim_end_matches([' ', '{']), width)),
                );
            }
            draft.finish()
        };
        [(8, 160), (4, 80), (0, 60)].into_iter().map(outline).find(|plan| fits(plan, &lines, budget))
    }
}

fn is_definition(line: &str, markdown: bool) -> bool {
    if markdown {
        return line.starts_with('#');
    }
    // `cat -n` puts a number and a tab first.
    let line = number(line.trim_start()).and_then(|(_, rest)| rest.strip_prefix('\t')).unwrap_or(line);
    let text = line.trim();
    let Some(word) = text.split([' ', '<']).find(|word| !MODIFIERS.contains(word)) else { return false };
    let top = indent(line) == 0;
    let constant = top && ["const", "var", "#define"].contains(&word);
    // C and Java functions, and methods in JavaScript, have no keyword.
    let signature = text.starts_with(char::is_alphabetic)
        && !CONTROL.contains(&word)
        && text.split_once('(').is_some_and(|(name, _)| !name.contains(['=', '.']) && !name.contains(": "))
        && (text.ends_with('{') || (top && text.ends_with(')') && !text.contains(" = ")))
        && !text.contains("=>");
    (KEYWORDS.contains(&word) && text.len() > word.len()) || constant || signature
}

cofferdam_sdk::transformer!(Source);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_outlined_only_when_it_is_over_the_budget() {
        let body = "\tif ready(x) {\n\t\tx++\n\t}\n".repeat(10);
        let text: String = (0..20).map(|n| format!("func Step{n}(x int) {{\n{body}}}\n")).collect();
        assert_eq!(Source::plan(&text, &Origin::default(), 16_000), None);
        let shown =
            transformer_lines::preview(&Source::plan(&text, &Origin::default(), 2000).unwrap(), &text);
        assert!(shown.contains("33 func Step1(x int)\n65 func Step2(x int)"));
    }

    #[test]
    fn a_trace_of_system_calls_is_not_source() {
        let trace = "access(\"/etc/app\", R_OK) = -1 ENOENT (No such file or directory)\n".repeat(50);
        assert_eq!(Source::rank(&trace, &Origin::default()), 0);
    }
}
