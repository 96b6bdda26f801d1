//! Keeps what a compaction left, so that a resumed session sends the same bytes.

use rusqlite::{OptionalExtension, Row, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::store::{Store, StoreError, Survive, json, to_json};
use crate::system::time::now;

impl Store {
    /// Records a compaction. `window` then stands for all the messages stored so far.
    pub fn record_compaction(
        &self,
        session: i64,
        turn: u32,
        (before, after): (u64, u64),
        window: &impl Serialize,
    ) -> Result<(), StoreError> {
        self.write(Survive::PowerCut, |db| {
            let sql = "INSERT INTO compactions VALUES (NULL, ?1, ?2, ?3, ?4, ?5)";
            db.execute(sql, params![session, turn, now(), before as i64, after as i64])?;
            let sql = "INSERT OR REPLACE INTO compacted_windows
                VALUES (?1, coalesce((SELECT max(position) FROM messages WHERE session = ?1), 0), ?2)";
            db.execute(sql, params![session, to_json(window)?]).map(drop)
        })
    }

    /// What the latest compaction left, after the position of the last message that it stands for.
    pub fn compacted_window<T: DeserializeOwned>(
        &self,
        session: i64,
    ) -> Result<Option<(u32, T)>, StoreError> {
        let sql = "SELECT position, body FROM compacted_windows WHERE session = ?1";
        let window = |row: &Row| Ok((row.get(0)?, json(row, 1)?));
        self.read(|db| db.query_row(sql, [session], window).optional())
    }

    /// Notes that an artifact holds text of this session, although no call names it.
    pub fn record_compacted_output(&self, session: i64, handle: &str) -> Result<(), StoreError> {
        let sql = "INSERT OR IGNORE INTO compacted_outputs VALUES (?1, ?2)";
        self.write(Survive::Kill, |db| db.prepare_cached(sql)?.execute(params![session, handle]).map(drop))
    }
}
