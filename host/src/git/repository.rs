//! One repository: its folders, its settings, and the files from which git runs programs.

use std::env;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::{Setting, index, parse_config, read_at_most, read_start};
use crate::system::expand_home;

/// Git itself follows ten levels of includes.
const MAX_CONFIG_FILES: usize = 100;
/// A submodule's name can hold slashes, and submodules nest.
const MAX_MODULE_DEPTH: usize = 12;

/// A repository as git would find it. A command may have written the files that say where its folders are, so
/// these paths must never decide what a command may access; see [`super::outside_folders`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Repository {
    pub worktree: PathBuf,
    /// Holds the index and `HEAD`.
    pub own: PathBuf,
    /// Holds the config and the hooks.
    pub common: PathBuf,
}

impl Repository {
    /// The repository whose `.git` is in `folder`.
    pub fn at(folder: &Path) -> Option<Self> {
        let entry = folder.join(".git");
        let own = if entry.metadata().ok()?.is_dir() {
            entry.canonicalize().ok()?
        } else {
            follow(folder, read_start(&entry)?.strip_prefix(b"gitdir: ")?)?
        };
        Some(Self { worktree: folder.to_owned(), ..Self::bare(&own) })
    }

    /// The repository whose git folder is `own`.
    pub fn bare(own: &Path) -> Self {
        let common = read_start(&own.join("commondir")).and_then(|line| follow(own, &line));
        Self {
            worktree: own.to_owned(),
            own: own.to_owned(),
            common: common.unwrap_or_else(|| own.to_owned()),
        }
    }

    /// The innermost repository that holds `path`.
    pub fn enclosing(path: &Path) -> Option<Self> {
        path.ancestors().find_map(Self::at)
    }

    /// The git folders of its submodules, checked out or not, and of its linked worktrees.
    pub fn inner_folders(&self) -> Vec<PathBuf> {
        let mut found = Vec::new();
        let mut pending = vec![(self.common.join("modules"), 0), (self.common.join("worktrees"), 0)];
        while let Some((folder, depth)) = pending.pop() {
            if depth > 0 && folder.join("HEAD").exists() {
                pending.push((folder.join("modules"), depth + 1));
                found.push(folder);
            } else if depth < MAX_MODULE_DEPTH {
                let entries = folder.read_dir().into_iter().flatten().flatten();
                let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
                pending.extend(folders.map(|entry| (entry.path(), depth + 1)));
            }
        }
        found
    }

    /// Each config file that may apply, present or not, and all their settings. Every conditional include counts.
    fn config(&self) -> (Vec<PathBuf>, Vec<Setting>) {
        let mut pending = vec![self.own.join("config.worktree"), self.common.join("config")];
        match env::var_os("GIT_CONFIG_GLOBAL") {
            Some(file) => pending.push(file.into()),
            None => pending.extend(env::home_dir().map(|home| home.join(".gitconfig"))),
        }
        pending.extend(user_file("config"));
        let (mut files, mut settings) = (Vec::new(), Vec::new());
        while let Some(file) = pending.pop().filter(|_| files.len() < MAX_CONFIG_FILES) {
            let own = parse_config(&read_start(&file).unwrap_or_default());
            let folder = file.parent().unwrap_or(&file);
            let included = own.iter().rev().filter(|setting| setting.is_include());
            pending.extend(included.map(|setting| folder.join(expand_home(&setting.value))));
            settings.extend(own);
            files.push(file);
        }
        (files, settings)
    }

    /// The user's own file of patterns: `core.excludesfile`, by default `ignore`, and the like.
    pub fn pattern_file(&self, key: &str, default: &str) -> Option<PathBuf> {
        let set = self.config().1.into_iter().rfind(|setting| setting.key == key);
        set.map(|setting| self.worktree.join(expand_home(&setting.value))).or_else(|| user_file(default))
    }

    /// Whether a setting that is true or false is true.
    pub fn is_set(&self, key: &str) -> bool {
        let set = self.config().1.into_iter().rfind(|setting| setting.key == key);
        set.is_some_and(|setting| ["true", "yes", "on", "1"].contains(&&*setting.value.to_ascii_lowercase()))
    }

    /// The branch that is checked out, if one is.
    pub fn branch(&self) -> Option<String> {
        let head = String::from_utf8(read_start(&self.own.join("HEAD"))?).ok()?;
        // With the reftable format, this file holds only a placeholder.
        head.trim().strip_prefix("ref: refs/heads/").filter(|name| *name != ".invalid").map(str::to_owned)
    }

    /// The operation that git has begun and not finished, such as `merge`.
    pub fn unfinished(&self) -> Option<&'static str> {
        let marks = [
            ("rebase-merge", "rebase"),
            ("rebase-apply", "rebase"),
            ("MERGE_HEAD", "merge"),
            ("CHERRY_PICK_HEAD", "cherry-pick"),
            ("REVERT_HEAD", "revert"),
            ("BISECT_LOG", "bisect"),
        ];
        marks.into_iter().find(|(file, _)| self.own.join(file).exists()).map(|(_, operation)| operation)
    }

    /// Whether its config defines a filter that may apply to a small text file, as git-crypt does.
    pub fn has_filters(&self) -> bool {
        self.config()
            .1
            .iter()
            .any(|setting| setting.key.starts_with("filter.") && !setting.key.starts_with("filter.lfs."))
    }

    /// The files and folders that decide which programs git runs, whether they exist or not.
    pub fn autorun_paths(&self) -> Vec<PathBuf> {
        let (mut paths, settings) = self.config();
        let moved =
            settings.iter().filter(|setting| setting.key == "core.hookspath" && !setting.value.is_empty());
        let moved = moved.map(|setting| self.worktree.join(expand_home(&setting.value)));
        for hooks in moved.chain([self.common.join("hooks")]) {
            let entries = hooks.read_dir().into_iter().flatten().flatten();
            let links = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
            // No hook's name has a dot.
            paths.extend(links.map(|entry| entry.path()).filter(|link| link.extension().is_none()));
            // Husky's hooks in `.husky/_` run the scripts beside that folder.
            paths.extend(hooks.parent().filter(|_| hooks.ends_with("_")).map(Path::to_owned));
            paths.push(hooks);
        }
        paths.push(self.own.join("commondir"));
        paths
    }

    pub fn read_index(&self) -> Vec<u8> {
        self.read_index_file("index")
    }

    pub(super) fn read_index_file(&self, name: &str) -> Vec<u8> {
        read_at_most(&self.own.join(name), index::MAX_INDEX_BYTES as u64).unwrap_or_default()
    }
}

/// The real path that a file's one line names.
pub(super) fn follow(base: &Path, line: &[u8]) -> Option<PathBuf> {
    base.join(OsStr::from_bytes(line.trim_ascii_end())).canonicalize().ok()
}

fn user_file(name: &str) -> Option<PathBuf> {
    let moved = env::var_os("XDG_CONFIG_HOME").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    Some(moved.or_else(|| Some(env::home_dir()?.join(".config")))?.join("git").join(name))
}
