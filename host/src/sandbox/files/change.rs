//! Changes to files. Each is checked, told to the journal, and then made in one step.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_std::fs::Dir;
use rustix::fs::{Access, AtFlags};

use super::staleness::opened;
use super::{Draft, Fault, Files, open_regular, sorted_entries, split};
use crate::access::Use;
use crate::sandbox::PathContent;
use crate::secrets::count_markers;
use crate::system::copy_attributes;

const MODE_BITS: u32 = 0o7777;
/// How much of a file is searched for redaction markers: more than a model can write.
const MARKER_SPAN: u64 = 16 << 20;
/// What a folder or a name counts for against the limit on bytes written.
const ENTRY_BYTES: u64 = 4096;

/// What stands at a path, held open.
enum Standing {
    Absent,
    File(File, u32),
    Folder(u32),
    Link(PathBuf),
}

impl Standing {
    fn at(folder: &Dir, name: &OsStr) -> io::Result<Self> {
        Ok(match folder.symlink_metadata(name) {
            Err(error) if error.kind() == ErrorKind::NotFound => Self::Absent,
            Err(error) => return Err(error),
            Ok(found) if found.is_dir() => Self::Folder(cap_std::fs::MetadataExt::mode(&found) & MODE_BITS),
            Ok(found) if found.is_symlink() => Self::Link(folder.read_link_contents(name)?),
            Ok(_) => {
                open_regular(folder, name).map(|(file, found)| Self::File(file, found.mode() & MODE_BITS))?
            }
        })
    }

    fn entry(&self) -> PathContent<'_> {
        match self {
            Self::Absent => PathContent::Absent,
            Self::File(content, mode) => PathContent::File { content, mode: *mode },
            Self::Folder(mode) => PathContent::Folder { mode: *mode },
            Self::Link(target) => PathContent::Link { target },
        }
    }

    /// Folders and links decide where other paths lead, so changing one takes a tree claim.
    fn needs(&self) -> Use {
        if matches!(self, Self::Folder(_) | Self::Link(_)) { Use::WriteTree } else { Use::Write }
    }
}

impl Files {
    fn record(&self, real: &Path, before: PathContent, after: PathContent) -> io::Result<()> {
        if self.stop.is_due() {
            return Err(ErrorKind::Interrupted.into());
        }
        self.journal.as_ref().map_or(Ok(()), |journal| journal.record(real, before, after))
    }

    pub(super) fn draft_at(&self, real: &Path) -> Option<&Arc<Draft>> {
        self.drafts.iter().find(|draft| draft.path() == real)
    }

    /// Replaces or creates a file, and its parents.
    pub fn write(&mut self, real: &Path, content: &[u8]) -> Result<(), Fault> {
        self.publish_below(real)?;
        let folder =
            self.folder_with(split(real).0, |folder, missing, _| self.make_folder_in(folder, missing))?;
        let draft = self.new_draft(real, folder, false)?;
        draft.write(content, Some(0))?;
        self.publish(&draft)
    }

    /// Opens a file for writing in parts. It is put in place when the guest has closed it.
    pub fn open_draft(&mut self, real: &Path, truncate: bool) -> Result<Arc<Draft>, Fault> {
        let draft = match self.draft_at(real) {
            Some(open) => open.clone(),
            None => {
                let folder = self.parent(real)?.0;
                let draft = Arc::new(self.new_draft(real, folder, !truncate)?);
                self.drafts.push(draft.clone());
                draft
            }
        };
        if truncate {
            draft.change(0, 0)?.set_len(0)?;
        }
        Ok(draft)
    }

    fn new_draft(&mut self, real: &Path, folder: Dir, keep_content: bool) -> Result<Draft, Fault> {
        let old = match self.open_in(&folder, split(real).1, real) {
            Err(Fault::Io(error)) if error.kind() == ErrorKind::NotFound => None,
            opened => Some(opened?),
        };
        let draft = Draft::new(real, folder, self.quota.clone())?;
        let Some((mut old, found)) = old else {
            draft.change(ENTRY_BYTES, 0)?;
            return Ok(draft);
        };
        if found.permissions().readonly() {
            return Err(io::Error::new(ErrorKind::PermissionDenied, "the file is read-only").into());
        }
        // Renaming over a file needs only the right to its folder, which is no leave to change the file.
        rustix::fs::accessat(draft.folder(), split(real).1, Access::WRITE_OK, AtFlags::EACCESS).map_err(
            |_| io::Error::new(ErrorKind::PermissionDenied, "its owner and mode do not let you write to it"),
        )?;
        if keep_content {
            self.quota.charge(found.len())?;
            io::copy(&mut old, &mut draft.file())?;
            self.note_read(real, &old, &found);
        }
        draft.file().set_permissions(found.permissions())?;
        Ok(draft)
    }

