//! The tokens that a provider bills for.

use std::ops::AddAssign;

use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};

/// The provider's token counts, for one request or many. The three kinds of input do not overlap.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Usage {
    /// Input that was neither read from nor written to the cache.
    pub input: i64,
    pub cache_read: i64,
    pub cache_write: i64,
    pub output: i64,
}

impl Usage {
    /// For providers whose input count includes the cached tokens.
    pub fn from_total(total_input: i64, cache_read: i64, cache_write: i64, output: i64) -> Self {
        Self { input: (total_input - cache_read - cache_write).max(0), cache_read, cache_write, output }
    }

    /// The size of the request.
    pub fn total_input(&self) -> i64 {
        self.input + self.cache_read + self.cache_write
    }

    /// Input and output together.
    pub fn total(&self) -> u64 {
        (self.total_input() + self.output).unsigned_abs()
    }

    /// Serializes the counts under their column names in reports, such as `input_tokens`.
    pub fn as_report_columns<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut columns = serializer.serialize_struct("Usage", 4)?;
        columns.serialize_field("input_tokens", &self.input)?;
        columns.serialize_field("cache_read_tokens", &self.cache_read)?;
        columns.serialize_field("cache_write_tokens", &self.cache_write)?;
        columns.serialize_field("output_tokens", &self.output)?;
        columns.end()
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input += other.input;
        self.cache_read += other.cache_read;
        self.cache_write += other.cache_write;
        self.output += other.output;
    }
}
