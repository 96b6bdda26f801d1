//! What undo must know of git's own files. It never runs git, whose config a command can write.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::command::{linked_worktree, read_start};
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

/// The index of two million files is smaller.
pub const MAX_INDEX_BYTES: usize = 256 << 20;

/// The outermost git folder that is or holds `path`. Outside the workspace, that of a linked worktree can have
/// any name.
pub fn git_folder<'a>(path: &'a Path, workspace: &Path) -> Option<&'a Path> {
    let is_git = |folder: &&Path| match path.starts_with(workspace) {
        true => folder.ends_with(".git") && !workspace.starts_with(folder),
        false => {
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
        let (own, common) = linked_worktree(workspace)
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
            match folder == common {
                true => others.files.extend(MAIN_WORKTREE_FILES.map(|name| common.join(name))),
                false => others.files.push(folder),
            }
        }
        others
    }

    /// A branch that was removed still comes back.
    pub fn own(&self, change: &FileChange) -> bool {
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

/// A hash of the paths, modes and contents that an index holds, without the times that git refreshes.
pub fn staged(index: &[u8]) -> Option<String> {
    let mut hash = Sha256::new();
    for entry in entries(index)? {
        [entry.mode, entry.object_and_flags, &entry.path, &[0]]
            .into_iter()
            .for_each(|part| hash.update(part));
    }
    Some(format!("{:x}", hash.finalize()))
}

/// The paths that git tracks, sorted.
pub fn tracked(index: &[u8]) -> Vec<Vec<u8>> {
    entries(index).into_iter().flatten().map(|entry| entry.path).collect()
}

struct IndexEntry<'a> {
    mode: &'a [u8],
    object_and_flags: &'a [u8],
    path: Vec<u8>,
}

/// The file does not say whether its hashes are SHA-1 or SHA-256, but only one of them fits.
fn entries(index: &[u8]) -> Option<Vec<IndexEntry<'_>>> {
    [20, 32].into_iter().find_map(|hash_bytes| entries_with(index, hash_bytes))
}

/// Reads versions 2 to 4 of the format in `gitformat-index(5)`. A split index is not whole by itself.
fn entries_with(index: &[u8], hash_bytes: usize) -> Option<Vec<IndexEntry<'_>>> {
    let (version, rest) = index.strip_prefix(b"DIRC")?.split_first_chunk()?;
    let (count, mut rest) = rest.split_first_chunk()?;
    let version = Some(u32::from_be_bytes(*version)).filter(|version| (2..=4).contains(version))?;
    let mut entries: Vec<IndexEntry> = Vec::new();
    for _ in 0..u32::from_be_bytes(*count) {
        let flags = u16::from_be_bytes(*rest.get(40 + hash_bytes..)?.first_chunk()?);
        let (fixed, mut name) =
            rest.split_at_checked(42 + hash_bytes + if flags & 0x4000 == 0 { 0 } else { 2 })?;
        let mut path = Vec::new();
        if version == 4 {
            // The path is the previous one, less some bytes at its end, and then the name.
            let (digits, after) = name.split_at(name.iter().take(4).position(|byte| byte & 0x80 == 0)? + 1);
            let dropped = digits
                .iter()
                .fold(0, |sum, byte| (sum << 7) + usize::from(byte & 0x7f) + usize::from(byte >> 7));
            let previous = entries.last().map_or(&[][..], |entry| &entry.path);
            path.extend(&previous[..previous.len().checked_sub(dropped)?]);
            name = after;
        }
        let length = memchr::memchr(0, name)?;
        path.extend(&name[..length]);
        if path.is_empty() || path.len() != usize::from(flags & 0xfff) {
            return None;
        }
        rest = if version == 4 {
            &name[length + 1..]
        } else {
            rest.get((fixed.len() + length + 1).next_multiple_of(8)..)?
        };
        entries.push(IndexEntry { mode: &fixed[24..28], object_and_flags: &fixed[40..], path });
    }
    (!rest.starts_with(b"link")).then_some(entries)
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
