//! The kernel's calls for mounts, with errors that name the step.

use std::ffi::CString;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::Path;

use rustix::fs::{AtFlags, CWD, StatxAttributes, StatxFlags, statx};
use rustix::mount::{MountFlags, MoveMountFlags, OpenTreeFlags, mount, move_mount, open_tree};

/// Adds what was being done to an error, and keeps its kind.
pub fn step<T>(what: &str, result: Result<T, impl Into<io::Error>>) -> io::Result<T> {
    result
        .map_err(Into::into)
        .map_err(|cause| io::Error::new(cause.kind(), format!("cannot {what}: {cause}")))
}

pub fn mount_new(kind: &str, target: &Path, flags: MountFlags, options: &str) -> io::Result<()> {
    let mounted = mount(kind, target, kind, flags | MountFlags::NOSUID, CString::new(options)?.as_c_str());
    step(&format!("mount {kind} on `{}`", target.display()), mounted)
}

/// A copy of a file, a link, or a folder with the mounts below it, which is not mounted anywhere yet.
pub struct Tree(OwnedFd);

impl Tree {
    pub fn of(path: &Path) -> io::Result<Self> {
        let flags = OpenTreeFlags::OPEN_TREE_CLONE
            | OpenTreeFlags::OPEN_TREE_CLOEXEC
            | OpenTreeFlags::AT_RECURSIVE
            | OpenTreeFlags::AT_SYMLINK_NOFOLLOW;
        step(&format!("copy the mount of `{}`", path.display()), open_tree(CWD, path, flags)).map(Self)
    }

    pub fn read_only(self) -> io::Result<Self> {
        make_read_only(&self.0).map(|()| self)
    }

    pub fn is_folder(&self) -> io::Result<bool> {
        Ok(rustix::fs::FileType::from_raw_mode(rustix::fs::fstat(&self.0)?.st_mode).is_dir())
    }

    /// Mounts it on `target`. If that is a link, the link itself is covered.
    pub fn attach(self, target: &Path) -> io::Result<()> {
        let moved = move_mount(&self.0, "", CWD, target, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH);
        step(&format!("mount on `{}`", target.display()), moved)
    }
}

impl AsRawFd for Tree {
    fn as_raw_fd(&self) -> i32 {
        self.0.as_raw_fd()
    }
}

/// Makes a mount and all below it read-only. A remount would pass over those below.
pub fn make_read_only(mount: impl AsFd) -> io::Result<()> {
    set_read_only(mount, libc::AT_RECURSIVE)
}

/// Makes one mount read-only, and leaves the mounts below it as they are.
pub fn make_top_read_only(mount: impl AsFd) -> io::Result<()> {
    set_read_only(mount, 0)
}

fn set_read_only(mount: impl AsFd, flags: libc::c_int) -> io::Result<()> {
    let attributes =
        libc::mount_attr { attr_set: libc::MOUNT_ATTR_RDONLY, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let (mount, flags) = (mount.as_fd().as_raw_fd(), libc::AT_EMPTY_PATH | flags);
    // SAFETY: the call only reads the empty path and `attributes`, which outlive it.
    let result = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            mount,
            c"".as_ptr(),
            flags,
            &raw const attributes,
            size_of_val(&attributes),
        )
    };
    step("make a mount read-only", if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) })
}

/// Whether something is at `path` with no mount on it.
pub fn is_uncovered(path: &Path) -> bool {
    let found = statx(CWD, path, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::empty());
    found.is_ok_and(|found| !found.stx_attributes.contains(StatxAttributes::MOUNT_ROOT))
}

/// Tries what each command will need, as a security module or an old kernel may refuse just that.
pub fn probe() -> io::Result<()> {
    let stage = Path::new(super::namespaces::STAGE);
    std::fs::File::create(stage.join("probe"))?;
    Tree::of(&stage.join("probe"))?.read_only()?.attach(&stage.join("probe"))?;
    step("find `/tmp`", Path::new("/tmp").canonicalize()).map(drop)
}
