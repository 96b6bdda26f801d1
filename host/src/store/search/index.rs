//! Keeps the search index in step with the messages and the digests.

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use rusqlite::{Connection, OptionalExtension, params};

use super::key::{Key, MAX_TURN};
use super::passages::{self, Passage};
use super::terms;
use crate::secrets::Redacted;
use crate::store::memory::closings;
use crate::store::sessions::stored_message;
use crate::store::{Store, StoreError, StoredMessage, Survive};
use crate::system::wait::announce;

pub const RECREATE: &str = include_str!("../schema/6-recall.sql");
/// How many passages are gathered before they are written.
const BATCH: usize = 20_000;
const MAX_CHANGED_FILES: u32 = 300;
const PROGRESS_EVERY: Duration = Duration::from_secs(1);

/// The texts of passages that are listed but not searchable yet. FTS5 flushes its buffer when a rowid falls, and
/// may at any other statement, so they are written together and in order.
#[derive(Default)]
struct Pending {
    texts: Vec<(Key, Redacted)>,
    written: u64,
}

/// Indexes what these sessions have gained, and gives the number of new passages.
pub fn index_sessions(db: &Connection, sessions: impl IntoIterator<Item = i64>) -> rusqlite::Result<u64> {
    let mut pending = Pending::default();
    for session in sessions {
        pending.gather(db, session)?;
        if pending.texts.len() >= BATCH {
            pending.write(db)?;
        }
    }
    pending.write(db)?;
    Ok(pending.written)
}

/// Fills an empty index, and tells the user how far it is if that takes long.
pub fn index_all(db: &Connection) -> rusqlite::Result<u64> {
    let mut all = db.prepare("SELECT key FROM sessions ORDER BY key")?;
    let sessions: Vec<i64> = all.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
    let mut told = Instant::now();
    let with_progress = sessions.iter().enumerate().map(|(done, session)| {
        if told.elapsed() > PROGRESS_EVERY {
            announce(&format!("rebuilding the search index: {done} of {} sessions", sessions.len()));
            told = Instant::now();
        }
        *session
    });
    index_sessions(db, with_progress)
}

impl Pending {
    fn gather(&mut self, db: &Connection, session: i64) -> rusqlite::Result<()> {
        let recalled = "SELECT 1 FROM sessions WHERE key = ?1 AND kind != 'fork'
            AND NOT EXISTS (SELECT 1 FROM closings WHERE session = ?1 AND NOT remember)";
        if !db.prepare_cached(recalled)?.exists([session])? {
            return Ok(());
        }
        let mut latest = db.prepare_cached(
            "SELECT first, last FROM passages WHERE key BETWEEN ?1 AND ?2 ORDER BY key DESC LIMIT 1",
        )?;
        if !latest.exists(Key::span(session, 0..=0))?
            && let Some(digest) = closings::closing(db, session)?.and_then(|closing| closing.digest)
        {
            let passages = passages::of_words(&Redacted::join([&digest.title, &digest.body], "\n"));
            self.add(db, session, 0, digest.time, [0, 0], passages)?;
        }
        // Reading starts at the latest indexed turn, which grows when a resume repairs it.
        let (from, indexed): (u32, u32) = latest
            .query_row(Key::span(session, 1..=MAX_TURN), |row| row.try_into())
            .optional()?
            .unwrap_or_default();
        let tail = "SELECT position, turn, time, body FROM messages
            WHERE session = ?1 AND position >= ?2 AND turn BETWEEN 1 AND ?3 ORDER BY position";
        // A damaged message must not keep the rest from being found, or an old store from opening.
        let messages = db
            .prepare_cached(tail)?
            .query_map(params![session, from, MAX_TURN], |row| Ok(stored_message(row).ok()))?
            .filter_map(Result::transpose)
            .collect::<Result<Vec<StoredMessage>, _>>()?;
        for turn in messages.chunk_by(|earlier, later| earlier.turn == later.turn) {
            let (first, last) = (&turn[0], turn[turn.len() - 1].position);
            if last <= indexed {
                continue;
            }
            if first.position <= indexed {
                forget_turns(db, session, first.turn..=first.turn)?;
            }
            let passages = passages::of_turn(turn, &changed_files(db, session, first.turn)?);
            self.add(db, session, first.turn, first.time, [first.position, last], passages)?;
        }
        Ok(())
    }

