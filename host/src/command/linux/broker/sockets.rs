//! Listens and connects for a command, so that it has a loopback of its own in effect: only this machine can
//! reach its servers, and it reaches only the session's own, the proxy and the ports that the user allowed.

use std::fs::{self, File};
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::PathBuf;

use rustix::fs::OFlags;
use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketAddrUnix, sockopt};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

use super::{Call, Rules, handle_path};
use crate::access::LOCALHOST;
use crate::command::keeper::temp_in;
use crate::command::linux::tcp_listeners;

/// The caller's own socket. A container's seccomp profile may refuse this, and then no socket works.
fn socket_of(call: &Call) -> io::Result<OwnedFd> {
    let status = io::read_to_string(File::from(call.open("status", OFlags::RDONLY)?))?;
    let process =
        status.lines().find_map(|line| Pid::from_raw(line.strip_prefix("Tgid:")?.trim().parse().ok()?));
    let process = pidfd_open(process.ok_or(Errno::SRCH)?, PidfdFlags::empty())?;
    Ok(pidfd_getfd(process, call.arguments[0] as i32, PidfdGetfdFlags::empty())?)
}

/// This file exists for each socket on which a command of the session has listened.
fn record(rules: &Rules, inode: u64) -> PathBuf {
    rules.session.join(format!("listener-{inode}"))
}

pub(super) fn listen(call: &Call, rules: &Rules) -> io::Result<()> {
    let socket = socket_of(call)?;
    if sockopt::socket_domain(&socket)? != AddressFamily::UNIX {
        let bound = SocketAddr::try_from(rustix::net::getsockname(&socket)?)?;
        let record = record(rules, rustix::fs::fstat(&socket)?.st_ino);
        if (bound.port() == 0 || !bound.ip().to_canonical().is_loopback()) && !record.exists() {
            keep_to_loopback(&socket)?;
        }
        fs::write(record, "")?;
    }
    Ok(rustix::net::listen(socket, call.arguments[1] as i32)?)
}

/// Only a capability can undo this.
fn keep_to_loopback(socket: &OwnedFd) -> io::Result<()> {
    // SAFETY: the call only reads the name's two bytes.
    let result = unsafe {
        libc::setsockopt(
            socket.as_raw_fd(),
            libc::SOL_SOCKET,
            libc::SO_BINDTODEVICE,
            c"lo".as_ptr().cast(),
            2,
        )
    };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

pub(super) fn connect(call: &Call, rules: &Rules) -> io::Result<()> {
    let socket = socket_of(call)?;
    let length = (call.arguments[2] as u32 as usize).min(size_of::<libc::sockaddr_storage>());
    let bytes = call.read(call.arguments[1], length)?;
    let (family, rest) = bytes.split_first_chunk().ok_or(Errno::INVAL)?;
    let address = match i32::from(u16::from_ne_bytes(*family)) {
        libc::AF_UNIX => return connect_to_file(call, rules, &socket, rest),
        libc::AF_INET => rest.get(2..).and_then(|rest| Some(IpAddr::from(*rest.first_chunk::<4>()?))),
        libc::AF_INET6 => rest.get(6..).and_then(|rest| Some(IpAddr::from(*rest.first_chunk::<16>()?))),
        _ => return Err(Errno::PERM.into()),
    };
    let address = SocketAddr::new(address.ok_or(Errno::INVAL)?, u16::from_be_bytes([rest[0], rest[1]]));
    let reached = match address.ip().to_canonical() {
        any if any.is_unspecified() => LOCALHOST[usize::from(any.is_ipv6())],
        local if local.is_loopback() => local,
        _ => return Err(Errno::NETUNREACH.into()),
    };
    let is_allowed = rules.reach.addresses.contains(&SocketAddr::new(reached, address.port()));
    if !is_allowed && !is_sessions_port(rules, address.port()) {
        return Err(Errno::CONNREFUSED.into());
    }
    Ok(rustix::net::connect(socket, &address)?)
}

fn is_sessions_port(rules: &Rules, port: u16) -> bool {
    let mut listeners = tcp_listeners();
    listeners.retain(|(address, _)| address.port() == port);
    !listeners.is_empty() && listeners.iter().all(|(_, inode)| record(rules, *inode).exists())
}

fn connect_to_file(call: &Call, rules: &Rules, socket: &OwnedFd, name: &[u8]) -> io::Result<()> {
    // An abstract name starts with a NUL.
    let name = name.split(|byte| *byte == 0).next().filter(|name| !name.is_empty()).ok_or(Errno::PERM)?;
    let file = call.find(libc::AT_FDCWD, name, OFlags::empty())?;
    if !handle_path(&file).read_link()?.starts_with(temp_in(&rules.session)) {
        return Err(Errno::ACCESS.into());
    }
    Ok(rustix::net::connect(socket, &SocketAddrUnix::new(handle_path(&file))?)?)
}
