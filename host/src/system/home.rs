//! Locates cofferdam's data folders, and provides the file locks that its processes share. "The home" is
//! cofferdam's own folder (config, store and vault), not the user's `$HOME`.

use std::fs::{File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;

use super::{FileError, file_error, private_folder, real_path, sha256, wait};

/// The user's home folder for cofferdam, and its cache of compiled components.
#[derive(Debug, Clone)]
pub struct Home {
    pub root: PathBuf,
    pub cache: PathBuf,
}

impl Home {
    /// Each folder comes from the argument if given, else from `COFFERDAM_HOME` or `COFFERDAM_CACHE`, else
    /// from the platform's default. Creates nothing.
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
            path.and_then(|path| real_path(&path)).map_err(file_error("find", Path::new(variable)))
        };
        Ok(Self {
            root: choose(root, "COFFERDAM_HOME", |base| base.data_dir())?,
            cache: choose(cache, "COFFERDAM_CACHE", |base| base.cache_dir())?,
        })
    }

    pub fn config_file(&self) -> PathBuf {
        self.root.join("config.toml")
    }

    /// The files and folders in the home and the cache that belong to another user, as they do after `sudo
    /// cofferdam`. Writing to them fails. When a folder is listed, its contents are not.
    pub fn owned_by_others(&self) -> Vec<PathBuf> {
        let user = rustix::process::geteuid().as_raw();
        let mut found = Vec::new();
        for top in [&self.root, &self.cache] {
            // Root can write anywhere, so it checks on behalf of the folder's owner.
            let owner = if user == 0 { top.metadata().map_or(user, |folder| folder.uid()) } else { user };
            let mut pending = vec![top.clone()];
            while let Some(path) = pending.pop() {
                let Ok(metadata) = path.symlink_metadata() else { continue };
                if metadata.uid() != owner {
                    found.push(path);
                } else if metadata.is_dir() {
                    pending.extend(path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()));
                }
            }
        }
        found.sort();
        found.dedup();
        found
    }

    /// Opens the lock file for `key`, which names what is locked, such as a session or a job.
    fn lock_file(&self, key: &str) -> Result<File, FileError> {
        let folder = self.root.join("locks");
        let path = folder.join(&sha256(key.as_bytes())[..32]);
        private_folder(&folder)?;
        File::options().create(true).append(true).open(&path).map_err(file_error("open", &path))
    }

    /// Waits for the lock `key`. It is held until the file is dropped or the process ends.
    pub fn lock(&self, key: &str) -> Result<File, FileError> {
        self.wait_for(key, File::try_lock)
    }

    /// Like [`Home::lock`], but others may share it.
    pub fn lock_shared(&self, key: &str) -> Result<File, FileError> {
        self.wait_for(key, File::try_lock_shared)
    }

    fn wait_for(&self, key: &str, attempt: fn(&File) -> Result<(), TryLockError>) -> Result<File, FileError> {
        let file = self.lock_file(key)?;
        let what = format!("another cofferdam process, which holds the lock `{key}`");
        wait::lock(&file, attempt, &what).map_err(file_error("lock", &self.root.join("locks")))?;
        Ok(file)
    }

    /// Takes the lock `key` without waiting. Returns `None` if it is already held.
    pub fn try_lock(&self, key: &str) -> Result<Option<File>, FileError> {
        let file = self.lock_file(key)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(file)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(file_error("lock", &self.root.join("locks"))(cause)),
        }
    }
}
