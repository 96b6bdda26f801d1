//! The file operations that both versions of WASI offer, with the errors that POSIX gives.
//!
//! A folder's descriptor is only a real path, so every use of it is checked afresh. A file's descriptor can
//! write only if a write claim opened it.

use std::fs::FileTimes;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use cap_std::fs::{FileType, Metadata, MetadataExt};
use rustix::io::Errno;

use super::open_file::FileAccess;
use super::{Fault, FileHandle, Files};
use crate::access::Use;

#[derive(Clone)]
pub enum Descriptor {
    Folder(PathBuf),
    File(FileHandle),
}

/// The flags of an `open`.
#[derive(Clone, Copy)]
pub struct Opening {
    pub follow: bool,
    pub read: bool,
    pub write: bool,
    pub create: bool,
    pub exclusive: bool,
    pub truncate: bool,
    pub folder: bool,
}

/// What a guest learns of a file. A folder's size and times change with files that the call did not claim, so
/// they are left out.
pub struct FileStatus {
    pub kind: FileType,
    pub device: u64,
    pub inode: u64,
    pub links: u64,
    pub size: u64,
    /// Of the last access, the last write and the last change of status, since 1970.
    pub times: Option<[Duration; 3]>,
}

impl FileStatus {
    fn of(found: &Metadata) -> Self {
        let time = |seconds: i64, nanoseconds: i64| Duration::new(seconds.max(0) as u64, nanoseconds as u32);
        let times = [
            time(found.atime(), found.atime_nsec()),
            time(found.mtime(), found.mtime_nsec()),
            time(found.ctime(), found.ctime_nsec()),
        ];
        Self {
            kind: found.file_type(),
            device: found.dev(),
            inode: found.ino(),
            links: 1,
            size: if found.is_dir() { 0 } else { found.len() },
            times: (!found.is_dir()).then_some(times),
        }
    }
}

fn fail<T>(code: Errno) -> Result<T, Fault> {
    Err(io::Error::from(code).into())
}

impl Descriptor {
    pub fn folder(&self) -> Result<&Path, Fault> {
        match self {
            Self::Folder(real) => Ok(real),
            Self::File(_) => fail(Errno::NOTDIR),
        }
    }

    pub fn file(&self) -> Result<&FileHandle, Fault> {
        match self {
            Self::Folder(_) => fail(Errno::BADF),
            Self::File(handle) => Ok(handle),
        }
    }
}

/// A path that ends so names a folder, or nothing.
fn names_folder(path: &str) -> bool {
    path.ends_with('/') || path.ends_with("/.")
}

impl Files {
    fn locate_at(&self, base: &Descriptor, path: &str, wanted: Use, follow: bool) -> Result<PathBuf, Fault> {
        if path.is_empty() {
            return fail(Errno::NOENT);
        }
        let real = self.locate(Some(base.folder()?), path, wanted, follow)?;
        if names_folder(path) && self.stat(&real).is_ok_and(|found| found.is_file()) {
            return fail(Errno::NOTDIR);
        }
        Ok(real)
    }

    pub fn open_path(
        self: &Arc<Self>,
        base: &Descriptor,
        path: &str,
        how: Opening,
    ) -> Result<Descriptor, Fault> {
        if how.folder && (how.create || how.exclusive || how.truncate) {
            return fail(Errno::INVAL);
        }
        let write = how.write || how.create || how.truncate;
        let real = self.locate_at(base, path, if write { Use::Write } else { Use::Pass }, how.follow)?;
        let found = match self.stat(&real) {
            Err(Fault::Io(error)) if error.kind() == ErrorKind::NotFound && how.create => None,
            found => Some(found?.file_type()),
        };
        match found {
            Some(_) if how.create && how.exclusive => fail(Errno::EXIST),
            Some(kind) if kind.is_dir() && write => fail(Errno::ISDIR),
            Some(kind) if kind.is_dir() => Ok(Descriptor::Folder(real)),
            Some(kind) if kind.is_symlink() => fail(Errno::LOOP),
            None if names_folder(path) => fail(Errno::ISDIR),
            _ if how.folder => fail(Errno::NOTDIR),
            _ => {
                let access = FileAccess { read: how.read || !how.write, write, truncate: how.truncate };
                Ok(Descriptor::File(self.open_handle(&real, access)?))
            }
        }
    }

