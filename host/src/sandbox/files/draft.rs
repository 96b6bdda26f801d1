//! A file's next content, built out of sight and put in place in one step. No reader and no crash
//! ever meets half of it, and other names of the old file keep the old content.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use cap_std::fs::{Dir, MetadataExt, OpenOptions};

use super::staleness::Opened;
use super::{Fault, Quota, split};

pub struct Draft {
    path: PathBuf,
    folder: Dir,
    file: File,
    temporary: String,
    /// It has no name until it is published, so a crash leaves nothing behind.
    nameless: bool,
    changed: AtomicBool,
    over: AtomicBool,
    quota: Arc<Quota>,
}

impl Draft {
    pub(super) fn new(path: &Path, folder: Dir, quota: Arc<Quota>) -> io::Result<Self> {
        let temporary = format!(".cofferdam-{:016x}", fastrand::u64(..));
        let (file, nameless) = match nameless_file(&folder) {
            Some(file) => (file, true),
            None => (
                folder
                    .open_with(&temporary, OpenOptions::new().read(true).write(true).create_new(true))?
                    .into_std(),
                false,
            ),
        };
        Ok(Self {
            path: path.into(),
            folder,
            file,
            temporary,
            nameless,
            changed: false.into(),
            over: false.into(),
            quota,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub(super) fn folder(&self) -> &Dir {
        &self.folder
    }

    pub(super) fn is_changed(&self) -> bool {
        self.changed.load(Relaxed)
    }

    /// Gives the file for a change of `bytes` that ends at `end`. A hole counts as written.
    pub fn change(&self, bytes: u64, end: u64) -> Result<&File, Fault> {
        if self.over.load(Relaxed) {
            return Err(io::Error::from(rustix::io::Errno::BADF).into());
        }
        self.quota.charge(bytes.max(end.saturating_sub(self.file.metadata()?.len())))?;
        self.changed.store(true, Relaxed);
        Ok(&self.file)
    }

    /// Writes at an offset, or without one at the end.
    pub fn write(&self, bytes: &[u8], offset: Option<u64>) -> Result<(), Fault> {
        let offset = offset.map_or_else(|| self.file.metadata().map(|file| file.len()), Ok)?;
        let length = bytes.len() as u64;
        let written = self
            .change(length, offset.saturating_add(length))
            .and_then(|file| Ok(file.write_all_at(bytes, offset)?));
        // A file that lacks part of what was meant for it must never be put in place.
        written.inspect_err(|_| {
            self.changed.store(false, Relaxed);
            self.end();
        })
    }

    /// Refuses later writes, which would no longer be atomic or recorded.
    pub(super) fn end(&self) {
        self.over.store(true, Relaxed);
    }

    /// `replaced` is the file that was at the path when the change was checked. If another is there now, or
    /// that one has changed, the user has just saved it.
    pub(super) fn put_in_place(&self, replaced: Option<Opened>) -> io::Result<()> {
        self.file.sync_all()?;
        if self.nameless {
            let source = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&self.file));
            rustix::fs::linkat(
                rustix::fs::CWD,
                source,
                &self.folder,
                &self.temporary,
                rustix::fs::AtFlags::SYMLINK_FOLLOW,
            )?;
        }
        let now = self.folder.symlink_metadata(split(&self.path).1).ok().filter(|found| found.is_file());
        if now.map(|file| (file.ino(), file.len(), file.mtime(), file.mtime_nsec())) != replaced {
            return Err(io::Error::other("it changed while this call ran; read it again"));
        }
        self.folder.rename(&self.temporary, &self.folder, split(&self.path).1)?;
        self.folder.open(".")?.sync_all()
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = self.folder.remove_file(&self.temporary);
    }
}

#[cfg(target_os = "linux")]
fn nameless_file(folder: &Dir) -> Option<File> {
    use rustix::fs::{Mode, OFlags, openat};
    openat(folder, ".", OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC, Mode::from_raw_mode(0o666))
        .ok()
        .map(File::from)
}

#[cfg(not(target_os = "linux"))]
fn nameless_file(_: &Dir) -> Option<File> {
    None
}
