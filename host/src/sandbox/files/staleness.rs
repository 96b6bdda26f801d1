//! Keeps a call from writing over a change that neither it nor its session has seen.

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::{Fault, Files};
use crate::system::{hash_file, locked};

/// A larger file is told apart by its size and time.
const MAX_HASHED_BYTES: u64 = 4 << 20;

/// A file's inode, size and time when a call opened it.
pub(super) type ContentStamp = (u64, u64, i64, i64);

pub(super) fn stamp(file: &Metadata) -> ContentStamp {
    (file.ino(), file.len(), file.mtime(), file.mtime_nsec())
}

/// A text that changes whenever the file's content does.
pub fn file_version(file: &File) -> io::Result<String> {
    match file.metadata()? {
        found if found.len() > MAX_HASHED_BYTES => Ok(format!("{:?}", stamp(&found))),
        _ => hash_file(file, &mut io::sink()),
    }
}

impl Files {
    /// Notes which version of a file was read. If the call changes nothing and claims this file by name, its
    /// session counts as having seen that version.
    pub(super) fn note_read(&self, real: &Path, file: &File, found: &Metadata) {
        if self.journal.is_some() {
            locked(&self.opened).insert(real.into(), stamp(found));
        } else if self.capability.names_file(real) {
            self.audit.see(real, || file_version(file));
        }
    }

    pub fn has_unseen_change(&self, real: &Path) -> Result<bool, Fault> {
        let (folder, name) = self.parent(real)?;
        let (file, _) = self.open_in(&folder, name, real)?;
        Ok(self.journal.as_ref().map_or(Ok(false), |journal| journal.has_unseen_change(real, &file))?)
    }

    /// Refuses to replace `old` unless the call or its session knows it. Gives whether the session does.
    pub(super) fn check_known(&self, real: &Path, old: &File) -> Result<bool, Fault> {
        let Some(journal) = self.journal_for(real) else { return Ok(false) };
        let is_unseen = journal.has_unseen_change(real, old)?;
        let runs_commands = self.capability.claims().iter().any(|claim| claim.command().is_some());
        let cause = match locked(&self.opened).get(real).copied() {
            Some(then) if then != stamp(&old.metadata()?) && !runs_commands => {
                "it changed while this call ran; call it again"
            }
            None if is_unseen => "it has changed since you last saw it; read it again, and keep that change",
            _ => return Ok(!is_unseen),
        };
        Err(self.refuse_write(real, cause))
    }
}
