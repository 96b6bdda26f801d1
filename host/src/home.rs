//! Where cofferdam keeps its files, and how it writes them: privately and atomically.

use std::fs::{DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use sha2::{Digest, Sha256};

/// The user's home folder for cofferdam, and its cache of compiled components.
#[derive(Debug, Clone)]
pub struct Home {
    pub root: PathBuf,
    pub cache: PathBuf,
}

/// A failed operation on one of cofferdam's own files.
#[derive(Debug, thiserror::Error)]
#[error("cannot {action} `{}`: {cause}", path.display())]
pub struct FileError {
    action: &'static str,
    path: PathBuf,
    cause: io::Error,
}

/// For `map_err`: names the action and the path of an I/O error.
pub fn at(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> FileError {
    move |cause| FileError { action, path: path.to_owned(), cause }
}

impl Home {
    /// Takes each folder from the argument, else its variable, else the platform. Creates nothing.
    pub fn locate(root: Option<PathBuf>, cache: Option<PathBuf>) -> Result<Self, FileError> {
        let choose = |given: Option<PathBuf>, variable: &str, usual: fn(&dyn BaseStrategy) -> PathBuf| {
            let named =
                given.or_else(|| std::env::var_os(variable).filter(|v| !v.is_empty()).map(Into::into));
            let path = named.map_or_else(
                || {
                    etcetera::choose_base_strategy()
                        .map(|base| usual(&base).join("cofferdam"))
                        .map_err(io::Error::other)
                },
                std::path::absolute,
            );
            path.and_then(|path| crate::resolve::real_path(&path)).map_err(at("find", Path::new(variable)))
        };
        Ok(Self {
            root: choose(root, "COFFERDAM_HOME", |base| base.data_dir())?,
            cache: choose(cache, "COFFERDAM_CACHE", |base| base.cache_dir())?,
        })
    }

    pub fn config_file(&self) -> PathBuf {
        self.root.join("config.toml")
    }

    /// The lock file that stands for `key`, such as a session or a job, among processes.
    pub fn lock_file(&self, key: &str) -> Result<File, FileError> {
        let folder = self.root.join("locks");
        let path = folder.join(&sha256(key.as_bytes())[..32]);
        private_folder(&folder)?;
        File::options().create(true).append(true).open(&path).map_err(at("open", &path))
    }

    /// Waits for the lock `key`. It is held until the file is dropped or the process ends.
    pub fn lock(&self, key: &str) -> Result<File, FileError> {
        let file = self.lock_file(key)?;
        file.lock().map_err(at("lock", &self.root.join("locks")))?;
        Ok(file)
    }

    /// Takes the lock `key`, or gives `None` when another holds it.
    pub fn try_lock(&self, key: &str) -> Result<Option<File>, FileError> {
        let file = self.lock_file(key)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(file)),
            Err(std::fs::TryLockError::WouldBlock) => Ok(None),
            Err(std::fs::TryLockError::Error(cause)) => Err(at("lock", &self.root.join("locks"))(cause)),
        }
    }
}

/// Creates a folder, and its parents, that only the user can enter.
pub fn private_folder(path: &Path) -> Result<(), FileError> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(at("create", path))
}

/// Replaces a file in one durable step. It keeps its mode; a new file is private.
pub fn write_atomically(path: &Path, content: &[u8]) -> Result<(), FileError> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    private_folder(folder)?;
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        if let Ok(old) = std::fs::metadata(path) {
            file.as_file().set_permissions(old.permissions())?;
        }
        file.write_all(content)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        File::open(folder)?.sync_all()
    };
    write().map_err(at("write", path))
}

/// Reads a text file that need not exist, without its byte order mark.
pub fn read_optional(path: &Path) -> Result<Option<String>, FileError> {
    match std::fs::read_to_string(path) {
        Ok(text) => Ok(Some(text.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(text))),
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            Ok(None)
        }
        Err(error) => Err(at("read", path)(error)),
    }
}

/// The SHA-256 of some bytes, in hexadecimal.
pub fn sha256(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}
