//! A workspace's own `cofferdam.toml` and `cofferdam.lock`, and whether the user trusts them.

use std::path::{Path, PathBuf};

use super::MAX_FILE_BYTES;
use crate::system::{self, FileError, Home};

/// The files that came with a workspace, read once, so that what was checked is what is used.
#[derive(Debug, Clone)]
pub struct Project {
    root: PathBuf,
    pub config: Option<String>,
    pub lock: Option<String>,
    /// The user has trusted exactly this content, or there is none.
    pub trusted: bool,
}

impl Project {
    pub fn read(home: &Home, root: &Path) -> Result<Self, FileError> {
        let mut project = Self { root: root.into(), config: None, lock: None, trusted: true };
        project.config = read_regular(&project.config_path())?;
        project.lock = read_regular(&project.lock_path())?;
        if !project.is_empty() {
            project.trusted = system::read_own_file(&project.record(home))? == Some(project.hash());
        }
        Ok(project)
    }

    pub fn config_path(&self) -> PathBuf {
        self.root.join("cofferdam.toml")
    }

    pub fn lock_path(&self) -> PathBuf {
        self.root.join("cofferdam.lock")
    }

    pub fn is_empty(&self) -> bool {
        self.config.is_none() && self.lock.is_none()
    }

    /// What `trust --expect` compares. Git may change line endings on checkout, so they do not count.
    pub fn hash(&self) -> String {
        let part = |text: &Option<String>| {
            system::sha256(text.as_deref().unwrap_or("").replace("\r\n", "\n").as_bytes())
        };
        system::sha256((part(&self.config) + &part(&self.lock)).as_bytes())
    }

    /// Records that the user trusts this content in this workspace.
    pub fn trust(&self, home: &Home) -> Result<(), FileError> {
        system::write_atomically(&self.record(home), self.hash().as_bytes())
    }

    fn record(&self, home: &Home) -> PathBuf {
        home.root.join("trust").join(system::sha256(self.root.as_os_str().as_encoded_bytes()))
    }
}

/// Reads a workspace's file. It may come from an untrusted repository, so links and devices are refused.
fn read_regular(path: &Path) -> Result<Option<String>, FileError> {
    match std::fs::symlink_metadata(path) {
        Err(_) => Ok(None),
        Ok(file) if file.is_file() => {
            Ok(system::read_optional(path, MAX_FILE_BYTES)?.map(|text| text.content))
        }
        Ok(_) => Err(system::file_error("read", path)(std::io::Error::other("it must be a regular file"))),
    }
}
