//! Closes a chat into a digest and a summary. Each step is stored before the next one starts, so
//! the same close after a crash goes on where the first one stopped and repeats nothing.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;

use super::{MemoryError, digest, distill, folder};
use crate::host::Host;
use crate::model;
use crate::plugin::Plugin;
use crate::sandbox::Chat;
use crate::secrets::Redacted;
use crate::store::{self, ClosingRecord, DigestRecord, Kind, Session};
use crate::system::{self, blocking, time};

/// How to close a session.
#[derive(Debug, Clone)]
pub struct Closing {
    /// `user`, `idle` or `agent`.
    pub reason: String,
    pub distiller: Option<String>,
    /// When false, only the summary is kept, and the chat leaves recall.
    pub remember: bool,
    /// Overrides the config's model.
    pub model: Option<model::Settings>,
}

/// What a close left behind.
#[derive(Debug, Serialize)]
pub struct Closed {
    pub session: String,
    pub title: Redacted,
    /// An earlier command had done all the work.
    pub already: bool,
    pub remembered: bool,
    pub digest: Option<String>,
    pub summary: Option<Redacted>,
}

impl fmt::Display for Closed {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "session {} is {}closed", self.session, if self.already { "already " } else { "" })?;
        match (&self.digest, self.remembered) {
            (Some(path), true) => write!(out, "; digest: {path}"),
            (Some(path), false) => write!(out, " with memory off; its earlier digest remains: {path}"),
            (None, false) => write!(out, " with memory off"),
            (None, true) if self.summary.is_none() => write!(out, "; it held nothing to make a digest from"),
            (None, true) => Ok(()),
        }
    }
}

/// Which sessions count as idle.
#[derive(Debug, Clone, Copy)]
pub struct Idle {
    pub kind: Kind,
    /// The least age of the latest message.
    pub days: f64,
    /// Sessions last used before this time are left alone.
    pub since: Option<i64>,
    pub limit: Option<usize>,
}

/// The workspace's latest chat. It may be closed, so that a repeated close never takes another.
pub fn latest_chat(host: &Host) -> Result<Session, MemoryError> {
    let sessions = host.store()?.sessions(Some(host.workspace.key()))?;
    sessions.into_iter().find(|session| session.kind == Kind::Chat).ok_or(MemoryError::NoChat)
}

/// Closes the idle sessions, oldest first, leaving those in use. One failure does not stop the rest.
pub async fn close_idle(
    host: &Arc<Host>,
    idle: Idle,
    options: &Closing,
) -> Result<Vec<Result<Closed, MemoryError>>, MemoryError> {
    if idle.kind == Kind::Main {
        return Err(MemoryError::MainSession);
    }
    distill::choose(host, options)?;
    let until = time::now().saturating_sub((idle.days * time::DAY_MS as f64) as i64);
    let sessions = host.store()?.idle_sessions(
        host.workspace.key(),
        idle.kind,
        idle.since.unwrap_or(i64::MIN),
        until,
    )?;
    let mut results = Vec::new();
    for session in sessions {
        if idle.limit == Some(results.len()) {
            break;
        }
        match close(host, &session, options.clone()).await {
            Err(MemoryError::Store(store::StoreError::SessionInUse(_))) => {}
            result => results.push(result),
        }
    }
    Ok(results)
}

