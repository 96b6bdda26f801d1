//! How rules read a command line: which of its commands need a rule, which words "always" should cover, and
//! whether denied words appear.

use std::path::Path;

use super::ShellLine;
use super::shell_line::only_passes_lines_on;
use crate::system::resolve;

/// Programs that run their arguments as code or as another command. No prefix of theirs is narrow.
const RUN_ANYTHING: &str = "sh bash zsh dash fish env sudo doas xargs eval exec command nohup nice time timeout \
    watch ssh find awk sed perl su setsid stdbuf ksh pwsh busybox builtin trap alias gawk chroot unshare flock ionice \
    taskset strace script parallel";
/// The shell's reserved words. `do` and `then` can be followed by any command.
const KEYWORDS: &str = "! if then elif else fi for select while until do done case esac function coproc";
/// Programs whose first argument is a script or a module.
const INTERPRETERS: &str = "python node ruby php deno tsx java source";
/// Programs whose first argument is a subcommand.
const WITH_SUBCOMMANDS: &str = "git cargo npm pnpm yarn bun npx bunx uv uvx pip pipx poetry go make just mvn \
    mvnw gradle gradlew dotnet docker kubectl gh bundle rake rustup composer mix swift zig terraform";
/// Subcommands whose next word says what runs, as in `npm run build`.
const RUNNERS: &str = "run exec dlx x tool compose";
/// How deep quoted command lines are looked into.
const MAX_QUOTE_DEPTH: usize = 4;
/// How many words are examined for a prefix, which bounds the recursion of `prefix_length`.
const MAX_PREFIX_WORDS: usize = 64;

fn is_one_of(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|known| known == word)
}

fn program_name(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}

/// Whether the shell would pass the word as it is.
fn is_literal(word: &str) -> bool {
    !word.contains(['$', '*', '?', '[', '{', '~'])
}

/// The commands of a line, without those that only enter a folder of the workspace or filter a pipe.
pub(super) fn needing_a_rule<'a>(
    line: &'a ShellLine,
    workspace: &'a Path,
) -> impl Iterator<Item = &'a Vec<String>> {
    let mut folder = workspace.to_owned();
    let needed = line.commands.iter().enumerate().filter(move |(index, words)| match &words[..] {
        [cd, target] if cd == "cd" && is_literal(target) && !target.starts_with('-') => {
            // An earlier `cd` may have failed, so `..` could start anywhere.
            let real = resolve(&folder, Path::new(target)).ok().filter(|_| !target.contains(".."));
            real.filter(|real| real.starts_with(workspace)).map(|real| folder = real).is_none()
        }
        _ => !(line.reads_pipe(*index) && is_filter(words)),
    });
    needed.map(|(_, words)| words)
}

/// Whether a command reads nothing but its input, and writes nothing but its output.
fn is_filter(words: &[String]) -> bool {
    let has_only = |letters: &str, word: &str| {
        word.strip_prefix('-')
            .is_some_and(|rest| !rest.is_empty() && rest.chars().all(|c| letters.contains(c)))
    };
    match words {
        [wc, options @ ..] if wc == "wc" => options.iter().all(|word| has_only("lwc", word)),
        [grep, options @ .., pattern] if grep == "grep" => {
            options.iter().all(|word| has_only("ivEFcnow", word))
                && is_literal(pattern)
                && !pattern.starts_with('-')
        }
        _ => only_passes_lines_on(words),
    }
}

/// For each command of a line, the first words that say what it does, such as `python3 -m unittest`.
/// `None` when only the exact line should be remembered.
pub fn lasting_prefix(line: &str, workspace: &Path) -> Option<Vec<String>> {
    let line = ShellLine::split(line);
    let prefix = |words: &Vec<String>| {
        let length = prefix_length(&words[..words.len().min(MAX_PREFIX_WORDS)])?;
        let words = words.get(..length).filter(|words| words.iter().all(|word| is_literal(word)))?;
        shlex::try_join(words.iter().map(String::as_str)).ok()
    };
    let mut prefixes: Vec<String> = needing_a_rule(&line, workspace).map(prefix).collect::<Option<_>>()?;
    prefixes.dedup();
    (line.is_simple && !prefixes.is_empty()).then_some(prefixes)
}

