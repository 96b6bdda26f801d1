//! Copies what can still be read of a damaged store into a new one.

use std::path::{Path, PathBuf};

use rusqlite::config::DbConfig;
use rusqlite::types::Value;
use rusqlite::{Connection, OpenFlags, params_from_iter};

use super::{MIGRATIONS, Store, StoreError};
use crate::system::{self, Home, time};

/// The search index is rebuilt from the messages, and `upkeep` has its one row already.
const TABLES: &str = "SELECT name, NOT wr FROM pragma_table_list
    WHERE schema = 'main' AND type = 'table' AND name NOT LIKE 'sqlite_%' AND name NOT IN ('passages', 'upkeep')";
/// Messages whose session was lost are worth more than its title.
const LOST_SESSIONS: &str = "INSERT INTO sessions (key, id, workspace, kind, title, created, updated)
    SELECT session, lower(hex(randomblob(6))), ?1, 'chat', 'Recovered ' || session, min(time), max(time)
    FROM messages WHERE session NOT IN (SELECT key FROM sessions) GROUP BY session";

#[derive(Debug)]
pub struct Salvaged {
    /// Where the damaged file is now.
    pub damaged: PathBuf,
    pub sessions: i64,
    pub messages: i64,
    pub calls: i64,
}

impl Store {
    /// Replaces the home's store, which no process may have open. A session that lost its own row goes to
    /// `workspace`. Until the last step the store is untouched.
    pub fn salvage(home: &Home, workspace: &str) -> Result<Salvaged, StoreError> {
        let _lock = home.lock("migrate")?;
        let path = Self::path_in(home);
        let (damaged, new) =
            (home.root.join(format!("store-damaged-{}.db", time::now())), home.root.join("store-new.db"));
        let with = |path: &Path, suffix: &str| PathBuf::from(format!("{}{suffix}", path.display()));
        for suffix in ["", "-wal", "-journal"].into_iter().filter(|suffix| with(&path, suffix).exists()) {
            let copy = with(&damaged, suffix);
            std::fs::copy(with(&path, suffix), &copy).map_err(system::file_error("write", &copy))?;
        }
        system::write_atomically(&new, b"")?;
        let counts = rebuild(&damaged, &new, workspace)
            .map_err(|cause| StoreError::Sqlite { path: new.clone(), cause })?;
        for suffix in ["-wal", "-shm", "-journal"] {
            let _ = std::fs::remove_file(with(&path, suffix));
        }
        std::fs::rename(&new, &path).map_err(system::file_error("replace", &path))?;
        let (sessions, messages, calls) = counts;
        Ok(Salvaged { damaged, sessions, messages, calls })
    }
}

/// Gives the numbers of sessions, messages and calls that were saved.
fn rebuild(damaged: &Path, new: &Path, workspace: &str) -> rusqlite::Result<(i64, i64, i64)> {
    let old = Connection::open_with_flags(damaged, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    // With this, SQLite reads a file that is shorter than its header says, and skips a bad part of the schema.
    old.set_db_config(DbConfig::SQLITE_DBCONFIG_WRITABLE_SCHEMA, true)?;
    let version = old.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0));
    let version = version.ok().filter(|version| (1..=MIGRATIONS.len() as u32).contains(version));
    let version = version.unwrap_or(MIGRATIONS.len() as u32);

    let mut connection = Connection::open(new)?;
    connection.execute_batch("PRAGMA foreign_keys = OFF")?;
    let new = connection.transaction()?;
    MIGRATIONS[..version as usize].iter().try_for_each(|migration| new.execute_batch(migration))?;
    new.pragma_update(None, "user_version", version)?;
    let tables: Vec<(String, bool)> =
        new.prepare(TABLES)?.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?;
    for (table, has_rowid) in tables {
        copy_table(&old, &new, &table, has_rowid)?;
    }
    new.execute("DELETE FROM messages WHERE NOT json_valid(body)", [])?;
    new.execute(LOST_SESSIONS, [workspace])?;
    remove_orphans(&new)?;
    let counts = "SELECT (SELECT count(*) FROM sessions), (SELECT count(*) FROM messages), (SELECT count(*) FROM calls)";
    let counts = new.query_row(counts, [], |row| row.try_into())?;
    new.commit()?;
    connection.pragma_update(None, "journal_mode", "WAL").map(|()| counts)
}

/// After a row that cannot be read, it skips ahead by growing steps. Only errors of `new` are returned.
fn copy_table(old: &Connection, new: &Connection, table: &str, has_rowid: bool) -> rusqlite::Result<()> {
    let sql = if has_rowid {
        format!("SELECT rowid, * FROM \"{table}\" WHERE rowid > ?1 ORDER BY rowid")
    } else {
        format!("SELECT ?1, * FROM \"{table}\"")
    };
    let Ok(mut select) = old.prepare(&sql) else { return Ok(()) };
    let columns = select.column_count() - 1;
    let mut insert =
        new.prepare(&format!("INSERT OR IGNORE INTO \"{table}\" VALUES (?{})", ", ?".repeat(columns - 1)))?;
    let (mut after, mut skipped) = (0_i64, 0_i64);
    loop {
        let start = after.saturating_add(skipped);
        let mut rows = select.query([start])?;
        let is_finished = loop {
            match rows.next() {
                // A page that is half zeros gives rows out of order, and texts that run into the zeros.
                Ok(Some(row)) if !has_rowid || row.get::<_, i64>(0)? > start.max(after) => {
                    after = row.get(0)?;
                    skipped = 0;
                    let values: Result<Vec<Value>, _> = (1..=columns).map(|column| row.get(column)).collect();
                    let is_cut = |value: &Value| matches!(value, Value::Text(text) if text.ends_with('\0'));
                    if let Some(values) = values.ok().filter(|values| !values.iter().any(is_cut)) {
                        insert.execute(params_from_iter(values))?;
                    }
                }
                ended => break matches!(ended, Ok(None)),
            }
        };
        if is_finished || !has_rowid || skipped > i64::from(u32::MAX) {
            return Ok(());
        }
        skipped += 1 + skipped / 64;
    }
}

/// Removes the rows that refer to a lost one, and then those that referred to them.
fn remove_orphans(db: &Connection) -> rusqlite::Result<()> {
    let references = "SELECT t.name, f.\"from\", f.\"table\", (SELECT name FROM pragma_table_info(f.\"table\") WHERE pk = 1)
        FROM sqlite_schema t, pragma_foreign_key_list(t.name) f WHERE t.type = 'table'";
    let references: Vec<(String, String, String, String)> =
        db.prepare(references)?.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?;
    let remove = |(table, column, parent, key): &(String, String, String, String)| {
        db.execute(&format!("DELETE FROM {table} WHERE {column} NOT IN (SELECT {key} FROM {parent}) AND {column} IS NOT NULL"), [])
    };
    while references.iter().map(remove).sum::<rusqlite::Result<usize>>()? > 0 {}
    Ok(())
}
