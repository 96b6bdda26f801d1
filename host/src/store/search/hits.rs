//! Searches the index, and describes what it finds.

use std::collections::hash_map::Entry;
use std::collections::{BinaryHeap, HashMap};
use std::ops::RangeInclusive;

use jiff::ToSpan;
use jiff::civil::Date;
use rusqlite::{Connection, OptionalExtension, params};
use serde::Serialize;

use super::dates;
use super::key::{FIRST_CALL, Key, MAX_TURN};
use super::rank::{Match, Ranked, rank};
use super::snippet::{self, end_of, start_of};
use super::terms::Terms;
use crate::store::{Store, StoreError};
use crate::system::time::{DAY_MS, local_date, now, rfc3339};

const DEFAULT_HITS: u32 = 5;
const MAX_HITS: u32 = 20;
/// A hit below this share of the best score is noise.
const MIN_SHARE: f64 = 0.15;

/// How much more today's turn scores than a very old one.
const RECENCY_BOOST: f64 = 0.25;
/// The age at which half of the boost is left.
const HALF_BOOST_DAYS: f64 = 30.0;
/// How many times more a turn scores if the question names its day.
const NAMED_DAY_FACTOR: f64 = 2.0;
/// People speak of a day's work in the days after it.
const DAYS_AFTER: i64 = 3;
/// How many of the best turns are scored again with their time.
const MAX_CANDIDATES: usize = 60;
/// The same if the question names a day, which can move a turn up much further.
const MAX_DATED_CANDIDATES: usize = 2000;

/// What to look for, and where.
#[derive(Debug, Clone, Default)]
pub struct RecallQuery {
    /// Plain words, any of which may match.
    pub words: String,
    /// Every workspace when unset.
    pub workspaces: Option<Vec<String>>,
    pub session: Option<i64>,
    pub exclude: Option<i64>,
    pub since: Option<i64>,
    pub limit: Option<u32>,
}

/// A past turn, or a digest.
#[derive(Debug, Clone, Default, Serialize)]
pub struct RecallHit {
    pub session: String,
    /// 0 stands for the session's digest.
    pub turn: u32,
    pub time: String,
    pub title: String,
    pub snippet: String,
    pub score: f64,
    /// What led to it: the end of the turn before, or the request and the call that gave an output.
    pub before: Option<String>,
    /// What followed: the start of the next turn, or the end of the answer after an output.
    pub after: Option<String>,
    /// Of the stored output that the snippet is from.
    pub handle: Option<String>,
    #[serde(skip)]
    pub workspace: String,
}

impl RecallQuery {
    fn keys(&self) -> [i64; 2] {
        self.session.map_or([0, i64::MAX], |session| Key::span(session, 0..=MAX_TURN))
    }
}

impl RecallHit {
    /// The snippet, and then what surrounds it. `reader` goes before the handle.
    pub fn lines(&self, reader: &str) -> Vec<String> {
        let handle = self.handle.as_ref().map(|handle| format!("{reader} {handle}"));
        let around = [("before", &self.before), ("after", &self.after), ("output", &handle)];
        let around =
            around.into_iter().filter_map(|(name, text)| Some(format!("[{name}: {}]", text.as_ref()?)));
        [self.snippet.clone()].into_iter().chain(around).collect()
    }
}

impl Store {
    /// The turns that match, best first.
    pub fn search_passages(&self, query: &RecallQuery) -> Result<Vec<RecallHit>, StoreError> {
        let (days, undated) = dates::named(&query.words, local_date(now()));
        let terms = Terms::of(&query.words, &undated);
        self.read(|db| {
            // One snapshot, so that no ranked passage is deleted before it is described.
            let db = db.transaction()?;
            let is_only_dates = terms.words == 0 && !days.is_empty();
            let matches =
                if is_only_dates { turns_on(&db, &days, query)? } else { matches(&db, &terms, query)? };
            let ranked = rank(matches, terms.all.len(), terms.words);
            let chosen = choose(&db, ranked, query, &days)?;
            // Turns with every word come first, so their scores are raised above those of the other turns.
            let best_partial =
                chosen.iter().find(|turn| !turn.has_every_word).map_or(0.0, |turn| turn.score());
            let expression = terms.all.join(" OR ");
            let hit = |turn: &Ranked| {
                let score = turn.score() + if turn.has_every_word { best_partial } else { 0.0 };
                Ok(RecallHit { score, ..describe(&db, &expression, turn.key)? })
            };
            chosen.iter().map(hit).collect()
        })
    }
}

fn matches(db: &Connection, terms: &Terms, query: &RecallQuery) -> rusqlite::Result<Vec<Match>> {
    let [first, last] = query.keys();
    let mut matches = Vec::new();
    for (term, text) in terms.all.iter().enumerate() {
        let sql = "SELECT rowid, -bm25(recall) FROM recall WHERE recall MATCH ?1 AND rowid BETWEEN ?2 AND ?3";
        let mut scores = db.prepare_cached(sql)?;
        let mut rows = scores.query(params![text, first, last])?;
        while let Some(row) = rows.next()? {
            matches.push(Match { key: Key(row.get(0)?), term, score: row.get(1)? });
        }
    }
    Ok(matches)
}

