//! Turns the snapshots from before and after a command into its changes.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::UNIX_EPOCH;

use super::Snapshot;
use super::tree::{self, Entry, Node, Omission};
use crate::access::Workspace;
use crate::git::index::{MAX_INDEX_BYTES, staged};
use crate::store::{FileChange, NewChanges, PathState};
use crate::undo::contents::Contents;
use crate::undo::disk::PERMISSIONS;
use crate::undo::{git, is_same};

/// How many paths that are not covered are named for one command.
const MAX_NAMED: usize = 20;

/// A file's birth is stamped by a clock that lags by up to one tick of the kernel.
const TICK_MS: i64 = 20;

/// When a command ran.
#[derive(Clone, Copy)]
pub struct Period {
    /// In milliseconds.
    pub started: i64,
    /// When it was last known to run, in nanoseconds, if its end was not seen.
    pub until: Option<i64>,
}

struct Comparison<'a> {
    workspace: &'a Workspace,
    contents: &'a Contents,
    period: Period,
    old: &'a Snapshot,
    /// The inodes of the files that were covered before.
    covered: OnceCell<HashSet<u64>>,
    /// What was not covered before. Under a new name it is still the user's only copy, and not the command's work.
    omitted: HashSet<(u64, u64, i64)>,
    found: NewChanges,
}

pub fn compare(
    old: &Snapshot,
    new: &Snapshot,
    period: Period,
    workspace: &Workspace,
    contents: &Contents,
) -> NewChanges {
    let mut comparison = Comparison {
        workspace,
        contents,
        period,
        old,
        covered: OnceCell::new(),
        omitted: HashSet::new(),
        found: NewChanges::default(),
    };
    if new.differs_from(old) {
        tree::visit(&old.roots, &mut |entry| {
            if matches!(entry.node, Node::Omitted(_)) {
                comparison.omitted.insert(entry.stamp.identity());
            }
        });
        comparison.entries(Path::new(""), &old.roots, &new.roots);
    }
    for (path, ..) in
        old.omitted().iter().filter(|(_, why, is_folder)| *is_folder && *why == Omission::TooLarge)
    {
        comparison.note(path, "is too large, and may have changed");
    }
    comparison.found
}

