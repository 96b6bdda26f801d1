//! The record of each call: what it claimed, touched and was refused, and what became of its output.

use std::sync::LazyLock;
use std::sync::atomic::Ordering;

use rusqlite::{Connection, Row, params};
use serde::{Deserialize, Serialize};

use super::attempts::{Attempt, attempts};
use super::{Store, StoreError, Survive, to_json, words};
use crate::secrets::Redacted;

/// A sixth of the calls that fill the log between two checkpoints.
const CALLS_BETWEEN_FLUSHES: u64 = 80;

words! {
    /// How a call ended.
    Status {
        /// It has started and may change something. After a crash, its outcome is unknown.
        Running = "running",
        Ok = "ok",
        Failed = "failed",
        /// It never ran: a grant, a rule or an approval was missing.
        Refused = "refused",
        Cancelled = "cancelled",
    }
}

words! {
    /// What the host did with an output.
    Decision {
        Transformed = "transformed",
        Skipped = "skipped",
        Fallback = "fallback",
    }
}

/// The decision about one output, with its figures.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Shaping {
    pub handle: Option<String>,
    pub decision: Option<Decision>,
    pub reason: Option<String>,
    pub transformer: Option<String>,
    pub original_bytes: i64,
    pub critical_total: i64,
    /// Shown by the transformer's own plan.
    pub critical_kept: i64,
    /// Put back by the host.
    pub critical_restored: i64,
    /// In the order that the transformers were first asked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attempts: Vec<Attempt>,
}

/// A recorded output in a listing, without its text.
#[derive(Debug)]
pub struct OutputListing {
    pub key: i64,
    pub tool: Redacted,
    /// The call's `command` argument.
    pub command: Option<Redacted>,
    pub reason: String,
}

/// One row of `calls`; the schema explains the columns.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CallRecord {
    /// Unset until the record is stored.
    #[serde(skip)]
    pub key: Option<i64>,
    #[serde(skip)]
    pub session: i64,
    pub turn: u32,
    pub episode: i64,
    pub id: Redacted,
    pub tool: Redacted,
    pub plugin: String,
    pub arguments: Redacted,
    pub claims: Redacted,
    pub touched: Redacted,
    pub refusals: Redacted,
    #[serde(default, skip_serializing_if = "str::is_empty")]
    pub printed: Redacted,
    pub irreversible: bool,
    pub status: Status,
    pub started: i64,
    pub ended: Option<i64>,
    pub result: Redacted,
    #[serde(flatten)]
    pub shaping: Shaping,
    pub retrieved: Option<String>,
}

pub(super) const COLUMNS: &str = "key, session, turn, episode, id, tool, plugin, arguments, claims, touched, refusals, irreversible, \
    status, started, ended, result, handle, decision, reason, transformer, original_bytes, critical_total, critical_kept, \
    critical_restored, retrieved, attempts, printed";

pub(super) fn call(row: &Row) -> rusqlite::Result<CallRecord> {
    Ok(CallRecord {
        key: row.get(0)?,
        session: row.get(1)?,
        turn: row.get(2)?,
        episode: row.get(3)?,
        id: row.get(4)?,
        tool: row.get(5)?,
        plugin: row.get(6)?,
        arguments: row.get(7)?,
        claims: row.get(8)?,
        touched: row.get(9)?,
        refusals: row.get(10)?,
        printed: row.get(26)?,
        irreversible: row.get(11)?,
        status: row.get(12)?,
        started: row.get(13)?,
        ended: row.get(14)?,
        result: row.get(15)?,
        shaping: Shaping {
            handle: row.get(16)?,
            decision: row.get(17)?,
            reason: row.get(18)?,
            transformer: row.get(19)?,
            original_bytes: row.get(20)?,
            critical_total: row.get(21)?,
            critical_kept: row.get(22)?,
            critical_restored: row.get(23)?,
            attempts: attempts(row, 25)?,
        },
        retrieved: row.get(24)?,
    })
}

