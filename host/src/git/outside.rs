//! Finds the git folders that a workspace keeps outside itself, without trusting its `.git` file.

use std::path::{Path, PathBuf};

use super::repository::follow;
use super::{parse_config, read_start};

#[derive(Debug, PartialEq, Eq)]
pub struct GitFolders {
    /// This worktree's index and `HEAD`.
    pub own: PathBuf,
    /// The repository's objects, refs, hooks and config. It is or contains `own`.
    pub common: PathBuf,
}

/// The git folders of the resolved `workspace`, if it is a linked worktree or a submodule.
///
/// A command may have written `.git`, so it is trusted only if the folder that it names is outside the workspace
/// and points back to it. The common folder is derived from the folder layout, never read from a `commondir`
/// file.
pub fn outside_folders(workspace: &Path) -> Option<GitFolders> {
    let pointer = workspace.join(".git");
    let own = follow(workspace, read_start(&pointer)?.strip_prefix(b"gitdir: ")?)?;
    let common = match read_start(&own.join("gitdir")) {
        Some(back) => {
            let worktrees = own.parent().filter(|folder| folder.ends_with("worktrees"))?;
            (follow(&own, &back)? == pointer).then_some(worktrees.parent()?)?
        }
        None => {
            let settings = parse_config(&read_start(&own.join("config"))?);
            let back = settings.iter().rfind(|setting| setting.key == "core.worktree")?;
            (follow(&own, back.value.as_bytes())? == workspace).then_some(&*own)?
        }
    };
    let is_genuine =
        !own.starts_with(workspace) && common.join("HEAD").is_file() && common.join("objects").is_dir();
    is_genuine.then_some(GitFolders { common: common.to_owned(), own })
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

        assert_eq!(outside_folders(&root.join("linked")), Some(GitFolders { own, common }));
        for other in ["copy", "alias", "main"] {
            assert_eq!(outside_folders(&root.join(other)), None, "{other}");
        }
    }
}
