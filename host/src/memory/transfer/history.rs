//! A conversation from outside, and the part of it that earlier imports have not brought in.

use std::cmp::Reverse;

use sha2::{Digest, Sha256};

use crate::secrets::{Redacted, Redactor};
use crate::store::{ImportMark, ImportedSession, Kind, SessionHeader, Store, StoreError, gist};
use crate::system::time::now;
use crate::transcript::{Block, Message, Role};

const TITLE_BYTES: usize = 80;
/// Of another agent's tool output, this much of the start is kept, with its critical lines.
const RESULT_BYTES: usize = 2000;

/// One thing said or done, not yet redacted.
#[derive(Debug, PartialEq)]
pub enum HistoryItem {
    Words(Role, String),
    /// From neither the user nor the model: a system prompt, or a tool's output without its call.
    Note(String),
    Call {
        id: String,
        name: String,
        arguments: String,
    },
    Result {
        id: String,
        text: String,
        is_error: bool,
    },
}

#[derive(Debug, Default)]
pub struct History {
    /// Names the conversation in every import.
    pub source: String,
    pub workspace: String,
    /// The first words when unset.
    pub title: Option<String>,
    /// What was imported and then deleted is not imported again.
    pub stays_deleted: bool,
    pub entries: Vec<(Option<i64>, HistoryItem)>,
}

impl HistoryItem {
    fn role_and_text(&self) -> (Role, &str) {
        match self {
            Self::Words(role, text) => (*role, text.as_str()),
            Self::Note(text) | Self::Result { text, .. } => (Role::User, text.as_str()),
            Self::Call { arguments, .. } => (Role::Assistant, arguments.as_str()),
        }
    }

    fn block(&self, redactor: &Redactor) -> Block {
        let plain = |text: &str| redactor.redact(text).into_string();
        match self {
            Self::Words(_, text) => Block::Text { text: redactor.redact(text), replay: None },
            Self::Note(text) => Block::Note { text: redactor.redact(text) },
            Self::Call { id, name, arguments } => Block::Call {
                replay: None,
                id: plain(id),
                name: redactor.redact(name),
                arguments: redactor.redact_json(arguments),
            },
            Self::Result { id, text, is_error } => Block::Result {
                id: plain(id),
                text: gist(&redactor.redact(text), RESULT_BYTES, *is_error),
                is_error: *is_error,
            },
        }
    }
}

impl History {
    /// What to store, or `None` when nothing is new. Entries that start with those of an earlier
    /// import continue its session; any others make a new one, so that none is ever dropped.
    pub fn new_part(self, store: &Store, redactor: &Redactor) -> Result<Option<ImportedSession>, StoreError> {
        let source = crate::system::sha256(self.source.as_bytes());
        let marks = store.import_marks(&source)?;
        for longer in
            marks.iter().filter(|mark| self.stays_deleted && mark.messages as usize > self.entries.len())
        {
            if longer.session.map_or(Ok(true), |session| self.is_start_of(session, store, redactor))? {
                return Ok(None);
            }
        }
        let earlier = marks.into_iter().find(|mark| {
            let start = self.entries.get(..mark.messages as usize);
            (mark.session.is_some() || self.stays_deleted)
                && start.is_some_and(|start| fingerprint(start) == mark.fingerprint)
        });
        let (key, session, seen) =
            earlier.map_or((None, None, 0), |mark| (mark.key, mark.session, mark.messages as usize));
        if seen == self.entries.len() {
            return Ok(None);
        }
        let mut time = self.entries[seen..].iter().find_map(|(time, _)| *time).unwrap_or_else(now);
        let (created, mut updated) = (time, time);
        let (mut turn, mut messages) = (u32::from(session.is_none()), Vec::new());
        // A new session's first question belongs to turn 1, with whatever came before it.
        let mut asked = session.is_some();
        for (given, entry) in &self.entries[seen..] {
            if matches!(entry, HistoryItem::Words(Role::User, _)) {
                turn += u32::from(std::mem::replace(&mut asked, true));
            }
            time = given.unwrap_or(time);
            updated = updated.max(time);
            messages.push((
                turn,
                time,
                Message { role: entry.role_and_text().0, blocks: vec![entry.block(redactor)] },
            ));
        }
        let first_words =
            || messages.iter().map(|(_, _, message)| message.text()).find(|text| !text.is_empty());
        let title = self.title.as_deref().map(|title| redactor.redact(title));
        let title = title.or_else(|| first_words().map(|words| words.one_line(TITLE_BYTES)));
        let header = SessionHeader {
            id: format!("{:012x}", fastrand::u64(..1 << 48)),
            kind: Kind::Chat,
            title: title.unwrap_or_else(|| Redacted::fixed("imported")),
            parent: None,
            created,
            updated,
            closed: None,
            close_reason: None,
            closing: None,
        };
        let fingerprint = fingerprint(&self.entries);
        let mark =
            Some(ImportMark { key, source, session, messages: self.entries.len() as u32, fingerprint });
        Ok(Some(ImportedSession {
            workspace: self.workspace,
            header,
            mark,
            messages,
            calls: Vec::new(),
            rows: Vec::new(),
        }))
    }

    /// Whether a stored session starts with these entries, as it does with an older copy of an agent's file.
    fn is_start_of(&self, session: i64, store: &Store, redactor: &Redactor) -> Result<bool, StoreError> {
        let stored = store.messages(session)?;
        let is_same = |((_, entry), stored): (&(_, HistoryItem), &crate::store::StoredMessage)| match (
            entry.block(redactor),
            stored.message.blocks.first(),
        ) {
            (Block::Call { id, .. }, Some(Block::Call { id: other, .. }))
            | (Block::Result { id, .. }, Some(Block::Result { id: other, .. })) => id == *other,
            (
                Block::Text { text, .. } | Block::Note { text },
                Some(Block::Text { text: other, .. } | Block::Note { text: other }),
            ) => text == *other,
            _ => false,
        };
        Ok(stored.len() >= self.entries.len() && self.entries.iter().zip(&stored).all(is_same))
    }
}

/// Leaves out each history that another repeats or continues, as a copy of an agent's file does.
pub fn without_copies(mut histories: Vec<History>) -> Vec<History> {
    histories.sort_by_key(|history| Reverse(history.entries.len()));
    let mut kept: Vec<History> = Vec::new();
    for history in histories {
        if !kept.iter().any(|longer| longer.entries.starts_with(&history.entries)) {
            kept.push(history);
        }
    }
    kept
}

fn fingerprint(entries: &[(Option<i64>, HistoryItem)]) -> String {
    let mut hash = Sha256::new();
    for (_, entry) in entries {
        let (role, text) = entry.role_and_text();
        hash.update([u8::from(role == Role::User)]);
        hash.update((text.len() as u64).to_le_bytes());
        hash.update(text);
    }
    format!("{:x}", hash.finalize())
}