/// Inserts a record, or completes the one that was stored before its call ran. Gives its key.
pub(super) fn upsert_call(db: &Connection, call: &CallRecord) -> rusqlite::Result<i64> {
    static SQL: LazyLock<String> = LazyLock::new(|| {
        format!(
            "INSERT INTO calls ({COLUMNS}) VALUES ({}?) ON CONFLICT (key) DO UPDATE SET
             touched = ?10, refusals = ?11, status = ?13, ended = ?15, result = ?16, handle = ?17,
             decision = ?18, reason = ?19, transformer = ?20, original_bytes = ?21,
             critical_total = ?22, critical_kept = ?23, critical_restored = ?24, retrieved = ?25,
             attempts = ?26, printed = ?27",
            "?, ".repeat(26)
        )
    });
    let shaping = &call.shaping;
    db.prepare_cached(&SQL)?.execute(params![
        call.key,
        call.session,
        call.turn,
        call.episode,
        call.id.as_str(),
        call.tool.as_str(),
        call.plugin,
        call.arguments.as_str(),
        call.claims.as_str(),
        call.touched.as_str(),
        call.refusals.as_str(),
        call.irreversible,
        call.status.as_str(),
        call.started,
        call.ended,
        call.result.as_str(),
        shaping.handle,
        shaping.decision.map(Decision::as_str),
        shaping.reason,
        shaping.transformer,
        shaping.original_bytes,
        shaping.critical_total,
        shaping.critical_kept,
        shaping.critical_restored,
        call.retrieved,
        (!shaping.attempts.is_empty()).then(|| to_json(&shaping.attempts)).transpose()?,
        call.printed.as_str(),
    ])?;
    Ok(call.key.unwrap_or_else(|| db.last_insert_rowid()))
}

impl Store {
    /// Stores a call's record, or its newer state, and sets its key.
    pub fn record_call(&self, call: &mut CallRecord, survive: Survive) -> Result<(), StoreError> {
        call.key = Some(self.write(survive, |db| upsert_call(db, call).inspect(|_| self.flush_if_due(db)))?);
        Ok(())
    }

    /// Stores the record of a call that changed nothing, unless that would mean waiting.
    pub fn try_record_call(&self, call: &mut CallRecord) -> bool {
        let key = self.try_write(|db| upsert_call(db, call).inspect(|_| self.flush_if_due(db)));
        if key.is_some() {
            call.key = key;
        }
        key.is_some()
    }

    /// Keeps a long run of calls from piling up work. Both steps only save time or memory, so
    /// neither can fail a call.
    fn flush_if_due(&self, db: &Connection) {
        if self.recorded.fetch_add(1, Ordering::Relaxed) % CALLS_BETWEEN_FLUSHES == CALLS_BETWEEN_FLUSHES - 1
        {
            // SQLite caches each page that it has filled, though it will not read them again.
            let _ = db.execute_batch("PRAGMA shrink_memory");
            // Every call waits while a checkpoint syncs the log, so most of that is done beforehand.
            let log = self.log_path();
            let _ = std::thread::Builder::new().spawn(|| std::fs::File::open(log)?.sync_data());
        }
    }

    /// A session's calls, in the order recorded.
    pub fn calls(&self, session: i64) -> Result<Vec<CallRecord>, StoreError> {
        let sql = format!("SELECT {COLUMNS} FROM calls WHERE session = ?1 ORDER BY key");
        self.read(|db| db.prepare_cached(&sql)?.query_map([session], call)?.collect())
    }

    /// The calls that a session's model made from this turn on, in the order recorded.
    pub fn calls_from_turn(&self, session: i64, turn: u32) -> Result<Vec<CallRecord>, StoreError> {
        let sql = format!(
            "SELECT {COLUMNS} FROM calls WHERE session = ?1 AND turn > 0 AND turn >= ?2 ORDER BY turn, key"
        );
        self.read(|db| db.prepare_cached(&sql)?.query_map(params![session, turn], call)?.collect())
    }

    pub fn call(&self, key: i64) -> Result<CallRecord, StoreError> {
        self.read(|db| {
            db.prepare_cached(&format!("SELECT {COLUMNS} FROM calls WHERE key = ?1"))?.query_row([key], call)
        })
    }

    /// The outputs that the host decided about in a workspace, newest first.
    pub fn workspace_outputs(&self, workspace: &str) -> Result<Vec<OutputListing>, StoreError> {
        let sql = "SELECT c.key, tool,
                CASE WHEN json_valid(arguments) THEN iif(json_type(arguments, '$.command') = 'text', arguments ->> 'command', NULL) END,
                reason
            FROM calls c JOIN sessions s ON s.key = c.session
            WHERE workspace = ?1 AND reason IS NOT NULL AND retrieved IS NULL ORDER BY c.key DESC";
        let listing = |row: &Row| {
            let (key, tool, command, reason) = row.try_into()?;
            Ok(OutputListing { key, tool, command, reason })
        };
        self.read(|db| db.prepare(sql)?.query_map([workspace], listing)?.collect())
    }

    /// The latest calls of one plugin or of all, newest first.
    pub fn plugin_calls(&self, plugin: Option<&str>, limit: u32) -> Result<Vec<CallRecord>, StoreError> {
        let sql = format!(
            "SELECT {COLUMNS} FROM calls WHERE plugin = coalesce(?1, plugin) AND plugin != '' ORDER BY key DESC LIMIT ?2"
        );
        self.read(|db| db.prepare(&sql)?.query_map(params![plugin, limit], call)?.collect())
    }
}
