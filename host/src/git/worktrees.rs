//! Finds the other worktrees of a repository.

use std::path::{Path, PathBuf};

use super::repository::follow;
use super::{Repository, read_start};

/// `folder`, and the same place in each other worktree of its repository. Two worktrees must name each other, so
/// that a downloaded folder cannot claim to be part of one of the user's projects.
pub fn in_each_worktree(folder: &Path) -> Vec<PathBuf> {
    let alone = vec![folder.to_owned()];
    let Some(repository) = Repository::enclosing(folder) else { return alone };
    let common = &repository.common;
    let linked = common
        .join("worktrees")
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| follow(&entry.path(), &read_start(&entry.path().join("gitdir"))?));
    let named = linked.chain([common.clone()]).filter_map(|entry| Repository::at(entry.parent()?));
    let worktrees: Vec<PathBuf> =
        named.filter(|other| other.common == *common).map(|other| other.worktree).collect();
    match folder.strip_prefix(&repository.worktree) {
        Ok(inner) if worktrees.contains(&repository.worktree) => {
            worktrees.iter().map(|worktree| worktree.iter().chain(inner).collect()).collect()
        }
        _ => alone,
    }
}
