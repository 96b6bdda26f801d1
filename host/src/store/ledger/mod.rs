//! Model requests, their parts and compactions: where every token went.

mod compactions;
mod figures;
mod requests;
mod uncounted;

pub use figures::{CallFigures, CompactionFigures, PartFigures, RequestFigures};
pub use requests::{NewPart, NewRequest};
use rusqlite::Row;
use serde::Serialize;
pub use uncounted::UncountedCall;

use super::words;

words! {
    /// Why a model was asked.
    Purpose {
        /// A step of a turn. Each extends the one before, until a compaction.
        Turn = "turn",
        Summary = "summary",
        Plugin = "plugin",
    }
}

words! {
    /// Where a part of a request came from.
    PartSource {
        System = "system",
        Schemas = "schemas",
        User = "user",
        Assistant = "assistant",
        Thinking = "thinking",
        ToolOutput = "tool_output",
    }
}

/// The provider's counts for one request or many. The three kinds of input do not overlap.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Billed {
    pub input_tokens: i64,
    pub cache_read_tokens: i64,
    pub cache_write_tokens: i64,
    pub output_tokens: i64,
}

impl Billed {
    pub fn total_input(&self) -> i64 {
        self.input_tokens + self.cache_read_tokens + self.cache_write_tokens
    }

    fn from_columns(row: &Row, first: usize) -> rusqlite::Result<Self> {
        Ok(Self {
            input_tokens: row.get(first)?,
            cache_read_tokens: row.get(first + 1)?,
            cache_write_tokens: row.get(first + 2)?,
            output_tokens: row.get(first + 3)?,
        })
    }
}

impl std::ops::AddAssign for Billed {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens += other.input_tokens;
        self.cache_read_tokens += other.cache_read_tokens;
        self.cache_write_tokens += other.cache_write_tokens;
        self.output_tokens += other.output_tokens;
    }
}

/// Names an ended call within its session, also after an export and an import.
pub fn call_reference(id: &str, ended: Option<i64>) -> Option<String> {
    ended.map(|ended| format!("{ended}:{id}"))
}

/// The range of keys for one session or for all. Unlike `?1 IS NULL OR …`, a range uses the index.
fn keys(session: Option<i64>) -> [i64; 2] {
    session.map_or([0, i64::MAX], |key| [key, key])
}
