//! Model requests, their parts and compactions: where every token went.

mod compactions;
mod figures;
mod requests;
mod uncounted;

pub use figures::{CallFigures, CompactionFigures, PartFigures, RequestFigures};
pub use requests::{NewPart, NewRequest};
use rusqlite::Row;
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ValueRef};
pub use uncounted::UncountedCall;

use super::words;
use crate::transcript::Usage;
use crate::window::PartSource;

words! {
    /// Why a model was asked.
    Purpose {
        /// A step of a turn. Each extends the one before, until a compaction.
        Turn = "turn",
        Summary = "summary",
        Plugin = "plugin",
    }
}

impl FromSql for PartSource {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let word = value.as_str()?;
        Self::ALL.into_iter().find(|source| source.as_str() == word).ok_or(FromSqlError::InvalidType)
    }
}

/// Reads the columns `input, cache_read, cache_write, output`, from the index `first` on.
fn usage(row: &Row, first: usize) -> rusqlite::Result<Usage> {
    Ok(Usage {
        input: row.get(first)?,
        cache_read: row.get(first + 1)?,
        cache_write: row.get(first + 2)?,
        output: row.get(first + 3)?,
    })
}

/// Names an ended call within its session, also after an export and an import.
pub fn call_reference(id: &str, ended: Option<i64>) -> Option<String> {
    ended.map(|ended| format!("{ended}:{id}"))
}

/// The range of keys for one session or for all. Unlike `?1 IS NULL OR …`, a range uses the index.
fn keys(session: Option<i64>) -> [i64; 2] {
    session.map_or([0, i64::MAX], |key| [key, key])
}
