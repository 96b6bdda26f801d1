//! Splits a shell line into commands and words. Approval rules, transformers' scopes and the agent hook all use
//! this one parser.

/// Redirections that neither read nor change a file.
const HARMLESS_REDIRECTIONS: [&str; 3] = [" 2>&1", " 2>/dev/null", " >/dev/null"];
/// The characters that end a word when they are not quoted.
const OPERATORS: &str = ";&|()`<>{}";

/// A line as far as it can be known without running it. Nothing is expanded.
#[derive(Debug, PartialEq, Eq)]
pub struct ShellLine {
    /// The words of each command, without their quotes. `a -x | b` gives `[["a", "-x"], ["b"]]`.
    pub commands: Vec<Vec<String>>,
    /// The line does nothing but run `commands`. It has no substitution, subshell, comment,
    /// redirection of a file, continued line or open quote.
    pub is_simple: bool,
    /// The indexes of the commands that read from a pipe.
    piped: Vec<usize>,
    /// The indexes of the commands whose output goes to a file.
    redirected: Vec<usize>,
}

#[derive(Default)]
struct Words {
    commands: Vec<Vec<String>>,
    command: Vec<String>,
    piped: Vec<usize>,
    redirected: Vec<usize>,
    /// `None` between words. An empty pair of quotes is a word too.
    word: Option<String>,
}

impl Words {
    fn push(&mut self, c: char) {
        self.word.get_or_insert_default().push(c);
    }

    fn end_word(&mut self) {
        self.command.extend(self.word.take());
    }

    fn end_command(&mut self) {
        self.end_word();
        if !self.command.is_empty() {
            self.commands.push(std::mem::take(&mut self.command));
        }
    }
}

impl ShellLine {
    pub fn split(line: &str) -> Self {
        let (mut words, mut is_simple, mut quote) = (Words::default(), true, None);
        let mut rest = line;
        while let Some(c) = rest.chars().next() {
            if quote.is_none()
                && let Some(after) = after_harmless_redirection(rest)
            {
                rest = after;
                continue;
            }
            rest = &rest[c.len_utf8()..];
            match (quote, c) {
                (Some(open), _) if open == c => quote = None,
                (Some('\''), _) => words.push(c),
                (_, '\\') => {
                    let escaped = rest.chars().next();
                    rest = &rest[escaped.map_or(0, char::len_utf8)..];
                    match escaped {
                        None | Some('\n') => is_simple = false,
                        // Within double quotes, a backslash before any other character stays.
                        Some(escaped) if quote.is_some() && !"$`\"\\".contains(escaped) => {
                            words.push(c);
                            words.push(escaped);
                        }
                        Some(escaped) => words.push(escaped),
                    }
                }
                (None, '\'' | '"') => {
                    quote = Some(c);
                    words.word.get_or_insert_default();
                }
                (None, ' ' | '\t') => words.end_word(),
                (None, '|') if !rest.starts_with('|') => {
                    words.end_command();
                    words.piped.push(words.commands.len());
                }
                (None, '|') => {
                    rest = &rest[1..];
                    words.end_command();
                }
                (None, ';' | '&' | '\n') => words.end_command(),
                (None, '(' | ')' | '`') => {
                    is_simple = false;
                    words.end_command();
                }
                (None, '<' | '>') => {
                    is_simple = false;
                    if c == '>' && words.word.as_deref() != Some("2") && !rest.starts_with('&') {
                        words.redirected.push(words.commands.len());
                    }
                    words.end_word();
                }
                _ => {
                    let substitutes = c == '`' || c == '$' && rest.starts_with(['(', '{', '[', '\'']);
                    if substitutes || c == '#' && quote.is_none() {
                        is_simple = false;
                    }
                    words.push(c);
                }
            }
        }
        words.end_command();
        let Words { commands, piped, redirected, .. } = words;
        Self { commands, is_simple: is_simple && quote.is_none(), piped, redirected }
    }

    /// Splits a line without the text of its here-documents. That text can be run, so no rule may use this.
    pub fn split_without_documents(line: &str) -> Self {
        let (mut kept, mut end) = (Vec::new(), None);
        for line in line.lines() {
            if let Some(word) = end {
                end = (line.trim() != word).then_some(word);
                continue;
            }
            kept.push(line);
            let after =
                line.split_once("<<").map(|(_, after)| after.trim_start_matches(['-', ' ', '\'', '"', '\\']));
            let word = after.and_then(|after| after.split(|c: char| !c.is_alphanumeric() && c != '_').next());
            end = word.filter(|word| word.starts_with(char::is_alphabetic));
        }
        Self::split(&kept.join("\n"))
    }

    /// The commands of each pipeline whose output does not go to a file, after any `NAME=value` before them.
    pub fn pipelines(&self) -> Vec<Vec<&[String]>> {
        let indexes: Vec<usize> = (0..self.commands.len()).collect();
        let pipelines = indexes.chunk_by(|_, next| self.reads_pipe(*next));
        let shown =
            pipelines.filter(|stages| self.redirected.binary_search(&stages[stages.len() - 1]).is_err());
        let words = |&index: &usize| without_assignments(&self.commands[index]);
        shown.map(|stages| stages.iter().map(words).collect()).collect()
    }

