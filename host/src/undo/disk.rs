//! Reads and changes one real path without following a link anywhere in it.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, Metadata, MetadataExt};
use rustix::fs::{Access, AtFlags, Mode, OFlags, RawMode};

use super::contents::{Contents, read_file};
use super::git;
use crate::git::index::{MAX_INDEX_BYTES, staged};
use crate::store::{Owner, PathState};
use crate::system::{copy_attributes, hash_file, set_owner};

/// The bits of a mode that are not the file's type.
pub const PERMISSIONS: u32 = 0o7777;

/// The temporary name under which a file is written before it is renamed. Tools' temporary files have the
/// same form, so [`clear_leftovers`] finds both. A fixed name is safe because the workspace lock lets only
/// one `undo` run at a time.
const TEMPORARY_NAME: &str = ".cofferdam-0000000000000000";

/// A path as an open parent folder plus a file name, so that no link is followed when it is used.
pub struct NameInFolder<'a> {
    folder: Dir,
    name: &'a OsStr,
}

/// Tells one file from another, and from itself after a write.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Identity {
    inode: (u64, u64),
    size: u64,
    modified: (i64, i64),
}

impl Identity {
    fn of(file: &Metadata) -> Self {
        Self {
            inode: (file.dev(), file.ino()),
            size: file.size(),
            modified: (file.mtime(), file.mtime_nsec()),
        }
    }
}

/// What is at a path now.
pub struct Current {
    pub state: PathState,
    /// For a file: which one, and how many names it has.
    pub file: Option<(Identity, u64)>,
}

impl<'a> NameInFolder<'a> {
    /// Gives `None` when a folder on the way is missing, or is now a file or a link.
    pub fn find(path: &'a Path) -> io::Result<Option<Self>> {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else { return Ok(None) };
        let mut folder = Dir::open_ambient_dir("/", cap_std::ambient_authority())?;
        for part in parent.iter().skip(1) {
            if !present(folder.symlink_metadata(part))?.is_some_and(|found| found.is_dir()) {
                return Ok(None);
            }
            folder = folder.open_dir_nofollow(part)?;
        }
        Ok(Some(Self { folder, name }))
    }

    pub fn require(path: &'a Path) -> io::Result<Self> {
        Self::find(path)?.ok_or_else(|| io::Error::other("its folder is gone, or is now a link"))
    }

    pub fn metadata(&self) -> io::Result<Option<Metadata>> {
        present(self.folder.symlink_metadata(self.name))
    }

    pub fn identity(&self) -> io::Result<Option<Identity>> {
        Ok(self.metadata()?.filter(Metadata::is_file).as_ref().map(Identity::of))
    }

    pub fn open(&self) -> io::Result<File> {
        open(&self.folder, self.name, OFlags::RDONLY)
    }

    /// Also opens a file of this user's whose mode forbids reading, as after `chmod 000`.
    pub fn open_as_owner(&self) -> io::Result<File> {
        match (self.open(), self.metadata()?) {
            (Err(cause), Some(found))
                if cause.kind() == ErrorKind::PermissionDenied && !found.is_symlink() =>
            {
                self.set_mode(found.mode() | 0o400).map_err(|_| cause)?;
                let file = self.open();
                self.set_mode(found.mode()).and(file)
            }
            (file, _) => file,
        }
    }

    /// Whether this user may add and remove names beside this one.
    pub fn is_writable(&self) -> bool {
        rustix::fs::accessat(&self.folder, ".", Access::WRITE_OK, AtFlags::EACCESS).is_ok()
    }

    /// The names in this folder.
    pub fn children(&self) -> io::Result<Vec<OsString>> {
        let entries = self.folder.open_dir_nofollow(self.name)?.entries()?;
        entries.map(|entry| Ok(entry?.file_name())).collect()
    }

    /// Removes what is here, which for a folder must be empty.
    pub fn remove(&self, current: &PathState) -> io::Result<()> {
        if current.is_folder() {
            self.folder.remove_dir(self.name)
        } else {
            self.folder.remove_file(self.name)
        }
    }

    /// Puts `wanted` here in one step. A file keeps the extended attributes of the one that it replaces.
    pub fn put(&self, wanted: &PathState, contents: &Contents, sync: bool) -> io::Result<()> {
        let replaced = self.identity()?;
        match wanted {
            PathState::Absent => return Ok(()),
            // The folder gets its final mode after its contents are restored, as that mode may forbid
            // writing.
            PathState::Folder { .. } => return Ok(rustix::fs::mkdirat(&self.folder, self.name, Mode::RWXU)?),
            PathState::Link { target } => {
                rustix::fs::symlinkat(OsStr::from_bytes(target), &self.folder, TEMPORARY_NAME)?
            }
            PathState::File { digest, mode, owner, .. } => {
                let mut staged = open(
                    &self.folder,
                    OsStr::new(TEMPORARY_NAME),
                    OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL,
                )?;
                contents.copy(digest, &mut staged)?;
                if replaced.is_some() {
                    copy_attributes(&self.open_as_owner()?, &staged)?;
                }
                if let Some(owner) = owner {
                    set_owner(&staged, *owner);
                }
                staged.set_permissions(Permissions::from_mode(*mode))?;
                if sync {
                    staged.sync_all()?;
                }
            }
        }
        if self.identity()? != replaced {
            self.folder.remove_file(TEMPORARY_NAME)?;
            return Err(io::Error::other("it has just changed"));
        }
        self.folder.rename(TEMPORARY_NAME, &self.folder, self.name)
    }

