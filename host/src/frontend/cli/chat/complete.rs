//! Tab completion of slash commands and of `@path`.

use std::sync::Arc;

use reedline::{Completer, CompletionResult, Span, Suggestion};

use crate::access::Workspace;
use crate::frontend::terminal;

const MAX_SUGGESTIONS: usize = 500;
/// How many files and folders are looked at for one Tab.
const MAX_SEARCHED: usize = 200_000;

pub struct Completions {
    pub workspace: Arc<Workspace>,
    /// With their slashes, and with the skills.
    pub commands: Vec<String>,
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
        if let Some(part) = word.strip_prefix('@').filter(|part| values.is_empty() && !part.is_empty()) {
            values = self.files_with(part);
        }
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
    fn paths(&self, typed: &str) -> Vec<String> {
        let (folder, start) = typed.split_at(typed.rfind('/').map_or(0, |slash| slash + 1));
        let Ok(entries) = std::fs::read_dir(self.workspace.root().join(folder)) else { return Vec::new() };
        let offer = |entry: std::fs::DirEntry| {
            let name = entry.file_name().into_string().ok().filter(|name| name.starts_with(start))?;
            let hidden = name.starts_with('.') && start.is_empty();
            let path = entry.path();
            (is_printable(&name) && !hidden && !self.workspace.protects(&path, false))
                .then(|| format!("@{folder}{name}{}", if path.is_dir() { "/" } else { "" }))
        };
        entries.flatten().filter_map(offer).collect()
    }

    /// The files that are not ignored and whose path holds `part`. Those with it in their name come first.
    fn files_with(&self, part: &str) -> Vec<String> {
        let (root, part) = (self.workspace.root(), part.to_lowercase());
        let mut found = Vec::new();
        for entry in ignore::WalkBuilder::new(root).require_git(false).build().flatten().take(MAX_SEARCHED) {
            let Some(path) = entry.path().strip_prefix(root).ok().and_then(|path| path.to_str()) else {
                continue;
            };
            if path.to_lowercase().contains(&part)
                && is_printable(path)
                && entry.path().is_file()
                && !self.workspace.protects(entry.path(), false)
            {
                let is_in_name = entry.file_name().to_string_lossy().to_lowercase().contains(&part);
                found.push((!is_in_name, path.len(), format!("@{path}")));
            }
        }
        found.sort();
        found.into_iter().map(|(.., path)| path).collect()
    }
}

/// The line editor does not escape names, so those with control characters are not offered.
fn is_printable(name: &str) -> bool {
    !name.contains(['\n', '\t']) && terminal::safe(name) == name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offers_commands_and_paths_but_no_protected_or_unprintable_name() {
        let root = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(root.path().join("src/sub")).unwrap();
        for name in [
            "src/size.rs",
            "src/server.key",
            "src/s\x1b[2J",
            "src/sub/Resize.rs",
            "src/sub/size.o",
            ".gitignore",
        ] {
            std::fs::write(root.path().join(name), "*.o").unwrap();
        }
        let workspace = Arc::new(Workspace::new(root.path().into(), vec![], Vec::new, &[], &[]).unwrap());
        let mut completions = Completions {
            workspace,
            commands: ["/compression", "/compact", "/new"].map(String::from).into(),
        };
        let mut values = |line: &str| -> Vec<String> {
            completions
                .complete(line, line.len())
                .suggestions()
                .iter()
                .map(|found| found.value.clone())
                .collect()
        };
        assert_eq!(values("é see @src/s"), ["@src/size.rs", "@src/sub/"]);
        assert_eq!(values("@SIZE"), ["@src/size.rs", "@src/sub/Resize.rs"]);
        assert!(values("@server").is_empty());
        assert_eq!(values("/com"), ["/compact", "/compression"]);
        assert!(values("say /com").is_empty());
    }
}
