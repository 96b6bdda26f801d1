//! The entries of a snapshot.

use std::cmp::Ordering;
use std::ffi::{CString, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use rustix::fs::{FileType, RawMode, Stat};
use serde::{Deserialize, Serialize};

use crate::store::Owner;

const SECOND_NS: i64 = 1_000_000_000;
/// File times come from a clock that lags by up to one tick of the kernel.
const TICK_NS: i64 = 20_000_000;

/// What `stat` says of a path. Any change to the path changes it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp {
    pub inode: u64,
    pub size: u64,
    /// In nanoseconds, as is `changed`, which no program can set.
    pub modified: i64,
    pub changed: i64,
    pub mode: u32,
    pub owner: Owner,
}

impl Stamp {
    #[allow(clippy::unnecessary_cast, reason = "the types of the fields differ between systems")]
    pub fn of(stat: Stat) -> Self {
        let nanoseconds = |seconds: i64, rest: i64| seconds.wrapping_mul(SECOND_NS).wrapping_add(rest);
        Self {
            inode: stat.st_ino as u64,
            size: stat.st_size as u64,
            modified: nanoseconds(stat.st_mtime as i64, stat.st_mtime_nsec as i64),
            changed: nanoseconds(stat.st_ctime as i64, stat.st_ctime_nsec as i64),
            mode: stat.st_mode as u32,
            owner: (stat.st_uid, stat.st_gid),
        }
    }

    pub fn kind(&self) -> FileType {
        FileType::from_raw_mode(self.mode as RawMode)
    }

    pub fn is_folder(&self) -> bool {
        self.kind() == FileType::Directory
    }

    /// Whether a change after `now` would be sure to get another time. Some file systems keep only even seconds.
    pub fn is_settled(&self, now: i64) -> bool {
        self.changed.saturating_add(if self.changed % SECOND_NS == 0 { 2 * SECOND_NS } else { TICK_NS }) < now
    }

    /// What stays the same when a path is moved or its mode is changed.
    pub fn identity(&self) -> (u64, u64, i64) {
        (self.inode, self.size, self.modified)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    pub name: CString,
    pub stamp: Stamp,
    /// An equal stamp proves that nothing changed.
    pub is_settled: bool,
    pub node: Node,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Node {
    /// The digest of its content, which is in the vault.
    File(String),
    /// A file that has yet to be read, with the digest that it had before.
    Unread(Option<String>),
    Link(Vec<u8>),
    /// Two snapshots share a folder in which nothing changed.
    Folder(Arc<Folder>),
    Omitted(Omission),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Folder {
    /// Sorted by name.
    pub entries: Vec<Entry>,
    /// A hash of the stamps of the ignore files by which the entries were sorted out.
    pub rules: u64,
    /// It is listed only because git tracks something in it.
    pub is_ignored: bool,
}

/// Why a path is not covered.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Omission {
    Ignored,
    TooLarge,
    Unreadable,
    /// A pipe, a socket, a device, or a folder beside git's own in a linked worktree's repository.
    Unsupported,
}

impl Entry {
    pub fn name(&self) -> &OsStr {
        OsStr::from_bytes(self.name.as_bytes())
    }

    pub fn children(&self) -> &[Entry] {
        if let Node::Folder(folder) = &self.node { &folder.entries } else { &[] }
    }

    /// Whether this is a copy of `other`, with nothing changed in it.
    pub fn is_same(&self, other: &Self) -> bool {
        (&self.name, self.stamp, self.is_settled) == (&other.name, other.stamp, other.is_settled)
            && matches!((&self.node, &other.node), (Node::Folder(a), Node::Folder(b)) if Arc::ptr_eq(a, b))
    }
}

pub fn find<'a>(entries: &'a [Entry], name: &std::ffi::CStr) -> Option<&'a Entry> {
    entries.binary_search_by(|entry| entry.name.as_c_str().cmp(name)).ok().map(|index| &entries[index])
}

/// Each name of either list, with its entry in each.
pub fn pairs<'a>(
    old: &'a [Entry],
    new: &'a [Entry],
) -> impl Iterator<Item = (Option<&'a Entry>, Option<&'a Entry>)> {
    let (mut old, mut new) = (old.iter().peekable(), new.iter().peekable());
    std::iter::from_fn(move || {
        let order = match (old.peek(), new.peek()) {
            (None, None) => return None,
            (Some(old), Some(new)) => old.name.cmp(&new.name),
            (Some(_), None) => Ordering::Less,
            (None, Some(_)) => Ordering::Greater,
        };
        Some((old.next_if(|_| order.is_le()), new.next_if(|_| order.is_ge())))
    })
}

pub fn visit<'a>(entries: &'a [Entry], visitor: &mut impl FnMut(&'a Entry)) {
    for entry in entries {
        visitor(entry);
        visit(entry.children(), visitor);
    }
}