    /// The words of the first command, after any `NAME=value` before it.
    pub fn first_command(&self) -> &[String] {
        without_assignments(self.commands.first().map_or(&[][..], Vec::as_slice))
    }

    /// Whether the command at this index has a pipe for its input.
    pub(super) fn reads_pipe(&self, index: usize) -> bool {
        self.piped.binary_search(&index).is_ok()
    }

    /// The words of each command that can print text of its own, after any `NAME=value` before it.
    pub fn printing_commands(&self) -> impl Iterator<Item = &[String]> {
        let commands = self.commands.iter().map(|words| without_assignments(words)).enumerate();
        let prints = |(index, words): &(usize, &[String])| {
            !(is_silent(words) || self.reads_pipe(*index) && only_passes_lines_on(words))
        };
        commands.filter(prints).map(|(_, words)| words)
    }

    /// Every word of every command. Quoted text is split too, as in `sh -c 'git push'`, where
    /// another shell will run it.
    pub fn words_at_any_depth(&self) -> Vec<String> {
        let words = self.commands.iter().flatten();
        let parts = words.flat_map(|word| word.split(|c: char| c.is_whitespace() || OPERATORS.contains(c)));
        parts.map(|part| part.replace(['"', '\'', '\\'], "")).filter(|part| !part.is_empty()).collect()
    }
}

fn is_assignment(word: &str) -> bool {
    word.split_once('=').is_some_and(|(name, _)| {
        name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    })
}

fn without_assignments(words: &[String]) -> &[String] {
    &words[words.iter().take_while(|word| is_assignment(word)).count()..]
}

/// Whether the command prints nothing, but for an error about its own arguments.
fn is_silent(words: &[String]) -> bool {
    let Some((program, arguments)) = words.split_first() else { return true };
    let all = |test: fn(&str) -> bool| !arguments.is_empty() && arguments.iter().all(|word| test(word));
    match program.as_str() {
        "true" | ":" | "exit" | "sleep" | "unset" => true,
        "cd" => arguments.iter().all(|word| word != "-"),
        "export" => all(is_assignment),
        // `set` alone prints every variable, and `set -o` alone every option.
        "set" => {
            arguments.last().is_some_and(|last| !last.ends_with('o'))
                && all(|word| {
                    word == "pipefail" || word.starts_with(['-', '+']) && !word.contains(['x', 'v'])
                })
        }
        _ => false,
    }
}

/// Whether the command is `head`, `tail` or `cat` with no file to read.
pub(super) fn only_passes_lines_on(words: &[String]) -> bool {
    let is_count = |word: &str| word.trim_start_matches(['+', '-']).parse::<u64>().is_ok();
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    match words[..] {
        ["head" | "tail" | "cat"] => true,
        ["head" | "tail", "-n" | "-c", count] => is_count(count),
        ["head" | "tail", option] => {
            ["-n", "-c", "--lines=", "-"].iter().any(|name| option.strip_prefix(name).is_some_and(is_count))
        }
        _ => false,
    }
}

fn after_harmless_redirection(rest: &str) -> Option<&str> {
    let after = HARMLESS_REDIRECTIONS.iter().find_map(|redirection| rest.strip_prefix(redirection))?;
    (after.is_empty() || after.starts_with([' ', ';', '|', '&', '\n'])).then_some(after)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_and_pipelines_give_one_command_each() {
        let line = ShellLine::split("A=1 cargo  test -p 'a;b' \"\" 2>&1 | tail -5 && echo a\\ b");
        let expected = [&["A=1", "cargo", "test", "-p", "a;b", ""][..], &["tail", "-5"], &["echo", "a b"]];
        assert!(line.is_simple && line.commands == expected, "{line:?}");
        assert_eq!(line.first_command()[0], "cargo");
    }

    #[test]
    fn words_of_a_simple_command_are_those_that_the_shell_passes() {
        let alphabet = ["a", "é", "\u{a0}", " ", "\t", "'", "\"", "\\", "=", "-"];
        let mut random = fastrand::Rng::with_seed(14);
        let line = |_| (0..10).map(|_| alphabet[random.usize(..alphabet.len())]).collect::<String>();
        let lines: Vec<_> = (0..500).map(line).map(|line| format!("show {line}")).collect();
        let simple: Vec<_> = lines.into_iter().filter(|line| ShellLine::split(line).is_simple).collect();
        let script = format!("show() {{ printf '<%s>' show \"$@\"; echo; }}\n{}", simple.join("\n"));
        let shown = std::process::Command::new("sh").args(["-c", &script]).output().unwrap().stdout;
        let shown = String::from_utf8(shown).unwrap();
        assert!(simple.len() > 100 && shown.lines().count() == simple.len());
        for (line, shown) in simple.iter().zip(shown.lines()) {
            assert_eq!(format!("<{}>", ShellLine::split(line).commands[0].join("><")), shown, "{line}");
        }
    }
}
