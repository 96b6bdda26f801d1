//! What outlasts a chat: closings and their summaries, job runs, imports and moves.

pub(super) mod closings;
mod import;
mod jobs;
mod moves;
mod transfer;

pub use closings::{ClosingRecord, DigestRecord};
pub use import::{ImportMark, ImportedSession};
pub use jobs::JobRun;
pub use transfer::{LedgerRow, SessionHeader};
