//! Waits for the processes below this one, and ends them.

use std::io::{self, Read};
use std::os::fd::IntoRawFd;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, kill_process_group, wait};

/// How many searches, a millisecond apart, may find nothing to kill before the reaper gives up.
const MAX_EMPTY_SEARCHES: u32 = 50;

static WAKE: AtomicI32 = AtomicI32::new(-1);
static TERMINATED: AtomicBool = AtomicBool::new(false);

extern "C" fn on_signal(signal: libc::c_int) {
    if signal != libc::SIGCHLD {
        TERMINATED.store(true, Ordering::SeqCst);
    }
    // SAFETY: `write` is async-signal-safe, and the descriptor is never closed.
    unsafe { libc::write(WAKE.load(Ordering::SeqCst), b"!".as_ptr().cast(), 1) };
}

/// The processes below this one.
pub struct Descendants {
    /// Readable after a signal.
    woken: UnixStream,
}

impl Descendants {
    /// Makes orphans children of this process, where the system can, and listens for signals.
    pub fn adopt() -> io::Result<Self> {
        #[cfg(target_os = "linux")]
        rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
        let (woken, wake) = UnixStream::pair()?;
        wake.set_nonblocking(true)?;
        woken.set_nonblocking(true)?;
        WAKE.store(wake.into_raw_fd(), Ordering::SeqCst);
        let handler: extern "C" fn(libc::c_int) = on_signal;
        for signal in [libc::SIGCHLD, libc::SIGTERM, libc::SIGINT, libc::SIGHUP] {
            // SAFETY: the handler only uses atomics and `write`.
            unsafe { libc::signal(signal, handler as *const () as libc::sighandler_t) };
        }
        Ok(Self { woken })
    }

    /// Whether a signal has asked this process to stop.
    pub fn is_terminated(&self) -> bool {
        TERMINATED.load(Ordering::SeqCst)
    }

    /// Waits for a signal, one of `events` or the deadline. Gives whether the first of `events` happened.
    pub fn pause<'a>(&'a self, events: &mut Vec<PollFd<'a>>, deadline: Option<Instant>) -> io::Result<bool> {
        events.push(PollFd::new(&self.woken, PollFlags::IN));
        let left =
            deadline.map(|deadline| Timespec::try_from(deadline.saturating_duration_since(Instant::now())));
        match poll(events, left.and_then(Result::ok).as_ref()) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(cause) => return Err(cause.into()),
        }
        let _ = (&self.woken).read(&mut [0; 256]);
        Ok(!events[0].revents().is_empty())
    }

    /// Collects the children that have exited, and notes the shell's code. Gives whether any is left.
    pub fn collect(&self, shell: Pid, code: &mut Option<i32>) -> bool {
        loop {
            match wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid == shell => {
                    *code = status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal));
                }
                Ok(Some(_)) => {}
                Ok(None) => return true,
                Err(_) => return false,
            }
        }
    }

    /// Gives whether all had exited by the deadline.
    pub fn wait_for_all(&self, deadline: Instant) -> bool {
        while self.collect(rustix::process::getpid(), &mut None) {
            if Instant::now() >= deadline || self.pause(&mut Vec::new(), Some(deadline)).is_err() {
                return false;
            }
        }
        true
    }

    /// Kills every descendant and waits for it. Returns false if one could not be killed.
    ///
    /// Only direct children and their groups are signalled, because their ids cannot be reused until they are
    /// waited for. When a child dies, its own children are reparented to this process, so the loop repeats
    /// until none is left.
    pub fn end(&self, shell: Pid) -> bool {
        let _ = kill_process_group(shell, Signal::KILL);
        let (own_group, mut empty_searches) = (rustix::process::getpgrp(), 0);
        while empty_searches < MAX_EMPTY_SEARCHES {
            match wait(WaitOptions::NOHANG) {
                Ok(Some(_)) | Err(Errno::INTR) => continue,
                Ok(None) => {}
                Err(_) => return true,
            }
            let mut killed = false;
            for (child, group) in children(shell) {
                // The whole group at once, which a forking process cannot outrun.
                if group != own_group {
                    let _ = kill_process_group(group, Signal::KILL);
                }
                killed |= kill_process(child, Signal::KILL).is_ok();
            }
            if killed {
                let _ = wait(WaitOptions::empty());
            } else {
                empty_searches += 1;
                std::thread::sleep(Duration::from_millis(1));
            }
        }
        false
    }
}

/// Each process with its parent and its group. Not every kernel has a `children` file.
#[cfg(target_os = "linux")]
pub fn processes() -> impl Iterator<Item = (Pid, Pid, Pid)> {
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|entry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        let (parent, group) = parent_and_group(&String::from_utf8_lossy(&stat))?;
        Some((pid, parent, group))
    })
}

/// This process's children, each with its group.
#[cfg(target_os = "linux")]
fn children(_shell: Pid) -> Vec<(Pid, Pid)> {
    let reaper = rustix::process::getpid();
    processes().filter(|(_, parent, _)| *parent == reaper).map(|(pid, _, group)| (pid, group)).collect()
}

/// Without a subreaper, the shell is the only child.
#[cfg(not(target_os = "linux"))]
fn children(shell: Pid) -> Vec<(Pid, Pid)> {
    vec![(shell, shell)]
}

#[cfg(target_os = "linux")]
fn parent_and_group(stat: &str) -> Option<(Pid, Pid)> {
    // A process chooses its own name, brackets and spaces included.
    let (_, fields) = stat.rsplit_once(')')?;
    let mut ids = fields.split_whitespace().skip(1).map(|field| {
        let id: i32 = field.parse().ok()?;
        Pid::from_raw(id.max(0))
    });
    Some((ids.next()??, ids.next()??))
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_process_name_cannot_forge_its_parent() {
        let (parent, group) = parent_and_group("9 (x) S 1 1 (y) R 70 80 80 0").unwrap();
        assert_eq!((parent.as_raw_pid(), group.as_raw_pid()), (70, 80));
    }

    #[test]
    fn a_dying_process_without_a_group_is_passed_over() {
        assert_eq!(parent_and_group("9 (x) X 0 -1 -1 0"), None);
    }
}
