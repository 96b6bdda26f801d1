//! Lists what keeps contents in the vault, in every workspace, and removes those that nothing keeps.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use super::contents::Contents;
use super::path_history::by_path;
use super::snapshot::Snapshot;
use super::{LOCK, UndoError};
use crate::secrets::Vault;
use crate::store::{Stage, Store, StoreError};
use crate::system;

const STAGES: [Stage; 3] = [Stage::Current, Stage::Planned, Stage::Left];

pub enum Holder {
    ChangeSet(i64),
    Snapshot(PathBuf),
}

/// A change set or a snapshot, with the contents that it needs.
pub struct Holding {
    pub holder: Holder,
    pub workspace: String,
    /// When it was last used.
    pub time: i64,
    /// A command is running under it, or an undo of it has yet to be finished.
    pub is_in_use: bool,
    /// Its size without the contents.
    pub bytes: u64,
    pub digests: Vec<String>,
}

/// Nothing is added to the vault while this exists.
pub struct Holdings<'a> {
    store: &'a Store,
    vault: &'a Vault,
    _lock: File,
}

impl<'a> Holdings<'a> {
    pub fn lock(store: &'a Store, vault: &'a Vault) -> Result<Self, UndoError> {
        Ok(Self { store, vault, _lock: store.home().lock(LOCK)? })
    }

    /// `None` when another process is using the vault.
    pub fn try_lock(store: &'a Store, vault: &'a Vault) -> Result<Option<Self>, UndoError> {
        Ok(store.home().try_lock(LOCK)?.map(|_lock| Self { store, vault, _lock }))
    }

    /// The change sets of each workspace come latest first.
    pub fn list(&self) -> Result<Vec<Holding>, UndoError> {
        let mut all = Vec::new();
        for set in self.store.change_sets(None)? {
            let mut digests = Vec::new();
            for stage in STAGES {
                let changes = self.store.changes(set.key, stage)?;
                digests.extend(
                    by_path(&changes).values().flat_map(|history| history.digests().map(str::to_owned)),
                );
            }
            let holder = Holder::ChangeSet(set.key);
            all.push(Holding {
                holder,
                workspace: set.workspace,
                time: set.time,
                is_in_use: set.is_interrupted,
                bytes: 0,
                digests,
            });
        }
        for entry in self.vault.snapshot_folder().read_dir().into_iter().flatten().flatten() {
            let (path, Ok(file)) = (entry.path(), entry.metadata()) else { continue };
            let snapshot = Snapshot::load(&path);
            // A damaged one counts as never used.
            let used = snapshot.as_ref().and_then(|_| file.modified().ok()?.duration_since(UNIX_EPOCH).ok());
            let snapshot = snapshot.unwrap_or_default();
            all.push(Holding {
                holder: Holder::Snapshot(path),
                time: used.unwrap_or_default().as_millis() as i64,
                is_in_use: self.store.watched_call(&snapshot.workspace)?.is_some(),
                bytes: file.len(),
                digests: snapshot.digests().into_iter().map(str::to_owned).collect(),
                workspace: snapshot.workspace,
            });
        }
        Ok(all)
    }

    /// The room that each content takes.
    pub fn sizes(&self) -> Result<HashMap<String, u64>, UndoError> {
        let folder = self.vault.undo_folder();
        Ok(Contents::new(folder.clone()).sizes().map_err(system::file_error("list", &folder))?)
    }

    /// Removes snapshots, and the contents that are not `needed`. It writes nothing, so it works on a full
    /// disk. Gives the bytes freed.
    pub fn remove_files(
        &self,
        dropped: &[&Holding],
        sizes: &HashMap<String, u64>,
        needed: &HashSet<&str>,
    ) -> Result<u64, UndoError> {
        let (folder, mut freed) = (self.vault.undo_folder(), 0);
        for holding in dropped {
            if let Holder::Snapshot(path) = &holding.holder {
                std::fs::remove_file(path).map_err(system::file_error("remove", path))?;
                freed += holding.bytes;
            }
        }
        let contents = Contents::new(folder.clone());
        for (digest, bytes) in sizes.iter().filter(|(digest, _)| !needed.contains(digest.as_str())) {
            contents.remove(digest).map_err(system::file_error("clean", &folder))?;
            freed += bytes;
        }
        Ok(freed)
    }

    /// Runs `delete`, which removes a session from the store, and removes the contents that only it kept.
    pub fn without_session<T>(
        &self,
        session: i64,
        delete: impl FnOnce() -> Result<T, StoreError>,
    ) -> Result<T, UndoError> {
        let mut sets = self.store.change_sets(None)?;
        sets.retain(|set| set.session_key == session);
        for own in sets.chunk_by(|a, b| a.workspace == b.workspace) {
            // A snapshot may be older than the session's changes. One in use shows the files as they are.
            let (workspace, path) = (&own[0].workspace, self.vault.snapshot_path(&own[0].workspace));
            if self.store.watched_call(workspace)?.is_none()
                && let Some(mut snapshot) = Snapshot::load(&path)
            {
                for (set, stage) in own.iter().flat_map(|set| STAGES.map(|stage| (set, stage))) {
                    let changes = self.store.changes(set.key, stage)?;
                    snapshot.forget(
                        &changes
                            .iter()
                            .flat_map(|change| [&change.before, &change.after])
                            .filter_map(|state| state.digest())
                            .collect(),
                    );
                }
                snapshot.save(&path)?;
            }
        }
        let deleted = delete()?;
        let holdings = self.list()?;
        let needed = holdings.iter().flat_map(|holding| &holding.digests).map(String::as_str).collect();
        self.remove_files(&[], &self.sizes()?, &needed)?;
        Ok(deleted)
    }
}