/// For a question such as "what did we do yesterday".
fn turns_on(
    db: &Connection,
    days: &[RangeInclusive<Date>],
    query: &RecallQuery,
) -> rusqlite::Result<Vec<Match>> {
    let mut matches = Vec::new();
    let mut all =
        db.prepare_cached("SELECT key, time FROM passages WHERE key BETWEEN ?1 AND ?2 AND call IS NULL")?;
    for row in all.query_map(query.keys(), |row| <(i64, i64)>::try_from(row))? {
        let (key, time) = row?;
        let day = local_date(time);
        if days.iter().any(|days| days.contains(&day)) {
            matches.push(Match { key: Key(key), term: 0, score: 1.0 });
        }
    }
    Ok(matches)
}

/// The best turns that the query allows, once their times count. Looking up every match would cost more than
/// the search.
fn choose(
    db: &Connection,
    mut ranked: BinaryHeap<Ranked>,
    query: &RecallQuery,
    days: &[RangeInclusive<Date>],
) -> rusqlite::Result<Vec<Ranked>> {
    let mut workspace_of = db.prepare_cached("SELECT workspace FROM sessions WHERE key = ?1")?;
    let mut time_of = db.prepare_cached("SELECT time FROM passages WHERE key = ?1")?;
    let (mut is_wanted, mut chosen, now) = (HashMap::new(), Vec::new(), now());
    is_wanted.extend(query.exclude.map(|session| (session, false)));
    let most = if days.is_empty() { MAX_CANDIDATES } else { MAX_DATED_CANDIDATES };
    while chosen.len() < most
        && let Some(turn) = ranked.pop()
    {
        let session = turn.key.session();
        if let Entry::Vacant(unknown) = is_wanted.entry(session) {
            let workspace: Option<String> = workspace_of.query_row([session], |row| row.get(0)).optional()?;
            let is_in_scope = |own| query.workspaces.as_ref().is_none_or(|wanted| wanted.contains(&own));
            unknown.insert(workspace.is_some_and(is_in_scope));
        }
        if !is_wanted[&session] {
            continue;
        }
        let time: i64 = time_of.query_row([turn.key.0], |row| row.get(0))?;
        let is_named = |days: &RangeInclusive<Date>| {
            (*days.start()..=days.end().saturating_add(DAYS_AFTER.days())).contains(&local_date(time))
        };
        let age = ((now - time) / DAY_MS).max(0) as f64;
        let boost = if days.iter().any(is_named) { NAMED_DAY_FACTOR } else { 1.0 }
            + RECENCY_BOOST / (1.0 + age / HALF_BOOST_DAYS);
        if query.since.is_none_or(|since| time >= since) {
            chosen.push(turn.times(boost));
        }
    }
    chosen.sort_unstable_by(|a, b| b.cmp(a));
    let least = chosen.first().map_or(0.0, |best| best.score() * MIN_SHARE);
    chosen.retain(|turn| turn.has_every_word || turn.score() >= least);
    chosen.truncate(query.limit.unwrap_or(DEFAULT_HITS).min(MAX_HITS) as usize);
    Ok(chosen)
}

fn describe(db: &Connection, expression: &str, key: Key) -> rusqlite::Result<RecallHit> {
    let (session, turn) = (key.session(), key.turn());
    let sql = "SELECT s.id, s.title, s.workspace, p.time,
            (SELECT handle FROM calls WHERE session = ?2 AND turn = ?3 AND turn > 0 AND id = p.call)
        FROM passages p CROSS JOIN sessions s WHERE p.key = ?1 AND s.key = ?2";
    let (id, title, workspace, time, handle) =
        db.prepare_cached(sql)?.query_row(params![key.0, session, turn], |row| row.try_into())?;
    let sql = "SELECT highlight(recall, 0, char(1), char(2)), highlight(recall, 1, char(1), char(2))
        FROM recall WHERE recall MATCH ?1 AND rowid = ?2
        UNION ALL SELECT text, '' FROM recall WHERE rowid = ?2 LIMIT 1";
    let (text, parts): (String, String) =
        db.prepare_cached(sql)?.query_row(params![expression, key.0], |row| row.try_into())?;
    let words = |turn: u32, order: &str| {
        let sql = format!(
            "SELECT text FROM recall WHERE rowid = (SELECT key FROM passages WHERE key >= ?1 AND key < ?2 ORDER BY key {order} LIMIT 1)"
        );
        let keys = [0, FIRST_CALL].map(|part| Key::new(session, turn, part).0);
        let text: Option<String> = db.prepare_cached(&sql)?.query_row(keys, |row| row.get(0)).optional()?;
        Ok::<_, rusqlite::Error>(text.filter(|text| (1..=MAX_TURN).contains(&turn) && !text.is_empty()))
    };
    let (before, after) = if key.is_call() {
        let request =
            words(turn, "ASC")?.map(|words| start_of(words.lines().next().unwrap_or_default()) + " → ");
        let call = start_of(text.lines().next().unwrap_or_default());
        (Some(request.unwrap_or_default() + &call), words(turn, "DESC")?.as_deref().map(end_of))
    } else if turn > 0 {
        (words(turn - 1, "DESC")?.as_deref().map(end_of), words(turn + 1, "ASC")?.as_deref().map(start_of))
    } else {
        (None, None)
    };
    let (time, snippet) = (rfc3339(time), snippet::snippet(&text, &parts));
    Ok(RecallHit { session: id, turn, time, title, snippet, score: 0.0, before, after, handle, workspace })
}
