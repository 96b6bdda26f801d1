//! Walks the workspace beside its last snapshot. It follows no link and reads no file's content.

use std::ffi::{CStr, CString, OsStr};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;
use rustix::fs::{AtFlags, CWD, Dir, FileType, Mode, OFlags, openat, readlinkat, statat};
use rustix::io::Errno;

use super::Snapshot;
use super::rules::{Rules, Tracked};
use super::tree::{self, Entry, Folder, Node, Omission, Stamp};
use crate::git::outside_folders;
use crate::undo::contents::BLOCK_BYTES;
use crate::undo::git;

/// Each level holds an open folder.
const MAX_DEPTH: usize = 100;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    BeforeCommand,
    /// A path that was there before stays covered or ignored, whatever the command did to the rules.
    /// Otherwise undoing `rm .gitignore` would remove every ignored file as new.
    AfterCommand,
}

struct Scan<'a> {
    moment: Moment,
    workspace: &'a Path,
    now: i64,
    tracked: Tracked<'a>,
    /// Git's index has changed, so an ignored path may now be tracked.
    recheck_ignored: bool,
    /// The limit has changed, so a path that was too large may now fit.
    recheck_large: bool,
    /// The entries of the old snapshot, and the new ones met so far.
    count: AtomicU64,
    most_entries: u64,
}

/// The folder whose entries are being looked at.
#[derive(Clone, Copy)]
struct Level<'a> {
    fd: BorrowedFd<'a>,
    path: &'a Path,
    depth: usize,
    rules: Option<&'a Rules<'a>>,
    rules_hash: u64,
    rules_changed: bool,
    is_ignored: bool,
    /// No ignore rule applies in a git folder.
    is_git: bool,
}

enum Found {
    Gone,
    Same,
    New(Entry),
}

impl Snapshot {
    /// The workspace as it is now. Its new and changed files are [`Node::Unread`].
    pub fn rescan(&self, workspace: &Path, room: u64, moment: Moment) -> io::Result<Self> {
        let worktree = outside_folders(workspace);
        let own_git = worktree.as_ref().map_or_else(|| workspace.join(".git"), |folders| folders.own.clone());
        let git_index = stamp_of(&own_git.join("index"));
        let mut count = 0;
        tree::visit(&self.roots, &mut |_| count += 1);
        let is_before = moment == Moment::BeforeCommand;
        let scan = Scan {
            moment,
            workspace,
            now: jiff::Timestamp::now().as_nanosecond() as i64,
            tracked: Tracked { workspace, git_folder: own_git.to_path_buf(), paths: OnceLock::new() },
            recheck_ignored: is_before && git_index != self.git_index,
            recheck_large: is_before && room != self.room,
            count: AtomicU64::new(count),
            most_entries: room / BLOCK_BYTES,
        };
        let common = worktree.as_ref().map(|folders| &*folders.common);
        let exclude = common.unwrap_or(&own_git).join("info/exclude");
        let rules_hash = hashed(stamp_of(&exclude));
        let rules = Rules { outer: None, folder: workspace, file: exclude, compiled: OnceLock::new() };
        let mut names: Vec<CString> = match moment {
            Moment::BeforeCommand => [Some(workspace), common]
                .into_iter()
                .flatten()
                .map(|path| CString::new(path.as_os_str().as_bytes()))
                .collect::<Result<_, _>>()?,
            Moment::AfterCommand => self.roots.iter().map(|root| root.name.clone()).collect(),
        };
        names.sort();
        let mut roots = Vec::new();
        for name in &names {
            let is_git = name.as_bytes() != workspace.as_os_str().as_bytes();
            let top = Level {
                fd: CWD,
                path: Path::new(""),
                depth: 0,
                rules: Some(&rules),
                rules_hash,
                rules_changed: false,
                is_ignored: false,
                is_git,
            };
            let old = tree::find(&self.roots, name);
            roots.extend(scan.entry(top, name, old)?.or(old));
        }
        let git_index = if is_before { git_index } else { self.git_index };
        Ok(Self { workspace: workspace.to_string_lossy().into_owned(), room, git_index, roots })
    }
}

