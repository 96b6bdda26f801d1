//! Tells from a shell line what each of its commands prints.

use crate::access::ShellLine;

/// A longer chain is shaped as one.
const MAX_PARTS: usize = 64;
/// How deep `sh -c` is followed.
const MAX_DEPTH: usize = 3;

/// Words before the program. Their options and numbers are skipped too.
const WRAPPERS: &str = "sudo env time timeout nice command exec xargs do then else elif if ! { }";
/// They print nothing when they succeed.
const QUIET: &str = ": . [ [[ case cd chmod cp done esac exit export false fi for kill ln mkdir mv popd pushd read rm \
                     set sleep source test touch true unset until wait while";
/// After a pipe, they pass on some or all of the lines.
const FILTERS: &str =
    "awk cat column cut egrep expand fgrep fold grep head less more nl rg sed sort tac tail tee tr uniq";
const PRINTERS: &str = "awk bat batcat cat expand fold head less more nl pr sed tac tail zcat";
const SEARCHERS: &str = "ack ag egrep fgrep grep rg";
const LOG_READERS: &str = "dmesg journalctl";

/// What a command prints.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Kind {
    /// This text.
    Echo(String),
    /// A file that is named like source or a document.
    Source,
    /// A file whose name says nothing of what is in it.
    AnyFile,
    Json,
    Data,
    Log,
    /// The names in one folder.
    Folder,
    Paths,
    Hits,
    History,
    Diff,
    Status,
    Other,
}

pub(super) struct Part {
    pub kind: Kind,
    pub command: String,
}

/// One part or more, in the order that they print. Neighbours differ in kind.
pub(super) fn parts(line: &str) -> Vec<Part> {
    let mut parts = Vec::new();
    add_parts(line, 0, &mut parts);
    parts.dedup_by(|next, first| {
        let is_alike = next.kind == first.kind;
        if is_alike && next.command != first.command {
            first.command += &format!("; {}", next.command);
        }
        is_alike
    });
    if (1..=MAX_PARTS).contains(&parts.len()) {
        parts
    } else {
        vec![Part { kind: Kind::Other, command: line.into() }]
    }
}

fn add_parts(line: &str, depth: usize, parts: &mut Vec<Part>) {
    let shell_line = ShellLine::split_without_documents(line);
    let start = parts.len();
    for stages in shell_line.pipelines() {
        let command = stages.iter().map(|words| words.join(" ")).collect::<Vec<_>>().join(" | ");
        let is_filter =
            |words: &[String]| words.first().is_some_and(|word| is_among(word, FILTERS)) && stages.len() > 1;
        let printing = stages[1..].iter().rev().find(|words| !is_filter(words)).unwrap_or(&stages[0]);
        let Some((program, arguments)) = program(printing) else { continue };
        match arguments {
            [.., option, script]
                if is_among(program, "sh bash dash zsh") && is_script_option(option) && depth < MAX_DEPTH =>
            {
                add_parts(script, depth + 1, parts);
            }
            _ => parts.extend(
                kinds(program, arguments).into_iter().map(|kind| Part { kind, command: command.clone() }),
            ),
        }
    }
    // A loop prints its parts many times over, so its headings mark no boundary.
    if shell_line.commands.iter().any(|words| is_among(&words[0], "for while until")) {
        let own = parts.split_off(start);
        parts.extend(own.into_iter().filter(|part| !matches!(part.kind, Kind::Echo(_))));
    }
}

fn is_among(word: &str, words: &str) -> bool {
    words.split_ascii_whitespace().any(|known| known == word)
}

fn is_script_option(word: &str) -> bool {
    word.starts_with('-') && !word.starts_with("--") && word.ends_with('c')
}

/// The program's name without its folder, and its arguments.
fn program(words: &[String]) -> Option<(&str, &[String])> {
    let is_program = |word: &String| {
        !is_among(word, WRAPPERS)
            && !word.contains('=')
            && !word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
    };
    let (program, arguments) = words[words.iter().position(is_program)?..].split_first()?;
    Some((program.rsplit('/').next()?, arguments))
}

