//! Replaces a file in one durable step.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use tempfile::NamedTempFile;

use super::{FileError, copy_attributes, file_error, private_folder};

const PREFIX: &str = ".cofferdam-tmp-";

/// A file's next content, under a temporary name. Its writer holds a lock on it, so that the next writer in
/// the folder can tell what a killed process left, and remove it.
pub struct AtomicFile(NamedTempFile);

impl AtomicFile {
    /// Starts a private file in the folder of `path`.
    pub fn beside(path: &Path) -> io::Result<Self> {
        let folder = folder_of(path);
        remove_abandoned(folder);
        loop {
            let file = tempfile::Builder::new().prefix(PREFIX).tempfile_in(folder)?;
            // Where locks do not work, nothing is removed either.
            let _ = file.as_file().lock();
            // Another writer may have removed the file as abandoned before it was locked.
            if file.as_file().metadata()?.nlink() > 0 {
                return Ok(Self(file));
            }
        }
    }

    pub fn file(&self) -> &File {
        self.0.as_file()
    }

    /// Puts it in place of `path`, with the mode, group and extended attributes of the file that is there.
    pub fn commit(self, path: &Path) -> io::Result<()> {
        if let Ok(old) = open_without_waiting(path) {
            copy_attributes(&old, self.file())?;
        }
        self.file().sync_all()?;
        self.0.persist(path)?;
        File::open(folder_of(path))?.sync_all()
    }
}

/// Replaces or creates a file, and its folder. A new one is private.
pub fn write_atomically(path: &Path, content: &[u8]) -> Result<(), FileError> {
    private_folder(folder_of(path))?;
    let write = || {
        let new = AtomicFile::beside(path)?;
        new.file().write_all(content)?;
        new.commit(path)
    };
    write().map_err(file_error("write", path))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn open_without_waiting(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)
}

fn remove_abandoned(folder: &Path) {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    for entry in entries.filter(|entry| entry.file_name().as_bytes().starts_with(PREFIX.as_bytes())) {
        if let Ok(file) = open_without_waiting(&entry.path())
            && file.try_lock().is_ok()
        {
            let _ = std::fs::remove_file(entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn next_write_removes_what_a_killed_one_left_and_spares_a_running_one() {
        let folder = tempfile::tempdir().unwrap();
        let (path, left) = (folder.path().join("a"), folder.path().join(format!("{PREFIX}Ab12Cd")));
        let running = AtomicFile::beside(&path).unwrap();
        std::fs::write(&left, "half").unwrap();
        write_atomically(&path, b"whole").unwrap();
        running.commit(&folder.path().join("b")).unwrap();
        assert!(!left.exists());
        assert_eq!(folder.path().read_dir().unwrap().count(), 2);
    }
}