    /// Gives a draft the attributes of the file that it replaces. Gives a sentence for each thing that is lost.
    fn inherit(&self, draft: &Draft, old: &File) -> io::Result<Vec<String>> {
        let name = self.capability.workspace().show(draft.path());
        let lost = copy_attributes(old, draft.file())?;
        let mut losses: Vec<_> = lost.iter().map(|what| format!("`{name}` could not keep {what}")).collect();
        // Writing through to the other names would change files that the call did not claim.
        if let names @ 2.. = old.metadata()?.nlink() {
            losses.push(format!("`{name}` was one of {names} hard links to a file; it is now a file of its own, and the other names keep the old content"));
        }
        Ok(losses)
    }

    fn publish(&mut self, draft: &Draft) -> Result<(), Fault> {
        draft.end();
        if !draft.is_changed() {
            return Ok(());
        }
        let real = draft.path();
        let before = Standing::at(draft.folder(), split(real).1)?;
        self.allow(real, before.needs())?;
        let added = markers(draft.file())?;
        if added > 0 && added > if let Standing::File(old, _) = &before { markers(old)? } else { 0 } {
            let cause = "the new text holds a redaction marker, which stands for a secret that you were not shown; \
                         it can stand only in the file that holds the secret, through `edit` or `write`";
            let action = format!("write `{}`", self.capability.workspace().show(real));
            self.audit.checked(Err(self.capability.refuse(&action, cause)))?;
        }
        let replaced =
            if let Standing::File(old, _) = &before { Some(opened(&old.metadata()?)) } else { None };
        let (is_known, losses) = match &before {
            Standing::File(old, _) => (self.check_known(real, old)?, self.inherit(draft, old)?),
            _ => (true, Vec::new()),
        };
        let mode = draft.file().metadata()?.mode() & MODE_BITS;
        self.record(real, before.entry(), PathContent::File { content: draft.file(), mode })?;
        self.touch("write", real);
        draft.put_in_place(replaced)?;
        losses.into_iter().for_each(|loss| self.audit.remark(loss));
        self.note_read(real, draft.file(), &draft.file().metadata()?);
        if let Some(journal) = self.journal.as_ref().filter(|_| is_known) {
            // The file is written. Without this note, the next write only has to read it first.
            let _ = journal.note_seen(real, draft.file());
        }
        Ok(())
    }

    /// Publishes the drafts that `wanted` picks, and gives the first failure.
    fn publish_where(&mut self, wanted: impl Fn(&Arc<Draft>) -> bool) -> Result<(), Fault> {
        let picked: Vec<_> = self.drafts.extract_if(.., |draft| wanted(draft)).collect();
        let results: Vec<_> = picked.iter().map(|draft| self.publish(draft)).collect();
        results.into_iter().collect()
    }

    fn publish_below(&mut self, real: &Path) -> Result<(), Fault> {
        self.publish_where(|draft| draft.path().starts_with(real))
    }

    /// Publishes the drafts that no descriptor and no stream holds any more.
    pub fn publish_closed(&mut self) {
        if let Err(fault) = self.publish_where(|draft| Arc::strong_count(draft) == 1) {
            self.late_fault.get_or_insert(io::Error::other(fault));
        }
    }

    /// Ends the call. A guest that `returned` meant its open files to stay; a dead one's are dropped.
    pub fn finish(&mut self, returned: bool) -> io::Result<()> {
        self.publish_closed();
        let published = self.publish_where(|_| returned).map_err(io::Error::other);
        self.late_fault.take().map_or(published, Err)
    }

    pub fn make_folder(&mut self, real: &Path) -> Result<(), Fault> {
        let (folder, name) = self.parent(real)?;
        if folder.symlink_metadata(name).is_ok() {
            return Err(io::Error::from(ErrorKind::AlreadyExists).into());
        }
        if !self.capability.may_create_parent(real) {
            self.allow(real, Use::Write)?;
        }
        self.make_folder_in(&folder, real)
    }

