//! Finds, lists and reads past turns.

use crate::secrets::Redacted;
use crate::store::{DigestRecord, Session, Store, StoreError, gist};
pub use crate::store::{RecallHit as Hit, RecallQuery as Query};
use crate::system::time::rfc3339;
use crate::transcript::{Block, Role};

/// Of each call's arguments and result, when a turn is read.
const READ_BYTES: usize = 1000;
const LISTED_BYTES: usize = 160;

#[derive(Debug, thiserror::Error)]
pub enum RecallError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("session {0} was closed with memory off, so it cannot be recalled")]
    Forgotten(String),
    #[error("session {session} has no turn {turn}; list its turns first")]
    NoSuchTurn { session: String, turn: u32 },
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
        ..Hit::default()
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
            Block::Result { text, is_error, .. } => {
                Some(format!("result: {}", gist(text, READ_BYTES, *is_error)))
            }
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
