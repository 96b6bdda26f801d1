//! Exports, imports and deletes sessions.

mod agents;
mod export;
mod history;
mod input;
mod lines;

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use agents::Agent;
pub use export::export;
pub use history::{History, HistoryItem};
use serde::Serialize;

use self::agents::session_name;
use self::history::without_copies;
use super::MemoryError;
use crate::host::Host;
use crate::store::{ImportedSession, Session};
use crate::system::quantity;
use crate::undo::Holdings;

const ERASE_TRIES: u32 = 10;
const ERASE_PAUSE: Duration = Duration::from_millis(10);

/// What an import added.
#[derive(Debug, Default, Serialize)]
pub struct Imported {
    pub sessions: usize,
    pub messages: usize,
    /// Sessions that an earlier import had brought in whole.
    pub unchanged: usize,
    /// Of `sessions`, those that another agent ran in other workspaces.
    pub elsewhere: usize,
    /// The damaged lines of another agent's files, which were left out.
    pub warnings: Vec<String>,
}

impl fmt::Display for Imported {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            out,
            "imported {} in {}",
            quantity(self.messages, "message"),
            quantity(self.sessions, "session")
        )?;
        if self.unchanged > 0 {
            write!(out, "; {} had nothing new", quantity(self.unchanged, "session"))?;
        }
        if self.elsewhere > 0 {
            write!(
                out,
                "; {} ran in other workspaces, which `recall --all` searches",
                quantity(self.elsewhere, "session")
            )?;
        }
        Ok(())
    }
}

/// What a delete removed.
#[derive(Debug, Serialize)]
pub struct Deleted {
    pub session: String,
    pub outputs: u64,
    /// The digest's file, which is the user's and stays.
    pub kept_digest: Option<String>,
    /// False while another program reads the store, as its files then keep the old text for that reader.
    pub erased: bool,
}

impl fmt::Display for Deleted {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "deleted session {}; stored outputs removed: {}", self.session, self.outputs)?;
        self.kept_digest.iter().try_for_each(|path| write!(out, "; its digest remains: {path}"))?;
        if !self.erased {
            out.write_str("\nIts text is still on the disk, as another program is reading the store. Run `cofferdam gc` once that has ended")?;
        }
        Ok(())
    }
}

/// Imports files of JSON Lines into this workspace: all of them, or nothing. `-` is standard input.
pub fn import(host: &Host, files: &[PathBuf]) -> Result<Imported, MemoryError> {
    let mut reader = lines::Reader::new(host)?;
    for file in files {
        reader.read(file)?;
    }
    let _importing = host.home.lock("import")?;
    let mut report = Imported::default();
    let (mut sessions, histories) = reader.finish(&mut report)?;
    for history in histories {
        sessions.extend(new_part(host, history, &mut report)?);
    }
    commit(host, sessions, report)
}

/// Imports what is new in another agent's session files, found at `places` or where it keeps them.
pub fn import_from(host: &Host, agent: Agent, places: &[PathBuf]) -> Result<Imported, MemoryError> {
    let _importing = host.home.lock("import")?;
    let (mut sessions, mut report) = (Vec::new(), Imported::default());
    let files = agent.files(places)?;
    for copies in files.chunk_by(|a, b| session_name(a) == session_name(b)) {
        let histories = copies.iter().map(|file| agent.read(host, file, &mut report.warnings));
        let histories = histories.collect::<Result<Vec<_>, _>>()?;
        for history in without_copies(histories) {
            sessions.extend(new_part(host, history, &mut report)?);
        }
    }
    commit(host, sessions, report)
}

fn new_part(
    host: &Host,
    history: History,
    report: &mut Imported,
) -> Result<Option<ImportedSession>, MemoryError> {
    if history.entries.is_empty() {
        return Ok(None);
    }
    let session = history.new_part(host.store()?, &host.secrets.redactor())?;
    report.unchanged += usize::from(session.is_none());
    Ok(session)
}

fn commit(
    host: &Host,
    sessions: Vec<ImportedSession>,
    mut report: Imported,
) -> Result<Imported, MemoryError> {
    let store = host.store()?;
    let mut locks = Vec::new();
    for key in sessions.iter().filter_map(|session| session.mark.as_ref()?.session) {
        if let Some((continued, _)) = store.session_family(key)?.first() {
            locks.push(store.lock_session(continued)?);
        }
    }
    report.sessions = sessions.len();
    report.messages = sessions.iter().map(|session| session.messages.len()).sum();
    report.elsewhere = sessions.iter().filter(|session| session.workspace != host.workspace.key()).count();
    store.import_sessions(sessions)?;
    drop(locks);
    Ok(report)
}

/// Deletes a session with its forks, its index entries, its undo history and the outputs that only it made.
pub fn delete(host: &Host, session: &Session) -> Result<Deleted, MemoryError> {
    let store = host.store()?;
    let _session = store.lock_session(session)?;
    let kept_digest =
        store.closing(session.key)?.and_then(|closing| closing.path).filter(|path| Path::new(path).exists());
    let unshared = Holdings::lock(store, &host.vault)?
        .without_session(session.key, || store.delete_session(session.key))?;
    let outputs = store.remove_artifacts(&unshared)?;
    // Other cofferdam processes read and write only briefly.
    let erased = (0..ERASE_TRIES).any(|tried| {
        std::thread::sleep(ERASE_PAUSE * tried);
        store.empty_log()
    });
    Ok(Deleted { session: session.id.clone(), outputs, kept_digest, erased })
}
