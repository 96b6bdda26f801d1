//! A *snapshot* lists every path of a workspace with its size, times and inode, and the digest of its content.
//! The next one reads only the files for which those differ.

mod compare;
mod fill;
mod rules;
mod scan;
mod tree;

use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

pub use compare::{Period, compare};
pub use fill::Filler;
pub use scan::Moment;
use serde::{Deserialize, Serialize};
pub use tree::Omission;
use tree::{Entry, Node, Stamp};

use crate::system::{self, FileError};

/// A file that starts otherwise is dropped, and the snapshot is taken again.
const HEADER: &[u8] = b"cofferdam snapshot 1\n";

#[derive(Default, Serialize, Deserialize)]
pub struct Snapshot {
    pub workspace: String,
    /// The most bytes that it may cover.
    pub room: u64,
    /// Git's index, when the tracked files were last looked up.
    git_index: Option<Stamp>,
    /// The workspace, and for a linked worktree its repository. Their names are whole paths.
    roots: Vec<Entry>,
}

impl Snapshot {
    /// `None` when the file is missing or damaged.
    pub fn load(path: &Path) -> Option<Self> {
        system::read_checked(path, HEADER)
    }

    pub fn save(&self, path: &Path) -> Result<(), FileError> {
        system::write_checked(path, HEADER, self, true)
    }

    /// Whether saving it would change the file that `old` came from.
    pub fn differs_from(&self, old: &Self) -> bool {
        (self.room, self.git_index) != (old.room, old.git_index)
            || self.roots.len() != old.roots.len()
            || self.roots.iter().zip(&old.roots).any(|(new, old)| !new.is_same(old))
    }

    pub fn digests(&self) -> Vec<&str> {
        let mut digests = Vec::new();
        tree::visit(&self.roots, &mut |entry| {
            if let Node::File(digest) = &entry.node {
                digests.push(digest.as_str());
            }
        });
        digests
    }

    /// The paths that are not covered though they are not ignored, and whether each is a folder.
    pub fn omitted(&self) -> Vec<(PathBuf, Omission, bool)> {
        fn gather(entries: &[Entry], folder: &Path, found: &mut Vec<(PathBuf, Omission, bool)>) {
            for entry in entries {
                match entry.node {
                    Node::Omitted(why @ (Omission::TooLarge | Omission::Unreadable)) => {
                        found.push((folder.join(entry.name()), why, entry.stamp.is_folder()));
                    }
                    Node::Folder(ref inner) => gather(&inner.entries, &folder.join(entry.name()), found),
                    _ => {}
                }
            }
        }
        let mut found = Vec::new();
        gather(&self.roots, Path::new(""), &mut found);
        found
    }

    /// Stops referring to these contents. The next snapshot reads their files again.
    pub fn forget(&mut self, digests: &HashSet<&str>) {
        fn forget_in(entries: &mut [Entry], digests: &HashSet<&str>) {
            for entry in entries {
                match &mut entry.node {
                    Node::File(digest) if digests.contains(digest.as_str()) => {
                        entry.node = Node::Unread(None)
                    }
                    Node::Folder(inner) => forget_in(&mut Arc::make_mut(inner).entries, digests),
                    _ => {}
                }
            }
        }
        forget_in(&mut self.roots, digests);
    }
}

/// Sets the time of a snapshot's file, which says when a command last ran under it.
pub fn mark_used(path: &Path) {
    let _ = File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
}
