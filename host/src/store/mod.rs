//! The store: one SQLite file, and beside it the *originals*, the full texts of outputs that were
//! shortened. It is the source of truth for sessions, calls and file changes.

mod artifacts;
mod attempts;
mod calls;
mod changes;
mod lazy;
mod ledger;
mod memory;
pub mod recall;
mod salvage;
mod search;
mod seen;
mod sessions;
mod state;
mod upkeep;

use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

pub use artifacts::{NewArtifact, StoredArtifact};
pub use attempts::{Attempt, AttemptOutcome, DistillerRun};
pub use calls::{CallRecord, Decision, OutputListing, Shaping, Status};
pub use changes::*;
pub use lazy::LazyStore;
pub use ledger::*;
pub use memory::*;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, Transaction, TransactionBehavior};
pub use search::{RecallHit, RecallQuery, gist};
pub use sessions::{Kind, Session, StoredMessage};

use crate::system::wait::{Cancelled, Wait};
use crate::system::{self, FileError, Home, locked};

/// Entry N takes a store from version N to N + 1. A released entry never changes.
const MIGRATIONS: [&str; 6] = [
    concat!(
        include_str!("schema/1-core.sql"),
        include_str!("schema/1-ledger.sql"),
        include_str!("schema/1-memory.sql")
    ),
    include_str!("schema/2-pointers.sql"),
    include_str!("schema/3-plugins.sql"),
    include_str!("schema/4-undo.sql"),
    include_str!("schema/5-printed.sql"),
    search::index::RECREATE,
];

/// How long a write waits for those of other processes.
const BUSY_TIMEOUT: Duration = Duration::from_secs(120);
const REPAIR: &str =
    "`cofferdam doctor --repair` saves what can be read, and keeps a copy of the damaged file";

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("the store `{}` failed: {cause}{}", path.display(), advice(cause))]
    Sqlite { path: PathBuf, cause: rusqlite::Error },
    #[error("the store `{}` has version {found}, and this cofferdam knows up to {}; upgrade cofferdam", path.display(), MIGRATIONS.len())]
    Newer { path: PathBuf, found: u32 },
    #[error("no session matches `{0}`; `cofferdam sessions list` shows them")]
    NoSuchSession(String),
    #[error("this workspace has no session yet")]
    NoSession,
    #[error("`{name}` matches several sessions; use one of these ids:\n{}", candidates.join("\n"))]
    Ambiguous { name: String, candidates: Vec<String> },
    #[error("session {0} is in use by another cofferdam process")]
    SessionInUse(String),
    #[error("there is no stored output with the handle `{0}`")]
    NoSuchHandle(String),
    #[error(
        "the output `{0}` was collected by `cofferdam gc`, or to keep the home within `gc.max_mb` and `gc.days`; run its command again"
    )]
    Collected(String),
    #[error("the stored output `{handle}` is damaged: `{}` {problem}; run its command again", path.display())]
    DamagedOutput { handle: String, path: PathBuf, problem: &'static str },
    #[error("the store `{}` is damaged: {cause}; {REPAIR}", path.display())]
    Damaged { path: PathBuf, cause: String },
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
}

fn advice(error: &rusqlite::Error) -> &'static str {
    match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => {
            ". If the disk is full, free some space, as `cofferdam gc` does, and try again; what was stored is unharmed"
        }
        Some(ErrorCode::DatabaseBusy) => "; another process has been writing to it for two minutes",
        // A damaged search index also shows as these.
        Some(ErrorCode::Unknown) | None => {
            "; `cofferdam doctor` checks the store and rebuilds its search index"
        }
        _ => "",
    }
}

/// What a commit must survive.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Survive {
    /// `kill -9`. This is ten times cheaper, and enough for records of calls that changed nothing.
    Kill,
    PowerCut,
}

/// An open store. Several processes may use one at once.
#[derive(Debug)]
pub struct Store {
    home: Home,
    path: PathBuf,
    connection: Mutex<Connection>,
    /// How many calls this process has recorded.
    recorded: AtomicU64,
}

impl Store {
    pub fn path_in(home: &Home) -> PathBuf {
        home.root.join("store.db")
    }

