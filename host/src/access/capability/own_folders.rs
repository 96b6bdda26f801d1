//! Folders that belong to a plugin, and so need no claim: a scratch folder for one call, and the read-only
//! data of its package.

use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::{Capability, Use};
use crate::system::{real_path, remove_tree};

#[derive(Debug)]
pub struct OwnFolder {
    real: PathBuf,
    /// The absolute path under which the guest sees it.
    name: String,
    is_scratch: bool,
    /// Most calls never use their scratch folder, so it is made at first use.
    is_made: AtomicBool,
}

impl OwnFolder {
    /// An empty folder that is removed when the call ends.
    pub fn scratch(name: &str) -> io::Result<Self> {
        let real = real_path(&std::env::temp_dir())?.join(format!("cofferdam-{:016x}", fastrand::u64(..)));
        Ok(Self { real, name: name.into(), is_scratch: true, is_made: false.into() })
    }

    pub fn read_only(folder: &Path, name: &str) -> io::Result<Self> {
        Ok(Self { real: real_path(folder)?, name: name.into(), is_scratch: false, is_made: false.into() })
    }
}

impl Drop for OwnFolder {
    fn drop(&mut self) {
        if *self.is_made.get_mut() {
            let _ = remove_tree(&self.real);
        }
    }
}

impl Capability {
    pub fn with_own_folders(self, own_folders: Vec<OwnFolder>) -> Self {
        Self { own_folders, ..self }
    }

    /// The real path of each, and its name for the guest.
    pub fn own_folders(&self) -> impl Iterator<Item = (&Path, &str)> {
        self.own_folders.iter().map(|folder| (folder.real.as_path(), folder.name.as_str()))
    }

    pub fn scratch_name(&self) -> Option<&str> {
        self.own_folders.iter().find(|folder| folder.is_scratch).map(|folder| folder.name.as_str())
    }

    fn own_folder(&self, real: &Path) -> Option<&OwnFolder> {
        self.own_folders.iter().find(|folder| real.starts_with(&folder.real))
    }

    pub fn owns(&self, real: &Path) -> bool {
        self.own_folder(real).is_some()
    }

    /// Makes the scratch folders, if `real` is in one or is the folder above.
    pub fn prepare_own_folder(&self, real: &Path) -> io::Result<()> {
        let is_needed =
            |folder: &&OwnFolder| real.starts_with(&folder.real) || folder.real.parent() == Some(real);
        for folder in self.own_folders.iter().filter(|folder| folder.is_scratch).filter(is_needed) {
            if !folder.is_made.load(Relaxed) {
                std::fs::DirBuilder::new().mode(0o700).create(&folder.real)?;
                folder.is_made.store(true, Relaxed);
            }
        }
        Ok(())
    }

    /// `None` for a path outside the plugin's own folders.
    pub(super) fn check_own(&self, real: &Path, wanted: Use) -> Option<Result<(), &'static str>> {
        let folder = self.own_folder(real)?;
        if wanted.writes() && !folder.is_scratch {
            return Some(Err("the files of its package are read-only"));
        }
        if wanted.writes() && real == folder.real {
            return Some(Err("its scratch folder itself cannot be changed"));
        }
        Some(Ok(()))
    }
}
