//! Warns when a command changes git's hooks, git's config or `cofferdam.toml`. These files later run code or
//! configure cofferdam outside the sandbox. They are inside the writable workspace, so Landlock cannot
//! protect them.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::git::{self, GitFolders};

/// Git knows fewer than thirty hooks.
const MAX_HOOKS: usize = 1024;

/// The watched files as they were before a command.
pub struct Watch {
    workspace: PathBuf,
    git: GitFolders,
    before: State,
}

struct State {
    /// Each hook's inode and change time, which a command cannot set back.
    hooks: BTreeMap<OsString, Option<(u64, i64, i64)>>,
    git_config: [Option<Vec<u8>>; 4],
    settings: Option<Vec<u8>>,
}

impl Watch {
    pub fn start(workspace: &Path) -> Self {
        let workspace = workspace.canonicalize().unwrap_or_else(|_| workspace.to_owned());
        let git = git::linked_worktree(&workspace)
            .unwrap_or_else(|| GitFolders { own: workspace.join(".git"), common: workspace.join(".git") });
        let before = State::read(&workspace, &git);
        Self { workspace, git, before }
    }

    /// A warning for each kind of file that has changed.
    pub fn warnings(&self) -> Vec<String> {
        let now = State::read(&self.workspace, &self.git);
        let changes = [
            (now.hooks != self.before.hooks, "git's hooks, which git runs outside the sandbox"),
            (
                now.git_config != self.before.git_config,
                "git's config, which can make git run programs outside the sandbox",
            ),
            (now.settings != self.before.settings, "`cofferdam.toml`"),
        ];
        changes
            .into_iter()
            .filter(|(changed, _)| *changed)
            .map(|(_, what)| {
                format!("Warning: the command changed {what}. The user should review the change.")
            })
            .collect()
    }
}

impl State {
    fn read(workspace: &Path, folders: &GitFolders) -> Self {
        let entries = fs::read_dir(folders.common.join("hooks")).into_iter().flatten().flatten();
        let hooks = entries
            .filter(|entry| !entry.file_name().as_encoded_bytes().ends_with(b".sample"))
            .take(MAX_HOOKS)
            .map(|entry| {
                let target = fs::metadata(entry.path()).ok();
                let stamp = target.map(|file| (file.ino(), file.ctime(), file.ctime_nsec()));
                (entry.file_name(), stamp)
            })
            .collect();
        // The last two files can redirect git to another config.
        let git_config = [
            folders.common.join("config"),
            folders.own.join("config.worktree"),
            folders.own.join("commondir"),
            workspace.join(".git"),
        ];
        Self {
            hooks,
            git_config: git_config.map(|path| git::read_start(&path)),
            settings: git::read_start(&workspace.join("cofferdam.toml")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn warnings_after_writing(path: &str) -> Vec<String> {
        let workspace = tempfile::tempdir().unwrap();
        fs::create_dir_all(workspace.path().join(".git/hooks")).unwrap();
        let watch = Watch::start(workspace.path());
        fs::write(workspace.path().join(path), "new").unwrap();
        watch.warnings()
    }

    #[test]
    fn each_watched_file_has_its_warning() {
        for (path, words) in [
            (".git/hooks/pre-commit", "git's hooks"),
            (".git/config", "git's config"),
            (".git/commondir", "git's config"),
            ("cofferdam.toml", "cofferdam.toml"),
        ] {
            let warnings = warnings_after_writing(path);
            assert!(warnings.len() == 1 && warnings[0].contains(words), "{warnings:?}");
        }
    }

    #[test]
    fn ordinary_work_has_no_warning() {
        for path in ["main.rs", ".git/index", ".git/hooks/update.sample"] {
            assert!(warnings_after_writing(path).is_empty(), "{path}");
        }
    }
}
