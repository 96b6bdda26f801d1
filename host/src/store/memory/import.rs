//! Adds whole sessions, and remembers how much of each outside conversation is in.

use rusqlite::types::Value as SqlValue;
use rusqlite::{Connection, OptionalExtension, Row, params, params_from_iter};
use serde_json::Value;

use super::closings::put_closing;
use super::transfer::{CALL_COLUMN, LedgerRow, SessionHeader};
use crate::store::calls::upsert_call;
use crate::store::search::index;
use crate::store::{CallRecord, Kind, Store, StoreError, Survive, to_json};
use crate::transcript::Message;

/// How much of an outside conversation has been imported.
#[derive(Debug, Clone)]
pub struct ImportMark {
    /// Unset until it is stored.
    pub key: Option<i64>,
    pub source: String,
    /// Unset for a session that is not stored yet, or was deleted.
    pub session: Option<i64>,
    pub messages: u32,
    pub fingerprint: String,
}

/// A session to add, or more messages for the one that its mark names.
#[derive(Debug)]
pub struct ImportedSession {
    pub workspace: String,
    pub header: SessionHeader,
    pub mark: Option<ImportMark>,
    /// Each with its turn and time. Turn 0 continues the stored session's last turn.
    pub messages: Vec<(u32, i64, Message)>,
    pub calls: Vec<CallRecord>,
    /// Their tables and columns must be among [`Store::ledger_columns`].
    pub rows: Vec<LedgerRow>,
}

fn add_header(db: &Connection, workspace: &str, header: &SessionHeader) -> rusqlite::Result<i64> {
    let SessionHeader { id, kind, title, parent, created, updated, closed, close_reason, closing } = header;
    let has_main = || {
        db.prepare_cached("SELECT 1 FROM sessions WHERE workspace = ?1 AND kind = 'main'")?
            .exists([workspace])
    };
    let kind = if *kind == Kind::Main && has_main()? { Kind::Chat } else { *kind };
    let sql =
        "INSERT INTO sessions (id, workspace, kind, title, parent, created, updated, closed, close_reason)
        VALUES (?1, ?2, ?3, ?4, (SELECT key FROM sessions WHERE id = ?5), ?6, ?7, ?8, ?9)";
    let values =
        params![id, workspace, kind.as_str(), title.as_str(), parent, created, updated, closed, close_reason];
    let key = db.prepare_cached(sql)?.insert(values)?;
    if let Some(closing) = closing {
        put_closing(db, key, closing)?;
    }
    Ok(key)
}

fn add_session(db: &Connection, session: ImportedSession) -> rusqlite::Result<i64> {
    let (key, last_position, last_turn): (i64, u32, u32) = match session
        .mark
        .as_ref()
        .and_then(|mark| mark.session)
    {
        Some(key) => {
            let reopen = "UPDATE sessions SET updated = max(updated, ?2), closed = NULL, close_reason = NULL WHERE key = ?1";
            db.execute(reopen, [key, session.header.updated])?;
            let last = "SELECT ?1, coalesce(max(position), 0), coalesce(max(turn), 0) FROM messages WHERE session = ?1";
            db.query_row(last, [key], |row| row.try_into())?
        }
        None => (add_header(db, &session.workspace, &session.header)?, 0, 0),
    };
    let mut add = db.prepare_cached(
        "INSERT INTO messages (session, position, turn, time, body) VALUES (?1, ?2, ?3, ?4, ?5)",
    )?;
    for (position, (turn, time, message)) in (last_position + 1..).zip(&session.messages) {
        add.execute(params![key, position, last_turn.saturating_add(*turn).max(1), time, to_json(message)?])?;
    }
    let mut calls = Vec::new();
    for call in session.calls {
        calls.push(upsert_call(db, &CallRecord { key: None, session: key, ..call })?);
    }
    let local = |(column, value): (&String, &Value)| match value.as_u64() {
        Some(index) if column == CALL_COLUMN => {
            calls.get(index as usize).map_or(SqlValue::Null, |key| SqlValue::Integer(*key))
        }
        _ => to_sql(value),
    };
    for LedgerRow { table, values } in &session.rows {
        let columns: String = values.keys().map(|column| format!(", \"{column}\"")).collect();
        let sql =
            format!("INSERT INTO \"{table}\" (session{columns}) VALUES (?{})", ", ?".repeat(values.len()));
        let values = std::iter::once(SqlValue::Integer(key)).chain(values.iter().map(local));
        db.prepare_cached(&sql)?.execute(params_from_iter(values))?;
    }
    if let Some(mark) = &session.mark {
        let mut put = db.prepare_cached("INSERT OR REPLACE INTO imports VALUES (?1, ?2, ?3, ?4, ?5)")?;
        put.execute(params![mark.key, mark.source, key, mark.messages, mark.fingerprint])?;
    }
    Ok(key)
}

fn to_sql(value: &Value) -> SqlValue {
    match value {
        Value::String(text) => SqlValue::Text(text.clone()),
        _ => value
            .as_i64()
            .map(SqlValue::Integer)
            .or(value.as_f64().map(SqlValue::Real))
            .unwrap_or(SqlValue::Null),
    }
}

impl Store {
    /// Adds and indexes all of these sessions, or none.
    pub fn import_sessions(&self, sessions: Vec<ImportedSession>) -> Result<(), StoreError> {
        self.write(Survive::PowerCut, |db| {
            let keys: Vec<i64> =
                sessions.into_iter().map(|session| add_session(db, session)).collect::<Result<_, _>>()?;
            index::index_sessions(db, keys).map(drop)
        })
    }

    /// What was imported under one name before, the longest first.
    pub fn import_marks(&self, source: &str) -> Result<Vec<ImportMark>, StoreError> {
        let mark = |row: &Row| {
            let (key, session, messages, fingerprint) = (row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?);
            Ok(ImportMark { key, source: source.into(), session, messages, fingerprint })
        };
        let sql = "SELECT key, session, messages, fingerprint FROM imports WHERE source = ?1 ORDER BY messages DESC";
        self.read(|db| db.prepare_cached(sql)?.query_map([source], mark)?.collect())
    }

    /// How many messages and calls the session with this id has, if it is stored.
    pub fn session_size(&self, id: &str) -> Result<Option<u32>, StoreError> {
        let sql = "SELECT (SELECT count(*) FROM messages WHERE session = s.key) + (SELECT count(*) FROM calls WHERE session = s.key)
            FROM sessions s WHERE id = ?1";
        self.read(|db| db.prepare_cached(sql)?.query_row([id], |row| row.get(0)).optional())
    }
}
