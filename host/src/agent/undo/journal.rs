//! Records each change before it is made, and keeps the old contents in the vault until `gc`.

use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use super::UndoError;
use super::disk::{PERMISSIONS, copy_and_hash};
use crate::agent::Host;
use crate::home;
use crate::sandbox::{Entry, Journal};
use crate::store::{self, FileChange, PathState, Store};
use crate::vault::Vault;

/// A tool cannot replace, move or remove a larger file, because that could not be taken back.
const LARGEST_KEPT: u64 = 256 << 20;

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
        if content.metadata()?.len() > LARGEST_KEPT {
            return Err(io::Error::other(format!(
                "the file is over {} MiB, the most that `undo` keeps; change it with a command",
                LARGEST_KEPT >> 20
            )));
        }
        let folder = self.vault.undo_folder();
        home::private_folder(&folder).map_err(io::Error::other)?;
        let mut copy = tempfile::NamedTempFile::new_in(&folder)?;
        let digest = copy_and_hash(content, &mut copy)?;
        copy.as_file().sync_all()?;
        copy.persist(folder.join(&digest))?;
        File::open(&folder)?.sync_all()?;
        Ok(digest)
    }
}

impl Journal for CallJournal {
    fn record(&self, path: &Path, before: Entry<'_>, after: Entry<'_>) -> io::Result<()> {
        let _lock = self.store.lock_old_contents(false).map_err(io::Error::other)?;
        let change = FileChange {
            path: path.to_owned(),
            before: state(before, |content| self.keep(content))?,
            after: state(after, |content| copy_and_hash(content, &mut io::sink()))?,
        };
        self.store.record_change(self.call_key, &change).map_err(io::Error::other)
    }
}

fn state(entry: Entry<'_>, digest: impl FnOnce(&File) -> io::Result<String>) -> io::Result<PathState> {
    Ok(match entry {
        Entry::Absent => PathState::Absent,
        Entry::File { content, mode } => {
            PathState::File { digest: digest(content)?, mode: mode & PERMISSIONS }
        }
        Entry::Folder { mode } => PathState::Folder { mode: mode & PERMISSIONS },
        Entry::Link { target } => PathState::Link { target: target.as_os_str().as_bytes().to_vec() },
    })
}

/// Forgets turns older than `days`, and removes the old contents that no turn needs. Gives the
/// bytes freed.
pub fn collect(host: &Host, days: u32) -> Result<u64, UndoError> {
    let store = host.store()?;
    let _lock = store.lock_old_contents(true)?;
    let needed = store.forget_episodes_before(store::now() - i64::from(days) * store::DAY_MS)?;
    let folder = host.vault().undo_folder();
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
    Ok(sweep().map_err(home::at("clean", &folder))?)
}