impl Comparison<'_> {
    fn entries(&mut self, folder: &Path, old: &[Entry], new: &[Entry]) {
        for (old, new) in tree::pairs(old, new) {
            let is_untouched = old.zip(new).is_some_and(|(old, new)| match (&old.node, &new.node) {
                (Node::File(before), Node::File(after)) => before == after && old.stamp == new.stamp,
                _ => old.is_same(new),
            });
            if let Some(either) = old.or(new).filter(|_| !is_untouched) {
                self.entry(&folder.join(either.name()), old, new);
            }
        }
    }

    fn entry(&mut self, path: &Path, old: Option<&Entry>, new: Option<&Entry>) {
        let Some(before) = self.state(path, old) else { return self.note_omitted(path, old, new) };
        if old.is_none() && new.is_some_and(|new| self.omitted.contains(&new.stamp.identity())) {
            return;
        }
        if new.is_some_and(|new| self.was_moved_in(path, new)) {
            self.note(path, "was moved here from a place that is not covered, and stays");
            if old.is_some() {
                self.found.changes.push(FileChange {
                    path: path.into(),
                    before: before.clone(),
                    after: before,
                });
            }
            return;
        }
        let is_later = new.zip(self.period.until).is_some_and(|(new, until)| new.stamp.changed > until);
        let after = self.state(path, new);
        let is_closed_folder =
            after.is_none() && before.is_folder() && new.is_some_and(|new| new.stamp.is_folder());
        let count = self.found.changes.len();
        if !is_closed_folder {
            self.entries(path, old.map_or(&[], Entry::children), new.map_or(&[], Entry::children));
        }
        let has_changes_inside = self.found.changes.len() > count;
        let after = match (after, new) {
            // A new folder that holds only what is ignored, such as a tool's cache, stays with its content.
            (Some(PathState::Folder { .. }), Some(new))
                if old.is_none() && !has_changes_inside && (is_later || !new.children().is_empty()) =>
            {
                return;
            }
            (Some(after), _) if before == after || git::may_be_index(path) && is_same(&before, &after) => {
                return;
            }
            (Some(after), _) if !is_later || after.is_folder() => after,
            (None, Some(new)) if is_closed_folder => {
                self.note(path, "cannot be read, and what it holds may have changed");
                PathState::Folder { mode: new.stamp.mode & PERMISSIONS, owner: Some(new.stamp.owner) }
            }
            _ if old.is_none() => return self.note_omitted(path, old, new),
            // What is there now is not known to be the command's, so `undo` will find it changed and ask.
            _ => before.clone(),
        };
        self.found.changes.push(FileChange { path: path.into(), before, after });
    }

    /// Whether a file is older than the command but was not covered, and has no other name. Removing it would
    /// remove the only copy.
    fn was_moved_in(&self, path: &Path, entry: &Entry) -> bool {
        let is_old = |file: Metadata| {
            let born = file.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
            file.nlink() == 1
                && born.is_some_and(|born| {
                    !born.is_zero() && (born.as_millis() as i64) < self.period.started - TICK_MS
                })
        };
        let covered = || {
            let mut inodes = HashSet::new();
            tree::visit(&self.old.roots, &mut |entry| {
                if matches!(entry.node, Node::File(_)) {
                    inodes.insert(entry.stamp.inode);
                }
            });
            inodes
        };
        matches!(entry.node, Node::File(_))
            && path.symlink_metadata().is_ok_and(is_old)
            && !self.covered.get_or_init(covered).contains(&entry.stamp.inode)
    }

    /// `None` for what is not covered.
    fn state(&self, path: &Path, entry: Option<&Entry>) -> Option<PathState> {
        let Some(Entry { stamp, node, .. }) = entry else { return Some(PathState::Absent) };
        let (mode, owner) = (stamp.mode & PERMISSIONS, Some(stamp.owner));
        match node {
            Node::File(digest) => {
                let index =
                    git::may_be_index(path).then(|| self.contents.read(digest, MAX_INDEX_BYTES)).flatten();
                Some(PathState::File {
                    digest: digest.clone(),
                    mode,
                    owner,
                    staged: index.and_then(|index| staged(&index)),
                })
            }
            Node::Link(target) => Some(PathState::Link { target: target.clone() }),
            Node::Folder(_) => Some(PathState::Folder { mode, owner }),
            Node::Omitted(_) | Node::Unread(_) => None,
        }
    }

    /// Names what happened to a path that is not covered. Ignored folders change at every build, so only
    /// their removal is named.
    fn note_omitted(&mut self, path: &Path, old: Option<&Entry>, new: Option<&Entry>) {
        let why = match old.or(new).map(|entry| &entry.node) {
            Some(Node::Omitted(Omission::Ignored)) if old.is_some() => "is ignored",
            Some(Node::Omitted(Omission::TooLarge)) => "is too large",
            Some(Node::Omitted(Omission::Unreadable)) => "cannot be read",
            _ => return,
        };
        let what = match (old, new) {
            (None, _) => "was created",
            (_, None) => "was removed or moved",
            (Some(old), Some(new)) if old.stamp.is_folder() && old.stamp.inode == new.stamp.inode => return,
            (Some(old), Some(new)) if old.stamp.identity() == new.stamp.identity() => return,
            _ => "was changed",
        };
        self.note(path, &format!("{why}, and {what}"));
    }

    fn note(&mut self, path: &Path, text: &str) {
        match self.found.uncovered.len() {
            ..MAX_NAMED => self.found.uncovered.push(format!("`{}` {text}", self.workspace.show(path))),
            MAX_NAMED => self.found.uncovered.push("more paths than are named here".into()),
            _ => {}
        }
    }
}
