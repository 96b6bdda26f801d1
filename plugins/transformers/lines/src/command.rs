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

/// Whether the text opens as a patch, or as a commit with one.
pub fn is_diff(sample: &str) -> bool {
    starts_with_any(sample.trim_start_matches('\u{feff}'), &["diff ", "--- ", "commit ", "From ", "Index: "])
        && sample.contains("\n@@ -")
}
