//! Each file as a session last saw it, so that it cannot overwrite a change that it does not know of.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, OptionalExtension, params};

use super::{Store, StoreError, Survive};

fn put(db: &Connection, session: i64, files: &[(PathBuf, String)]) -> rusqlite::Result<()> {
    let sql = "INSERT INTO seen_files VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET version = ?3 WHERE version != ?3";
    for (path, version) in files {
        db.prepare_cached(sql)?.execute(params![session, path.as_os_str().as_bytes(), version])?;
    }
    Ok(())
}

impl Store {
    pub fn seen_version(&self, session: i64, path: &Path) -> Result<Option<String>, StoreError> {
        let sql = "SELECT version FROM seen_files WHERE session = ?1 AND path = ?2";
        let values = params![session, path.as_os_str().as_bytes()];
        self.read(|db| db.prepare_cached(sql)?.query_row(values, |row| row.get(0)).optional())
    }

    /// `files` are real paths, each with its version.
    pub fn set_seen(&self, session: i64, files: &[(PathBuf, String)]) -> Result<(), StoreError> {
        self.write(Survive::Kill, |db| put(db, session, files))
    }

    /// Like [`Self::set_seen`], but gives false instead of waiting.
    pub fn try_set_seen(&self, session: i64, files: &[(PathBuf, String)]) -> bool {
        self.try_write(|db| put(db, session, files)).is_some()
    }
}
