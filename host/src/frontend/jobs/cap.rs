//! Limits the number of lines that a job may leave in a file, and restores the old content on a breach.

use std::io;
use std::path::{Path, PathBuf};

use crate::system::{self, FileError, quantity, real_path};

const MAX_BYTES: u64 = 64 << 20;

pub struct Cap {
    name: String,
    path: PathBuf,
    max_lines: usize,
    /// `None` when there was no file.
    old: Option<Vec<u8>>,
}

impl Cap {
    /// Keeps the file's content from before the job.
    pub fn new(root: &Path, name: &str, max_lines: usize) -> Result<Self, FileError> {
        let path = root.join(name);
        let path = real_path(&path).map_err(system::file_error("find", &path))?;
        let old = read(&path).map_err(system::file_error("cap the lines of", &path))?;
        Ok(Self { name: name.into(), path, max_lines, old })
    }

    /// How the file breaks the cap, if it does.
    pub fn breach(&self) -> Option<String> {
        let lines = match read(&self.path) {
            Ok(content) => content?.split_inclusive(|byte| *byte == b'\n').count(),
            Err(cause) => return Some(format!("`{}` cannot be checked against its cap: {cause}", self.name)),
        };
        (lines > self.max_lines).then(|| {
            format!("`{}` has {} against a cap of {}", self.name, quantity(lines, "line"), self.max_lines)
        })
    }

    /// Takes back what the job did to the file, and says how.
    pub fn restore(&self) -> Result<&'static str, FileError> {
        // The job may have put a link in the way, to lead the host's write out of the workspace.
        let folder = self.path.parent().unwrap_or(&self.path);
        if !real_path(folder).is_ok_and(|real| real == folder) {
            return Err(system::file_error("restore", &self.path)(io::Error::other(
                "a link has replaced its folder",
            )));
        }
        match &self.old {
            Some(old) => system::write_atomically(&self.path, old).map(|()| "the old file was restored"),
            None => std::fs::remove_file(&self.path)
                .map(|()| "the new file was removed")
                .map_err(system::file_error("remove", &self.path)),
        }
    }
}

fn read(path: &Path) -> io::Result<Option<Vec<u8>>> {
    match path.symlink_metadata() {
        Ok(file) if file.is_file() && file.len() <= MAX_BYTES => std::fs::read(path).map(Some),
        Ok(_) => Err(io::Error::other("it is not a regular file of 64 MiB or less")),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_line_breaks_a_cap_of_none() {
        let root = tempfile::tempdir().unwrap();
        let cap = Cap::new(root.path(), "notes", 0).unwrap();
        std::fs::write(root.path().join("notes"), "a\n").unwrap();
        assert_eq!(cap.breach().unwrap(), "`notes` has 1 line against a cap of 0");
    }
}