    fn make_folder_in(&self, folder: &Dir, real: &Path) -> Result<(), Fault> {
        self.quota.charge(ENTRY_BYTES)?;
        if self.capability.workspace().protects(real, true) {
            let cause = "its folder would have a protected name";
            return Err(io::Error::new(ErrorKind::PermissionDenied, cause).into());
        }
        self.record(real, PathContent::Absent, PathContent::Folder { mode: 0o755 })?;
        self.touch("create", real);
        Ok(folder.create_dir(split(real).1)?)
    }

    /// Removes a file, a link or an empty folder. `folder` says which is meant, if the guest did.
    pub fn remove(&mut self, real: &Path, folder: Option<bool>) -> Result<(), Fault> {
        self.publish_below(real)?;
        let (parent, name) = self.parent(real)?;
        let before = Standing::at(&parent, name)?;
        self.allow(real, before.needs())?;
        let is_folder = matches!(before, Standing::Folder(_));
        let obstacle = match (&before, folder) {
            (Standing::Absent, _) => Some(ErrorKind::NotFound),
            (Standing::Folder(_), Some(false)) => Some(ErrorKind::IsADirectory),
            (Standing::Folder(_), _) => parent.read_dir(name)?.next().map(|_| ErrorKind::DirectoryNotEmpty),
            (_, Some(true)) => Some(ErrorKind::NotADirectory),
            _ => None,
        };
        obstacle.map_or(Ok(()), |kind| Err(io::Error::from(kind)))?;
        self.stat(real)?;
        self.record(real, before.entry(), PathContent::Absent)?;
        self.touch("remove", real);
        Ok(if is_folder { parent.remove_dir(name) } else { parent.remove_file(name) }?)
    }

    pub fn rename(&mut self, source: &Path, target: &Path) -> Result<(), Fault> {
        self.publish_below(source)?;
        self.publish_below(target)?;
        let ((from, from_name), (to, to_name)) = (self.parent(source)?, self.parent(target)?);
        let (moved, replaced) = (Standing::at(&from, from_name)?, Standing::at(&to, to_name)?);
        self.allow(target, replaced.needs())?;
        let obstacle = match (&moved, &replaced) {
            _ if source == target => return Ok(()),
            _ if target.starts_with(source) || source == self.root() => Some(ErrorKind::InvalidInput),
            (_, Standing::Absent) => None,
            (_, Standing::Folder(_)) | (Standing::Folder(_), _) => Some(ErrorKind::AlreadyExists),
            _ => None,
        };
        obstacle.map_or(Ok(()), |kind| Err(io::Error::from(kind)))?;

        // Everything below a folder moves with it, so each old and each new name is checked.
        let mut moves = vec![(source.to_owned(), target.to_owned())];
        let mut checked = 0;
        while let Some((old, new)) = moves.get(checked).cloned() {
            let found = self.stat(&old)?;
            let needs = if found.is_file() { Use::Write } else { Use::WriteTree };
            self.allow(&old, needs).and_then(|()| self.allow(&new, needs))?;
            if found.is_dir() && !self.stop.is_due() {
                moves.extend(
                    sorted_entries(&self.folder(&old)?)?
                        .iter()
                        .map(|(name, _)| (old.join(name), new.join(name))),
                );
            }
            checked += 1;
        }
        let standing = |real: &Path| self.parent(real).and_then(|(folder, name)| Standing::at(&folder, name));
        for (old, new) in &moves {
            self.record(
                new,
                if new == target { replaced.entry() } else { PathContent::Absent },
                standing(old)?.entry(),
            )?;
        }
        for (old, _) in moves.iter().rev() {
            self.record(old, standing(old)?.entry(), PathContent::Absent)?;
        }
        self.opened.remove(target);
        self.touch("remove", source);
        self.touch("write", target);
        Ok(from.rename(from_name, &to, to_name)?)
    }

    pub fn set_folder_times(&self, real: &Path, times: std::fs::FileTimes) -> Result<(), Fault> {
        self.allow(real, Use::WriteTree)?;
        Ok(self.folder(real)?.open(".")?.into_std().set_times(times)?)
    }
}

fn markers(file: &File) -> io::Result<usize> {
    let mut start = vec![0; file.metadata()?.len().min(MARKER_SPAN) as usize];
    file.read_exact_at(&mut start, 0)?;
    Ok(count_markers(&start))
}
