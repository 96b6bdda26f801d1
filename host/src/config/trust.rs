//! A workspace's own `cofferdam.toml` and `cofferdam.lock`, and whether the user trusts them.

use std::path::{Path, PathBuf};

use crate::home::{self, FileError, Home};

/// Far above any real config or lockfile; a cloned repository must not exhaust memory.
const MAX_BYTES: u64 = 4 << 20;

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
        project.config = read_small(&project.config_path())?;
        project.lock = read_small(&project.lock_path())?;
        if !project.is_empty() {
            project.trusted = home::read_optional(&project.record(home))? == Some(project.hash());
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
            home::sha256(text.as_deref().unwrap_or("").replace("\r\n", "\n").as_bytes())
        };
        home::sha256((part(&self.config) + &part(&self.lock)).as_bytes())
    }

    /// Records that the user trusts this content in this workspace.
    pub fn trust(&self, home: &Home) -> Result<(), FileError> {
        home::write_atomically(&self.record(home), self.hash().as_bytes())
    }

    fn record(&self, home: &Home) -> PathBuf {
        home.root.join("trust").join(home::sha256(self.root.as_os_str().as_encoded_bytes()))
    }
}

fn read_small(path: &Path) -> Result<Option<String>, FileError> {
    match std::fs::symlink_metadata(path) {
        Err(_) => Ok(None),
        Ok(file) if file.is_file() && file.len() <= MAX_BYTES => home::read_optional(path),
        Ok(_) => {
            Err(home::at("read", path)(std::io::Error::other("it must be a regular file of 4 MiB at most")))
        }
    }
}
