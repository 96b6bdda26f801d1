//! Reads out and deletes whole sessions.

use std::collections::BTreeMap;

use rusqlite::Row;
use rusqlite::types::ValueRef;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::ClosingRecord;
use crate::secrets::Redacted;
use crate::store::search::index;
use crate::store::sessions::{self, COLUMNS};
use crate::store::{Kind, Session, Store, StoreError, Survive};

/// The session `?1` and its forks, parents first.
const FAMILY: &str = "WITH RECURSIVE family (key) AS (SELECT ?1 UNION SELECT s.key FROM sessions s JOIN family f ON s.parent = f.key)";

/// The other tables with rows for a session. They are found in the schema, so that none is left
/// out of an export.
const LEDGER_COLUMNS: &str = "
    SELECT t.name, c.name FROM sqlite_schema t CROSS JOIN pragma_foreign_key_list(t.name) f CROSS JOIN pragma_table_info(t.name) c
    WHERE t.type = 'table' AND f.\"table\" = 'sessions' AND f.\"from\" = 'session' AND c.name NOT IN ('key', 'session')
        AND t.name NOT IN ('messages', 'calls', 'closings', 'summaries', 'imports', 'seen_files')";

/// Each stored output, with a session that made it.
const OUTPUTS: &str = "(SELECT session, handle FROM calls WHERE handle IS NOT NULL UNION ALL SELECT session, handle FROM compacted_outputs)";

/// Keys differ between stores, so an export holds this column as an index into the session's calls.
pub(super) const CALL_COLUMN: &str = "call";

/// A session without its contents, as an export holds it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SessionHeader {
    #[serde(rename = "session")]
    pub id: String,
    pub kind: Kind,
    pub title: Redacted,
    /// The id of the session that a fork served.
    pub parent: Option<String>,
    pub created: i64,
    pub updated: i64,
    pub closed: Option<i64>,
    pub close_reason: Option<String>,
    pub closing: Option<ClosingRecord>,
}

/// A row that belongs to a session, such as the usage of one model request.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LedgerRow {
    pub table: String,
    pub values: Map<String, Value>,
}

fn from_sql(value: ValueRef<'_>) -> Value {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => number.into(),
        ValueRef::Real(number) => number.into(),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => String::from_utf8_lossy(bytes).into(),
    }
}

impl Store {
    /// A session and its forks, parents first, each with its parent's id.
    pub fn session_family(&self, session: i64) -> Result<Vec<(Session, Option<String>)>, StoreError> {
        let sql = format!(
            "{FAMILY} SELECT {COLUMNS}, (SELECT id FROM sessions p WHERE p.key = s.parent) AS parent_id
             FROM sessions s WHERE key IN family ORDER BY key"
        );
        let member = |row: &Row| Ok((sessions::session(row)?, row.get("parent_id")?));
        self.read(|db| db.prepare_cached(&sql)?.query_map([session], member)?.collect())
    }

    /// The columns that a [`LedgerRow`] may have, by table.
    pub fn ledger_columns(&self) -> Result<BTreeMap<String, Vec<String>>, StoreError> {
        let pairs: Vec<(String, String)> = self
            .read(|db| db.prepare_cached(LEDGER_COLUMNS)?.query_map([], |row| row.try_into())?.collect())?;
        let mut tables: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for (table, column) in pairs {
            tables.entry(table).or_default().push(column);
        }
        Ok(tables)
    }

    /// A session's rows in every table that has no record type of its own.
    pub fn ledger_rows(&self, session: i64) -> Result<Vec<LedgerRow>, StoreError> {
        let keys = "SELECT key FROM calls WHERE session = ?1 ORDER BY key";
        let calls: Vec<i64> =
            self.read(|db| db.prepare_cached(keys)?.query_map([session], |row| row.get(0))?.collect())?;
        let portable = |row: &Row, column: &str| {
            row.get_ref(column).map(|value| match value {
                ValueRef::Integer(key) if column == CALL_COLUMN => {
                    Value::from(calls.binary_search(&key).ok())
                }
                _ => from_sql(value),
            })
        };
        let mut rows = Vec::new();
        for (table, columns) in self.ledger_columns()? {
            let ledger_row = |row: &Row| {
                let mut values = Map::new();
                for column in &columns {
                    values.insert(column.clone(), portable(row, column)?);
                }
                Ok(LedgerRow { table: table.clone(), values })
            };
            let sql = format!("SELECT * FROM \"{table}\" WHERE session = ?1");
            let found: Vec<LedgerRow> =
                self.read(|db| db.prepare_cached(&sql)?.query_map([session], ledger_row)?.collect())?;
            rows.extend(found);
        }
        Ok(rows)
    }

    /// The handles of the outputs that a session's calls and compactions stored.
    pub fn session_outputs(&self, session: i64) -> Result<Vec<String>, StoreError> {
        let sql = format!("SELECT DISTINCT handle FROM {OUTPUTS} WHERE session = ?1 ORDER BY handle");
        self.read(|db| db.prepare_cached(&sql)?.query_map([session], |row| row.get(0))?.collect())
    }

    /// Deletes a session and its forks. Gives the handles of the outputs that no other session made.
    pub fn delete_session(&self, session: i64) -> Result<Vec<String>, StoreError> {
        let unshared = format!(
            "{FAMILY} SELECT handle FROM {OUTPUTS} WHERE session IN family
             EXCEPT SELECT handle FROM {OUTPUTS} WHERE session NOT IN family"
        );
        self.write(Survive::PowerCut, |db| {
            let handles: Vec<String> =
                db.prepare(&unshared)?.query_map([session], |row| row.get(0))?.collect::<Result<_, _>>()?;
            index::forget_session(db, session)?;
            db.execute("DELETE FROM sessions WHERE key = ?1", [session])?;
            Ok(handles)
        })
    }
}
