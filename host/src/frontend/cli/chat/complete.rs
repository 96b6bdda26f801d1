//! Tab completion of slash commands and of `@path`.

use std::sync::Arc;

use reedline::{Completer, CompletionResult, Span, Suggestion};

use super::slash::{COMMANDS, skill_commands};
use crate::access::Workspace;
use crate::frontend::terminal;
use crate::host::Host;

const MAX_SUGGESTIONS: usize = 500;

pub struct Completions {
    workspace: Arc<Workspace>,
    /// With their slashes, and with the skills.
    commands: Vec<String>,
}

impl Completer for Completions {
    fn complete(&mut self, line: &str, cursor: usize) -> CompletionResult {
        let typed = line.get(..cursor).unwrap_or(line);
        let word = typed.rsplit(char::is_whitespace).next().unwrap_or_default();
        let span = Span::new(typed.len() - word.len(), typed.len());
        let mut values: Vec<String> = match word.strip_prefix('@') {
            Some(path) => self.paths(path),
            None if span.start == 0 && word.starts_with('/') => {
                self.commands.iter().filter(|name| name.starts_with(word)).cloned().collect()
            }
            None => Vec::new(),
        };
        values.sort();
        let suggest = |value: String| Suggestion {
            append_whitespace: !value.ends_with('/'),
            value,
            span,
            ..Default::default()
        };
        CompletionResult::fresh(values.into_iter().take(MAX_SUGGESTIONS).map(suggest).collect::<Vec<_>>())
    }
}

impl Completions {
    pub fn new(host: &Host) -> Self {
        let skills = skill_commands(host).into_iter().map(|(name, _)| name);
        Self {
            workspace: host.workspace.clone(),
            commands: COMMANDS.iter().map(|&(name, ..)| name.into()).chain(skills).collect(),
        }
    }

    fn paths(&self, typed: &str) -> Vec<String> {
        let (folder, start) = typed.split_at(typed.rfind('/').map_or(0, |slash| slash + 1));
        let Ok(entries) = std::fs::read_dir(self.workspace.root().join(folder)) else { return Vec::new() };
        let offer = |entry: std::fs::DirEntry| {
            let name = entry.file_name().into_string().ok().filter(|name| name.starts_with(start))?;
            let hidden = name.starts_with('.') && start.is_empty();
            // The line editor does not escape names, so those with control characters are not offered.
            let printable = !name.contains(['\n', '\t']) && terminal::safe(&name) == name;
            let path = entry.path();
            (printable && !hidden && !self.workspace.protects(&path, false))
                .then(|| format!("@{folder}{name}{}", if path.is_dir() { "/" } else { "" }))
        };
        entries.flatten().filter_map(offer).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offers_commands_and_paths_but_no_protected_or_unprintable_name() {
        let root = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(root.path().join("src/sub")).unwrap();
        for name in ["src/size.rs", "src/server.key", "src/s\x1b[2J"] {
            std::fs::write(root.path().join(name), "").unwrap();
        }
        let workspace = Arc::new(Workspace::new(root.path().into(), vec![], Vec::new, &[], &[]).unwrap());
        let mut completions =
            Completions { workspace, commands: COMMANDS.iter().map(|&(name, ..)| name.into()).collect() };
        let mut values = |line: &str| -> Vec<String> {
            completions
                .complete(line, line.len())
                .suggestions()
                .iter()
                .map(|found| found.value.clone())
                .collect()
        };
        assert_eq!(values("é see @src/s"), ["@src/size.rs", "@src/sub/"]);
        assert_eq!(values("/com"), ["/compact", "/compression"]);
        assert!(values("say /com").is_empty());
    }
}
