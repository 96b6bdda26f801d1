//! Files that a guest holds open, and that follow POSIX: every descriptor of a file sees the same content,
//! and the file can be renamed or removed meanwhile.
//!
//! A write goes to a [`Draft`], which is put in place when the last writer has closed the file. Only an append
//! goes to the file itself, because other programs may be appending to it too.

mod handle;

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use cap_fs_ext::{FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::OpenOptions;
pub use handle::FileHandle;
use rustix::io::Errno;

use super::draft::Draft;
use super::{Fault, Files, split};
use crate::sandbox::AppendRecord;
use crate::secrets::count_markers;
use crate::system::locked;

/// How many closed files may wait for the end of the call. Each holds descriptors of the host.
const MAX_DEFERRED: usize = 32;

/// One file, shared by all its descriptors.
pub(super) struct OpenFile {
    /// `None` once it is removed or replaced.
    path: Option<PathBuf>,
    /// What reads see.
    content: Arc<File>,
    pending: Pending,
    /// Each descriptor or stream that can write holds a clone.
    writers: Arc<()>,
    /// Its change is finished at the end of the call, and not at a close. That keeps many small changes to one
    /// file from each copying all of it.
    is_deferred: bool,
}

enum Pending {
    Nothing,
    Draft(Draft),
    Appends {
        file: File,
        added_bytes: u64,
        record: Option<Box<dyn AppendRecord>>,
    },
    /// It has no name, and its content is this call's alone.
    Private,
    /// A write failed halfway. The draft lacks a part, so it is never put in place.
    Spoiled,
}

/// How a file is opened.
#[derive(Clone, Copy, Default)]
pub struct FileAccess {
    pub read: bool,
    pub write: bool,
    pub truncate: bool,
}

impl OpenFile {
    fn is_closed(&self) -> bool {
        Arc::strong_count(&self.writers) == 1
    }

    fn is_below(&self, real: &Path) -> bool {
        self.path.as_ref().is_some_and(|path| path.starts_with(real))
    }

    fn lose_name(&mut self) {
        self.path = None;
        if matches!(self.pending, Pending::Draft(_)) {
            self.pending = Pending::Private;
        }
    }
}

fn is_same_file(a: &File, b: &File) -> io::Result<bool> {
    let (a, b) = (a.metadata()?, b.metadata()?);
    Ok((a.dev(), a.ino()) == (b.dev(), b.ino()))
}

/// On a full disk, takes back the part that did fit, unless another program has appended after it.
fn append_whole(file: &mut File, bytes: &[u8]) -> io::Result<()> {
    let written = file.write(bytes)?;
    let Err(cause) = file.write_all(&bytes[written..]) else { return Ok(()) };
    let end = file.stream_position()?;
    if file.metadata()?.len() == end {
        file.set_len(end - written as u64)?;
    }
    Err(cause)
}

impl Files {
    fn open_files(&self) -> Vec<Arc<Mutex<OpenFile>>> {
        locked(&self.open).clone()
    }

    fn open_at(&self, real: &Path) -> Option<Arc<Mutex<OpenFile>>> {
        locked(&self.open).iter().find(|file| locked(file).path.as_deref() == Some(real)).cloned()
    }

    /// The content that this call has written for a path, and that is not in place yet.
    pub(super) fn drafted(&self, real: &Path) -> Option<Arc<File>> {
        let file = self.open_at(real)?;
        let file = locked(&file);
        matches!(file.pending, Pending::Draft(_)).then(|| file.content.clone())
    }

    /// The names of the drafts in a folder.
    pub(super) fn drafted_names(&self, folder: &Path) -> Vec<std::ffi::OsString> {
        let name = |file: &Arc<Mutex<OpenFile>>| {
            let file = locked(file);
            let (parent, name) = split(file.path.as_ref()?);
            (parent == folder && matches!(file.pending, Pending::Draft(_))).then(|| name.to_owned())
        };
        locked(&self.open).iter().filter_map(name).collect()
    }

    fn open_on_disk(&self, real: &Path, access: FileAccess) -> Result<Arc<Mutex<OpenFile>>, Fault> {
        let (folder, name) = self.parent(real)?;
        let (content, pending) = match self.open_in(&folder, name, real) {
            Err(Fault::Io(error)) if error.kind() == ErrorKind::NotFound && access.write => {
                let draft = self.new_draft(real, folder)?;
                (draft.file.clone(), Pending::Draft(draft))
            }
            opened => {
                let (content, found) = opened?;
                if access.write {
                    super::check_writable(&folder, name, &found)?;
                }
                if access.read && !access.truncate {
                    self.touch("read", real);
                    self.note_read(real, &content, &found);
                }
                (Arc::new(content), Pending::Nothing)
            }
        };
        if let Some(known) = self.open_at(real) {
            let mut file = locked(&known);
            if is_same_file(&file.content, &content)? && !matches!(file.pending, Pending::Spoiled) {
                return Ok(known.clone());
            }
            // A command or the user has replaced it.
            self.settle(&mut file)?;
            file.lose_name();
        }
        let file = OpenFile {
            path: Some(real.into()),
            content,
            pending,
            writers: Arc::default(),
            is_deferred: false,
        };
        let file = Arc::new(Mutex::new(file));
        locked(&self.open).push(file.clone());
        Ok(file)
    }

    /// The content, as a copy that can be changed. A new copy gets only the first `kept_bytes`.
    fn writable_copy(&self, file: &mut OpenFile, kept_bytes: u64) -> Result<Arc<File>, Fault> {
        match file.pending {
            Pending::Draft(_) | Pending::Private => return Ok(file.content.clone()),
            Pending::Spoiled => return Err(io::Error::from(Errno::IO).into()),
            Pending::Appends { .. } => self.settle(file)?,
            Pending::Nothing => {}
        }
        let (copy, pending) = match &file.path {
            Some(real) => {
                let draft = self.new_draft(real, self.folder_on_disk(split(real).0)?)?;
                (draft.file.clone(), Pending::Draft(draft))
            }
            None => (Arc::new(tempfile::tempfile()?), Pending::Private),
        };
        let found = file.content.metadata()?;
        self.quota.charge(found.len().min(kept_bytes))?;
        let mut old = &*file.content;
        old.rewind()?;
        io::copy(&mut old.take(kept_bytes), &mut &*copy)?;
        if let Some(real) = &file.path {
            file.is_deferred = locked(&self.published).contains(real);
            if kept_bytes > 0 {
                self.note_read(real, old, &found);
            }
        }
        file.content = copy.clone();
        file.pending = pending;
        Ok(copy)
    }

    /// Appends to the file itself. Gives `false` for a file that must be changed through a copy.
    fn append(&self, file: &mut OpenFile, bytes: &[u8]) -> Result<bool, Fault> {
        let Some(real) = file.path.clone() else { return Ok(false) };
        // Writing through to other names would change files that the call did not claim.
        if matches!(file.pending, Pending::Nothing) && file.content.metadata()?.nlink() == 1 {
            file.pending = self.begin_appends(&real, &file.content)?;
            file.is_deferred = true;
        }
        let Pending::Appends { file, added_bytes, .. } = &mut file.pending else { return Ok(false) };
        if count_markers(bytes) > 0 {
            return Err(self.refuse_marker(&real));
        }
        self.quota.charge(bytes.len() as u64)?;
        append_whole(file, bytes)?;
        *added_bytes += bytes.len() as u64;
        Ok(true)
    }

    fn begin_appends(&self, real: &Path, content: &File) -> Result<Pending, Fault> {
        let (folder, name) = split(real);
        let mut options = OpenOptions::new();
        options.append(true).follow(FollowSymlinks::No).nonblock(true);
        let file = self.folder_on_disk(folder)?.open_with(name, &options)?.into_std();
        if !is_same_file(&file, content)? {
            return Err(self.refuse_write(real, "it was replaced while this call ran; call it again"));
        }
        let record = self.journal_for(real).map(|journal| journal.begin_append(real, content)).transpose()?;
        if let Some(remark) = record.as_ref().and_then(|record| record.uncovered()) {
            self.audit.remark(format!("`undo` does not cover {remark}"));
        }
        self.touch("append", real);
        Ok(Pending::Appends { file, added_bytes: 0, record })
    }

    /// Brings the disk and the journal up to date with a file, which may stay open.
    fn settle(&self, file: &mut OpenFile) -> Result<(), Fault> {
        match std::mem::replace(&mut file.pending, Pending::Nothing) {
            Pending::Draft(draft) => {
                self.publish(&draft).inspect_err(|_| file.pending = Pending::Spoiled)?;
                locked(&self.published).extend(file.path.clone());
            }
            Pending::Appends { file: appended, added_bytes, record } => {
                if let Some(record) = record {
                    appended.sync_data()?;
                    record.finish(&file.content, added_bytes)?;
                }
                if let Some(known) =
                    file.path.as_ref().and_then(|real| locked(&self.opened).remove_entry(real))
                {
                    self.note_read(&known.0, &file.content, &file.content.metadata()?);
                }
            }
            other => file.pending = other,
        }
        Ok(())
    }

    /// Settles the files that `is_wanted` picks, and gives the first failure.
    fn settle_where(&self, is_wanted: impl Fn(&OpenFile) -> bool) -> Result<(), Fault> {
        let mut result = Ok(());
        for file in self.open_files() {
            let mut file = locked(&file);
            if is_wanted(&file) {
                result = result.and(self.settle(&mut file));
            }
        }
        let is_unfinished =
            |file: &OpenFile| matches!(file.pending, Pending::Draft(_) | Pending::Appends { .. });
        locked(&self.open).retain(|file| Arc::strong_count(file) > 1 || is_unfinished(&locked(file)));
        result
    }

    pub(super) fn settle_below(&self, real: &Path) -> Result<(), Fault> {
        self.settle_where(|file| file.is_below(real))
    }

    fn keep_late_fault(&self, result: Result<(), Fault>) {
        if let Err(fault) = result {
            locked(&self.late_fault).get_or_insert(io::Error::other(fault));
        }
    }

    /// Puts in place what the guest has closed, unless that can wait.
    pub fn release_closed(&self) {
        let deferred = locked(&self.open).iter().filter(|file| Arc::strong_count(file) == 1).count();
        self.keep_late_fault(
            self.settle_where(|file| file.is_closed() && (!file.is_deferred || deferred > MAX_DEFERRED)),
        );
    }

    /// Puts in place all that the guest has closed, as a command or a walk is about to look.
    pub fn publish_closed(&self) {
        self.keep_late_fault(self.settle_where(OpenFile::is_closed));
    }

    /// Ends the call. If the guest `returned`, all its files are put in place. If it crashed or was stopped, the
    /// drafts that it still had open are dropped.
    pub fn finish(&self, returned: bool) -> io::Result<()> {
        let stays = |file: &OpenFile| file.is_closed() || matches!(file.pending, Pending::Appends { .. });
        self.keep_late_fault(self.settle_where(|file| returned || stays(file)));
        locked(&self.late_fault).take().map_or(Ok(()), Err)
    }

    /// The file at this path was removed or replaced. Its descriptors go on working.
    pub(super) fn forget_name(&self, real: &Path) {
        if let Some(file) = self.open_at(real) {
            locked(&file).lose_name();
        }
    }

    pub(super) fn follow_rename(&self, source: &Path, target: &Path) {
        let moved =
            |path: &Path| Some(target.iter().chain(path.strip_prefix(source).ok()?).collect::<PathBuf>());
        for file in self.open_files() {
            let mut file = locked(&file);
            if let Some(path) = file.path.as_deref().and_then(moved) {
                file.path = Some(path);
            }
        }
        let mut opened = locked(&self.opened);
        opened.remove(target);
        if let Some(version) = opened.remove(source) {
            opened.insert(target.into(), version);
        }
    }
}
