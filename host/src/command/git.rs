//! Finds the git folders of a linked worktree, without trusting the workspace's `.git` file.

use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

const MAX_FILE: u64 = 1024 * 1024;

#[derive(Debug, PartialEq, Eq)]
pub struct GitFolders {
    /// This worktree's index and `HEAD`.
    pub own: PathBuf,
    /// The repository's objects, refs, hooks and config. It contains `own`.
    pub common: PathBuf,
}

/// The folders of the repository that lists the resolved `workspace` as one of its worktrees.
///
/// Any command can rewrite `.git`, so it is trusted only if the folder that it names is outside the workspace
/// and points back to it. The common folder is derived from the folder layout, never read from a `commondir`
/// file.
pub fn linked_worktree(workspace: &Path) -> Option<GitFolders> {
    let pointer = workspace.join(".git");
    let own = follow(workspace, read_start(&pointer)?.strip_prefix(b"gitdir: ")?)?;
    let back = follow(&own, &read_start(&own.join("gitdir"))?)?;
    let worktrees = own.parent()?;
    let common = worktrees.parent()?.to_owned();
    let genuine = back == pointer
        && !own.starts_with(workspace)
        && worktrees.ends_with("worktrees")
        && common.join("HEAD").is_file()
        && common.join("objects").is_dir();
    genuine.then_some(GitFolders { own, common })
}

fn follow(base: &Path, line: &[u8]) -> Option<PathBuf> {
    base.join(OsStr::from_bytes(line.trim_ascii_end())).canonicalize().ok()
}

/// Up to a megabyte of a regular file. A command may have left a FIFO in its place.
pub fn read_start(path: &Path) -> Option<Vec<u8>> {
    let flags = libc::O_NONBLOCK | libc::O_NOCTTY;
    let file = std::fs::File::options().read(true).custom_flags(flags).open(path).ok()?;
    if !file.metadata().ok()?.is_file() {
        return None;
    }
    let mut bytes = Vec::new();
    file.take(MAX_FILE).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn only_the_worktree_that_the_repository_names_gets_its_folders() {
        let temp = tempfile::tempdir().unwrap();
        let root = temp.path().canonicalize().unwrap();
        let common = root.join("main/.git");
        let own = common.join("worktrees/linked");
        for folder in ["main/.git/worktrees/linked", "main/.git/objects", "linked", "copy", "alias"] {
            fs::create_dir_all(root.join(folder)).unwrap();
        }
        fs::write(common.join("HEAD"), "ref: refs/heads/main\n").unwrap();
        fs::write(own.join("gitdir"), "../../../../linked/.git\n").unwrap();
        for pointer in ["linked/.git", "copy/.git"] {
            fs::write(root.join(pointer), format!("gitdir: {}\r\n", own.display())).unwrap();
        }
        std::os::unix::fs::symlink(root.join("linked/.git"), root.join("alias/.git")).unwrap();

        assert_eq!(linked_worktree(&root.join("linked")), Some(GitFolders { own, common }));
        for other in ["copy", "alias", "main"] {
            assert_eq!(linked_worktree(&root.join(other)), None, "{other}");
        }
    }
}
