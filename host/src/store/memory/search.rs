//! Searches the index.

use std::collections::{BinaryHeap, HashMap};

use rusqlite::{Connection, Row, params};
use serde::Serialize;

use super::index::{DAY_SHIFT, day};
use super::{snippet, terms};
use crate::store::{Store, StoreError};
use crate::system::time::{now, rfc3339};

const DEFAULT_HITS: u32 = 5;
const MAX_HITS: u32 = 20;
/// A hit below this share of the best score is noise.
const MIN_SHARE: f64 = 0.15;

/// How much more today's turn scores than a very old one.
const LIFT: f64 = 0.25;
/// The age at which half of the lift is left.
const HALF_LIFT_DAYS: f64 = 30.0;

const SCORES: &str =
    "SELECT rowid, -bm25(recall) FROM recall WHERE recall MATCH ?1 AND rowid BETWEEN ?2 AND ?3";

const WANTED: &str = "
    SELECT 1 FROM passages p CROSS JOIN sessions s ON s.key = p.session
    WHERE p.key = ?1 AND s.key = coalesce(?2, s.key) AND s.key IS NOT ?3 AND p.time >= coalesce(?4, p.time)
        AND s.workspace = coalesce(?5, s.workspace)";

/// The `+` makes this one walk over the matches. A new search for each key would cost more for a rare
/// word, and far more for a prefix.
const DESCRIBE: &str = "
    SELECT s.id, p.turn, p.time, s.title, highlight(recall, 0, char(1), char(2)), p.key
    FROM recall CROSS JOIN passages p ON p.key = recall.rowid CROSS JOIN sessions s ON s.key = p.session
    WHERE recall MATCH ?1 AND recall.rowid BETWEEN ?2 AND ?3
        AND +recall.rowid IN (SELECT value FROM json_each(?4))";

/// What to look for, and where.
#[derive(Debug, Clone, Default)]
pub struct RecallQuery {
    /// Plain words, any of which may match.
    pub words: String,
    /// Every workspace when unset.
    pub workspace: Option<String>,
    pub session: Option<i64>,
    pub exclude: Option<i64>,
    pub since: Option<i64>,
    pub limit: Option<u32>,
}

/// A past turn, or a digest.
#[derive(Debug, Clone, Serialize)]
pub struct RecallHit {
    pub session: String,
    /// 0 stands for the session's digest.
    pub turn: u32,
    pub time: String,
    pub title: String,
    pub snippet: String,
    pub score: f64,
}

impl Store {
    /// The passages that match, best first.
    pub fn search_passages(&self, query: &RecallQuery) -> Result<Vec<RecallHit>, StoreError> {
        let Some(expression) = terms::expression(&query.words) else {
            return Ok(Vec::new());
        };
        let limit = query.limit.unwrap_or(DEFAULT_HITS).min(MAX_HITS) as usize;
        self.read(|db| {
            // One snapshot, so that no ranked passage is deleted before it is described.
            let db = db.transaction()?;
            let mut ranked = rank(&db, &expression, query)?;
            let mut wanted = db.prepare_cached(WANTED)?;
            let mut chosen: Vec<(i64, f64)> = Vec::new();
            while chosen.len() < limit
                && let Some((bits, key)) = ranked.pop()
            {
                let score = f64::from_bits(bits);
                if chosen.first().is_some_and(|(_, best)| score < best * MIN_SHARE) {
                    break;
                }
                if wanted.exists(params![key, query.session, query.exclude, query.since, query.workspace])? {
                    chosen.push((key, score));
                }
            }
            if chosen.is_empty() { Ok(Vec::new()) } else { describe(&db, &expression, &chosen) }
        })
    }
}

/// The score and the key of every match. Looking each one up would cost more than the search, so
/// its age comes from its key, and the caller filters only as many as it needs. A score is positive,
/// so its bits sort as it does.
fn rank(db: &Connection, expression: &str, query: &RecallQuery) -> rusqlite::Result<BinaryHeap<(u64, i64)>> {
    let span = "SELECT coalesce(min(key), 0), coalesce(max(key), 0) FROM passages WHERE session = ?1";
    let (first, last): (i64, i64) = match query.session {
        Some(session) => db.query_row(span, [session], |row| row.try_into())?,
        None => (0, i64::MAX),
    };
    let first = first.max(day(query.since.unwrap_or(0)) << DAY_SHIFT);
    let today = day(now());
    let lifted = |row: &Row| {
        let (key, relevance): (i64, f64) = row.try_into()?;
        let age = (today - (key >> DAY_SHIFT)).max(0) as f64;
        Ok(((relevance * (1.0 + LIFT / (1.0 + age / HALF_LIFT_DAYS))).to_bits(), key))
    };
    db.prepare_cached(SCORES)?.query_map(params![expression, first, last], lifted)?.collect()
}

/// The hits for these keys and scores, in their order.
fn describe(db: &Connection, expression: &str, chosen: &[(i64, f64)]) -> rusqlite::Result<Vec<RecallHit>> {
    let keys: Vec<i64> = chosen.iter().map(|(key, _)| *key).collect();
    let list = serde_json::json!(keys).to_string();
    let mut found: HashMap<i64, RecallHit> = db
        .prepare_cached(DESCRIBE)?
        .query_map(params![expression, keys.iter().min(), keys.iter().max(), list], keyed_hit)?
        .collect::<Result<_, _>>()?;
    Ok(chosen.iter().filter_map(|&(key, score)| Some(RecallHit { score, ..found.remove(&key)? })).collect())
}

fn keyed_hit(row: &Row) -> rusqlite::Result<(i64, RecallHit)> {
    let hit = RecallHit {
        session: row.get(0)?,
        turn: row.get(1)?,
        time: rfc3339(row.get(2)?),
        title: row.get(3)?,
        snippet: snippet::snippet(row.get_ref(4)?.as_str()?),
        score: 0.0,
    };
    Ok((row.get(5)?, hit))
}
