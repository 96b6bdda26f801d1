//! Stored originals: private files named by their content, each with a short handle.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};
use rusqlite::{OptionalExtension, params};
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::{Store, StoreError, Survive};
use crate::secrets::Redacted;
use crate::system::time::{DAY_MS, now};
use crate::system::{self, FileError};

const HANDLE_CHARS: usize = 8;
/// Held while an artifact is added or any is removed.
const LOCK: &str = "artifacts";

/// An artifact being written. Dropping it leaves nothing behind.
pub struct NewArtifact {
    store: Arc<Store>,
    workspace: String,
    folder: Dir,
    name: String,
    file: cap_std::fs::File,
    hash: Sha256,
    bytes: i64,
    synced: bool,
}

/// What `gc` removed.
#[derive(Debug, Default, Serialize)]
pub struct Collected {
    pub outputs: u64,
    pub bytes: i64,
}

impl NewArtifact {
    pub fn append(&mut self, text: &Redacted) -> io::Result<()> {
        self.hash.update(text.as_bytes());
        self.bytes += text.len() as i64;
        self.synced = false;
        self.file.write_all(text.as_bytes())
    }

    /// Waits until the text so far is on the disk.
    pub fn sync(&mut self) -> io::Result<()> {
        if !self.synced {
            self.file.sync_data()?;
        }
        self.synced = true;
        Ok(())
    }

    /// Makes the artifact durable and gives its handle.
    pub fn commit(mut self) -> Result<String, StoreError> {
        let digest = format!("{:x}", std::mem::take(&mut self.hash).finalize());
        let synced = self.sync();
        let _lock = self.store.home.lock(LOCK)?;
        // The rename also replaces whatever was planted under this name.
        let placed = synced.and_then(|()| self.folder.rename(&self.name, &self.folder, &digest));
        placed.map_err(system::file_error("store an output in", &self.store.artifacts_path()))?;
        self.store.write(Survive::Kill, |db| {
            let mut insert = db.prepare_cached(
                "INSERT INTO artifacts VALUES (?1, ?2, ?3, ?4, NULL)
                 ON CONFLICT DO UPDATE SET used = ?4, collected = NULL WHERE digest = ?2",
            )?;
            // A handle is the shortest start of the digest that no other output has taken.
            let mut length = HANDLE_CHARS;
            while insert.execute(params![&digest[..length], digest, self.bytes, now()])? == 0 {
                length += 1;
            }
            db.prepare_cached("INSERT OR IGNORE INTO artifact_workspaces VALUES (?1, ?2)")?
                .execute([&digest[..length], &self.workspace])?;
            Ok(digest[..length].to_owned())
        })
    }
}

impl Drop for NewArtifact {
    fn drop(&mut self) {
        let _ = self.folder.remove_file(&self.name);
    }
}

impl Store {
    fn artifacts_path(&self) -> PathBuf {
        self.home.root.join("artifacts")
    }

    /// Opens the folder, which must not be a link.
    fn artifacts(&self) -> Result<Dir, FileError> {
        let path = self.artifacts_path();
        system::private_folder(&path)?;
        let root = Dir::open_ambient_dir(&self.home.root, cap_std::ambient_authority());
        root.and_then(|root| root.open_dir_nofollow("artifacts"))
            .map_err(system::file_error("open the folder", &path))
    }

    /// Starts an artifact that tools in `workspace` will be able to read back.
    pub fn new_artifact(self: &Arc<Self>, workspace: &str) -> Result<NewArtifact, StoreError> {
        let folder = self.artifacts()?;
        let name = format!("new-{:016x}", fastrand::u64(..));
        let file = folder.open_with(&name, OpenOptions::new().write(true).create_new(true).mode(0o600));
        let file = file.map_err(system::file_error("store an output in", &self.artifacts_path()))?;
        Ok(NewArtifact {
            store: self.clone(),
            workspace: workspace.into(),
            folder,
            name,
            file,
            hash: Sha256::new(),
            bytes: 0,
            synced: false,
        })
    }

    /// Opens a stored original. With a workspace, only one that was made there.
    pub fn open_artifact(&self, handle: &str, workspace: Option<&str>) -> Result<std::fs::File, StoreError> {
        let sql = "SELECT digest, collected FROM artifacts a WHERE handle = lower(trim(?1)) AND
            (?2 IS NULL OR EXISTS (SELECT 1 FROM artifact_workspaces w WHERE w.handle = a.handle AND workspace = ?2))";
        let row: Option<(String, Option<i64>)> =
            self.read(|db| db.query_row(sql, params![handle, workspace], |row| row.try_into()).optional())?;
        let (digest, None) = row.ok_or_else(|| StoreError::NoSuchHandle(handle.into()))? else {
            return Err(StoreError::Collected(handle.into()));
        };
        let file = self
            .artifacts()?
            .open_with(&digest, OpenOptions::new().read(true).follow(FollowSymlinks::No).nonblock(true));
        Ok(file
            .map_err(system::file_error("open the stored output", &self.artifacts_path().join(digest)))?
            .into_std())
    }

    /// Removes the originals older than `days`, then the oldest until the rest fit `max_bytes`.
    pub fn collect_artifacts(&self, days: u32, max_bytes: u64) -> Result<Collected, StoreError> {
        let sql = "SELECT handle FROM (
                SELECT handle, used, sum(bytes) OVER (ORDER BY used DESC, handle) AS total FROM artifacts WHERE collected IS NULL
            ) WHERE used <= ?1 OR total > ?2";
        let limits = [now() - i64::from(days) * DAY_MS, max_bytes.try_into().unwrap_or(i64::MAX)];
        let _lock = self.home.lock(LOCK)?;
        let old: Vec<String> =
            self.read(|db| db.prepare(sql)?.query_map(limits, |row| row.get(0))?.collect())?;
        self.remove_locked(&old)
    }

    /// Removes these originals. Their handles then say that they were collected.
    pub fn remove_artifacts(&self, handles: &[String]) -> Result<Collected, StoreError> {
        let _lock = self.home.lock(LOCK)?;
        self.remove_locked(handles)
    }

    fn remove_locked(&self, handles: &[String]) -> Result<Collected, StoreError> {
        let mut collected = Collected::default();
        let live: std::collections::HashSet<String> = self.write(Survive::PowerCut, |db| {
            let mut mark = db.prepare(
                "UPDATE artifacts SET collected = ?2 WHERE handle = ?1 AND collected IS NULL RETURNING bytes",
            )?;
            for handle in handles {
                if let Some(bytes) =
                    mark.query_row(params![handle, now()], |row| row.get::<_, i64>(0)).optional()?
                {
                    collected.outputs += 1;
                    collected.bytes += bytes;
                }
            }
            db.prepare("SELECT digest FROM artifacts WHERE collected IS NULL")?
                .query_map([], |row| row.get(0))?
                .collect()
        })?;
        // This also sweeps what a killed process left, sparing files that may still be growing.
        let folder = self.artifacts()?;
        let sweep = || {
            for entry in folder.entries()? {
                let entry = entry?;
                let name = entry.file_name().to_string_lossy().into_owned();
                let age = entry
                    .metadata()
                    .and_then(|file| file.modified())
                    .ok()
                    .and_then(|time| time.into_std().elapsed().ok());
                let growing =
                    name.starts_with("new-") && age.is_none_or(|age| age.as_millis() < DAY_MS as u128);
                if !growing && !live.contains(&name) {
                    entry.remove_file()?;
                }
            }
            Ok(())
        };
        sweep().map_err(system::file_error("clean", &self.artifacts_path()))?;
        Ok(collected)
    }
}
