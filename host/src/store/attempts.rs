//! The record of what transformers and distillers were asked, and what came of it.

use rusqlite::{Row, params};
use serde::{Deserialize, Serialize};

use super::{Store, StoreError, Survive, json, words};
use crate::secrets::Redacted;

words! {
    /// What came of asking one transformer about one output.
    AttemptOutcome {
        /// The model saw its plan.
        Used = "used",
        /// It ranked the output 0, or gave no plan.
        Declined = "declined",
        /// It ranked the output, but was not asked for a plan.
        Outranked = "outranked",
        /// Its plan was valid, but no shorter than the output.
        NoSaving = "no_saving",
        /// Its plan broke a rule.
        Refused = "refused",
        /// It crashed, passed a limit or could not be loaded.
        Failed = "failed",
    }
}

/// One transformer's part in shaping one output.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Attempt {
    pub plugin: String,
    pub outcome: AttemptOutcome,
    /// The time that it ran, for ranking and planning.
    pub micros: i64,
    /// Why it was refused or failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Redacted>,
    #[serde(default, skip_serializing_if = "str::is_empty")]
    pub printed: Redacted,
}

/// One row of `distiller_runs`.
#[derive(Debug)]
pub struct DistillerRun {
    /// The id of the session that was distilled.
    pub session: String,
    pub plugin: String,
    pub time: i64,
    pub micros: i64,
    pub error: Option<Redacted>,
    pub printed: Redacted,
}

/// Reads the `attempts` column of a call.
pub(super) fn attempts(row: &Row, column: usize) -> rusqlite::Result<Vec<Attempt>> {
    if row.get_ref(column)? == rusqlite::types::ValueRef::Null { Ok(Vec::new()) } else { json(row, column) }
}

impl Store {
    /// Whether this transformer, or with `None` any, was ever asked about an output.
    pub fn has_attempts(&self, plugin: Option<&str>) -> Result<bool, StoreError> {
        let sql = "SELECT 1 FROM calls, json_each(attempts) WHERE ?1 IS NULL OR value ->> 'plugin' = ?1";
        self.read(|db| db.prepare(sql)?.exists([plugin]))
    }

    pub fn record_distiller_run(&self, run: &DistillerRun) -> Result<(), StoreError> {
        let sql = "INSERT INTO distiller_runs (session, plugin, time, micros, error, printed)
            SELECT key, ?2, ?3, ?4, ?5, ?6 FROM sessions WHERE id = ?1";
        let values = params![
            run.session,
            run.plugin,
            run.time,
            run.micros,
            run.error.as_deref(),
            run.printed.as_str()
        ];
        self.write(Survive::Kill, |db| db.execute(sql, values).map(drop))
    }

    /// The latest runs of one distiller or of all, newest first.
    pub fn distiller_runs(&self, plugin: Option<&str>, limit: u32) -> Result<Vec<DistillerRun>, StoreError> {
        let sql = "SELECT s.id, plugin, time, micros, error, printed FROM distiller_runs r JOIN sessions s ON s.key = r.session
            WHERE plugin = coalesce(?1, plugin) ORDER BY r.key DESC LIMIT ?2";
        let run = |row: &Row| {
            let (session, plugin, time, micros, error, printed) = row.try_into()?;
            Ok(DistillerRun { session, plugin, time, micros, error, printed })
        };
        self.read(|db| db.prepare(sql)?.query_map(params![plugin, limit], run)?.collect())
    }
}