    pub fn status(&self, descriptor: &Descriptor) -> Result<FileStatus, Fault> {
        match descriptor {
            Descriptor::Folder(real) => {
                self.allow(real, Use::Pass)?;
                Ok(FileStatus::of(&self.stat(real)?))
            }
            Descriptor::File(handle) => {
                let status = FileStatus::of(&Metadata::from_file(&handle.content())?);
                Ok(FileStatus { links: handle.has_name().into(), ..status })
            }
        }
    }

    pub fn status_at(&self, base: &Descriptor, path: &str, follow: bool) -> Result<FileStatus, Fault> {
        Ok(FileStatus::of(&self.stat(&self.locate_at(base, path, Use::Pass, follow)?)?))
    }

    pub fn set_times(&self, descriptor: &Descriptor, times: FileTimes) -> Result<(), Fault> {
        match descriptor {
            Descriptor::Folder(real) => self.set_folder_times(real, times),
            Descriptor::File(handle) => handle.set_times(times),
        }
    }

    pub fn set_times_at(
        self: &Arc<Self>,
        base: &Descriptor,
        path: &str,
        follow: bool,
        times: FileTimes,
    ) -> Result<(), Fault> {
        let real = self.locate_at(base, path, Use::Write, follow)?;
        if self.stat(&real)?.is_dir() {
            return self.set_folder_times(&real, times);
        }
        self.open_handle(&real, FileAccess { write: true, ..FileAccess::default() })?.set_times(times)
    }

    /// The entries that the call may know of, and whose names are UTF-8.
    pub fn entries(&self, folder: &Descriptor) -> Result<Vec<(String, FileType)>, Fault> {
        self.allow(folder.folder()?, Use::Pass)?;
        let entries = self.list(folder.folder()?)?.into_iter();
        Ok(entries.filter_map(|(name, kind)| Some((name.into_string().ok()?, kind))).collect())
    }

    /// The inode of an entry of a listing, or 0 if the call may not know it.
    pub fn inode_in(&self, folder: &Descriptor, name: &str) -> u64 {
        let real = folder.folder().map(|folder| folder.join(name)).ok();
        let readable = real.filter(|real| self.capability.allows(real, Use::Pass));
        readable.and_then(|real| self.stat(&real).ok()).map_or(0, |found| found.ino())
    }

    pub fn make_folder_at(&self, base: &Descriptor, path: &str) -> Result<(), Fault> {
        self.make_folder(&self.locate_at(base, path.trim_end_matches('/'), Use::Pass, false)?)
    }

    pub fn remove_at(&self, base: &Descriptor, path: &str, is_folder: bool) -> Result<(), Fault> {
        self.remove(&self.locate_at(base, path, Use::Write, false)?, Some(is_folder))
    }

    pub fn rename_at(
        &self,
        from: &Descriptor,
        source: &str,
        to: &Descriptor,
        target: &str,
    ) -> Result<(), Fault> {
        self.rename(
            &self.locate_at(from, source, Use::Write, false)?,
            &self.locate_at(to, target, Use::Write, false)?,
        )
    }

    pub fn read_link_at(&self, base: &Descriptor, path: &str) -> Result<String, Fault> {
        let real = self.locate_at(base, path, Use::Pass, false)?;
        if !self.stat(&real)?.is_symlink() {
            return fail(Errno::INVAL);
        }
        Ok(self.read_link(&real)?.to_string_lossy().into_owned())
    }

    pub fn refuse_link(&self) -> Fault {
        self.audit.refused(self.capability.refuse("create a link", "plugins never can")).into()
    }
}
