//! Records each change before it is made, and keeps the old contents in the vault until `gc`.

use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use super::disk::{PERMISSIONS, copy_and_hash};
use super::{ChangeHistory, UndoError};
use crate::sandbox::{Journal, PathContent};
use crate::secrets::Vault;
use crate::store::{FileChange, PathState, Store};
use crate::system::{self, time};

/// A tool cannot replace, move or remove a larger file, because that could not be taken back.
const MAX_KEPT_BYTES: u64 = 256 << 20;

/// The journal of one stored call.
pub struct CallJournal {
    store: Arc<Store>,
    vault: Vault,
    call_key: i64,
}

impl CallJournal {
    pub fn new(store: Arc<Store>, vault: Vault, call_key: i64) -> Self {
        Self { store, vault, call_key }
    }

    /// Copies a file into the vault durably, and gives its digest.
    fn keep(&self, content: &File) -> io::Result<String> {
        if content.metadata()?.len() > MAX_KEPT_BYTES {
            return Err(io::Error::other(format!(
                "the file is over {} MiB, the most that `undo` keeps; change it with a command",
                MAX_KEPT_BYTES >> 20
            )));
        }
        let folder = self.vault.undo_folder();
        system::private_folder(&folder).map_err(io::Error::other)?;
        let mut copy = tempfile::NamedTempFile::new_in(&folder)?;
        let digest = copy_and_hash(content, &mut copy)?;
        copy.as_file().sync_all()?;
        copy.persist(folder.join(&digest))?;
        File::open(&folder)?.sync_all()?;
        Ok(digest)
    }
}

impl Journal for CallJournal {
    fn record(&self, path: &Path, before: PathContent<'_>, after: PathContent<'_>) -> io::Result<()> {
        let _lock = self.store.lock_old_contents(false).map_err(io::Error::other)?;
        let change = FileChange {
            path: path.to_owned(),
            before: state(before, |content| self.keep(content))?,
            after: state(after, |content| copy_and_hash(content, &mut io::sink()))?,
        };
        self.store.record_change(self.call_key, &change).map_err(io::Error::other)
    }
}

fn state(entry: PathContent<'_>, digest: impl FnOnce(&File) -> io::Result<String>) -> io::Result<PathState> {
    Ok(match entry {
        PathContent::Absent => PathState::Absent,
        PathContent::File { content, mode } => {
            PathState::File { digest: digest(content)?, mode: mode & PERMISSIONS }
        }
        PathContent::Folder { mode } => PathState::Folder { mode: mode & PERMISSIONS },
        PathContent::Link { target } => PathState::Link { target: target.as_os_str().as_bytes().to_vec() },
    })
}

impl ChangeHistory<'_> {
    /// Forgets turns older than `days`, and removes the old contents that no turn needs. Gives the
    /// bytes freed.
    pub fn collect(&self, days: u32) -> Result<u64, UndoError> {
        let store = self.store;
        let _lock = store.lock_old_contents(true)?;
        let needed = store.forget_episodes_before(time::now() - i64::from(days) * time::DAY_MS)?;
        let folder = self.vault.undo_folder();
        if !folder.exists() {
            return Ok(0);
        }
        let sweep = || -> io::Result<u64> {
            let mut freed = 0;
            for entry in std::fs::read_dir(&folder)? {
                let entry = entry?;
                if !entry.file_name().to_str().is_some_and(|name| needed.contains(name)) {
                    freed += entry.metadata()?.len();
                    std::fs::remove_file(entry.path())?;
                }
            }
            Ok(freed)
        };
        Ok(sweep().map_err(system::file_error("clean", &folder))?)
    }
}
