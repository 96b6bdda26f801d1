//! Decides what of a turn is searchable, and finds, lists and reads past turns.

use crate::secrets::{Redacted, joined};
use crate::store::{DigestRecord, Session, Store, StoreError, StoredMessage};
pub use crate::store::{RecallHit as Hit, RecallQuery as Query};
use crate::system::time::rfc3339;
use crate::transcript::{Block, Role};

const HINT_BYTES: usize = 120;
const HINTS: usize = 4;
const RESULT_HEAD_BYTES: usize = 300;
/// Of each call's arguments and result, when a turn is read.
const READ_BYTES: usize = 1000;
const LISTED_BYTES: usize = 160;
/// The second is its name in the imported sessions of an agent that `setup` wired.
const RECALL_TOOLS: [&str; 2] = ["recall", "mcp__cofferdam__recall"];

#[derive(Debug, thiserror::Error)]
pub enum RecallError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("session {0} was closed with memory off, so it cannot be recalled")]
    Forgotten(String),
    #[error("session {session} has no turn {turn}; list its turns first")]
    NoSuchTurn { session: String, turn: u32 },
}

/// Indexes the turns that are not indexed yet. The cost does not grow with the session.
pub fn index_session(store: &Store, session: &Session) -> Result<(), RecallError> {
    Ok(store.index_passages(session.key, searchable)?)
}

/// The turns and digests that match, best first.
pub fn search(store: &Store, query: &Query) -> Result<Vec<Hit>, RecallError> {
    Ok(store.search_passages(query)?)
}

/// A session's digest, if it has one, and its turns, each with the start of what the user said.
pub fn turns(store: &Store, session: &Session) -> Result<Vec<Hit>, RecallError> {
    let hit = |turn, time, text: &Redacted| Hit {
        session: session.id.clone(),
        turn,
        time: rfc3339(time),
        title: session.title.to_string(),
        snippet: text.one_line(LISTED_BYTES).into_string(),
        score: 0.0,
    };
    let digest = recallable_digest(store, session)?.map(|digest| hit(0, digest.time, &digest.title));
    let messages = store.messages(session.key)?;
    let turns = messages.chunk_by(|earlier, later| earlier.turn == later.turn).map(|turn| {
        let words = turn.iter().map(|stored| stored.message.text()).find(|text| !text.is_empty());
        hit(turn[0].turn, turn[0].time, &words.unwrap_or_default())
    });
    Ok(digest.into_iter().chain(turns).collect())
}

/// One turn as text. Turn 0 is the digest.
pub fn read_turn(store: &Store, session: &Session, turn: u32) -> Result<String, RecallError> {
    let missing = || RecallError::NoSuchTurn { session: session.id.clone(), turn };
    let digest = recallable_digest(store, session)?;
    if turn == 0 {
        return digest
            .map(|digest| digest.quote(&format!("{}\n\n{}", digest.title, digest.body)))
            .ok_or_else(missing);
    }
    let mut lines = Vec::new();
    for stored in store.messages(session.key)?.iter().filter(|stored| stored.turn == turn) {
        let speaker = if stored.message.role == Role::User { "user" } else { "assistant" };
        lines.extend(stored.message.blocks.iter().filter_map(|block| match block {
            Block::Text { text, .. } => Some(format!("{speaker}: {text}")),
            Block::Call { name, arguments, .. } => {
                Some(format!("call: {name} {}", arguments.head(READ_BYTES)))
            }
            Block::Result { text, .. } => Some(format!("result: {}", text.head(READ_BYTES))),
            Block::Note { .. } | Block::Thinking { .. } | Block::Image { .. } => None,
        }));
    }
    if lines.is_empty() { Err(missing()) } else { Ok(lines.join("\n")) }
}

/// Makes the snippet of each hit in a digest a quotation, for a reader that is a model.
pub fn quote_digests(store: &Store, hits: &mut [Hit]) -> Result<(), RecallError> {
    for hit in hits.iter_mut().filter(|hit| hit.turn == 0) {
        hit.snippet =
            store.digest_of(&hit.session)?.map(|digest| digest.quote(&hit.snippet)).unwrap_or_default();
    }
    Ok(())
}

/// The session's digest, or an error when nothing of the session may be recalled.
fn recallable_digest(store: &Store, session: &Session) -> Result<Option<DigestRecord>, RecallError> {
    match store.closing(session.key)? {
        Some(closing) if !closing.remember => Err(RecallError::Forgotten(session.id.clone())),
        closing => Ok(closing.and_then(|closing| closing.digest)),
    }
}

/// The text under which a turn is found. Notes and the results of `recall` are left out: they quote
/// other sessions, which must stay unfindable once they are deleted or closed with memory off.
pub fn searchable(turn: &[StoredMessage]) -> Redacted {
    let mut parts = Vec::new();
    let mut recalls = Vec::new();
    for block in turn.iter().flat_map(|stored| &stored.message.blocks) {
        match block {
            Block::Text { text, .. } => parts.push(text.clone()),
            Block::Call { id, name, .. } if RECALL_TOOLS.contains(&name.as_str()) => recalls.push(id),
            Block::Call { name, arguments, .. } => parts.push(hint(name, arguments)),
            Block::Result { id, text, .. } if !recalls.contains(&id) => {
                parts.push(text.head(RESULT_HEAD_BYTES))
            }
            _ => {}
        }
    }
    Redacted::join(&parts, "\n")
}

/// A tool's name with the start of its first text arguments.
fn hint(name: &Redacted, arguments: &Redacted) -> Redacted {
    let hints = match arguments.json_strings() {
        Some(texts) => Redacted::join(texts.iter().take(HINTS).map(|text| text.slice(0..HINT_BYTES)), " "),
        None => arguments.head(HINT_BYTES),
    };
    joined![name, " ", hints]
}
