//! File operations within a capability. Both `workspace` and `wasi:filesystem` come through here.
//!
//! A path is resolved, checked, and then opened one part at a time without following any link.
//! A link that appears between the check and the opening therefore makes the opening fail.

mod change;
mod descriptor;
mod draft;
mod open_file;
mod skipped;
mod staleness;
mod walk;

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, Metadata, OpenOptions};
pub use descriptor::{Descriptor, FileStatus, Opening};
pub use open_file::FileHandle;
use rustix::fs::{Access, AtFlags};
use rustix::io::Errno;
pub use staleness::file_version;
pub use walk::Walk;

use super::clock::Stop;
use super::{Audit, Breach, Call, Journal};
use crate::access::{Capability, HardLinked, Refusal, Use};
use crate::secrets::{Redactor, secrets_by_context};
use crate::system::read_text;

const MAX_UNMASKED_BYTES: u64 = 16 << 20;

/// Why a file operation failed.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Breach(#[from] Breach),
}

/// How much one call may write, and how much it has.
struct Quota {
    most_mb: u64,
    written: AtomicU64,
}

impl Quota {
    fn charge(&self, bytes: u64) -> Result<(), Breach> {
        let total = self.written.load(Relaxed).saturating_add(bytes);
        self.written.store(total, Relaxed);
        if total > self.most_mb << 20 { Err(Breach::Written(self.most_mb)) } else { Ok(()) }
    }
}

/// The files of one call.
pub struct Files {
    capability: Arc<Capability>,
    audit: Arc<Audit>,
    journal: Option<Arc<dyn Journal>>,
    stop: Stop,
    quota: Quota,
    /// Each open walk holds a clone.
    walks: Arc<()>,
    /// Files that are open through WASI, or whose change is not finished.
    open: Mutex<Vec<Arc<Mutex<open_file::OpenFile>>>>,
    /// The paths at which the call has already put a draft in place.
    published: Mutex<HashSet<PathBuf>>,
    /// The files that a call which can write has read.
    opened: Mutex<HashMap<PathBuf, staleness::ContentStamp>>,
    /// A draft that could not be put in place after the guest had closed it.
    late_fault: Mutex<Option<io::Error>>,
}

impl Files {
    pub fn new(call: &Call, stop: Stop) -> Self {
        Self {
            capability: call.capability.clone(),
            audit: call.audit.clone(),
            journal: call.journal.clone(),
            stop,
            quota: Quota { most_mb: call.limits.write_mb, written: AtomicU64::new(0) },
            walks: Arc::default(),
            open: Mutex::default(),
            published: Mutex::default(),
            opened: Mutex::default(),
            late_fault: Mutex::default(),
        }
    }

    pub fn root(&self) -> &Path {
        self.capability.workspace().root()
    }

    /// Turns a guest's path into a real one, and checks that the call may use it as `wanted`.
    pub fn locate(
        &self,
        base: Option<&Path>,
        path: &str,
        wanted: Use,
        follow: bool,
    ) -> Result<PathBuf, Refusal> {
        self.release_closed();
        self.audit.checked(self.capability.path(base.unwrap_or(self.root()), path, wanted, follow))
    }

    pub fn allow(&self, real: &Path, wanted: Use) -> Result<(), Refusal> {
        self.audit.checked(self.capability.real(real, wanted))
    }

    /// Notes the secrets that only the whole of a file gives away, as the call may show just a part.
    pub fn note_secrets(&self, content: &[u8]) {
        self.audit.note_secrets(secrets_by_context(content));
    }

    /// `text` with the real value for each marker that stands for a secret of this file.
    pub fn unmask(&self, real: &Path, text: &str, redactor: &Redactor) -> Result<String, Fault> {
        let file = read_text(self.open(real)?, MAX_UNMASKED_BYTES)?.content;
        let (text, moved) = redactor.with_secrets(secrets_by_context(file.as_bytes())).unmask(text, &file);
        self.audit.note_secrets(moved);
        Ok(text)
    }

    fn touch(&self, verb: &str, real: &Path) {
        if !self.capability.owns(real) {
            self.audit.touch(verb, &self.capability.workspace().show(real));
        }
    }

    /// Changes in the call's scratch folder are not recorded.
    fn journal_for(&self, real: &Path) -> Option<&Arc<dyn Journal>> {
        self.journal.as_ref().filter(|_| !self.capability.owns(real))
    }

    fn refuse_write(&self, real: &Path, cause: &str) -> Fault {
        let refusal =
            self.capability.refuse(&format!("write `{}`", self.capability.workspace().show(real)), cause);
        self.audit.refused(refusal).into()
    }