/// Closes a session. When its digest fails it is closed all the same, and can be tried again.
pub async fn close(host: &Arc<Host>, session: &Session, options: Closing) -> Result<Closed, MemoryError> {
    if session.kind == Kind::Main {
        return Err(MemoryError::MainSession);
    }
    let distiller = distill::choose(host, &options)?;
    let store = host.store()?;
    // A second close waits for the first, where the session's own lock would refuse it.
    let (home, key) = (host.home.clone(), format!("close {}", session.id));
    let _closing = blocking(move || home.lock(&key)).await?;
    let _session = store.lock_session(session)?;

    let messages = store.messages(session.key)?;
    let position = messages.last().map_or(0, |stored| stored.position);
    let fresh =
        ClosingRecord { position, remember: true, digest: None, path: None, error: None, finished: false };
    let mut record =
        store.closing(session.key)?.filter(|earlier| earlier.position == position).unwrap_or(fresh);
    // Memory that was turned off stays off: a retry without the flag must not publish the chat.
    let already = record.finished && (options.remember || !record.remember);
    record.remember &= options.remember;
    record.error = None;
    store.begin_closing(session.key, &host.secrets.redact(&options.reason), &record)?;

    let chat = distill::chat(session, &messages, &options.reason, record.remember);
    if chat.transcript.is_empty() || session.kind == Kind::Fork {
        record.finished = true;
        store.save_closing(session.key, &record, None)?;
    }
    if !record.finished
        && let Err(cause) =
            distill_and_publish(host, session, &distiller, chat, options.model, &mut record).await
    {
        let cause = host.secrets.redact(&cause.to_string()).into_string();
        record.error = Some(cause.clone());
        store.save_closing(session.key, &record, None)?;
        return Err(MemoryError::Digest { session: session.id.clone(), cause });
    }
    store.index_passages(session.key)?;
    Ok(Closed {
        session: session.id.clone(),
        title: session.title.clone(),
        already,
        remembered: record.remember,
        digest: record.path,
        summary: record.digest.map(|digest| digest.summary),
    })
}

async fn distill_and_publish(
    host: &Arc<Host>,
    session: &Session,
    distiller: &Arc<Plugin>,
    chat: Chat,
    settings: Option<model::Settings>,
    record: &mut ClosingRecord,
) -> Result<(), MemoryError> {
    let store = host.store()?;
    let chat_link = distill::chat_link(session);
    let draft = match record.digest.clone() {
        Some(draft) => draft,
        None => {
            let draft = distill::run(host, session, distiller, chat, settings).await?;
            record.digest = Some(draft.clone());
            store.save_closing(session.key, record, None)?;
            draft
        }
    };
    let mut note = format!("The chat [[{chat_link}]] was closed");
    let mut words = draft.summary.to_string();
    if record.remember {
        // The distiller chose the title in the digest's name, so the name is part of the quotation.
        words = format!("Digest: [[{}]]\n{words}", write_digest(host, session, &chat_link, &draft, record)?);
        note += &format!(" (session {})", session.id);
    }
    note.push('.');
    if !words.is_empty() {
        note += &format!("\n{}", draft.quote(words.trim_end()));
    }
    let note = host.secrets.redact(&note);
    store.save_closing(session.key, &ClosingRecord { finished: true, ..record.clone() }, Some(&note))?;
    Ok(())
}

/// Writes the file and its index line, unless an interrupted close did. Gives the digest's name.
fn write_digest(
    host: &Host,
    session: &Session,
    chat_link: &str,
    draft: &DigestRecord,
    record: &mut ClosingRecord,
) -> Result<String, MemoryError> {
    let _folder = host.home.lock("digests")?;
    let (folder, date) = (folder::locate(host), time::local_date(draft.time));
    // The name was free when it was stored, so a file there that names this session is this digest.
    let ours = |path: &PathBuf| matches!(digest::read(path), Ok(Some(found)) if found.session.as_ref() == Some(&session.id));
    let path = match record.path.as_ref().map(PathBuf::from).filter(ours) {
        Some(path) => path,
        None => {
            let title = digest::link_name(&draft.title).unwrap_or_else(|| chat_link.into());
            let path = folder::free_path(&folder, &format!("{date} - {title}"))?;
            record.path = Some(path.to_string_lossy().into_owned());
            host.store()?.save_closing(session.key, record, None)?;
            system::write_atomically(&path, distill::file_text(session, draft).as_bytes())?;
            path
        }
    };
    let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    folder::add_to_index(path.parent().unwrap_or(&folder), &date.to_string(), chat_link, &name)?;
    Ok(name)
}
