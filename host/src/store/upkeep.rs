//! Counts the bytes that outputs and undo history gain, so that nothing is measured until they near their cap.

use rusqlite::Connection;

use super::{Store, StoreError, Survive};
use crate::system::time::now;

/// The size of outputs and undo history, as far as it is known without measuring.
pub struct DiskUsage {
    /// What the last collection left.
    pub kept: i64,
    pub collected: i64,
    pub added: i64,
}

pub(super) fn add_bytes(db: &Connection, bytes: u64) -> rusqlite::Result<()> {
    if bytes > 0 {
        db.prepare_cached("UPDATE upkeep SET added = added + ?1")?.execute([bytes as i64])?;
    }
    Ok(())
}

impl Store {
    pub fn disk_usage(&self) -> Result<DiskUsage, StoreError> {
        let usage = |row: &rusqlite::Row| {
            Ok(DiskUsage { kept: row.get(0)?, collected: row.get(1)?, added: row.get(2)? })
        };
        self.read(|db| db.prepare_cached("SELECT kept, time, added FROM upkeep")?.query_row([], usage))
    }

    pub fn note_collection(&self, kept: u64) -> Result<(), StoreError> {
        let sql = "UPDATE upkeep SET kept = ?1, time = ?2, added = 0";
        self.write(Survive::Kill, |db| db.execute(sql, [kept as i64, now()]).map(drop))
    }
}
