//! Reads the figures that reports are made from, for one session or for all.

use rusqlite::Row;
use serde::{Serialize, Serializer};

use super::{Purpose, keys, usage};
use crate::store::attempts::attempts;
use crate::store::{Attempt, Decision, Status, Store, StoreError};
use crate::system::time::rfc3339;
use crate::transcript::Usage;
use crate::window::PartSource;

/// One row of `requests`.
#[derive(Debug, Serialize)]
pub struct RequestFigures {
    pub session: String,
    pub request: i64,
    pub turn: u32,
    #[serde(serialize_with = "as_time")]
    pub time: i64,
    pub ms: i64,
    pub purpose: Purpose,
    pub model: String,
    pub changed: Option<String>,
    #[serde(flatten, serialize_with = "Usage::as_report_columns")]
    pub usage: Usage,
}

/// One row of `request_parts`.
#[derive(Debug)]
pub struct PartFigures {
    pub session: String,
    pub purpose: Purpose,
    pub position: u32,
    pub first_step: u32,
    pub last_step: Option<u32>,
    pub source: PartSource,
    pub label: String,
    pub call: Option<String>,
    pub tokens: i64,
    /// Set when the part is a pointer that was sent in place of the result of `call`.
    pub pointer_bytes: Option<i64>,
}

/// One row of `calls`, without its long texts.
#[derive(Debug, Serialize)]
pub struct CallFigures {
    pub session: String,
    /// Unlike the model's id for it, this is unique.
    pub call: i64,
    pub call_id: String,
    pub turn: u32,
    #[serde(serialize_with = "as_time")]
    pub time: i64,
    pub tool: String,
    /// Their first 200 characters.
    pub arguments: String,
    pub status: Status,
    pub decision: Option<Decision>,
    pub reason: Option<String>,
    pub transformer: Option<String>,
    pub handle: Option<String>,
    pub retrieved: Option<String>,
    /// At least `visible_bytes`: an exit status or a line count is added with shaping off too.
    pub original_bytes: i64,
    pub visible_bytes: i64,
    pub original_tokens: i64,
    pub visible_tokens: i64,
    pub critical_lines: i64,
    pub critical_kept: i64,
    pub critical_restored: i64,
    #[serde(skip)]
    pub ended: Option<i64>,
    #[serde(skip)]
    pub attempts: Vec<Attempt>,
}

/// One row of `compactions`.
#[derive(Debug)]
pub struct CompactionFigures {
    pub session: String,
    pub turn: u32,
    pub time: i64,
    pub tokens_before: i64,
    pub tokens_after: i64,
}

impl CallFigures {
    /// What shaping saved in each request that holds the result. Reading back costs all its tokens.
    pub fn saved_tokens(&self) -> i64 {
        let unshaped = if self.retrieved.is_some() { 0 } else { self.original_tokens };
        unshaped - self.visible_tokens
    }
}

fn as_time<S: Serializer>(time: &i64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&rfc3339(*time))
}

impl Store {
    /// Requests by session and purpose, then in order, so that the steps of each run lie together.
    pub fn request_figures(&self, session: Option<i64>) -> Result<Vec<RequestFigures>, StoreError> {
        let columns = "number, turn, started, ended - started, purpose, model, changed,
            input, cache_read, cache_write, output";
        self.figures("requests", columns, "purpose, step", session, |row| {
            Ok(RequestFigures {
                session: row.get(0)?,
                request: row.get(1)?,
                turn: row.get(2)?,
                time: row.get(3)?,
                ms: row.get(4)?,
                purpose: row.get(5)?,
                model: row.get(6)?,
                changed: row.get(7)?,
                usage: usage(row, 8)?,
            })
        })
    }

    pub fn part_figures(&self, session: Option<i64>) -> Result<Vec<PartFigures>, StoreError> {
        let columns = "purpose, position, first_step, last_step, source, label, call, coalesce(tokens, 0), pointer_bytes";
        self.figures("request_parts", columns, "key", session, |row| {
            Ok(PartFigures {
                session: row.get(0)?,
                purpose: row.get(1)?,
                position: row.get(2)?,
                first_step: row.get(3)?,
                last_step: row.get(4)?,
                source: row.get(5)?,
                label: row.get(6)?,
                call: row.get(7)?,
                tokens: row.get(8)?,
                pointer_bytes: row.get(9)?,
            })
        })
    }

    pub fn call_figures(&self, session: Option<i64>) -> Result<Vec<CallFigures>, StoreError> {
        let columns = "key, id, turn, started, tool, substr(arguments, 1, 200), status, decision, reason,
            transformer, handle, retrieved, max(original_bytes, octet_length(result)), octet_length(result),
            coalesce(original_tokens, 0), coalesce(visible_tokens, 0),
            critical_total, critical_kept, critical_restored, ended, attempts";
        self.figures("calls", columns, "key", session, |row| {
            Ok(CallFigures {
                session: row.get(0)?,
                call: row.get(1)?,
                call_id: row.get(2)?,
                turn: row.get(3)?,
                time: row.get(4)?,
                tool: row.get(5)?,
                arguments: row.get(6)?,
                status: row.get(7)?,
                decision: row.get(8)?,
                reason: row.get(9)?,
                transformer: row.get(10)?,
                handle: row.get(11)?,
                retrieved: row.get(12)?,
                original_bytes: row.get(13)?,
                visible_bytes: row.get(14)?,
                original_tokens: row.get(15)?,
                visible_tokens: row.get(16)?,
                critical_lines: row.get(17)?,
                critical_kept: row.get(18)?,
                critical_restored: row.get(19)?,
                ended: row.get(20)?,
                attempts: attempts(row, 21)?,
            })
        })
    }

    pub fn compaction_figures(&self, session: Option<i64>) -> Result<Vec<CompactionFigures>, StoreError> {
        self.figures("compactions", "turn, time, tokens_before, tokens_after", "key", session, |row| {
            Ok(CompactionFigures {
                session: row.get(0)?,
                turn: row.get(1)?,
                time: row.get(2)?,
                tokens_before: row.get(3)?,
                tokens_after: row.get(4)?,
            })
        })
    }

    /// Column 0 is the session's id. The order is that of an index, so nothing is sorted.
    fn figures<T>(
        &self,
        table: &'static str,
        columns: &'static str,
        order: &'static str,
        session: Option<i64>,
        figures: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>, StoreError> {
        let sql = format!(
            "SELECT (SELECT s.id FROM sessions s WHERE s.key = t.session), {columns} FROM {table} t
             WHERE session BETWEEN ?1 AND ?2 ORDER BY session, {order}"
        );
        self.read(|db| db.prepare(&sql)?.query_map(keys(session), figures)?.collect())
    }
}
