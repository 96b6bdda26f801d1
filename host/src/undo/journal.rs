//! Records each change of a tool before it is made, and knows which files the session has seen.

use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::contents::MAX_FILE_BYTES;
use super::disk::PERMISSIONS;
use super::{ChangeHistory, LOCK};
use crate::sandbox::{AppendRecord, Journal, PathContent, file_version};
use crate::store::{CallRecord, FileChange, NewChanges, PathState};
use crate::system::hash_file;

/// The journal of one stored call.
#[derive(Clone)]
pub struct CallJournal {
    history: ChangeHistory,
    call: i64,
    session: i64,
    /// A model knows what it wrote. A script that only writes a file has no view of it that could go stale.
    is_from_model: bool,
}

impl CallJournal {
    /// `None` for a call that is not stored yet, which is one that changes nothing.
    pub fn new(history: ChangeHistory, record: &CallRecord) -> Option<Self> {
        Some(Self { history, call: record.key?, session: record.session, is_from_model: record.turn > 0 })
    }

    /// Copies a file into the vault durably, unless this turn wrote it. Gives its digest and the room it took.
    fn keep(&self, path: &Path, content: &File) -> io::Result<(String, u64)> {
        let ChangeHistory { store, workspace, .. } = &self.history;
        let size = content.metadata()?.len();
        if size > MAX_FILE_BYTES {
            return Err(io::Error::other(format!(
                "the file is over {} MiB, the most that `undo` keeps; change it with a command",
                MAX_FILE_BYTES >> 20
            )));
        }
        if let Some(PathState::File { digest, mode, .. }) =
            store.last_written(workspace.key(), self.call, path).map_err(io::Error::other)?
            && mode == content.metadata()?.mode() & PERMISSIONS
            && digest == hash_file(content, &mut io::sink())?
        {
            return Ok((digest, 0));
        }
        let contents = self.history.contents();
        contents.prepare()?;
        let kept = [contents.keep(content, size)?];
        Ok((kept[0].digest.clone(), contents.sync(&kept)?))
    }

    /// The state of a path, with a file's content kept, and the room that this took.
    fn kept_state(&self, path: &Path, entry: PathContent<'_>) -> io::Result<(PathState, u64)> {
        let mut kept_bytes = 0;
        let keep = |content: &File| {
            let (digest, bytes) = self.keep(path, content)?;
            kept_bytes = bytes;
            Ok(digest)
        };
        Ok((state(entry, keep)?, kept_bytes))
    }

    fn store(&self, new: &NewChanges) -> io::Result<()> {
        let ChangeHistory { store, workspace, .. } = &self.history;
        store.record_changes(workspace.key(), self.call, new).map_err(io::Error::other)
    }

    fn store_change(&self, change: FileChange, kept_bytes: u64) -> io::Result<()> {
        self.store(&NewChanges { changes: vec![change], kept_bytes, ..NewChanges::default() })
    }

    fn seen(&self, path: &Path) -> io::Result<Option<String>> {
        self.history.store.seen_version(self.session, path).map_err(io::Error::other)
    }
}

impl Journal for CallJournal {
    fn record(&self, path: &Path, before: PathContent<'_>, after: PathContent<'_>) -> io::Result<()> {
        let _lock = self.history.store.home().lock_shared(LOCK).map_err(io::Error::other)?;
        let (before, kept_bytes) = self.kept_state(path, before)?;
        self.store_change(FileChange { path: path.into(), before, after: hashed_state(after)? }, kept_bytes)
    }

    fn begin_append(&self, path: &Path, content: &File) -> io::Result<Box<dyn AppendRecord>> {
        let size = content.metadata()?.len();
        if size > MAX_FILE_BYTES {
            let name = self.history.workspace.show(path);
            let text = format!("what was appended to `{name}`, which is over {} MiB", MAX_FILE_BYTES >> 20);
            self.store(&NewChanges { uncovered: vec![text.clone()], ..NewChanges::default() })?;
            return Ok(Box::new(Appends::Uncovered(text)));
        }
        let _lock = self.history.store.home().lock_shared(LOCK).map_err(io::Error::other)?;
        let (before, kept_bytes) = self.kept_state(path, file_content(content)?)?;
        let unchanged = FileChange { path: path.into(), before: before.clone(), after: before.clone() };
        self.store_change(unchanged, kept_bytes)?;
        Ok(Box::new(Appends::Kept { journal: self.clone().into(), path: path.into(), before, size }))
    }

    fn has_unseen_change(&self, path: &Path, content: &File) -> io::Result<bool> {
        self.seen(path)?.map_or(Ok(false), |seen| Ok(seen != file_version(content)?))
    }

    fn note_seen(&self, path: &Path, content: &File) -> io::Result<()> {
        if self.is_from_model || self.seen(path)?.is_some() {
            self.history
                .store
                .set_seen(self.session, &[(path.into(), file_version(content)?)])
                .map_err(io::Error::other)?;
        }
        Ok(())
    }
}

enum Appends {
    Kept { journal: Box<CallJournal>, path: PathBuf, before: PathState, size: u64 },
    Uncovered(String),
}

impl AppendRecord for Appends {
    fn uncovered(&self) -> Option<&str> {
        if let Self::Uncovered(text) = self { Some(text) } else { None }
    }

    fn finish(self: Box<Self>, content: &File, added_bytes: u64) -> io::Result<()> {
        let Self::Kept { journal, path, before, size } = *self else { return Ok(()) };
        let after = hashed_state(file_content(content)?)?;
        // If another program appended too, the result stays off the record, and so `undo` will ask first.
        if content.metadata()?.len() != size + added_bytes {
            return Ok(());
        }
        journal.store_change(FileChange { path, before, after }, 0)
    }
}

fn file_content(content: &File) -> io::Result<PathContent<'_>> {
    Ok(PathContent::File { content, mode: content.metadata()?.mode() })
}

fn hashed_state(entry: PathContent<'_>) -> io::Result<PathState> {
    state(entry, |content| hash_file(content, &mut io::sink()))
}

fn state(entry: PathContent<'_>, digest: impl FnOnce(&File) -> io::Result<String>) -> io::Result<PathState> {
    Ok(match entry {
        PathContent::Absent => PathState::Absent,
        PathContent::File { content, mode } => {
            let owner = content.metadata().map(|file| (file.uid(), file.gid())).ok();
            PathState::File { digest: digest(content)?, mode: mode & PERMISSIONS, owner, staged: None }
        }
        PathContent::Folder { mode } => PathState::Folder { mode: mode & PERMISSIONS, owner: None },
        PathContent::Link { target } => PathState::Link { target: target.as_os_str().as_bytes().to_vec() },
    })
}
