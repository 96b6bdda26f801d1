//! What outlasts a chat: the search index, closings and their summaries, job runs and imports.

mod closings;
mod import;
mod index;
mod jobs;
mod search;
mod snippet;
mod terms;
mod transfer;

pub use closings::{ClosingRecord, DigestRecord};
pub use import::{ImportMark, ImportedSession};
pub use jobs::JobRun;
pub use search::{RecallHit, RecallQuery};
pub use transfer::{LedgerRow, SessionHeader};