    /// Opens the home's store, creating or migrating it. A newer one is refused untouched.
    pub fn open(home: &Home) -> Result<Self, StoreError> {
        Self::open_shared(home, system::is_on_network)
    }

    /// A write-ahead log needs memory that all processes share, so on a network a rollback journal is used.
    fn open_shared(home: &Home, is_on_network: fn(&Path) -> bool) -> Result<Self, StoreError> {
        let path = Self::path_in(home);
        let size = path.metadata().ok().map(|file| file.len());
        if size == Some(0) && home.root.join("artifacts").exists() {
            return Err(StoreError::Damaged { path, cause: "it is empty".into() });
        }
        if size.is_none() {
            system::private_folder(&home.root)?;
            // SQLite gives its log the mode of this file.
            std::fs::File::options()
                .create(true)
                .append(true)
                .mode(0o600)
                .open(&path)
                .map_err(system::file_error("create", &path))?;
        }
        let connection =
            Connection::open(&path).map_err(|cause| StoreError::Sqlite { path: path.clone(), cause })?;
        let store = Self {
            home: home.clone(),
            path,
            connection: Mutex::new(connection),
            recorded: AtomicU64::new(0),
        };
        store.read(|db| {
            db.busy_timeout(BUSY_TIMEOUT)?;
            db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
            db.set_prepared_statement_cache_capacity(48);
            db.execute_batch(
                "PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON",
            )
        })?;
        let is_on_network = is_on_network(&home.root);
        if store.version()? < MIGRATIONS.len() || is_on_network && store.has_log()? {
            store.migrate(if is_on_network { "DELETE" } else { "WAL" })?;
        }
        Ok(store)
    }

    fn has_log(&self) -> Result<bool, StoreError> {
        Ok(self.read(|db| db.pragma_query_value(None, "journal_mode", |row| row.get::<_, String>(0)))?
            == "wal")
    }

    fn log_path(&self) -> PathBuf {
        self.path.with_extension("db-wal")
    }

    fn version(&self) -> Result<usize, StoreError> {
        let found: u32 = self.read(|db| db.pragma_query_value(None, "user_version", |row| row.get(0)))?;
        if found as usize > MIGRATIONS.len() {
            return Err(StoreError::Newer { path: self.path.clone(), found });
        }
        Ok(found as usize)
    }

    fn migrate(&self, journal_mode: &str) -> Result<(), StoreError> {
        // Changing the journal mode does not wait for other processes by itself.
        let _lock = self.home.lock("migrate")?;
        self.read(|db| db.pragma_update(None, "journal_mode", journal_mode))?;
        for (done, migration) in (0u32..).zip(MIGRATIONS).skip(self.version()?) {
            tracing::debug!(to = done + 1, "migrating the store");
            self.write(Survive::PowerCut, |db| {
                db.execute_batch(migration)?;
                if migration == search::index::RECREATE {
                    search::index::index_all(db)?;
                }
                db.pragma_update(None, "user_version", done + 1)
            })?;
        }
        Ok(())
    }

    pub fn home(&self) -> &Home {
        &self.home
    }

