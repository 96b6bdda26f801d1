//! Keeps the search index in step with the messages and the digests.

use rusqlite::{Connection, OptionalExtension, params};

use super::{closings, terms};
use crate::secrets::Redacted;
use crate::store::sessions::stored_message;
use crate::store::{Store, StoreError, StoredMessage, Survive};

/// Gives the searchable text of one turn's messages.
pub(super) type Describe = fn(&[StoredMessage]) -> Redacted;

/// `DROP TABLE` has to open a virtual table, which fails when it is damaged. So its schema row is
/// removed by hand, which leaves its parts as ordinary tables.
const RECREATE: &str = "
    PRAGMA writable_schema = ON;
    DELETE FROM sqlite_schema WHERE name = 'recall' AND rootpage = 0;
    PRAGMA writable_schema = RESET;
    DROP TABLE IF EXISTS recall;
    DROP TABLE IF EXISTS recall_data;
    DROP TABLE IF EXISTS recall_idx;
    DROP TABLE IF EXISTS recall_content;
    DROP TABLE IF EXISTS recall_docsize;
    DROP TABLE IF EXISTS recall_config;
    DELETE FROM passages;
    CREATE VIRTUAL TABLE recall USING fts5 (text, tokenize = 'porter unicode61 remove_diacritics 2');
    INSERT INTO recall (recall, rank) VALUES ('secure-delete', 1);";

/// How many passages are gathered before they are written.
const BATCH: usize = 20_000;

/// The bits of a passage's key above these hold its [`day`].
pub(super) const DAY_SHIFT: u32 = 32;

/// The days since the epoch, within what a key can hold.
pub(super) fn day(time: i64) -> i64 {
    (time / 86_400_000).clamp(0, 1 << 30)
}

struct Passage {
    session: i64,
    turn: u32,
    time: i64,
    first: u32,
    last: u32,
    text: Redacted,
}

/// Indexes what these sessions have gained, and gives the number of new passages.
pub(super) fn index_sessions(db: &Connection, sessions: &[i64], describe: Describe) -> rusqlite::Result<u64> {
    let (mut count, mut passages) = (0, Vec::new());
    for &session in sessions {
        gather(db, session, describe, &mut passages)?;
        if passages.len() >= BATCH {
            count += insert(db, &std::mem::take(&mut passages))?;
        }
    }
    Ok(count + insert(db, &passages)?)
}

fn gather(
    db: &Connection,
    session: i64,
    describe: Describe,
    passages: &mut Vec<Passage>,
) -> rusqlite::Result<()> {
    let recalled = "SELECT 1 FROM sessions WHERE key = ?1 AND kind != 'fork'
        AND NOT EXISTS (SELECT 1 FROM closings WHERE session = ?1 AND NOT remember)";
    if !db.prepare_cached(recalled)?.exists([session])? {
        return Ok(());
    }
    // Reading starts at the latest indexed turn, which grows when a resume repairs it.
    let latest =
        "SELECT first, last FROM passages WHERE session = ?1 AND turn > 0 ORDER BY turn DESC LIMIT 1";
    let (from, indexed): (u32, u32) =
        db.prepare_cached(latest)?.query_row([session], |row| row.try_into()).optional()?.unwrap_or_default();
    let tail = "SELECT position, turn, time, body FROM messages WHERE session = ?1 AND position >= ?2 AND turn > 0 ORDER BY position";
    let messages: Vec<StoredMessage> = db
        .prepare_cached(tail)?
        .query_map(params![session, from], stored_message)?
        .collect::<Result<_, _>>()?;
    for turn in messages.chunk_by(|earlier, later| earlier.turn == later.turn) {
        let (first, last) = (&turn[0], turn[turn.len() - 1].position);
        if last > indexed {
            let text = describe(turn);
            passages.push(Passage {
                session,
                turn: first.turn,
                time: first.time,
                first: first.position,
                last,
                text,
            });
        }
    }
    if !db.prepare_cached("SELECT 1 FROM passages WHERE session = ?1 AND turn = 0")?.exists([session])?
        && let Some(digest) = closings::closing(db, session)?.and_then(|closing| closing.digest)
    {
        let text = Redacted::join([&digest.title, &digest.body], "\n");
        passages.push(Passage { session, turn: 0, time: digest.time, first: 0, last: 0, text });
    }
    Ok(())
}

fn insert(db: &Connection, passages: &[Passage]) -> rusqlite::Result<u64> {
    if passages.is_empty() {
        return Ok(0);
    }
    let mut find = db.prepare_cached("SELECT 1 FROM passages WHERE session = ?1 AND turn = ?2")?;
    let mut latest =
        db.prepare_cached("SELECT coalesce(max(key), ?1) FROM passages WHERE key >= ?1 AND key < ?2")?;
    let mut add = db.prepare_cached("INSERT INTO passages VALUES (?1, ?2, ?3, ?4, ?5, ?6)")?;
    let mut texts = Vec::with_capacity(passages.len());
    for Passage { session, turn, time, first, last, text } in passages {
        if find.exists(params![session, turn])? {
            forget(db, *session, Some(*turn))?;
        }
        let same_day = [day(*time) << DAY_SHIFT, (day(*time) + 1) << DAY_SHIFT];
        let key = latest.query_row(same_day, |row| row.get::<_, i64>(0))? + 1;
        add.execute(params![key, session, turn, time, first, last])?;
        texts.push((key, text));
    }
    // FTS5 flushes its buffer when a rowid falls, and may at any other statement.
    texts.sort_unstable_by_key(|(key, _)| *key);
    let mut add_text = db.prepare_cached("INSERT OR REPLACE INTO recall (rowid, text) VALUES (?1, ?2)")?;
    for (key, text) in texts {
        add_text.execute(params![key, terms::spaced(text)])?;
    }
    Ok(passages.len() as u64)
}

/// Takes one turn of a session, or all of them, out of the index.
pub(super) fn forget(db: &Connection, session: i64, turn: Option<u32>) -> rusqlite::Result<()> {
    let sql = "DELETE FROM passages WHERE session = ?1 AND turn BETWEEN ?2 AND ?3 RETURNING key";
    let range = params![session, turn.unwrap_or(0), turn.unwrap_or(u32::MAX)];
    let mut keys: Vec<i64> =
        db.prepare_cached(sql)?.query_map(range, |row| row.get(0))?.collect::<Result<_, _>>()?;
    keys.sort_unstable();
    for key in keys {
        db.prepare_cached("DELETE FROM recall WHERE rowid = ?1")?.execute([key])?;
    }
    Ok(())
}

impl Store {
    /// Indexes the turns and the digest that a session has gained.
    pub fn index_passages(&self, session: i64, describe: Describe) -> Result<(), StoreError> {
        self.write(Survive::Kill, |db| index_sessions(db, &[session], describe).map(drop))
    }

    /// Builds the index anew, whatever state it is in, and gives the number of passages.
    pub fn rebuild_passages(&self, describe: Describe) -> Result<u64, StoreError> {
        self.write(Survive::PowerCut, |db| {
            db.flush_prepared_statement_cache();
            db.execute_batch(RECREATE)?;
            let sessions: Vec<i64> = db
                .prepare("SELECT key FROM sessions")?
                .query_map([], |row| row.get(0))?
                .collect::<Result<_, _>>()?;
            index_sessions(db, &sessions, describe)
        })
    }
}
