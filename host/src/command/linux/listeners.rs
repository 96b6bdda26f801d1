//! Finds the sockets that programs listen on, in `/proc`.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::net::{IpAddr, SocketAddr};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use crate::command::descendants::processes;

/// The state of a listening socket.
const LISTEN: &str = "0A";
/// How far the system's folder of sockets is searched.
const MAX_RUN_DEPTH: usize = 4;

/// The listening TCP sockets of this process's network, each with its inode.
pub fn tcp_listeners() -> Vec<(SocketAddr, u64)> {
    let in_table = |name: &str| {
        let lines = File::open(name).into_iter().flat_map(|file| BufReader::new(file).lines().skip(1));
        // The kernel lists them before the connections, which can be many.
        lines.map_while(|line| listener(&line.ok()?)).collect::<Vec<_>>()
    };
    [in_table("/proc/self/net/tcp"), in_table("/proc/self/net/tcp6")].concat()
}

fn listener(line: &str) -> Option<(SocketAddr, u64)> {
    let fields: Vec<&str> = line.split_ascii_whitespace().collect();
    let (address, port) = fields.get(1).filter(|_| fields.get(3) == Some(&LISTEN))?.split_once(':')?;
    let word =
        |start: usize| Some(u32::from_str_radix(address.get(start..start + 8)?, 16).ok()?.to_ne_bytes());
    let bytes = (0..address.len()).step_by(8).map(word).collect::<Option<Vec<_>>>()?.concat();
    let address = match <[u8; 4]>::try_from(bytes) {
        Ok(four) => IpAddr::from(four),
        Err(bytes) => IpAddr::from(<[u8; 16]>::try_from(bytes).ok()?).to_canonical(),
    };
    Some((SocketAddr::new(address, u16::from_str_radix(port, 16).ok()?), fields.get(9)?.parse().ok()?))
}

/// The socket files of this process's network that `wanted` picks by their path.
pub fn bound_sockets(wanted: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
    let table = fs::read("/proc/self/net/unix").unwrap_or_default();
    let paths = table.split(|byte| *byte == b'\n').filter_map(|line| {
        Some(Path::new(OsStr::from_bytes(&line[memchr::memmem::find(line, b" /")? + 1..])))
    });
    let paths: BTreeSet<&Path> = paths.filter(|path| wanted(path)).collect();
    let real = paths.into_iter().filter_map(|path| path.canonicalize().ok());
    real.filter(|path| path.metadata().is_ok_and(|found| found.file_type().is_socket())).collect()
}

/// The socket files under `/run`. In a container, those of the machine outside are in no table.
pub fn run_sockets() -> Vec<PathBuf> {
    let (mut found, mut pending) = (Vec::new(), vec![(PathBuf::from("/run"), 0)]);
    while let Some((folder, depth)) = pending.pop() {
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            // These hold disks and network shares.
            let is_elsewhere = ["media", "mount", "gvfs", "doc", "udev", "host"]
                .map(OsStr::new)
                .contains(&&*entry.file_name());
            match entry.file_type() {
                Ok(kind) if kind.is_dir() && depth < MAX_RUN_DEPTH && !is_elsewhere => {
                    pending.push((entry.path(), depth + 1))
                }
                // A socket that is mounted on a file is listed as that file.
                Ok(kind) if kind.is_socket() => found.push(entry.path()),
                Ok(kind)
                    if kind.is_file()
                        && entry.metadata().is_ok_and(|found| found.file_type().is_socket()) =>
                {
                    found.push(entry.path());
                }
                _ => {}
            }
        }
    }
    found
}

/// Follows where the processes below this one listen.
#[derive(Default)]
pub struct OwnListeners {
    sockets: BTreeSet<u64>,
    addresses: Vec<SocketAddr>,
    quiet_rounds: u32,
}

impl OwnListeners {
    /// The addresses, if they differ from the last ones.
    pub fn changed(&mut self) -> Option<Vec<SocketAddr>> {
        let sockets = own_sockets();
        self.quiet_rounds = if sockets == self.sockets { self.quiet_rounds.wrapping_add(1) } else { 0 };
        self.sockets = sockets;
        // The kernel's table is slow to read. A socket usually listens right after it is made.
        if self.quiet_rounds > 2 && !self.quiet_rounds.is_multiple_of(20) {
            return None;
        }
        let listeners = if self.sockets.is_empty() { Vec::new() } else { tcp_listeners() };
        let own = listeners.into_iter().filter(|(_, inode)| self.sockets.contains(inode));
        let addresses = Vec::from_iter(own.map(|(address, _)| address).collect::<BTreeSet<_>>());
        if addresses == self.addresses {
            return None;
        }
        self.addresses.clone_from(&addresses);
        Some(addresses)
    }
}

fn own_sockets() -> BTreeSet<u64> {
    let mut children: HashMap<_, Vec<_>> = HashMap::new();
    processes().for_each(|(pid, parent, _)| children.entry(parent).or_default().push(pid));
    let mut pending = children.remove(&rustix::process::getpid()).unwrap_or_default();
    let mut sockets = BTreeSet::new();
    while let Some(pid) = pending.pop() {
        pending.extend(children.remove(&pid).unwrap_or_default());
        let files = fs::read_dir(format!("/proc/{}/fd", pid.as_raw_pid())).into_iter().flatten().flatten();
        sockets.extend(files.filter_map(|file| {
            fs::read_link(file.path())
                .ok()?
                .to_str()?
                .strip_prefix("socket:[")?
                .strip_suffix(']')?
                .parse::<u64>()
                .ok()
        }));
    }
    sockets
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn listeners_of_this_process_are_found() {
        let tcp = std::net::TcpListener::bind("127.0.0.2:0").unwrap();
        assert!(tcp_listeners().iter().any(|(address, _)| *address == tcp.local_addr().unwrap()));
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().canonicalize().unwrap().join("a b");
        let _unix = std::os::unix::net::UnixListener::bind(&path).unwrap();
        assert_eq!(bound_sockets(|found| found == path), std::slice::from_ref(&path));
    }
}