    fn add(
        &mut self,
        db: &Connection,
        session: i64,
        turn: u32,
        time: i64,
        [first, last]: [u32; 2],
        passages: Vec<Passage>,
    ) -> rusqlite::Result<()> {
        let mut add = db.prepare_cached("INSERT OR REPLACE INTO passages VALUES (?1, ?2, ?3, ?4, ?5)")?;
        for Passage { part, text, call } in passages {
            let key = Key::new(session, turn, part);
            add.execute(params![key.0, time, first, last, call])?;
            self.texts.push((key, text));
        }
        Ok(())
    }

    fn write(&mut self, db: &Connection) -> rusqlite::Result<()> {
        self.texts.sort_by_key(|(key, _)| *key);
        for (key, text) in self.texts.drain(..) {
            let text = terms::spaced(&text);
            db.prepare_cached("INSERT OR REPLACE INTO recall (rowid, text, parts) VALUES (?1, ?2, ?3)")?
                .execute(params![key.0, text, terms::parts_of_names(&text)])?;
            self.written += 1;
        }
        Ok(())
    }
}

/// From the undo history, which also knows what a command changed.
fn changed_files(db: &Connection, session: i64, turn: u32) -> rusqlite::Result<Vec<Redacted>> {
    let sql = "SELECT DISTINCT CAST(path AS TEXT), t.workspace FROM calls c
        CROSS JOIN change_sets t ON t.call = c.key CROSS JOIN changes ON changes.change_set = t.key
        WHERE c.session = ?1 AND c.turn = ?2 AND c.turn > 0 AND instr(CAST(path AS TEXT) || '/', '/.git/') = 0 LIMIT ?3";
    // A name that is not UTF-8 is left out.
    let relative = |row: &rusqlite::Row| {
        let Ok((path, workspace)) = <(Redacted, String)>::try_from(row) else { return Ok(None) };
        let start = path
            .strip_prefix(&workspace)
            .filter(|rest| rest.starts_with('/'))
            .map_or(0, |_| workspace.len() + 1);
        Ok(Some(path.slice(start..path.len())))
    };
    db.prepare_cached(sql)?
        .query_map(params![session, turn, MAX_CHANGED_FILES], relative)?
        .filter_map(Result::transpose)
        .collect()
}

pub fn forget_session(db: &Connection, session: i64) -> rusqlite::Result<()> {
    forget_turns(db, session, 0..=MAX_TURN)
}

pub fn forget_turns(db: &Connection, session: i64, turns: RangeInclusive<u32>) -> rusqlite::Result<()> {
    let keys = Key::span(session, turns);
    if db.prepare_cached("DELETE FROM passages WHERE key BETWEEN ?1 AND ?2")?.execute(keys)? > 0 {
        db.prepare_cached("DELETE FROM recall WHERE rowid BETWEEN ?1 AND ?2")?.execute(keys)?;
    }
    Ok(())
}

impl Store {
    /// The first files that a turn changed, relative to its workspace.
    pub fn changed_files(&self, session: i64, turn: u32) -> Result<Vec<Redacted>, StoreError> {
        self.read(|db| changed_files(db, session, turn))
    }

    /// Indexes the turns and the digest that a session has gained. The cost does not grow with the session.
    pub fn index_passages(&self, session: i64) -> Result<(), StoreError> {
        self.write(Survive::Kill, |db| index_sessions(db, [session]).map(drop))
    }

    /// Builds the index anew, whatever state it is in, and gives the number of passages.
    pub fn rebuild_passages(&self) -> Result<u64, StoreError> {
        self.write(Survive::PowerCut, |db| {
            db.flush_prepared_statement_cache();
            db.execute_batch(RECREATE)?;
            index_all(db)
        })
    }
}
