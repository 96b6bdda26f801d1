//! Sessions and their messages.

use std::fs::File;

use rusqlite::{Connection, OptionalExtension, Row, params};

use super::{Store, StoreError, Survive, json, to_json, words};
use crate::secrets::Redacted;
use crate::system::time::now;
use crate::transcript::Message;

words! {
    /// What a session is for.
    Kind {
        /// The workspace's standing session. Calls made outside any model's turn are recorded in it.
        Main = "main",
        Chat = "chat",
        /// Model calls made on another session's behalf.
        Fork = "fork",
        Job = "job",
        /// Another agent's conversation. It has requests and shaped outputs, and no messages.
        Proxy = "proxy",
    }
}

#[derive(Debug, Clone)]
pub struct Session {
    pub key: i64,
    pub id: String,
    pub workspace: String,
    pub kind: Kind,
    pub title: Redacted,
    pub created: i64,
    pub updated: i64,
    pub closed: Option<i64>,
    pub close_reason: Option<String>,
}

#[derive(Debug, Clone)]
pub struct StoredMessage {
    pub position: u32,
    pub turn: u32,
    pub time: i64,
    pub message: Message,
}

pub(super) const COLUMNS: &str = "key, id, workspace, kind, title, created, updated, closed, close_reason";

/// A session's latest message or call. The main session gets calls without messages.
const ACTIVE: &str = "max(updated, coalesce((SELECT started FROM calls WHERE session = sessions.key ORDER BY key DESC LIMIT 1), 0))";

pub(super) fn session(row: &Row) -> rusqlite::Result<Session> {
    Ok(Session {
        key: row.get(0)?,
        id: row.get(1)?,
        workspace: row.get(2)?,
        kind: row.get(3)?,
        title: row.get(4)?,
        created: row.get(5)?,
        updated: row.get(6)?,
        closed: row.get(7)?,
        close_reason: row.get(8)?,
    })
}

/// Reads the columns `position, turn, time, body`.
pub(super) fn stored_message(row: &Row) -> rusqlite::Result<StoredMessage> {
    Ok(StoredMessage { position: row.get(0)?, turn: row.get(1)?, time: row.get(2)?, message: json(row, 3)? })
}

pub(super) fn insert_session(
    db: &Connection,
    workspace: &str,
    kind: Kind,
    title: &Redacted,
    parent: Option<i64>,
) -> rusqlite::Result<Session> {
    let id = format!("{:012x}", fastrand::u64(..1 << 48));
    let sql = format!(
        "INSERT INTO sessions (id, workspace, kind, title, parent, created, updated) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?6) RETURNING {COLUMNS}"
    );
    db.prepare_cached(&sql)?
        .query_row(params![id, workspace, kind.as_str(), title.as_str(), parent, now()], session)
}

/// Appends a message and gives its position.
pub(super) fn insert_message(
    db: &Connection,
    session: i64,
    turn: u32,
    time: i64,
    message: &Message,
) -> rusqlite::Result<u32> {
    db.prepare_cached("UPDATE sessions SET updated = ?2 WHERE key = ?1")?.execute([session, time])?;
    db.prepare_cached(
        "INSERT INTO messages (session, position, turn, time, body)
         VALUES (?1, coalesce((SELECT max(position) FROM messages WHERE session = ?1), 0) + 1, ?2, ?3, ?4) RETURNING position",
    )?
    .query_row(params![session, turn, time, to_json(message)?], |row| row.get(0))
}

impl Store {
    pub fn create_session(
        &self,
        workspace: &str,
        kind: Kind,
        title: &Redacted,
        parent: Option<i64>,
    ) -> Result<Session, StoreError> {
        self.write(Survive::PowerCut, |db| insert_session(db, workspace, kind, title, parent))
    }

    /// The workspace's standing session, created at first use.
    pub fn main_session(&self, workspace: &str) -> Result<Session, StoreError> {
        let sql = format!("SELECT {COLUMNS} FROM sessions WHERE workspace = ?1 AND kind = 'main'");
        let find = |db: &Connection| db.prepare_cached(&sql)?.query_row([workspace], session).optional();
        if let Some(found) = self.read(|db| find(db))? {
            return Ok(found);
        }
        self.write(Survive::Kill, |db| {
            find(db)?
                .map_or_else(|| insert_session(db, workspace, Kind::Main, &Redacted::fixed("main"), None), Ok)
        })
    }

