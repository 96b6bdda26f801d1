//! What undo must know of git's own files.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::git::{outside_folders, read_start};
use crate::store::{FileChange, PathState};

/// The files of the main worktree, which lie among those that all worktrees share.
const MAIN_WORKTREE_FILES: [&str; 9] = [
    "HEAD",
    "index",
    "logs/HEAD",
    "ORIG_HEAD",
    "MERGE_HEAD",
    "MERGE_MSG",
    "COMMIT_EDITMSG",
    "rebase-merge",
    "rebase-apply",
];
/// The folders that all worktrees share. A bare repository may hold the worktrees themselves beside these.
pub const SHARED_FOLDERS: [&str; 9] =
    ["objects", "refs", "reftable", "logs", "hooks", "info", "modules", "lfs", "worktrees"];

/// The outermost git folder that is or holds `path`. Outside the workspace, that of a linked worktree can have
/// any name.
pub fn git_folder<'a>(path: &'a Path, workspace: &Path) -> Option<&'a Path> {
    let is_git = |folder: &&Path| {
        if path.starts_with(workspace) {
            folder.ends_with(".git") && !workspace.starts_with(folder)
        } else {
            folder.ends_with(".git") || folder.join("worktrees").is_dir() && folder.join("objects").is_dir()
        }
    };
    path.ancestors().filter(is_git).last()
}

/// What belongs to the repository's other worktrees: their own files, and the branches that they have checked
/// out. What happens there is not this workspace's to take back. A worktree that was destroyed is not listed.
#[derive(Default)]
pub struct OtherWorktrees {
    files: Vec<PathBuf>,
    branches: Vec<PathBuf>,
}

impl OtherWorktrees {
    pub fn of(workspace: &Path) -> Self {
        let (own, common) = outside_folders(workspace)
            .map_or((workspace.join(".git"), workspace.join(".git")), |git| (git.own, git.common));
        let linked =
            common.join("worktrees").read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let mut others = Self::default();
        for folder in linked.chain([common.clone()]).filter(|folder| *folder != own) {
            let Some(head) = read_start(&folder.join("HEAD")).filter(|head| !head.is_empty()) else {
                continue;
            };
            if let Some(branch) = head.strip_prefix(b"ref: ").map(|name| OsStr::from_bytes(name.trim_ascii()))
            {
                others.branches.extend([common.join(branch), common.join("logs").join(branch)]);
            }
            if folder == common {
                others.files.extend(MAIN_WORKTREE_FILES.map(|name| common.join(name)));
            } else {
                others.files.push(folder);
            }
        }
        others
    }

    /// Whether a change belongs to another worktree. The removal of a branch does not, so `undo` brings it back.
    pub fn includes(&self, change: &FileChange) -> bool {
        self.files.iter().any(|file| change.path.starts_with(file))
            || change.after != PathState::Absent && self.branches.contains(&change.path)
    }
}

/// Whether `path` is in a store of objects, whose files are added and removed but never rewritten.
pub fn is_object(path: &Path, workspace: &Path) -> bool {
    let inside = git_folder(path, workspace).and_then(|git| path.parent()?.strip_prefix(git).ok());
    let mut names = inside.into_iter().flatten();
    names
        .find(|name| ["objects", "refs", "logs"].iter().any(|known| name == known))
        .is_some_and(|name| name == "objects")
}

pub fn may_be_index(path: &Path) -> bool {
    path.ends_with("index") && path.iter().any(|name| name == ".git" || name == "worktrees")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn objects_are_told_from_a_branch_of_that_name() {
        let is = |path: &str| is_object(Path::new(path), Path::new("/w"));
        assert!(
            is("/w/.git/objects/ab/cd")
                && is("/w/.git/modules/lib/objects/pack/p")
                && is("/r/.git/objects/ab")
        );
        assert!(!is("/w/.git/refs/heads/objects/ab") && !is("/w/objects/ab/cd") && !is("/w/.git/objects"));
    }
}
