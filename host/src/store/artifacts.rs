//! Stored originals: private files named by their content, each with a short handle.

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};
use rusqlite::{OptionalExtension, params};
use sha2::{Digest, Sha256};

use super::{Store, StoreError, Survive, to_json, upkeep};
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

/// An original that has not been removed.
#[derive(Debug)]
pub struct StoredArtifact {
    pub handle: String,
    pub bytes: u64,
    /// When it was last made.
    pub used: i64,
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
            upkeep::add_bytes(db, self.bytes as u64)?;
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

    /// Stores a text and gives its handle. One that is stored already is not written again.
    pub fn keep_text(self: &Arc<Self>, workspace: &str, text: &Redacted) -> Result<String, StoreError> {
        let digest = system::sha256(text.as_bytes());
        let sql = "SELECT 1 FROM artifacts WHERE handle = ?1 AND digest = ?2";
        let handle = &digest[..HANDLE_CHARS];
        if self.read(|db| db.prepare_cached(sql)?.exists([handle, &digest]))?
            && self.open_artifact(handle, Some(workspace)).is_ok()
        {
            return Ok(handle.into());
        }
        let mut artifact = self.new_artifact(workspace)?;
        artifact.append(text).map_err(system::file_error("store an output in", &self.artifacts_path()))?;
        artifact.commit()
    }

    /// Opens a stored original, if it is whole. With a workspace, only one that was made there.
    pub fn open_artifact(&self, handle: &str, workspace: Option<&str>) -> Result<std::fs::File, StoreError> {
        let sql = "SELECT digest, collected FROM artifacts a WHERE handle = lower(trim(?1)) AND
            (?2 IS NULL OR EXISTS (SELECT 1 FROM artifact_workspaces w WHERE w.handle = a.handle AND workspace = ?2))";
        let row: Option<(String, Option<i64>)> =
            self.read(|db| db.query_row(sql, params![handle, workspace], |row| row.try_into()).optional())?;
        let (digest, None) = row.ok_or_else(|| StoreError::NoSuchHandle(handle.into()))? else {
            return Err(StoreError::Collected(handle.into()));
        };
        let path = self.artifacts_path().join(&digest);
        let damaged =
            |problem| StoreError::DamagedOutput { handle: handle.into(), path: path.clone(), problem };
        let file = match self
            .artifacts()?
            .open_with(&digest, OpenOptions::new().read(true).follow(FollowSymlinks::No).nonblock(true))
        {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Err(damaged("is missing")),
            opened => opened.map_err(system::file_error("open the stored output", &path))?.into_std(),
        };
        let found = system::hash_file(&file, &mut io::sink())
            .map_err(system::file_error("read the stored output", &path))?;
        if found == digest { Ok(file) } else { Err(damaged("was cut short or changed")) }
    }

    /// The latest first.
    pub fn stored_artifacts(&self) -> Result<Vec<StoredArtifact>, StoreError> {
        let sql =
            "SELECT handle, bytes, used FROM artifacts WHERE collected IS NULL ORDER BY used DESC, handle";
        let artifact = |row: &rusqlite::Row| {
            Ok(StoredArtifact { handle: row.get(0)?, bytes: row.get::<_, i64>(1)? as u64, used: row.get(2)? })
        };
        self.read(|db| db.prepare(sql)?.query_map([], artifact)?.collect())
    }

    /// Removes the files of these originals, and those that a killed process left. It writes nothing, so it
    /// works on a full disk. [`Store::mark_collected`] must follow while the lock is held.
    pub fn remove_artifact_files(&self, handles: &[String]) -> Result<std::fs::File, StoreError> {
        let lock = self.home.lock(LOCK)?;
        let sql = "SELECT digest FROM artifacts WHERE collected IS NULL AND handle NOT IN (SELECT value FROM json_each(?1))";
        let live: HashSet<String> =
            self.read(|db| db.prepare(sql)?.query_map([to_json(&handles)?], |row| row.get(0))?.collect())?;
        let folder = self.artifacts()?;
        let sweep = || {
            for entry in folder.entries()? {
                let entry = entry?;
                let name = entry.file_name().to_string_lossy().into_owned();
                let age = || entry.metadata().ok()?.modified().ok()?.into_std().elapsed().ok();
                let is_growing =
                    name.starts_with("new-") && age().is_none_or(|age| age.as_millis() < DAY_MS as u128);
                if !is_growing && !live.contains(&name) {
                    entry.remove_file()?;
                }
            }
            Ok(())
        };
        sweep().map_err(system::file_error("clean", &self.artifacts_path()))?;
        Ok(lock)
    }

    /// Makes these handles say that they were collected. Gives how many did not already.
    pub fn mark_collected(&self, handles: &[String]) -> Result<u64, StoreError> {
        let sql = "UPDATE artifacts SET collected = ?2 WHERE collected IS NULL AND handle IN (SELECT value FROM json_each(?1))";
        self.write(Survive::PowerCut, |db| Ok(db.execute(sql, params![to_json(&handles)?, now()])? as u64))
    }

    /// Removes these originals, and gives how many were still there.
    pub fn remove_artifacts(&self, handles: &[String]) -> Result<u64, StoreError> {
        let _lock = self.remove_artifact_files(handles)?;
        self.mark_collected(handles)
    }
}
