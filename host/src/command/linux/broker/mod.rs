//! The broker: without namespaces, the reaper makes some system calls on its command's behalf.
//!
//! Landlock covers neither a file's mode and times nor a connection's address. Seccomp holds those calls, and the
//! broker copies their arguments, checks the copy, and makes the call itself, so the command cannot change an
//! argument after the check.

mod metadata;
mod sockets;

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{CWD, Mode, OFlags, openat};
use rustix::io::Errno;

use crate::command::channel;
use crate::command::job::Reach;

pub struct Broker {
    rules: Rules,
    ours: UnixStream,
    theirs: UnixStream,
}

struct Rules {
    reach: Reach,
    /// The keeper's folder, which commands cannot write to but for their temporary folder in it.
    session: PathBuf,
}

/// One call that waits.
struct Call {
    number: i64,
    arguments: [u64; 6],
    /// The calling thread's folder in `/proc`. It does not pass to another thread that gets the same id.
    thread: OwnedFd,
}

impl Broker {
    pub fn new(reach: &Reach, session: &Path) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        Ok(Self { rules: Rules { reach: reach.clone(), session: session.into() }, ours, theirs })
    }

    /// Where the command sends the descriptor on which its calls wait.
    pub fn command_socket(&self) -> io::Result<UnixStream> {
        self.theirs.try_clone()
    }

    /// Answers calls from now on, if the command could set that up.
    pub fn start(self) -> io::Result<()> {
        drop(self.theirs);
        let Some(listener) = channel::receive::<()>(&self.ours).ok().and_then(|(_, mut files)| files.pop())
        else {
            return Ok(());
        };
        let (listener, rules) = (Arc::new(listener), Arc::new(self.rules));
        std::thread::Builder::new()
            .spawn(move || super::drop_privileges().map(|()| serve(&listener, &rules)))
            .map(drop)
    }
}

fn serve(listener: &Arc<OwnedFd>, rules: &Arc<Rules>) {
    loop {
        let mut event = [PollFd::new(listener, PollFlags::IN)];
        if poll(&mut event, None).is_ok() && event[0].revents().contains(PollFlags::HUP) {
            return;
        }
        // SAFETY: all zeros are a valid `seccomp_notif`, and the kernel requires them.
        let mut waiting: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: the call fills `waiting`, which has the size that the request names.
        if unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut waiting) } != 0
        {
            continue;
        }
        let (own_listener, rules) = (listener.clone(), rules.clone());
        let handle = move || reply(&own_listener, waiting.id, decide(&own_listener, &waiting, &rules));
        if i64::from(waiting.data.nr) != libc::SYS_connect {
            handle();
        } else if std::thread::Builder::new().spawn(handle).is_err() {
            // A connection can wait for a server that waits for the broker, so it needs a thread of its own.
            reply(listener, waiting.id, Err(Errno::AGAIN.into()));
        }
    }
}

fn decide(listener: &OwnedFd, waiting: &libc::seccomp_notif, rules: &Rules) -> io::Result<()> {
    let thread =
        openat(CWD, format!("/proc/{}", waiting.pid), OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
    // SAFETY: the call only reads the id.
    if unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &raw const waiting.id) }
        != 0
    {
        return Err(io::Error::last_os_error());
    }
    let call = Call { number: waiting.data.nr.into(), arguments: waiting.data.args, thread };
    match call.number {
        libc::SYS_connect => sockets::connect(&call, rules),
        libc::SYS_listen => sockets::listen(&call, rules),
        _ => metadata::change(&call, rules),
    }
}

fn reply(listener: &OwnedFd, id: u64, result: io::Result<()>) {
    let error = result.map_or_else(|cause| -cause.raw_os_error().unwrap_or(libc::EPERM), |()| 0);
    let answer = libc::seccomp_notif_resp { id, val: 0, error, flags: 0 };
    // SAFETY: the call only reads `answer`. It fails when the caller has died.
    unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw const answer) };
}

impl Call {
    fn open(&self, name: &str, flags: OFlags) -> io::Result<OwnedFd> {
        Ok(openat(&self.thread, name, flags | OFlags::CLOEXEC, Mode::empty())?)
    }

    /// Up to `most` bytes of the caller's memory.
    fn read(&self, address: u64, most: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; most];
        let memory = File::from(self.open("mem", OFlags::RDONLY)?);
        let count = memory.read_at(&mut bytes, address).map_err(|_| Errno::FAULT)?;
        bytes.truncate(count);
        Ok(bytes)
    }

    /// Finds a path as the caller would, from its descriptor `folder`. The file is not opened for reading.
    fn find(&self, folder: i32, path: &[u8], more: OFlags) -> io::Result<OwnedFd> {
        let flags = OFlags::PATH | OFlags::CLOEXEC | more;
        if let Some(own) = path.strip_prefix(b"/proc/self/") {
            return Ok(openat(&self.thread, own, flags, Mode::empty())?);
        }
        let start = if folder == libc::AT_FDCWD || path.starts_with(b"/") {
            "cwd".into()
        } else {
            format!("fd/{folder}")
        };
        let start = self.open(&start, OFlags::PATH).map_err(|_| Errno::BADF)?;
        if path.is_empty() { Ok(start) } else { Ok(openat(start, path, flags, Mode::empty())?) }
    }
}

/// A path that leads to exactly this file.
fn handle_path(file: &OwnedFd) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}
