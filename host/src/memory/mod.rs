//! What the agent keeps across sessions: recall, digests of closed chats, scheduled jobs, and
//! the export and import of sessions.

mod close;
mod digest;
mod folder;
mod instructions;
pub mod jobs;
mod recall;
pub mod time;
pub mod transfer;

use std::path::PathBuf;

pub use close::{Closed, Closing, Idle, close, close_idle, latest_chat};
pub use instructions::remember;
pub use recall::{index_session, read_turn, rebuild_index, search, turns};

use crate::home::FileError;
use crate::redact::Redacted;
use crate::store::StoreError;
pub use crate::store::{RecallHit as Hit, RecallQuery as Query};

#[derive(Debug, thiserror::Error)]
pub enum MemoryError {
    #[error(transparent)]
    Host(#[from] crate::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    File(#[from] FileError),
    #[error("{0}; `cofferdam doctor` rebuilds the search index")]
    Index(StoreError),
    #[error("session {0} was closed with memory off, so it cannot be recalled")]
    Forgotten(String),
    #[error("session {session} has no turn {turn}; list its turns first")]
    NoSuchTurn { session: String, turn: u32 },
    #[error("this workspace has no chat; `cofferdam sessions list` shows its other sessions")]
    NoChat,
    #[error("the main session stays open; name a chat to close")]
    MainSession,
    #[error("plugin `{0}` is not a distiller; `cofferdam plugin list` shows what each plugin is")]
    NotDistiller(String),
    #[error(
        "session {session} is closed, but its digest failed: {cause}\ntry again with `cofferdam sessions close {session}`"
    )]
    Digest { session: String, cause: String },
    #[error("the search index was rebuilt, but keeps the earlier text of these digests until they are corrected:\n{}", .0.join("\n"))]
    EditedDigests(Vec<String>),
    #[error("`{}` {problem}", path.display())]
    Unusable { path: PathBuf, problem: &'static str },
    #[error("there is nothing to remember; give the text too")]
    NothingToRemember,
    #[error("job `{name}`: {cause}")]
    Job { name: String, cause: String },
    #[error("`{file}`, line {line}: {cause}; nothing was imported")]
    Line { file: String, line: usize, cause: String },
    #[error("cannot write the export: {0}")]
    Export(std::io::Error),
}

/// The start of a text, in whole characters, with `…` where it was cut.
fn head(text: &Redacted, bytes: usize) -> Redacted {
    let mut head = text.slice(0..text.floor_char_boundary(bytes));
    if head.len() < text.len() {
        head.push(&Redacted::fixed("…"));
    }
    head
}

/// The start of a text, on one line.
fn one_line(text: &Redacted, bytes: usize) -> Redacted {
    Redacted::composed(head(text, bytes).split_whitespace().collect::<Vec<_>>().join(" "))
}
