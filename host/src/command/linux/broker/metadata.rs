//! Changes a file's mode, owner or times for a command, if it may write the file.

use std::ffi::CStr;
use std::io;

use rustix::fs::{AtFlags, CWD, Mode, OFlags, Timespec, Timestamps, chmod, utimensat};
use rustix::io::Errno;

use super::{Call, Rules, handle_path};
use crate::command::job::is_within;
use crate::command::keeper::temp_in;
use crate::command::linux::syscalls::FCHMODAT2;

enum Change {
    Mode(u64),
    Owner(u64, u64),
    /// The address of two times, or 0 for now.
    Times(u64),
}

pub(super) fn change(call: &Call, rules: &Rules) -> io::Result<()> {
    const HERE: u64 = libc::AT_FDCWD as u64;
    let [a, b, c, d, e, _] = call.arguments;
    // A folder's descriptor, the address of a path in it or 0 for the descriptor itself, and flags.
    let (folder, path, flags, change) = match call.number {
        libc::SYS_fchmod => (a, 0, 0, Change::Mode(b)),
        libc::SYS_fchmodat => (a, b, 0, Change::Mode(c)),
        FCHMODAT2 => (a, b, d, Change::Mode(c)),
        libc::SYS_fchown => (a, 0, 0, Change::Owner(b, c)),
        libc::SYS_fchownat => (a, b, e, Change::Owner(c, d)),
        libc::SYS_utimensat => (a, b, d, Change::Times(c)),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_chmod => (HERE, a, 0, Change::Mode(b)),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_chown => (HERE, a, 0, Change::Owner(b, c)),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_lchown => (HERE, a, libc::AT_SYMLINK_NOFOLLOW as u64, Change::Owner(b, c)),
        _ => return Err(Errno::PERM.into()),
    };
    let has_flag = |flag: i32| flags as i32 & flag != 0;
    let bytes = if path == 0 { vec![0] } else { call.read(path, libc::PATH_MAX as usize)? };
    let name = CStr::from_bytes_until_nul(&bytes).map_err(|_| Errno::NAMETOOLONG)?.to_bytes();
    if name.is_empty() && (path != 0 || folder as i32 == HERE as i32) && !has_flag(libc::AT_EMPTY_PATH) {
        return Err(Errno::NOENT.into());
    }
    let follow = if has_flag(libc::AT_SYMLINK_NOFOLLOW) { OFlags::NOFOLLOW } else { OFlags::empty() };
    let file = call.find(folder as i32, name, follow)?;
    let handle = handle_path(&file);

    let (reach, real) = (&rules.reach, handle.read_link()?);
    let is_writable = is_within(&real, &reach.writable) && !is_within(&real, &reach.hidden)
        || reach.stand_ins.as_ref().is_some_and(|caches| !reach.read_only && real.starts_with(caches))
        || real.starts_with(temp_in(&rules.session))
        || rustix::fs::fstat(&file)?.st_nlink == 0;
    if !is_writable {
        return Err(Errno::PERM.into());
    }
    match change {
        Change::Mode(mode) => Ok(chmod(&handle, Mode::from_raw_mode(mode as u32))?),
        Change::Owner(user, group) => {
            std::os::unix::fs::chown(&handle, Some(user as u32), Some(group as u32))
        }
        Change::Times(address) => Ok(utimensat(CWD, &handle, &times(call, address)?, AtFlags::empty())?),
    }
}

fn times(call: &Call, address: u64) -> io::Result<Timestamps> {
    let numbers: Vec<i64> = match address {
        0 => [0, libc::UTIME_NOW].repeat(2),
        _ => call.read(address, 32)?.as_chunks().0.iter().map(|bytes| i64::from_ne_bytes(*bytes)).collect(),
    };
    let [a, b, c, d] = numbers[..] else { return Err(Errno::FAULT.into()) };
    Ok(Timestamps {
        last_access: Timespec { tv_sec: a, tv_nsec: b },
        last_modification: Timespec { tv_sec: c, tv_nsec: d },
    })
}
