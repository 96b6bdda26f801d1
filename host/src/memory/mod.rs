//! What the agent keeps across sessions. When a chat is closed, a plugin called a *distiller* writes a
//! summary of it, the *digest*. This module also exports and imports sessions.

mod close;
mod digest;
mod distill;
mod folder;
mod inert;
mod instructions;
mod rebuild;
pub mod transfer;

use std::path::PathBuf;

pub use close::{Closed, Closing, Idle, close, close_idle, latest_chat};
pub use distill::{Preview, preview};
pub use instructions::remember;
pub use rebuild::rebuild_index;

use crate::plugin::PluginError;
use crate::store::StoreError;
use crate::system::FileError;

/// Whatever stops a digest or a job is recorded as a sentence, and nothing acts on its type.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub enum MemoryError {
    #[error(transparent)]
    Plugin(#[from] PluginError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Recall(#[from] crate::store::recall::RecallError),
    #[error(transparent)]
    Undo(#[from] crate::undo::UndoError),
    #[error("this workspace has no chat; `cofferdam sessions list` shows its other sessions")]
    NoChat,
    #[error("session {0} holds nothing to make a digest from")]
    EmptyChat(String),
    #[error("the main session stays open; name a chat to close")]
    MainSession,
    #[error("distiller `{name}` gave an invalid draft: {cause}")]
    InvalidDraft { name: String, cause: digest::DigestError },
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
    #[error("`{file}`, line {line}: {cause}; nothing was imported")]
    Line { file: String, line: usize, cause: String },
    #[error("cannot write the export: {0}")]
    Export(std::io::Error),
}
