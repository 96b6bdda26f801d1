//! Records each model request as the difference from the one before.

use rusqlite::{Connection, params};

use super::{Purpose, usage};
use crate::secrets::Redacted;
use crate::store::sessions::{insert_message, insert_session};
use crate::store::{Kind, Session, Store, StoreError, Survive};
use crate::system::time::now;
use crate::transcript::{Message, Usage};
use crate::window::PartSource;

/// A request that was answered, or whose server reported usage before it failed.
pub struct NewRequest<'a> {
    pub session: i64,
    pub turn: u32,
    pub purpose: Purpose,
    pub model: &'a str,
    pub started: i64,
    pub usage: Usage,
    /// How many parts it shares with the start of the last request of this purpose.
    pub kept: usize,
    /// Names the first part of that request that it does not repeat.
    pub changed: Option<String>,
    /// The parts after the shared ones.
    pub added: Vec<NewPart<'a>>,
}

/// One row of `request_parts`; the schema explains the columns.
pub struct NewPart<'a> {
    pub source: PartSource,
    pub label: &'a Redacted,
    pub digest: i64,
    pub call: Option<&'a str>,
    pub text: &'a Redacted,
    /// `text` is a pointer that was sent in place of the result of `call`.
    pub is_pointer: bool,
    /// Without a count, the text is kept until a report counts it.
    pub tokens: Option<i64>,
}

fn insert_request(db: &Connection, request: &NewRequest) -> rusqlite::Result<()> {
    let (session, purpose, usage) = (request.session, request.purpose.as_str(), request.usage);
    let sql = "INSERT INTO requests VALUES (?1, ?2,
        coalesce((SELECT max(step) FROM requests WHERE session = ?1 AND purpose = ?2), 0) + 1,
        coalesce((SELECT max(number) FROM requests WHERE session = ?1), 0) + 1,
        ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11) RETURNING step";
    let values = params![
        session,
        purpose,
        request.turn,
        request.started,
        now(),
        request.model,
        request.changed,
        usage.input,
        usage.cache_read,
        usage.cache_write,
        usage.output,
    ];
    let step: i64 = db.prepare_cached(sql)?.query_row(values, |row| row.get(0))?;
    let kept = request.kept as i64;
    let sql = "UPDATE request_parts SET last_step = ?4
        WHERE session = ?1 AND purpose = ?2 AND position >= ?3 AND last_step IS NULL";
    db.prepare_cached(sql)?.execute(params![session, purpose, kept, step - 1])?;
    let sql = "INSERT INTO request_parts VALUES (NULL, ?1, ?2, ?3, ?4, NULL, ?5, ?6, ?7, ?8, ?9, ?10, ?11)";
    let mut insert = db.prepare_cached(sql)?;
    for (position, part) in (kept..).zip(&request.added) {
        let (source, uncounted) = (part.source.as_str(), part.tokens.is_none().then_some(part.text.as_str()));
        insert.execute(params![
            session,
            purpose,
            position,
            step,
            source,
            part.label.as_str(),
            part.digest,
            part.call,
            part.tokens,
            uncounted,
            part.is_pointer.then_some(part.text.len() as i64),
        ])?;
    }
    Ok(())
}

impl Store {
    /// Records a request, and in the same step appends its reply to the transcript.
    pub fn record_request(&self, request: &NewRequest, reply: Option<&Message>) -> Result<(), StoreError> {
        self.write(Survive::PowerCut, |db| {
            if let Some(reply) = reply {
                insert_message(db, request.session, request.turn, now(), reply)?;
            }
            insert_request(db, request)
        })
    }

    /// The digest, source and label of each part of the latest step of a session's turns.
    pub fn last_sent(&self, session: i64) -> Result<Vec<(i64, PartSource, Redacted)>, StoreError> {
        let sql = "SELECT digest, source, label FROM request_parts
            WHERE session = ?1 AND purpose = 'turn' AND last_step IS NULL ORDER BY position";
        self.read(|db| db.prepare(sql)?.query_map([session], |row| row.try_into())?.collect())
    }

    /// The provider's counts over all of a session's requests.
    pub fn usage(&self, session: i64) -> Result<Usage, StoreError> {
        let sql =
            "SELECT coalesce(sum(input), 0), coalesce(sum(cache_read), 0), coalesce(sum(cache_write), 0),
            coalesce(sum(output), 0) FROM requests WHERE session = ?1";
        self.read(|db| db.query_row(sql, [session], |row| usage(row, 0)))
    }

    /// The model and the counts of each request of a session and of its forks.
    pub fn usage_of_requests(&self, session: i64, since: i64) -> Result<Vec<(String, Usage)>, StoreError> {
        let sql = "SELECT model, input, cache_read, cache_write, output FROM requests
            WHERE (session = ?1 OR session IN (SELECT key FROM sessions WHERE parent = ?1 AND kind = 'fork')) AND started >= ?2";
        self.read(|db| {
            db.prepare(sql)?.query_map([session, since], |row| Ok((row.get(0)?, usage(row, 1)?)))?.collect()
        })
    }

    /// A session for model calls on `parent`'s behalf. It starts closed, so nothing ever distils it.
    pub fn create_closed_fork(&self, parent: &Session, title: &Redacted) -> Result<Session, StoreError> {
        self.write(Survive::Kill, |db| {
            let fork = insert_session(db, &parent.workspace, Kind::Fork, title, Some(parent.key))?;
            db.execute(
                "UPDATE sessions SET closed = created, close_reason = 'fork' WHERE key = ?1",
                [fork.key],
            )?;
            Ok(Session { closed: Some(fork.created), close_reason: Some("fork".into()), ..fork })
        })
    }
}
