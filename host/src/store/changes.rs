//! The file changes that `undo` can take back. The old contents are in the vault.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::File;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use rusqlite::{OptionalExtension, Row, params};
use serde::{Deserialize, Serialize};

use super::{CallRecord, Store, StoreError, Survive, calls, json, to_json};
use crate::system;

/// What is at a path.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum PathState {
    Absent,
    File { digest: String, mode: u32 },
    Folder { mode: u32 },
    Link { target: Vec<u8> },
}

/// One change to a real path. It is stored first, so a crash may have kept it from being made.
#[derive(Debug, Clone)]
pub struct FileChange {
    pub path: PathBuf,
    pub before: PathState,
    pub after: PathState,
}

/// The changes of one turn, `call` or `batch`.
#[derive(Debug)]
pub struct Episode {
    pub id: i64,
    /// Oldest first.
    pub changes: Vec<FileChange>,
    /// The calls of this episode and of later ones that may have changed something else.
    pub irreversible: Vec<CallRecord>,
}

const IN_WORKSPACE: &str = "session IN (SELECT key FROM sessions WHERE workspace = ?1)";

fn change(row: &Row) -> rusqlite::Result<FileChange> {
    let path = OsString::from_vec(row.get(0)?).into();
    Ok(FileChange { path, before: json(row, 1)?, after: json(row, 2)? })
}

impl Store {
    /// Durably records a change that the call is about to make.
    pub fn record_change(&self, call: i64, change: &FileChange) -> Result<(), StoreError> {
        self.write(Survive::PowerCut, |db| {
            let path = change.path.as_os_str().as_bytes();
            db.prepare_cached("INSERT INTO changes (call, path, before, after) VALUES (?1, ?2, ?3, ?4)")?
                .execute(params![call, path, to_json(&change.before)?, to_json(&change.after)?])
                .map(drop)
        })
    }

    /// The episode of the workspace's latest change.
    pub fn latest_episode(&self, workspace: &str) -> Result<Option<Episode>, StoreError> {
        let changes_here = format!("changes JOIN calls ON calls.key = changes.call WHERE {IN_WORKSPACE}");
        let latest = format!("SELECT episode, call FROM {changes_here} ORDER BY changes.key DESC LIMIT 1");
        let changes =
            format!("SELECT path, before, after FROM {changes_here} AND episode = ?2 ORDER BY changes.key");
        let irreversible = format!(
            "SELECT {} FROM calls WHERE {IN_WORKSPACE} AND (episode = ?2 OR key > ?3)
             AND irreversible AND status != 'refused' ORDER BY key",
            calls::COLUMNS
        );
        self.read(|db| {
            let found = db.query_row(&latest, [workspace], |row| Ok((row.get(0)?, row.get(1)?)));
            let Some((id, last_call)): Option<(i64, i64)> = found.optional()? else { return Ok(None) };
            let changes = db
                .prepare(&changes)?
                .query_map(params![workspace, id], change)?
                .collect::<rusqlite::Result<_>>()?;
            let irreversible = db
                .prepare(&irreversible)?
                .query_map(params![workspace, id, last_call], calls::call)?
                .collect::<rusqlite::Result<_>>()?;
            Ok(Some(Episode { id, changes, irreversible }))
        })
    }

    /// Forgets an episode's changes, so that the next `undo` reaches the episode before it.
    pub fn forget_episode(&self, workspace: &str, episode: i64) -> Result<(), StoreError> {
        let sql = format!(
            "DELETE FROM changes WHERE call IN (SELECT key FROM calls WHERE {IN_WORKSPACE} AND episode = ?2)"
        );
        self.write(Survive::PowerCut, |db| db.execute(&sql, params![workspace, episode]).map(drop))
    }

    /// Forgets each whole episode whose last change is older than `time`. Gives the digests of the
    /// old contents that the others still need.
    pub fn forget_episodes_before(&self, time: i64) -> Result<HashSet<String>, StoreError> {
        self.write(Survive::PowerCut, |db| {
            db.execute(
                "DELETE FROM changes WHERE (SELECT episode FROM calls WHERE key = changes.call) NOT IN
                 (SELECT episode FROM changes JOIN calls ON calls.key = changes.call WHERE started > ?1)",
                [time],
            )?;
            let sql = "SELECT before ->> 'digest' FROM changes WHERE before ->> 'kind' = 'file'";
            db.prepare(sql)?.query_map([], |row| row.get(0))?.collect()
        })
    }

    /// Keeps `gc` from removing an old content whose row is not yet written. Writers share the
    /// lock; `gc` takes it `alone`.
    pub fn lock_old_contents(&self, alone: bool) -> Result<File, StoreError> {
        let file = self.home.lock_file("undo")?;
        let locked = if alone { file.lock() } else { file.lock_shared() };
        locked.map_err(system::file_error("lock", &self.home.root))?;
        Ok(file)
    }
}
