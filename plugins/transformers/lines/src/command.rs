//! Tells from the command and the text what an output was meant to show.

use cofferdam_sdk::Origin;

use crate::starts_with_any;

/// The programs of a command line in order, without folders, variables and wrappers.
pub fn programs(origin: &Origin) -> Vec<&str> {
    const WRAPPERS: &[&str] = &["sudo", "env", "time", "timeout", "xargs", "npx", "sh", "bash"];
    let stages = origin.command.as_deref().unwrap_or_default().split(['|', ';', '&', '\n']);
    stages
        .filter_map(|stage| {
            stage
                .split_whitespace()
                .map(|word| word.trim_matches(['"', '\'', '(', ')']))
                .filter(|word| !word.contains('=') && !word.starts_with(|c: char| c == '-' || c.is_numeric()))
                .filter_map(|word| word.rsplit('/').next())
                .find(|word| !WRAPPERS.contains(word))
        })
        .filter(|program| !["cd", "echo", "export"].contains(program))
        .collect()
}

/// Whether the command prints a source file or a document.
pub fn prints_source(origin: &Origin) -> bool {
    const PRINTERS: &[&str] = &["cat", "head", "tail", "sed", "nl", "bat"];
    const EXTENSIONS: &[&str] = &[
        "rs", "py", "js", "jsx", "mjs", "cjs", "ts", "tsx", "go", "java", "kt", "scala", "c", "h", "cc",
        "cpp", "hpp", "cs", "rb", "php", "swift", "sh", "lua", "zig", "sql", "md", "toml", "yaml", "yml",
        "css", "html",
    ];
    let command = origin.command.as_deref().unwrap_or_default();
    let programs = programs(origin);
    let prints = !programs.is_empty() && programs.iter().all(|program| PRINTERS.contains(program));
    (prints || command.starts_with("git show"))
        && command
            .split_whitespace()
            .filter_map(|word| word.trim_matches(['"', '\'', ';']).rsplit_once('.'))
            .any(|(_, extension)| EXTENSIONS.contains(&extension))
}

/// Whether the text opens as a patch, or as a commit with one.
pub fn is_diff(sample: &str) -> bool {
    starts_with_any(sample.trim_start_matches('\u{feff}'), &["diff ", "--- ", "commit ", "From ", "Index: "])
        && sample.contains("\n@@ -")
}

/// Whether the output is code, where a line that looks like noise or a repeat still matters.
pub fn is_code(sample: &str, origin: &Origin) -> bool {
    prints_source(origin) || is_diff(sample)
}
