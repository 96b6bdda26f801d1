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
mod sessions;
mod state;

use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

pub use artifacts::NewArtifact;
pub use attempts::{Attempt, AttemptOutcome, DistillerRun};
pub use calls::{CallRecord, Decision, OutputListing, Shaping, Status};
pub use changes::*;
pub use lazy::LazyStore;
pub use ledger::*;
pub use memory::*;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, Transaction, TransactionBehavior};
pub use sessions::{Kind, Session, StoredMessage};

use crate::system::{self, FileError, Home};

/// Entry N takes a store from version N to N + 1. A released entry never changes.
const MIGRATIONS: [&str; 3] = [
    concat!(
        include_str!("schema/1-core.sql"),
        include_str!("schema/1-ledger.sql"),
        include_str!("schema/1-memory.sql")
    ),
    include_str!("schema/2-pointers.sql"),
    include_str!("schema/3-plugins.sql"),
];

/// How long a write waits for those of other processes.
const BUSY_TIMEOUT: Duration = Duration::from_secs(120);
/// A process that opens the store first reads the whole log, so a long one slows every command.
const LONG_LOG_BYTES: u64 = 256 << 10;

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
    #[error("the output `{0}` was collected by `cofferdam gc`; run its command again")]
    Collected(String),
}

fn advice(error: &rusqlite::Error) -> &'static str {
    match error.sqlite_error_code() {
        Some(rusqlite::ErrorCode::DiskFull | rusqlite::ErrorCode::SystemIoFailure) => {
            ". If the disk is full, free some space and try again; what was stored is unharmed"
        }
        // A damaged search index shows as any of these.
        Some(rusqlite::ErrorCode::DatabaseCorrupt | rusqlite::ErrorCode::Unknown) | None => {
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
        let path = Self::path_in(home);
        if !path.exists() {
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
        if store.version()? < MIGRATIONS.len() {
            store.migrate()?;
        }
        if std::fs::metadata(store.log_path()).is_ok_and(|log| log.len() > LONG_LOG_BYTES) {
            // Only an optimisation, so it neither waits for other processes nor fails the command.
            store.read(|db| db.busy_timeout(Duration::ZERO))?;
            let _ = store.empty_log();
            store.read(|db| db.busy_timeout(BUSY_TIMEOUT))?;
        }
        Ok(store)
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

    fn migrate(&self) -> Result<(), StoreError> {
        // Changing the journal mode does not wait for other processes by itself.
        let _lock = self.home.lock("migrate")?;
        for (done, migration) in (0u32..).zip(MIGRATIONS).skip(self.version()?) {
            tracing::debug!(to = done + 1, "migrating the store");
            self.read(|db| db.pragma_update(None, "journal_mode", "WAL"))?;
            self.write(Survive::PowerCut, |db| {
                db.execute_batch(migration)?;
                db.pragma_update(None, "user_version", done + 1)
            })?;
        }
        Ok(())
    }

    /// Waits until no other process holds the lock `key`, and holds it until the file is dropped.
    pub fn lock(&self, key: &str) -> Result<std::fs::File, StoreError> {
        Ok(self.home.lock(key)?)
    }

    /// Moves the log into the main file and empties it, so that deleted text leaves the disk.
    pub fn empty_log(&self) -> Result<(), StoreError> {
        self.read(|db| db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(())))
    }

    /// SQLite's verdict on the file: `ok`, or the first fault.
    pub fn check_integrity(&self) -> Result<String, StoreError> {
        self.read(|db| db.query_row("PRAGMA integrity_check", [], |row| row.get(0)))
    }

    fn read<T>(&self, work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>) -> Result<T, StoreError> {
        let mut connection = self.connection.lock().unwrap_or_else(PoisonError::into_inner);
        work(&mut connection).map_err(|cause| StoreError::Sqlite { path: self.path.clone(), cause })
    }

    fn write<T>(
        &self,
        survive: Survive,
        work: impl FnOnce(&Transaction) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        self.read(|db| {
            if survive == Survive::PowerCut {
                db.execute_batch("PRAGMA synchronous = FULL")?;
            }
            let result =
                db.transaction_with_behavior(TransactionBehavior::Immediate).and_then(|transaction| {
                    let value = work(&transaction)?;
                    transaction.commit().map(|()| value)
                });
            if survive == Survive::PowerCut {
                db.execute_batch("PRAGMA synchronous = NORMAL")?;
            }
            result
        })
    }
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
