//! A guest's handle on an open file, and the reads and writes that it allows.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::{Arc, Mutex};

use rustix::io::Errno;

use super::{FileAccess, OpenFile, Pending};
use crate::sandbox::files::{Fault, Files};
use crate::system::locked;

/// A descriptor or a stream of an open file.
#[derive(Clone)]
pub struct FileHandle {
    files: Arc<Files>,
    file: Arc<Mutex<OpenFile>>,
    may_read: bool,
    writer: Option<Arc<()>>,
}

impl Files {
    /// Opens a regular file. To write, it creates one that does not exist.
    pub fn open_handle(self: &Arc<Self>, real: &Path, access: FileAccess) -> Result<FileHandle, Fault> {
        let file = match self.open_at(real).filter(|_| self.drafted(real).is_some()) {
            Some(file) => file,
            None => self.open_on_disk(real, access)?,
        };
        if access.truncate {
            self.writable_copy(&mut locked(&file), 0)?.set_len(0)?;
        }
        let writer = access.write.then(|| locked(&file).writers.clone());
        Ok(FileHandle { files: self.clone(), file, may_read: access.read, writer })
    }
}

impl FileHandle {
    pub fn may_read(&self) -> bool {
        self.may_read
    }

    pub fn may_write(&self) -> bool {
        self.writer.is_some()
    }

    pub fn content(&self) -> Arc<File> {
        locked(&self.file).content.clone()
    }

    pub fn has_name(&self) -> bool {
        locked(&self.file).path.is_some()
    }

    pub fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        if !self.may_read {
            return Err(Errno::BADF.into());
        }
        self.content().read_at(buffer, offset)
    }

    /// Writes at an offset, or without one at the end.
    pub fn write(&self, bytes: &[u8], offset: Option<u64>) -> Result<(), Fault> {
        if !self.may_write() {
            return Err(io::Error::from(Errno::BADF).into());
        }
        let (mut file, length) = (locked(&self.file), bytes.len() as u64);
        if bytes.is_empty() || offset.is_none() && self.files.append(&mut file, bytes)? {
            return Ok(());
        }
        let content = self.files.writable_copy(&mut file, u64::MAX)?;
        let size = content.metadata()?.len();
        let offset = offset.unwrap_or(size);
        // A hole counts as written.
        let charged = self.files.quota.charge(length.max(offset.saturating_add(length).saturating_sub(size)));
        let written = charged.map_err(Fault::from).and_then(|()| Ok(content.write_all_at(bytes, offset)?));
        written.inspect_err(|_| file.pending = Pending::Spoiled)
    }

    pub fn set_size(&self, size: u64) -> Result<(), Fault> {
        if !self.may_write() {
            return Err(io::Error::from(Errno::INVAL).into());
        }
        let content = self.files.writable_copy(&mut locked(&self.file), size)?;
        self.files.quota.charge(size.saturating_sub(content.metadata()?.len()))?;
        Ok(content.set_len(size)?)
    }

    pub fn set_times(&self, times: std::fs::FileTimes) -> Result<(), Fault> {
        if !self.may_write() {
            return Err(io::Error::from(Errno::PERM).into());
        }
        Ok(self.files.writable_copy(&mut locked(&self.file), u64::MAX)?.set_times(times)?)
    }
}