    /// The sessions of one workspace, or of all, with the latest activity first.
    pub fn sessions(&self, workspace: Option<&str>) -> Result<Vec<Session>, StoreError> {
        let sql = format!(
            "SELECT {COLUMNS} FROM sessions WHERE ?1 IS NULL OR workspace = ?1 ORDER BY {ACTIVE} DESC, key DESC"
        );
        self.read(|db| db.prepare(&sql)?.query_map([workspace], session)?.collect())
    }

    /// Finds a session by id, title or the start of an id; without a name, the workspace's latest.
    pub fn find_session(&self, workspace: &str, name: Option<&str>) -> Result<Session, StoreError> {
        let name = match name {
            Some("main") => return self.main_session(workspace),
            Some(name) => name,
            None => {
                return self
                    .sessions(Some(workspace))?
                    .into_iter()
                    .find(|s| s.kind != Kind::Fork)
                    .ok_or(StoreError::NoSession);
            }
        };
        let conditions = [
            "id = ?1 AND ?2 = ?2",
            "title = ?1 AND workspace = ?2 AND kind != 'fork'",
            "title = ?1 COLLATE NOCASE AND workspace = ?2 AND kind != 'fork'",
            "?1 != '' AND substr(id, 1, length(?1)) = lower(?1) AND ?2 = ?2",
        ];
        for condition in conditions {
            let sql =
                format!("SELECT {COLUMNS} FROM sessions WHERE {condition} ORDER BY updated DESC LIMIT 20");
            let mut found: Vec<Session> =
                self.read(|db| db.prepare(&sql)?.query_map([name, workspace], session)?.collect())?;
            if found.len() > 1 {
                let line = |s: &Session| {
                    format!("  {}  {}  {}", s.id, crate::system::time::rfc3339(s.updated), s.title)
                };
                return Err(StoreError::Ambiguous {
                    name: name.into(),
                    candidates: found.iter().map(line).collect(),
                });
            }
            if let Some(only) = found.pop() {
                return Ok(only);
            }
        }
        Err(StoreError::NoSuchSession(name.into()))
    }

    /// Keeps other processes from changing the session until the file is dropped.
    pub fn lock_session(&self, session: &Session) -> Result<File, StoreError> {
        self.home
            .try_lock(&format!("session {}", session.id))?
            .ok_or_else(|| StoreError::SessionInUse(session.id.clone()))
    }

    /// Appends a message durably and gives its position.
    pub fn append_message(&self, session: i64, turn: u32, message: &Message) -> Result<u32, StoreError> {
        self.write(Survive::PowerCut, |db| insert_message(db, session, turn, now(), message))
    }

    /// The transcript from the start of the turn that holds `position`.
    pub fn messages_from_turn_of(
        &self,
        session: i64,
        position: u32,
    ) -> Result<Vec<StoredMessage>, StoreError> {
        let sql = "SELECT position, turn, time, body FROM messages WHERE session = ?1 AND position > coalesce((
                SELECT position FROM messages WHERE session = ?1 AND position < ?2
                AND turn < (SELECT turn FROM messages WHERE session = ?1 AND position = ?2) ORDER BY position DESC LIMIT 1
            ), 0) ORDER BY position";
        self.read(|db| {
            db.prepare_cached(sql)?.query_map(params![session, position], stored_message)?.collect()
        })
    }

    pub fn set_title(&self, session: i64, title: &Redacted) -> Result<(), StoreError> {
        let sql = "UPDATE sessions SET title = ?2 WHERE key = ?1";
        self.write(Survive::Kill, |db| db.execute(sql, params![session, title.as_str()]).map(drop))
    }

    pub fn has_messages(&self, session: i64) -> Result<bool, StoreError> {
        self.read(|db| db.prepare_cached("SELECT 1 FROM messages WHERE session = ?1")?.exists([session]))
    }

    /// The whole transcript, oldest first.
    pub fn messages(&self, session: i64) -> Result<Vec<StoredMessage>, StoreError> {
        let sql = "SELECT position, turn, time, body FROM messages WHERE session = ?1 ORDER BY position";
        self.read(|db| db.prepare_cached(sql)?.query_map([session], stored_message)?.collect())
    }
}