fn prefix_length(words: &[String]) -> Option<usize> {
    let (first, second) = (words.first()?, words.get(1).map(String::as_str));
    let program = program_name(first).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let is_option = second.is_some_and(|word| word.starts_with('-'));
    if first.contains('=') {
        return Some(1 + prefix_length(&words[1..])?);
    }
    if is_one_of(INTERPRETERS, program) || first == "." {
        return match second? {
            "-m" | "-jar" | "run" => Some(3),
            "--test" => Some(2),
            _ => (!is_option).then_some(2),
        };
    }
    if is_one_of(WITH_SUBCOMMANDS, program) {
        return match second.filter(|_| !is_option)? {
            runner if is_one_of(RUNNERS, runner) && matches!(program, "uv" | "poetry" | "bundle") => {
                Some(2 + prefix_length(&words[2..]).filter(|_| !words[2].starts_with('-'))?)
            }
            runner if is_one_of(RUNNERS, runner) && !matches!(program, "cargo" | "make" | "just") => {
                words.get(2).is_some_and(|word| !word.starts_with('-')).then_some(3)
            }
            _ => Some(2),
        };
    }
    (!is_one_of(RUN_ANYTHING, program) && !is_one_of(KEYWORDS, first)).then_some(1)
}

/// Whether the words of a deny rule appear in a line, as they are or as another spelling of the same command.
pub(super) fn appears(denied: &str, line: &str) -> bool {
    let (denied, line) = (ShellLine::split(denied).words_at_any_depth(), ShellLine::split(line));
    !denied.is_empty()
        && (line.words_at_any_depth().windows(denied.len()).any(|window| window == denied)
            || runs(&denied, &line, MAX_QUOTE_DEPTH))
}

fn runs(denied: &[String], line: &ShellLine, depth: usize) -> bool {
    line.commands.iter().any(|words| {
        let start = words.iter().position(|word| program_name(word) == program_name(&denied[0]));
        let mut quoted = words.iter().filter(|word| depth > 0 && word.contains(char::is_whitespace));
        start.is_some_and(|start| has_arguments(&words[start + 1..], &denied[1..]))
            || quoted.any(|word| runs(denied, &ShellLine::split(word), depth - 1))
    })
}

/// Whether `given` has the options of `denied` anywhere, and starts with its other words. Options, and words
/// that may be their values, are passed over.
fn has_arguments(given: &[String], denied: &[String]) -> bool {
    let (options, operands): (Vec<_>, Vec<_>) = denied.iter().partition(|word| word.starts_with('-'));
    let given_options: Vec<String> = given.iter().flat_map(|word| single_options(word)).collect();
    let mut operands = operands.into_iter().peekable();
    for (index, word) in given.iter().enumerate() {
        let may_be_value = index > 0 && given[index - 1].starts_with('-');
        if operands.next_if_eq(&word).is_none() && !word.starts_with('-') && !may_be_value {
            break;
        }
    }
    operands.next().is_none()
        && options.iter().flat_map(|word| single_options(word)).all(|option| given_options.contains(&option))
}

/// `-rf` gives `r` and `f`, as do `--recursive` and `--force`.
fn single_options(word: &str) -> Vec<String> {
    match word {
        "--force" => vec!["f".into()],
        "--recursive" => vec!["r".into()],
        long if long.starts_with("--") => vec![long.into()],
        _ => word.strip_prefix('-').unwrap_or_default().replace('R', "r").chars().map(String::from).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn always_covers_the_words_that_say_what_runs() {
        let prefix = |line| lasting_prefix(line, Path::new("/w")).map(|prefixes| prefixes.join(", "));
        for (line, expected) in [
            ("python3 -m unittest tests.test_a -v", "python3 -m unittest"),
            (".venv/bin/python3.11 tool.py --fast", ".venv/bin/python3.11 tool.py"),
            ("cd /w && cargo test a 2>&1 | tail -5", "cargo test"),
            ("npm run build -- --watch && git add -A", "npm run build, git add"),
            ("uv run python -m pytest -x", "uv run python -m pytest"),
            ("ls -a", "ls"),
            (". venv/bin/activate; source b; ls", ". venv/bin/activate, source b, ls"),
        ] {
            assert_eq!(prefix(line).as_deref(), Some(expected));
        }
        for line in [
            "python3 -c 'x'",
            "sh a.sh",
            "sudo ls",
            "git -C a log",
            "ls > a",
            "$X a",
            "uv run --with a b",
            "npx",
            "for a in 1 2; do ls; done",
            "if true; then ls; fi",
            "! ls",
            "flock a ls",
        ] {
            assert_eq!(prefix(line), None, "{line}");
        }
    }

    #[test]
    fn an_endless_start_gives_no_prefix() {
        for start in ["A=1 ", "uv run "] {
            assert_eq!(lasting_prefix(&format!("{}ls", start.repeat(50_000)), Path::new("/w")), None);
        }
    }
}
