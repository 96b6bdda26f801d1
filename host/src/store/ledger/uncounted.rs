//! Finds the text whose tokens are not yet counted, and takes the counts.

use rusqlite::{OptionalExtension, Row, params};

use super::keys;
use crate::store::{Store, StoreError, Survive};

/// What is needed to count a call's output.
pub struct UncountedCall {
    pub result: String,
    pub handle: Option<String>,
    pub original_bytes: i64,
}

impl Store {
    /// The keys of the ended calls without counts, in one session or in all.
    pub fn uncounted_calls(&self, session: Option<i64>) -> Result<Vec<i64>, StoreError> {
        let sql = "SELECT key FROM calls
            WHERE session BETWEEN ?1 AND ?2 AND visible_tokens IS NULL AND status != 'running'";
        self.read(|db| db.prepare(sql)?.query_map(keys(session), |row| row.get(0))?.collect())
    }

    pub fn uncounted_call(&self, key: i64) -> Result<Option<UncountedCall>, StoreError> {
        let sql = "SELECT result, handle, original_bytes FROM calls WHERE key = ?1";
        let call = |row: &Row| {
            Ok(UncountedCall { result: row.get(0)?, handle: row.get(1)?, original_bytes: row.get(2)? })
        };
        self.read(|db| db.prepare_cached(sql)?.query_row([key], call).optional())
    }

    /// Takes each call's key, and its original and visible tokens.
    pub fn set_call_tokens(&self, counts: &[[i64; 3]]) -> Result<(), StoreError> {
        let sql = "UPDATE calls SET original_tokens = ?2, visible_tokens = ?3 WHERE key = ?1";
        self.write(Survive::Kill, |db| {
            let mut update = db.prepare_cached(sql)?;
            counts.iter().try_for_each(|count| update.execute(*count).map(drop))
        })
    }

    /// The key and text of each part of a request without a count, in one session or in all.
    pub fn uncounted_parts(&self, session: Option<i64>) -> Result<Vec<(i64, String)>, StoreError> {
        let sql =
            "SELECT key, uncounted FROM request_parts WHERE session BETWEEN ?1 AND ?2 AND tokens IS NULL";
        self.read(|db| db.prepare(sql)?.query_map(keys(session), |row| row.try_into())?.collect())
    }

    /// Takes each part's key and tokens.
    pub fn set_part_tokens(&self, counts: &[(i64, i64)]) -> Result<(), StoreError> {
        self.write(Survive::Kill, |db| {
            let mut update =
                db.prepare("UPDATE request_parts SET tokens = ?2, uncounted = NULL WHERE key = ?1")?;
            counts.iter().try_for_each(|(key, tokens)| update.execute(params![key, tokens]).map(drop))
        })
    }
}
