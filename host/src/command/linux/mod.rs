//! Confines a command on Linux: no privileges, Landlock for files and seccomp for the rest.

mod cover;
mod files;
mod syscalls;

use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use rustix::thread::{CapabilitySet, CapabilitySets};

use super::reach::Reach;
pub use files::landlock_abi;
pub use syscalls::has_seccomp;

/// A command that runs `program` within `reach`, as far as this kernel can enforce it.
///
/// The calling process must have a single thread when it spawns the command.
pub fn confined(program: &Path, reach: &Reach) -> io::Result<Command> {
    let abi = landlock_abi();
    let ruleset = (abi > 0).then(|| files::ruleset(reach));
    let mut ruleset = ruleset.transpose().map_err(io::Error::other)?;
    let filter = has_seccomp().then(|| syscalls::filter(reach, abi));
    let filter = filter.transpose().map_err(io::Error::other)?;
    let enter = move || -> io::Result<()> {
        close_inherited_files();
        drop_privileges()?;
        if let Some(ruleset) = ruleset.take() {
            ruleset.restrict_self().map_err(io::Error::other)?;
        }
        if let Some(filter) = &filter {
            seccompiler::apply_filter(filter).map_err(io::Error::other)?;
        }
        Ok(())
    };
    let mut command = Command::new(program);
    // SAFETY: the reaper has one thread, so no lock is held at the fork and the child may allocate.
    unsafe { command.pre_exec(enter) };
    Ok(command)
}

/// Landlock checks files as they are opened, so one left open by the host's parent would escape.
fn close_inherited_files() {
    let (first, last): (libc::c_uint, libc::c_uint) = (3, libc::c_uint::MAX);
    // SAFETY: the call takes no pointer, and only marks descriptors to be closed by `exec`.
    unsafe { libc::syscall(libc::SYS_close_range, first, last, libc::CLOSE_RANGE_CLOEXEC) };
}

/// With `no_new_privs`, not even root regains capabilities by `exec`.
fn drop_privileges() -> io::Result<()> {
    rustix::thread::set_no_new_privs(true)?;
    let none = CapabilitySets {
        effective: CapabilitySet::empty(),
        permitted: CapabilitySet::empty(),
        inheritable: CapabilitySet::empty(),
    };
    Ok(rustix::thread::set_capabilities(None, none)?)
}
