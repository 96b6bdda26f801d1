//! Reads and changes one real path without following a link anywhere in it.

use std::ffi::OsStr;
use std::fs::{File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::Path;

use cap_fs_ext::DirExt;
use cap_std::fs::Dir;
use rustix::fs::{Mode, OFlags};
use sha2::{Digest, Sha256};

use crate::store::PathState;

/// The bits of a mode that are not the file's type.
pub const PERMISSIONS: u32 = 0o7777;

/// The temporary name under which a file is written before it is renamed. Tools' temporary files have the
/// same form, so [`clear_leftovers`] finds both. A fixed name is safe because the workspace lock lets only
/// one `undo` run at a time.
const STAGED: &str = ".cofferdam-0000000000000000";

/// Copies a file from its start, whatever its position, and gives its SHA-256.
pub fn copy_and_hash(file: &File, to: &mut impl Write) -> io::Result<String> {
    let (mut hash, mut buffer, mut offset) = (Sha256::new(), vec![0; 64 << 10], 0);
    loop {
        let count = file.read_at(&mut buffer, offset)?;
        if count == 0 {
            return Ok(format!("{:x}", hash.finalize()));
        }
        hash.update(&buffer[..count]);
        to.write_all(&buffer[..count])?;
        offset += count as u64;
    }
}

/// A path as an open parent folder plus a file name, so that no link is followed when it is used.
pub struct NameInFolder<'a> {
    folder: Dir,
    name: &'a OsStr,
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

    pub fn open(&self) -> io::Result<File> {
        open(&self.folder, self.name, OFlags::RDONLY)
    }

    /// The names in this folder.
    pub fn children(&self) -> io::Result<Vec<std::ffi::OsString>> {
        let entries = self.folder.open_dir_nofollow(self.name)?.entries()?;
        entries.map(|entry| Ok(entry?.file_name())).collect()
    }

    /// Removes what is here, which for a folder must be empty.
    pub fn remove(&self, current: &PathState) -> io::Result<()> {
        match current {
            PathState::Folder { .. } => self.folder.remove_dir(self.name)?,
            _ => self.folder.remove_file(self.name)?,
        }
        self.sync()
    }

    /// Puts `wanted` here in one step. `contents` is the folder of old contents.
    pub fn put(&self, wanted: &PathState, contents: &Path) -> io::Result<()> {
        match wanted {
            PathState::Absent => {}
            // The folder gets its final mode after its contents are restored, as that mode may forbid
            // writing.
            PathState::Folder { .. } => rustix::fs::mkdirat(&self.folder, self.name, Mode::RWXU)?,
            PathState::Link { target } => {
                rustix::fs::symlinkat(OsStr::from_bytes(target), &self.folder, STAGED)?;
                self.folder.rename(STAGED, &self.folder, self.name)?;
            }
            PathState::File { digest, mode } => {
                let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
                let mut staged = open(&self.folder, OsStr::new(STAGED), flags)?;
                io::copy(&mut File::open(contents.join(digest))?, &mut staged)?;
                staged.set_permissions(Permissions::from_mode(*mode))?;
                staged.sync_all()?;
                self.folder.rename(STAGED, &self.folder, self.name)?;
            }
        }
        self.sync()
    }

    pub fn set_mode(&self, mode: u32) -> io::Result<()> {
        self.open()?.set_permissions(Permissions::from_mode(mode))
    }

    fn sync(&self) -> io::Result<()> {
        open(&self.folder, OsStr::new("."), OFlags::RDONLY)?.sync_all()
    }
}

/// Removes the temporary files that a killed tool or a killed `undo` left in a folder.
pub fn clear_leftovers(folder: &Path) -> io::Result<()> {
    let staged = folder.join(STAGED);
    let Some(NameInFolder { folder, .. }) = NameInFolder::find(&staged)? else { return Ok(()) };
    for entry in folder.entries()? {
        let name = entry?.file_name();
        let number = name.as_bytes().strip_prefix(b".cofferdam-").unwrap_or_default();
        if number.len() == 16 && number.iter().all(u8::is_ascii_hexdigit) {
            folder.remove_file(&name)?;
        }
    }
    Ok(())
}

/// What is at a path now, or `None` for a pipe, a socket or a device.
pub fn state(path: &Path) -> io::Result<Option<PathState>> {
    let Some(place) = NameInFolder::find(path)? else { return Ok(Some(PathState::Absent)) };
    let Some(found) = present(place.folder.symlink_metadata(place.name))? else {
        return Ok(Some(PathState::Absent));
    };
    let mode = cap_std::fs::MetadataExt::mode(&found) & PERMISSIONS;
    Ok(if found.is_symlink() {
        let target = place.folder.read_link_contents(place.name)?;
        Some(PathState::Link { target: target.into_os_string().into_vec() })
    } else if found.is_dir() {
        Some(PathState::Folder { mode })
    } else if found.is_file() {
        Some(PathState::File { digest: copy_and_hash(&place.open()?, &mut io::sink())?, mode })
    } else {
        None
    })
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