    /// Opens a real folder. `missing` is called for each part that does not exist, and may create it.
    fn folder_with<E: From<io::Error>>(
        &self,
        real: &Path,
        mut missing: impl FnMut(&Dir, &Path, io::Error) -> Result<(), E>,
    ) -> Result<Dir, E> {
        self.capability.prepare_own_folder(real)?;
        let start = if real.starts_with(self.root()) { self.root() } else { Path::new("/") };
        let mut folder = Dir::open_ambient_dir(start, cap_std::ambient_authority())?;
        let mut reached = start.to_owned();
        for name in real.strip_prefix(start).map_err(io::Error::other)? {
            reached.push(name);
            folder = match folder.open_dir_nofollow(name) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {
                    missing(&folder, &reached, error)?;
                    folder.open_dir_nofollow(name)?
                }
                opened => opened?,
            };
        }
        Ok(folder)
    }

    fn folder(&self, real: &Path) -> io::Result<Dir> {
        self.folder_with(real, |_, missing, error| match self.drafted(missing) {
            Some(_) => Err(Errno::NOTDIR.into()),
            None => Err(error),
        })
    }

    /// Like [`Self::folder`], for a caller that holds an open file's lock.
    fn folder_on_disk(&self, real: &Path) -> io::Result<Dir> {
        self.folder_with(real, |_, _, error| Err(error))
    }

    fn parent<'a>(&self, real: &'a Path) -> io::Result<(Dir, &'a OsStr)> {
        let (parent, name) = split(real);
        Ok((self.folder(parent)?, name))
    }

    /// Opens a regular file for reading.
    pub fn open(&self, real: &Path) -> Result<File, Fault> {
        if let Some(draft) = self.drafted(real) {
            return Ok(draft.try_clone()?);
        }
        let (folder, name) = self.parent(real)?;
        let (file, found) = self.open_in(&folder, name, real)?;
        self.touch("read", real);
        self.note_read(real, &file, &found);
        Ok(file)
    }

    fn open_in(&self, folder: &Dir, name: &OsStr, real: &Path) -> Result<(File, std::fs::Metadata), Fault> {
        let (file, found) = open_regular(folder, name)?;
        if found.nlink() > 1 {
            let linked =
                HardLinked { inode: (found.dev(), found.ino()), changed: found.ctime(), mode: found.mode() };
            self.audit.checked(self.capability.inode(real, linked))?;
        }
        Ok((file, found))
    }

    pub fn stat(&self, real: &Path) -> Result<Metadata, Fault> {
        if let Some(draft) = self.drafted(real) {
            return Ok(Metadata::from_file(&draft)?);
        }
        let (folder, name) = self.parent(real)?;
        let found = folder.symlink_metadata(name)?;
        if !found.is_dir() {
            use cap_std::fs::MetadataExt;
            self.allow(real, Use::Read)?;
            if found.nlink() > 1 {
                let linked = HardLinked {
                    inode: (found.dev(), found.ino()),
                    changed: found.ctime(),
                    mode: found.mode(),
                };
                self.audit.checked(self.capability.inode(real, linked))?;
            }
        }
        Ok(found)
    }

    pub fn read_link(&self, real: &Path) -> io::Result<PathBuf> {
        let (folder, name) = self.parent(real)?;
        folder.read_link_contents(name)
    }

    /// The entries of a folder that this call may know of, sorted.
    pub fn list(&self, real: &Path) -> Result<Vec<(std::ffi::OsString, cap_std::fs::FileType)>, Fault> {
        self.release_closed();
        let mut entries = sorted_entries(&self.folder(real)?)?;
        entries.retain(|(name, _)| self.capability.allows(&real.join(name), Use::Pass));
        for name in self.drafted_names(real) {
            if let Err(place) = entries.binary_search_by(|(known, _)| known.cmp(&name)) {
                entries.insert(place, (name, cap_std::fs::FileType::file()));
            }
        }
        self.touch("list", real);
        Ok(entries)
    }
}

/// Renaming over a file needs only the right to its folder, so the file's own permissions are
/// checked here.
fn check_writable(folder: &Dir, name: &OsStr, found: &std::fs::Metadata) -> io::Result<()> {
    let denied = |cause: &str| io::Error::new(io::ErrorKind::PermissionDenied, cause);
    if found.permissions().readonly() {
        return Err(denied("the file is read-only"));
    }
    rustix::fs::accessat(folder, name, Access::WRITE_OK, AtFlags::EACCESS)
        .map_err(|_| denied("its owner and mode do not let you write to it"))
}

fn split(real: &Path) -> (&Path, &OsStr) {
    (real.parent().unwrap_or(real), real.file_name().unwrap_or(".".as_ref()))
}

/// Opens without blocking, so that a pipe cannot hold the call.
fn open_regular(folder: &Dir, name: &OsStr) -> io::Result<(File, std::fs::Metadata)> {
    let file = folder
        .open_with(name, OpenOptions::new().read(true).follow(FollowSymlinks::No).nonblock(true))?
        .into_std();
    match file.metadata()? {
        found if found.is_file() => Ok((file, found)),
        found if found.is_dir() => Err(io::Error::new(io::ErrorKind::IsADirectory, "it is a folder")),
        _ => Err(io::Error::new(io::ErrorKind::Unsupported, "it is not a regular file")),
    }
}

fn sorted_entries(folder: &Dir) -> io::Result<Vec<(std::ffi::OsString, cap_std::fs::FileType)>> {
    let typed = |entry: cap_std::fs::DirEntry| {
        let listed = entry.file_type().ok().filter(|kind| *kind != cap_std::fs::FileType::unknown());
        // Some file systems give no type in a listing.
        Some((entry.file_name(), listed.or_else(|| Some(entry.metadata().ok()?.file_type()))?))
    };
    let mut entries: Vec<_> = folder.entries()?.flatten().filter_map(typed).collect();
    entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    Ok(entries)
}