    /// Moves the log into the main file and empties it. Then a copy of that one file is whole, and deleted text
    /// has left the disk. Gives false when a reader or a writer is in the way; it never waits for one.
    pub fn empty_log(&self) -> bool {
        let checkpoint = |db: &Connection| {
            db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get::<_, bool>(0))
        };
        self.log_path().metadata().map_or(true, |log| log.len() == 0)
            || self.read(|db| without_waiting(db, checkpoint)).is_ok_and(|is_busy| !is_busy)
    }

    /// Fails with SQLite's first finding, if it has any.
    pub fn check_integrity(&self) -> Result<(), StoreError> {
        match self.read(|db| db.query_row("PRAGMA integrity_check(1)", [], |row| row.get::<_, String>(0)))? {
            verdict if verdict == "ok" => Ok(()),
            cause => Err(StoreError::Damaged { path: self.path.clone(), cause }),
        }
    }

    fn error(&self, cause: rusqlite::Error) -> StoreError {
        let path = self.path.clone();
        match cause.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                StoreError::Damaged { path, cause: cause.to_string() }
            }
            _ => StoreError::Sqlite { path, cause },
        }
    }

    fn read<T>(&self, work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>) -> Result<T, StoreError> {
        let mut connection = locked(&self.connection);
        work(&mut connection).map_err(|cause| self.error(cause))
    }

    /// Runs `work` in a transaction. While it waits for another process, this one's readers go on.
    fn write<T>(
        &self,
        survive: Survive,
        work: impl FnOnce(&Transaction) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        let (mut wait, mut work) = (Wait::new("the store, which another process is writing to"), Some(work));
        loop {
            let result = self.read(|db| {
                survive.during(db, || {
                    let begin = |db| Transaction::new_unchecked(db, TransactionBehavior::Immediate);
                    let transaction = match without_waiting(db, begin) {
                        Err(cause)
                            if cause.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                                && wait.elapsed() < BUSY_TIMEOUT =>
                        {
                            return Ok(None);
                        }
                        begun => begun?,
                    };
                    let value = work.take().map(|work| work(&transaction)).transpose()?;
                    transaction.commit().map(|()| value)
                })
            });
            match result? {
                Some(value) => return Ok(value),
                None => wait.pause()?,
            }
        }
    }

    /// Runs statements that need no transaction, unless that would mean waiting or they fail.
    fn try_write<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Option<T> {
        without_waiting(&*self.connection.try_lock().ok()?, work).ok()
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        if self.version().is_ok() {
            self.empty_log();
        }
    }
}

impl Survive {
    fn during<T>(self, db: &Connection, work: impl FnOnce() -> rusqlite::Result<T>) -> rusqlite::Result<T> {
        if self == Self::Kill {
            return work();
        }
        db.execute_batch("PRAGMA synchronous = FULL")?;
        let result = work();
        db.execute_batch("PRAGMA synchronous = NORMAL").and(result)
    }
}

fn without_waiting<'a, T>(
    db: &'a Connection,
    work: impl FnOnce(&'a Connection) -> rusqlite::Result<T>,
) -> rusqlite::Result<T> {
    db.busy_timeout(Duration::ZERO)?;
    let result = work(db);
    db.busy_timeout(BUSY_TIMEOUT).and(result)
}

/// Reads a column that holds JSON.
fn json<T: serde::de::DeserializeOwned>(row: &rusqlite::Row, column: usize) -> rusqlite::Result<T> {
    let bad = |cause: serde_json::Error| {
        rusqlite::Error::FromSqlConversionFailure(column, rusqlite::types::Type::Text, cause.into())
    };
    serde_json::from_str(row.get_ref(column)?.as_str()?).map_err(bad)
}

/// Writes a value for a column that holds JSON.
fn to_json(value: &impl serde::Serialize) -> rusqlite::Result<String> {
    serde_json::to_string(value).map_err(|cause| rusqlite::Error::ToSqlConversionFailure(cause.into()))
}

/// Declares an enum that is one fixed word in the store, in JSON and on the screen.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($(#[$meta:meta])* $case:ident = $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        pub enum $name { $($(#[$meta])* #[serde(rename = $word)] $case,)* }

        impl $name {
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$case => $word,)* }
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(word: &str) -> Result<Self, String> {
                match word {
                    $($word => Ok(Self::$case),)*
                    _ => Err(format!("`{word}` is not one of {}", [$($word),*].join(", "))),
                }
            }
        }

        impl rusqlite::types::FromSql for $name {
            fn column_result(value: rusqlite::types::ValueRef<'_>) -> rusqlite::types::FromSqlResult<Self> {
                value.as_str()?.parse().map_err(|cause: String| rusqlite::types::FromSqlError::Other(cause.into()))
            }
        }
    };
}
use words;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn store_that_moves_to_a_network_leaves_its_log_and_keeps_its_rows() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home { root: folder.path().into(), cache: folder.path().into() };
        let local = Store::open_shared(&home, |_| false).unwrap();
        let session = local.main_session("/w").unwrap();
        assert!(local.has_log().unwrap());
        drop(local);
        let shared = Store::open_shared(&home, |_| true).unwrap();
        assert_eq!(shared.main_session("/w").unwrap().id, session.id);
        shared.main_session("/other").unwrap();
        assert!(!shared.has_log().unwrap() && !shared.log_path().exists());
    }
}