impl Found {
    fn or(self, old: Option<&Entry>) -> Option<Entry> {
        match self {
            Self::Gone => None,
            Self::Same => old.cloned(),
            Self::New(entry) => Some(entry),
        }
    }
}

impl Scan<'_> {
    fn entry(&self, level: Level, name: &CStr, old: Option<&Entry>) -> io::Result<Found> {
        let stamp = match statat(level.fd, name, AtFlags::SYMLINK_NOFOLLOW) {
            Err(Errno::NOENT) => return Ok(Found::Gone),
            stat => Stamp::of(stat?),
        };
        let old = old.filter(|old| old.stamp.kind() == stamp.kind());
        let is_unchanged = old.is_some_and(|old| old.stamp == stamp && old.is_settled);
        let old_node = old.map(|old| &old.node);
        if is_unchanged && !level.rules_changed && matches!(old_node, Some(Node::File(_) | Node::Link(_))) {
            return Ok(Found::Same);
        }
        let path = level.path.join(OsStr::from_bytes(name.to_bytes()));
        let (is_ignored, is_left_out) = self.ignored(level, &path, &stamp, old_node);
        let node = match (stamp.kind(), old_node) {
            _ if is_left_out => Node::Omitted(Omission::Ignored),
            (_, Some(Node::Omitted(Omission::TooLarge)))
                if is_unchanged && !self.recheck_large && !level.rules_changed =>
            {
                return Ok(Found::Same);
            }
            (_, Some(Node::File(_) | Node::Link(_))) if is_unchanged => return Ok(Found::Same),
            (FileType::RegularFile, Some(Node::File(digest))) => Node::Unread(Some(digest.clone())),
            (FileType::RegularFile, Some(Node::Omitted(Omission::Unreadable))) if is_unchanged => {
                return Ok(Found::Same);
            }
            (FileType::RegularFile, _) => Node::Unread(None),
            (FileType::Symlink, _) => match readlinkat(level.fd, name, Vec::new()) {
                Ok(target) => Node::Link(target.into_bytes()),
                Err(_) => Node::Omitted(Omission::Unreadable),
            },
            (FileType::Directory, _)
                if !(level.is_git && level.depth == 1)
                    || git::SHARED_FOLDERS.iter().any(|shared| path.ends_with(shared)) =>
            {
                let old_folder = old_node
                    .and_then(|node| if let Node::Folder(folder) = node { Some(folder) } else { None });
                let is_git = level.is_git || name == c".git";
                let inner = Level { path: &path, depth: level.depth + 1, is_ignored, is_git, ..level };
                match self.folder(inner, name, old_folder, is_unchanged) {
                    Err(cause) if is_out_of_reach(&cause) => Node::Omitted(Omission::Unreadable),
                    node => node?,
                }
            }
            _ => Node::Omitted(Omission::Unsupported),
        };
        let is_same = match (old_node, &node) {
            (Some(Node::Folder(old)), Node::Folder(new)) => Arc::ptr_eq(old, new),
            (Some(Node::Omitted(old)), Node::Omitted(new)) => old == new,
            _ => false,
        };
        if is_same && is_unchanged {
            return Ok(Found::Same);
        }
        Ok(Found::New(Entry { name: name.into(), stamp, is_settled: stamp.is_settled(self.now), node }))
    }

    /// Whether the rules ignore a path, and whether it is therefore left out.
    fn ignored(&self, level: Level, path: &Path, stamp: &Stamp, old: Option<&Node>) -> (bool, bool) {
        let is_ignored = match old.filter(|_| !level.rules_changed) {
            Some(Node::Omitted(Omission::Ignored)) if self.recheck_ignored => true,
            Some(Node::Omitted(Omission::Ignored)) => return (true, true),
            Some(Node::Folder(folder)) => return (folder.is_ignored, false),
            Some(_) => return (false, false),
            None if level.depth == 0 || level.is_git => false,
            None if level.is_ignored => true,
            None => {
                !path.ends_with(".git")
                    && level.rules.is_some_and(|rules| rules.ignore(path, stamp.is_folder()))
            }
        };
        (is_ignored, is_ignored && !self.tracked.includes(path))
    }

    /// `level` is that of the folder's entries, but its `fd` is still the parent's.
    fn folder(
        &self,
        level: Level,
        name: &CStr,
        old: Option<&Arc<Folder>>,
        has_same_names: bool,
    ) -> io::Result<Node> {
        if let Some(old) = old
            && has_same_names
            && self.moment == Moment::BeforeCommand
            && level.is_git
            && git::is_object(level.path, self.workspace)
            && old.entries.iter().all(|entry| matches!(entry.node, Node::File(_)))
        {
            return Ok(Node::Folder(old.clone()));
        }
        let fd = openat(
            level.fd,
            name,
            OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC,
            Mode::empty(),
        )?;
        let old_entries = old.map_or(&[][..], |old| &old.entries);
        let listed = if has_same_names && old.is_some() { None } else { Some(list(&fd)?) };
        let names: Vec<(&CStr, Option<&Entry>)> = match &listed {
            None => old_entries.iter().map(|entry| (&*entry.name, Some(entry))).collect(),
            Some(names) => names.iter().map(|name| (&**name, tree::find(old_entries, name))).collect(),
        };
        let added = names.len().saturating_sub(old_entries.len()) as u64;
        let is_over = added > 0 && self.count.fetch_add(added, Relaxed) + added > self.most_entries;
        if old.is_none() && level.depth > 1 && (is_over || level.depth > MAX_DEPTH) {
            self.count.fetch_sub(added, Relaxed);
            return Ok(Node::Omitted(Omission::TooLarge));
        }

        let has_rules = !level.is_git && names.binary_search_by(|(name, _)| name.cmp(&c".gitignore")).is_ok();
        let rules = has_rules.then(|| Rules {
            outer: level.rules,
            folder: level.path,
            file: level.path.join(".gitignore"),
            compiled: OnceLock::new(),
        });
        let rules_hash = rules
            .as_ref()
            .map_or(level.rules_hash, |rules| hashed((level.rules_hash, stamp_of(&rules.file))));
        let rules_changed =
            self.moment == Moment::BeforeCommand && old.is_some_and(|old| old.rules != rules_hash);
        let level = Level {
            fd: fd.as_fd(),
            rules: rules.as_ref().or(level.rules),
            rules_hash,
            rules_changed,
            ..level
        };

        let found: Vec<Found> =
            names.par_iter().map(|(name, old)| self.entry(level, name, *old)).collect::<io::Result<_>>()?;
        let is_same = !rules_changed
            && found.len() == old_entries.len()
            && found.iter().all(|found| matches!(found, Found::Same));
        Ok(Node::Folder(match old {
            Some(old) if is_same => old.clone(),
            _ => Arc::new(Folder {
                entries: found
                    .into_iter()
                    .zip(&names)
                    .filter_map(|(found, (_, old))| found.or(*old))
                    .collect(),
                rules: old.filter(|_| !rules_changed).map_or(rules_hash, |old| old.rules),
                is_ignored: level.is_ignored,
            }),
        }))
    }
}

/// The sorted names in a folder.
fn list(folder: &OwnedFd) -> io::Result<Vec<CString>> {
    let names = Dir::read_from(folder)?.map(|entry| entry.map(|entry| entry.file_name().to_owned()));
    let mut names: Vec<CString> = names.collect::<Result<_, _>>()?;
    names.retain(|name| !matches!(name.as_bytes(), b"." | b".."));
    names.sort_unstable();
    Ok(names)
}

/// The folder is closed to this user, or another program is replacing it.
fn is_out_of_reach(error: &io::Error) -> bool {
    matches!(
        Errno::from_io_error(error),
        Some(Errno::ACCESS | Errno::PERM | Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::NOTCONN)
    )
}

fn stamp_of(path: &Path) -> Option<Stamp> {
    rustix::fs::lstat(path).ok().map(Stamp::of)
}

fn hashed(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
