//! Reads a snapshot's new and changed files into the vault, as far as there is room.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use rayon::prelude::*;
use tokio_util::sync::CancellationToken;

use super::Snapshot;
use super::tree::{self, Entry, Node, Omission, Stamp};
use crate::system::{self, Size, quantity};
use crate::undo::contents::{BLOCK_BYTES, Contents, Kept, MAX_FILE_BYTES};
use crate::undo::disk::NameInFolder;
use crate::undo::git;

/// A larger file may not take the last fifth of the room, which is left for source files.
const LARGE_FILE_BYTES: u64 = 1 << 20;
/// From either of these on, the user is told of the work.
const SLOW_FILES: usize = 1000;
const SLOW_BYTES: u64 = 64 << 20;
const REPORT_SECONDS: u64 = 2;

pub struct Filler<'a> {
    pub contents: &'a Contents,
    pub workspace: &'a Path,
    pub progress: &'a (dyn Fn(&str) + Sync),
    pub cancel: &'a CancellationToken,
}

struct UnreadFile<'a> {
    path: PathBuf,
    entry: &'a mut Entry,
    fits: bool,
}

impl Filler<'_> {
    /// Reads or omits every unread file, and syncs the new contents to disk. Gives the bytes added to the vault.
    pub fn fill(&self, snapshot: &mut Snapshot) -> io::Result<u64> {
        let mut used = 0;
        tree::visit(&snapshot.roots, &mut |entry| {
            if matches!(entry.node, Node::File(_)) {
                used += weight(entry);
            }
        });
        let (room, mut jobs) = (snapshot.room, Vec::new());
        unread(&mut snapshot.roots, Path::new(""), &mut jobs);
        if jobs.is_empty() {
            return Ok(0);
        }
        let mut by_size: Vec<_> = jobs.iter_mut().collect();
        by_size.sort_by_key(|job| job.entry.stamp.size);
        let mut bytes = 0;
        for job in by_size {
            let (size, weight) = (job.entry.stamp.size, weight(job.entry));
            job.fits = size <= MAX_FILE_BYTES
                && used + weight <= if size > LARGE_FILE_BYTES { room / 5 * 4 } else { room };
            if job.fits {
                used += weight;
                bytes += size;
            }
        }
        let total = jobs.len();
        if total >= SLOW_FILES || bytes >= SLOW_BYTES {
            (self.progress)(&format!(
                "taking a snapshot for undo: {}, {}",
                quantity(total, "file"),
                Size(bytes)
            ));
        }
        self.contents.prepare()?;
        let (started, done, reported) = (Instant::now(), AtomicU64::new(0), AtomicU64::new(0));
        let work = |job: UnreadFile| {
            if self.cancel.is_cancelled() {
                return Err(ErrorKind::Interrupted.into());
            }
            let (done, due) = (done.fetch_add(1, Relaxed), started.elapsed().as_secs() / REPORT_SECONDS);
            if reported.fetch_max(due, Relaxed) < due {
                (self.progress)(&format!("taking a snapshot for undo: {done} of {total} files"));
            }
            self.read(job)
        };
        let kept: Vec<Kept> =
            jobs.into_par_iter().map(work).filter_map(Result::transpose).collect::<io::Result<_>>()?;
        self.contents.sync(&kept)
    }

    /// Fails only when the vault does.
    fn read(&self, UnreadFile { path, entry, fits }: UnreadFile) -> io::Result<Option<Kept>> {
        let why = if fits { Omission::Unreadable } else { Omission::TooLarge };
        let Node::Unread(previous) = std::mem::replace(&mut entry.node, Node::Omitted(why)) else {
            return Ok(None);
        };
        if !fits && !git::is_object(&path, self.workspace) {
            return Ok(None);
        }
        let Some(file) = open(&path, &entry.stamp, previous.is_some()) else { return Ok(None) };
        if let Some(previous) = previous
            && system::hash_file(&file, &mut io::sink()).is_ok_and(|digest| digest == previous)
        {
            entry.node = Node::File(previous);
            return Ok(None);
        }
        let kept = if fits {
            Some(self.contents.keep(&file, entry.stamp.size)?)
        } else {
            self.contents.link(&path, &file).ok()
        };
        if let Some(kept) = &kept {
            entry.node = Node::File(kept.digest.clone());
        }
        Ok(kept)
    }
}

/// What a file counts for. One that is over the limit can only have been linked, and takes no room.
fn weight(entry: &Entry) -> u64 {
    if entry.stamp.size > MAX_FILE_BYTES { 0 } else { entry.stamp.size.max(BLOCK_BYTES) }
}

/// Collects the unread files. A folder that is shared with the old snapshot is unchanged, so it is skipped.
fn unread<'a>(entries: &'a mut [Entry], folder: &Path, jobs: &mut Vec<UnreadFile<'a>>) {
    for entry in entries.iter_mut().filter(|entry| matches!(entry.node, Node::Unread(_) | Node::Folder(_))) {
        let path = folder.join(entry.name());
        if matches!(entry.node, Node::Unread(_)) {
            jobs.push(UnreadFile { path, entry, fits: false });
        } else if let Node::Folder(inner) = &mut entry.node
            && let Some(inner) = Arc::get_mut(inner)
        {
            unread(&mut inner.entries, &path, jobs);
        }
    }
}

/// Opens the very file that the scan met. One that `was_covered` is read even if it has since lost its mode.
fn open(path: &Path, stamp: &Stamp, was_covered: bool) -> Option<File> {
    let file = match File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path) {
        Err(_) if was_covered => NameInFolder::find(path).ok()??.open_as_owner().ok()?,
        opened => opened.ok()?,
    };
    let found = Stamp::of(rustix::fs::fstat(&file).ok()?);
    (found.inode == stamp.inode && found.kind() == stamp.kind()).then_some(file)
}
