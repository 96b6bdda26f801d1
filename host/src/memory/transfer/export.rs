//! Writes sessions as JSON Lines. A message line is also valid in the plain import format.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::Path;

use serde::Serialize;
use serde_json::json;

use crate::memory::MemoryError;
use crate::store::{Session, SessionHeader, Store, StoreError};
use crate::system;

/// A line that is not a message.
#[derive(Serialize)]
struct Tagged<'a, T> {
    #[serde(rename = "type")]
    kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    session: Option<&'a str>,
    #[serde(flatten)]
    content: &'a T,
}

/// Writes each session with its forks: the messages, calls, usage, digest and stored outputs. Gives the
/// handles of the outputs that it had to leave out as damaged.
pub fn export(store: &Store, sessions: &[Session], out: &mut dyn Write) -> Result<Vec<String>, MemoryError> {
    let (mut written, mut damaged) = (BTreeSet::new(), Vec::new());
    for session in sessions {
        for (member, parent) in store.session_family(session.key)? {
            if written.insert(member.key) {
                damaged.extend(export_one(store, member, parent, out)?);
            }
        }
    }
    out.flush().map(|()| damaged).map_err(MemoryError::Export)
}

fn export_one(
    store: &Store,
    session: Session,
    parent: Option<String>,
    out: &mut dyn Write,
) -> Result<Vec<String>, MemoryError> {
    let Session { key, id, kind, title, created, updated, closed, close_reason, .. } = session;
    let closing = store.closing(key)?;
    let header = SessionHeader { id, kind, title, parent, created, updated, closed, close_reason, closing };
    line(out, &Tagged { kind: "session", session: None, content: &header })?;
    let session = Some(header.id.as_str());
    for stored in store.messages(key)? {
        let (message, time) =
            (&stored.message, jiff::Timestamp::from_millisecond(stored.time).unwrap_or_default());
        let fields = json!({
            "session": session, "time": time, "role": message.role, "content": message.text(),
            "turn": stored.turn, "blocks": message.blocks,
        });
        line(out, &fields)?;
    }
    for call in &store.calls(key)? {
        line(out, &Tagged { kind: "call", session, content: call })?;
    }
    for row in store.ledger_rows(key)? {
        line(out, &Tagged { kind: "row", session, content: &row })?;
    }
    let mut damaged = Vec::new();
    for handle in &store.session_outputs(key)? {
        let file = match store.open_artifact(handle, None) {
            Err(StoreError::Collected(_) | StoreError::NoSuchHandle(_)) => continue,
            Err(StoreError::DamagedOutput { handle, .. }) => {
                damaged.push(handle);
                continue;
            }
            opened => opened?,
        };
        let content = io::read_to_string(file)
            .map_err(system::file_error("read the stored output", Path::new(handle)))?;
        line(out, &json!({"type": "output", "session": session, "handle": handle, "content": content}))?;
    }
    Ok(damaged)
}

fn line(out: &mut dyn Write, value: &impl Serialize) -> Result<(), MemoryError> {
    let written = serde_json::to_writer(&mut *out, value).map_err(io::Error::from);
    written.and_then(|()| out.write_all(b"\n")).map_err(MemoryError::Export)
}