fn kinds(program: &str, arguments: &[String]) -> Vec<Kind> {
    let has = |words: &str| arguments.iter().any(|argument| is_among(argument, words));
    let has_flag = |flag: char| {
        arguments.iter().any(|word| word.starts_with('-') && !word.starts_with("--") && word.contains(flag))
    };
    let kind = match program {
        "sed" if arguments.iter().any(|word| word.starts_with("-i")) => return Vec::new(),
        _ if is_among(program, QUIET) => return Vec::new(),
        _ if is_among(program, PRINTERS) => return files(arguments),
        "git" => return git(arguments),
        "echo" | "printf" => {
            let words: Vec<&str> =
                arguments.iter().map(String::as_str).filter(|word| !is_among(word, "-e -n")).collect();
            Kind::Echo(words.join(" ").replace("\\n", "\n"))
        }
        _ if has("--help") || is_among(program, "man info pydoc pydoc3") => Kind::Source,
        _ if is_among(program, SEARCHERS) => Kind::Hits,
        _ if is_among(program, LOG_READERS) || has("logs") && is_among(program, "docker kubectl podman") => {
            Kind::Log
        }
        "ls" if has_flag('R') || has("--recursive") => Kind::Paths,
        "ls" => Kind::Folder,
        "find" if has("-exec") && has(SEARCHERS) => Kind::Hits,
        "find" if has("-exec") && has(PRINTERS) => Kind::AnyFile,
        "find" if arguments.windows(2).any(|pair| pair == ["-maxdepth", "1"]) => Kind::Folder,
        "find" | "fd" => Kind::Paths,
        "diff" => Kind::Diff,
        "jq" => Kind::Data,
        _ => Kind::Other,
    };
    vec![kind]
}

fn git(arguments: &[String]) -> Vec<Kind> {
    let mut rest = arguments;
    while let [option, after @ ..] = rest
        && option.starts_with('-')
    {
        rest = after.get(usize::from(is_among(option, "-C -c"))..).unwrap_or_default();
    }
    let Some((verb, arguments)) = rest.split_first() else { return vec![Kind::Other] };
    let names_file = arguments.iter().any(|word| word.contains(':') && !word.starts_with('-'));
    let kind = match verb.as_str() {
        "add" | "mv" | "restore" => return Vec::new(),
        "show" | "cat-file" if names_file => return files(arguments),
        "blame" => Kind::Source,
        "log" | "show" => Kind::History,
        "diff" => Kind::Diff,
        "status" => Kind::Status,
        "grep" => Kind::Hits,
        "ls-files" => Kind::Paths,
        _ => Kind::Other,
    };
    vec![kind]
}

/// The kind of each file that a printing command names.
fn files(arguments: &[String]) -> Vec<Kind> {
    let kinds: Vec<Kind> = arguments.iter().filter_map(|word| file(word)).collect();
    if kinds.is_empty() { vec![Kind::AnyFile] } else { kinds }
}

fn file(word: &str) -> Option<Kind> {
    let name = word.rsplit(['/', ':']).next()?.to_lowercase();
    if is_among(&name, "makefile dockerfile gemfile rakefile jenkinsfile justfile readme license changelog") {
        return Some(Kind::Source);
    }
    let name =
        name.trim_end_matches(".gz").trim_end_matches(|c: char| c.is_ascii_digit()).trim_end_matches('.');
    let (_, extension) = name.rsplit_once('.')?;
    if !extension.starts_with(char::is_alphabetic) || !extension.chars().all(char::is_alphanumeric) {
        return None;
    }
    Some(match extension {
        "log" => Kind::Log,
        "json" => Kind::Json,
        "jsonl" | "ndjson" | "csv" | "tsv" => Kind::Data,
        "diff" | "patch" => Kind::Diff,
        "txt" | "out" | "output" | "err" | "tmp" | "dat" | "stdout" | "stderr" => Kind::AnyFile,
        _ => Kind::Source,
    })
}
