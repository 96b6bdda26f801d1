//! A *draft* is a file's next content. It is written to a temporary file and then renamed into place, so neither
//! a reader nor a crash sees half of it. Other hard links to the old file keep the old content.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_std::fs::{Dir, OpenOptions};

use super::change::{ENTRY_BYTES, MODE_BITS, OpenedPath};
use super::staleness::{ContentStamp, stamp};
use super::{Fault, Files, split};
use crate::sandbox::PathContent;
use crate::secrets::count_markers;
use crate::system::copy_attributes;

/// How much of a file is searched for redaction markers: more than a model can write.
const MARKER_SEARCH_BYTES: u64 = 16 << 20;

pub(super) struct Draft {
    path: PathBuf,
    folder: Dir,
    pub file: Arc<File>,
    temporary: String,
    /// It has no name until it is published, so a crash leaves nothing behind.
    nameless: bool,
}

impl Draft {
    fn new(path: &Path, folder: Dir) -> io::Result<Self> {
        let temporary = format!(".cofferdam-{:016x}", fastrand::u64(..));
        let (file, nameless) = match nameless_file(&folder) {
            Some(file) => (file, true),
            None => (
                folder
                    .open_with(&temporary, OpenOptions::new().read(true).write(true).create_new(true))?
                    .into_std(),
                false,
            ),
        };
        Ok(Self { path: path.into(), folder, file: Arc::new(file), temporary, nameless })
    }

    /// `replaced` is the file that was at the path when the change was checked. If another is there now, or
    /// that one has changed, the user has just saved it.
    fn put_in_place(&self, replaced: Option<ContentStamp>, is_durable: bool) -> io::Result<()> {
        use cap_std::fs::MetadataExt;
        if is_durable {
            self.file.sync_all()?;
        }
        if self.nameless {
            let source = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&*self.file));
            rustix::fs::linkat(
                rustix::fs::CWD,
                source,
                &self.folder,
                &self.temporary,
                rustix::fs::AtFlags::SYMLINK_FOLLOW,
            )?;
        }
        let now = self.folder.symlink_metadata(split(&self.path).1).ok().filter(|found| found.is_file());
        if now.map(|file| (file.ino(), file.len(), file.mtime(), file.mtime_nsec())) != replaced {
            return Err(io::Error::other("it changed while this call ran; read it again"));
        }
        self.folder.rename(&self.temporary, &self.folder, split(&self.path).1)?;
        if is_durable { self.folder.open(".")?.sync_all() } else { Ok(()) }
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = self.folder.remove_file(&self.temporary);
    }
}

impl Files {
    /// An empty draft for a path in `folder`, with the mode of the file that is there.
    pub(super) fn new_draft(&self, real: &Path, folder: Dir) -> Result<Draft, Fault> {
        let old = match self.open_in(&folder, split(real).1, real) {
            Err(Fault::Io(error)) if error.kind() == ErrorKind::NotFound => None,
            opened => Some(opened?.1),
        };
        match &old {
            Some(found) => super::check_writable(&folder, split(real).1, found)?,
            None => self.quota.charge(ENTRY_BYTES)?,
        }
        let draft = Draft::new(real, folder)?;
        if let Some(found) = old {
            draft.file.set_permissions(found.permissions())?;
        }
        Ok(draft)
    }

    /// Checks a draft, tells the journal, and puts it in place.
    pub(super) fn publish(&self, draft: &Draft) -> Result<(), Fault> {
        let real = &draft.path;
        let before = OpenedPath::at(&draft.folder, split(real).1)?;
        self.allow(real, before.required_use())?;
        let old = match &before {
            OpenedPath::File(old, _) => Some(old),
            _ => None,
        };
        let marker_count = markers(&draft.file)?;
        if marker_count > 0 && marker_count > old.map_or(Ok(0), markers)? {
            return Err(self.refuse_marker(real));
        }
        let (replaced, is_known, losses) = match old {
            Some(old) => {
                (Some(stamp(&old.metadata()?)), self.check_known(real, old)?, self.inherit(draft, old)?)
            }
            None => (None, true, Vec::new()),
        };
        let mode = draft.file.metadata()?.mode() & MODE_BITS;
        self.record(real, before.entry(), PathContent::File { content: &draft.file, mode })?;
        self.touch("write", real);
        draft.put_in_place(replaced, !self.capability.owns(real))?;
        losses.into_iter().for_each(|loss| self.audit.remark(loss));
        self.note_read(real, &draft.file, &draft.file.metadata()?);
        if let Some(journal) = self.journal_for(real).filter(|_| is_known) {
            // The file is written. Without this note, the next write only has to read it first.
            let _ = journal.note_seen(real, &draft.file);
        }
        Ok(())
    }

    pub(super) fn refuse_marker(&self, real: &Path) -> Fault {
        let cause = "the new text holds a redaction marker, which stands for a secret that you were not shown; \
                     it can stand only in the file that holds the secret, through `edit` or `write`";
        self.refuse_write(real, cause)
    }

    /// Gives a draft the attributes of the file that it replaces. Gives a sentence for each thing that is lost.
    fn inherit(&self, draft: &Draft, old: &File) -> io::Result<Vec<String>> {
        let name = self.capability.workspace().show(&draft.path);
        let lost = copy_attributes(old, &draft.file)?;
        let mut losses: Vec<_> = lost.iter().map(|what| format!("`{name}` could not keep {what}")).collect();
        // Writing through to the other names would change files that the call did not claim.
        if let names @ 2.. = old.metadata()?.nlink() {
            losses.push(format!("`{name}` was one of {names} hard links to a file; it is now a file of its own, and the other names keep the old content"));
        }
        Ok(losses)
    }
}

fn markers(file: &File) -> io::Result<usize> {
    let mut start = vec![0; file.metadata()?.len().min(MARKER_SEARCH_BYTES) as usize];
    file.read_exact_at(&mut start, 0)?;
    Ok(count_markers(&start))
}

#[cfg(target_os = "linux")]
fn nameless_file(folder: &Dir) -> Option<File> {
    use rustix::fs::{Mode, OFlags, openat};
    openat(folder, ".", OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC, Mode::from_raw_mode(0o666))
        .ok()
        .map(File::from)
}

#[cfg(not(target_os = "linux"))]
fn nameless_file(_: &Dir) -> Option<File> {
    None
}
