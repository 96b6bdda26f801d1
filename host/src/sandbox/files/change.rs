//! Changes to files. Each is checked, told to the journal, and then made in one step.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;
use rustix::io::Errno;

use super::{Fault, Files, open_regular, sorted_entries, split};
use crate::access::Use;
use crate::sandbox::PathContent;

pub(super) const MODE_BITS: u32 = 0o7777;
/// What a folder or a name counts for against the limit on bytes written.
pub(super) const ENTRY_BYTES: u64 = 4096;

/// What is at a path. A file is held open.
pub(super) enum OpenedPath {
    Absent,
    File(File, u32),
    Folder(u32),
    Link(PathBuf),
}

impl OpenedPath {
    pub fn at(folder: &Dir, name: &OsStr) -> io::Result<Self> {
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

    pub fn entry(&self) -> PathContent<'_> {
        match self {
            Self::Absent => PathContent::Absent,
            Self::File(content, mode) => PathContent::File { content, mode: *mode },
            Self::Folder(mode) => PathContent::Folder { mode: *mode },
            Self::Link(target) => PathContent::Link { target },
        }
    }

    /// Folders and links decide where other paths lead, so changing one takes a tree claim.
    pub fn required_use(&self) -> Use {
        if matches!(self, Self::Folder(_) | Self::Link(_)) { Use::WriteTree } else { Use::Write }
    }
}

impl Files {
    pub(super) fn record(&self, real: &Path, before: PathContent, after: PathContent) -> io::Result<()> {
        if self.stop.is_due() {
            return Err(ErrorKind::Interrupted.into());
        }
        self.journal_for(real).map_or(Ok(()), |journal| journal.record(real, before, after))
    }

    /// Replaces or creates a file, and its parents.
    pub fn write(&self, real: &Path, content: &[u8]) -> Result<(), Fault> {
        self.settle_below(real)?;
        let folder =
            self.folder_with(split(real).0, |folder, missing, _| self.make_folder_in(folder, missing))?;
        let draft = self.new_draft(real, folder)?;
        self.quota.charge(content.len() as u64)?;
        draft.file.write_all_at(content, 0)?;
        self.publish(&draft)?;
        self.forget_name(real);
        Ok(())
    }

    pub fn make_folder(&self, real: &Path) -> Result<(), Fault> {
        let (folder, name) = self.parent(real)?;
        if folder.symlink_metadata(name).is_ok() || self.drafted(real).is_some() {
            return Err(io::Error::from(Errno::EXIST).into());
        }
        if !self.capability.may_create_parent(real) {
            self.allow(real, Use::Write)?;
        }
        self.make_folder_in(&folder, real)
    }

    fn make_folder_in(&self, folder: &Dir, real: &Path) -> Result<(), Fault> {
        self.quota.charge(ENTRY_BYTES)?;
        if self.capability.workspace().protects(real, true) && !self.capability.owns(real) {
            let cause = "its folder would have a protected name";
            return Err(io::Error::new(ErrorKind::PermissionDenied, cause).into());
        }
        self.record(real, PathContent::Absent, PathContent::Folder { mode: 0o755 })?;
        self.touch("create", real);
        Ok(folder.create_dir(split(real).1)?)
    }

    /// Removes a file, a link or an empty folder. `folder` says which is meant, if the guest did.
    pub fn remove(&self, real: &Path, folder: Option<bool>) -> Result<(), Fault> {
        let (parent, name) = self.parent(real)?;
        let before = OpenedPath::at(&parent, name)?;
        self.allow(real, before.required_use())?;
        if matches!(before, OpenedPath::Absent) && self.drafted(real).is_some() {
            if folder == Some(true) {
                return Err(io::Error::from(Errno::NOTDIR).into());
            }
            // The file was never put on disk, so there is nothing to remove or record.
            self.forget_name(real);
            return Ok(());
        }
        self.settle_below(real)?;
        let before = OpenedPath::at(&parent, name)?;
        let is_folder = matches!(before, OpenedPath::Folder(_));
        let obstacle = match (&before, folder) {
            (OpenedPath::Absent, _) => Some(ErrorKind::NotFound),
            (OpenedPath::Folder(_), Some(false)) => Some(ErrorKind::IsADirectory),
            (OpenedPath::Folder(_), _) => parent.read_dir(name)?.next().map(|_| ErrorKind::DirectoryNotEmpty),
            (_, Some(true)) => Some(ErrorKind::NotADirectory),
            _ => None,
        };
        if let Some(kind) = obstacle {
            return Err(io::Error::from(kind).into());
        }
        self.stat(real)?;
        self.record(real, before.entry(), PathContent::Absent)?;
        self.touch("remove", real);
        if is_folder { parent.remove_dir(name) } else { parent.remove_file(name) }?;
        self.forget_name(real);
        Ok(())
    }

    pub fn rename(&self, source: &Path, target: &Path) -> Result<(), Fault> {
        self.settle_below(source)?;
        self.settle_below(target)?;
        let ((from, from_name), (to, to_name)) = (self.parent(source)?, self.parent(target)?);
        let (moved, replaced) = (OpenedPath::at(&from, from_name)?, OpenedPath::at(&to, to_name)?);
        self.allow(target, replaced.required_use())?;
        let obstacle = match (&moved, &replaced) {
            (OpenedPath::Absent, _) => Some(Errno::NOENT),
            _ if source == target => return Ok(()),
            _ if target.starts_with(source) || source == self.root() => Some(Errno::INVAL),
            _ if source.starts_with(target) => Some(Errno::NOTEMPTY),
            (_, OpenedPath::Absent) => None,
            (OpenedPath::Folder(_), OpenedPath::Folder(_)) => {
                to.read_dir(to_name)?.next().map(|_| Errno::NOTEMPTY)
            }
            (_, OpenedPath::Folder(_)) => Some(Errno::ISDIR),
            (OpenedPath::Folder(_), _) => Some(Errno::NOTDIR),
            _ => None,
        };
        if let Some(code) = obstacle {
            return Err(io::Error::from(code).into());
        }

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
        let content_at =
            |real: &Path| self.parent(real).and_then(|(folder, name)| OpenedPath::at(&folder, name));
        for (old, new) in &moves {
            self.record(
                new,
                if new == target { replaced.entry() } else { PathContent::Absent },
                content_at(old)?.entry(),
            )?;
        }
        for (old, _) in moves.iter().rev() {
            self.record(old, content_at(old)?.entry(), PathContent::Absent)?;
        }
        self.touch("remove", source);
        self.touch("write", target);
        from.rename(from_name, &to, to_name)?;
        self.forget_name(target);
        self.follow_rename(source, target);
        Ok(())
    }

    pub fn set_folder_times(&self, real: &Path, times: std::fs::FileTimes) -> Result<(), Fault> {
        self.allow(real, Use::WriteTree)?;
        Ok(self.folder(real)?.open(".")?.into_std().set_times(times)?)
    }
}
