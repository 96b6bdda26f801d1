//! *Autorun* files are those that other programs run, or take commands from, without being asked: git's hooks,
//! an editor's tasks, an agent's settings. What is written there later runs outside every sandbox.

use std::ffi::OsStr;
use std::path::Path;

/// Relative to a project's folder. A folder stands for all below it. Git's own are found through its config.
pub(super) const NAMES: &[&str] = &[
    "cofferdam.toml",
    "cofferdam.lock",
    ".husky",
    ".pre-commit-config.yaml",
    "lefthook.yml",
    ".lefthook.yml",
    "lefthook-local.yml",
    ".vscode/tasks.json",
    ".vscode/settings.json",
    ".vscode/launch.json",
    ".vscode/mcp.json",
    ".zed/settings.json",
    ".zed/tasks.json",
    ".idea/runConfigurations",
    ".idea/startup.xml",
    ".idea/watcherTasks.xml",
    ".devcontainer",
    ".devcontainer.json",
    ".mcp.json",
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".claude/hooks",
    ".codex/config.toml",
    ".codex/hooks.json",
    ".cursor/hooks.json",
    ".cursor/mcp.json",
    ".gemini/settings.json",
    "opencode.json",
    "opencode.jsonc",
    ".opencode/plugin",
    ".opencode/plugins",
];

/// Whether a path is or lies in one of [`NAMES`], at any depth and in any letter case.
pub(super) fn has_name(path: &Path) -> bool {
    let path = format!("/{}/", path.to_string_lossy().to_lowercase());
    NAMES.iter().any(|name| path.contains(&format!("/{}/", name.to_lowercase())))
}

/// Whether one of [`NAMES`] starts with this entry of a folder.
pub fn starts_autorun_name(entry: &OsStr) -> bool {
    let entry = entry.as_encoded_bytes();
    NAMES.iter().any(|name| matches!(name.as_bytes().strip_prefix(entry), Some([] | [b'/', ..])))
}

/// Whether a path names a folder that holds autorun files, such as `.vscode`. Moving a folder or a link to
/// that name could create autorun files.
pub(super) fn is_autorun_parent(path: &Path) -> bool {
    let mut folders = NAMES.iter().filter_map(|name| name.split_once('/'));
    path.file_name().is_some_and(|last| folders.any(|(folder, _)| last.eq_ignore_ascii_case(folder)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_match_whole_parts_at_any_depth() {
        for path in [".husky/pre-commit", "web/.VSCode/tasks.json", ".mcp.json"] {
            assert!(has_name(Path::new(path)), "{path}");
        }
        for path in [".vscode/extensions.json", "docs/my.husky", "tasks.json", ".mcp.json.md"] {
            assert!(!has_name(Path::new(path)), "{path}");
        }
    }
}
