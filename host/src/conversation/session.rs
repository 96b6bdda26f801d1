//! Chooses the session that a conversation continues, or creates it.

use std::path::Path;

use super::TurnError;
use crate::access::Workspace;
use crate::secrets::Redacted;
use crate::store::{Kind, Session, Store, StoreError};

/// The session that [`Conversation::open`](super::Conversation::open) opens.
pub enum SessionChoice {
    New { kind: Kind, title: Redacted },
    Resume(Session),
}

impl SessionChoice {
    pub(super) fn resolve(self, store: &Store, workspace: &Workspace) -> Result<Session, StoreError> {
        match self {
            Self::New { kind, title } => store.create_session(workspace.key(), kind, &title, None),
            Self::Resume(session) => Ok(session),
        }
    }
}

/// Finds the session to resume by its id, a prefix of its id, or its title. A session of another workspace is
/// refused while that workspace exists, because its file changes and stored outputs are recorded under that
/// workspace.
pub fn find_named(store: &Store, workspace: &Workspace, name: &str) -> Result<Session, TurnError> {
    let session = store.find_session(workspace.key(), Some(name))?;
    if session.workspace != workspace.key() && Path::new(&session.workspace).is_dir() {
        return Err(TurnError::OtherWorkspace { session: session.id, workspace: session.workspace });
    }
    Ok(session)
}

/// The workspace's latest chat that has a message. A refused first prompt leaves one without any.
pub fn find_latest_chat(store: &Store, workspace: &Workspace) -> Result<Option<Session>, StoreError> {
    for session in store.sessions(Some(workspace.key()))? {
        if session.kind == Kind::Chat && store.has_messages(session.key)? {
            return Ok(Some(session));
        }
    }
    Ok(None)
}