    /// Makes this a second name of the file `other`, in one step.
    pub fn link_to(&self, other: &NameInFolder) -> io::Result<()> {
        other.folder.hard_link(other.name, &self.folder, TEMPORARY_NAME)?;
        self.folder.rename(TEMPORARY_NAME, &self.folder, self.name)
    }

    pub fn set_mode(&self, mode: u32) -> io::Result<()> {
        let mode = Mode::from_raw_mode((mode & PERMISSIONS) as RawMode);
        // A background command may put a link there at any moment, which must not be followed.
        #[cfg(target_os = "linux")]
        {
            use rustix::fs::OFlags;
            let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
            let file = File::from(rustix::fs::openat(&self.folder, self.name, flags, Mode::empty())?);
            if file.metadata()?.is_symlink() {
                return Err(io::Error::other("it is now a link"));
            }
            let handle = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&file));
            Ok(rustix::fs::chmodat(rustix::fs::CWD, handle, mode, AtFlags::empty())?)
        }
        #[cfg(not(target_os = "linux"))]
        Ok(rustix::fs::chmodat(&self.folder, self.name, mode, AtFlags::SYMLINK_NOFOLLOW)?)
    }

    /// Sets the mode, and as much of the owner as this user may. It changes only what differs.
    pub fn set_attributes(&self, mode: u32, owner: Option<Owner>) -> io::Result<()> {
        let found = self.metadata()?.ok_or(ErrorKind::NotFound)?;
        if let Some(owner) = owner.filter(|owner| *owner != (found.uid(), found.gid())) {
            set_owner(&self.open_as_owner()?, owner);
        }
        if found.mode() & PERMISSIONS == mode { Ok(()) } else { self.set_mode(mode) }
    }

    /// Waits until the folder's names are on the disk.
    pub fn sync_folder(&self) -> io::Result<()> {
        open(&self.folder, OsStr::new("."), OFlags::RDONLY)?.sync_all()
    }
}

pub fn is_leftover(name: &OsStr) -> bool {
    let number = name.as_bytes().strip_prefix(b".cofferdam-").unwrap_or_default();
    number.len() == 16 && number.iter().all(u8::is_ascii_hexdigit)
}

/// Removes the temporary files that a killed tool or a killed `undo` left in a folder.
pub fn clear_leftovers(folder: &Path) -> io::Result<()> {
    let staged = folder.join(TEMPORARY_NAME);
    let Some(NameInFolder { folder, .. }) = NameInFolder::find(&staged)? else { return Ok(()) };
    for entry in folder.entries()? {
        let name = entry?.file_name();
        if is_leftover(&name) {
            folder.remove_file(&name)?;
        }
    }
    Ok(())
}

/// `None` for a pipe, a socket or a device.
pub fn current(path: &Path) -> io::Result<Option<Current>> {
    let plain = |state| Ok(Some(Current { state, file: None }));
    let Some(place) = NameInFolder::find(path)? else { return plain(PathState::Absent) };
    let Some(found) = place.metadata()? else { return plain(PathState::Absent) };
    let (mode, owner) = (found.mode() & PERMISSIONS, Some((found.uid(), found.gid())));
    if found.is_symlink() {
        plain(PathState::Link {
            target: place.folder.read_link_contents(place.name)?.into_os_string().into_vec(),
        })
    } else if found.is_dir() {
        plain(PathState::Folder { mode, owner })
    } else if found.is_file() {
        let file = place.open_as_owner()?;
        let index = git::may_be_index(path).then(|| read_file(&file, MAX_INDEX_BYTES)).flatten();
        let (digest, staged) = (hash_file(&file, &mut io::sink())?, index.and_then(|index| staged(&index)));
        Ok(Some(Current {
            state: PathState::File { digest, mode, owner, staged },
            file: Some((Identity::of(&found), found.nlink())),
        }))
    } else {
        Ok(None)
    }
}

fn open(folder: &Dir, name: &OsStr, flags: OFlags) -> io::Result<File> {
    let flags = flags | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    Ok(rustix::fs::openat(folder, name, flags, Mode::RUSR | Mode::WUSR)?.into())
}

fn present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
